"""The notes on an analysis: how to read its findings, which model is best, and what is doubtful."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace

import pandas as pd

from urnbox.findings.evidence import atypical_people, is_habit, meaning, quantity, speakers
from urnbox.models.responses.reports import STAY
from urnbox.output.words import AT_BOUND, marked
from urnbox.results.analysis import Analysis
from urnbox.results.at_bounds import bound_notes
from urnbox.results.comparison import is_clear_lead
from urnbox.results.descriptives import EVERYONE, named_level
from urnbox.results.display import number
from urnbox.results.fit import Fit
from urnbox.results.measures import JUMPED
from urnbox.results.notes import Kind, Note, Topic, interval

MISSED = 0.05
"""A mean whose two-sided tail probability is below this counts as missed."""
UNEVEN = 4
"""The ``unevenness`` from which a setting of the task counts as explaining a miss."""

_TARGETS = {"lopo": "a new person", "waic": "these people's next trials"}
_COSTS = {"cost", "first_cost"}


def _name(fit: Fit) -> str:
    return marked(fit.name, fit.converged)


def _once_each(notes: Iterable[tuple[str, Note]], total: int) -> Iterator[Note]:
    """Give each note once, with the conditions or fits that it is about if there are several."""
    found: dict[str, tuple[Note, list[str]]] = {}
    for about, note in notes:
        found.setdefault(str(note), (note, []))[1].append(about)
    for note, names in found.values():
        yield replace(note, about=", ".join(dict.fromkeys(names))) if total > 1 else note


def of_each_fit(
    analysis: Analysis, fits: Iterable[Fit], notes: Callable[[Fit], Iterable[Note]]
) -> Iterator[Note]:
    several = len(analysis.comparison.fits) > 1
    names = {fit: f"{_name(fit)} in {fit.condition}" if several else _name(fit) for fit in fits}
    return _once_each(((name, note) for fit, name in names.items() for note in notes(fit)), len(analysis))


def _counts(counts: Iterable[int], sizes: Iterable[int], groups: Iterable[str]) -> list[str]:
    return [
        f"{count} of {size} ({'participants' if group == EVERYONE else group})"
        for count, size, group in zip(counts, sizes, groups, strict=True)
    ]


def _has_cost(fit: Fit) -> bool:
    return any(quantity(p) in _COSTS for p in fit.parameters)


def _on_cost_or_noise(analysis: Analysis, condition: str) -> Iterator[Note]:
    """Say what a best model without a cost leaves of that question."""
    compared = analysis.comparison
    contenders, with_cost = (
        compared.contenders(condition),
        list(filter(_has_cost, compared.ranked(condition))),
    )
    if with_cost and contenders[0].has_model and not _has_cost(contenders[0]):
        if tied := [fit.name for fit in contenders if _has_cost(fit)]:
            yield Kind.NO_COST_IN_A_TIE(model=contenders[0].name, others=tied)
        else:
            yield Kind.NO_COST(model=contenders[0].name)


def _on_findings(analysis: Analysis, condition: str) -> Iterator[Note]:
    words, groups = analysis.described.words, analysis.described.groups
    if contenders := analysis.comparison.contenders(condition, lambda fit: fit.has_predictors):
        fits, predictors = list(speakers(contenders, words).values()), contenders[0].effect_draws.predictors
        if rivals := [_name(fit) for fit in contenders if fit not in fits]:
            yield Kind.CHECKED_BY_RIVALS(models=list(map(_name, fits)), rivals=rivals)
        elif len(analysis.comparison.fits[condition]) > 1:
            yield Kind.MODEL_OF_FINDINGS(models=list(map(_name, fits)))
        for contrast in predictors.incomparable():
            step, scores = contrast.steps[0], predictors.averaged_over(contrast)
            levels = [named_level(step.column, level) for level in (step.high, step.low)]
            yield Kind.NO_COMMON_SCORES(levels=levels, scores=scores)
    if added := [name for name in analysis.comparison.fits[condition] if name in analysis.added]:
        yield Kind.RIVAL_ADDED(models=added)
    if contenders or analysis.by:
        yield from _on_cost_or_noise(analysis, condition)
    if ids := atypical_people(analysis, condition):
        own = groups[analysis.comparison.ranked(condition)[0].table["participant"].unique()]
        flags = pd.Series(own.index.isin(ids), own.index).groupby(own)
        yield Kind.ATYPICAL(counts=_counts(flags.sum(), flags.size(), flags.size().index), ids=ids)
    fit = (contenders or analysis.comparison.ranked(condition))[0]
    if _has_cost(fit) and fit.table.reindex(columns=["cost_per_draw"])["cost_per_draw"].gt(0).any():
        yield Kind.STATED_COST(cost=words.quantities["cost"])
    if "updating" in words.compared and STAY.name in [p.name for p in fit.parameters]:
        yield Kind.UPDATES_MADE()


def _on_people(analysis: Analysis) -> Iterator[Note]:
    described = analysis.described
    for visit, rows in described.dropouts.groupby("visit", sort=False):
        yield Kind.DROPOUTS(visit=visit, counts=_counts(rows["participants"], rows["of"], rows["group"]))
    if ids := described.against_evidence["participant"].tolist():
        yield Kind.AGAINST_EVIDENCE(count=len(ids), people=len(described.groups), ids=ids)
    jumping = described.jumping if described.group else described.jumping[:0]
    jumping = jumping[jumping["group"].isin(described.groups.cat.categories)]
    for (condition, version), rows in jumping.groupby(["condition", "version"], sort=False):
        rows = rows.drop_duplicates("group")
        if rows["jumped"].any():
            counts = _counts(rows["jumped"], rows["participants"], rows["group"])
            about = [condition, version] if jumping["condition"].nunique() > 1 else [version]
            note = Kind.JUMPED(meaning=described.words.meaning(JUMPED), counts=counts)
            yield replace(note, about=", ".join(filter(None, map(str, about))))


def on_ranking(scores: pd.DataFrame) -> Note:
    """Name a winner only if every rival is more than two standard errors, and a few points, behind."""
    best, *others = scores.to_dict("records")
    facts = {"model": best["model"], "criterion": best["criterion"], "target": _TARGETS[best["criterion"]]}
    if rivals := [row["model"] for row in others if not is_clear_lead(-row["elpd_diff"], row["dse"])]:
        return Kind.NO_WINNER(**facts, rivals=rivals)
    return Kind.WINNER(
        **facts, lead=-others[0]["elpd_diff"], second=others[0]["model"], error=others[0]["dse"]
    )


def _on_models(analysis: Analysis, condition: str) -> Iterator[Note]:
    if condition in analysis.comparison.contests:
        yield on_ranking(analysis.comparison.ranking(condition))
        if failed := [name for name, fit in analysis.comparison.fits[condition].items() if not fit.converged]:
            yield Kind.PROVISIONAL(models=failed)


def on_scores(analysis: Analysis, criteria: Iterable[str]) -> Iterator[Note]:
    """Say which converged models' scores are unreliable."""
    table, fits = analysis.comparison.table.dropna(subset="elpd"), analysis.comparison.fits
    kinds = dict.fromkeys(("waic", "loo"), Kind.WAIC_UNRELIABLE)
    kinds |= dict.fromkeys(("lopo", "lopo_by_choice"), Kind.LOPO_UNRELIABLE)
    doubted: dict[tuple[Kind, tuple[str, ...]], list[str]] = {}
    for criterion in (name for name in dict.fromkeys(criteria) if name in kinds):
        rows = table[table["criterion"].eq(criterion) & table["warning"].ne("")]
        if names := [m for c, m in rows[["condition", "model"]].to_numpy() if fits[c][m].converged]:
            doubted.setdefault((kinds[criterion], tuple(names)), []).append(criterion)
    for (kind, models), which in doubted.items():
        yield kind(criteria=which, models=models)


