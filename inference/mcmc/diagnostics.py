"""Rank-normalised R-hat and effective sample sizes (Vehtari et al. 2021), for many quantities at once.

The figures are ArviZ's. The sampler checks thousands of quantities several times a fit, which would take
longer through ArviZ than the sampling does.
"""

import functools
import math
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from urnbox.inference.kernels.arrays import IndexMatrix, Indices, Matrix, Vector
from urnbox.inference.kernels.jit import inner, kernel, subroutine, summing
from urnbox.inference.parallel import thread_map

R_HAT_LIMIT = 1.01


class Diagnostics(NamedTuple):
    r_hat: np.ndarray
    ess_bulk: np.ndarray
    ess_tail: np.ndarray

    def met(self, min_ess: float, max_r_hat: float = R_HAT_LIMIT) -> np.ndarray:
        """Tell which quantities have converged."""
        return (self.r_hat <= max_r_hat) & (np.minimum(self.ess_bulk, self.ess_tail) >= min_ess)


@summing
def _variances(chains: np.ndarray) -> tuple[float, float]:
    """Centre each chain in place. Give the mean variance within chains, and the variance of their means."""
    count, length = chains.shape
    grand_mean = within = between = 0.0
    for c in range(count):
        chain, mean = chains[c], 0.0
        for i in range(length):
            mean += chain[i]
        mean /= length
        between += (mean - grand_mean) ** 2 * c / (c + 1)  # Welford's update
        grand_mean += (mean - grand_mean) / (c + 1)
        for i in range(length):
            chain[i] -= mean
            within += chain[i] ** 2
    return within / (count * (length - 1)), between / (count - 1)


@summing
def _autocovariance(chains: np.ndarray, lag: int) -> float:
    total = 0.0
    for c in range(chains.shape[0]):
        early, late = chains[c], chains[c, lag:]
        for i in range(late.size):
            total += early[i] * late[i]
    return total / chains.size


@subroutine
def _r_hat_and_ess(chains: np.ndarray, with_ess: bool) -> tuple[float, float]:
    """Sum autocorrelations by Geyer's initial monotone sequence."""
    length = chains.shape[1]
    within, between = _variances(chains)
    pooled = within * (length - 1) / length + between
    if not (with_ess and pooled > 0):
        return math.sqrt(pooled / within), float(chains.size)
    total, previous, even, lag = 0.0, math.inf, 1.0, 0
    pair = 2 - (within - _autocovariance(chains, 1)) / pooled
    while lag + 1 < length - 3 and pair > 0:
        previous = min(previous, pair)
        total += previous
        lag += 2
        even = 1 - (within - _autocovariance(chains, lag)) / pooled
        pair = even + 1 - (within - _autocovariance(chains, lag + 1)) / pooled
    time = 2 * total - 1 + (even if pair >= 0 else max(even, 0.0))
    return math.sqrt(pooled / within), chains.size / max(time, 1 / math.log10(chains.size))


@inner
def _normalise(values: np.ndarray, order: np.ndarray, scores: np.ndarray, out: np.ndarray) -> None:
    """Replace values by the normal scores of their ranks; ties share their mean rank."""
    start = 0
    for stop in range(1, order.size + 1):
        if stop == order.size or values[order[stop]] != values[order[start]]:
            for k in range(start, stop):
                out[order[k]] = scores[start + stop - 1]
            start = stop


@kernel
def diagnose_rows(
    rows: Matrix,
    orders: IndexMatrix,
    scores: Vector,
    flat: Vector,
    chains: Matrix,
    distance: Vector,
    folded_order: Indices,
    result: Matrix,
) -> None:
    """The four arrays before the ``result`` are scratch space, and ``chains`` is a view of ``flat``."""
    size = rows.shape[1]
    for q in range(len(rows)):
        values, order = rows[q], orders[q]
        _normalise(values, order, scores, flat)
        r_hat, bulk = _r_hat_and_ess(chains, True)
        # Distances from the median are in order once the two halves of the sorted values are merged.
        below, above = size // 2 - 1, size // 2
        median = (values[order[below]] + values[order[above]]) / 2
        for k in range(size):
            distance[k] = abs(values[k] - median)
        for k in range(size):
            if above == size or (below >= 0 and distance[order[below]] <= distance[order[above]]):
                folded_order[k], below = order[below], below - 1
            else:
                folded_order[k], above = order[above], above + 1
        _normalise(distance, folded_order, scores, flat)
        r_hat, tail = max(r_hat, _r_hat_and_ess(chains, False)[0]), math.inf
        for share in (0.05, 0.95):
            limit = values[order[int(share * (size - 1))]]
            for k in range(size):
                flat[k] = values[k] <= limit
            tail = min(tail, _r_hat_and_ess(chains, True)[1])
        result[q, 0], result[q, 1], result[q, 2] = r_hat, bulk, tail


@functools.lru_cache(maxsize=16)
def _normal_scores(size: int) -> np.ndarray:
    """Blom's scores of the ranks 1, 1.5, 2, ... size."""
    shares = (np.arange(2 * size - 1) / 2 + 0.625) / (size + 0.25)
    return np.array(list(map(NormalDist().inv_cdf, shares.tolist())))


def diagnose(draws: np.ndarray) -> Diagnostics:
    """Diagnose draws given as chain × draw × quantity."""
    count, length, quantities = draws.shape
    draws = np.delete(draws, length // 2, axis=1) if length % 2 else draws
    scores = _normal_scores(count * draws.shape[1])

    def work(start: int) -> np.ndarray:
        rows = np.ascontiguousarray(draws[:, :, start : start + 16].reshape(count * draws.shape[1], -1).T)
        result, (flat, distance) = np.empty((len(rows), 3)), np.empty((2, rows.shape[1]))
        scratch = flat, flat.reshape(2 * count, -1), distance, np.empty(flat.size, np.int64)
        diagnose_rows(rows, rows.argsort(axis=1), scores, *scratch, result)
        result[np.isnan(rows).any(axis=1)] = np.nan  # Ranks would hide a draw that is no number.
        return result

    return Diagnostics(*np.concatenate([np.empty((0, 3)), *thread_map(work, range(0, quantities, 16))]).T)
