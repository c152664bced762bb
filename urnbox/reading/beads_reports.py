"""Check reports along sequences of beads, and gather each trial's into one row."""

from dataclasses import replace

import numpy as np
import pandas as pd

from urnbox.models.tasks.beads_reports import spell_reports
from urnbox.reading.codes import beads
from urnbox.reading.draw_rows import DRAWN, one_row_each, trial_numbers
from urnbox.reading.options import MAX_BOXES, ReadOptions
from urnbox.reading.reports import flag_reversal, read_reports
from urnbox.reading.sequential import jars
from urnbox.reading.sheet import Sheet
from urnbox.words import counted


def _design(sheet: Sheet, options: ReadOptions) -> pd.DataFrame:
    """Read the jars and the beads, from a sheet with a row for each trial."""
    for column in ("ratio", "sequence"):
        sheet.require(column, ", or join a design with --design")
    trials = jars(sheet, options)
    trials["prior"] = trials["prior"].fillna(0.5) if "prior" in trials else 0.5
    sequence = trials["sequence"] = beads(sheet, options)
    sheet.flag(sequence == "", "sequence", "Give the trial's beads, such as RRBR.")
    problem = f"This is past urnbox's limit of {MAX_BOXES} beads. Check the value."
    sheet.flag(sequence.str.len() > MAX_BOXES, "sequence", problem)
    return trials


def _in_order(sheet: Sheet) -> tuple[Sheet, pd.Series, pd.Series]:
    """Sort the rows by trial and bead, and give each one's trial and draws."""
    trial = trial_numbers(sheet)
    if "trial" not in sheet:
        trial = trial.groupby([trial, sheet.text("sequence")], sort=False).ngroup()
    if DRAWN in sheet and "draws" not in sheet:
        sheet.put("draws", (~sheet.blank(DRAWN)).groupby(trial).cumsum().astype("str").array)
    sheet.require("draws", " (the number of beads seen at each report, 0 before the first)")
    draws = sheet.whole("draws", 0, MAX_BOXES)
    order = np.lexsort([draws, trial])
    return (
        sheet.take(order),
        trial.take(order).reset_index(drop=True),
        draws.take(order).reset_index(drop=True),
    )


def _fold(sheet: Sheet, trial: pd.Series, draws: pd.Series) -> Sheet:
    """Give a row for each trial. Its sequence may come from ``colour_drawn``, with a bead in each row."""
    folded = one_row_each(
        replace(sheet, cells=sheet.cells.drop(columns=["report", "report_of"], errors="ignore")), trial
    )
    if DRAWN in sheet and "sequence" not in sheet:
        seen = ~sheet.blank(DRAWN)
        problem = "The trial has another number of beads up to this row. Give each bead its row."
        sheet.flag(seen.groupby(trial).cumsum() != draws, "draws", problem)
        folded.cells["sequence"] = sheet.text(DRAWN).where(seen, "").groupby(trial).agg(" ".join).str.strip()
        folded.origins["sequence"] = folded.origins[DRAWN]
    return folded


def beads_report_trials(
    sheet: Sheet, options: ReadOptions, responses: bool
) -> tuple[Sheet, pd.DataFrame, pd.Series]:
    """A sheet with a row for each trial, the task's columns, and the reason to leave a trial out, or none."""
    answered = responses or not sheet.blank("report").all()
    if not answered and sheet.blank("draws").all() and DRAWN not in sheet:
        trials = _design(sheet, options).assign(scale_points=read_reports(sheet, options, False).scale_points)
        return sheet, trials, pd.Series("", trials.index, dtype="str")
    sheet, trial, draws = _in_order(sheet)
    report, points = read_reports(sheet, options, responses)
    folded = _fold(sheet, trial, draws)
    trials = _design(folded, options).assign(scale_points=points.groupby(trial).first())
    sequence = trials["sequence"].fillna("")
    size, given = trial.map(sequence.str.len()), report.notna() | (not answered)
    problem = "This report comes after more beads than the sequence holds. Count the draws from 0."
    sheet.flag(given & (draws > size) & (size > 0), "draws", problem)
    given &= draws <= size
    sheet.flag(
        given & pd.DataFrame({"trial": trial, "draws": draws, "given": given}).duplicated(),
        "draws",
        "This trial already has a report at this bead. Delete one, or give each trial its own number in the "
        "column 'trial'.",
    )
    steps, usable = draws[given].astype(int), given.groupby(trial).any()
    if answered:
        seen = (text[:step] for text, step in zip(trial[given].map(sequence), steps, strict=True))
        lead = pd.Series([text.count("R") - text.count("B") for text in seen], steps.index, dtype=float)
        flag_reversal(sheet, report, lead.reindex(trial.index), ("R", "B"))
        table = np.full((len(trials), sequence.str.len().max() + 1), np.nan)
        table[trial[given], steps] = report[given]
        trials["reports"] = spell_reports(table, sequence.str.len().to_numpy())
        if skipped := int((sheet.blank("report") & (draws <= size) & trial.map(usable)).sum()):
            sheet.note(f"{counted(skipped, 'missing report')} skipped. The beads still count.")
    else:
        trials["report_at"] = steps.astype("str").groupby(trial).agg(" ".join)
    return folded, trials, pd.Series(np.where(usable, "", "no report"), dtype="str")
