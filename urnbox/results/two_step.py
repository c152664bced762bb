"""The two-step analysis of Boos et al. (2016): estimate each person alone, then regress the estimates."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from urnbox.arguments.inputs import tracks_inputs
from urnbox.arguments.options import EFFECT_LEVEL, Folder, check_level, pairs
from urnbox.models.errors import UrnboxError
from urnbox.models.populations.formulas import Design, Formula, check_columns, parse_formula, query_predictors
from urnbox.models.populations.predictors import with_baselines
from urnbox.models.populations.regression import varying_within
from urnbox.results.display import Result
from urnbox.results.fit import Fit
from urnbox.results.gathering import Fits, gather


@dataclass(frozen=True, eq=False, repr=False)
class TwoStep(Result):
    """Regressions of unpooled posterior means.

    Attributes
    ----------
    table
        Each term's estimate, standard error, Wald test and interval, with the model's standard deviations.
    means
        What was regressed: one row for each parameter, condition and participant, with the predictors.
        ``estimate`` is the ``posterior_mean``, or the median under a prior that has no mean.
    """

    table: pd.DataFrame
    means: pd.DataFrame
    level: float
    notes: tuple[str, ...]

    @property
    def headline(self) -> str:
        return f"Two-step analysis of {self.means['participant'].nunique():,} participants' posterior means"

    def tables(self) -> dict[str, pd.DataFrame]:
        return {"two_step.csv": self.table, "two_step_means.csv": self.means}

    def shown(self) -> dict[str, pd.DataFrame]:
        columns = ["parameter", "term", "estimate", "se", "lower", "upper", "p_value"]
        return {f"Treatment-coded effects and {self.level:.0%} intervals": self.table[columns]}

    def remarks(self) -> list[str]:
        caveat = (
            "Each posterior mean is treated as exact. A fit with a formula carries its uncertainty along."
        )
        return [*self.notes, caveat]


def _unpooled(fits: list[Fit], formula: Formula) -> list[Fit]:
    unpooled = [fit for fit in fits if fit.record.pooling == "unpooled"]
    if not unpooled:
        raise UrnboxError(
            "The two-step analysis needs unpooled fits. Fit a model such as weighting:unpooled."
        )
    known = list(dict.fromkeys(name for fit in unpooled for name in fit.tree["posterior"].data_vars))
    if formula.parameter not in known:
        raise UrnboxError(
            f"The formula {formula.text!r} names no parameter of the unpooled fits. They have "
            f"{', '.join(map(str, known))}."
        )
    if len({fit.name for fit in unpooled}) > 1 or len({fit.condition for fit in unpooled}) < len(unpooled):
        listed = "; ".join(f"{fit.condition}, {fit.name}" for fit in unpooled)
        raise UrnboxError(f"Give one unpooled fit for each condition, all of one model, and not: {listed}.")
    return [fit for fit in unpooled if formula.parameter in fit.tree["posterior"]]


def _means(fits: list[Fit], formula: Formula) -> pd.DataFrame:
    fits[0].check_saved(formula.columns)
    check_columns(formula, pd.concat([fit.table for fit in fits], ignore_index=True))
    parts = []
    for fit in fits:
        if within := varying_within(fit.table, formula.columns):
            raise UrnboxError(
                f"{within[0]!r} varies within a participant in condition {fit.condition}, where she has one "
                "estimate. Make its levels separate conditions, or fit a model with a formula."
            )
        columns = list(dict.fromkeys(["condition", "participant", *formula.columns]))
        people = fit.table.drop_duplicates("participant")[columns]
        draws = fit.tree["posterior"][formula.parameter]
        mean, median = (average(("chain", "draw")).to_numpy() for average in (draws.mean, draws.median))
        estimate = median if any(one.record.lacks_mean(formula.parameter) for one in fits) else mean
        parts.append(people.assign(posterior_mean=mean, estimate=estimate))
    return pd.concat(parts, ignore_index=True)


def _regress(formula: Formula, means: pd.DataFrame, level: float) -> tuple[pd.DataFrame, str]:
    """Give the table of terms, and a note if the model is not the plain mixed one."""
    from statsmodels.regression.linear_model import OLS
    from statsmodels.regression.mixed_linear_model import MixedLM

    design, values, note = Design(formula, means), means["estimate"].to_numpy(), ""
    matrix, size = design.basis @ np.linalg.inv(design.to_terms), len(design.terms)
    if len(means) <= size:
        raise UrnboxError(f"{formula.text!r} has {size} terms for {len(means)} estimates. Take some out.")
    if means["participant"].is_unique:
        result, between = OLS(values, matrix).fit(), np.nan
        note = f"Each participant has one {formula.parameter}, so its model is an ordinary regression."
    else:
        # Gradient methods stall where the participants' variance is near zero, and statsmodels warns there.
        with warnings.catch_warnings(action="ignore"):
            result = MixedLM(values, matrix, means["participant"].to_numpy()).fit(reml=True, method="powell")
            result.conf_int()
        between = float(np.sqrt(result.cov_re[0, 0]))
        if not result.converged:
            note = f"The mixed model of {formula.parameter} DID NOT CONVERGE."
    lower, upper = result.conf_int(1 - level)[:size].T
    columns = {"parameter": formula.parameter, "term": design.terms, "estimate": result.params[:size]}
    columns |= {"se": result.bse[:size], "lower": lower, "upper": upper, "p_value": result.pvalues[:size]}
    return pd.DataFrame(columns | {"sd_participant": between, "sd_residual": np.sqrt(result.scale)}), note


@tracks_inputs
def two_step(
    fits: Fits, *formulas: str, baseline: Any = None, level: float = EFFECT_LEVEL, out: Folder | None = None
) -> TwoStep:
    """Regress unpooled posterior means in a linear mixed model, as Boos et al. (2016) do.

    The model has a random intercept per participant and treatment coding, and is fitted by REML.

    Parameters
    ----------
    fits
        Unpooled fits of one model, one for each condition: a result of ``fit`` or ``analyze``, a result
        folder, or a list of fits. Fits with other poolings are passed over.
    *formulas
        Such as ``"gamma ~ C(prior) * C(p_h2)"``. The left side may be on the link scale, as ``log_gamma``.
        The predictors are columns of the fits' trials.
    baseline
        The first level of some factors, as ``{"group": "controls"}``. By default, the first category
        of a Categorical, or else the first in sorted order.
    level
        The probability of the intervals.
    out
        A folder for ``two_step.csv`` and ``two_step_means.csv``.

    Examples
    --------
    >>> unpooled = urnbox.fit(urnbox.example("beads"), "net_cost:unpooled", keep="group")
    >>> urnbox.two_step(unpooled, "cost ~ group")
    """
    check_level(level)
    if not formulas:
        raise UrnboxError("The two-step analysis needs a formula, like 'gamma ~ condition'.")
    gathered, tables, means, notes = gather(fits), [], [], []
    parsed, baselines = list(map(parse_formula, formulas)), pairs(baseline, "baseline", "group=controls")
    if unused := baselines.keys() - {name for formula in parsed for name in formula.columns}:
        name = min(unused)
        raise UrnboxError(f"Cannot set a baseline for {name!r}, which no formula has as a predictor.")
    query_predictors(formulas, pd.concat([fit.table for fit in gathered]), baselines)
    for formula in parsed:
        chosen = _unpooled(gathered, formula)
        cells = _means(chosen, formula)
        cells = with_baselines(
            cells, {name: baselines[name] for name in formula.columns if name in baselines}
        )
        table, note = _regress(formula, cells, level)
        if any(fit.record.lacks_mean(formula.parameter) for fit in chosen):
            notes.append(
                f"The prior of {formula.parameter} has no mean, so its posterior medians were regressed. "
                "For the analysis of Boos et al. (2016), fit with prior='paper'."
            )
        tables.append(table.assign(converged=all(fit.converged for fit in chosen)))
        means.append(cells.assign(parameter=formula.parameter))
        notes += [f"[{f.condition}, {f.name}] {f.warnings[0]}" for f in chosen if not f.converged] + [note]
    return TwoStep(
        pd.concat(tables, ignore_index=True),
        pd.concat(means, ignore_index=True),
        level,
        tuple(dict.fromkeys(filter(None, notes))),
    ).saved(out)
