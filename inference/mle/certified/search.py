"""The certified search, for rules that declare their geometry."""

from collections.abc import Callable

import numpy as np

from urnbox.inference.mle.certified.cones import ROUNDING, Cones, fixing, holding
from urnbox.inference.mle.certified.global_maximum import global_maxima
from urnbox.inference.mle.maximiser import Maxima, Maximiser
from urnbox.inference.scoring.psis import log_sum_exp
from urnbox.models.rules.rule import Rule
from urnbox.models.tasks.task import CAN_CONTINUE, CONTINUE
from urnbox.models.trials import Counts, Trials


class ConeSearch(Maximiser):
    """Finds the global supremum, with exact ranges and profiles."""

    certified = True

    def __init__(self, rule: Rule, tables: np.ndarray, cones: Cones) -> None:
        super().__init__(rule, tables)
        self.cones = fixing(cones, rule.fixed_values)

    def fit(self, trials: Trials, start: np.ndarray | None = None, ranges: bool = True) -> Maxima:
        start = np.zeros(7) if start is None else start
        return Maxima(*global_maxima(self.cones, trials.counts, int(trials.cell[-1]) + 1, start, ranges))

    def profile(self, counts: Counts, at: np.ndarray, parameter: int) -> Callable[[float], float]:
        def greatest(u: float) -> float:
            cones = holding(self.cones, parameter, self.axes[parameter].value(u))
            return float(global_maxima(cones, counts, 1, at, False)[0][0])

        return greatest

    def log_chances(self, at: np.ndarray) -> np.ndarray:
        position, away, cone = at[:3], at[3:6], int(at[6])
        slopes = np.zeros((3, len(self.cones.slopes), 3))
        slopes[1:] = self.cones.slopes[..., self.cones.piece[cone]].swapaxes(0, 1)
        lead = slopes @ away
        lead[CONTINUE, self.tables[:, CAN_CONTINUE].ravel() == 0] = -np.inf
        keeps_up = lead >= lead.max(axis=0) - ROUNDING * np.abs(slopes).sum(axis=(0, 2))
        logits = np.where(keeps_up, slopes @ position, -np.inf)
        return (logits - log_sum_exp(logits, axis=0)).reshape(3, len(self.tables), -1)
