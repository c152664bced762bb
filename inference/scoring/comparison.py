"""Rank models by one criterion, and tell which of them a design makes identical."""

import warnings
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from urnbox.inference.kernels.likelihood import log_likelihood
from urnbox.inference.scoring.scores import Score, standard_error
from urnbox.models.model import Model

_NEGLIGIBLE = -10.0
"""The least log ratio to a unit's best model. The floor keeps the optimiser's gradient finite."""


def stacking_weights(pointwise: np.ndarray) -> np.ndarray:
    """Find the mixture of models (columns) that best predicts the units (Yao et al. 2018)."""
    if pointwise.shape[1] == 1:
        return np.ones(1)
    from arviz_stats import compare
    from arviz_stats.utils import ELPDData

    # Taking out each unit's best score keeps a whole participant's probability from underflowing.
    relative = np.maximum(pointwise - pointwise.max(axis=1, keepdims=True), _NEGLIGIBLE)
    unused: Any = {"se": 0, "p": 0, "n_samples": 0, "scale": "log", "warning": False, "good_k": None}
    results = {
        k: ELPDData(elpd=own.sum(), elpd_i=xr.DataArray(own), n_data_points=own.size, **unused)
        for k, own in enumerate(relative.T)
    }
    with warnings.catch_warnings(action="ignore"):  # They are about the columns that are not used here.
        return compare(results, method="stacking", round_to="none")["weight"].sort_index().to_numpy().round(6)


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


def classes_of[T](items: Iterable[T], same: Callable[[T, T], bool]) -> list[list[T]]:
    """Group the items that are the same, in their order."""
    classes: list[list[T]] = []
    for item in items:
        if twins := next((twins for twins in classes if same(twins[0], item)), None):
            twins.append(item)
        else:
            classes.append([item])
    return classes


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
