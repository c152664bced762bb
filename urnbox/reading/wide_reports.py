"""Lengthen a table that has a sequence's reports side by side, into one row for each report."""

import numpy as np
import pandas as pd

from urnbox.models.errors import UrnboxError
from urnbox.reading.files import TOO_MANY
from urnbox.reading.names import Names
from urnbox.reading.options import MAX_TRIALS
from urnbox.reading.sheet import Origin, Sheet, listing
from urnbox.words import counted


def _from_lists(sheet: Sheet, column: str) -> Sheet:
    """Undo the gathering, for a ``Study``'s own table: ``reports`` lists them, and ``report_at`` draws."""
    listed = sheet.text(column).str.split().explode().fillna("").astype("str")
    long = sheet.take(listed.index.to_numpy())
    long.cells = long.cells.drop(columns=column)
    if "trial" not in long:
        long.put("trial", (listed.index + 1).astype("str").array)
    places = listed.groupby(level=0).cumcount().astype("str").array
    long.cells["draws"], long.cells["report"] = (
        (places, listed.array) if column == "reports" else (listed.array, "")
    )
    long.origins |= dict.fromkeys(("draws", "report"), long.origins[column])
    return long


def one_row_a_report(sheet: Sheet, typed: set[str], names: Names) -> tuple[Sheet, set[str]]:
    """Lengthen a table of sequences that has a column for each bead, such as ``report0`` and ``report1``."""
    if (
        "report" in sheet
        or "draws" in sheet
        or not any(name in sheet for name in ("trial", "sequence", "ratio"))
    ):
        return sheet, typed
    for column in ("reports", "report_at"):
        if column in sheet and "scale_points" in sheet:
            return _from_lists(sheet, column), typed | {"report"}
    headers: dict[str, dict[int, str]] = {"report": {}, "sequence": {}}
    for header in sheet.cells:
        if (found := names.numbered(header)) and (name := names.lookup(found[0])) in headers:
            names.meet(found[0])
            if (other := headers[name].setdefault(found[1], header)) != header:
                raise UrnboxError(
                    f"{other!r} and {header!r} both give {name} at bead {found[1]}. Remove one."
                )
    reports, colours = (dict(sorted(headers[name].items())) for name in ("report", "sequence"))
    if not reports:
        return sheet, typed
    if len(sheet.rows) * len(reports) > MAX_TRIALS:
        raise UrnboxError(TOO_MANY)
    spent, rows = list(reports.values()), np.repeat(np.arange(len(sheet.rows)), len(reports))
    if colours and "sequence" not in sheet:
        sheet.cells["sequence"] = _joined(sheet, colours)
        sheet.origins["sequence"] = Origin.of(sheet.places, " to ".join(_ends(colours)))
        spent += colours.values()
    if "trial" not in sheet:
        number = sheet.cells.groupby([sheet.places["file"], sheet.text("participant")]).cumcount() + 1
        sheet.put("trial", number.astype("str").array)
    long = sheet.take(rows)
    long.cells = long.cells.drop(columns=spent).assign(
        draws=np.tile(list(map(str, reports)), len(sheet.rows)),
        report=pd.array(sheet.cells[list(reports.values())].to_numpy().ravel(), dtype="str"),
    )
    origin = Origin.of(long.places, np.tile(np.array([*reports.values()], object), len(sheet.rows)))
    long.origins |= {"draws": origin, "report": origin}
    first, last = _ends(reports)
    sheet.note(
        f"read as a wide table, with reports from {first!r} (after {counted(min(reports), 'bead')}) "
        f"to {last!r}."
    )
    return long, typed | ({"report"} if typed.intersection(reports.values()) else set())


def _ends(headers: dict[int, str]) -> tuple[str, str]:
    return headers[min(headers)], headers[max(headers)]


def _joined(sheet: Sheet, colours: dict[int, str]) -> pd.Series:
    """Join a column for each bead's colour into a sequence. Only its last beads may be empty."""
    if list(colours) != list(range(1, len(colours) + 1)):
        raise UrnboxError(f"The columns {listing(colours.values())} must be numbered from 1, with no gap.")
    blank = pd.DataFrame({header: sheet.blank(header) for header in colours.values()})
    for header, following in zip(blank, blank.columns[1:], strict=False):
        sheet.flag(blank[header] & ~blank[following], header, "Give every bead: R, B, or N if uninformative.")
    return sheet.cells[list(blank)].mask(blank, "").agg(" ".join, axis=1).str.strip().astype("str")
