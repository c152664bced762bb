"""An outline of the population's posterior, from which all of its parameters are proposed at once."""

import math
from typing import NamedTuple

import numpy as np

from urnbox.inference.blocked.guide import Guide, fit_guide, standardise, unstandardise
from urnbox.inference.blocked.state import Point, Scratch
from urnbox.inference.blocked.unit_moves import crank_nicolson
from urnbox.models.jit import inner

_BENDS = np.array([-0.6, -0.4, -0.2, -0.1, 0.01, 0.1, 0.2, 0.3, 0.45, 0.6, 0.8, 1.0])


class Outline(NamedTuple):
    """exp(bend·(shared − centre)) is about the Gaussian ``guide``, in which it counts as a lone unit."""

    bend: np.ndarray
    centre: np.ndarray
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


def fit_outline(shared: np.ndarray) -> Outline:
    """Fit to draw × shared parameter."""
    centre = shared.mean(axis=0)
    bend = _bends(shared - centre)
    return Outline(bend, centre, fit_guide(np.exp(bend * (shared - centre))[:, :, None]))


@inner
def propose_outlined(
    outline: Outline, step: float, now: Point, new: Point, scratch: Scratch, rng: np.random.Generator
) -> float:
    """Write ``new.shared``, and give the proposal's part of the log acceptance ratio."""
    bent, z = scratch.bent[0], scratch.bent[1]
    for k in range(now.shared.size):
        bent[k, 0] = math.exp(outline.bend[k] * (now.shared[k] - outline.centre[k]))
    standardise(outline.guide, bent, z)
    # Some steps are short, so that a tail that the outline misses can be walked out of.
    scratch.noise[0] = min(step, 1.0) * (0.4 if rng.random() < 0.25 else 1.0)
    crank_nicolson(z, scratch.noise[:1], scratch.log_ratio, rng)
    unstandardise(outline.guide, z, bent)
    ratio = scratch.log_ratio[0]
    for k in range(now.shared.size):
        if not bent[k, 0] > 0:
            return -math.inf
        new.shared[k] = outline.centre[k] + math.log(bent[k, 0]) / outline.bend[k]
        ratio += outline.bend[k] * (now.shared[k] - new.shared[k])
    return ratio
