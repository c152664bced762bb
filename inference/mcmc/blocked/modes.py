"""Weigh the modes of the population's posterior against each other.

A few unusual people can be explained by a wide population that includes them, or left unexplained by a
narrow one. Chains seldom cross between the two, so where they start must not decide the answer.
"""

import numpy as np

from urnbox.inference.marginal import Marginal
from urnbox.inference.mcmc.blocked.sweep import Draws
from urnbox.inference.parallel import thread_map
from urnbox.inference.scoring.psis import log_sum_exp
from urnbox.models.model import Model

_REPEATS = 2  # Estimates of each participant's integral. Their sum is off by one factor for all chains.


def log_masses(model: Model, draws: Draws, rngs: list[np.random.Generator]) -> np.ndarray:
    """Estimate the log posterior mass around each chain, up to a common constant.

    This is Laplace's approximation: the hyperparameters' density at the chain's median, with the random
    effects integrated out, times the square root of the determinant of their covariance.
    """
    population = model.population
    participant = population.participant_of_cell[model.trials.cell]
    rows = [(i, np.flatnonzero(participant == i)) for i in np.unique(participant)]

    def weigh(chain: int) -> float:
        hyperparameters, random_effects = draws.hyperparameters[chain], draws.random_effects[chain]
        centre, unpaired = np.median(hyperparameters, axis=0), np.empty((0, random_effects.shape[1]))
        total = sum(
            float(h.prior.log_density(value))
            for h, value in zip(population.hyperparameters, centre, strict=True)
        )
        for i, own in rows:
            marginal = Marginal(model, i, own, np.ones(own.size), random_effects[:, :, i])
            estimates = [
                marginal.integrate(centre[None], unpaired, rngs[chain])[0, 0] for _ in range(_REPEATS)
            ]
            total += float(log_sum_exp(np.array(estimates)))
        return total + np.linalg.slogdet(np.cov(hyperparameters.T) + 1e-12 * np.eye(centre.size))[1] / 2

    return np.array(thread_map(weigh, range(len(rngs))))
