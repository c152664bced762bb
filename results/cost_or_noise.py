"""Rebuild results/trust/cost_or_noise.csv: can a beads study tell a higher cost from more noise?

    python results/cost_or_noise.py [--replicates 14]

All is simulated. An interrupted run resumes from the replicates in the folder given by --work.
"""

import argparse
import itertools
import sys
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from false_findings import code_version, kept
from scipy import stats

import urnbox
from urnbox.inference.kernels.jit import CACHE

OUT = Path(__file__).with_name("trust") / "cost_or_noise.csv"
MODELS = ("net_cost", "costed_bayes")
SEQUENCES = {"classic": 2, "long": 12}
JARS = pd.DataFrame({"ratio": [0.85, 0.6], "max_draws": 20})
PEOPLE = pd.DataFrame({"participant": range(50), "group": ["controls", "patients"] * 25})
CONTROLS, PATIENTS = {"cost": 0.01, "eta": 50}, {"cost": 0.025, "eta": 18}
SD_COST, SD_LOG_ETA = 0.005, 0.4
MIN_ESS = 100


class Case(NamedTuple):
    """People who follow ``truth``, in groups that differ in the parameter ``differs`` alone."""

    design: str
    truth: str
    differs: str


CASES = [Case(*case) for case in itertools.product(SEQUENCES, MODELS, CONTROLS)]


def simulated_study(case: Case, seed: int) -> pd.DataFrame:
    rng = np.random.default_rng([CASES.index(case), seed])
    typical = CONTROLS | {
        case.differs: np.where(PEOPLE["group"] == "patients", PATIENTS[case.differs], CONTROLS[case.differs])
    }
    values = PEOPLE[["participant"]].assign(
        cost=rng.normal(typical["cost"], SD_COST, len(PEOPLE)),
        eta=rng.lognormal(np.log(typical["eta"]), SD_LOG_ETA, len(PEOPLE)),
    )
    design = PEOPLE.merge(JARS.assign(count=SEQUENCES[case.design]), how="cross")
    return urnbox.simulate(design, case.truth, parameters=values, seed=int(rng.integers(2**31))).data


def replicate(case: Case, seed: int) -> pd.DataFrame:
    """Fit both models to one study. Give each one's score, and which differences its 95% intervals call."""
    study, rows = simulated_study(case, seed), []
    draws = study.groupby("group")["draws"].mean().add_prefix("draws_").to_dict()
    for model in MODELS:
        fit = urnbox.fit(study, model, formula="cost ~ group", seed=seed, min_ess=MIN_ESS, progress=False).fit
        effects = fit.effects.query("term != 'Intercept'").set_index("parameter")
        called = ((effects["lower"] > 0) | (effects["upper"] < 0)).add_prefix("calls_").to_dict()
        estimates = effects["mean"].add_prefix("effect_").to_dict()
        scores = {"lopo": fit.score().elpd, "converged": fit.converged}
        rows.append({"model": model} | scores | called | estimates | draws)
    return pd.DataFrame(rows)


def kept_replicate(case: Case, seed: int, folder: Path) -> pd.DataFrame:
    fits = kept(folder / f"{'_'.join(case)}_{seed}.csv", partial(replicate, case, seed))
    return fits.assign(**case._asdict(), seed=seed)


def tabulate(fits: pd.DataFrame) -> pd.DataFrame:
    """Give the rates of each model and of the one that ``lopo`` prefers, with exact 95% intervals."""
    keys = list(Case._fields)
    fits = fits.assign(true_model=fits["model"] == fits["truth"])
    preferred = fits.loc[fits.groupby([*keys, "seed"])["lopo"].idxmax()].assign(model="preferred")
    fits = pd.concat([fits, preferred], ignore_index=True)
    by_cost = fits["differs"] == "cost"
    found = fits["calls_cost"].where(by_cost, fits["calls_eta"])
    false = fits["calls_eta"].where(by_cost, fits["calls_cost"])
    groups = fits.assign(found=found, false=false, right=found & ~false).groupby([*keys, "model"], sort=False)
    means = ["draws_controls", "draws_patients", "effect_cost", "effect_eta", "converged"]
    table = groups[means].mean().assign(studies=groups.size())
    for name in ("true_model", "found", "false", "right"):
        hits, studies = groups[name].sum(), table["studies"]
        table[name] = hits / studies
        table[f"{name}_lower"] = np.nan_to_num(stats.beta.ppf(0.025, hits, studies - hits + 1), nan=0)
        table[f"{name}_upper"] = np.nan_to_num(stats.beta.ppf(0.975, hits + 1, studies - hits), nan=1)
    return table.reset_index().sort_values(keys, kind="stable")


def main() -> None:
    parser = argparse.ArgumentParser(description="Count how often a cost is told from noise.")
    parser.add_argument("--replicates", type=int, default=14, help="studies for each case")
    parser.add_argument("--work", type=Path, help="by default, a folder of the cache for this very code")
    parser.add_argument("--out", type=Path, default=OUT)
    given = parser.parse_args()
    if given.replicates < 1:
        parser.error("--replicates must be at least 1.")
    folder, parts = given.work or CACHE / "cost_or_noise" / code_version(Path(__file__)), []
    for seed in range(given.replicates):
        parts += [kept_replicate(case, seed, folder) for case in CASES]
        print(f"{seed + 1} of {given.replicates} replicates", file=sys.stderr, flush=True)
    table = tabulate(pd.concat(parts, ignore_index=True))
    given.out.parent.mkdir(parents=True, exist_ok=True)
    table.to_csv(given.out, index=False, float_format="%.3g")
    print(table.to_string(index=False, float_format="%.2f"))


if __name__ == "__main__":
    main()
