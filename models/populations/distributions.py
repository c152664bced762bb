"""PyMC's distributions by name, and the one that urnbox adds. Importing this imports PyMC."""

import inspect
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


class Truncated:
    """``pm.Truncated`` of one family, with all arguments in one list, as ``pm.TruncatedNormal`` has them."""

    def __init__(self, base: Any) -> None:
        self.base = base

    def __call__(self, name: str, *args: Any, **kwargs: Any) -> Any:
        own = {key: kwargs.pop(key) for key in inspect.signature(self.base.dist).parameters if key in kwargs}
        return pm.Truncated(name, self.base.dist(*args, **own), **kwargs)

    def dist(self, *args: Any, lower: Any = None, upper: Any = None, **kwargs: Any) -> Any:
        return pm.Truncated.dist(self.base.dist(*args, **kwargs), lower, upper)


_CONTINUOUS = {name: getattr(pm, name) for name in pm.distributions.continuous.__all__}
_FAMILIES: dict[str, Any] = {f"Truncated{name}": Truncated(base) for name, base in _CONTINUOUS.items()}
_FAMILIES |= _CONTINUOUS | {"LogitBeta": LogitBeta}


def distribution(family: str) -> Any:
    """Find a continuous distribution by its PyMC name."""
    if family not in _FAMILIES:
        raise UrnboxError(
            f"There is no distribution {family!r}. Name one of PyMC's continuous ones, such as Normal, "
            "HalfNormal, TruncatedNormal, StudentT, LogNormal, Gamma, Beta or Uniform."
        )
    return _FAMILIES[family]
