"""PyMC's distributions by name, and what urnbox adds to them. Importing this imports PyMC."""

import inspect
from typing import Any

import pymc as pm
import pytensor.tensor as pt
from pymc.logprob.transforms import Transform

from urnbox.models.errors import UrnboxError
from urnbox.models.links import Link
from urnbox.models.populations.families import Family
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


class NonCentred(Transform):
    """Let NUTS move z, where a person's link-scale value is centre + spread·z.

    The family's ``moments`` give the centre and spread from the variable's own arguments. That removes the
    funnel at a small spread, while the variable keeps its name and its distribution.
    """

    name, ndim_supp = "noncentred", 0

    def __init__(self, family: Family, scale: Link) -> None:
        self.family, self.scale = family, scale

    def _moments(self, rng: Any, size: Any, *arguments: Any) -> tuple[Any, Any]:
        return self.family.moments(*arguments[: len(self.family.hyperparameters)])

    def forward(self, value: Any, *inputs: Any) -> Any:
        centre, spread = self._moments(*inputs)
        return (self.scale.unconstrain(value) - centre) / spread

    def backward(self, value: Any, *inputs: Any) -> Any:
        centre, spread = self._moments(*inputs)
        return self.scale.constrain(centre + spread * value)

    def log_jac_det(self, value: Any, *inputs: Any) -> Any:
        centre, spread = self._moments(*inputs)
        return pt.full_like(value, pt.log(spread)) + self.scale.log_jacobian(centre + spread * value)


class NonCentredVector(Transform):
    """The same for ``MvNormal``: a person's effects are mean + L·z, with L the Cholesky factor."""

    name, ndim_supp = "noncentred", 1

    def _mean_and_root(self, rng: Any, size: Any, mean: Any, covariance: Any) -> tuple[Any, Any]:
        return mean, pt.linalg.cholesky(covariance[0])  # All participants share the covariance.

    def forward(self, value: Any, *inputs: Any) -> Any:
        mean, root = self._mean_and_root(*inputs)
        return pt.linalg.solve_triangular(root, (value - mean).T, lower=True).T

    def backward(self, value: Any, *inputs: Any) -> Any:
        mean, root = self._mean_and_root(*inputs)
        return mean + (value[:, None, :] * root).sum(axis=-1)

    def log_jac_det(self, value: Any, *inputs: Any) -> Any:
        return pt.full_like(value[:, 0], pt.log(pt.diag(self._mean_and_root(*inputs)[1])).sum())
