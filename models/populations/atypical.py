"""The atypical class: a fixed, wide distribution for people such as guessers, who would distort the rest."""

import math

from urnbox.models.parameters import Parameter
from urnbox.models.populations.priors import Prior

ATYPICAL_SHARE = 0.05
"""The prior probability that a person is atypical. It is not learnt, so that a large subgroup, such as a
third of the patients, widens its group's distribution and cannot cheaply be set aside."""


def wide_prior(p: Parameter) -> str:
    """Give a link-scale Gaussian that is about as wide as the prior of a new person's value."""
    low, centre, high = Prior.parse(p.prior).quantile([0.025, 0.5, 0.975])
    width = math.hypot((high - low) / 3.92, float(Prior.parse(p.sd_prior).quantile(0.84)))
    centre = round(centre / width, 4) * width + 0.0  # The median is found numerically, so 0 is not exact.
    return f"Normal({centre:.3g}, {width:.2g})"
