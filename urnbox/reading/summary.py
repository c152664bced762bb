"""Show the data as they were understood, on one screen, so that a user can see a misreading."""

from collections.abc import Iterator

import pandas as pd

from urnbox.models.tasks.columns import BY_STEP, TASK_COLUMNS
from urnbox.output.words import counted
from urnbox.reading.evidence import against_evidence, answers
from urnbox.reading.names import is_personal, key
from urnbox.reading.sheet import listing
from urnbox.reading.study import Study

_WORDS = {"R": "red", "B": "blue", "N": "nothing", 1: "H1", 0: "H2", "?": "an unknown colour", "": "nothing"}
_MOST_TRIALS, _MOST_ROWS, _MOST_COLUMNS, _MOST_LEVELS = 3, 12, 12, 5


def summary(study: Study) -> Iterator[str]:
    table = study.table
    own = tuple(name for name in table if name.removesuffix(BY_STEP) in TASK_COLUMNS[study.task])
    if study.has_responses and study.participants:
        found, first = answers(table.filter(own)), study.participants[0]
        yield f"The first trials of {first}:"
        trials = table[table["participant"] == first].head(_MOST_TRIALS).filter(own)
        yield "\n".join(f"  {_in_words(trial)}" for trial in trials.to_dict("records"))
        yield _behaviour(table, found, own).to_string(index=False, max_rows=_MOST_ROWS, na_rep="")
        yield from against_evidence(table.filter(["participant", *own]), found)
    else:
        yield study.overview().to_string(index=False, max_rows=_MOST_ROWS)
    withheld = study.withheld([])
    names = sorted((name for name in study.covariates if not is_personal(name)), key=withheld.__contains__)
    yield from (f"Column {name}: {_values(study, name)}" for name in names[:_MOST_COLUMNS])
    if names[_MOST_COLUMNS:]:
        yield f"Further columns: {listing(names[_MOST_COLUMNS:], 5)}."
    if by_step := [name.removesuffix(BY_STEP) for name in table if name.endswith(BY_STEP)]:
        yield f"Kept by step, since they change within a trial: {listing(by_step)}."


def _in_words(trial: dict) -> str:
    if "reports" in trial:
        said = ["" if p == "nan" else f" ({float(p):.0%})" for p in trial["reports"].split()]
        beads = ", ".join(_WORDS[bead] + p for bead, p in zip(trial["sequence"], said[1:], strict=False))
        return f"saw {beads}, with the chance of red in brackets; before any bead{said[0] or ', no report'}"
    if "n_balls" in trial:
        urns = f"H1 (prior {trial['prior']:.0%}) was {trial['p_h1']:.0%} blue and H2 {trial['p_h2']:.0%}"
        answer = f"gave H1 {trial['report']:.0%}" if "report" in trial else f"chose {_WORDS[trial['choice']]}"
        return f"{urns}; saw {trial['n_blue']} blue of {trial['n_balls']}; {answer}"
    seen = ", ".join(_WORDS[colour] for colour in trial["sequence"][: trial["draws"]])
    return f"saw {seen or 'nothing'}; chose {_WORDS[trial['choice']]}"


def _behaviour(table: pd.DataFrame, found: pd.DataFrame, own: tuple[str, ...]) -> pd.DataFrame:
    """Give the draws and accuracy, or the range of reports, by condition, group and session."""
    keys = [name for name in table if key(name) in ("condition", "group", "session")]
    cells = table.groupby(keys, dropna=False)
    shown, cell = (
        cells["participant"].agg(participants="nunique", trials="size").reset_index(),
        cells.ngroup(),
    )
    if "scale_points" in own:
        reports = found["answer"].groupby(cell).agg(["min", "mean", "max"])
        return shown.join(reports.add_suffix("_report")).round(2)
    if "draws" in own:
        shown["mean_draws"] = table["draws"][table["choice"] != ""].groupby(cell).mean()
        known = table[table["choice"].isin(["R", "B"]) & (table["truth"] != "")]
        shown["accuracy"] = (known["choice"] == known["truth"]).groupby(cell).mean()
    telling = found[found["log_odds"] != 0]
    shown["chose_likelier"] = ((telling["answer"] == 1) == (telling["log_odds"] > 0)).groupby(cell).mean()
    return shown.dropna(axis=1, how="all").round(2)


def _values(study: Study, name: str) -> str:
    """Give a covariate's range or levels, and who lacks it."""
    column = study.table[name]
    values = column.dropna().drop_duplicates().sort_values()
    if column.dtype.kind in "iuf":
        few = len(values) <= _MOST_LEVELS
        shown = ", ".join(f"{x:g}" for x in values) if few else f"{values.min():g} to {values.max():g}"
        text = f"numbers, {shown or 'none given'}"
    else:
        text = f"{counted(len(values), 'level')}, {listing(values.astype('str').str[:30], _MOST_LEVELS)}"
    if "participant" in study.table:
        absent = column.isna().groupby(study.table["participant"], sort=False)
        lacking = absent.any().index[absent.any()]
        if (name in study.kept or absent.nunique().max() == 1) and 0 < len(lacking) < absent.ngroups:
            text += f'; missing for {listing(lacking, 5)} (for a formula, add --exclude "{name} is missing")'
    return text
