"""The sampler's inner loop: a fixed schedule of Metropolis moves, each of which keeps the posterior."""

import math
from typing import NamedTuple

import numpy as np

from urnbox.inference.blocked.guide import Guide, Quadratic, update_guide
from urnbox.inference.blocked.shared_moves import move_carrying_units, move_holding_units
from urnbox.inference.blocked.state import Point, Scratch, Target, copy
from urnbox.inference.blocked.unit_moves import (
    accept_units,
    bimodal,
    propose_declared,
    propose_fresh,
    propose_guided,
    propose_walk,
)
from urnbox.models.jit import kernel
from urnbox.models.population_density import locate

GUIDED, WALK, FRESH, DECLARED, HOLDING, CARRYING = range(6)


class Plan(NamedTuple):
    """The moves on offer, and their order in one sweep. Chains share it."""

    kind: np.ndarray  # by move
    subject: (
        np.ndarray
    )  # by move: the effect or shared parameter that it changes, or a declared move's address
    effects: np.ndarray  # move × effect: those that a declared move takes, padded with -1
    trust: np.ndarray  # by move: how far a carrying move follows the quadratics
    direction: np.ndarray  # shared parameter × shared parameter: where carrying moves go
    quadratic: Quadratic
    schedule: np.ndarray


class Chain(NamedTuple):
    now: Point
    new: Point
    step: np.ndarray  # move × unit; a move of the population uses the first column
    travel: np.ndarray  # move × (tries, the sum of squared jumps), for moves of the population
    guide: Guide
    scratch: Scratch


class Draws(NamedTuple):
    """Link-scale draws, on leading axes of draws or of chains and draws."""

    shared: np.ndarray
    x: np.ndarray
    log_likelihood: np.ndarray  # by unit


@kernel
def advance(
    target: Target, plan: Plan, chain: Chain, thin: int, gain: float, draws: Draws, rng: np.random.Generator
) -> None:
    """Fill ``draws``, with ``thin`` sweeps for each. Step sizes adapt unless ``gain`` is zero."""
    now, new, steps, travel, guide, scratch = chain
    located = False
    for sweep in range(draws.x.shape[0] * thin):
        for move in plan.schedule:
            kind, subject, step = plan.kind[move], plan.subject[move], steps[move]
            if kind >= HOLDING:
                located, jump = False, step[0] * bimodal(rng)
                if kind == HOLDING:
                    moved = move_holding_units(target, subject, jump, now, new, scratch, rng)
                else:
                    direction, trust = plan.direction[subject], plan.trust[move]
                    moved = move_carrying_units(
                        target, direction, jump, plan.quadratic, trust, guide, now, new, scratch, rng
                    )
                travel[move, 0] += 1
                travel[move, 1] += moved * jump**2
                if gain:
                    step[0] *= math.exp(gain * (moved - 0.33))
                continue
            if not located:
                locate(target.density, now.shared, scratch.at)
                update_guide(scratch.at, plan.quadratic, 1.0, guide)
                located = True
            if kind == GUIDED:
                propose_guided(guide, now, new, step, scratch, rng)
            elif kind == WALK:
                propose_walk(guide, subject, now, new, step, scratch, rng)
            elif kind == FRESH:
                propose_fresh(subject, now, new, scratch, rng)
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
