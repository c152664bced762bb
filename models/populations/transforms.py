"""PyMC transforms that non-centre people's variables for NUTS. Importing this imports PyMC."""

from typing import Any

import pytensor.tensor as pt
from pymc.logprob.transforms import Transform

from urnbox.models.links import Link
from urnbox.models.populations.families import Family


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
