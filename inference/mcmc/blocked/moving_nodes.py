"""Propose all hyperparameters at once, and judge them over nodes that follow them.

Such nodes integrate a participant out even in a funnel. They have no cheap gradient, so the proposal comes
from guides that were fitted to the posterior. That works for up to about eight hyperparameters.
"""

import math

import numpy as np

from urnbox.inference.kernels.jit import inner
from urnbox.inference.kernels.lanes import in_lanes
from urnbox.inference.kernels.population_density import locate, log_prior
from urnbox.inference.mcmc.blocked.guides import follow_all, propose
from urnbox.inference.mcmc.blocked.nodes import pick_nodes, place_nodes, shift_lattices, weigh_nodes
from urnbox.inference.mcmc.blocked.state import JUMP, SWAP, WALK, Chain, Plan, Target, copy

_TRIES = JUMP, JUMP, SWAP, JUMP, WALK  # On one shift of the lattices.


@inner
def _propose(plan: Plan, chain: Chain, kind: int, rng: np.random.Generator) -> float:
    """Write ``chain.new.hyperparameters``, and give the proposal's part of the log acceptance ratio."""
    now, new, spare = chain.now.hyperparameters, chain.new.hyperparameters, chain.scratch.proposal
    shift, scale, ratio = plan.straightening[0], plan.straightening[1], 0.0
    before, after = chain.scratch.straight[0], chain.scratch.straight[1]
    for k in range(now.size):
        in_lanes(before)[k, 0] = math.asinh((now[k] - shift[k]) / scale[k])
    in_lanes(spare)[0, 0] = propose(plan.guides, kind, 0, in_lanes(before), in_lanes(after), spare, rng)
    for k in range(now.size):
        new[k] = shift[k] + scale[k] * math.sinh(after[k, 0])
        ratio += math.log(math.cosh(after[k, 0]) / math.cosh(before[k, 0]))
    return ratio + spare[0, 0]


def move_with_nodes(
    target: Target, plan: Plan, chain: Chain, kind: int, gain: float, rng: np.random.Generator
) -> None:
    """Lay nodes through the current values, and try several proposals. There is no step size to adapt."""
    now, new, scratch = chain.now.hyperparameters, chain.new.hyperparameters, chain.scratch
    shift_lattices(plan.moving, chain, rng)
    copy(now, new)
    current = ratio = 0.0
    for attempt in range(1 + len(_TRIES)):
        if attempt:
            ratio = _propose(plan, chain, _TRIES[attempt - 1], rng)
        locate(target.density, new, scratch.at)
        follow_all(plan, chain)
        place_nodes(target, plan.moving, chain)
        score = log_prior(target.density, new, scratch.hyperparameters[1], scratch.vectors[0])
        score += weigh_nodes(target, plan.moving, chain, now[:0])
        if not attempt or math.log(rng.random()) < score - current + ratio < math.inf:
            current = score
            copy(new, now)
            pick_nodes(plan.moving, chain, rng)
