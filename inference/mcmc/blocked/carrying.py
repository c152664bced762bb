"""Carry the participants along as the hyperparameters move, each in the coordinates z of her first guide.

Those are non-centred where the population is much narrower than what her data can resolve, as at a small sd,
and nearly centred where her data are strong (compare Kleppe 2019). Atypical people do not depend on the
hyperparameters, and stay put. So does anyone who is at a sharp peak of her likelihood, which no step size
that suits the others could follow.

If the guides were exact, z would be standard normal whatever the hyperparameters. Its motion under that
density is a rotation, and the leapfrog steps deal only with the rest (Shahbaba et al. 2014).
"""

import numpy as np

from urnbox.inference.kernels.jit import inner, subroutine
from urnbox.inference.kernels.lanes import in_lanes, lane_sum, where
from urnbox.inference.kernels.population_density import add_gradient, add_slopes, log_gaussian
from urnbox.inference.kernels.vector_math import exp, log
from urnbox.inference.mcmc.blocked.guides import placed, standardise
from urnbox.inference.mcmc.blocked.state import (
    FOLLOWING,
    Chain,
    Dynamics,
    Plan,
    Target,
    copy,
    fill_uniform,
    update_likelihood_and_slope,
)

Z, MOMENTUM, FORCE, SLOPE = range(4)
"""The layers of ``scratch.carried``. The force leaves out the standard normal's. The slope is the
log-likelihood's, by her effects."""
_TYPICAL, _CARRIED = 1, 2  # The rows of ``scratch.rows`` that are 1 for such people.


@subroutine
def _is_gentle(plan: Plan, chain: Chain, b: int) -> float:
    """Give 1 unless the slope of her log-likelihood, by z, is far steeper than her guide expects."""
    root, slope = in_lanes(chain.guides.root[FOLLOWING]), in_lanes(chain.scratch.carried[SLOPE])
    squares = 0.0 * root[0, 0, b]  # It must start in lanes, or numba cannot type the comparison.
    for d in range(len(slope)):
        total = 0.0
        for j in range(d, len(slope)):
            total += root[j, d, b] * slope[j, b]
        squares += total * total
    return where(squares < plan.dynamics.steep, 1.0, 0.0)


@inner
def pick_up(target: Target, plan: Plan, chain: Chain, rng: np.random.Generator) -> None:
    """Draw each participant's class, and give those who are carried their z and its momentum."""
    scratch, now, state = chain.scratch, chain.now, in_lanes(chain.scratch.carried)
    typical, carried = in_lanes(scratch.rows[_TYPICAL]), in_lanes(scratch.rows[_CARRIED])
    x, z = in_lanes(now.random_effects), in_lanes(scratch.vectors[0])
    copy(now.random_effects, chain.new.random_effects)
    update_likelihood_and_slope(target, chain.new, scratch, scratch.carried[SLOPE])
    fill_uniform(scratch.rows[_TYPICAL], rng)
    for k in range(scratch.carried[MOMENTUM].size):
        scratch.carried[MOMENTUM].flat[k] = rng.standard_normal()
    for b in range(carried.size):
        chance = exp(log_gaussian(scratch.at, x, b, z) - in_lanes(now.log_density)[b])
        typical[b] = where(typical[b] < chance, in_lanes(target.density.present)[b], 0.0)
        carried[b] = typical[b] * _is_gentle(plan, chain, b)
        standardise(chain.guides, FOLLOWING, b, x, z)
        for d in range(z.size):
            state[Z, d, b] = where(carried[b] > 0, z[d], 0.0)
            state[MOMENTUM, d, b] *= carried[b]


@inner
def can_return(plan: Plan, chain: Chain) -> bool:
    """Tell whether the same people would be carried from the new point, as the reverse move needs."""
    typical, carried = in_lanes(chain.scratch.rows[_TYPICAL]), in_lanes(chain.scratch.rows[_CARRIED])
    changes = 0.0
    for b in range(carried.size):
        changes += lane_sum(abs(typical[b] * _is_gentle(plan, chain, b) - carried[b]))
    return changes == 0


@subroutine
def push(dynamics: Dynamics, chain: Chain, time: float) -> float:
    """Let the force act on the momenta, and give their kinetic energy."""
    state, energy = in_lanes(chain.scratch.carried), 0.0
    for d in range(state.shape[1]):
        for b in range(state.shape[2]):
            state[MOMENTUM, d, b] += time * dynamics.pace * state[FORCE, d, b]
            energy += state[MOMENTUM, d, b] * state[MOMENTUM, d, b]
    return lane_sum(energy) / 2


