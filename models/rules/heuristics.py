"""Stopping rules that do not look ahead: what an ideal-observer account has to beat."""

import numpy as np

from urnbox.models.jit import inline
from urnbox.models.rule import Parameter, Rule, rule
from urnbox.models.rules.softmax import ETA
from urnbox.models.tasks.stopping import (
    BLUE,
    LOSS_BLUE,
    LOSS_RED,
    OPEN,
    OPENED,
    P_BLUE,
    P_RED,
    RED,
    SIZE,
)
from urnbox.models.tasks.task import Task
from urnbox.models.vector_math import softplus


@inline
def _name_by_softmax(eta: float, table: np.ndarray, out: np.ndarray) -> None:
    """Share out stopping between the colours, so that ``out[OPEN]`` is the log-odds of opening."""
    # All states in a row vectorise, which is quicker than picking out the visited ones.
    for s in range(table.shape[1]):
        for_red = eta * (table[LOSS_BLUE, s] - table[LOSS_RED, s])
        normaliser = softplus(for_red)
        out[BLUE, s], out[RED, s] = -normaliser, for_red - normaliser


@rule("stopping")
def random(theta: np.ndarray, table: np.ndarray, states: np.ndarray, out: np.ndarray) -> None:
    """Every action on offer is as likely as the others."""
    for s in states:
        out[BLUE, s] = out[RED, s] = out[OPEN, s] = 0.0


@rule(
    "stopping",
    Parameter("bound", (0.5, 1), "Normal(0.5, 1.5)"),
    Parameter("sharpness", "log", "Normal(2.5, 1)"),
    ETA,
)
def threshold(theta: np.ndarray, table: np.ndarray, states: np.ndarray, out: np.ndarray) -> None:
    """P(stop) = logistic(sharpness·(the leading colour's probability − bound))."""
    for s in states:
        out[OPEN, s] = theta[1] * (theta[0] - max(table[P_BLUE, s], table[P_RED, s]))
    _name_by_softmax(theta[2], table, out)


def _bound_size_by_the_board(sample: Rule, task: Task) -> Rule:
    return sample.changing("size", link=(0, task.tables[:, SIZE].max()))


@rule(
    "stopping",
    Parameter("size", (0, 100), "Normal(0, 1.5)"),
    Parameter("sharpness", "log", "Normal(0, 1)"),
    ETA,
    adapt=_bound_size_by_the_board,
)
def fixed_sample(theta: np.ndarray, table: np.ndarray, states: np.ndarray, out: np.ndarray) -> None:
    """P(stop) = logistic(sharpness·(the number drawn − size))."""
    for s in states:
        out[OPEN, s] = theta[1] * (theta[0] - table[OPENED, s])
    _name_by_softmax(theta[2], table, out)
