"""From what a user names (files, folders, patterns, DataFrames) to the single tables to read."""

import glob
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import pandas as pd

from urnbox.models.errors import UrnboxError
from urnbox.output.words import counted
from urnbox.reading.cells import as_seen
from urnbox.reading.files import ENDINGS, FOREIGN, JSON
from urnbox.reading.options import ReadOptions
from urnbox.reading.sheet import Findings, listing
from urnbox.reading.study import Study

type Table = str | os.PathLike[str] | pd.DataFrame | Study
type Source = Table | Sequence[Table] | Mapping[Any, Table]

_PLACEHOLDER = re.compile(r"\{([^\W\d]\w*)\}")


@dataclass(frozen=True)
class Item:
    """One table to read.

    Attributes
    ----------
    argument
        The position, from 1, of the file, folder or pattern that gave it.
    labels
        The columns that its file name or its key in a mapping gives it.
    stem
        Its file's name, if it is one of a set of files and so may stand for a person.
    """

    table: Table
    name: str
    argument: int = 1
    labels: dict[str, str] = field(default_factory=dict)
    stem: str = ""


def name_of(table: object, otherwise: str) -> str:
    return os.fspath(table) if isinstance(table, str | os.PathLike) else otherwise


def items_in(source: Source, options: ReadOptions, findings: Findings) -> list[Item]:
    """List the tables in order. Each folder's or pattern's files are sorted by name."""
    arguments = _arguments(source)
    side_tables = _resolved([options.design, options.participants])
    items: list[Item] = []
    passed_over: dict[str, list[Path]] = {}
    for position, (label, table) in enumerate(arguments.items(), 1):
        session = {"session": label} if isinstance(source, Mapping) else {}
        if not isinstance(table, str | os.PathLike):
            name = f"table {label}" if session or len(arguments) > 1 else "the table"
            items.append(Item(table, name, position, session))
        elif (listed := _files(Path(table).expanduser())) is None:
            stem = Path(table).stem if len(arguments) > 1 and not session else ""
            items.append(Item(table, os.fspath(table), position, session, stem))
        else:
            files, others = listed
            found = [path for path in files if path.resolve() not in side_tables]
            items += [Item(path, str(path), position, files[path] | session, path.stem) for path in found]
            passed_over[os.fspath(table)] = others
            if not found:
                advice = [FOREIGN[path.suffix.lower()] for path in others if path.suffix.lower() in FOREIGN]
                beside = f" There are {listing(map(str, others), 5)}." if others else ""
                remedy = advice[0] if advice else f"Check the path.{beside}"
                findings.add(os.fspath(table), f"No file of trials is there. {remedy}")
    taken = side_tables | _resolved([item.table for item in items])
    for pattern, others in passed_over.items():
        if missed := [str(path) for path in others if path.resolve() not in taken]:
            example = next((item.name for item in items if item.stem), pattern)
            closest = listing(get_close_matches(example, missed, n=len(missed), cutoff=0), 5)
            findings.notes.append(f"{pattern} leaves {counted(len(missed), 'file')} unread: {closest}.")
    return items


def _resolved(tables: list[object]) -> set[Path]:
    return {Path(table).expanduser().resolve() for table in tables if isinstance(table, str | os.PathLike)}


def _arguments(source: Source) -> dict[str, Table]:
    if isinstance(source, Mapping):
        labelled = {as_seen(str(label)): table for label, table in source.items()}
        if len(labelled) < len(source):
            raise UrnboxError(f"The labels {listing(source)} are not distinct as text. Rename one.")
    elif isinstance(source, Sequence) and not isinstance(source, str):
        labelled = {str(i): table for i, table in enumerate(source, 1)}
    else:
        labelled = {"1": source}
    if not labelled:
        raise UrnboxError("There is nothing to read. Give at least one file or DataFrame.")
    return labelled


def _files(path: Path) -> tuple[dict[Path, dict[str, str]], list[Path]] | None:
    """The files of a folder or pattern, with what their names say, and those missed. None for one file."""
    if os.path.isdir(path):
        present = _visible(list(path.iterdir()))
        files = [file for file in present if file.suffix.lower() in ENDINGS and file.is_file()]
        files = files or [file for file in present if file.suffix.lower() in JSON]
        return {file: {} for file in files}, sorted(set(present) - set(files))
    text = path.as_posix()
    if os.path.exists(path) or not (_PLACEHOLDER.search(text) or "*" in text or "?" in text):
        return None
    names, wildcards = _name_pattern(text), _PLACEHOLDER.sub("*", text).replace("[", "[[]")
    matched = {
        file: {column: as_seen(value) for column, value in match.groupdict().items()}
        for file in _visible([Path(name) for name in glob.glob(wildcards)])
        if file.is_file() and (match := names.fullmatch(file.as_posix()))
    }
    # Any name will do, from the first part of the path that has a wildcard.
    loose = re.sub(r"[^/]*[*?].*", lambda rest: re.sub("[^/]+", "*", rest[0]), wildcards)
    beside = _visible([Path(name) for name in glob.glob(loose)])
    return matched, [
        f for f in beside if f not in matched and f.suffix.lower() in (*ENDINGS, path.suffix.lower())
    ]


def _name_pattern(text: str) -> re.Pattern[str]:
    """A placeholder takes as little of a name as it can, so ``{participant}_*`` ends at the first ``_``."""
    parts, seen = [], set()
    for k, part in enumerate(_PLACEHOLDER.split(text)):
        if k % 2:
            parts.append(f"(?P={part})" if part in seen else f"(?P<{part}>[^/]+?)")
            seen.add(part)
        else:
            parts.append(re.escape(part).replace(r"\*", "[^/]*").replace(r"\?", "[^/]"))
    return re.compile("".join(parts), re.IGNORECASE)


def _visible(paths: list[Path]) -> list[Path]:
    """Sort as people do, with 2 before 10, and without hidden files and Office's lock files."""

    def order(path: Path) -> tuple[str, str]:
        return re.sub(r"\d+", lambda digits: digits[0].zfill(30), path.as_posix()), path.as_posix()

    return sorted((path for path in paths if not path.name.startswith((".", "~$"))), key=order)
