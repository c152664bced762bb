"""Populations of one parameter: Gaussian on its link scale, or the two of Boos et al. (2016)."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numba import types

from urnbox.inference.kernels.jit import VECTOR, inline
from urnbox.models.links import IDENTITY, LOG, LOGIT, Link
from urnbox.models.populations.priors import Prior

MOMENTS = types.void(VECTOR, VECTOR)


@dataclass(frozen=True)
class Family:
    """A population's distribution and its own parameters.

    Attributes
    ----------
    distribution
        Its first arguments are replaced by the values of ``hyperparameters``.
    hyperparameters
        The name, link and natural-scale prior of each.
    moments
        ``moments(arguments, out)`` writes a rough centre and spread on the link scale. They only shape
        the sampler's proposals.
    draw
        ``draw(*hyperparameters, rng, size)``, on the link scale.
    derived
        Further quantities to report, by name, as functions of the hyperparameters.
    """

    distribution: Prior
    hyperparameters: tuple[tuple[str, Link, str], ...]
    moments: Callable[..., None]
    draw: Callable[..., np.ndarray]
    derived: tuple[tuple[str, Callable[..., np.ndarray]], ...] = ()


def _gaussian_moments(arguments: np.ndarray, out: np.ndarray) -> None:
    out[0], out[1] = arguments[0], arguments[1]


def gaussian(name: str, link: Link, prior_of_mean: str, prior_of_sd: str) -> Family:
    """Give the default population: Normal(mu, sigma) on the link scale."""
    unconstrained = link.label(name)
    return Family(
        Prior.parse("Normal(0, 1)"),
        ((f"mu_{unconstrained}", IDENTITY, prior_of_mean), (f"sigma_{unconstrained}", LOG, prior_of_sd)),
        _gaussian_moments,
        lambda mu, sigma, rng, size=None: rng.normal(mu, sigma, size),
        () if link == IDENTITY else ((f"median_{name}", lambda mu, _: link.constrain(mu)),),
    )


def _truncated_moments(arguments: np.ndarray, out: np.ndarray) -> None:
    mu, sigma = arguments[0], arguments[1]
    # A smooth stand-in for the median, which is mu far above zero and 0.67 sigma at zero.
    median = 0.5 * (mu + math.sqrt(mu * mu + 1.82 * sigma * sigma))
    out[0], out[1] = math.log(median), sigma / math.sqrt(median * median + 0.55 * sigma * sigma)


def _draw_truncated(mu: Any, sigma: Any, rng: np.random.Generator, size: Any = None) -> np.ndarray:
    from scipy.special import log_ndtr, ndtri_exp

    z = -ndtri_exp(log_ndtr(mu / sigma) - rng.standard_exponential(size))
    return np.log(np.maximum(mu + sigma * z, 1e-300))


def _truncated_mean(mu: np.ndarray, sigma: np.ndarray) -> np.ndarray:
    from scipy.special import erfcx

    return mu + sigma * math.sqrt(2 / math.pi) / erfcx(-mu / sigma / math.sqrt(2))


@inline
def _log_gamma_moments(shape: float) -> tuple[float, float]:
    """Approximate the digamma and trigamma functions."""
    return math.log(shape + 0.5) - 1 / shape, 1 / shape**2 + 1 / (shape + 0.6)


def _logit_beta_moments(arguments: np.ndarray, out: np.ndarray) -> None:
    mean_a, variance_a = _log_gamma_moments(arguments[0] * arguments[1])
    mean_b, variance_b = _log_gamma_moments((1 - arguments[0]) * arguments[1])
    out[0], out[1] = mean_a - mean_b, math.sqrt(variance_a + variance_b)


def draw_logit_beta(phi: Any, count: Any, rng: np.random.Generator, size: Any = None) -> np.ndarray:
    """Draw as a difference of log-gamma variables, which does not round to 0 or 1 first."""
    size = np.broadcast(phi, count).shape if size is None else size
    a, b = (
        np.log(rng.gamma(shape + 1, size=size)) - rng.standard_exponential(size) / shape
        for shape in (phi * count, (1 - phi) * count)
    )
    return a - b


SLOPES = Family(
    Prior.parse("TruncatedNormal(1, 1, lower=0)", LOG),
    (("mu_gamma", IDENTITY, "StudentT(3, mu=1, sigma=2)"), ("sigma_gamma", LOG, "Uniform(0, 30)")),
    _truncated_moments,
    _draw_truncated,
    (("mean_gamma", _truncated_mean),),
)

CROSSOVERS = Family(
    Prior.parse("LogitBeta(0.5, 2)"),
    (("phi", LOGIT, "Beta(1, 1)"), ("lambda", LOG, "Pareto(1.5, 0.1)")),
    _logit_beta_moments,
    draw_logit_beta,
    (("log_lambda", lambda _, count: np.log(count)),),
)
