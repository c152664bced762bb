"""Rebuild results/trust/false_findings.csv: how often the default analysis calls a false difference.

    python results/false_findings.py [--replicates 100] [--only boxes beads grether]

All is simulated. An interrupted run resumes from the replicates in the user's cache folder.
"""

import argparse
import hashlib
import math
import sys
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
from scipy import stats

import urnbox
from urnbox import inference, models
from urnbox.inference.kernels.jit import CACHE

OUT, WORK = Path(__file__).with_name("trust") / "false_findings.csv", CACHE / "false_findings"
NOMINAL = 0.05
PEOPLE = pd.DataFrame({"participant": range(80), "group": ["controls", "patients"] * 40})
BOXES = pd.DataFrame({"n_boxes": [12], "count": 10})
BEADS = pd.DataFrame({"ratio": [0.75], "max_draws": 10, "count": 10})
URNS = pd.DataFrame(
    [(prior, blue) for prior in (0.2, 0.5, 0.8) for blue in range(5)], columns=["prior", "n_blue"]
).assign(p_h1=0.7, p_h2=0.3, n_balls=4, count=4)


class Case(NamedTuple):
    """Groups that differ in the parameter ``differs`` alone, by ``effect`` on its link scale."""

    study: str
    model: str
    trials: pd.DataFrame
    population: dict[str, float]
    formula: str
    differs: str
    link_name: str
    effect: float


# A median eta of 30 against 8, or alpha of 0.01 against 0.03.
_SOFTMAX = {"median_alpha": math.sqrt(0.01 * 0.03), "median_eta": math.sqrt(30 * 8)}
CASES = [
    *(
        Case(study, "softmax", trials, _SOFTMAX, "alpha ~ group", name, f"log_{name}", effect)
        for study, trials in (("boxes", BOXES), ("beads", BEADS))
        for name, effect in (("eta", math.log(8 / 30)), ("alpha", math.log(3)))
    ),
    *(
        Case("grether", "grether", URNS, {}, "prior_weight ~ group", name, name, -0.6)
        for name in ("evidence_weight", "prior_weight")
    ),
]


def replicate(case: Case, seed: int, **options: Any) -> pd.DataFrame:
    """Simulate one study and analyse it. Give the group's effect on each parameter."""
    truth = case.population | {f"effect_{case.link_name}[group[T.patients]]": case.effect}
    # Only the parameter that differs has a predictor, so that the truth owes nothing to what is being tested.
    formulas = [f"{case.differs} ~ group", "~ 1"]
    design = PEOPLE.merge(case.trials, how="cross")
    study = urnbox.simulate(design, case.model, formula=formulas, set=truth, seed=seed).data
    fit = urnbox.fit(study, case.model, formula=case.formula, seed=seed, progress=False, **options).fit
    effects = fit.effects.query("term != 'Intercept'")[["parameter", "mean", "lower", "upper", "converged"]]
    return effects.assign(called=(effects["lower"] > 0) | (effects["upper"] < 0))


def kept_replicate(case: Case, seed: int, folder: Path) -> pd.DataFrame:
    path = folder / f"{case.study}_{case.differs}_{seed}.csv"
    if not path.exists():
        folder.mkdir(parents=True, exist_ok=True)
        replicate(case, seed).to_csv(path.with_suffix(".part"), index=False)
        path.with_suffix(".part").replace(path)
    return pd.read_csv(path).assign(study=case.study, differs=case.differs, effect=case.effect)


def code_version(script: Path) -> str:
    """Fingerprint a script and the package, so that no replicate of other code is reused."""
    folders = {Path(package.__path__[0]) for package in (urnbox, inference, models)}
    files = [script, *sorted({file for folder in folders for file in folder.rglob("*.py")})]
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()[:16]


def tabulate(effects: pd.DataFrame) -> pd.DataFrame:
    """Count the calls. At the nominal rate, a count exceeds ``limit`` in at most 2.5% of runs."""
    table = (
        effects.assign(not_converged=~effects["converged"])
        .groupby(["study", "differs", "parameter"], sort=False)
        .agg(
            true=("effect", "first"),
            mean_estimate=("mean", "mean"),
            replicates=("called", "size"),
            called=("called", "sum"),
            not_converged=("not_converged", "sum"),
        )
        .reset_index()
    )
    null = table["parameter"] != table["differs"]
    limit = pd.Series(stats.binom.ppf(0.975, table["replicates"], NOMINAL)).where(null).astype("Int64")
    return table.assign(true=table["true"].mask(null, 0), limit=limit, within_limit=table["called"] <= limit)


def main() -> None:
    studies = list(dict.fromkeys(case.study for case in CASES))
    parser = argparse.ArgumentParser(description="Count the differences that the default analysis calls.")
    parser.add_argument("--replicates", type=int, default=100, help="studies for each case")
    parser.add_argument("--only", nargs="+", choices=studies, default=studies, help="by default, all")
    parser.add_argument("--out", type=Path, default=OUT)
    given = parser.parse_args()
    if given.replicates < 1:
        parser.error("--replicates must be at least 1.")
    folder, parts = WORK / code_version(Path(__file__)), []
    for seed in range(given.replicates):
        parts += [kept_replicate(case, seed, folder) for case in CASES if case.study in given.only]
        print(f"{seed + 1} of {given.replicates} replicates", file=sys.stderr, flush=True)
    table = tabulate(pd.concat(parts, ignore_index=True))
    given.out.parent.mkdir(parents=True, exist_ok=True)
    table.to_csv(given.out, index=False, float_format="%.4g")
    print(table.to_string(index=False, float_format="%.3g"))


if __name__ == "__main__":
    main()