def _on_values(fit: Fit, analysis: Analysis) -> Iterator[Note]:
    """Describe the population's centre, a pooled fit's parameters, or the spread of an unpooled one's."""
    words = analysis.described.words
    names = {p.name: meaning(p, words) for p in fit.parameters}
    names = {name: text if text == name else f"{text} ({name})" for name, text in names.items()}
    if fit.record.pooling == "unpooled":
        table, kind = fit.stored_summary, Kind.UNPOOLED
        medians = table["bound"].fillna(table["median"]).groupby(table["variable"], sort=False)
        values = {name: f"from {number(own.min())} to {number(own.max())}" for name, own in medians}
    else:
        kind, values = Kind.POOLED if fit.record.pooling == "pooled" else Kind.TYPICAL, {}
        for name, row in fit.typical_rows.iterrows():
            estimate = interval(row["median"], row["lower"], row["upper"])
            values[name] = f"is {AT_BOUND}, {row['bound']:g}" if row["bound_of"] else f"is {estimate}"
    habits = [p.name for p in fit.parameters if is_habit(p)]
    if parts := [
        f"{names.get(str(name), name)} {text}" for name, text in values.items() if name not in habits
    ]:
        yield kind(model=_name(fit), level=fit.record.level, values=parts)


def on_estimates(fit: Fit) -> Iterator[Note]:
    """Say which of a fit's estimates cannot be taken at face value."""
    # That few people use the scale in some way is no cause for doubt. The tables still mark it.
    summary, of_response = fit.stored_summary, [p.name for p in fit.parameters if p.of_response]
    yield from bound_notes(summary[~summary["bound_of"].isin(of_response)], fit.record.pooling)
    yield from (note for note in fit.record.notes if note.kind.topic is Topic.ESTIMATES)
    rows = fit.typical_rows
    if still := list(rows.index[rows["hardly_moved"] & rows["bound"].isna()]):
        yield Kind.HARDLY_MOVED(names=still)


