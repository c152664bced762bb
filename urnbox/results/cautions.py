"""What is wrong with an analysis, or doubtful, and what to do about each thing."""

from collections.abc import Callable, Iterable, Iterator

from urnbox.results.analysis import Analysis
from urnbox.results.at_bounds import explanations
from urnbox.results.fit import Fit
from urnbox.results.meanings import typical_rows
from urnbox.words import CONFLICT, LEANS, counted, listed, marked

_MOST_IDS = 5
_BY_TRIAL = "Single trials sway them. Rank by lopo where the models have it; else call the ranking rough."
_REFITS = "Some people are unlike all the others. Raise --min-ess, and see whether the ranking holds."
_UNRELIABLE = {"waic": _BY_TRIAL, "loo": _BY_TRIAL, "lopo": _REFITS, "lopo_by_choice": _REFITS}


def once_each(
    analysis: Analysis, fits: Iterable[Fit], texts: Callable[[Fit], Iterable[str]]
) -> Iterator[str]:
    """Give each text once, with the fits that it is about unless there are no others."""
    about: dict[str, dict[str, list[str]]] = {}
    for fit in fits:
        for text in texts(fit):
            about.setdefault(text, {}).setdefault(marked(fit.name, fit.converged), []).append(fit.condition)
    for text, models in about.items():
        several = len(analysis.comparison.fits) > 1
        names = (name + f" in {listed(conditions)}" * several for name, conditions in models.items())
        yield f"[{'; '.join(names)}] " * (len(analysis) > 1) + text


def is_about_the_model(fit: Fit, note: str) -> bool:
    return LEANS in note or note.startswith(CONFLICT) or (fit.has_model and note in fit.model.notes)


def of_estimates(fit: Fit) -> Iterator[str]:
    """Say which of a fit's estimates cannot be taken at face value."""
    # That few people use the scale in some way is no cause for doubt. The tables still mark it.
    habits = [p.name for p in fit.model.rule.free if p.of_response] if fit.has_model else []
    summary = fit.stored_summary
    yield from explanations(summary[~summary["bound_of"].isin(habits)], fit.record.pooling)
    for note in (note for note in fit.record.notes if is_about_the_model(fit, note)):
        yield note + " Refit with a higher bound (--prior), and report both." * (LEANS in note)
    rows = typical_rows(fit)
    if still := list(rows.index[rows["hardly_moved"] & rows["bound"].isna()]):
        yield (
            f"The data say little about {listed(still)}: the estimate is mostly its prior. Do not interpret "
            "it; hold it with --fix, or collect trials on which it matters."
        )


def of_convergence(analysis: Analysis) -> Iterator[str]:
    return once_each(analysis, analysis, lambda fit: [] if fit.converged else fit.warnings[:1])


def of_scores(analysis: Analysis, criteria: Iterable[str]) -> Iterator[str]:
    """Say which converged models' scores are unreliable."""
    table, fits = analysis.comparison.table.dropna(subset="elpd"), analysis.comparison.fits
    doubted: dict[tuple[str, str], list[str]] = {}
    for criterion in (name for name in dict.fromkeys(criteria) if name in _UNRELIABLE):
        rows = table[table["criterion"].eq(criterion) & table["warning"].ne("")]
        if names := [m for c, m in rows[["condition", "model"]].to_numpy() if fits[c][m].converged]:
            doubted.setdefault((listed(names), _UNRELIABLE[criterion]), []).append(criterion)
    for (models, advice), which in doubted.items():
        yield f"The {listed(which)} scores of {models} are unreliable. {advice}"


def _against_evidence(analysis: Analysis) -> Iterator[str]:
    ids = analysis.described.against_evidence["participant"].tolist()
    if ids:
        everyone = counted(analysis.described.trials["participant"].nunique(), "participant")
        yield (
            f"{len(ids):,} of {everyone} answered against the evidence more than a third of the time "
            f"({', '.join(ids[:_MOST_IDS])}{', ...' * (len(ids) > _MOST_IDS)}). "
            "Check how their answers are coded, and whether the findings hold without them (--exclude)."
        )


def misses(analysis: Analysis) -> Iterator[str]:
    def missed(fit: Fit) -> list[str]:
        text = analysis.checks.misses(fit.condition, fit.name)
        where = f" in condition {fit.condition}," * (len(analysis.comparison.fits) > 1)
        return [f"Predictive check:{where} {marked(fit.name, fit.converged)} {text}."] * bool(text)

    found = [text for fit in analysis.leading() for text in missed(fit)]
    yield from found[:-1]
    for last in found[-1:]:
        yield f"{last} Try other models (--models), and report any miss that remains."


def cautions(analysis: Analysis) -> list[str]:
    """Give what bears on the findings. Convergence is told apart, and first."""
    compared = analysis.comparison
    ranked = (
        [c for c, distinct in compared.distinct.items() if len(distinct) > 1] if analysis.has_rivals else []
    )
    return [
        *_against_evidence(analysis),
        *once_each(analysis, analysis.leading(lambda fit: len(fit.stored_summary)), of_estimates),
        *misses(analysis),
        *(of_scores(analysis, (compared.ranking(c)["criterion"].iloc[0] for c in ranked)) if ranked else []),
    ]
