"""Whole commands at default settings, against an earlier release that another Python has installed."""

import sys
from collections.abc import Iterator
from pathlib import Path

from processes import run_python
from studies import real_beads, real_boxes, real_reports

CASES = ("beads", "25_boxes", "151_people", "reports", "power", "demo")
_CAP = 1800  # Seconds, after which a command is stopped. Its ratio is then a lower bound.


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


def measure(folder: Path, data: Path, earlier: Path, cases: list[str]) -> Iterator[dict[str, object]]:
    """Time the demo with an empty cache, and the others after a short run that compiles."""
    commands = _commands(folder, data)
    for case in cases:
        row: dict[str, object] = {"case": case}
        for release, python in {"now": sys.executable, "earlier": earlier}.items():
            command, out = ["-m", "urnbox", *commands[case]], folder / release / case
            cache = {"URNBOX_CACHE": str(out.with_name("empty_cache"))} if case == "demo" else {}
            if not cache:
                brief = ["--replicates", 1] if case == "power" else ["--max-iterations", 200]
                run_python(*command, *brief, "--out", out.with_name("brief") / case, cap=_CAP, python=python)
            run = run_python(*command, "--out", out, cap=_CAP, env=cache, python=python)
            row |= {release: run.seconds, f"{release}_status": run.status, f"{release}_MB": run.megabytes}
        yield row | {"ratio": row["earlier"] / row["now"]}
