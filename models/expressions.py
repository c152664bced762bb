"""Equations as data, so that each is written once and serves NumPy, PyTensor and the compiled kernels.

Calling a function on symbols records its arithmetic as an ``Expression``. ``evaluate`` does that arithmetic
on arrays or on PyTensor variables, and ``inference.kernels.printing`` prints it for numba.
"""

import functools
import inspect
import operator
from collections.abc import Callable, Collection, Iterable, Mapping
from numbers import Real
from typing import Any

import numpy as np

from urnbox.models.errors import UrnboxError

CONSTANT = "constant"
COMPARISONS = ("lt", "le", "eq", "neq")
"""Inside an expression, true is 1 and false is 0."""

USE_OUR_FUNCTIONS = (
    "A rule is run once, on symbols. Take exp, log and the like from urnbox.math, which also has sigmoid, "
    "normal_cdf, normal_logcdf and lgamma."
)

_OPERATORS = {name: getattr(operator, name) for name in ("add", "sub", "mul", "truediv", "neg", "lt", "le")}
_UFUNCS = {"subtract": "sub", "multiply": "mul", "divide": "truediv", "negative": "neg", "absolute": "abs"}
_UFUNCS |= {name: name for name in ("add", "exp", "log", "log1p", "sqrt", "minimum", "maximum")}
_NUMPY: dict[str, Callable[..., Any]] = {
    "eq": np.equal,
    "neq": np.not_equal,
    "sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "softplus": lambda x: np.logaddexp(0, x),
}
_known: dict[tuple[Any, ...], Expression] = {}


def _binary(name: str, swapped: bool = False) -> Callable[[Any, Any], Any]:
    return lambda a, b: apply(name, b, a) if swapped else apply(name, a, b)


class Expression:
    """A constant, a symbol, or an ``operation`` on ``arguments``. Equal expressions are one object.

    A symbol's ``operation`` is its role, such as ``"parameter"``. ``symbols`` holds all that it depends on.
    """

    operation: str
    arguments: tuple[Expression, ...]
    name: str
    symbols: dict[Expression, None]

    def __new__(cls, operation: str, arguments: tuple[Expression, ...] = (), name: str = "") -> Expression:
        new = super().__new__(cls)
        new.operation, new.arguments, new.name = operation, arguments, name
        new.symbols = {symbol: None for argument in arguments for symbol in argument.symbols}
        if not arguments and operation != CONSTANT:
            new.symbols[new] = None
        return _known.setdefault((operation, name, *map(id, arguments)), new)

    __add__, __radd__ = _binary("add"), _binary("add", swapped=True)
    __sub__, __rsub__ = _binary("sub"), _binary("sub", swapped=True)
    __mul__, __rmul__ = _binary("mul"), _binary("mul", swapped=True)
    __truediv__, __rtruediv__ = _binary("truediv"), _binary("truediv", swapped=True)
    __lt__, __gt__ = _binary("lt"), _binary("lt", swapped=True)
    __le__, __ge__ = _binary("le"), _binary("le", swapped=True)
    __eq__, __ne__ = _binary("eq"), _binary("neq")  # type: ignore[assignment]
    __and__, __or__ = _binary("mul"), _binary("maximum")
    __hash__ = object.__hash__

    def __neg__(self) -> Any:
        return self.arguments[0] if self.operation == "neg" else apply("neg", self)

    def __abs__(self) -> Any:
        return apply("abs", self.arguments[0] if self.operation == "neg" else self)

    def __invert__(self) -> Any:
        return 1 - self

    def __pow__(self, power: Any) -> Any:
        if isinstance(power, Real) and power in range(-8, 9):
            product = functools.reduce(operator.mul, [self] * abs(int(power)), 1.0)  # type: ignore[call-overload]
            return 1 / product if float(power) < 0 else product
        return apply("pow", self, power)

    def __rpow__(self, base: Any) -> Any:
        return apply("pow", base, self)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *arguments: Any) -> Any:
        return apply(_UFUNCS[ufunc.__name__], *arguments) if ufunc.__name__ in _UFUNCS else NotImplemented

    def __bool__(self) -> bool:
        raise UrnboxError(
            "A rule is run once, on symbols, so it cannot use if, and, or, min or max on its arguments. Use "
            "where(condition, yes, no), &, |, minimum and maximum, from urnbox.math."
        )

    def __float__(self) -> float:
        raise UrnboxError(USE_OUR_FUNCTIONS)

    def __reduce__(self) -> tuple[Any, ...]:
        return Expression, (self.operation, self.arguments, self.name)

    def __repr__(self) -> str:
        return self.name or f"{self.operation}({', '.join(map(repr, self.arguments))})"


