"""Conditions such as ``age < 18 or group is missing``. They are parsed as text, and run no code."""

import operator
import re
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from typing import NamedTuple, Self

import pandas as pd

from urnbox.models.errors import UrnboxError
from urnbox.reading.cells import as_seen, column_text, per_value, to_number
from urnbox.reading.names import Names
from urnbox.reading.sheet import Findings, Sheet, listing

_ORDER = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_UNEQUAL = ("!=", "~=", "^=", "<>")
_QUOTED = r""""[^"]*"|'[^']*'|`[^`]*`|“[^”]*”|‘[^’]*’"""
_WORDS = rf"""(?:{_QUOTED}|[^\s"'`“‘=!<>~^&|,()\[\]][^"`=!<>~^&|,()\[\]]*?)"""
_TEST = re.compile(
    rf"""\s*(?P<column>{_WORDS})(?<=[\w?.#"'`”’])
    (?: \s+(?P<missing>is(?:\s+not)?)\s+missing
      | \s+(?P<member>(?:not\s+)?in)\s+[(\[]?\s*(?P<values>{_WORDS}(?:\s*,\s*{_WORDS})*)\s*[)\]]?
      | \s*(?P<sign>[=!~^<>]=|<>|[=<>])\s*(?P<value>{_WORDS})
    )(?:\s+(?P<link>and|or)\s+(?=\S)|\s*$)""",
    re.VERBOSE | re.IGNORECASE,
)


class Comparison(NamedTuple):
    """One column against some values. ``relation`` is ``in``, ``missing`` or a sign of order."""

    column: str
    relation: str
    values: tuple[str, ...]
    negated: bool


def _spelling(text: pd.Series) -> pd.Series:
    """One spelling for upper and lower case, for 2 and 2.0, and for True and 1."""
    text = text.str.lower().replace({"true": "1", "false": "0"})
    return text.mask(to_number(text).notna(), column_text(to_number(text)))


@dataclass(frozen=True)
class Filter:
    """A condition as alternatives (``or``), each of comparisons that must all hold (``and``)."""

    option: str
    text: str
    names: Names
    alternatives: list[list[Comparison]]
    _offered: dict[Comparison, set[str]] = field(default_factory=dict)

    def __str__(self) -> str:
        return f'{self.option} "{self.text}"'

    @property
    def comparisons(self) -> list[Comparison]:
        return [comparison for together in self.alternatives for comparison in together]

    def parts(self) -> list[Self]:
        """Split a condition that has no ``or`` into its comparisons."""
        together, *others = self.alternatives
        return [self] if others else [replace(self, alternatives=[[comparison]]) for comparison in together]

    def about(self, sheet: Sheet) -> Self:
        """Keep only the comparisons whose column a sheet has."""
        own = [[c for c in part if self.names.find(c.column, sheet.cells)] for part in self.alternatives]
        return replace(self, alternatives=own)

    def compared(self, sheet: Sheet) -> list[str]:
        """The columns whose values it compares."""
        return [self._column(c, sheet) for c in self.comparisons if c.relation != "missing"]

    def is_on_a_measure(self, sheet: Sheet, trial: pd.Series) -> bool:
        """Whether it bounds a column that takes many values within a trial, as a response time does."""
        bounded = [self._column(c, sheet) for c in self.comparisons if c.relation != "in"]
        return any(sheet.as_numbers(name).groupby(trial).nunique().max() > 2 for name in bounded)

    def holds(self, sheet: Sheet) -> pd.Series:
        """Which rows meet the condition."""
        met = pd.Series(False, index=sheet.cells.index)
        for together in self.alternatives:
            rows = ~met
            for comparison in together:
                column = self._column(comparison, sheet)
                # A row that a joined table lacks stays, so that the lack is found.
                is_stray = self.option == "--where" and sheet.places.get(sheet.joined.get(column), False)
                rows &= self._compare(comparison, sheet, column, rows) | is_stray
            met |= rows
        return met

    def survey(self, sheet: Sheet) -> None:
        for comparison in self.about(sheet).comparisons:
            if comparison.relation == "in":
                column = self._column(comparison, sheet)
                values = [*sheet.text(column).unique(), *sheet.codes.get(column, {}).values()]
                self._offered.setdefault(comparison, set()).update(values)

    def query_absent_values(self, findings: Findings) -> None:
        """Name the values that no row has. Refuse an id, or what is a slip away from a value that occurs."""
        for comparison, offered in self._offered.items():
            is_id = self.names.lookup(comparison.column) == "participant"
            wanted, known = pd.Series(comparison.values), pd.Series(list(offered), dtype="str")
            found = wanted.isin(known) if is_id else _spelling(wanted).isin(_spelling(known))
            for value in wanted[~found]:
                sentence = f"{self} names {value!r}, which no row has."
                near = get_close_matches(value, offered, n=3, cutoff=0.8)
                if is_id or (near and not re.search(r"\d", value)):
                    findings.add("", f"{sentence} Check it against {listing(near or sorted(offered), 5)}.")
                else:
                    findings.notes.append(sentence)

    def _column(self, comparison: Comparison, sheet: Sheet) -> str:
        if column := self.names.find(comparison.column, sheet.cells):
            return column
        raise UrnboxError(
            f"{self} names no column {comparison.column!r}. The columns are {listing(sheet.cells, 30)}."
        )

    def _compare(self, comparison: Comparison, sheet: Sheet, column: str, rows: pd.Series) -> pd.Series:
        text, values = sheet.text(column), pd.Series(comparison.values, dtype="str")
        if comparison.relation in _ORDER:
            numbers = sheet.as_numbers(column)
            problem = f"{self} needs a number here. Correct the cell, or name it with --missing."
            sheet.flag(rows & numbers.isna() & ~sheet.blank(column), column, problem)
            return _ORDER[comparison.relation](numbers, to_number(values)[0])
        if comparison.relation == "missing":
            found = sheet.missing(column)
        elif column == "participant":
            found = text.isin(values)
        else:
            found = per_value(text, _spelling).isin(_spelling(values))
            found |= sheet.as_numbers(column).isin(to_number(values).dropna())
            near = per_value(text, lambda cells: cells.str.lower().str.rstrip(".,;").isin(values.str.lower()))
            problem = f"This is a punctuation mark away from a value in {self}. Correct it, or list both."
            sheet.flag(rows & near & ~found, column, problem)
        return found != comparison.negated


