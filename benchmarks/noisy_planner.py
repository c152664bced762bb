"""Effective draws a CPU second: costed_bayes against hand-written nutpie, and net_cost against softmax.

    python benchmarks/noisy_planner.py [--data box_eisenberg2019.csv] [--people 40] [--seeds 3]

Compiling is left out and warm-up is counted. The ESS is the least bulk ESS of the population's parameters.
"""

import argparse
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from baselines.noisy_planner import planner_counts, planner_kernel, prepare

import urnbox
from urnbox.inference.kernels.likelihood import log_likelihood
from urnbox.inference.mcmc.diagnostics import diagnose

SECONDS_FOR_AN_ENGINE = 40
POPULATION = {"mu_cost": -0.07, "sigma_cost": 0.03, "median_eta": 7, "sigma_log_eta": 0.5}
"""For simulated people: about that of the real 25-box study, where draws are free."""


def trials(data: Path | None, people: int) -> pd.DataFrame:
    if data is None:
        design = pd.DataFrame({"n_boxes": [25], "count": 10})
        return urnbox.simulate(design, "costed_bayes", set=POPULATION, n_participants=people).data
    table = urnbox.read(data).table.query("condition == 'fixed_win'")
    return table[table["participant"].isin(table["participant"].unique()[:people])]


def check_baseline(table: pd.DataFrame, counts: dict[str, Any]) -> None:
    """Refuse to time a baseline whose likelihood, or whose gradient, is another model's."""
    model = urnbox.build(table, "costed_bayes:unpooled")
    theta = np.random.default_rng(0).uniform([[-0.05], [3]], [[0.02], [30]], (2, counts["P"]))

    def ours(theta: np.ndarray) -> float:
        return log_likelihood(model, np.array([[theta[0], np.log(theta[1])]])).sum()

    total, gradient = planner_kernel(theta, counts["wrong"], counts["counts"])
    np.testing.assert_allclose(total, ours(theta), rtol=1e-9)
    for step in 1e-7 * np.eye(2)[..., None] * theta:
        np.testing.assert_allclose(
            ours(theta + step) - ours(theta - step), 2 * (gradient * step).sum(), rtol=1e-4
        )


def rates(sample: Callable[[int], tuple[Any, int]], seeds: int) -> Iterator[dict[str, float]]:
    """An engine that has used up its seconds gets no further seeds."""
    last_start = time.process_time() + SECONDS_FOR_AN_ENGINE
    for seed in range(1, seeds + 1):
        if time.process_time() > last_start:
            return
        start = time.process_time()
        posterior, divergences = sample(seed)
        seconds = time.process_time() - start
        names = [name for name in posterior if name.startswith(("mu_", "sigma_"))]
        found = diagnose(np.stack([posterior[name] for name in names], axis=2))
        ess, r_hat = found.ess_bulk.min(), found.r_hat.max()
        yield {
            "seconds": seconds,
            "ess": ess,
            "r_hat": r_hat,
            "divergences": divergences,
            "rate": ess / seconds,
        }


def with_urnbox(table: pd.DataFrame, model: str) -> Callable[[int], tuple[Any, int]]:
    study = urnbox.read(table)
    urnbox.fit(study, model, max_iterations=200, progress=False)  # This loads the compiled code.
    return lambda seed: (
        urnbox.fit(study, model, seed=seed, progress=False).fit.tree["posterior"].data_vars,
        0,
    )


def with_nutpie(counts: dict[str, Any], centred: bool, draws: int) -> Callable[[int], tuple[Any, int]]:
    sample = prepare(counts, centred)
    return lambda seed: sample(seed, draws, 0.8)


def main() -> None:
    parser = argparse.ArgumentParser(description="Time the stopping models that look ahead.")
    parser.add_argument("--data", type=Path, help="the real 25-box study; by default, people are simulated")
    parser.add_argument("--people", type=int, default=40)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--draws", type=int, default=1000, help="of each of nutpie's four chains")
    given = parser.parse_args()
    table = trials(given.data, given.people)
    with tempfile.TemporaryDirectory() as folder:
        table.to_csv(f"{folder}/trials.csv", index=False)
        counts = planner_counts(f"{folder}/trials.csv")
    check_baseline(table, counts)
    engines = {model: with_urnbox(table, model) for model in ("softmax", "net_cost", "costed_bayes")}
    for form in ("centred", "offset"):
        engines[f"costed_bayes, nutpie {form}"] = with_nutpie(counts, form == "centred", given.draws)
    medians = {name: pd.DataFrame(rates(sample, given.seeds)).median() for name, sample in engines.items()}
    results = pd.DataFrame(medians).T
    print(results.rename(columns={"rate": "ess_per_second"}).to_string(float_format="%.3f"))
    rate = results["rate"]
    print(f"costed_bayes / the better nutpie: {rate['costed_bayes'] / rate.iloc[-2:].max():.1f}")
    print(f"net_cost / softmax: {rate['net_cost'] / rate['softmax']:.2f}")


if __name__ == "__main__":
    main()
