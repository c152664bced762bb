"""Stated payoffs: what naming a colour loses under them, and which of them no task can have."""

from typing import Any

IF_CORRECT, ALWAYS = "if_correct", "always"
"""The values of ``cost_charged``. Where it is not given, the cost comes out of a right answer's win."""

WHICH_COST = (
    f"A draw's cost may be paid whatever the answer ({ALWAYS!r}) or be taken only from a right answer's win "
    f"({IF_CORRECT!r}). Say which, with --cost-charged or in a column cost_charged."
)
PAYS_TO_ERR = (
    "Taken from the win, this cost makes a right answer pay less than a wrong one before the draws run out, "
    "so the observer would name the less likely colour. Check the payoffs. If the cost is paid whatever the "
    f"answer, say {ALWAYS!r} with --cost-charged or in a column cost_charged."
)


def total_cost(cost: Any, growth: Any, drawn: Any, unasked: Any, free: Any = 0) -> Any:
    """Add up the stated costs. Each draw that she asks for costs ``growth`` more than the last she did."""
    asked = (drawn - unasked) * (drawn > unasked)
    return cost * (drawn - free) * (drawn > free) + growth * asked * (asked - 1) / 2


def naming_loss(p_right: Any, p_wrong: Any, spent: Any, charged: Any) -> Any:
    """Give the expected loss of an answer. It and ``spent``, the draws' cost, are in units of one error."""
    return p_wrong + spent * (1.0 if charged == ALWAYS else p_right)


def pays_to_err(win: Any, error: Any, most_spent: Any, charged: Any) -> Any:
    """Tell whether a wrong answer comes to pay more than a right one before the draws run out."""
    return (charged != ALWAYS) & (win > error) & (most_spent > (win - error) * (1 + 1e-12))
