"""Nelder-Mead from many starts, compiled with the likelihood. It needs no gradient and crosses kinks."""

import math
from typing import NamedTuple

import numpy as np

from urnbox.inference.kernels.entries import Entries
from urnbox.inference.kernels.jit import inner, jit
from urnbox.inference.kernels.likelihood import Compiled, Work, by_cell
from urnbox.inference.mle.axes import value_at

_ROUGH, _FINE = 1e-3, 1e-9  # Tolerances in log-likelihood: of the climbs, and of polishing the best.
_STEPS_PER_PARAMETER, _MOST_RESTARTS = 200, 12
_FIRST_SIMPLEX, _SMALL_SIMPLEX, _LARGE_SIMPLEX = 0.4, 0.03, -0.3  # Edges, in coordinates.
_REFLECT, _EXPAND, _CONTRACT_OUTSIDE, _CONTRACT_INSIDE = -1.0, -2.0, -0.5, 0.5
"""Where the trial points lie, as shares of the way from the centroid to the worst corner."""


class Problem(NamedTuple):
    """One cell's likelihood, with scratch space."""

    rule: Compiled
    entries: Entries
    work: Work
    axes: np.ndarray  # free parameter × (lower, upper, scale)
    theta: np.ndarray
    place: np.ndarray
    total: np.ndarray


@inner
def _loglik(problem: Problem, u: np.ndarray) -> float:
    axes = problem.axes
    for k in range(len(axes)):
        problem.theta[0, problem.rule.free[k]] = value_at(u[k], axes[k, 0], axes[k, 1], axes[k, 2])
    by_cell(problem.rule, problem.entries, problem.theta, problem.work, problem.place, problem.total)
    return problem.total[0] if problem.total[0] <= 0 else -math.inf


@inner
def _along(start: np.ndarray, towards: np.ndarray, share: float, out: np.ndarray) -> None:
    """Write the point at a share of the way from ``start``. A share of 0 copies it."""
    for k in range(out.size):
        out[k] = start[k] + share * (towards[k] - start[k])


@jit
def _nelder_mead(problem: Problem, u: np.ndarray, moving: np.ndarray, size: float, tolerance: float) -> float:
    """Improve ``u`` in place, until the log-likelihoods of the simplex agree to the tolerance."""
    n = moving.size
    simplex, value = np.empty((n + 1, u.size)), np.empty(n + 1)
    centre, first, second = np.empty(u.size), np.empty(u.size), np.empty(u.size)
    for j in range(n + 1):
        _along(u, u, 0.0, simplex[j])
        if j < n:
            simplex[j, moving[j]] += size
        value[j] = _loglik(problem, simplex[j])
    for _ in range(_STEPS_PER_PARAMETER * n):
        best, worst = value.argmax(), value.argmin()
        if not value[best] - value[worst] > tolerance:
            break
        others, next_worst = 0, math.inf
        for j in range(n + 1):
            if j != worst:
                others, next_worst = others + 1, min(next_worst, value[j])
                _along(centre if others > 1 else simplex[j], simplex[j], 1 / others, centre)
        _along(centre, simplex[worst], _REFLECT, first)
        reached = _loglik(problem, first)
        if reached > value[best] or reached <= next_worst:
            contraction = _CONTRACT_OUTSIDE if reached > value[worst] else _CONTRACT_INSIDE
            share = _EXPAND if reached > value[best] else contraction
            _along(centre, simplex[worst], share, second)
            further = _loglik(problem, second)
            if further > max(reached, value[worst]):
                reached, first, second = further, second, first
            elif share != _EXPAND:  # A contraction failed, so shrink towards the best corner.
                for j in range(n + 1):
                    if j != best:
                        _along(simplex[best], simplex[j], 0.5, simplex[j])
                        value[j] = _loglik(problem, simplex[j])
                continue
        _along(first, first, 0.0, simplex[worst])
        value[worst] = reached
    _along(simplex[value.argmax()], u, 0.0, u)
    return value.max()


@jit
def best_of(
    problem: Problem, starts: np.ndarray, moving: np.ndarray, climbs: int
) -> tuple[float, np.ndarray]:
    """Climb from the most likely ``starts`` of one cell, then polish. Give the best value and coordinates."""
    points, value, fresh = starts.copy(), np.empty(len(starts)), np.empty(len(starts))
    for j in range(len(points)):
        value[j] = fresh[j] = _loglik(problem, points[j])
    for turn in range(min(climbs, len(points))):
        # The most likely starts tend to share one basin, so every third climb is from an arbitrary one.
        j = turn if turn % 3 == 2 else int(fresh.argmax())
        value[j], fresh[j] = _nelder_mead(problem, points[j], moving, _FIRST_SIMPLEX, _ROUGH), -math.inf
    u, best = points[value.argmax()].copy(), value.max()
    # A simplex can collapse on a ridge. A fresh one, of another size, moves on from there.
    idle = 0
    for restart in range(_MOST_RESTARTS):
        reached = _nelder_mead(problem, u, moving, _LARGE_SIMPLEX if restart % 2 else _SMALL_SIMPLEX, _FINE)
        idle, best = idle + 1 if reached - best < 100 * _FINE else 0, reached
        if idle == (2 if climbs > 2 else 1):
            break
    return best, u
