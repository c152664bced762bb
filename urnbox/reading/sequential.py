"""Check the trials of the box and beads tasks."""

import numpy as np
import pandas as pd

from urnbox.models.tasks.columns import PAYOFFS
from urnbox.models.tasks.payoffs import ALWAYS, IF_CORRECT, PAYS_TO_ERR, WHICH_COST, pays_to_err, total_cost
from urnbox.reading.cells import per_value, to_number
from urnbox.reading.codes import colours, holds_colours
from urnbox.reading.names import KNOWN, key
from urnbox.reading.options import MAX_BOXES, ReadOptions
from urnbox.reading.sheet import Sheet
from urnbox.reading.study import COLOUR_UNKNOWN
from urnbox.words import counted

_YES_NO = {"true": 1, "yes": 1, "y": 1, "limited": 1, "false": 0, "no": 0, "n": 0, "unlimited": 0}
_NAMES_FOR_CHOICE = ("response", "answer", "decision", "chosen", "choices")


def sequential_trials(
    sheet: Sheet, options: ReadOptions, responses: bool, task: str
) -> tuple[pd.DataFrame, pd.Series]:
    """The task's columns, and for each row the reason to leave it out, or none."""
    size = "n_boxes" if task == "box" else "max_draws"
    trials = jars(sheet, options) if task == "beads" else pd.DataFrame(index=sheet.cells.index)
    foreign = "ratio_blue" if task == "box" else "told_majority"
    sheet.flag(
        ~sheet.blank(foreign), foreign, f"The {task} task has no {foreign}. Empty or rename the column."
    )
    n = trials[size] = _size(sheet, size, options.n_boxes)
    trials["limited"], trials["stop_after"] = _limits(sheet, n, size)
    sequence = trials["sequence"] = colours(sheet, "sequence", options)
    sheet.flag(sequence.str.len() > n, "sequence", f"The sequence is longer than {size}. Check both.")

    reason = pd.Series("", index=trials.index, dtype="str")
    if responses or ("sequence" in sheet and not sheet.blank("draws").all()):
        for column in ("sequence", "draws"):
            sheet.require(column, "" if column != "sequence" else ", or join a design with --design")
        trials["draws"] = sheet.whole("draws", 0, MAX_BOXES, optional=True)
        trials["choice"] = _choices(sheet, trials, options)
        reason = reason.mask(_check_responses(sheet, trials, size), "no answer and no opening")
    elif not sheet.blank("draws").all():
        sheet.note("its draws were not read, since responses need a sequence as well.")
    trials["truth"] = colours(sheet, "truth", options)
    if task == "box":
        trials["n_majority"] = sheet.whole("n_majority", 1, MAX_BOXES, optional=True)
        _check_board(sheet, trials)
        if "told_majority" in sheet:
            trials["told_majority"] = _told_majority(sheet, trials)
    return trials.join(_payoffs(sheet, options, task, n)), reason


def jars(sheet: Sheet, options: ReadOptions) -> pd.DataFrame:
    ratio = sheet.probability("ratio", options.percent)
    problem = "The ratio is the share of a jar's main colour. Give one above 0.5 and below 1."
    sheet.flag((ratio <= 0.5) | (ratio == 1), "ratio", problem)
    table = pd.DataFrame({"ratio": ratio})
    if "ratio_blue" in sheet:
        blue = table["ratio_blue"] = sheet.probability("ratio_blue", options.percent, optional=True)
        problem = "This is the share of blue in the blue jar. Give one below 1 and above that in the red jar."
        sheet.flag((blue + ratio <= 1) | (blue == 1), "ratio_blue", problem)
    if "prior" in sheet:
        prior = table["prior"] = sheet.probability("prior", options.percent, optional=True)
        problem = "The prior is the chance of the red jar before any draw. Give one above 0 and below 1."
        sheet.flag(prior.isin([0, 1]), "prior", problem)
    return table


def _size(sheet: Sheet, column: str, given: int | None) -> pd.Series:
    if given is not None and column not in sheet:
        sheet.put(column, str(given))
    for_reports = " (for probability reports, use --column report=... instead)" * (column == "max_draws")
    sheet.require(column, f", or give the number with --n-boxes{for_reports}")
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


def _choices(sheet: Sheet, trials: pd.DataFrame, options: ReadOptions) -> pd.Series:
    """A source with no choice at all recorded only the draws: she decided, unless the task stopped her."""
    choice = colours(sheet, "choice", options)
    ended = trials["draws"].notna() & (trials["draws"] != trials["stop_after"])
    if "choice" not in sheet:
        _refuse_unnamed_choice(sheet, options)
    choice = choice.mask(ended & _never_recorded(sheet, choice), COLOUR_UNKNOWN)
    if unknown := int((choice == COLOUR_UNKNOWN).sum()):
        sheet.note(
            f"in {counted(unknown, 'row')} the colour chosen is not recorded. Each counts as a decision "
            "after its draws, for either colour, and has no accuracy."
        )
    stopped = (trials["limited"] == 1) & trials["stop_after"].isna()
    if (rows := (choice == "") & ended & ~stopped).any():
        sheet.note(
            f"draws without a choice count as no decision ({sheet.name_rows(rows)}). Where she decided "
            f"and the colour is unknown, write {COLOUR_UNKNOWN} as the choice."
        )
    return choice


