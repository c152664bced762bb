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
    box_study: (
        "softmax",
        "net_cost",
        "costed_bayes",
        "rising_cost",
        "impatience",
        "urgency",
        "collapsing",
        "leaky_threshold",
    ),
}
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
    if command != "check":
        flags.append(f"--out={out}")
    return ["-m", "urnbox", command, *([data] if data else []), *flags]


def _time(case: str, folder: Path, command: str, data: Path | None, route: str, **options: Any) -> Row:
    """``route`` is cold, Python or command. Cold is the command with an empty cache."""
    env = {"URNBOX_CACHE": str(folder / "caches" / case)} if route == "cold" else None
    run = run_python(*_arguments(route, command, data, options, folder / route / case), env=env)
    seconds = math.inf if run.status else run.seconds
    return {"case": case, "route": route, "seconds": seconds, "MB": run.megabytes}


def commands(folder: Path, sizes: tuple[int, ...]) -> Iterator[Row]:
    """Time commands on the box task. Compiling does not depend on the size, so cold is at the first."""
    softmax = {"model": "softmax"}
    for route in ("cold", "Python", "command"):
        yield _time("demo", folder, "demo", None, route)
    for people in sizes:
        path = box_study(people, folder)
        design = softmax | {"replicates": 2, "n_participants": people, "source": "typical"}
        cases = {
            "check": {},
            "fit": softmax,
            "analyze": {"models": FOUR_MODELS},
            "mle": softmax | {"bootstrap": 200},
            "power": design | {"effect": "alpha=0.5"},
        }
        for command, options in cases.items():
            for route in ["cold"] * (people == sizes[0]) + ["Python", "command"]:
                yield _time(f"{command} {people}", folder, command, path, route, **options)


def models(folder: Path, sizes: tuple[int, ...]) -> Iterator[Row]:
    """Time each hierarchical model from a file to a converged fit."""
    for study, names in MODELS.items():
        paths = {people: study(people, folder) for people in sizes}
        for name in names:
            _time(
                name, folder, "fit", paths[sizes[0]], "Python", model=name, max_iterations=100
            )  # Compile it.
            for people, path in paths.items():
                yield _time(f"{name} {people}", folder, "fit", path, "Python", model=name)
    formulas = {"formula": ["alpha ~ group + score + session", "eta ~ session"], "joint": True}
    yield _time(
        "formulas 240", folder, "fit", clinical_study(240, folder), "Python", model="softmax", **formulas
    )
