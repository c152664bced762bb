"""The sampler's inner loop: a fixed schedule of moves, each of which keeps the posterior."""

import math
from typing import NamedTuple

import numpy as np

from urnbox.inference.blocked.ensembles import Ensemble, move_over_nodes
from urnbox.inference.blocked.guide import Guide, Quadratic, update_guide
from urnbox.inference.blocked.outline import Outline, propose_outlined
from urnbox.inference.blocked.ridges import Ridges, propose_slide
from urnbox.inference.blocked.shared_moves import (
    move_carrying_units,
    move_holding_units,
    prior_ratio,
    propose_along,
)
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

GUIDED, WALK, LEAP, SLIDE, DECLARED, HOLDING, CARRYING, FOCUS, LAY, OVER_NODES, END = range(11)
"""The kinds of move: five of the units, two of the population, and two of an ensemble.

``FOCUS`` keeps the rest of a sweep's moves of units to the hard ones, and ``END`` ends the sweep.
"""


class Plan(NamedTuple):
    """The moves on offer, and their order. Chains share it."""

    kind: np.ndarray  # by move
    subject: np.ndarray  # by move: its effect or shared parameter, or a declared move's address
    effects: np.ndarray  # move × effect: those that a declared move takes, padded with -1
    guided: np.ndarray  # by move: whether it carries the units, or their nodes, as the quadratics predict
    direction: np.ndarray  # move × shared parameter: where a carrying move goes
    unlogged: np.ndarray  # move × shared parameter: whether it goes straight in exp(parameter)
    typical: np.ndarray  # (centre, spread) × shared parameter, for measuring travel
    frozen: np.ndarray  # by shared parameter: the value that carried nodes take it to have, or NaN
    outline: Outline
    quadratic: Quadratic
    anchor: Guide  # where each unit's own data would put it
    whole: Guide  # fitted to each unit's draws
    core: Guide  # two halves of a mixture, likewise
    tail: Guide
    ridges: Ridges
    schedule: np.ndarray  # moves, to be made over and over


class Chain(NamedTuple):
    now: Point
    new: Point
    step: np.ndarray  # move × unit; a move of the population uses the first column
    heading: np.ndarray  # by move: 1 or -1, the way that a carrying move goes next
    travel: np.ndarray  # move × (tries, the sum of squared jumps), for moves of the population
    clock: np.ndarray  # its place in the schedule
    guide: Guide
    blind_guide: Guide
    ensemble: Ensemble
    scratch: Scratch


class Draws(NamedTuple):
    """Link-scale draws, on leading axes of draws or of chains and draws."""

    shared: np.ndarray
    x: np.ndarray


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
    now, new, steps, heading, travel, clock, guide, blind_guide, ensemble, scratch = chain
    located, focused, sweeps = False, False, 0
    while sweeps < draws.x.shape[0] * thin:
        move = plan.schedule[clock[0]]
        clock[0] = (clock[0] + 1) % plan.schedule.size
        kind, subject, guided, step = plan.kind[move], plan.subject[move], plan.guided[move], steps[move]
        if kind == END:
            if sweeps % thin == thin - 1:
                copy(now.shared, draws.shared[sweeps // thin])
                copy(now.x, draws.x[sweeps // thin])
            focused, sweeps = False, sweeps + 1
        elif kind == FOCUS:
            focused = True
        elif kind >= LAY:
            located, ratio, own = False, 0.0, guide if guided else plan.whole
            copy(now.shared, new.shared)
            if kind == OVER_NODES:
                ratio = propose_outlined(plan.outline, step[0], now, new, scratch, rng)
                ratio += prior_ratio(target, now, new, scratch)
            moved = move_over_nodes(
                target,
                kind == LAY,
                guided,
                ratio,
                plan.frozen,
                plan.quadratic,
                own,
                now,
                new,
                ensemble,
                scratch,
                rng,
            )
            travel[move, 0] += 1
            travel[move, 1] += moved * min(step[0], 1.0) ** 2
            step[0] = min(step[0] * math.exp(gain * (moved - 0.28)), 2.0)
        elif kind >= HOLDING:
            located, jump, before = False, step[0] * bimodal(rng), now.shared[subject]
            if kind == HOLDING:
                moved = move_holding_units(target, subject, jump, now, new, scratch, rng)
            else:
                # Keeping on until refused covers more ground than a random walk.
                jump = abs(jump) * heading[move]
                ratio = propose_along(plan.direction[move], plan.unlogged[move], jump, now, new)
                moved = move_carrying_units(
                    target, ratio, plan.quadratic, 1.0 * guided, guide, now, new, scratch, rng
                )
                heading[move] *= 1 if moved else -1
            after = _rank(plan.typical, subject, now.shared[subject])
            travel[move, 0] += 1
            travel[move, 1] += (after - _rank(plan.typical, subject, before)) ** 2
            step[0] *= math.exp(gain * (moved - (0.35 if kind == HOLDING else 0.5)))
        else:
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
            accept_units(target, focused, now, new, step, gain, scratch, rng)
