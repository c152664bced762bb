"""Parameter and model recovery: fit simulated studies, and compare with what made them."""

import itertools
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from urnbox.inference.mcmc.samplers import Sampler
from urnbox.inference.mcmc.sampling import Posterior
from urnbox.inference.mle.estimates import maximise
from urnbox.inference.posterior.quantities import describe, flat, reported
from urnbox.inference.scoring.scores import all_scores
from urnbox.inference.scoring.trial_scores import trial_scores
from urnbox.inference.simulation.scenarios import Scenario
from urnbox.models.model import Model
from urnbox.models.spec import Spec

KEYS = ["condition", "model", "method", "parameter"]


def posterior_estimates(model: Model, posterior: Posterior, level: float) -> pd.DataFrame:
    """Give each reported quantity's median and equal-tailed interval."""
    parts = []
    for q in reported(
        model, model.variables(flat(posterior.hyperparameters), flat(posterior.random_effects))
    ):
        summary = describe(q.values, level)
        columns = {"estimate": summary["median"], "lower": summary["lower"], "upper": summary["upper"]}
        parts.append(
            pd.DataFrame(
                {"parameter": q.parameter, "participant": q.participant, "variable": q.variable} | columns
            )
        )
    return pd.concat(parts).assign(converged=posterior.converged)


def _likelihood_estimates(model: Model, level: float, seed: int) -> pd.DataFrame:
    fit, names = maximise(model, level, seed), [p.name for p in model.rule.free]
    return pd.DataFrame(
        {
            "parameter": names * len(fit.units),
            "variable": names * len(fit.units),
            "participant": np.repeat([unit.participant for unit in fit.units], len(names)),
            "estimate": fit.values.estimate.ravel(),
            "lower": fit.lower.ravel(),
            "upper": fit.upper.ravel(),
            "converged": True,
        }
    )


def _elpd(model: Model, posterior: Posterior, criterion: str, seed: int) -> float:
    by_trial = criterion in ("waic", "loo")
    scores = (
        trial_scores(model, flat(posterior.random_effects))
        if by_trial
        else all_scores(model, posterior, seed)
    )
    return float(scores[criterion].sum())


@dataclass(frozen=True, eq=False)
class RecoveryExperiment:
    """Simulate from one model and estimate its parameters. With rivals, score all the models too.

    A score is a row whose ``method`` is the criterion and whose ``parameter`` is the model that was fitted.
    """

    labels: dict[str, Any]
    scenario: Scenario
    methods: tuple[str, ...]
    rivals: tuple[Spec, ...]
    criterion: str
    sampler: Sampler
    level: float

    def __call__(self, rng: np.random.Generator) -> pd.DataFrame:
        study = self.scenario.simulate(rng)
        model, seed, parts = study.model, int(rng.integers(2**62)), []
        posterior = self.sampler(model, rng) if self.rivals or "bayes" in self.methods else None
        if model.rule.free and posterior and "bayes" in self.methods:
            parts.append(posterior_estimates(model, posterior, self.level).assign(method="bayes"))
        if model.rule.free and "mle" in self.methods:
            parts.append(_likelihood_estimates(model, self.level, seed).assign(method="mle"))
        parts = [study.true_values().merge(part, on=["parameter", "participant"]) for part in parts]
        others = [Model(spec, model.task.name, model.table) for spec in self.rivals]
        if others:
            for rival in [model, *others]:
                fit = posterior if posterior and rival is model else self.sampler(rival, rng)
                row = {"method": self.criterion, "parameter": rival.name, "participant": ""}
                score = {"estimate": _elpd(rival, fit, self.criterion, seed), "converged": fit.converged}
                parts.append(pd.DataFrame([row | score]))
        columns = ["method", "parameter", "participant", "true", "estimate", "lower", "upper", "converged"]
        return pd.concat(parts, ignore_index=True).reindex(columns=[*columns, "variable"])


