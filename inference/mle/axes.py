"""Coordinates in which a parameter's bounds are a finite way off, and large values grow geometrically."""

import math
from typing import NamedTuple

import numpy as np

from urnbox.inference.kernels.jit import kernel
from urnbox.models.parameters import Parameter
from urnbox.models.populations.priors import Prior

_FAR = 1e7
"""This many times a parameter's scale stands for infinity."""


@kernel
def value_at(u: float, lower: float, upper: float, scale: float) -> float:
    """Map a coordinate to a parameter: by sin² between two bounds, sinh² above one, and sinh without any.

    The map folds back at a bound, so a search needs no constraints, and can reach the bound exactly.
    """
    if upper < math.inf:
        return lower + (upper - lower) * math.sin(u) ** 2
    if lower > -math.inf:
        return lower + scale * min(math.sinh(u) ** 2, _FAR)
    return scale * max(min(math.sinh(u), _FAR), -_FAR)


class Axis(NamedTuple):
    """The limits and typical size of a parameter, on the scale on which its rule takes it."""

    lower: float
    upper: float
    scale: float

    @classmethod
    def of(cls, parameter: Parameter) -> Axis:
        """The default prior sets the units of the search, and has no other part in it."""
        lower, upper = parameter.mle_range
        centre, spread = Prior.parse(parameter.prior).centre_and_spread
        if parameter.stays_unconstrained or parameter.link.name != "log":
            return cls(lower, upper, spread)
        return cls(lower, upper, math.exp(centre if lower > -math.inf else centre - 2 * spread))

    def value(self, u: float) -> float:
        return float(value_at(u, *self))

    def coordinate(self, value: np.ndarray | float) -> np.ndarray:
        if self.upper < math.inf:
            return np.arcsin(np.sqrt(np.clip((value - self.lower) / (self.upper - self.lower), 0, 1)))
        if self.lower > -math.inf:
            return np.arcsinh(np.sqrt(np.clip((value - self.lower) / self.scale, 0, _FAR)))
        return np.arcsinh(np.clip(value / self.scale, -_FAR, _FAR))

    @property
    def ends(self) -> tuple[float, float]:
        return float(self.coordinate(self.lower)), float(self.coordinate(self.upper))

    def limit(self, u: float) -> float:
        """As ``value``, but the ends of the axis give the exact bounds, infinite ones too."""
        first, last = self.ends
        return self.lower if u <= first else self.upper if u >= last else self.value(u)
