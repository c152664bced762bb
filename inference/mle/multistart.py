"""The search for any rule: many seeded starts, and profiles to tell a maximum from an edge or a plateau."""

import functools
import math
from collections.abc import Callable

import numpy as np

from urnbox.inference.kernels.entries import lay_out_observed
from urnbox.inference.kernels.likelihood import Predictor, compiled, workspace
from urnbox.inference.mle.axes import Axis
from urnbox.inference.mle.maximiser import AT_INFINITY, ATTAINED, NEVER_ERRS, Maxima, Maximiser
from urnbox.inference.mle.nelder_mead import Problem, best_of
from urnbox.inference.mle.profiles import reach
from urnbox.models.model import Model
from urnbox.models.populations.priors import Prior
from urnbox.models.responses.response import Predict
from urnbox.models.trials import Trials

_FLAT = 1e-5
"""Log-likelihoods this close count as equal."""

_STEP = 0.02
"""Coordinates this close count as one point."""

_HORIZON = 1e4
"""An outer limit of this many times a parameter's scale counts as infinite."""

_STARTS_PER_PARAMETER = 150
_WIDTHS = 1.5, 4.0  # Of the starts, in prior sds. Real people's maxima can lie far from a prior's centre.
_SHARE_AT_EDGE = 0.25  # These start on the lower bound or, where there is none, on the other side of zero.
_ATTEMPTS = 4  # A profile can find a higher point, from which the search begins again.
_LOOSE, _DRIFT = 1000 * _FLAT, 0.25  # A wider tolerance, and how far it may move the start of a plateau.
_NEARLY_ZERO = 1e-3  # In coordinates.


class _Profile:
    """One parameter's profile likelihood, which remembers the best point that it has seen.

    Each search starts from the maximum, from the last solution, and from a line through the last two.
    """

    def __init__(self, problem: Problem, at: np.ndarray, parameter: int) -> None:
        self.problem, self.parameter = problem, parameter
        self.starts, self.moving = np.array([at, at, at]), np.delete(np.arange(at.size), parameter)
        self.best, self.at = -math.inf, at

    def __call__(self, u: float) -> float:
        starts, k = self.starts.copy(), self.parameter
        if abs(last := starts[1, k] - starts[2, k]) > 1e-9:
            starts[2] = starts[1] + (starts[1] - starts[2]) * np.clip((u - starts[1, k]) / last, -3, 3)
        starts[:, k] = u
        value, at = best_of(self.problem, starts, self.moving, 2)
        self.starts[1:] = at, self.starts[1].copy()
        if value > self.best:
            self.best, self.at = value, at
        return float(value)


