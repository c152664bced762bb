"""PyMC's distributions by name, and the one that urnbox adds. Importing this imports PyMC."""

from typing import Any

import pymc as pm

from urnbox.models.errors import UrnboxError
from urnbox.models.populations.logit_beta import draw_logit_beta, logit_beta


class LogitBeta:
    """logit(p) for p ~ Beta(φλ, (1 − φ)λ). With a small λ it reaches the hundreds, where p rounds to 1."""

    def __new__(cls, name: str, *args: Any, **kwargs: Any) -> Any:
        return pm.CustomDist(name, *args, logp=logit_beta, random=draw_logit_beta, **kwargs)

    @classmethod
    def dist(cls, *args: Any) -> Any:
        return pm.CustomDist.dist(*args, logp=logit_beta, random=draw_logit_beta)


def distribution(family: str) -> Any:
    """Find a continuous distribution by its PyMC name."""
    found = LogitBeta if family == "LogitBeta" else getattr(pm.distributions.continuous, family, None)
    if not hasattr(found, "dist"):
        raise UrnboxError(
            f"There is no distribution {family!r}. Name one of PyMC's continuous ones, such as Normal, "
            "HalfNormal, TruncatedNormal, StudentT, LogNormal, Gamma, Beta or Uniform."
        )
    return found
