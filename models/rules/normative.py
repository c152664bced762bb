"""Beliefs without parameters (Boos et al. 2016)."""

from urnbox.models.expressions import Expression
from urnbox.models.rules.rule import rule


@rule(description="follows the posterior probability of Bayes' rule (Boos et al. 2016)")
def bayes(log_odds: Expression) -> Expression:
    """logit P(H1) = logit(prior) + evidence."""
    return log_odds


@rule(description="does as Bayes' rule would with equal priors (Boos et al. 2016)")
def base_rate_neglect(evidence: Expression) -> Expression:
    """logit P(H1) = evidence."""
    return evidence
