"""The distribution of the logit of a beta variable, which PyMC lacks."""

from typing import Any

import numpy as np

from urnbox.models.expressions import apply
from urnbox.models.functions import softplus


def log_gamma(x: Any) -> Any:
    return apply("gammaln", x)


def log_beta_function(a: Any, b: Any) -> Any:
    return log_gamma(a) + log_gamma(b) - log_gamma(a + b)


def logit_beta(x: Any, /, phi: Any, count: Any) -> Any:
    """Of logit p, for p ~ Beta(φλ, (1 − φ)λ). With a small λ it reaches the hundreds, where p rounds to 1."""
    return phi * count * x - count * softplus(x) - log_beta_function(phi * count, (1 - phi) * count)


def draw_logit_beta(phi: Any, count: Any, rng: np.random.Generator, size: Any = None) -> np.ndarray:
    """Draw as a difference of log-gamma variables, which does not round to 0 or 1 first."""
    size = np.broadcast(phi, count).shape if size is None else size
    a, b = (
        np.log(rng.gamma(shape + 1, size=size)) - rng.standard_exponential(size) / shape
        for shape in (phi * count, (1 - phi) * count)
    )
    return a - b
