"""A Gaussian approximation to each participant's posterior, given the population. It only shapes proposals.

Warm-up finds a quadratic that stands in for each participant's log-likelihood. With the population's moments,
it gives a guide for any value of the population's parameters, at the cost of one small Cholesky
factorisation.
"""

import math
from typing import NamedTuple

import numpy as np

from urnbox.inference.kernels.jit import inner, subroutine
from urnbox.inference.kernels.population_density import Location
from urnbox.inference.kernels.vector_math import log


class Quadratic(NamedTuple):
    """log-likelihood ≈ shift·x − x·precision·x/2, with the participant on the last axis."""

    precision: np.ndarray
    shift: np.ndarray


class Guide(NamedTuple):
    """z = rootᵀ·x − offset is about standard normal. The participant is on the last axis."""

    root: np.ndarray  # lower triangular
    inverse_diagonal: np.ndarray
    offset: np.ndarray
    inverse: np.ndarray  # scratch: the inverse of the population's Cholesky factor


def make_guide(size: int, participants: int) -> Guide:
    return Guide(
        *map(np.zeros, ((size, size, participants), (size, participants), (size, participants), (size, size)))
    )


def _match_moments(x: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Give the weighted mean, and the precision's Cholesky factor, of participant × effect × draw."""
    weights = ((weights + 1e-3) / (weights + 1e-3).sum(axis=1, keepdims=True))[:, None]
    mean = (x * weights).sum(axis=2, keepdims=True)
    covariance = ((x - mean) * weights) @ (x - mean).swapaxes(1, 2)
    # A few dependent draws can lie close to a plane; a guide must not.
    variance = np.diagonal(covariance, axis1=1, axis2=2)[..., None]
    return mean, np.linalg.cholesky(np.linalg.inv(covariance + np.eye(x.shape[1]) * (0.01 * variance + 1e-8)))


def _as_guide(mean: np.ndarray, root: np.ndarray) -> Guide:
    diagonal, offset = np.diagonal(root, axis1=1, axis2=2), (mean.swapaxes(1, 2) @ root)[:, 0]
    parts = root.transpose(1, 2, 0), 1 / diagonal.T, offset.T, np.zeros_like(root[0])
    return Guide._make(np.array(part, order="C") for part in parts)


def fit_guide(x: np.ndarray) -> Guide:
    """Match the mean and covariance of draws, given as draw × effect × participant."""
    return _as_guide(*_match_moments(x.T, np.ones((x.shape[2], len(x)))))


def _cost(x: np.ndarray, mean: np.ndarray, root: np.ndarray) -> np.ndarray:
    """Give minus the log density of participant × effect × draw, up to a constant."""
    log_height = np.log(np.diagonal(root, axis1=1, axis2=2)).sum(axis=1, keepdims=True)
    return np.square(root.swapaxes(1, 2) @ (x - mean)).sum(axis=1) / 2 - log_height


def fit_core_and_tail(x: np.ndarray) -> tuple[Guide, Guide]:
    """Fit two Gaussians to each participant's draws by EM. They can follow a bend or a second mode."""
    x = np.ascontiguousarray(x[:: 1 + len(x) // 600].T)
    far = _cost(x, *_match_moments(x, np.ones_like(x[:, 0])))
    in_tail = 1.0 * (far > np.quantile(far, 0.8, axis=1, keepdims=True))
    for _ in range(4):
        core, tail = _match_moments(x, 1 - in_tail), _match_moments(x, in_tail)
        in_tail = (1 + np.tanh((_cost(x, *core) - _cost(x, *tail) - 0.5) / 2)) / 2
    return _as_guide(*core), _as_guide(*tail)


def fit_whole_and_parts(x: np.ndarray, parts: int, rounds: int) -> Guide:
    """Fit draw × effect by one Gaussian and by a mixture of several, and give them side by side as one guide.

    EM starts from slices across the longest tail. With no ``rounds`` of it, every part is the whole.
    """
    x, shares = np.ascontiguousarray(x.T[None]), np.ones((1 + parts, len(x)))
    mean, root = _match_moments(x, shares)
    z = root[0].T @ (x[0] - mean[0])
    place = (np.linalg.eigh(z * np.square(z).sum(axis=0) @ z.T)[1][:, -1] @ z).argsort().argsort()
    shares[1:] = place * parts // place.size == np.arange(parts)[:, None]
    for _ in range(rounds):
        mean, root = _match_moments(x, shares + 0.02)
        cost = _cost(x, mean[1:], root[1:])
        shares[1:] = np.exp(cost.min(axis=0) - cost)
        shares[1:] /= shares[1:].sum(axis=0)
    root[1:] *= 1.2 if rounds else 1  # A Student t of this scale has about the parts' variance.
    return _as_guide(mean, root)


def fit_quadratic(posterior: Guide, population: Guide) -> Quadratic:
    """Find the concave quadratics that turn the population's moments into each participant's own."""
    root, base = (guide.root.transpose(2, 0, 1) for guide in (posterior, population))
    relative = np.linalg.solve(base, root)
    values, vectors = np.linalg.eigh(relative @ relative.swapaxes(1, 2))
    precision = (base @ vectors * (values - 1).clip(0)[:, None]) @ (base @ vectors).swapaxes(1, 2)
    mean = np.linalg.solve(root.swapaxes(1, 2), posterior.offset.T[..., None])
    shift = (precision + base @ base.swapaxes(1, 2)) @ mean - base @ population.offset.T[..., None]
    return Quadratic(precision.T.copy(), shift[..., 0].T.copy())


@inner
def _subtract_product(row: np.ndarray, a: np.ndarray, b: np.ndarray) -> None:
    for i in range(row.size):
        row[i] -= a[i] * b[i]


@inner
def _multiply(row: np.ndarray, factor: np.ndarray) -> None:
    for i in range(row.size):
        row[i] *= factor[i]


@subroutine
def update_guide(at: Location, quadratic: Quadratic, trust: float, guide: Guide) -> None:
    """Combine the population with ``trust`` times the quadratics: 0 ignores the data."""
    size, participants = guide.offset.shape
    inverse, root = guide.inverse, guide.root
    for d in range(size):
        for j in range(d + 1):
            total = 1.0 if j == d else 0.0
            for k in range(j, d):
                total -= at.root[d, k] * inverse[k, j]
            inverse[d, j] = total / at.root[d, d]
    for d in range(size):
        offset, shift, reciprocal = guide.offset[d], quadratic.shift[d], guide.inverse_diagonal[d]
        for i in range(participants):
            offset[i] = trust * shift[i]
        for j in range(size):
            prior, mean = 0.0, at.mean[j]
            for k in range(max(d, j), size):
                prior += inverse[k, d] * inverse[k, j]
            for i in range(participants if prior else 0):
                offset[i] += prior * mean[i]
            if j <= d:
                row, precision = root[d, j], quadratic.precision[d, j]
                for i in range(participants):
                    row[i] = prior + trust * precision[i]
                for k in range(j):
                    _subtract_product(row, root[d, k], root[j, k])
                if j < d:
                    _multiply(row, guide.inverse_diagonal[j])
        row = root[d, d]
        for i in range(participants):
            row[i] = math.sqrt(row[i])
            reciprocal[i] = 1 / row[i]
        for j in range(d):
            _subtract_product(offset, root[d, j], guide.offset[j])
        _multiply(offset, reciprocal)


@subroutine
def standardise(guide: Guide, x: np.ndarray, z: np.ndarray) -> None:
    for d in range(x.shape[0]):
        row, offset = z[d], guide.offset[d]
        for i in range(row.size):
            row[i] = -offset[i]
        for j in range(d, x.shape[0]):
            factor, own = guide.root[j, d], x[j]
            for i in range(row.size):
                row[i] += factor[i] * own[i]


@subroutine
def unstandardise(guide: Guide, z: np.ndarray, x: np.ndarray) -> None:
    for d in range(x.shape[0] - 1, -1, -1):
        row, offset, own = x[d], guide.offset[d], z[d]
        for i in range(row.size):
            row[i] = own[i] + offset[i]
        for j in range(d + 1, x.shape[0]):
            _subtract_product(row, guide.root[j, d], x[j])
        _multiply(row, guide.inverse_diagonal[d])


@subroutine
def log_volume(guide: Guide, scratch: np.ndarray) -> float:
    """Give the log Jacobian of ``unstandardise``, summed over participants."""
    scratch[:] = 1.0
    for d in range(guide.offset.shape[0]):
        _multiply(scratch, guide.inverse_diagonal[d])
    for i in range(scratch.size):
        scratch[i] = log(scratch[i])
    return scratch.sum()
