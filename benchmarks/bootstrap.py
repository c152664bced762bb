"""Time the parametric bootstrap of Skogvang (2021) against SciPy on a compiled kernel, both on one core.

urnbox is timed on a whole call of ``mle``, with its estimates, profile intervals, simulation and tables.
The baseline is timed on its refits alone. Both fit each distinct data set once.
"""

import time
from collections.abc import Iterator

import numpy as np
import pandas as pd
from baselines.box import N, box_kernel
from scipy.optimize import minimize
from thesis_study import simulate
from threadpoolctl import threadpool_limits

import urnbox
from urnbox.frequentist.fits import mle
from urnbox.inference.mle.bootstrap import parametric_replicates
from urnbox.inference.mle.estimates import maximise
from urnbox.inference.parallel import one_core
from urnbox.models.trials import Trials

PEOPLE, REPLICATES, EVERY = 76, 1000, 20
"""The baseline fits one in ``EVERY`` of the distinct data sets, and its time is scaled up."""
STARTS = np.array([[0.01, 0.4, 20.0], [0.1, 0.1, 3.0]])


def count_actions(model: urnbox.Model, trials: Trials) -> tuple[np.ndarray, np.ndarray]:
    """Give the states that were visited, and the actions taken in them as state × action."""
    path, counts = trials.stimuli.path, np.zeros((3, model.task.n_states))
    taken = model.response.observations(trials.outcome, trials.stimuli.first, path.shape[1])
    for count, marks in zip(counts, taken.values(), strict=True):
        np.add.at(count, path[marks], 1)
    state = np.flatnonzero(counts.any(axis=0))
    return state, counts[:, state].T.copy()


def baseline(table: dict[str, np.ndarray], state: np.ndarray, counts: np.ndarray) -> float:
    """Maximise by L-BFGS-B from two starts, with the exact gradient."""
    hazards = table["hazard"][np.arange(N) * np.arange(1, N + 1) // 2]
    free, theta, who = [0, 1, 2] if hazards.any() else [0, 2], np.zeros((3, 1)), np.zeros_like(state)
    tables, units = (table["p_red"], table["p_next_red"], hazards, who, state, counts), STARTS[0, free]

    def cost(scaled: np.ndarray) -> tuple[float, np.ndarray]:
        theta[free, 0] = scaled * units
        total, gradient = box_kernel(theta, *tables)
        return -total[0], -gradient[free, 0] * units

    bounds = [(0, None)] * (len(free) - 1) + [(None, None)]
    starts = STARTS[:, free] / units
    return -min(minimize(cost, start, jac=True, method="L-BFGS-B", bounds=bounds).fun for start in starts)


def time_baseline(data: pd.DataFrame) -> tuple[float, int, np.ndarray]:
    """Give the seconds for one fit, the number of distinct data sets, and how far each fit falls short."""
    rng, seconds, distinct, shortfall = np.random.default_rng(1), [], 0, []
    for condition in ("unlimited", "limited"):
        model = urnbox.build(data, "softmax:unpooled", condition=condition)
        fit, table = maximise(model), {name: values[0] for name, values in model.task.tables.items()}
        for unit, at in zip(fit.units, fit.maxima.at, strict=True):
            for trials, kind in parametric_replicates(fit.search, unit, at, REPLICATES, rng):
                for cell in range(-distinct % EVERY, kind.max() + 1, EVERY):
                    own = trials.select(trials.cell == cell, np.zeros(unit.rows.size, int))
                    counts, best = count_actions(model, own), fit.search.fit(own).loglik[0]
                    start = time.perf_counter()
                    shortfall.append(best - baseline(table, *counts))
                    seconds.append(time.perf_counter() - start)
                distinct += kind.max() + 1
    return float(np.mean(seconds[1:])), distinct, np.array(shortfall)  # The first fit compiles.


def measure() -> Iterator[dict[str, object]]:
    data, _ = simulate(PEOPLE, seed=0)
    mle(data.head(18), "softmax", bootstrap=10, progress=False)  # Compiling is not timed.
    with threadpool_limits(1), one_core():
        start = time.perf_counter()
        mle(data, "softmax", bootstrap=REPLICATES, progress=False)
        ours = time.perf_counter() - start
        each, distinct, shortfall = time_baseline(data)
    yield {
        "urnbox s": ours,
        "baseline s": each * distinct,
        "ratio": each * distinct / ours,
        "distinct data sets": distinct,
        "share that the baseline misses by 0.01": np.mean(shortfall > 0.01),
        "its greatest gain": max(-shortfall.min(), 0),
    }
