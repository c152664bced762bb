"""Give each row its trial and its step, and fold the rows of a trial into one."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from urnbox.models.errors import UrnboxError
from urnbox.models.limits import MAX_BOXES
from urnbox.models.tasks.columns import BY_STEP, Column, Layout
from urnbox.reading.cells import column_text, to_number
from urnbox.reading.codes import asks_to_draw, colours
from urnbox.reading.names import DRAWN, LABELS
from urnbox.reading.options import Settings
from urnbox.reading.sheet import Sheet, listing


class Draws(NamedTuple):
    """Rows in the order of their trials and steps. Step i is the moment at which i draws have been seen.

    Where each row is a whole trial, it is that trial's only step, and there is no ``total`` of draws.
    """

    sheet: Sheet
    trial: pd.Series
    step: pd.Series
    total: pd.Series | None = None

    def gather(self, text: pd.Series) -> pd.Series:
        """Write each trial's numbers as one text, by step. Of several at one step, the last is kept."""
        last, given = self.step.groupby(self.trial).max(), text != ""
        table = np.full((len(last), last.max() + 1), "nan", dtype=object)
        table[self.trial[given], self.step[given]] = text[given]
        return pd.Series([" ".join(row[: n + 1]) for row, n in zip(table, last, strict=True)], dtype="str")

    def fold(self, layout: Layout, options: Settings) -> Sheet:
        """Give a row for each trial. A column takes its one value there, or else its numbers by step."""
        sheet, trial = self.sheet, self.trial
        if self.total is None:
            return sheet
        last = np.flatnonzero(~trial.duplicated(keep="last"))
        folded, unread = sheet.take(last), []
        for name in sheet.cells.columns.drop([*LABELS, "trial", "draws", DRAWN], errors="ignore"):
            text, given = sheet.cells[name], ~sheet.missing(name)
            positions = pd.Series(np.arange(len(text))).where(given).groupby(trial).last()
            positions = positions.fillna(pd.Series(last)).to_numpy(np.int64)
            folded.cells[name] = text.array[positions]
            folded.origins[name] = sheet.origins[name].take(positions)
            text, numbers = text.str.lower(), to_number(text)
            final = pd.Series(text.array[positions[trial]])
            differs = given & (text != final) & (numbers != to_number(final))
            if name == "sequence":  # Some programs write the colours so far.
                differs &= ~np.strings.startswith(final.to_numpy(str), text.str.rstrip("])").to_numpy(str))
            if column := layout.by_name.get(name):
                problem = "A later row of this trial gives another value. Make them agree."
                sheet.flag(differs & (not (column.by_step or column.is_answer)), name, problem)
            elif differs.any():
                del folded.cells[name]
                if numbers[given].notna().all():
                    folded.put(name + BY_STEP, self.gather(text.where(given, "")))
                else:
                    unread.append(name)
        if unread:
            sheet.note(
                f"columns that change within a trial were not read, since they hold text: {listing(unread)}. "
                "If that stands for no number, name it with --missing."
            )
        folded.put("draws", self.total.astype("str"))
        if DRAWN in sheet:
            self._add_colours(folded, layout.by_name["sequence"], options)
        return folded

    def _add_colours(self, folded: Sheet, sequence: Column, options: Settings) -> None:
        """Spell each trial's sequence from its rows, or compare them with the one that it has."""
        sheet, trial, step = self.sheet, self.trial, self.step
        drawn = colours(sheet, Column(DRAWN, "colour", words=sequence.words), options)
        shown = ~sheet.blank(DRAWN)
        again = shown & pd.DataFrame({"trial": trial, "step": step, "shown": shown}).duplicated()
        problem = "An earlier row gives this draw another colour. Correct one, or give each trial its number."
        sheet.flag(again & (drawn != drawn.where(shown & ~again).ffill()), DRAWN, problem)
        if "sequence" in folded:
            whole = trial.map(colours(folded, sequence, options))
            stated = [text[k - 1 : k] for text, k in zip(whole.fillna(""), step, strict=True)]
            problem = "The trial's sequence has another colour at this draw. Correct one."
            sheet.flag(shown & (step > 0) & whole.notna() & (drawn != stated), DRAWN, problem)
        else:
            # A cell that is no colour has been flagged. R stands in for it, so that nothing else is.
            codes = (sheet.text(DRAWN).mask(drawn.isna(), "R") + " ").where(shown & ~again, "")
            folded.origins["sequence"] = folded.origins[DRAWN]
            folded.put("sequence", codes.astype(object).groupby(trial).sum().str.strip())
        del folded.cells[DRAWN]


