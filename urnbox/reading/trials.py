"""The one path of every task: rows, then draws, then trials whose columns are read as the task declares."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from urnbox.models.errors import UrnboxError
from urnbox.models.tasks import make_task
from urnbox.models.tasks.columns import (
    BEADS,
    BEADS_REPORTS,
    BOX,
    LAYOUTS,
    MEASURE,
    URN_REPORTS,
    Column,
    Layout,
)
from urnbox.reading import beside, choices, reports, sequences
from urnbox.reading.cells import folded, per_value, to_number, to_probability
from urnbox.reading.codes import colours, urns
from urnbox.reading.draws import Draws, Trials, as_draws, rows_are_draws
from urnbox.reading.names import KNOWN, LABELS, key
from urnbox.reading.options import Settings
from urnbox.reading.repeats import compare_sequences, counts, find_repeats
from urnbox.reading.sheet import NEEDS_A_VALUE, Findings, Sheet
from urnbox.reading.study import CONCLUSIVE

_STEPS: dict[str, tuple[Callable[[Trials], None], ...]] = {
    "urn": (choices.urn_samples, choices.urn_choices, beside.final_choice),
    "beads": (choices.jars, choices.limits, choices.decisions, choices.payoffs),
    "box": (choices.limits, choices.decisions, choices.boards, choices.payoffs),
    "urn_reports": (choices.urn_samples, reports.one_report, beside.final_choice),
    "beads_reports": (choices.jars, sequences.ratios, sequences.reports_by_step, beside.final_choice),
}
"""What each task does once its columns are read: it compares them, and completes those of kind ``own``."""
_WITH_REPORTS = {"urn": URN_REPORTS, "beads": BEADS_REPORTS}


def identify(sheet: Sheet, options: Settings) -> Layout:
    """Take the task whose stimuli are marked, or else that with most of the columns. Ties go to boxes."""
    present = {*sheet.cells, *(["ratio"] if options.ratio else [])}
    is_report = options.scale is not None or (
        "report" in sheet and ("choice" not in sheet or "scale_points" in sheet)
    )

    def likeness(layout: Layout) -> tuple[bool, int, bool]:
        if present.intersection(layout.marks):
            return True, (layout.answer == "report") == is_report, False
        shared = len(present.intersection(layout.by_name))
        return False, shared + len(present) * ((layout.answer == "report") == is_report), layout is BOX

    return max(LAYOUTS.values(), key=likeness)


def by_task(sheet: Sheet, options: Settings) -> Iterator[tuple[Sheet, Layout]]:
    """Give a sheet with its task, or each task's rows if a column ``task`` names boxes and beads."""
    task, both = sheet.text("task"), (BOX, BEADS)
    if not all(layout.marks[0] in sheet and (task == layout.task).any() for layout in both):
        yield sheet, identify(sheet, options)
        return
    sheet.flag(~task.isin([BOX.task, BEADS.task]), "task", "In a table of both tasks, give 'box' or 'beads'.")
    for layout, other in (both, both[::-1]):
        own = sheet.take(task == layout.task)
        foreign = [name for name in other.by_name if name not in layout]
        yield replace(own, cells=own.cells.drop(columns=foreign, errors="ignore")), layout


def read_trials(sheet: Sheet, layout: Layout, options: Settings) -> Trials:
    """Check every row of one task."""
    _check_labels(sheet, options)
    _query_beads(sheet, layout, options)
    answered = options.responses or not sheet.blank(layout.answer).all()
    lacking = [c.name for c in layout.columns if c.needed == "with answers" and c.name not in sheet]
    if answered and not options.responses and lacking and not rows_are_draws(sheet, layout, options):
        sheet.note(f"its {layout.answer} were not read, since responses need a {lacking[0]} as well.")
        answered = False
    has_reports = answered and "report" in sheet and layout.task in _WITH_REPORTS
    copy = replace(sheet.take(sheet.cells.index), findings=Findings()) if has_reports else None
    draws = as_draws(sheet, layout, options)
    trials = Trials(layout, options, answered, draws, draws.fold(layout, options))
    for column in layout.columns:
        if answered or not column.is_answer:
            _add_column(trials, column)
    for step in (*_STEPS[layout.task], beside.confidence):
        step(trials)
    if copy is not None and not beside.has_measures(trials):
        _measure_reports(trials, copy)
    trials.fate["count"] = counts(trials.sheet, options)
    compare_sequences(trials)
    find_repeats(trials)
    sheet.findings.used.update(column.option for column in layout.by_name.values())
    return trials


def _measure_reports(trials: Trials, sheet: Sheet) -> None:
    """Read the rows of choices again as reports, for their measures, if they are plainly probabilities."""
    remedy = "To analyse its reports instead, give their --scale."
    try:
        other = read_trials(sheet, _WITH_REPORTS[trials.layout.task], trials.options)
    except UrnboxError:
        other = None
    if other is None or sheet.findings or len(other.table) != len(trials.table):
        trials.sheet.note(f"its choices were read. {remedy} Both are then measured.")
        return
    trials.sheet.note(f"its choices were read, and its reports are measured too. {remedy}")
    table = other.table[other.fate["reason"].isin(["", CONCLUSIVE])]
    if len(table):
        task = make_task(other.layout.task, table)
        for name, values in task.measures(task.recorded_stimuli, task.outcome()).items():
            if name != "right_when_conclusive":
                trials.table[MEASURE + name] = pd.Series(values, table.index)


