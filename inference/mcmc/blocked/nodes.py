"""Move a population that is not Gaussian, with the participants all but integrated out.

Each participant's effects are replaced by an ensemble of nodes, one of which is her current value (after
Neal 2011a). Their weighted sum approximates her marginal likelihood, by which a proposal is judged. One node,
drawn by its weight, then becomes her value. That is exact however few the nodes are; docs/sampler.md has the
proof. The proposals come from guides that were fitted to the posterior, which suits a few hyperparameters.
"""

import math

import numpy as np

from urnbox.inference.kernels.jit import call, inner
from urnbox.inference.kernels.lanes import LANES, in_lanes, lane_sum, where
from urnbox.inference.kernels.likelihood import fill_theta
from urnbox.inference.kernels.population_density import locate, log_density, log_prior
from urnbox.inference.kernels.vector_math import exp, log, sigmoid
from urnbox.inference.mcmc.blocked.guides import WIDTH, follow_all, guide_density, logistic, placed, propose
from urnbox.inference.mcmc.blocked.state import (
    FOLLOWING,
    JUMP,
    NODES,
    SWAP,
    WALK,
    WIDE_POSTERIOR,
    Chain,
    Plan,
    Target,
    copy,
    fill_uniform,
    spread_over_cells,
)

GUIDES, COUNTS = (FOLLOWING, WIDE_POSTERIOR), (NODES - 4, 4)
"""The guide that follows the population, and her wide posterior, each give a shifted lattice of nodes."""
_TRIES = JUMP, JUMP, SWAP, JUMP, WALK  # On one shift of the lattices.
_LOG_LIKELIHOOD, _CUMULATIVE_WEIGHT = range(2)  # The layers of ``Ensemble.terms``.
_USUAL = 3  # The row of ``scratch.rows`` with her log weight when the nodes were laid, to avoid overflow.


@inner
def _density_of_nodes(chain: Chain, b: int, x: np.ndarray) -> float:
    total, z = 0.0, in_lanes(chain.scratch.vectors[0])
    for n in range(len(GUIDES)):
        total += COUNTS[n] * guide_density(chain.guides, GUIDES[n], b, x, z)
    return total


@inner
def _shift_lattices(chain: Chain, rng: np.random.Generator) -> None:
    """Shift each lattice at random. One, drawn by its density there, goes through her current value."""
    scratch, now, origins = chain.scratch, chain.now, in_lanes(chain.ensemble.origins)
    x, z, draw = in_lanes(now.random_effects), in_lanes(scratch.vectors[0]), in_lanes(scratch.rows[0])
    fill_uniform(chain.ensemble.origins, rng)
    fill_uniform(scratch.rows[0], rng)
    for b in range(draw.size):
        total = _density_of_nodes(chain, b, x)
        current = in_lanes(now.log_likelihood)[b] + in_lanes(now.log_density)[b]
        in_lanes(scratch.rows[_USUAL])[b] = current - log(total)
        level = draw[b] * total
        for n in range(len(GUIDES)):
            share = COUNTS[n] * guide_density(chain.guides, GUIDES[n], b, x, z)
            for d in range(z.size):
                origins[n, d, b] = where((level >= 0) & (level < share), z[d], logistic(origins[n, d, b]))
            level -= share


@inner
def _place(plan: Plan, chain: Chain, b: int) -> None:
    """Map the lattices through the guides."""
    nodes, origins, k = in_lanes(chain.ensemble.nodes), in_lanes(chain.ensemble.origins), 0
    z, shift = in_lanes(chain.scratch.vectors[0]), in_lanes(chain.scratch.vectors[1])
    for n in range(len(GUIDES)):
        # Far in a tail the shift rounds to 0 or 1, so a lattice's first node is taken as it is.
        for d in range(z.size):
            z[d] = origins[n, d, b]
            shift[d] = sigmoid(z[d] / WIDTH)
        for place in range(COUNTS[n]):
            for d in range(z.size if place else 0):
                u = shift[d] + plan.lattice[k, d]
                z[d] = logistic(u - where(u < 1, 0.0, 1.0))
            for d in range(z.size):
                nodes[k, d, b] = placed(chain.guides, GUIDES[n], b, z, d)
            k += 1


