"""Put the checked trials of all sources together as a `Study`."""

import numpy as np
import pandas as pd

from urnbox.models.errors import UrnboxError
from urnbox.models.populations.predictors import spelt_alike, words_among_numbers
from urnbox.models.tasks.columns import BEADS, BOTH, BOX, BY_STEP, COLUMNS
from urnbox.reading.beside import named_measures
from urnbox.reading.cells import ABSENT, is_missing, per_value, to_covariate, to_number
from urnbox.reading.draws import Trials
from urnbox.reading.evidence import against_evidence, answers
from urnbox.reading.files import TOO_MANY
from urnbox.reading.names import LABELS, Names
from urnbox.reading.options import MAX_TRIALS, ReadOptions
from urnbox.reading.sheet import listing
from urnbox.reading.study import CONCLUSIVE, Study

_WHOLE = {c.name for c in COLUMNS if c.kind == "whole" and c.default is None and c.needed != "never"}
_WHOLE |= {"limited", "scale_points", "choice"}


def assemble(parts: list[Trials], notes: list[str], options: ReadOptions) -> Study:
    """Stack the rows that have passed their checks, name their conditions and expand their counts."""
    task = _shared_task(parts)
    fate = pd.concat([part.fate.assign(task=part.layout.task) for part in parts], ignore_index=True)
    trials = pd.concat([part.table for part in parts], ignore_index=True)
    spent = [[*part.table, *part.layout.by_name, "count"] for part in parts]
    others = [
        part.sheet.cells.drop(columns=own, errors="ignore") for part, own in zip(parts, spent, strict=True)
    ]
    # Files of one layout were checked together, whatever came between them.
    order = np.lexsort([fate["position"] if task == BOTH else fate.index, fate["file"]])
    trials, others, fate = (
        table.take(order).reset_index(drop=True)
        for table in (trials, pd.concat(others, ignore_index=True), fate.astype({"count": "int64"}))
    )
    if fate["count"].sum() > MAX_TRIALS:
        raise UrnboxError(TOO_MANY)
    if task == BOTH:
        trials, others = _label_tasks(trials, others, fate["task"])
    if "cost_charged" in trials:
        trials["cost_charged"] = trials["cost_charged"].fillna("").astype("str")
    given = others.get("condition")
    others["condition"] = _conditions(given, trials.get("limited"), notes)

    unusable, counted = fate["reason"] != "", fate["count"] > 0
    labels = others.reindex(columns=LABELS if "session" in others else LABELS[:2], fill_value="")
    source = ["source"] if fate["file"].nunique() > 1 else []
    left_out = fate.join(labels)[unusable & counted].reset_index(drop=True)
    left_out = left_out[["row", "participant", "condition", "reason", "count", *labels.columns[2:], *source]]
    is_conclusive = (fate["reason"] == CONCLUSIVE) & parts[0].answered
    kept = fate.index[(~unusable | is_conclusive) & counted]
    if not (~unusable & counted).any():
        why = " or ".join(left_out["reason"].unique()) or "a count of 0"
        raise UrnboxError(f"No trial is usable. Each row was left out for this reason: {why}.")
    trials = trials.take(kept)
    whole = [
        n for n in _WHOLE.intersection(trials) if trials[n].dtype.kind in "if" and trials[n].notna().all()
    ]
    first = [name for name in LABELS[:2] if name in others]
    factors = _factors(parts, others.take(kept), given)
    covariates, column_notes = _covariates(others.take(kept).drop(columns=list({*first, *factors})))
    table = pd.concat(
        [others[first].take(kept), trials.astype(dict.fromkeys(whole, "int64")), covariates], axis=1
    )
    table = table.assign(**factors)[[*first, *trials, *others.columns.drop(first)]]
    _note_labels(others, table[~is_conclusive[kept]], notes)
    if "scale_points" in trials:
        _check_reports(table[[*first, *trials]], parts[0].answered, notes)
    table = named_measures(table, options.measure, Names(options))
    # Counts are expanded last, so that nothing above works on millions of rows.
    table = table.loc[kept.repeat(fate["count"].take(kept))]
    conclusive, table = (
        table[is_conclusive[table.index].to_numpy() == wanted].reset_index(drop=True)
        for wanted in (True, False)
    )
    if len(conclusive):
        notes.append("Trials in which one urn is ruled out count in the measures, though in no model.")
        table = table.assign(**{name: table[name].cat.remove_unused_categories() for name in factors})
    return Study(task, table, left_out, tuple(notes), column_notes=column_notes, conclusive=conclusive)


def _shared_task(parts: list[Trials]) -> str:
    tasks = {part.layout.task for part in parts}
    if len(tasks) > 1 and tasks != {BOX.task, BEADS.task}:
        raise UrnboxError(f"The sources hold different tasks, {listing(sorted(tasks))}. Read them apart.")
    if len({(part.answered, "participant" in part.sheet) for part in parts}) > 1:
        raise UrnboxError("Only some of the sources have participants and responses. Read them apart.")
    if len({(part.layout.task, "condition" in part.sheet) for part in parts}) > len(tasks):
        raise UrnboxError("Only some of the sources have a column 'condition'. Add it to the others.")
    return BOTH if len(tasks) > 1 else tasks.pop()


