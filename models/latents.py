"""What a rule holds at each step of a trial: her belief, her surprise, and what she is inclined to do."""

import copy
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from urnbox.models.equations import by_name
from urnbox.models.expressions import as_expression, call_by_name
from urnbox.models.functions import exp, logit, maximum, minimum, sigmoid, softplus, where
from urnbox.models.likelihood import Likelihood
from urnbox.models.responses.choices import Choices
from urnbox.models.rules.rule import Logits
from urnbox.models.tasks.task import Draws

BELIEF, NEXT_RED = "p_red", "p_next_red"
"""A rule's own quantities of these names take the place of the ideal observer's."""

LOG_ODDS, LOG_LIKELIHOOD = "log_odds", "log_likelihood"
_CERTAIN = 691.0  # Log-odds are kept within this, as the ideal observer's are.


def with_latents(model: Likelihood) -> Likelihood:
    """Give a copy whose predictions are the latent quantities, so that the kernels compute those."""
    named, equations = by_name(model.rule, model.task), model.equations
    result = call_by_name(model.rule.function, named)
    own = {name: call_by_name(latent.compute, named) for name, latent in model.rule.latents.items()}
    belief = named("log_odds") if isinstance(result, Logits) else result
    belief = logit(own.pop(BELIEF)) if BELIEF in own else belief
    found: dict[str, Any] = {
        LOG_ODDS: minimum(maximum(belief, -_CERTAIN), _CERTAIN),
        LOG_LIKELIHOOD: equations.log_likelihood,
    }
    if isinstance(model.response, Choices):
        logits = [-result, result] if not isinstance(result, Logits) else list(result[:3])
        if isinstance(result, Logits):
            logits[2] = where(named("can_draw"), result.draw, np.nan)
        found |= {f"p_{action}": exp(equations.predicted[action]) for action in model.response.actions}
        found |= {f"logit_{action}": x for action, x in zip(model.response.actions, logits, strict=True)}
    found |= {memory.name: memory for memory in equations.start} | own
    new = copy.copy(model)
    new.equations = replace(equations, predicted={name: as_expression(v) for name, v in found.items()})
    return new


def _one_step_earlier(values: np.ndarray, first: Any) -> np.ndarray:
    return np.hstack([np.broadcast_to(first, (len(values), 1)), values[:, :-1]])


def beliefs(found: Mapping[str, np.ndarray], draws: Draws) -> dict[str, np.ndarray]:
    """Give her belief and her two surprises, in nats, from what ``with_latents`` predicts as trial × step."""
    after = found[LOG_ODDS]
    before = _one_step_earlier(after, draws.prior_log_odds)
    p = sigmoid(after)
    # log(logistic(x)) is −softplus(−x), which keeps its digits where she is nearly certain.
    for_red, for_blue = softplus(-before) - softplus(-after), softplus(before) - softplus(after)
    chance = sigmoid(before) * draws.if_red + sigmoid(-before) * draws.if_blue
    if NEXT_RED in found and draws.newest is not None:
        red = _one_step_earlier(found[NEXT_RED], np.nan)
        chance = np.select([draws.newest > 0, draws.newest < 0], [red, 1 - red], np.nan)
    with np.errstate(divide="ignore"):
        return {
            BELIEF: p,
            "bayesian_surprise": np.maximum(p * for_red + sigmoid(-after) * for_blue, 0),
            "predictive_surprise": -np.log(chance),
        }
