"""WAIC and PSIS-LOO, with a trial as the unit. The draws × trials array is never held whole."""

import numpy as np

from urnbox.inference.kernels.likelihood import log_likelihood
from urnbox.inference.parallel import thread_map
from urnbox.inference.scoring.psis import leave_one_out
from urnbox.models.model import Model

_VALUES_AT_ONCE = 400_000


def trial_scores(model: Model, random_effects: np.ndarray) -> dict[str, np.ndarray]:
    """Score each trial from draw × effect × participant. ``lppd`` is the log of its mean likelihood."""
    first, kind = model.distinct()

    def score(rows: np.ndarray) -> np.ndarray:
        pointwise = np.ascontiguousarray(log_likelihood(model, random_effects, rows).T)
        if len(random_effects) == 1:
            return np.array([*[pointwise[:, 0]] * 3, np.zeros(rows.size)])
        lppd, loo, k = leave_one_out(pointwise)
        return np.array([lppd, lppd - pointwise.var(axis=1, ddof=1), loo, k])

    chunks = np.array_split(first, min(first.size, 1 + first.size * len(random_effects) // _VALUES_AT_ONCE))
    scores = np.concatenate(thread_map(score, chunks), axis=1)[:, kind]
    return dict(zip(("lppd", "waic", "loo", "loo_k"), scores, strict=True))
