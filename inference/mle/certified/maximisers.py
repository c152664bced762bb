"""Describe all the maximisers on one cone, those at infinity too, as a range for each parameter."""

import math

import numpy as np

from urnbox.inference.kernels.jit import inner
from urnbox.inference.mle.certified.concave import Workspace, chosen, lead
from urnbox.inference.mle.certified.cones import copy_rows, cut, side
from urnbox.inference.mle.certified.projection import Vector, dot, row


@inner
def _form(form: np.ndarray, corners: np.ndarray, j: int) -> float:
    """A position is known only to the precision of Newton's method, and a direction to rounding."""
    value = dot((form[0], form[1], form[2]), row(corners, j)) + form[3] * corners[j, 3]
    return value if abs(value) > (1e-10 if corners[j, 3] > 0 else 1e-14) else 0.0


@inner
def level_set(work: Workspace, m: int, cone: np.ndarray, n: int, x: Vector) -> int:
    """Put in ``work.polygon`` the generators of the positions with the same choice probabilities as ``x``.

    Gives their number. The last is ``x``, and the only one if the maximum is unique.
    """
    polygon = work.polygon
    copy_rows(cone, polygon, n)
    for e in range(m):
        a = chosen(work.taken, e)
        for b in range(3):
            if b != a and work.alive[e, b] and n + (polygon[0, 3] > 0) > 2:
                f = lead(work.slope, e, a, b)
                n = cut(polygon, n, (f[0], f[1], f[2], -dot((f[0], f[1], f[2]), x)), work.spare)
    n = n if n + (polygon[0, 3] > 0) > 2 else 0
    polygon[n, 0], polygon[n, 1], polygon[n, 2], polygon[n, 3] = x[0], x[1], x[2], 1.0
    return n + 1


@inner
def never_errs(work: Workspace, m: int, cone: np.ndarray, n: int, corners: int) -> bool:
    """Whether, far along a direction of growing φ₀, only actions that always tie are left to chance."""
    for e in range(m):
        for b in range(3):
            for j in range(n if work.alive[e, b] else 0):
                if side(lead(work.slope, e, chosen(work.taken, e), b), cone, j) != 0:
                    return False
    forward = False
    for j in range(corners):
        forward = forward or work.escape[j, 0] > 0
    return forward


@inner
def _can_stay_finite(work: Workspace, m: int, corners: int, ratio: np.ndarray) -> bool:
    """Whether the directions that leave a parameter alone are enough to reach the supremum."""
    escape = work.escape
    for e in range(m):
        for b in range(work.offered[e]):
            done = work.alive[e, b]
            for j in range(0 if done else corners):
                if _form(ratio[0], escape, j) == 0 and _form(ratio[1], escape, j) == 0:
                    done = done or side(lead(work.slope, e, chosen(work.taken, e), b), escape, j) > 0
            if not done:
                return False
    return True


@inner
def parameter_range(
    work: Workspace, m: int, cone: np.ndarray, n: int, corners: int, positions: int, ratio: np.ndarray
) -> tuple[float, float]:
    """Give the least and greatest limit of a parameter among sequences that reach the supremum."""
    may_be_above = may_be_below = False
    for j in range(n):
        denominator = _form(ratio[1], cone, j)
        may_be_above, may_be_below = may_be_above or denominator > 0, may_be_below or denominator < 0
    low, high, above, below = math.inf, -math.inf, False, False
    for j in range(corners + (positions if _can_stay_finite(work, m, corners, ratio) else 0)):
        source, i = (work.escape, j) if j < corners else (work.polygon, j - corners)
        if j >= corners and source[i, 3] == 0:
            continue
        numerator, denominator = _form(ratio[0], source, i), _form(ratio[1], source, i)
        above, below = above or denominator > 0, below or denominator < 0
        if denominator != 0:
            low, high = min(low, numerator / denominator), max(high, numerator / denominator)
        elif numerator != 0:
            pole = math.copysign(math.inf, numerator)
            if may_be_above:
                low, high = min(low, pole), max(high, pole)
            if may_be_below:
                low, high = min(low, -pole), max(high, -pole)
    return (-math.inf, math.inf) if low > high or (above and below) else (low, high)
