"""Planners who allow for their own future noise: the stopping models of the clinical literature.

The value of a state is the mean loss under her noisy policy, V = Σ P(action)·loss(action), where ``softmax``
takes the least loss. Noise then makes further draws worth less, and so shortens sampling by itself.
"""

from dataclasses import replace

from urnbox.models.expressions import Expression
from urnbox.models.functions import log, maximum, minimum, sigmoid, where
from urnbox.models.parameters import Parameter
from urnbox.models.responses.choices import LAPSE
from urnbox.models.rules.observer import loss_of_drawing, noisy_value, relative_weight
from urnbox.models.rules.rule import Logits, rule
from urnbox.models.rules.softmax import BETA, COST, ETA, fix_beta_if_never_stopped, keeping_products
from urnbox.models.tasks.stopping import naming_losses

_POSITIVE_ETA = replace(ETA, any_sign_in_mle=False)


@rule(
    cost=COST,
    beta=BETA,
    eta=_POSITIVE_ETA,
    description="is a Bayesian planner with a cost for a draw and, in limited trials, beta for being "
    "stopped, who chooses by a softmax of her expected losses with inverse temperature eta, and expects her "
    "later choices to be as noisy (Moutoussis et al. 2011)",
    special_cases=("random",),
    moves=keeping_products("cost"),
    adapt=fix_beta_if_never_stopped,
)
def costed_bayes(
    cost: Expression,
    beta: Expression,
    eta: Expression,
    loss_blue: Expression,
    loss_red: Expression,
    hazard: Expression,
    can_draw: Expression,
    expected_value: Expression,
) -> Logits:
    """P(action) ∝ exp(−η·loss), where a draw loses (1 − h)·(cost + the mean loss after it) + h·β."""
    loss_drawing = loss_of_drawing(cost, beta, hazard, expected_value)
    value = noisy_value(eta, loss_blue, loss_red, loss_drawing, can_draw)
    return Logits(blue=-eta * loss_blue, red=-eta * loss_red, draw=-eta * loss_drawing, value=value)


@rule(
    scale=Parameter("log", "Normal(-3, 1)", "the cost of a draw once patience has run out", fixed=0.05),
    slope=Parameter("log", "Normal(0, 1)", "how abruptly patience runs out", fixed=10.0),
    patience=Parameter("log", "Normal(2.5, 1)", "the number of draws at which patience runs out"),
    beta=BETA,
    eta=_POSITIVE_ETA,
    lapse=LAPSE,
    description="is a Bayesian planner whose cost for a draw rises along a logistic curve, who chooses by a "
    "softmax of her expected losses with inverse temperature eta and a lapse rate, and expects her later "
    "choices to be as noisy (Hauser et al. 2017)",
    adapt=fix_beta_if_never_stopped,
)
def impatience(
    scale: Expression,
    slope: Expression,
    patience: Expression,
    beta: Expression,
    eta: Expression,
    lapse: Expression,
    n_drawn: Expression,
    p_theta_red: Expression,
    loss_if_right: Expression,
    loss_if_wrong: Expression,
    red_bonus: Expression,
    hazard: Expression,
    can_draw: Expression,
    expected_value: Expression,
) -> Logits:
    """``costed_bayes`` with the cost scale·logistic(slope·(i − patience)), and a lapse that she foresees.

    On a board she judges whether θ > ½, and not which colour has the majority. ``scale`` and ``slope``
    are fixed as in Hauser's toolbox: left free, they trade off against ``patience``.
    """
    loss_blue, loss_red = naming_losses(p_theta_red, loss_if_right, loss_if_wrong, red_bonus)
    cost = scale * sigmoid(slope * (n_drawn - patience))
    loss_drawing = loss_of_drawing(cost, beta, hazard, expected_value)
    share = 1 / (2 + can_draw)
    guessing = share * (loss_blue + loss_red) + share * can_draw * loss_drawing
    value = (1 - lapse) * noisy_value(eta, loss_blue, loss_red, loss_drawing, can_draw) + lapse * guessing

    best = minimum(loss_blue, loss_red)
    worse = relative_weight(eta, maximum(loss_blue, loss_red) - best)
    drawing = relative_weight(eta, loss_drawing - best)
    intended = (1 - lapse) / (1 + worse + can_draw * drawing)
    weights = where(loss_red < loss_blue, worse, 1), where(loss_red < loss_blue, 1, worse), drawing
    blue, red, draw = (log(intended * weight + lapse * share) for weight in weights)
    return Logits(blue, red, draw, value)
