"""The convex pieces of a rule's parameter space on which its logits are linear.

The log-likelihood is concave on each piece, which lets a search be certain of the global maximum.
"""

from itertools import product
from typing import NamedTuple

import numpy as np

FIRST, SECOND, THIRD, ONE = np.eye(4)
"""The linear forms that pick one element of z = (φ₀, φ₁, φ₂, 1)."""

ROUNDING = 1e-12
"""A linear form counts as zero below this share of the size of its terms."""

NOISE = 1e-14
"""Slopes this small are rounding errors. Actions that are equal but for those must tie exactly."""


class LinearPieces(NamedTuple):
    """Logits that are linear in coefficients φ, on cones with their apex at φ = 0.

    φ₀ grows as choices follow the rule more closely. Each parameter is a ratio of two linear forms in z.
    """

    slopes: np.ndarray  # (setting, state) × action 1 or 2 × φ × piece: logits less that of action 0
    can_draw: np.ndarray  # by (setting, state): whether action 2 is on offer
    ratios: np.ndarray  # parameter × (numerator, denominator) × z
    bases: list[np.ndarray]  # by cone: a polygon of directions, as corner × φ
    piece: np.ndarray  # by cone


def logistic_regression(
    predictors: list[np.ndarray], signs: list[tuple[int, ...]], ratios: list[tuple[np.ndarray, np.ndarray]]
) -> LinearPieces:
    """Describe log-odds φ·predictors: one piece, split into an orthant for each allowed sign of each φ."""
    slopes = np.zeros((predictors[0].size, 2, 3, 1))
    slopes[:, 0, : len(predictors), 0] = np.transpose(predictors)
    bases = [np.eye(3)[: len(signs)] * np.array(sign)[:, None] for sign in product(*signs)]
    return LinearPieces(
        slopes, np.zeros(len(slopes)), np.array(ratios), bases, np.zeros(len(bases), np.int64)
    )
