"""Write a PyMC or PreliZ distribution as the text of a prior, with every digit. Fits save that text."""

import inspect
import math
from typing import Any

from urnbox.models.errors import UrnboxError

type Stated = tuple[str, dict[str, Any]]
"""A PyMC family's name, and its arguments by keyword."""

_HELD_AS = {
    "Exponential": lambda mu: {"scale": mu},
    "Gamma": lambda alpha, scale: {"alpha": alpha, "beta": 1 / scale},
    "HalfNormal": lambda _, sigma: {"sigma": sigma},
    "LogitNormal": lambda mu, sigma: {"mu": mu, "sigma": sigma},
}
"""The families whose ``logp`` does not name what their variables hold as ``dist`` would take it."""


def exactly(value: float) -> str:
    """Give the shortest text that reads back as this number."""
    return repr(float(value)).removesuffix(".0")


def _truncated(base: Stated, lower: Any, upper: Any) -> Stated:
    return f"Truncated{base[0]}", base[1] | {"lower": lower, "upper": upper}


def _from_preliz(given: Any) -> Stated:
    family, arguments = type(given).__name__, given.params_dict
    if family == "Truncated":
        return _truncated(_from_preliz(given.dist), arguments["lower"], arguments["upper"])
    return family, arguments


def _from_operation(op: Any, values: list[Any]) -> Stated:
    from pymc.distributions import continuous
    from pymc.distributions.truncated import TruncatedRV

    if isinstance(op, TruncatedRV):
        return _truncated(_from_operation(op.base_rv_op, values[:-2]), *values[-2:])
    names = {getattr(getattr(continuous, name), "rv_type", None): name for name in continuous.__all__}
    family = names.get(type(op), type(op).__name__)
    if family in _HELD_AS:
        return family, _HELD_AS[family](*values)  # type: ignore[operator]
    keywords = list(inspect.signature(getattr(continuous, family).logp).parameters)[1:]
    return family, dict(zip(keywords, values, strict=True))


def _from_pymc(given: Any) -> Stated:
    from pymc.exceptions import NotConstantValueError
    from pymc.pytensorf import constant_fold
    from pytensor.tensor import TensorVariable

    if given.ndim:
        raise ValueError("it has a shape")
    # The other inputs are the generator and the size.
    scalars = [v for v in given.owner.inputs if isinstance(v, TensorVariable) and not v.ndim]
    try:
        return _from_operation(given.owner.op, [float(value) for value in constant_fold(scalars)])
    except NotConstantValueError:
        raise ValueError("an argument is a variable") from None


def prior_text(given: Any) -> str:
    """Take text, ``pm.Normal.dist(0, 1)`` or ``pz.Normal(0, 1)``, and give text."""
    if isinstance(given, str):
        return given
    try:
        family, arguments = _from_pymc(given) if hasattr(given, "owner") else _from_preliz(given)
        open_ends = (("lower", -math.inf), ("upper", math.inf))
        stated = [f"{key}={exactly(v)}" for key, v in arguments.items() if (key, v) not in open_ends]
    except AttributeError, TypeError, ValueError:
        raise UrnboxError(
            f"Cannot use {given} as a prior. Give one continuous distribution whose arguments are single "
            "numbers, such as pm.Normal.dist(0, 1), pz.Gamma(2, 3) or 'Normal(0, 1)'. For any other, write "
            "a PyMC model with urnbox.likelihood."
        ) from None
    return f"{family}({', '.join(stated)})"
