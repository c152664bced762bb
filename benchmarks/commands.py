"""Every command and model as a whole process, cold and warm, with its peak memory."""

from collections.abc import Iterator
from pathlib import Path

from processes import run_python
from studies import box_study, clinical_study, urn_study

FOUR_MODELS = "random,softmax:pooled,softmax:unpooled,softmax:hierarchical"
_PYTHON = "import sys, urnbox; assert urnbox.fit(*sys.argv[1:]).converged"


def _row(case: str, route: str, *arguments: object, cache: Path | None = None) -> dict[str, object]:
    run = run_python(*arguments, env={"URNBOX_CACHE": str(cache)} if cache else None)
    converged = "NOT CONVERGE" not in run.output
    return {
        "case": case,
        "route": route,
        "seconds": run.seconds,
        "megabytes": run.megabytes,
        "converged": converged,
    }


def _command(case: str, folder: Path, *arguments: object, cache: Path | None = None) -> dict[str, object]:
    out = ["--out", folder / "out" / case] if arguments[0] not in ("--help", "check") else []
    return _row(case, "command, cold" if cache else "command", "-m", "urnbox", *arguments, *out, cache=cache)


def commands(folder: Path) -> Iterator[dict[str, object]]:
    """Time each command. Cold means an empty cache, as after installing."""
    urn, box, large = urn_study(16, folder), box_study(16, folder), box_study(240, folder)
    formulas = ["--formula", "alpha ~ group + score + session", "--formula", "eta ~ session", "--joint"]
    softmax, effect = ["--model", "softmax"], ["--effect", "alpha=0.5", "--n-participants", "20,80"]
    cold = {
        "observer": ["observer", "--n-boxes", 12, "--alpha", 0.01],
        "fit urn 16": ["fit", urn, "--model", "weighting"],
        "mle box 16": ["mle", box, *softmax, "--bootstrap", 1000],
        "demo": ["demo"],
    }
    warm = {
        "help": ["--help"],
        "check box 240": ["check", large],
        "simulate box 240": ["simulate", large, *softmax],
        "mle box 240": ["mle", large, *softmax, "--bootstrap", 1000],
        "analyze four models box 240": ["analyze", large, "--models", FOUR_MODELS],
        "compare four models box 240": ["compare", folder / "out" / "analyze four models box 240"],
        "fit clinical 240": ["fit", clinical_study(240, folder), *softmax, *formulas],
        "recover urn 16, 200 replicates": ["recover", urn, "--model", "weighting", "--replicates", 200],
        "power box, 2 × 10 replicates": ["power", box, *softmax, *effect, "--replicates", 10],
    }
    for case, arguments in cold.items():
        yield _command(case, folder, *arguments, cache=folder / f"cache {case}")
    for case, arguments in (cold | warm).items():
        yield _command(case, folder, *arguments)


def models(folder: Path, sizes: tuple[int, ...]) -> Iterator[dict[str, object]]:
    """Time each hierarchical model from a file to a converged posterior, through Python."""
    names = {
        urn_study: ("weighting", "grether"),
        box_study: ("softmax", "urgency", "threshold", "fixed_sample", "collapsing"),
    }
    for study, own in names.items():
        for people in sizes:
            path = study(people, folder)
            for name in own:
                yield _row(f"{name} {people}", "Python", "-c", _PYTHON, path, name)


def real_files(folder: Path, data: Path) -> Iterator[dict[str, object]]:
    for name in ("urn_boos2016", "box_eisenberg2019"):
        yield _command(f"analyze {name}", folder, "analyze", data / f"{name}.csv")
