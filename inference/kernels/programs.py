"""What a compiled likelihood computes at each entry: the response's predictions, or derivatives."""

import functools
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from urnbox.inference.kernels.derivatives import gradient
from urnbox.models.equations import PARAMETER, Equations
from urnbox.models.expressions import Expression, as_expression, symbol, symbols_in
from urnbox.models.tasks.task import AHEAD

AFTER: tuple[Expression, ...] = symbol(AHEAD, "value_after_blue"), symbol(AHEAD, "value_after_red")


class Program(NamedTuple):
    """Results, the first of which is the log-likelihood, and the two recursions that they read.

    ``values`` has each quantity of the backward induction, by its symbols after a blue and a red draw.
    ``start`` and ``update`` are by the symbol of each memory.
    """

    parameters: list[Expression]
    results: list[Expression]
    values: dict[tuple[Expression, ...], Expression]
    start: dict[Expression, Expression]
    update: dict[Expression, Expression]


def predicting(equations: Equations) -> Program:
    results = [equations.log_likelihood, *equations.predicted.values()]
    values = {} if equations.value is None else {AFTER: equations.value}
    return Program(equations.parameters, results, values, equations.start, equations.update)


def differentiating(equations: Equations, names: Sequence[str]) -> Program:
    """Give the log-likelihood and its derivatives by some parameters.

    The derivative of a memory is one more memory, and that of the value one more value.
    """
    plain, parameters = predicting(equations), [symbol(PARAMETER, name) for name in names]

    def read_by(expressions: Iterable[Expression]) -> list[Expression]:
        return [p for p in symbols_in(expressions, PARAMETER) if p.name in names]

    of_memories = read_by([*plain.start.values(), *plain.update.values()])
    of_value = read_by(plain.values.values())
    pairs = [(m, p) for m in plain.start for p in of_memories] + [(v, p) for v in AFTER for p in of_value]
    by = {(s, p): symbol(s.operation, f"{s.name} by {p.name}") for s, p in pairs}

    slopes_of = functools.cache(functools.partial(gradient, symbols=[*parameters, *plain.start, *AFTER]))

    def derivative(total: Expression, parameter: Expression) -> Expression:
        slopes = slopes_of(total)
        indirect = [slope * by[s, parameter] for s, slope in slopes.items() if (s, parameter) in by]
        return sum(indirect, slopes.get(parameter, as_expression(0)))

    def with_derivatives(memories: dict[Expression, Expression]) -> dict[Expression, Expression]:
        return memories | {by[m, p]: derivative(memories[m], p) for m in memories for p in of_memories}

    return Program(
        plain.parameters,
        [equations.log_likelihood, *(derivative(equations.log_likelihood, p) for p in parameters)],
        plain.values | {tuple(by[v, p] for v in AFTER): derivative(plain.values[AFTER], p) for p in of_value},
        with_derivatives(plain.start),
        with_derivatives(plain.update),
    )
