"""How a posterior depends on its priors: conflicts with the data, and what power scaling needs."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from urnbox.inference.kernels.likelihood import log_likelihood
from urnbox.inference.posterior.quantities import spaced
from urnbox.models.model import Model
from urnbox.models.populations.priors import Prior

_VALUES_AT_ONCE = 2_000_000
_CONFLICT_DRAWS = 500
SURPRISING = 0.001
"""Data conflict with a prior under which they have a tail probability below this."""


class Conflict(NamedTuple):
    """A prior, by the name under which it is set, and the side of it on which the data lie."""

    name: str
    above: bool


def _as_stated(prior: Prior, random_effects: np.ndarray) -> np.ndarray:
    """Give a prior's log density on the scale on which it is stated, up to a constant."""
    return prior.log_density(random_effects) - prior.scale.log_jacobian(random_effects)


def _chosen(
    model: Model, hyperparameters: np.ndarray, random_effects: np.ndarray
) -> list[tuple[str, Prior, np.ndarray]]:
    """List the priors that a user chooses, each with its name and its values as draw × element.

    A population that is learnt is not one of them.
    """
    population = model.population
    if population.hyperparameters:
        return [
            (s.variable, s.prior, hyperparameters[:, k, None])
            for k, s in enumerate(population.hyperparameters)
        ]
    return [
        (
            p.name if p.name in model.priors else p.link_name,
            population.effects[d].distribution,
            random_effects[:, d],
        )
        for d, p in enumerate(model.rule.free)
    ]


def log_priors(
    model: Model, hyperparameters: np.ndarray, random_effects: np.ndarray
) -> dict[str, np.ndarray]:
    """Give each chosen prior's log density by draw, summed over its variable's elements."""
    totals: dict[str, np.ndarray] = {}
    for name, prior, draws in _chosen(model, hyperparameters, random_effects):
        totals[name] = totals.get(name, 0) + _as_stated(prior, draws).sum(axis=1)
    return totals


def total_log_likelihood(model: Model, random_effects: np.ndarray) -> np.ndarray:
    chunks = np.array_split(
        random_effects,
        min(len(random_effects), 1 + len(random_effects) * len(model.table) // _VALUES_AT_ONCE),
    )
    return np.concatenate([log_likelihood(model, chunk).sum(axis=1) for chunk in chunks])


def _surprise(prior: Prior, draws: np.ndarray) -> np.ndarray:
    """Give how far out the data lie in their prior predictive distribution, as a z for each column of draws.

    On the scale where the prior is standard normal, a Gaussian likelihood that leaves a posterior of mean m
    and variance v is m / √(1 − v) standard deviations out.
    """
    from scipy.special import ndtr

    grid = np.linspace(-6, 6, 241)
    scores = np.interp(draws, prior.quantile(ndtr(grid)), grid)
    z = scores.mean(axis=0) / np.sqrt(np.maximum(1 - scores.var(axis=0), 0.25))
    # A tail in which the density does not fall, such as a half-normal's near 0, pulls on nothing.
    fall = _as_stated(prior, prior.quantile([0.5])) - _as_stated(prior, np.median(draws, axis=0))
    return np.where(fall > 0.25, z, 0)


def conflicts(model: Model, hyperparameters: np.ndarray, random_effects: np.ndarray) -> Iterator[Conflict]:
    """Find the priors that the data contradict. One that serves many people is judged on them all."""
    from scipy.special import chdtrc

    rows = spaced(len(random_effects), min(len(random_effects), _CONFLICT_DRAWS))
    for name, prior, draws in _chosen(model, hyperparameters[rows], random_effects[rows]):
        if name in model.priors:
            z = _surprise(prior, draws)
            # Among thousands of people, a prior that is only a little too narrow would be significant.
            if chdtrc(z.size, z @ z) < SURPRISING and z @ z > 2 * z.size:
                yield Conflict(name, bool(z @ abs(z) > 0))
