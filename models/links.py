"""Links: maps between a parameter's own range and the real line."""

import math
from dataclasses import dataclass
from typing import Any

from urnbox.models.functions import exp, log, sigmoid, softplus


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

    def constrain(self, x: Any) -> Any:
        """Map from the real line to the range."""
        if self.name == "identity":
            return x
        return self.lower + (exp(x) if self.name == "log" else (self.upper - self.lower) * sigmoid(x))

    def unconstrain(self, value: Any) -> Any:
        """Map from the range to the real line."""
        if self.name == "identity":
            return value
        above = log(value - self.lower)
        return above if self.name == "log" else above - log(self.upper - value)

    def log_jacobian(self, x: Any) -> Any:
        """Give the log of the derivative of ``constrain``."""
        if self.name == "logit":
            return math.log(self.upper - self.lower) - softplus(x) - softplus(-x)
        return x if self.name == "log" else 0.0


IDENTITY, LOG, LOGIT = Link(), Link(0.0), Link(0.0, 1.0)
