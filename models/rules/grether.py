"""Separate weights on the prior and on the evidence (after Grether 1980)."""

import math
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from urnbox.models.expressions import Expression
from urnbox.models.parameters import Parameter
from urnbox.models.rules.geometry import FIRST, ONE, SECOND, THIRD, LinearPieces, logistic_regression
from urnbox.models.rules.rule import Rule, rule
from urnbox.models.tasks.task import Task

_SD = "HalfNormal(2.5)"


def _merge_under_one_prior(grether: Rule, task: Task) -> Rule:
    """With one prior, its weighted log-odds and the bias are one constant. Estimate that constant."""
    priors = np.unique(task.by_setting("prior_log_odds"))
    free = {p.name for p in grether.free}
    if priors.size > 1 or "prior_weight" not in free or ("bias" not in free and priors[0] != 0):
        return grether
    implied = f"StudentT(3, mu={priors[0]:.6g}, sigma={2.5 * math.hypot(priors[0], 1):.6g})"
    merged = grether.changing("prior_weight", fixed=0.0)
    merged = merged.changing(
        "bias", name="intercept", prior=implied, meaning="the lean towards H1 without evidence"
    )
    note = (
        "With one prior, grether cannot tell prior_weight from bias. It reports the slope, evidence_weight, "
        "and the intercept, prior_weight·logit(prior) + bias. To tell them apart, fit several priors "
        "together with --joint."
    )
    return replace(merged, notes=(*merged.notes, note))


def _pieces(task: Task, fixed: Mapping[str, float]) -> LinearPieces:
    """φ is the weight of the evidence, that of the prior, and the bias."""
    evidence, prior = task.by_setting("evidence"), task.by_setting("prior_log_odds")
    ratios = [(SECOND, ONE), (FIRST, ONE), (THIRD, ONE)]
    return logistic_regression([evidence, prior, np.ones_like(prior)], [(1, -1)] * 3, ratios)


@rule(
    prior_weight=Parameter(
        "identity", "StudentT(3, mu=1, sigma=2.5)", "the weight of the prior", sd_prior=_SD
    ),
    evidence_weight=Parameter(
        "identity", "StudentT(3, mu=1, sigma=2.5)", "the weight of the evidence", sd_prior=_SD
    ),
    bias=Parameter("identity", "StudentT(3, mu=0, sigma=2.5)", "the lean towards H1", sd_prior=_SD),
    description="puts separate weights on the prior and on the evidence (Grether 1980)",
    special_cases=("bayes", "base_rate_neglect", "weighting"),
    adapt=_merge_under_one_prior,
    geometry=_pieces,
)
def grether(
    prior_weight: Expression,
    evidence_weight: Expression,
    bias: Expression,
    prior_log_odds: Expression,
    evidence: Expression,
) -> Expression:
    """logit P(H1) = prior_weight·logit(prior) + evidence_weight·evidence + bias."""
    return prior_weight * prior_log_odds + evidence_weight * evidence + bias
