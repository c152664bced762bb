"""A population's density, for compiled code.

``hyperparameters`` is the vector of population parameters, and ``random_effects`` is effect × participant,
both on their link scales. In a pooled model, one participant stands for everyone.
"""

import functools
import math
from typing import Any, NamedTuple

import numpy as np

from urnbox.inference.kernels.arrays import Cube, FlagMatrix, Indices, Matrix, Vector
from urnbox.inference.kernels.elementwise import density_address, moments_address
from urnbox.inference.kernels.jit import call, inner, kernel, subroutine
from urnbox.inference.kernels.vector_math import constrain
from urnbox.models.populations.population import Population
from urnbox.models.populations.priors import Prior

MOST_ARGUMENTS = 5


class Density(NamedTuple):
    """Either each effect has its own family, or all are jointly Gaussian around a regression.

    In a regression, ``hyperparameters`` holds the coefficients, then the standard deviations, then the
    partial correlations (shifted to lie between 0 and 1), and the families describe the whitened residuals.
    """

    lower: Vector  # by hyperparameter: its link
    upper: Vector
    prior: Indices  # by hyperparameter: the address of its density
    prior_arguments: Matrix
    family: Indices  # by effect: the address of its density
    family_arguments: Matrix
    family_start: Indices  # by effect: where its family's arguments start among the hyperparameters
    moments: Indices  # by effect: the address of its family's moments, or 0
    fixed_moments: Matrix  # effect × (centre, spread), where there is no such address
    weights: Cube  # coefficient × effect × participant; empty without a regression
    bears_on: FlagMatrix  # coefficient × effect: whether any of those weights is not zero


class Location(NamedTuple):
    """The population at one value of the hyperparameters. Outside a regression, its moments are rough."""

    arguments: Matrix  # effect × argument
    mean: Matrix  # effect × participant
    root: Matrix  # the lower Cholesky factor of the covariance
    pair: Vector  # scratch


def _padded(priors: list[Prior]) -> np.ndarray:
    rows = [prior.values + (0.0,) * (MOST_ARGUMENTS - len(prior.values)) for prior in priors]
    return np.array(rows, dtype=float).reshape(-1, MOST_ARGUMENTS)


@functools.lru_cache(maxsize=16)
def _whole_density(population: Population) -> Density:
    hyperparameters, effects = population.hyperparameters, population.effects
    priors, distributions = [h.prior for h in hyperparameters], [e.distribution for e in effects]
    return Density(
        np.array([h.link.lower for h in hyperparameters], dtype=float),
        np.array([h.link.upper for h in hyperparameters], dtype=float),
        np.array(list(map(density_address, priors)), dtype=np.int64),
        _padded(priors),
        np.array(list(map(density_address, distributions)), dtype=np.int64),
        _padded(distributions),
        np.cumsum([0] + [len(e.family.hyperparameters) if e.family else 0 for e in effects]),
        np.array([moments_address(e.family) if e.family else 0 for e in effects], np.int64),
        np.reshape([(0.0, 1.0) if e.family else e.distribution.centre_and_spread for e in effects], (-1, 2)),
        population.weights,
        population.weights.any(axis=2),
    )


def compiled_density(population: Population, participants: Any = slice(None)) -> Density:
    """Describe the population of some participants to compiled code."""
    weights = np.array(population.weights[:, :, participants], order="C")
    return _whole_density(population)._replace(weights=weights)


def new_location(density: Density) -> Location:
    size = density.family.size
    mean = np.zeros((size, density.weights.shape[2]))
    return Location(density.family_arguments.copy(), mean, np.zeros((size, size)), np.zeros(2))


@inner
def log_prior(density: Density, hyperparameters: np.ndarray, k: int, scratch: np.ndarray) -> float:
    """Give the log prior of one hyperparameter."""
    scratch[0] = 0.0
    call(density.prior[k], (hyperparameters[k : k + 1], density.prior_arguments[k], scratch))
    return scratch[0]


@subroutine
def locate(density: Density, hyperparameters: np.ndarray, at: Location) -> None:
    """Fill in ``at``."""
    n_coefficients, size, n_participants = density.weights.shape
    if n_coefficients == 0:
        for d in range(size):
            start = density.family_start[d]
            for k in range(start, density.family_start[d + 1]):
                at.arguments[d, k - start] = constrain(hyperparameters[k], density.lower[k], density.upper[k])
            at.pair[0], at.pair[1] = density.fixed_moments[d, 0], density.fixed_moments[d, 1]
            if density.moments[d]:
                call(density.moments[d], (at.arguments[d], at.pair))
            at.mean[d, :] = at.pair[0]
            at.root[d, d] = at.pair[1]
        return
    k = n_coefficients + size
    for d in range(size):
        mean = at.mean[d]
        mean[:] = 0.0
        for c in range(n_coefficients):
            if density.bears_on[c, d]:
                weights, coefficient = density.weights[c, d], hyperparameters[c]
                for i in range(n_participants):
                    mean[i] += coefficient * weights[i]
        remaining = math.exp(hyperparameters[n_coefficients + d])
        for j in range(d):
            partial = 2 * constrain(hyperparameters[k], 0.0, 1.0) - 1
            at.root[d, j] = remaining * partial
            remaining *= math.sqrt(1 - partial * partial)
            k += 1
        at.root[d, d] = remaining


@subroutine
def log_density(
    density: Density, at: Location, random_effects: np.ndarray, white: np.ndarray, total: np.ndarray
) -> None:
    """Write the log density of each column of ``random_effects``. A participant may have several."""
    if density.weights.shape[0] == 0:
        total[:] = 0.0
        for d in range(random_effects.shape[0]):
            call(density.family[d], (random_effects[d], at.arguments[d], total))
        return
    log_scale, copies = 0.0, random_effects.shape[1] // at.mean.shape[1]
    for d in range(random_effects.shape[0]):
        log_scale += math.log(at.root[d, d])
    total[:] = -log_scale
    for d in range(random_effects.shape[0]):
        row, own, mean, inverse = white[d], random_effects[d], at.mean[d], 1 / at.root[d, d]
        if copies == 1:
            for i in range(row.size):
                row[i] = (own[i] - mean[i]) * inverse
        else:
            for participant, centre in enumerate(mean):
                for i in range(np.uint64(participant * copies), np.uint64((participant + 1) * copies)):
                    row[i] = (own[i] - centre) * inverse
        for j in range(d):
            earlier, weight = white[j], at.root[d, j] * inverse
            for i in range(row.size):
                row[i] -= weight * earlier[i]
        call(density.family[d], (row, at.arguments[d], total))


@kernel
def _under_each(
    density: Density,
    at: Location,
    hyperparameters: Matrix,
    random_effects: Matrix,
    white: Matrix,
    out: Matrix,
) -> None:
    for s in range(len(out)):
        locate(density, hyperparameters[s], at)
        log_density(density, at, random_effects, white, out[s])


def log_densities(density: Density, hyperparameters: np.ndarray, random_effects: np.ndarray) -> np.ndarray:
    """Evaluate ``log_density`` under each row of ``hyperparameters``."""
    result = np.empty((len(hyperparameters), random_effects.shape[1]))
    _under_each(
        density, new_location(density), hyperparameters, random_effects, np.empty_like(random_effects), result
    )
    return result
