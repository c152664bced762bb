"""Weigh the modes of the population's posterior against each other.

A few unusual people can be explained by a wide population that includes them, or be left out of a narrow
one. Chains seldom cross between the two, so where they start must not decide the answer.
"""

import numpy as np

from urnbox.inference.marginal import ModelIntegrand, integrate
from urnbox.inference.mcmc.blocked.state import Draws
from urnbox.inference.parallel import thread_map
from urnbox.inference.posterior.quantities import spaced
from urnbox.models.model import Model

_DRAWS, _PARTS, _NODES = 16, 4, 400  # Each part of the draws has its own nodes, so their errors average out.
_BULK = 0.2  # The share of a chain's draws, at either end, that may overlap another mode's.


def lie_apart(hyperparameters: np.ndarray) -> bool:
    """Tell whether two chains have hardly met. A high R-hat alone may only mean that they are slow."""
    low, high = np.quantile(hyperparameters, [_BULK, 1 - _BULK], axis=1)
    return bool((low.max(axis=0) > high.min(axis=0)).any())


def log_masses(model: Model, draws: Draws, rngs: list[np.random.Generator]) -> np.ndarray:
    """Estimate the log posterior mass around each chain, up to a common constant.

    That is the hyperparameters' mean log density, with the random effects integrated out, plus their entropy.
    The entropy is taken to be that of a Gaussian.
    """
    population = model.population

    def weigh(chain: int) -> float:
        hyperparameters, effects = draws.hyperparameters[chain], draws.random_effects[chain]
        own = {"hyperparameters": hyperparameters, "random_effects": effects}
        integrand = ModelIntegrand(model, np.arange(population.n_participants))
        integrand.learn(own)
        rows = spaced(len(effects), _DRAWS)
        parts = (
            {name: values[part] for name, values in own.items()} for part in np.array_split(rows, _PARTS)
        )
        together = sum(integrate(integrand, part, _NODES, rngs[chain])[0].sum() for part in parts)
        priors = [
            h.prior.log_density(hyperparameters[rows, k]) for k, h in enumerate(population.hyperparameters)
        ]
        spread = np.cov(hyperparameters.T) + 1e-12 * np.eye(len(priors))
        return (together + np.sum(priors)) / _DRAWS + np.linalg.slogdet(spread)[1] / 2

    return np.array(thread_map(weigh, range(len(rngs))))
