"""A rule's geometry: the convex pieces of its parameter space on which its logits are linear.

A position is z = (φ₀, φ₁, φ₂, 1) and a direction is (φ₀, φ₁, φ₂, 0). Each piece is the set of non-negative
combinations of an *apex* and of the corners of a polygon, in order. The log-likelihood is concave on each,
which lets a search be certain of the global maximum. φ₀ grows as choices follow the rule more closely.
"""

from typing import NamedTuple

import numpy as np

from urnbox.inference.kernels import arrays
from urnbox.inference.kernels.jit import inner, jit, subroutine
from urnbox.models.rules.geometry import NOISE, ROUNDING, LinearPieces

type Plane = tuple[float, float, float, float]


class Cones(NamedTuple):
    """Each parameter, as the rule takes it, is a ratio of two linear forms in z."""

    slopes: arrays.Cubes  # (setting, state) × action 1 or 2 × φ × piece: logits less that of action 0
    ratios: arrays.Cube  # parameter × (numerator, denominator) × z
    generators: arrays.Cube  # cone × generator × z; the first is the apex, or zero if there is none
    size: arrays.Indices  # by cone: the number of its generators, or 0 if it is empty
    piece: arrays.Indices  # by cone


def pyramids(pieces: LinearPieces) -> Cones:
    """Make cones with their apex at φ = 0 from polygons of directions."""
    slopes, _, ratios, bases, piece = pieces
    size = np.array([len(base) + 1 for base in bases])
    generators = np.zeros((len(bases), size.max(), 4))
    generators[:, 0, 3] = 1.0
    for cone, base in zip(generators, bases, strict=True):
        cone[1 : len(base) + 1, :3] = base
    slopes[np.abs(slopes) <= NOISE] = 0.0
    return Cones(np.ascontiguousarray(slopes), np.array(ratios, dtype=float), generators, size, piece)


@inner
def side(plane: Plane, corners: np.ndarray, j: int) -> float:
    """Evaluate a linear form at one generator, giving exactly 0 for one that lies on the plane."""
    a, b, c, u = corners[j, 0], corners[j, 1], corners[j, 2], corners[j, 3]
    value = plane[0] * a + plane[1] * b + plane[2] * c + plane[3] * u
    size = (abs(plane[0]) + abs(plane[1]) + abs(plane[2])) * (abs(a) + abs(b) + abs(c)) + abs(plane[3] * u)
    return value if abs(value) > ROUNDING * size else 0.0


@inner
def opposite(plane: Plane) -> Plane:
    return -plane[0], -plane[1], -plane[2], -plane[3]


@inner
def copy_rows(source: np.ndarray, target: np.ndarray, n: int) -> None:
    for j in range(n):
        for i in range(4):
            target[j, i] = source[j, i]


@inner
def _mix(corners: np.ndarray, j: int, by_j: float, k: int, by_k: float, out: np.ndarray) -> None:
    """Combine two generators into a position, or else a direction of unit length."""
    for i in range(4):
        out[i] = by_j * corners[j, i] + by_k * corners[k, i]
    length = out[3] if out[3] > 0 else abs(out[0]) + abs(out[1]) + abs(out[2])
    for i in range(4):
        out[i] /= length


@subroutine
def clip(corners: np.ndarray, n: int, plane: Plane, spare: np.ndarray) -> int:
    """Keep the part of a polygon where a form is not negative, in place. Give its number of corners."""
    outside = 0
    for j in range(n):
        outside += side(plane, corners, j) < 0
    if outside == 0 or outside == n:
        return n - outside
    m = 0
    for j in range(n):
        k = j + 1 if j + 1 < n else 0
        here, there = side(plane, corners, j), side(plane, corners, k)
        if here >= 0 and m < len(corners):
            for i in range(4):
                spare[m, i] = corners[j, i]
            m += 1
        if here * there < 0 and (n > 2 or j == 0) and m < len(corners):
            _mix(corners, j, abs(there), k, abs(here), spare[m])
            m += 1
    copy_rows(spare, corners, m)
    return m


@subroutine
def cut(cone: np.ndarray, n: int, plane: Plane, spare: np.ndarray) -> int:
    """Keep the part of a cone that lies on a plane, in place. Give its size, or 0 if no position is left."""
    base, at_apex = cone[1:], side(plane, cone, 0)
    m = clip(base, n - 1, opposite(plane) if at_apex > 0 else plane, spare)
    if at_apex == 0:
        m = clip(base, m, opposite(plane), spare)
    else:
        for j in range(1, m + 1):
            _mix(cone, 0, abs(side(plane, cone, j)), j, abs(at_apex), cone[j])
        for i in range(4):
            cone[0, i] = 0.0
    for j in range(m + 1):
        if cone[j, 3] > 0:
            return m + 1
    return 0


@jit
def _cut_all(generators: np.ndarray, size: np.ndarray, form: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    width = generators.shape[1] + 2
    result, left, spare = np.zeros((size.size, width, 4)), size.copy(), np.empty((width, 4))
    for c in range(size.size):
        if size[c]:
            copy_rows(generators[c], result[c], size[c])
            left[c] = cut(result[c], size[c], (form[0], form[1], form[2], form[3]), spare)
    return result, left


def _where_zero(cones: Cones, form: np.ndarray) -> Cones:
    generators, size = _cut_all(cones.generators, cones.size, form)
    return Cones(cones.slopes, cones.ratios, generators, size, cones.piece)


def with_value(cones: Cones, parameter: int, value: float) -> Cones:
    """Keep the positions at which a parameter has a value, and the limits of those at which it nears it."""
    numerator, denominator = cones.ratios[parameter]
    return _where_zero(cones, numerator - value * denominator)


def fixing(cones: Cones, values: np.ndarray) -> Cones:
    """Fix the parameters whose value is not NaN, and keep the ratios of the others alone."""
    free = np.isnan(values)
    for parameter in np.flatnonzero(~free):
        cones = with_value(cones, int(parameter), values[parameter])
    for numerator, denominator in cones.ratios[free]:
        # A parameter that is multiplied by an exact zero has no effect, however large it grows.
        used = np.arange(cones.generators.shape[1]) < cones.size[:, None]
        if np.abs(cones.generators[used] @ denominator).max() < ROUNDING:
            cones = _where_zero(cones, numerator)
    kept = cones.size > 0
    return Cones(
        cones.slopes, cones.ratios[free], cones.generators[kept], cones.size[kept], cones.piece[kept]
    )
