"""Move all hyperparameters by Hamiltonian Monte Carlo: over fixed nodes, or carrying the participants.

Trajectories run in the straightened hyperparameters, asinh((value − shift)/scale).
"""

import math

import numpy as np

from urnbox.inference.kernels.jit import inner, subroutine
from urnbox.inference.kernels.population_density import locate, log_prior
from urnbox.inference.mcmc.blocked.carrying import carry, pick_up
from urnbox.inference.mcmc.blocked.nodes import pick_nodes, place_nodes, shift_lattices, weigh_nodes
from urnbox.inference.mcmc.blocked.state import CARRYING, LAY_NODES, OVER_NODES, Chain, Plan, Target, copy

_ACCEPT = 0.8  # The acceptance rate that warm-up aims for.
_DURATION, _MOST_STEPS = 2.7, 16  # Of a trajectory.
_POSITION, _MOMENTUM, _FORCE, _GRADIENT = range(4)  # The rows of ``scratch.hyperparameters``.


@subroutine
def _potential(target: Target, plan: Plan, chain: Chain, kind: int) -> float:
    """Give minus the log density at the position, and write the force. ``chain.new`` gets that point."""
    rows, values = chain.scratch.hyperparameters, chain.new.hyperparameters
    shift, scale = plan.straightening[0], plan.straightening[1]
    for k in range(values.size):
        values[k] = shift[k] + scale[k] * math.sinh(rows[_POSITION, k])
    total = log_prior(target.density, values, rows[_GRADIENT], chain.scratch.vectors[0])
    locate(target.density, values, chain.scratch.at)
    if kind == OVER_NODES:
        total += weigh_nodes(target, plan.fixed, chain, rows[_GRADIENT])
    else:
        total += carry(target, plan, chain, rows[_GRADIENT])
    for k in range(values.size):
        sinh = (values[k] - shift[k]) / scale[k]
        cosh = math.sqrt(1 + sinh * sinh)
        total += math.log(cosh)
        rows[_FORCE, k] = rows[_GRADIENT, k] * scale[k] * cosh + sinh / cosh
    return -total


@inner
def _kick(metric: np.ndarray, rows: np.ndarray, time: float) -> float:
    """Update the momentum, and give its kinetic energy."""
    energy = 0.0
    for j in range(len(metric)):
        for k in range(len(metric)):
            rows[_MOMENTUM, j] += time * metric[k, j] * rows[_FORCE, k]
        energy += rows[_MOMENTUM, j] * rows[_MOMENTUM, j] / 2
    return energy


@inner
def _trajectory(target: Target, plan: Plan, chain: Chain, kind: int, rng: np.random.Generator) -> float:
    """Take leapfrog steps from the current hyperparameters, and give the chance of accepting the end."""
    now, metric, rows = chain.now.hyperparameters, plan.metric[kind], chain.scratch.hyperparameters
    for k in range(now.size):
        rows[_POSITION, k] = math.asinh((now[k] - plan.straightening[0, k]) / plan.straightening[1, k])
    start = _potential(target, plan, chain, kind)
    if kind == OVER_NODES:
        pick_nodes(plan.fixed, chain, rng)  # These weights are at hand, and this stands after a rejection.
    for k in range(now.size):
        rows[_MOMENTUM, k] = rng.standard_normal()
        start += rows[_MOMENTUM, k] * rows[_MOMENTUM, k] / 2
        chain.trace[kind, 0, k], chain.trace[kind, 1, k] = now[k], rows[_GRADIENT, k]
    # A third of the trajectories have shorter steps, so that a chain can leave a place steeper than the rest.
    time, error = chain.step[kind] * min(1.0, 3 * rng.random()) * (0.8 + 0.4 * rng.random()), 0.0
    for _ in range(int(min(_DURATION / chain.step[kind] + rng.random(), _MOST_STEPS)) or 1):
        _kick(metric, rows, time / 2)
        for k in range(now.size):
            for j in range(now.size):
                rows[_POSITION, k] += time * metric[k, j] * rows[_MOMENTUM, j]
        error = _potential(target, plan, chain, kind) - start
        error += _kick(metric, rows, time / 2)
        if not abs(error) < math.inf:
            return 0.0
    return math.exp(-max(error, 0.0))


def hamiltonian_move(
    target: Target, plan: Plan, chain: Chain, kind: int, gain: float, rng: np.random.Generator
) -> None:
    """Lay the fixed nodes, or make one of the two moves. The step size adapts at the rate ``gain``."""
    if kind == LAY_NODES:
        shift_lattices(plan.fixed, chain, rng)
        place_nodes(target, plan.fixed, chain)
        return
    if kind == CARRYING:
        pick_up(target, chain, rng)
    chance = _trajectory(target, plan, chain, kind, rng)
    chain.step[kind] *= math.exp(gain * (chance - _ACCEPT))
    if rng.random() < chance:
        copy(chain.new.hyperparameters, chain.now.hyperparameters)
        if kind == CARRYING:
            copy(chain.new.random_effects, chain.now.random_effects)
            copy(chain.new.log_likelihood, chain.now.log_likelihood)
        else:
            pick_nodes(plan.fixed, chain, rng)
