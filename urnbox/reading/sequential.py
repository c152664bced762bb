"""Check the trials of the box and beads tasks."""

import numpy as np
import pandas as pd

from urnbox.reading.cells import per_value, to_number
from urnbox.reading.codes import colours
from urnbox.reading.options import MAX_BOXES, ReadOptions
from urnbox.reading.sheet import Sheet
from urnbox.study import PAYOFFS

_YES_NO = {"true": 1, "yes": 1, "y": 1, "limited": 1, "false": 0, "no": 0, "n": 0, "unlimited": 0}


def sequential_trials(
    sheet: Sheet, options: ReadOptions, responses: bool, task: str
) -> tuple[pd.DataFrame, pd.Series]:
    """The task's columns, and for each row the reason to leave it out, or none."""
    size = "n_boxes" if task == "box" else "max_draws"
    trials = pd.DataFrame(index=sheet.cells.index)
    if task == "beads":
        ratio = trials["ratio"] = sheet.probability("ratio", options.percent)
        problem = "The ratio is the share of a jar's main colour. Give one above 0.5 and below 1."
        sheet.flag((ratio <= 0.5) | (ratio == 1), "ratio", problem)
    n = trials[size] = _size(sheet, size, options.n_boxes)
    trials["limited"], trials["stop_after"] = _limits(sheet, n, size)
    sequence = trials["sequence"] = colours(sheet, "sequence", options)
    sheet.flag(sequence.str.len() > n, "sequence", f"The sequence is longer than {size}. Check both.")

    reason = pd.Series("", index=trials.index, dtype="str")
    if responses or ("sequence" in sheet and "choice" in sheet and not sheet.blank("draws").all()):
        for column in ("sequence", "draws", "choice"):
            sheet.require(column, "" if column != "sequence" else ", or join a design with --design")
        trials["draws"] = sheet.whole("draws", 0, MAX_BOXES, optional=True)
        trials["choice"] = colours(sheet, "choice", options)
        reason = reason.mask(_check_responses(sheet, trials, size), "no answer and no opening")
    elif not sheet.blank("draws").all():
        sheet.note("its draws were not read, since responses need a sequence and a choice as well.")
    trials["truth"] = colours(sheet, "truth", options)
    if task == "box":
        trials["n_majority"] = sheet.whole("n_majority", 1, MAX_BOXES, optional=True)
        _check_board(sheet, trials)
    return trials.join(_payoffs(sheet)), reason


def _size(sheet: Sheet, column: str, given: int | None) -> pd.Series:
    if given is not None and column not in sheet:
        sheet.put(column, str(given))
    sheet.require(column, ", or give the number with --n-boxes")
    n = sheet.whole(column, 2, MAX_BOXES, optional=given is not None)
    if given is not None:
        sheet.flag(n.notna() & (n != given), column, f"--n-boxes says {given}. Leave out one of the two.")
        n = n.mask(sheet.blank(column), given)
    if column == "n_boxes":
        most = sheet.number("max_draws", optional=True)
        problem = (
            "In the box task every box can be opened, so max_draws must equal n_boxes. Beads need a ratio."
        )
        sheet.flag((most - n).abs() > 0, "max_draws", problem)
    return n


def _limits(sheet: Sheet, n: pd.Series, size: str) -> tuple[pd.Series, pd.Series]:
    stop_after = sheet.whole("stop_after", 1, MAX_BOXES, optional=True)
    problem = f"The task stops after 1 to {size} − 1 draws. Leave stop_after empty in unlimited trials."
    sheet.flag(stop_after >= n, "stop_after", problem)
    if "limited" in sheet:
        text = sheet.text("limited")
        limited = to_number(text).fillna(per_value(text, lambda values: values.str.lower().map(_YES_NO)))
        sheet.flag(~limited.isin([0, 1]), "limited", "Give 1 for a limited trial and 0 for an unlimited one.")
    else:
        named = per_value(sheet.text("condition"), lambda values: values.str.lower().map(_YES_NO))
        named = named.where(sheet.text("condition").str.lower().str.endswith("limited"))
        limited = named.fillna(stop_after.notna().astype(float))
        if limited.any():
            sheet.note(
                "there is no column 'limited', so trials with a stop_after, or in a condition named "
                "'limited', were read as limited."
            )
    problem = "An unlimited trial is never stopped. Empty this cell, or set limited to 1."
    sheet.flag((limited == 0) & stop_after.notna(), "stop_after", problem)
    return limited, stop_after


def _check_responses(sheet: Sheet, trials: pd.DataFrame, size: str) -> pd.Series:
    """Returns which trials hold no decision at all."""
    n, draws, stop_after = trials[size], trials["draws"], trials["stop_after"]
    limited, unanswered = trials["limited"] == 1, trials["choice"] == ""
    no_draws = sheet.blank("draws")
    things = "boxes" if size == "n_boxes" else "beads"
    for bad, problem in (
        (no_draws & ~unanswered, "A trial with a choice needs its number of draws. Fill it in."),
        (draws > n, f"There are more draws than {things}. Check draws and {size}."),
        (draws > stop_after, "The trial runs past stop_after, where the task stops it. Check both."),
        (limited & (draws == n), f"A limited trial stops after {size} − 1 draws at most. Check limited."),
        (
            (draws > trials["sequence"].str.len()) & ("sequence" in sheet),
            "There are more draws than the sequence holds. Give the colour of every draw.",
        ),
    ):
        sheet.flag(bad, "draws", problem)
    stopped = limited & (draws >= 1) & (stop_after.isna() | (draws == stop_after))
    unasked = 0 if size == "n_boxes" else 1
    return unanswered & ~stopped & (no_draws | (draws <= unasked))


def _check_board(sheet: Sheet, trials: pd.DataFrame) -> None:
    n, majority, truth = trials["n_boxes"], trials["n_majority"], trials["truth"]
    red = per_value(trials["sequence"], lambda values: values.str.count("R"))
    blue = trials["sequence"].str.len() - red
    tie = (red == blue) & (red + blue == n)
    sheet.flag(tie, "sequence", "This full board is a tie, which the task never has. Check it and n_boxes.")
    against = blue.where(truth == "R", red.where(truth == "B"))
    problem = "The sequence has too many of the other colour for this to be the majority. Check both."
    sheet.flag((2 * against >= n) & ~tie, "truth", problem)
    problem = "A majority is more than half of n_boxes, and at most all. Check both."
    sheet.flag((2 * majority <= n) | (majority > n), "n_majority", problem)
    minority = against.where(2 * against < n, np.minimum(red, blue))
    impossible = (red + blue - minority > majority) | (minority > n - majority)
    sheet.flag(impossible & ~tie, "n_majority", "No board with this majority gives the sequence. Check both.")


def _payoffs(sheet: Sheet) -> pd.DataFrame:
    payoffs = pd.DataFrame({name: sheet.number(name, optional=True) for name in PAYOFFS})
    stated = payoffs.notna().any(axis=1)
    for name in PAYOFFS if stated.any() else ():
        sheet.require(name, " (payoffs need reward_correct, reward_error and cost_per_draw)")
        sheet.flag(
            stated & sheet.blank(name), name, "Give all three payoffs in a row, or none. 0 is a value."
        )
    problem = "A right answer must pay more than a wrong one. Write a penalty as a negative reward_error."
    sheet.flag(payoffs["reward_correct"] <= payoffs["reward_error"], "reward_correct", problem)
    sheet.flag(payoffs["cost_per_draw"] < 0, "cost_per_draw", "Write a cost as a positive number, or 0.")
    return payoffs
