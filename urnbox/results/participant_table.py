"""One row for each person, to take to SPSS or another program, and the codebook of its columns."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import pandas as pd

from urnbox.inference.posterior.people import without_predictors
from urnbox.inference.posterior.quantities import describe
from urnbox.results.descriptives import Descriptives
from urnbox.results.fit import Fit

_LONGEST = 64
_RESERVED = {"all", "and", "by", "eq", "ge", "gt", "le", "lt", "ne", "not", "or", "to", "with"}


class Column(NamedTuple):
    name: str
    meaning: str
    values: pd.Series  # by participant


def spss_names(names: Iterable[str]) -> list[str]:
    """Give ASCII names of at most 64 characters that start with a letter and differ in more than case."""
    safe, taken = [], set(_RESERVED)
    for name in names:
        letters = "".join(c for c in unicodedata.normalize("NFKD", name) if not unicodedata.combining(c))
        stem = re.sub(r"[^A-Za-z0-9]+", "_", letters).strip("_")
        stem = stem if stem[:1].isalpha() else f"v{stem}"
        candidate, count = stem[:_LONGEST].rstrip("_"), 1
        while candidate.lower() in taken:
            count += 1
            candidate = f"{stem[: _LONGEST - 1 - len(str(count))]}_{count}"
        taken.add(candidate.lower())
        safe.append(candidate)
    return safe


def _column(name: str, meaning: str, where: Sequence[str], values: pd.Series) -> Column:
    place = ", ".join(filter(None, where))
    return Column(f"{name} {place}", f"{meaning} ({place})" if place else meaning, values)


def _measures(described: Descriptives) -> Iterator[Column]:
    people, words = described.people.set_index("participant"), described.words
    several = people["condition"].nunique() > 1
    for (condition, version), rows in people.groupby(["condition", "version"], sort=False):
        for name, values in rows.loc[:, "trials":].dropna(axis=1, how="all").items():
            meaning = "the number of trials" if name == "trials" else words.meaning(str(name))
            values = values.astype("Int64") if name == "trials" else values
            yield _column(str(name), meaning, [str(condition) if several else "", str(version)], values)


def _untouched(fit: Fit) -> pd.DataFrame:
    """Give the summary's rows of people, as they would be if the population knew no predictors."""
    rows = fit.stored_summary.query("participant != ''")
    if fit.has_predictors:
        effects = without_predictors(fit.model, fit.posterior, fit.record.seed)
        for p, draws in zip(
            fit.parameters, fit.model.population.unconstrained(effects).swapaxes(0, 1), strict=True
        ):
            summary = describe(p.link.constrain(draws), fit.record.level)
            for name in ("median", "lower", "upper"):
                rows.loc[rows["variable"] == p.name, name] = summary[name]
    return rows


def _estimates(fit: Fit, condition: str) -> Iterator[Column]:
    rows = _untouched(fit)
    model = f"{fit.name}, without its predictors" if fit.has_predictors else fit.name
    interval = f"limit of the {100 * fit.record.level:g}% interval"
    statistics = {"median": "posterior median", "lower": f"lower {interval}", "upper": f"upper {interval}"}
    meanings = {p.name: f"{p.meaning} ({p.name})" for p in fit.parameters if p.meaning}
    for (name, label), own in rows.set_index("participant").groupby(["variable", "parameter"], sort=False):
        where, meaning = [condition, str(label)[len(str(name)) :].strip("[]")], meanings.get(str(name), name)
        for statistic, words in statistics.items():
            text = f"the {words} of {meaning} under {model}"
            yield _column(f"{name} {statistic}", text, where, own[statistic])
    if fit.p_atypical is not None:
        meaning = f"the probability of being atypical, as a guesser is, under {fit.name}"
        yield _column("p_atypical", meaning, [condition], fit.p_atypical)


def participant_table(described: Descriptives, fits: Sequence[Fit]) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Give the table and its codebook. ``fits`` has at most one for each condition."""
    ids = pd.Index(described.trials["participant"].unique())
    columns = [
        Column("participant", "the id", ids.to_series()),
        *(
            Column(str(name), f"the data's column {name}", values)
            for name, values in described.covariates.items()
        ),
        *_measures(described),
    ]
    several = described.people["condition"].nunique() > 1 and not all(
        f.table["condition"].nunique() > 1 for f in fits
    )
    for fit in fits:
        columns += _estimates(fit, fit.condition if several else "")
    if fits:
        converged = pd.Series(int(all(fit.converged for fit in fits)), ids)
        columns.append(Column("converged", "1 if every fit behind these estimates converged", converged))
    names = spss_names(column.name for column in columns)
    table = pd.DataFrame({name: c.values.reindex(ids) for name, c in zip(names, columns, strict=True)})
    return table.reset_index(drop=True), pd.DataFrame(
        {"name": names, "meaning": [c.meaning for c in columns]}
    )
