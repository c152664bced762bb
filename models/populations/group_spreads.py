"""Let groups of people have their own sds, which are drawn towards each other."""

import numpy as np
import pandas as pd

from urnbox.models.populations.predictors import level_name, levels


class GroupSpreads:
    """The design of a parameter's log sd, in which each factor between people has an additive effect.

    The columns are scaled so that standard normal coefficients make the difference between any two levels'
    log sds standard normal too, whichever is the baseline. They are centred over people, so the population's
    own sd is the geometric mean of theirs.

    Attributes
    ----------
    labels, basis
        Each level of each factor, such as ``group=patients``, and its row of the design.
    """

    def __init__(self, people: pd.DataFrame) -> None:
        self.levels = [(str(name), level) for name, column in people.items() for level in levels(column)]
        self.labels = [f"{name}={level_name(level)}" for name, level in self.levels]
        self.basis = np.zeros((len(self.levels), len(self.levels) - people.shape[1]))
        shares, row = self._membership(people).mean(axis=0), 0
        for factor, (_, column) in enumerate(people.items()):
            size = column.nunique()
            contrasts = np.linalg.qr(np.tri(size))[0][:, 1:] / np.sqrt(2)
            contrasts -= shares[row : row + size] @ contrasts
            self.basis[row : row + size, row - factor : row - factor + size - 1] = contrasts
            row += size

    def _membership(self, people: pd.DataFrame) -> np.ndarray:
        members = [(people[name] == level).to_numpy(float) for name, level in self.levels]
        return np.reshape(members, (-1, len(people))).T

    def at(self, people: pd.DataFrame) -> np.ndarray:
        """Give the design as participant × coefficient."""
        return self._membership(people) @ self.basis

    def coefficients(self, log_ratios: np.ndarray) -> np.ndarray:
        """Find those that give each factor's levels the same differences as these values have."""
        factors = pd.get_dummies([name for name, _ in self.levels]).to_numpy(float)
        return np.linalg.solve(np.hstack([self.basis, factors]), log_ratios)[: self.basis.shape[1]]
