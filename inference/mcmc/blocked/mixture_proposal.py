"""A mixture fitted to the hyperparameters' posterior, from which all of them are proposed at once."""

import math
from typing import NamedTuple

import numpy as np

from urnbox.inference.kernels.arrays import Vector
from urnbox.inference.kernels.jit import inner
from urnbox.inference.mcmc.blocked.guide import Guide, fit_whole_and_parts, unstandardise
from urnbox.inference.mcmc.blocked.participant_moves import add_student, crank_nicolson
from urnbox.inference.mcmc.blocked.state import MIXTURE_COMPONENTS, MixtureScratch, Point

_MOST_FOR_EM = 4  # With more hyperparameters, warm-up has too few draws to fit several components.
_EM_ROUNDS = 8
_REACH = 10
"""In sds, or link-scale units if that is more. The transformation puts infinity within one step. Densities
lose their digits out there, and a rounding error could trap a chain for good."""
_POWERS = np.array([-0.6, -0.4, -0.2, -0.1, 0.01, 0.1, 0.2, 0.3, 0.45, 0.6, 0.8, 1.0])
_LEAST_SD = 0.5  # The candidate powers are those above, over the hyperparameter's sd or this.
_SHORT_SHARE, _SHORT_STEP = 0.2, 0.4
"""Some steps are shortened, so that a chain can walk out of a tail that the mixture misses."""


class MixtureProposal(NamedTuple):
    """exp(power·(hyperparameters − centre)) is about an equal mixture of Student t's."""

    power: Vector
    centre: Vector
    reach: Vector  # how far from the centre these proposals go
    components: Guide  # with the component where guides have the participant


def _powers(centred: np.ndarray) -> np.ndarray:
    """Choose the powers under which exp(power·value) is most nearly Gaussian (Manly 1976).

    Each in turn minimises the residual variance, given the others. They even out the long tail of a log sd
    near zero, and straighten a trade-off between two costs.
    """
    options = _POWERS[:, None] / np.maximum(centred.std(axis=0), _LEAST_SD)
    transformed = np.exp(options[:, None] * centred) / options[:, None]
    transformed -= transformed.mean(axis=1, keepdims=True)
    current, powers = centred.copy(), np.empty(centred.shape[1])
    for k in [*range(powers.size)] * 2:
        others, own = np.delete(current, k, axis=1), transformed[:, :, k].T
        gram = others.T @ others + 1e-9 * np.eye(powers.size - 1)
        best = np.square(own - others @ np.linalg.solve(gram, others.T @ own)).sum(axis=0).argmin()
        current[:, k], powers[k] = own[:, best], options[best, k]
    return powers


def fit_mixture(hyperparameters: np.ndarray) -> MixtureProposal:
    """Fit to draw × hyperparameter."""
    centre = hyperparameters.mean(axis=0)
    power = _powers(hyperparameters - centre)
    rounds = _EM_ROUNDS if power.size <= _MOST_FOR_EM else 0
    transformed = np.exp(power * (hyperparameters - centre))
    components = fit_whole_and_parts(transformed, MIXTURE_COMPONENTS - 1, rounds)
    return MixtureProposal(power, centre, _REACH * np.maximum(hyperparameters.std(axis=0), 1), components)


@inner
def _evaluate(mixture: MixtureProposal, hyperparameters: np.ndarray, work: MixtureScratch) -> float:
    """Give the mixture's log density. Also fill in ``work.z`` and ``work.density``, for each component."""
    log_jacobian = 0.0
    for k in range(hyperparameters.size):
        exponent = mixture.power[k] * (hyperparameters[k] - mixture.centre[k])
        work.transformed[k, :] = math.exp(exponent)
        log_jacobian += exponent
    work.density[:] = 0.0
    add_student(mixture.components, work.transformed, work.density, work.z, work.spare)
    return math.log(work.density.sum()) + log_jacobian


@inner
def propose_from_mixture(
    mixture: MixtureProposal,
    step: float,
    now: Point,
    new: Point,
    work: MixtureScratch,
    rng: np.random.Generator,
) -> float:
    """Write ``new.hyperparameters``, and give the proposal's part of the log acceptance ratio.

    A step is made within a component that is drawn by its share of the density at the current value. An
    independent draw comes from any component. Either is reversible with respect to the mixture.
    """
    before = _evaluate(mixture, now.hyperparameters, work)
    z, chance, length, unused_ratio = work.z, work.density, work.spare[:1], work.spare[1:2]
    length[0] = min(step, 1.0) * (_SHORT_STEP if rng.random() < _SHORT_SHARE else 1.0)
    if length[0] == 1:
        chance[:] = 1.0
    level, component = rng.random() * chance.sum(), 0
    for k in range(MIXTURE_COMPONENTS - 1):
        level -= chance[k]
        component += level > 0
    # Given one length, ``crank_nicolson`` moves the first column alone.
    for k in range(now.hyperparameters.size):
        z[k, 0] = z[k, component]
    crank_nicolson(z, length, unused_ratio, rng)
    for k in range(now.hyperparameters.size):
        z[k, component] = z[k, 0]
    unstandardise(mixture.components, z, work.transformed)
    for k in range(now.hyperparameters.size):
        centre, reach = mixture.centre[k], mixture.reach[k]
        away = math.log(work.transformed[k, component]) / mixture.power[k]
        if not (abs(away) < reach and abs(now.hyperparameters[k] - centre) < reach):
            return -math.inf
        new.hyperparameters[k] = centre + away
    return before - _evaluate(mixture, new.hyperparameters, work)
