"""Rebuild results/trust/false_findings.csv: how often ``analyze`` finds what is not there, and what is.

    python results/false_findings.py [--studies 40] [--kinds clean_cost unequal]

All is simulated, by untidy_studies.py. An interrupted run resumes from the findings in the folder ``--work``.
"""

import argparse
import hashlib
import sys
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats
from untidy_studies import KINDS, Study

import urnbox
from urnbox import inference, models
from urnbox.inference.kernels.jit import CACHE

OUT = Path(__file__).with_name("trust") / "false_findings.csv"
NOMINAL = 0.05
CLEAN = ("clean_cost", "clean_noise", "clean_reports")
MEASURES = ("draws_to_decision", "distance_from_bayes", "updating", "atypical")
SIGNS = {"higher": 1, "lower": -1}


def simulated(kind: str, effect: bool, seed: int) -> Study:
    return KINDS[kind](np.random.default_rng([zlib.crc32(kind.encode()), effect, seed]), effect)


def findings_of(study: Study, seed: int) -> pd.DataFrame:
    return urnbox.analyze(
        study.trials, study.models, formula=study.formula, seed=seed, progress=False
    ).findings


def plain_effects(study: Study, seed: int) -> pd.DataFrame:
    """Analyse as release 0.3.0 did: one Gaussian population, and the leading model's single 95% intervals."""
    options: dict[str, Any] = {"formula": study.formula, "population": "normal", "progress": False}
    analysis = urnbox.analyze(study.trials, study.models, seed=seed, **options)
    return analysis.leading()[0].effects.query("term != 'Intercept'")


def kept(path: Path, compute: Callable[[], pd.DataFrame]) -> pd.DataFrame:
    """Read a table that an earlier run left, or compute it and leave it for a later one."""
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        compute().to_csv(path.with_suffix(".part"), index=False)
        path.with_suffix(".part").replace(path)
    return pd.read_csv(path)


def code_version(*scripts: Path) -> str:
    """Fingerprint some scripts and the package, so that no result of other code is reused."""
    folders = {Path(package.__path__[0]) for package in (urnbox, inference, models)}
    files = [*scripts, *sorted({file for folder in folders for file in folder.rglob("*.py")})]
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()[:16]


def welch_calls(study: Study) -> float:
    """Tell whether Welch's test of people's mean draws tells patients from controls, where it applies."""
    if study.term != "group" or "choice" not in study.trials:
        return np.nan
    means = study.trials.groupby(["group", "participant"])["draws"].mean()
    return float(stats.ttest_ind(means["patients"], means["controls"], equal_var=False).pvalue < NOMINAL)


def score(study: Study, effect: bool, findings: pd.DataFrame) -> Iterator[dict[str, Any]]:
    """Give a row for each question: whether any of its findings is false, and whether the effect is found.

    A finding is false if it calls a difference that is not there or has the other sign, or if it calls the
    true effect's two sides equivalent. A true effect may show in any measure of behaviour.
    """
    for term, rows in findings[~findings["term"].isin(study.real_terms)].groupby("term", sort=False):
        sign, is_asked = rows["verdict"].map(SIGNS).fillna(0), term == study.term
        has_levels = rows["contrast"].map(lambda name: all(level in name for level in study.levels))
        real = has_levels & (effect and is_asked)
        if study.parameters:
            true = real & rows["quantity"].isin(study.parameters)
            allowed = true | (real & rows["quantity"].isin(MEASURES))
            found = true & sign.eq(study.sign)
            wrong = true & (sign.eq(-study.sign) | rows["verdict"].eq("equivalent"))
        else:
            allowed, found, wrong = real, real & sign.ne(0), False
        yield {
            "term": term,
            "false": ((sign.ne(0) & ~allowed) | wrong).any(),
            "found": float(found.any()) if effect and is_asked else np.nan,
            "welch": welch_calls(study) if is_asked else np.nan,
            "models_disagree": rows["verdict"].eq("models_disagree").any(),
            "not_converged": not rows["converged"].all(),
        }


def found_plainly(study: Study, effects: pd.DataFrame) -> float:
    own = effects[effects["parameter"].isin(study.parameters)]
    return float(((own["lower"] > 0) if study.sign > 0 else (own["upper"] < 0)).any())


def tabulate(scores: pd.DataFrame) -> pd.DataFrame:
    """Count by kind and in all. At the nominal rate, ``false`` exceeds ``limit`` in at most 2.5% of runs."""
    everything = scores.assign(kind="all", term="all")
    groups = pd.concat([scores, everything]).groupby(["kind", "effect", "term"], sort=False)
    table = groups.sum(min_count=1).astype("Int64")
    table.insert(0, "studies", groups.size())
    table.insert(2, "limit", stats.binom.ppf(0.975, table["studies"], NOMINAL).astype(int))
    return table.assign(within_limit=table["false"] <= table["limit"]).reset_index()


def main() -> None:
    parser = argparse.ArgumentParser(description="Count the true and false findings of the default analysis.")
    parser.add_argument("--studies", type=int, default=40, help="of each kind, with and without an effect")
    parser.add_argument(
        "--kinds", nargs="+", choices=list(KINDS), default=list(KINDS), help="by default, all"
    )
    parser.add_argument("--work", type=Path, help="by default, a folder of the cache for this very code")
    parser.add_argument("--out", type=Path, default=OUT)
    given = parser.parse_args()
    if given.studies < 1:
        parser.error("--studies must be at least 1.")
    simulator = Path(__file__).with_name("untidy_studies.py")
    work, rows = given.work or CACHE / "false_findings" / code_version(simulator), []
    for seed in range(given.studies):
        for kind, effect in ((kind, effect) for kind in given.kinds for effect in (False, True)):
            study, name = simulated(kind, effect, seed), f"{kind}_{int(effect)}_{seed}.csv"
            findings = kept(work / name, partial(findings_of, study, seed))
            plain = np.nan
            if effect and kind in CLEAN:
                effects = kept(work / "plain" / name, partial(plain_effects, study, seed))
                plain = found_plainly(study, effects)
            labels = {"kind": kind, "effect": effect}
            rows += [labels | row | {"found_as_in_0_3_0": plain} for row in score(study, effect, findings)]
        print(f"{seed + 1} of {given.studies} studies of each kind", file=sys.stderr, flush=True)
    table = tabulate(pd.DataFrame(rows))
    given.out.parent.mkdir(parents=True, exist_ok=True)
    table.to_csv(given.out, index=False)
    print(table.to_string(index=False))


if __name__ == "__main__":
    main()
