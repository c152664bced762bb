"""Stopping rules that do not look ahead: what an ideal-observer account has to beat."""

import numpy as np

from urnbox.inference.kernels.jit import inline
from urnbox.inference.kernels.vector_math import log, softplus
from urnbox.models.rules.rule import Parameter, Rule, rule
from urnbox.models.rules.softmax import ETA
from urnbox.models.tasks.stopping import (
    BLUE,
    LOSS_BLUE,
    LOSS_RED,
    N_RED,
    OPEN,
    OPENED,
    P_BLUE,
    P_RED,
    RED,
    SIZE,
)
from urnbox.models.tasks.task import Task


@inline
def _name_by_softmax(eta: float, table: np.ndarray, states: np.ndarray, out: np.ndarray) -> None:
    """Share out stopping between the colours, so that ``out[OPEN]`` is the log-odds of opening."""
    packed = out[RED]  # The visited states side by side, so that the costly loop vectorises.
    for k in range(states.size):
        s = np.uint64(states[k])
        packed[k] = eta * (table[LOSS_BLUE, s] - table[LOSS_RED, s])
    for k in range(states.size):
        packed[k] = -softplus(packed[k])
    for k in range(states.size):
        out[BLUE, np.uint64(states[k])] = packed[k]
    for k in range(states.size):
        s = np.uint64(states[k])
        out[RED, s] = out[BLUE, s] + eta * (table[LOSS_BLUE, s] - table[LOSS_RED, s])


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
    _name_by_softmax(theta[2], table, states, out)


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
    _name_by_softmax(theta[2], table, states, out)


@rule(
    "stopping",
    Parameter("lead_weight", prior="StudentT(3, mu=0.5, sigma=1)"),
    Parameter("count_weight", prior="StudentT(3, mu=2, sigma=3)", sd_prior="HalfNormal(3)"),
    Parameter("caution", prior="StudentT(3, mu=2, sigma=4)", sd_prior="HalfNormal(4)"),
    ETA,
)
def collapsing(theta: np.ndarray, table: np.ndarray, states: np.ndarray, out: np.ndarray) -> None:
    """logit P(stop) = lead_weight·|red − blue| + count_weight·log((1 + i)/(1 + N/2)) − caution.

    The lead that it takes to stop falls as more are drawn. ``threshold`` and ``fixed_sample`` each lack one
    of the two terms, and real people need both.
    """
    size, by_count = table[SIZE, 0], out[BLUE]
    for opened in range(int(size) + 1):
        by_count[opened] = log((1 + opened) / (1 + size / 2))
    lead_weight, count_weight, caution = theta[0], theta[1], theta[2]
    for s in states:
        lead = abs(2 * table[N_RED, s] - table[OPENED, s])
        out[OPEN, s] = caution - lead_weight * lead - count_weight * by_count[int(table[OPENED, s])]
    _name_by_softmax(theta[3], table, states, out)
