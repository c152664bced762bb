"""The report of ``fit`` and ``analyze``."""

from collections.abc import Iterator

import pandas as pd

from urnbox import plots
from urnbox.findings.conclusions import Conclusions
from urnbox.findings.records import Verdict
from urnbox.findings.remarks import of_each_fit, on_estimates, on_scores
from urnbox.findings.verdicts import MARGIN
from urnbox.findings.wording import is_worth_a_line, readable_table, sentence
from urnbox.inference.mcmc.diagnostics import R_HAT_LIMIT
from urnbox.inference.posterior.effects import NATURAL
from urnbox.output.words import counted, listed, percent, task_title
from urnbox.plots.moderation import interacting
from urnbox.plots.sources import is_simulated, people, study_of
from urnbox.report.checks import checks
from urnbox.report.data import data
from urnbox.report.methods import bayesian_methods, has_own_sds
from urnbox.report.page import (
    MOST_DRAWN,
    Block,
    bullets,
    heading,
    of_first,
    paragraph,
    picture,
    render,
    table,
)
from urnbox.results.analysis import Analysis
from urnbox.results.at_bounds import in_words
from urnbox.results.comparison import SMALL_DIFFERENCE
from urnbox.results.fit import Fit
from urnbox.results.notes import Topic
from urnbox.results.parts import by_part


def _failures(analysis: Analysis) -> Iterator[Block]:
    if failed := [f"{fit.name} in {fit.condition}" for fit in analysis if not fit.converged]:
        yield paragraph(
            f"{len(failed)} of {counted(len(analysis), 'fit')} did not converge: {listed(failed)}. Do not "
            "report their numbers, which are marked wherever they appear. Diagnostics has the remedy.",
            "bad",
        )


def _question(analysis: Analysis, conclusions: Conclusions) -> Iterator[Block]:
    findings, described = conclusions.findings, analysis.described
    if not findings:
        return
    yield heading("Do the groups differ?" if analysis.group else "What do the predictors do?")
    yield table("The findings", readable_table(findings), "findings.csv", folded=False)
    yield paragraph(
        f"These intervals allow for all the comparisons on one predictor, at {percent(described.level)}, so "
        "they are wider than those of the tables below. “Unclear” does not show that there is no effect. "
        f"“About the same” does, to within {MARGIN} sd between people or a margin given by --rope.",
        "note",
    )
    told = [one for one in findings if is_worth_a_line(one) and one.verdict is not Verdict.UNCLEAR]
    yield bullets(sentence(one, conclusions.has_conditions) for one in told)
    if analysis.leading(lambda fit: fit.has_predictors and interacting(fit)):
        caption = (
            "People's means with one standard error, and the typical parameters under the leading model."
        )
        yield picture(plots.interactions(analysis), caption)
    measure, panels = described.words.compared[0], described.people.groupby(["condition", "version"]).ngroups
    if _few_groups(analysis) and measure in described.measures and panels <= MOST_DRAWN:
        yield picture(
            plots.groups(analysis), f"Each dot is one person's mean of {described.words.meaning(measure)}."
        )


def _findings(analysis: Analysis, conclusions: Conclusions) -> Iterator[Block]:
    yield from _failures(analysis)
    yield from _question(analysis, conclusions)
    parts = {
        "How to read these results": conclusions.on(Topic.QUESTION),
        "Which model predicts best?": conclusions.on(Topic.RANKING),
        "What are people like?": conclusions.on(Topic.PEOPLE),
        "What to check before reporting": conclusions.on(Topic.ESTIMATES, Topic.MISSES),
    }
    for title, lines in parts.items():
        yield from [heading(title), bullets(lines)] if lines else []
    yield heading("What was checked")
    yield paragraph(" ".join(conclusions.on(Topic.CHECKS)))
    if not analysis.sampled:
        yield paragraph("No model has parameters, so nothing was sampled or estimated.")
    elif analysis.converged:
        text = "Every fit converged. That vouches for the computation, not for the models or their priors."
        yield paragraph(text, "good")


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
    scores["warning"] = scores["warning"].ne("").map({True: "unreliable", False: ""})
    leading = [ranking["criterion"].iloc[0] for ranking in compared.contests.values()]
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
    yield bullets([*compared.remarks(), *map(str, on_scores(analysis, scores["criterion"]))])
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
            columns=["exceedance", "omnibus_risk", *([] if compared.by else ["group"])]
        )
        yield table("Model frequencies", shown.round(3), "frequencies.csv")


def _flagged(frame: pd.DataFrame, columns: list[str]) -> pd.DataFrame:
    """Keep a fit's labels and some columns, and put the flags on its estimates in words."""
    still = frame.reindex(columns=["hardly_moved"])["hardly_moved"].eq(True)
    note = still.map({True: "hardly moved from its prior", False: ""})
    kept = frame.reindex(columns=["condition", "model", *columns, "converged", "at_bound"])
    return in_words(kept.assign(note=note))


