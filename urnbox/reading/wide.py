"""Lengthen a wide table, whose headers are numbered by trial (``DtD2``) or by bead (``report3``)."""

import numpy as np
import pandas as pd

from urnbox.models.errors import UrnboxError
from urnbox.reading.files import TOO_MANY
from urnbox.reading.names import DRAWN, Names
from urnbox.reading.options import MAX_TRIALS
from urnbox.reading.sheet import Origin, Sheet, listing

_ANSWERS = ("draws", "choice", "report")


def lengthen(sheet: Sheet, names: Names) -> Sheet:
    """Give a row for each trial, or for each report along a sequence. Other tables stay as they are."""
    for name in ("reports", "report_at"):
        if name in sheet and "scale_points" in sheet and "draws" not in sheet:
            return _from_lists(sheet, name)
    numbered = {header: found for header in sheet.cells if (found := names.numbered(header))}
    stems = {names.lookup(stem) for stem, _ in numbered.values()}
    has_beads = any(name in sheet for name in ("trial", "sequence", "ratio"))
    by_bead = "report" in stems and has_beads and "draws" not in sheet
    answers = [name for name in _ANSWERS if name in stems and name not in sheet]
    if "report" in sheet or not (by_bead or (answers and "choice" not in sheet)):
        return sheet
    if "trial" in sheet and not by_bead:
        raise UrnboxError(f"There is a 'trial' column and also {answers[0]} for each trial. Remove one kind.")
    counter, unit = ("draws", "bead") if by_bead else ("trial", "trial")
    groups: dict[str, dict[int, str]] = {}
    for header, (stem, number) in numbered.items():
        name = DRAWN if (meant := names.meet(stem)) == "sequence" and by_bead else meant
        other = name if name in sheet else groups.setdefault(name, {}).setdefault(number, header)
        if other != header:
            raise UrnboxError(f"{other!r} and {header!r} both give {name} in {unit} {number}. Remove one.")
    numbers = sorted({number for _, number in numbered.values()})
    for name in () if by_bead else answers:
        if absent := [number for number in numbers if number not in groups[name]]:
            raise UrnboxError(f"There is no column of {name} for trial {listing(absent)}. Add it.")
    if len(sheet.cells) * len(numbers) > MAX_TRIALS:
        raise UrnboxError(TOO_MANY)
    if by_bead and "trial" not in sheet:
        own = sheet.cells.groupby([sheet.places["file"], sheet.text("participant")])
        sheet.put("trial", own.cumcount() + 1)

    long = sheet.take(np.repeat(sheet.cells.index, len(numbers)))
    long.cells = long.cells.drop(columns=list(numbered))
    long.put(counter, np.tile(numbers, len(sheet.cells)))
    for name, group in groups.items():
        headers = [group.get(number, f"{name}{number}") for number in numbers]
        long.put(name, np.column_stack([sheet.text(header) for header in headers]).ravel())
        long.origins[name] = Origin.of(long.places, np.tile(np.array(headers, object), len(sheet.cells)))
        if sheet.typed.intersection(headers):
            long.typed.add(name)
    long.origins[counter] = long.origins[answers[-1]]
    sheet.note(f"read as a wide table, with {unit}s {listing(numbers)} in each row.")
    return long


def _from_lists(sheet: Sheet, name: str) -> Sheet:
    """Undo the gathering, for a ``Study``'s own table: ``reports`` lists them, and ``report_at`` draws."""
    listed = sheet.text(name).str.split().explode().fillna("")
    long = sheet.take(listed.index)
    del long.cells[name]
    if "trial" not in long:
        long.put("trial", listed.index + 1)
    long.origins |= dict.fromkeys(("draws", "report"), long.origins[name])
    long.put("draws", listed.groupby(level=0).cumcount() if name == "reports" else listed)
    long.put("report", listed if name == "reports" else pd.Series("", listed.index))
    long.typed.add("report")
    return long
