"""The ideal observer of a stopping task: expected losses by backward induction (Skogvang 2021)."""

from typing import Any

import numpy as np
import pandas as pd

from urnbox.models.functions import minimum, where
from urnbox.models.tasks.stopping import expected_value, state_index
from urnbox.models.tasks.task import Task

TIE = 1e-12


def loss_of_drawing(cost: Any, beta: Any, hazard: Any, expected_value: Any) -> Any:
    """With the chance ``hazard`` the task stops her, at the cost β. Otherwise she pays and goes on."""
    return (1 - hazard) * expected_value + ((1 - hazard) * cost + hazard * beta)


def least_loss(loss_deciding: Any, loss_drawing: Any, can_draw: Any) -> Any:
    """V, the value of a state to someone who takes the best action on offer."""
    return where(can_draw, minimum(loss_drawing, loss_deciding), loss_deciding)


def loss_table(task: Task, alpha: float, beta: float = 0.0) -> pd.DataFrame:
    """Give the ideal observer's losses and action in each possible state of the first setting."""
    states = {name: values[0] for name, values in task.tables.items()}
    deciding = np.minimum(states["loss_blue"], states["loss_red"])
    value, drawing = deciding.copy(), np.full(deciding.size, np.nan)
    for i in reversed(range(int(states["max_draws"][0]))):
        here = state_index(i, np.arange(i + 1))
        ahead = expected_value(states["p_next_red"][here], value[here + i + 1], value[here + i + 2])
        drawing[here] = loss_of_drawing(alpha, beta, states["hazard"][here], ahead)
        value[here] = least_loss(deciding[here], drawing[here], can_draw=True)
    difference = states["loss_blue"] - states["loss_red"]
    action = np.select(
        [drawing < deciding - TIE, abs(difference) <= TIE, difference < 0], ["open", "either", "blue"], "red"
    )
    losses = pd.DataFrame(
        {
            "opened": states["n_drawn"].astype(int),
            "red": states["n_red"].astype(int),
            "loss_blue": states["loss_blue"],
            "loss_red": states["loss_red"],
            "loss_open": drawing,
            "action": action,
            "p_red": states["p_red"],
            "p_next_red": np.where(np.isnan(drawing), np.nan, states["p_next_red"]),
        }
    )
    return losses[states["p_red"] + states["p_blue"] > 0].reset_index(drop=True)
