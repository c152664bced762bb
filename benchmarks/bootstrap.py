"""Time the parametric bootstrap of Skogvang (2021) against plain NumPy and SciPy, both on one core.

urnbox is timed on a whole call of ``mle``: reading, estimates,
profile intervals, simulation, refits and tables. The baseline is timed on its refits alone.
"""

import time

import numpy as np
import pandas as pd
from scipy.optimize import minimize
from thesis_study import simulate
from threadpoolctl import threadpool_limits

import urnbox
from urnbox.frequentist.fits import mle
from urnbox.inference.mle.bootstrap import parametric_replicates
from urnbox.inference.mle.estimates import maximise
from urnbox.inference.parallel import one_core
from urnbox.models.tasks.stopping import state_index
from urnbox.models.trials import Trials

PEOPLE, REPLICATES, BASELINE_REPLICATES, BOXES = 76, 1000, 200, 12
LEVELS = [slice(state_index(i, 0), state_index(i + 1, 0)) for i in range(BOXES + 1)]
STARTS = np.array([[0.01, 0.4, 20.0], [0.1, 0.1, 3.0]])


def count_actions(model: urnbox.Model, trials: Trials) -> tuple[np.ndarray, np.ndarray]:
    """Give the states that were visited, and the actions taken in them as action × state."""
    path, counts = trials.stimuli.path, np.zeros((3, model.task.n_states))
    taken = model.response.observations(trials.outcome, trials.stimuli.first, path.shape[1])
    for count, marks in zip(counts, taken.values(), strict=True):
        np.add.at(count, path[marks], 1)
    state = np.flatnonzero(counts.any(axis=0))
    return state, counts[:, state]


def baseline(table: dict[str, np.ndarray], state: np.ndarray, n: np.ndarray) -> float:
    """Maximise by L-BFGS-B from two starts, with beliefs precomputed and the induction vectorised."""
    naming, next_red = np.minimum(table["loss_blue"], table["loss_red"]), table["p_next_red"]
    hazard = [float(table["hazard"][level.start]) for level in LEVELS]
    losses = np.array([table["loss_blue"], table["loss_red"], 0 * naming])
    closed = table["can_draw"][state] == 0
    free = [0, 1, 2] if any(hazard) else [0, 2]

    def cost(scaled: np.ndarray) -> float:
        theta = np.zeros(3)
        theta[free] = scaled * STARTS[0, free]
        alpha, beta, eta = theta
        value = naming[LEVELS[BOXES]]
        for here, h in zip(LEVELS[-2::-1], hazard[-2::-1], strict=True):
            loss = (1 - h) * (value[:-1] + next_red[here] * (value[1:] - value[:-1])) + (
                (1 - h) * alpha + h * beta
            )
            losses[2, here], value = loss, np.minimum(loss, naming[here])
        logits = -eta * losses[:, state]
        logits[2, closed] = -1e300
        logits -= logits.max(axis=0)
        return -float((n * (logits - np.log(np.exp(logits).sum(axis=0)))).sum())

    bounds = [(0, None)] * (len(free) - 1) + [(None, None)]
    fits = [
        minimize(cost, start, method="L-BFGS-B", bounds=bounds) for start in STARTS[:, free] / STARTS[0, free]
    ]
    return -min(fit.fun for fit in fits)


def time_baseline(data: pd.DataFrame) -> tuple[float, np.ndarray]:
    """Give the seconds per replicate, and how far each fit falls short of the global maximum."""
    rng, seconds, shortfall = np.random.default_rng(1), 0.0, []
    for condition in ("unlimited", "limited"):
        model = urnbox.build(data, "softmax:unpooled", condition=condition)
        fit, table = maximise(model), {name: values[0] for name, values in model.task.tables.items()}
        for u in np.arange(BASELINE_REPLICATES // 2) % PEOPLE:
            trials, _ = next(parametric_replicates(fit.search, fit.units[u], fit.maxima.at[u], 1, rng))
            counts = count_actions(model, trials)
            best, start = fit.search.fit(trials).loglik[0], time.perf_counter()
            shortfall.append(best - baseline(table, *counts))
            seconds += time.perf_counter() - start
    return seconds / BASELINE_REPLICATES, np.array(shortfall)


def main() -> None:
    data, _ = simulate(PEOPLE, seed=0)
    mle(data.head(18), "softmax", bootstrap=10, progress=False)  # Compiling is not timed.
    with threadpool_limits(1), one_core():
        start = time.perf_counter()
        mle(data, "softmax", bootstrap=REPLICATES, progress=False)
        whole = time.perf_counter() - start
        plain, shortfall = time_baseline(data)
    ours = whole / (2 * PEOPLE * REPLICATES)
    print(f"urnbox: {whole:.2f} s in all, {1e6 * ours:.1f} µs per replicate")
    print(f"NumPy + SciPy: {1e3 * plain:.1f} ms per replicate, on {BASELINE_REPLICATES} replicates")
    print(f"ratio: {plain / ours:,.0f}")
    print(
        f"The baseline misses the maximum by more than 0.01 in {np.mean(shortfall > 0.01):.0%} of replicates,"
    )
    print(f"and never beats it by more than {max(-shortfall.min(), 0):.1g}.")
