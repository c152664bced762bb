"""Stopping rules that do not look ahead: what an ideal-observer account has to beat."""

from urnbox.models.expressions import Expression
from urnbox.models.functions import log, maximum, sigmoid, softplus, where
from urnbox.models.parameters import Parameter
from urnbox.models.rules.rule import Latent, Logits, Memory, Rule, rule
from urnbox.models.rules.softmax import ETA
from urnbox.models.tasks.stopping import naming_losses
from urnbox.models.tasks.task import Task

BOUND = Parameter((0.5, 1), "Normal(0.5, 1.5)", "the certainty needed to stop")
SHARPNESS = Parameter("log", "Normal(2.5, 1)", "how strictly the bound is kept")


def stop_then_name(stop: Expression, eta: Expression, loss_blue: Expression, loss_red: Expression) -> Logits:
    """Stop with the log-odds ``stop``, and then name a colour by softmax over the two losses."""
    red_over_blue = eta * (loss_blue - loss_red)
    blue = -softplus(red_over_blue)
    return Logits(blue=blue, red=blue + red_over_blue, draw=-stop)


@rule(description="takes each action on offer with equal probability")
def random() -> Logits:
    """Every action on offer is as likely as the others."""
    return Logits(blue=0, red=0, draw=0)


@rule(
    bound=BOUND,
    sharpness=SHARPNESS,
    eta=ETA,
    description="tends to stop once the leading colour's probability passes a bound",
)
def threshold(
    bound: Expression,
    sharpness: Expression,
    eta: Expression,
    p_blue: Expression,
    p_red: Expression,
    loss_blue: Expression,
    loss_red: Expression,
) -> Logits:
    """P(stop) = logistic(sharpness·(the leading colour's probability − bound))."""
    return stop_then_name(sharpness * (maximum(p_blue, p_red) - bound), eta, loss_blue, loss_red)


@rule(
    bound=BOUND,
    sharpness=SHARPNESS,
    leak=Parameter("logit", "Normal(-2, 1.5)", "the share of the evidence forgotten at each draw"),
    eta=ETA,
    belief=Memory(
        start=lambda log_odds: log_odds,
        update=lambda belief, leak, log_odds, earlier: (1 - leak) * belief + (log_odds - earlier),
    ),
    earlier=Memory(start=lambda log_odds: log_odds, update=lambda log_odds: log_odds),
    p_red=Latent(
        lambda belief, log_odds, p_blue, p_red: sigmoid(where(p_blue * p_red > 0, belief, log_odds))
    ),
    description="forgets a share of the evidence at each draw, and tends to stop once her belief in the "
    "leading colour passes a bound",
    special_cases=("threshold",),
)
def leaky_threshold(
    bound: Expression,
    sharpness: Expression,
    eta: Expression,
    belief: Expression,
    p_blue: Expression,
    p_red: Expression,
    loss_if_right: Expression,
    loss_if_wrong: Expression,
    red_bonus: Expression,
) -> Logits:
    """``threshold`` on log-odds that shrink by ``leak``, and then move as far as the ideal observer's do.

    A board whose open boxes settle the majority leaves her in no doubt, whatever she has forgotten.
    """
    red = where(p_blue * p_red > 0, sigmoid(belief), p_red)
    losses = naming_losses(red, loss_if_right, loss_if_wrong, red_bonus)
    return threshold.function(bound, sharpness, eta, 1 - red, red, *losses)


def _bound_size_by_the_board(sample: Rule, task: Task) -> Rule:
    return sample.changing("size", link=(0, task.tables["max_draws"].max()))


@rule(
    size=Parameter((0, 100), "Normal(0, 1.5)", "the number of draws aimed at"),
    sharpness=Parameter("log", "Normal(0, 1)", "how strictly that number is kept"),
    eta=ETA,
    description="tends to stop after a fixed number of draws",
    adapt=_bound_size_by_the_board,
)
def fixed_sample(
    size: Expression,
    sharpness: Expression,
    eta: Expression,
    n_drawn: Expression,
    loss_blue: Expression,
    loss_red: Expression,
) -> Logits:
    """P(stop) = logistic(sharpness·(the number drawn − size))."""
    return stop_then_name(sharpness * (n_drawn - size), eta, loss_blue, loss_red)


@rule(
    lead_weight=Parameter(
        "identity", "StudentT(3, mu=0.5, sigma=1)", "how much a colour's lead urges stopping"
    ),
    count_weight=Parameter(
        "identity",
        "StudentT(3, mu=2, sigma=3)",
        "how much the number drawn urges stopping",
        sd_prior="HalfNormal(3)",
    ),
    caution=Parameter(
        "identity", "StudentT(3, mu=2, sigma=4)", "the reluctance to stop", sd_prior="HalfNormal(4)"
    ),
    eta=ETA,
    description="tends to stop once one colour's lead passes a bound that falls with the number of draws",
)
def collapsing(
    lead_weight: Expression,
    count_weight: Expression,
    caution: Expression,
    eta: Expression,
    n_red: Expression,
    n_blue: Expression,
    n_drawn: Expression,
    max_draws: Expression,
    loss_blue: Expression,
    loss_red: Expression,
) -> Logits:
    """logit P(stop) = lead_weight·|red − blue| + count_weight·log((1 + i)/(1 + N/2)) − caution.

    The lead that it takes to stop falls as more are drawn. ``threshold`` and ``fixed_sample`` each lack one
    of the two terms, and real people need both.
    """
    progress = log((1 + n_drawn) / (1 + max_draws / 2))
    stop = lead_weight * abs(n_red - n_blue) + count_weight * progress - caution
    return stop_then_name(stop, eta, loss_blue, loss_red)
