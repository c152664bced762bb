"""The box task (Skogvang 2021): which colour do most boxes of a board have? A board is never a tie."""

import functools
from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from urnbox.models.tasks.stopping import RED, THESIS_MODELS, Beliefs, StoppingTask, state_index
from urnbox.models.tasks.words import stopping_words
from urnbox.models.trials import Outcome, Stimuli


def _majority_chances(
    size: int, is_red: Callable[[int, np.ndarray], Any], told: int | None = None
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Give, by state, the chances of a blue majority, of a red one, and that the next box is red.

    ``is_red(opened, red)`` is the next box's chance before any board is ruled out. The majorities' chances
    are summed backwards apart from each other, so certainty is exact. They are then conditioned on there
    being no tie, and on the size of the majority if that is ``told``. A state that cannot arise has zeros.
    """
    wins = np.zeros((2, state_index(size + 1, 0)))
    by_red = np.zeros(wins.shape)
    red = np.arange(size + 1)
    counts = np.array([size - red, red])
    wins[:, state_index(size, red)] = 2 * counts > size if told is None else counts == told
    for opened in range(size - 1, -1, -1):
        red = np.arange(opened + 1)
        here, below = state_index(opened, red), state_index(opened + 1, red)
        by_red[:, here] = is_red(opened, red) * wins[:, below + 1]
        wins[:, here] = by_red[:, here] + (1 - is_red(opened, red)) * wins[:, below]
    total = np.where(wins.any(axis=0), wins.sum(axis=0), 1)
    return wins[0] / total, wins[1] / total, by_red.sum(axis=0) / total


@functools.lru_cache(maxsize=32)
def majority_beliefs(size: int, g: float, k: float, told: int | None = None) -> Beliefs:
    """Boxes are Bernoulli(θ) with θ ~ Beta(g, k). With the shares told, only the colour is in doubt."""
    from scipy.special import betainc  # Reading a file must not wait for SciPy.

    p_blue, p_red, p_next_red = _majority_chances(size, lambda i, red: (red + g) / (i + g + k), told)
    opened, red = np.tril_indices(size + 1)
    return Beliefs(p_blue, p_red, p_next_red, p_red if told else betainc(opened - red + k, red + g, 0.5))


class BoxTask(StoppingTask):
    name = "box"
    size_column = "n_boxes"
    default_models: ClassVar[tuple[str, ...]] = (
        *THESIS_MODELS,
        *("costed_bayes:hierarchical", "rising_cost:hierarchical", "collapsing:hierarchical"),
    )
    words = stopping_words(
        (
            "In the box task (Skogvang 2021), participants opened the boxes of a board one at a time, each "
            "red or blue, until they chose to say which colour most boxes had.",
            "The observer's prior on a box being red was Beta({colour_prior[0]:g}, {colour_prior[1]:g}).",
        ),
        {"n_boxes": "the number of boxes", "told_majority": "the stated number of the majority colour"},
        items="boxes",
        taken="opened",
        taking="opening a box",
        option="colour",
    )
    belief_columns: ClassVar[tuple[str, ...]] = ("told_majority",)

    def shown_by_default(self) -> bool | np.ndarray:
        return False

    def beliefs(self, setting: pd.Series, opened: np.ndarray, red: np.ndarray) -> Beliefs:
        told = None if pd.isna(setting["told_majority"]) else int(setting["told_majority"])
        return majority_beliefs(int(setting[self.size_column]), *self.options.colour_prior, told)

    def measures(self, stimuli: Stimuli, outcome: Outcome) -> dict[str, np.ndarray]:
        """Add the P(correct) of Clark et al. (2006), which takes each closed box to be a fair coin."""
        measures = super().measures(stimuli, outcome)
        state = stimuli.path[np.arange(len(stimuli.path)), outcome.steps]
        clark = self._fair_coin_beliefs[self.setting, (outcome.last == RED).astype(int), state]
        return measures | {"p_correct_clark": np.where(np.isnan(measures["p_correct"]), np.nan, clark)}

    @functools.cached_property
    def _fair_coin_beliefs(self) -> np.ndarray:
        """As setting × colour × state; NaN in a setting that has no board."""
        beliefs = np.full((self.setting.max() + 1, 2, self.n_states), np.nan)
        sizes = self.column("n_boxes")
        for size in np.unique(sizes[sizes > 0]):
            chances = np.array(_majority_chances(int(size), lambda *_: 0.5)[:2])
            beliefs[np.unique(self.setting[sizes == size]), :, : chances.shape[1]] = chances
        return beliefs

    def chance_of_red(self, opened: int, red: np.ndarray) -> np.ndarray:
        total = np.where(self.truth == RED, self._majority, self.size - self._majority)
        shuffled = (total - red) / np.maximum(self.size - opened, 1)
        return np.where(np.isnan(total), super().chance_of_red(opened, red), shuffled)

    def record(self, stimuli: Stimuli, outcome: Outcome) -> pd.DataFrame:
        # Without truth, the board was drawn afresh, so a stated n_majority no longer describes it.
        return super().record(stimuli, outcome).assign(n_majority=self._majority)

    @functools.cached_property
    def _majority(self) -> np.ndarray:
        return np.where(self.truth >= 0, self.column("n_majority"), np.nan)
