"""From a file or a DataFrame to a grid of text, with its header found and its rows numbered."""

import csv
import io
import json
import os
import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from itertools import batched, islice, zip_longest
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow.parquet
from python_calamine import CalamineError, CalamineWorkbook

from urnbox.models.errors import UrnboxError
from urnbox.reading.cells import as_seen, cell_text, column_text
from urnbox.reading.labelled_files import SPSS, STATA, read_labelled
from urnbox.reading.names import Names
from urnbox.reading.options import MAX_TRIALS, ReadOptions
from urnbox.reading.sheet import listing
from urnbox.reading.xlsx import refuse_bare_formulas

_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_PARQUET = (".parquet", ".pq")
JSON = (".json", ".jsonl", ".ndjson")
ENDINGS = (".csv", ".tsv", ".txt", ".dat", *_WORKBOOKS, *_PARQUET, *SPSS, *STATA)
"""The endings of the files that are read from a folder. It is searched for JSON if it has none."""
_HOW_TO_EXPORT = {
    (".mat",): "In MATLAB, put the trials in a table T, and run writetable(T, 'trials.csv')",
    (".rds", ".rda", ".rdata"): "In R, run write.csv(trials, 'trials.csv', row.names = FALSE)",
    (".edat", ".edat2", ".edat3", ".emrg2", ".emrg3"): "In E-DataAid, export them as tab-delimited text",
    (".psydat",): "Give the CSV files that PsychoPy writes beside them",
    (".pkl", ".pickle", ".npy", ".npz", ".h5", ".feather"): "In Python, save a DataFrame with its to_csv",
    (".sas7bdat", ".omv", ".jasp", ".numbers", ".por"): "Export the data as CSV from their own program",
    (".zip", ".gz", ".7z"): "Unpack them first",
}
FOREIGN = {e: f"urnbox does not read {e} files. {how}." for ends, how in _HOW_TO_EXPORT.items() for e in ends}
_HEADER_WITHIN = 100
TOO_MANY = f"There are more trials than urnbox's limit of {MAX_TRIALS:,}. Split the study."


@dataclass
class Grid:
    """The text under a header, with columns numbered from 0 and rows as the user's spreadsheet has them."""

    header: list[str]
    body: pd.DataFrame
    # Columns that the source stored as numbers: their leading zeros are gone, and their points are decimal.
    typed: set[int] = field(default_factory=set)
    # Rows that end before the header does.
    short: list[int] = field(default_factory=list)
    delimiter: str = ","
    # The categories of the columns that the source declared categorical, as text.
    categories: dict[int, pd.CategoricalDtype] = field(default_factory=dict)
    # The code behind each label of such a column, in SPSS and Stata files.
    codes: dict[int, dict[str, str]] = field(default_factory=dict)
    # Whether cells may have the apostrophe that keeps a spreadsheet from running them.
    guarded: bool = False
    notes: list[str] = field(default_factory=list)


def from_frame(frame: pd.DataFrame) -> Grid:
    """Rows keep their index labels if those are distinct integers, and else count from 0."""
    if len(frame) > MAX_TRIALS:
        raise UrnboxError(TOO_MANY)
    if named := [name for name in frame.index.names if name is not None and name not in frame.columns]:
        frame = frame.reset_index(named)
    if not (frame.index.dtype.kind == "i" and frame.index.is_unique):
        frame = frame.reset_index(drop=True)
    columns = dict(enumerate(column for _, column in frame.items()))
    body = pd.DataFrame({i: column_text(column) for i, column in columns.items()})
    declared = {i: column.cat for i, column in columns.items() if column.dtype == "category"}
    values = columns | {i: column.categories for i, column in declared.items()}
    typed = {i for i, column in values.items() if column.dtype.kind in "iuf"}
    categories = {
        i: pd.CategoricalDtype(column_text(pd.Series(old.categories)).map(as_seen).unique(), old.ordered)
        for i, old in declared.items()
    }
    return Grid([cell_text(name) for name in frame.columns], body, typed, categories=categories)


