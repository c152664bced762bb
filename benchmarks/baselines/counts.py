"""Turn a file into the counts that a hand-written model takes. Nothing here uses urnbox."""

from math import comb
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import beta as beta_function

N = 12


def urn_counts(path: str) -> dict[str, Any]:
    table = pd.read_csv(path)
    table["x"] = (
        np.log(table.prior / (1 - table.prior))
        + table.n_blue * np.log(table.p_h1 / table.p_h2)
        + (table.n_balls - table.n_blue) * np.log((1 - table.p_h1) / (1 - table.p_h2))
    )
    table["who"] = pd.factorize(table.participant)[0]
    rows = table.groupby(["who", "x"]).choice.agg(["size", "sum"]).reset_index()
    arrays = {"who": rows.who, "x": rows.x, "n": rows["size"], "k": rows["sum"]}
    return {"P": int(rows.who.max() + 1), "E": len(rows)} | {k: v.to_numpy() for k, v in arrays.items()}


def box_counts(path: str) -> dict[str, Any]:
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


COUNTS = {"urn": urn_counts, "box": box_counts}
