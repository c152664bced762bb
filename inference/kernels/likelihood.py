"""From a rule's logits to the probability of what was done. Every sampler, score and simulator uses this."""

from typing import NamedTuple

import numpy as np

from urnbox.inference.kernels.jit import call, inline, inner, jit, kernel
from urnbox.inference.kernels.lanes import LANES, in_lanes, where
from urnbox.inference.kernels.vector_math import exp, log
from urnbox.models.links import IDENTITY, constrained
from urnbox.models.rules.rule import Rule
from urnbox.models.tasks.task import DECIDED
from urnbox.models.trials import Counts

NEVER = -1e300
"""The log-probability of an action that is not on offer; finite, so that a count of zero cancels it."""

_MOST_FACTORS = 200
"""Logarithms are costly, so normalisers are multiplied first. This many cubes of at most 3 fit in a float."""


class Compiled(NamedTuple):
    """A rule as compiled code sees it. The addresses hold in this process only."""

    logits: int
    has_lapse: bool
    held: np.ndarray  # by parameter: the value of a fixed one
    free: np.ndarray  # the positions of the others
    lower: np.ndarray  # by free parameter: the link that leads to what the rule takes
    upper: np.ndarray


class Work(NamedTuple):
    """Scratch space, one for each thread."""

    theta: np.ndarray  # by parameter
    logits: np.ndarray  # action × state
    log_prob: np.ndarray  # action × entry
    lapse: np.ndarray  # by entry
    term: np.ndarray  # by entry: its part of the log-likelihood


def compiled(rule: Rule) -> Compiled:
    links = [IDENTITY if p.stays_unconstrained else p.link for p in rule.free]
    return Compiled(
        rule.address,
        rule.has_lapse,
        rule.fixed_values,
        np.flatnonzero([p.fixed is None for p in rule.parameters]),
        np.array([link.lower for link in links], dtype=float),
        np.array([link.upper for link in links], dtype=float),
    )


@jit
def workspace(rule: Compiled, counts: Counts) -> Work:
    theta, logits, entries = (
        np.zeros(rule.fixed_values.size),
        np.zeros((3, counts.tables.shape[2])),
        counts.state.size,
    )
    return Work(theta, logits, np.zeros((3, entries)), np.zeros(entries), np.zeros(entries))


@kernel
def from_links(rule: Compiled, unconstrained: np.ndarray, theta: np.ndarray) -> None:
    """Turn link-scale values, free parameter × cell, into the rule's ``theta``, cell × parameter."""
    for p in range(rule.fixed_values.size):
        for c in range(theta.shape[0]):
            theta[c, p] = rule.fixed_values[p]
    for k in range(rule.free.size):
        own, lower, upper = np.uint64(rule.free[k]), rule.lower[k], rule.upper[k]
        for c in range(theta.shape[0]):
            theta[c, own] = constrain(unconstrained[k, c], lower, upper)


@inline
def _shifted(a: float, b: float, c: float) -> tuple[float, float, float, float]:
    """Give logits less the greatest of them, and the sum of their exponentials."""
    low, high = where(a < b, a, b), where(a < b, b, a)
    middle, top = where(c < high, c, high), where(c < high, high, c)
    return a - top, b - top, c - top, 1.0 + exp(low - top) + exp(middle - top)


@inline
def _two_shifted(a: float, b: float) -> tuple[float, float, float, float]:
    top = where(a < b, b, a)
    return a - top, b - top, NEVER, 1.0 + exp(-abs(a - b))


@inline
def _lapsed(log_prob: float, lapse: float, share: float) -> float:
    return where(lapse > 1e-300, log((1.0 - lapse) * exp(log_prob) + lapse * share), log_prob)


@inline
def _either(a: float, b: float) -> float:
    """Give the log of the sum of two probabilities, from their logs."""
    return where(a < b, b, a) + log(1.0 + exp(-abs(a - b)))


@inner
def _log_probs(rule: Compiled, counts: Counts, theta: np.ndarray, work: Work) -> None:
    """Fill in ``work.log_prob``. Entries are gathered first, so that the softmax is one long vector loop."""
    first, second, third = work.log_prob[0], work.log_prob[1], work.log_prob[2]
    logits, can_continue = work.logits, counts.can_continue
    for b in range(counts.block_cell.size):
        start, stop, own = counts.block_start[b], counts.block_start[b + 1], theta[counts.block_cell[b]]
        call(rule.logits, (own, counts.tables[counts.block_setting[b]], counts.state[start:stop], logits))
        for e in range(np.uint64(start), np.uint64(stop)):
            s = np.uint64(counts.state[e])
            first[e], second[e], third[e] = logits[0, s], logits[1, s], logits[2, s]
        if rule.has_lapse:
            work.lapse[start:stop] = own[-1]
    for e in range(counts.state.size):
        a, b, c = first[e], second[e], third[e]
        a, b, c, normaliser = _shifted(a, b, c if can_continue[e] > 0 else NEVER)
        first[e], second[e], third[e] = a - log(normaliser), b - log(normaliser), c - log(normaliser)
    if rule.has_lapse:
        for e in range(counts.state.size):
            lapse, share = work.lapse[e], 1.0 / (2.0 + can_continue[e])
            first[e], second[e] = _lapsed(first[e], lapse, share), _lapsed(second[e], lapse, share)
            mixed = _lapsed(third[e], lapse, share)
            third[e] = mixed if can_continue[e] > 0 else NEVER


