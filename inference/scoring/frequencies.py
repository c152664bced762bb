"""Random-effects model selection: people may differ in which model describes them (Stephan et al. 2009).

The posterior of the frequencies is integrated by importance sampling. Gibbs sampling crawls where two models
are nearly alike, and variational Bayes is then far too sure; independent draws have neither fault.
"""

import itertools
from typing import NamedTuple

import numpy as np

_POINTS, _POINTS_FOR_A_TIE = 2**14, 2**12
_MOST_POINTS = 2**18
_BLOCK = 8
"""People whose likelihoods are multiplied before a logarithm is taken."""
_VALUES_AT_ONCE = 2**15
"""Few enough to stay in the cache, and to keep BLAS from starting threads."""


class Selection(NamedTuple):
    """``membership`` is participant × model; the other arrays are by model."""

    membership: np.ndarray
    frequency: np.ndarray
    frequency_sd: np.ndarray
    exceedance: np.ndarray
    protected_exceedance: np.ndarray
    omnibus_risk: float


class _Posterior(NamedTuple):
    """Weighted draws of the frequencies, as draw × model, and the log marginal likelihood."""

    draws: np.ndarray
    weights: np.ndarray
    log_evidence: float


def _gaussian(likelihood: np.ndarray, prior: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Approximate the posterior's mean and covariance, by Newton's method on a self-concordant function."""
    centre = prior / prior.sum()
    for _ in range(1000):
        scaled = likelihood / (likelihood @ centre)[:, None]
        inverse = np.linalg.inv(scaled.T @ scaled + np.diag(prior / centre**2))
        total = inverse.sum(axis=1)
        covariance = inverse - np.outer(total, total) / total.sum()  # Given that the frequencies sum to 1.
        gradient = scaled.sum(axis=0) + prior / centre - len(likelihood) - prior.sum()
        step = covariance @ gradient
        decrement = np.sqrt(abs(gradient @ step))
        if decrement < 1e-3:
            break
        centre = centre + step / (1 + decrement)
    return centre, covariance


def _lattice(count: int, size: int, rng: np.random.Generator) -> np.ndarray:
    """Spread points evenly over the unit cube, as coordinate × point."""
    primes = itertools.islice((n for n in itertools.count(2) if all(n % k for k in range(2, n))), size - 1)
    index = np.arange(count) + 0.5
    return np.array([index / count, *((index * np.sqrt(p) + rng.random()) % 1 for p in primes)])


def _propose(centre: np.ndarray, covariance: np.ndarray, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Turn points of the cube into frequencies, as draw × model, with their log density.

    From the rarest model on, each frequency is logistic about its Gaussian mean given the earlier ones, and
    cut to what they leave. That follows any ridge between similar models, and has the heavier tails.
    """
    from scipy.special import expit, logit

    *order, commonest = np.argsort(centre)
    root = np.linalg.cholesky(covariance[np.ix_(order, order)])
    draws, residuals = np.empty((centre.size, points.shape[1])), np.empty_like(points)
    left, log_density = np.ones(points.shape[1]), np.zeros(points.shape[1])
    for j, model in enumerate(order):
        mean, sd = centre[model] + root[j, :j] @ residuals[:j], root[j, j]
        # The mode of a gamma distribution with these moments: 0 for a model that describes nobody.
        mode, scale = np.clip(mean - sd**2 / np.maximum(mean, sd), 0, left), 0.7 * sd
        low, high = expit(-mode / scale), expit((left - mode) / scale)
        share = (low + points[j] * (high - low)).clip(1e-300, 1 - 1e-16)
        draws[model] = np.clip(mode + scale * logit(share), 1e-12 * left, (1 - 1e-12) * left)
        log_density += np.log(share * (1 - share) / scale / np.maximum(high - low, 1e-300))
        residuals[j], left = (draws[model] - mean) / sd, left - draws[model]
    draws[commonest] = left
    return draws.T, log_density


def _log_likelihood(likelihood: np.ndarray, draws: np.ndarray) -> np.ndarray:
    padded = np.vstack([likelihood, np.ones((-len(likelihood) % _BLOCK, likelihood.shape[1]))])
    chunks = np.array_split(draws, min(len(draws), 1 + len(draws) * len(padded) // _VALUES_AT_ONCE))
    blocks = ((padded @ chunk.T).reshape(_BLOCK, -1, len(chunk)).prod(axis=0) for chunk in chunks)
    with np.errstate(divide="ignore"):
        return np.concatenate([np.log(block).sum(axis=0) for block in blocks])


def _integrate(likelihood: np.ndarray, prior: np.ndarray, least: int, rng: np.random.Generator) -> _Posterior:
    """Weigh draws of the frequencies under a Dirichlet prior, with more draws if the weights are uneven."""
    from scipy.special import gammaln, logsumexp, softmax

    if prior.size == 1:
        return _Posterior(np.ones((1, 1)), np.ones(1), float(np.log(likelihood).sum()))
    centre, covariance = _gaussian(likelihood, prior)
    count = least
    while True:
        draws, log_density = _propose(centre, covariance, _lattice(count, prior.size - 1, rng))
        log_prior = np.log(draws) @ (prior - 1) + gammaln(prior.sum()) - gammaln(prior).sum()
        log_weights = _log_likelihood(likelihood, draws) + log_prior - log_density
        weights = softmax(log_weights)
        if 1 / (weights @ weights) >= least / 3 or count >= _MOST_POINTS:
            return _Posterior(draws, weights, float(logsumexp(log_weights) - np.log(count)))
        count *= 4


def _best_tie(
    likelihood: np.ndarray, order: np.ndarray, rng: np.random.Generator
) -> tuple[float, np.ndarray]:
    """Find the best supported of the hypotheses that the first 2, 3, ... models are equally frequent.

    The other models' frequencies stay free. Gives its log evidence, and the exceedance under it.
    """
    best, exceedance = -np.inf, np.zeros(order.size)
    for size in range(2, order.size + 1):
        tied, others = order[:size], order[size:]
        shares = np.array([size] + [1] * others.size, dtype=float)
        merged = np.column_stack([likelihood[:, tied].mean(axis=1), likelihood[:, others]])
        draws, weights, evidence = _integrate(merged, shares, _POINTS_FOR_A_TIE, rng)
        if evidence < best - 5:  # The models that follow are rarer still.
            break
        if evidence > best:
            wins = np.bincount((draws / shares).argmax(axis=1), weights, shares.size)
            best, exceedance[tied], exceedance[others] = evidence, wins[0] / size, wins[1:]
    return best, exceedance


def _membership(likelihood: np.ndarray, posterior: _Posterior) -> np.ndarray:
    count = 2000
    draws = posterior.draws[np.searchsorted(posterior.weights.cumsum(), (np.arange(count) + 0.5) / count)]
    parts = ((1 / (likelihood @ chunk.T)) @ chunk for chunk in np.array_split(draws, 40))
    return likelihood * sum(parts) / count


def select(log_evidence: np.ndarray, rng: np.random.Generator) -> Selection:
    """Infer the frequencies of two or more models from participant × model scores, with a flat prior.

    The exceedance probability, that a model is the most frequent, is protected against the chance of a tie,
    the Bayesian omnibus risk (Rigoux et al. 2014). Their tie is of all models, which a single hopeless one
    refutes. Here it is of as many leading models as the data best support, so a hopeless one changes nothing.
    """
    from scipy.special import expit

    likelihood = np.exp(log_evidence - log_evidence.max(axis=1, keepdims=True))
    models = likelihood.shape[1]
    if (likelihood == 1).all():  # The posterior is the prior.
        even = np.full(models, 1 / models)
        return Selection(
            likelihood / models, even, np.sqrt(even * (1 - even) / (models + 1)), even, even, 0.5
        )
    draws, weights, evidence = posterior = _integrate(likelihood, np.ones(models), _POINTS, rng)
    frequency = weights @ draws
    sd = np.sqrt(weights @ (draws - frequency) ** 2)
    exceedance = np.bincount(draws.argmax(axis=1), weights, models)
    tie, under_tie = _best_tie(likelihood, np.argsort(-frequency), rng)
    risk = float(expit(tie - evidence))
    protected = (1 - risk) * exceedance + risk * under_tie
    return Selection(_membership(likelihood, posterior), frequency, sd, exceedance, protected, risk)