def read_grid(table: object, names: Names, options: ReadOptions, role: str = "") -> Grid:
    """Read the trials, or the table of another `role`. Kinds of file are told apart by their endings."""
    if isinstance(table, pd.DataFrame):
        return from_frame(table)
    if not isinstance(table, str | os.PathLike):
        raise UrnboxError(f"Give a path or a pandas DataFrame, not {type(table).__name__}.")
    path, option, encoding = Path(table).expanduser(), f"{role}_sheet" if role else "sheet", options.encoding
    ending, sheet = path.suffix.lower(), getattr(options, option)
    sheet_option = "--" + option.replace("_", "-")
    if not path.exists() or path.is_dir():
        raise UrnboxError("There is no such file. Check the path.")
    if ending in FOREIGN:
        raise UrnboxError(FOREIGN[ending])
    if sheet is not None and ending not in _WORKBOOKS:
        raise UrnboxError(f"This is no workbook, so it has no sheet {sheet!r}. Leave out {sheet_option}.")
    try:
        if ending in _PARQUET:
            # Parquet itself keeps only categories of text.
            columns = (pyarrow.parquet.read_schema(path).pandas_metadata or {}).get("columns", [])
            declared = {column["name"] for column in columns if column["pandas_type"] == "categorical"}
            frame = pd.read_parquet(path)
            return from_frame(frame.astype(dict.fromkeys(declared.intersection(frame), "category")))
        if ending in (*SPSS, *STATA):
            frame, codes, notes = read_labelled(path, names)
            return replace(from_frame(frame), codes=codes, notes=notes)
        if ending in _WORKBOOKS:
            return _from_workbook(path, names, sheet, sheet_option)
        text = path.read_text(encoding=encoding)
        return _from_json(text) if ending in JSON or text.startswith('[{"') else _from_text(text, names)
    except UnicodeError as error:
        raise UrnboxError(_not_text(encoding)) from error
    except (OSError, LookupError, CalamineError, pyarrow.ArrowException) as error:
        raise UrnboxError(f"The file cannot be read: {error}.") from error


def _not_text(encoding: str) -> str:
    return (
        f"This is not {encoding.removesuffix('-sig').upper()} text. Save it as 'CSV UTF-8' or .xlsx, "
        "or name its encoding, as in --encoding cp1252 or --encoding utf-16."
    )


def _from_json(text: str) -> Grid:
    """Read jsPsych's list of screens, or several lists in a row, as JATOS joins them. Rows count from 1."""
    records, decoder, position = [], json.JSONDecoder(), 0
    while start := re.compile(r"\S").search(text, position):
        try:
            value, position = decoder.raw_decode(text, start.start())
        except json.JSONDecodeError as error:
            raise UrnboxError(f"This JSON is broken or cut short ({error}). Export it again.") from error
        if isinstance(value, dict):
            value = value.get("trials", value.get("data", [value]))
        if not (isinstance(value, list) and all(isinstance(record, dict) for record in value)):
            raise UrnboxError("This JSON is no list of rows, as jsPsych writes. Export the trials as CSV.")
        records += value
    return from_frame(pd.DataFrame(records, range(1, len(records) + 1), dtype=object))


def _best_header(rows: Iterable[list[str]], names: Names) -> tuple[int, int, int]:
    """Score, filled cells and minus the position of the first row that most looks like a header."""
    ranked = (
        (names.score(row), sum(map(bool, row)), -i) for i, row in enumerate(islice(rows, _HEADER_WITHIN))
    )
    return max(ranked, default=(0, 0, 0))


def _find_header(top: list[str], names: Names) -> tuple[str, int]:
    """The delimiter, and the number of lines above the header."""
    # The search is slow, so it is not repeated for a first line with the same headers in any order.
    first = tuple(sorted(re.findall(r"\w+|\W", "".join(top[:1]))))
    if first in names.header_lines:
        return names.header_lines[first], 0

    def header_with(delimiter: str) -> tuple[int, int, int]:
        # Line by line, so that a stray quotation mark in a title cannot swallow the header.
        rows = (next(csv.reader([line], delimiter=delimiter, skipinitialspace=True)) for line in top)
        return _best_header(rows, names)

    delimiter = max(",;\t|", key=header_with)
    # Titles and headers have spaces in them too, so a space separates only where nothing else does.
    if header_with(delimiter)[0] == 0 and header_with(" ")[0] > 1:
        delimiter = " "
    score, _, minus_skipped = header_with(delimiter)
    if score > 1 and minus_skipped == 0:
        names.header_lines[first] = delimiter
    return delimiter, -minus_skipped


