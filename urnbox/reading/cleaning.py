"""Empty the missing cells, give numbers one spelling, and find what a spreadsheet has damaged."""

from functools import partial

import pandas as pd

from urnbox.models.tasks.columns import BY_STEP
from urnbox.reading import cells
from urnbox.reading.names import KNOWN, LABELS, NUMBERS, Names
from urnbox.reading.options import ReadOptions
from urnbox.reading.sheet import Sheet


def clean_cells(sheet: Sheet, names: Names, options: ReadOptions) -> None:
    zero_is_a_colour = "colour_r" in sheet or any(theirs == "0" for _, theirs in options.code_pairs)
    if "sequence" in sheet.typed and zero_is_a_colour:
        problem = "This is stored as a number, so any leading 0 is lost. Export or read the column as text."
        sheet.flag(sheet.text("sequence").str.fullmatch("[01]+"), "sequence", problem)
    problem = "This id was rounded as a number, so people may have merged. Export or read the ids as text."
    ids = sheet.text("participant")
    # Spreadsheets keep 15 digits, and write the rest as an exponent or as zeros.
    is_long = ids.str.fullmatch(r"\d{17,}")
    is_padded = is_long & ids[is_long].str.fullmatch(r"\d{15}0+").all()
    sheet.flag(is_padded | ids.str.fullmatch(r"\d([.,]\d+)?[eE]\+\d+"), "participant", problem)
    words = " ".join(
        " ".join(sheet.text(name).unique()) for name in KNOWN - NUMBERS - {*LABELS, "trial"}
    ).lower()
    sheet.findings.used.update(("code", theirs) for _, theirs in options.codes if theirs.lower() in words)
    _blank_missing(sheet, options, names, as_number=False)
    problem = "This is a spreadsheet's error. Mend the cell, or name it with --missing if it means no value."
    for column, text in sheet.cells.items():
        sheet.flag(text.str.fullmatch(cells.SPREADSHEET_ERROR), column, problem)
    _respell_numbers(sheet, options.decimal)
    # Only now does 999,00 show as the number that it is.
    _blank_missing(sheet, options, names, as_number=True)


def _blank_missing(sheet: Sheet, options: ReadOptions, names: Names, as_number: bool) -> None:
    for only, code in options.missing_pairs:
        columns = (
            [names.find(only, sheet.cells)] if only else sheet.cells.columns.difference([*LABELS, "trial"])
        )
        for column in filter(None, columns):
            text = sheet.cells[column]
            same = text.str.lower() == code.lower()
            if as_number and column != "sequence":
                same |= sheet.as_numbers(column) == cells.to_number(pd.Series([code.replace(",", ".")]))[0]
            sheet.cells[column] = text.mask(same, "")
            sheet.findings.used.update([only, (only, code)] if same.any() else [only])


def _respell_numbers(sheet: Sheet, decimal: str | None) -> None:
    """Settle the decimal mark from the whole file, and stop at numbers that it leaves in doubt."""
    distinct: dict[str, pd.Series] = {}
    marks = set()
    for column in sheet.cells:
        is_text = column in (*LABELS, "sequence") or column.endswith(BY_STEP)
        if is_text or (column in sheet.categories and column not in NUMBERS):
            continue
        values = sheet.cells[column].drop_duplicates()
        point, comma = cells.written_with(values, "."), cells.written_with(values, ",")
        if column in NUMBERS or (point | comma | cells.is_missing(values)).all():
            distinct[column] = values
            if column not in sheet.typed:
                marks |= {mark for mark, only in ((".", point & ~comma), (",", comma & ~point)) if only.any()}
    shown = "," if marks == {","} else "."
    # Semicolons come from places where 1.250 is as likely to be a thousand and more.
    settled = len(marks) == 1 or sheet.delimiter != ";"
    problem = "This may have decimals or thousands. Name the decimal mark, with --decimal . or --decimal ,"
    for column, values in distinct.items():
        mark = "." if column in sheet.typed else decimal or shown
        if decimal is None or column in sheet.typed:
            doubtful = cells.has_two_readings(values) & ~(values.str.contains(mark, regex=False) & settled)
            sheet.flag(sheet.cells[column].isin(values[doubtful]), column, problem)
        if not values.str.fullmatch(r"[0-9.eE+-]*").all() or mark == ",":
            sheet.cells[column] = cells.per_value(sheet.cells[column], partial(cells.respell, decimal=mark))
