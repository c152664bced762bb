"""From a grid of text to a tidy `Sheet`: named columns, one row a trial, numbers in one spelling."""

import os
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from urnbox.models.errors import UrnboxError
from urnbox.models.tasks.columns import NUMBERS
from urnbox.reading import cells
from urnbox.reading.files import TOO_MANY, Grid, from_file, from_frame
from urnbox.reading.names import LABELS, Names
from urnbox.reading.options import MAX_TRIALS, ReadOptions
from urnbox.reading.sheet import Findings, Origin, Sheet, listing
from urnbox.reading.stacking import File, tidy
from urnbox.reading.wide_reports import one_row_a_report


def read_grid(table: object, names: Names, options: ReadOptions, role: str = "") -> Grid:
    """Read the trials, or the table of another `role`: "design" or "participants"."""
    if isinstance(table, pd.DataFrame):
        return from_frame(table)
    if not isinstance(table, str | os.PathLike):
        raise UrnboxError(f"Give a path or a pandas DataFrame, not {type(table).__name__}.")
    option = f"{role}_sheet" if role else "sheet"
    worksheet, flag = getattr(options, option), "--" + option.replace("_", "-")
    return from_file(Path(table).expanduser(), names, options.encoding, worksheet, flag)


def load_side_table(
    table: object, source: str, names: Names, options: ReadOptions, findings: Findings, role: str
) -> Sheet:
    """Read a design or a participants table."""
    grid = read_grid(table, names, options, role)
    sheet, typed = tidy([File(0, source, grid)], names, findings)
    if role != "participants":
        sheet, typed = lengthen(sheet, typed, names)
    clean_cells(sheet, typed, grid.delimiter, names, options)
    return sheet


def clean_cells(sheet: Sheet, typed: set[str], delimiter: str, names: Names, options: ReadOptions) -> None:
    """Empty the missing cells, and give numbers one spelling."""
    if "sequence" in typed:
        sheet.flag(
            sheet.text("sequence").str.fullmatch("[01]+") & _zero_is_a_colour(sheet, options),
            "sequence",
            "This is stored as a number, so any leading 0 is lost. Export or read the column as text.",
        )
    _blank_missing(sheet, options.missing, names, as_number=False)
    _flag_spreadsheet_errors(sheet)
    _respell_numbers(sheet, typed, options.decimal, delimiter)
    # Only now does 999,00 show as the number that it is.
    _blank_missing(sheet, options.missing, names, as_number=True)


def _blank_missing(sheet: Sheet, codes: list[str], names: Names, as_number: bool) -> None:
    for given in codes:
        only, _, code = (part.strip() for part in given.rpartition("="))
        for column in sheet.cells.columns.difference([*LABELS, "trial"]):
            if not only or column == (names.lookup(only) or only):
                text = sheet.cells[column]
                same = text.str.lower() == code.lower()
                if as_number and column != "sequence":
                    same |= cells.to_number(text) == cells.to_number(pd.Series([code], dtype="str"))[0]
                sheet.cells[column] = text.mask(same, "")


def _flag_spreadsheet_errors(sheet: Sheet) -> None:
    for column, text in sheet.cells.items():
        sheet.flag(
            text.str.fullmatch(cells.SPREADSHEET_ERROR),
            column,
            "This is a spreadsheet's error. Mend the cell, or name it with --missing if it means no value.",
        )


def _zero_is_a_colour(sheet: Sheet, options: ReadOptions) -> bool:
    return "colour_r" in sheet or any(theirs == "0" for _, theirs in options.code_pairs)


def lengthen(sheet: Sheet, typed: set[str], names: Names) -> tuple[Sheet, set[str]]:
    """Turn a wide export, with columns such as ``DtD2`` and ``Choice2``, into one row a trial."""
    sheet, typed = one_row_a_report(sheet, typed, names)
    numbered = {header: found for header in sheet.cells if (found := names.numbered(header))}
    stems = {names.lookup(stem) for stem, _ in numbered.values()}
    response = "choice" if "choice" in stems or "draws" in sheet else "draws"
    response = "report" if stems & {"report", "choice", "draws"} == {"report"} else response
    if "choice" in sheet or "report" in sheet or response not in stems:
        return sheet, typed
    if "trial" in sheet:
        raise UrnboxError(
            f"There is a 'trial' column and also a {response} column for each trial. Remove one kind."
        )
    groups: dict[str, dict[int, str]] = {}
    for header, (stem, trial) in numbered.items():
        name = names.meet(stem)
        if (
            other := name if name in sheet else groups.setdefault(name, {}).setdefault(trial, header)
        ) != header:
            raise UrnboxError(f"{other!r} and {header!r} both give {name} in trial {trial}. Remove one.")
    trials = sorted({trial for _, trial in numbered.values()})
    for name in groups.keys() & {"draws", "choice", "report"}:
        if absent := [trial for trial in trials if trial not in groups[name]]:
            raise UrnboxError(f"There is no column of {name} for trial {listing(absent)}. Add it.")
    if len(sheet.rows) * len(trials) > MAX_TRIALS:
        raise UrnboxError(TOO_MANY)

    people = np.repeat(np.arange(len(sheet.rows)), len(trials))
    places = sheet.places.take(people).reset_index(drop=True)
    long = sheet.cells.drop(columns=list(numbered)).take(people).reset_index(drop=True)
    origins = {name: sheet.origins[name].take(people) for name in long}
    long["trial"] = np.tile([str(trial) for trial in trials], len(sheet.rows))
    for name, group in groups.items():
        headers = [group.get(trial, f"{name}{trial}") for trial in trials]
        long[name] = pd.array(
            np.column_stack([sheet.text(header) for header in headers]).ravel(), dtype="str"
        )
        origins[name] = Origin.of(places, np.tile(np.array(headers, dtype=object), len(sheet.rows)))
    origins["trial"] = origins[response]
    sheet.note(f"read as a wide table, with trials {listing(trials)} in each row.")
    typed = typed | {name for name, group in groups.items() if typed.intersection(group.values())}
    return Sheet(sheet.source, long, places, origins, sheet.findings, sheet.categories), typed


def _respell_numbers(sheet: Sheet, typed: set[str], decimal: str | None, delimiter: str) -> None:
    """Settle the decimal mark from the whole file, and stop at numbers that it leaves in doubt."""
    distinct: dict[str, pd.Series] = {}
    marks = set()
    for column in sheet.cells:
        if column in (*LABELS, "sequence") or (column in sheet.categories and column not in NUMBERS):
            continue
        values = sheet.cells[column].drop_duplicates()
        point, comma = cells.written_with(values, "."), cells.written_with(values, ",")
        if column in NUMBERS or (point | comma | cells.is_missing(values)).all():
            distinct[column] = values
            if column not in typed:
                marks |= {mark for mark, only in ((".", point & ~comma), (",", comma & ~point)) if only.any()}
    shown = "," if marks == {","} else "."
    # Semicolons come from places where 1.250 is as likely to be a thousand and more.
    settled = len(marks) == 1 or delimiter != ";"
    for column, values in distinct.items():
        mark = "." if column in typed else decimal or shown
        if decimal is None or column in typed:
            doubtful = values[
                cells.has_two_readings(values) & ~(values.str.contains(mark, regex=False) & settled)
            ]
            sheet.flag(
                sheet.cells[column].isin(doubtful),
                column,
                "This may have decimals or thousands. Name the decimal mark, with --decimal . or --decimal ,",
            )
        if not values.str.fullmatch(r"[0-9.eE+-]*").all() or mark == ",":
            sheet.cells[column] = cells.per_value(sheet.cells[column], partial(cells.respell, decimal=mark))
