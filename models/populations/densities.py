"""The log densities of priors and populations, as equations in a link-scale value and the arguments.

The families of the default priors are written out, so that a default fit need not import PyMC; a test holds
them to PyMC's. Any other family is read from the graph that ``pm.logp`` builds.
"""

import functools
import inspect
import math
import operator
import warnings
from collections.abc import Callable
from typing import Any

from urnbox.models.errors import UrnboxError
from urnbox.models.expressions import Expression, apply, as_expression, symbol
from urnbox.models.functions import exp, log, log1p, maximum, minimum, where
from urnbox.models.links import Link
from urnbox.models.populations.logit_beta import log_beta_function, log_gamma, logit_beta

ARGUMENT = "argument"
VALUE = symbol("value", "x")
_LOG_ROOT_TWO_PI = math.log(2 * math.pi) / 2


def argument_symbols(count: int) -> list[Expression]:
    return [symbol(ARGUMENT, f"argument{k}") for k in range(count)]


def _only_where(inside: Any, log_density: Any) -> Any:
    return where(inside, log_density, -math.inf)


def _normal(x: Any, /, mu: Any = 0.0, sigma: Any = 1.0) -> Any:
    return -0.5 * ((x - mu) * (1 / sigma)) ** 2 - (log(sigma) + _LOG_ROOT_TWO_PI)


def _half_normal(x: Any, /, sigma: Any = 1.0) -> Any:
    return _only_where(x >= 0, _normal(x, 0, sigma) + math.log(2))


def _truncated_normal(x: Any, /, mu: Any, sigma: Any, *, lower: Any) -> Any:
    return _only_where(x >= lower, _normal(x, mu, sigma) - apply("log_ndtr", (mu - lower) / sigma))


def _student(x: Any, /, nu: Any, mu: Any = 0.0, *, sigma: Any = 1.0) -> Any:
    constant = log_gamma((nu + 1) / 2) - log_gamma(nu / 2) - log(nu * math.pi) / 2 - log(sigma)
    return constant - (nu + 1) / 2 * log1p(((x - mu) / sigma) ** 2 / nu)


def _half_cauchy(x: Any, /, beta: Any) -> Any:
    return _only_where(x >= 0, log(2 / math.pi / beta) - log1p((x / beta) ** 2))


def _beta(x: Any, /, alpha: Any, beta: Any) -> Any:
    log_density = (alpha - 1) * log(x) + (beta - 1) * log(1 - x) - log_beta_function(alpha, beta)
    return _only_where((x >= 0) & (x <= 1) & (alpha > 0) & (beta > 0), log_density)


def _uniform(x: Any, /, lower: Any = 0.0, upper: Any = 1.0) -> Any:
    return _only_where((x >= lower) & (x <= upper), -log(upper - lower))


def _pareto(x: Any, /, alpha: Any, m: Any) -> Any:
    return _only_where(x >= m, log(alpha) + alpha * log(m) - (alpha + 1) * log(x))


WRITTEN_OUT: dict[str, Callable[..., Any]] = {
    "Normal": _normal,
    "HalfNormal": _half_normal,
    "TruncatedNormal": _truncated_normal,
    "StudentT": _student,
    "HalfCauchy": _half_cauchy,
    "Beta": _beta,
    "LogitBeta": logit_beta,
    "Uniform": _uniform,
    "Pareto": _pareto,
}

_PYTENSOR: dict[str, Callable[..., Any]] = {
    **dict.fromkeys(("Mul", "AND", "MakeVector"), lambda *terms: functools.reduce(operator.mul, terms)),
    **dict.fromkeys(("All", "Cast", "DimShuffle", "Identity"), lambda x: x),
    "Add": lambda *terms: sum(terms),
    "OR": maximum,
    "Invert": lambda x: 1 - x,
    "GT": operator.gt,
    "GE": operator.ge,
    "Pow": operator.pow,
    "Sqr": lambda x: x * x,
    "Reciprocal": lambda x: 1 / x,
    "Sign": lambda x: (x > 0) - (x < 0),
    "IsNan": lambda x: 1 - (x == x),
    "IsInf": lambda x: abs(x) == math.inf,
    "Switch": where,
    "Second": lambda _, x: x,
    "Clip": lambda x, low, high: minimum(maximum(x, low), high),
    "Log1mexp": lambda x: log(-apply("expm1", x)),
    "Cosh": lambda x: (exp(x) + exp(-x)) / 2,
}
"""PyTensor's operations that differ from ours in more than letter case."""


