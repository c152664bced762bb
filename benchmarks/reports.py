"""Probability reports: the default sampler against the same model, hand-written for nutpie.

python benchmarks/reports.py [FILE] [--people 60] [--draws 1000]

FILE has every report of every trial, on a percent scale, in order. By default it is the simulated example.
"""

import argparse
import time
from collections.abc import Callable
from typing import Any

import numpy as np
import nutpie
import pandas as pd
import pytensor.tensor as pt
from baselines.reports_with_nutpie import PRIORS, log_probabilities, reports_model

import urnbox
from urnbox.inference.kernels.likelihood import log_likelihood
from urnbox.inference.mcmc.diagnostics import diagnose

POPULATION = [f"{kind}_{name}" for name in PRIORS for kind in ("mu", "sigma")]
OPTIONS = {"scale": "0,1"}


def check_same_likelihood(data: pd.DataFrame) -> None:
    model = urnbox.build(data, "weighted_bayes", **OPTIONS)
    values = np.random.default_rng(0).normal(0, 0.5, (len(PRIORS), len(model.participants)))
    linked = {p.link_name: pt.constant(own) for p, own in zip(model.rule.free, values, strict=True)}
    theirs = log_probabilities(data, linked).sum().eval(mode="FAST_COMPILE")
    np.testing.assert_allclose(log_likelihood(model, values[None]).sum(), theirs, rtol=1e-9)


def judged(engine: str, sample: Callable[[], Any]) -> dict[str, Any]:
    """Time the sampling, without compiling, and diagnose every engine's draws by the same code."""
    wall, cpu = time.perf_counter(), time.process_time()
    posterior = sample()
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    found = diagnose(np.concatenate([np.atleast_3d(posterior[name]) for name in [*POPULATION, *PRIORS]], 2))
    ess = found.ess_bulk[: len(POPULATION)].min()
    return {"engine": engine, "seconds": wall, "cpu_seconds": cpu, "ess": ess, "r_hat": found.r_hat.max()}


def main() -> None:
    parser = argparse.ArgumentParser(description="Time urnbox and nutpie on probability reports.")
    parser.add_argument("file", nargs="?", help="by default, the simulated example")
    parser.add_argument("--people", type=int, default=60, help="take the first so many")
    parser.add_argument("--draws", type=int, default=1000, help="nutpie's draws in each of four chains")
    given = parser.parse_args()
    data = pd.read_csv(given.file) if given.file else urnbox.example("beads_reports")
    data = data[data["participant"].isin(data["participant"].unique()[: given.people])]
    check_same_likelihood(data)
    urnbox.fit(data, "weighted_bayes", max_iterations=100, progress=False, **OPTIONS)
    compiled = nutpie.compile_pymc_model(reports_model(data))
    engines = {
        "urnbox": lambda: urnbox.fit(data, "weighted_bayes", progress=False, **OPTIONS).fit.tree["posterior"],
        "nutpie": lambda: (
            nutpie.sample(compiled, draws=given.draws, chains=4, seed=1, progress_bar=False).posterior
        ),
    }
    table = pd.DataFrame([judged(*engine) for engine in engines.items()])
    table["ess_per_second"] = table["ess"] / table["seconds"]
    print(f"{data['participant'].nunique()} people, {len(data):,} reports")
    print(table.round(3).to_string(index=False))
    print(f"ratio: {table['ess_per_second'][0] / table['ess_per_second'][1]:.1f}")


if __name__ == "__main__":
    main()
