"""The supremum of a multinomial logistic likelihood on one cone.

A direction along which no observed action falls behind another leads to infinity. Such directions are found
first, by clipping, and the actions that they rule out are removed. What remains attains its maximum.
"""

import math
from typing import NamedTuple

import numpy as np

from urnbox.inference.kernels import arrays
from urnbox.inference.kernels.jit import inner, subroutine
from urnbox.inference.mle.certified.cones import Plane, clip, copy_rows, side
from urnbox.inference.mle.certified.projection import Symmetric, Vector, dot, plus, project, row

_GAIN = 1e-11  # In log-likelihood: Newton's method stops at a step that promises less.
_MOST_STEPS, _MOST_BACKTRACKS = 300, 40
_ARMIJO, _BACKTRACK = 1e-4, 0.3  # A step must deliver this share of its promise, or is shortened so.

_DAMPING = 1e-6
"""A choice that is all but impossible has a slope and no curvature. This keeps Newton's step finite."""


class Workspace(NamedTuple):
    """The visited states of one data set, with their logits' slopes on one cone, and scratch space.

    Functions take the number of entries in use as ``m``, and that of a cone's generators as ``n``.
    """

    state: arrays.Indices  # by entry: its row of the cones' slopes
    taken: arrays.Matrix  # entry × action: how often
    offered: arrays.Indices  # by entry: the number of actions
    slope: arrays.Cube  # entry × action × φ
    alive: arrays.FlagMatrix  # entry × action: on offer, and not ruled out at infinity
    residual: arrays.Matrix  # entry × action: observed less expected counts
    escape: arrays.Matrix  # the corners of the directions that lead to infinity
    polygon: arrays.Matrix
    spare: arrays.Matrix
    weight: arrays.Vector


def new_workspace(entries: int, generators: int) -> Workspace:
    width = generators + 32
    return Workspace(
        np.zeros(entries, np.int64),
        np.zeros((entries, 3)),
        np.zeros(entries, np.int64),
        np.zeros((entries, 3, 3)),
        np.zeros((entries, 3), np.bool_),
        np.zeros((entries, 3)),
        np.zeros((width, 4)),
        np.zeros((width, 4)),
        np.zeros((width, 4)),
        np.zeros(width),
    )


@inner
def lead(slope: np.ndarray, e: int, a: int, b: int) -> Plane:
    """The form that gives the logit of action ``a`` less that of ``b``."""
    return (
        slope[e, a, 0] - slope[e, b, 0],
        slope[e, a, 1] - slope[e, b, 1],
        slope[e, a, 2] - slope[e, b, 2],
        0.0,
    )


@inner
def chosen(count: np.ndarray, e: int) -> int:
    """One action that was taken."""
    return 2 if count[e, 2] > 0 else 1 if count[e, 1] > 0 else 0


@subroutine
def enter(
    work: Workspace, m: int, slopes: np.ndarray, piece: int, cone: np.ndarray, n: int
) -> tuple[int, bool]:
    """Set up a cone. Give the number of corners of ``work.escape``, and whether any action is ruled out."""
    slope, count, escape = work.slope, work.taken, work.escape
    copy_rows(cone[1:], escape, n - 1)
    corners = clip(escape, n - 1, (0.0, 0.0, 0.0, -1.0), work.spare)
    for e in range(m):
        for a in range(3):
            work.alive[e, a] = a < work.offered[e]
        for a in range(2):
            for i in range(3):
                slope[e, a + 1, i] = slopes[work.state[e], a, i, piece]
        for a in range(work.offered[e] if corners else 0):
            for b in range(work.offered[e] if count[e, a] > 0 else 0):
                if a != b:
                    corners = clip(escape, corners, lead(slope, e, a, b), work.spare)
    ruled_out = False
    for j in range(corners):
        for e in range(m):
            for b in range(work.offered[e]):
                if count[e, b] == 0 and side(lead(slope, e, chosen(count, e), b), escape, j) > 0:
                    work.alive[e, b], ruled_out = False, True
    return corners, ruled_out


@inner
def _add_outer(h: Symmetric, by: float, v: Vector) -> Symmetric:
    """Give h + by·v·vᵀ."""
    a, b, c = by * v[0], by * v[1], by * v[2]
    return (
        h[0] + a * v[0],
        h[1] + a * v[1],
        h[2] + a * v[2],
        h[3] + b * v[1],
        h[4] + b * v[2],
        h[5] + c * v[2],
    )


