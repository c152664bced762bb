"""WAIC and PSIS-LOO, with a trial as the unit. The draws × trials array is never held whole."""

from collections.abc import Callable

import numpy as np

from urnbox.inference.kernels.likelihood import log_likelihood
from urnbox.inference.parallel import thread_map
from urnbox.inference.scoring.psis import leave_one_out
from urnbox.models.model import Model

_VALUES_AT_ONCE = 400_000


def _in_chunks(
    pointwise_of: Callable[[np.ndarray], np.ndarray], rows: np.ndarray, draws: int
) -> dict[str, np.ndarray]:
    """``pointwise_of`` gives some rows' log-likelihoods as draw × trial."""

    def score(some: np.ndarray) -> np.ndarray:
        pointwise = np.ascontiguousarray(pointwise_of(some).T)
        if draws == 1:
            return np.array([*[pointwise[:, 0]] * 3, np.zeros(some.size)])
        lppd, loo, k = leave_one_out(pointwise)
        return np.array([lppd, lppd - pointwise.var(axis=1, ddof=1), loo, k])

    chunks = np.array_split(rows, min(rows.size, 1 + rows.size * draws // _VALUES_AT_ONCE))
    return dict(
        zip(("lppd", "waic", "loo", "loo_k"), np.concatenate(thread_map(score, chunks), axis=1), strict=True)
    )


def trial_scores(model: Model, random_effects: np.ndarray) -> dict[str, np.ndarray]:
    """Score each trial from draw × effect × participant. ``lppd`` is the log of its mean likelihood."""
    first, kind = model.distinct()
    scores = _in_chunks(lambda rows: log_likelihood(model, random_effects, rows), first, len(random_effects))
    return {name: values[kind] for name, values in scores.items()}


def stored_trial_scores(pointwise: np.ndarray) -> dict[str, np.ndarray]:
    """Do the same from log-likelihoods that are at hand, as draw × trial."""
    return _in_chunks(lambda rows: pointwise[:, rows], np.arange(pointwise.shape[1]), len(pointwise))
