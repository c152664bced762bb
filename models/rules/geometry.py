"""The geometry of the urn rules that are logistic regressions: one linear piece, split into orthants."""

from itertools import product
from typing import TYPE_CHECKING

import numpy as np

from urnbox.inference.mle.certified.cones import Cones, pyramids
from urnbox.models.tasks.urn import EVIDENCE, LOG_ODDS, PRIOR_LOG_ODDS

if TYPE_CHECKING:
    from urnbox.models.rules.rule import Rule

_FIRST, _SECOND, _THIRD, _ONE = np.eye(4)
_EITHER = (1.0, -1.0)


def _orthants(predictors: list[np.ndarray], signs: list[tuple[float, ...]], ratios: list) -> Cones:
    slopes = np.zeros((predictors[0].size, 2, 3, 1))
    slopes[:, 0, : len(predictors), 0] = np.transpose(predictors)
    bases = [np.eye(3)[: len(signs)] * np.array(sign)[:, None] for sign in product(*signs)]
    return pyramids(slopes, np.array(ratios), bases, np.zeros(len(bases), dtype=np.int64))


def weighting_cones(rule: "Rule", tables: np.ndarray) -> Cones:
    """φ is the slope γ ≥ 0 and the intercept (1 − γ)·logit p0."""
    x = tables[0, LOG_ODDS]
    return _orthants([x, np.ones_like(x)], [(1.0,), _EITHER], [(_FIRST, _ONE), (_SECOND, _ONE - _FIRST)])


def grether_cones(rule: "Rule", tables: np.ndarray) -> Cones:
    """φ is the weight of the evidence, that of the prior, and the bias."""
    predictors = [tables[0, EVIDENCE], tables[0, PRIOR_LOG_ODDS], np.ones(tables.shape[2])]
    return _orthants(predictors, [_EITHER] * 3, [(_SECOND, _ONE), (_FIRST, _ONE), (_THIRD, _ONE)])
