"""Write results without running users' text as a formula or a path, and without harming their files."""

import hashlib
import json
import os
import re
import shutil
import tempfile
import unicodedata
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import pandas as pd
from filelock import FileLock

from urnbox.models.errors import UrnboxError

MANIFEST = ".urnbox.json"

# Apostrophes that are already there get one more, so that the guard can be undone.
_FORMULA = r"'*[ \t\r\n]*[=+@-]"
_NUMBER = r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?|-inf"
_WINDOWS_DEVICES = r"con|prn|aux|nul|com\d|lpt\d"


def write_table(frame: pd.DataFrame, path: str | os.PathLike[str]) -> None:
    """Write a UTF-8 CSV file without the index.

    Text that a spreadsheet would run, such as ``=1+1``, gets an apostrophe in front, which `read` takes off.
    """
    guarded = frame.copy()
    for i, (_, column) in enumerate(frame.items()):
        # Long columns repeat a few values, which seldom need a guard.
        values = column.dropna().unique() if isinstance(column.dtype, pd.StringDtype) else column
        if column.dtype.kind in "OU" and any(_guard(value) is not value for value in values):
            guarded.isetitem(i, pd.Series([_guard(value) for value in column], frame.index, dtype=object))
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    guarded.rename(columns=_guard).to_csv(path, index=False, lineterminator="\n")


def _guard(value: Any) -> Any:
    risky = isinstance(value, str) and re.match(_FORMULA, value) and not re.fullmatch(_NUMBER, value)
    return f"'{value}" if risky else value


def unguard(text: pd.Series) -> pd.Series:
    """Take off the apostrophes that `write_table` added."""
    if not text.str.startswith("'").any():
        return text
    return text.str.replace(f"^'({_FORMULA})", r"\1", regex=True)


def safe_name(text: str) -> str:
    """A portable file name, without an ending, that no other text gets, even where letter case is ignored.

    ``weighting:hierarchical`` gives ``weighting-hierarchical``. Text with capitals, spaces or other signs
    keeps what is readable and gains a hash of the whole.
    """
    plain = re.fullmatch(r"[a-z0-9][a-z0-9_+]*(:[a-z0-9_+]+)*", text) and len(text) <= 60
    if plain and not re.fullmatch(_WINDOWS_DEVICES, text):
        return text.replace(":", "-")
    letters = unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode()
    readable = "-".join(re.findall(r"[A-Za-z0-9_+]+", letters))[:48].strip("-+") or "name"
    # No plain name holds two hyphens in a row.
    return f"{readable}--{hashlib.sha256(text.encode(errors='surrogatepass')).hexdigest()[:10]}"


def check_folder(path: str | os.PathLike[str], names: Iterable[str] = ()) -> None:
    """Refuse now, before a long computation, if `output_folder` could not write these files.

    Parameters
    ----------
    path
        The output folder, which need not exist.
    names
        Paths within it, or patterns such as ``fits/*.nc``.
    """
    folder = Path(path).expanduser()
    nearest = next(place for place in (folder, *folder.absolute().parents) if os.path.lexists(place))
    if not nearest.is_dir():
        raise UrnboxError(f"{nearest} is not a folder. Choose another place with --out.")
    if not os.access(nearest, os.W_OK | os.X_OK):
        raise UrnboxError(f"You may not write in {nearest}. Choose another folder with --out.")
    written = _written(folder)
    blocked: list[Path] = []
    for name in names:
        parents = [folder / parent for parent in Path(name).parents]
        blocked += [parent for parent in parents if os.path.lexists(parent) and not parent.is_dir()]
        for target in folder.glob(name) if "*" in name else [folder / name]:
            if os.path.lexists(target) and not _is_ours(target, written):
                blocked.append(target)
    if blocked:
        shown = ", ".join(sorted({str(target.relative_to(folder)) for target in blocked}))
        raise UrnboxError(
            f"{folder} holds {shown}, which urnbox did not write or which has changed since. "
            "Move that away, or choose another folder with --out."
        )


@contextmanager
def output_folder(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield an empty folder to write in, and move its files into `path` only if all goes well.

    Only files that urnbox wrote, and that are unchanged since, are replaced. If another is in the way,
    nothing is moved, and the error says where the new results were kept.
    """
    folder = Path(path).expanduser()
    check_folder(folder)
    created = [place for place in (folder, *folder.parents) if not place.exists()]
    folder.mkdir(parents=True, exist_ok=True)
    # Inside the folder, so that moving a file is a rename within one file system.
    work = Path(tempfile.mkdtemp(prefix=".urnbox-", dir=folder))
    staging = work / "new"
    try:
        staging.mkdir()
        yield staging
        try:
            with FileLock(folder / ".urnbox.lock"):
                _publish(staging, folder, work)
        except (UrnboxError, OSError) as error:
            kept = staging.rename(folder / work.name.replace(".urnbox", "unsaved"))
            raise UrnboxError(f"{error}\nThe new results are kept in {kept}.") from error
    finally:
        shutil.rmtree(work, ignore_errors=True)
        with suppress(OSError):
            for place in created:
                place.rmdir()


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _written(folder: Path) -> dict[Path, str]:
    """The hashes of the files that urnbox wrote. Without a readable record, none counts as its own."""
    try:
        files = json.loads((folder / MANIFEST).read_bytes())["files"]
        return {folder / name: digest for name, digest in files.items()}
    except (OSError, ValueError, LookupError, TypeError, AttributeError):
        return {}


def _is_ours(target: Path, written: dict[Path, str]) -> bool:
    return (
        target in written
        and target.is_file()
        and not target.is_symlink()
        and _digest(target) == written[target]
    )


def _publish(staging: Path, folder: Path, work: Path) -> None:
    names = sorted(file.relative_to(staging).as_posix() for file in staging.rglob("*") if file.is_file())
    check_folder(folder, names)
    files = {target.relative_to(folder).as_posix(): digest for target, digest in _written(folder).items()}
    files |= {name: _digest(staging / name) for name in names}
    (work / MANIFEST).write_text(json.dumps({"files": files}, indent=1, sort_keys=True) + "\n")
    moves = [(staging / name, folder / name) for name in names] + [(work / MANIFEST, folder / MANIFEST)]
    # If a move fails or is interrupted, those before it are undone, so old and new results never mix.
    with ExitStack() as undo:
        for i, (new, target) in enumerate(moves):
            target.parent.mkdir(parents=True, exist_ok=True)
            for source, destination in ((target, work / f"old-{i}"), (new, target)):
                if source.exists():
                    undo.callback(_move_back, source, destination)
                    shutil.move(source, destination)
        undo.pop_all()


def _move_back(source: Path, destination: Path) -> None:
    if not source.exists():
        shutil.move(destination, source)
