"""Carry the participants along as the hyperparameters move, each at her place in her guide.

Fixed nodes fail where a population is much narrower than what one person's data can resolve: the funnel at a
small sd, or at a correlation near 1. This move is non-centred there, and nearly centred for people whose
data are strong (compare Kleppe 2019). Atypical people do not depend on the hyperparameters, and stay put.
"""

import numpy as np

from urnbox.inference.kernels.jit import inner
from urnbox.inference.kernels.lanes import LANES, in_lanes, lane_sum, where
from urnbox.inference.kernels.population_density import (
    NUDGE,
    add_gradient,
    add_slopes,
    log_gaussian,
)
from urnbox.inference.kernels.vector_math import exp, log
from urnbox.inference.mcmc.blocked.guides import follow_all, placed, standardise
from urnbox.inference.mcmc.blocked.state import (
    Chain,
    Plan,
    Target,
    fill_uniform,
    likelihoods_in_lanes,
    plain_likelihoods,
    spread_over_cells,
)

_WORTH_LANES = 4  # With fewer parameters, a likelihood in lanes costs more than one for each of them.
_CARRIED = 2  # The row of ``scratch.rows`` that is 1 for those who are carried.


@inner
def pick_up(target: Target, chain: Chain, rng: np.random.Generator) -> None:
    """Draw each participant's class, and keep her standardised effects in ``scratch.z``."""
    scratch, x = chain.scratch, in_lanes(chain.now.random_effects)
    carried, z = in_lanes(scratch.rows[_CARRIED]), in_lanes(scratch.vectors[0])
    fill_uniform(scratch.rows[_CARRIED], rng)
    for b in range(carried.size):
        typical = exp(log_gaussian(scratch.at, x, b, z) - in_lanes(chain.now.log_density)[b])
        carried[b] = where(carried[b] < typical, in_lanes(target.density.present)[b], 0.0)
        standardise(chain.guides, 0, b, x, z)
        for d in range(z.size):
            in_lanes(scratch.z)[d, b] = z[d]


@inner
def _nudged_likelihoods(target: Target, chain: Chain) -> None:
    """Fill the lanes of ``scratch.by_cell``: at the new point, and then with each parameter nudged."""
    scratch, values = chain.scratch, chain.scratch.unconstrained
    spread_over_cells(target, chain.new.random_effects[None], 0, 1, values)
    if len(values) < _WORTH_LANES:
        for lane in range(1 + len(values)):
            for p in range(len(values)):
                for c in range(scratch.cells.size):
                    values[p, c] += NUDGE * (int(p + 1 == lane) - int(p + 2 == lane))
            plain_likelihoods(target, scratch, scratch.cells, scratch.plain_by_cell)
            for c in range(scratch.cells.size):
                scratch.by_cell[c * LANES + lane] = scratch.plain_by_cell[c]
        return
    for p in range(len(values)):
        for c in range(scratch.cells.size - 1, -1, -1):
            in_lanes(values)[p, c] = values[p, c]
            values[p, c * LANES + (p + 1) % LANES] += NUDGE * (p + 1 < LANES)
    likelihoods_in_lanes(target, scratch)


@inner
def _likelihood_and_slope(target: Target, chain: Chain) -> None:
    """Write the new point's log-likelihood, and its derivatives by the effects in ``scratch.slope``.

    If the lanes are too few, the last derivatives count as 0, which only makes the proposal worse.
    """
    scratch, new = chain.scratch, chain.new
    _nudged_likelihoods(target, chain)
    new.log_likelihood[:] = 0.0
    scratch.slope[:] = 0.0
    for c, i in enumerate(target.participant_of_cell):
        value = scratch.by_cell[c * LANES]
        new.log_likelihood[i] += value
        for d, p in enumerate(target.parameter_of_effect):
            nudged = scratch.by_cell[c * LANES + p + 1] if p + 1 < LANES else value
            scratch.slope[d, i] += target.loading[d, c] * (nudged - value) / NUDGE