@subroutine
def evaluate(work: Workspace, m: int, x: Vector) -> tuple[float, Vector, Symmetric]:
    """Give the log-likelihood, its gradient and its negated Hessian, and fill in ``work.residual``."""
    slope, count, alive = work.slope, work.taken, work.alive
    total, gradient, curvature = 0.0, (0.0, 0.0, 0.0), (0.0, 0.0, 0.0, 0.0, 0.0, 0.0)
    for e in range(np.uint64(m)):
        f1 = slope[e, 1, 0], slope[e, 1, 1], slope[e, 1, 2]
        f2 = slope[e, 2, 0], slope[e, 2, 1], slope[e, 2, 2]
        n0, n1, n2 = count[e, 0], count[e, 1], count[e, 2]
        l0 = 0.0 if alive[e, 0] else -1e300
        l1 = dot(f1, x) if alive[e, 1] else -1e300
        l2 = dot(f2, x) if alive[e, 2] else -1e300
        top = max(l0, l1, l2)
        p0, p1, p2 = _relative(l0 - top), _relative(l1 - top), _relative(l2 - top)
        n, norm = n0 + n1 + n2, p0 + p1 + p2
        total += n0 * (l0 - top) + n1 * (l1 - top) + n2 * (l2 - top) - n * math.log(norm)
        share = 1 / norm
        p0, p1, p2 = p0 * share, p1 * share, p2 * share
        # Sums over pairs of actions lose nothing to cancellation where one action is all but certain.
        r1, r2, r12, f12 = n1 * p0 - n0 * p1, n2 * p0 - n0 * p2, n1 * p2 - n2 * p1, plus(f1, -1.0, f2)
        gradient = plus(plus(plus(gradient, r1, f1), r2, f2), r12, f12)
        curvature = _add_outer(curvature, n * p0 * p1 + _DAMPING * abs(r1), f1)
        curvature = _add_outer(curvature, n * p0 * p2 + _DAMPING * abs(r2), f2)
        curvature = _add_outer(curvature, n * p1 * p2 + _DAMPING * abs(r12), f12)
        work.residual[e, 1], work.residual[e, 2] = r1 + r12, r2 - r12
    return total, gradient, curvature


@inner
def _relative(logit: float) -> float:
    return 1.0 if logit == 0 else math.exp(logit) if logit > -60 else 0.0


@subroutine
def climb(
    work: Workspace, m: int, cone: np.ndarray, n: int, guess: Vector
) -> tuple[float, Vector, Vector, Symmetric]:
    """Maximise on the cone that was entered, by Newton's method from near ``guess``, which may lie outside.

    Gives the log-likelihood, the position, and the gradient and curvature there.
    """
    weight, corner = work.weight, 0
    for j in range(n - 1, -1, -1):
        weight[j], corner = 0.0, j if cone[j, 3] > 0 else corner
    weight[corner] = 1.0
    _, slope, curvature = evaluate(work, m, guess)
    x = project(cone, n, weight, guess, slope, curvature)
    value, slope, curvature = evaluate(work, m, x)
    decisions = 0.0
    for e in range(m):
        decisions += work.taken[e, 0] + work.taken[e, 1] + work.taken[e, 2]
    if not value > -decisions * math.log(3.0):
        # Below chance the likelihood is nearly linear, and Newton's steps are poor. Try the corners too.
        for j in range(n):
            if cone[j, 3] > 0:
                other = evaluate(work, m, row(cone, j))
                if not value > other[0]:
                    x, (value, slope, curvature) = row(cone, j), other
                    for i in range(n):
                        weight[i] = i == j
        evaluate(work, m, x)
    for _ in range(_MOST_STEPS):
        top = project(cone, n, weight, x, slope, curvature)
        step = plus(top, -1.0, x)
        gain = dot(slope, step)
        # The log-likelihood cannot pass 0, so a step that promises far more is too long.
        length = 1.0 if gain < 1 - 4 * value else (1 - 4 * value) / gain
        for _ in range(_MOST_BACKTRACKS):
            trial = top if length == 1.0 else plus(x, length, step)
            reached = evaluate(work, m, trial)
            if reached[0] >= value + _ARMIJO * length * max(gain, 0.0) - 1e-13 * (1 - value):
                break
            length *= _BACKTRACK
        else:
            evaluate(work, m, x)
            break
        x, (value, slope, curvature) = trial, reached
        if length * gain < _GAIN:
            break
    return value, x, slope, curvature
