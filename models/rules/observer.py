"""The ideal observer of a stopping task: expected losses by backward induction (Skogvang 2021)."""

import numpy as np
import pandas as pd

from urnbox.inference.kernels.jit import kernel
from urnbox.inference.kernels.lanes import where
from urnbox.models.tasks.stopping import (
    HAZARD,
    LOSS_BLUE,
    LOSS_NAMING,
    LOSS_RED,
    N_RED,
    OPENED,
    P_BLUE,
    P_NEXT_RED,
    P_RED,
    SIZE,
)

TIE = 1e-12


@kernel
def induct(
    table: np.ndarray, alpha: float, beta: float, rise: float, loss_open: np.ndarray, value: np.ndarray
) -> None:
    """Fill in each state's expected loss of opening, and its least loss.

    open(i, u) = (1 − hᵢ)·(α + rise·i/N + next·V(i+1, u+1) + (1 − next)·V(i+1, u)) + hᵢ·β
    """
    size = int(table[SIZE, 0])
    naming, next_red = table[LOSS_NAMING], table[P_NEXT_RED]
    one = np.uint64(1)  # Unsigned indices spare the loop a check for negative ones.
    here = np.uint64(size * (size + 1) // 2)
    for s in range(here, here + np.uint64(size + 1)):
        value[s], loss_open[s] = naming[s], 0.0
    for opened in range(size - 1, -1, -1):
        width = np.uint64(opened + 1)
        after_blue = value[here]
        here -= width
        survives = 1.0 - table[HAZARD, here]
        cost = survives * (alpha + rise * opened / size) + table[HAZARD, here] * beta
        for s in range(here, here + width):
            after_red = value[s + width + one]
            loss = cost + survives * (after_blue + next_red[s] * (after_red - after_blue))
            loss_open[s] = loss
            value[s] = where(loss < naming[s], loss, naming[s])
            after_blue = after_red


def loss_table(table: np.ndarray, alpha: float, beta: float = 0.0) -> pd.DataFrame:
    """Give the expected losses, and the ideal observer's action, in each possible state of one setting."""
    loss_open, value = np.zeros((2, table.shape[1]))
    induct(table, float(alpha), float(beta), 0.0, loss_open, value)
    loss_open[table[OPENED] == table[SIZE]] = np.nan
    difference = table[LOSS_BLUE] - table[LOSS_RED]
    action = np.select(
        [loss_open < table[LOSS_NAMING] - TIE, abs(difference) <= TIE, difference < 0],
        ["open", "either", "blue"],
        "red",
    )
    losses = pd.DataFrame(
        {
            "opened": table[OPENED].astype(int),
            "red": table[N_RED].astype(int),
            "loss_blue": table[LOSS_BLUE],
            "loss_red": table[LOSS_RED],
            "loss_open": loss_open,
            "action": action,
            "p_red": table[P_RED],
            "p_next_red": np.where(np.isnan(loss_open), np.nan, table[P_NEXT_RED]),
        }
    )
    return losses[table[P_RED] + table[P_BLUE] > 0].reset_index(drop=True)
