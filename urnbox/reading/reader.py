"""`read` and `check`: one pass over the sources, which the first raises from and the second reports."""

import os
from collections.abc import Hashable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import pandas as pd

from urnbox.models.errors import UrnboxError
from urnbox.reading.assembly import Part, assemble, check_part
from urnbox.reading.draw_rows import fold_draws
from urnbox.reading.joins import join, refuse_strays
from urnbox.reading.labels import label_from_names, number_sessions
from urnbox.reading.loading import clean_cells, lengthen, load_side_table, read_grid
from urnbox.reading.names import PERSONAL, Names, key
from urnbox.reading.options import ReadOptions
from urnbox.reading.selection import Selection
from urnbox.reading.sheet import Findings, Sheet, listing
from urnbox.reading.sources import Item, items_in, name_of
from urnbox.reading.sources import Source as Source
from urnbox.reading.stacking import File, layout, name_of_stack, tidy
from urnbox.reading.study import SIMULATED, Study
from urnbox.reading.verdict import Check, in_words
from urnbox.signatures import takes
from urnbox.words import NOT_ANALYSED, counted

_JOINS = {"design": "trial", "participants": "participant"}


@takes(ReadOptions)
def read(source: Source, *, responses: bool = True, **options: Any) -> Study:
    """Read and check a table of trials.

    Parameters
    ----------
    source
        A file (CSV, TSV, Excel, Parquet, SPSS or Stata), a folder, a pattern such as
        ``"raw/{participant}_*.csv"``, a DataFrame or a `Study`. Several, in a list, are stacked; if they hold
        the same people, they are sessions 1, 2 and so on. The keys of a mapping name the sessions.
    responses
        If false, read a design: participants, draws and choices are kept if given, but not required.
    **options
        The fields of `ReadOptions`.

    Raises
    ------
    UrnboxError
        For the first problem, with its row, column, value and remedy. `check` lists them all.
    """
    result = check(source, responses=responses, **options)
    if result.ok and result.study is not None:
        return result.study
    message = in_words(result.problems.iloc[0])
    if more := len(result.problems) - 1:
        are = "is 1 more problem" if more == 1 else f"are {more:,} more problems"
        message += f" There {are}; `urnbox check` lists them all."
    raise UrnboxError(message)


@takes(ReadOptions)
def check(source: Source, *, responses: bool = True, **options: Any) -> Check:
    """Say what was understood of a table of trials, and list every problem in it.

    Takes the arguments of `read`. Only a bad option raises an error.
    """
    settings = ReadOptions.of(**options)
    changes = settings.participants is not None or settings.where or settings.exclude or settings.keep
    if isinstance(source, Study) and not changes and (source.has_responses or not responses):
        return Check(source, Findings().problems())
    return _Reading(source, settings, responses).check()


