"""Slide along the bent ridges of a rule whose logits are linear in products of its parameters.

A ridge that is straight in the products is a narrow curve on the link scale. So one effect, the absorber,
is not proposed but follows from the others, along each participant's own regression in the products.
"""

import math
from typing import NamedTuple

import numpy as np

from urnbox.inference.kernels.arrays import Cube, Indices, Matrix, Vector
from urnbox.inference.kernels.jit import address, subroutine
from urnbox.inference.kernels.vector_math import exp, log
from urnbox.inference.mcmc.blocked.guide import Guide, standardise, unstandardise
from urnbox.inference.mcmc.blocked.participant_moves import bimodal
from urnbox.inference.mcmc.blocked.state import Point, Scratch, copy
from urnbox.models.model import Model

_LARGEST_EXPONENT = 100  # Keeps the squares of products finite.
_SHRINKAGE = 0.01  # The ridge penalty of the regression on standardised products.


class Ridges(NamedTuple):
    """A product is exp(powers·x). The rule's last product has an absorber at each of its levels."""

    powers: Matrix  # product × effect
    absorber: Indices  # effects
    absorber_powers: Matrix  # absorber × effect: its own product; zeros if that is the effect itself
    directions: Matrix  # direction × effect: to step in
    slopes: Cube  # absorber × product × participant
    slide: int  # the address of ``propose_slide``, which is compiled only for rules that have ridges


def declared_ridges(model: Model) -> Ridges:
    """Write the rule's ``linear_in`` in terms of random effects, once for each within-person level."""
    effects = model.population.effects
    # A slope of a numeric predictor is not the logarithm of anything.
    level = {(e.parameter.name, e.label): d for d, e in enumerate(effects) if not e.is_slope}
    products = [names for names in model.rule.linear_in if any(name == names[-1] for name, _ in level)]
    rows: list[tuple[bool, int, np.ndarray]] = []
    for names in products if len(products) > 1 else ():
        for (name, label), d in level.items():
            if name == names[-1]:
                row = np.zeros(len(effects))
                factors = [level.get((other, label), level.get((other, ""), d)) for other in names]
                row[factors] = effects[d].parameter.link.name == "log"
                rows.append((names == products[-1], d, row))
    powers, absorber_powers = (
        np.array([row for absorbs, _, row in rows if absorbs == wanted]).reshape(-1, len(effects))
        for wanted in (False, True)
    )
    absorber = np.array([d for absorbs, d, _ in rows if absorbs], dtype=np.int64)
    # Change one effect, or one product alone. Where there is no common factor, the two are the same.
    axes = np.eye(len(effects))[powers.any(axis=0)]
    directions = np.unique(np.concatenate([axes, np.linalg.pinv(powers).T]).round(9) + 0.0, axis=0)
    slopes = np.zeros((absorber.size, len(powers), model.population.n_participants))
    arguments = Ridges, Guide, int, Point, Point, Vector, Scratch, np.random.Generator
    slide = address(propose_slide, *arguments) if absorber.size else 0
    return Ridges(powers, absorber, absorber_powers, directions, slopes, slide)


def fit_ridges(ridges: Ridges, random_effects: np.ndarray) -> Ridges:
    """Regress each absorber's product on the other products, from draw × effect × participant."""
    if not ridges.absorber.size:
        return ridges
    x = random_effects.T  # participant × effect × draw
    products = np.exp((ridges.powers @ x).clip(max=_LARGEST_EXPONENT))
    own_products = np.exp((ridges.absorber_powers @ x).clip(max=_LARGEST_EXPONENT))
    absorbed = np.where(ridges.absorber_powers.any(axis=1)[:, None], own_products, x[:, ridges.absorber])
    scale = products.std(axis=2, keepdims=True) + 1e-100
    z = (products - products.mean(axis=2, keepdims=True)) / scale
    gram = z @ z.swapaxes(1, 2) + _SHRINKAGE * np.eye(z.shape[1])
    slopes = np.linalg.solve(gram, z @ absorbed.swapaxes(1, 2)) / scale
    return ridges._replace(slopes=slopes.T.copy())


@subroutine
def _product(powers: np.ndarray, random_effects: np.ndarray, out: np.ndarray) -> None:
    """Write exp(powers·x) for each participant. Each power is 0 or 1."""
    out[:] = 0.0
    for d in range(powers.size):
        for i in range(out.size if powers[d] else 0):
            out[i] += random_effects[d, i]
    for i in range(out.size):
        out[i] = exp(out[i])


def propose_slide(
    ridges: Ridges,
    guide: Guide,
    d: int,
    now: Point,
    new: Point,
    step: np.ndarray,
    scratch: Scratch,
    rng: np.random.Generator,
) -> None:
    """Step in direction ``d``, or in a random one if that is negative, and then set the absorbers.

    An absorber's product changes by slopes·(the change in the others). The Jacobian is its old value over its
    new one.
    """
    if d < 0:
        standardise(guide, now.random_effects, scratch.z)
        for j in range(now.random_effects.shape[0]):
            for i in range(step.size):
                scratch.z[j, i] += step[i] * rng.standard_normal()
        unstandardise(guide, scratch.z, new.random_effects)
    else:
        direction, precision = ridges.directions[d], 0.0
        for j in range(direction.size):
            precision += (direction[j] / scratch.at.root[j, j]) ** 2
        for i in range(step.size):
            jump = step[i] / math.sqrt(precision) * bimodal(rng) * rng.standard_exponential()
            for j in range(direction.size):
                new.random_effects[j, i] = now.random_effects[j, i] + jump * direction[j]
    scratch.log_ratio[:] = 0.0
    before, after, change = scratch.spare[0], scratch.spare[1], scratch.spare[2]
    for r, absorber in enumerate(ridges.absorber):
        change[:] = 0.0
        for m in range(len(ridges.powers)):
            _product(ridges.powers[m], now.random_effects, before)
            _product(ridges.powers[m], new.random_effects, after)
            for i in range(step.size):
                change[i] += ridges.slopes[r, m, i] * (after[i] - before[i])
        own = new.random_effects[absorber]
        copy(now.random_effects[absorber], own)
        if not ridges.absorber_powers[r, absorber]:
            for i in range(step.size):
                own[i] += change[i]
            continue
        _product(ridges.absorber_powers[r], now.random_effects, before)
        _product(ridges.absorber_powers[r], new.random_effects, after)
        for i in range(step.size):
            wanted = before[i] + change[i]
            own[i] += log(abs(wanted) / after[i])
            scratch.log_ratio[i] += log(before[i] / wanted) if wanted > 0 else -math.inf
