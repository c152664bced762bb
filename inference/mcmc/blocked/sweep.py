"""The sampler's inner loop: a fixed schedule of moves, each of which leaves the posterior invariant.

docs/sampler.md gives the equations of every move.
"""

import math
from typing import NamedTuple

import numpy as np

from urnbox.inference.kernels.arrays import Cube, FlagMatrix, Flags, IndexMatrix, Indices, Matrix, Vector
from urnbox.inference.kernels.jit import address, call, inline, inner, kernel, subroutine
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
from urnbox.inference.mcmc.blocked.ridges import Ridges
from urnbox.inference.mcmc.blocked.state import Point, Scratch, Target, copy, evaluate

# The kinds of move. Their numbers only tell them apart.
GUIDED, WALK, INDEPENDENCE, SLIDE, DECLARED = PARTICIPANT_MOVES = 0, 1, 2, 3, 4
"""Each updates all participants' random effects, given the hyperparameters."""
CENTRED, NON_CENTRED = HYPERPARAMETER_MOVES = 5, 6
"""Each is aimed at one hyperparameter."""
LAY_NODES, OVER_NODES = NODE_MOVES = 7, 8
"""The first lays nodes through the current random effects. The second proposes all hyperparameters, and is
valid only if no other kind of move has been made since the nodes were laid with the same ``guided``."""
LAGGARDS, END = MARKERS = 9, 10
"""The first gives the laggards their turn, and the second ends a sweep."""

# The acceptance rates towards which warm-up adapts the step sizes.
_ACCEPT_OVER_NODES, _ACCEPT_CENTRED, _ACCEPT_NON_CENTRED = 0.28, 0.35, 0.5
_LONGEST_STEP_OVER_NODES = 2.0
"""From 1 on, a step is an independent draw. The margin keeps a few rejections from shortening it."""


class Plan(NamedTuple):
    """The moves on offer, and their order. Chains share it."""

    kind: Indices  # by move
    subject: Indices  # by move: its effect or hyperparameter, or a declared move's address
    effects: IndexMatrix  # move × effect: those that a declared move takes, padded with -1
    guided: Flags  # by move: whether participants or nodes follow guides that use the quadratics
    direction: Matrix  # move × hyperparameter: the direction of a non-centred update
    exponentiated: FlagMatrix  # move × hyperparameter: whether that is straight in exp(hyperparameter)
    typical: Matrix  # (centre, spread) × hyperparameter, for measuring jump distances
    frozen: Vector  # by hyperparameter: the value at which moving nodes' guides fix it, or NaN
    mixture: MixtureProposal
    quadratic: Quadratic
    anchor: Guide  # fitted to each participant's draws under a wide population: where her own data point
    whole: Guide  # fitted to each participant's draws
    core: Guide  # with ``tail``, a mixture of two fitted to the same draws
    tail: Guide
    ridges: Ridges
    schedule: Indices  # moves, to be made over and over
    node_moves: int  # the address of their code, if the schedule may have any


class Chain(NamedTuple):
    """One chain's state and step sizes."""

    now: Point
    new: Point  # the proposal
    step: Matrix  # move × participant; a move of the population uses the first column
    heading: Vector  # by move: 1 or -1, the sign of a non-centred update's next step
    squared_jumps: Matrix  # move × (tries, the sum of squared jumps), for moves of the population
    clock: Indices  # its place in the schedule
    guide: Guide  # from the population and the quadratics
    population_guide: Guide  # from the population alone
    ensemble: Ensemble
    scratch: Scratch


class Laggards(NamedTuple):
    """The participants who get extra moves, as a study of their own (``laggards.py``)."""

    who: Indices
    target: Target
    plan: Plan
    chain: Chain


class Draws(NamedTuple):
    """Link-scale draws, on leading axes of draws or of chains and draws."""

    hyperparameters: np.ndarray
    random_effects: np.ndarray


@inline
def _rank(typical: np.ndarray, k: int, value: float) -> float:
    """Squash a value roughly to its rank, so that wandering in a long tail does not count as mixing."""
    z = (value - typical[0, k]) / typical[1, k]
    return z / math.sqrt(3 + z * z)


def _node_moves(target: Target, plan: Plan, chain: Chain, gain: float, rng: np.random.Generator) -> None:
    """Follow the schedule for as long as it has moves over nodes. It never ends with one."""
    now, new, steps, _, squared_jumps, clock, guide, _, ensemble, scratch = chain
    while plan.kind[plan.schedule[clock[0]]] in NODE_MOVES:
        move = plan.schedule[clock[0]]
        clock[0] += 1
        kind, guided, step = plan.kind[move], plan.guided[move], steps[move]
        ratio = 0.0
        copy(now.hyperparameters, new.hyperparameters)
        if kind == OVER_NODES:
            ratio = propose_from_mixture(plan.mixture, step[0], now, new, scratch.mixture, rng)
            ratio += prior_ratio(target, now, new, scratch)
        moved = move_over_nodes(
            target,
            kind == LAY_NODES,
            guided,
            ratio,
            plan.frozen,
            plan.quadratic,
            guide if guided else plan.whole,
            now,
            new,
            ensemble,
            scratch,
            rng,
        )
        squared_jumps[move, 0] += 1
        squared_jumps[move, 1] += moved * min(step[0], 1.0) ** 2
        step[0] = min(step[0] * math.exp(gain * (moved - _ACCEPT_OVER_NODES)), _LONGEST_STEP_OVER_NODES)