def _from_text(text: str, names: Names) -> Grid:
    if "\0" in text:
        raise UrnboxError(_not_text("utf-8"))
    if text.count("\n") > MAX_TRIALS + _HEADER_WITHIN:
        raise UrnboxError(TOO_MANY)
    # jsPsych writes whole pages into a cell.
    csv.field_size_limit(2**31 - 1)
    # Files joined end to end have a byte-order mark before each header.
    lines = io.StringIO(text.replace("\ufeff", ""))
    top = list(islice(lines, _HEADER_WITHIN))

    delimiter, skipped = _find_header(top, names)
    lines.seek(sum(map(len, top[:skipped])))
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    try:
        grid = replace(_from_rows(reader, skipped + 1), delimiter=delimiter)
    except csv.Error as error:
        raise UrnboxError(
            f"A quotation mark at or before line {skipped + reader.line_num} is out of place ({error}). "
            "Close it, or remove it."
        ) from error
    # With bare commas, one cell too many is more likely a decimal comma.
    return _without_row_names(grid) if top and (delimiter != "," or top[skipped].startswith('"')) else grid


def _without_row_names(grid: Grid) -> Grid:
    """R's write.table starts each row with its number, and gives that column no header."""
    body, width = grid.body, len(grid.header)
    if body.shape[1] != width + 1 or not (body[width] != "").all():
        return grid
    if not (body[0].is_unique and body[0].str.isdigit().all()):
        return grid
    return replace(grid, body=body.drop(columns=0).set_axis(range(width), axis=1))


def _from_rows(rows: Iterable[list[str]], header_row: int) -> Grid:
    rows = iter(rows)
    header = next(rows, [])
    named = max((i + 1 for i, name in enumerate(header) if name.strip()), default=0)
    parts, short = [], []
    # In batches, since lists of Python strings take ten times the memory of the finished table.
    for batch in batched(enumerate(rows, header_row + 1), 20_000, strict=False):
        numbers, cells = zip(*batch, strict=True)
        short += [number for number, row in batch if len(row) < named]
        columns = {i: pd.array(column, "str") for i, column in enumerate(zip_longest(*cells, fillvalue=""))}
        parts.append(pd.DataFrame(columns, index=range(numbers[0], numbers[-1] + 1), copy=False))
    body = parts[0] if len(parts) == 1 else pd.concat(parts).fillna("") if parts else pd.DataFrame()
    if body.shape[1] < len(header):
        body = body.reindex(columns=range(len(header)), fill_value="").astype("str")
    return Grid(header, body, short=short, guarded=True)


def _worksheet(book: CalamineWorkbook, title: str, can_merge: bool) -> list[list[Any]]:
    sheet = book.get_sheet_by_name(title, load_merged_cells=can_merge)
    rows: list[list[Any]] = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    # An id or a group that is merged over several rows is stored only in the first.
    for (top, left), (bottom, _) in (can_merge and sheet.merged_cell_ranges) or ():
        for row in rows[top + 1 : bottom + 1]:
            if left < len(row):
                row[left] = rows[top][left]
    return rows


def _from_workbook(path: Path, names: Names, sheet: str | None, option: str) -> Grid:
    with CalamineWorkbook.from_path(path) as book:
        titles = book.sheet_names
        if sheet is not None:
            titles = [title for title in titles if title.casefold() == str(sheet).casefold()]
            if not titles:
                raise UrnboxError(f"There is no sheet {sheet!r}. The sheets are {listing(book.sheet_names)}.")
        sheets = {title: _worksheet(book, title, path.suffix.lower() != ".ods") for title in titles}
    headers = {
        title: _best_header(([cell_text(value) for value in row] for row in rows), names)
        for title, rows in sheets.items()
    }
    best = max(score for score, _, _ in headers.values())
    # A participants table has one known column, so for it any sheet with ids is a candidate.
    enough = min(best, 1 if option == "--participants-sheet" else 2)
    likely = [title for title, (score, filled, _) in headers.items() if filled and score >= enough]
    if len(likely) > 1:
        raise UrnboxError(f"Several sheets hold data: {listing(likely)}. Choose one with {option}.")
    title = (likely or titles)[0]
    skipped = -headers[title][2]
    rows = sheets[title][skipped:]
    if len(rows) > MAX_TRIALS + 1:
        raise UrnboxError(TOO_MANY)
    if path.suffix.lower() in (".xlsx", ".xlsm"):
        refuse_bare_formulas(path, title, skipped + 1)
    grid = _from_rows(([cell_text(value) for value in row] for row in rows), skipped + 1)
    grid.typed = {i for i in range(len(grid.header)) if any(isinstance(row[i], float | int) for row in rows)}
    return grid
