"""The functions that equations may use. Each takes numbers, arrays, PyTensor variables or symbols."""

import functools
from typing import Any

from urnbox.models.expressions import Expression, apply, as_expression


def _inside(x: Any, operation: str) -> Any:
    """Give what a symbolic ``x`` is that operation of, or None."""
    return x.arguments[-1] if isinstance(x, Expression) and x.operation == operation else None


def exp(x: Any) -> Any:
    return apply("exp", x)


def log(x: Any) -> Any:
    """On symbols, this undoes ``exp``, ``sigmoid`` and ``normal_cdf`` exactly, so that no digits are lost."""
    if (inner := _inside(x, "exp")) is not None:
        return inner
    if (inner := _inside(x, "sigmoid")) is not None:
        return -softplus(-inner)
    if (inner := _inside(_inside(x, "sub"), "sigmoid")) is not None and x.arguments[0] is as_expression(1):
        return -softplus(inner)
    inner = _inside(_inside(_inside(x, "sub"), "exp"), "log_ndtr")
    if inner is not None and x.arguments[0] is as_expression(1):
        return normal_logcdf(-inner)
    return apply("log", x)


def log1p(x: Any) -> Any:
    return apply("log1p", x)


def sqrt(x: Any) -> Any:
    return apply("sqrt", x)


def sigmoid(x: Any) -> Any:
    """The logistic function, 1/(1 + exp(−x))."""
    return apply("sigmoid", x)


def logit(p: Any) -> Any:
    """log(p/(1 − p))."""
    inner = _inside(p, "sigmoid")
    return log(p) - log(1 - p) if inner is None else inner


def softplus(x: Any) -> Any:
    """log(1 + exp(x)), without overflow."""
    return apply("softplus", x)


def tanh(x: Any) -> Any:
    return 2 * sigmoid(2 * x) - 1


def normal_logcdf(x: Any) -> Any:
    """The log of the standard normal distribution function, exact far into its lower tail."""
    return apply("log_ndtr", x)


def normal_cdf(x: Any) -> Any:
    """The standard normal distribution function, Φ. A probit rule returns ``logit(normal_cdf(x))``."""
    return exp(normal_logcdf(x))


def lgamma(x: Any) -> Any:
    """The log of the gamma function."""
    return apply("gammaln", x)


def minimum(*values: Any) -> Any:
    return functools.reduce(functools.partial(apply, "minimum"), values)


def maximum(*values: Any) -> Any:
    return functools.reduce(functools.partial(apply, "maximum"), values)


def equal(a: Any, b: Any) -> Any:
    """``a == b``, element by element also for PyTensor variables."""
    return apply("eq", a, b)


def where(condition: Any, yes: Any, no: Any) -> Any:
    """Choose element by element. Both sides are computed, so keep both finite."""
    return apply("where", condition, yes, no)


def log_softmax(first: Any, second: Any, third: Any) -> tuple[Any, Any, Any]:
    """Turn three logits into log-probabilities. Only the third may be masked by a huge negative value."""
    gap = _inside(_inside(first, "neg"), "softplus")
    if gap is not None and second is first + gap:  # The first two are already log-probabilities.
        return first - softplus(third), second - softplus(third), -softplus(-third)
    a, b, c = (apply("log_softmax", own, first, second, third) for own in (first, second, third))
    return a, b, c
