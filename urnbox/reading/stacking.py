"""Stack the files that have the same task columns, and drop the rows that are only layout.

Checking a sheet costs much the same for 500 rows as for 50,000, so files are stacked before it.
"""

from collections.abc import Hashable
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pandas as pd

from urnbox.models.errors import UrnboxError
from urnbox.output.folders import unguard
from urnbox.reading.cells import as_seen, column_as_seen
from urnbox.reading.files import Grid
from urnbox.reading.names import KNOWN, Names, misspelt
from urnbox.reading.sheet import Findings, Origin, Sheet, listing, name_of_stack

_NO_ROWS = "There are no rows of data. Give a header and then its rows, or go on without it, with --exclude."


class File(NamedTuple):
    """A grid with the name of each column that has a header, by its position."""

    position: int
    name: str
    grid: Grid
    columns: dict[int, str]
    headers: dict[str, str]
    layout: Hashable


@lru_cache(maxsize=256)
def _named(header: tuple[str, ...], names: Names) -> tuple[dict[int, str], dict[str, str], frozenset[str]]:
    """Give the names by position, the headers by name, and those that bear on how the task is read."""
    given = {i: text for i, text in enumerate(map(as_seen, unguard(pd.Series(header, dtype="str")))) if text}
    columns = dict(zip(given, names.assign(list(given.values())), strict=True))
    if twice := [given[i] for i, name in columns.items() if list(columns.values()).count(name) > 1]:
        raise UrnboxError(f"The headers {listing(twice)} name the same column. Rename or delete one.")
    own = frozenset(text.lower() for text in given.values() if names.lookup(text) or names.numbered(text))
    return columns, {name: given[i] for i, name in columns.items()}, own


def name_columns(position: int, name: str, grid: Grid, names: Names) -> File:
    """Files are stacked if they have the same ``layout``, whatever the order of their columns."""
    columns, headers, own = _named(tuple(grid.header), names)
    if not (columns and len(grid.body)):
        raise UrnboxError(_NO_ROWS)
    typed = frozenset(columns.get(i) for i in grid.typed)
    declared = tuple((columns.get(i), *kind.categories, kind.ordered) for i, kind in grid.categories.items())
    return File(position, name, grid, columns, headers, (own, typed, declared, grid.delimiter, grid.guarded))


def stack(files: list[File], names: Names, findings: Findings) -> Sheet:
    first, grid, sizes = files[0], files[0].grid, [len(file.grid.body) for file in files]
    headers = {name: header for file in reversed(files) for name, header in file.headers.items()}
    body = pd.concat(map(_under_names, files), ignore_index=True).fillna("")
    body = (body.apply(unguard) if grid.guarded else body).apply(column_as_seen)
    places = pd.DataFrame([(file.position, file.name) for file in files], columns=["file", "source"])
    places = places.astype({"source": object}).take(np.repeat(places.index, sizes)).reset_index(drop=True)
    places["row"] = np.concatenate([file.grid.body.index for file in files])
    places["position"] = np.arange(len(places))  # A DataFrame's rows go by its index, in any order.
    shared = {name: text for name, text in first.headers.items() if all(name in f.headers for f in files)}
    keep = (body != "").any(axis=1) & ~_is_layout(body, shared)
    if not keep.any():
        raise UrnboxError(_NO_ROWS)
    body, places = body[keep].reset_index(drop=True), places[keep].reset_index(drop=True)
    for name in {file.name for file in files}.difference(places["source"]):
        findings.add(name, _NO_ROWS)
    sheet = Sheet(
        name_of_stack([file.name for file in files]),
        body[[name for name in body if name in headers]],
        places,
        {name: Origin.of(places, header) for name, header in headers.items()},
        findings,
        grid.delimiter,
        {name for i, name in first.columns.items() if i in grid.typed},
        {name: grid.categories[i] for i, name in first.columns.items() if i in grid.categories},
        {name: grid.codes[i] for i, name in first.columns.items() if i in grid.codes},
    )
    _remark_on_shape(sheet, files, body.drop(columns=list(headers)) != "")
    for name in sheet.cells.columns.difference(KNOWN, sort=False):
        meant = misspelt(name)
        if meant and meant not in sheet and name != "reports" and not names.numbered(name):
            sheet.note(f"{name!r} is read as a covariate. If it is {meant!r}, use --column {meant}={name}.")
    return sheet


def _under_names(file: File) -> pd.DataFrame:
    """Columns without a header keep their numbers, which are negative past the header's end."""
    body, width = file.grid.body, len(file.grid.header)
    return body.set_axis([file.columns.get(i, i if i < width else -i) for i in range(body.shape[1])], axis=1)


def _is_layout(body: pd.DataFrame, headers: dict[str, str]) -> pd.Series:
    """Find repeated headers, Qualtrics's second and third header rows, and Gorilla's last line."""
    same = [body[name].str.lower() == text.lower() for name, text in headers.items()]
    import_ids = body.iloc[:, 0].str.startswith('{"ImportId":')
    questions = import_ids.shift(-1, fill_value=False)
    for name in [name for name, text in headers.items() if text == "ResponseId"]:
        questions |= body[name] == "Response ID"  # Its workbooks have the questions alone.
    repeats = np.logical_and.reduce(same) if same else False
    return import_ids | questions | repeats | (body == "END OF FILE").any(axis=1)


def _remark_on_shape(sheet: Sheet, files: list[File], unnamed: pd.DataFrame) -> None:
    if len(overlong := sheet.places[unnamed[[i for i in unnamed if i < 0]].any(axis=1)]):
        problem = (
            "This row has more cells than the header. Put quotes around any value that holds a separator."
        )
        sheet.findings.add(overlong["source"].to_numpy(), problem, overlong["row"])
    if numbers := [i + 1 for i in unnamed if i >= 0 and unnamed[i].any()]:
        sheet.note(f"columns without a header were not read (number {listing(numbers)}).")
    short = [(file.position, row) for file in files for row in file.grid.short]
    if short and (rows := pd.MultiIndex.from_frame(sheet.places[["file", "row"]]).isin(short)).any():
        sheet.note(f"some rows end early, and their last cells were read as empty ({sheet.name_rows(rows)}).")
    for note in dict.fromkeys(note for file in files for note in file.grid.notes):
        sheet.note(note)