def _label_tasks(
    trials: pd.DataFrame, others: pd.DataFrame, task: pd.Series
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Give each trial its ``max_draws``, its ``task``, and a condition that the other task does not share."""
    others = others.drop(columns=list(trials), errors="ignore")
    if "task" in others and (others["task"].fillna(task) != task).any():
        others = others.rename(columns={"task": "task_in_file"})
    condition = others["condition"].fillna(task) if "condition" in others else task
    shared = task.groupby(condition).transform("nunique") > 1
    return (
        trials.assign(max_draws=trials["max_draws"].fillna(trials["n_boxes"])).sort_index(axis=1),
        others.assign(task=task, condition=condition.mask(shared, condition + "/" + task)),
    )


def _check_reports(table: pd.DataFrame, answered: bool, notes: list[str]) -> None:
    for condition, points in table.groupby("condition")["scale_points"].unique().items():
        if len(points) > 1:
            raise UrnboxError(
                f"Condition {condition!r} mixes scales of {points[0]} and {points[1]} points. Give each "
                "scale a condition of its own."
            )
    if answered and "participant" in table:
        notes += [note for note in against_evidence(table, answers(table)) if note not in notes]


def _factors(parts: list[Trials], kept: pd.DataFrame, conditions: pd.Series | None) -> dict[str, pd.Series]:
    """The columns that a source declared categorical, with the categories in use in their declared order."""
    factors = {}
    for name in kept.columns.drop("participant", errors="ignore"):
        if declared := [part.sheet.categories[name] for part in parts if name in part.sheet.categories]:
            levels = list(dict.fromkeys(level for dtype in declared for level in dtype.categories))
            text = kept[name]
            if name not in LABELS:
                text = text.mask((text == "") | (is_missing(text, ABSENT) & ~text.isin(levels)))
            # A condition that was split into limited and unlimited trials keeps its place.
            named = conditions.take(kept.index) if name == "condition" and conditions is not None else text
            rank = named.map({level: k for k, level in enumerate(levels)})
            used = text[rank.sort_values(kind="stable").index].dropna().unique()
            factors[name] = text.astype(pd.CategoricalDtype(used, all(dtype.ordered for dtype in declared)))
    return factors


def _conditions(given: pd.Series | None, limited: pd.Series | None, notes: list[str]) -> pd.Series | str:
    if limited is None or not limited.any():
        return "all" if given is None else given
    kind = limited.map({1: "limited", 0: "unlimited"})
    if given is None:
        return kind
    mixed = limited.groupby(given).transform("nunique") > 1
    named = given.mask(mixed, given + "/" + kind)
    if clash := set(named[mixed].unique()) & set(given[~mixed].unique()):
        raise UrnboxError(f"Splitting off limited trials would reuse the name {listing(clash)}. Rename it.")
    if mixed.any():
        notes.append(f"Limited and unlimited trials were split apart in {listing(given[mixed].unique())}.")
    return named


def _covariates(covariates: pd.DataFrame) -> tuple[pd.DataFrame, dict[str, list[str]]]:
    # Typed from the kept rows alone, so that reading the result again gives the same types.
    column_notes: dict[str, list[str]] = {}
    for name in [name for name in covariates if name != "session" and not name.endswith(BY_STEP)]:
        text = covariates[name]
        covariates[name] = per_value(text, to_covariate)
        if covariates[name].dtype.kind in "if":
            continue
        values, notes = text.dropna().drop_duplicates(), column_notes.setdefault(name, [])
        if blanks := [value for value in values[is_missing(values, ABSENT)] if value]:
            notes.append(f"In {name!r}, {listing(blanks)} was read as a missing value.")
        _note_case(values, name, notes)
        if len(words := words_among_numbers(values[~is_missing(values, ABSENT)])):
            notes.append(f"{name!r} is read as text because of {listing(words, 3)}; see --missing.")
    return covariates, column_notes


def _note_case(values: pd.Series, name: str, notes: list[str]) -> None:
    if len(alike := spelt_alike(values)):
        notes.append(
            f"In {name!r}, {listing(alike)} differ only in case or punctuation, and were kept apart."
        )


def _note_labels(before: pd.DataFrame, table: pd.DataFrame, notes: list[str]) -> None:
    """Point out what is allowed but often a slip."""
    labels = [name for name in LABELS if name in table]
    for name in labels:
        values = pd.Series(table[name].unique(), dtype="str")
        _note_case(values, name, notes)
        numbers = to_number(values)
        if len(alike := values[numbers.notna() & numbers.duplicated(keep=False)]):
            notes.append(
                f"In {name!r}, {listing(alike)} spell one number in several ways, and were kept apart."
            )
        everyone = before[name].drop_duplicates()
        if len(lost := everyone[~everyone.isin(values)]):
            notes.append(f"No usable trial is left of {name} {listing(lost)}.")
    if "trial" in before and "participant" in before:
        numbered = before[before["trial"].fillna("") != ""]
        if len(again := numbered.loc[numbered.duplicated([*labels, "trial"]), "participant"].unique()):
            notes.append(f"Trial numbers repeat for participant {listing(again)}. Every row was kept.")
