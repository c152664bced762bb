"""Test the models of probability reports on simulated studies. Run it from the repository's root.

python results/reports_trust.py [calibration] [recovery] [ends]
"""

import sys

import numpy as np
import pandas as pd
from scipy.special import logit
from trust import SHORT, save

import urnbox

CLINICAL = urnbox.example("beads_reports").query("participant == 'sim01'")[["trial", "ratio", "sequence"]]
CLINICAL = CLINICAL.drop_duplicates()
POPULATION = {
    **{"mu_prior_weight": 0.8, "sigma_prior_weight": 0.2},
    **{"mu_evidence_weight": 1.0, "sigma_evidence_weight": 0.5},
    **{"median_noise": 0.3, "median_stay": 0.08, "median_midpoint": 0.3},
}


def calibration() -> None:
    """Four people and one sequence, with all nine parameters free."""
    models = ["weighted_bayes", "anchored"]
    done = urnbox.calibrate(CLINICAL[:1], models, scale="0,100", n_participants=4, replicates=100, **SHORT)
    save(done.table, "reports_calibration")


def recovery() -> None:
    """A usual clinical design: 30 people, three sequences of ten beads."""
    done = urnbox.recover(
        CLINICAL, "weighted_bayes", scale="0,100", set=POPULATION, method="bayes", replicates=5
    )
    save(done.table, "reports_recovery")


def estimates_with_ends(weight: float, seed: int) -> dict[str, float]:
    """Estimate an evidence weight from samples so telling that many reports are 0 or 100%."""
    design = pd.DataFrame(
        [(balls, blue) for balls in (1, 2, 3, 4) for blue in range(balls + 1)], columns=["n_balls", "n_blue"]
    ).assign(prior=0.5, p_h1=0.8, p_h2=0.2)
    # Without staying and lapses, the ends and the rounding are all that can mislead a regression.
    truth = {"evidence_weight": weight, "intercept": 0, "noise": 0.5, "rounding": 0.5, "tens": 0.4}
    none = dict.fromkeys(("stay", "lapse", "coarse", "midpoint"), 0)
    data = urnbox.simulate(design, "grether:pooled", scale="0,100", set=truth, fix=none, seed=seed).data
    evidence, report = (2 * data["n_blue"] - data["n_balls"]) * logit(0.8), data["report"]
    inside = report.between(0, 1, inclusive="neither")
    fitted = urnbox.mle(data, "grether:pooled").table.set_index("parameter")["estimate"]
    return {
        "true weight": weight,
        "share at the ends": 1 - inside.mean(),
        "urnbox": fitted["evidence_weight"],
        "dropped": np.polyfit(evidence[inside], logit(report[inside]), 1)[0],
        **{
            f"clipped by {margin}": np.polyfit(evidence, logit(report.clip(margin, 1 - margin)), 1)[0]
            for margin in (0.01, 0.001)
        },
    }


def ends() -> None:
    """Give the mean estimates over 20 studies of 30 people for each true weight."""
    estimates = pd.DataFrame([estimates_with_ends(w, seed) for w in (1, 1.5, 2) for seed in range(20)])
    save(estimates.groupby("true weight", as_index=False).mean(), "reports_ends")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (calibration, recovery, ends)}
    for name in sys.argv[1:] or parts:
        parts[name]()
