"""Choices: of one of two urns, or of a colour or another draw at each step of a box or beads trial."""

from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np

from urnbox.models.functions import equal, exp, log, log_softmax, softplus, where
from urnbox.models.parameters import Parameter
from urnbox.models.responses.response import Named, Predict, Response
from urnbox.models.trials import CONTINUE, DECIDED, UNANSWERED, Outcome, Stimuli

LAPSE = Parameter("logit", "Normal(-4, 1.5)", "the share of random decisions", name="lapse", argument="lapse")

NEVER = -1e300
"""The logit of an action that is not on offer. It is finite, so that a count of zero cancels it."""

_CODES_PER_STEP = 4


def outcome_probabilities(choice: np.ndarray, stimuli: Stimuli) -> np.ndarray:
    """Turn each action's chance at each step into that of the trial ending so, as action × trial × step."""
    if len(choice) <= CONTINUE:
        return choice
    step = np.arange(choice.shape[2])
    is_limit, unasked = step == stimuli.limit[:, None], step < stimuli.first[:, None]
    goes_on = np.cumprod(np.where(unasked, 1, choice[CONTINUE] * ~is_limit), axis=1)
    ends = choice * ~unasked
    ends[..., 1:] *= goes_on[:, :-1]
    ends[CONTINUE] *= is_limit
    return ends


def play(
    choice: np.ndarray, stimuli: Stimuli, rng: np.random.Generator, size: tuple[int, ...] = ()
) -> Outcome:
    """Draw each trial's outcome from the chances of the actions, given as action × trial × step."""
    actions, trials, _ = choice.shape
    ends = outcome_probabilities(choice, stimuli).transpose(1, 2, 0).reshape(trials, -1).cumsum(axis=1)
    ending = (ends <= rng.random((*size, trials, 1)) * ends[:, -1:]).sum(axis=-1)
    return Outcome(*np.divmod(ending, actions))


class Choices(Response):
    """One of ``actions`` at each step. A trial's likelihood is the product over its decisions.

    With ``lapse``, P(action) = (1 − lapse)·P(action under the rule) + lapse/(the number of actions on offer).
    """

    actions: ClassVar[tuple[str, ...]]

    def __init__(self, lapse: bool) -> None:
        self.parameters, self.is_softmax = (LAPSE,) if lapse else (), not lapse
        self.counts = self.actions
        if lapse:
            self.equation = (
                "With a lapse, each probability P becomes (1 − lapse)·P + lapse/(the number of actions)."
            )

    def _with_lapse(
        self, log_p: list[Any], offered: list[Any], named: Callable[[str], Any]
    ) -> dict[str, Any]:
        if self.parameters:
            lapse, share = named("lapse"), 1 / sum(offered)
            mixed = [log((1 - lapse) * exp(own) + lapse * share) for own in log_p]
            log_p = [where((lapse > 0) * on, *both) for on, *both in zip(offered, mixed, log_p, strict=True)]
        return dict(zip(self.actions, log_p, strict=True))

    def log_likelihood(self, predicted: Named, observed: Callable[[str], Any]) -> Any:
        return sum(observed(action) * predicted[action] for action in self.actions)

    def chances(self, predicted: Named) -> np.ndarray:
        """Stack the actions' probabilities as action × trial × step."""
        return np.exp([predicted[action] for action in self.actions])

    def simulate(
        self, predict: Predict, stimuli: Stimuli, rng: np.random.Generator, size: tuple[int, ...] = ()
    ) -> Outcome:
        return play(self.chances(predict()), stimuli, rng, size)

    def expectation(
        self, measures: Callable[[Any], dict[str, np.ndarray]], stimuli: Stimuli
    ) -> Callable[[Predict], dict[str, float]]:
        """Each trial is summed over the ways in which it can end, so there is no simulation noise."""
        trials, steps = stimuli.path.shape
        grids = np.meshgrid(np.arange(steps), np.arange(len(self.actions)))
        every = measures(Outcome(*(np.repeat(grid.reshape(-1, 1), trials, axis=1) for grid in grids)))
        names = [name for name, values in every.items() if not np.isnan(values).all()]
        values = np.array([every[name].ravel() for name in names])
        table = np.concatenate([np.nan_to_num(values), ~np.isnan(values)])

        def means(predict: Predict) -> dict[str, float]:
            ends = outcome_probabilities(self.chances(predict()), stimuli)
            total, weight = np.split(table @ ends.swapaxes(1, 2).ravel(), 2)
            return dict(zip(names, total / weight, strict=True))

        return means

    def encode(self, outcome: Outcome, first: np.ndarray) -> np.ndarray:
        """4·(the draws asked for and granted) + the last action, which is 3 if it is not known."""
        return _CODES_PER_STEP * (outcome.steps - first) + np.minimum(outcome.last, UNANSWERED)

    def decode(self, code: Any, first: Any) -> Outcome:
        return Outcome(code // _CODES_PER_STEP + first, code % _CODES_PER_STEP)


class UrnChoice(Choices):
    """P(H1) = logistic(the rule's log-odds)."""

    actions = ("chose_h2", "chose_h1")

    def predict(self, prediction: Any, named: Callable[[str], Any]) -> dict[str, Any]:
        return self._with_lapse([-softplus(prediction), -softplus(-prediction)], [1, 1], named)

    def observations(self, outcome: Outcome, first: Any, steps: int) -> dict[str, Any]:
        return {name: equal(outcome.last[:, None], action) for action, name in enumerate(self.actions)}


class Stopping(Choices):
    """P(action) is the softmax of the rule's logits, over the actions on offer.

    ``colour_unknown`` tells in which trials she decided on a colour that was not recorded. That decision has
    the probability P(blue) + P(red).
    """

    actions = ("named_blue", "named_red", "drew")

    def __init__(self, lapse: bool, colour_unknown: np.ndarray) -> None:
        super().__init__(lapse)
        self.colour_unknown = colour_unknown
        if colour_unknown.any():
            self.counts, self.is_softmax = (*self.actions, "named_either"), False

    def predict(self, prediction: Any, named: Callable[[str], Any]) -> dict[str, Any]:
        can_draw = named("can_draw")
        log_p = log_softmax(prediction.blue, prediction.red, where(can_draw, prediction.draw, NEVER))
        return self._with_lapse(list(log_p), [1, 1, can_draw], named)

    def log_likelihood(self, predicted: Named, observed: Callable[[str], Any]) -> Any:
        total = super().log_likelihood(predicted, observed)
        if "named_either" in self.counts:
            blue, red = predicted["named_blue"], predicted["named_red"]
            total += observed("named_either") * (blue + softplus(red - blue))
        return total

    def observations(self, outcome: Outcome, first: Any, steps: int) -> dict[str, Any]:
        step, end, last = np.arange(steps), outcome.steps[:, None], outcome.last[:, None]
        endings = {"named_blue": 0, "named_red": 1, "drew": CONTINUE, "named_either": DECIDED}
        observed = {name: equal(end, step) & equal(last, endings[name]) for name in self.counts}
        return observed | {"drew": observed["drew"] | (first[:, None] <= step) & (end > step)}

    def decode(self, code: Any, first: Any) -> Outcome:
        steps, last = super().decode(code, first)
        if "named_either" in self.counts:
            last = where(equal(last, UNANSWERED) & self.colour_unknown, DECIDED, last)
        return Outcome(steps, last)
