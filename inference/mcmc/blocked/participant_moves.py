"""Moves of the random effects.

Given the hyperparameters, participants are independent. So all propose at once, and each accepts alone.
A proposal writes ``new.random_effects`` and its part of the log acceptance ratio, ``scratch.log_ratio``.
"""

import math

import numpy as np

from urnbox.inference.kernels.jit import call, inner, subroutine
from urnbox.inference.kernels.population_density import log_density
from urnbox.inference.kernels.vector_math import exp, log
from urnbox.inference.mcmc.blocked.guide import Guide, standardise, unstandardise
from urnbox.inference.mcmc.blocked.state import Point, Scratch, Target, copy, update_likelihood

_DEGREES = 5.0  # Of freedom, of every Student t proposal.
_ACCEPT, _LONGEST_STEP = 0.3, 4.0  # The acceptance rate that warm-up aims for, and its limit on steps.
_BIMODAL_MEAN, _BIMODAL_SD = 0.92, 0.39  # Together they give a variance of 1.


@inner
def crank_nicolson(z: np.ndarray, step: np.ndarray, log_ratio: np.ndarray, rng: np.random.Generator) -> None:
    """Move each column by a step that is reversible under a standard Student t; at step 1, draw afresh.

    This is t-preconditioned Crank-Nicolson (Grumitt, Karamanis and Seljak 2024).
    ``log_ratio`` gets log t(z) − log t(z').
    """
    size = z.shape[0]
    for i in range(step.size):
        before = after = _DEGREES
        for d in range(size):
            before += z[d, i] ** 2
        length = min(step[i], 1.0)
        kept = math.sqrt(1 - length**2)
        # The t is a mixture over scales. A step draws its scale given where it starts.
        spread, count = (before, _DEGREES + size) if kept else (_DEGREES, _DEGREES)
        length *= math.sqrt(spread / (2 * rng.standard_gamma(count / 2)))
        for d in range(size):
            z[d, i] = kept * z[d, i] + length * rng.standard_normal()
            after += z[d, i] ** 2
        log_ratio[i] = after / before
    for i in range(step.size):
        log_ratio[i] = (_DEGREES + size) / 2 * log(log_ratio[i])


@inner
def propose_guided(
    guide: Guide, now: Point, new: Point, step: np.ndarray, scratch: Scratch, rng: np.random.Generator
) -> None:
    """A Crank-Nicolson step under a Student t around the guide."""
    standardise(guide, now.random_effects, scratch.z)
    crank_nicolson(scratch.z, step, scratch.log_ratio, rng)
    unstandardise(guide, scratch.z, new.random_effects)


@inner
def propose_walk(
    guide: Guide, d: int, now: Point, new: Point, step: np.ndarray, scratch: Scratch, rng: np.random.Generator
) -> None:
    """A random walk along one of the guide's axes."""
    standardise(guide, now.random_effects, scratch.z)
    for i in range(step.size):
        scratch.z[d, i] += step[i] * bimodal(rng)
    scratch.log_ratio[:] = 0.0
    unstandardise(guide, scratch.z, new.random_effects)


@subroutine
def add_student(guide: Guide, x: np.ndarray, total: np.ndarray, z: np.ndarray, spare: np.ndarray) -> None:
    """Add to ``total`` the density of a Student t around a guide, up to a constant that all guides share.

    ``z`` gets the standardised values.
    """
    standardise(guide, x, z)
    spare[:] = _DEGREES
    for d in range(x.shape[0]):
        for i in range(total.size):
            spare[i] += z[d, i] ** 2
    for i in range(total.size):
        spare[i] = exp(-(_DEGREES + x.shape[0]) / 2 * log(spare[i]))
    for d in range(x.shape[0]):
        for i in range(total.size):
            spare[i] *= guide.root[d, d, i]
    for i in range(total.size):
        total[i] += spare[i]


@inner
def propose_independent(
    guides: tuple[Guide, ...], now: Point, new: Point, scratch: Scratch, rng: np.random.Generator
) -> None:
    """Draw anew from an equal mixture of Student t's around several guides.

    Someone unusual may be explained either as an ordinary member of the population or by extreme values of
    her own, with a gap between that no local step crosses.
    """
    z, picked, is_picked = scratch.z, scratch.spare[0], scratch.spare[1]
    for i in range(picked.size):
        picked[i] = int(len(guides) * rng.random())
        length = math.sqrt(_DEGREES / (2 * rng.standard_gamma(_DEGREES / 2)))
        for d in range(z.shape[0]):
            z[d, i] = length * rng.standard_normal()
    for k in range(len(guides)):
        unstandardise(guides[k], z, scratch.candidate)
        for i in range(picked.size):
            is_picked[i] = picked[i] == k
        for d in range(z.shape[0]):
            _take(is_picked, scratch.candidate[d], new.random_effects[d])
    before, after = scratch.spare[0], scratch.spare[1]
    before[:] = 0.0
    after[:] = 0.0
    for guide in guides:
        add_student(guide, now.random_effects, before, z, scratch.spare[2])
        add_student(guide, new.random_effects, after, z, scratch.spare[2])
    for i in range(before.size):
        scratch.log_ratio[i] = log(before[i] / after[i])


@inner
def propose_declared(
    address: int,
    effects: np.ndarray,
    now: Point,
    new: Point,
    step: np.ndarray,
    scratch: Scratch,
    rng: np.random.Generator,
) -> None:
    """A move that the rule declares."""
    copy(now.random_effects, new.random_effects)
    own, jump = scratch.candidate[: effects.size], scratch.spare[0]
    for k in range(effects.size):
        copy(now.random_effects[effects[k]], own[k])
    for i in range(step.size):
        jump[i] = step[i] * rng.standard_normal()
    call(address, (own, jump, scratch.log_ratio))
    for k in range(effects.size):
        copy(own[k], new.random_effects[effects[k]])


@inner
def accept_participants(
    target: Target,
    now: Point,
    new: Point,
    step: np.ndarray,
    gain: float,
    scratch: Scratch,
    rng: np.random.Generator,
) -> None:
    """Accept or reject each participant's proposal, and adapt her step size at the rate ``gain``."""
    log_density(target.density, scratch.at, new.random_effects, scratch.z, new.log_density)
    update_likelihood(target, new, scratch)
    chance, accepted = scratch.spare[0], scratch.spare[1]
    for i in range(step.size):
        change = new.log_likelihood[i] - now.log_likelihood[i] + new.log_density[i] - now.log_density[i]
        chance[i] = exp(scratch.log_ratio[i] + change)
    for i in range(step.size):
        accepted[i] = rng.random() < chance[i]
    _take(accepted, new.log_likelihood, now.log_likelihood)
    _take(accepted, new.log_density, now.log_density)
    for d in range(now.random_effects.shape[0]):
        _take(accepted, new.random_effects[d], now.random_effects[d])
    for i in range(step.size if gain else 0):
        step[i] = min(step[i] * exp(gain * (accepted[i] - _ACCEPT)), _LONGEST_STEP)


@subroutine
def _take(accepted: np.ndarray, new: np.ndarray, now: np.ndarray) -> None:
    for i in range(now.size):
        taken, kept = new[i], now[i]
        now[i] = taken if accepted[i] else kept


@inner
def bimodal(rng: np.random.Generator) -> float:
    """A symmetric step that is seldom near zero, where it would be wasted (Yang and Rodríguez 2013)."""
    return (_BIMODAL_MEAN if rng.random() < 0.5 else -_BIMODAL_MEAN) + _BIMODAL_SD * rng.standard_normal()
