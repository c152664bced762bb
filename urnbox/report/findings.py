"""What an analysis found, in plain and careful words."""

from collections.abc import Iterator

import pandas as pd

from urnbox.plots.canvas import marked
from urnbox.report.checks import check_findings
from urnbox.report.page import Block, bullets, paragraph
from urnbox.report.ranking import ranked_fits, ranking, verdict_on_ranking
from urnbox.results.analysis import Analysis
from urnbox.results.at_bounds import explanations
from urnbox.results.display import number
from urnbox.results.fit import Fit
from urnbox.words import AT_BOUND, CONFLICT, counted, listed

_MEANINGS = {
    "alpha": "the cost of a draw",
    "beta": "the cost of being stopped",
    "eta": "the consistency of choices",
    "rise": "the rise in cost",
    "gamma": "the weighting slope",
    "p0": "the crossover probability",
    "lapse": "the share of random decisions",
    "bound": "the certainty needed to stop",
    "size": "the number of draws aimed at",
}
_MOST_CONTRASTS = 6


def _estimate(row: pd.Series) -> str:
    return f"{number(row['median'])} ({number(row['lower'])} to {number(row['upper'])})"


def _typical_values(fit: Fit) -> str:
    """Describe the population's centre, a pooled fit's parameters, or the spread of an unpooled one's."""
    if fit.record.pooling == "unpooled":
        table = fit.stored_summary
        medians = (
            table["bound"].fillna(table["median"]).groupby(table["parameter"], sort=False).agg(["min", "max"])
        )
        spans = (f"{name} from {number(low)} to {number(high)}" for name, low, high in medians.itertuples())
        return f"Under {marked(fit.name, fit.converged)}, people's estimates run: {'; '.join(spans)}."
    rows, parts = fit.stored_summary.query("participant == ''"), {}
    if fit.record.pooling == "hierarchical":
        rows = rows[rows["variable"].str.match("median_|mean_|phi$|mu_(?!log_|logit_)")]
    for _, row in rows.iterrows():
        name = "p0" if row["variable"] == "phi" else row["variable"]
        name = name if fit.record.pooling == "pooled" else name.split("_", 1)[-1]
        meaning = f"{_MEANINGS[name]}, {name}," if fit.record.built_in and name in _MEANINGS else name
        # A later row of one parameter, such as mean_gamma after mu_gamma, is the one to report.
        parts[name] = f"{meaning} is {_estimate(row)}" + ", mostly from the prior" * bool(row["hardly_moved"])
        if row["bound_of"]:
            parts[name] = f"{meaning} is {AT_BOUND}, {row['bound']:g}"
    who = "for everyone" if fit.record.pooling == "pooled" else "typically"
    return f"Under {marked(fit.name, fit.converged)}, {who}: {'; '.join(parts.values())}." if parts else ""


def _of_condition(analysis: Analysis, condition: str) -> str:
    fits, sentences = analysis.comparison.fits[condition], []
    if len(analysis.comparison.distinct[condition]) > 1:
        scores = ranking(analysis, condition)
        sentences.append(verdict_on_ranking(scores))
        if failed := [name for name in scores["model"] if not fits[name].converged]:
            sentences.append(f"This is provisional: {listed(failed)} did not converge.")
        elif doubted := list(scores.loc[scores["warning"] != "", "model"]):
            sentences.append(f"The score of {listed(doubted)} carries a warning; see Comparison.")
    sentences += map(
        _typical_values, [fit for fit in ranked_fits(analysis, condition) if len(fit.stored_summary)][:1]
    )
    text = " ".join(filter(None, sentences))
    return f"Condition {condition}. {text}" if text and len(analysis.comparison.fits) > 1 else text


def _of_contrasts(contrasts: pd.DataFrame) -> Iterator[str]:
    if contrasts.empty:
        return
    clear = contrasts[(contrasts["lower"] > 0) | (contrasts["upper"] < 0)]
    level = listed(f"{100 * level:g}%" for level in contrasts["level"])
    yield (
        f"Of {counted(len(contrasts), 'contrast')}, {len(clear)} had a {level} interval that excludes zero. "
        "Some will by chance, and an interval that includes zero does not show that there is no effect."
    )
    for _, row in clear.head(_MOST_CONTRASTS).iterrows():
        fit = marked(f"{row['condition']}, {row['model']}", row["converged"])
        seen = "" if pd.isna(row["observed"]) else f" The observed difference is {number(row['observed'])}."
        yield (
            f"{row['contrast']}: {row['quantity']} differs by {number(row['median'])} ({row['level']:.0%} "
            f"interval {number(row['lower'])} to {number(row['upper'])}), in {fit}.{seen}"
        )


def _of_all_contrasts(contrasts: pd.DataFrame) -> Iterator[str]:
    """Keep contrasts at a bound out of the count of those that were judged by their intervals."""
    if contrasts.empty:
        return
    yield from _of_contrasts(contrasts[~contrasts["at_bound"]])
    for _, row in contrasts[contrasts["at_bound"]].head(_MOST_CONTRASTS).iterrows():
        fit = marked(f"{row['condition']}, {row['model']}", row["converged"])
        yield f"{row['contrast']}: {row['quantity']} is {AT_BOUND} on both sides, in {fit}."


def _trust(analysis: Analysis) -> Block:
    failed = [f"{fit.name} in {fit.condition}" for fit in analysis if not fit.converged]
    if failed:
        return paragraph(
            f"{len(failed)} of {counted(len(analysis), 'fit')} did not converge: {listed(failed)}. Do not "
            "report their numbers, which are marked wherever they appear. Diagnostics has the remedy.",
            "bad",
        )
    if not analysis.sampled:
        return paragraph("No model has parameters, so nothing was sampled or estimated.")
    return paragraph(
        "Every fit converged. That vouches for the computation, not for the models or their priors.", "good"
    )


def _cautions(analysis: Analysis) -> Iterator[str]:
    """Give the parameters at a bound and the conflicts with priors, of the fits whose estimates lead."""
    for condition in analysis.comparison.fits:
        for fit in [fit for fit in ranked_fits(analysis, condition) if len(fit.stored_summary)][:1]:
            conflicts = [note for note in fit.record.notes if note.startswith(CONFLICT)]
            for note in (*explanations(fit.stored_summary, fit.record.pooling), *conflicts):
                yield f"{marked(fit.name, fit.converged)} in {condition}: {note}"


def findings(analysis: Analysis) -> Iterator[Block]:
    yield _trust(analysis)
    lines = [_of_condition(analysis, condition) for condition in analysis.comparison.fits]
    lines += [*analysis.comparison.identities(), *_cautions(analysis)]
    lines = [*filter(None, lines), *_of_all_contrasts(analysis.contrasts), *check_findings(analysis)]
    yield bullets(lines)
    if lines and any(len(fit.stored_summary) for fit in analysis):
        level = f"{100 * analysis.fits[0].record.level:g}%"
        yield paragraph(f"Estimates are posterior medians, with {level} intervals in brackets.")
