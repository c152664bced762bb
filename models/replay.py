"""Play whole trials with a rule's choice probabilities, the task's stops included."""

import numpy as np

from urnbox.models.likelihood import by_entry, compiled
from urnbox.models.rule import Rule
from urnbox.models.tasks.task import CONTINUE, Outcome
from urnbox.models.trials import tally


def choice_probabilities(
    rule: Rule, tables: np.ndarray, setting: np.ndarray, cell: np.ndarray, path: np.ndarray, theta: np.ndarray
) -> np.ndarray:
    """Give the chance of each action at each step of each path, as action × trial × step."""
    whole = np.full(cell.size, path.shape[1] - 1)
    counts = tally(tables, setting, cell, path, whole, np.zeros_like(whole))
    chance = np.exp(by_entry(compiled(rule), counts, theta))
    return chance[:, counts.decision_entry].reshape(3, *path.shape)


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
