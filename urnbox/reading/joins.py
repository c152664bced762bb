"""Add the columns of a design or of a participants table to the trials."""

import numpy as np
import pandas as pd

from urnbox.models.errors import UrnboxError
from urnbox.reading.cells import folded, is_missing
from urnbox.reading.names import LABELS
from urnbox.reading.sheet import Sheet, listing

JOINED_BY = {"design": "trial", "participants": "participant"}


def join(sheet: Sheet, other: Sheet, role: str) -> None:
    """Give each row of `sheet` the columns of its row in `other`. ``places[role]`` marks those with none.

    A column that both tables have must agree.
    """
    on = JOINED_BY[role]
    sheet.require(on, f", to join it to {other.source}", stop=True)
    other.require(on, f", in {other.source}", stop=True)
    keys = _key_columns(sheet, other, on)
    index = _keys(other, keys)
    problem = f"This {on} already has a row above. Keep one of them, or pick them with --where."
    other.flag(index.duplicated(), on, problem)
    first = np.flatnonzero(~index.duplicated())
    found = index[first].get_indexer(_keys(sheet, keys))
    sheet.places[role] = found < 0
    sheet.categories, sheet.codes = other.categories | sheet.categories, other.codes | sheet.codes
    for column in other.cells.columns.drop(keys):
        ours = sheet.text(column)
        theirs = other.cells[column].take(first[found]).reset_index(drop=True).mask(found < 0, "")
        agree = is_missing(ours) | is_missing(theirs) | (folded(ours) == folded(theirs))
        if column == "sequence":
            # Responses often record only the boxes that were opened, and the design the whole board.
            agree |= np.strings.startswith(theirs.str.lower().to_numpy(str), ours.str.lower().to_numpy(str))
        sheet.flag(~agree, column, f"{other.source} gives another value. Correct one, or drop one column.")
        if column not in sheet:
            sheet.origins[column], sheet.joined[column] = other.origins[column].take(first[found]), role
        sheet.cells[column] = theirs.where(agree & (~is_missing(theirs) | (ours == "")), ours)


def refuse_strays(sheet: Sheet, other: Sheet, role: str) -> None:
    """Stop at the rows that `join` could not match."""
    if role in sheet.places and sheet.places[role].any():
        strays = sheet.cells.loc[sheet.places[role], _key_columns(sheet, other, JOINED_BY[role])]
        named = listing(map("/".join, strays.drop_duplicates().to_numpy()), 30)
        remedy = " Or go on without them, with --exclude." if role == "participants" else ""
        raise UrnboxError(
            f"{other.source} has no row for {'/'.join(strays)} {named}. "
            f"Add them there, or spell them alike in both (007 and 7 are two participants).{remedy}"
        )


def _key_columns(sheet: Sheet, other: Sheet, on: str) -> list[str]:
    """Where `on` alone does not pick one row, the participant, condition and session are matched too."""
    own = [n for n in (*LABELS, "trial") if n in sheet and JOINED_BY.get(sheet.joined.get(n, "")) != on]
    return [on, *(name for name in own if name != on and name in other and _keys(other, [on]).has_duplicates)]


def _keys(sheet: Sheet, keys: list[str]) -> pd.MultiIndex:
    return pd.MultiIndex.from_arrays(
        [sheet.cells[name] if name in LABELS else folded(sheet.cells[name]) for name in keys]
    )
