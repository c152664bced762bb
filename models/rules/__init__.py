"""The built-in choice rules."""

from urnbox.models.rules.grether import grether
from urnbox.models.rules.heuristics import collapsing, fixed_sample, random, threshold
from urnbox.models.rules.normative import base_rate_neglect, bayes
from urnbox.models.rules.softmax import softmax, urgency
from urnbox.models.rules.weighting import weighting

RULES = {
    rule.name: rule
    for rule in (
        bayes,
        base_rate_neglect,
        weighting,
        grether,
        random,
        softmax,
        urgency,
        threshold,
        fixed_sample,
        collapsing,
    )
}
