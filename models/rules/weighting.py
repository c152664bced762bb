"""Probability weighting that is linear in log-odds (Zhang and Maloney 2012; Boos et al. 2016).

The data fix the slope γ and the intercept (1 − γ)·logit p0. Its level sets are hyperbolas with a branch on
each side of γ = 1, so the moves keep the intercept: two slide along a branch, and one jumps across.
"""

import math
from collections.abc import Mapping

import numpy as np

from urnbox.models.expressions import Expression
from urnbox.models.functions import exp, log, logit, where
from urnbox.models.parameters import Parameter
from urnbox.models.populations.families import CROSSOVERS, SLOPES
from urnbox.models.rules.geometry import FIRST, ONE, SECOND, LinearPieces, logistic_regression
from urnbox.models.rules.rule import Move, rule
from urnbox.models.tasks.task import Task

PAPER_PRIORS = {
    "gamma": "TruncatedNormal(1, 1, lower=0)",
    "p0": "Beta(1, 1)",
    "mu_gamma": "Normal(1, 1)",
    "sigma_gamma": "Uniform(0, 30)",
    "phi": "Beta(1, 1)",
    "lambda": "Pareto(1.5, 0.1)",
}
"""Those of Boos et al. (2016), with a bound on sigma_gamma that keeps the posterior proper."""


def _keep_intercept(log_gamma: Expression, logit_p0: Expression, step: Expression) -> tuple[Expression, ...]:
    """Step in log γ."""
    ratio = (1 - exp(log_gamma)) / (1 - exp(log_gamma + step))
    return log_gamma + step, logit_p0 * ratio, log(abs(ratio))


def _rescale(log_gamma: Expression, logit_p0: Expression, step: Expression) -> tuple[Expression, ...]:
    """Step in log |1 − γ|."""
    gamma = 1 - (1 - exp(log_gamma)) * exp(step)
    return log(abs(gamma)), logit_p0 / exp(step), where(gamma > 0, log_gamma - log(abs(gamma)), -math.inf)


def _reflect(log_gamma: Expression, logit_p0: Expression, step: Expression) -> tuple[Expression, ...]:
    """Jump from γ to 2 − γ."""
    gamma = 2 - exp(log_gamma)
    return log(abs(gamma)), -logit_p0, where(gamma > 0, log_gamma - log(abs(gamma)), -math.inf)


def _pieces(task: Task, fixed: Mapping[str, float]) -> LinearPieces:
    """φ is the slope γ ≥ 0 and the intercept (1 − γ)·logit p0."""
    x = task.by_setting("log_odds")
    return logistic_regression([x, np.ones_like(x)], [(1,), (1, -1)], [(FIRST, ONE), (SECOND, ONE - FIRST)])


@rule(
    gamma=Parameter(
        "log", "Normal(0, 1)", "the weighting slope", natural_prior="HalfCauchy(2)", family=SLOPES
    ),
    p0=Parameter(
        "logit",
        "Normal(0, 1.5)",
        "the crossover probability",
        natural_prior="Beta(1, 1)",
        family=CROSSOVERS,
        stays_unconstrained=True,
    ),
    description="weights the posterior linearly in log-odds, with slope gamma and crossover p0 "
    "(Zhang and Maloney 2012; Boos et al. 2016)",
    special_cases=("bayes",),
    moves=(
        Move("keep_intercept", ("gamma", "p0"), _keep_intercept),
        Move("rescale", ("gamma", "p0"), _rescale),
        Move("reflect", ("gamma", "p0"), _reflect),
    ),
    geometry=_pieces,
)
def weighting(gamma: Expression, p0: Expression, log_odds: Expression) -> Expression:
    """logit P(H1) = γ·x + (1 − γ)·logit p0, where x is the posterior log-odds."""
    return gamma * log_odds + (1 - gamma) * logit(p0)
