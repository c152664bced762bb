"""The robust population, as an expert would write it in PyMC: the atypical class is summed out."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np
import pymc as pm
import pytensor.tensor as pt

ATYPICAL_SHARE = 0.05


class Priors(NamedTuple):
    """Those of one parameter. A mean with degrees of freedom has Student's prior, and else a normal one."""

    centre: float
    width: float
    sd_scale: float
    atypical_width: float
    degrees: float | None = None


def robust(priors: dict[str, Priors], people: int, centred: Collection[str]) -> dict[str, pt.TensorVariable]:
    """Give each person's link-scale values. Those that are not ``centred`` are sampled as offsets.

    Everything is sampled in units of its prior's width, so that the first points are plausible.
    """
    values, typical, atypical = {}, np.log1p(-ATYPICAL_SHARE), np.log(ATYPICAL_SHARE)
    for name, (centre, width, sd_scale, atypical_width, degrees) in priors.items():
        unit = pm.StudentT(f"m_{name}", nu=degrees, mu=0, sigma=1) if degrees else pm.Normal(f"m_{name}")
        mu = pm.Deterministic(f"mu_{name}", centre + width * unit)
        sigma = pm.Deterministic(f"sigma_{name}", sd_scale * pm.HalfNormal(f"s_{name}"))
        shift, scale = (centre, sd_scale) if name in centred else (mu, sigma)
        x = values[name] = pm.Deterministic(name, shift + scale * pm.Flat(f"z_{name}", shape=people))
        typical += pt.log(scale / sigma) - ((x - mu) / sigma) ** 2 / 2
        atypical += pt.log(scale / atypical_width) - ((x - centre) / atypical_width) ** 2 / 2
    pm.Potential("population", pt.logaddexp(typical, atypical))
    return values
