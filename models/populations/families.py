"""Populations of one parameter: Gaussian on its link scale, or the two of Boos et al. (2016)."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from urnbox.models.functions import log, sqrt
from urnbox.models.links import IDENTITY, LOG, LOGIT, Link
from urnbox.models.populations.logit_beta import draw_logit_beta
from urnbox.models.populations.priors import Prior
from urnbox.models.populations.roles import Role


@dataclass(frozen=True)
class Family:
    """A population's distribution and its own parameters.

    Attributes
    ----------
    distribution
        Its first arguments are replaced by the values of ``hyperparameters``.
    hyperparameters
        The name and link of each, and the prior of its constrained value.
    moments
        ``moments(*hyperparameters)`` is an equation for a rough centre and spread on the link scale. They
        only shape the sampler's proposals.
    draw
        ``draw(*hyperparameters, rng, size)``, on the link scale.
    derived
        Further quantities to report, by name, as functions of the hyperparameters.
    centre, description
        For reports, of a parameter's own family: the quantity that is its typical value, and what it is.
    roles
        What each hyperparameter is, and then each derived quantity.
    """

    distribution: Prior
    hyperparameters: tuple[tuple[str, Link, str], ...]
    moments: Callable[..., tuple[Any, Any]]
    draw: Callable[..., np.ndarray]
    derived: tuple[tuple[str, Callable[..., np.ndarray]], ...] = ()
    centre: str = ""
    description: str = ""
    roles: tuple[Role, ...] = ()


def _gaussian_moments(mu: Any, sigma: Any) -> tuple[Any, Any]:
    return mu, sigma


def gaussian(name: str, link: Link, prior_of_mean: str, prior_of_sd: str) -> Family:
    """Give the default population: Normal(mu, sigma) on the link scale."""
    mean, sd, median = (role.variable(name, link) for role in (Role.LINK_MEAN, Role.SD, Role.MEDIAN))
    return Family(
        Prior.parse("Normal(0, 1)"),
        ((mean, IDENTITY, prior_of_mean), (sd, LOG, prior_of_sd)),
        _gaussian_moments,
        lambda mu, sigma, rng, size=None: rng.normal(mu, sigma, size),
        () if link == IDENTITY else ((median, lambda mu, _: link.constrain(mu)),),
        roles=(Role.LINK_MEAN, Role.SD, Role.MEDIAN),
    )


def _truncated_moments(mu: Any, sigma: Any) -> tuple[Any, Any]:
    # A smooth stand-in for the median, which is mu far above zero and 0.67 sigma at zero.
    median = 0.5 * (mu + sqrt(mu**2 + 1.82 * sigma**2))
    return log(median), sigma / sqrt(median**2 + 0.55 * sigma**2)


def _draw_truncated(mu: Any, sigma: Any, rng: np.random.Generator, size: Any = None) -> np.ndarray:
    from scipy.special import log_ndtr, ndtri_exp

    z = -ndtri_exp(log_ndtr(mu / sigma) - rng.standard_exponential(size))
    return np.log(np.maximum(mu + sigma * z, 1e-300))


def _truncated_mean(mu: np.ndarray, sigma: np.ndarray) -> np.ndarray:
    from scipy.special import erfcx

    return mu + sigma * math.sqrt(2 / math.pi) / erfcx(-mu / sigma / math.sqrt(2))


def _log_gamma_moments(shape: Any) -> tuple[Any, Any]:
    """Approximate the mean and variance of the log of a gamma variable: digamma and trigamma."""
    return log(shape + 0.5) - 1 / shape, 1 / shape**2 + 1 / (shape + 0.6)


def _logit_beta_moments(phi: Any, count: Any) -> tuple[Any, Any]:
    (mean_a, variance_a), (mean_b, variance_b) = map(_log_gamma_moments, (phi * count, (1 - phi) * count))
    return mean_a - mean_b, sqrt(variance_a + variance_b)


SLOPES = Family(
    Prior.parse("TruncatedNormal(1, 1, lower=0)", LOG),
    (("mu_gamma", IDENTITY, "StudentT(3, mu=1, sigma=2)"), ("sigma_gamma", LOG, "Uniform(0, 30)")),
    _truncated_moments,
    _draw_truncated,
    (("mean_gamma", _truncated_mean),),
    "mean_gamma",
    "Normal(mu_gamma, sigma_gamma) truncated at 0",
    (Role.OTHER, Role.SD, Role.MEAN),
)

CROSSOVERS = Family(
    Prior.parse("LogitBeta(0.5, 2)"),
    (("phi", LOGIT, "Beta(1, 1)"), ("lambda", LOG, "Pareto(1.5, 0.1)")),
    _logit_beta_moments,
    draw_logit_beta,
    (("log_lambda", lambda _, count: np.log(count)),),
    "phi",
    "Beta with mean phi and concentration lambda",
    (Role.OTHER, Role.CONCENTRATION, Role.LOG_CONCENTRATION),
)
