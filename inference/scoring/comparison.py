"""Rank models by one criterion, and tell which of them a design makes identical."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from urnbox.inference.kernels.likelihood import log_likelihood
from urnbox.inference.scoring.scores import Score, standard_error
from urnbox.models.model import Model


def stacking_weights(pointwise: np.ndarray) -> np.ndarray:
    """Find the mixture of models (columns) that best predicts the units (Yao et al. 2018)."""
    # Taking out each unit's best score keeps a whole participant's probability from underflowing.
    rows, count = np.unique(
        np.exp(pointwise - pointwise.max(axis=1, keepdims=True)), axis=0, return_counts=True
    )
    weights, share = np.full(rows.shape[1], 1 / rows.shape[1]), count / count.sum()
    for _ in range(20_000):
        gradient = (share / (rows @ weights)) @ rows
        weights *= gradient
        if gradient.max() < 1 + 1e-7:  # This bounds the mean log score that is left to gain.
            break
    return weights.round(6)


def rank(scores: Mapping[str, Score]) -> pd.DataFrame:
    """Tabulate named scores of the same data, best first. Differences are from the best, so not above 0."""
    ordered = sorted(scores.items(), key=lambda item: -item[1].elpd)
    best = ordered[0][1]
    weights = stacking_weights(np.column_stack([score.pointwise for _, score in ordered]))
    return pd.DataFrame(
        {
            "model": name,
            "elpd": score.elpd,
            "se": standard_error(score.by_participant),
            "deviance": -2 * score.elpd,
            "elpd_diff": score.elpd - best.elpd,
            "dse": standard_error(score.by_participant - best.by_participant),
            "weight": weight,
            "warning": score.warning,
            "mcse": score.mcse,
            "p": score.penalty,
        }
        for (name, score), weight in zip(ordered, weights, strict=True)
    )


def same_likelihood(one: Model, other: Model) -> bool:
    """Tell whether two models of the same trials give each the same probability, at draws from the prior."""
    if one.population.loading.shape != other.population.loading.shape:
        return False
    random_effects = one.draw_prior(np.random.default_rng(0), 8)[1]
    return bool(
        np.allclose(
            log_likelihood(one, random_effects), log_likelihood(other, random_effects), rtol=1e-9, atol=1e-9
        )
    )