@dataclass
class Trials:
    """One task's trials while they are checked. ``sheet`` has a row of text for each."""

    layout: Layout
    options: Settings
    answered: bool
    draws: Draws
    sheet: Sheet

    @cached_property
    def table(self) -> pd.DataFrame:
        """The values of the task's columns, as far as they have been read."""
        return pd.DataFrame(index=self.sheet.cells.index)

    @cached_property
    def fate(self) -> pd.DataFrame:
        """Each trial's place, any ``reason`` to leave it out, and the ``count`` that it stands for."""
        return self.sheet.places.assign(reason="", count=1)

    def leave_out(self, rows: pd.Series, reason: str) -> None:
        self.fate.loc[rows, "reason"] = reason

    def keep_by_step(self, name: str, values: pd.Series) -> None:
        """Keep each trial's last value of a column of the rows, and all its values if any trial's change."""
        by_trial = values.groupby(self.draws.trial)
        self.table[name] = by_trial.last()
        if by_trial.nunique().max() > 1:
            self.table[name + BY_STEP] = self.draws.gather(column_text(values))


def rows_are_draws(sheet: Sheet, layout: Layout, options: Settings) -> bool:
    """They are if they hold single colours, requests to draw, or an answer at every step."""
    if layout.by_name[layout.answer].by_step:
        return not all(sheet.blank(name).all() for name in (DRAWN, "draws", layout.answer))
    return "sequence" in layout and (DRAWN in sheet or bool(options.draw_codes))


def trial_numbers(sheet: Sheet) -> pd.Series:
    """Number the rows by their trial, as they appear. Without ``trial``, its sequence tells it."""
    keys = [sheet.text(name) for name in (*LABELS, "trial" if "trial" in sheet else "sequence")]
    return sheet.cells.groupby([sheet.places["file"], *keys], sort=False).ngroup()


