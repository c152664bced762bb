"""The blocked sampler's data: what it samples, how it is tuned, and where one chain stands."""

from typing import Any, NamedTuple

import numpy as np

from urnbox.inference.kernels.entries import Entries, lay_out_observed
from urnbox.inference.kernels.jit import inner, kernel, subroutine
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

MIXTURE_PARTS = 4


class Target(NamedTuple):
    """The posterior. The last three fields are those of ``Population``."""

    rule: Compiled
    rule_in_lanes: int  # the address of the likelihood in lanes
    entries: Entries
    hard: np.ndarray  # by participant: whether it gets moves that the others do not
    hard_entries: Entries  # of those participants alone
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
    parts: np.ndarray  # 2 × hyperparameter × part of the mixture proposal
    by_part: np.ndarray  # 2 × part


def make_target(model: Model) -> Target:
    population = model.population
    return Target(
        compiled(model),
        compiled_in_lanes(model) if population.hyperparameters else 0,
        lay_out_observed(model, model.trials).entries,
        np.zeros(population.n_participants, bool),
        lay_out_observed(model, model.trials.select(slice(0))).entries,
        compiled_density(population),
        population.participant_of_cell,
        np.ascontiguousarray(population.loading),
        population.parameter_of_effect,
    )


def focused_on(target: Target, model: Model, hard: np.ndarray) -> Target:
    """Mark the participants who get extra moves."""
    trials = model.trials.select(hard[target.participant_of_cell[model.trials.cell]])
    return target._replace(hard=hard, hard_entries=lay_out_observed(model, trials).entries)


def make_scratch(model: Model, target: Target) -> Scratch:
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
    return Scratch(workspace(model, target.entries), new_location(target.density), *map(np.zeros, shapes))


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
def effects_to_theta(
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
    fill_theta(target.rule, unconstrained if target.density.weights.shape[0] else random_effects, theta)


@inner
def update_likelihood(target: Target, entries: Entries, point: Point, scratch: Scratch) -> None:
    effects_to_theta(target, point.random_effects, scratch.unconstrained, scratch.theta)
    by_cell(
        target.rule, entries, scratch.theta, scratch.work, target.participant_of_cell, point.log_likelihood
    )


@kernel
def _evaluate(target: Target, point: Point, scratch: Scratch) -> None:
    locate(target.density, point.hyperparameters, scratch.at)
    log_density(target.density, scratch.at, point.random_effects, scratch.z, point.log_density)
    update_likelihood(target, target.entries, point, scratch)


@subroutine
def copy(source: np.ndarray, destination: np.ndarray) -> None:
    """Copy an array. Slice assignment would allocate, in case the two overlap."""
    for i in range(source.size):
        destination.flat[i] = source.flat[i]
