"""A noisy ideal observer: P(action) ∝ exp(−η·loss) (Skogvang 2021), and three extensions of it."""

from dataclasses import replace

from urnbox.models.expressions import Expression
from urnbox.models.functions import exp, minimum
from urnbox.models.parameters import Parameter
from urnbox.models.rules.observer import least_loss, loss_of_drawing
from urnbox.models.rules.policies import loss_coefficients, net_cost_pieces, softmax_pieces
from urnbox.models.rules.rule import Logits, LossTable, Move, Rule, rule
from urnbox.models.tasks.task import Task

ALPHA = Parameter("log", "Normal(-4, 1.5)", "the cost of a draw", quantity="cost")
COST = Parameter(
    "identity", "StudentT(3, mu=0, sigma=0.05)", "the net cost of a draw", sd_prior="HalfNormal(0.05)"
)
BETA = Parameter("log", "Normal(-1, 1.5)", "the cost of being stopped")
ETA = Parameter("log", "Normal(3, 1.5)", "the consistency of choices", any_sign_in_mle=True)


def _trade_costs_for_eta(*values: Expression) -> tuple[Expression, ...]:
    log_eta, *costs, step = values
    return log_eta + step, *(cost * exp(-step) for cost in costs), -len(costs) * step


def keeping_products(*costs: str) -> tuple[Move]:
    """Follow the curve of constant η·cost, which is all that drawing on after being sure can show."""
    return (Move("keep_products", ("eta", *costs), _trade_costs_for_eta),)


def fix_beta_if_never_stopped(observer: Rule, task: Task) -> Rule:
    return observer if task.tables["hazard"].any() else observer.changing("beta", fixed=0.0)


@rule(
    alpha=ALPHA,
    beta=BETA,
    eta=ETA,
    description="is an ideal observer with a cost alpha for a draw and, in limited trials, beta for being "
    "stopped, who chooses by a softmax of her expected losses with inverse temperature eta (Skogvang 2021)",
    special_cases=("random",),
    adapt=fix_beta_if_never_stopped,
    geometry=softmax_pieces,
    loss_table=LossTable(
        ("alpha", "beta"),
        lambda alpha, beta, hazard, expected_value: loss_of_drawing(alpha, beta, hazard, expected_value),
        loss_coefficients,
    ),
)
def softmax(
    alpha: Expression,
    beta: Expression,
    eta: Expression,
    loss_blue: Expression,
    loss_red: Expression,
    hazard: Expression,
    can_draw: Expression,
    expected_value: Expression,
) -> Logits:
    """P(action) ∝ exp(−η·loss), where a draw loses (1 − h)·(α + the expected least loss after it) + h·β."""
    loss_drawing = loss_of_drawing(alpha, beta, hazard, expected_value)
    value = least_loss(minimum(loss_blue, loss_red), loss_drawing, can_draw)
    return Logits(blue=-eta * loss_blue, red=-eta * loss_red, draw=-eta * loss_drawing, value=value)


@rule(
    cost=COST,
    beta=BETA,
    eta=ETA,
    description="is the noisy ideal observer (Skogvang 2021) with a cost for a draw that may be negative, so "
    "that a draw can be its own reward",
    special_cases=("random",),
    moves=keeping_products("cost"),
    adapt=fix_beta_if_never_stopped,
    geometry=net_cost_pieces,
)
def net_cost(
    cost: Expression,
    beta: Expression,
    eta: Expression,
    loss_blue: Expression,
    loss_red: Expression,
    hazard: Expression,
    can_draw: Expression,
    expected_value: Expression,
) -> Logits:
    """``softmax``, with a ``cost`` of either sign in place of α."""
    return softmax.function(cost, beta, eta, loss_blue, loss_red, hazard, can_draw, expected_value)


@rule(
    cost=replace(COST, meaning="the net cost of the first draw", quantity="first_cost"),
    beta=BETA,
    eta=ETA,
    rise=Parameter(
        "identity",
        "StudentT(3, mu=0, sigma=0.1)",
        "the rise in the cost of a draw, from the first to the last on offer",
        sd_prior="HalfNormal(0.1)",
    ),
    description="is the noisy ideal observer (Skogvang 2021) with a cost for a draw that changes steadily "
    "as she draws, and may be negative",
    special_cases=("random", "net_cost"),
    moves=keeping_products("cost", "rise"),
    adapt=fix_beta_if_never_stopped,
)
def rising_cost(
    cost: Expression,
    beta: Expression,
    eta: Expression,
    rise: Expression,
    n_drawn: Expression,
    max_draws: Expression,
    loss_blue: Expression,
    loss_red: Expression,
    hazard: Expression,
    can_draw: Expression,
    expected_value: Expression,
) -> Logits:
    """``net_cost``, with a draw costing cost + rise·i/N. Both may have either sign."""
    now = cost + rise * (n_drawn / max_draws)
    return softmax.function(now, beta, eta, loss_blue, loss_red, hazard, can_draw, expected_value)


def _scale_with_bias(log_value: Expression, bias: Expression, step: Expression) -> tuple[Expression, ...]:
    """She stops about where η·rise·i/N reaches the bias, so the data fix little but their ratio."""
    return log_value + step / 3, bias * exp(step / 3), step / 3


@rule(
    alpha=replace(ALPHA, meaning="the cost of the first draw", quantity="first_cost"),
    beta=BETA,
    eta=ETA,
    rise=Parameter("log", "Normal(-4, 1.5)", "the rise in cost"),
    bias=Parameter(
        "identity", "StudentT(3, mu=0, sigma=3)", "the pull towards drawing", sd_prior="HalfNormal(3)"
    ),
    description="extends the noisy ideal observer (Skogvang 2021) with a cost that rises with each draw "
    "and a bias towards drawing",
    special_cases=("random", "softmax"),
    moves=(
        Move("sharpen", ("eta", "bias"), _scale_with_bias),
        Move("steepen", ("rise", "bias"), _scale_with_bias),
    ),
    adapt=fix_beta_if_never_stopped,
)
def urgency(
    alpha: Expression,
    beta: Expression,
    eta: Expression,
    rise: Expression,
    bias: Expression,
    n_drawn: Expression,
    max_draws: Expression,
    loss_blue: Expression,
    loss_red: Expression,
    hazard: Expression,
    can_draw: Expression,
    expected_value: Expression,
) -> Logits:
    """``softmax``, with a draw costing α + rise·i/N, and ``bias`` added to the logit of drawing."""
    cost = alpha + rise * (n_drawn / max_draws)
    logits = softmax.function(cost, beta, eta, loss_blue, loss_red, hazard, can_draw, expected_value)
    return logits._replace(draw=logits.draw + bias)
