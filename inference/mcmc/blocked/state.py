"""The blocked sampler's data: what it samples, how it is tuned, and where one chain stands.

Arrays have the participant on their last axis, padded to whole lanes.
"""

from typing import NamedTuple

import numpy as np

from urnbox.inference.kernels.arrays import Cube, Cubes, IndexMatrix, Indices, Matrix, Vector
from urnbox.inference.kernels.entries import Entries, Work, lay_out_observed
from urnbox.inference.kernels.jit import address, inner, kernel, subroutine
from urnbox.inference.kernels.lanes import LANES, aligned_zeros, padded
from urnbox.inference.kernels.likelihood import (
    Compiled,
    by_cell,
    compiled,
    fill_theta,
    printed_slopes,
    slopes_by_cell,
    workspace,
)
from urnbox.inference.kernels.population_density import Density, Location, compiled_density, new_location
from urnbox.models.model import Model

NODES = 16  # Of one participant. They fill whole lanes.
FOLLOWING, WIDE_POSTERIOR = np.array([0, 3])
"""Two of a participant's five guides, which docs/sampler.md lists in their order."""
JUMP, SWAP, WALK, DECLARED = range(4)
"""The moves of the participants. Those from ``DECLARED`` on are the rule's own."""


class Target(NamedTuple):
    """The posterior. The last three fields are those of ``Population``."""

    rule: Compiled
    rule_in_lanes: int  # the address of the likelihood in lanes, if there are nodes
    rule_slopes: int  # that of the likelihood with its derivatives, if there are hyperparameters
    entries: Entries
    density: Density
    declared: IndexMatrix  # the rule's move × (its address, the number of its effects, and those effects)
    participant_of_cell: Indices
    loading: Matrix
    parameter_of_effect: Indices


class Guides(NamedTuple):
    """Approximations to each participant's posterior, in which x = mean + root·z for a standardised z.

    The first two follow the hyperparameters, and the others are fixed. The matrices are lower triangular.
    """

    mean: Cube  # guide × effect × participant
    root: Cubes  # guide × effect × effect × participant
    inverse: Cubes
    height: Matrix  # guide × participant: the determinant of ``inverse``


class Dynamics(NamedTuple):
    """How the Hamiltonian move's trajectories run.

    An sd moves as asinh(sd/unit). That is like its log where it is large, and like the sd itself near 0,
    where a log has a long tail in which trajectories would crawl. The rest move on their link scales.
    """

    sds: Indices  # their positions among the hyperparameters
    log_unit: Vector  # by hyperparameter
    metric: Matrix  # the Cholesky factor of the inverse mass matrix
    duration: float
    pace: float  # how fast the participants' z move
    steep: float  # the squared slope of her log-likelihood, by z, beyond which a person stays put


class Plan(NamedTuple):
    """What warm-up has learnt. It only shapes proposals, so it cannot change what is sampled.

    The last three fields are for the move over nodes.
    """

    participant_moves: Indices  # those of one sweep
    population_moves: Indices  # the addresses of their code; a lone 0 if the population stands still
    quadratic: Cubes  # that of ``Tuning``, and zeros: one for each guide that follows the hyperparameters
    dynamics: Dynamics
    lattice: Matrix  # node × effect, in the unit cube; each guide's first node is the origin
    straightening: Matrix  # (shift, scale) × hyperparameter: moves are made in asinh((value − shift)/scale)
    guides: Guides  # of the straightened hyperparameters, which take the place of one participant's effects


class Point(NamedTuple):
    """A value of the unknowns, with each participant's log-likelihood and log population density."""

    hyperparameters: Vector
    random_effects: Matrix
    gradient: Vector  # by the hyperparameters, as the Hamiltonian move last found it
    log_likelihood: Vector
    log_density: Vector


class Scratch(NamedTuple):
    """One chain's work arrays. Each function names the rows that it uses."""

    work: Work
    at: Location  # the population that was last located
    unconstrained: Matrix  # free parameter × cell, with room for lanes
    theta: Matrix  # cell × parameter
    slopes: Matrix  # (the log-likelihood, then its derivative by each free parameter) × cell
    carried: Cube  # (z, its momentum, the force on it, the likelihood's slope) × effect × participant
    rows: Matrix  # row × participant
    vectors: Matrix  # row × effect, in lanes
    products: Matrix  # effect × effect, in lanes
    hyperparameters: Matrix  # row × hyperparameter
    proposal: Matrix  # likewise, in lanes
    straight: Cube  # (current, proposed) × hyperparameter × lane


class Ensemble(NamedTuple):
    """One chain's nodes."""

    origins: Cube  # lattice × effect × participant: the standardised value of its first node
    nodes: Cube  # node × effect × participant
    theta: Matrix  # cell × parameter, in lanes
    log_likelihood: Vector  # by participant, in lanes
    terms: Cube  # (log-likelihood, cumulative weight) × node × participant


class Chain(NamedTuple):
    """One chain's state."""

    now: Point
    new: Point  # the proposal
    step: Vector  # its one element is the Hamiltonian move's step size
    guides: Guides
    ensemble: Ensemble
    scratch: Scratch


class Group(NamedTuple):
    """All that one chain needs to move some participants, as if there were no others."""

    who: Indices  # their positions among everyone
    target: Target
    plan: Plan
    chain: Chain


class Draws(NamedTuple):
    """The first three fields of ``Point``, on leading axes of draws or of chains and draws."""

    hyperparameters: Matrix
    random_effects: Cube
    gradient: Matrix


