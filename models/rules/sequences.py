"""Beliefs that are updated bead by bead, for probability reports along a sequence."""

from urnbox.models.expressions import Expression
from urnbox.models.functions import exp, sigmoid, where
from urnbox.models.parameters import Parameter
from urnbox.models.rules.rule import Latent, Memory, rule

PRIOR_WEIGHT = Parameter(
    "identity", "Normal(1, 0.5)", "the weight of the belief held before a bead", sd_prior="HalfNormal(0.5)"
)
EVIDENCE_WEIGHT = Parameter("identity", "Normal(1, 1)", "the weight of the newest bead")
ASYMMETRY = Parameter(
    "identity",
    "Normal(0, 0.5)",
    "the weight of a red bead (good news) less that of a blue one",
    sd_prior="HalfNormal(0.5)",
)

RIVALS = {"anchored": "weighted_bayes", "asymmetric": "asymmetric_bayes"}
"""For each rule that starts from her last report, the same rule starting from her belief.

Noise in a report is no part of her belief. If that is so, the first kind takes noise for a low prior_weight.
"""


def _at_the_prior(prior_log_odds: Expression) -> Expression:
    return prior_log_odds


def _weigh(
    prior_weight: Expression, evidence_weight: Expression, belief: Expression, newest_evidence: Expression
) -> Expression:
    return prior_weight * belief + evidence_weight * newest_evidence


@rule(
    prior_weight=PRIOR_WEIGHT,
    evidence_weight=EVIDENCE_WEIGHT,
    belief=Memory(_at_the_prior, _weigh),
    description="weights the earlier belief and the newest bead at each update "
    "(Baker et al. 2019; Ashinoff et al. 2022)",
    special_cases=("bayes",),
)
def weighted_bayes(belief: Expression) -> Expression:
    """L ← prior_weight·L + evidence_weight·e."""
    return belief


def _weigh_from_her_report(
    prior_weight: Expression,
    evidence_weight: Expression,
    belief: Expression,
    newest_evidence: Expression,
    has_previous: Expression,
    previous_log_odds: Expression,
) -> Expression:
    anchor = where(has_previous, previous_log_odds, belief)
    return _weigh(prior_weight, evidence_weight, anchor, newest_evidence)


@rule(
    prior_weight=PRIOR_WEIGHT,
    evidence_weight=EVIDENCE_WEIGHT,
    belief=Memory(_at_the_prior, _weigh_from_her_report),
    description="weights the participant's own previous report and the newest bead (after Grether 1980)",
)
def anchored(belief: Expression) -> Expression:
    """L ← prior_weight·logit(her previous report) + evidence_weight·e. L stands in for a missing report."""
    return belief


def _weigh_by_colour(
    prior_weight: Expression,
    evidence_weight: Expression,
    asymmetry: Expression,
    belief: Expression,
    newest_evidence: Expression,
) -> Expression:
    return (
        _weigh(prior_weight, evidence_weight, belief, newest_evidence) + asymmetry * abs(newest_evidence) / 2
    )


def _weigh_by_colour_from_her_report(
    prior_weight: Expression,
    evidence_weight: Expression,
    asymmetry: Expression,
    belief: Expression,
    newest_evidence: Expression,
    has_previous: Expression,
    previous_log_odds: Expression,
) -> Expression:
    anchor = where(has_previous, previous_log_odds, belief)
    return _weigh_by_colour(prior_weight, evidence_weight, asymmetry, anchor, newest_evidence)


@rule(
    prior_weight=PRIOR_WEIGHT,
    evidence_weight=EVIDENCE_WEIGHT,
    asymmetry=ASYMMETRY,
    belief=Memory(_at_the_prior, _weigh_by_colour_from_her_report),
    description="weights the participant's own previous report and the newest bead, and weights good and bad "
    "news apart (Möbius et al. 2022)",
    special_cases=("anchored",),
)
def asymmetric(belief: Expression) -> Expression:
    """``anchored``, with evidence_weight + asymmetry/2 for a red bead and − asymmetry/2 for a blue one."""
    return belief


@rule(
    prior_weight=PRIOR_WEIGHT,
    evidence_weight=EVIDENCE_WEIGHT,
    asymmetry=ASYMMETRY,
    belief=Memory(_at_the_prior, _weigh_by_colour),
    description="updates as weighted_bayes does, and weights good and bad news apart",
    special_cases=("bayes", "weighted_bayes"),
)
def asymmetric_bayes(belief: Expression) -> Expression:
    """``weighted_bayes``, with evidence_weight + asymmetry/2 for a red bead and − asymmetry/2 for a blue."""
    return belief


def _weigh_by_agreement(
    prior_weight: Expression,
    evidence_weight: Expression,
    disconfirming_weight: Expression,
    belief: Expression,
    newest_evidence: Expression,
) -> Expression:
    further = where(belief * newest_evidence < 0, disconfirming_weight, 1)
    return _weigh(prior_weight, evidence_weight * further, belief, newest_evidence)


@rule(
    prior_weight=PRIOR_WEIGHT,
    evidence_weight=EVIDENCE_WEIGHT,
    disconfirming_weight=Parameter(
        "log", "Normal(0, 0.5)", "the further weight of a bead against the belief", sd_prior="HalfNormal(0.5)"
    ),
    belief=Memory(_at_the_prior, _weigh_by_agreement),
    description="updates as weighted_bayes does, with a further weight on beads that oppose the belief",
    special_cases=("bayes", "weighted_bayes"),
)
def disconfirming(belief: Expression) -> Expression:
    """``weighted_bayes``, with e multiplied by disconfirming_weight where its sign opposes that of L."""
    return belief


def _next_variance(
    omega: Expression, variance: Expression, belief: Expression, newest: Expression
) -> Expression:
    expected = sigmoid(belief)
    return where(abs(newest), 1 / (1 / (variance + exp(omega)) + expected * (1 - expected)), variance)


def _next_belief(
    omega: Expression, variance: Expression, belief: Expression, newest: Expression
) -> Expression:
    prediction_error = abs(newest) * ((1 + newest) / 2 - sigmoid(belief))
    return belief + _next_variance(omega, variance, belief, newest) * prediction_error


@rule(
    omega=Parameter(
        "identity", "Normal(-1, 2)", "the log of the variance that the belief gains at each bead"
    ),
    initial_variance=Parameter("log", "Normal(0, 1)", "the variance of the belief before any bead"),
    belief=Memory(lambda own_prior, prior_log_odds: own_prior * prior_log_odds, _next_belief),
    variance=Memory(lambda initial_variance: initial_variance, _next_variance),
    p_next_red=Latent(lambda belief: sigmoid(belief)),
    description="tracks the beads' colour with a two-level hierarchical Gaussian filter (Adams et al. 2018)",
)
def hgf(belief: Expression) -> Expression:
    """With m = logistic(L) and b = 1 for red: 1/v ← 1/(v + exp ω) + m(1 − m), then L ← L + v·(b − m).

    The filter with a coupling κ, and L = κμ, gives the same beliefs as this one with ω + 2·log κ and κ² times
    the initial variance. So κ cannot be estimated, and is 1. An uninformative bead changes nothing.
    """
    return belief
