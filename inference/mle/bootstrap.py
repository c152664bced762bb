"""The bootstrap: refit replayed or resampled trials, for intervals and for likelihood-ratio tests."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from urnbox.inference.mle.estimates import Estimates, Unit, Values, stack
from urnbox.inference.mle.maximiser import Maxima, Maximiser
from urnbox.inference.parallel import Tick, no_tick, stream, thread_map
from urnbox.models.model import Model
from urnbox.models.replay import play
from urnbox.models.tasks.task import as_recorded
from urnbox.models.trials import Trials, distinct_rows, outcome_code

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
    n = len(unit.trials)
    for batch in _batch_sizes(size, n):
        rows = np.sort(rng.integers(n, size=(batch, n)), axis=1)
        first, kind = distinct_rows(rows)
        yield _as_cells(unit.trials, rows[first]), kind


def replayed(
    model: Model, unit: Unit, log_chances: np.ndarray, size: int, rng: np.random.Generator
) -> Iterator[Batch]:
    """Play a unit's own trials afresh. What the data do not record is dealt again for each replicate."""
    task, chances, n = model.task, np.exp(log_chances), len(unit.trials)
    unrecorded = task.unrecorded[unit.rows]
    all_recorded = (
        not type(task)(task.table.iloc[unit.rows], task.options).simulation_notes
        if task.simulation_notes
        else True
    )
    for batch in _batch_sizes(size, n):
        rows = np.tile(np.arange(n), (batch, 1))
        if all_recorded:
            choice = chances[:, unit.trials.setting[:, None], unit.trials.path]
            steps, last = play(choice, model.stimuli.limit[unit.rows], rng, (batch,))
            last = as_recorded(last, unrecorded)
            first, kind = distinct_rows(outcome_code(steps, last))
            trials = _as_cells(unit.trials, rows[first])
            yield replace(trials, steps=steps[first].ravel(), last=last[first].ravel()), kind
        else:
            trials = _as_cells(unit.trials, rows)
            stimuli = type(task)(task.table.iloc[unit.rows[rows.ravel()]], task.options).draw_stimuli(rng)
            outcome = play(chances[:, trials.setting[:, None], stimuli.path], stimuli.limit, rng)
            steps, last = map(np.ascontiguousarray, outcome)
            last = as_recorded(last, unrecorded[rows.ravel()])
            yield replace(trials, path=stimuli.path, steps=steps, last=last), np.arange(batch)


def _refit(search: Maximiser, batch: Batch, start: np.ndarray, ranges: bool) -> Maxima:
    trials, kind = batch
    return Maxima(*(field[kind] for field in search.fit(trials, start, ranges)))


def bootstrap(
    model: Model,
    fit: Estimates,
    size: int,
    parametric: bool,
    seed: int,
    key: str = "",
    tick: Tick = no_tick,
) -> list[Maxima | None]:
    """Give each unit's replicates, or ``None`` if it has too few trials to resample.

    A fit without a finite maximum is replayed from its limiting choice probabilities. ``key`` names the
    random numbers, with the seed and the participant.
    """

    def replicate(u: int) -> Maxima | None:
        unit, at = fit.units[u], fit.maxima.at[u]
        rng = stream(seed, "bootstrap", key, unit.participant)
        if parametric:
            batches = replayed(model, unit, fit.search.log_chances(at), size, rng)
        elif len(unit.trials) >= FEWEST_TRIALS:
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
    model: Model,
    full: Estimates,
    null: Estimates,
    size: int,
    seed: int,
    key: str = "",
    tick: Tick = no_tick,
) -> np.ndarray:
    """Give twice the log-likelihood ratio on trials replayed from the null's fit, as unit × replicate."""

    def replicate(u: int) -> np.ndarray:
        unit, at = null.units[u], null.maxima.at[u]
        rng = stream(seed, "likelihood ratio", key, unit.participant)
        gains = [
            _refit(full.search, batch, full.maxima.at[u], False).loglik
            - _refit(null.search, batch, at, False).loglik
            for batch in replayed(model, unit, null.search.log_chances(at), size, rng)
        ]
        return 2 * np.maximum(np.concatenate(gains), 0)

    return np.array(thread_map(replicate, range(len(null.units)), tick))
