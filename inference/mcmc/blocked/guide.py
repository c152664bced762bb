"""Guides: Gaussian approximations to each participant's posterior, given the hyperparameters.

They only shape proposals. Warm-up fits a quadratic to each participant's log-likelihood. With the
population's mean and covariance, it gives a guide for any hyperparameters, by one small Cholesky
factorisation.
"""

import math
from typing import NamedTuple

import numpy as np

from urnbox.inference.kernels.arrays import Cube, Matrix
from urnbox.inference.kernels.jit import inner, subroutine
from urnbox.inference.kernels.population_density import Location
from urnbox.inference.kernels.vector_math import log

_LEAST_WEIGHT = 1e-3  # Of a draw in a fit, so that an empty component is defined.
_RIDGE, _LEAST_VARIANCE = 0.01, 1e-8  # Added to each fitted variance: a share of it, and a floor.
_MOST_DRAWS, _MOST_FOR_MODES, _EM_ROUNDS = 600, 2000, 3  # For mixtures of two.
_RAREST_MODE = 0.005  # As a share of the draws.
_CORE_SHARE, _CORE_LOG_ODDS = 0.8, 0.5  # The share of draws that start in the core, and its prior log-odds.
_OVERLAP = 0.02  # The weight that every draw has in every component, which keeps the components broad.
_NARROWING = 1.2  # A Student t whose scale is this much smaller has about the Gaussian's variance.


class Quadratic(NamedTuple):
    """log-likelihood ≈ shift·x − x·precision·x/2, with the participant on the last axis."""

    precision: Cube
    shift: Matrix


class Guide(NamedTuple):
    """z = rootᵀ·x − offset is about standard normal. The participant is on the last axis."""

    root: Cube  # the lower Cholesky factor of the precision
    inverse_diagonal: Matrix
    offset: Matrix
    inverse: Matrix  # scratch: the inverse of the population's Cholesky factor


def make_guide(size: int, participants: int) -> Guide:
    root, inverse = np.zeros((size, size, participants)), np.zeros((size, size))
    return Guide(root, np.zeros((size, participants)), np.zeros((size, participants)), inverse)


def _match_moments(x: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Give the weighted mean, and the precision's Cholesky factor, of participant × effect × draw."""
    weights = weights + _LEAST_WEIGHT
    weights = (weights / weights.sum(axis=1, keepdims=True))[:, None]
    mean = (x * weights).sum(axis=2, keepdims=True)
    covariance = ((x - mean) * weights) @ (x - mean).swapaxes(1, 2)
    # A few dependent draws can lie close to a plane; a guide must not.
    variance = np.diagonal(covariance, axis1=1, axis2=2)[..., None]
    covariance = covariance + np.eye(x.shape[1]) * (_RIDGE * variance + _LEAST_VARIANCE)
    return mean, np.linalg.cholesky(np.linalg.inv(covariance))


def _as_guide(mean: np.ndarray, root: np.ndarray) -> Guide:
    diagonal, offset = np.diagonal(root, axis1=1, axis2=2), (mean.swapaxes(1, 2) @ root)[:, 0]
    parts = root.transpose(1, 2, 0), 1 / diagonal.T, offset.T, np.zeros_like(root[0])
    return Guide._make(np.array(part, order="C") for part in parts)


def fit_guide(x: np.ndarray) -> Guide:
    """Match the mean and covariance of draws, given as draw × effect × participant."""
    return _as_guide(*_match_moments(x.T, np.ones((x.shape[2], len(x)))))


def _energy(x: np.ndarray, mean: np.ndarray, root: np.ndarray) -> np.ndarray:
    """Give minus the log density of participant × effect × draw, up to a constant."""
    log_height = np.log(np.diagonal(root, axis1=1, axis2=2)).sum(axis=1, keepdims=True)
    return np.square(root.swapaxes(1, 2) @ (x - mean)).sum(axis=1) / 2 - log_height


def _by_participant(x: np.ndarray, most: int) -> np.ndarray:
    return np.ascontiguousarray(x[:: 1 + len(x) // most].T)


def _in_second(x: np.ndarray, weights: np.ndarray, log_odds: float) -> tuple[np.ndarray, np.ndarray]:
    """Take a step of EM for two Gaussians. Give each draw's weight in the second, and the log-likelihood."""
    first, second = (-_energy(x, *_match_moments(x, own)) for own in (1 - weights, weights))
    total = np.logaddexp(first + log_odds, second)
    return np.exp(second - total), total.sum(axis=1)


def _fit_two(x: np.ndarray, weights: np.ndarray, log_odds: float = 0.0) -> tuple[Guide, Guide]:
    for _ in range(_EM_ROUNDS):
        weights, _ = _in_second(x, weights, log_odds)
    return _as_guide(*_match_moments(x, 1 - weights)), _as_guide(*_match_moments(x, weights))


def fit_core_and_tail(x: np.ndarray) -> tuple[Guide, Guide]:
    """Fit each participant's central draws, and her outlying ones. Together they can follow a bend."""
    x = _by_participant(x, _MOST_DRAWS)
    far = _energy(x, *_match_moments(x, np.ones_like(x[:, 0])))
    return _fit_two(x, 1.0 * (far > np.quantile(far, _CORE_SHARE, axis=1, keepdims=True)), _CORE_LOG_ODDS)


def fit_two_modes(x: np.ndarray) -> tuple[Guide, Guide]:
    """Cut each participant's draws across the middle of the effect that parts them best; fit each part."""
    x = _by_participant(x, _MOST_FOR_MODES)
    middle = np.quantile(x, [_RAREST_MODE, 1 - _RAREST_MODE], axis=2, keepdims=True).mean(axis=0)
    cuts = 1.0 * (x > middle)
    best = np.argmax([_in_second(x, cuts[:, d], 0.0)[1] for d in range(x.shape[1])], axis=0)
    return _fit_two(x, cuts[np.arange(len(x)), best])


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
        mean, root = _match_moments(x, shares + _OVERLAP)
        energy = _energy(x, mean[1:], root[1:])
        shares[1:] = np.exp(energy.min(axis=0) - energy)
        shares[1:] /= shares[1:].sum(axis=0)
    root[1:] *= _NARROWING if rounds else 1
    return _as_guide(mean, root)


def fit_quadratic(posterior: Guide, population: Guide) -> Quadratic:
    """Divide each participant's Gaussian by the population's, and drop the directions that are convex."""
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
def update_guide(at: Location, quadratic: Quadratic, data_weight: float, guide: Guide) -> None:
    """Multiply the population's Gaussian by exp(``data_weight``·quadratic); a weight of 0 ignores the data.

    The precision is Σ⁻¹ + weight·precision, and ``offset`` is root⁻¹·(Σ⁻¹·μ + weight·shift). The Cholesky
    factor and the solve are done row by row, for all participants at once.
    """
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
            offset[i] = data_weight * shift[i]
        for j in range(size):
            prior, mean = 0.0, at.mean[j]
            for k in range(max(d, j), size):
                prior += inverse[k, d] * inverse[k, j]
            for i in range(participants if prior else 0):
                offset[i] += prior * mean[i]
            if j <= d:
                row, precision = root[d, j], quadratic.precision[d, j]
                for i in range(participants):
                    row[i] = prior + data_weight * precision[i]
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
    """Write z = rootᵀ·x − offset."""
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
    """Solve rootᵀ·x = z + offset for x."""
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