def _regressions(analysis: Analysis) -> Iterator[Block]:
    interval, fits = ["lower", "upper"], analysis.leading(lambda fit: fit.has_predictors)
    if analysis.effects.empty:
        return
    yield heading("Effects of the predictors")
    yield paragraph(
        f"Each interval here holds alone, at {percent(analysis.described.level)}. bf01 is the Bayes factor "
        "for no effect. A standardised effect is in sds of people who have the same predictors: Cohen's d "
        "for a group, and per sd of a score. A contrast sets everyone to its first value, and then to its "
        "second."
    )
    if fits:
        caption = "Standardised effects, under the highest-scoring model with predictors."
        yield picture(plots.effects(fits[:MOST_DRAWN]), caption + of_first(len(fits)))
    if grouped := [
        fit for fit in fits[:MOST_DRAWN] if _few_groups(analysis) and analysis.group in fit.model.cells
    ]:
        yield picture(
            plots.population(grouped, by=analysis.group), "The parameters of typical people in each group."
        )
    columns = ["parameter", "link", "term", "mean", *interval, "p_positive", "standardised_median", "bf01"]
    yield table("Effects on the link scale", _flagged(analysis.effects, columns), "effects.csv")
    columns = ["contrast", "quantity", "first", "second", "median", *interval, "observed", "p_in_rope"]
    contrasts = _flagged(analysis.contrasts, [*columns, "scale", "averaged_over"])
    contrasts = contrasts.rename(columns={"median": "difference"}).replace({"scale": {NATURAL: ""}})
    yield table("Contrasts on the natural scale and in behaviour", contrasts, "contrasts.csv")
    correlations = _flagged(
        analysis.correlations, ["parameter", "score", "adjusted_for", "median", *interval]
    )
    yield table("Correlations of true parameters with scores", correlations, "correlations.csv")
    reliability = _flagged(analysis.reliability, ["parameter", "between", "median", *interval])
    caption = "Reliability: a parameter's correlation with itself between levels"
    yield table(
        f"{caption}, with {percent(analysis.fits[0].record.level)} intervals", reliability, "reliability.csv"
    )


def _without_effects(fit: Fit) -> pd.DataFrame:
    """Give a fit's overview. Its coefficients have a table of their own, with other intervals."""
    rows = fit.overview()
    if not (fit.record.formulas and fit.has_model):
        return rows
    effects = [f"effect_{p.link_name}" for p in fit.model.rule.free]
    return rows[~fit.stored_summary["variable"].isin(effects)[rows.index]]


def _parameters(analysis: Analysis) -> Iterator[Block]:
    best = analysis.leading(lambda fit: len(fit.stored_summary))
    if not best:
        return
    others = [fit for fit in analysis.sampled if fit not in best]
    known = [
        (fit.record.rule, p.name, p.meaning) for fit in (*best, *others) for p in fit.parameters if p.meaning
    ]
    glossary = pd.DataFrame(known, columns=["rules", "parameter", "meaning"])
    glossary = glossary.groupby(["parameter", "meaning"], sort=False).agg(listed).reset_index()
    yield table("What the parameters mean", glossary)
    poolings = {fit.record.pooling for fit in analysis.sampled}
    text = f"Posterior medians and {percent(best[0].record.level)} intervals."
    if "hierarchical" in poolings:
        text += (
            " A population's median or mean is its typical person; mu and sigma are its centre and its "
            "spread between people, on the scale that they name."
        )
    if any(has_own_sds(fit) for fit in analysis):
        text += " sd_ratio is a group's spread, as a multiple of sigma."
    if "unpooled" in poolings:
        text += " Rows “across people” give the spread of the participants' medians."
    yield paragraph(text)
    titles = "The highest-scoring model with parameters" if others else "Estimates", "The other models"
    for title, fits in zip(titles, (best, others), strict=True):
        if fits:
            for own, rows in by_part(title, pd.concat(map(_without_effects, fits), ignore_index=True)):
                rows = _flagged(rows, ["parameter", "median", "lower", "upper"])
                yield table(own, rows, "summary.csv", folded=fits is others or None)
    yield bullets(map(str, of_each_fit(analysis, others, on_estimates)))
    if varying := analysis.leading(lambda fit: len(people(fit))):
        caption = "Each participant's parameters, under the highest-scoring model that lets them differ."
        figure = plots.participants(
            varying[:MOST_DRAWN], by=analysis.group if _few_groups(analysis) else None
        )
        yield picture(figure, caption + of_first(len(varying)))
    yield from _regressions(analysis)


def _few_groups(analysis: Analysis) -> bool:
    return 1 < analysis.described.people["group"].nunique() <= MOST_DRAWN


def _diagnostics(analysis: Analysis, conclusions: Conclusions) -> Iterator[Block]:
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
    yield bullets(conclusions.on(Topic.CONVERGENCE))


def analysis_report(analysis: Analysis, conclusions: Conclusions) -> str:
    """Give the report of an analysis as one HTML page that needs no other file."""
    study = study_of(analysis)
    sizes = {
        "participant": len(study.participants),
        "trial": len(study.table),
        "condition": len(study.conditions),
    }
    subtitle = ", ".join(counted(count, noun) for noun, count in sizes.items())
    sections = {
        "Findings": _findings(analysis, conclusions),
        "Data": data(analysis, conclusions, study),
        "Comparison": _comparison(analysis),
        "Parameters": _parameters(analysis),
        "Checks": checks(analysis),
        "Diagnostics": _diagnostics(analysis, conclusions),
        "Methods": bayesian_methods(analysis, conclusions),
    }
    return render(
        f"{task_title(study.task)}{': simulated data' if is_simulated(study) else ''}", subtitle, sections
    )
