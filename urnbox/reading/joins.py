"""Add the columns of a design or of a participants table to the trials."""

import numpy as np
import pandas as pd

from urnbox.models.errors import UrnboxError
from urnbox.reading.cells import column_text, is_missing, to_number
from urnbox.reading.names import LABELS
from urnbox.reading.sheet import Sheet, listing


def join(sheet: Sheet, other: Sheet, on: str) -> pd.DataFrame:
    """Give each row of `sheet` the columns of its row in `other`. Returns the keys of those that have none.

    Where `on` alone does not pick one row, the participant, condition and session are matched too. A column
    that both tables have must agree.
    """
    if not all([sheet.require(on), other.require(on)]):
        raise UrnboxError(f"It cannot be joined to {other.source} until both have a column {on!r}.")
    keys = [on]
    if _keys(other, keys).has_duplicates:
        keys += [name for name in (*LABELS, "trial") if name != on and name in sheet and name in other]
    index = _keys(other, keys)
    if index.has_duplicates:
        other.flag(index.duplicated(), on, f"This {on} already has a row above. Keep one of them.")
    first = np.flatnonzero(~index.duplicated())
    found = index[first].get_indexer(_keys(sheet, keys))
    positions = first[found]
    for column in other.cells.columns.drop(keys):
        theirs = other.cells[column].take(positions).reset_index(drop=True).mask(found < 0, "")
        if column in other.categories:
            sheet.categories.setdefault(column, other.categories[column])
        if column in sheet:
            ours = sheet.cells[column]
            agree = is_missing(ours) | is_missing(theirs) | _same(ours, theirs, prefix=column == "sequence")
            sheet.flag(
                ~agree, column, f"{other.source} gives another value. Correct one, or drop one column."
            )
            sheet.cells[column] = theirs.mask(is_missing(theirs), ours)
        else:
            sheet.cells[column] = theirs
            sheet.origins[column] = other.origins[column].take(positions)
    return sheet.cells.loc[found < 0, keys]


def refuse_strays(strays: pd.DataFrame, other: Sheet) -> None:
    """Stop at the rows that `join` could not match."""
    if len(strays):
        named = listing(map("/".join, strays.drop_duplicates().to_numpy()), 30)
        remedy = " Or go on without them, with --exclude." if strays.columns[0] == "participant" else ""
        raise UrnboxError(
            f"{other.source} has no row for {'/'.join(strays)} {named}. "
            f"Add them there, or spell them alike in both (007 and 7 are two participants).{remedy}"
        )


def _keys(sheet: Sheet, keys: list[str]) -> pd.MultiIndex:
    return pd.MultiIndex.from_arrays(
        [sheet.cells[name] if name in LABELS else _folded(sheet.cells[name]) for name in keys]
    )


def _folded(text: pd.Series) -> pd.Series:
    """One spelling for 2, 02 and 2.0, and for upper and lower case."""
    numbers = to_number(text)
    return text.str.lower().mask(numbers.notna(), column_text(numbers))


def _same(ours: pd.Series, theirs: pd.Series, prefix: bool) -> np.ndarray:
    if prefix:
        # Responses often record only the boxes that were opened, and the design the whole board.
        return np.array([b.startswith(a) for a, b in zip(ours.str.lower(), theirs.str.lower(), strict=True)])
    return (_folded(ours) == _folded(theirs)).to_numpy()
