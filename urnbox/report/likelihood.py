"""The report of ``mle``."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from urnbox import plots
from urnbox.findings.methods import (
    state_equation,
    state_rules,
    state_sample,
    state_software,
    state_task,
)
from urnbox.output.words import counted, listed
from urnbox.plots.sources import is_simulated
from urnbox.report.page import MOST_DRAWN, Block, bullets, paragraph, picture, render, table
from urnbox.report.sources import with_sources
from urnbox.results.display import number
from urnbox.results.likelihood_tables import LikelihoodTables
from urnbox.results.record import versions


def _keys(result: LikelihoodTables) -> list[str]:
    return [key for key in ("condition", "model", "colour_prior") if key in result.table]


def _findings(result: LikelihoodTables, estimated: pd.DataFrame) -> Iterator[Block]:
    if uncertain := list(estimated.loc[~estimated["global_maximum"].eq(True), "model"]):
        text = f"The maxima of {listed(uncertain)} are the best of many starts, and not certain to be global."
        yield paragraph(text, "bad")
    elif len(estimated):
        yield paragraph("Every maximum is certified to be global.", "good")
    lines = []
    for key, rows in estimated.groupby(_keys(result), sort=False):
        finite = np.isfinite(rows["estimate"]).groupby(rows["participant"]).all()
        bounded = np.isfinite(rows[["lower", "upper"]]).all(axis=1)
        medians = (
            rows.groupby("parameter", sort=False)["estimate"].quantile(0.5, interpolation="lower").dropna()
        )
        named = {
            p.name: f"{p.meaning} ({p.name})"
            for m in result.models
            if m.name == key[1]
            for p in m.rule.free
            if p.meaning
        }
        typical = "".join(
            f"The median estimate of {named.get(str(n), n)} is {number(v)}. " for n, v in medians.items()
        )
        lines.append(
            f"{', '.join(map(str, key))}. {typical}"
            f"{finite.sum():,} of {counted(len(finite), 'fit')} had one finite "
            f"estimate of every parameter, and {bounded.sum():,} of {counted(len(rows), 'profile interval')} "
            "had two finite ends."
        )
    yield bullets(lines or ["These models have no parameters to estimate."])
    if lines:
        yield paragraph(
            f"Report the {100 * result.level:g}% profile-likelihood intervals: in simulations of the box "
            "task their coverage was nearer to nominal than that of bootstrap percentiles, though up to 7 "
            "points short with few trials. Where an estimate is infinite or a range, its "
            "interval is what the data say. To compare groups, fit a hierarchical model rather than testing "
            "these estimates."
        )


def _estimates(result: LikelihoodTables, estimated: pd.DataFrame) -> Iterator[Block]:
    if estimated.empty:
        return
    if estimated.groupby(["condition", "model"]).ngroups <= MOST_DRAWN:
        draw = plots.colour_priors if "colour_prior" in estimated else plots.estimates
        yield picture(draw(result), "Estimates with profile-likelihood intervals. Infinite values lie at ∞.")
    statuses = estimated.groupby([*_keys(result), "parameter"], sort=False)["status"].value_counts()
    yield table("How many maxima are of each kind", statuses.unstack(fill_value=0).reset_index())
    for title, rows in result.shown().items():
        names = {"lower": "profile_lower", "upper": "profile_upper"}
        yield table(title, rows.rename(columns=names), next(iter(result.tables())))


def _bootstrap(result: LikelihoodTables, estimated: pd.DataFrame) -> Iterator[Block]:
    if estimated["boot_lower"].isna().all() or estimated.groupby(["condition", "model"]).ngroups > MOST_DRAWN:
        return
    yield picture(
        plots.estimates(result, "bootstrap"), "The same estimates with bootstrap percentile intervals."
    )
    if estimated.groupby(["condition", "model"])["parameter"].nunique().between(2, 3).all():
        first = result.replicates["participant"].iloc[0]
        yield picture(
            plots.bootstrap_clouds(result, first), "One participant's replicates, or a pooled fit's."
        )


def _comparison(result: LikelihoodTables) -> Iterator[Block]:
    fits = result.table.drop_duplicates([*_keys(result), "participant"])
    totals = fits.groupby(_keys(result), sort=False)[["n_trials", "loglik", "aic", "bic"]].sum()
    yield table("Totals over participants; a lower AIC or BIC is better", totals.reset_index())


def _task(result: LikelihoodTables) -> Iterator[str]:
    if result.models:
        trials = {tuple(model.table["condition"].unique()): model.table for model in result.models}
        yield from state_task([model.task for model in result.models])
        yield from state_sample(pd.concat(trials.values()), result.flow, is_simulated(result))


def _methods(result: LikelihoodTables) -> Iterator[Block]:
    models, level = list(result.table["model"].unique()), f"{100 * result.level:g}%"
    text = f"We fitted {listed(models)} by maximum likelihood."
    if any(model.pooling == "unpooled" for model in result.models):
        text += " An unpooled model has one fit for each participant and condition."
    if result.table[["lower", "upper"]].notna().to_numpy().any():
        text += f" Intervals are {level} profile-likelihood intervals."
    if len(result.replicates):
        text += (
            f" Percentile intervals come from {result.replicates['replicate'].max():,} bootstrap replicates."
        )
    rules = [*state_rules(model.rule for model in result.models)]
    for name in dict.fromkeys(model.rule.name for model in result.models):
        rules += state_equation([model for model in result.models if model.rule.name == name])
    rules += (f"{name} was fixed at {value:g}." for m in result.models for name, value in m.fixed.items())
    return with_sources([_task(result), [text, *rules], [state_software(versions())]])


def mle_report(result: LikelihoodTables) -> str:
    """Give the report of ``mle`` or ``colour_sensitivity`` as one HTML page that needs no other file."""
    estimated = result.table[result.table["parameter"] != ""]
    people = len(set(result.table["participant"]) - {""})
    sizes = [counted(people, "participant")] if people else []
    sizes.append(counted(result.table["condition"].nunique(), "condition"))
    sections = {
        "Findings": _findings(result, estimated),
        "Estimates": _estimates(result, estimated),
        "Bootstrap": _bootstrap(result, estimated),
        "Fit": _comparison(result),
        "Notes": iter([bullets(result.notes)]),
        "Methods": _methods(result),
    }
    return render(
        f"{result.headline} (simulated data)" if is_simulated(result) else result.headline,
        ", ".join(sizes),
        sections,
    )
