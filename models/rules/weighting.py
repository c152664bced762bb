"""Probability weighting that is linear in log-odds (Zhang and Maloney 2012; Boos et al. 2016).

The data fix the slope γ and the intercept (1 − γ)·logit p0. Its level sets are hyperbolas with a branch on
each side of γ = 1, so the moves keep the intercept: two slide along a branch, and one jumps across.
"""

import math

import numpy as np

from urnbox.inference.kernels.vector_math import exp, log
from urnbox.models.populations.families import CROSSOVERS, SLOPES
from urnbox.models.rules.geometry import weighting_cones
from urnbox.models.rules.rule import Move, Parameter, rule
from urnbox.models.tasks.urn import H1, H2, LOG_ODDS

PAPER_PRIORS = {
    "gamma": "TruncatedNormal(1, 1, lower=0)",
    "p0": "Beta(1, 1)",
    "mu_gamma": "Normal(1, 1)",
    "sigma_gamma": "Uniform(0, 30)",
    "phi": "Beta(1, 1)",
    "lambda": "Pareto(1.5, 0.1)",
}
"""Those of Boos et al. (2016), with a bound on sigma_gamma that keeps the posterior proper."""


def _keep_intercept(x: np.ndarray, step: np.ndarray, log_jacobian: np.ndarray) -> None:
    for i in range(step.size):
        ratio = (1 - exp(x[0, i])) / (1 - exp(x[0, i] + step[i]))
        x[0, i] += step[i]
        x[1, i] *= ratio
        log_jacobian[i] = log(abs(ratio))


def _rescale(x: np.ndarray, step: np.ndarray, log_jacobian: np.ndarray) -> None:
    for i in range(step.size):
        factor = exp(step[i])
        gamma = 1 - (1 - exp(x[0, i])) * factor
        log_jacobian[i] = x[0, i] - log(gamma) if gamma > 0 else -math.inf
        x[0, i], x[1, i] = log(abs(gamma)), x[1, i] / factor


def _reflect(x: np.ndarray, step: np.ndarray, log_jacobian: np.ndarray) -> None:
    for i in range(step.size):
        gamma = 2 - exp(x[0, i])
        log_jacobian[i] = x[0, i] - log(gamma) if gamma > 0 else -math.inf
        x[0, i], x[1, i] = log(abs(gamma)), -x[1, i]


@rule(
    "urn",
    Parameter("gamma", "log", "Normal(0, 1)", "HalfCauchy(2)", SLOPES),
    Parameter("p0", "logit", "Normal(0, 1.5)", "Beta(1, 1)", CROSSOVERS, stays_unconstrained=True),
    moves=(
        Move("keep_intercept", ("gamma", "p0"), _keep_intercept),
        Move("rescale", ("gamma", "p0"), _rescale),
        Move("reflect", ("gamma", "p0"), _reflect),
    ),
    geometry=weighting_cones,
)
def weighting(theta: np.ndarray, table: np.ndarray, states: np.ndarray, out: np.ndarray) -> None:
    """logit P(H1) = γ·x + (1 − γ)·logit p0, where x is the posterior log-odds."""
    gamma, logit_p0 = theta[0], theta[1]
    for s in states:
        out[H2, s], out[H1, s] = 0.0, gamma * table[LOG_ODDS, s] + (1 - gamma) * logit_p0
