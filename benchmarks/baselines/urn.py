"""Hierarchical ``weighting`` with the paper's priors, as an expert would write it in PyMC."""

import math
from typing import Any

import numpy as np
import pandas as pd
import pymc as pm
import pytensor.tensor as pt


def read(path: str) -> dict[str, Any]:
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


def build(data: dict[str, Any], centred: bool) -> pm.Model:
    with pm.Model() as model:
        mu, sigma = pm.Normal("mu_gamma", 1, 1), pm.Uniform("sigma_gamma", 0, 30, initval=1)
        phi, count = pm.Beta("phi", 1, 1), pm.Pareto("lambda", 1.5, 0.1, initval=2)
        a, b = phi * count, (1 - phi) * count
        if centred:
            gamma = pm.TruncatedNormal("raw", mu, sigma, lower=0, shape=data["P"])
        else:
            above = pm.Uniform("raw", shape=data["P"]) * pt.erfc(-mu / sigma / math.sqrt(2))
            gamma = mu + sigma * math.sqrt(2) * pt.erfcinv(above)
        pm.Deterministic("log_gamma", pt.log(gamma))
        # p0 stays on the logit scale, where it cannot round to 0 or 1.
        scale = 1.0 if centred else pt.sqrt(1 / a**2 + 1 / a + 1 / b**2 + 1 / b)
        shift = 0.0 if centred else pt.log(a / b)
        logit = pm.Deterministic("logit_p0", shift + scale * pm.Flat("shifted", shape=data["P"]))
        normaliser = pt.gammaln(count) - pt.gammaln(a) - pt.gammaln(b) + pt.log(scale)
        pm.Potential("population", a * logit - count * pt.softplus(logit) + normaliser)
        z = gamma[data["who"]] * data["x"] + ((1 - gamma) * logit)[data["who"]]
        pm.Potential("choices", data["k"] * z - data["n"] * pt.softplus(z))
    return model
