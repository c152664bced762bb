"""The report of ``fit`` and ``analyze``."""

from collections.abc import Iterator

import pandas as pd

from urnbox import plots
from urnbox.inference.mcmc.diagnostics import R_HAT_LIMIT
from urnbox.models.tasks import TASKS
from urnbox.plots.canvas import is_simulated
from urnbox.plots.sources import people, study_of
from urnbox.reading.study import Study
from urnbox.report.checks import checks
from urnbox.report.findings import findings
from urnbox.report.methods import bayesian_methods
from urnbox.report.page import MOST_DRAWN, Block, bullets, paragraph, picture, render, table
from urnbox.report.ranking import SMALL_DIFFERENCE, ranked_fits, ranking
from urnbox.results.analysis import Analysis
from urnbox.results.at_bounds import in_words
from urnbox.results.fit import Fit
from urnbox.words import CONFLICT, LEANS, LEFT_OUT, counted


def _model_notes(fit: Fit) -> list[str]:
    """Give the notes that are about the model, not about the data."""
    own = fit.model.notes if fit.has_model else []
    return [note for note in fit.record.notes if note in own or LEANS in note or note.startswith(CONFLICT)]


def _of_first(conditions: int) -> str:
    return f" The first {MOST_DRAWN} conditions are drawn." * (conditions > MOST_DRAWN)


def _data(analysis: Analysis, study: Study) -> Iterator[Block]:
    notes = [note for fit in analysis for note in fit.record.notes if note not in _model_notes(fit)]
    nothing_lost = not any(note.startswith(LEFT_OUT) for note in notes)
    yield bullets(notes + ["No trial of these conditions was left out."] * nothing_lost)
    measures = analysis.measures
    groups = measures.groupby(
        [key for key in ("condition", "session") if key in measures], sort=False, dropna=False
    )
    means = groups[list(measures.loc[:, "trials":].columns[1:])].mean()
    sizes = groups.agg(participants=("participant", "nunique"), trials=("trials", "sum"))
    caption = "Model-free measures, averaged over participants"
    yield table(caption, pd.concat([sizes, means], axis=1).reset_index(), "measures.csv")
    if "p_correct" in means and means["p_correct"].notna().any():
        yield paragraph(
            "p correct is the ideal observer's probability that the answer was right when it was given."
        )
    drawn = study.table[study.table["condition"].isin(study.conditions[:MOST_DRAWN])]
    words = TASKS[study.task].words
    draw, caption = getattr(plots, words.figure), words.caption
    yield picture(
        draw(Study(study.task, drawn, notes=study.notes)), caption + _of_first(len(study.conditions))
    )


def _comparison(analysis: Analysis) -> Iterator[Block]:
    if not analysis.has_rivals:
        return
    compared = analysis.comparison
    yield paragraph(
        "A higher elpd predicts better. lopo asks how well a model predicts a new person; WAIC and LOO ask "
        "how well it predicts more trials of the same people. elpd diff is the difference from the best "
        "model and dse its standard error. A difference within two standard errors, or below "
        f"{SMALL_DIFFERENCE}, is no win."
    )
    scores = compared.table.dropna(subset="elpd").round({"elpd_diff": 1, "dse": 1, "mcse": 2})
    scores["converged"] = [
        compared.fits[c][m].converged for c, m in zip(scores["condition"], scores["model"], strict=True)
    ]
    leading = [
        ranking(analysis, c)["criterion"].iloc[0] for c, fits in compared.fits.items() if len(fits) > 1
    ]
    criterion = "lopo" if "lopo" in leading else "waic"
    if len(compared.fits) <= MOST_DRAWN:
        yield picture(
            plots.comparison(compared, criterion), f"Differences from the best model by {criterion}."
        )
    columns = [
        "condition",
        "model",
        "elpd",
        "se",
        "elpd_diff",
        "dse",
        "weight",
        "mcse",
        "warning",
        "same_as",
        "converged",
    ]
    first = scores["criterion"] == criterion
    yield table(f"Scores by {criterion}", scores.loc[first, columns], "comparison.csv")
    yield bullets(compared.remarks())
    yield table(
        "The other criteria", scores.loc[~first, ["criterion", *columns]], "comparison.csv", folded=True
    )
    if len(compared.frequencies):
        yield paragraph(
            "People may differ in which model describes them. frequency is the estimated share of people for "
            "each model, and protected exceedance the probability that it is the most common one, allowing "
            "for the chance that the leading models are equally common."
        )
        shown = compared.frequencies.drop(
            columns=["exceedance", "omnibus_risk", *["group"] * (not compared.by)]
        )
        yield table("Model frequencies", shown.round(3), "frequencies.csv")


