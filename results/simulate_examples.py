"""Write the simulated studies that ship with the package. Run it from the repository's root."""

from pathlib import Path

import numpy as np
import pandas as pd

import urnbox
from urnbox.inference.kernels.likelihood import simulate_trials
from urnbox.models.spec import Spec
from urnbox.models.tasks.beads_reports import BeadsReportsTask

DATA = Path("urnbox/data")


def simulate(
    task: str, rule: str, table: pd.DataFrame, values: dict, rng: np.random.Generator
) -> pd.DataFrame:
    model = urnbox.Model(Spec.parse(rule), task, table)
    unconstrained = np.array([p.link.unconstrain(np.atleast_1d(values[p.name])) for p in model.rule.free])
    return model.task.record(*simulate_trials(model, model.rule.theta(unconstrained), rng))


def urn_study(rng: np.random.Generator) -> pd.DataFrame:
    """The design of Boos et al. (2016): 16 people, four conditions of 50 samples of four balls."""
    parts = []
    conditions = {"PcLc": (0.1, 0.9), "PcLu": (0.1, 0.7), "PuLc": (0.3, 0.9), "PuLu": (0.3, 0.7)}
    own_gamma, own_p0 = rng.normal(size=(2, 16))
    for condition, (prior, blue) in conditions.items():
        design = {
            "condition": condition,
            "prior": prior,
            "p_h1": blue,
            "p_h2": round(1 - blue, 1),
            "n_balls": 4,
        }
        table = pd.DataFrame({"participant": np.repeat([f"sim{k:02}" for k in range(1, 17)], 50)} | design)
        table["n_blue"] = rng.binomial(4, np.where(rng.random(len(table)) < prior, blue, 1 - blue))
        gamma, logit_p0 = (0.6, 0.4) if blue == 0.9 else (1.5, -0.8)
        values = {"gamma": gamma * np.exp(0.5 * own_gamma), "p0": 1 / (1 + np.exp(-logit_p0 - own_p0))}
        parts.append(simulate("urn", "weighting", table, values, rng))
    table = pd.concat(parts)
    return table.groupby(list(table), sort=False).size().reset_index(name="count")


def box_study(rng: np.random.Generator) -> pd.DataFrame:
    """The design of Skogvang (2021): 76 people, nine trials.

    The population is the one of ``urgency`` whose draws to decision best match that study's histograms.
    """
    design = urnbox.read(DATA / "box_design.csv", responses=False).table
    table = pd.DataFrame({"participant": [f"sim{k:02}" for k in range(1, 77)]}).merge(design, how="cross")
    logs = {"alpha": (-5.42, 0.62), "beta": (-0.76, 0.21), "eta": (2.97, 0.26), "rise": (-1.72, 0.65)}
    values = {name: rng.lognormal(*moments, 76) for name, moments in logs.items()}
    played = simulate("box", "urgency", table, values | {"bias": rng.normal(2.49, 0.25, 76)}, rng)
    played = played.assign(sequence=table["sequence"], stop_after=played["stop_after"].astype("Int64"))
    return played[
        [
            "participant",
            "condition",
            "trial",
            "n_boxes",
            "limited",
            "stop_after",
            "sequence",
            "draws",
            "choice",
        ]
    ]


def beads_study(rng: np.random.Generator) -> pd.DataFrame:
    """Two groups of 30, in eight trials. Drawing costs patients more, and three people guess."""
    people = pd.DataFrame({"participant": [f"sim{k:02}" for k in range(1, 61)]})
    people["group"] = np.repeat(["controls", "patients"], 30)
    ratios = np.repeat([0.85, 0.6], 4)
    is_red = (rng.random((8, 20)) < ratios[:, None]) == np.resize([True, False], (8, 1))
    sequences = ["".join(row) for row in np.where(is_red, "R", "B")]
    design = pd.DataFrame({"trial": range(1, 9), "ratio": ratios, "max_draws": 20, "sequence": sequences})
    table = urnbox.read(people.merge(design, how="cross"), responses=False).table
    cost = rng.normal(0.005 + 0.03 * people["group"].eq("patients"), 0.02)
    eta = rng.lognormal(3, 0.4, 60)
    eta[[6, 22, 44]] = 0.3
    played = simulate("beads", "net_cost", table, {"cost": cost, "eta": eta}, rng)
    columns = ["participant", "group", "trial", "ratio", "max_draws", "sequence", "draws", "choice"]
    return played.assign(sequence=table["sequence"])[columns]


def reports_study(rng: np.random.Generator) -> pd.DataFrame:
    """A usual clinical design: three sequences of ten beads. Patients weigh the newest bead more."""
    people = pd.DataFrame({"participant": [f"sim{k:02}" for k in range(1, 31)]})
    people["group"] = np.repeat(["controls", "patients"], 15)
    sequences = {"trial": [1, 2, 3], "ratio": 0.7, "sequence": ["RRRBRRRRBR", "BRBBBRBBRB", "RRRRBBRBBB"]}
    table = urnbox.read(
        people.merge(pd.DataFrame(sequences), how="cross"), responses=False, scale="0,100"
    ).table
    is_patient = people["group"].eq("patients").to_numpy()
    values = {
        "prior_weight": rng.normal(0.88 - 0.18 * is_patient, 0.08),
        "evidence_weight": rng.normal(0.7 + 0.5 * is_patient, 0.25),
        "noise": rng.lognormal(-1.3, 0.4, 30),
    }
    logits = {"coarse": -3.5, "rounding": 0, "tens": -0.5, "stay": -2.5, "midpoint": 0, "lapse": -4}
    values |= {name: 1 / (1 + np.exp(-rng.normal(mean, 1, 30))) for name, mean in logits.items()}
    played = BeadsReportsTask.as_input(simulate("beads_reports", "weighted_bayes", table, values, rng))
    return played[["participant", "group", "trial", "ratio", "sequence", "draws", "report"]]


if __name__ == "__main__":
    urn_study(np.random.default_rng(1)).to_csv(DATA / "urn_simulated.csv", index=False)
    box_study(np.random.default_rng(2)).to_csv(DATA / "box_simulated.csv", index=False)
    beads_study(np.random.default_rng(4)).to_csv(DATA / "beads_simulated.csv", index=False)
    reports_study(np.random.default_rng(3)).to_csv(DATA / "beads_reports_simulated.csv", index=False)
