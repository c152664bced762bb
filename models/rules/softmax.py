"""A noisy ideal observer: P(action) ∝ exp(−η·loss) (Skogvang 2021), and the same with urgency."""

import numpy as np

from urnbox.inference.kernels.jit import inline
from urnbox.models.rules.observer import induct
from urnbox.models.rules.policies import softmax_cones
from urnbox.models.rules.rule import Parameter, Rule, rule
from urnbox.models.tasks.stopping import BLUE, HAZARD, LOSS_BLUE, LOSS_RED, OPEN, RED
from urnbox.models.tasks.task import Task

ALPHA = Parameter("alpha", "log", "Normal(-4, 1.5)")
BETA = Parameter("beta", "log", "Normal(-1, 1.5)")
ETA = Parameter("eta", "log", "Normal(3, 1.5)")
_SCALED_COSTS = (("eta",), ("eta", "alpha"), ("eta", "beta"))


def _hold_beta_if_never_stopped(observer: Rule, task: Task) -> Rule:
    return observer if task.tables[:, HAZARD].any() else observer.changing("beta", fixed=0.0)


@inline
def _observer_logits(
    theta: np.ndarray, rise: float, bias: float, table: np.ndarray, states: np.ndarray, out: np.ndarray
) -> None:
    eta = theta[2]
    induct(table, theta[0], theta[1], rise, out[OPEN], out[BLUE])
    for k in range(states.size):
        s = np.uint64(states[k])
        out[BLUE, s], out[RED, s] = -eta * table[LOSS_BLUE, s], -eta * table[LOSS_RED, s]
        out[OPEN, s] = bias - eta * out[OPEN, s]


@rule(
    "stopping",
    ALPHA,
    BETA,
    ETA,
    linear_in=_SCALED_COSTS,
    adapt=_hold_beta_if_never_stopped,
    geometry=softmax_cones,
)
def softmax(theta: np.ndarray, table: np.ndarray, states: np.ndarray, out: np.ndarray) -> None:
    """α is the cost of a draw, β the cost of being stopped, and η the inverse temperature."""
    _observer_logits(theta, 0.0, 0.0, table, states, out)


@rule(
    "stopping",
    ALPHA,
    BETA,
    ETA,
    Parameter("rise", "log", "Normal(-4, 1.5)"),
    Parameter("bias", prior="StudentT(3, mu=0, sigma=3)", sd_prior="HalfNormal(3)"),
    linear_in=(*_SCALED_COSTS, ("eta", "rise"), ("bias",)),
    adapt=_hold_beta_if_never_stopped,
)
def urgency(theta: np.ndarray, table: np.ndarray, states: np.ndarray, out: np.ndarray) -> None:
    """``softmax``, with a draw costing α + rise·i/N, and ``bias`` added to the logit of opening."""
    _observer_logits(theta, theta[3], theta[4], table, states, out)