@kernel
def by_cell(
    rule: Compiled, counts: Counts, theta: np.ndarray, work: Work, place: np.ndarray, total: np.ndarray
) -> None:
    """Sum each cell's log-likelihood into its ``place`` in ``total``, given ``theta`` as cell × parameter."""
    _log_probs(rule, counts, theta, work)
    n, log_prob, term = counts.taken, work.log_prob, work.term
    for e in range(counts.state.size):
        term[e] = n[0, e] * log_prob[0, e] + n[1, e] * log_prob[1, e] + n[2, e] * log_prob[2, e]
    for e in range(counts.state.size):
        if counts.decided[e]:
            term[e] += counts.decided[e] * _either(log_prob[0, e], log_prob[1, e])
    total[:] = 0.0
    for b in range(counts.block_cell.size):
        subtotal = 0.0
        for e in range(np.uint64(counts.block_start[b]), np.uint64(counts.block_start[b + 1])):
            subtotal += term[e]
        total[place[counts.block_cell[b]]] += subtotal


@inner
def _lane_by_lane(
    rule: Compiled, theta: np.ndarray, table: np.ndarray, states: np.ndarray, work: Work, logits: np.ndarray
) -> None:
    """Call a rule that cannot take lanes once for each."""
    for k in range(LANES):
        for p in range(rule.fixed_values.size):
            work.theta[p] = theta[p * LANES + k]
        call(rule.logits, (work.theta, table, states, work.logits))
        for s in states:
            for action in range(3):
                logits[action, s * LANES + k] = work.logits[action, s]


@kernel
def by_cell_in_lanes(
    rule: Compiled,
    address: int,
    counts: Counts,
    theta: np.ndarray,
    work: Work,
    room: np.ndarray,
    place: np.ndarray,
    total: np.ndarray,
) -> None:
    """As ``by_cell``, with lanes along the last axes.

    ``address`` is the rule's ``address_in_lanes``, and ``room`` is for its logits.
    """
    logits, n = in_lanes(room), counts.taken
    total[:] = 0.0
    for b, cell in enumerate(counts.block_cell):
        start, stop, own = counts.block_start[b], counts.block_start[b + 1], in_lanes(theta)[cell]
        table, states, subtotal = counts.tables[counts.block_setting[b]], counts.state[start:stop], 0.0
        product, factors = 1.0, 0
        if address:
            call(address, (own, table, states, logits))
        else:
            _lane_by_lane(rule, theta[cell], table, states, work, room)
        for e in range(np.uint64(start), np.uint64(stop)):
            s = np.uint64(counts.state[e])
            if counts.can_continue[e]:
                first, second, third, normaliser = _shifted(logits[0, s], logits[1, s], logits[2, s])
            else:
                first, second, third, normaliser = _two_shifted(logits[0, s], logits[1, s])
            visits = n[0, e] + n[1, e] + n[2, e] + counts.decided[e]
            if rule.has_lapse:
                lapse, share, shift = own[-1], 1.0 / (2.0 + counts.can_continue[e]), log(normaliser)
                first, second = _lapsed(first - shift, lapse, share), _lapsed(second - shift, lapse, share)
                third = _lapsed(third - shift, lapse, share)
            elif visits > 3 or factors == _MOST_FACTORS:
                subtotal -= visits * log(normaliser)
            else:
                product *= (
                    normaliser * where(visits > 1, normaliser, 1.0) * where(visits > 2, normaliser, 1.0)
                )
                factors += 1
            subtotal += n[0, e] * first + n[1, e] * second + n[2, e] * third
            if counts.decided[e]:
                subtotal += counts.decided[e] * _either(first, second)
        in_lanes(total)[place[cell]] += subtotal - log(product) if factors else subtotal


@jit
def by_trial(rule: Compiled, counts: Counts, unconstrained: np.ndarray) -> np.ndarray:
    """Give log-likelihoods as draw × trial, from link-scale values as draw × free parameter × cell."""
    work, theta = workspace(rule, counts), np.empty((unconstrained.shape[2], rule.fixed_values.size))
    result = np.empty((unconstrained.shape[0], counts.trial_start.size - 1))
    flat, position = work.log_prob.ravel(), counts.decision_action * counts.state.size + counts.decision_entry
    for draw in range(unconstrained.shape[0]):
        from_links(rule, unconstrained[draw], theta)
        _log_probs(rule, counts, theta, work)
        for t in range(result.shape[1]):
            total = 0.0
            for d in range(np.uint64(counts.trial_start[t]), np.uint64(counts.trial_start[t + 1])):
                if counts.decision_action[d] == DECIDED:
                    e = counts.decision_entry[d]
                    total += _either(work.log_prob[0, e], work.log_prob[1, e])
                else:
                    total += flat[np.uint64(position[d])]
            result[draw, t] = total
    return result


@jit
def by_entry(rule: Compiled, counts: Counts, theta: np.ndarray) -> np.ndarray:
    """Give log-probabilities as action × entry, given ``theta`` as cell × parameter."""
    work = workspace(rule, counts)
    _log_probs(rule, counts, theta, work)
    return work.log_prob


def theta_from_unconstrained(rule: Rule, unconstrained: np.ndarray) -> np.ndarray:
    """Give the rule's ``theta``, cell × parameter, from link-scale values as free parameter × cell."""
    theta = np.empty((unconstrained.shape[1], len(rule.parameters)))
    from_links(compiled(rule), np.array(unconstrained, dtype=float, order="C"), theta)
    return theta