def as_draws(sheet: Sheet, layout: Layout, options: Settings) -> Draws:
    """Order the rows, and count the draws by their colours, by a column ``draws``, or by the requests."""
    if not rows_are_draws(sheet, layout, options):
        return Draws(sheet, sheet.cells.index.to_series(), pd.Series(0, sheet.cells.index))
    sheet, trial, count = _in_order(sheet)
    asked, decided = _responses(sheet, layout, options)
    seen = ~sheet.blank(DRAWN)
    # Several screens may show one draw.
    seen, asked = (
        rows & (count.isna() | ~pd.DataFrame({"trial": trial, "count": count, "rows": rows}).duplicated())
        for rows in (seen, asked)
    )
    problem = (
        "This trial goes on after its decision. If trial numbers start again in each block, name the block "
        "with --column condition=... or --column session=... If this is another screen, use --where."
    )
    goes_on = (decided.groupby(trial).cumsum() > decided) & (decided | asked | seen)
    sheet.flag(goes_on, "trial" if "trial" in sheet else "draws", problem)
    requests, free = asked.groupby(trial).cumsum(), to_number(sheet.text("n_shown")).groupby(trial).max()
    unasked = free.fillna(int(options.is_first_shown(layout))).astype("int64")
    if DRAWN in sheet:
        counted = seen.groupby(trial).cumsum()
        if (early := seen & (count == 0)).any():
            raise UrnboxError(
                f"Draw 0 is the moment before the first colour, but has one in {sheet.name_rows(early)}. "
                "Count the draws from 1."
            )
        is_off = ((count - counted).abs() > 0) & (seen | ~sheet.blank("choice") | ~sheet.blank("report"))
        problem = "The trial has another number of colours up to this row. Give each draw its row, from 1."
        sheet.flag(is_off & ("sequence" not in sheet), "draws", problem)
        problem = (
            "The colours drawn in this trial do not match its requests to draw. If a draw has several "
            "screens, pick one of them with --where."
        )
        is_last = ~trial.duplicated(keep="last")
        surplus = counted - requests - trial.map(free.fillna(0))
        sheet.flag(is_last & asked.any() & (surplus.abs() > 1), "trial", problem)
    elif "choice" in layout:
        counted = trial.map(unasked) + requests - asked
        problem = (
            "The trial's requests to draw give another number. Count the draws seen so far, from "
            "1, and say with --first-shown or --no-first-shown whether that one is shown unasked."
        )
        sheet.flag(decided & asked.any() & ((count - counted).abs() > 0), "draws", problem)
    else:
        sheet.require("draws", " (the number of beads seen at each report, 0 before the first)", stop=True)
        sheet.flag(sheet.blank("draws") & ~sheet.blank("report"), "draws", "Give the number of beads seen.")
        counted = pd.Series(0, trial.index)
    step = count.fillna(counted).astype("int64")
    total = step.groupby(trial).max()
    if DRAWN not in sheet and "draws" not in sheet:
        shown = "those shown unasked" if free.any() else "the first, which is shown unasked"
        sheet.note("draws are the requests to draw" + (f", and {shown}." if unasked.any() else "."))
        # The request at which the task stops a trial draws nothing.
        total, stop_after = unasked + requests.groupby(trial).max(), to_number(sheet.text("stop_after"))
        total -= total == stop_after.groupby(trial).max() + 1
    return Draws(sheet, trial, step, total)


def _in_order(sheet: Sheet) -> tuple[Sheet, pd.Series, pd.Series]:
    """Sort the rows by trial and by the running count of draws, and give both."""
    count, sequence = sheet.whole("draws", 0, MAX_BOXES), sheet.text("sequence")
    grows = ((count.diff() == 1) & (sequence != sequence.shift())).mean() > 0.5
    if "draws" not in sheet or grows:
        sheet.require("trial", ", so that rows of single draws can be put together", stop=True)
    problem = "Each draw needs its trial. If this row is another screen, pick the task's rows with --where."
    sheet.flag(sheet.blank("trial"), "trial", problem)
    trial = trial_numbers(sheet)
    if "draws" not in sheet:
        person = [sheet.places["file"], *map(sheet.text, LABELS)]
        problem = (
            "This trial comes back after another. If rows were pasted twice, delete them. If trial numbers "
            "start again in each block, name the block with --column condition=... or --column session=... "
            "If trials are interleaved, number each row's draw in a column 'draws'."
        )
        sheet.flag(trial.duplicated() & (trial != trial.groupby(person).shift()), "trial", problem)
    # A row without a running count stays behind the row above it.
    order = np.lexsort([count.groupby(trial).ffill().fillna(0), trial])
    trial, count = (column.take(order).reset_index(drop=True) for column in (trial, count))
    return sheet.take(order), trial, count


def _responses(sheet: Sheet, layout: Layout, options: Settings) -> tuple[pd.Series, pd.Series]:
    """Tell which rows ask for a draw, and which decide. The requests are taken out of ``choice``."""
    asked = asks_to_draw(sheet.text("choice"), options)
    if "choice" in sheet:
        sheet.cells["choice"] = sheet.cells["choice"].mask(asked, "")
    if "choice" not in layout:
        return asked, pd.Series(False, asked.index)
    return asked, colours(sheet, layout.by_name["choice"], options).fillna("") != ""
