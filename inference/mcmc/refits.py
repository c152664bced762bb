"""Refit without one participant, starting from the whole fit's chains and tuning."""

import math
from collections.abc import Iterator

import numpy as np

from urnbox.inference.mcmc.blocked.sampler import BlockedSampler
from urnbox.inference.mcmc.blocked.state import Draws
from urnbox.inference.mcmc.blocked.tuning import learn

_BUDGET = 2500  # Sweeps of one chain, after which no further run starts.
_THIN_LIMITS = 3, 16
_BURN_IN = 7  # In kept draws, each about half of an independent one.


def ever_longer_refits(
    sampler: BlockedSampler, participant: int, count: int, rng: np.random.Generator
) -> Iterator[Draws]:
    """Give ``count`` draws of each chain, and then twice as many each time, tuned by the draws before."""
    blind = BlockedSampler(sampler.model.without(participant), rng)
    blind.steps[:] = sampler.steps
    hyperparameters, effects = zip(*(point[:2] for point in sampler.points), strict=True)
    blind.start(np.array(hyperparameters), np.array(effects)[..., : sampler.people])
    # Her likelihood is now flat. Only the population has to converge, so no one gets further turns.
    quadratic = sampler.tuning.quadratic * (np.arange(sampler.people) != participant)
    tuning = sampler.tuning._replace(quadratic=quadratic, turns=1, slowest=np.arange(0))
    thin = math.ceil(np.clip(sampler.sweeps_per_draw / 2, *_THIN_LIMITS))
    while blind.sweeps < _BUDGET:
        blind.adopt(tuning)
        blind.run(_BURN_IN, thin, gain=0.1)
        yield (draws := blind.run(count, thin))
        tuning, count = learn(blind, draws), 2 * count
