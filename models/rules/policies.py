"""Every stopping policy of the ideal observer, with the region of (α, β) in which it is the best.

Under one policy each loss is c₀ + c₁·α + c₂·β. A table of those coefficients is an exact loss table, which
needs no backward induction. It also makes softmax's logits linear in φ = (η, η·α, η·β), policy by policy.
Regions are polygons of directions of φ, in which α = ∞ and β = ∞ are corners like any other.
"""

from collections.abc import Mapping

import numpy as np

from urnbox.models.rules.geometry import FIRST, NOISE, ONE, ROUNDING, SECOND, THIRD, LinearPieces
from urnbox.models.tasks.stopping import state_index
from urnbox.models.tasks.task import Task

MOST_ENTRIES = 3_000_000
"""The limit on policies × settings × states, which keeps the table of slopes under 150 MB."""

_ALPHA, _BETA = np.eye(3)[1:]


def _sides(forms: np.ndarray, corners: np.ndarray) -> np.ndarray:
    """Evaluate linear forms at a polygon's corners, giving exactly 0 for a corner that lies on the line."""
    values = forms @ corners.T
    return values * (
        abs(values) > ROUNDING * abs(forms).sum(axis=-1, keepdims=True) * abs(corners).sum(axis=1)
    )


def _clip(corners: np.ndarray, sides: np.ndarray) -> np.ndarray:
    """Keep the part of a polygon, or of a segment, where a form with these ``sides`` is not negative."""
    kept = []
    for j, k in enumerate(np.roll(np.arange(len(corners)), -1)):
        if sides[j] >= 0:
            kept.append(corners[j])
        if sides[j] * sides[k] < 0 and (len(corners) > 2 or j == 0):
            crossing = abs(sides[k]) * corners[j] + abs(sides[j]) * corners[k]
            kept.append(crossing / abs(crossing).sum())
    return np.array(kept)


def _follow(task: Task, region: np.ndarray) -> tuple[np.ndarray, np.ndarray, list[np.ndarray]]:
    """Run the backward induction on coefficients, trimming the region wherever its best action differs.

    Gives what is left of the region, its loss of drawing as setting × state × coefficient, and the offcuts.
    """
    tables, offcuts = task.tables, []
    deciding = np.minimum(tables["loss_blue"], tables["loss_red"])
    value, drawing = deciding[..., None] * np.eye(3)[0], np.zeros((*deciding.shape, 3))
    for i in reversed(range(int(tables["max_draws"].max()))):
        here = slice(state_index(i, 0), state_index(i + 1, 0))
        below = value[:, here.stop : here.stop + i + 2]
        next_red, hazard, can_draw = (tables[n][:, here, None] for n in ("p_next_red", "hazard", "can_draw"))
        expected = below[:, :-1] + next_red * (below[:, 1:] - below[:, :-1])
        drawing[:, here] = can_draw * ((1 - hazard) * (_ALPHA + expected) + hazard * _BETA)
        saving = (can_draw * (value[:, here] - drawing[:, here])).reshape(-1, 3)
        saving[abs(saving[:, 0]) <= NOISE, 0] = 0
        while True:
            sides = _sides(saving, region)
            draws = sides.max(axis=1) > 0
            split = np.flatnonzero(draws & (sides.min(axis=1) < 0))
            if not split.size:
                break
            offcuts.append(_clip(region, -sides[split[0]]))
            region = _clip(region, sides[split[0]])
        value[:, here] = np.where(draws.reshape(len(value), -1, 1), drawing[:, here], value[:, here])
    return region, drawing, offcuts


def policies(
    task: Task, alpha: float | None = None, beta: float | None = None, any_sign: bool = False
) -> tuple[list[np.ndarray], np.ndarray] | None:
    """Enumerate the policies that are best for some α ≥ 0 and β ≥ 0, in all settings at once.

    Parameters
    ----------
    task
        A stopping task.
    alpha, beta
        Values to fix, if any.
    any_sign
        Whether to cover α ≤ 0 as well.

    Returns
    -------
    regions, loss_drawing
        Each policy's polygon, as corner × (1, α, β) up to scale, and (c₀, c₁, c₂) of the loss of drawing, as
        policy × setting × state × 3. ``None`` if there are too many policies to tabulate.
    """
    whole = np.eye(3)[[True, alpha is None, beta is None]]
    whole[0, 1:] = alpha or 0.0, beta or 0.0
    regions: list[np.ndarray] = []
    waiting, losses = [whole], []
    if any_sign and alpha is None:
        waiting.append(whole * [1, -1, 1])
    while waiting:
        if (len(regions) + len(waiting)) * task.tables["hazard"].size > MOST_ENTRIES:
            return None
        region, loss_drawing, offcuts = _follow(task, waiting.pop())
        regions.append(region)
        losses.append(loss_drawing)
        waiting += offcuts
    return regions, np.array(losses)


def loss_coefficients(task: Task) -> np.ndarray | None:
    """Give the table of ``policies`` alone."""
    found = policies(task)
    return None if found is None else found[1]


def softmax_pieces(task: Task, fixed: Mapping[str, float]) -> LinearPieces | None:
    return _pieces(task, policies(task, fixed.get("alpha"), fixed.get("beta")))


def net_cost_pieces(task: Task, fixed: Mapping[str, float]) -> LinearPieces | None:
    return _pieces(task, policies(task, fixed.get("cost"), fixed.get("beta"), any_sign=True))


def _pieces(task: Task, found: tuple[list[np.ndarray], np.ndarray] | None) -> LinearPieces | None:
    """Give two cones for each policy, one for each sign of η."""
    if found is None:
        return None
    regions, loss_drawing = found
    blue, red = (task.tables[name].reshape(-1, 1) for name in ("loss_blue", "loss_red"))
    slopes = np.zeros((blue.size, 2, 3, len(regions)))
    slopes[:, 0, 0] = blue - red
    slopes[:, 1] = -loss_drawing.reshape(len(regions), -1, 3).transpose(1, 2, 0)
    slopes[:, 1, 0] += blue
    ratios = np.array([(SECOND, FIRST), (THIRD, FIRST), (FIRST, ONE)])
    bases = [sign * region for sign in (1, -1) for region in regions]
    piece = np.tile(np.arange(len(regions)), 2)
    return LinearPieces(slopes, task.tables["can_draw"].ravel(), ratios, bases, piece)
