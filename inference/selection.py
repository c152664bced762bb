"""Random-effects model selection: people may differ in which model describes them (Stephan et al. 2009)."""

from typing import NamedTuple

import numpy as np


class Selection(NamedTuple):
    """``membership`` is participant × model; the other arrays are by model."""

    membership: np.ndarray
    frequency: np.ndarray
    frequency_sd: np.ndarray
    exceedance: np.ndarray
    protected_exceedance: np.ndarray
    omnibus_risk: float


def select(log_evidence: np.ndarray, rng: np.random.Generator) -> Selection:
    """Infer model frequencies from participant × model scores, by variational Bayes with a flat prior.

    The exceedance probability, that a model is the most frequent, is protected against the chance that all
    are equally frequent, the Bayesian omnibus risk (Rigoux et al. 2014).
    """
    from scipy.special import digamma, gammaln, logsumexp, softmax

    count, models = log_evidence.shape
    alpha = np.ones(models)
    for _ in range(10_000):
        membership = softmax(log_evidence + digamma(alpha), axis=1)
        alpha, previous = 1 + membership.sum(axis=0), alpha
        if np.abs(alpha - previous).max() < 1e-9:
            break
    log_frequency = digamma(alpha) - digamma(alpha.sum())
    divergence = gammaln(alpha.sum()) - gammaln(alpha).sum() - gammaln(models) + (alpha - 1) @ log_frequency
    free_energy = logsumexp(log_evidence + log_frequency, axis=1).sum() - divergence
    null = logsumexp(log_evidence, axis=1).sum() - count * np.log(models)
    risk = float(softmax([null, free_energy])[0])
    exceedance = (
        np.bincount(rng.gamma(alpha, size=(100_000, models)).argmax(axis=1), minlength=models) / 100_000
    )
    frequency = alpha / alpha.sum()
    sd = np.sqrt(frequency * (1 - frequency) / (alpha.sum() + 1))
    return Selection(membership, frequency, sd, exceedance, (1 - risk) * exceedance + risk / models, risk)
