"""The default sampler against hand-written models in PyMC + nutpie and in Stan."""

import importlib.util
import json
from collections.abc import Iterator
from pathlib import Path

import pandas as pd
from processes import run_python
from studies import urn_study

import urnbox

HERE = Path(__file__).parent


def _files(folder: Path, data: Path | None) -> Iterator[tuple[str, str, Path]]:
    urns = pd.read_csv(data / "urn_boos2016.csv") if data else urnbox.example("urn")
    for condition, trials in urnbox.read(urns).table.groupby("condition"):
        trials.to_csv(folder / f"{condition}.csv", index=False)
        yield "urn", f"16, {condition}", folder / f"{condition}.csv"
    yield "urn", "76", urn_study(76, folder)
    boxes = pd.read_csv(HERE / "box_softmax_simulated.csv").query("limited == 1")
    for people in (16, 76):
        boxes[boxes["participant"] <= people].to_csv(folder / f"limited_{people}.csv", index=False)
        yield "box", str(people), folder / f"limited_{people}.csv"


def _rate(engine: str, task: str, path: Path, seeds: int, cap: float) -> dict[str, object]:
    """Give medians over the seeds that finish within the cap."""
    run = run_python(HERE / "sampler_run.py", "rate", engine, task, path, seeds, cap, cap=cap)
    rows = pd.DataFrame(
        map(json.loads, run.output.splitlines()), columns=["ess", "seconds", "r_hat", "divergences"]
    )
    rows["ess_per_second"] = rows["ess"] / rows["seconds"]
    return {"engine": engine, "seeds": len(rows)} | rows.astype(float).median().to_dict()


def measure(folder: Path, data: Path | None, cap: float, seeds: int = 5) -> Iterator[dict[str, object]]:
    """Time both forms of each baseline, then the better one as a whole process until it converges."""
    programs = ["nutpie", *(["stan"] if importlib.util.find_spec("cmdstanpy") else [])]
    for task, study, path in _files(folder, data):
        for engines in (["urnbox"], *([f"{name} centred", f"{name} offset"] for name in programs)):
            rates = [_rate(engine, task, path, seeds, cap) for engine in engines]
            best = pd.DataFrame(rates).sort_values("ess_per_second", ascending=False).iloc[0].to_dict()
            whole = run_python(
                HERE / "sampler_run.py", "converge", best["engine"], task, path, 1, cap, cap=cap
            )
            converged_after = whole.seconds if whole.output.strip() else float("inf")
            yield {"task": task, "study": study} | best | {"converged_after": converged_after}
