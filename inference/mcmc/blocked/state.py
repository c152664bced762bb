"""The blocked sampler's data: what it samples, how it is tuned, and where one chain stands."""

from typing import Any, NamedTuple

import numpy as np

from urnbox.inference.kernels.jit import inner, kernel
from urnbox.inference.kernels.likelihood import Compiled, Work, by_cell, compiled, from_links, workspace
from urnbox.inference.kernels.population_density import Density, Location, locate, log_density, new_location
from urnbox.models.model import Model
from urnbox.models.trials import Counts

MIXTURE_PARTS = 4


class Target(NamedTuple):
    """The posterior. The last three fields are those of ``Population``."""

    rule: Compiled
    rule_in_lanes: int
    counts: Counts
    hard: np.ndarray  # by participant: whether it gets moves that the others do not
    hard_counts: Counts  # of those participants alone
    density: Density
    participant_of_cell: np.ndarray
    loading: np.ndarray
    parameter_of_effect: np.ndarray


class Point(NamedTuple):
    """A value of the unknowns, with its densities by participant."""

    hyperparameters: np.ndarray
    random_effects: np.ndarray
    log_likelihood: np.ndarray
    log_density: np.ndarray


class Scratch(NamedTuple):
    work: Work
    at: Location
    unconstrained: np.ndarray  # free parameter × cell
    theta: np.ndarray  # cell × parameter
    z: np.ndarray  # effect × participant
    candidate: np.ndarray  # likewise
    log_ratio: np.ndarray  # by participant: the proposal's part of the acceptance ratio
    noise: np.ndarray  # by participant
    parts: np.ndarray  # 2 × hyperparameter × part of the outline
    by_part: np.ndarray  # 2 × part


def make_target(model: Model, hard: np.ndarray) -> Target:
    population, trials = model.population, model.trials
    return Target(
        compiled(model.rule),
        model.rule.address_in_lanes if population.hyperparameters else 0,
        trials.counts,
        hard,
        trials.select(hard[population.participant_of_cell[trials.cell]]).counts,
        population.density(),
        population.participant_of_cell,
        np.ascontiguousarray(population.loading),
        population.parameter_of_effect,
    )


def make_scratch(target: Target) -> Scratch:
    (_, size, participants), cells = target.density.weights.shape, target.participant_of_cell.size
    of_cells = (target.rule.free.size, cells), (cells, target.rule.fixed_values.size)
    of_mixture = (2, target.density.lower.size, MIXTURE_PARTS), (2, MIXTURE_PARTS)
    shapes: Any = (
        *of_cells,
        (size, participants),
        (size, participants),
        participants,
        participants,
        *of_mixture,
    )
    return Scratch(
        workspace(target.rule, target.counts), new_location(target.density), *map(np.zeros, shapes)
    )


def make_point(
    target: Target, hyperparameters: np.ndarray, random_effects: np.ndarray, scratch: Scratch
) -> Point:
    point = Point(
        np.array(hyperparameters),
        np.array(random_effects, order="C"),
        *np.zeros((2, random_effects.shape[1])),
    )
    _evaluate(target, point, scratch)
    return point


@inner
def fill_theta(
    target: Target, random_effects: np.ndarray, unconstrained: np.ndarray, theta: np.ndarray
) -> None:
    """Turn effect × participant into the rule's cell × parameter, by way of ``unconstrained``."""
    # Without a regression, cells are participants and effects are parameters.
    if target.density.weights.shape[0]:
        unconstrained[:] = 0.0
        for d in range(random_effects.shape[0]):
            row, loading, own = (
                unconstrained[target.parameter_of_effect[d]],
                target.loading[d],
                random_effects[d],
            )
            for c, participant in enumerate(target.participant_of_cell):
                row[c] += loading[c] * own[np.uint64(participant)]
    from_links(target.rule, unconstrained if target.density.weights.shape[0] else random_effects, theta)


@inner
def update_likelihood(target: Target, counts: Counts, point: Point, scratch: Scratch) -> None:
    fill_theta(target, point.random_effects, scratch.unconstrained, scratch.theta)
    by_cell(
        target.rule, counts, scratch.theta, scratch.work, target.participant_of_cell, point.log_likelihood
    )


@kernel
def _evaluate(target: Target, point: Point, scratch: Scratch) -> None:
    locate(target.density, point.hyperparameters, scratch.at)
    log_density(target.density, scratch.at, point.random_effects, scratch.z, point.log_density)
    update_likelihood(target, target.counts, point, scratch)


@inner
def copy(source: np.ndarray, destination: np.ndarray) -> None:
    """Copy an array. Slice assignment would allocate, in case the two overlap."""
    for i in range(source.size):
        destination.flat[i] = source.flat[i]
