"""Simulation-based calibration (Talts et al. 2018; Modrák et al. 2023).

If parameters come from the prior and the sampler is right, the rank of any function of the true parameters
and the data among its posterior draws is uniform.
"""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import binom

from urnbox.inference.kernels.likelihood import log_likelihood
from urnbox.inference.mcmc.sampling import Posterior
from urnbox.inference.posterior.quantities import flat, spaced
from urnbox.inference.simulation.scenarios import Scenario, respond
from urnbox.inference.simulation.truths import named_population
from urnbox.models.model import Model
from urnbox.models.populations.roles import Role

RANKS = 50
"""Ranks run from 0 to one less than this. So few draws, taken evenly from the chains, are independent."""

_NULL_SIMULATIONS = 50_000


def _quantities(model: Model, hyperparameters: np.ndarray, random_effects: np.ndarray) -> pd.DataFrame:
    """Give what is ranked, by draw. One study's people are not independent, so they count once."""
    table = named_population(model.population, hyperparameters)
    copies = model.population.having(Role.MEDIAN, Role.LOG_CONCENTRATION)
    columns = dict(table.drop(columns=copies).items())
    for p, values in zip(
        model.rule.free, model.population.unconstrained(random_effects).swapaxes(0, 1), strict=True
    ):
        if model.pooling == "pooled":
            columns[p.name] = values[:, 0]
        else:
            columns[f"{p.name} of one person"] = values[:, 0]
            columns[f"mean of {p.link_name}"] = values.mean(axis=1)
            # An error that is symmetric, as a wrong Jacobian's often is, leaves the mean alone.
            columns[f"sd of {p.link_name}"] = values.std(axis=1)
    return pd.DataFrame(columns | {"log-likelihood": log_likelihood(model, random_effects).sum(axis=1)})


@dataclass(frozen=True, eq=False)
class CalibrationExperiment:
    """Simulate from the prior, fit, and rank the truth among the draws."""

    labels: dict[str, Any]
    scenario: Scenario
    sampler: Callable[[Model, np.random.Generator], Posterior]

    def __call__(self, rng: np.random.Generator) -> pd.DataFrame:
        design = Model(self.scenario.spec, self.scenario.task, self.scenario.trials(rng))
        truth = design.draw_prior(rng, 1)
        model = respond(design, design.theta(truth[1][0]), rng)
        posterior = self.sampler(model, rng)
        rows = spaced(len(flat(posterior.random_effects)), RANKS - 1)
        draws = flat(posterior.hyperparameters)[rows], flat(posterior.random_effects)[rows]
        table = _quantities(model, *map(np.concatenate, zip(truth, draws, strict=True)))
        values = table.to_numpy()
        below, tied = (values[1:] < values[0]).sum(axis=0), (values[1:] == values[0]).sum(axis=0)
        ranks = below + rng.integers(tied + 1)
        return pd.DataFrame({"quantity": table.columns, "rank": ranks, "converged": posterior.converged})


def _least_tail(counts: np.ndarray, size: int) -> np.ndarray:
    """Give the least binomial tail probability along the distribution function of counts by rank."""
    share, below = np.arange(1, RANKS)[:, None] / RANKS, np.arange(size + 1)
    tails = np.minimum(binom.cdf(below, size, share), binom.sf(below - 1, size, share))
    return tails[np.arange(RANKS - 1), counts.cumsum(axis=-1)[..., :-1]].min(axis=-1)


@functools.lru_cache(maxsize=8)
def _null(size: int) -> np.ndarray:
    counts = np.random.default_rng(0).multinomial(size, np.full(RANKS, 1 / RANKS), _NULL_SIMULATIONS)
    return _least_tail(counts, size)


def uniformity(ranks: np.ndarray) -> float:
    """Give the p-value of the simultaneous ECDF test (Säilynoja, Bürkner and Vehtari 2022)."""
    statistic = _least_tail(np.bincount(ranks, minlength=RANKS), len(ranks))
    return float((np.sum(_null(len(ranks)) <= statistic) + 1) / (_NULL_SIMULATIONS + 1))


def uniform_band(size: int, level: float) -> np.ndarray:
    """Give the limits that hold the whole ECDF of ``size`` uniform ranks with probability ``level``."""
    tail = np.quantile(_null(size), 1 - level)
    return binom.ppf([[tail], [1 - tail]], size, np.arange(1, RANKS + 1) / RANKS) / size
