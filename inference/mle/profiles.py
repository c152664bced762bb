"""Follow a profile likelihood outwards from its maximum."""

import math
from collections.abc import Callable
from statistics import NormalDist

import numpy as np

from urnbox.inference.mle.maximiser import Maxima, Maximiser
from urnbox.models.trials import Trials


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
            # The full height of a wall would only slow the root finder.
            margins[u] = max(profile(u) - floor, -50.0)
        return margins[u]

    inside, outside, u, step = start, None, start, first
    while u != end:
        before, u = u, end if abs(end - u) <= step else u + math.copysign(step, end - u)
        if margin(u) >= 0:
            inside, outside = u, None
        elif outside is None:
            outside = u
        hopeless = margin(u) < -patience and (abs(u) > abs(before) or not patience)
        step = math.inf if hopeless else min(2 * step, 2.0)
    if outside is None or (inside == start and not patience):
        return inside
    return float(brentq(margin, inside, outside, xtol=precision))


def profile_limits(search: Maximiser, trials: Trials, maxima: Maxima, level: float) -> np.ndarray:
    """Give one cell's likelihood-ratio limits, as parameter × 2: the hull of the values that χ²₁ accepts."""
    floor = maxima.loglik[0] - NormalDist().inv_cdf((1 + level) / 2) ** 2 / 2
    limits = np.empty((len(search.axes), 2))
    for k, axis in enumerate(search.axes):
        for side, end in enumerate(axis.ends):
            start, profile = (
                float(axis.coordinate(maxima.ends[0, k, side])),
                search.profile(trials, maxima.at[0], k),
            )
            precision = 1e-7 if search.certified else 1e-4
            u = search.round_outwards(axis, reach(profile, start, end, floor, 0.1, 10.0, precision), side)
            # A profile can jump where a factor changes sign, and the limit is then exactly 0.
            limits[k, side] = axis.limit(u if abs(u) > precision or abs(start) <= precision else 0.0)
    return limits
