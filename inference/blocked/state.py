"""The blocked sampler's data: what it samples, how it is tuned, and where one chain stands."""

from typing import Any, NamedTuple

import numpy as np

from urnbox.models.jit import inner, kernel
from urnbox.models.likelihood import Compiled, Work, by_cell, compiled, from_links, workspace
from urnbox.models.model import Model
from urnbox.models.population_density import Density, Location, locate, log_density, new_location
from urnbox.models.trials import Counts


class Target(NamedTuple):
    """The posterior. The last three fields are those of ``Population``."""

    rule: Compiled
    counts: Counts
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
    by_cell: np.ndarray
    z: np.ndarray  # effect × unit
    candidate: np.ndarray  # likewise
    log_ratio: np.ndarray  # by unit: the proposal's part of the acceptance ratio
    noise: np.ndarray  # by unit


def make_target(model: Model) -> Target:
    population = model.population
    links = population.unit_of_cell, np.ascontiguousarray(population.loading), population.parameter_of_effect
    return Target(compiled(model.rule), model.trials.counts, population.density(), *links)


def make_scratch(target: Target) -> Scratch:
    (_, size, units), cells = target.density.weights.shape, target.unit_of_cell.size
    of_cells = (target.rule.free.size, cells), (cells, target.rule.held.size), cells
    shapes: Any = *of_cells, (size, units), (size, units), units, units
    return Scratch(workspace(target.counts), new_location(target.density), *map(np.zeros, shapes))


def make_point(target: Target, shared: np.ndarray, x: np.ndarray, scratch: Scratch) -> Point:
    point = Point(np.array(shared), np.array(x, order="C"), *np.zeros((2, x.shape[1])))
    _evaluate(target, point, scratch)
    return point


@inner
def update_likelihood(target: Target, point: Point, scratch: Scratch) -> None:
    if (
        target.density.weights.shape[0] == 0
    ):  # Without a regression, cells are units and effects are parameters.
        from_links(target.rule, point.x, scratch.theta)
        by_cell(target.rule, target.counts, scratch.theta, scratch.work, point.log_likelihood)
        return
    unit = target.unit_of_cell
    scratch.linked[:] = 0.0
    for d in range(point.x.shape[0]):
        linked, loading, x = scratch.linked[target.parameter_of_effect[d]], target.loading[d], point.x[d]
        for c in range(unit.size):
            linked[c] += loading[c] * x[np.uint64(unit[c])]
    from_links(target.rule, scratch.linked, scratch.theta)
    by_cell(target.rule, target.counts, scratch.theta, scratch.work, scratch.by_cell)
    point.log_likelihood[:] = 0.0
    for c in range(unit.size):
        point.log_likelihood[unit[c]] += scratch.by_cell[c]


@kernel
def _evaluate(target: Target, point: Point, scratch: Scratch) -> None:
    locate(target.density, point.shared, scratch.at)
    log_density(target.density, scratch.at, point.x, scratch.z, point.log_density)
    update_likelihood(target, point, scratch)


@inner
def copy(source: np.ndarray, destination: np.ndarray) -> None:
    """Copy an array. Slice assignment would allocate, in case the two overlap."""
    for i in range(source.size):
        destination.flat[i] = source.flat[i]