def symbol(role: str, name: str) -> Expression:
    return Expression(role, name=name)


def as_expression(value: Any) -> Expression:
    return value if isinstance(value, Expression) else Expression(CONSTANT, name=repr(float(value)))


def _log_softmax(own: Any, *logits: Any) -> Any:
    """A chain of softplus terms cannot overflow, and neither can its derivatives."""
    return own - functools.reduce(lambda total, logit: total + apply("softplus", logit - total), logits)


def _record(operation: str, arguments: tuple[Expression, ...]) -> Expression:
    """Leave out adding 0 and multiplying by 1."""
    neutral = {"add": 0, "sub": 0, "mul": 1, "truediv": 1}.get(operation)
    if neutral is not None and arguments[1] is as_expression(neutral):
        return arguments[0]
    if operation in ("add", "mul") and arguments[0] is as_expression(neutral):
        return arguments[1]
    return Expression(operation, arguments)


def apply(operation: str, *arguments: Any) -> Any:
    """Do an operation on numbers, arrays or PyTensor variables, or record it if any argument is symbolic."""
    if any(isinstance(argument, Expression) for argument in arguments):
        return _record(operation, tuple(map(as_expression, arguments)))
    if operation == "log_softmax":
        return _log_softmax(*arguments)
    if any(hasattr(argument, "owner") for argument in arguments):
        import pytensor.tensor as pt

        if operation == "log_ndtr":
            from pymc.distributions.dist_math import normal_lcdf

            return normal_lcdf(0, 1, *arguments)
        return (_OPERATORS.get(operation) or getattr(pt, operation))(*arguments)
    function = _OPERATORS.get(operation) or _NUMPY.get(operation) or getattr(np, operation, None)
    if function is None:
        import scipy.special

        function = getattr(scipy.special, operation)
    with np.errstate(all="ignore"):
        return function(*(np.float64(a) if isinstance(a, float) else a for a in arguments))


def evaluate(
    expressions: Iterable[Expression],
    value_of: Callable[[Expression], Any],
    known: Mapping[Expression, Any] | None = None,
) -> list[Any]:
    """Compute expressions, given the value of each symbol, and of any parts that are ``known`` already."""
    found = dict(known or {})

    def compute(expression: Expression) -> Any:
        if expression.operation == CONSTANT:
            return np.float64(expression.name)
        if expression not in found:
            if not expression.arguments:
                value = value_of(expression)
            else:
                value = apply(expression.operation, *map(compute, expression.arguments))
            found[expression] = value * np.float64(1) if expression.operation in COMPARISONS else value
        return found[expression]

    results = [compute(expression) for expression in expressions]
    found.clear()  # The closure refers to itself, and would keep these arrays until a garbage collection.
    return results


def symbols_in(expressions: Iterable[Expression], *roles: str) -> list[Expression]:
    """List the symbols of some roles, in the order of their first use."""
    return list({s: None for expression in expressions for s in expression.symbols if s.operation in roles})


def parts_of(
    expressions: Iterable[Expression], roles: Collection[str], leave: Iterable[Expression] = ()
) -> list[Expression]:
    """Find the largest parts that depend on symbols of these roles alone, to compute them beforehand.

    The parts in ``leave`` are not looked into.
    """
    parts: dict[Expression, None] = {}
    seen = set(leave)

    def visit(expression: Expression) -> None:
        if expression.symbols and expression not in seen:
            seen.add(expression)
            if all(s.operation in roles for s in expression.symbols):
                parts[expression] = None
            else:
                for argument in expression.arguments:
                    visit(argument)

    for expression in expressions:
        visit(expression)
    return list(parts)


def argument_names(function: Callable[..., Any]) -> list[str]:
    return list(inspect.signature(function).parameters)


def call_by_name(function: Callable[..., Any], values: Callable[[str], Any] | Mapping[str, Any]) -> Any:
    """Call a function with the value that goes by each of its arguments' names."""
    look_up = values.__getitem__ if isinstance(values, Mapping) else values
    return function(**{name: look_up(name) for name in argument_names(function)})
