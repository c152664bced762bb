"""The move over nodes: update all hyperparameters with the random effects all but integrated out.

Each participant's random effects are replaced by an ensemble of nodes, one of which is her current value
(after Neal 2011). A proposal is judged by the nodes' weighted sums, which approximate her marginal
likelihood. One node, drawn by its weight, then becomes her value. The nodes are a coset of a lattice, which
is a group, so the move is exact however few they are (Liu and Sabatti 2000). docs/sampler.md has the proof.

Fixed nodes need no new likelihood. Moving nodes follow the hyperparameters, and so suit a narrow population.
"""

import math
from typing import NamedTuple

import numpy as np

from urnbox.inference.kernels.arrays import Cube, Matrix, Vector
from urnbox.inference.kernels.jit import call, inner
from urnbox.inference.kernels.lanes import LANES, in_lanes, lane_sum, where
from urnbox.inference.kernels.population_density import locate, log_density
from urnbox.inference.kernels.vector_math import exp, log, sigmoid, softplus
from urnbox.inference.mcmc.blocked.guide import (
    Guide,
    Quadratic,
    log_volume,
    standardise,
    unstandardise,
    update_guide,
)
from urnbox.inference.mcmc.blocked.state import Point, Scratch, Target, copy, effects_to_theta

_WIDTH = 0.8
"""The scale of the logistic distribution that spreads the nodes, in sds of the guide."""


class Ensemble(NamedTuple):
    """One chain's nodes, in layers. A layer has ``LANES`` of each participant, on its last axis."""

    lattice: Cube  # layer × effect × lane, in the unit cube; the first node is the origin
    z: Cube  # layer × effect × node: standardised
    random_effects: Cube  # likewise, on the link scale
    offset: Matrix  # layer × node: log |dz/du|, the Jacobian from the unit cube
    log_likelihood: Matrix  # likewise
    weight: Matrix  # likewise
    total: Vector  # by participant: the sum of her weights
    score: Vector  # the log of the product of those, under the current population
    guiding: Vector  # the hyperparameters that moving nodes follow; scratch, as are the rest
    white: Matrix
    unconstrained: Matrix
    theta: Matrix


def _lattice(size: int, layers: int) -> np.ndarray:
    """Build a rank-1 lattice, {k·g/K mod 1}, one component of g at a time (Sloan and Reztsov 2002).

    Each minimises the worst error in integrating smooth periodic functions, given those before it.
    """
    nodes = layers * LANES
    options = np.outer(np.arange(1, nodes, 2), np.arange(nodes)) % nodes / nodes
    errors, product, axes = 1 + 12 * (options**2 - options + 1 / 6), np.ones(nodes), []
    for _ in range(size):
        axes.append((errors @ product).round(6).argmin())
        product *= errors[axes[-1]]
    return options[axes].reshape(size, layers, LANES).swapaxes(0, 1).copy()


def make_ensemble(target: Target, layers: int) -> Ensemble:
    _, effects, participants = target.density.weights.shape
    cells, nodes = target.participant_of_cell.size, participants * LANES
    return Ensemble(
        lattice=_lattice(effects, layers),
        z=np.zeros((layers, effects, nodes)),
        random_effects=np.zeros((layers, effects, nodes)),
        offset=np.zeros((layers, nodes)),
        log_likelihood=np.zeros((layers, nodes)),
        weight=np.zeros((layers, nodes)),
        total=np.zeros(participants),
        score=np.zeros(1),
        guiding=np.zeros(target.density.lower.size),
        white=np.zeros((effects, nodes)),
        unconstrained=np.zeros((target.rule.free.size, cells * LANES)),
        theta=np.zeros((cells, target.rule.fixed_values.size * LANES)),
    )


@inner
def _lay(z: np.ndarray, ensemble: Ensemble, rng: np.random.Generator) -> None:
    """Shift the lattice to each participant's u = logistic(z/width), with a random sign on each axis."""
    lattice, nodes, offset = in_lanes(ensemble.lattice), in_lanes(ensemble.z), in_lanes(ensemble.offset)
    for i in range(z.shape[1]):
        at_origin = 0.0
        for layer in range(len(ensemble.z)):
            offset[layer, i] = 1.0
        for d in range(z.shape[0]):
            own = z[d, i] / _WIDTH
            origin, sign = sigmoid(own), math.copysign(1.0, rng.random() - 0.5)
            for layer in range(len(ensemble.z)):
                u = origin + sign * lattice[layer, d, 0]
                u += where(u < 0, 1.0, where(u < 1, 0.0, -1.0))
                nodes[layer, d, i] = _WIDTH * log(u / (1 - u))
                offset[layer, i] *= u * (1 - u)
            # Far in a tail u rounds to 0 or 1, so the current value and its Jacobian are taken from z.
            ensemble.z[0, d, i * LANES] = z[d, i]
            at_origin = at_origin + 2 * softplus(own) - own
        for layer in range(len(ensemble.z)):
            offset[layer, i] = -log(offset[layer, i])
        ensemble.offset[0, i * LANES] = at_origin


