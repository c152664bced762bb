"""The answer to a study's own question, in sentences: do groups differ, and what goes with a score?"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from urnbox.inference.posterior.effects import Contrast, has_levels
from urnbox.measuring import JUMPED
from urnbox.results.analysis import Analysis
from urnbox.results.descriptives import named_level
from urnbox.results.display import number
from urnbox.results.effect_tables import chosen_contrasts
from urnbox.results.fit import Fit
from urnbox.results.meanings import named
from urnbox.words import AT_BOUND, capital, listed, marked, percent


def _span(lower: float, upper: float) -> str:
    return f"{number(lower)} to {number(upper)}".replace("inf", "infinity")


def _excludes_zero(row: Any) -> bool:
    return bool(row.lower > 0 or row.upper < 0)


def _where(analysis: Analysis, row: Any) -> str:
    several = analysis.described.people["condition"].nunique() > 1
    place = ", ".join(filter(None, [row.condition * several, row.version]))
    return f"[{place}] " * bool(place)


def _in_behaviour(analysis: Analysis) -> Iterator[str]:
    table, measure = analysis.group_differences, analysis.described.words.compared
    for row in table[table["measure"] == measure].itertuples():
        means: Any = row
        size = (
            "too few people differ to give an interval"
            if np.isnan(means.lower)
            else f"a difference of {number(means.difference)} ({percent(means.level)} interval "
            f"{_span(means.lower, means.upper)}), Hedges' g {means.hedges_g:.2f}"
        )
        yield (
            f"{_where(analysis, row)}{capital(analysis.described.words.meaning(measure))} averaged "
            f"{number(means.first)} for {row.group} and {number(means.second)} for {row.baseline}: {size}."
        )


def _in_jumping(analysis: Analysis) -> Iterator[str]:
    for _, table in analysis.jumping_to_conclusions.groupby(["condition", "version"], sort=False):
        rows: list[Any] = list(table.itertuples())
        for row in rows[1:]:
            counts = " against ".join(f"{r.jumped} of {r.participants} for {r.group}" for r in (row, rows[0]))
            ratio = number(row.odds_ratio).replace("inf", "infinite")
            odds = f"odds ratio {ratio} ({_span(row.lower, row.upper)})" if ratio else "no odds ratio exists"
            meaning = analysis.described.words.meaning(JUMPED)
            yield f"{_where(analysis, row)}Jumping to conclusions, or {meaning}: {counts}; {odds}."


def _of_contrast(analysis: Analysis, fit: Fit, contrast: Contrast) -> Iterator[str]:
    table = analysis.contrasts
    table = table[table["condition"].eq(fit.condition) & table["model"].eq(fit.name)]
    names = {p.name: named(fit, p.name) for p in fit.model.rule.free}
    if contrast.column != analysis.group:  # The groups' own behaviour has been told.
        measure = analysis.described.words.compared
        names[measure] = analysis.described.words.meaning(measure)
    table = table[table["contrast"].eq(contrast.name) & table["quantity"].isin(list(names))]
    rows: list[Any] = list(table.drop_duplicates("quantity").itertuples())
    high, low = (named_level(contrast.column, level) for level in (contrast.high, contrast.low))
    others = [name for name in list(fit.model.cells)[1:] if name != contrast.column]
    held = f", at equal {listed(others)}" if others else ""
    for row in filter(_excludes_zero, rows):
        limits = _span(row.standardised_lower, row.standardised_upper)
        size = f", or {number(row.standardised_median)} sd between people ({limits})"
        yield (
            f"{names[row.quantity]} is {'higher' if row.lower > 0 else 'lower'} for {high} than for {low}"
            f"{held}: "
            f"{number(row.first)} against {number(row.second)}, a difference of {number(row.median)} "
            f"({percent(row.level)} interval {_span(row.lower, row.upper)})"
            f"{size * bool(np.isfinite(row.standardised_median))}."
        )
    if unclear := [names[row.quantity] for row in rows if not (_excludes_zero(row) or row.at_bound)]:
        yield f"{high} and {low} do not clearly differ in {listed(unclear)}{held}."
    for row in (row for row in rows if row.at_bound):
        yield f"{names[row.quantity]} is {AT_BOUND} for both {high} and {low}, so it cannot tell them apart."


def _of_scores(fit: Fit) -> Iterator[str]:
    for score, table in fit.correlations[~fit.correlations["at_bound"]].groupby("score", sort=False):
        unclear = []
        for parameter, own in table.groupby("parameter", sort=False):
            rows: list[Any] = list(own.itertuples())
            sizes = (
                f"at {row.median:.2f} ({row.lower:.2f} to {row.upper:.2f})"
                + f" adjusted for {row.adjusted_for}" * bool(row.adjusted_for)
                for row in rows
            )
            if any(map(_excludes_zero, rows)):
                yield f"{named(fit, str(parameter))} correlates with {score} {', and '.join(sizes)}."
            else:
                unclear.append(named(fit, str(parameter)))
        if unclear:
            yield f"{score} does not clearly correlate with {listed(unclear)}."


def with_predictors(analysis: Analysis) -> list[Fit]:
    """Give each condition's leading fit, among those that have predictors."""
    return analysis.leading(
        lambda fit: fit.record.formulas and fit.has_model and fit.model.cells.shape[1] > 1
    )


def _in_the_model(analysis: Analysis, of_groups: bool) -> Iterator[str]:
    for fit in with_predictors(analysis):
        contrasts = chosen_contrasts(fit.model, analysis.contrast)
        scores = set() if analysis.contrast else set(fit.correlations["score"])
        texts = [
            text
            for contrast in contrasts
            if (contrast.column == analysis.group) == of_groups
            and (has_levels(fit.model, contrast.column) or contrast.column not in scores)
            for text in _of_contrast(analysis, fit, contrast)
        ]
        where = f"[{fit.condition}] " * (len(analysis.comparison.fits) > 1)
        for text in texts if of_groups else [*_of_scores(fit), *texts]:
            yield f"{where}Under {marked(fit.name, fit.converged)}, {text}"


def differences(analysis: Analysis) -> list[str]:
    """Say how groups differ in behaviour and in the leading model, and then what other predictors do."""
    groups = [*_in_behaviour(analysis), *_in_the_model(analysis, True), *_in_jumping(analysis)]
    return [*groups, *_in_the_model(analysis, False)]
