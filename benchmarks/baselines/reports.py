"""Hierarchical weighted_bayes on percent reports, as an expert would write it in PyMC for nutpie."""

import numpy as np
import pandas as pd
import pymc as pm
import pytensor.tensor as pt
from baselines.population import Priors, robust
from scipy.special import logit

PRIORS = {
    "prior_weight": Priors(1, 0.5, 0.5, 0.86),
    "evidence_weight": Priors(1, 1, 1, 1.7),
    "log_noise": Priors(-1.5, 1.5, 1.5, 2.6),
    "logit_coarse": Priors(-3, 1.5, 2, 3.2),
    "logit_rounding": Priors(0, 1.5, 2, 3.2),
    "logit_tens": Priors(0, 1.5, 2, 3.2),
    "logit_stay": Priors(-2, 1.5, 2, 3.2),
    "logit_midpoint": Priors(0, 1.5, 2, 3.2),
    "logit_lapse": Priors(-4, 1.5, 1, 2.1),
}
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
    with pm.Model() as model:
        linked = robust(PRIORS, data["participant"].nunique(), _CENTRED if centred else ())
        pm.Potential("reports", log_probabilities(data, linked).sum())
    return model
