"""Rebuild results/trust: the evidence on the sampler, and on what designs can recover. All is simulated.

    python results/trust.py [calibration] [planted] [thesis] [formulas] [rules] [power]

An interrupted run resumes from the replicates in the user's cache folder.
"""

import sys
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import urnbox
from urnbox.inference.kernels.jit import CACHE
from urnbox.inference.mcmc.diagnostics import Diagnostics
from urnbox.inference.mcmc.sampling import Posterior
from urnbox.inference.simulation.truths import named_population
from urnbox.models.rules import RULES
from urnbox.plots.calibration import calibration_ranks

OUT, WORK = Path(__file__).with_name("trust"), CACHE / "trust"
WEIGHTING = RULES["weighting"]
BOXES = urnbox.example("box_design")
# Ranks need only 49 independent draws, and coverage not many more, so chains are kept short.
SHORT: dict[str, Any] = {"min_ess": 100, "max_iterations": 2400}
SBC: dict[str, Any] = SHORT | {"replicates": 200, "n_participants": 8}


def urns(priors: tuple[float, ...], repeats: int) -> pd.DataFrame:
    """Every sample of four balls from urns of 0.7 and 0.3, some number of times under each prior."""
    rows = [{"prior": prior, "n_blue": blue} for prior in priors for blue in range(5)]
    return pd.DataFrame(rows).assign(p_h1=0.7, p_h2=0.3, n_balls=4, count=repeats)


def save(table: pd.DataFrame, name: str) -> None:
    OUT.mkdir(exist_ok=True)
    table.to_csv(OUT / f"{name}.csv", index=False, float_format="%.4g")
    print(table.to_string(index=False, float_format="%.3g"), flush=True)


def with_move(move: urnbox.Move) -> urnbox.Spec:
    """Make one move most of each sweep. Made only once, its errors are mostly undone by the general moves."""
    return urnbox.Spec(replace(WEIGHTING, moves=(move,) * 10), "unpooled")


def calibrate_each(cases: dict[str, tuple[pd.DataFrame, Any, dict[str, Any]]], name: str) -> None:
    tables = []
    for case, (design, model, options) in cases.items():
        result = urnbox.calibrate(design, model, out=WORK / case, **SBC | options)
        tables.append(result.table.drop(columns="condition").assign(case=case))
        table = pd.concat(tables)
        save(table[["case", *table.columns.drop("case")]], name)
        calibration_ranks(result).savefig(OUT / f"ranks_{case}.png", dpi=80)


def calibration() -> None:
    """Each kind of population, and each declared move alone."""
    design = urns((0.3,), 10)
    groups = pd.DataFrame({"participant": ["a", "b"], "group": ["a", "b"]}).merge(design, how="cross")
    cases: dict[str, tuple[pd.DataFrame, Any, dict[str, Any]]] = {
        "pooled": (design, "weighting:pooled", {}),
        "unpooled": (design, "weighting:unpooled", {}),
        **{f"move_{move.name}": (design, with_move(move), {}) for move in WEIGHTING.moves},
        "paper_hierarchical": (design, "weighting:hierarchical", {"prior": "paper"}),
        "many_people": (urns((0.3,), 4), "weighting:hierarchical", {"n_participants": 160}),
        "formula": (groups, "weighting", {"formula": "gamma ~ group"}),
        "gaussian_hierarchical": (BOXES, "softmax:hierarchical", {"condition": "limited"}),
    }
    calibrate_each(cases, "calibration")


def _keep_intercept_without_jacobian(log_gamma: Any, logit_p0: Any, step: Any) -> tuple[Any, ...]:
    return log_gamma + step, logit_p0 * (1 - np.exp(log_gamma)) / (1 - np.exp(log_gamma + step)), 0.0


WRONG_JACOBIAN = with_move(urnbox.Move("keep_intercept", ("gamma", "p0"), _keep_intercept_without_jacobian))


def ignore_the_data(model: urnbox.Model, rng: np.random.Generator) -> Posterior:
    """Give the prior for the posterior. Every parameter's ranks are then uniform."""
    hyperparameters, x = model.draw_prior(rng, 100)
    return Posterior(hyperparameters[None], x[None], Diagnostics(*np.empty((3, 0))), 0, 0)


def planted() -> None:
    """Two samplers that are wrong on purpose, and must fail."""
    cases: dict[str, tuple[pd.DataFrame, Any, dict[str, Any]]] = {
        "planted_jacobian": (urns((0.3,), 10), WRONG_JACOBIAN, {}),
        "planted_ignores_data": (urns((0.3,), 10), "weighting:hierarchical", {"sampler": ignore_the_data}),
    }
    calibrate_each(cases, "planted")


