"""Urn models without parameters (Boos et al. 2016)."""

import numpy as np

from urnbox.models.rules.rule import rule
from urnbox.models.tasks.urn import EVIDENCE, H1, H2, LOG_ODDS


@rule("urn")
def bayes(theta: np.ndarray, table: np.ndarray, states: np.ndarray, out: np.ndarray) -> None:
    """logit P(H1) = logit(prior) + evidence."""
    for s in states:
        out[H2, s], out[H1, s] = 0.0, table[LOG_ODDS, s]


@rule("urn")
def base_rate_neglect(theta: np.ndarray, table: np.ndarray, states: np.ndarray, out: np.ndarray) -> None:
    """logit P(H1) = evidence."""
    for s in states:
        out[H2, s], out[H1, s] = 0.0, table[EVIDENCE, s]
