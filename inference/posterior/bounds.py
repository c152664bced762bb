"""Find parameters that the data press against an end of their range.

On the link scale the likelihood is flat out there, so an interval would show only where the prior gives out.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from urnbox.inference.kernels.likelihood import log_likelihood
from urnbox.inference.posterior.effects import predictors_of
from urnbox.inference.posterior.quantities import spaced
from urnbox.models.model import Model
from urnbox.models.parameters import Parameter

NO_WORSE = 0.5
"""The log-likelihood that the bound may lose against the posterior's mean, and still fit as well."""
RULED_OUT = 0.4
"""The share of the prior that must lie beyond the posterior's 95% limit, away from the bound."""
PUSH = 5.0
"""The log-likelihood by which the bound must beat the prior's median. Weak data fit anything as well."""
MOST = 0.75
"""The share of a group, those nearest to the bound, of whom that must hold."""

_FAR = 40.0
"""A step on the link scale that takes any value to its bound."""
_DRAWS, _LIKELIHOOD_DRAWS = 400, 32


class Pressed(NamedTuple):
    """A parameter at a bound. ``typical`` is about the population, and ``cells`` about each person."""

    parameter: Parameter
    bound: float
    typical: bool
    cells: np.ndarray


def _rules_out_prior(posterior: np.ndarray, prior: np.ndarray) -> np.ndarray:
    """Tell, from draws that grow towards the bound, whether the data rule out much of the prior."""
    return np.quantile(posterior, 0.05, axis=0) > np.quantile(prior, RULED_OUT)


def _leads_of_bound(model: Model, random_effects: np.ndarray, k: int, side: int, usual: float) -> np.ndarray:
    """Give the log-likelihood, by draw and cell, by which the bound beats the draws, and ``usual``."""
    population, at_bound, at_usual = model.population, random_effects.copy(), random_effects.copy()
    own = population.parameter_of_effect == k
    loading = population.loading[own].T
    # The change in this parameter's effects that adds 1 to it in every cell.
    unit = np.linalg.lstsq(loading, np.ones(len(loading)))[0][:, None]
    at_bound[:, own] += side * _FAR * unit
    at_usual[:, own] = usual * unit
    bound, *rivals = (
        np.array([np.bincount(model.cell, row, len(loading)) for row in log_likelihood(model, values)])
        for values in (at_bound, random_effects, at_usual)
    )
    return bound - np.array(rivals)


def _groups(model: Model) -> list[np.ndarray]:
    """List the cells at each combination of the factors' levels."""
    predictors = predictors_of(model) if model.formulas else None
    factors = [name for name in predictors.columns if predictors.has_levels(name)] if predictors else []
    return list(model.cells.groupby(factors).indices.values()) if factors else [np.arange(len(model.cells))]


def pressed(model: Model, random_effects: np.ndarray) -> Iterator[Pressed]:
    """Find the parameters that are at a bound in some cells, from draw × effect × participant.

    The data must push the parameter towards the bound, and the bound itself must fit as well as the posterior
    does. A group is there if that holds of ``MOST`` of its people, and the population if every group is.
    """
    ends = [
        (k, p, side, bound)
        for k, p in enumerate(model.rule.free)
        for side, bound in ((-1, p.link.lower), (1, p.link.upper))
        if np.isfinite(bound)
    ]
    if not ends:
        return
    population = model.population
    random_effects = random_effects[spaced(len(random_effects), min(len(random_effects), _DRAWS))]
    posterior = population.unconstrained(random_effects)
    prior = population.unconstrained(model.draw_prior(np.random.default_rng(0), _DRAWS)[1])
    few = spaced(len(random_effects), min(len(random_effects), _LIKELIHOOD_DRAWS))
    apart, groups = model.pooling == "unpooled", _groups(model)
    for k, p, side, bound in ends:
        values, expected = side * posterior[:, k], side * prior[:, k]
        if not apart:
            values, expected = (
                np.column_stack([np.median(own[:, cells], axis=1) for cells in groups])
                for own in (values, expected)
            )
        candidates = _rules_out_prior(values, expected)
        if not candidates.any():
            continue
        leads = _leads_of_bound(model, random_effects[few], k, side, float(np.median(prior[:, k])))
        fits_as_well = leads[0].mean(axis=0) > -NO_WORSE
        if apart:
            there = fits_as_well & candidates & (leads[1].mean(axis=0) > PUSH)
        else:
            there = np.zeros(fits_as_well.size, bool)
            for cells, candidate in zip(groups, candidates, strict=True):
                own = side * posterior[few, k][:, cells]
                nearest = own >= np.quantile(own, 1 - MOST, axis=1, keepdims=True)
                over_posterior, over_usual = np.where(nearest, leads[..., cells], 0).sum(axis=2).mean(axis=1)
                there[cells] = candidate and over_posterior > -NO_WORSE and over_usual > PUSH
        if there.any():
            yield Pressed(p, bound, not apart and bool(there.all()), there & fits_as_well)
