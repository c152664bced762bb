"""Print expressions as lines of Python, and compile those. The source is its own key in the cache."""

import functools
import hashlib
from collections.abc import Callable, Container, Mapping
from types import ModuleType

from urnbox.inference.kernels.jit import generated_module
from urnbox.models.expressions import CONSTANT, Expression, apply
from urnbox.models.functions import exp, log, maximum, minimum

_HEADER = """import math
from math import inf, nan

import numpy as np

from urnbox.inference.kernels.arrays import Indices, Matrix, Vector
from urnbox.inference.kernels.jit import inner
from urnbox.inference.kernels.lanes import LANES, in_lanes, where
from urnbox.inference.kernels.vector_math import erfcx, exp, log, log1p, log_ndtr, sigmoid, times_power
"""
LOG_NORMALISER = "log_normaliser"
"""The log of a sum of exponentials whose greatest is 1."""

_SIGNS = {"add": "+", "sub": "-", "mul": "*", "truediv": "/"}
_COMPARISONS = {"lt": "<", "le": "<=", "eq": "==", "neq": "!="}
_TEMPLATES = {
    **{name: f"{{0}} {sign} {{1}}" for name, sign in _SIGNS.items()},
    **{name: f"where({{0}} {sign} {{1}}, 1.0, 0.0)" for name, sign in _COMPARISONS.items()},
    **{name: f"{name}({{0}})" for name in ("abs", "exp", "log", "log1p", "sigmoid", "erfcx", "log_ndtr")},
    **{name: f"math.{name}({{0}})" for name in ("sqrt", "erf", "erfc", "expm1", "cos")},
    LOG_NORMALISER: "log({0})",
    "gammaln": "math.lgamma({0})",
    "neg": "-{0}",
    "minimum": "where({0} < {1}, {0}, {1})",
    "maximum": "where({0} < {1}, {1}, {0})",
    "where": "where({0} != 0.0, {1}, {2})",
}


def _log_softmax(own: Expression, a: Expression, b: Expression, c: Expression) -> Expression:
    """Shifting by the greatest logit prevents overflow, and spares one of three exponentials."""
    low, high = minimum(a, b), maximum(a, b)
    middle, top = minimum(c, high), maximum(c, high)
    return own - top - apply(LOG_NORMALISER, 1 + exp(low - top) + exp(middle - top))


EXPANSIONS: dict[str, Callable[..., Expression]] = {
    "log_softmax": _log_softmax,
    # In this form, softplus(x) and softplus(−x) share their costly part.
    "softplus": lambda x: maximum(x, 0) + apply(LOG_NORMALISER, 1 + exp(-abs(x))),
    "pow": lambda base, power: exp(power * log(base)),
}


class NotCompilable(Exception):
    """An expression holds a special function that the kernels lack."""


class Printer:
    """Prints each expression once, and afterwards refers to it by name.

    ``known`` has the code for symbols, and for any parts that were computed beforehand. A ``where`` whose
    condition is one of the ``flags``, which are single numbers, computes only the side that it takes.
    """

    def __init__(
        self, known: Mapping[Expression, str] | None = None, flags: Container[Expression] = ()
    ) -> None:
        self.flags = flags
        self.names, self.lines, self.count = dict(known or {}), list[str](), 0

    def define(self, expression: Expression, code: str) -> str:
        self.names[expression], self.count = f"v{self.count}", self.count + 1
        self.lines.append(f"{self.names[expression]} = {code}")
        return self.names[expression]

    def __call__(self, expression: Expression) -> str:
        """Add the lines that compute an expression, and give its name."""
        if expression in self.names:
            return self.names[expression]
        if expression.operation == CONSTANT:
            return f"({expression.name})"
        if expression.operation in EXPANSIONS:
            return self(EXPANSIONS[expression.operation](*expression.arguments))
        if expression.operation == "where" and expression.arguments[0] in self.flags:
            condition, yes, no = expression.arguments
            name = self.define(expression, self(no))
            self.only_if(condition, yes, f"{name} = {{}}")
            return name
        if expression.operation not in _TEMPLATES:
            raise NotCompilable(expression.operation)
        return self.define(
            expression, _TEMPLATES[expression.operation].format(*map(self, expression.arguments))
        )

    def only_if(self, condition: Expression, expression: Expression, statement: str) -> None:
        """Add a branch that computes an expression, and puts its name into a statement."""
        self.lines.append(f"if {self(condition)}:")
        inside = Printer(self.names, self.flags)
        inside.count = self.count
        inside.lines.append(statement.format(inside(expression)))
        self.lines += [f"    {line}" for line in inside.lines]
        self.count = inside.count

    def assign(self, target: str, expression: Expression) -> None:
        self.lines.append(f"{target} = {self(expression)}")

    def flush(self, depth: int) -> str:
        """Give the lines so far, for a place in a template that is indented ``depth`` times."""
        lines, self.lines = self.lines or ["pass"], []
        return ("\n" + "    " * depth).join(lines)


@functools.cache
def load(source: str) -> ModuleType:
    """Import printed source."""
    name = f"urnbox.printed_{hashlib.sha256((_HEADER + source).encode()).hexdigest()[:20]}"
    return generated_module(name, _HEADER + source)
