"""The blocked sampler's data: what it samples, how it is tuned, and where one chain stands.

Arrays have the participant on their last axis, padded to whole lanes.
"""

from typing import NamedTuple

import numpy as np

from urnbox.inference.kernels.arrays import Cube, Cubes, IndexMatrix, Indices, Matrix, Vector
from urnbox.inference.kernels.entries import Entries, lay_out_observed
from urnbox.inference.kernels.jit import call, subroutine
from urnbox.inference.kernels.lanes import LANES, aligned_zeros, in_lanes, padded
from urnbox.inference.kernels.likelihood import (
    Compiled,
    Work,
    by_cell,
    compiled,
    compiled_in_lanes,
    fill_theta,
    workspace,
)
from urnbox.inference.kernels.population_density import Density, Location, compiled_density, new_location
from urnbox.models.model import Model

# The entries of a schedule: moves of the hyperparameters, the end of a sweep, and moves of the participants.
# Those from DECLARED on are the rule's own.
OVER_NODES, CARRYING = HAMILTONIAN_MOVES = 0, 1
LAY_NODES, WITH_NODES, RECORD, JUMP, SWAP, WALK, DECLARED = range(2, 9)


class Target(NamedTuple):
    """The posterior. The last three fields are those of ``Population``."""

    rule: Compiled
    rule_in_lanes: int  # the address of the likelihood in lanes; 0 without hyperparameters
    entries: Entries
    density: Density
    declared: IndexMatrix  # the rule's move × (its address, the number of its effects, and those effects)
    participant_of_cell: Indices
    loading: Matrix
    parameter_of_effect: Indices


class Guides(NamedTuple):
    """Approximations to each participant's posterior, in which x = mean + root·z for a standardised z.

    The first follows the hyperparameters, and the others are fixed. The matrices are upper triangular.
    """

    mean: Cube  # guide × effect × participant
    root: Cubes  # guide × effect × effect × participant
    inverse: Cubes
    height: Matrix  # guide × participant: the determinant of ``inverse``


class Layout(NamedTuple):
    """The nodes of an ensemble, guide by guide. They fill whole lanes."""

    counts: Indices  # by guide
    lattice: Matrix  # node × effect, in the unit cube; each guide's first node is the origin


class Plan(NamedTuple):
    """What warm-up has learnt. It only shapes proposals, so it cannot change what is sampled."""

    schedule: Indices  # the moves, to be made over and over
    addresses: Indices  # of the code of each move of the hyperparameters that is among them
    quadratic: Cube  # effect × (effect, then one more) × participant: A and b of log L ≈ b·x − x·A·x/2
    fixed: Layout
    moving: Layout
    straightening: Matrix  # (shift, scale) × hyperparameter: moves are made in asinh((value − shift)/scale)
    metric: Cube  # for each Hamiltonian move, a root of its inverse mass matrix
    guides: Guides  # of the straightened hyperparameters, which take the place of one participant's effects


class Point(NamedTuple):
    """A value of the unknowns, with each participant's log-likelihood and log population density."""

    hyperparameters: Vector
    random_effects: Matrix
    log_likelihood: Vector
    log_density: Vector


class Scratch(NamedTuple):
    """One chain's work arrays. Each function names the rows that it uses."""

    work: Work
    at: Location  # the population that was last located
    unconstrained: Matrix  # free parameter × cell, in lanes
    theta: Matrix  # cell × parameter, in lanes
    plain_theta: Matrix  # cell × parameter
    cells: Indices  # 0, 1, 2 and so on
    by_cell: Vector  # in lanes
    plain_by_cell: Vector
    z: Matrix  # effect × participant
    slope: Matrix  # likewise
    rows: Matrix  # row × participant
    vectors: Matrix  # row × effect, in lanes
    matrices: Cube  # row × effect × effect, in lanes
    hyperparameters: Matrix  # row × hyperparameter
    proposal: Matrix  # likewise, in lanes
    straight: Cube  # (current, proposed) × hyperparameter × lane


class Chain(NamedTuple):
    """One chain's state and step sizes."""

    now: Point
    new: Point  # the proposal
    clock: Indices  # its place in the schedule
    step: Vector  # the step size of each Hamiltonian move
    trace: Cube  # for each of them: (where it last started, the gradient there) × hyperparameter
    guides: Guides
    origins: Cube  # guide × effect × participant: the standardised value of its first node
    nodes: Cube  # node × effect × participant
    node_terms: Cube  # term × node × participant; ``nodes.py`` names the terms
    scratch: Scratch


