"""Hierarchical weighted_bayes on percent reports, as an expert would write it in PyMC for nutpie."""

import numpy as np
import pandas as pd
import pymc as pm
import pytensor.tensor as pt
from scipy.special import logit

PRIORS = {
    "prior_weight": (1, 0.5, 0.5),
    "evidence_weight": (1, 1, 1),
    "log_noise": (-1.5, 1.5, 1.5),
    "logit_coarse": (-3, 1.5, 2),
    "logit_rounding": (0, 1.5, 2),
    "logit_tens": (0, 1.5, 2),
    "logit_stay": (-2, 1.5, 2),
    "logit_midpoint": (0, 1.5, 2),
    "logit_lapse": (-4, 1.5, 1),
}
"""The mean and sd of each population mean's normal prior, and the scale of its sd's half-normal one."""
_CENTRED = ("prior_weight", "evidence_weight", "log_noise")
"""A person's reports say much about these, and little about the rest, which are offsets."""


def read(path: str) -> pd.DataFrame:
    return pd.read_csv(path)


def log_probabilities(data: pd.DataFrame, linked: dict[str, pt.TensorVariable]) -> pt.TensorVariable:
    """Give each report's, from a sorted table in which every trial has all of its reports."""
    steps = data["draws"].max() + 1
    trials, point = data[::steps], np.round(100 * data["report"].to_numpy()).reshape(-1, steps)
    signs = np.array([[0, *({"R": 1, "B": -1, "N": 0}[bead] for bead in own)] for own in trials["sequence"]])
    evidence, who = signs * logit(trials[["ratio"]].to_numpy()), pd.factorize(trials["participant"])[0]
    weight, beliefs = linked["prior_weight"][who], [pt.zeros(len(trials))]
    for newest in evidence.T[1:]:
        beliefs.append(weight * beliefs[-1] + newest)
    belief = (linked["evidence_weight"][who, None] * pt.stack(beliefs, axis=1)).ravel()
    coarse, rounding, tens, stay, midpoint, lapse = (pt.sigmoid(linked[name]) for name in list(PRIORS)[3:])
    fine, precision = 1 - coarse, pt.exp(-linked["log_noise"])
    shares = {
        1: fine * (1 - rounding),
        5: fine * rounding * (1 - tens),
        10: fine * rounding * tens,
        50: coarse,
    }
    stayed = (point == np.pad(point[:, :-1], ((0, 0), (1, 0)), constant_values=50)).ravel()
    who, point, rounded = who.repeat(steps), point.ravel(), pt.zeros(point.size)
    for grid, share in shares.items():
        on = np.flatnonzero(point % grid == 0)  # Only the reports on a grid pay for it.
        bounds = logit(np.clip([point[on] - grid / 2, point[on] + grid / 2], 0, 100) / 100).clip(-1e6, 1e6)
        lower, upper = (pt.sigmoid((bound - belief[on]) * precision[who[on]]) for bound in bounds)
        rounded = rounded[on].inc(share[who[on]] * (upper - lower))
    graded = stay[who] * stayed + (1 - stay[who]) * rounded
    midpoint = midpoint[who] * (signs.cumsum(axis=1) == 0).ravel()
    return pt.log(lapse[who] / 101 + (1 - lapse[who]) * (midpoint * (point == 50) + (1 - midpoint) * graded))


def build(data: pd.DataFrame, centred: bool) -> pm.Model:
    people, linked = data["participant"].nunique(), {}
    with pm.Model() as model:
        for name, (mean, sd, scale) in PRIORS.items():
            mu, sigma = pm.Normal(f"mu_{name}", mean, sd), pm.HalfNormal(f"sigma_{name}", scale)
            if centred and name in _CENTRED:
                linked[name] = pm.Normal(name, mu, sigma, shape=people)
            else:
                linked[name] = pm.Deterministic(name, mu + sigma * pm.Normal(f"offset_{name}", shape=people))
        pm.Potential("reports", log_probabilities(data, linked).sum())
    return model
