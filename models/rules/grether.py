"""Separate weights on the prior and on the evidence (after Grether 1980)."""

import math
from dataclasses import replace

import numpy as np

from urnbox.models.rules.geometry import grether_cones
from urnbox.models.rules.rule import Parameter, Rule, rule
from urnbox.models.tasks.task import Task
from urnbox.models.tasks.urn import EVIDENCE, H1, H2, PRIOR_LOG_ODDS


def _merge_under_one_prior(grether: Rule, task: Task) -> Rule:
    """With one prior, its weighted log-odds and the bias are one constant. Estimate that constant."""
    priors = np.unique(task.tables[0, PRIOR_LOG_ODDS])
    free = {p.name for p in grether.free}
    if priors.size > 1 or "prior_weight" not in free or ("bias" not in free and priors[0] != 0):
        return grether
    implied = f"StudentT(3, mu={priors[0]:.6g}, sigma={2.5 * math.hypot(priors[0], 1):.6g})"
    merged = grether.changing("prior_weight", fixed=0.0).changing("bias", name="intercept", prior=implied)
    note = (
        "With one prior, grether cannot tell prior_weight from bias. It reports the slope, evidence_weight, "
        "and the intercept, prior_weight·logit(prior) + bias. To tell them apart, fit several priors "
        "together with --joint."
    )
    return replace(merged, notes=(*merged.notes, note))


@rule(
    "urn",
    Parameter("prior_weight", prior="StudentT(3, mu=1, sigma=2.5)", sd_prior="HalfNormal(2.5)"),
    Parameter("evidence_weight", prior="StudentT(3, mu=1, sigma=2.5)", sd_prior="HalfNormal(2.5)"),
    Parameter("bias", prior="StudentT(3, mu=0, sigma=2.5)", sd_prior="HalfNormal(2.5)"),
    adapt=_merge_under_one_prior,
    geometry=grether_cones,
)
def grether(theta: np.ndarray, table: np.ndarray, states: np.ndarray, out: np.ndarray) -> None:
    """logit P(H1) = prior_weight·logit(prior) + evidence_weight·evidence + bias."""
    for s in states:
        out[H2, s] = 0.0
        out[H1, s] = theta[0] * table[PRIOR_LOG_ODDS, s] + theta[1] * table[EVIDENCE, s] + theta[2]
