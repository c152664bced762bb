"""Follow a profile likelihood outwards from its maximum."""

import math
from collections.abc import Callable
from statistics import NormalDist

import numpy as np

from urnbox.inference.mle.maximiser import Maxima, Maximiser
from urnbox.models.trials import Trials

_DEEPEST = 50.0  # Margins are cut off this far below the floor; a steeper drop only slows the root finder.
_FIRST_STEP, _LONGEST_STEP = 0.1, 2.0  # In coordinates.
_PATIENCE = 10.0  # In log-likelihood.
_PRECISION_IF_CERTIFIED, _PRECISION = 1e-7, 1e-4


def reach(
    profile: Callable[[float], float],
    start: float,
    end: float,
    floor: float,
    first: float,
    patience: float = 0.0,
    precision: float = 1e-3,
) -> float:
    """Give the furthest coordinate from ``start`` towards ``end`` at which a profile is above ``floor``.

    Steps grow from ``first``. A profile can dip and recover, so the walk goes on until it is ``patience``
    below the floor, and then still tries the end. With no patience, a first step that falls gives ``start``.
    """
    from scipy.optimize import brentq

    margins = {start: 1.0}

    def margin(u: float) -> float:
        if u not in margins:
            margins[u] = max(profile(u) - floor, -_DEEPEST)
        return margins[u]

    inside, outside, u, step = start, None, start, first
    while u != end:
        before, u = u, end if abs(end - u) <= step else u + math.copysign(step, end - u)
        if margin(u) >= 0:
            inside, outside = u, None
        elif outside is None:
            outside = u
        hopeless = margin(u) < -patience and (abs(u) > abs(before) or not patience)
        step = math.inf if hopeless else min(2 * step, _LONGEST_STEP)
    if outside is None or (inside == start and not patience):
        return inside
    return float(brentq(margin, inside, outside, xtol=precision))


def profile_limits(search: Maximiser, trials: Trials, maxima: Maxima, level: float) -> np.ndarray:
    """Give one cell's likelihood-ratio limits, as parameter × 2: the hull of the values that χ²₁ accepts."""
    floor = maxima.loglik[0] - NormalDist().inv_cdf((1 + level) / 2) ** 2 / 2
    limits = np.empty((len(search.axes), 2))
    for k, axis in enumerate(search.axes):
        for side, end in enumerate(axis.ends):
            start = float(axis.coordinate(maxima.ends[0, k, side]))
            profile = search.profile(trials, maxima.at[0], k)
            precision = _PRECISION_IF_CERTIFIED if search.certified else _PRECISION
            u = reach(profile, start, end, floor, _FIRST_STEP, _PATIENCE, precision)
            u = search.round_outwards(axis, u, side)
            # A profile can jump where a factor changes sign, and the limit is then exactly 0.
            limits[k, side] = axis.limit(u if abs(u) > precision or abs(start) <= precision else 0.0)
    return limits