@inner
def _likelihoods(target: Target, chain: Chain) -> None:
    """Compute those of several nodes at once, in lanes."""
    scratch, (_, nodes, theta, total, terms) = chain.scratch, chain.ensemble
    for first in range(0, NODES, LANES):
        spread_over_cells(target, nodes[first : first + LANES], scratch.unconstrained)
        fill_theta(target.rule, in_lanes(scratch.unconstrained), in_lanes(theta))
        call(target.rule_in_lanes, (theta, target.entries, scratch.work, target.participant_of_cell, total))
        for k in range(LANES):
            for i in range(terms.shape[2]):
                terms[_LOG_LIKELIHOOD, first + k, i] = total[i * LANES + k]


@inner
def _weigh(target: Target, plan: Plan, chain: Chain) -> float:
    """Lay the nodes under the located population, and give the sum of the participants' log total weights."""
    scratch, nodes, terms = chain.scratch, chain.ensemble.nodes, in_lanes(chain.ensemble.terms)
    density, usual, score = in_lanes(scratch.rows[1]), in_lanes(scratch.rows[_USUAL]), 0.0
    follow_all(plan, chain, FOLLOWING)
    for b in range(usual.size):
        _place(plan, chain, b)
    _likelihoods(target, chain)
    for k in range(NODES):
        log_density(target.density, scratch.at, nodes[k], scratch.rows[1], scratch.vectors[0])
        for b in range(usual.size):
            weight = exp(terms[_LOG_LIKELIHOOD, k, b] + density[b] - usual[b])
            weight /= _density_of_nodes(chain, b, in_lanes(nodes[k]))
            terms[_CUMULATIVE_WEIGHT, k, b] = where(weight > 0, weight, 0.0)  # A rule can overflow.
            if k:
                terms[_CUMULATIVE_WEIGHT, k, b] += terms[_CUMULATIVE_WEIGHT, k - 1, b]
    for b in range(usual.size):
        is_present = in_lanes(target.density.present)[b] > 0
        score += lane_sum(where(is_present, log(terms[_CUMULATIVE_WEIGHT, NODES - 1, b]), 0.0))
    return score


@inner
def _pick(chain: Chain, rng: np.random.Generator) -> None:
    """Give each participant the value of one of her nodes, drawn by its weight."""
    now, terms = chain.now, chain.ensemble.terms
    for i in range(terms.shape[2]):
        level, chosen = (1 - rng.random()) * terms[_CUMULATIVE_WEIGHT, NODES - 1, i], 0
        for k in range(NODES - 1):
            chosen += terms[_CUMULATIVE_WEIGHT, k, i] < level
        now.log_likelihood[i] = terms[_LOG_LIKELIHOOD, chosen, i]
        for d in range(len(now.random_effects)):
            now.random_effects[d, i] = chain.ensemble.nodes[chosen, d, i]


@inner
def _propose(plan: Plan, chain: Chain, kind: int, rng: np.random.Generator) -> float:
    """Write ``chain.new.hyperparameters``, and give the proposal's part of the log acceptance ratio."""
    now, new, spare = chain.now.hyperparameters, chain.new.hyperparameters, chain.scratch.proposal
    shift, scale, ratio = plan.straightening[0], plan.straightening[1], 0.0
    before, after = chain.scratch.straight[0], chain.scratch.straight[1]
    for k in range(now.size):
        in_lanes(before)[k, 0] = math.asinh((now[k] - shift[k]) / scale[k])
    in_lanes(spare)[0, 0] = propose(plan.guides, kind, 0, in_lanes(before), in_lanes(after), spare, rng)
    for k in range(now.size):
        new[k] = shift[k] + scale[k] * math.sinh(after[k, 0])
        ratio += math.log(math.cosh(after[k, 0]) / math.cosh(before[k, 0]))
    return ratio + spare[0, 0]


def move_over_nodes(target: Target, plan: Plan, chain: Chain, gain: float, rng: np.random.Generator) -> None:
    """Lay nodes through the current values, and try several proposals. There is no step size to adapt."""
    now, new, scratch = chain.now.hyperparameters, chain.new.hyperparameters, chain.scratch
    _shift_lattices(chain, rng)
    copy(now, new)
    current = ratio = 0.0
    for attempt in range(1 + len(_TRIES)):
        if attempt:
            ratio = _propose(plan, chain, _TRIES[attempt - 1], rng)
        locate(target.density, new, scratch.at)
        score = log_prior(target.density, new, chain.new.gradient, scratch.vectors[0])
        score += _weigh(target, plan, chain)
        if not attempt or math.log(rng.random()) < score - current + ratio < math.inf:
            current = score
            copy(new, now)
            _pick(chain, rng)
