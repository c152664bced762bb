"""Find what multiplies trials or draws by mistake: rows pasted twice, a restart, a counter named count."""

from collections import Counter

import numpy as np
import pandas as pd

from urnbox.models.errors import UrnboxError
from urnbox.reading.cells import to_number
from urnbox.reading.draws import Trials, trial_numbers
from urnbox.reading.names import DRAWN, key
from urnbox.reading.options import MAX_TRIALS, ReadOptions
from urnbox.reading.sheet import Sheet, listing

_MOST_COPIES = 5
_FEW = 0.2
"""A trial has a fixed sequence if at most this share of people saw another."""


def counts(sheet: Sheet, options: ReadOptions) -> pd.Series | int:
    """The number of trials that each row stands for."""
    if "count" not in sheet:
        return 1
    count, header = sheet.whole("count", 0, MAX_TRIALS), sheet.origins["count"].headers[0]
    sheet.flag(sheet.blank("count"), "count", "Give the number of trials that this row stands for.")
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


def find_repeats(trials: Trials) -> None:
    """Stop at draws that pass for trials, and name those whose trials are one block, given several times."""
    sheet, who = trials.sheet, trials.sheet.text("participant")
    if "participant" not in sheet or not trials.answered:
        return
    if "trial" in sheet and "draws" in trials.table and len(who) > 2:
        goes_on = (trial_numbers(sheet).diff() == 0) & (to_number(sheet.text("draws")).diff() == 1)
        if goes_on.mean() > 0.5:
            raise UrnboxError(
                "Within a trial, 'draws' goes up by one from row to row, so rows seem to be single draws. "
                "Name the response that asks for one with --code draw=..., or give their reports' --scale."
            )
    kind = pd.util.hash_pandas_object(sheet.cells.join(trials.table.filter(["reports"])), index=False)
    suspects = np.flatnonzero(kind.duplicated(keep=False).groupby(who).transform("all"))
    copies = {}
    for name, own in who.iloc[suspects].groupby(who, sort=False).indices.items():
        kinds, rows = kind.to_numpy()[suspects[own]], sheet.places["row"].to_numpy()[suspects[own]]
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


def compare_sequences(trials: Trials) -> None:
    """Where only the order of the rows gives the colours, find trials that differ from everyone else's."""
    sheet, rows = trials.sheet, trials.draws.sheet
    if DRAWN not in rows or "draws" in rows or "sequence" in rows or "sequence" not in trials.table:
        return
    kinds = pd.util.hash_pandas_object(rows.cells, index=False).to_numpy()
    by_trial = np.split(kinds, np.flatnonzero(np.diff(trials.draws.trial)) + 1)
    problem = "Each row of this trial is there twice. Delete the copies, or number the draws in 'draws'."
    sheet.flag(np.array([_is_doubled(own.tolist()) for own in by_trial]), "trial", problem)
    may_stop, sequences = "choice" in trials.layout, trials.table["sequence"].dropna()
    named = []
    for _, seen in sequences.groupby([sheet.text(name) for name in ("condition", "session", "trial")]):
        usual = _usual(Counter(seen), may_stop)
        odd = seen[[not usual.startswith(text) for text in seen]]
        if len(odd) <= max(1, _FEW * len(seen)):
            for row, text in odd.items():
                cuts = [k for k in range(1, len(text)) if usual.startswith(text[:k])]
                if any(text[k:] == usual for k in cuts) and not may_stop and len(seen) > 3:
                    problem = (
                        f"This trial shows {text}, where the others show {usual}, as after a restart or a "
                        "paste. Delete the extra rows. If it is right, number each row's draw in a column "
                        "'draws'."
                    )
                    sheet.flag(sheet.cells.index == row, "trial", problem)
                elif len(seen) > 3 or any(usual.startswith(text[k:]) for k in cuts):
                    place = f"{sheet.text('participant')[row]}'s trial {sheet.text('trial')[row]}"
                    named.append(f"{place} ({text}, not {usual})")
    if named:
        sheet.note(f"some trials differ from everyone else's, as after a restart: {listing(named, 5)}.")


def _is_doubled(rows: list[int]) -> bool:
    half = len(rows) // 2
    return len(set(rows)) > 2 and (rows[:half] == rows[half:] or rows[::2] == rows[1::2])


def _usual(seen: Counter[str], may_stop: bool) -> str:
    """The sequence that most people saw, or the start of it if they may stop. Ties go to the shorter."""

    def support(text: str) -> tuple[int, int]:
        return sum(seen[text[:k]] for k in range(0 if may_stop else len(text), len(text) + 1)), -len(text)

    return max(seen, key=support)
