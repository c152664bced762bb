"""Fold a table with one row for each draw or screen into one row for each trial."""

import numpy as np
import pandas as pd

from urnbox.models.errors import UrnboxError
from urnbox.reading.cells import per_value, to_number
from urnbox.reading.codes import asks_to_draw, colours
from urnbox.reading.names import KNOWN, LABELS
from urnbox.reading.options import MAX_BOXES, ReadOptions
from urnbox.reading.reports import holds_reports
from urnbox.reading.sheet import Sheet, listing

DRAWN = "colour_drawn"


def trial_numbers(sheet: Sheet) -> pd.Series:
    """Number the rows by the trial that they belong to, in order of appearance."""
    keys = [sheet.places["file"], *(sheet.text(name) for name in (*LABELS, "trial"))]
    return sheet.cells.groupby(keys, sort=False).ngroup()


def fold_draws(sheet: Sheet, options: ReadOptions) -> Sheet:
    """Rows are draws if there is a column ``colour_drawn``, or a code for asking to draw."""
    if (DRAWN not in sheet and not options.draw_codes) or holds_reports(sheet, options):
        return sheet
    if not sheet.require("trial"):
        raise UrnboxError("Rows of single draws cannot be put together until they have a column 'trial'.")
    problem = "Each draw needs its trial. If this row is another screen, pick the task's rows with --where."
    sheet.flag(sheet.blank("trial"), "trial", problem)
    running = sheet.whole("draws", 0, MAX_BOXES, optional=True)
    # A row without a running count stays behind the row above it.
    trial = trial_numbers(sheet)
    order = np.lexsort([running.groupby(trial).ffill().fillna(0), trial])
    sheet, running, trial = (
        sheet.take(order),
        *(v.take(order).reset_index(drop=True) for v in (running, trial)),
    )

    asked = asks_to_draw(sheet.text("choice"), options)
    if "choice" in sheet:
        sheet.cells["choice"] = sheet.cells["choice"].mask(asked, "")
    decided = colours(sheet, "choice", options).fillna("") != ""
    seen = ~sheet.blank(DRAWN)
    seen &= running.isna() | ~pd.DataFrame({"trial": trial, "n": running, "seen": seen}).duplicated()
    is_after = decided.groupby(trial).cumsum() - decided > 0
    sheet.flag(
        is_after & (decided | asked | seen),
        "trial",
        "This trial goes on after its decision. If trial numbers start again in each block, name the block "
        "with --column condition=... or --column session=... If this is another screen, use --where.",
    )
    draws = _count_draws(sheet, trial, running, seen, asked)
    folded = one_row_each(sheet, trial)
    folded.put("draws", draws.astype("Int64").astype("str").fillna("").to_numpy())
    if DRAWN in sheet:
        _add_sequence(folded, sheet, trial, seen, options)
    sheet.note(f"{len(trial):,} rows of single draws were put together as {len(draws):,} trials.")
    return folded


def _count_draws(
    sheet: Sheet, trial: pd.Series, running: pd.Series, seen: pd.Series, asked: pd.Series
) -> pd.Series:
    requests = asked.groupby(trial).sum()
    if DRAWN not in sheet:
        if "draws" in sheet:
            return running.groupby(trial).max()
        first = int("ratio" in sheet)
        sheet.note(f"draws are the requests to draw{', and the first bead, which is shown unasked' * first}.")
        # The request at which the task stops a trial draws nothing.
        draws, stop_after = requests + first, to_number(sheet.text("stop_after")).groupby(trial).max()
        return draws.mask(draws == stop_after + 1, draws - 1)
    draws = seen.groupby(trial).sum()
    last = ~trial.duplicated(keep="last")
    sheet.flag(
        last & trial.map((running.groupby(trial).max() - draws).abs() > 0),
        "draws",
        "The trial has another number of colours drawn. Count draws from 1, and give each its row.",
    )
    if asked.any():
        sheet.flag(
            last & trial.map((draws - requests).abs() > 1),
            "trial",
            "The colours drawn in this trial do not match its requests to draw. If a draw has several "
            "screens, pick one of them with --where.",
        )
    return draws


def one_row_each(sheet: Sheet, trial: pd.Series) -> Sheet:
    """Each column takes the one value that the trial's rows give it."""
    last = np.flatnonzero(~trial.duplicated(keep="last"))
    folded, varying = sheet.take(last), []
    for column in sheet.cells.columns.drop([*LABELS, "trial", "draws", DRAWN], errors="ignore"):
        text, given = sheet.cells[column], ~sheet.missing(column)
        positions = pd.Series(np.arange(len(text))).where(given).groupby(trial).last()
        positions = positions.fillna(pd.Series(last)).to_numpy(np.int64)
        final = pd.Series(text.array[positions[trial]])
        differs = given & (text != final) & (to_number(text) != to_number(final))
        if column == "sequence":
            # Some programs write the colours so far.
            so_far = text.str.rstrip("])").to_numpy(str)
            differs &= ~np.strings.startswith(final.to_numpy(str), so_far)
        if column in KNOWN and column != "choice":
            sheet.flag(differs, column, "A later row of this trial gives another value. Make them agree.")
        elif column != "choice" and differs.any():
            varying.append(column)
        folded.cells[column], folded.origins[column] = (
            text.array[positions],
            sheet.origins[column].take(positions),
        )
    if varying:
        sheet.note(f"columns that change within a trial were not read: {listing(varying)}.")
    folded.cells = folded.cells.drop(columns=[*varying, DRAWN], errors="ignore")
    return folded


def _add_sequence(
    folded: Sheet, sheet: Sheet, trial: pd.Series, seen: pd.Series, options: ReadOptions
) -> None:
    # A cell that is no colour has been flagged. R stands in for it, so that nothing else is.
    decoded = colours(sheet, DRAWN, options)
    if "sequence" in folded:
        drawn = decoded.where(seen, "").fillna("R").astype(object).groupby(trial).sum()
        whole = colours(folded, "sequence", options)
        agree = [pd.isna(b) or b.startswith(a) for a, b in zip(drawn, whole, strict=True)]
        folded.flag(~np.array(agree), "sequence", "The colours drawn in this trial differ. Correct one.")
    else:
        codes = per_value(sheet.text(DRAWN).mask(decoded.isna(), "R"), lambda values: values + " ")
        folded.put(
            "sequence", codes.where(seen, "").astype(object).groupby(trial).sum().str.strip().to_numpy()
        )
