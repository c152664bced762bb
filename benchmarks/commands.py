"""Every command and model as a whole process: through Python and the command line, cold and warm."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from processes import run_python
from studies import box_study, clinical_study, urn_study

FOUR_MODELS = "random,softmax:pooled,softmax:unpooled,softmax:hierarchical"
MODELS = {
    urn_study: ("weighting", "grether"),
    box_study: ("softmax", "urgency", "threshold", "fixed_sample", "collapsing"),
}
_MOST_TO_REPLICATE = 240  # Beyond this many people, a replicate costs what the fit does.
type Row = dict[str, object]


def _arguments(
    route: str, command: str, data: Path | None, options: dict[str, Any], out: Path
) -> list[object]:
    """Python prints the result; the command line also writes its files and report."""
    if route == "Python":
        given = [*([repr(str(data))] if data else []), *(f"{k}={v!r}" for k, v in options.items())]
        return ["-c", f"import urnbox; print(urnbox.{command.replace('-', '_')}({', '.join(given)}))"]
    flags = [
        f"--{name.replace('_', '-')}={value}"
        for name, values in options.items()
        for value in (values if isinstance(values, list) else [values])
    ]
    return [
        "-m",
        "urnbox",
        command,
        *([data] if data else []),
        *flags,
        *["--out", out] * (command != "check"),
    ]


def _time(case: str, folder: Path, command: str, data: Path | None, routes: str, **options: Any) -> Row:
    """``routes`` names some of cold, Python and command. Cold is the command with an empty cache."""
    row: Row = {"case": case}
    for route in ("cold", "Python", "command"):
        row |= {f"{route} s": None, f"{route} MB": None}
        if route in routes:
            env = {"URNBOX_CACHE": str(folder / "caches" / case)} if route == "cold" else None
            run = run_python(*_arguments(route, command, data, options, folder / route / case), env=env)
            row |= {f"{route} s": run.seconds if run.finished else math.inf, f"{route} MB": run.megabytes}
            row["case"] = case + ", NOT CONVERGED" * ("NOT CONVERGE" in run.output)
    return row


def commands(folder: Path, sizes: tuple[int, ...]) -> Iterator[Row]:
    """Time each command on the box task. Compiling does not depend on the size, so cold is at the first."""
    softmax, every = {"model": "softmax"}, "cold Python command"
    helped = run_python("-m", "urnbox", "--help")
    yield _time("--help", folder, "", None, "") | {
        "command s": helped.seconds,
        "command MB": helped.megabytes,
    }
    yield _time("observer", folder, "observer", None, every, n_boxes=12, alpha=0.01)
    yield _time("demo", folder, "demo", None, every)
    for people in sizes:
        path, routes = box_study(people, folder), every if people == sizes[0] else "Python command"
        cases: dict[str, tuple[Path, dict[str, Any]]] = {
            "check": (path, {}),
            "simulate": (path, softmax),
            "analyze": (path, {"models": FOUR_MODELS}),
            "compare": (folder / "command" / f"analyze {people}", {}),
            "mle": (path, softmax | {"bootstrap": 200}),
            "likelihood-ratio": (path, softmax | {"null": "alpha=0", "bootstrap": 100}),
            "colour-sensitivity": (path, {}),
        }
        if people <= _MOST_TO_REPLICATE:
            design = softmax | {"replicates": 8 if people == sizes[0] else 2, "n_participants": people}
            cases["recover"] = path, design | {"source": "typical"}
            cases["power"] = path, design | {"source": "typical", "effect": "alpha=0.5"}
            cases["calibrate"] = path, design
        for command, (data, options) in cases.items():
            yield _time(f"{command} {people}", folder, command, data, routes, **options)
    formulas = ["alpha ~ group + score + session", "eta ~ session"]
    yield _time(
        "fit with formulas 240",
        folder,
        "fit",
        clinical_study(240, folder),
        "command",
        **softmax,
        formula=formulas,
        joint=True,
    )


def models(folder: Path, sizes: tuple[int, ...]) -> Iterator[Row]:
    """Time each hierarchical model from a file to a converged fit."""
    for study, names in MODELS.items():
        for people in sizes:
            path = study(people, folder)
            for name in names:
                routes = (
                    "cold " * (people == sizes[0] and name == names[0])
                    + "Python"
                    + " command" * (people <= _MOST_TO_REPLICATE)
                )
                yield _time(f"{name} {people}", folder, "fit", path, routes, model=name)


def real_files(folder: Path, data: Path) -> Iterator[Row]:
    for name in ("urn_boos2016", "box_eisenberg2019"):
        yield _time(f"analyze {name}", folder, "analyze", data / f"{name}.csv", "command")
