"""The comparisons that a formula's terms call for, and how users write them."""

import itertools
import math
import re
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from urnbox.models.errors import UrnboxError
from urnbox.models.populations.formulas import Design
from urnbox.models.populations.predictors import Averaging, find_level, level_name, levels
from urnbox.models.populations.regression import varying_within

type Setting = tuple[tuple[str, Any], ...]
"""Some predictors, each with the value that everyone is given."""


class Step(NamedTuple):
    """A predictor's change from ``low`` to ``high``. A slope is such a change in a number."""

    column: str
    high: Any
    low: Any
    is_slope: bool = False

    @property
    def name(self) -> str:
        return f"{self.column}: {level_name(self.high)} - {level_name(self.low)}"


class Contrast(NamedTuple):
    """The difference that one step makes, or with several steps a difference of differences.

    The predictors in ``at`` are held at a value, and all others stay as they are in the study.
    """

    steps: tuple[Step, ...]
    at: Setting = ()

    @property
    def name(self) -> str:
        steps = (
            " x ".join(f"({step.name})" for step in self.steps) if self.is_interaction else self.steps[0].name
        )
        held = ", ".join(f"{column}={level_name(value)}" for column, value in self.at)
        return f"{steps} at {held}" if held else steps

    @property
    def is_interaction(self) -> bool:
        return len(self.steps) > 1

    @property
    def columns(self) -> set[str]:
        return {step.column for step in self.steps}

    def corners(self) -> Iterator[tuple[np.ndarray, Setting]]:
        """Give each setting that is compared, with its weights in the first step's high and low sides."""
        for ends in itertools.product((0, 1), repeat=len(self.steps)):
            setting = [(s.column, s.low if end else s.high) for s, end in zip(self.steps, ends, strict=True)]
            yield np.eye(2)[ends[0]] * (-1) ** sum(ends[1:]), tuple(sorted([*setting, *self.at]))


def _rounded(value: float, sd: float) -> float:
    """Keep three digits of the sd, so that a contrast is exactly what its name says."""
    return round(float(value), 2 - math.floor(math.log10(sd))) + 0.0