def _beside(row: pd.Series) -> str:
    return f"{number(row['observed'])} observed, {number(row['predicted'])} predicted"


def _allowing_for(fit: Fit, setting: str) -> str:
    """Add a setting of the task to a fit's predictors."""
    terms = (
        dict.fromkeys(term for f in fit.model.formulas.values() for term in f.term_columns)
        if fit.has_model
        else {}
    )
    return f"~ {' + '.join([*terms, f'C({setting})'])}"


def _on_checks(fit: Fit, analysis: Analysis) -> Iterator[Note]:
    """Say what a fit fails to reproduce or, if nothing, what was compared."""
    checks, model = analysis.checks, _name(fit)
    means, people, settings = (
        table[table["condition"].eq(fit.condition) & table["model"].eq(fit.name)]
        for table in (checks.measures.dropna(subset="p_value"), checks.participants, checks.settings)
    )
    notes, misses = [], []
    uneven = settings[
        (settings["unevenness"] > UNEVEN)
        & ~settings["setting"].isin(list(fit.model.cells) if fit.has_model else [])
    ]
    for setting, rows in uneven.groupby("setting", sort=False):
        main = rows[rows["measure"].isin(analysis.described.words.compared)]
        measure = (main if len(main) else rows).nlargest(1, "unevenness")["measure"].item()
        values = [
            f"{_beside(row)} at {row['value']}" for _, row in rows[rows["measure"] == measure].iterrows()
        ]
        formula = _allowing_for(fit, str(setting))
        notes.append(
            Kind.MISSED_SETTING(model=model, setting=setting, measure=measure, misses=values, formula=formula)
        )
    for measure, rows in means[means["p_value"] < MISSED].groupby("measure", sort=False):
        worst = rows.iloc[(rows["observed"] - rows["predicted"]).abs().argmax()]
        group = "" if worst["group"] == EVERYONE else f"{worst['group']}: "
        misses.append(f"{measure} ({group}{_beside(worst)})")
    if misses:
        notes.append(Kind.MISSED_MEANS(model=model, misses=misses))
    if bad := people.loc[people["badly_fitted"].astype(bool), "participant"].nunique():
        notes.append(Kind.BADLY_FITTED(model=model, people=bad))
    if means.empty:
        yield Kind.NOT_CHECKED(model=model)
    else:
        yield from notes or [Kind.REPRODUCED(model=model, measures=means["measure"].tolist())]


def remarks(analysis: Analysis) -> Sequence[Note]:
    """Give every note on an analysis."""
    compared, estimating = analysis.comparison, analysis.leading(lambda fit: len(fit.stored_summary))
    by_condition = [
        *((c, note) for on in (_on_findings, _on_models) for c in compared.fits for note in on(analysis, c)),
        *((fit.condition, note) for fit in estimating for note in _on_values(fit, analysis)),
        *((fit.condition, note) for fit in analysis.leading() for note in _on_checks(fit, analysis)),
    ]
    criteria = [scores["criterion"].iloc[0] for scores in compared.contests.values()]
    on_data = [("", note) for fit in analysis for note in fit.record.notes if note.kind.topic is Topic.DATA]
    return [
        *of_each_fit(analysis, analysis, Fit.convergence_notes),
        *_once_each(by_condition, len(compared.fits)),
        *(Kind.IDENTICAL(text=text) for text in (compared.identities() if analysis.has_rivals else [])),
        *_on_people(analysis),
        *of_each_fit(analysis, estimating, on_estimates),
        *(on_scores(analysis, criteria) if criteria else []),
        *sorted(_once_each(on_data, 1), key=lambda note: note.kind is not Kind.LEFT_OUT),
    ]
