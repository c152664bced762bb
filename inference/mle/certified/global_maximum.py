"""The global maximum over all of a rule's cones.

The log-likelihood is concave in the logits, so its tangent at one cone's maximum bounds it on every other
cone. Those on which the tangent cannot rise above the best so far are never solved.
"""

import math
from typing import NamedTuple

import numpy as np

from urnbox.inference.kernels import arrays
from urnbox.inference.kernels.jit import inner, jit, kernel
from urnbox.inference.mle.certified.concave import Workspace, climb, enter, new_workspace
from urnbox.inference.mle.certified.cones import Cones
from urnbox.inference.mle.certified.maximisers import level_set, never_errs, parameter_range
from urnbox.inference.mle.certified.projection import Vector, dot, plus, row
from urnbox.inference.mle.maximiser import AT_INFINITY, ATTAINED, NEVER_ERRS, Maxima
from urnbox.models.trials import CONTINUE

_LEVEL = 1e-11  # A tangent that rises less along a direction counts as flat.
_TIE = 1e-8  # Log-likelihoods this close count as equal.


class Counts(NamedTuple):
    """How often each action was taken in each state that a cell visited."""

    cell_start: arrays.Indices  # cell c has the entries from cell_start[c] up to cell_start[c + 1]
    state: arrays.Indices  # by entry: its row of the cones' slopes
    offered: arrays.Indices  # by entry: the number of actions
    taken: arrays.Matrix  # entry × action


@jit
def tally(
    states: np.ndarray,
    offered: np.ndarray,
    cell: np.ndarray,
    first: np.ndarray,
    steps: np.ndarray,
    last: np.ndarray,
) -> Counts:
    """Count the decisions of trials that are in the order of their cells. ``states`` is trial × step."""
    most = min(states.size, (cell[-1] + 1) * offered.size)
    state, actions, taken = np.empty(most, np.int64), np.empty(most, np.int64), np.zeros((most, 3))
    cell_start, entry_of_state, size = np.zeros(cell[-1] + 2, np.int64), np.full(offered.size, -1), 0
    for t in range(cell.size):
        for step in range(first[t], steps[t] + (last[t] <= CONTINUE)):
            s = states[t, step]
            if entry_of_state[s] < cell_start[cell[t]]:
                entry_of_state[s], state[size], actions[size] = size, s, offered[s]
                size += 1
            taken[entry_of_state[s], CONTINUE if step < steps[t] else last[t]] += 1
        cell_start[cell[t] + 1] = size
    return Counts(cell_start, state[:size], actions[:size], taken[:size])


@inner
def _load(work: Workspace, counts: Counts, cell: int) -> int:
    """Copy one cell's entries, and give their number."""
    start, stop = counts.cell_start[cell], counts.cell_start[cell + 1]
    for m in range(stop - start):
        work.state[m], work.offered[m] = counts.state[start + m], counts.offered[start + m]
        for a in range(3):
            work.taken[m, a] = counts.taken[start + m, a]
    return stop - start


@inner
def _prune(
    cones: Cones, work: Workspace, m: int, room: float, waiting: np.ndarray, tangent: np.ndarray
) -> int:
    """Drop the cones on which the tangent stays within ``room`` of its value at φ = 0. Give the steepest."""
    for i in range(3):
        along = tangent[i]
        along[:] = 0.0
        for e in range(m):
            first, second = cones.slopes[work.state[e], 0, i], cones.slopes[work.state[e], 1, i]
            by_first, by_second = work.residual[e, 1], work.residual[e, 2]
            for p in range(along.size):
                along[p] += by_first * first[p] + by_second * second[p]
    steepest, most = -1, 0.0
    for c in range(waiting.size):
        if waiting[c]:
            p, cone, rise = cones.piece[c], cones.generators[c], 0.0
            for j in range(cones.size[c]):
                height = dot((tangent[0, p], tangent[1, p], tangent[2, p]), row(cone, j))
                rise += max(height - (room if cone[j, 3] > 0 else _LEVEL), 0.0)
            waiting[c] = rise > 0
            if rise > most:
                steepest, most = c, rise
    return steepest


