"""Pareto-smoothed importance sampling (Vehtari et al. 2024).

The figures are ArviZ's, whose loop over the sets takes longer than the sampling does.
"""

import math

import numpy as np

TIE_BREAK = 1e-9
_SHORTEST_TAIL = 5


def good_k(draws: int) -> float:
    """Give the highest Pareto k at which so many draws give a reliable estimate."""
    return min(1 - 1 / math.log10(draws), 0.7) if draws > 1 else 0.7


def log_sum_exp(values: np.ndarray, axis: int = -1) -> np.ndarray:
    """As SciPy's, at a tenth of the time on large arrays and without its import."""
    top = values.max(axis=axis, keepdims=True)
    return np.log(np.exp(values - top).sum(axis=axis)) + top.squeeze(axis)


def break_ties(log_densities: np.ndarray) -> None:
    """In set × draw, spread each row whose least or greatest values are tied by ``TIE_BREAK``, in place.

    ArviZ refuses to fit a tail of equal values, as a trial has whose probability no parameter changes.
    """
    ends = log_densities.min(axis=1, keepdims=True), log_densities.max(axis=1, keepdims=True)
    tied = np.any([(log_densities == end).sum(axis=1) >= _SHORTEST_TAIL for end in ends], axis=0)
    log_densities[tied] += TIE_BREAK * np.linspace(-0.5, 0.5, log_densities.shape[1])


def _fit_pareto(excess: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Estimate a generalised Pareto's shape and scale from each rising row (Zhang and Stephens 2009)."""
    size = excess.shape[1]
    points = 30 + math.isqrt(size)
    quartile = excess[:, [int(size / 4 + 0.5) - 1]]
    rates = 1 / excess[:, -1:] + (1 - np.sqrt(points / (np.arange(points) + 0.5))) / (3 * quartile)
    shapes = np.array([np.log1p(-rate[:, None] * excess).mean(axis=1) for rate in rates.T]).T
    profile = size * (np.log(-rates / shapes) - shapes - 1)
    rate = (rates * np.exp(profile - log_sum_exp(profile)[:, None])).sum(axis=1, keepdims=True)
    shape = np.log1p(-rate * excess).mean(axis=1, keepdims=True)
    # A weak prior, worth ten values, draws the shape towards 0.5. A tail of mostly ties has no estimate.
    return np.where(quartile > excess[:, :1], (size * shape + 5) / (size + 10), np.nan), -shape / rate


def smooth(log_ratios: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Give normalised log weights and Pareto k for each row of set × draw."""
    draws = log_ratios.shape[1]
    size = max(_SHORTEST_TAIL, min(draws // 5, math.isqrt(9 * draws)))
    break_ties(lowered := -log_ratios)
    log_weights = lowered.min(axis=1, keepdims=True) - lowered
    order = np.argpartition(log_weights, -size - 1, axis=1)[:, -size - 1 :]
    order = np.take_along_axis(order, np.take_along_axis(log_weights, order, 1).argsort(axis=1), 1)
    cut, tail = np.split(np.take_along_axis(log_weights, order, 1), [1], axis=1)
    with np.errstate(all="ignore"):
        k, scale = _fit_pareto(np.exp(tail) * -np.expm1(cut - tail))
        quantiles = scale * np.expm1(-k * np.log1p(-(np.arange(size) + 0.5) / size)) / k
        fitted = np.minimum(np.log(np.exp(cut) + quantiles), 0)
    np.put_along_axis(log_weights, order[:, 1:], np.where(np.isfinite(k), fitted, tail), 1)
    log_weights -= log_sum_exp(log_weights)[:, None]
    # Having no estimate is harmless if no weight is twice the mean.
    is_even = log_weights.max(axis=1) < math.log(2 / draws)
    return log_weights, np.where(np.isnan(k[:, 0]), np.where(is_even, 0.0, np.inf), k[:, 0])


def leave_one_out(log_likelihood: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Give the lppd, the PSIS-LOO elpd and Pareto k for each row of trial × draw."""
    log_weights, k = smooth(-log_likelihood)
    lppd = log_sum_exp(log_likelihood) - math.log(log_likelihood.shape[1])
    return lppd, log_sum_exp(log_likelihood + log_weights), k
