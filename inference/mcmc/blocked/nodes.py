"""Nodes, over which the hyperparameters move with the random effects all but integrated out.

Each participant's effects are replaced by an ensemble of nodes, one of which is her current value (after
Neal 2011). Their weighted sum approximates her marginal likelihood. One node, drawn by its weight, then
becomes her value. That is exact however few the nodes are; docs/sampler.md has the proof.

Each guide contributes a shifted lattice. ``layout`` says how many nodes each has: with the first guide among
them the nodes are *moving*, and must be placed again for each value of the hyperparameters.
"""

import numpy as np

from urnbox.inference.kernels.jit import inner, subroutine
from urnbox.inference.kernels.lanes import LANES, in_lanes, lane_sum, where
from urnbox.inference.kernels.population_density import add_gradient, add_slopes, log_families, log_gaussian
from urnbox.inference.kernels.vector_math import exp, log, sigmoid
from urnbox.inference.mcmc.blocked.guides import WIDTH, guide_density, logistic, placed
from urnbox.inference.mcmc.blocked.state import (
    Chain,
    Layout,
    Target,
    fill_uniform,
    likelihoods_in_lanes,
    spread_over_cells,
)

LOG_LIKELIHOOD, LOG_FACTOR, FAMILY_WEIGHT, CUMULATIVE = NODE_TERMS = range(4)
"""The terms of ``Chain.node_terms``. A node's weight is its factor, which is its likelihood over the density
of the guides, times the population's density. ``FAMILY_WEIGHT`` is the part that comes from the families."""
_USUAL = 3  # The row of ``scratch.rows`` with her log weight when the nodes were laid, to avoid overflow.


@subroutine
def shift_lattices(layout: Layout, chain: Chain, rng: np.random.Generator) -> None:
    """Shift each lattice at random. One, drawn by its density there, goes through her current value."""
    scratch, now, origins = chain.scratch, chain.now, in_lanes(chain.origins)
    x, z, draw = in_lanes(now.random_effects), in_lanes(scratch.vectors[0]), in_lanes(scratch.rows[0])
    fill_uniform(chain.origins, rng)
    fill_uniform(scratch.rows[0], rng)
    for b in range(draw.size):
        total = 0.0
        for g in range(len(origins)):
            total += layout.counts[g] * guide_density(chain.guides, g, b, x, z)
        current = in_lanes(now.log_likelihood)[b] + in_lanes(now.log_density)[b]
        in_lanes(scratch.rows[_USUAL])[b] = current - log(total)
        level = draw[b] * total
        for g in range(len(origins)):
            share = layout.counts[g] * guide_density(chain.guides, g, b, x, z)
            for d in range(z.size):
                origins[g, d, b] = where((level >= 0) & (level < share), z[d], logistic(origins[g, d, b]))
            level -= share


@inner
def _place(layout: Layout, chain: Chain, b: int) -> None:
    nodes, origins, k = in_lanes(chain.nodes), in_lanes(chain.origins), 0
    z, shift = in_lanes(chain.scratch.vectors[0]), in_lanes(chain.scratch.vectors[1])
    for g in range(len(origins)):
        # Far in a tail the shift rounds to 0 or 1, so a lattice's first node is taken as it is.
        for d in range(z.size):
            z[d] = origins[g, d, b]
            shift[d] = sigmoid(z[d] / WIDTH)
        for place in range(layout.counts[g]):
            for d in range(z.size if place else 0):
                u = shift[d] + layout.lattice[k, d]
                z[d] = logistic(u - where(u < 1, 0.0, 1.0))
            for d in range(z.size):
                nodes[k, d, b] = placed(chain.guides, g, b, z, d)
            k += 1


