"""Gather the reports along a sequence of beads, with each bead's ratio and the prior that she starts from."""

import numpy as np
import pandas as pd

from urnbox.models.errors import UrnboxError
from urnbox.models.limits import MAX_BOXES
from urnbox.models.responses.reports import inside
from urnbox.models.tasks.beads_reports import newest_beads, spell_reports
from urnbox.models.tasks.columns import BEADS, BY_STEP, RATIOS, by_step
from urnbox.models.tasks.reports import DECIMALS
from urnbox.output.words import counted
from urnbox.reading.draws import Trials
from urnbox.reading.reports import query_meaning, read_reports
from urnbox.reading.sheet import NEEDS_A_VALUE

_SAME, _FAR = 0.011, 0.1001
"""A first report repeats the prior if it is this near, as 0 is to 0.01, and is far from it beyond this."""
_FEWEST_PEOPLE, _MOST_STATED_PRIORS = 5, 12
_BY_STEP_TEXT = r"nan(?: nan| 0\.\d+)+|0\.\d+(?: nan| 0\.\d+)*"


def ratios(trials: Trials) -> None:
    """A ratio that changes from bead to bead is needed for each informative one. It is kept only by step."""
    sheet, table = trials.sheet, trials.table
    informative = newest_beads(table[["sequence"]].fillna("")) != 0
    for name in RATIOS:
        if name + BY_STEP in sheet:  # As urnbox writes it.
            text = sheet.text(name + BY_STEP)
            table[name + BY_STEP] = text.where(text.str.fullmatch(_BY_STEP_TEXT))
        values = by_step(table, name, informative.shape[1])
        lacking = (np.isnan(values) & informative).any(axis=1)
        if name + BY_STEP in table:
            problem = (
                f"The {name} changes from bead to bead, and a bead of this trial has none. Give each bead a "
                f"row with its {name}, even if it has no report."
            )
            sheet.flag(lacking & (name == "ratio" or ~np.isnan(values).all(axis=1)), name, problem)
            used = pd.DataFrame(np.where(informative, values, np.nan))
            table[name] = used.max(axis=1).where(used.nunique(axis=1) == 1)
            if (table[name].notna() | ~informative.any(axis=1)).all():
                table[name] = table[name].fillna(pd.DataFrame(values).max(axis=1))
                del table[name + BY_STEP]
        elif name == "ratio":
            sheet.flag(sheet.blank(name), name, NEEDS_A_VALUE)
            sheet.flag(table[name] == 0.5, name, BEADS.by_name[name].advice)


def reports_by_step(trials: Trials) -> None:
    """Gather each trial's reports, or, in a design, the steps at which they are asked for."""
    (sheet, trial, step, total), table = trials.draws, trials.table
    report, beads = read_reports(trials), table["sequence"].fillna("").str.len()
    trials.sheet.flag(beads > MAX_BOXES, "sequence", f"This is past urnbox's limit of {MAX_BOXES} beads.")
    if total is None:
        _settle_priors(trials, pd.Series(np.nan, table.index))
        return
    size, given = trial.map(beads), report.notna() | (not trials.answered)
    problem = "This report comes after more beads than the sequence holds. Count the draws from 0."
    sheet.flag(given & (step > size) & (size > 0), "draws", problem)
    given &= step <= size
    problem = (
        "This trial already has a report at this bead. Delete one, or give each trial its own number in the "
        "column 'trial'."
    )
    again = given & pd.DataFrame({"trial": trial, "step": step, "given": given}).duplicated()
    sheet.flag(again, "draws" if "draws" in sheet else "report", problem)
    values = np.full((len(table), beads.max() + 1), np.nan)
    values[trial[given], step[given]] = report[given]
    first_report = pd.Series(values[:, 0])
    lean = (first_report - table["prior"].fillna(0.5)) * table["sequence"].str[:1].map({"R": 1, "B": -1})
    if "scale_points" not in sheet and not (given & (step == size)).any() and lean.mean() > 0.05:
        raise UrnboxError(
            "Reports at draw 0 already follow the first bead, and none comes after the last. Draw 0 is the "
            "moment before any bead: count the beads from 1."
        )
    own_prior = _settle_priors(trials, first_report)
    usable = (given & (step >= trial.map(own_prior.notna()))).groupby(trial).any()
    trials.leave_out(~usable, "no report")
    if not trials.answered:
        table["report_at"] = step[given].astype("str").groupby(trial).agg(" ".join)
        return
    values[:, 0] = own_prior.fillna(first_report)
    table["reports"] = spell_reports(values, beads.to_numpy())
    if skipped := int((sheet.blank("report") & (step <= size) & trial.map(usable)).sum()):
        sheet.note(f"{counted(skipped, 'missing report')} skipped. The beads still count.")
    query_meaning(trials, report, ("R", "B"))
    _query_scatter(trials, first_report)


def _repeats_first_report(trials: Trials, first_report: pd.Series) -> pd.Series:
    """Tell which trials are in a condition whose priors vary, and are people's first reports."""
    sheet, prior = trials.sheet, trials.table["prior"]
    gap, condition = (first_report - prior).abs(), sheet.text("condition")
    share = (gap < _SAME).astype(float).where(gap.notna()).groupby(condition).transform("mean")
    kinds = prior.groupby(condition).transform("nunique")
    is_own = ((share == 1) & (kinds > 1)) | ((share > 0.9) & (kinds > _MOST_STATED_PRIORS))
    problem = (
        "The priors are people's first reports, but this one differs from hers. Correct one, or say with "
        "--own-prior or --no-own-prior whether her belief starts from her report."
    )
    sheet.flag(is_own & (gap >= _SAME), "prior", problem)
    return is_own


def _settle_priors(trials: Trials, first_report: pd.Series) -> pd.Series:
    """Complete ``prior`` and ``own_prior``. Give her own prior as a report, in the trials that have one."""
    sheet, table = trials.sheet, trials.table
    is_own = table["own_prior"].eq(1) if "own_prior" in table else _repeats_first_report(trials, first_report)
    problem = "Give a prior above 0 and below 1. If it is her own, which may be 0 or 1, use --own-prior."
    sheet.flag(~is_own & table["prior"].isin([0, 1]), "prior", problem)
    top, stated = table["scale_points"] - 1, table["prior"].fillna(0.5)
    given = table["prior"] if trials.answered else stated
    own = first_report.fillna((given * top).round() / top).where(is_own)
    trials.leave_out(is_own & own.isna(), "no prior of her own")
    table["prior"] = inside((own * top).round(), top).round(2 * DECIMALS).fillna(stated)
    if is_own.any() or "own_prior" in table:
        table["own_prior"] = is_own.astype("int64")
    return own


def _query_scatter(trials: Trials, first_report: pd.Series) -> None:
    """Stop where most people start far from the stated prior. A table that urnbox wrote is taken as it is."""
    sheet, table = trials.sheet, trials.table
    if "own_prior" in table or "scale_points" in sheet or sheet.findings:
        return
    gap = (first_report - table["prior"]).abs().dropna()
    share = (gap > np.maximum(_FAR, 1.001 / (table["scale_points"][gap.index] - 1))).mean()
    if share > 0.5 and sheet.text("participant")[gap.index].nunique() >= _FEWEST_PEOPLE:
        raise UrnboxError(
            f"{share:.0%} of the reports before any bead are far from the prior. If they are people's own "
            "priors, from which their beliefs start, use --own-prior. If everyone was told the prior (0.5 "
            "without a column 'prior'), use --no-own-prior."
        )
