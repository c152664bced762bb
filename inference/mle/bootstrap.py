"""The bootstrap: refit simulated or resampled trials, for intervals and for likelihood-ratio tests."""

from collections.abc import Iterator

import numpy as np

from urnbox.inference.mle.estimates import Estimates, Unit, Values, stack
from urnbox.inference.mle.maximiser import Maxima, Maximiser
from urnbox.inference.parallel import Tick, no_tick, stream, thread_map
from urnbox.inference.posterior.quantities import flat
from urnbox.models.tasks.task import Task
from urnbox.models.trials import Trials, distinct_rows

FEWEST_TRIALS = 10
"""Resamples of fewer trials are too few and too alike for their percentiles to mean anything."""

_TRIALS_AT_ONCE = 50_000

type Batch = tuple[Trials, np.ndarray]
"""Distinct data sets as cells, and the cell of each replicate."""


def _batch_sizes(replicates: int, trials: int) -> list[int]:
    most = max(1, _TRIALS_AT_ONCE // trials)
    return [min(most, replicates - done) for done in range(0, replicates, most)]


def _as_cells(trials: Trials, rows: np.ndarray) -> Trials:
    """Make a cell of each row of trial numbers."""
    return trials.select(rows.ravel(), np.repeat(np.arange(len(rows)), rows.shape[1]))


def resampled(unit: Unit, size: int, rng: np.random.Generator) -> Iterator[Batch]:
    """Draw whole trials with replacement."""
    n = unit.rows.size
    for batch in _batch_sizes(size, n):
        rows = np.sort(rng.integers(n, size=(batch, n)), axis=1)
        first, kind = distinct_rows(rows)
        yield _as_cells(unit.trials, rows[first]), kind


def parametric_replicates(
    search: Maximiser, unit: Unit, at: np.ndarray, size: int, rng: np.random.Generator
) -> Iterator[Batch]:
    """Play a unit's own trials afresh. Stimuli that were not recorded are drawn again for each replicate."""
    task, response, n = search.model.task, search.model.response, unit.rows.size

    def task_of(rows: np.ndarray) -> Task:
        return type(task)(task.table.iloc[rows], task.options)

    all_recorded = not (task.simulation_notes and task_of(unit.rows).simulation_notes)
    for batch in _batch_sizes(size, n):
        rows = np.tile(np.arange(n), (batch, 1))
        if all_recorded:
            stimuli = unit.trials.stimuli
            outcome = response.simulate(search.predictor(unit.trials, at), stimuli, rng, (batch,))
            outcome = task.as_recorded(outcome, unit.rows)
            first, kind = distinct_rows(response.encode(outcome, stimuli.first).reshape(batch, -1))
            trials = _as_cells(unit.trials, rows[first])
            outcome = type(outcome)(*(flat(values[first]) for values in outcome))
        else:
            trials, kind = _as_cells(unit.trials, rows), np.arange(batch)
            trials = trials._replace(stimuli=task_of(trials.row).draw_stimuli(rng))
            predict = search.predictor(trials._replace(cell=np.zeros_like(trials.cell)), at)
            outcome = task.as_recorded(response.simulate(predict, trials.stimuli, rng), trials.row)
        yield trials._replace(outcome=outcome), kind


def _refit(search: Maximiser, batch: Batch, start: np.ndarray, ranges: bool) -> Maxima:
    trials, kind = batch
    return Maxima(*(field[kind] for field in search.fit(trials, start, ranges)))


def bootstrap(
    fit: Estimates,
    size: int,
    parametric: bool,
    seed: int,
    key: str = "",
    tick: Tick = no_tick,
) -> list[Maxima | None]:
    """Give each unit's replicates, or ``None`` if it has too few trials to resample.

    A fit without a finite maximum is simulated from its limiting choice probabilities. ``key`` names the
    random numbers, with the seed and the participant.
    """

    def replicate(u: int) -> Maxima | None:
        unit, at = fit.units[u], fit.maxima.at[u]
        rng = stream(seed, "bootstrap", key, unit.participant)
        if parametric:
            batches = parametric_replicates(fit.search, unit, at, size, rng)
        elif unit.rows.size >= FEWEST_TRIALS:
            batches = resampled(unit, size, rng)
        else:
            return None
        return stack([_refit(fit.search, batch, at, True) for batch in batches])

    return thread_map(replicate, range(len(fit.units)), tick)


def percentile_limits(replicates: Values, level: float) -> tuple[np.ndarray, np.ndarray]:
    """Give each parameter's percentile interval, as order statistics, which infinite replicates allow.

    A replicate with a range counts with its outer end. An interval of no width is withheld, as NaN.
    """
    size = len(replicates.estimate)
    rank = max(1, int((size + 1) * (1 - level) / 2 + 1e-9))
    lower = np.sort(replicates.range_lower, axis=0)[rank - 1]
    upper = np.sort(replicates.range_upper, axis=0)[size - rank]
    no_width = np.isclose(lower, upper, rtol=1e-6, atol=0)
    return np.where(no_width, np.nan, lower), np.where(no_width, np.nan, upper)


def null_statistics(
    full: Estimates,
    null: Estimates,
    size: int,
    seed: int,
    key: str = "",
    tick: Tick = no_tick,
) -> np.ndarray:
    """Give twice the log-likelihood ratio on trials simulated from the null's fit, as unit × replicate."""

    def replicate(u: int) -> np.ndarray:
        unit, at = null.units[u], null.maxima.at[u]
        rng = stream(seed, "likelihood ratio", key, unit.participant)
        gains = [
            _refit(full.search, batch, full.maxima.at[u], False).loglik
            - _refit(null.search, batch, at, False).loglik
            for batch in parametric_replicates(null.search, unit, at, size, rng)
        ]
        return 2 * np.maximum(np.concatenate(gains), 0)

    return np.array(thread_map(replicate, range(len(null.units)), tick))
