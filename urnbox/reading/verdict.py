"""What `check` returns, and how a problem is put into words."""

from dataclasses import dataclass
from html import escape

import pandas as pd

from urnbox.models.tasks.assumptions import task_assumptions
from urnbox.reading.sheet import listing
from urnbox.reading.study import Study
from urnbox.words import counted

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

    @property
    def ok(self) -> bool:
        """Whether `read` accepts the source."""
        return self.problems.empty

    def _listed(self) -> list[str]:
        """Every kind of problem, with its first few cells in full and the other rows by number."""
        lines = []
        for _, kind in self.problems.groupby(["source", "column", "problem"], sort=False):
            lines += [in_words(problem) for _, problem in kind.head(_SHOWN_OF_A_KIND).iterrows()]
            if len(kind) > _SHOWN_OF_A_KIND:
                lines[-1] += f" The same in row {listing(kind['row'].iloc[_SHOWN_OF_A_KIND:].tolist(), 50)}."
        return lines

    def _assumed(self) -> list[str]:
        """The task as the models will take it."""
        sentences = [] if self.study is None else task_assumptions(self.study.task, self.study.table)
        return (
            [*sentences, "To assume otherwise, fit with --hazard, --first-shown or --no-first-shown."]
            if sentences
            else []
        )

    def _foretold(self) -> list[str]:
        """How many will be analysed, who a formula would stop at, and what a saved fit will lack."""
        if self.study is None or "participant" not in self.study.table:
            return []
        table, flow, sentences = self.study.table, self.study.flow, []
        if len(flow) > 2:
            people, trials = flow[["participants", "trials"]].to_numpy()[[0, -1]].T.tolist()
            sentences.append(
                f"Of {counted(people[0], 'participant')} and {counted(trials[0], 'trial')} that were read, "
                f"{people[1]:,} and {trials[1]:,} will be analysed."
            )
        for name in self.study.covariates:
            absent = table[name].isna()
            lacking = table.loc[absent, "participant"].unique()
            of_people = name in self.study.kept or absent.groupby(table["participant"]).nunique().max() == 1
            if of_people and 0 < len(lacking) < len(self.study.participants):
                sentences.append(
                    f"{name!r} is missing for {counted(len(lacking), 'participant')}: {listing(lacking)}. "
                    f'To use it in a formula, add --exclude "{name} is missing".'
                )
        if withheld := self.study.withheld([]):
            sentences.append(
                f"Saved fits and reports will not hold {listing(withheld)}, unless the analysis uses them or "
                "--keep names them."
            )
        return sentences

    def _headline(self) -> str:
        return "No problems found." if self.ok else f"{counted(len(self.problems), 'problem')}:"

    def __repr__(self) -> str:
        understood = (
            self.outline if self.study is None else [repr(self.study), *self._foretold(), *self._assumed()]
        )
        return "\n".join([*understood, self._headline(), *(f"- {line}" for line in self._listed())])

    def _repr_html_(self) -> str:
        understood = "".join(
            f"<p>{escape(line)}</p>" for line in (*self.outline, *self._foretold(), *self._assumed())
        )
        items = "".join(f"<li>{escape(line)}</li>" for line in self._listed())
        study = "" if self.study is None else self.study._repr_html_()
        return f"{study}{understood}<p><strong>{self._headline()}</strong></p><ul>{items}</ul>"
