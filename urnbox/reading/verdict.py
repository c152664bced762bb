"""What `check` returns, and how a problem is put into words."""

from collections.abc import Iterator
from dataclasses import dataclass
from html import escape

import pandas as pd

from urnbox.models.tasks.assumptions import task_assumptions
from urnbox.models.tasks.columns import BY_STEP
from urnbox.output.words import counted
from urnbox.reading.sheet import listing
from urnbox.reading.study import Study
from urnbox.reading.summary import summary

_SHOWN_OF_A_KIND = 5


def in_words(problem: pd.Series) -> str:
    """One row of `Check.problems` as a sentence that names its place."""
    place = [problem["source"]] if problem["source"] else []
    if pd.notna(problem["row"]):
        place.append(f"row {problem['row']}")
        if problem["column"]:
            value = problem["value"] if len(problem["value"]) <= 120 else problem["value"][:117] + "..."
            place += [f"column {problem['column']!r}", f"value {value!r}" if value else "empty"]
    return f"{', '.join(place)}: {problem['problem']}" if place else problem["problem"]


@dataclass(frozen=True, eq=False, repr=False)
class Check:
    """What was understood of a source, and what is wrong with it.

    Attributes
    ----------
    study
        The trials, or ``None`` if there is a problem.
    problems
        One row for each: ``source``, ``row`` (missing if it concerns the whole source), ``column``, ``value``
        and ``problem``, which includes the remedy.
    outline
        What could be understood in spite of the problems.
    """

    study: Study | None
    problems: pd.DataFrame
    outline: tuple[str, ...] = ()
    first_shown: bool | None = None

    @property
    def ok(self) -> bool:
        """Whether the source can be fitted as it is."""
        return self.problems.empty

    def _listed(self) -> list[str]:
        """Every kind of problem, with its first few cells in full and the other rows by number."""
        lines = []
        for _, kind in self.problems.groupby(["source", "column", "problem"], sort=False):
            lines += [in_words(problem) for _, problem in kind.head(_SHOWN_OF_A_KIND).iterrows()]
            if len(kind) > _SHOWN_OF_A_KIND:
                lines[-1] += f" The same in row {listing(kind['row'].iloc[_SHOWN_OF_A_KIND:].tolist(), 20)}."
        return lines

    def _understood(self, study: Study) -> Iterator[str]:
        yield from (study.headline, *summary(study), *study.all_notes, *study.notes_on_columns())
        if len(flow := study.flow) > 2 and study.participants:
            people, trials = flow[["participants", "trials"]].to_numpy()[[0, -1]].T.tolist()
            yield (
                f"Of {counted(people[0], 'participant')} and {counted(trials[0], 'trial')} that were read, "
                f"{people[1]:,} and {trials[1]:,} will be analysed."
            )
        if withheld := [name.removesuffix(BY_STEP) for name in study.withheld([])]:
            yield f"Saved fits will not hold {listing(withheld, 5)}, unless a model or --keep names them."
        if assumed := task_assumptions(study.task, study.table, first_shown=self.first_shown):
            options = (
                "--hazard, --first-shown or --no-first-shown" if "draws" in study.table else "--no-own-prior"
            )
            yield " ".join([*assumed, f"To assume otherwise, fit with {options}."])

    def __repr__(self) -> str:
        understood = self.outline if self.study is None else self._understood(self.study)
        verdict = "No problems found." if self.ok else f"{counted(len(self.problems), 'problem')}:"
        return "\n".join([*dict.fromkeys(understood), verdict, *(f"- {line}" for line in self._listed())])

    def _repr_html_(self) -> str:
        return f'<pre style="white-space: pre-wrap">{escape(repr(self))}</pre>'