def _check_labels(sheet: Sheet, options: Settings) -> None:
    if options.responses:
        sheet.require("participant")
    elif (sheet.text("participant") == "").all():
        sheet.cells = sheet.cells.drop(columns="participant", errors="ignore")
    for label in LABELS:
        problem = f"Every row needs its {label}. Fill it in, or delete the row."
        sheet.flag(sheet.text(label) == "", label, problem)


def _query_beads(sheet: Sheet, layout: Layout, options: Settings) -> None:
    """Boxes are what is left when nothing marks a task, so look for a sign of beads first."""
    if layout is not BOX or any(mark in sheet for mark in BOX.marks):
        return
    given = {key(name) for name in (*options.keep, *(ours for ours, _ in options.column_pairs))}
    for name, text in sheet.cells.items():
        header = sheet.origins[name].headers[0]
        is_odds = per_value(text, lambda values: values.str.fullmatch(r"\d+ *[:/] *\d+")).all()
        may_be_percent = bool(re.search("(?i)major|prob|prop|perc|pct|share|%", header))
        share = to_probability(text.drop_duplicates(), may_be_percent and to_number(text).max() > 1)
        is_ratio = is_odds or (len(share) <= 3 and share.between(0.5, 1, "neither").all())
        if name not in KNOWN and key(name) not in given and (is_ratio or re.search("(?i)ratio(?!n)", header)):
            remedy = f'If {header!r} is the jars\' ratio, use --column "ratio={header}"'
            raise UrnboxError(f'These may be beads. {remedy}. If they are boxes, use --keep "{header}".')
    for origin in sheet.origins.values():
        if re.search("(?i)bead|jar", header := origin.headers[0]) and key(header) not in given:
            raise UrnboxError(
                f"The header {header!r} speaks of beads, but there is no column 'ratio'. Give it with "
                "--ratio or --column ratio=... If these are boxes, add a column 'n_boxes'."
            )


def _add_column(trials: Trials, column: Column) -> None:
    draws: Draws = trials.draws
    name, sheet = column.name, draws.sheet if column.by_step else trials.sheet
    if column.kind == "own":
        return
    if column.option and (given := getattr(trials.options, column.option)) is not None:
        text = str(int(given) if isinstance(given, bool) else given)
        sheet.put(name, sheet.text(name).mask(sheet.blank(name), text))
        problem = f"--{column.option.replace('_', '-')} says {given}. Leave out one of the two."
        sheet.flag(folded(sheet.text(name)) != folded(pd.Series([text]))[0], name, problem)
    is_needed = column.needed == "always" or (column.needed == "with answers" and trials.answered)
    if is_needed:
        sheet.require(name, column.hint)
    if name in sheet or is_needed or column.default is not None:
        values = read_column(sheet, column, trials.options)
        if column.by_step:
            trials.keep_by_step(name, values)
        else:
            trials.table[name] = values


def read_column(sheet: Sheet, column: Column, options: Settings) -> pd.Series:
    """Give a column's values. A cell that cannot be read is flagged, and is missing."""
    name, blank = column.name, sheet.blank(column.name)
    match column.kind:
        case "number":
            values = sheet.number(name)
        case "whole":
            values = sheet.whole(name, *column.limits)
        case "probability":
            values = _probabilities(sheet, name, options.percent or sheet.is_in_percent(name))
        case "word":
            values = folded(sheet.text(name)).map({key(word): value for word, value in column.words.items()})
            sheet.flag(values.isna() & ~blank, name, column.advice)
        case "urn":
            values = urns(sheet, name, options)
        case _:
            values = colours(sheet, column, options)
    if column.is_valid:
        sheet.flag(values.notna() & ~column.is_valid(values), name, column.advice)
    if not (column.needed != "always" if column.may_be_empty is None else column.may_be_empty):
        sheet.flag(blank, name, NEEDS_A_VALUE)
    return values if column.default is None else values.mask(blank, column.default)


def _probabilities(sheet: Sheet, name: str, percent: bool) -> pd.Series:
    text, given = sheet.text(name), ~sheet.blank(name)
    numbers = per_value(text, lambda values: to_probability(values, percent))
    good = numbers.between(0, 1)
    sheet.flag(numbers.isna() & given, name, "A probability is needed here. Write it as 0.3 or 30%.")
    problem = "A probability lies between 0 and 1. For percentages, add % or use --percent."
    sheet.flag(~good & given, name, problem)
    if percent and np.all(to_number(text[given]).between(0, 1)):
        sheet.flag(given, name, "This column is read as percentages, but none exceeds 1. Write 30% for 0.3.")
    return numbers.where(good)
