"""The sampler's inner loop: a fixed schedule of moves, each of which leaves the posterior invariant.

docs/sampler.md gives the equations of every move. Those of the hyperparameters are called by address, so that
each is compiled only when a model needs it.
"""

import numpy as np

from urnbox.inference.kernels.jit import call, kernel
from urnbox.inference.kernels.population_density import locate, log_density
from urnbox.inference.mcmc.blocked.guides import follow_all
from urnbox.inference.mcmc.blocked.participant_moves import move_participants
from urnbox.inference.mcmc.blocked.state import (
    OVER_NODES,
    RECORD,
    Chain,
    Draws,
    Plan,
    Target,
    copy,
    update_likelihood,
)


@kernel
def advance(
    target: Target, plan: Plan, chain: Chain, thin: int, gain: float, draws: Draws, rng: np.random.Generator
) -> None:
    """Fill the arrays of draws, with ``thin`` sweeps for each. Steps adapt unless ``gain`` is zero."""
    now, scratch, sweeps = chain.now, chain.scratch, 0
    located = False  # Whether the densities and the first guide are those of the current hyperparameters.
    update_likelihood(target, now, scratch)
    while sweeps < thin * len(draws.random_effects):
        kind = plan.schedule[chain.clock[0] % plan.schedule.size]
        chain.clock[0] += 1
        if not (located or kind in (OVER_NODES, RECORD)):
            locate(target.density, now.hyperparameters, scratch.at)
            log_density(target.density, scratch.at, now.random_effects, now.log_density, scratch.vectors[0])
            follow_all(plan, chain)
            located = True
        if kind < RECORD:
            call(plan.addresses[kind], (target, plan, chain, kind, gain, rng))
            located = False
        elif kind == RECORD:
            row = sweeps // thin
            sweeps += 1
            copy(now.hyperparameters, draws.hyperparameters[row])
            copy(now.random_effects, draws.random_effects[row])
            copy(now.log_likelihood, draws.log_likelihood[row])
            copy(chain.trace, draws.trace[row])
        else:
            move_participants(target, chain, kind, rng)
