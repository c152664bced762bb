"""Studies for timing: freshly simulated ones of any size, and parts of the real files."""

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
    """33 reports each, in the design of the example."""
    study = urnbox.simulate(
        urnbox.example("beads_reports"), "weighted_bayes", n_participants=people, seed=people
    )
    study.data.to_csv(folder / f"reports_{people}.csv", index=False)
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


def some_people(trials: pd.DataFrame, people: int, path: Path) -> Path:
    """Keep people at even steps through the file, so that each group has its share."""
    ids = trials["participant"].unique()
    trials[trials["participant"].isin(ids[:: len(ids) // people][:people])].to_csv(path, index=False)
    return path


def real_beads(folder: Path, data: Path) -> Path:
    """Two groups of real people, with a score of pure noise."""
    trials = pd.read_csv(data / "beads_socialdema.csv")
    who, ids = pd.factorize(trials["participant"])
    score = np.random.default_rng(0).normal(size=len(ids))
    trials.assign(score=score[who]).to_csv(folder / "beads.csv", index=False)
    return folder / "beads.csv"


def real_boxes(people: int, folder: Path, data: Path) -> Path:
    trials = pd.read_csv(data / "box_eisenberg2019.csv").query("condition == 'fixed_win'")
    return some_people(trials, people, folder / f"real_boxes_{people}.csv")


def real_reports(people: int, folder: Path, data: Path) -> Path:
    return some_people(pd.read_csv(data / "ratings_pin2025.csv"), people, folder / f"pin_{people}.csv")