class MultiStart(Maximiser):
    """Finds a maximum that is very likely, but not certain, to be the global one."""

    certified = False

    def __init__(self, model: Model, rng: np.random.Generator) -> None:
        super().__init__(model)
        self.compiled, self.limits = compiled(model), np.array(self.axes, dtype=float).reshape(-1, 3)
        self.starts = np.zeros((1 + _STARTS_PER_PARAMETER * len(self.axes), len(self.axes)))
        widths = np.resize(_WIDTHS, len(self.starts))
        for k, (parameter, axis) in enumerate(zip(self.rule.free, self.axes, strict=True)):
            centre, spread = Prior.parse(parameter.prior).centre_and_spread
            unconstrained = rng.normal(centre, widths * spread)
            u = axis.coordinate(
                unconstrained if parameter.stays_unconstrained else parameter.link.constrain(unconstrained)
            )
            at_edge = rng.random(u.size) < _SHARE_AT_EDGE
            self.starts[:, k] = np.where(at_edge, -u * (axis.lower == -math.inf), u)

    def fit(self, trials: Trials, start: np.ndarray | None = None, ranges: bool = True) -> Maxima:
        starts = self.starts if start is None else np.vstack([start, self.starts])
        bounds = np.searchsorted(trials.cell, np.arange(trials.cell[-1] + 2))
        found = []
        for rows in map(slice, bounds[:-1], bounds[1:], strict=False):
            problem = self._problem(trials.select(rows, np.zeros_like(trials.cell[rows])))
            best, at = self._try_edges(problem, *self._climb(problem, starts))
            ends = np.zeros((at.size, 2))
            for attempt in range(_ATTEMPTS if ranges else 0):
                ends, (higher, there) = self._ranges(problem, best, at)
                if higher < best + _FLAT or attempt == _ATTEMPTS - 1:
                    break
                best, at = self._climb(problem, there[None])
            runs_off = (np.isinf(ends[:, 0]) & (ends[:, 0] == ends[:, 1])).any()
            kind = ATTAINED if not runs_off else NEVER_ERRS if best > -_FLAT else AT_INFINITY
            found.append((best, kind, ends, at))
        return Maxima(*map(np.array, zip(*found, strict=True)))

    def _climb(self, problem: Problem, starts: np.ndarray) -> tuple[float, np.ndarray]:
        moving = np.arange(len(self.axes))
        best, at = best_of(problem, starts, moving, 4 + 8 * moving.size)
        return best, np.array([axis.coordinate(axis.value(u)) for axis, u in zip(self.axes, at, strict=True)])

    def _try_edges(self, problem: Problem, best: float, at: np.ndarray) -> tuple[float, np.ndarray]:
        """Search with each parameter at each end of its axis, where random starts can miss a supremum."""
        for k, axis in enumerate(self.axes):
            for end in axis.ends:
                profile = _Profile(problem, at, k)
                if profile(end) > best + _FLAT:
                    best, at = self._climb(problem, profile.at[None])
        return best, at

    def _ranges(
        self, problem: Problem, best: float, at: np.ndarray
    ) -> tuple[np.ndarray, tuple[float, np.ndarray]]:
        """Give each parameter's values that fit as well as the best, and the best point seen on the way."""
        profiles, ends = [], np.empty((at.size, 2))

        def walk(k: int, side: int, drop: float) -> float:
            profiles.append(_Profile(problem, at, k))
            return reach(profiles[-1], float(at[k]), self.axes[k].ends[side], best - drop, _STEP)

        for k, axis in enumerate(self.axes):
            u = [walk(k, 0, _FLAT), walk(k, 1, _FLAT)]
            if u[1] - u[0] >= 3 * _STEP:
                u = [self.round_outwards(axis, u[side], side) for side in (0, 1)]
            ends[k] = axis.limit(u[0]), axis.limit(u[1])
            touched = [side for side in (0, 1) if u[side] == axis.ends[side]]
            if len(touched) == 1:
                side = touched[0]
                if math.isinf(ends[k, side]):
                    # If the likelihood is truly flat from some value on, that value stays put when the
                    # tolerance is widened. If it only nears its supremum, the value moves.
                    is_point = abs(walk(k, 1 - side, _LOOSE) - u[1 - side]) > _DRIFT
                else:
                    is_point = u[1] - u[0] < 3 * _STEP
                ends[k] = ends[k, side] if is_point else ends[k]
            elif u[1] - u[0] < 3 * _STEP:
                ends[k] = axis.value(at[k])
        if np.isinf(ends).all(axis=1).any():
            # What shrinks to nothing while another parameter grows without bound has the limit 0.
            vanishes = (np.abs(at) < _NEARLY_ZERO) & (self.limits[:, 0] == -math.inf)
            ends[(ends[:, 0] == ends[:, 1]) & vanishes] = 0.0
        return ends, max(((p.best, p.at) for p in profiles), key=lambda seen: seen[0], default=(best, at))

    def round_outwards(self, axis: Axis, u: float, side: int) -> float:
        """Move a limit near the end of its axis there: other parameters' caps stop a profile short."""
        end = axis.ends[side]
        if math.isinf(axis[side]):
            return end if axis.value(u) / math.copysign(axis.scale, end) > _HORIZON else u
        return end if abs(end - u) < _STEP else u

    def _problem(self, trials: Trials) -> Problem:
        entries = lay_out_observed(self.model, trials).entries
        scratch = self.rule.fixed_values[None], np.zeros(1, np.int64), np.zeros(1)
        return Problem(self.compiled, entries, workspace(self.model, entries), self.limits, *scratch)

    def profile(self, trials: Trials, at: np.ndarray, parameter: int) -> Callable[[float], float]:
        return _Profile(self._problem(trials), at, parameter)

    def predictor(self, trials: Trials, at: np.ndarray) -> Predict:
        theta = self.rule.fixed_values
        theta[self.compiled.free] = [axis.value(u) for axis, u in zip(self.axes, at, strict=True)]
        return functools.partial(Predictor(self.model, trials), theta[None])
