"""Hierarchical ``softmax`` on limited trials, as an expert would write it in PyMC."""

import math
from math import comb
from typing import Any

import numba
import numpy as np
import pandas as pd
import pymc as pm
import pytensor.tensor as pt
from baselines.fused import fused
from baselines.population import Priors, robust
from scipy.special import beta as beta_function

PRIORS = {
    name: Priors(mean, 1.5, 1, 2.1) for name, mean in (("log_alpha", -4), ("log_beta", -1), ("log_eta", 3))
}
N = 12
HAZARDS = np.array([0, *(1 / (N - i) for i in range(1, N))])


def read(path: str) -> dict[str, Any]:
    """Limited trials on a board of 12, with a uniform colour prior."""

    def weight(i: int, u: int, totals: range) -> float:
        return sum(
            comb(N - i, j - u) * beta_function(j + 1, N - j + 1) for j in totals if j - u >= 0 and 2 * j != N
        )

    red, next_red = [], []
    for i, u in zip(*np.tril_indices(N + 1), strict=True):
        total = weight(i, u, range(N + 1)) or 1.0
        red.append(weight(i, u, range(N // 2, N + 1)) / total)
        next_red.append(weight(i + 1, u + 1, range(N + 1)) / total if i < N else 0.0)
    table = pd.read_csv(path).fillna({"choice": ""})
    counts = np.zeros((table.participant.nunique(), len(red), 3))
    for who, row in zip(pd.factorize(table.participant)[0], table.itertuples(), strict=True):
        for i in range(row.draws + 1):
            action = 2 if i < row.draws or not row.choice else "BR".index(row.choice)
            counts[who, i * (i + 1) // 2 + row.sequence[:i].count("R"), action] += 1
    who, state = np.nonzero(counts.sum(axis=2))
    tables = {"red": np.array(red), "next_red": np.array(next_red), "counts": counts[who, state]}
    return {"P": len(counts), "E": who.size, "N": N, "S": len(red), "who": who, "state": state} | tables


@numba.njit(cache=True, fastmath=True)
def box_kernel(theta: Any, red: Any, next_red: Any, hazards: Any, who: Any, state: Any, counts: Any) -> Any:
    """The log-likelihood and its exact gradient in (α, β, η), by one induction for each participant."""
    size, total, gradient = 12, 0.0, np.zeros_like(theta)
    value, opening = np.zeros((red.size, 3)), np.zeros((red.size, 3))  # A loss, then its two derivatives.
    for e in range(who.size):
        p = who[e]
        alpha, beta, eta = theta[0, p], theta[1, p], theta[2, p]
        if e == 0 or who[e - 1] != p:
            for i in range(size - 1, -1, -1):
                hazard = hazards[i]
                for s in range(i * (i + 1) // 2, (i + 1) * (i + 2) // 2):
                    for k in range(3):
                        ahead = value[s + i + 1, k] + next_red[s] * (
                            value[s + i + 2, k] - value[s + i + 1, k]
                        )
                        opening[s, k] = (1 - hazard) * ahead
                    opening[s, 0] += (1 - hazard) * alpha + hazard * beta
                    opening[s, 1] += 1 - hazard
                    opening[s, 2] += hazard
                    naming = min(red[s], 1 - red[s])
                    opens = opening[s, 0] < naming
                    value[s, 0] = min(opening[s, 0], naming)
                    value[s, 1], value[s, 2] = opens * opening[s, 1], opens * opening[s, 2]
        s = state[e]
        losses = red[s], 1 - red[s], opening[s, 0]
        least = min(losses)
        weights = (
            math.exp(eta * (least - losses[0])),
            math.exp(eta * (least - losses[1])),
            math.exp(eta * (least - losses[2])) if s < size * (size + 1) // 2 else 0.0,
        )
        normaliser, visits = weights[0] + weights[1] + weights[2], counts[e, 0] + counts[e, 1] + counts[e, 2]
        total -= visits * math.log(normaliser)
        for a in range(3):
            total += counts[e, a] * eta * (least - losses[a])
            gradient[2, p] -= (counts[e, a] - visits * weights[a] / normaliser) * losses[a]
        for k in range(2):
            gradient[k, p] -= (counts[e, 2] - visits * weights[2] / normaliser) * eta * opening[s, k + 1]
    return np.full(1, total), gradient


def unrolled(alpha: Any, beta: Any, eta: Any, data: dict[str, Any]) -> Any:
    """The same log-likelihood in plain operations, for JAX, which cannot call numba."""
    value, opening = pt.zeros((N + 1, data["P"])), []
    for i in reversed(range(N)):
        here = slice(i * (i + 1) // 2, (i + 1) * (i + 2) // 2)
        ahead = value[:-1] + data["next_red"][here, None] * (value[1:] - value[:-1])
        opening.insert(0, (1 - HAZARDS[i]) * (alpha + ahead) + HAZARDS[i] * beta)
        value = pt.minimum(opening[0], np.minimum(data["red"], 1 - data["red"])[here, None])
    red, who = data["red"][data["state"]], data["who"]
    logits = -eta[who] * pt.stack([red, 1 - red, pt.concatenate(opening)[data["state"], who]])
    return (data["counts"].T * pt.special.log_softmax(logits, axis=0)).sum()


def build(data: dict[str, Any], centred: bool, for_jax: bool = False) -> pm.Model:
    """The partly centred form offsets α alone, which the data say least about."""
    with pm.Model() as model:
        linked = robust(PRIORS, data["P"], ("log_beta", "log_eta") if centred else ())
        rows = [pt.exp(values) for values in linked.values()]
        tables = data["red"], data["next_red"], HAZARDS, data["who"], data["state"], data["counts"]
        pm.Potential("choices", unrolled(*rows, data) if for_jax else fused(box_kernel, rows, *tables))
    return model
