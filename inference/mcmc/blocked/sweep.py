"""The sampler's inner loop: a fixed schedule of moves, each of which keeps the posterior."""

import math
from typing import NamedTuple

import numpy as np

from urnbox.inference.kernels.jit import inline, kernel
from urnbox.inference.kernels.population_density import locate
from urnbox.inference.mcmc.blocked.ensembles import Ensemble, move_over_nodes
from urnbox.inference.mcmc.blocked.guide import Guide, Quadratic, update_guide
from urnbox.inference.mcmc.blocked.hyperparameter_moves import (
    centred_update,
    non_centred_update,
    prior_ratio,
    propose_along,
)
from urnbox.inference.mcmc.blocked.mixture_proposal import MixtureProposal, propose_from_mixture
from urnbox.inference.mcmc.blocked.participant_moves import (
    accept_participants,
    bimodal,
    propose_declared,
    propose_guided,
    propose_independent,
    propose_walk,
)
from urnbox.inference.mcmc.blocked.ridges import Ridges, propose_slide
from urnbox.inference.mcmc.blocked.state import Point, Scratch, Target, copy

GUIDED, WALK, INDEPENDENCE, SLIDE, DECLARED, CENTRED, NON_CENTRED, FOCUS, LAY, OVER_NODES, END = range(11)
"""The kinds of move: five of the participants, two of the population, and two of an ensemble.

``FOCUS`` keeps the rest of a sweep's moves of participants to the hard ones, and ``END`` ends the sweep.
"""


class Plan(NamedTuple):
    """The moves on offer, and their order. Chains share it."""

    kind: np.ndarray  # by move
    subject: np.ndarray  # by move: its effect or hyperparameter, or a declared move's address
    effects: np.ndarray  # move × effect: those that a declared move takes, padded with -1
    guided: (
        np.ndarray
    )  # by move: whether it carries the participants, or their nodes, as the quadratics predict
    direction: np.ndarray  # move × hyperparameter: where a carrying move goes
    unlogged: np.ndarray  # move × hyperparameter: whether it goes straight in exp(parameter)
    typical: np.ndarray  # (centre, spread) × hyperparameter, for measuring travel
    frozen: np.ndarray  # by hyperparameter: the value that carried nodes take it to have, or NaN
    mixture: MixtureProposal
    quadratic: Quadratic
    anchor: Guide  # where each participant's own data would put it
    whole: Guide  # fitted to each participant's draws
    core: Guide  # two halves of a mixture, likewise
    tail: Guide
    ridges: Ridges
    schedule: np.ndarray  # moves, to be made over and over


class Chain(NamedTuple):
    now: Point
    new: Point
    step: np.ndarray  # move × participant; a move of the population uses the first column
    heading: np.ndarray  # by move: 1 or -1, the way that a carrying move goes next
    squared_jumps: np.ndarray  # move × (tries, the sum of squared jumps), for moves of the population
    clock: np.ndarray  # its place in the schedule
    guide: Guide
    blind_guide: Guide
    ensemble: Ensemble
    scratch: Scratch


class Draws(NamedTuple):
    """Link-scale draws, on leading axes of draws or of chains and draws."""

    hyperparameters: np.ndarray
    random_effects: np.ndarray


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
    now, new, steps, heading, squared_jumps, clock, guide, blind_guide, ensemble, scratch = chain
    located, focused, sweeps = False, False, 0
    while sweeps < draws.random_effects.shape[0] * thin:
        move = plan.schedule[clock[0]]
        clock[0] = (clock[0] + 1) % plan.schedule.size
        kind, subject, guided, step = plan.kind[move], plan.subject[move], plan.guided[move], steps[move]
        if kind == END:
            if sweeps % thin == thin - 1:
                copy(now.hyperparameters, draws.hyperparameters[sweeps // thin])
                copy(now.random_effects, draws.random_effects[sweeps // thin])
            focused, sweeps = False, sweeps + 1
        elif kind == FOCUS:
            focused = True
        elif kind >= LAY:
            located, ratio, own = False, 0.0, guide if guided else plan.whole
            copy(now.hyperparameters, new.hyperparameters)
            if kind == OVER_NODES:
                ratio = propose_from_mixture(plan.mixture, step[0], now, new, scratch, rng)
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
            squared_jumps[move, 0] += 1
            squared_jumps[move, 1] += moved * min(step[0], 1.0) ** 2
            step[0] = min(step[0] * math.exp(gain * (moved - 0.28)), 2.0)
        elif kind >= CENTRED:
            located, jump, before = False, step[0] * bimodal(rng), now.hyperparameters[subject]
            if kind == CENTRED:
                moved = centred_update(target, subject, jump, now, new, scratch, rng)
            else:
                # Keeping on until refused covers more ground than a random walk.
                jump = abs(jump) * heading[move]
                ratio = propose_along(plan.direction[move], plan.unlogged[move], jump, now, new)
                moved = non_centred_update(
                    target, ratio, plan.quadratic, 1.0 * guided, guide, now, new, scratch, rng
                )
                heading[move] *= 1 if moved else -1
            after = _rank(plan.typical, subject, now.hyperparameters[subject])
            squared_jumps[move, 0] += 1
            squared_jumps[move, 1] += (after - _rank(plan.typical, subject, before)) ** 2
            step[0] *= math.exp(gain * (moved - (0.35 if kind == CENTRED else 0.5)))
        else:
            if not located:
                locate(target.density, now.hyperparameters, scratch.at)
                update_guide(scratch.at, plan.quadratic, 1.0, guide)
                located = True
            if kind == GUIDED:
                propose_guided(guide, now, new, step, scratch, rng)
            elif kind == WALK:
                propose_walk(guide, subject, now, new, step, scratch, rng)
            elif kind == SLIDE:
                propose_slide(plan.ridges, guide, subject, now, new, step, scratch, rng)
            elif kind == INDEPENDENCE:
                update_guide(scratch.at, plan.quadratic, 0.0, blind_guide)
                propose_independent(
                    (guide, blind_guide, plan.anchor, plan.core, plan.tail), now, new, scratch, rng
                )
            else:
                count = 0
                for effect in plan.effects[move]:
                    count += effect >= 0
                propose_declared(subject, plan.effects[move, :count], now, new, step, scratch, rng)
            accept_participants(target, focused, now, new, step, gain, scratch, rng)
