"""The functions that a rule may use. Each takes numbers, arrays and PyTensor variables too."""

from urnbox.models.functions import (
    equal,
    exp,
    log,
    log1p,
    logit,
    maximum,
    minimum,
    sigmoid,
    softplus,
    sqrt,
    tanh,
    where,
)

__all__ = [
    "equal",
    "exp",
    "log",
    "log1p",
    "logit",
    "maximum",
    "minimum",
    "sigmoid",
    "softplus",
    "sqrt",
    "tanh",
    "where",
]
