"""What an analysis found, in plain and careful words: for the report, and cut to one screen."""

import textwrap
from collections.abc import Collection, Iterator, Sequence

import pandas as pd

from urnbox.reading.study import SIMULATED
from urnbox.results.analysis import Analysis
from urnbox.results.cautions import cautions, is_about_the_model, misses, of_convergence
from urnbox.results.differences import differences
from urnbox.results.display import number
from urnbox.results.fit import Fit
from urnbox.results.meanings import meanings, typical_rows
from urnbox.words import AT_BOUND, LEFT_OUT, NOT_ANALYSED, listed, marked, percent

SMALL_DIFFERENCE = 4
"""An elpd difference below this is no win, since its standard error is then unreliable."""

_TARGETS = {"lopo": "a new person", "waic": "these people's next trials"}
_WIDTH = 100


def _clearly_behind(scores: pd.DataFrame) -> pd.Series:
    gap = -scores["elpd_diff"].iloc[1:]
    return (gap > 2 * scores["dse"].iloc[1:]) & (gap >= SMALL_DIFFERENCE)


def verdict_on_ranking(scores: pd.DataFrame) -> str:
    """Name a winner only if every rival is more than two standard errors, and a few points, behind."""
    best, rivals, behind = scores.iloc[0], scores.iloc[1:], _clearly_behind(scores)
    target = _TARGETS[best["criterion"]]
    if behind.all():
        second = rivals.iloc[0]
        return (
            f"{best['model']} predicts {target} best, {-second['elpd_diff']:.1f} points of elpd ahead of "
            f"{second['model']} (standard error {second['dse']:.1f})."
        )
    worse = f" It does beat {listed(rivals.loc[behind, 'model'])}." if behind.any() else ""
    return (
        f"No model clearly predicts {target} best. {best['model']} scores highest, but these data cannot "
        f"separate it from {listed(rivals.loc[~behind, 'model'])}.{worse}"
    )


def rankings(analysis: Analysis) -> dict[str, pd.DataFrame]:
    """Give the ranking of each condition that has models to tell apart."""
    compared = analysis.comparison
    distinct = compared.distinct if analysis.has_rivals else {}
    return {
        condition: compared.ranking(condition) for condition, models in distinct.items() if len(models) > 1
    }


def _where(analysis: Analysis, conditions: Sequence[str]) -> str:
    return f"[{', '.join(conditions)}] " * (len(analysis.comparison.fits) > 1)


def _provisional(analysis: Analysis, condition: str) -> str:
    failed = [name for name, fit in analysis.comparison.fits[condition].items() if not fit.converged]
    return f" This is provisional: {listed(failed)} did not converge." if failed else ""


def _identities(analysis: Analysis) -> list[str]:
    return analysis.comparison.identities() if analysis.has_rivals else []


def winners(analysis: Analysis) -> list[str]:
    verdicts = (
        _where(analysis, [condition]) + verdict_on_ranking(scores) + _provisional(analysis, condition)
        for condition, scores in rankings(analysis).items()
    )
    return [*verdicts, *_identities(analysis)]


def _winners_briefly(analysis: Analysis) -> list[str]:
    where: dict[str, list[str]] = {}
    for condition, scores in rankings(analysis).items():
        model, criterion = scores.iloc[0][["model", "criterion"]]
        text = (
            f"{model} predicts {_TARGETS[criterion]} best ({criterion})."
            if _clearly_behind(scores).all()
            else f"No model clearly wins; {model} scores highest ({criterion})."
        )
        where.setdefault(text + _provisional(analysis, condition), []).append(condition)
    return [
        *(_where(analysis, conditions) + text for text, conditions in where.items()),
        *_identities(analysis),
    ]


def _values(fit: Fit, apart: Collection[str]) -> str:
    """Describe the population's centre, a pooled fit's parameters, or the spread of an unpooled one's.

    The parameters in ``apart`` are left out.
    """
    if fit.record.pooling == "unpooled":
        table = fit.stored_summary[~fit.stored_summary["variable"].isin(apart)]
        medians = table["bound"].fillna(table["median"]).groupby(table["variable"], sort=False)
        spans = (f"{name} from {number(own.min())} to {number(own.max())}" for name, own in medians)
        return f"People's estimates run: {'; '.join(spans)}."
    parts = [
        f"{name} is {AT_BOUND}, {row['bound']:g}"
        if row["bound_of"]
        else f"{name} {number(row['median'])} ({number(row['lower'])} to {number(row['upper'])})"
        for name, row in typical_rows(fit).iterrows()
        if name not in apart
    ]
    who = "For everyone" if fit.record.pooling == "pooled" else "Typically"
    return f"{who} ({percent(fit.record.level)} intervals): {'; '.join(parts)}."


def typical_values(analysis: Analysis) -> Iterator[str]:
    """Say what the leading models' parameters mean, and then what they are."""
    by_model: dict[str, list[Fit]] = {}
    for fit in analysis.leading(lambda fit: len(fit.stored_summary)):
        by_model.setdefault(marked(fit.name, fit.converged), []).append(fit)
    free = [p for fits in by_model.values() for fit in fits if fit.has_model for p in fit.model.rule.free]
    response, belief = ({p.name for p in free if p.of_response == side} for side in (True, False))
    for opening, apart in [("Under", response), *[("In using the scale, under", belief)] * bool(response)]:
        for name, fits in by_model.items():
            if set(fits[0].stored_summary["variable"]) & (response | belief) <= apart and apart:
                continue  # The rule has no parameters of its own.
            known = [f"{p} is {text}" for fit in fits for p, text in meanings(fit).items() if p not in apart]
            lead = f"{opening} {name}, {listed(known)}." if known else f"{opening} {name}:"
            values = [_where(analysis, [fit.condition]) + _values(fit, apart) for fit in fits]
            yield from [f"{lead} {values[0]}"] if len(fits) == 1 else [lead, *values]


def data_notes(analysis: Analysis) -> list[str]:
    """Give the notes on how the data were read, with who and what was left out first."""
    notes = (note for fit in analysis for note in fit.record.notes if not is_about_the_model(fit, note))
    return sorted(dict.fromkeys(notes), key=lambda note: not note.startswith((LEFT_OUT, NOT_ANALYSED)))


def as_bullet(text: str) -> str:
    return textwrap.fill(text, _WIDTH, initial_indent="* ", subsequent_indent="  ", break_on_hyphens=False)


def briefly(analysis: Analysis) -> list[str]:
    """Give the findings that fit on a screen. Each kind has its share of lines, and at least one item."""
    missed = list(misses(analysis))
    kinds = [
        (list(of_convergence(analysis)), 4),
        (differences(analysis), 18),
        (_winners_briefly(analysis), 4),
        (list(typical_values(analysis)), 7),
        ([text for text in cautions(analysis) if text not in missed], 7),
        (missed, 12),
        ([note for note in data_notes(analysis) if note != SIMULATED], 4),
    ]
    kept, cut = [], 0
    for texts, room in kinds:
        used = 0
        for k, text in enumerate(texts):
            used += len(as_bullet(text).splitlines())
            if k == 0 or used <= room:
                kept.append(text)
            else:
                cut += 1
    return kept + [f"The report has {cut} more."] * bool(cut)
