"""A rule and a response, applied to a task's inputs: the equations of one step of a trial."""

from collections.abc import Callable
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any

from urnbox.models.errors import UrnboxError
from urnbox.models.expressions import Expression, as_expression, call_by_name, symbol, symbols_in
from urnbox.models.responses.response import Response
from urnbox.models.rules.rule import Logits, Rule
from urnbox.models.tasks.task import AHEAD, OBSERVED, STEP, Task

PARAMETER, MEMORY = "parameter", "memory"
"""The roles of symbols, besides those of a task's inputs."""


@dataclass(frozen=True, eq=False)
class Equations:
    """All the mathematics of a likelihood but its loops. The PyMC graph and the kernels are made from this.

    Attributes
    ----------
    parameters
        Their symbols, in the order and on the scale of ``theta``.
    predicted
        The distribution of the answer, such as each action's log-probability.
    log_likelihood
        That of what was observed.
    value
        If the rule looks ahead: a state's value, given those of the next states.
    start, update
        By the symbol of each memory: its value before any draw, and after one.
    latents
        The rule's further quantities, which no likelihood computes.
    """

    parameters: list[Expression]
    predicted: dict[str, Expression]
    log_likelihood: Expression
    value: Expression | None
    start: dict[Expression, Expression]
    update: dict[Expression, Expression]
    latents: list[Expression]

    @property
    def along_the_trial(self) -> list[Expression]:
        """All that is computed at the steps that a trial passes."""
        return [self.log_likelihood, *self.predicted.values(), *self.start.values(), *self.update.values()]

    @property
    def reads_answers(self) -> bool:
        """Whether a prediction depends on her earlier answers in the trial."""
        return bool(symbols_in([*self.predicted.values(), *self.update.values()], OBSERVED))

    def symbols(self, *roles: str) -> list[Expression]:
        return symbols_in([*self.along_the_trial, *([] if self.value is None else [self.value])], *roles)


def by_name(rule: Rule, task: Task) -> Callable[[str], Any]:
    """Give what a name means to a rule: a parameter, a memory, or else one of the task's inputs."""
    known = {p.argument: p.from_theta(symbol(PARAMETER, p.name)) for p in rule.parameters}
    known |= {name: symbol(MEMORY, name) for name in rule.memory}

    def look_up(name: str) -> Any:
        if name in known:
            return known[name]
        if name not in task.inputs:
            close = get_close_matches(name, task.inputs, n=1)
            raise UrnboxError(
                f"The rule {rule.base_name} takes {name!r}, which is none of its parameters, no input of the "
                f"{task.name} task, and no numeric column of the trials. "
                + (f"Did you mean {close[0]!r}?" if close else f"The inputs are {', '.join(task.inputs)}.")
            )
        return task.input(name)

    return look_up


def write_equations(rule: Rule, task: Task, response: Response) -> Equations:
    """Run the rule and the response on symbols."""
    named = by_name(rule, task)

    def traced(function: Any) -> Expression:
        return as_expression(call_by_name(function, named) if callable(function) else function)

    prediction = call_by_name(rule.function, named)
    predicted = {name: as_expression(part) for name, part in response.predict(prediction, named).items()}
    latents = [traced(latent.compute) for latent in rule.latents.values()]
    looks_ahead = bool(symbols_in(predicted.values(), AHEAD))
    if symbols_in(latents, AHEAD) and not looks_ahead:
        raise UrnboxError(f"A Latent of {rule.base_name} reads a later value, but the rule has none.")
    value = prediction.value if isinstance(prediction, Logits) else None
    if looks_ahead and value is None:
        raise UrnboxError(f"The rule {rule.base_name} looks ahead, so its Logits must have a value too.")
    equations = Equations(
        [symbol(PARAMETER, p.name) for p in rule.parameters],
        predicted,
        as_expression(response.log_likelihood(predicted, lambda name: symbol(OBSERVED, name))),
        as_expression(value) if looks_ahead else None,
        {symbol(MEMORY, name): traced(memory.start) for name, memory in rule.memory.items()},
        {symbol(MEMORY, name): traced(memory.update) for name, memory in rule.memory.items()},
        latents,
    )
    if ordered := symbols_in([] if equations.value is None else [equations.value], MEMORY, STEP, OBSERVED):
        raise UrnboxError(
            f"The value in {rule.base_name} reads {ordered[0].name}, which depends on the order of the "
            "draws. A value may depend only on how many of each colour were drawn."
        )
    early = symbols_in(equations.start.values(), MEMORY, AHEAD) + symbols_in(equations.update.values(), AHEAD)
    if early:
        raise UrnboxError(
            f"A memory of {rule.base_name} reads {early[0].name}, which is not yet known there."
        )
    return equations