def _never_recorded(sheet: Sheet, choice: pd.Series) -> pd.Series:
    """The rows of files without any choice. Among files with choices, one such person just never answered."""
    empty, file = choice == "", sheet.places["file"]
    several_people = sheet.text("participant").groupby(file).transform("nunique") > 1
    return empty.groupby(file).transform("all") & (several_people | empty.all())


def _refuse_unnamed_choice(sheet: Sheet, options: ReadOptions) -> None:
    for name in sheet.cells.columns.difference(KNOWN):
        if key(name) in _NAMES_FOR_CHOICE or holds_colours(sheet.cells[name], options):
            sheet.findings.add(
                sheet.source,
                f"There is no column 'choice'. If {name!r} is the colour chosen, use --column choice={name}. "
                "If the colour was not recorded, add an empty column 'choice'.",
                column="choice",
            )
            return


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


def _colour_counts(trials: pd.DataFrame) -> tuple[pd.Series, pd.Series, pd.Series]:
    """The numbers of red and blue in each sequence, and of the colour that ``truth`` says is the minority."""
    red = per_value(trials["sequence"], lambda values: values.str.count("R"))
    blue = trials["sequence"].str.len() - red
    return red, blue, blue.where(trials["truth"] == "R", red.where(trials["truth"] == "B"))


def _check_board(sheet: Sheet, trials: pd.DataFrame) -> None:
    n, (red, blue, against) = trials["n_boxes"], _colour_counts(trials)
    tie = (red == blue) & (red + blue == n)
    sheet.flag(tie, "sequence", "This full board is a tie, which the task never has. Check it and n_boxes.")
    problem = "The sequence has too many of the other colour for this to be the majority. Check both."
    sheet.flag((2 * against >= n) & ~tie, "truth", problem)
    _check_majority(sheet, trials, "n_majority", trials["n_majority"].mask(tie))


def _check_majority(sheet: Sheet, trials: pd.DataFrame, column: str, majority: pd.Series) -> None:
    n, (red, blue, against) = trials["n_boxes"], _colour_counts(trials)
    problem = "A majority is more than half of n_boxes, and at most all. Check both."
    sheet.flag((2 * majority <= n) | (majority > n), column, problem)
    minority = against.where(2 * against < n, np.minimum(red, blue))
    impossible = (red + blue - minority > majority) | (minority > n - majority)
    sheet.flag(impossible, column, "No board with this majority gives the sequence. Check both.")


def _told_majority(sheet: Sheet, trials: pd.DataFrame) -> pd.Series:
    told = sheet.whole("told_majority", 1, MAX_BOXES, optional=True)
    _check_majority(sheet, trials, "told_majority", told)
    problem = "The board's n_majority is not what she was told. Check both, or empty n_majority."
    sheet.flag((told - trials["n_majority"]).abs() > 0, "told_majority", problem)
    return told


def _payoffs(sheet: Sheet, options: ReadOptions, task: str, size: pd.Series) -> pd.DataFrame:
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
    growth = sheet.number("cost_growth", optional=True)
    sheet.flag(growth < 0, "cost_growth", "Give how much dearer each draw is than the last: 0 or more.")
    problem = "A growing cost needs reward_correct, reward_error and cost_per_draw too. Give them."
    sheet.flag((growth > 0) & ~stated, "cost_growth", problem)
    win, error, cost = (payoffs[name] for name in PAYOFFS)
    most_spent = total_cost(cost, growth.fillna(0), size, unasked=int(task == "beads"))
    charged = _cost_charged(sheet, options.cost_charged)
    sheet.flag((task == "beads") & (most_spent > 0) & (charged == ""), "cost_per_draw", WHICH_COST)
    sheet.flag(pays_to_err(win, error, most_spent, charged) & charged.notna(), "cost_per_draw", PAYS_TO_ERR)
    if "cost_growth" in sheet:
        payoffs["cost_growth"] = growth
    return payoffs.assign(cost_charged=charged) if "cost_charged" in sheet else payoffs


def _cost_charged(sheet: Sheet, given: str | None) -> pd.Series:
    """Empty where nothing says how the cost is charged, and missing where the cell cannot be read."""
    if given is not None and "cost_charged" not in sheet:
        sheet.put("cost_charged", given)
    words = {key(word): word for word in (ALWAYS, IF_CORRECT)}
    charged = per_value(sheet.text("cost_charged"), lambda values: values.map(key).map(words)).astype("str")
    charged = charged.mask(sheet.blank("cost_charged"), given or "")
    sheet.flag(charged.isna(), "cost_charged", WHICH_COST)
    if given is not None:
        sheet.flag(
            charged != given, "cost_charged", f"--cost-charged says {given}. Leave out one of the two."
        )
    return charged
