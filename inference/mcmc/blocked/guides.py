"""Guides in compiled code. Each function works on one block of participants, ``b``."""

import math

import numpy as np

from urnbox.inference.kernels.jit import inner, subroutine
from urnbox.inference.kernels.lanes import LANES, in_lanes, where
from urnbox.inference.kernels.population_density import Location
from urnbox.inference.kernels.vector_math import exp, log, softplus
from urnbox.inference.mcmc.blocked.state import JUMP, WALK, Chain, Guides, Plan, fill_uniform

WIDTH = 0.62
"""The scale of the logistic distribution of each standardised effect. Its sd is then 1.12."""
_FURTHER_SHARE = 0.2  # A proposal for a few elements changes about one, and this share of all besides.


@inner
def logistic(u: float) -> float:
    """Give the standardised value that has the share ``u`` of a guide below it."""
    return WIDTH * log(u / (1 - u))


@inner
def _follow(at: Location, quadratic: np.ndarray, g: int, b: int, guides: Guides, spare: np.ndarray) -> None:
    """Set a guide to the population's Gaussian times the exponential of her quadratic."""
    size, moments, terms = len(at.root), in_lanes(at.moments), in_lanes(quadratic)
    mean, root, inverse = in_lanes(guides.mean), in_lanes(guides.root), in_lanes(guides.inverse)
    height = 1.0
    for d in range(size - 1, -1, -1):
        # A column of the precision's triangular factor, and then of that factor's inverse.
        for j in range(size - 1, d - 1, -1):
            total = at.precision[d, j] * moments[size + d, b] * moments[size + j, b] + terms[d, j, b]
            for m in range(j + 1, size):
                total -= inverse[g, m, d, b] * inverse[g, m, j, b]
            inverse[g, j, d, b] = total * root[g, j, j, b] if j > d else math.sqrt(total)
        root[g, d, d, b] = 1 / inverse[g, d, d, b]
        height *= inverse[g, d, d, b]
        for j in range(d + 1, size):
            total = 0.0
            for m in range(d + 1, j + 1):
                total -= root[g, j, m, b] * inverse[g, m, d, b]
            root[g, j, d, b] = total * root[g, d, d, b]
        # Her mean is one Newton step from the population's.
        total = terms[d, size, b]
        for j in range(size):
            total -= terms[d, j, b] * moments[j, b]
        for j in range(d + 1, size):
            total -= inverse[g, j, d, b] * spare[j]
        spare[d] = total * root[g, d, d, b]
    for d in range(size):
        total = moments[d, b]
        for j in range(d + 1):
            total += root[g, d, j, b] * spare[j]
        mean[g, d, b] = total
    in_lanes(guides.height)[g, b] = height


@subroutine
def follow_all(plan: Plan, chain: Chain, g: int) -> None:
    """Bring one of everyone's first two guides to the located population."""
    for b in range(in_lanes(chain.now.log_density).size):
        _follow(chain.scratch.at, plan.quadratic[g], g, b, chain.guides, in_lanes(chain.scratch.vectors[0]))


@subroutine
def standardise(guides: Guides, g: int, b: int, x: np.ndarray, z: np.ndarray) -> None:
    """Write the vector ``z`` from ``x``, which is effect × block."""
    mean, inverse = in_lanes(guides.mean), in_lanes(guides.inverse)
    for d in range(z.size):
        total = 0.0
        for j in range(d + 1):
            total += inverse[g, d, j, b] * (x[j, b] - mean[g, j, b])
        z[d] = total


@inner
def placed(guides: Guides, g: int, b: int, z: np.ndarray, d: int) -> float:
    """Give one effect, from the standardised values."""
    total, root = in_lanes(guides.mean)[g, d, b], in_lanes(guides.root)
    for j in range(d + 1):
        total += root[g, d, j, b] * z[j]
    return total


@subroutine
def guide_density(guides: Guides, g: int, b: int, x: np.ndarray, z: np.ndarray) -> float:
    """Give a guide's density up to a constant, if z is logistic. ``z`` gets the standardised values."""
    standardise(guides, g, b, x, z)
    above, below = in_lanes(guides.height)[g, b], 1.0
    for d in range(z.size):
        odds = exp(-abs(z[d]) * (1 / WIDTH))
        above *= odds
        below *= (1 + odds) * (1 + odds)
    return above / below


@inner
def step_size(u: float) -> float:
    """Turn a uniform number into a size from 0.05 to 3, so that steps need no tuning and suit any corner."""
    return 3 * exp(-4 * u)


@inner
def _log_logistic(z: float) -> float:
    return z / WIDTH - 2 * softplus(z / WIDTH)


@subroutine
def propose(
    guides: Guides,
    kind: int,
    b: int,
    now: np.ndarray,
    new: np.ndarray,
    spare: np.ndarray,
    rng: np.random.Generator,
) -> float:
    """Write a proposal in ``new``, and give its part of the log acceptance ratio.

    A guide is drawn by its density at the current value, and gives the standardised values z. A ``JUMP``
    draws all of z anew, and maps it back through any guide. A ``SWAP`` draws a few elements anew, and may
    change the guide. A ``WALK`` takes a random step in a few elements, to leave a tail that no guide has.
    """
    count, z, other, uniform = len(guides.mean), in_lanes(spare[0]), in_lanes(spare[1]), spare[2, :LANES]
    before = after = chosen = ratio = 0.0
    for g in range(count):
        density = guide_density(guides, g, b, now, other)
        before += density
        fill_uniform(uniform, rng)
        taken = in_lanes(uniform)[0] * before <= density
        chosen = where(taken, 1.0 * g, chosen)
        for d in range(z.size):
            z[d] = where(taken, other[d], z[d])
    fill_uniform(uniform, rng)
    if kind != WALK:
        another = in_lanes(uniform)[0] * count * (1 if kind == JUMP else 2)
        chosen = where(another < count, another, chosen)
    share = 1.0 if kind == JUMP else min(1.0, 1 / z.size + _FURTHER_SHARE)
    fill_uniform(spare[1], rng)
    for d in range(z.size):
        changes, fresh = other[d] < share, logistic(other[d] / share)
        if kind == WALK:
            fresh = where(changes, z[d] + step_size(in_lanes(uniform)[0]) * fresh, z[d])
            ratio += _log_logistic(fresh) - _log_logistic(z[d])
        z[d] = where(changes, fresh, z[d])
    for g in range(count):
        for d in range(z.size):
            new[d, b] = where(chosen >= g, placed(guides, g, b, z, d), new[d, b])
    for g in range(count):
        after += guide_density(guides, g, b, new, z)
    return ratio + log(before / after)