def split_arguments[T](keywords: tuple[str, ...], values: list[T]) -> tuple[list[T], dict[str, T]]:
    """Give the positional arguments, whose keyword is empty, and the named ones."""
    pairs = list(zip(keywords, values, strict=True))
    return [value for key, value in pairs if not key], {key: value for key, value in pairs if key}


def _translate(output: Any, known: dict[Any, Any]) -> Expression:
    """Give a scalar PyTensor graph as an expression, from the expressions of its inputs."""
    if output not in known:
        if output.owner is None:
            return as_expression(output.data.item())
        op, inputs = output.owner.op, [_translate(v, known) for v in output.owner.inputs]
        name = type(scalar := getattr(op, "scalar_op", op)).__name__
        if name == "Composite":
            known[output] = _translate(
                scalar.outputs[output.index], dict(zip(scalar.inputs, inputs, strict=True))
            )
        elif name in _PYTENSOR or scalar is not op:
            known[output] = _PYTENSOR.get(name, functools.partial(apply, name.lower()))(*inputs)
        else:
            raise UrnboxError(
                f"The density of this prior is no equation in numbers: PyMC computes it by {op}. "
                "Choose another family, or write a PyMC model with urnbox.likelihood."
            )
    return as_expression(known[output])


def from_pymc(family: str, keywords: tuple[str, ...], link: Link) -> Expression:
    """Translate PyMC's log density of ``link.constrain(x)``."""
    import pymc as pm
    import pytensor.tensor as pt
    from pytensor.graph import ancestors, rewrite_graph

    from urnbox.models.populations.distributions import distribution

    x, arguments = pt.dscalar(), [pt.dscalar() for _ in keywords]
    positional, named = split_arguments(keywords, arguments)
    with warnings.catch_warnings(action="ignore"):  # PyTensor warns of a missing BLAS, which is not used.
        try:
            logp = pm.logp(distribution(family).dist(*positional, **named), link.constrain(x))
            # PyMC passes over what it does not know, so Normal(0, sd=5) would quietly be Normal(0, 1).
            for position, key in enumerate(keywords):
                if arguments[position] not in ancestors([logp]):
                    raise TypeError(f"it has no use for {key or f'number {position + 1}'}")
        except UrnboxError:
            raise
        except (TypeError, ValueError, NotImplementedError) as error:
            raise UrnboxError(
                f"{family} does not take these arguments ({error}). See pymc.{family}."
            ) from None
        for stages in (
            ("local_check_parameter_to_ninf_switch", "canonicalize", "stabilize"),
            ("specialize",),
        ):
            logp = rewrite_graph(logp, include=stages)
    return _translate(
        logp, dict(zip([x, *arguments], [VALUE, *argument_symbols(len(keywords))], strict=True))
    )


@functools.cache
def log_density(family: str, keywords: tuple[str, ...], link: Link) -> Expression:
    """Give the log density of ``VALUE``, with its Jacobian, where ``link.constrain(VALUE)`` has the family.

    An empty keyword stands for a positional argument.
    """
    positional, named = split_arguments(keywords, argument_symbols(len(keywords)))
    try:
        bound = inspect.signature(WRITTEN_OUT[family]).bind(link.constrain(VALUE), *positional, **named)
    except KeyError, TypeError:
        return from_pymc(family, keywords, link) + link.log_jacobian(VALUE)
    return WRITTEN_OUT[family](*bound.args, **bound.kwargs) + link.log_jacobian(VALUE)