@inner
def _search(
    cones: Cones, work: Workspace, m: int, start: np.ndarray, waiting: np.ndarray, tangent: np.ndarray
) -> tuple[float, int, Vector]:
    """Solve cones, the most promising first, until none can win. Give the maximum, its cone and position."""
    c = int(start[6])
    for other in range(waiting.size):
        waiting[other] = cones.size[other] > 0
        c = other if cones.size[c] == 0 else c
    best, winner, top = -math.inf, c, (start[0], start[1], start[2])
    while c >= 0 and waiting[c] and best < 0:
        waiting[c] = False
        enter(work, m, cones.slopes, cones.piece[c], cones.generators[c], cones.size[c])
        value, x, slope, _ = climb(work, m, cones.generators[c], cones.size[c], top)
        if value > best:
            best, winner, top = value, c, x
        c = _prune(cones, work, m, best - value + dot(slope, x) + _TIE / 10, waiting, tangent)
    return best, winner, top


@inner
def _describe(
    cones: Cones,
    work: Workspace,
    m: int,
    best: float,
    winner: int,
    x: Vector,
    ends: np.ndarray,
    at: np.ndarray,
) -> int:
    """Write each parameter's range into ``ends`` and one maximiser into ``at``; give the kind of maximum."""
    kind = ATTAINED
    for turn in range(cones.size.size):
        c = (winner + turn) % cones.size.size
        cone, n = cones.generators[c], cones.size[c]
        corners, ruled_out = enter(work, m, cones.slopes, cones.piece[c], cone, n)
        if turn > 0:
            if ruled_out != (kind != ATTAINED):
                continue
            value, x, _, _ = climb(work, m, cone, n, (0.0, 0.0, 0.0))
            if value < best - _TIE:
                continue
        positions = level_set(work, m, cone, n, x)
        for k in range(len(ends)):
            low, high = parameter_range(work, m, cone, n, corners, positions, cones.ratios[k])
            ends[k, 0], ends[k, 1] = min(ends[k, 0], low), max(ends[k, 1], high)
        if ruled_out:
            flawless = kind == NEVER_ERRS or never_errs(work, m, cone, n, corners)
            kind = NEVER_ERRS if flawless else AT_INFINITY
        if turn == 0:
            away = (0.0, 0.0, 0.0)
            for j in range(corners if ruled_out else 0):
                away = plus(away, 1 / corners, row(work.escape, j))
            at[0], at[1], at[2], at[3], at[4], at[5], at[6] = x[0], x[1], x[2], away[0], away[1], away[2], c
            if corners == 0 and positions == 1:
                break
    return kind


@kernel
def search_cells(
    cones: Cones,
    counts: Counts,
    start: arrays.Vector,
    describe: bool,
    work: Workspace,
    waiting: arrays.Flags,
    tangent: arrays.Matrix,
    found: Maxima,
) -> None:
    for cell in range(found.loglik.size):
        m = _load(work, counts, cell)
        loglik, winner, x = _search(cones, work, m, start, waiting, tangent)
        found.loglik[cell] = loglik
        if describe:
            found.kind[cell] = _describe(cones, work, m, loglik, winner, x, found.ends[cell], found.at[cell])


def global_maxima(cones: Cones, counts: Counts, start: np.ndarray, describe: bool) -> Maxima:
    """Give each cell's supremum and, if asked, its kind, the parameters' ranges and a maximiser.

    A maximiser, like ``start``, is a position φ, a direction in which to leave it for infinity, and a cone.
    """
    cells = counts.cell_start.size - 1
    ends = np.full((cells, len(cones.ratios), 2), [math.inf, -math.inf])
    found = Maxima(np.zeros(cells), np.zeros(cells, np.int64), ends, np.zeros((cells, 7)))
    work = new_workspace(min(len(cones.slopes), counts.state.size), cones.generators.shape[1])
    waiting, tangent = np.zeros(cones.size.size, np.bool_), np.zeros((3, cones.slopes.shape[3]))
    search_cells(cones, counts, start, describe, work, waiting, tangent, found)
    return found
