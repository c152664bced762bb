"""Read probability reports: their scale, and the jar that they are about."""

from typing import NamedTuple

import pandas as pd

from urnbox.models.responses.reports import PERCENT
from urnbox.models.tasks.reports import DECIMALS
from urnbox.reading.cells import to_number
from urnbox.reading.options import REPORT_OF, ReadOptions, Scale
from urnbox.reading.sheet import Sheet
from urnbox.words import counted

_PROBABILITIES, _PERCENTAGES = Scale(0, 1, 0.01), Scale(0, 100, 1)
_MIXED = "The column mixes percentages with proportions. Write all reports in one way."
_OFF_A_POINT = 0.02
"""A report counts as on a point of a coarse scale within this share of a step."""
_LEAST_AT_AN_END, _HEAP = 10, 3
"""A slider is taken to end at 1% if so many reports are there, so many times those at 2%, and none at 0."""
_NEARLY_EVERYONE, _FEWEST_TO_REFUSE = 0.8, 5


class Reported(NamedTuple):
    """Each row's probability of H1 or R, NaN where there is none, and the points of its scale."""

    report: pd.Series
    scale_points: pd.Series


def holds_reports(sheet: Sheet, options: ReadOptions) -> bool:
    """Tell a table of reports from one of choices. One that has both is of reports if a scale is given."""
    return options.scale is not None or ("report" in sheet and "choice" not in sheet)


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


def _on_the_scale(sheet: Sheet, options: ReadOptions) -> Reported:
    """Give each report as a share of its scale. With a column ``scale_points``, it is one already."""
    text, stated = sheet.text("report"), None if options.scale is None else Scale.parse(options.scale)
    numbers, marked = to_number(text.str.removesuffix("%").str.strip()), text.str.endswith("%")
    problem = "This is not a number. Write one in digits, or name your code for no report with --missing."
    sheet.flag(numbers.isna() & ~sheet.blank("report"), "report", problem)
    if "scale_points" in sheet:
        scale, points = _PROBABILITIES, sheet.whole("scale_points", 2, PERCENT)
        if stated:
            problem = f"--scale has {stated.points} points. Leave out one of the two."
            sheet.flag(points != stated.points, "scale_points", problem)
    else:
        in_header = "report" in sheet and any(
            "%" in header for header in set(sheet.origins["report"].headers)
        )
        scale = stated or (_PERCENTAGES if options.percent or in_header else _PROBABILITIES)
        points = pd.Series(float(scale.points), text.index)
    if scale in (_PROBABILITIES, _PERCENTAGES):
        _flag_mixture(sheet, numbers.mask(marked), scale == _PERCENTAGES)
    share = ((numbers - scale.low) / (scale.high - scale.low)).mask(marked, numbers / 100)
    sheet.flag(
        (share < 0) | (share > 1),
        "report",
        f"This lies outside the scale, which runs from {scale.low:g} to {scale.high:g}. Give your scale's "
        "ends, as in --scale 0,100 or --scale 1,7, or name a code for no report with --missing.",
    )
    position = (share.where(share.between(0, 1)) * (points - 1)).round(9)
    sheet.flag(
        (points < PERCENT) & ((position - position.round()).abs() > _OFF_A_POINT),
        "report",
        "This lies between two points of the scale. Give a finer one's step too, as in --scale 1,7,0.5.",
    )
    return Reported(position.round() / (points - 1), points)


def _open_the_ends(sheet: Sheet, report: pd.Series) -> pd.Series:
    """Some sliders stop at 1% or 99%. What is heaped there stands for all beliefs beyond, as at 0 or 100%."""
    percent = (100 * report).round()
    for end, inward in ((0, 1), (100, -1)):
        at_end, heap, beside = ((percent == end + k * inward).sum() for k in range(3))
        if not at_end and heap >= max(_LEAST_AT_AN_END, _HEAP * beside):
            report = report.mask(percent == end + inward, end / 100)
            sheet.note(
                f"no report is {end}% and {heap:,} are {end + inward}%, so the slider seems to stop there. "
                f"They were read as the scale's end, {end}%. To keep them as they are, give the --scale."
            )
    return report


def _of_the_other_jar(sheet: Sheet, given: str | None) -> pd.Series:
    if given is not None and "report_of" not in sheet:
        sheet.put("report_of", given)
    other = sheet.text("report_of").str.upper().map(REPORT_OF)
    problem = "Name the jar that the report is about: R or B for beads, and H1 or H2 for urns."
    sheet.flag(other.isna() & ~sheet.blank("report"), "report_of", problem)
    if given is not None:
        problem = f"--report-of says {given}. Leave out one of the two."
        sheet.flag(other.notna() & (other != REPORT_OF[given]), "report_of", problem)
    return other.eq(True)


def read_reports(sheet: Sheet, options: ReadOptions, responses: bool) -> Reported:
    """Read the column ``report``, which a design may lack."""
    if responses:
        sheet.require("report")
    report, points = _on_the_scale(sheet, options)
    if options.scale is None and "scale_points" not in sheet:
        report = _open_the_ends(sheet, report)
    report = report.mask(_of_the_other_jar(sheet, options.report_of), 1 - report)
    return Reported(report.round(DECIMALS), points)


def flag_reversal(sheet: Sheet, report: pd.Series, evidence: pd.Series, jars: tuple[str, str]) -> None:
    """Stop where nearly everyone's reports fall as the ``evidence`` for the first jar rises.

    A table that names the jar, or that urnbox wrote, is taken at its word.
    """
    if "report_of" in sheet or "scale_points" in sheet:
        return
    known, who = report.notna() & evidence.notna(), sheet.text("participant")
    own = report[known] - report[known].groupby(who).transform("mean")
    agreement = (own * evidence[known]).groupby(who).sum().round(9)
    against, telling = int((agreement < 0).sum()), int((agreement != 0).sum())
    if against and against >= _NEARLY_EVERYONE * telling:
        problem = (
            f"reports run against the evidence for {against} of {counted(telling, 'participant')}, so the "
            f"scale may be reversed. If they are the probability of {jars[1]}, use --report-of {jars[1]}. If "
            f"they are that of {jars[0]}, use --report-of {jars[0]}."
        )
        if telling >= _FEWEST_TO_REFUSE:
            sheet.findings.add(sheet.source, f"The {problem}", column="report")
        else:
            sheet.note(f"the {problem}")
