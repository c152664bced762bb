"""Read probability reports: their scale, the jar that they are about, and signs that either is mistaken."""

from dataclasses import replace

import pandas as pd

from urnbox.models.errors import UrnboxError
from urnbox.models.responses.reports import PERCENT
from urnbox.models.tasks.reports import DECIMALS
from urnbox.reading.cells import to_number
from urnbox.reading.codes import sides
from urnbox.reading.draws import Trials
from urnbox.reading.evidence import answers, follows_evidence
from urnbox.reading.options import REPORT_OF, Scale
from urnbox.reading.sheet import Findings, Sheet

_PROBABILITIES, _PERCENTAGES = Scale(0, 1, 0.01), Scale(0, 100, 1)
_MIXED = "The column mixes percentages with proportions. Write all reports in one way."
_OFF_A_POINT = 0.02
"""A report counts as on a point of a coarse scale within this share of a step."""
_NEARLY_ALL, _FEWEST_PEOPLE, _FEWEST_REPORTS = 0.8, 5, 10


def one_report(trials: Trials) -> None:
    report = read_reports(trials)
    if trials.answered:
        trials.table["report"] = report
        trials.leave_out(report.isna(), "no report")
        query_meaning(trials, report, ("H1", "H2"))


def read_reports(trials: Trials) -> pd.Series:
    """Give each row's probability of H1 or R, and put the number of the scale's points in the table."""
    sheet, options = trials.draws.sheet, trials.options
    if trials.answered:
        sheet.require("report", ". For choices leave out --scale; for a design add --no-responses", stop=True)
    stated = None if options.scale is None else Scale.parse(options.scale)
    if "scale_points" in sheet:  # Such a table holds probabilities, whatever their scale was.
        scale, points = _PROBABILITIES, sheet.whole("scale_points", 2, PERCENT)
        sheet.flag(sheet.blank("scale_points"), "scale_points", "Give the number of points on the scale.")
        if stated:
            problem = f"--scale has {stated.points} points. Leave out one of the two."
            sheet.flag(points != stated.points, "scale_points", problem)
    else:
        in_percent = options.percent or sheet.is_in_percent("report")
        scale = stated or (_PERCENTAGES if in_percent else _PROBABILITIES)
        points = pd.Series(float(scale.points), sheet.cells.index)
    trials.table["scale_points"] = points.groupby(trials.draws.trial).first()
    position = (_shares(sheet, scale) * (points - 1)).round(9)
    problem = "This lies between two points of the scale. Give a finer one's step too, as in --scale 1,7,0.5."
    sheet.flag((points < PERCENT) & ((position - position.round()).abs() > _OFF_A_POINT), "report", problem)
    report = position.round() / (points - 1)
    is_settled = scale is _PROBABILITIES or scale.has_own_step
    if not is_settled and report.count() >= _FEWEST_REPORTS and report.max() <= 0.25:
        raise UrnboxError(
            f"The reports use only the lowest {report.max():.0%} of the scale. If they are ratings, give "
            f"their own ends, as in --scale 1,7. If the scale is right, add its step: --scale {scale}."
        )
    side = pd.Series(REPORT_OF[options.report_of or "R"], report.index)
    if "report_of" in sheet:
        named = sides(sheet, trials.layout.by_name["report_of"], options)
        problem = "Name the jar that the report is about."
        sheet.flag(sheet.blank("report_of") & ((report - 0.5).abs() > 0), "report_of", problem)
        problem = f"--report-of says {options.report_of}. Leave out one of the two."
        sheet.flag(((named - side).abs() > 0) & bool(options.report_of), "report_of", problem)
        side = named
    return report.mask(side == 0, 1 - report).round(DECIMALS)


