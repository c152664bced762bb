"""Find what would multiply a study's trials by mistake: a block pasted twice, or a counter named count."""

import numpy as np
import pandas as pd

from urnbox.reading.names import key
from urnbox.reading.options import MAX_TRIALS, ReadOptions
from urnbox.reading.sheet import Sheet, listing

_MOST_COPIES = 5


def counts(sheet: Sheet, options: ReadOptions) -> pd.Series | int:
    """The number of trials that each row stands for."""
    if "count" not in sheet:
        return 1
    count, header = sheet.whole("count", 0, MAX_TRIALS), sheet.origins["count"].headers[0]
    rises = count.diff() == 1
    is_counter = rises.sum() >= 3 and rises.mean() >= 0.5 and count[~rises].isin([0, 1]).all()
    if is_counter and not any(key(ours) == "count" for ours, _ in options.column_pairs):
        sheet.flag(
            rises & (rises.cumsum() == 1),
            "count",
            f"This column goes up by one from row to row. If it numbers the trials, use --column "
            f"trial={header}. If it is how many trials each row stands for, use --column count={header}.",
        )
    elif (count != 1).any():
        sheet.note(
            f"{header!r} is how many trials each row stands for: {count.sum():,.0f} in all, "
            f"from {len(count):,} in the file."
        )
    return count


def note_copies(sheet: Sheet) -> None:
    """Name the participants whose rows are one block, given several times."""
    kind = pd.util.hash_pandas_object(sheet.cells, index=False)
    who = sheet.text("participant")
    suspects = np.flatnonzero(kind.duplicated(keep=False).groupby(who).transform("all"))
    copies = {}
    for name, own in who.iloc[suspects].groupby(who, sort=False).indices.items():
        kinds, rows = kind.to_numpy()[suspects[own]], sheet.rows[suspects[own]]
        for size in (len(own) // n for n in range(_MOST_COPIES, 1, -1) if len(own) % n == 0):
            # A few like trials in a row are common, and no sign of pasting.
            is_block = rows[size] > rows[size - 1] + 1 or len(set(kinds)) > 2
            if is_block and (kinds[size:] == kinds[:-size]).all():
                copies[name] = suspects[own][size:]
                break
    if copies:
        rows = np.unique(np.concatenate(list(copies.values())))
        sheet.note(
            f"the rows of participant {listing(sorted(copies))} are repeated exactly, in "
            f"{sheet.name_rows(rows)}. They count as further trials: if they were pasted twice, delete them."
        )
