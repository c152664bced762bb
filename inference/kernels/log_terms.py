"""Sum a log-likelihood over entries with fewer logarithms.

A choice's log-probability has a term log(1 + exp(…) + …), which lies between 0 and log 3. Where that term's
weight is a count, a sum of such logarithms is the logarithm of a product, and a count of 0 spares it wholly.
"""

import functools
from collections.abc import Collection

from urnbox.inference.kernels.printing import EXPANSIONS, LOG_NORMALISER, Printer
from urnbox.models.expressions import Expression, apply, as_expression

_ZERO = as_expression(0)


def _scaled(weights: dict[Expression, Expression], factor: Expression) -> dict[Expression, Expression]:
    return {normaliser: factor * weight for normaliser, weight in weights.items()}


def split(total: Expression, data: Collection[str]) -> tuple[Expression, dict[Expression, Expression]]:
    """Write ``total`` as rest − Σ weight·log(normaliser). Give the rest, and the weights by normaliser.

    A weight depends only on symbols whose roles are among ``data``.
    """

    @functools.cache
    def visit(part: Expression) -> tuple[Expression, dict[Expression, Expression]]:
        operation, arguments = part.operation, part.arguments
        if operation in EXPANSIONS:
            return visit(EXPANSIONS[operation](*arguments))
        if operation == LOG_NORMALISER:
            return _ZERO, {arguments[0]: as_expression(-1)}
        if operation == "neg":
            return visit(0 - arguments[0])
        if operation in ("add", "sub"):
            (left, weights), (right, more) = map(visit, arguments)
            more = {n: apply(operation, weights.get(n, _ZERO), weight) for n, weight in more.items()}
            return apply(operation, left, right), weights | more
        if operation == "mul":
            for factor, other in (arguments, arguments[::-1]):
                if all(s.operation in data for s in factor.symbols):
                    rest, weights = visit(other)
                    return factor * rest, _scaled(weights, factor)
        return part, {}

    return visit(total)


def print_sum(printer: Printer, rest: Expression, weights: dict[Expression, Expression]) -> None:
    """Add one entry to the running log-likelihood, which is ``subtotal − log(product)``."""
    printer.lines.append(f"subtotal += {printer(rest)}")
    for normaliser, weight in weights.items():
        statement = f"product, subtotal = times_power(product, subtotal, {{}}, {printer(weight)})"
        printer.only_if(weight, normaliser, statement)
