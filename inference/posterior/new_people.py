"""A new person's posterior under a population that has been fitted, and her place in that population.

Her prior is the population averaged over the draws of its hyperparameters, so her posterior is the one that
a refit with her in it would give. It is found by adaptive multiple importance sampling (Cornuet et al. 2012):
the first nodes come from that prior, each further round from a Student t around the weighted nodes so far,
and every node is weighted by the mixture of all rounds.
"""

from typing import Any, NamedTuple

import numpy as np

from urnbox.inference.kernels.likelihood import TrialLikelihood
from urnbox.inference.scoring.psis import log_sum_exp
from urnbox.models.model import Model
from urnbox.models.populations.gaussian import Gaussian

POPULATIONS = 1000
"""How many draws of the hyperparameters are used."""
_NODES, _MOST_ROUNDS, _TAILS = 2000, 12, 4
_WANTED_ESS = 1500
_LEAST_ESS_TO_ADAPT = 100
_DRAWS, _PEERS = 2000, 1000


class NewPerson(NamedTuple):
    """Draws as draw × free parameter × cell."""

    cells: np.ndarray
    unconstrained: np.ndarray
    share_below: np.ndarray  # of the typical people with her predictors
    p_atypical: float
    ess: float


def _normalised(log_weights: np.ndarray) -> np.ndarray:
    weights = np.exp(log_weights - log_weights.max())
    return weights / weights.sum()


def _ess(log_weights: np.ndarray) -> float:
    return float(1 / np.square(_normalised(log_weights)).sum())


def _proposal(nodes: np.ndarray, log_weights: np.ndarray) -> Any:
    """While few nodes carry all the weight, flatten it, so that the proposal does not shrink onto them."""
    from scipy.optimize import brentq
    from scipy.stats import multivariate_t

    power = 1.0
    if _ess(log_weights) < _LEAST_ESS_TO_ADAPT:
        power = np.exp(brentq(lambda x: _ess(np.exp(x) * log_weights) - _LEAST_ESS_TO_ADAPT, -500, 0))
    weights = _normalised(power * log_weights)
    spread = np.atleast_2d(np.cov(nodes.T, aweights=weights))
    return multivariate_t(weights @ nodes, spread + 1e-8 * np.diag(spread.diagonal() + 1e-8), _TAILS)


def score_person(
    model: Model, participant: int, hyperparameters: np.ndarray, rng: np.random.Generator
) -> NewPerson:
    """``model`` is bound to the new trials, and ``hyperparameters`` are draws from the earlier fit."""
    population, size = model.population, len(model.population.effects)
    likelihood = TrialLikelihood(model, model.participant == participant)
    cells = likelihood.cells

    def in_cells(nodes: np.ndarray) -> np.ndarray:
        return population.unconstrained(nodes[:, :, None], cells, np.zeros_like(cells))

    def by_population(nodes: np.ndarray) -> np.ndarray:
        # Far-out nodes can overflow a rule or a density. They carry no weight.
        return np.fmax(
            population.log_density(hyperparameters, nodes.T[None, ..., None], [participant]), -1e200
        )[..., 0]

    def stacked(effects: np.ndarray) -> np.ndarray:
        return effects.swapaxes(1, 2).reshape(-1, size)

    fresh = stacked(
        population.draw(hyperparameters, np.full(-(-_NODES // len(hyperparameters)), participant), rng)
    )
    nodes, log_prior, log_likelihood = np.empty((0, size)), np.empty(0), np.empty(0)
    per_round = len(fresh)
    proposals: list[Any] = []
    for _ in range(_MOST_ROUNDS):
        nodes = np.concatenate([nodes, fresh])
        log_prior = np.append(log_prior, log_sum_exp(by_population(fresh), 0) - np.log(len(hyperparameters)))
        log_likelihood = np.append(log_likelihood, np.fmax(likelihood(in_cells(fresh)).sum(axis=1), -1e200))
        log_mixture = log_sum_exp(np.array([log_prior, *(q.logpdf(nodes) for q in proposals)]), 0)
        log_weights = log_likelihood + log_prior - log_mixture
        if _ess(log_weights) >= _WANTED_ESS:
            break
        proposals.append(_proposal(nodes, log_weights))
        fresh = proposals[-1].rvs(per_round, rng).reshape(per_round, size)

    evenly = (np.arange(_DRAWS) + rng.random()) / _DRAWS
    drawn = nodes[np.searchsorted(np.cumsum(_normalised(log_weights))[:-1], evenly)]
    # Each draw of her effects goes with a draw of the population, given those effects.
    own = (by_population(drawn) + rng.gumbel(size=(len(hyperparameters), _DRAWS))).argmax(axis=0)
    values = in_cells(drawn)
    peers = stacked(population.draw_typical(hyperparameters, np.full(_PEERS, participant), rng))
    others = in_cells(peers).reshape(len(hyperparameters), _PEERS, *values.shape[1:])
    below = np.array([(others[s] < value).mean(axis=0) for s, value in zip(own, values, strict=True)])
    atypical = population.p_atypical(hyperparameters[own], drawn[..., None], [participant])
    return NewPerson(cells, values, below, float(atypical.mean()), _ess(log_weights))


def carried_over(
    model: Model,
    new: Model,
    hyperparameters: np.ndarray,
    random_effects: np.ndarray,
    rng: np.random.Generator,
) -> np.ndarray:
    """Give one draw's effects for the people of ``new``: a fitted person's own, or else the population's."""
    if model.pooling == "pooled":
        return random_effects
    effects = new.population.draw(hyperparameters[None], np.arange(len(new.participants)), rng)[0]
    residuals, means = random_effects, np.zeros_like(effects)
    if isinstance(model.population, Gaussian) and isinstance(new.population, Gaussian):
        # Her predictors may have other values now, and she keeps her distance from what they predict.
        residuals = random_effects - model.population.moments(hyperparameters[None], slice(None))[0][0]
        means = new.population.moments(hyperparameters[None], slice(None))[0][0]
    fitted = {name: k for k, name in enumerate(model.participants)}
    for k, name in enumerate(new.participants):
        if name in fitted:
            effects[:, k] = means[:, k] + residuals[:, fitted[name]]
    return effects
