"""What a fit says of each of its participants, besides her parameters."""

import numpy as np

from urnbox.inference.importance import Students
from urnbox.inference.marginal import ModelIntegrand
from urnbox.inference.mcmc.sampling import Posterior
from urnbox.inference.parallel import stream, thread_map
from urnbox.inference.posterior.quantities import flat, spaced
from urnbox.models.model import Model
from urnbox.models.populations.gaussian import Gaussian
from urnbox.models.populations.regression import Regression

_NODES_PER_EFFECT, _DRAWS, _PEOPLE_AT_ONCE = 1500, 1000, 16


def p_atypical(model: Model, posterior: Posterior) -> np.ndarray | None:
    """Give each participant's probability of being atypical, or None if the population has no such class."""
    population = model.population
    if not (isinstance(population, Gaussian) and population.atypical):
        return None
    return population.p_atypical(flat(posterior.hyperparameters), flat(posterior.random_effects)).mean(axis=0)


def without_predictors(model: Model, posterior: Posterior, seed: int) -> np.ndarray:
    """Give draw × effect × participant, under one population for everyone that knows none of her predictors.

    That population has the fitted one's mean and covariance over the whole study. So each person is shrunk
    towards the same place, and a test of these estimates does not count the fitted effects twice.
    """
    population, draws = model.population, flat(posterior.random_effects)
    if not isinstance(population, Regression):
        return draws
    hyperparameters = flat(posterior.hyperparameters)
    blind = {
        "hyperparameters": population.ignoring_predictors(hyperparameters[spaced(len(draws), 200)])[None]
    }

    def resample(who: np.ndarray) -> np.ndarray:
        rng, like_her = stream(seed, "without predictors", who[0]), Students(draws[..., who])
        count = _NODES_PER_EFFECT * draws.shape[1] // 2
        drawn = population.draw(blind["hyperparameters"].repeat(count, axis=0), who, rng)
        nodes = np.concatenate([drawn.swapaxes(0, 1)[None], like_her.draw(1, count, rng)], axis=2)
        terms = ModelIntegrand(model, who)(blind, nodes)
        log_weights = (
            terms.others + terms.together - np.logaddexp(terms.others, like_her.log_density(nodes))
        )[0]
        below = np.exp(log_weights - log_weights.max(axis=0)).cumsum(axis=0)
        shares = (np.arange(_DRAWS) + 0.5) / _DRAWS
        picked = np.array([np.searchsorted(own, shares * own[-1]) for own in below.T]).T
        return np.take_along_axis(nodes[0].swapaxes(0, 1), picked[:, None], axis=0)

    count = population.n_participants
    return np.dstack(thread_map(resample, np.array_split(np.arange(count), -(-count // _PEOPLE_AT_ONCE))))
