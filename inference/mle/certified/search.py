"""The certified search, for rules that declare their geometry."""

from collections.abc import Callable

import numpy as np

from urnbox.inference.mle.certified.cones import fixing, pyramids, with_value
from urnbox.inference.mle.certified.global_maximum import Counts, global_maxima, tally
from urnbox.inference.mle.maximiser import Maxima, Maximiser
from urnbox.inference.scoring.psis import log_sum_exp
from urnbox.models.model import Model
from urnbox.models.responses.choices import NEVER
from urnbox.models.responses.response import Predict
from urnbox.models.rules.geometry import ROUNDING, LinearPieces
from urnbox.models.trials import CONTINUE, Trials


class ConeSearch(Maximiser):
    """Finds the global supremum, with exact ranges and profiles."""

    certified = True

    def __init__(self, model: Model, pieces: LinearPieces) -> None:
        super().__init__(model)
        self.cones = fixing(pyramids(pieces), model.rule.fixed_values)
        self.actions = 2 + pieces.can_draw.astype(np.int64)

    def _states(self, trials: Trials) -> np.ndarray:
        """Give each step's row of the slopes."""
        task = self.model.task
        return task.setting[trials.row, None] * task.n_states + trials.stimuli.path

    def _counts(self, trials: Trials) -> Counts:
        steps, last = map(np.ascontiguousarray, trials.outcome)
        return tally(self._states(trials), self.actions, trials.cell, trials.stimuli.first, steps, last)

    def fit(self, trials: Trials, start: np.ndarray | None = None, ranges: bool = True) -> Maxima:
        return global_maxima(
            self.cones, self._counts(trials), np.zeros(7) if start is None else start, ranges
        )

    def profile(self, trials: Trials, at: np.ndarray, parameter: int) -> Callable[[float], float]:
        counts = self._counts(trials)

        def greatest(u: float) -> float:
            cones = with_value(self.cones, parameter, self.axes[parameter].value(u))
            return float(global_maxima(cones, counts, at, False).loglik[0])

        return greatest

    def predictor(self, trials: Trials, at: np.ndarray) -> Predict:
        position, away, cone = at[:3], at[3:6], int(at[6])
        slopes = np.zeros((3, len(self.cones.slopes), 3))
        slopes[1:] = self.cones.slopes[..., self.cones.piece[cone]].swapaxes(0, 1)
        lead = slopes @ away
        lead[CONTINUE, self.actions <= CONTINUE] = -np.inf
        keeps_up = lead >= lead.max(axis=0) - ROUNDING * np.abs(slopes).sum(axis=(0, 2))
        logits = np.where(keeps_up, slopes @ position, NEVER)
        log_p = (logits - log_sum_exp(logits, axis=0))[:, self._states(trials)]
        return lambda *_: dict(zip(self.model.equations.predicted, log_p, strict=False))
