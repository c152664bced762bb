"""Check the trials of the urn task with probability reports."""

import numpy as np
import pandas as pd

from urnbox.models.tasks.urn import evidence
from urnbox.reading.options import ReadOptions
from urnbox.reading.reports import flag_reversal, read_reports
from urnbox.reading.sheet import Sheet
from urnbox.reading.urn import RULED_OUT, urn_design


def urn_report_trials(sheet: Sheet, options: ReadOptions, responses: bool) -> tuple[pd.DataFrame, pd.Series]:
    """The task's columns, and for each row the reason to leave it out, or none."""
    trials, ruled_out = urn_design(sheet, options)
    report, trials["scale_points"] = read_reports(sheet, options, responses)
    unanswered = pd.Series(False, index=trials.index)
    if responses or report.notna().any():
        trials["report"], unanswered = report, report.isna()
        sample = evidence(*(trials[name].to_numpy() for name in ("p_h1", "p_h2", "n_balls", "n_blue")))
        flag_reversal(sheet, report, pd.Series(sample).mask(ruled_out), ("H1", "H2"))
    return trials, pd.Series(np.select([unanswered, ruled_out], ["no report", RULED_OUT], ""), dtype="str")
