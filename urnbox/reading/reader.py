"""`read` and `check`: one pass over the sources, which the first raises from and the second reports."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import pandas as pd

from urnbox.models.errors import UrnboxError
from urnbox.reading.assembly import Part, assemble, check_part
from urnbox.reading.cells import as_seen
from urnbox.reading.joins import join
from urnbox.reading.loading import load
from urnbox.reading.names import Names
from urnbox.reading.options import ReadOptions
from urnbox.reading.sheet import Findings, Sheet, listing
from urnbox.reading.study import SIMULATED, Study
from urnbox.reading.verdict import Check, in_words
from urnbox.signatures import takes

type Table = str | os.PathLike[str] | pd.DataFrame | Study
type Source = Table | Sequence[Table] | Mapping[Any, Table]

_JOINS = {"design": "trial", "participants": "participant"}


@takes(ReadOptions)
def read(source: Source, *, responses: bool = True, **options: Any) -> Study:
    """Read and check a table of trials.

    Parameters
    ----------
    source
        A path (CSV, TSV, Excel or Parquet), a DataFrame or a `Study`. Several, as a list or as a mapping from
        labels, are stacked with a ``session`` column that holds the labels (1, 2, ... for a list).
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
    if (
        isinstance(source, Study)
        and settings.participants is None
        and ("choice" in source.table or not responses)
    ):
        return Check(source, Findings().problems())
    findings, names = Findings(), Names(settings)
    joined: dict[str, Sheet] = {}
    for role in _JOINS:
        if (table := getattr(settings, role)) is not None:
            with _recorded(findings, name := _name(table, f"the {role} table")):
                joined[role] = load(table, name, names, settings, findings, role)
    if len(joined) < sum(getattr(settings, role) is not None for role in _JOINS):
        return Check(None, findings.problems())

    sources = _sessions(source)
    parts: list[Part] = []
    for label, table in sources.items():
        with _recorded(findings, name := _name(table, "the table" if label is None else f"table {label}")):
            # A study is already in urnbox's own names and codes.
            checked = isinstance(table, Study)
            own = ReadOptions() if checked else settings
            frame = table.table if isinstance(table, Study) else table
            sheet = load(frame, name, Names(own) if checked else names, own, findings)
            _label(sheet, label, insist=isinstance(source, Mapping))
            for role, other in joined.items():
                if not (checked and role == "design"):
                    join(sheet, other, _JOINS[role])
            parts.append(check_part(sheet, own, responses))
    if len(parts) == len(sources) and not any(isinstance(table, Study) for table in sources.values()):
        for pair in names.unmet.values():
            findings.add("", f"--column {pair} names a column that no file has. Check its spelling.")
    study = None
    if not findings:
        with _recorded(findings, ""):
            study = _finish(parts, sources, joined, findings)
    return Check(study, findings.problems(), _outline(parts) if study is None else ())


def read_by_participant(table: str | os.PathLike[str] | pd.DataFrame, name: str) -> pd.DataFrame:
    """Read a side table with a ``participant`` column, in any form that trials can have. Cells stay text."""
    findings, settings = Findings(), ReadOptions()
    sheet = load(table, _name(table, name), Names(settings), settings, findings, "participants")
    if not sheet.require("participant") or findings:
        raise UrnboxError(f"Cannot read {name}: {findings.problems()['problem'].iloc[0]}")
    return sheet.cells


@contextmanager
def _recorded(findings: Findings, source: str) -> Iterator[None]:
    """Record a problem that ends the reading of one source, and go on to the next."""
    try:
        yield
    except UrnboxError as error:
        findings.add(source, str(error))


def _name(table: object, otherwise: str) -> str:
    return os.fspath(table) if isinstance(table, str | os.PathLike) else otherwise


def _sessions(source: Source) -> dict[str | None, Table]:
    if isinstance(source, Mapping):
        labelled: dict[str | None, Table] = {as_seen(str(label)): table for label, table in source.items()}
        if len(labelled) < len(source):
            raise UrnboxError(f"The labels {listing(source)} are not distinct as text. Rename one.")
    elif isinstance(source, Sequence) and not isinstance(source, str):
        labelled = {str(i) if len(source) > 1 else None: table for i, table in enumerate(source, 1)}
    else:
        labelled = {None: source}
    if not labelled:
        raise UrnboxError("There is nothing to read. Give at least one file or DataFrame.")
    return labelled


def _label(sheet: Sheet, label: str | None, insist: bool) -> None:
    if label is None:
        return
    if "session" not in sheet:
        sheet.put("session", label)
        if insist:
            sheet.categories["session"] = pd.CategoricalDtype([label])
    elif insist:
        problem = f"This table is labelled {label!r}. Use the same label, or rename this column."
        sheet.flag(sheet.text("session") != label, "session", problem)
    else:
        sheet.note("its own 'session' column was kept.")


def _finish(
    parts: list[Part], sources: dict[str | None, Table], joined: dict[str, Sheet], findings: Findings
) -> Study:
    earlier = {label: table for label, table in sources.items() if isinstance(table, Study)}
    notes = [note for study in earlier.values() for note in study.notes] + findings.notes
    if "participants" in joined:
        listed = joined["participants"].text("participant").drop_duplicates()
        seen = pd.concat([part.others["participant"] for part in parts]).unique()
        if len(idle := listed[~listed.isin(seen)]):
            notes.append(f"The participants table also lists {listing(idle, len(idle))}, with no trials.")
    if SIMULATED not in notes and any("simulated" in part.others for part in parts):
        notes.append(SIMULATED)
    study = assemble(parts, notes)
    carried = [
        old.left_out if label is None else old.left_out.assign(session=label)
        for label, old in earlier.items()
        if len(old.left_out)
    ]
    if carried:
        study = replace(study, left_out=pd.concat([*carried, study.left_out], ignore_index=True))
    if study.table.empty:
        why = " or ".join(study.left_out["reason"].unique()) or "a count of 0"
        raise UrnboxError(f"No trial is usable. Each row was left out for this reason: {why}.")
    return study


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
