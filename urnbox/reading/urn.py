"""Check the trials of the urn-ball task."""

import numpy as np
import pandas as pd

from urnbox.reading.codes import urn_choices
from urnbox.reading.options import MAX_BALLS, ReadOptions
from urnbox.reading.sheet import Sheet

RULED_OUT = "one urn is ruled out, so the log-odds are infinite"


def urn_design(sheet: Sheet, options: ReadOptions) -> tuple[pd.DataFrame, pd.Series]:
    """The priors, urns and samples, and the rows in which those rule out an urn."""
    for column in ("prior", "p_h1", "p_h2", "n_balls", "n_blue"):
        sheet.require(column)
    trials = pd.DataFrame(
        {name: sheet.probability(name, options.percent) for name in ("prior", "p_h1", "p_h2")}
    )
    trials["n_balls"] = sheet.whole("n_balls", 0, MAX_BALLS)
    trials["n_blue"] = sheet.whole("n_blue", 0, MAX_BALLS)
    blue, other = trials["n_blue"], trials["n_balls"] - trials["n_blue"]
    sheet.flag(other < 0, "n_blue", "There are more blue balls than balls. Check n_blue and n_balls.")

    def cannot_give(p_blue: pd.Series) -> pd.Series:
        return ((p_blue == 0) & (blue > 0)) | ((p_blue == 1) & (other > 0))

    not_h1 = cannot_give(trials["p_h1"]) | (trials["prior"] == 0)
    not_h2 = cannot_give(trials["p_h2"]) | (trials["prior"] == 1)
    sheet.flag(
        not_h1 & not_h2, "n_blue", "This sample is impossible under both urns. Check prior, p_h1 and p_h2."
    )
    return trials, not_h1 | not_h2


def urn_trials(sheet: Sheet, options: ReadOptions, responses: bool) -> tuple[pd.DataFrame, pd.Series]:
    """The task's columns, and for each row the reason to leave it out, or none."""
    trials, ruled_out = urn_design(sheet, options)
    if responses:
        sheet.require("choice", " (for probability reports, use --column report=...)")
    unanswered = pd.Series(False, index=trials.index)
    if responses or not sheet.blank("choice").all():
        trials["choice"] = urn_choices(sheet, options)
        unanswered = trials["choice"].isna()
    return trials, pd.Series(np.select([unanswered, ruled_out], ["no choice", RULED_OUT], ""), dtype="str")
