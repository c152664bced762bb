"""Centred and non-centred updates of the hyperparameters.

A centred update keeps the random effects, and works where the data pin them down. A non-centred one keeps
their standardised values, and works where the data do not. Standardising by each participant's guide, which
knows her data, covers both cases at once (compare Kleppe 2019).
"""

import math

import numpy as np

from urnbox.inference.kernels.jit import inner
from urnbox.inference.kernels.population_density import locate, log_density, log_prior
from urnbox.inference.mcmc.blocked.guide import (
    Guide,
    Quadratic,
    log_volume,
    standardise,
    unstandardise,
    update_guide,
)
from urnbox.inference.mcmc.blocked.state import Point, Scratch, Target, copy, update_likelihood


@inner
def prior_ratio(target: Target, now: Point, new: Point, scratch: Scratch) -> float:
    """Give the log ratio of the hyperparameters' priors, new over now."""
    ratio, spare = 0.0, scratch.spare[0]
    for k in range(now.hyperparameters.size):
        if new.hyperparameters[k] != now.hyperparameters[k]:
            after = log_prior(target.density, new.hyperparameters, k, spare[:1])
            ratio += after - log_prior(target.density, now.hyperparameters, k, spare[:1])
    return ratio


@inner
def centred_update(
    target: Target, k: int, jump: float, now: Point, new: Point, scratch: Scratch, rng: np.random.Generator
) -> bool:
    """Try a step in one hyperparameter. This needs no likelihood, so it is cheap."""
    copy(now.hyperparameters, new.hyperparameters)
    new.hyperparameters[k] += jump
    ratio = prior_ratio(target, now, new, scratch)
    locate(target.density, new.hyperparameters, scratch.at)
    log_density(target.density, scratch.at, now.random_effects, scratch.z, new.log_density)
    if not ratio + new.log_density.sum() - now.log_density.sum() > -rng.standard_exponential():
        return False
    now.hyperparameters[k] = new.hyperparameters[k]
    copy(new.log_density, now.log_density)
    return True


@inner
def propose_along(
    direction: np.ndarray, exponentiated: np.ndarray, jump: float, now: Point, new: Point
) -> float:
    """Write ``new.hyperparameters`` and give the log Jacobian.

    Means of log-linked parameters, such as two costs, trade off linearly once exponentiated, and a standard
    deviation near zero has a long, flat tail on the log scale. Steps that are straight in exp(·) suit both.
    """
    ratio = 0.0
    for k in range(direction.size):
        change = jump * direction[k]
        if exponentiated[k]:
            factor = 1 + change * math.exp(-now.hyperparameters[k])
            if not factor > 0:
                return -math.inf
            change = math.log(factor)
            ratio -= change
        new.hyperparameters[k] = now.hyperparameters[k] + change
    return ratio


@inner
def non_centred_update(
    target: Target,
    ratio: float,
    quadratic: Quadratic,
    data_weight: float,
    guide: Guide,
    now: Point,
    new: Point,
    scratch: Scratch,
    rng: np.random.Generator,
) -> bool:
    """Try ``new.hyperparameters``, keeping each participant's standardised position in her guide."""
    ratio += prior_ratio(target, now, new, scratch)
    if not ratio > -math.inf:
        return False
    locate(target.density, now.hyperparameters, scratch.at)
    update_guide(scratch.at, quadratic, data_weight, guide)
    standardise(guide, now.random_effects, scratch.z)
    ratio -= log_volume(guide, scratch.spare[0])
    locate(target.density, new.hyperparameters, scratch.at)
    update_guide(scratch.at, quadratic, data_weight, guide)
    unstandardise(guide, scratch.z, new.random_effects)
    ratio += log_volume(guide, scratch.spare[0])
    log_density(target.density, scratch.at, new.random_effects, scratch.z, new.log_density)
    update_likelihood(target, new, scratch)
    ratio += new.log_density.sum() - now.log_density.sum()
    if not ratio + new.log_likelihood.sum() - now.log_likelihood.sum() > -rng.standard_exponential():
        return False
    copy(new.hyperparameters, now.hyperparameters)
    copy(new.random_effects, now.random_effects)
    copy(new.log_density, now.log_density)
    copy(new.log_likelihood, now.log_likelihood)
    return True
