"""Play whole trials with a rule's choice probabilities, the task's stops included."""

import numpy as np

from urnbox.inference.kernels.likelihood import by_entry, compiled
from urnbox.models.rules.rule import Rule
from urnbox.models.tasks.task import CONTINUE, Outcome
from urnbox.models.trials import tally


class ChoiceProbabilities:
    """The chance of each action at each step of fixed paths, as action × trial × step, given ``theta``."""

    def __init__(
        self, rule: Rule, tables: np.ndarray, setting: np.ndarray, cell: np.ndarray, path: np.ndarray
    ) -> None:
        whole = np.full(cell.size, path.shape[1] - 1)
        self.rule, self.shape = compiled(rule), (3, *path.shape)
        self.counts = tally(tables, setting, cell, path, whole, np.zeros_like(whole))

    def __call__(self, theta: np.ndarray) -> np.ndarray:
        chance = np.exp(by_entry(self.rule, self.counts, theta))
        return chance[:, self.counts.decision_entry].reshape(self.shape)


def outcome_probabilities(choice: np.ndarray, limit: np.ndarray) -> np.ndarray:
    """Give the chance that each trial ends with each action at each step, as action × trial × step."""
    is_limit = np.arange(choice.shape[2]) == limit[:, None]
    goes_on = np.cumprod(choice[CONTINUE] * ~is_limit, axis=1)
    ends = choice * np.concatenate([np.ones((limit.size, 1)), goes_on[:, :-1]], axis=1)
    ends[CONTINUE] *= is_limit
    return ends


def play(
    choice: np.ndarray, limit: np.ndarray, rng: np.random.Generator, size: tuple[int, ...] = ()
) -> Outcome:
    """Draw each trial's outcome; ``size`` adds leading axes of replicates."""
    ends = outcome_probabilities(choice, limit).transpose(1, 2, 0).reshape(limit.size, -1).cumsum(axis=1)
    ending = (ends <= rng.random((*size, limit.size, 1)) * ends[:, -1:]).sum(axis=-1)
    return Outcome(*np.divmod(ending, 3))
