"""Moves of the population's parameters.

Holding the participants still works where their data pin them down. Carrying them along works where it
does not. A move that carries each as her guide predicts covers both cases at once (compare Kleppe 2019).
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
    ratio, cell = 0.0, scratch.noise[:1]
    for k in range(now.hyperparameters.size):
        if new.hyperparameters[k] != now.hyperparameters[k]:
            ratio += log_prior(target.density, new.hyperparameters, k, cell) - log_prior(
                target.density, now.hyperparameters, k, cell
            )
    return ratio


@inner
def centred_update(
    target: Target, k: int, jump: float, now: Point, new: Point, scratch: Scratch, rng: np.random.Generator
) -> bool:
    """Move one parameter. This needs no likelihood, so it is cheap."""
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
def propose_along(direction: np.ndarray, unlogged: np.ndarray, jump: float, now: Point, new: Point) -> float:
    """Write ``new.hyperparameters`` and give the log Jacobian.

    Costs trade off against each other on their natural scale, and a standard deviation near zero has a
    long, flat tail on the log scale. Steps that are straight in exp(parameter) suit both.
    """
    ratio = 0.0
    for k in range(direction.size):
        change = jump * direction[k]
        if unlogged[k]:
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
    trust: float,
    guide: Guide,
    now: Point,
    new: Point,
    scratch: Scratch,
    rng: np.random.Generator,
) -> bool:
    """Try ``new.hyperparameters``, keeping each participant's standardised position in its guide."""
    ratio += prior_ratio(target, now, new, scratch)
    if not ratio > -math.inf:
        return False
    locate(target.density, now.hyperparameters, scratch.at)
    update_guide(scratch.at, quadratic, trust, guide)
    standardise(guide, now.random_effects, scratch.z)
    ratio -= log_volume(guide, scratch.noise)
    locate(target.density, new.hyperparameters, scratch.at)
    update_guide(scratch.at, quadratic, trust, guide)
    unstandardise(guide, scratch.z, new.random_effects)
    ratio += log_volume(guide, scratch.noise)
    log_density(target.density, scratch.at, new.random_effects, scratch.z, new.log_density)
    update_likelihood(target, target.entries, new, scratch)
    ratio += new.log_density.sum() - now.log_density.sum()
    if not ratio + new.log_likelihood.sum() - now.log_likelihood.sum() > -rng.standard_exponential():
        return False
    copy(new.hyperparameters, now.hyperparameters)
    copy(new.random_effects, now.random_effects)
    copy(new.log_density, now.log_density)
    copy(new.log_likelihood, now.log_likelihood)
    return True
