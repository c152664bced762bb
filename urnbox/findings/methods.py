"""The sentences that the methods of every report share: the task, the sample, the rules and the software."""

import inspect
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict

import pandas as pd

from urnbox.models.model import Model
from urnbox.models.populations.predictors import level_name
from urnbox.models.rules import RULES
from urnbox.models.rules.rule import Rule
from urnbox.models.tasks.assumptions import task_assumptions
from urnbox.models.tasks.task import Task
from urnbox.output.words import capital, counted, listed

_MOST_VALUES = 4


def _values(column: pd.Series) -> str:
    values = [level_name(value) for value in sorted(column.dropna().unique().tolist())]
    return f"from {values[0]} to {values[-1]}" if len(values) > _MOST_VALUES else " or ".join(values)


def state_task(tasks: Sequence[Task]) -> Iterator[str]:
    """Say what participants did, in which design, and what the models took the task to be."""
    trials = pd.concat(
        [task.table.drop(columns=list(task.options.covariates), errors="ignore") for task in tasks]
    )
    first = tasks[0]
    options = list(dict.fromkeys(task.options for task in tasks))
    yield from (text.format(**asdict(own)) for text in first.words.procedure for own in options)
    design = {
        meaning: _values(trials[name]) for name, meaning in first.words.design.items() if name in trials
    }
    if stated := [f"{meaning} was {values}" for meaning, values in design.items() if values]:
        yield f"{capital('; '.join(stated))}."
    for own in options:
        yield from task_assumptions(first.name, trials, own.hazard, own.first_shown)


def state_sample(trials: pd.DataFrame, flow: pd.DataFrame, simulated: bool) -> Iterator[str]:
    """Count the people and trials that were read, left out and analysed."""
    steps = flow.to_dict("records")
    if len(steps) > 2:
        for step in steps[:-1]:
            size = counted(step["trials"], "trial")
            if step["step"] == "read":
                yield f"The data held {size} of {counted(step['participants'], 'participant')}."
            else:
                people = (
                    f"{counted(step['participants'], 'participant')} and " if step["participants"] else ""
                )
                yield f"We left out {people}{size} ({step['reason']})."
    each = trials.groupby("participant").size()
    span = f"{each.min():,} to {each.max():,}" if each.max() > each.min() else f"{each.min():,}"
    who = counted(len(each), "simulated participant" if simulated else "participant")
    yield f"We analysed {counted(len(trials), 'trial')} of {who}" + (
        f" ({span} each)." if len(each) > 1 else "."
    )


def state_rules(rules: Iterable[Rule]) -> Iterator[str]:
    for rule in rules:
        yield f"The rule {rule.base_name} {rule.description or 'was supplied by the user'}."
        if rule.lapse:
            yield "With +lapse, a share of the decisions is made at random."


def _equations(rule: Rule) -> dict[str, str]:
    """Give the first paragraph of a rule's docstring, and of each built-in one that it names in backticks."""
    text = " ".join((inspect.getdoc(rule.function) or "").partition("\n\n")[0].split())
    found = {rule.base_name: text.replace("``", "").rstrip(".")} if text else {}
    for name in re.findall(r"``(\w+)``", text):
        if name in RULES and RULES[name].function is not rule.function:
            found = _equations(RULES[name]) | found
    return found


def state_equation(models: Sequence[Model]) -> Iterator[str]:
    """Give the equation of the one rule that some models share, and what its letters and parameters mean."""
    first, equations = models[0], _equations(models[0].rule)
    yield from (f"The equation of {name}: {text}." for name, text in equations.items())
    yield first.response.equation
    used = re.findall(r"\w+", " ".join(equations.values()))
    known = [f"{p.name} is {p.meaning}" for model in models for p in model.rule.free if p.meaning]
    known += [
        f"{letter} is {meaning}" for letter, meaning in first.task.words.symbols.items() if letter in used
    ]
    if known:
        yield f"In {first.rule.name}, {listed(known)}."


def state_software(versions: Mapping[str, str]) -> str:
    return f"Software: {', '.join(f'{name} {version}' for name, version in versions.items())}."
