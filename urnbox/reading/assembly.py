"""Check each source's trials, and put them together as a `Study`."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from urnbox.models.errors import UrnboxError
from urnbox.models.tasks.columns import INTEGERS
from urnbox.reading.beads_reports import beads_report_trials
from urnbox.reading.cells import ABSENT, is_missing, per_value, to_covariate, to_number
from urnbox.reading.files import TOO_MANY
from urnbox.reading.names import LABELS
from urnbox.reading.options import MAX_TRIALS, ReadOptions
from urnbox.reading.repeats import counts, note_copies
from urnbox.reading.reports import holds_reports
from urnbox.reading.sequential import sequential_trials
from urnbox.reading.sheet import Sheet, listing
from urnbox.reading.study import Study, has_responses
from urnbox.reading.two_tasks import BOTH, holds_both, label_tasks, trials_of_both
from urnbox.reading.urn import urn_trials
from urnbox.reading.urn_reports import urn_report_trials

_SPENT = {
    "urn": ["count", "choice"],
    "box": ["count", "choice", "draws", "colour_r", "colour_b", "max_draws"],
    "beads": ["count", "choice", "draws", "colour_r", "colour_b", "n_boxes", "n_majority"],
    BOTH: ["count", "choice", "draws", "colour_r", "colour_b"],
    "urn_reports": ["count", "report", "report_of"],
    "beads_reports": ["count", "report", "report_of", "draws", "colour_r", "colour_b"],
}


class Part(NamedTuple):
    """One source's rows: the task's columns, the other columns as text, and what is to become of each."""

    task: str
    trials: pd.DataFrame
    others: pd.DataFrame
    fate: pd.DataFrame
    categories: dict[str, pd.CategoricalDtype]


def check_part(sheet: Sheet, options: ReadOptions, responses: bool) -> Part:
    """Tell the task from the columns, and check every row."""
    if "ratio" in sheet and "p_h1" not in sheet:
        task = BOTH if holds_both(sheet) else "beads"
    else:
        task = "urn" if "prior" in sheet or ("n_blue" in sheet and "n_balls" in sheet) else "box"
    if "n_boxes" not in sheet and holds_reports(sheet, options):
        has_beads = "ratio" in sheet or "sequence" in sheet
        task = "beads_reports" if has_beads and "p_h1" not in sheet else "urn_reports"
    elif "report" in sheet and "n_boxes" not in sheet:
        sheet.note("its choices were read. To analyse its reports instead, give their --scale.")
    if responses:
        sheet.require("participant")
    elif (sheet.text("participant") == "").all():
        sheet.cells = sheet.cells.drop(columns="participant", errors="ignore")
    for label in LABELS:
        sheet.flag(
            sheet.text(label) == "", label, f"Every row needs its {label}. Fill it in, or delete the row."
        )
    if task == "urn":
        trials, reason = urn_trials(sheet, options, responses)
    elif task == BOTH:
        trials, reason = trials_of_both(sheet, options, responses)
    elif task == "urn_reports":
        trials, reason = urn_report_trials(sheet, options, responses)
    elif task == "beads_reports":
        sheet, trials, reason = beads_report_trials(sheet, options, responses)
    else:
        trials, reason = sequential_trials(sheet, options, responses, task)
    count = counts(sheet, options)
    if "participant" in sheet and has_responses(task, trials):
        note_copies(sheet)
    others = sheet.cells.drop(columns=[*trials, *_SPENT[task]], errors="ignore")
    fate = sheet.places.assign(reason=reason, count=count)
    return Part(task, trials, others, fate, sheet.categories)


def assemble(parts: list[Part], notes: list[str]) -> Study:
    """Stack the rows that have passed their checks, name their conditions and expand their counts."""
    tasks = {part.task for part in parts}
    task = BOTH if len(tasks) > 1 else parts[0].task
    if task == BOTH and not tasks <= {"box", "beads", BOTH}:
        raise UrnboxError(f"The sources hold different tasks, {listing(sorted(tasks))}. Read them apart.")
    if len({(has_responses(task, part.trials), "participant" in part.others) for part in parts}) > 1:
        raise UrnboxError("Only some of the sources have participants and responses. Read them apart.")
    if len({(part.task, "condition" in part.others) for part in parts}) > len(tasks):
        raise UrnboxError("Only some of the sources have a column 'condition'. Add it to the others.")
    trials = pd.concat([part.trials for part in parts], ignore_index=True)
    others = pd.concat([part.others for part in parts], ignore_index=True)
    fate = pd.concat([part.fate for part in parts], ignore_index=True).astype({"count": "int64"})
    # Files of one layout were checked together, whatever came between them.
    by_file = np.argsort(fate["file"].to_numpy(), kind="stable")
    trials, others, fate = (table.take(by_file).reset_index(drop=True) for table in (trials, others, fate))
    if fate["count"].sum() > MAX_TRIALS:
        raise UrnboxError(TOO_MANY)

    if task == BOTH:
        trials, others = label_tasks(trials, others)
    if "cost_charged" in trials:
        trials["cost_charged"] = trials["cost_charged"].fillna("")

    given = others.get("condition")
    others["condition"] = _conditions(given, trials.get("limited"), notes)
    unusable = fate["reason"] != ""
    labels = others.reindex(columns=LABELS if "session" in others else LABELS[:2], fill_value="")
    source = ["source"] if fate["file"].nunique() > 1 else []
    left_out = fate.join(labels)[unusable & (fate["count"] > 0)]
    left_out = left_out[["row", "participant", "condition", "reason", "count", *labels.columns[2:], *source]]

    kept = fate.index[~unusable & (fate["count"] > 0)]
    whole = [name for name in INTEGERS if name in trials and (task, name) != (BOTH, "n_boxes")]
    trials = trials.take(kept).astype(dict.fromkeys(whole, "int64"))
    if task == "urn" and "choice" in trials:
        trials = trials.astype({"choice": "int64"})
    first = [name for name in LABELS[:2] if name in others]
    factors = _factors(parts, others.take(kept), given)
    covariates, column_notes = _covariates(others, [*first, *factors], kept)
    order = [*first, *trials, *others.columns.drop(first)]
    table = pd.concat([others[first].take(kept), trials, covariates], axis=1).assign(**factors)[order]
    _note_labels(others, table, notes)
    # Counts are expanded last, so that nothing above works on millions of rows.
    table = table.take(np.repeat(np.arange(len(kept)), fate["count"].take(kept)))
    return Study(
        task,
        table.reset_index(drop=True),
        left_out.reset_index(drop=True),
        tuple(notes),
        column_notes=column_notes,
    )


def _factors(parts: list[Part], kept: pd.DataFrame, conditions: pd.Series | None) -> dict[str, pd.Series]:
    """The columns that a source declared categorical, with the categories in use in their declared order."""
    factors = {}
    for name in kept.columns.drop("participant", errors="ignore"):
        if declared := [part.categories[name] for part in parts if name in part.categories]:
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


def _covariates(
    others: pd.DataFrame, skip: list[str], kept: pd.Index
) -> tuple[pd.DataFrame, dict[str, list[str]]]:
    # Typed from the kept rows alone, so that reading the result again gives the same types.
    covariates = others.drop(columns=skip).take(kept)
    column_notes: dict[str, list[str]] = {}
    for name in covariates.columns.drop("session", errors="ignore"):
        text = covariates[name]
        covariates[name] = per_value(text, to_covariate)
        if covariates[name].dtype.kind in "if":
            continue
        values, notes = text.dropna().drop_duplicates(), column_notes.setdefault(name, [])
        if blanks := [value for value in values[is_missing(values, ABSENT)] if value]:
            notes.append(f"In {name!r}, {listing(blanks)} was read as a missing value.")
        _note_case(values, name, notes)
        is_number = to_number(values).notna()
        words = values[~is_number & ~is_missing(values, ABSENT)]
        if 0 < len(words) < is_number.sum():
            notes.append(f"{name!r} is read as text because of {listing(words, 3)}; see --missing.")
    return covariates, column_notes


def _note_case(values: pd.Series, name: str, notes: list[str]) -> None:
    if len(alike := values[values.str.lower().str.rstrip(".,;").duplicated(keep=False)]):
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
            notes.append(f"No usable trial is left of {name} {listing(lost, len(lost))}.")
    if "trial" in before and "participant" in before:
        numbered = before[before["trial"].fillna("") != ""]
        if len(again := numbered.loc[numbered.duplicated([*labels, "trial"]), "participant"].unique()):
            notes.append(f"Trial numbers repeat for participant {listing(again)}. Every row was kept.")