def _shares(sheet: Sheet, scale: Scale) -> pd.Series:
    """Give each report as a share of its scale."""
    text, (low, high) = sheet.text("report"), scale.certainties
    numbers, marked = to_number(text.str.removesuffix("%").str.strip()), text.str.endswith("%")
    problem = "This is not a number. Write one in digits, or name your code for no report with --missing."
    sheet.flag(numbers.isna() & ~sheet.blank("report"), "report", problem)
    if low == 0 and high in (1, 100):
        _flag_mixture(sheet, numbers.mask(marked), in_percent=high == 100)
    outside = ((numbers < scale.low) | (numbers > scale.high)).mask(marked, ~numbers.between(0, 100))
    sheet.flag(
        outside,
        "report",
        f"This lies outside the scale, which runs from {scale.low:g} to {scale.high:g}. Give your scale's "
        "ends, as in --scale 0,100 or --scale 1,7, or name a code for no report with --missing.",
    )
    # Where a slider stops at 1% or 99%, that point stands for all beliefs beyond it.
    ends = {scale.high: high} if scale.low == high / 2 else {scale.low: low, scale.high: high}
    return ((numbers.replace(ends) - low) / (high - low)).mask(marked, numbers / 100).mask(outside)


def _flag_mixture(sheet: Sheet, numbers: pd.Series, in_percent: bool) -> None:
    """Flag proportions among percentages, or the reverse. A fine slider may give 0.4%, but not only such."""
    proportion, percentage = (numbers > 0) & (numbers < 1), numbers > 1
    if not in_percent:
        if proportion.any() and (numbers[percentage] >= 2).all():
            sheet.flag(percentage & (numbers <= 100), "report", _MIXED)
    elif not percentage.any():
        problem = "The reports are read as percentages, but none exceeds 1. For proportions, use --scale 0,1."
        sheet.flag(proportion, "report", problem)
    else:
        is_fine = ((numbers % 1 > 0) & percentage).any()
        has_percentages = percentage.groupby(sheet.text("participant")).transform("any")
        sheet.flag(proportion & ~(is_fine & has_percentages), "report", _MIXED)


def query_meaning(trials: Trials, report: pd.Series, jars: tuple[str, str]) -> None:
    """Stop where reports seem to be of the other jar, or to be confidence in a choice.

    ``--report-of``, and a table that urnbox wrote, are taken at their word.
    """
    (sheet, trial, step, _), options = trials.draws, trials.options
    if options.report_of or "scale_points" in sheet or sheet.findings:
        return
    found = answers(trials.table)
    confirm = f"If they are the probability of {jars[0]}, use --report-of {jars[0]}."
    if "report_of" in sheet:
        side = sides(sheet, trials.layout.by_name["report_of"], options)
        log_odds = found.set_index("step", append=True)["log_odds"]
        log_odds = log_odds.reindex(pd.MultiIndex.from_arrays([trial, step])).to_numpy()
        is_likelier = (log_odds * (side - 0.5) > 0) & report.notna()
        doubts = ((report - 0.5) * (side - 0.5) < 0)[is_likelier]
        is_chosen = (
            side.nunique() > 1 and len(doubts) > _NEARLY_ALL * (report.notna() & (log_odds != 0)).sum()
        )
        if is_chosen and options.scale and len(doubts) >= _FEWEST_REPORTS and doubts.mean() > 0.2:
            low, high, unit, _ = Scale.parse(options.scale)
            raise UrnboxError(
                f"{doubts.mean():.0%} of the reports favour the other jar than the one named. If the lowest "
                f"point is a guess, extend the scale: --scale {Scale(2 * low - high, high, unit)}."
            )
        return
    follows = follows_evidence(found, trials.sheet.text("participant"))
    if (~follows).mean() >= _NEARLY_ALL and len(follows) >= _FEWEST_PEOPLE:
        raise UrnboxError(
            f"The reports run against the evidence for {(~follows).sum()} of {len(follows)} participants, so "
            f"the scale may be reversed. If they are of {jars[1]}, use --report-of {jars[1]}. {confirm}"
        )
    choice = replace(trials.layout.by_name["report_of"], name="choice")
    chosen = report.groupby(sides(replace(sheet, findings=Findings()), choice, options))
    for_other = found.loc[found["log_odds"] < 0, "answer"]
    ignores_choice = chosen.count().min() >= _FEWEST_PEOPLE and abs(chosen.mean().diff().max()) < 0.1
    if ignores_choice or (len(for_other) >= _FEWEST_REPORTS and for_other.min() >= 0.5 < for_other.mean()):
        column = sheet.origins["choice"].headers[0] if "choice" in sheet else "YOUR_NAME"
        raise UrnboxError(
            f"The reports are high whichever jar is likelier. If they are confidence in the one chosen, use "
            f"--column report_of={column}. {confirm}"
        )
