"""The sampler's inner loop: a fixed schedule of Metropolis moves, each of which keeps the posterior."""

import math
from typing import NamedTuple

import numpy as np

from urnbox.inference.blocked.guide import Guide, Quadratic, update_guide
from urnbox.inference.blocked.ridges import Ridges, propose_slide
from urnbox.inference.blocked.shared_moves import move_carrying_units, move_holding_units, propose_along
from urnbox.inference.blocked.state import Point, Scratch, Target, copy
from urnbox.inference.blocked.unit_moves import (
    accept_units,
    bimodal,
    propose_declared,
    propose_guided,
    propose_leap,
    propose_walk,
)
from urnbox.models.jit import inline, kernel
from urnbox.models.population_density import locate

GUIDED, WALK, LEAP, SLIDE, DECLARED, HOLDING, CARRYING = range(7)
ROUNDS = 16
"""The sweeps that one pass through the schedule takes, so that a move can come less than once a sweep."""


class Plan(NamedTuple):
    """The moves on offer, and their order. Chains share it."""

    kind: np.ndarray  # by move
    subject: np.ndarray  # by move: its effect or shared parameter, or a declared move's address
    effects: np.ndarray  # move × effect: those that a declared move takes, padded with -1
    trust: np.ndarray  # by move: how far a carrying move follows the quadratics
    direction: np.ndarray  # move × shared parameter: where a carrying move goes
    unlogged: np.ndarray  # move × shared parameter: whether it goes straight in exp(parameter)
    typical: np.ndarray  # (centre, spread) × shared parameter, for measuring travel
    quadratic: Quadratic
    anchor: Guide  # where each unit's own data would put it
    core: Guide  # two halves of a mixture, fitted to each unit's draws
    tail: Guide
    ridges: Ridges
    schedule: np.ndarray


class Chain(NamedTuple):
    now: Point
    new: Point
    step: np.ndarray  # move × unit; a move of the population uses the first column
    heading: np.ndarray  # by move: 1 or -1, the way that a carrying move goes next
    travel: np.ndarray  # move × (tries, the sum of squared jumps), for moves of the population
    clock: np.ndarray  # the sweeps made
    guide: Guide
    blind_guide: Guide
    scratch: Scratch


class Draws(NamedTuple):
    """Link-scale draws, on leading axes of draws or of chains and draws."""

    shared: np.ndarray
    x: np.ndarray
    log_likelihood: np.ndarray  # by unit


@inline
def _rank(typical: np.ndarray, k: int, value: float) -> float:
    """Squash a value roughly to its rank, so that wandering in a long tail does not count as mixing."""
    z = (value - typical[0, k]) / typical[1, k]
    return z / math.sqrt(3 + z * z)


@kernel
def advance(
    target: Target, plan: Plan, chain: Chain, thin: int, gain: float, draws: Draws, rng: np.random.Generator
) -> None:
    """Fill ``draws``, with ``thin`` sweeps for each. Step sizes adapt unless ``gain`` is zero."""
    now, new, steps, heading, travel, clock, guide, blind_guide, scratch = chain
    located = False
    for sweep in range(draws.x.shape[0] * thin):
        part, size = clock[0] % ROUNDS, plan.schedule.size
        clock[0] += 1
        for move in plan.schedule[part * size // ROUNDS : (part + 1) * size // ROUNDS]:
            kind, subject, step = plan.kind[move], plan.subject[move], steps[move]
            if kind >= HOLDING:
                located, jump, before = False, step[0] * bimodal(rng), now.shared[subject]
                if kind == HOLDING:
                    moved = move_holding_units(target, subject, jump, now, new, scratch, rng)
                else:
                    # Keeping on until refused covers more ground than a random walk.
                    jump = abs(jump) * heading[move]
                    ratio = propose_along(plan.direction[move], plan.unlogged[move], jump, now, new)
                    moved = move_carrying_units(
                        target, ratio, plan.quadratic, plan.trust[move], guide, now, new, scratch, rng
                    )
                    heading[move] *= 1 if moved else -1
                if gain:
                    after = _rank(plan.typical, subject, now.shared[subject])
                    travel[move, 0] += 1
                    travel[move, 1] += (after - _rank(plan.typical, subject, before)) ** 2
                    step[0] *= math.exp(gain * (moved - (0.35 if kind == HOLDING else 0.5)))
                continue
            if not located:
                locate(target.density, now.shared, scratch.at)
                update_guide(scratch.at, plan.quadratic, 1.0, guide)
                located = True
            if kind == GUIDED:
                propose_guided(guide, now, new, step, scratch, rng)
            elif kind == WALK:
                propose_walk(guide, subject, now, new, step, scratch, rng)
            elif kind == SLIDE:
                propose_slide(plan.ridges, guide, subject, now, new, step, scratch, rng)
            elif kind == LEAP:
                update_guide(scratch.at, plan.quadratic, 0.0, blind_guide)
                propose_leap((guide, blind_guide, plan.anchor, plan.core, plan.tail), now, new, scratch, rng)
            else:
                count = 0
                for effect in plan.effects[move]:
                    count += effect >= 0
                propose_declared(subject, plan.effects[move, :count], now, new, step, scratch, rng)
            accept_units(target, now, new, step, gain, scratch, rng)
        if sweep % thin == thin - 1:
            copy(now.shared, draws.shared[sweep // thin])
            copy(now.x, draws.x[sweep // thin])
            copy(now.log_likelihood, draws.log_likelihood[sweep // thin])
