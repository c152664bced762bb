"""Links: maps between a parameter's natural range and the real line."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from urnbox.inference.kernels.jit import inline
from urnbox.inference.kernels.vector_math import exp, sigmoid


@dataclass(frozen=True)
class Link:
    """The identity on the whole line, the log above ``lower``, or the logit between two bounds."""

    lower: float = -math.inf
    upper: float = math.inf

    @property
    def name(self) -> str:
        return "identity" if self.lower == -math.inf else "log" if self.upper == math.inf else "logit"

    def label(self, parameter: str) -> str:
        """Name a parameter on this link's scale, such as ``log_alpha``."""
        return parameter if self.name == "identity" else f"{self.name}_{parameter}"

    def constrain(self, x: Any, ops: Any = np) -> Any:
        """Map from the real line to the range; ``ops`` is NumPy or ``pytensor.tensor``."""
        if self.name == "identity":
            return x
        with np.errstate(over="ignore"):
            if self.name == "log":
                return self.lower + ops.exp(x)
            share = 1 / (1 + np.exp(-x)) if ops is np else ops.sigmoid(x)
        return self.lower + (self.upper - self.lower) * share

    def unconstrain(self, value: Any, ops: Any = np) -> Any:
        """Map from the range to the real line."""
        if self.name == "identity":
            return value
        with np.errstate(divide="ignore"):
            above = ops.log(value - self.lower)
            return above if self.name == "log" else above - ops.log(self.upper - value)


IDENTITY, LOG, LOGIT = Link(), Link(0.0), Link(0.0, 1.0)


@inline
def constrain(x: float, lower: float, upper: float) -> float:
    """``Link.constrained`` for compiled code."""
    if lower == -math.inf:
        return x
    return lower + exp(x) if upper == math.inf else lower + (upper - lower) * sigmoid(x)
