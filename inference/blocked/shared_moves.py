"""Moves of the population's parameters.

Holding the participants still works where their data pin them down. Carrying them along works where it
does not. A move that carries each as her guide predicts covers both cases at once (compare Kleppe 2019).
"""

import math

import numpy as np

from urnbox.inference.blocked.guide import (
    Guide,
    Quadratic,
    log_volume,
    standardise,
    unstandardise,
    update_guide,
)
from urnbox.inference.blocked.state import Point, Scratch, Target, copy, update_likelihood
from urnbox.models.jit import inner
from urnbox.models.population_density import locate, log_density, log_prior


@inner
def prior_ratio(target: Target, now: Point, new: Point, scratch: Scratch) -> float:
    ratio, cell = 0.0, scratch.noise[:1]
    for k in range(now.shared.size):
        if new.shared[k] != now.shared[k]:
            ratio += log_prior(target.density, new.shared, k, cell) - log_prior(
                target.density, now.shared, k, cell
            )
    return ratio


@inner
def move_holding_units(
    target: Target, k: int, jump: float, now: Point, new: Point, scratch: Scratch, rng: np.random.Generator
) -> bool:
    """Move one parameter. This needs no likelihood, so it is cheap."""
    copy(now.shared, new.shared)
    new.shared[k] += jump
    ratio = prior_ratio(target, now, new, scratch)
    locate(target.density, new.shared, scratch.at)
    log_density(target.density, scratch.at, now.x, scratch.z, new.log_density)
    if not ratio + new.log_density.sum() - now.log_density.sum() > -rng.standard_exponential():
        return False
    now.shared[k] = new.shared[k]
    copy(new.log_density, now.log_density)
    return True


@inner
def propose_along(direction: np.ndarray, unlogged: np.ndarray, jump: float, now: Point, new: Point) -> float:
    """Write ``new.shared`` and give the log Jacobian.

    Costs trade off against each other on their natural scale, and a standard deviation near zero has a
    long, flat tail on the log scale. Steps that are straight in exp(parameter) suit both.
    """
    ratio = 0.0
    for k in range(direction.size):
        change = jump * direction[k]
        if unlogged[k]:
            factor = 1 + change * math.exp(-now.shared[k])
            if not factor > 0:
                return -math.inf
            change = math.log(factor)
            ratio -= change
        new.shared[k] = now.shared[k] + change
    return ratio


@inner
def move_carrying_units(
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
    """Try ``new.shared``, keeping each unit's standardised position in its guide."""
    ratio += prior_ratio(target, now, new, scratch)
    if not ratio > -math.inf:
        return False
    locate(target.density, now.shared, scratch.at)
    update_guide(scratch.at, quadratic, trust, guide)
    standardise(guide, now.x, scratch.z)
    ratio -= log_volume(guide, scratch.noise)
    locate(target.density, new.shared, scratch.at)
    update_guide(scratch.at, quadratic, trust, guide)
    unstandardise(guide, scratch.z, new.x)
    ratio += log_volume(guide, scratch.noise)
    log_density(target.density, scratch.at, new.x, scratch.z, new.log_density)
    update_likelihood(target, target.counts, new, scratch)
    ratio += new.log_density.sum() - now.log_density.sum()
    if not ratio + new.log_likelihood.sum() - now.log_likelihood.sum() > -rng.standard_exponential():
        return False
    copy(new.shared, now.shared)
    copy(new.x, now.x)
    copy(new.log_density, now.log_density)
    copy(new.log_likelihood, now.log_likelihood)
    return True
