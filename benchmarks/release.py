"""Whole commands at default settings, against an earlier release that another Python has installed."""

import sys
from collections.abc import Iterator
from pathlib import Path

import pandas as pd
from processes import run_python
from studies import real_beads, real_boxes, real_reports, some_people

CASES = ("beads", "25_boxes", "151_people", "reports", "power", "demo")
_CAP, _CAP_OF_WARM_UP = 3600, 150  # Seconds.


def _commands(folder: Path, data: Path) -> dict[str, list[object]]:
    beads = real_beads(folder, data)
    power = ["--model", "net_cost", "--source", "typical", "--effect", "cost=0.02"]
    return {
        "beads": ["analyze", beads, "--formula", "~ group + score"],
        "25_boxes": ["analyze", data / "box_eisenberg2019.csv"],
        "151_people": ["analyze", real_boxes(151, folder, data), "--models", "softmax,urgency,collapsing"],
        "reports": ["analyze", real_reports(89, folder, data), "--formula", "~ group"],
        "power": ["power", beads, *power, "--n-participants", "40,80,160"],
        "demo": ["demo"],
    }


def _warm_up(command: list[object], folder: Path, python: object) -> None:
    """Fill the cache by the same command, on twelve of the people and with few draws."""
    name, source, *options = command
    few = some_people(pd.read_csv(source), 12, folder / "few.csv")
    brief = ["--replicates", 1] if name == "power" else ["--min-ess", 20]
    out = folder / "warm_up" / Path(str(python)).name / str(name)
    run_python("-m", "urnbox", name, few, *options, *brief, "--out", out, cap=_CAP_OF_WARM_UP, python=python)


def measure(
    folder: Path, data: Path, earlier: Path, cases: list[str], enough: float
) -> Iterator[dict[str, object]]:
    """Time the demo with an empty cache, and the others with a full one.

    The earlier release is stopped once it has taken ``enough`` times as long. The ratio is then a bound.
    """
    commands = _commands(folder, data)
    for case in cases:
        row: dict[str, object] = {"case": case}
        cap = _CAP
        for release, python in {"now": sys.executable, "earlier": earlier}.items():
            out = folder / release / case
            cache = {"URNBOX_CACHE": str(out.with_name("empty_cache"))} if case == "demo" else {}
            if not cache:
                _warm_up(commands[case], folder, python)
            run = run_python("-m", "urnbox", *commands[case], "--out", out, cap=cap, env=cache, python=python)
            row |= {release: run.seconds, f"{release}_status": run.status, f"{release}_MB": run.megabytes}
            cap = enough * run.seconds
        yield row | {"ratio": row["earlier"] / row["now"]}