def _correlation(table: pd.DataFrame, a: str, b: str, among_people: bool) -> float:
    """Spearman's correlation: among one study's people, averaged over studies, or else across studies."""
    table = table[["replicate", a, b]].dropna()
    study = table["replicate"] * among_people
    # A value that was held fixed may still differ between studies in its last digits.
    ranks = table[[a, b]].astype(np.float32).groupby(study).rank()
    first, second = (v for _, v in (ranks - ranks.groupby(study).transform("mean")).items())
    ab, aa, bb = (
        (u * v).groupby(study).sum() for u, v in ((first, second), (first, first), (second, second))
    )
    return float((ab / np.sqrt((aa * bb).where(aa * bb > 0))).mean())


def _accuracy(rows: pd.DataFrame) -> pd.Series:
    error, personal = rows["estimate"] - rows["true"], bool((rows["participant"] != "").any())
    finite = error[np.isfinite(error)]
    covered = (rows["lower"] <= rows["true"]) & (rows["true"] <= rows["upper"])
    return pd.Series(
        {
            "correlation": _correlation(rows, "true", "estimate", personal),
            "bias": finite.mean(),
            "rmse": np.sqrt((finite**2).mean()),
            "coverage": covered.mean(),
            # One study's people share its fit, so studies are the independent units.
            "coverage_se": covered.groupby(rows["replicate"]).mean().sem(),
            "median_abs_error": error.abs().median(),
            "median_width": (rows["upper"] - rows["lower"]).median(),
            "no_estimate": 1 - finite.size / len(rows),
        }
    )


def accuracy(estimates: pd.DataFrame) -> pd.DataFrame:
    """Summarise each parameter's recovery. Bias and RMSE are of the finite estimates."""
    return estimates.groupby(KEYS, sort=False).apply(_accuracy).reset_index()


def tradeoffs(estimates: pd.DataFrame, links: dict[tuple[str, str], dict[str, Any]]) -> pd.DataFrame:
    """Correlate the link-scale errors of each pair of parameters; ``links`` is by condition and model."""
    rows = []
    for (condition, model, method), table in estimates.groupby(KEYS[:3], sort=False):
        errors = {}
        for (name, variable), own in table.groupby(["parameter", "variable"], sort=False):
            if link := links[str(condition), str(model)].get(str(variable)):
                values = own.set_index(["replicate", "participant"])
                with np.errstate(invalid="ignore"):  # Maximum likelihood may leave the prior's range.
                    errors[str(name)] = link.unconstrain(values["estimate"]) - link.unconstrain(
                        values["true"]
                    )
        wide, personal = pd.DataFrame(errors).reset_index(), bool((table["participant"] != "").any())
        rows += [
            (condition, model, method, a, b, _correlation(wide, a, b, personal))
            for a, b in itertools.combinations(errors, 2)
        ]
    return pd.DataFrame(rows, columns=[*KEYS, "other", "error_correlation"])


def confusion(scores: pd.DataFrame, counts: pd.DataFrame) -> pd.DataFrame:
    """Give P(best | generating) as ``confusion``, and P(generating | best) as ``inversion``.

    Models that tie share the win. A failed replicate is a win for none, and stays in the denominator.
    """
    study = scores.groupby(["condition", "model", "replicate"], sort=False)["elpd"]
    best = scores["elpd"] >= study.transform("max") - 1e-9
    wins = best / best.groupby(study.ngroup()).transform("sum")
    table = scores.assign(wins=wins).groupby(["condition", "model", "fitted"], sort=False)["wins"].sum()
    table = counts.merge(table.reset_index(), how="left")
    share = table["wins"] / table["replicates"]
    table = table.assign(
        confusion=share,
        se=np.sqrt(share * (1 - share) / table["replicates"]),
        inversion=share / share.groupby([table["condition"], table["fitted"]]).transform("sum"),
    ).rename(columns={"model": "generating"})
    leading = ["condition", "generating", "fitted", "confusion", "inversion", "se", "wins"]
    return table[[*leading, *table.columns.drop(leading)]]
