"""The blocked sampler's data: what it samples, how it is tuned, and where one chain stands."""

from typing import NamedTuple

import numpy as np

from urnbox.inference.kernels.arrays import Indices, Matrix, Vector
from urnbox.inference.kernels.entries import Entries, lay_out_observed
from urnbox.inference.kernels.jit import inner, subroutine
from urnbox.inference.kernels.likelihood import (
    Compiled,
    Work,
    by_cell,
    compiled,
    compiled_in_lanes,
    fill_theta,
    workspace,
)
from urnbox.inference.kernels.population_density import (
    Density,
    Location,
    compiled_density,
    locate,
    log_density,
    new_location,
)
from urnbox.models.model import Model

MIXTURE_COMPONENTS = 4
"""Of the mixture proposal: one is fitted to all draws, and the others to a part of them each."""

_MOST_EFFECTS_FOR_NODES = 4  # A few dozen nodes cannot cover more dimensions.


class Target(NamedTuple):
    """The posterior. The last three fields are those of ``Population``."""

    rule: Compiled
    rule_in_lanes: int  # the address of the likelihood in lanes, or 0 if there is no move over nodes
    entries: Entries
    density: Density
    participant_of_cell: Indices
    loading: Matrix
    parameter_of_effect: Indices


class Point(NamedTuple):
    """A value of the unknowns, with each participant's log-likelihood and log population density."""

    hyperparameters: Vector
    random_effects: Matrix
    log_likelihood: Vector
    log_density: Vector


class MixtureScratch(NamedTuple):
    """Work arrays of the mixture proposal."""

    transformed: Matrix  # hyperparameter × component
    z: Matrix  # likewise, standardised by each component
    density: Vector  # by component
    spare: Vector  # likewise


class Scratch(NamedTuple):
    """One chain's work arrays. Only ``at`` and ``log_ratio`` carry anything from one function to the next."""

    work: Work
    at: Location  # the population that was last located
    log_ratio: Vector  # by participant: the proposal's part of the log acceptance ratio
    unconstrained: Matrix  # free parameter × cell
    theta: Matrix  # cell × parameter
    z: Matrix  # effect × participant: standardised random effects
    candidate: Matrix  # effect × participant
    spare: Matrix  # 3 × participant; each function names the rows that it uses
    mixture: MixtureScratch


def make_target(model: Model, who: np.ndarray | None = None) -> Target:
    """Describe the posterior, or that of the participants at the rising positions ``who``."""
    population = model.population
    few_effects = len(population.effects) <= _MOST_EFFECTS_FOR_NODES
    who = np.arange(population.n_participants) if who is None else who
    wanted = np.isin(population.participant_of_cell, who)
    rows = wanted[model.trials.cell]
    trials = model.trials.select(rows, (np.cumsum(wanted) - 1)[model.trials.cell[rows]])
    return Target(
        compiled(model),
        compiled_in_lanes(model) if population.hyperparameters and few_effects else 0,
        lay_out_observed(model, trials).entries,
        compiled_density(population, who),
        np.searchsorted(who, population.participant_of_cell[wanted]),
        np.ascontiguousarray(population.loading[:, wanted]),
        population.parameter_of_effect,
    )


def make_scratch(model: Model, target: Target) -> Scratch:
    _, effects, participants = target.density.weights.shape
    cells = target.participant_of_cell.size
    return Scratch(
        work=workspace(model, target.entries),
        at=new_location(target.density),
        log_ratio=np.zeros(participants),
        unconstrained=np.zeros((target.rule.free.size, cells)),
        theta=np.zeros((cells, target.rule.fixed_values.size)),
        z=np.zeros((effects, participants)),
        candidate=np.zeros((effects, participants)),
        spare=np.zeros((3, participants)),
        mixture=MixtureScratch(
            *np.zeros((2, target.density.lower.size, MIXTURE_COMPONENTS)), *np.zeros((2, MIXTURE_COMPONENTS))
        ),
    )


def make_point(hyperparameters: np.ndarray, random_effects: np.ndarray) -> Point:
    """Give a point whose densities are yet to be evaluated."""
    densities = np.zeros((2, random_effects.shape[1]))
    return Point(np.array(hyperparameters), np.array(random_effects, order="C"), *densities)


@inner
def effects_to_theta(
    target: Target, random_effects: np.ndarray, unconstrained: np.ndarray, theta: np.ndarray
) -> None:
    """Turn effect × participant into the rule's cell × parameter, by way of ``unconstrained``."""
    # Without a regression, cells are participants and effects are parameters.
    if target.density.weights.shape[0]:
        unconstrained[:] = 0.0
        for d in range(random_effects.shape[0]):
            row = unconstrained[target.parameter_of_effect[d]]
            loading, own = target.loading[d], random_effects[d]
            for c, participant in enumerate(target.participant_of_cell):
                row[c] += loading[c] * own[np.uint64(participant)]
    fill_theta(target.rule, unconstrained if target.density.weights.shape[0] else random_effects, theta)


@inner
def update_likelihood(target: Target, point: Point, scratch: Scratch) -> None:
    effects_to_theta(target, point.random_effects, scratch.unconstrained, scratch.theta)
    place = target.participant_of_cell
    by_cell(target.rule, target.entries, scratch.theta, scratch.work, place, point.log_likelihood)


@inner
def evaluate(target: Target, point: Point, scratch: Scratch) -> None:
    locate(target.density, point.hyperparameters, scratch.at)
    log_density(target.density, scratch.at, point.random_effects, scratch.z, point.log_density)
    update_likelihood(target, point, scratch)


@subroutine
def copy(source: np.ndarray, destination: np.ndarray) -> None:
    """Copy an array. Slice assignment would allocate, in case the two overlap."""
    for i in range(source.size):
        destination.flat[i] = source.flat[i]
