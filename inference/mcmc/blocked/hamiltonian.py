"""Move a Gaussian population's hyperparameters, and its typical people, by Hamiltonian Monte Carlo.

``Dynamics`` describes the coordinates of the hyperparameters, and ``carrying.py`` those of the people.
"""

import math

import numpy as np

from urnbox.inference.kernels.jit import inner, subroutine
from urnbox.inference.kernels.population_density import locate, log_prior
from urnbox.inference.mcmc.blocked.carrying import can_return, carry, people_density, pick_up, push, rotate
from urnbox.inference.mcmc.blocked.guides import follow_all
from urnbox.inference.mcmc.blocked.state import FOLLOWING, Chain, Dynamics, Plan, Target, copy

MOST_STEPS = 40  # Of a trajectory.
_ACCEPT = 0.75  # The acceptance rate that warm-up aims for.
_DIVERGED = 200.0  # An error in the energy from which a trajectory does not return.
_POSITION, _MOMENTUM, _FORCE, _SPEED = range(4)  # The rows of ``scratch.hyperparameters``.


@inner
def _potential(target: Target, plan: Plan, chain: Chain, has_moved: bool) -> float:
    """Give minus the log density at the position, and write the force. ``chain.new`` gets that point."""
    dynamics, rows, new = plan.dynamics, chain.scratch.hyperparameters, chain.new
    copy(rows[_POSITION], new.hyperparameters)
    for k in dynamics.sds:
        new.hyperparameters[k] = dynamics.log_unit[k] + math.log(math.sinh(rows[_POSITION, k]))
    total = log_prior(target.density, new.hyperparameters, new.gradient, chain.scratch.vectors[0])
    locate(target.density, new.hyperparameters, chain.scratch.at)
    if has_moved:
        follow_all(plan, chain, FOLLOWING)
        carry(target, chain)
    total += people_density(target, chain)
    copy(new.gradient, rows[_FORCE])
    for k in dynamics.sds:
        tanh = math.tanh(rows[_POSITION, k])
        total -= math.log(tanh)
        rows[_FORCE, k] = (new.gradient[k] - 1) / tanh + tanh
    return -total


@subroutine
def _kick(dynamics: Dynamics, chain: Chain, time: float) -> float:
    """Update the momentum, and give its kinetic energy."""
    rows, energy = chain.scratch.hyperparameters, push(dynamics, chain, time)
    for j in range(rows.shape[1]):
        force = 0.0
        for k in range(j, rows.shape[1]):
            force += dynamics.metric[k, j] * rows[_FORCE, k]
        rows[_MOMENTUM, j] += time * force
        energy += rows[_MOMENTUM, j] * rows[_MOMENTUM, j] / 2
    return energy


@inner
def _drift(dynamics: Dynamics, rows: np.ndarray, time: float) -> None:
    """Move in straight lines, and bounce back wherever an sd reaches 0 (Neal 2011b, section 5.1)."""
    metric = dynamics.metric
    while True:
        for k in range(len(metric)):
            speed = 0.0
            for j in range(k + 1):
                speed += metric[k, j] * rows[_MOMENTUM, j]
            rows[_SPEED, k] = speed
        wall, until = -1, time
        for k in dynamics.sds:
            if rows[_SPEED, k] < 0 and rows[_POSITION, k] + until * rows[_SPEED, k] < 0:
                wall, until = k, -rows[_POSITION, k] / rows[_SPEED, k]
        for k in range(len(metric)):
            rows[_POSITION, k] += until * rows[_SPEED, k]
        if wall < 0:
            return
        time, variance = time - until, 0.0
        for j in range(wall + 1):
            variance += metric[wall, j] * metric[wall, j]
        for j in range(wall + 1):
            rows[_MOMENTUM, j] -= 2 * rows[_SPEED, wall] / variance * metric[wall, j]


@inner
def _trajectory(target: Target, plan: Plan, chain: Chain, rng: np.random.Generator) -> float:
    """Take leapfrog steps from the position, and give the chance of accepting the end."""
    dynamics, step = plan.dynamics, chain.step[0]
    steps = int(min(dynamics.duration / step + rng.random(), MOST_STEPS)) or 1
    # A third of the trajectories have shorter steps, so that a chain can leave a place steeper than the rest.
    time = step * min(1.0, 3 * rng.random()) * (0.8 + 0.4 * rng.random())
    start = energy = 0.0
    for taken in range(steps + 1):
        if taken:
            _kick(dynamics, chain, time / 2)
            _drift(dynamics, chain.scratch.hyperparameters, time)
            rotate(dynamics, chain, time)
        energy = _potential(target, plan, chain, taken > 0)
        energy += _kick(dynamics, chain, time / 2 if taken else 0.0)
        if not taken:
            start = energy
            copy(chain.new.gradient, chain.now.gradient)
        if not abs(energy - start) < _DIVERGED:
            return 0.0
    return math.exp(min(start - energy, 0.0))


def hamiltonian_move(target: Target, plan: Plan, chain: Chain, gain: float, rng: np.random.Generator) -> None:
    """Make one move. The step size adapts at the rate ``gain``."""
    now, new, rows = chain.now, chain.new, chain.scratch.hyperparameters
    copy(now.hyperparameters, rows[_POSITION])
    for k in plan.dynamics.sds:
        rows[_POSITION, k] = math.asinh(math.exp(now.hyperparameters[k] - plan.dynamics.log_unit[k]))
    for k in range(rows.shape[1]):
        rows[_MOMENTUM, k] = rng.standard_normal()
    pick_up(target, plan, chain, rng)
    chance = _trajectory(target, plan, chain, rng)
    chain.step[0] *= math.exp(gain * (chance - _ACCEPT))
    if rng.random() < chance and can_return(plan, chain):
        copy(new.hyperparameters, now.hyperparameters)
        copy(new.random_effects, now.random_effects)
        copy(new.log_likelihood, now.log_likelihood)
        copy(new.gradient, now.gradient)
