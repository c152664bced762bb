"""Every stopping policy of the ideal observer, with the region of (α, β) in which it is the best.

Under one policy each loss is c₀ + c₁·α + c₂·β, so softmax's logits are linear in φ = (η, η·α, η·β). Regions
are polygons of directions of φ, in which α = ∞ and β = ∞ are corners like any other.
"""

from typing import TYPE_CHECKING

import numpy as np

from urnbox.inference.kernels.jit import inline, jit
from urnbox.inference.mle.certified.cones import NOISE, Cones, clip, copy_rows, opposite, pyramids, side
from urnbox.models.tasks.stopping import HAZARD, LOSS_BLUE, LOSS_NAMING, LOSS_RED, P_NEXT_RED, SIZE

if TYPE_CHECKING:
    from urnbox.models.rules.rule import Rule

MOST_ENTRIES = 3_000_000
"""The limit on policies × settings × states, which keeps the table of slopes under 150 MB."""

_MOST_CORNERS = 64


@inline
def _denoised(value: float) -> float:
    return value if abs(value) > NOISE else 0.0


@jit
def _follow(tables: np.ndarray, region: np.ndarray) -> tuple[np.ndarray, np.ndarray, list[np.ndarray]]:
    """Run the backward induction on coefficients, trimming the region wherever its best action differs.

    Gives what is left of the region, its loss of opening as setting × state × coefficient, and the offcuts.
    """
    corners, offcut, spare = np.zeros((3, _MOST_CORNERS, 4))
    n, offcuts = len(region), [region[:0].copy() for _ in range(0)]
    copy_rows(region, corners, n)
    loss_open = np.zeros((tables.shape[0], tables.shape[2], 3))
    for k in range(len(tables)):
        table, size, value = tables[k], int(tables[k, SIZE, 0]), np.zeros((tables.shape[2], 3))
        for s in range(len(value)):
            value[s, 0] = table[LOSS_NAMING, s]
        for opened in range(size - 1, -1, -1):
            for s in range(opened * (opened + 1) // 2, (opened + 1) * (opened + 2) // 2):
                loss, hazard, below = loss_open[k, s], table[HAZARD, s], s + opened + 1
                for i in range(3):
                    ahead = value[below, i] + table[P_NEXT_RED, s] * (value[below + 1, i] - value[below, i])
                    loss[i] = (1 - hazard) * (ahead + (i == 1)) + hazard * (i == 2)
                saving = (_denoised(value[s, 0] - loss[0]), -loss[1], -loss[2], 0.0)
                opens = names = False
                for j in range(n):
                    opens, names = (
                        opens or side(saving, corners, j) > 0,
                        names or side(saving, corners, j) < 0,
                    )
                if opens and names:
                    copy_rows(corners, offcut, n)
                    offcuts.append(offcut[: clip(offcut, n, opposite(saving), spare)].copy())
                    n = clip(corners, n, saving, spare)
                if opens:
                    value[s, 0], value[s, 1], value[s, 2] = loss[0], loss[1], loss[2]
    return corners[:n].copy(), loss_open, offcuts


def policies(
    tables: np.ndarray, alpha: float | None = None, beta: float | None = None
) -> tuple[list[np.ndarray], np.ndarray] | None:
    """Enumerate the policies that are best for some α ≥ 0 and β ≥ 0, in all settings at once.

    Parameters
    ----------
    tables
        A stopping task's tables.
    alpha, beta
        Values to hold, if any.

    Returns
    -------
    regions, loss_open
        Each policy's polygon, as corner × (1, α, β) up to scale, and (c₀, c₁, c₂) of the loss of opening, as
        policy × setting × state × 3. ``None`` if there are too many policies to tabulate.
    """
    whole = np.eye(4)[[True, alpha is None, beta is None, False]]
    whole[0, 1:3] = alpha or 0.0, beta or 0.0
    regions: list[np.ndarray] = []
    waiting, losses = [whole], []
    while waiting:
        if (len(regions) + len(waiting)) * tables[:, 0].size > MOST_ENTRIES:
            return None
        region, loss_open, offcuts = _follow(tables, waiting.pop())
        regions.append(region[:, :3])
        losses.append(loss_open)
        waiting += offcuts
    return regions, np.array(losses)


def softmax_cones(rule: "Rule", tables: np.ndarray) -> Cones | None:
    """Give two cones for each policy, one for each sign of η."""
    found = policies(tables, rule.parameters[0].fixed, rule.parameters[1].fixed)
    if found is None:
        return None
    regions, loss_open = found
    blue, red = tables[:, LOSS_BLUE].reshape(-1, 1), tables[:, LOSS_RED].reshape(-1, 1)
    slopes = np.zeros((blue.size, 2, 3, len(regions)))
    slopes[:, 0, 0] = blue - red
    slopes[:, 1] = -loss_open.reshape(len(regions), -1, 3).transpose(1, 2, 0)
    slopes[:, 1, 0] += blue
    eta, eta_alpha, eta_beta, one = np.eye(4)
    ratios = np.array([(eta_alpha, eta), (eta_beta, eta), (eta, one)])
    bases = [sign * region for sign in (1, -1) for region in regions]
    return pyramids(slopes, ratios, bases, np.tile(np.arange(len(regions)), 2))