def make_target(model: Model, declared: np.ndarray) -> Target:
    """It has no likelihood in lanes, which is compiled only for the move over nodes."""
    population = model.population
    return Target(
        compiled(model),
        0,
        address(printed_slopes(model).by_entry) if population.hyperparameters else 0,
        lay_out_observed(model, model.trials).entries,
        compiled_density(population),
        declared,
        population.participant_of_cell,
        np.ascontiguousarray(population.loading),
        population.parameter_of_effect,
    )


def target_of_some(model: Model, target: Target, who: np.ndarray) -> Target:
    """Keep the participants at some rising positions."""
    cells = np.flatnonzero(np.isin(target.participant_of_cell, who))
    rows = np.isin(model.trials.cell, cells)
    trials = model.trials.select(rows, np.searchsorted(cells, model.trials.cell[rows]))
    return target._replace(
        entries=lay_out_observed(model, trials).entries,
        density=target.density._replace(
            weights=padded(target.density.weights[:, who]), present=padded(np.ones(who.size))
        ),
        participant_of_cell=np.searchsorted(who, target.participant_of_cell[cells]),
        loading=np.ascontiguousarray(target.loading[:, cells]),
    )


def make_scratch(model: Model, target: Target) -> Scratch:
    effects, cells = target.loading.shape
    width, parameters = target.density.present.size, target.rule.fixed_values.size
    return Scratch(
        work=workspace(model, target.entries, for_slopes=bool(target.rule_slopes)),
        at=new_location(model.population, target.density),
        unconstrained=aligned_zeros(target.rule.free.size, cells * LANES),
        theta=np.zeros((cells, parameters)),
        slopes=np.zeros((1 + target.rule.free.size, cells)),
        carried=aligned_zeros(4, effects, width),
        rows=aligned_zeros(4, width),
        vectors=aligned_zeros(6, effects * LANES),
        products=aligned_zeros(effects, effects * LANES),
        hyperparameters=np.zeros((4, target.density.priors.size)),
        proposal=aligned_zeros(3, target.density.priors.size * LANES),
        straight=aligned_zeros(2, target.density.priors.size, LANES),
    )


def make_ensemble(target: Target) -> Ensemble:
    """It is empty unless the population moves over nodes."""
    effects, cells = target.loading.shape if target.rule_in_lanes else (0, 0)
    width = target.density.present.size if target.rule_in_lanes else 0
    theta = cells, target.rule.fixed_values.size * LANES
    shapes = (2, effects, width), (NODES, effects, width), theta, (width * LANES,), (2, NODES, width)
    return Ensemble._make(aligned_zeros(*shape) for shape in shapes)


def make_chain(model: Model, target: Target, now: Point, step: np.ndarray, guides: Guides) -> Chain:
    """The chain writes to ``now`` and ``step``, and to a copy of the guides."""
    own = Guides._make(padded(part, repeat=True) for part in guides)
    return Chain(now, make_point(*now[:2]), step, own, make_ensemble(target), make_scratch(model, target))


def make_point(hyperparameters: np.ndarray, random_effects: np.ndarray) -> Point:
    """Give a point whose densities are yet to be evaluated."""
    effects = padded(random_effects)
    return Point(
        np.array(hyperparameters),
        effects,
        np.zeros(len(hyperparameters)),
        *aligned_zeros(2, effects.shape[1]),
    )


@subroutine
def spread_over_cells(target: Target, x: np.ndarray, out: np.ndarray) -> None:
    """Turn values of effect × participant into free parameter × cell, where they stand side by side."""
    count = len(x)
    out[:, : count * target.participant_of_cell.size] = 0.0
    for d, parameter in enumerate(target.parameter_of_effect):
        for c, i in enumerate(target.participant_of_cell):
            for k in range(count):
                out[parameter, c * count + k] += target.loading[d, c] * x[k, d, i]


@inner
def _fill_theta(target: Target, point: Point, scratch: Scratch) -> None:
    spread_over_cells(target, point.random_effects[None], scratch.unconstrained)
    fill_theta(target.rule, scratch.unconstrained, scratch.theta)


@subroutine
def update_likelihood(target: Target, point: Point, scratch: Scratch) -> None:
    _fill_theta(target, point, scratch)
    place = target.participant_of_cell
    by_cell(target.rule, target.entries, scratch.theta, scratch.work, place, point.log_likelihood)


@subroutine
def update_likelihood_and_slope(target: Target, point: Point, scratch: Scratch, slope: np.ndarray) -> None:
    """``slope`` gets each participant's derivatives by her effects."""
    _fill_theta(target, point, scratch)
    found = scratch.slopes
    slopes_by_cell(target.rule, target.rule_slopes, target.entries, scratch.theta, scratch.work, found)
    point.log_likelihood[:] = 0.0
    slope[:] = 0.0
    for c, i in enumerate(target.participant_of_cell):
        point.log_likelihood[i] += found[0, c]
        for d, parameter in enumerate(target.parameter_of_effect):
            slope[d, i] += target.loading[d, c] * found[1 + parameter, c]


@kernel
def likelihood_slopes(target: Target, point: Point, scratch: Scratch, draws: Cube) -> None:
    """Replace draws of the effects by the log-likelihood's derivatives there. ``point`` is overwritten."""
    for row in range(len(draws)):
        copy(draws[row], point.random_effects)
        update_likelihood_and_slope(target, point, scratch, draws[row])


@subroutine
def copy(source: np.ndarray, destination: np.ndarray) -> None:
    """Copy an array. Slice assignment would allocate, in case the two overlap."""
    for i in range(source.size):
        destination.flat[i] = source.flat[i]


@subroutine
def fill_uniform(values: np.ndarray, rng: np.random.Generator) -> None:
    for i in range(values.size):
        values.flat[i] = rng.random()
