"""The built-in choice rules."""

from urnbox.models.rules.circular import circular, saturating
from urnbox.models.rules.grether import grether
from urnbox.models.rules.heuristics import collapsing, fixed_sample, leaky_threshold, random, threshold
from urnbox.models.rules.normative import base_rate_neglect, bayes
from urnbox.models.rules.planners import costed_bayes, impatience
from urnbox.models.rules.sequences import (
    anchored,
    asymmetric,
    asymmetric_bayes,
    disconfirming,
    hgf,
    weighted_bayes,
)
from urnbox.models.rules.softmax import net_cost, rising_cost, softmax, urgency
from urnbox.models.rules.weighting import weighting

RULES = {
    rule.name: rule
    for rule in (
        bayes,
        base_rate_neglect,
        weighting,
        grether,
        saturating,
        circular,
        weighted_bayes,
        anchored,
        asymmetric,
        asymmetric_bayes,
        disconfirming,
        hgf,
        random,
        softmax,
        net_cost,
        rising_cost,
        costed_bayes,
        impatience,
        urgency,
        threshold,
        leaky_threshold,
        fixed_sample,
        collapsing,
    )
}
