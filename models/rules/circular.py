"""Circular inference, in which the prior and the evidence are counted again (Jardri et al. 2017)."""

from urnbox.models.expressions import Expression
from urnbox.models.functions import log, sigmoid
from urnbox.models.parameters import Parameter
from urnbox.models.rules.rule import Rule, rule
from urnbox.models.tasks.task import Task

W_PRIOR = Parameter((0.5, 1), "Normal(1.5, 1.5)", "the trust in the prior")
W_EVIDENCE = Parameter((0.5, 1), "Normal(1.5, 1.5)", "the trust in the evidence")


def saturate(log_odds: Expression, trust: Expression) -> Expression:
    """F(L, w): the log-odds that a message conveys, if it is passed on rightly with probability w."""
    yes, no = sigmoid(log_odds) + 1e-300, sigmoid(-log_odds) + 1e-300
    return log((trust * yes + (1 - trust) * no) / (trust * no + (1 - trust) * yes))


def _fix_under_even_priors(rule: Rule, task: Task) -> Rule:
    """A prior of 50% has log-odds of 0, so nothing that only scales them can be estimated."""
    if task.by_setting("prior_log_odds").any():
        return rule
    if rule.base_name == "saturating":
        return rule.changing("w_prior", fixed=1.0)
    return rule.changing("a_prior", fixed=0.0)


@rule(
    w_prior=W_PRIOR,
    w_evidence=W_EVIDENCE,
    description="adds the prior and the evidence, each trusted only up to a limit, and is the weighted Bayes "
    "model of Jardri et al. (2017)",
    special_cases=("bayes", "base_rate_neglect"),
    adapt=_fix_under_even_priors,
)
def saturating(
    w_prior: Expression, w_evidence: Expression, prior_log_odds: Expression, evidence: Expression
) -> Expression:
    """L = F(P, w_prior) + F(S, w_evidence), with P the prior's log-odds, S the evidence, and
    F(x, w) = log[(w·exp x + 1 − w)/((1 − w)·exp x + w)].
    """
    return saturate(prior_log_odds, w_prior) + saturate(evidence, w_evidence)


@rule(
    w_prior=W_PRIOR,
    w_evidence=W_EVIDENCE,
    a_prior=Parameter("log", "Normal(-1, 1.5)", "the strength of the loop that counts the prior again"),
    a_evidence=Parameter("log", "Normal(-1, 1.5)", "the strength of the loop that counts the evidence again"),
    description="lets the prior and the evidence echo through loops, so that each is counted again and "
    "colours the other (Jardri et al. 2017)",
    special_cases=("bayes", "base_rate_neglect", "saturating"),
    adapt=_fix_under_even_priors,
)
def circular(
    w_prior: Expression,
    w_evidence: Expression,
    a_prior: Expression,
    a_evidence: Expression,
    prior_log_odds: Expression,
    evidence: Expression,
) -> Expression:
    """``saturating``, with F(a_prior·P, w_prior) + F(a_evidence·S, w_evidence) added to both P and S."""
    echo = saturate(a_prior * prior_log_odds, w_prior) + saturate(a_evidence * evidence, w_evidence)
    return saturating.function(w_prior, w_evidence, prior_log_odds + echo, evidence + echo)