class Predictors:
    """The predictors of some designs, over the cells of a study.

    Attributes
    ----------
    terms
        The columns of each term, by its name in a formula. An interaction brings its lower terms along.
    within
        The columns that vary within a person.
    """

    def __init__(self, designs: Iterable[Design], cells: pd.DataFrame, averaging: Averaging) -> None:
        self.cells, self.columns, self._averaging = cells, list(cells)[1:], averaging
        self.designs = {design.formula.predictors: design for design in designs}
        self.within = varying_within(cells, self.columns)
        self._factors = {name for design in self.designs.values() for name in design.categorical}
        self._bases: dict[tuple[str, Setting], np.ndarray] = {}
        names: dict[frozenset[str], str] = {}
        for design in self.designs.values():
            for name, columns in design.formula.term_columns.items():
                names.setdefault(frozenset(columns), name)
        for term in list(names):
            for size in range(1, len(term)):
                for lower in itertools.combinations(sorted(term), size):
                    names.setdefault(frozenset(lower), ":".join(lower))
        self.terms = {name: set(columns) for columns, name in names.items()}

    def has_levels(self, column: str) -> bool:
        """Tell whether a predictor is compared by its levels: a factor is, and a number with two values."""
        return column in self._factors or self.cells[column].nunique() == 2

    @property
    def groupings(self) -> list[str]:
        """The predictors that make groups of people."""
        return [name for name in self.columns if self.has_levels(name) and name not in self.within]

    def in_order(self, columns: set[str]) -> list[str]:
        """Put factors before numbers, and what describes people before what varies within them."""
        ordered = [name for name in self.columns if name in columns]
        return sorted(ordered, key=lambda name: (not self.has_levels(name), name in self.within))

    def term_of(self, contrast: Contrast) -> str:
        return next(name for name, columns in self.terms.items() if columns == contrast.columns)

    def moderators(self, columns: set[str]) -> list[str]:
        """Name the other predictors that some columns interact with."""
        above = set().union(*(term for term in self.terms.values() if term > columns))
        return [name for name in self.columns if name in above - columns]

    def averaged_over(self, contrast: Contrast) -> list[str]:
        return [name for name in self.moderators(contrast.columns) if name not in dict(contrast.at)]

    def adjusted_for(self, contrast: Contrast) -> list[str]:
        involved = {*contrast.columns, *dict(contrast.at), *self.moderators(contrast.columns)}
        return [name for name in self.columns if name not in involved]

    def rows(self, setting: Setting) -> np.ndarray:
        """Tell which cells have a setting's levels. Its numbers play no part."""
        chosen = np.ones(len(self.cells), bool)
        for column, value in setting:
            if self.has_levels(column):
                chosen &= (self.cells[column] == value).to_numpy()
        return chosen

    def sd(self, column: str) -> float:
        return self._averaging.mean_and_sd(self.cells[column])[1]

    def basis(self, design: Design, setting: Setting) -> np.ndarray:
        """Give a design's basis by cell, with everyone at one setting."""
        key = design.formula.predictors, setting
        if key not in self._bases:
            self._bases[key] = design.at(self.cells.assign(**dict(setting)))
        return self._bases[key]

    def sides(self, design: Design, contrast: Contrast) -> np.ndarray:
        """Give the weights, as (high, low) × coefficient, that average each side over the study."""
        corners = [np.outer(w, design.shares @ self.basis(design, at)) for w, at in contrast.corners()]
        return np.sum(corners, axis=0)

    def _levels_of(self, columns: Iterable[str]) -> Iterator[Setting]:
        factors = [name for name in columns if self.has_levels(name)]
        return itertools.product(*([(name, level) for level in levels(self.cells[name])] for name in factors))

    def _slope(self, column: str, at: Setting) -> Step:
        """Go one sd up from the mean. Where slopes may differ by group, it is the narrowest group's sd."""
        values = self.cells[column].to_numpy(float)
        weights = self._averaging.weights(values)
        mean, sd = self._averaging.mean_and_sd(values)
        if groups := [self.rows(own) for own in self._levels_of(self.moderators({column})) if own]:
            spreads = [values[rows].std(ddof=1) for rows in groups if np.unique(values[rows]).size > 1]
            sd, own = min(spreads, default=sd), self.rows(at) * weights
            mean = np.average(values, weights=own) if own.any() else mean
        low = _rounded(mean, sd)
        return Step(column, _rounded(low + _rounded(sd, sd), sd), low, True)

    def _shared_range(self, column: str, contrast: Contrast) -> tuple[float, float]:
        values = [self.cells.loc[self.rows(setting), column] for _, setting in contrast.corners()]
        return max(own.min() for own in values), min(own.max() for own in values)

    def _at_shared_scores(self, contrast: Contrast) -> Contrast | None:
        """Hold each number that interacts with the compared levels at a value that all of them have."""
        if all(step.is_slope for step in contrast.steps):
            return contrast
        for column in (name for name in self.averaged_over(contrast) if not self.has_levels(name)):
            low, high = self._shared_range(column, contrast)
            if not low <= high:
                return None
            value = float(np.clip(_rounded(*self._averaging.mean_and_sd(self.cells[column])), low, high))
            contrast = contrast._replace(at=(*contrast.at, (column, value)))
        return contrast

    def _wanted(self, term: str, by_level: bool) -> Iterator[Contrast]:
        columns = self.in_order(self.terms[term])
        for at in self._levels_of(self.moderators(self.terms[term]) if by_level else ()):
            steps = [
                [Step(name, high, low) for low, high in itertools.combinations(levels(self.cells[name]), 2)]
                if self.has_levels(name)
                else [self._slope(name, at)]
                for name in columns
            ]
            yield from (Contrast(own, at) for own in itertools.product(*steps))

    def of_term(self, term: str, by_level: bool = True) -> list[Contrast]:
        """Give every pair of a term's levels, or its slope, at each level of what it interacts with."""
        return [found for own in self._wanted(term, by_level) if (found := self._at_shared_scores(own))]

    def incomparable(self) -> Iterator[Contrast]:
        """Give the contrasts that ``of_term`` leaves out, since the levels have no score in common."""
        for term in self.terms:
            yield from (own for own in self._wanted(term, True) if self._at_shared_scores(own) is None)

    def chosen(self, names: Iterable[str] = ()) -> list[Contrast]:
        """Read the contrasts that were asked for. By default, those of every term, and means over levels."""
        found = [contrast for name in names for contrast in self.parse(name)]
        if not found:
            for term, columns in self.terms.items():
                found += self.of_term(term, by_level=False) if all(map(self.has_levels, columns)) else []
                found += self.of_term(term)
        return list(dict.fromkeys(found))

    def _value(self, column: str, text: str) -> Any:
        if column in self._factors:
            return find_level(self.cells[column], text.strip())
        number: Any = pd.to_numeric(text.strip(), errors="coerce")
        return None if pd.isna(number) else float(number)

    def _step(self, text: str) -> Step | None:
        found = []
        for column in self.columns:
            rest = text.strip().removeprefix(f"{column}:")
            for dash in re.finditer("-", rest):
                high, low = self._value(column, rest[: dash.start()]), self._value(column, rest[dash.end() :])
                if high is not None and low is not None:
                    found.append(Step(column, high, low, not self.has_levels(column)))
        return found[0] if len(found) == 1 else None

    def _read(self, text: str) -> Contrast | None:
        if step := self._step(text):
            return Contrast((step,))
        if held := re.fullmatch(r"(.*)(?: at |,)([^=,]+?)=(.+)", text):
            contrast, column = self._read(held[1].strip()), held[2].strip()
            if contrast is None or column not in set(self.columns) - contrast.columns:
                return None
            value = self._value(column, held[3])
            return None if value is None else contrast._replace(at=(*contrast.at, (column, value)))
        parts = re.split(r"\)\s*[x×*]\s*\(", text.removeprefix("(").removesuffix(")"))
        steps = tuple(step for step in map(self._step, parts) if step)
        return Contrast(steps) if len({step.column for step in steps}) == len(parts) else None

    def parse(self, text: str) -> list[Contrast]:
        """Read a term, or ``[column:] high - low`` or ``(step) x (step)`` with any ``at name=value``."""
        named = {part.strip() for part in text.split(":")}
        for term, columns in self.terms.items():
            if text.strip() == term or named == columns:
                return self.of_term(term)
        contrast = self._read(text.strip().replace("−", "-"))
        if contrast is None:
            examples = " or ".join(repr(contrast.name) for contrast in self.chosen()[:4])
            raise UrnboxError(f"Cannot tell which contrast {text!r} is. Write it like {examples}.")
        if contrast.columns not in self.terms.values():
            interaction = " * ".join(step.column for step in contrast.steps)
            raise UrnboxError(
                f"The contrast {text!r} needs an interaction. Put {interaction} in the formula."
            )
        for design in self.designs.values():
            with np.errstate(invalid="ignore"):
                if not np.isfinite(self.sides(design, contrast)).all():
                    raise UrnboxError(
                        f"The contrast {text!r} has a value at which {design.formula.text!r} is undefined."
                    )
        shared = self._at_shared_scores(contrast)
        if shared:
            for column in self.moderators(contrast.columns):
                if not self.has_levels(column) and column in dict(contrast.at):
                    low, high = self._shared_range(column, contrast)
                    shared = shared if low <= dict(contrast.at)[column] <= high else None
        if shared is None:
            raise UrnboxError(
                f"The contrast {text!r} compares groups at a score that one of them does not have. Name a "
                "value that both have, or take the interaction out of the formula."
            )
        return [shared]
