"""A posterior on a table of trials: what predictions and latent quantities are computed from."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd

from urnbox.inference.kernels.likelihood import Predictor
from urnbox.models.likelihood import Likelihood
from urnbox.models.trials import Trials, pick_component

type ParametersAt = Callable[[int], tuple[list[np.ndarray], np.ndarray]]
"""Gives for a draw each rule's theta, as cell × parameter, and the rules' shares, as trial × rule."""


class Players(NamedTuple):
    """One rule, or those of a mixture, bound to the same trials.

    ``cell`` is each trial's row of theta. Trials with the same ``chooser`` follow the same rule.
    """

    rules: list[Likelihood]
    cell: np.ndarray
    chooser: np.ndarray
    at: ParametersAt

    def play(self, draw: int, rng: np.random.Generator) -> pd.DataFrame:
        """Simulate every trial afresh under one draw."""
        (thetas, shares), task, rows = self.at(draw), self.rules[0].task, np.arange(self.cell.size)
        trials = Trials(rows, self.cell, task.draw_stimuli(rng), ())
        outcomes = [
            Predictor(rule, trials).simulate(theta, rng)
            for rule, theta in zip(self.rules, thetas, strict=True)
        ]
        chosen = pick_component(shares, self.chooser, rng)
        outcome = outcomes[0]._make(np.array(parts)[chosen, rows] for parts in zip(*outcomes, strict=True))
        return task.record(trials.stimuli, outcome)
