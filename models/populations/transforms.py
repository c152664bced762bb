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


def shared_matrix(batched: Any) -> Any:
    """Drop the axes of length 1 that PyTensor puts before a matrix that all participants share."""
    return batched[(0,) * (batched.ndim - 2)]


class NonCentredVector(Transform):
    """The same for all of a person's effects: mean + sd·(root·z), with the correlations' Cholesky factor."""

    name, ndim_supp = "noncentred", 1

    def forward(self, value: Any, *inputs: Any) -> Any:
        mean, sd, root = inputs[-3:]
        return pt.linalg.solve_triangular(shared_matrix(root), ((value - mean) / sd).T, lower=True).T

    def backward(self, value: Any, *inputs: Any) -> Any:
        mean, sd, root = inputs[-3:]
        return mean + sd * (value[:, None, :] * shared_matrix(root)).sum(axis=-1)

    def log_jac_det(self, value: Any, *inputs: Any) -> Any:
        _, sd, root = inputs[-3:]
        return pt.log(sd * pt.diag(shared_matrix(root))).sum(axis=-1)
