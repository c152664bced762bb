"""The sampler's inner loop. Each move leaves the posterior invariant; docs/sampler.md gives the equations."""

import numpy as np

from urnbox.inference.kernels.jit import call, inner, kernel, subroutine
from urnbox.inference.kernels.population_density import locate, log_density
from urnbox.inference.mcmc.blocked.guides import follow_all
from urnbox.inference.mcmc.blocked.participant_moves import move_participants
from urnbox.inference.mcmc.blocked.state import Draws, Group, Point, copy, update_likelihood


@subroutine
def _take_turns(group: Group, hyperparameters: np.ndarray, rng: np.random.Generator) -> None:
    density, now, scratch = group.target.density, group.chain.now, group.chain.scratch
    locate(density, hyperparameters, scratch.at)
    log_density(density, scratch.at, now.random_effects, now.log_density, scratch.vectors[0])
    for g in range(len(group.plan.quadratic)):
        follow_all(group.plan, group.chain, g)
    for kind in group.plan.participant_moves:
        move_participants(group.target, group.chain, kind, rng)


@inner
def _copy_person(source: Point, i: int, destination: Point, j: int) -> None:
    destination.log_likelihood[j] = source.log_likelihood[i]
    for d in range(len(source.random_effects)):
        destination.random_effects[d, j] = source.random_effects[d, i]


@kernel
def advance(
    everyone: Group, slowest: Group, thin: int, gain: float, draws: Draws, rng: np.random.Generator
) -> None:
    """Fill the arrays of draws, with ``thin`` sweeps for each. The step size adapts unless ``gain`` is zero.

    A sweep moves the slowest participants, and then all of them before each move of the population. Those
    moves are called by their addresses, so that only the kinds that a fit needs are compiled.
    """
    now = everyone.chain.now
    update_likelihood(everyone.target, now, everyone.chain.scratch)
    for sweep in range(thin * len(draws.random_effects)):
        if slowest.who.size:
            for k in range(slowest.who.size):
                _copy_person(now, slowest.who[k], slowest.chain.now, k)
            _take_turns(slowest, now.hyperparameters, rng)
            for k in range(slowest.who.size):
                _copy_person(slowest.chain.now, k, now, slowest.who[k])
        for move in everyone.plan.population_moves:
            _take_turns(everyone, now.hyperparameters, rng)
            if move:
                call(move, (everyone.target, everyone.plan, everyone.chain, gain, rng))
        copy(now.hyperparameters, draws.hyperparameters[sweep // thin])
        copy(now.random_effects, draws.random_effects[sweep // thin])
        copy(now.gradient, draws.gradient[sweep // thin])
