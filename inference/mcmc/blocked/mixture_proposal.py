"""An outline of the population's posterior, from which all of its parameters are proposed at once."""

import math
from typing import NamedTuple

import numpy as np

from urnbox.inference.kernels.jit import inner
from urnbox.inference.mcmc.blocked.guide import Guide, fit_whole_and_parts, unstandardise
from urnbox.inference.mcmc.blocked.participant_moves import add_student, crank_nicolson
from urnbox.inference.mcmc.blocked.state import MIXTURE_PARTS, Point, Scratch

_MOST_FOR_PARTS = 4  # With more parameters, warm-up has too few draws to fit a mixture.
_REACH = 10
"""In sds, or link-scale units if that is more. A bend puts infinity within one step, where densities lose
their digits, and a rounding error could hold a chain for good."""
_BENDS = np.array([-0.6, -0.4, -0.2, -0.1, 0.01, 0.1, 0.2, 0.3, 0.45, 0.6, 0.8, 1.0])


class MixtureProposal(NamedTuple):
    """exp(bend·(shared − centre)) is about an equal mixture of Student t's, the participants of ``guide``."""

    bend: np.ndarray
    centre: np.ndarray
    reach: np.ndarray  # how far from the centre these proposals go
    guide: Guide


def _bends(centred: np.ndarray) -> np.ndarray:
    """Choose the powers under which exp(draw × parameter) is most nearly Gaussian (Manly 1976).

    They even out the long tail of a log sd near zero, and straighten a trade-off between two costs.
    """
    options = _BENDS[:, None] / np.maximum(centred.std(axis=0), 0.5)
    bent = np.exp(options[:, None] * centred) / options[:, None]
    bent -= bent.mean(axis=1, keepdims=True)
    current, bends = centred.copy(), np.empty(centred.shape[1])
    for k in [*range(bends.size)] * 2:
        others, own = np.delete(current, k, axis=1), bent[:, :, k].T
        gram = others.T @ others + 1e-9 * np.eye(bends.size - 1)
        best = np.square(own - others @ np.linalg.solve(gram, others.T @ own)).sum(axis=0).argmin()
        current[:, k], bends[k] = own[:, best], options[best, k]
    return bends


def fit_mixture(hyperparameters: np.ndarray) -> MixtureProposal:
    """Fit to draw × hyperparameter."""
    centre = hyperparameters.mean(axis=0)
    bend = _bends(hyperparameters - centre)
    rounds = 8 if bend.size <= _MOST_FOR_PARTS else 0
    guide = fit_whole_and_parts(np.exp(bend * (hyperparameters - centre)), MIXTURE_PARTS - 1, rounds)
    return MixtureProposal(bend, centre, _REACH * np.maximum(hyperparameters.std(axis=0), 1), guide)


@inner
def _log_density(mixture: MixtureProposal, hyperparameters: np.ndarray, scratch: Scratch) -> float:
    """Leave the bent values, standardised by each part, and each part's density in ``scratch``."""
    bent, z, density, log_jacobian = scratch.parts[0], scratch.parts[1], scratch.by_part[0], 0.0
    for k in range(hyperparameters.size):
        power = mixture.bend[k] * (hyperparameters[k] - mixture.centre[k])
        bent[k, :], log_jacobian = math.exp(power), log_jacobian + power
    density[:] = 0.0
    add_student(mixture.guide, bent, density, z, scratch.by_part[1])
    return math.log(density.sum()) + log_jacobian


@inner
def propose_from_mixture(
    mixture: MixtureProposal, step: float, now: Point, new: Point, scratch: Scratch, rng: np.random.Generator
) -> float:
    """Write ``new.hyperparameters``, and give the proposal's part of the log acceptance ratio."""
    bent, z, density, spare = scratch.parts[0], scratch.parts[1], scratch.by_part[0], scratch.by_part[1]
    before = _log_density(mixture, now.hyperparameters, scratch)
    # Some steps are short, so that a tail that the outline misses can be walked out of.
    spare[0] = min(step, 1.0) * (0.4 if rng.random() < 0.2 else 1.0)
    if spare[0] == 1:
        density[:] = 1.0  # An independent draw may come from any part; a step must stay in its own.
    level, part = rng.random() * density.sum(), 0
    for k in range(MIXTURE_PARTS - 1):
        level -= density[k]
        part += level > 0
    for k in range(now.hyperparameters.size):
        z[k, 0] = z[k, part]
    crank_nicolson(z, spare[:1], scratch.log_ratio, rng)
    for k in range(now.hyperparameters.size):
        z[k, part] = z[k, 0]
    unstandardise(mixture.guide, z, bent)
    for k in range(now.hyperparameters.size):
        away = math.log(bent[k, part]) / mixture.bend[k]
        if not (
            abs(away) < mixture.reach[k]
            and abs(now.hyperparameters[k] - mixture.centre[k]) < mixture.reach[k]
        ):
            return -math.inf
        new.hyperparameters[k] = mixture.centre[k] + away
    return before - _log_density(mixture, new.hyperparameters, scratch)
