"""The functions that a rule may use. Each takes numbers, arrays and PyTensor variables too."""

from urnbox.models.functions import (
    equal,
    exp,
    lgamma,
    log,
    log1p,
    logit,
    maximum,
    minimum,
    normal_cdf,
    normal_logcdf,
    sigmoid,
    softplus,
    sqrt,
    tanh,
    where,
)

__all__ = [
    "equal",
    "exp",
    "lgamma",
    "log",
    "log1p",
    "logit",
    "maximum",
    "minimum",
    "normal_cdf",
    "normal_logcdf",
    "sigmoid",
    "softplus",
    "sqrt",
    "tanh",
    "where",
]
