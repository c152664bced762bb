"""How to read a file. This module imports no pandas, so the command line's help stays fast."""

import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Self

from urnbox.arguments.options import numbers
from urnbox.arguments.signatures import PLURALS
from urnbox.models.errors import UrnboxError
from urnbox.models.limits import MAX_BOXES

if TYPE_CHECKING:
    from urnbox.models.tasks.columns import Layout

MAX_TRIALS = 2_000_000

REPORT_OF = {"R": 1, "B": 0, "H1": 1, "H2": 0}
"""The jars that a report can be about, and whether each is the one that the models speak of."""

_CHOICES = {
    "decimal": (".", ","),
    "cost_charged": ("always", "if_correct"),
    "report_of": tuple(REPORT_OF),
    "confidence_as": ("probability", "percent", "rating"),
}


class Scale(NamedTuple):
    """The ends of a scale of reports, and the step between its points."""

    low: float
    high: float
    step: float
    has_own_step: bool = False

    def __str__(self) -> str:
        return f"{self.low:g},{self.high:g},{self.step:g}"

    @property
    def certainties(self) -> tuple[float, float]:
        """What stands for 0 and for 100%. Scales of probability may start at 1% or 50%, or end at 99%."""
        for whole in (1, 100):
            if 100 * self.low / whole in (0, 1, 50) and 100 * self.high / whole in (99, 100):
                return 0, whole
        return self.low, self.high

    @property
    def points(self) -> int:
        """A scale that is finer than 1% is read to 1%."""
        low, high = self.certainties
        return min(round((high - low) / self.step), 100) + 1

    @classmethod
    def parse(cls, given: Any) -> Self:
        values = numbers(given, "--scale")
        has_own_step = len(values) == 3
        if len(values) == 2:
            values = (*values, 0.01 if 0 <= values[0] < values[1] <= 1 else 1)
        if len(values) == 3 and all(map(math.isfinite, values)) and 0 < values[2] <= values[1] - values[0]:
            steps = (values[1] - values[0]) / values[2]
            if math.isclose(steps, round(steps)):
                return cls(values[0], values[1], values[2], has_own_step)
        raise UrnboxError(
            f"Cannot use --scale {given!r}. Give its lowest and highest points, as in 0,100 or 1,7, and then "
            "the step between points if that is not 1. For a reversed scale, use --report-of."
        )


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """How to read the trials.

    From Python, ``column`` and ``code`` (or ``columns`` and ``codes``) may be dicts, and ``design`` and
    ``participants`` may be DataFrames.

    Parameters
    ----------
    column
        Your name for a column, as ``participant=subjID``. May be repeated.
    code
        Your code for a colour or an urn, as ``R=yellow``, ``B=0`` or ``H1=left``; or, where each row is one
        draw, for asking to draw, as ``draw=space``. May be repeated.
    missing
        Your code for a missing value, such as ``999`` or ``888,999``, or ``choice=0`` for one column.
        May be repeated.
    where
        Read only the rows that meet a condition, as in "phase == test and rt > 200". May be repeated.
    exclude
        Leave out people by id, as in ``p07,p12``, or by a condition, as in "age < 18" or "score is missing".
        May be repeated.
    keep
        A column of the trials to keep in saved fits although the analysis does not use it. May be repeated.
    measure
        A numeric column of the trials, such as ``rt``, to describe and compare as a measure. May be repeated.
    id_within
        A column, such as ``group``, within whose levels the ids start again. It is put in front of them.
    ratio
        The share of a jar's main colour, as in ``0.85``, if no column gives it. This makes the task beads.
    n_boxes
        The number of boxes on the board (for beads, the most that can be drawn), if no column gives it.
    cost_charged
        Whether ``cost_per_draw`` is paid whatever the answer, or only out of a right answer's win, if no
        column says. Beads with a cost need this; for boards the default is ``if_correct``.
    percent
        Probabilities are written from 0 to 100, without a percent sign.
    scale
        The lowest and highest report, such as ``0,100`` for percentages or ``1,7`` for ratings, and then the
        step between points if that is not 1. By default reports are probabilities.
    report_of
        The jar or urn whose probability is reported, if no column says. By default R, or H1.
    confidence_as
        What the column ``confidence`` holds: the chance of being right, as a probability or in percent, or a
        rating. By default its values tell.
    own_prior
        Whether the report before any bead is her own prior, from which her belief starts. By default it is
        if the column ``prior`` repeats it.
    design
        A file that describes each trial, joined to the responses by its ``trial`` column.
    participants
        A file of covariates, joined to the trials by its ``participant`` column.
    sheet
        The worksheet that holds the trials.
    design_sheet
        The worksheet that holds the design.
    participants_sheet
        The worksheet that holds the participants.
    decimal
        The decimal mark, where a number such as 1,250 could be read in two ways.
    encoding
        The encoding of text files, such as ``cp1252`` or ``utf-16``.
    """

    column: list[str] = field(default_factory=list)
    code: list[str] = field(default_factory=list)
    missing: list[str] = field(default_factory=list)
    where: list[str] = field(default_factory=list)
    exclude: list[str] = field(default_factory=list)
    keep: list[str] = field(default_factory=list)
    measure: list[str] = field(default_factory=list)
    id_within: str | None = None
    ratio: str | None = None
    n_boxes: int | None = None
    cost_charged: Literal["always", "if_correct"] | None = None
    percent: bool = False
    scale: str | None = None
    report_of: Literal["R", "B", "H1", "H2"] | None = None
    confidence_as: Literal["probability", "percent", "rating"] | None = None
    own_prior: bool | None = None
    design: Path | None = None
    participants: Path | None = None
    sheet: str | None = None
    design_sheet: str | None = None
    participants_sheet: str | None = None
    decimal: Literal[".", ","] | None = None
    encoding: str = "utf-8-sig"

    def __post_init__(self) -> None:
        for name in ("column", "code", "missing", "where", "exclude", "keep", "measure"):
            object.__setattr__(self, name, _strings(getattr(self, name)))
        for name, allowed in _CHOICES.items():
            if (given := getattr(self, name)) not in (None, *allowed):
                choices = " or ".join(map(repr, allowed))
                raise UrnboxError(f"--{name.replace('_', '-')} is {given!r}. Give {choices}.")
        if self.scale is not None:
            Scale.parse(self.scale)
        if self.n_boxes is not None and self.n_boxes not in range(2, MAX_BOXES + 1):
            raise UrnboxError(f"--n-boxes is {self.n_boxes!r}. Give a whole number from 2 to {MAX_BOXES}.")

    @classmethod
    def of(cls, **options: Any) -> Self:
        """Build the options from keywords, of which ``None`` means the default."""
        return cls(**{PLURALS.get(name, name): value for name, value in options.items() if value is not None})

    @property
    def column_pairs(self) -> list[tuple[str, str]]:
        """Pairs of urnbox's name for a column and the user's."""
        return [_pair(text, "--column", "participant=subjID") for text in self.column]

    @property
    def code_pairs(self) -> list[tuple[str, str]]:
        """Pairs of urnbox's code for a colour or an urn and the user's."""
        return [(ours, theirs) for ours, theirs in self.codes if ours.lower() != "draw"]

    @property
    def missing_pairs(self) -> list[tuple[str, str]]:
        """Pairs of a column, or nothing for all, and a code. Commas separate codes, but for a decimal one."""
        pairs = []
        for text in self.missing:
            only, _, codes = (part.strip() for part in text.rpartition("="))
            is_one = self.decimal == "," or re.fullmatch(r"-?\d+,0+", codes)
            pairs += [(only, code.strip()) for code in ([codes] if is_one else codes.split(","))]
        return pairs

    @property
    def draw_codes(self) -> list[str]:
        """The user's codes for asking to draw."""
        return [theirs for ours, theirs in self.codes if ours.lower() == "draw"]

    @property
    def codes(self) -> list[tuple[str, str]]:
        return [_pair(text, "--code", "R=yellow") for text in self.code]


@dataclass(frozen=True, kw_only=True)
class Settings(ReadOptions):
    """The options of one reading. ``for_fitting`` also refuses what only a fit would stop at."""

    responses: bool = True
    first_shown: bool | None = None
    for_fitting: bool = False

    def is_first_shown(self, layout: Layout) -> bool:
        return layout.first_shown if self.first_shown is None else self.first_shown


def _strings(given: Any) -> list[str]:
    if isinstance(given, Mapping):
        return [f"{ours}={theirs}" for ours, values in given.items() for theirs in _strings(values)]
    if isinstance(given, Iterable) and not isinstance(given, str):
        return [str(value) for value in given]
    return [] if given is None else [str(given)]


def _pair(text: str, option: str, example: str) -> tuple[str, str]:
    ours, _, theirs = (part.strip() for part in text.partition("="))
    if not ours or not theirs:
        raise UrnboxError(f"{option} {text!r} needs urnbox's word and then yours, as in {option} {example}.")
    return ours, theirs
