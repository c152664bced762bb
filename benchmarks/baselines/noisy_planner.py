"""Hierarchical ``costed_bayes`` as an expert would write it in PyMC, for nutpie. Nothing here uses urnbox.

The likelihood is one numba kernel with exact derivatives. It uses the symmetry of the two colours, which
halves the induction, and takes two exponentials in each state.
"""

import math
from typing import Any

import numba
import numpy as np
import pandas as pd
import pymc as pm
import pytensor.tensor as pt
from baselines.fused import fused
from baselines.population import Priors, robust
from scipy.stats import betabinom

PRIORS = {"cost": Priors(0, 0.05, 0.05, 0.11, degrees=3), "log_eta": Priors(3, 1.5, 1, 2.1)}
N = 25


def read(path: str) -> dict[str, Any]:
    """Unlimited trials on a board of 25 with free draws. A state is (opened, the lesser colour's count)."""
    opened, fewer = np.indices((N + 1, N // 2 + 2))
    wrong = np.nan_to_num(betabinom.sf(N // 2 - fewer, N - opened, fewer + 1, opened - fewer + 1))
    table = pd.read_csv(path).fillna({"sequence": ""})
    counts = np.zeros((table.participant.nunique(), *wrong.shape, 3))
    for who, row in zip(pd.factorize(table.participant)[0], table.itertuples(), strict=True):
        for i in range(row.draws + 1):
            red = row.sequence[:i].count("R")
            action = 2 if i < row.draws else int((row.choice == "R") != (2 * red > i))
            counts[who, i, min(red, i - red), action] += 1
    return {"P": len(counts), "wrong": wrong, "counts": counts}


@numba.njit(cache=True, fastmath=True)
def planner_kernel(theta: Any, wrong: Any, counts: Any) -> Any:
    """The log-likelihood and its gradient in (cost, η). Actions: the leading colour, the other, a draw."""
    total, gradient = 0.0, np.zeros_like(theta)
    value = np.zeros((N // 2 + 2, 3))  # In the row below: a loss, then its two derivatives.
    for p in range(theta.shape[1]):
        cost, eta = theta[0, p], theta[1, p]
        for i in range(N, -1, -1):
            for u in range(i // 2 + 1):
                best, gap = wrong[i, u], 1 - 2 * wrong[i, u]
                chance, other = (u + 1) / (i + 2), min(u + 1, i - u)
                extra = cost + value[u, 0] + chance * (value[other, 0] - value[u, 0]) - best
                by_cost = 1 + value[u, 1] + chance * (value[other, 1] - value[u, 1])
                by_eta = value[u, 2] + chance * (value[other, 2] - value[u, 2])
                worse = math.exp(-eta * gap)
                logit = min(-eta * extra, 200.0)
                drawing = math.exp(logit) * (i < N)
                share = 1 / (1 + worse + drawing)
                worse, drawing = worse * share, drawing * share
                mean = worse * gap + drawing * extra
                through_draw = drawing * (1 - eta * (extra - mean))
                variance = worse * gap * gap + drawing * extra * extra - mean * mean
                value[u, 0], value[u, 1] = best + mean, through_draw * by_cost
                value[u, 2] = through_draw * by_eta - variance
                erred, drew = counts[p, i, u, 1], counts[p, i, u, 2]
                visits = counts[p, i, u, 0] + erred + drew
                if visits > 0:
                    total += visits * math.log(share) - erred * eta * gap + drew * logit
                    residual = drew - visits * drawing
                    gradient[0, p] -= residual * eta * by_cost
                    gradient[1, p] -= residual * (extra + eta * by_eta) + (erred - visits * worse) * gap
    return np.full(1, total), gradient


def build(data: dict[str, Any], centred: bool) -> pm.Model:
    with pm.Model() as model:
        linked = robust(PRIORS, data["P"], PRIORS if centred else ())
        rows = [linked["cost"], pt.exp(linked["log_eta"])]
        pm.Potential("choices", fused(planner_kernel, rows, data["wrong"], data["counts"]))
    return model
