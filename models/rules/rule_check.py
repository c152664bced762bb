"""Try a user's own rule before trusting it. Compiled code checks no bounds and knows no unset values."""

from typing import Any

import numpy as np
from numba.core.errors import NumbaError, UnsupportedBytecodeError

from urnbox.models.errors import UrnboxError
from urnbox.models.populations.priors import Prior
from urnbox.models.rules.rule import Rule
from urnbox.models.tasks.task import CAN_CONTINUE, CONTINUE, Task

_ACTIONS = {"urn": ("H2", "H1"), "stopping": ("BLUE", "RED", "OPEN")}
_TAKEN = {
    *("chain", "draw", "participant", "cell", "trial", "step", "setting", "column", "state", "effect"),
    *("pair", "outcome", "tables", "path", "limit", "predictors", "lkj", "correlation"),
    "participant_effects",
}


def check_rule(rule: Rule, task: Task, path: np.ndarray) -> None:
    """Run a rule in plain Python at its priors' medians, along ``path`` (trial × step), and compile it."""
    names = [p.name for p in rule.parameters]
    for name in names:
        if name in _TAKEN or names.count(name) > 1:
            raise UrnboxError(f"The name {name!r} is already in use. Rename that parameter of {rule.name}.")
    medians = {p.name: p.link.constrain(Prior.parse(p.prior).quantile(0.5)) for p in rule.free}
    theta = rule.theta(medians)[: len(names) - rule.has_lapse]
    for setting, table in enumerate(task.tables):
        states = np.unique(path[task.setting == setting])
        logits = _trial_run(rule, theta, table, states)[:, states]
        logits[CONTINUE, table[CAN_CONTINUE, states] == 0] = 0
        for action, k in np.argwhere(~np.isfinite(logits))[:1]:
            state = ", ".join(f"{n}={v:.3g}" for n, v in zip(task.columns, table[:, states[k]], strict=True))
            raise UrnboxError(
                f"The rule {rule.name} leaves out[{_ACTIONS[rule.task][action]}, s] unset or not finite "
                f"where {state}. It must assign a finite logit to every action on offer, in each state."
            )
    try:
        _ = rule.address
    except (NumbaError, UnsupportedBytecodeError) as error:
        lines = [line for line in str(error).splitlines() if line.strip() and "mode pipeline" not in line]
        raise UrnboxError(
            f"numba cannot compile the rule {rule.name}: {lines[0].strip()}\nUse numbers, loops, math and "
            "NumPy only, return nothing, and decorate any function that it calls with numba.njit."
        ) from None


def _trial_run(rule: Rule, theta: np.ndarray, table: np.ndarray, states: np.ndarray) -> np.ndarray:
    inputs: list[Any] = [values.view() for values in (theta, table, states)]
    for values in inputs:
        values.flags.writeable = False
    out = np.full((3, table.shape[1]), np.nan)
    try:
        with np.errstate(all="ignore"):
            rule.logits(*inputs, out)
    except Exception as error:
        raise UrnboxError(
            f"The rule {rule.name} failed in a trial run: {type(error).__name__}: {error}. It takes (theta, "
            f"table, states, out), reads its {theta.size} parameter(s) and {len(table)} columns from 0 on, "
            f"and writes only out[action, s], for the actions {', '.join(_ACTIONS[rule.task])}."
        ) from error
    return out
