"""Fit the guides and the quadratics to draws from warm-up.

Draws of the random effects come as participant × effect × draw.
"""

import functools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from urnbox.inference.kernels.lanes import padded
from urnbox.inference.mcmc.blocked.state import Guides

_LEAST_WEIGHT = 1e-3  # Of a draw in a fit, so that an empty component is defined.
_RIDGE, _LEAST_VARIANCE = 0.01, 1e-12  # Added to each fitted variance: a share of it, and a floor.
_DRAWS_OF_RIDGE = 3.0


class Gaussians(NamedTuple):
    """One for each participant."""

    mean: np.ndarray  # participant × effect × 1
    root: np.ndarray  # of the precision, and upper triangular

    def standardised(self, x: np.ndarray) -> np.ndarray:
        return self.root.swapaxes(1, 2) @ (x - self.mean)

    def log_density(self, x: np.ndarray) -> np.ndarray:
        """Up to a constant."""
        z, height = self.standardised(x), self.root.diagonal(axis1=1, axis2=2).prod(axis=1, keepdims=True)
        return np.log(height) - np.einsum("ids,ids->is", z, z) / 2


def fit_gaussians(x: np.ndarray, weights: np.ndarray | None = None) -> Gaussians:
    """Match the mean and covariance. ``weights`` is participant × draw."""
    weights = np.ones_like(x[:, 0]) if weights is None else weights + _LEAST_WEIGHT
    weights = (weights / weights.sum(axis=1, keepdims=True))[:, None]
    mean = x @ weights.swapaxes(1, 2)
    deviations = x - mean
    covariance = (deviations * weights) @ deviations.swapaxes(1, 2)
    # A few dependent draws can lie close to a plane; a guide must not.
    variance = covariance.diagonal(axis1=1, axis2=2)[..., None]
    covariance = covariance + np.eye(x.shape[1]) * (_RIDGE * variance + _LEAST_VARIANCE)
    return Gaussians(mean, np.triu(np.linalg.inv(np.linalg.cholesky(covariance)).mT))


def fit_whole_and_parts(x: np.ndarray, parts: int) -> list[Gaussians]:
    """Fit one Gaussian, and a mixture of several by EM. That starts from slices across the longest tail."""
    whole = fit_gaussians(x)
    z = whole.standardised(x)
    along = (np.linalg.eigh((z * np.square(z).sum(axis=1, keepdims=True)) @ z.mT)[1][:, None, :, -1] @ z)[
        :, 0
    ]
    shares = 1.0 * (along.argsort().argsort() * parts // x.shape[2] == np.arange(parts)[:, None, None])
    for _ in range(8):
        fitted = [fit_gaussians(x, own + 0.02) for own in shares]
        densities = np.array([part.log_density(x) for part in fitted])
        shares = np.exp(densities - densities.max(axis=0))
        shares /= shares.sum(axis=0)
    return [whole._replace(root=whole.root / 1.3), *fitted]


def as_guides(fitted: Sequence[Gaussians]) -> Guides:
    """Lay Gaussians out for compiled code."""
    means, roots = (np.array(part) for part in zip(*fitted, strict=True))
    inverse = roots.swapaxes(2, 3)
    parts = (
        means[..., 0],
        np.tril(np.linalg.inv(inverse)),
        inverse,
        roots.diagonal(axis1=2, axis2=3).prod(axis=2),
    )
    return Guides._make(padded(np.moveaxis(part, 1, -1), repeat=True) for part in parts)


def fit_quadratics(x: np.ndarray, slopes: np.ndarray, weights: np.ndarray, stiff: bool) -> np.ndarray:
    """Give ``Tuning.quadratic``, by regressing the slopes of each one's log-likelihood on her effects.

    A ``stiff`` curvature has the residuals' covariance added, which makes it a Fisher information. Someone
    whose likelihood has walls or kinks then follows a trajectory less, and so does not hold it back.
    """
    own, weights = fit_gaussians(x, weights), weights[:, None]
    z, slopes = own.standardised(x), np.linalg.inv(own.root) @ slopes
    # The further draws leave the likelihood flat for someone who has hardly any with weight.
    weights = weights / (weights.sum(axis=2, keepdims=True) + _DRAWS_OF_RIDGE)
    mean, products = (slopes * weights).sum(axis=2, keepdims=True), (slopes * weights) @ z.mT
    # Where the likelihood is convex it counts as flat, so that every guide is proper.
    values, vectors = np.linalg.eigh((products + products.mT) / -2)
    curvature = (vectors * values.clip(0)[:, None]) @ vectors.mT
    if stiff:
        residuals = slopes - mean + curvature @ z
        curvature += (residuals * weights) @ residuals.mT
    precision = own.root @ curvature @ own.root.mT
    shift = own.root @ mean + precision @ own.mean
    return np.moveaxis(np.concatenate([precision, shift], axis=2), 0, -1)


def straighten(hyperparameters: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Give a shift and a scale under which asinh((value − shift)/scale) is about symmetric (Johnson 1949).

    That shortens the long tail of a log sd towards zero, which no Gaussian guide could follow. The draws,
    so straightened, come second.
    """
    low, middle, high = np.quantile(hyperparameters, [0.07, 0.5, 0.93], axis=0)
    below, above = middle - low + 1e-9, high - middle + 1e-9
    skew = np.log(above / below)
    bend = np.copysign((abs(skew) - 0.15).clip(0.02, 1), skew)
    scale = np.sqrt(above * below) / bend / math.cosh(1.5)
    shift = middle - scale * math.sinh(1.5)
    return np.array([shift, scale]), np.arcsinh((hyperparameters - shift) / scale)


@functools.cache
def lattice(size: int, nodes: int) -> np.ndarray:
    """Build a rank-1 lattice, {k·g/K mod 1}, one component of g at a time (Sloan and Reztsov 2002).

    Each minimises the worst error in integrating smooth periodic functions, given those before it.
    """
    generators = [g for g in range(1, nodes + 1) if math.gcd(g, nodes) == 1]
    options = np.outer(generators, np.arange(nodes)) % nodes / nodes
    errors, product, axes = 1 + 12 * (options**2 - options + 1 / 6), np.ones(nodes), []
    for _ in range(size):
        axes.append((errors @ product).round(6).argmin())
        product *= errors[axes[-1]]
    return options[axes].T