def is_condition(text: str) -> bool:
    """Whether a text is meant as a condition, well formed or not."""
    return bool(re.search(r"[=<>≠≤≥]|\s(is|in)\s", text, re.IGNORECASE))


def parse_filter(text: str, option: str, names: Names) -> Filter:
    text = as_seen(text)
    alternatives: list[list[Comparison]] = [[]]
    position = 0
    while position < len(text) or not alternatives[-1]:
        match = _TEST.match(text, position)
        if match is None:
            raise UrnboxError(
                f'Cannot read {option} {text!r}. Write comparisons such as "age < 18", "phase == test", '
                '"site in A, B" or "score is missing", joined by "and" or "or", without brackets. The '
                "signs are ==, !=, <, <=, > and >=. Put quotes around a name or value with signs."
            )
        alternatives[-1].append(_comparison(match, f"{option} {text!r}"))
        if (match["link"] or "").lower() == "or":
            alternatives.append([])
        position = match.end()
    return Filter(option, text, names, alternatives)


def _comparison(match: re.Match[str], given: str) -> Comparison:
    column = _unquoted(match["column"], given)
    if match["missing"]:
        return Comparison(column, "missing", (), "not" in match["missing"].lower())
    if match["member"]:
        values = [
            _unquoted(value, given) for value in re.findall(rf"\s*({_WORDS})\s*(?:,|$)", match["values"])
        ]
        return Comparison(column, "in", tuple(values), "not" in match["member"].lower())
    sign, value = match["sign"], _unquoted(match["value"], given)
    if sign in _ORDER and to_number(pd.Series([value], dtype="str")).isna().all():
        raise UrnboxError(f"In {given}, {sign} needs a number, with a decimal point, and not {value!r}.")
    return Comparison(column, sign if sign in _ORDER else "in", (value,), sign in _UNEQUAL)


def _unquoted(words: str, given: str) -> str:
    if re.fullmatch(_QUOTED, words):
        return words[1:-1]
    if re.search(r"\s(and|or)(\s|$)", words, re.IGNORECASE):
        raise UrnboxError(
            f'In {given}, each side of "and" or "or" needs a column and a value. For several values write '
            f'"site in A, B". If {words!r} is one name or value, put quotes around it.'
        )
    return words.strip()
