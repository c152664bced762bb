"""The ideal observer of a stopping task: expected losses by backward induction (Skogvang 2021)."""

from typing import Any

import numpy as np
import pandas as pd

from urnbox.models.functions import exp, log_softmax, maximum, minimum, where
from urnbox.models.responses.choices import NEVER
from urnbox.models.tasks.stopping import StoppingTask, expected_value, state_index
from urnbox.models.tasks.task import Task

TIE = 1e-12

_LARGEST_LOGIT = 200.0
"""Beyond this a choice is certain to 86 digits. The limit keeps weights, and their gradients, finite."""


def loss_of_drawing(cost: Any, beta: Any, hazard: Any, expected_value: Any) -> Any:
    """With the chance ``hazard`` the task stops her, at the cost β. Otherwise she pays and goes on."""
    return (1 - hazard) * expected_value + ((1 - hazard) * cost + hazard * beta)


def least_loss(loss_deciding: Any, loss_drawing: Any, can_draw: Any) -> Any:
    """V, the value of a state to someone who takes the best action on offer."""
    return where(can_draw, minimum(loss_drawing, loss_deciding), loss_deciding)


def relative_weight(eta: Any, extra_loss: Any) -> Any:
    """The softmax weight of an action that loses this much more than another, whose weight is 1."""
    return exp(minimum(maximum(-eta * extra_loss, -_LARGEST_LOGIT), _LARGEST_LOGIT))


def noisy_value(eta: Any, loss_blue: Any, loss_red: Any, loss_drawing: Any, can_draw: Any) -> Any:
    """V, the mean loss of someone who takes each action on offer with a chance ∝ exp(−η·loss), for η ≥ 0.

    Losses are measured from the better colour's, which leaves two exponentials in each state.
    """
    best = minimum(loss_blue, loss_red)
    extra_worse, extra_drawing = abs(loss_blue - loss_red), loss_drawing - best
    worse, drawing = exp(-eta * extra_worse), can_draw * exp(minimum(-eta * extra_drawing, _LARGEST_LOGIT))
    return best + (worse * extra_worse + drawing * extra_drawing) / (1 + worse + drawing)


def drawing_losses(task: Task, alpha: float, beta: float, eta: float | None = None) -> np.ndarray:
    """Give the loss of drawing as setting × state, NaN where no draw is on offer.

    With ``eta`` it is that of the noisy planner, and otherwise that of the ideal observer.
    """
    tables = task.tables
    value, drawing = np.zeros((len(tables["hazard"]), 0)), np.zeros(tables["hazard"].shape)
    for i in range(int(tables["max_draws"].max()), -1, -1):
        here = state_index(i, np.arange(i + 1))
        blue, red, next_red, hazard, can_draw = (
            tables[name][:, here] for name in ("loss_blue", "loss_red", "p_next_red", "hazard", "can_draw")
        )
        if value.size:
            ahead = expected_value(next_red, value[:, :-1], value[:, 1:])
            drawing[:, here] = loss_of_drawing(alpha, beta, hazard, ahead)
        if eta is None:
            value = least_loss(minimum(blue, red), drawing[:, here], can_draw)
        else:
            value = noisy_value(eta, blue, red, drawing[:, here], can_draw)
    return np.where(tables["can_draw"], drawing, np.nan)


def ideal_draws(task: StoppingTask) -> np.ndarray:
    """Give the number of draws after which the ideal observer would decide in each trial, if not stopped.

    She has no cost but the stated ones, and takes being stopped to be as bad as a wrong answer. Past the
    recorded colours, this is the exact mean over the ways in which the sequence could go on.
    """
    deciding = np.minimum(task.tables["loss_blue"], task.tables["loss_red"])
    draws_on = drawing_losses(task, alpha=0.0, beta=1.0) < deciding - TIE
    total = np.zeros(len(task.table))
    still_drawing = {0: np.ones(total.size)}  # By the number of red: the chance of getting there.
    for i, recorded in enumerate(task.colours.T):
        after: dict[int, np.ndarray] = {}
        for red, chance in still_drawing.items():
            goes_on = chance * (draws_on[task.setting, state_index(i, red)] | (i < task.first))
            if goes_on.any():
                total += goes_on
                is_red = np.where(recorded < 0, task.chance_of_red(i, np.full(total.size, red)), recorded)
                after[red] = after.get(red, 0) + goes_on * (1 - is_red)
                after[red + 1] = after.get(red + 1, 0) + goes_on * is_red
        still_drawing = after
    return total


def _chance_of_reaching(task: StoppingTask, chance_open: np.ndarray) -> np.ndarray:
    """Give the chance that a trial of the first setting passes through each state."""
    states = {name: values[0] for name, values in task.tables.items()}
    goes_on = np.where(states["n_drawn"] < task.first[0], 1, chance_open * (1 - states["hazard"]))
    reached = 1.0 * (states["n_drawn"] == 0)
    for i in range(int(states["max_draws"][0])):
        here = state_index(i, np.arange(i + 1))
        drawing, next_red = reached[here] * goes_on[here], states["p_next_red"][here]
        reached[here + i + 1] += drawing * (1 - next_red)
        reached[here + i + 2] += drawing * next_red
    return reached


def loss_table(task: StoppingTask, alpha: float, beta: float = 0.0, eta: float | None = None) -> pd.DataFrame:
    """Give the losses, and the action with the least, in each possible state of the first setting.

    With ``eta`` they are the noisy planner's, and come with her chance of each action and of each state.
    """
    states = {name: values[0] for name, values in task.tables.items()}
    deciding = np.minimum(states["loss_blue"], states["loss_red"])
    drawing = drawing_losses(task, alpha, beta, eta)[0]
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
    if eta is not None:
        logit_drawing = np.where(states["can_draw"], -eta * drawing, NEVER)
        chances = log_softmax(-eta * states["loss_blue"], -eta * states["loss_red"], logit_drawing)
        losses[["chance_blue", "chance_red", "chance_open"]] = np.exp(chances).T
        losses["reached"] = _chance_of_reaching(task, np.exp(chances[2]))
    return losses[states["p_red"] + states["p_blue"] > 0].reset_index(drop=True)
