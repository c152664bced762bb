"""A population's density, for compiled code.

``hyperparameters`` is the vector of population parameters, and ``random_effects`` the participants' effects as effect × participant,
both on their link scales. A participant is a participant, or everyone at once in a pooled model.
"""

import math
from typing import NamedTuple

import numpy as np

from urnbox.inference.kernels.jit import call, inner, jit
from urnbox.models.links import constrained

MOST_ARGUMENTS = 5


class Density(NamedTuple):
    """Either each effect has its own family, or all are jointly Gaussian around a regression.

    In a regression, ``hyperparameters`` holds the coefficients, then the standard deviations, then the partial
    correlations (shifted to lie between 0 and 1), and the families describe the whitened residuals.
    """

    lower: np.ndarray  # by hyperparameter: its link
    upper: np.ndarray
    prior: np.ndarray  # by hyperparameter: the address of its density
    prior_arguments: np.ndarray
    family: np.ndarray  # by effect: the address of its density
    family_arguments: np.ndarray
    family_start: np.ndarray  # effect d's first arguments are shared[family_start[d]:family_start[d + 1]]
    moments: np.ndarray  # by effect: the address of its family's moments, or 0
    fixed_moments: np.ndarray  # effect × (centre, spread), where there is no such address
    weights: np.ndarray  # coefficient × effect × participant; empty without a regression
    bears_on: np.ndarray  # coefficient × effect: whether any of those weights is not zero


class Location(NamedTuple):
    """The population at one value of ``hyperparameters``. Outside a regression, the moments are only rough."""

    arguments: np.ndarray  # effect × argument
    mean: np.ndarray  # effect × participant
    root: np.ndarray  # the lower Cholesky factor of the covariance
    pair: np.ndarray  # scratch


@jit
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


@inner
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


@inner
def log_density(
    density: Density, at: Location, random_effects: np.ndarray, white: np.ndarray, total: np.ndarray
) -> None:
    """Write the log density of each column of ``random_effects``. Each participant has the same number, side by side."""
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


@jit
def log_densities(density: Density, hyperparameters: np.ndarray, random_effects: np.ndarray) -> np.ndarray:
    """Evaluate ``log_density`` under each row of ``hyperparameters``."""
    at, white = new_location(density), np.empty_like(random_effects)
    result = np.empty((hyperparameters.shape[0], random_effects.shape[1]))
    for s in range(hyperparameters.shape[0]):
        locate(density, hyperparameters[s], at)
        log_density(density, at, random_effects, white, result[s])
    return result
