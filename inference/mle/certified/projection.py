"""The Newton step within a cone: non-negative least squares in three dimensions (Lawson and Hanson)."""

import math

import numpy as np

from urnbox.inference.kernels.jit import inner, subroutine

type Vector = tuple[float, float, float]
type Symmetric = tuple[float, float, float, float, float, float]  # entries 00, 01, 02, 11, 12, 22

_RIDGE = 1e-14


@inner
def dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@inner
def plus(a: Vector, times: float, b: Vector) -> Vector:
    return a[0] + times * b[0], a[1] + times * b[1], a[2] + times * b[2]


@inner
def row(matrix: np.ndarray, j: int) -> Vector:
    return matrix[j, 0], matrix[j, 1], matrix[j, 2]


@inner
def _cholesky(h: Symmetric) -> Symmetric:
    """Factor the curvature as UᵀU. The floors keep a flat direction from dividing by zero."""
    floor = 1e-24 * (h[0] + h[3] + h[5]) + 1e-40
    a = math.sqrt(h[0] + floor)
    b, c = h[1] / a, h[2] / a
    d = math.sqrt(max(h[3] - b * b, _RIDGE * h[3] + floor))
    e = (h[4] - b * c) / d
    return a, b, c, d, e, math.sqrt(max(h[5] - c * c - e * e, _RIDGE * h[5] + floor))


@inner
def _whiten(u: Symmetric, v: Vector) -> Vector:
    return u[0] * v[0] + u[1] * v[1] + u[2] * v[2], u[3] * v[1] + u[4] * v[2], u[5] * v[2]


@inner
def _edge(u: Symmetric, cone: np.ndarray, j: int, base: int) -> Vector:
    """How the whitened position moves as weight goes to a generator; positions take theirs from ``base``."""
    return _whiten(u, plus(row(cone, j), -cone[j, 3], row(cone, base))) if j >= 0 else (0.0, 0.0, 0.0)


@inner
def _share(a: Vector, of: Vector) -> float:
    length = dot(of, of)
    return dot(a, of) / length if length > 0 else 0.0


@inner
def _least_squares(a: Vector, b: Vector, c: Vector, target: Vector) -> Vector:
    """Solve by Gram-Schmidt, since the edges of a thin cone are too nearly parallel for normal equations."""
    ba, ca, ta = _share(b, a), _share(c, a), _share(target, a)
    b, c, target = plus(b, -ba, a), plus(c, -ca, a), plus(target, -ta, a)
    cb, tb = _share(c, b), _share(target, b)
    third = _share(plus(target, -tb, b), plus(c, -cb, b))
    second = tb - cb * third
    return ta - ba * second - ca * third, second, third


@inner
def _position(cone: np.ndarray, n: int, weight: np.ndarray) -> Vector:
    x = (0.0, 0.0, 0.0)
    for j in range(n):
        x = plus(x, weight[j], row(cone, j))
    return x


@subroutine
def project(
    cone: np.ndarray, n: int, weight: np.ndarray, x: Vector, slope: Vector, curvature: Symmetric
) -> Vector:
    """Give the maximiser, within a cone, of the quadratic around ``x``.

    ``weight`` holds the generators' weights: any feasible ones on entry, and the maximiser's on return.
    """
    u = _cholesky(curvature)
    first = slope[0] / u[0]
    second = (slope[1] - u[1] * first) / u[3]
    wanted = (first, second, (slope[2] - u[2] * first - u[4] * second) / u[5])
    entering, settled = -1, False
    for _ in range(6 * n + 12):
        base = 0
        for j in range(n):
            base = j if weight[j] * cone[j, 3] > weight[base] * cone[base, 3] else base
        residual = plus(wanted, -1.0, _whiten(u, plus(_position(cone, n, weight), -1.0, x)))
        active = (-1, -1, -1)
        for j in range(n):
            if j != base and weight[j] > 0:
                active = (j, active[0], active[1])
        entering = -1
        if settled:
            best = 1e-28 * dot(residual, residual) + 1e-24
            for j in range(n):
                if weight[j] == 0 and active[2] < 0:
                    edge = _edge(u, cone, j, base)
                    gain = _share(residual, edge) * abs(dot(residual, edge))
                    if gain > best:
                        best, entering = gain, j
            if entering < 0:
                break
            active = (entering, active[0], active[1])
        a, b, c = active
        step = _least_squares(
            _edge(u, cone, a, base), _edge(u, cone, b, base), _edge(u, cone, c, base), residual
        )
        if entering >= 0 and not step[0] > 0:
            break
        taken = step[0] * cone[a, 3] + step[1] * cone[b, 3] + step[2] * cone[c, 3]
        movers, steps = (a, b, c, base), (step[0], step[1], step[2], -taken)
        length, leaving = 1.0, -1
        for i in range(4):
            if steps[i] < 0 and weight[movers[i]] < -length * steps[i]:
                length, leaving = weight[movers[i]] / -steps[i], movers[i]
        for i in range(4):
            if movers[i] >= 0:
                j = movers[i]
                weight[j] = 0.0 if j == leaving else max(weight[j] + length * steps[i], 0.0)
        settled = leaving < 0
    return _position(cone, n, weight)