@inner
def _place(target: Target, guide: Guide, ensemble: Ensemble, scratch: Scratch) -> None:
    """Map the nodes to the link scale through a guide, and compute their likelihoods."""
    for layer in range(len(ensemble.z)):
        random_effects = in_lanes(ensemble.random_effects[layer])
        unstandardise(guide, in_lanes(ensemble.z[layer]), random_effects)
        effects_to_theta(target, random_effects, in_lanes(ensemble.unconstrained), in_lanes(ensemble.theta))
        place, total = target.participant_of_cell, ensemble.log_likelihood[layer]
        call(target.rule_in_lanes, (ensemble.theta, target.entries, scratch.work, place, total))


@inner
def _weigh(target: Target, now: Point, ensemble: Ensemble, scratch: Scratch) -> float:
    """Weigh the nodes under the population ``scratch.at``. Give the sum of the log total weights.

    Against underflow, a participant's weights are stored relative to her current likelihood.
    """
    total, log_total = ensemble.total, scratch.spare[0]
    total[:] = 0.0
    for layer in range(len(ensemble.z)):
        weight, offset = ensemble.weight[layer], in_lanes(ensemble.offset[layer])
        log_density(target.density, scratch.at, ensemble.random_effects[layer], ensemble.white, weight)
        own, log_likelihood = in_lanes(weight), in_lanes(ensemble.log_likelihood[layer])
        for i in range(total.size):
            value = exp(own[i] + offset[i] + log_likelihood[i] - now.log_likelihood[i])
            own[i] = where(value > 0, value, 0.0)  # A far-out node can overflow a rule or a density.
            total[i] += lane_sum(own[i])
    for i in range(total.size):
        log_total[i] = log(total[i]) + now.log_likelihood[i]
    return log_total.sum()


@inner
def _pick(now: Point, ensemble: Ensemble, rng: np.random.Generator) -> None:
    """Give each participant the value of one of her nodes, drawn by its weight."""
    for i in range(ensemble.total.size):
        level, layer = rng.random() * ensemble.total[i], 0
        for _ in range(len(ensemble.z) - 1):
            mass = lane_sum(in_lanes(ensemble.weight)[layer, i])
            if mass >= level:
                break
            level, layer = level - mass, layer + 1
        weight, chosen = ensemble.weight[layer, i * LANES :], i * LANES
        for k in range(LANES - 1):
            level -= weight[k]
            chosen += level > 0
        now.log_likelihood[i] = ensemble.log_likelihood[layer, chosen]
        for d in range(now.random_effects.shape[0]):
            now.random_effects[d, i] = ensemble.random_effects[layer, d, chosen]


@inner
def move_over_nodes(
    target: Target,
    afresh: bool,
    moving: bool,
    ratio: float,
    frozen: np.ndarray,
    quadratic: Quadratic,
    guide: Guide,
    now: Point,
    new: Point,
    ensemble: Ensemble,
    scratch: Scratch,
    rng: np.random.Generator,
) -> bool:
    """Try ``new.hyperparameters``. ``ratio`` is the proposal's and the prior's log acceptance ratio.

    After any other kind of move, the nodes must first be laid ``afresh``, with ``new.hyperparameters``
    unchanged. If they are ``moving``, their guide follows the hyperparameters, but for those that
    ``frozen`` fixes.
    """
    if not ratio > -math.inf:
        return False
    score = 0.0
    if moving:
        for k in range(frozen.size):
            ensemble.guiding[k] = new.hyperparameters[k] if math.isnan(frozen[k]) else frozen[k]
        locate(target.density, ensemble.guiding, scratch.at)
        update_guide(scratch.at, quadratic, 1.0, guide)
        score = log_volume(guide, scratch.spare[0])
    if afresh:
        standardise(guide, now.random_effects, scratch.z)
        _lay(scratch.z, ensemble, rng)
    if afresh or moving:
        _place(target, guide, ensemble, scratch)
    locate(target.density, new.hyperparameters, scratch.at)
    score += _weigh(target, now, ensemble, scratch)
    if not (afresh or -rng.standard_exponential() < ratio + score - ensemble.score[0] < math.inf):
        return False
    ensemble.score[0] = score
    copy(new.hyperparameters, now.hyperparameters)
    _pick(now, ensemble, rng)
    log_density(target.density, scratch.at, now.random_effects, scratch.z, now.log_density)
    return True