class _Reading:
    """One pass over the sources. A problem that ends the reading of some files does not stop the rest."""

    def __init__(self, source: Source, options: ReadOptions, responses: bool) -> None:
        self.options, self.responses, self.is_labelled = options, responses, isinstance(source, Mapping)
        self.findings, self.names = Findings(), Names(options)
        self.selection = Selection(options, self.names)
        self.items = items_in(source, options, self.findings)
        self.earlier = [(item, item.table) for item in self.items if isinstance(item.table, Study)]
        self.joined: dict[str, Sheet] = {}
        self.is_complete = not self.findings

    def check(self) -> Check:
        for role in _JOINS:
            if (table := getattr(self.options, role)) is not None:
                with self._recorded(name := name_of(table, f"the {role} table")):
                    self.joined[role] = load_side_table(
                        table, name, self.names, self.options, self.findings, role
                    )
        if not self.is_complete:
            return Check(None, self.findings.problems())
        sheets = self._sheets()
        number_sessions(sheets, self.items)
        parts = self._parts([sheet for sheet in sheets if len(sheet.cells)])
        if self.is_complete:
            self.selection.finish(self.findings, self._listed_people())
            for pair in () if self.earlier else self.names.unmet.values():
                self.findings.add("", f"--column {pair} names a column that no file has. Check its spelling.")
        study = None
        if not self.findings:
            with self._recorded(""):
                study = self._finish(parts, sheets)
        return Check(study, self.findings.problems(), _outline(parts) if study is None else ())

    @contextmanager
    def _recorded(self, source: str) -> Iterator[None]:
        try:
            yield
        except UrnboxError as error:
            self.findings.add(source, str(error))
            self.is_complete = False

    def _is_checked(self, position: int) -> bool:
        return isinstance(self.items[position].table, Study)

    def _options_for(self, position: int) -> ReadOptions:
        """A study is already in urnbox's own names and codes."""
        return ReadOptions() if self._is_checked(position) else self.options

    def _sheets(self) -> list[Sheet]:
        """The chosen rows of all files, as one sheet for each layout."""
        stacks: dict[Hashable, list[File]] = {}
        for position, item in enumerate(self.items):
            with self._recorded(item.name):
                table = item.table.table if isinstance(item.table, Study) else item.table
                grid = read_grid(table, self.names, self.options)
                kind = layout(grid), tuple(item.labels), bool(item.stem), self._is_checked(position)
                stacks.setdefault(kind, []).append(File(position, item.name, grid))
        sheets = []
        for files in stacks.values():
            with self._recorded(name_of_stack(files)):
                options = self._options_for(files[0].position)
                names = self.names if options is self.options else Names(options)
                sheet, typed = lengthen(*tidy(files, names, self.findings), names)
                label_from_names(sheet, self.items, names, self.responses)
                if self.is_labelled:
                    sessions = dict.fromkeys(item.labels["session"] for item in self.items)
                    sheet.categories["session"] = pd.CategoricalDtype(list(sessions))
                clean_cells(sheet, typed, files[0].grid.delimiter, names, options)
                sheets.append(self.selection.pick_rows(sheet))
        return sheets

    def _parts(self, sheets: list[Sheet]) -> list[Part]:
        """Join the side tables, take out the excluded, and check the trials of the rest."""
        joined, parts = [], []
        listed = list(self.joined["participants"].cells) if "participants" in self.joined else []
        for sheet in sheets:
            with self._recorded(sheet.source):
                is_checked = self._is_checked(sheet.places["file"][0])
                strays = {
                    role: join(sheet, other, _JOINS[role])
                    for role, other in self.joined.items()
                    if not (is_checked and role == "design")
                }
                self.selection.find_excluded(sheet, listed)
                joined.append((sheet, strays))
        for sheet, strays in joined:
            with self._recorded(sheet.source):
                excluded, options = (
                    self.selection.is_excluded(sheet),
                    self._options_for(sheet.places["file"][0]),
                )
                for role, keys in strays.items():
                    refuse_strays(keys[~excluded[keys.index]], self.joined[role])
                trials = self.selection.drop_excluded(fold_draws(sheet, options))
                self.findings.forgive(sheet.places[excluded])
                if len(trials.cells):
                    parts.append(check_part(trials, options, self.responses))
        return parts

    def _listed_people(self) -> list[str]:
        table = self.joined.get("participants")
        return [] if table is None else list(table.text("participant").unique())

    def _kept(self, study: Study) -> tuple[str, ...]:
        """The covariates that the user gave on purpose."""
        by_key = {key(name): name for name in study.table}
        if unknown := [
            name for name in self.options.keep if key(self.names.lookup(name) or name) not in by_key
        ]:
            raise UrnboxError(
                f"--keep names no column {listing(unknown)}. Choose from {listing(study.covariates, 30)}."
            )
        wanted = {
            *(name for table in self.joined.values() for name in table.cells if key(name) not in PERSONAL),
            *(by_key[key(self.names.lookup(name) or name)] for name in self.options.keep),
            *(ours for ours, _ in self.options.column_pairs),
            *(name for item in self.items for name in item.labels),
            *(name for _, old in self.earlier for name in old.kept),
        }
        return tuple(name for name in study.covariates if name in wanted)

    def _finish(self, parts: list[Part], sheets: list[Sheet]) -> Study:
        removed = self.selection.removed
        if not parts:
            raise UrnboxError(f"Nobody is left to analyse: {listing(removed['reason'].unique())}.")
        notes = [note for _, old in self.earlier for note in old.notes] + self.findings.notes
        seen = {
            *removed["participant"],
            *(who for sheet in sheets for who in sheet.text("participant").unique()),
        }
        if idle := [who for who in self._listed_people() if who not in seen]:
            notes.append(f"The participants table also lists {listing(idle, len(idle))}, with no trials.")
        if SIMULATED not in notes and any("simulated" in part.others for part in parts):
            notes.append(SIMULATED)
        study = assemble(parts, notes)
        if study.table.empty:
            why = " or ".join(study.left_out["reason"].unique()) or "a count of 0"
            raise UrnboxError(f"No trial is usable. Each row was left out for this reason: {why}.")
        gone = removed[
            ~removed["participant"].isin(["", *study.participants, *study.left_out["participant"]])
        ]
        named = [
            f"{NOT_ANALYSED} ({reason}): {counted(len(ids), 'participant')}, {listing(ids, len(ids))}."
            for reason, ids in gone.drop_duplicates("participant", keep="last").groupby("reason", sort=False)[
                "participant"
            ]
        ]
        return replace(
            study,
            left_out=_after(
                [_with_session(old.left_out, item, study) for item, old in self.earlier], study.left_out
            ),
            excluded=_after([old.excluded for _, old in self.earlier], removed),
            notes=(*study.notes, *named),
            kept=self._kept(study),
        )


def _with_session(left_out: pd.DataFrame, item: Item, study: Study) -> pd.DataFrame:
    if "session" in left_out or "session" not in study.table:
        return left_out
    return left_out.assign(session=item.labels.get("session", str(item.argument)))


def _after(earlier: list[pd.DataFrame], table: pd.DataFrame) -> pd.DataFrame:
    """Carry over what the sources that were studies had already lost."""
    carried = [old for old in earlier if len(old)]
    return pd.concat([*carried, table], ignore_index=True) if carried else table


def read_by_participant(table: str | os.PathLike[str] | pd.DataFrame, name: str) -> pd.DataFrame:
    """Read a side table with a ``participant`` column, in any form that trials can have. Cells stay text."""
    findings, settings = Findings(), ReadOptions()
    sheet = load_side_table(table, name_of(table, name), Names(settings), settings, findings, "participants")
    if not sheet.require("participant") or findings:
        raise UrnboxError(f"Cannot read {name}: {findings.problems()['problem'].iloc[0]}")
    return sheet.cells


def _outline(parts: list[Part]) -> tuple[str, ...]:
    """What can be said of sources that have problems."""
    lines = []
    for part in parts:
        counts = [f"rows: {len(part.fate):,}"]
        if "participant" in part.others:
            counts.append(f"participants: {part.others['participant'].nunique():,}")
        if "condition" in part.others:
            counts.append(f"conditions: {listing(part.others['condition'].unique())}")
        lines.append(f"Read as the {part.task} task ({'; '.join(counts)}).")
    return tuple(lines)
