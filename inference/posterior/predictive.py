"""Replay a study under draws of its parameters, and set what people did beside the replays."""

from collections.abc import Iterator
from itertools import batched, chain
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from urnbox.inference.kernels.likelihood import Predictor
from urnbox.inference.parallel import thread_map
from urnbox.inference.posterior.quantities import describe
from urnbox.models.model import Model
from urnbox.models.trials import Stimuli, take

_SETS_OF_STIMULI = 20
"""Drawing stimuli costs more than playing them, so the replays share this many sets."""

_TRIALS_AT_ONCE = 500_000

SHAPE = "distribution"


class Layout(NamedTuple):
    """How to count trials. A unit is a participant in one group, and a level is one kind of trial."""

    unit: np.ndarray  # by trial
    level: np.ndarray  # by trial
    n_values: int  # the task's main measure is a whole number below this


class Tallies(NamedTuple):
    """Behaviour by study and unit. Study 0 is the real one, and is empty if there are no responses."""

    names: list[str]
    total: np.ndarray  # study × unit × measure
    trials: np.ndarray  # likewise: those to which the measure applies
    histogram: np.ndarray  # study × unit × level × value of the main measure

    def of(self, units: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Pool some units: give means as study × measure, and the histogram as study × level × value."""
        total, count, histogram = (values[:, units].sum(axis=1) for values in self[1:])
        return ratio(total, count), histogram


def ratio(above: np.ndarray, below: np.ndarray) -> np.ndarray:
    return above / np.where(below > 0, below, np.nan)


def _tally(model: Model, layout: Layout, stimuli: Stimuli, outcome: Any) -> Tallies:
    """Count outcomes that are given as study × trial."""
    measures = model.task.measures(stimuli, outcome)
    shape = len(outcome[0]), layout.unit.max() + 1, layout.level.max() + 1, layout.n_values
    place, size = np.arange(shape[0])[:, None] * shape[1] + layout.unit, shape[0] * shape[1]
    total, count = (
        np.stack([np.bincount(place.ravel(), part(v).ravel(), size) for v in measures.values()], axis=1)
        for part in (np.nan_to_num, np.isfinite)
    )
    main = measures[model.task.main_measure]
    bins = ((place * shape[2] + layout.level) * shape[3] + main)[np.isfinite(main)]
    histogram = np.bincount(bins.astype(np.int64), minlength=np.prod(shape)).astype(np.float32)
    by_unit = (*shape[:2], -1)
    return Tallies(list(measures), total.reshape(by_unit), count.reshape(by_unit), histogram.reshape(shape))


def posterior_predictive(
    model: Model, random_effects: np.ndarray, layout: Layout, observed: bool, rng: np.random.Generator
) -> Tallies:
    """Play every trial once under each of draw × effect × participant."""

    def batch(job: tuple[np.ndarray, np.random.Generator]) -> list[Tallies]:
        draws, own = job
        stimuli = model.task.draw_stimuli(own)
        predictor = Predictor.of(model, stimuli)
        outcomes = (predictor.simulate(model.theta(draw), own) for draw in draws)
        return [
            _tally(model, layout, stimuli, type(some[0])(*map(np.array, zip(*some, strict=True))))
            for some in batched(outcomes, max(1, _TRIALS_AT_ONCE // len(stimuli.path)))
        ]

    batches = np.array_split(random_effects, min(_SETS_OF_STIMULI, len(random_effects)))
    jobs = zip(batches, rng.spawn(len(batches)), strict=True)
    # Each thread would hold a copy of the study.
    is_large = len(model.table) > _TRIALS_AT_ONCE
    parts = list(chain.from_iterable(map(batch, jobs) if is_large else thread_map(batch, jobs)))
    real: tuple[np.ndarray, ...]
    if observed:
        real = _tally(model, layout, model.stimuli, take(model.task.outcome(), None))[1:]
    else:
        real = tuple(np.zeros_like(values[:1]) for values in parts[0][1:])
    return Tallies(parts[0].names, *map(np.concatenate, zip(real, *(p[1:] for p in parts), strict=True)))


def set_beside(values: np.ndarray, level: float) -> pd.DataFrame:
    """Summarise study × quantity. ``p_value`` is two-sided, and counts the real study among the replays."""
    rows = []
    for observed, column in zip(values[0], values[1:].T, strict=True):
        replays = column[np.isfinite(column)]
        row = {"observed": observed} | dict.fromkeys(("predicted", "lower", "upper", "p_value"), np.nan)
        if replays.size > 1:
            summary = describe(replays[:, None], level)
            row |= {
                "predicted": summary["mean"][0],
                "lower": summary["lower"][0],
                "upper": summary["upper"][0],
            }
            tail = min(np.sum(replays >= observed - 1e-12), np.sum(replays <= observed + 1e-12))
            row["p_value"] = min(1, 2 * (tail + 1) / (replays.size + 1)) if np.isfinite(observed) else np.nan
        rows.append(row)
    return pd.DataFrame(rows)


def _discrepancies(tallies: Tallies) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    """Give each statistic as study × unit, with about the step that one trial makes in it."""
    for k, name in enumerate(tallies.names):
        count = tallies.trials[..., k]
        yield name, ratio(tallies.total[..., k], count), 1 / np.maximum(count.mean(axis=0), 1)
    # The Freeman–Tukey distance sees a wrong shape where the means are right.
    gaps = (np.sqrt(tallies.histogram) - np.sqrt(tallies.histogram.mean(axis=0))) ** 2
    yield SHAPE, gaps.sum(axis=(2, 3), dtype=float), np.full(gaps.shape[1], 0.5)


def misfits(tallies: Tallies) -> pd.DataFrame:
    """Give each unit's worst statistic, and how often the worst of anyone in a replay is as bad.

    That is the max-T adjustment of Westfall and Young (1993), which allows for all people and statistics.
    """
    names, scores, observed, predicted = [], [], [], []
    for name, values, step in _discrepancies(tallies):
        known = np.isfinite(values)
        centre = ratio(np.nansum(values, axis=0), known.sum(axis=0))
        variance = ratio(np.nansum((values - centre) ** 2, axis=0), known.sum(axis=0))
        # Without a floor, one rare slip by a steady person would outrank every real misfit.
        z = np.nan_to_num((values - centre) / np.sqrt(variance + step**2 / 4))
        names.append(name)
        scores.append(z.clip(0) if name == SHAPE else z)
        observed.append(values[0])
        predicted.append(ratio(np.nansum(values[1:], axis=0), known[1:].sum(axis=0)))
    size = np.abs(scores)
    worst = size[:, 0].argmax(axis=0), np.arange(size.shape[2])
    own = size[:, 0][worst]
    return pd.DataFrame(
        {
            "measure": np.array(names)[worst[0]],
            "observed": np.array(observed)[worst],
            "predicted": np.array(predicted)[worst],
            "z": np.array(scores)[:, 0][worst],
            "p_value": (size.max(axis=0) >= own).mean(axis=0),
            "p_adjusted": (size.max(axis=(0, 2))[:, None] >= own).mean(axis=0),
        }
    )
