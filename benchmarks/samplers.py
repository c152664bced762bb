"""The default sampler against hand-written models for nutpie, NumPyro and Stan."""

import importlib.util
import itertools
import json
from collections.abc import Iterator
from pathlib import Path

import pandas as pd
from processes import run_python
from studies import box_study, planner_study, reports_study, urn_study

RUN = Path(__file__).with_name("sampler_run.py")
_NUTPIE = ("nutpie", "nutpie:low_rank")
_OTHERS = [
    name
    for name, module in (("numpyro", "numpyro"), ("stan", "cmdstanpy"))
    if importlib.util.find_spec(module)
]
CASES = {
    "urn": (urn_study, (*_NUTPIE, *_OTHERS)),
    "box": (box_study, (*_NUTPIE, *_OTHERS)),
    "noisy_planner": (planner_study, _NUTPIE),
    "reports": (reports_study, _NUTPIE),
}


def measure(folder: Path, cap: float, cases: list[str], sizes: list[int]) -> Iterator[dict[str, object]]:
    """Give medians over three seeds, of each seed's last run: the one that converged, if any did."""
    for people, case in itertools.product(sizes, cases):
        study, programs = CASES[case]
        path = study(people, folder)
        for engine in ["urnbox", *(f"{name} {form}" for name in programs for form in ("centred", "offset"))]:
            output = run_python(RUN, "rate", engine, case, path, cap=cap).output
            runs = pd.DataFrame(
                [json.loads(line) for line in output.splitlines() if line.startswith("{")],
                columns=["seed", "ess_per_second", "r_hat", "divergences", "draws", "converged"],
            )
            last = runs.astype(float).groupby("seed").last()
            row = {"case": case, "people": people, "engine": engine}
            yield row | last.median().to_dict() | {"converged": last["converged"].sum()}


def cold(folder: Path, repeats: int = 3) -> Iterator[dict[str, object]]:
    """Time a first urn fit as a process with empty caches. nutpie takes 1,000 draws, converged or not."""
    path, seconds = urn_study(16, folder), {"urnbox": list[float](), "nutpie offset": list[float]()}
    for repeat in range(repeats):
        for engine, times in seconds.items():
            empty = str(folder / "caches" / f"{engine.split()[0]}_{repeat}")
            env = {
                "URNBOX_CACHE": empty,
                "NUMBA_CACHE_DIR": empty,
                "PYTENSOR_FLAGS": f"base_compiledir={empty}",
            }
            times.append(run_python(RUN, "once", engine, "urn", path, env=env).seconds)
    yield pd.DataFrame(seconds).median().to_dict()