@subroutine
def place_nodes(target: Target, layout: Layout, chain: Chain) -> None:
    """Map the lattices through the guides, and compute all of each node's weight but the Gaussian's part."""
    scratch, terms, count = chain.scratch, in_lanes(chain.node_terms), len(layout.lattice)
    for b in range(terms.shape[2]):
        _place(layout, chain, b)
    for first in range(0, count, LANES):
        spread_over_cells(target, chain.nodes, first, LANES, scratch.unconstrained)
        likelihoods_in_lanes(target, scratch)
        chain.node_terms[LOG_LIKELIHOOD, first : first + LANES] = 0.0
        for c, i in enumerate(target.participant_of_cell):
            for k in range(LANES):
                chain.node_terms[LOG_LIKELIHOOD, first + k, i] += scratch.by_cell[c * LANES + k]
    for k in range(count):
        log_families(target.density, scratch.at, chain.nodes[k], chain.node_terms[FAMILY_WEIGHT, k])
        for b in range(terms.shape[2]):
            total = 0.0
            for g in range(layout.counts.size):
                if layout.counts[g]:
                    density = guide_density(
                        chain.guides, g, b, in_lanes(chain.nodes[k]), in_lanes(scratch.vectors[0])
                    )
                    total += layout.counts[g] * density
            factor = terms[LOG_LIKELIHOOD, k, b] - log(total) - in_lanes(scratch.rows[_USUAL])[b]
            terms[LOG_FACTOR, k, b], terms[FAMILY_WEIGHT, k, b] = (
                factor,
                exp(terms[FAMILY_WEIGHT, k, b] + factor),
            )


@subroutine
def weigh_nodes(target: Target, layout: Layout, chain: Chain, gradient: np.ndarray) -> float:
    """Weigh the nodes under the located population, and give the sum of the log total weights.

    Its gradient by a Gaussian population's hyperparameters is added to ``gradient``, unless that is empty.
    """
    density, scratch, at, terms = target.density, chain.scratch, chain.scratch.at, in_lanes(chain.node_terms)
    deviation, first = in_lanes(scratch.vectors[0]), in_lanes(scratch.vectors[1])
    second, size = in_lanes(scratch.matrices[0]), len(at.root) if gradient.size else 0
    score = typical_people = 0.0
    for b in range(terms.shape[2]):
        total = typical = 0.0
        for d in range(size):
            first[d] = 0.0
            for j in range(d + 1):
                second[d, j] = 0.0
        for k in range(len(layout.lattice)):
            weight, other = 0.0, terms[FAMILY_WEIGHT, k, b]
            if density.family_share < 1:
                weight = exp(
                    log_gaussian(at, in_lanes(chain.nodes[k]), b, deviation) + terms[LOG_FACTOR, k, b]
                )
            weight, other = (
                where(weight > 0, weight, 0.0),
                where(other > 0, other, 0.0),
            )  # A rule can overflow.
            for d in range(size):
                weighted = weight * deviation[d]
                first[d] += weighted
                for j in range(d + 1):
                    second[d, j] += weighted * deviation[j]
            typical += weight
            total += weight + other
            terms[CUMULATIVE, k, b] = total
        is_present = in_lanes(density.present)[b] > 0
        score += lane_sum(where(is_present, log(total), 0.0))
        if size:
            share = where(is_present, 1 / total, 0.0)
            for d in range(size):
                first[d] *= share
                for j in range(d + 1):
                    second[d, j] *= share
            add_slopes(at, b, typical * share, first, second)
            typical_people += lane_sum(typical * share)
    if size:
        add_gradient(density, at, typical_people, gradient, scratch.vectors[0])
    return score


@subroutine
def pick_nodes(layout: Layout, chain: Chain, rng: np.random.Generator) -> None:
    """Give each participant the value of one of her nodes, drawn by the weights that were last computed."""
    now, cumulative, chosen = chain.now, in_lanes(chain.node_terms[CUMULATIVE]), chain.scratch.rows[0]
    fill_uniform(chosen, rng)
    for b in range(cumulative.shape[1]):
        level, below = (1 - in_lanes(chosen)[b]) * cumulative[len(layout.lattice) - 1, b], 0.0
        for k in range(len(layout.lattice) - 1):
            below += where(cumulative[k, b] < level, 1.0, 0.0)
        in_lanes(chosen)[b] = below
    for i in range(chosen.size):
        now.log_likelihood[i] = chain.node_terms[LOG_LIKELIHOOD, int(chosen[i]), i]
        for d in range(len(now.random_effects)):
            now.random_effects[d, i] = chain.nodes[int(chosen[i]), d, i]
