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
from urnbox.models.tasks.curves import Curve
from urnbox.models.tasks.task import Task
from urnbox.models.trials import Stimuli, take

_SETS_OF_STIMULI = 20
"""Drawing stimuli costs more than playing them, so the replays share this many sets."""

_TRIALS_AT_ONCE = 500_000

SHAPE = "distribution"


class Sums(NamedTuple):
    """Totals, and how many trials or steps went into them, each as study × unit × quantity."""

    total: np.ndarray
    counted: np.ndarray

    def of(self, units: np.ndarray) -> Sums:
        """Pool some units, into study × quantity."""
        return Sums(*(values[:, units].sum(axis=1, dtype=float) for values in self))

    def mean_of_means(self, units: np.ndarray) -> np.ndarray:
        """Average some units' own means, so that each person counts once."""
        total, count = (values[:, units].astype(float) for values in self)
        return ratio(np.nansum(ratio(total, count), axis=1), (count > 0).sum(axis=1))


class Tallies(NamedTuple):
    """Behaviour by study and unit. Study 0 is the real one, and is empty if there are no responses.

    A unit is a participant in one group. ``curves`` has the task's own, to tell their kinds and their axes.
    ``by_version`` has the measures again, with the task's versions for units.
    """

    names: list[str]
    curves: dict[str, Curve]
    measures: Sums
    by_version: Sums
    by_curve: list[Sums]


class Replayed:
    """Trials whose replays were drawn already, by a PyMC graph. They stand in for a model in the checks."""

    def __init__(self, name: str, task: Task) -> None:
        self.name, self.task, self.table, self.stimuli = name, task, task.table, task.recorded_stimuli

    def decode(self, codes: np.ndarray) -> tuple[Stimuli, Iterator[Any]]:
        response = self.task.response(lapse=False)
        return self.stimuli, (response.decode(code, self.stimuli.first) for code in codes)


def _simulate(
    model: Model, random_effects: np.ndarray, rng: np.random.Generator
) -> tuple[Stimuli, Iterator[Any]]:
    stimuli = model.task.draw_stimuli(rng)
    predictor = Predictor.of(model, stimuli)
    return stimuli, (predictor.simulate(model.theta(draw), rng) for draw in random_effects)


def ratio(above: np.ndarray, below: np.ndarray) -> np.ndarray:
    return above / np.where(below > 0, below, np.nan)


def _sums(unit: np.ndarray, place: np.ndarray, height: np.ndarray, places: int) -> Sums:
    """Add up study × trial × step into study × unit × place, passing over NaN."""
    shape, counted = (len(height), unit.max() + 1, places), np.isfinite(height)
    bins = (np.arange(shape[0])[:, None] * shape[1] + unit)[..., None] * places + place
    bins = np.broadcast_to(bins, height.shape)[counted]
    return Sums(*(np.bincount(bins, own, np.prod(shape)).reshape(shape) for own in (height[counted], None)))


def _tally(
    model: Model | Replayed, unit: np.ndarray, version: np.ndarray, stimuli: Stimuli, outcome: Any
) -> Tallies:
    """Count outcomes whose first axis is the study."""
    measures, curves = model.task.measures(stimuli, outcome), model.task.curves(stimuli, outcome)
    side_by_side = np.stack(list(measures.values()), axis=-1)
    by_curve = [_sums(unit, curve.place, curve.height, curve.values.size) for curve in curves.values()]
    return Tallies(
        list(measures),
        {name: curve._replace(place=np.empty(0), height=np.empty(0)) for name, curve in curves.items()},
        _sums(unit, np.arange(len(measures)), side_by_side, len(measures)),
        _sums(version, np.arange(len(measures)), side_by_side, len(measures)),
        [Sums(*(values.astype(np.float32) for values in sums)) for sums in by_curve],
    )


def posterior_predictive(
    model: Model | Replayed,
    draws: np.ndarray,
    unit: np.ndarray,
    version: np.ndarray,
    observed: bool,
    rng: np.random.Generator,
) -> Tallies:
    """Play every trial once under each of draw × effect × participant, or read its encoded replays.

    ``unit`` and ``version`` are by trial.
    """

    def batch(job: tuple[np.ndarray, np.random.Generator]) -> list[Tallies]:
        stimuli, outcomes = model.decode(job[0]) if isinstance(model, Replayed) else _simulate(model, *job)
        return [
            _tally(model, unit, version, stimuli, type(some[0])(*map(np.array, zip(*some, strict=True))))
            for some in batched(outcomes, max(1, _TRIALS_AT_ONCE // len(stimuli.path)), strict=False)
        ]

    batches = np.array_split(draws, min(_SETS_OF_STIMULI, len(draws)))
    jobs = zip(batches, rng.spawn(len(batches)), strict=True)
    # Each thread would hold a copy of the study.
    is_large = len(model.table) > _TRIALS_AT_ONCE
    parts = list(chain.from_iterable(map(batch, jobs) if is_large else thread_map(batch, jobs)))
    studies = [[part.measures, part.by_version, *part.by_curve] for part in parts]
    if observed:
        real = _tally(model, unit, version, model.stimuli, take(model.task.outcome(), None))
        studies.insert(0, [real.measures, real.by_version, *real.by_curve])
    else:
        studies.insert(0, [Sums(*(np.zeros_like(values[:1]) for values in sums)) for sums in studies[0]])
    measures, by_version, *by_curve = (
        Sums(*map(np.concatenate, zip(*sums, strict=True))) for sums in zip(*studies, strict=True)
    )
    return parts[0]._replace(measures=measures, by_version=by_version, by_curve=by_curve)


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


def unevenness(values: np.ndarray) -> np.ndarray:
    """Tell, from study × level × measure, how far a model's miss differs between the levels of a setting.

    By measure, it is the largest departure of a level's miss from their mean, in sds of the replays.
    """
    known = np.isfinite(values).all(axis=0)
    misses = np.where(known, values - values[1:].mean(axis=0), 0)
    departures = (misses - ratio(misses.sum(axis=1), known.sum(axis=0))[:, None]) * known
    return np.nan_to_num(abs(ratio(departures[0], departures[1:].std(axis=0).round(9)))).max(axis=0)


def _discrepancies(tallies: Tallies) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    """Give each statistic as study × unit, with about the step that one trial makes in it."""
    for k, name in enumerate(tallies.names):
        count = tallies.measures.counted[..., k]
        yield name, ratio(tallies.measures.total[..., k], count), 1 / np.maximum(count.mean(axis=0), 1)
    # The Freeman–Tukey distance sees a wrong shape where the means are right.
    total, count = tallies.by_curve[0]
    gaps = [(np.sqrt(part) - np.sqrt(part.mean(axis=0))) ** 2 for part in (total, count - total)]
    yield SHAPE, np.add(*gaps).sum(axis=2, dtype=float), np.full(total.shape[1], 0.5)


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
