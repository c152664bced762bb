"""Conditions such as ``age < 18 or group is missing``. They are parsed as text, and run no code."""

import operator
import re
from dataclasses import dataclass
from typing import NamedTuple

import pandas as pd

from urnbox.models.errors import UrnboxError
from urnbox.reading.cells import as_seen, per_value, to_number
from urnbox.reading.names import Names, key
from urnbox.reading.sheet import Sheet, listing

_ORDER = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_QUOTED = r""""[^"]*"|'[^']*'|`[^`]*`|“[^”]*”|‘[^’]*’"""
_WORDS = rf"""(?:{_QUOTED}|[^\s"'`“‘=!<>&|,()\[\]][^"`=!<>&|,()\[\]]*?)"""
_TEST = re.compile(
    rf"""\s*(?P<column>{_WORDS})
    (?: \s+(?P<missing>is(?:\s+not)?)\s+missing
      | \s+(?P<member>(?:not\s+)?in)\s+[(\[]?\s*(?P<values>{_WORDS}(?:\s*,\s*{_WORDS})*)\s*[)\]]?
      | \s*(?P<sign>[=!<>]=|[=<>])\s*(?P<value>{_WORDS})
    )(?:\s+(?P<link>and|or)\s+(?=\S)|\s*$)""",
    re.VERBOSE | re.IGNORECASE,
)


class Comparison(NamedTuple):
    """One column against some values. ``relation`` is ``in``, ``missing`` or a sign of order."""

    column: str
    relation: str
    values: list[str]
    negated: bool


@dataclass(frozen=True)
class Filter:
    """A condition as alternatives (``or``), each of comparisons that must all hold (``and``)."""

    option: str
    text: str
    alternatives: list[list[Comparison]]

    def __str__(self) -> str:
        return f'{self.option} "{self.text}"'

    @property
    def comparisons(self) -> list[Comparison]:
        return [comparison for together in self.alternatives for comparison in together]

    def column(self, comparison: Comparison, sheet: Sheet, names: Names) -> str:
        """Find a column by the user's name for it or by urnbox's."""
        wanted = comparison.column
        alike = [name for name in sheet.cells if key(name) == key(wanted)]
        for name in (names.lookup(wanted), wanted, *alike):
            if name is not None and name in sheet:
                return name
        raise UrnboxError(f"{self} names no column {wanted!r}. The columns are {listing(sheet.cells, 30)}.")

    def holds(self, sheet: Sheet, names: Names) -> pd.Series:
        """Which rows meet the condition."""
        met = pd.Series(False, index=sheet.cells.index)
        for together in self.alternatives:
            rows = ~met
            for comparison in together:
                rows &= self._compare(comparison, sheet, self.column(comparison, sheet, names), rows)
            met |= rows
        return met

    def _compare(self, comparison: Comparison, sheet: Sheet, column: str, rows: pd.Series) -> pd.Series:
        text, values = sheet.text(column), pd.Series(comparison.values, dtype="str")
        if comparison.relation in _ORDER:
            numbers = to_number(text)
            problem = f"{self} needs a number here. Correct the cell, or name it with --missing."
            sheet.flag(rows & numbers.isna() & ~sheet.blank(column), column, problem)
            return _ORDER[comparison.relation](numbers, to_number(values)[0])
        if comparison.relation == "missing":
            found = sheet.missing(column)
        elif column == "participant":
            found = text.isin(values)
        else:
            found = per_value(text, lambda cells: cells.str.lower().isin(values.str.lower()))
            found |= to_number(text).isin(to_number(values).dropna())
            near = per_value(text, lambda cells: cells.str.lower().str.rstrip(".,;").isin(values.str.lower()))
            problem = f"This is a punctuation mark away from a value in {self}. Correct it, or list both."
            sheet.flag(rows & near & ~found, column, problem)
        return found != comparison.negated


def is_condition(text: str) -> bool:
    """Whether a text is meant as a condition, well formed or not."""
    return bool(re.search(r"[=<>]|\s(is|in)\s", text, re.IGNORECASE))


def parse_filter(text: str, option: str) -> Filter:
    text = as_seen(text)
    alternatives: list[list[Comparison]] = [[]]
    position = 0
    while position < len(text) or not alternatives[-1]:
        match = _TEST.match(text, position)
        if match is None:
            raise UrnboxError(
                f'Cannot read {option} {text!r}. Write comparisons such as "age < 18", "phase == test", '
                '"site in A, B" or "score is missing", joined by "and" or "or", without brackets. Put quotes '
                "around a name or value that holds signs."
            )
        alternatives[-1].append(_comparison(match, f"{option} {text!r}"))
        if (match["link"] or "").lower() == "or":
            alternatives.append([])
        position = match.end()
    return Filter(option, text, alternatives)


def _comparison(match: re.Match[str], given: str) -> Comparison:
    column = _unquoted(match["column"], given)
    if match["missing"]:
        return Comparison(column, "missing", [], "not" in match["missing"].lower())
    if match["member"]:
        values = re.findall(rf"\s*({_WORDS})\s*(?:,|$)", match["values"])
        return Comparison(
            column, "in", [_unquoted(v, given) for v in values], "not" in match["member"].lower()
        )
    sign, value = match["sign"], _unquoted(match["value"], given)
    if sign in _ORDER and to_number(pd.Series([value], dtype="str")).isna().all():
        raise UrnboxError(f"In {given}, {sign} needs a number, with a decimal point, and not {value!r}.")
    return Comparison(column, sign if sign in _ORDER else "in", [value], sign == "!=")


def _unquoted(words: str, given: str) -> str:
    if re.fullmatch(_QUOTED, words):
        return words[1:-1]
    if re.search(r"\s(and|or)(\s|$)", words, re.IGNORECASE):
        raise UrnboxError(
            f'In {given}, each side of "and" or "or" needs a column and a value. For several values write '
            f'"site in A, B". If {words!r} is one name or value, put quotes around it.'
        )
    return words.strip()