class Draws(NamedTuple):
    """Link-scale draws, and what warm-up learns from, on leading axes of draws or of chains and draws."""

    hyperparameters: Matrix
    random_effects: Cube
    log_likelihood: Matrix
    trace: Cubes


def make_target(model: Model, declared: np.ndarray) -> Target:
    population = model.population
    return Target(
        compiled(model),
        compiled_in_lanes(model) if population.hyperparameters else 0,
        lay_out_observed(model, model.trials).entries,
        compiled_density(population),
        declared,
        population.participant_of_cell,
        np.ascontiguousarray(population.loading),
        population.parameter_of_effect,
    )


def make_scratch(model: Model, target: Target) -> Scratch:
    effects, cells = target.loading.shape
    width, parameters = target.density.present.size, target.rule.fixed_values.size
    return Scratch(
        work=workspace(model, target.entries),
        at=new_location(model.population, target.density),
        unconstrained=aligned_zeros(target.rule.free.size, cells * LANES),
        theta=aligned_zeros(cells, parameters * LANES),
        plain_theta=np.zeros((cells, parameters)),
        cells=np.arange(cells),
        by_cell=aligned_zeros(cells * LANES),
        plain_by_cell=np.zeros(cells),
        z=aligned_zeros(effects, width),
        slope=aligned_zeros(effects, width),
        rows=aligned_zeros(4, width),
        vectors=aligned_zeros(6, effects * LANES),
        matrices=aligned_zeros(3, effects, effects * LANES),
        hyperparameters=np.zeros((4, target.density.priors.size)),
        proposal=aligned_zeros(3, target.density.priors.size * LANES),
        straight=aligned_zeros(2, target.density.priors.size, LANES),
    )


def make_point(hyperparameters: np.ndarray, random_effects: np.ndarray) -> Point:
    """Give a point whose densities are yet to be evaluated."""
    effects = padded(random_effects)
    return Point(np.array(hyperparameters), effects, *aligned_zeros(2, effects.shape[1]))


@subroutine
def spread_over_cells(target: Target, x: np.ndarray, first: int, count: int, out: np.ndarray) -> None:
    """Turn ``count`` values of effect × participant, from ``x[first]`` on, into free parameter × cell.

    A cell's values stand side by side in ``out``.
    """
    out[:, : count * target.participant_of_cell.size] = 0.0
    for d, parameter in enumerate(target.parameter_of_effect):
        for c, i in enumerate(target.participant_of_cell):
            for k in range(count):
                out[parameter, c * count + k] += target.loading[d, c] * x[first + k, d, i]


@subroutine
def plain_likelihoods(target: Target, scratch: Scratch, place: np.ndarray, total: np.ndarray) -> None:
    """Sum each cell's log-likelihood into its ``place``, for one value of ``scratch.unconstrained``."""
    fill_theta(target.rule, scratch.unconstrained, scratch.plain_theta)
    by_cell(target.rule, target.entries, scratch.plain_theta, scratch.work, place, total)


@subroutine
def update_likelihood(target: Target, point: Point, scratch: Scratch) -> None:
    spread_over_cells(target, point.random_effects[None], 0, 1, scratch.unconstrained)
    plain_likelihoods(target, scratch, target.participant_of_cell, point.log_likelihood)


@subroutine
def likelihoods_in_lanes(target: Target, scratch: Scratch) -> None:
    """Fill ``scratch.by_cell`` with the log-likelihoods of ``scratch.unconstrained``."""
    fill_theta(target.rule, in_lanes(scratch.unconstrained), in_lanes(scratch.theta))
    call(target.rule_in_lanes, (scratch.theta, target.entries, scratch.work, scratch.cells, scratch.by_cell))


@subroutine
def copy(source: np.ndarray, destination: np.ndarray) -> None:
    """Copy an array. Slice assignment would allocate, in case the two overlap."""
    for i in range(source.size):
        destination.flat[i] = source.flat[i]


@subroutine
def fill_uniform(values: np.ndarray, rng: np.random.Generator) -> None:
    for i in range(values.size):
        values.flat[i] = rng.random()
