"""Freshly simulated studies of any size, for timing. The sampler was not tuned on these."""

from pathlib import Path

import numpy as np
import pandas as pd

import urnbox

_URN = {"mu_gamma": 0.9, "sigma_gamma": 0.7, "phi": 0.45, "lambda": 3}
_BOX = {"mu_log_alpha": -4.2, "sigma_log_alpha": 0.7, "mu_log_eta": 3.2, "sigma_log_eta": 0.5}
_BETA = {"mu_log_beta": -1.0, "sigma_log_beta": 0.5}
_PLANNER = {"mu_cost": -0.07, "sigma_cost": 0.03, "median_eta": 7, "sigma_log_eta": 0.5}


def urn_study(people: int, folder: Path) -> Path:
    """50 samples each, in the condition with a prior of 0.1 and urns of 0.7 and 0.3."""
    design = urnbox.example("urn")
    study = urnbox.simulate(
        design, "weighting", set=_URN, condition="PcLu", n_participants=people, seed=people
    )
    study.data.to_csv(folder / f"urn_{people}.csv", index=False)
    return folder / f"urn_{people}.csv"


def box_study(people: int, folder: Path) -> Path:
    """The thesis's six limited trials, which are the hard case."""
    design = urnbox.example("box_design")
    study = urnbox.simulate(
        design, "softmax", set=_BOX | _BETA, condition="limited", n_participants=people, seed=people
    )
    study.data.to_csv(folder / f"box_{people}.csv", index=False)
    return folder / f"box_{people}.csv"


def planner_study(people: int, folder: Path) -> Path:
    """Ten trials on 25 boxes, from about the population of the real 25-box study."""
    design = pd.DataFrame({"n_boxes": [25], "count": 10})
    study = urnbox.simulate(design, "costed_bayes", set=_PLANNER, n_participants=people, seed=people)
    study.data.to_csv(folder / f"planner_{people}.csv", index=False)
    return folder / f"planner_{people}.csv"


def reports_study(people: int, folder: Path) -> Path:
    """The first people of the example of probability reports, which has 30."""
    reports = urnbox.example("beads_reports")
    first = reports[reports["participant"].isin(reports["participant"].unique()[:people])]
    first.to_csv(folder / f"reports_{people}.csv", index=False)
    return folder / f"reports_{people}.csv"


def clinical_study(people: int, folder: Path) -> Path:
    """Two groups, a score, and two sessions of the thesis's nine trials, with a retest correlation of 0.7."""
    rng, parts = np.random.default_rng(people), []
    group, score = np.arange(people) % 2, rng.normal(size=people)
    stable = rng.normal(size=(3, people))
    ids = [f"sim{k}" for k in range(people)]
    for session in (1, 2):
        z = np.sqrt(0.7) * stable + np.sqrt(0.3) * rng.normal(size=(3, people))
        logs = -4.2 + 0.5 * group + 0.2 * score + 0.7 * z[0], -1 + 0.5 * stable[1], 3.2 + 0.5 * z[2]
        values = pd.DataFrame(
            {"participant": ids} | dict(zip(("alpha", "beta", "eta"), np.exp(logs), strict=True))
        )
        study = urnbox.simulate(
            urnbox.example("box_design"), "softmax", parameters=values, joint=True, seed=session
        )
        parts.append(study.data.assign(session=f"s{session}"))
    covariates = pd.DataFrame(
        {"participant": ids, "group": np.array(["controls", "patients"])[group], "score": score}
    )
    pd.concat(parts).merge(covariates).to_csv(folder / f"clinical_{people}.csv", index=False)
    return folder / f"clinical_{people}.csv"