def _flagged(frame: pd.DataFrame, columns: list[str]) -> pd.DataFrame:
    """Keep a fit's labels and some columns, and put the flags on its estimates in words."""
    still = frame.reindex(columns=["hardly_moved"])["hardly_moved"].eq(True)
    note = still.map({True: "hardly moved from its prior", False: ""})
    kept = frame.reindex(columns=["condition", "model", *columns, "converged", "at_bound"])
    return in_words(kept.assign(note=note))


def _regressions(analysis: Analysis) -> Iterator[Block]:
    effects, interval = analysis.effects, ["lower", "upper"]
    if effects.empty:
        return
    if effects.duplicated(["condition", "model", "parameter"]).any():
        yield picture(plots.effects(analysis), "The effect of each term, on its parameter's link scale.")
    columns = ["parameter", "link", "term", "mean", *interval, "p_positive"]
    yield table("Effects on the link scale", _flagged(effects, columns), "effects.csv")
    yield table(
        "Contrasts on the natural scale and in behaviour", in_words(analysis.contrasts), "contrasts.csv"
    )
    reliability = _flagged(analysis.reliability, ["parameter", "between", "median", *interval])
    yield table(
        "Reliability: a parameter's correlation with itself between levels", reliability, "reliability.csv"
    )


def _parameters(analysis: Analysis) -> Iterator[Block]:
    ranked = [
        [f for f in ranked_fits(analysis, c) if len(f.stored_summary)] for c in analysis.comparison.fits
    ]
    if not any(ranked):
        return
    best, others = [f for fits in ranked for f in fits[:1]], [f for fits in ranked for f in fits[1:]]
    level = f"{100 * best[0].record.level:g}%"
    yield paragraph(
        f"Posterior medians and {level} intervals. A parameter that hardly moved from its prior says more "
        "about the prior than about these people; a participant's prior is her population, if she has one. "
        "Rows “across people” give the spread of the participants' medians."
    )
    titles = "The highest-scoring model with parameters" if others else "Estimates", "The other models"
    for title, fits in zip(titles, (best, others), strict=True):
        if fits:
            rows = pd.concat([fit.overview() for fit in fits], ignore_index=True)
            rows = _flagged(rows, ["parameter", "median", "lower", "upper"])
            yield table(title, rows, "summary.csv", folded=fits is others)
    varying = [fit for fits in ranked[:MOST_DRAWN] for fit in [f for f in fits if len(people(f))][:1]]
    if varying:
        caption = "Each participant's parameters, under the highest-scoring model that lets them differ."
        yield picture(plots.participants(varying), caption + _of_first(len(ranked)))
    yield from _regressions(analysis)
    yield bullets(
        f"{fit.name} in {fit.condition}: {note}"
        for fit in analysis
        for note in [*fit.warnings[not fit.converged :], *_model_notes(fit)]
    )


def _diagnostics(analysis: Analysis) -> Iterator[Block]:
    sampled = analysis.sampled
    if not sampled:
        yield paragraph("No model has parameters, so nothing was sampled.")
        return
    yield paragraph(
        f"The worst value over all of a fit's reported quantities. R-hat should be at most {R_HAT_LIMIT}, "
        f"and the effective sample sizes (ess) at least {sampled[0].record.min_ess:g}. Iterations are per "
        "chain."
    )
    rows = [
        {"condition": fit.condition, "model": fit.name, "r_hat": fit.stored_summary["r_hat"].max()}
        | fit.stored_summary[["ess_bulk", "ess_tail"]].min().to_dict()
        | {name: getattr(fit.record, name) for name in ("iterations", "divergences", "converged")}
        for fit in sampled
    ]
    yield table("Convergence", pd.DataFrame(rows))
    yield bullets(f"{fit.name} in {fit.condition}: {fit.warnings[0]}" for fit in sampled if not fit.converged)


def analysis_report(analysis: Analysis) -> str:
    """Give the report of an analysis as one HTML page that needs no other file."""
    study = study_of(analysis)
    sizes = {
        "participant": len(study.participants),
        "trial": len(study.table),
        "condition": len(study.conditions),
    }
    subtitle = ", ".join(counted(count, noun) for noun, count in sizes.items())
    sections = {
        "Findings": findings(analysis),
        "Data": _data(analysis, study),
        "Comparison": _comparison(analysis),
        "Parameters": _parameters(analysis),
        "Checks": checks(analysis),
        "Diagnostics": _diagnostics(analysis),
        "Methods": bayesian_methods(analysis),
    }
    return render(
        f"{study.task.capitalize()} task{': simulated data' * is_simulated(study.notes)}", subtitle, sections
    )
