"""Boxes and beads of the same people, from two sources or from one with a column ``task``."""

import numpy as np
import pandas as pd

from urnbox.reading.options import ReadOptions
from urnbox.reading.sequential import sequential_trials
from urnbox.reading.sheet import Sheet

BOTH = "box and beads"
_TASKS = ("box", "beads")


def holds_both(sheet: Sheet) -> bool:
    """Whether the column ``task`` names both tasks, and the sheet has the columns of both."""
    return "ratio" in sheet and "n_boxes" in sheet and set(_TASKS) <= set(sheet.text("task").unique())


def trials_of_both(sheet: Sheet, options: ReadOptions, responses: bool) -> tuple[pd.DataFrame, pd.Series]:
    """Check each task's rows as its own source would be, and put them back in order."""
    task = sheet.text("task")
    sheet.flag(~task.isin(_TASKS), "task", "In a table of both tasks, give 'box' or 'beads'.")
    trials, reasons = [], []
    for name in _TASKS:
        rows = np.flatnonzero(task == name)
        checked, reason = sequential_trials(sheet.take(rows), options, responses, name)
        trials.append(checked.set_axis(task.index[rows]))
        reasons.append(reason.set_axis(task.index[rows]))
    return pd.concat(trials).reindex(task.index), pd.concat(reasons).reindex(task.index)


def label_tasks(trials: pd.DataFrame, others: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Give each trial its ``max_draws``, its ``task``, and a condition that the other task does not share."""
    task = trials["ratio"].isna().map({True: "box", False: "beads"}).astype("str")
    others = others.drop(columns=list(trials), errors="ignore")
    if "task" in others and (others["task"].fillna(task) != task).any():
        others = others.rename(columns={"task": "task_in_file"})
    condition = others["condition"].fillna(task) if "condition" in others else task
    shared = task.groupby(condition).transform("nunique") > 1
    return (
        trials.assign(max_draws=trials["max_draws"].fillna(trials["n_boxes"])).sort_index(axis=1),
        others.assign(task=task, condition=condition.mask(shared, condition + "/" + task)),
    )