def compile_node_moves() -> int:
    """They compile apart from ``advance``: beside it on a first run, and only if a model uses them."""
    return address(_node_moves, Target, Plan, Chain, float, np.random.Generator)


@subroutine
def _move(target: Target, plan: Plan, chain: Chain, gain: float, rng: np.random.Generator) -> int:
    """Follow the schedule up to its next marker, and give that."""
    now, new, steps, heading, squared_jumps, clock, guide, population_guide, _, scratch = chain
    located = False  # Whether ``scratch.at`` and ``guide`` are those of the current hyperparameters.
    while True:
        place = clock[0]
        move, clock[0] = plan.schedule[place], (place + 1) % plan.schedule.size
        kind, subject, guided, step = plan.kind[move], plan.subject[move], plan.guided[move], steps[move]
        if kind in MARKERS:
            return kind
        if kind in NODE_MOVES:
            located, clock[0] = False, place
            call(plan.node_moves, (target, plan, chain, gain, rng))
        elif kind in HYPERPARAMETER_MOVES:
            located, jump, before = False, step[0] * bimodal(rng), now.hyperparameters[subject]
            if kind == CENTRED:
                moved = centred_update(target, subject, jump, now, new, scratch, rng)
            else:
                # Keeping the sign until a rejection covers more ground than a random walk (Gustafson 1998).
                jump = abs(jump) * heading[move]
                ratio = propose_along(plan.direction[move], plan.exponentiated[move], jump, now, new)
                moved = non_centred_update(
                    target, ratio, plan.quadratic, 1.0 * guided, guide, now, new, scratch, rng
                )
                heading[move] *= 1 if moved else -1
            after = _rank(plan.typical, subject, now.hyperparameters[subject])
            squared_jumps[move, 0] += 1
            squared_jumps[move, 1] += (after - _rank(plan.typical, subject, before)) ** 2
            wanted = _ACCEPT_CENTRED if kind == CENTRED else _ACCEPT_NON_CENTRED
            step[0] *= math.exp(gain * (moved - wanted))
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
                call(plan.ridges.slide, (plan.ridges, guide, subject, now, new, step, scratch, rng))
            elif kind == INDEPENDENCE:
                update_guide(scratch.at, plan.quadratic, 0.0, population_guide)
                guides = guide, population_guide, plan.anchor, plan.core, plan.tail
                propose_independent(guides, now, new, scratch, rng)
            else:
                count = 0
                for effect in plan.effects[move]:
                    count += effect >= 0
                propose_declared(subject, plan.effects[move, :count], now, new, step, scratch, rng)
            accept_participants(target, now, new, step, gain, scratch, rng)


@inner
def _exchange(now: Point, few: Point, who: np.ndarray, back: bool) -> None:
    """Copy the laggards' values out of the whole study's, or ``back``."""
    for k, i in enumerate(who):
        source, j, destination, to = (few, k, now, i) if back else (now, i, few, k)
        destination.log_likelihood[to] = source.log_likelihood[j]
        destination.log_density[to] = source.log_density[j]
        for d in range(now.random_effects.shape[0]):
            destination.random_effects[d, to] = source.random_effects[d, j]


@kernel
def advance(
    target: Target,
    plan: Plan,
    chain: Chain,
    laggards: Laggards,
    thin: int,
    gain: float,
    revisit: bool,
    hyperparameters: Matrix,
    random_effects: Cube,
    rng: np.random.Generator,
) -> None:
    """Fill the arrays of draws, with ``thin`` sweeps for each. Steps adapt unless ``gain`` is zero.

    To ``revisit`` is to start each draw from what the arrays already hold.
    """
    now, few = chain.now, laggards.chain.now
    for draw in range(random_effects.shape[0]):
        if revisit:
            copy(hyperparameters[draw], now.hyperparameters)
            copy(random_effects[draw], now.random_effects)
            evaluate(target, now, chain.scratch)
        for _ in range(thin):
            while _move(target, plan, chain, gain, rng) == LAGGARDS:
                copy(now.hyperparameters, few.hyperparameters)
                _exchange(now, few, laggards.who, False)
                _move(laggards.target, laggards.plan, laggards.chain, gain, rng)
                _exchange(now, few, laggards.who, True)
        copy(now.hyperparameters, hyperparameters[draw])
        copy(now.random_effects, random_effects[draw])