@inner
def rotate(dynamics: Dynamics, chain: Chain, time: float) -> None:
    """Move each z and its momentum as a standard normal density would, by an angle of about ``time``."""
    state, half = in_lanes(chain.scratch.carried), dynamics.pace * time / 2
    cosine, sine = (1 - half * half) / (1 + half * half), 2 * half / (1 + half * half)
    for d in range(state.shape[1]):
        for b in range(state.shape[2]):
            z, momentum = state[Z, d, b], state[MOMENTUM, d, b]
            state[Z, d, b], state[MOMENTUM, d, b] = cosine * z + sine * momentum, cosine * momentum - sine * z


@inner
def _differentiate(chain: Chain, b: int, typical: float, carried: float, deviation: np.ndarray) -> None:
    """Turn one block's slopes of the likelihood into forces on z, and pass on those on the hyperparameters.

    With x = mean + R·z, the slope of her log posterior by z is t = Rᵀ times that by x. The derivatives by the
    hyperparameters are those of a Gaussian density whose sums of deviations δ = x − μ, and of their products,
    were

        δ + v,    δδᵀ + v·nᵀ + n·vᵀ + R(I + Y)Rᵀ,    for v = R·t, n = mean − μ, Y[a, c] = z[min]·t[max].

    Y comes from the derivative of a Cholesky factor (Murray 2016).
    """
    scratch, at, size = chain.scratch, chain.scratch.at, deviation.size
    moments, root, state = (
        in_lanes(at.moments),
        in_lanes(chain.guides.root[FOLLOWING]),
        in_lanes(scratch.carried),
    )
    t, v, n = in_lanes(scratch.vectors[1]), in_lanes(scratch.vectors[2]), in_lanes(scratch.vectors[3])
    first, half = in_lanes(scratch.vectors[4]), in_lanes(scratch.vectors[5])
    second = in_lanes(scratch.products)
    for d in range(size):
        pull = 0.0
        for j in range(size):
            pull += at.precision[d, j] * deviation[j]
        first[d] = state[SLOPE, d, b] - pull * moments[size + d, b]
    for d in range(size):
        total = 0.0
        for j in range(d, size):
            total += root[j, d, b] * first[j]
        t[d] = total
        state[FORCE, d, b] = where(carried > 0, total + state[Z, d, b], 0.0)
    for d in range(size):
        # Row d of R(I + Y), from running sums over the row of R.
        earlier = later = 0.0
        for c in range(d, -1, -1):
            later += root[d, c, b] * t[c]
            half[c] = root[d, c, b] + state[Z, c, b] * later
        for c in range(d + 1):
            half[c] += t[c] * earlier
            earlier += root[d, c, b] * state[Z, c, b]
        v[d] = later * moments[size + d, b]
        n[d] = (in_lanes(chain.guides.mean)[FOLLOWING, d, b] - moments[d, b]) * moments[size + d, b]
        first[d] = typical * deviation[d] + where(carried > 0, v[d], 0.0)
        for j in range(d + 1):
            total = 0.0
            for c in range(j + 1):
                total += half[c] * root[j, c, b]
            total *= moments[size + d, b] * moments[size + j, b]
            total += v[d] * n[j] + n[d] * v[j]
            second[d, j] = typical * deviation[d] * deviation[j] + where(carried > 0, total, 0.0)
    add_slopes(at, b, typical, first, second)


@inner
def carry(target: Target, chain: Chain) -> None:
    """Put the carried people where their z and their first guides say, in ``chain.new``."""
    scratch, x = chain.scratch, in_lanes(chain.new.random_effects)
    carried, z = in_lanes(scratch.rows[_CARRIED]), in_lanes(scratch.vectors[0])
    for b in range(carried.size):
        for d in range(z.size):
            z[d] = in_lanes(scratch.carried)[Z, d, b]
        for d in range(z.size):
            x[d, b] = where(carried[b] > 0, placed(chain.guides, FOLLOWING, b, z, d), x[d, b])
    update_likelihood_and_slope(target, chain.new, scratch, scratch.carried[SLOPE])


@inner
def people_density(target: Target, chain: Chain) -> float:
    """Give the typical people's log density at the new point: of z if they are carried, else of x.

    Its gradient by the hyperparameters is added to that point's, and the force on z is written.
    """
    scratch, new, deviation = chain.scratch, chain.new, in_lanes(chain.scratch.vectors[0])
    typical, carried = in_lanes(scratch.rows[_TYPICAL]), in_lanes(scratch.rows[_CARRIED])
    score = people = 0.0
    for b in range(carried.size):
        own = log_gaussian(scratch.at, in_lanes(new.random_effects), b, deviation)
        _differentiate(chain, b, typical[b], carried[b], deviation)
        moving = in_lanes(new.log_likelihood)[b] - log(in_lanes(chain.guides.height)[FOLLOWING, b])
        score += lane_sum(where(typical[b] > 0, own, 0.0) + where(carried[b] > 0, moving, 0.0))
        people += lane_sum(typical[b])
    add_gradient(target.density, scratch.at, people, new.gradient, scratch.vectors[0])
    return score
