"""Stack the grids of files that have one layout, drop what is only layout, and name the columns.

Checking a sheet costs much the same for 500 rows as for 50,000, so files are stacked before it.
"""

from collections.abc import Hashable
from typing import NamedTuple

import numpy as np
import pandas as pd

from urnbox.models.errors import UrnboxError
from urnbox.output import unguard
from urnbox.reading.cells import as_seen, column_as_seen
from urnbox.reading.files import Grid
from urnbox.reading.names import KNOWN, Names, misspelt
from urnbox.reading.sheet import Findings, Origin, Sheet, listing
from urnbox.words import counted

_NO_ROWS = "There are no rows of data. Give a header and then one row for each trial, or leave this file out."


class File(NamedTuple):
    position: int
    name: str
    grid: Grid


def layout(grid: Grid) -> Hashable:
    """What files must share to be stacked."""
    categories = tuple((i, tuple(kind.categories), kind.ordered) for i, kind in grid.categories.items())
    return (
        tuple(grid.header),
        grid.body.shape[1],
        frozenset(grid.typed),
        grid.delimiter,
        grid.guarded,
        categories,
    )


def name_of_stack(files: list[File]) -> str:
    return files[0].name + (f" and {counted(len(files) - 1, 'more file')}" if len(files) > 1 else "")


def tidy(files: list[File], names: Names, findings: Findings) -> tuple[Sheet, set[str]]:
    """Give one sheet, and the names of the columns that were stored as numbers."""
    grid, sizes = files[0].grid, [len(file.grid.body) for file in files]
    body = pd.concat([file.grid.body for file in files], ignore_index=True)
    places = pd.DataFrame(
        {
            "file": np.repeat([file.position for file in files], sizes),
            "source": pd.Series(
                np.repeat(np.array([file.name for file in files], object), sizes), dtype=object
            ),
            "row": np.concatenate([file.grid.body.index for file in files]),
        }
    )

    def plain(text: pd.Series) -> pd.Series:
        return column_as_seen(unguard(text) if grid.guarded else text)

    header = [as_seen(text) for text in plain(pd.Series(grid.header, dtype="str"))]
    named = [i for i, text in enumerate(header) if text]
    if not (named and len(body)):
        raise UrnboxError(_NO_ROWS)
    body = pd.DataFrame({i: plain(text) for i, text in body.items()})
    filled = body != ""
    keep = filled.any(axis=1) & ~_is_layout(body, header)
    if not keep.any():
        raise UrnboxError(_NO_ROWS)
    body, filled, places = (table[keep].reset_index(drop=True) for table in (body, filled, places))
    present = set(places["file"].unique())
    for file in files:
        if file.position not in present:
            findings.add(file.name, _NO_ROWS)

    columns = dict(zip(named, names.assign([header[i] for i in named]), strict=True))
    if twice := [header[i] for i, name in columns.items() if list(columns.values()).count(name) > 1]:
        raise UrnboxError(f"The headers {listing(twice)} name the same column. Rename or delete one.")
    origins = {name: Origin.of(places, header[i]) for i, name in columns.items()}
    categories = {name: grid.categories[i] for i, name in columns.items() if i in grid.categories}
    sheet = Sheet(
        name_of_stack(files), body[named].rename(columns=columns), places, origins, findings, categories
    )
    _remark_on_shape(sheet, files, filled, header)
    for name in sheet.cells.columns.difference(KNOWN, sort=False):
        if not names.numbered(name) and (meant := misspelt(name)) and meant not in sheet:
            sheet.note(f"{name!r} is read as a covariate. If it is {meant!r}, use --column {meant}={name}.")
    return sheet, {name for i, name in columns.items() if i in grid.typed}


def _is_layout(body: pd.DataFrame, header: list[str]) -> pd.Series:
    """Find repeated headers, Qualtrics's second and third header rows, and Gorilla's last line."""
    repeats = np.logical_and.reduce(
        [body[i].str.lower() == text.lower() for i, text in enumerate(header) if text]
    )
    import_ids = body[0].str.startswith('{"ImportId":')
    questions = import_ids.shift(-1, fill_value=False)
    if "ResponseId" in header:  # Its workbooks have the questions alone.
        questions |= body[header.index("ResponseId")] == "Response ID"
    return repeats | import_ids | questions | (body == "END OF FILE").any(axis=1)


def _remark_on_shape(sheet: Sheet, files: list[File], filled: pd.DataFrame, header: list[str]) -> None:
    if len(overlong := sheet.places[filled.iloc[:, len(header) :].any(axis=1)]):
        problem = (
            "This row has more cells than the header. Put quotes around any value that holds a separator."
        )
        sheet.findings.add(overlong["source"].to_numpy(), problem, overlong["row"])
    if unnamed := [i + 1 for i, text in enumerate(header) if not text and filled[i].any()]:
        sheet.note(f"columns without a header were not read (number {listing(unnamed)}).")
    if short := [(file.position, row) for file in files for row in file.grid.short]:
        rows = pd.MultiIndex.from_frame(sheet.places[["file", "row"]]).isin(short)
        if rows.any():
            sheet.note(
                f"some rows end early, and their last cells were read as empty ({sheet.name_rows(rows)})."
            )
    for note in dict.fromkeys(note for file in files for note in file.grid.notes):
        sheet.note(note)
