"""The box task (Skogvang 2021): which colour do most boxes of a board have? A board is never a tie."""

import functools

import numpy as np
import pandas as pd

from urnbox.models.tasks.stopping import RED, StoppingTask, state_index
from urnbox.models.tasks.words import stopping_words
from urnbox.models.trials import Outcome, Stimuli


@functools.lru_cache(maxsize=32)
def majority_beliefs(size: int, g: float, k: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Give, by state, the chances of a blue majority, of a red one, and that the next box is red.

    Boxes are Bernoulli(θ) with θ ~ Beta(g, k). The two majorities' chances are summed backwards apart
    from each other, so certainty is exact, and are then conditioned on there being no tie.
    """
    wins = np.zeros((2, state_index(size + 1, 0)))
    next_red = np.zeros(wins.shape[1])
    red = np.arange(size + 1)
    wins[:, state_index(size, red)] = 2 * red < size, 2 * red > size
    for opened in range(size - 1, -1, -1):
        red = np.arange(opened + 1)
        here, below = state_index(opened, red), state_index(opened + 1, red)
        by_red = (red + g) / (opened + g + k) * wins[:, below + 1]
        wins[:, here] = by_red + (opened - red + k) / (opened + g + k) * wins[:, below]
        next_red[here] = by_red.sum(axis=0) / wins[:, here].sum(axis=0)
    total = wins.sum(axis=0)
    blue, red = wins / np.where(total > 0, total, 1)
    return blue, red, next_red


class BoxTask(StoppingTask):
    name = "box"
    size_column = "n_boxes"
    first_shown = False
    words = stopping_words(
        (
            "In the box task (Skogvang 2021), participants opened the boxes of a board one at a time, each "
            "red or blue, until they chose to say which colour most boxes had.",
            "The observer's prior on a box being red was Beta({colour_prior[0]:g}, {colour_prior[1]:g}).",
        ),
        {"n_boxes": "the number of boxes"},
        items="boxes",
        taken="opened",
        option="colour",
    )

    def beliefs(self, setting: pd.Series, opened: np.ndarray, red: np.ndarray) -> tuple[np.ndarray, ...]:
        return majority_beliefs(int(setting["n_boxes"]), *self.options.colour_prior)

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