def thesis() -> None:
    """The design of Skogvang (2021), and longer ones with fresh boards and stops."""
    fresh = BOXES[["condition", "n_boxes", "limited"]]
    runs = [("thesis", BOXES, "unlimited", 3), ("thesis", BOXES, "limited", 6)]
    runs += [("fresh", fresh, "unlimited", n) for n in (12, 48)]
    runs += [("fresh", fresh, "limited", n) for n in (24, 96, 384)]
    tables = []
    for name, design, condition, n in runs:
        options: dict[str, Any] = {
            "condition": condition,
            "n_trials": n,
            "n_participants": 76,
            "min_ess": 100,
        }
        result = urnbox.recover(design, "softmax", replicates=3, out=WORK / "thesis", **options)
        pair = result.tradeoffs.query("parameter == 'alpha' and other == 'beta'").set_index("method")
        table = result.table.query("parameter in ['alpha', 'beta', 'eta']").drop(columns="model")
        table = table.assign(alpha_beta_errors=table["method"].map(pair["error_correlation"]))
        tables.append(table.assign(design=name, n_trials=n)[["design", "n_trials", *table]])
        save(pd.concat(tables), "thesis_design")


def formulas() -> None:
    """Sixty people in two sessions: a group effect, a slope, a null effect and a retest correlation."""
    score = np.random.default_rng(0).standard_normal(60).round(2)
    people = pd.DataFrame({"participant": range(60), "group": ["a", "b"] * 30, "score": score})
    design = people.merge(pd.DataFrame({"session": [1, 2]}), how="cross").merge(urns((0.5,), 20), how="cross")
    truth = {
        "effect_log_gamma[group[T.b]]": 0.4,
        "effect_log_gamma[score]": 0.2,
        "effect_log_gamma[session[T.2]]": 0,
    }
    options: dict[str, Any] = {"formula": "gamma ~ group + score + session", "fix": {"p0": 0.5}}
    values = truth | {"mu_log_gamma": -0.5, "sigma_log_gamma": 0.5, "correlation": 0.7}
    result = urnbox.recover(
        design, "weighting", set=values, replicates=200, out=WORK / "formulas", **options | SHORT
    )
    study = urnbox.simulate(design, "weighting", **options).data
    population = urnbox.build(study, "weighting", **options).population
    prior = named_population(population, population.draw_hyperparameters(np.random.default_rng(0), 20_000))
    table = result.table[result.table["parameter"].isin(truth) | result.table["parameter"].str.match("corr")]
    first = result.estimates.query("replicate < 100").set_index("parameter")
    covered = first["true"].between(first["lower"], first["upper"])
    table = table.assign(
        coverage_first_100=table["parameter"].map(covered.groupby("parameter").mean()),
        true=table["parameter"].map(result.estimates.groupby("parameter")["true"].mean().round(9)),
        prior_width=table["parameter"].map(prior.quantile(0.95) - prior.quantile(0.05)),
    )
    columns = ["parameter", "true", "bias", "coverage", "coverage_first_100", "median_width", "prior_width"]
    save(table[[*columns, "replicates", "not_converged", "failed"]], "formulas")


def rule_recovery(model: str, out: Path | None = None) -> pd.DataFrame:
    """Recover people's own parameters from one study that is long enough to inform them all."""
    boxes = pd.DataFrame({"n_boxes": 12, "limited": [0, 1], "count": 300})
    design, values = {
        "urgency": (boxes, {"median_alpha": 0.02, "median_rise": 0.05, "mu_bias": 2}),
        "threshold": (boxes, {"median_eta": 5}),
        "fixed_sample": (boxes, {"median_eta": 5}),
        "collapsing": (boxes, {"median_eta": 5}),
        "grether": (urns((0.2, 0.5, 0.8), 20), {}),
        "softmax+lapse": (boxes, {"median_alpha": 0.01, "median_eta": 60, "median_lapse": 0.08}),
    }[model]
    options: dict[str, Any] = {"n_participants": 30, "method": "bayes", "min_ess": 100, "joint": True}
    table = urnbox.recover(design, model, replicates=1, set=values, out=out, **options).table
    columns = ["model", "parameter", "correlation", "coverage", "median_abs_error", "not_converged"]
    return table.loc[table["correlation"].notna(), columns]


RECOVERED_RULES = ("urgency", "threshold", "fixed_sample", "collapsing", "grether", "softmax+lapse")


def rules() -> None:
    save(pd.concat([rule_recovery(model, WORK / "rules") for model in RECOVERED_RULES]), "rules")


def power() -> None:
    """Set the default, quick estimate beside a count of detections in fits of the usual length."""
    design = pd.DataFrame({"ratio": [0.85, 0.6], "max_draws": 10, "count": 3})
    options: dict[str, Any] = {"effect": "cost=0.9sd", "n_participants": "16,32,64", "out": WORK / "power"}
    # A simulated study is fitted to a quarter of ``min_ess``.
    methods = {"default": {}, "counted": {"replicates": 200, "min_ess": 1600, "seed": 1}}
    columns = ["n_participants", "power", "se", "replicates", "not_converged", "failed"]
    tables = {name: urnbox.power(design, "net_cost", **options | own).table for name, own in methods.items()}
    save(pd.concat(table[columns].assign(method=name) for name, table in tables.items()), "power")


if __name__ == "__main__":
    parts: dict[str, Callable[[], None]] = {
        f.__name__: f for f in (calibration, planted, thesis, formulas, rules, power)
    }
    for part in sys.argv[1:] or parts:
        parts[part]()
