"""Compile the small equations that the sampler calls by address: densities, moments and a rule's moves."""

import contextlib
import functools
from typing import Any

from urnbox.inference.kernels.jit import address
from urnbox.inference.kernels.printing import NotCompilable, Printer, load
from urnbox.models.expressions import Expression, as_expression, parts_of, symbol
from urnbox.models.populations.densities import ARGUMENT, VALUE, argument_symbols
from urnbox.models.populations.families import Family
from urnbox.models.populations.priors import Prior
from urnbox.models.rules.rule import Move

_DENSITY = """
def density(values: Vector, arguments: Vector, total: Vector):
    {constants}
    for i in range(values.size):
        {by_value}
"""
_MOMENTS = """
def moments(arguments: Vector, out: Vector):
    {lines}
"""
_MOVE = """
def propose(values: Matrix, step: Vector, log_jacobian: Vector):
    for i in range(step.size):
        {lines}
"""


def _with_arguments(count: int) -> Printer:
    printer = Printer()
    for k, argument in enumerate(argument_symbols(count)):
        printer.define(argument, f"arguments[{k}]")
    return printer


@functools.cache
def _density_address(log_density: Expression, count: int) -> int:
    printer = _with_arguments(count)
    for part in parts_of([log_density], (ARGUMENT,)):  # Normalising constants, the costly part, come first.
        printer(part)
    constants = printer.flush(1)
    printer.define(VALUE, "values[i]")
    printer.lines.append(f"total[i] += {printer(log_density)}")
    module = load(_DENSITY.format(constants=constants, by_value=printer.flush(2)))
    return address(module.density)


def density_address(prior: Prior) -> int:
    """``density(values, arguments, total)`` adds the log density of each link-scale value to ``total``."""
    with contextlib.suppress(NotCompilable):
        return _density_address(prior.equation, len(prior.values))
    # A special function that the kernels lack is mostly in the normalising constant alone.
    return _density_address(prior.at(VALUE), 0)


@functools.cache
def _moments_address(moments: Any, count: int) -> int:
    printer = _with_arguments(count)
    for k, moment in enumerate(moments(*argument_symbols(count))):
        printer.assign(f"out[{k}]", as_expression(moment))
    return address(load(_MOMENTS.format(lines=printer.flush(1))).moments)


def moments_address(family: Family) -> int:
    """``moments(arguments, out)`` writes the family's rough centre and spread on the link scale."""
    return _moments_address(family.moments, len(family.hyperparameters))


@functools.cache
def move_address(move: Move) -> int:
    """``propose(values, step, log_jacobian)`` changes ``values``, parameter × participant, in place."""
    printer, arguments = Printer(), [symbol(ARGUMENT, name) for name in (*move.parameters, "step")]
    places = [f"values[{k}, i]" for k in range(len(move.parameters))]
    for argument, place in zip(arguments, [*places, "step[i]"], strict=True):
        printer.define(argument, place)
    for place, result in zip([*places, "log_jacobian[i]"], move.propose(*arguments), strict=True):
        printer.assign(place, as_expression(result))
    return address(load(_MOVE.format(lines=printer.flush(2))).propose)
