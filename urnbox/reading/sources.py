"""From what a user names (files, folders, patterns, DataFrames) to the single tables to read."""

import glob
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from urnbox.models.errors import UrnboxError
from urnbox.reading.cells import as_seen
from urnbox.reading.files import ENDINGS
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
    side_tables = {
        Path(table).expanduser().resolve()
        for table in (options.design, options.participants)
        if isinstance(table, str | os.PathLike)
    }
    items = []
    for position, (label, table) in enumerate(arguments.items(), 1):
        session = {"session": label} if isinstance(source, Mapping) else {}
        if not isinstance(table, str | os.PathLike):
            name = f"table {label}" if session or len(arguments) > 1 else "the table"
            items.append(Item(table, name, position, session))
        elif (files := _files(Path(table).expanduser(), findings)) is None:
            stem = Path(table).stem if len(arguments) > 1 and not session else ""
            items.append(Item(table, os.fspath(table), position, session, stem))
        else:
            found = [path for path in files if path.resolve() not in side_tables]
            items += [Item(path, str(path), position, files[path] | session, path.stem) for path in found]
            if not found:
                findings.add(os.fspath(table), "No file of trials is there. Check the path.")
    return items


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


def _files(path: Path, findings: Findings) -> dict[Path, dict[str, str]] | None:
    """The files of a folder or pattern, with what their names say. None for the path of one file."""
    if os.path.isdir(path):
        present = _visible(list(path.iterdir()))
        files = [file for file in present if file.suffix.lower() in ENDINGS and file.is_file()]
        if others := sorted({file.suffix or file.name for file in set(present) - set(files)}):
            findings.notes.append(f"{path}: passed over {listing(others)}, as no files of trials.")
        return {file: {} for file in files}
    text = path.as_posix()
    if os.path.exists(path) or not (_PLACEHOLDER.search(text) or "*" in text or "?" in text):
        return None
    names = _name_pattern(text)
    wildcards = _PLACEHOLDER.sub("*", text).replace("[", "[[]")
    return {
        file: {column: as_seen(value) for column, value in match.groupdict().items()}
        for file in _visible([Path(name) for name in glob.glob(wildcards)])
        if file.is_file() and (match := names.fullmatch(file.as_posix()))
    }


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
