"""The blocked sampler's data: what it samples, how it is tuned, and where one chain stands."""

from typing import Any, NamedTuple

import numpy as np

from urnbox.models.jit import inner, kernel
from urnbox.models.likelihood import Compiled, Work, by_cell, compiled, from_links, workspace
from urnbox.models.model import Model
from urnbox.models.population_density import Density, Location, locate, log_density, new_location
from urnbox.models.trials import Counts

OUTLINE_PARTS = 4


class Target(NamedTuple):
    """The posterior. The last three fields are those of ``Population``."""

    rule: Compiled
    rule_in_lanes: int
    counts: Counts
    hard: np.ndarray  # by unit: whether it gets moves that the others do not
    hard_counts: Counts  # of those units alone
    density: Density
    unit_of_cell: np.ndarray
    loading: np.ndarray
    parameter_of_effect: np.ndarray


class Point(NamedTuple):
    """A value of the unknowns, with its densities by unit."""

    shared: np.ndarray
    x: np.ndarray
    log_likelihood: np.ndarray
    log_density: np.ndarray


class Scratch(NamedTuple):
    work: Work
    at: Location
    linked: np.ndarray  # free parameter × cell
    theta: np.ndarray  # cell × parameter
    z: np.ndarray  # effect × unit
    candidate: np.ndarray  # likewise
    log_ratio: np.ndarray  # by unit: the proposal's part of the acceptance ratio
    noise: np.ndarray  # by unit
    parts: np.ndarray  # 2 × shared parameter × part of the outline
    by_part: np.ndarray  # 2 × part


def make_target(model: Model, hard: np.ndarray) -> Target:
    population, trials = model.population, model.trials
    return Target(
        compiled(model.rule),
        model.rule.address_in_lanes if population.shared else 0,
        trials.counts,
        hard,
        trials.select(hard[population.unit_of_cell[trials.cell]]).counts,
        population.density(),
        population.unit_of_cell,
        np.ascontiguousarray(population.loading),
        population.parameter_of_effect,
    )


def make_scratch(target: Target) -> Scratch:
    (_, size, units), cells = target.density.weights.shape, target.unit_of_cell.size
    of_cells = (target.rule.free.size, cells), (cells, target.rule.held.size)
    of_outline = (2, target.density.lower.size, OUTLINE_PARTS), (2, OUTLINE_PARTS)
    shapes: Any = *of_cells, (size, units), (size, units), units, units, *of_outline
    return Scratch(
        workspace(target.rule, target.counts), new_location(target.density), *map(np.zeros, shapes)
    )


def make_point(target: Target, shared: np.ndarray, x: np.ndarray, scratch: Scratch) -> Point:
    point = Point(np.array(shared), np.array(x, order="C"), *np.zeros((2, x.shape[1])))
    _evaluate(target, point, scratch)
    return point


@inner
def fill_theta(target: Target, x: np.ndarray, linked: np.ndarray, theta: np.ndarray) -> None:
    """Turn effect × unit into the rule's cell × parameter, by way of ``linked``."""
    # Without a regression, cells are units and effects are parameters.
    if target.density.weights.shape[0]:
        linked[:] = 0.0
        for d in range(x.shape[0]):
            row, loading, own = linked[target.parameter_of_effect[d]], target.loading[d], x[d]
            for c, unit in enumerate(target.unit_of_cell):
                row[c] += loading[c] * own[np.uint64(unit)]
    from_links(target.rule, linked if target.density.weights.shape[0] else x, theta)


@inner
def update_likelihood(target: Target, counts: Counts, point: Point, scratch: Scratch) -> None:
    fill_theta(target, point.x, scratch.linked, scratch.theta)
    by_cell(target.rule, counts, scratch.theta, scratch.work, target.unit_of_cell, point.log_likelihood)


@kernel
def _evaluate(target: Target, point: Point, scratch: Scratch) -> None:
    locate(target.density, point.shared, scratch.at)
    log_density(target.density, scratch.at, point.x, scratch.z, point.log_density)
    update_likelihood(target, target.counts, point, scratch)


@inner
def copy(source: np.ndarray, destination: np.ndarray) -> None:
    """Copy an array. Slice assignment would allocate, in case the two overlap."""
    for i in range(source.size):
        destination.flat[i] = source.flat[i]