@inner
def _differentiate(chain: Chain, b: int, carried: float, deviation: np.ndarray) -> None:
    """Pass on the derivatives of one block's terms, in which x moves with the hyperparameters.

    With x = mean + R·z, and t = Rᵀ times the slope of her log posterior, they are those of a Gaussian
    density whose sums of deviations δ = x − μ, and of their products, were

        δ + v,    δδᵀ + v·nᵀ + n·vᵀ + R(I + Y)Rᵀ,    for v = R·t, n = mean − μ, Y[a, c] = z[max]·t[min].

    Y comes from the derivative of a Cholesky factor (Murray 2016).
    """
    scratch, at, size = chain.scratch, chain.scratch.at, deviation.size
    moments, root, z = in_lanes(at.moments), in_lanes(chain.guides.root[0]), in_lanes(scratch.z)
    t, v, n = in_lanes(scratch.vectors[1]), in_lanes(scratch.vectors[2]), in_lanes(scratch.vectors[3])
    first, second, half = (
        in_lanes(scratch.vectors[4]),
        in_lanes(scratch.matrices[0]),
        in_lanes(scratch.vectors[5]),
    )
    for d in range(size):
        pull = 0.0
        for j in range(size):
            pull += at.precision[d, j] * deviation[j]
        first[d] = in_lanes(scratch.slope)[d, b] - pull * moments[size + d, b]
        t[d] = 0.0
        for j in range(d + 1):
            t[d] += root[j, d, b] * first[j]
    for d in range(size):
        v[d] = 0.0
        for j in range(d, size):
            v[d] += root[d, j, b] * t[j] * moments[size + d, b]
        n[d] = (in_lanes(chain.guides.mean)[0, d, b] - moments[d, b]) * moments[size + d, b]
        first[d] = where(carried > 0, deviation[d] + v[d], 0.0)
        for c in range(size):
            total = root[d, c, b]
            for a in range(d, size):
                total += root[d, a, b] * z[max(a, c), b] * t[min(a, c)]
            half[c] = total
        for j in range(d + 1):
            total = 0.0
            for c in range(j, size):
                total += half[c] * root[j, c, b]
            total *= moments[size + d, b] * moments[size + j, b]
            total += deviation[d] * deviation[j] + v[d] * n[j] + n[d] * v[j]
            second[d, j] = where(carried > 0, total, 0.0)
    add_slopes(at, b, carried, first, second)


@inner
def carry(target: Target, plan: Plan, chain: Chain, gradient: np.ndarray) -> float:
    """Put the carried effects under the located population in ``chain.new``. Give the log density of z.

    Its gradient is added to ``gradient``.
    """
    density, scratch, at, new = target.density, chain.scratch, chain.scratch.at, chain.new
    x, carried, spare = (
        in_lanes(new.random_effects),
        in_lanes(scratch.rows[_CARRIED]),
        in_lanes(scratch.vectors[0]),
    )
    follow_all(plan, chain)
    for b in range(carried.size):
        for d in range(spare.size):
            spare[d] = in_lanes(scratch.z)[d, b]
        for d in range(spare.size):
            stays = in_lanes(chain.now.random_effects)[d, b]
            x[d, b] = where(carried[b] > 0, placed(chain.guides, 0, b, spare, d), stays)
    _likelihood_and_slope(target, chain)
    score = people = 0.0
    for b in range(carried.size):
        own = log_gaussian(at, x, b, spare)
        _differentiate(chain, b, carried[b], spare)
        own += in_lanes(new.log_likelihood)[b] - log(in_lanes(chain.guides.height)[0, b])
        score += lane_sum(where(carried[b] > 0, own, 0.0))
        people += lane_sum(carried[b])
    add_gradient(density, at, people, gradient, scratch.vectors[0])
    return score
