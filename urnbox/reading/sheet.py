"""A table of text that knows where each cell came from, and collects what is wrong with it."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from urnbox.models.errors import UrnboxError
from urnbox.output.words import counted
from urnbox.reading.cells import ABSENT, is_missing, per_value, to_number
from urnbox.reading.names import KNOWN, LABELS

PROBLEM_COLUMNS = ["source", "row", "column", "value", "problem"]
NEEDS_A_VALUE = "A value is needed here. Fill it in, or if the row is no trial, leave it out with --where."


def listing(values: Iterable[object], most: int = 10) -> str:
    """Name the first few values, and count the rest."""
    shown = [repr(value) if isinstance(value, str) else str(value) for value in values]
    return ", ".join(shown[:most]) + (f" and {len(shown) - most:,} more" if len(shown) > most else "")


def name_of_stack(names: list[str]) -> str:
    return names[0] + (f" and {counted(len(names) - 1, 'more file')}" if len(names) > 1 else "")


@dataclass
class Findings:
    """The problems and notes of one reading, over all its files, and the options that found a use."""

    notes: list[str] = field(default_factory=list)
    used: set[Hashable] = field(default_factory=set)
    _problems: list[pd.DataFrame] = field(default_factory=list)

    def add(
        self, source: object, problem: str, row: object = None, column: object = "", value: object = ""
    ) -> None:
        """Record a problem of a whole file, or one in each of several rows."""
        rows = pd.array(np.atleast_1d(np.asarray(row)), dtype="Int64")
        found = {"source": source, "row": rows, "column": column, "value": value, "problem": problem}
        self._problems.append(pd.DataFrame(found))

    def __len__(self) -> int:
        """The number of problems so far, repeats included."""
        return sum(map(len, self._problems))

    def forgive(self, places: pd.DataFrame) -> None:
        """Forget the problems found so far in rows that will not be analysed."""
        if self._problems:
            found = pd.concat(self._problems, ignore_index=True)
            rows = pd.MultiIndex.from_frame(places[["source", "row"]])
            self._problems = [found[~pd.MultiIndex.from_frame(found[["source", "row"]]).isin(rows)]]

    def forgive_sources(self, sources: list[str]) -> None:
        self._problems = [found[~found["source"].isin(sources)] for found in self._problems]

    def problems(self) -> pd.DataFrame:
        """Every problem, file by file and from the top, with only the first of each cell."""
        if not self:
            return pd.DataFrame(columns=PROBLEM_COLUMNS)
        found = pd.concat(self._problems, ignore_index=True).drop_duplicates()
        found = found[found["row"].isna() | ~found.duplicated(["source", "row", "column"])]
        found = found.assign(order=pd.factorize(found["source"])[0])
        return found.sort_values(["order", "row"], na_position="first", ignore_index=True)[PROBLEM_COLUMNS]


class Origin(NamedTuple):
    """Where a column's cells are in the user's files: a file, a row number and a header for each."""

    sources: np.ndarray
    rows: np.ndarray
    headers: np.ndarray

    @classmethod
    def of(cls, places: pd.DataFrame, header: str | np.ndarray) -> Origin:
        headers = np.broadcast_to(np.array(header, dtype=object), len(places))
        return cls(places["source"].to_numpy(), places["row"].to_numpy(), headers)

    def take(self, positions: np.ndarray) -> Origin:
        return Origin(self.sources[positions], self.rows[positions], self.headers[positions])


@dataclass
class Sheet:
    """Stripped text under urnbox's column names.

    Reading a bad cell records a problem and gives NaN, for which every later comparison is false. So one
    pass finds all problems, and none twice.

    Files of one layout share a sheet. ``places`` has each row's ``file`` (a position among all the files),
    ``source`` (that file's name), ``row`` and ``position``. ``typed``,
    ``categories`` and ``codes`` are as in a `Grid`,
    by name. ``joined`` says which side table gave a column.
    """

    source: str
    cells: pd.DataFrame
    places: pd.DataFrame
    origins: dict[str, Origin]
    findings: Findings
    delimiter: str
    typed: set[str]
    categories: dict[str, pd.CategoricalDtype]
    codes: dict[str, dict[str, str]]
    joined: dict[str, str] = field(default_factory=dict)

    def __contains__(self, column: str) -> bool:
        return column in self.cells

    def take(self, rows: pd.Series | np.ndarray) -> Sheet:
        """Some of the rows, by a mask or by their positions."""
        positions = np.arange(len(self.cells))[np.asarray(rows)]
        return replace(
            self,
            cells=self.cells.take(positions).reset_index(drop=True),
            places=self.places.take(positions).reset_index(drop=True),
            origins={name: origin.take(positions) for name, origin in self.origins.items()},
        )

    def name_rows(self, rows: pd.Series | np.ndarray) -> str:
        """Say where some rows are, such as ``row 3, 4``, and in which file if the sheet has several."""
        places = self.places[["source", "row"]].iloc[np.asarray(rows)].drop_duplicates()
        if self.places["file"].nunique() == 1:
            return f"row {listing(places['row'].tolist())}"
        files = places.groupby("source", sort=False)["row"]
        named = [f"row {listing(own.tolist(), 5)} of {source}" for source, own in islice(files, 5)]
        return "; ".join(named) + (f"; and {files.ngroups - 5:,} more files" if files.ngroups > 5 else "")

    def text(self, column: str) -> pd.Series:
        """A column's cells, all empty if there is no such column."""
        return self.cells[column] if column in self else pd.Series("", index=self.cells.index, dtype="str")

    def blank(self, column: str) -> pd.Series:
        """Which cells give no value."""
        return per_value(self.text(column), is_missing)

    def missing(self, column: str) -> pd.Series:
        """As ``blank``, for a column that may be a factor with a level such as ``none``."""
        text = self.text(column)
        levels = self.categories[column].categories if column in self.categories else []
        if column in LABELS:
            return text == ""
        if column in KNOWN or (to_number(text).notna() | self.blank(column)).all():
            return self.blank(column)
        return per_value(text, lambda values: is_missing(values, ABSENT) & ~values.isin(levels))

    def put(self, column: str, values: Any) -> None:
        """Set a column to one text, or to one for each row."""
        text = values if isinstance(values, str) else np.asarray(values)
        self.cells[column] = pd.Series(text, self.cells.index).astype("str")
        self.origins.setdefault(column, Origin.of(self.places, column))

    def flag(self, bad: pd.Series | np.ndarray, column: str, problem: str) -> None:
        """Record a problem, with its remedy, for the cells of a column where `bad` is true."""
        positions = np.flatnonzero(bad)
        if len(positions) and column in self:
            source, rows, headers = self.origins[column].take(positions)
            self.findings.add(source, problem, rows, headers, self.cells[column].array[positions])

    def note(self, sentence: str) -> None:
        self.findings.notes.append(f"{self.source}: {sentence}")

    def require(self, column: str, hint: str = "", stop: bool = False) -> None:
        """Record a problem if a column is not there. With ``stop``, nothing more can be read without it."""
        if column in self:
            return
        others = [name for name in self.cells if name not in KNOWN]
        guess = next(iter(get_close_matches(column, others, n=1)), "YOUR_NAME")
        problem = (
            f"There is no column {column!r}. Add it, or name yours with --column {column}={guess}{hint}. "
            f"The columns are {listing(self.cells, 20)}."
        )
        if stop:
            raise UrnboxError(problem)
        self.findings.add(self.source, problem, column=column)

    def is_in_percent(self, column: str) -> bool:
        return column in self and any("%" in header for header in set(self.origins[column].headers))

    def as_numbers(self, column: str) -> pd.Series:
        """A column's numbers, or the codes behind its labels. All else is NaN."""
        return to_number(self.text(column).replace(self.codes.get(column, {})))

    def number(self, column: str) -> pd.Series:
        """A column of finite numbers, in which anything else is flagged."""
        numbers = to_number(self.text(column))
        problem = "This is not a number. Write one in digits, with no unit."
        self.flag(numbers.isna() & ~self.blank(column), column, problem)
        return numbers

    def whole(self, column: str, least: int, most: int) -> pd.Series:
        """A column of whole numbers within limits, as floats."""
        numbers = self.number(column)
        self.flag(numbers > most, column, f"This is past urnbox's limit of {most:,}. Check the value.")
        good = numbers.between(least, most) & (numbers % 1 == 0)
        self.flag(numbers.notna() & ~good, column, f"Give a whole number of at least {least}.")
        return numbers.where(good)
