"""WAIC and PSIS-LOO, with a trial as the unit. The draws × trials array is never held whole."""

import math

import numpy as np

from urnbox.inference.kernels.likelihood import log_likelihood
from urnbox.inference.parallel import thread_map
from urnbox.inference.scoring.psis import log_sum_exp, smooth
from urnbox.models.model import Model

_VALUES_AT_ONCE = 400_000


def trial_scores(model: Model, random_effects: np.ndarray) -> dict[str, np.ndarray]:
    """Score each trial from draw × effect × participant. ``lppd`` is the log of its mean likelihood."""
    first, kind = model.distinct()

    def score(rows: np.ndarray) -> np.ndarray:
        pointwise = np.ascontiguousarray(log_likelihood(model, random_effects, rows).T)
        lppd = log_sum_exp(pointwise) - math.log(len(random_effects))
        if len(random_effects) == 1:
            return np.array([lppd, lppd, lppd, np.zeros(rows.size)])
        log_weights, k = smooth(-pointwise)
        return np.array([lppd, lppd - pointwise.var(axis=1, ddof=1), log_sum_exp(log_weights + pointwise), k])

    chunks = np.array_split(first, min(first.size, 1 + first.size * len(random_effects) // _VALUES_AT_ONCE))
    scores = np.concatenate(thread_map(score, chunks), axis=1)[:, kind]
    return dict(zip(("lppd", "waic", "loo", "loo_k"), scores, strict=True))
