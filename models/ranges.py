"""The values over which a likelihood is maximised."""

import math
from dataclasses import replace

from urnbox.models.rules.rule import Parameter
from urnbox.models.rules.softmax import ETA


def likelihood_range(parameter: Parameter) -> tuple[float, float]:
    """Give a parameter's limits on the scale on which its rule takes it.

    Priors keep η positive, but its maximum is sought on the whole real line, as in Skogvang (2021).
    """
    if parameter.stays_unconstrained or replace(parameter, fixed=None) == ETA:
        return -math.inf, math.inf
    return parameter.link.lower, parameter.link.upper
