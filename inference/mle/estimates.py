"""Maximum-likelihood estimates of a model: for each participant, or for all if the model is pooled."""

from typing import NamedTuple

import numpy as np

from urnbox.inference.mle.certified.search import ConeSearch
from urnbox.inference.mle.maximiser import ATTAINED, NEVER_ERRS, Maxima, Maximiser
from urnbox.inference.mle.multistart import MultiStart
from urnbox.inference.mle.profiles import profile_limits
from urnbox.inference.parallel import Tick, no_tick, stream, thread_map
from urnbox.models.model import Model
from urnbox.models.trials import Trials

STATUSES = {
    "ok": "the maximum is at this value",
    "at_bound": "the maximum is at the end of the parameter's range",
    "infinite": "the likelihood keeps rising as the parameter grows without bound",
    "limit": "the value that the parameter nears as another grows without bound",
    "range": "every value from range_lower to range_upper may fit as well, so there is no one estimate",
    "unidentified": "these choices do not bound the parameter on either side",
    "never_errs": "no choice departs from the model, so no finite maximum exists; range_lower to range_upper "
    "gives the values that explain the choices",
}


class Unit(NamedTuple):
    """What one fit is of. ``participant`` is empty for a pooled fit, and ``trials`` are all in cell 0."""

    participant: str
    rows: np.ndarray
    trials: Trials


class Values(NamedTuple):
    """Maxima as constrained values, each as fit × free parameter."""

    estimate: np.ndarray  # may be infinite; NaN where a range of values fits equally well
    status: np.ndarray  # positions in STATUSES
    range_lower: np.ndarray  # the estimate, where there is one
    range_upper: np.ndarray


class Estimates(NamedTuple):
    """A model's maxima. Arrays are by unit, then by free parameter."""

    search: Maximiser
    units: list[Unit]
    maxima: Maxima
    values: Values
    lower: np.ndarray  # profile-likelihood limits; NaN if no level was given
    upper: np.ndarray

    @property
    def status(self) -> np.ndarray:
        """The statuses as text."""
        return np.array(list(STATUSES))[self.values.status]


def search_for(model: Model, seed: int) -> Maximiser:
    """Give the certified search if the rule's geometry allows it on this task, else the general one."""
    rule, fixed = model.rule, {p.name: p.fixed for p in model.rule.parameters if p.fixed is not None}
    pieces = (
        rule.geometry(model.task, fixed)
        if rule.geometry and rule.free and model.response.is_softmax
        else None
    )
    return MultiStart(model, stream(seed, "starts")) if pieces is None else ConeSearch(model, pieces)


def units_of(model: Model) -> list[Unit]:
    names, unit = model.participants, model.participant
    if model.spec.pooling == "pooled":
        names, unit = [""], np.zeros_like(unit)
    groups = np.split(np.argsort(unit, kind="stable"), np.cumsum(np.bincount(unit))[:-1])
    return [
        Unit(name, rows, model.trials.select(rows, np.zeros_like(rows)))
        for name, rows in zip(names, groups, strict=True)
    ]


def stack(parts: list[Maxima]) -> Maxima:
    return Maxima(*map(np.concatenate, zip(*parts, strict=True)))


def _constrained(search: Maximiser, ends: np.ndarray) -> np.ndarray:
    """Convert fit × free parameter × 2 from the scale on which the rule takes its parameters."""
    result = np.empty_like(ends)
    for k, (parameter, axis) in enumerate(zip(search.rule.free, search.axes, strict=True)):
        within = np.clip(ends[:, k], axis.lower, axis.upper) + 0.0  # Adding zero clears the sign of −0.
        result[:, k] = parameter.link.constrain(within) if parameter.stays_unconstrained else within
    return result


def values_of(search: Maximiser, maxima: Maxima) -> Values:
    """Say of each parameter whether it has an estimate, and of what kind."""
    ends = _constrained(search, maxima.ends)
    low, high = ends[..., 0], ends[..., 1]
    bounds = np.array([axis[:2] for axis in search.axes]).reshape(1, -1, 2)
    least, most = _constrained(search, bounds)[0].T
    is_point = np.isclose(low, high, rtol=1e-6, atol=0)
    runs_off = (maxima.kind != ATTAINED) | (is_point & np.isinf(low)).any(axis=1)
    cases = {
        "unidentified": (low == least) & (high == most),
        "never_errs": (maxima.kind == NEVER_ERRS)[:, None],
        "range": ~is_point,
        "infinite": np.isinf(low),
        "limit": runs_off[:, None],
        "at_bound": (low == least) | (low == most),
    }
    status = np.select(list(cases.values()), [list(STATUSES).index(name) for name in cases], 0)
    return Values(np.where(is_point, low, np.nan), status, low, np.where(is_point, low, high))


def maximise(model: Model, level: float | None = None, seed: int = 0, tick: Tick = no_tick) -> Estimates:
    """Maximise a model's likelihood. Its priors and formulas play no part.

    Parameters
    ----------
    model
        Fitted once if it is pooled, and otherwise to each participant apart.
    level
        The confidence level of profile-likelihood intervals, if they are wanted.
    seed
        Seeds the starts of a search that is not certified.
    tick
        Called with the numbers of fits done and planned.
    """
    search, units = search_for(model, seed), units_of(model)

    def fit(u: int) -> tuple[Maxima, np.ndarray]:
        maxima = search.fit(units[u].trials)
        if level is None:
            return maxima, np.full((len(search.axes), 2), np.nan)
        return maxima, profile_limits(search, units[u].trials, maxima, level)

    fits = thread_map(fit, range(len(units)), tick)
    maxima = stack([maxima for maxima, _ in fits])
    lower, upper = np.moveaxis(_constrained(search, np.array([limits for _, limits in fits])), 2, 0)
    return Estimates(search, units, maxima, values_of(search, maxima), lower, upper)


def information_criteria(model: Model, seed: int = 0) -> tuple[np.ndarray, int]:
    """Give what AIC and BIC need of a pooled or unpooled model.

    Returns
    -------
    loglik
        Each participant's log-likelihood at the maximum, in the order of ``model.participants``.
    parameters
        The number that were estimated, over all participants.
    """
    search, units = search_for(model, seed), units_of(model)
    if model.spec.pooling != "pooled":
        fits = thread_map(lambda unit: search.fit(unit.trials, ranges=False), units)
        return stack(fits).loglik, len(search.axes) * len(units)
    trials, response = units[0].trials, model.response
    observed = response.observations(trials.outcome, trials.stimuli.first, trials.stimuli.path.shape[1])
    predict = search.predictor(trials, search.fit(trials).at[0])
    by_step = response.log_likelihood(predict(observed), observed.__getitem__)
    return np.bincount(model.participant, by_step.sum(axis=1)), len(search.axes)
