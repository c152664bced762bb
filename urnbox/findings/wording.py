"""The words of findings, for the terminal, the report and findings.csv."""

import math
from collections.abc import Iterator, Sequence

import pandas as pd

from urnbox.findings.evidence import RANKS
from urnbox.findings.records import Family, Finding, Subject, Verdict
from urnbox.inference.posterior.contrasts import Step
from urnbox.inference.posterior.effects import NATURAL
from urnbox.models.populations.predictors import level_name
from urnbox.output.words import AT_BOUND, UNCONVERGED, capital, listed
from urnbox.results.descriptives import named_level
from urnbox.results.display import number
from urnbox.results.notes import interval

_RESULTS = {
    Verdict.HIGHER: ("higher", "rises"),
    Verdict.LOWER: ("lower", "falls"),
    Verdict.EQUIVALENT: ("about the same", "hardly changes"),
    Verdict.UNCLEAR: ("unclear", "unclear"),
    Verdict.MODELS_DISAGREE: ("analyses disagree", "analyses disagree"),
}
"""For two levels, and for a slope."""


def _levels(step: Step) -> tuple[str, str]:
    return named_level(step.column, step.high), named_level(step.column, step.low)


def _between(step: Step) -> str:
    return f"with {step.column}" if step.is_slope else "between {} and {}".format(*_levels(step))


def _what(subject: Subject, meaning: str) -> str:
    """Name the quantity, or in an interaction its change over the later steps."""
    for step in reversed(subject.contrast.steps[1:]):
        high, low = _levels(step)
        meaning = (
            f"the slope of {meaning} on {step.column}"
            if step.is_slope
            else f"the change in {meaning} from {low} to {high}"
        )
    return meaning


def _where(subject: Subject) -> str:
    """Say at which values of the other predictors a contrast holds."""
    held = [named_level(column, value) for column, value in subject.contrast.at]
    parts = [f"for {listed(held)}"] if held else []
    if subject.averaged_over:
        parts.append(f"on average over {listed(subject.averaged_over)}")
    if subject.adjusted_for:
        parts.append(f"allowing for {listed(subject.adjusted_for)}")
    return ", ".join(parts)


def _finished(subject: Subject, statement: str, with_condition: bool) -> str:
    where = _where(subject)
    text = capital(f"{where}, {statement}" if where else statement)
    text += "." if subject.converged else f" ({UNCONVERGED})."
    return f"[{subject.condition}] {text}" if with_condition else text


def _size(finding: Finding) -> str:
    if math.isnan(finding.lower):
        return f"{number(finding.estimate)} (too few people differ to give an interval)".strip()
    size, scale = interval(finding.estimate, finding.lower, finding.upper), finding.subject.scale
    return size if scale == NATURAL else f"{size} on the {scale} scale"


def _numbers(finding: Finding) -> str:
    step = finding.subject.contrast.steps[0]
    if step.is_slope:
        return f"a change of {_size(finding)} from {level_name(step.low)} to {level_name(step.high)}"
    return f"{number(finding.first)} against {number(finding.second)}, a difference of {_size(finding)}"


def _margin(finding: Finding) -> str:
    return (
        f"within {finding.margin:.2g} sd between people"
        if finding.margin_in_sds
        else f"within {finding.margin:g}"
    )


def _dissent(finding: Finding) -> str:
    model, dissent = finding.subject.model, listed(finding.dissent)
    if not model:
        return "not in people's ranks" if RANKS in finding.dissent else "not without the atypical people"
    if finding.lower > 0 or finding.upper < 0:
        return f"{'higher' if finding.lower > 0 else 'lower'} under {model}, but not under {dissent}"
    return f"a difference under {dissent}, but not under {model}"


def sentence(finding: Finding, with_condition: bool = False) -> str:
    subject = finding.subject
    step, what = subject.contrast.steps[0], _what(subject, subject.meaning)
    result, verb = _RESULTS[finding.verdict][step.is_slope], "change" if step.is_slope else "differ"
    high, low = _levels(step)
    if finding.is_difference:
        claim = f"{result} with {step.column}" if step.is_slope else f"is {result} for {high} than for {low}"
        statement = f"{what} {claim}: {_numbers(finding)}"
    elif finding.verdict is Verdict.EQUIVALENT:
        claim = f"{result} with {step.column}" if step.is_slope else f"is {result} for {high} and {low}"
        statement = f"{what} {claim}: {_size(finding)}, {_margin(finding)}"
    elif finding.verdict is Verdict.MODELS_DISAGREE and subject.model:
        statement = f"models disagree on whether {what} {verb}s {_between(step)}: {_dissent(finding)}"
    elif finding.verdict is Verdict.MODELS_DISAGREE:
        statement = (
            f"{what} {verb}s {_between(step)} on average, but {_dissent(finding)}: it rests on a few people"
        )
    elif subject.at_bound:
        statement = f"{subject.meaning} is {AT_BOUND} throughout, so it cannot {verb} {_between(step)}"
    else:
        statement = f"{what} does not clearly {verb} {_between(step)}: {_numbers(finding)}"
    return _finished(subject, statement, with_condition)


def is_worth_a_line(finding: Finding) -> bool:
    """Habits are many, and are told only where they differ."""
    return finding.subject.family is not Family.HABIT or finding.is_difference


def sentences(findings: Sequence[Finding], with_condition: bool) -> Iterator[str]:
    """Tell each contrast's findings, with the unclear ones in one sentence."""
    by_contrast: dict[tuple[str, str], list[Finding]] = {}
    for finding in filter(is_worth_a_line, findings):
        by_contrast.setdefault((finding.subject.condition, finding.subject.contrast.name), []).append(finding)
    for own in by_contrast.values():
        unclear = [one for one in own if one.verdict is Verdict.UNCLEAR and not one.subject.at_bound]
        yield from (sentence(one, with_condition) for one in own if one not in unclear or len(unclear) == 1)
        if len(unclear) > 1:
            subject = min((one.subject for one in unclear), key=lambda subject: subject.converged)
            step, what = (
                subject.contrast.steps[0],
                _what(subject, listed((one.subject.meaning for one in unclear), "or")),
            )
            statement = (
                f"there is no clear {'trend' if step.is_slope else 'difference'} {_between(step)} in {what}"
            )
            yield _finished(subject, statement, with_condition)


def readable_table(findings: Sequence[Finding]) -> pd.DataFrame:
    """Set the findings out for a reader who knows no parameter by its name."""
    rows = []
    for finding in filter(is_worth_a_line, findings):
        subject = finding.subject
        step = subject.contrast.steps[0]
        compared = "{} against {}".format(*_levels(step))
        result = _RESULTS[finding.verdict][step.is_slope]
        if finding.verdict is Verdict.UNCLEAR and subject.at_bound:
            result = AT_BOUND
        rows.append(
            {
                "condition": subject.condition,
                "comparison": ", ".join(filter(None, [compared, _where(subject)])),
                "in": _what(subject, subject.meaning),
                "finding": result if subject.converged else f"{result} ({UNCONVERGED})",
                "difference": _size(finding),
            }
        )
    return pd.DataFrame(rows)
