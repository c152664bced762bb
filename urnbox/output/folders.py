"""Write results without running users' text as a formula or a path, and without harming their files."""

import hashlib
import json
import os
import re
import secrets
import shutil
import unicodedata
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
from filelock import FileLock

from urnbox.arguments.inputs import current_inputs
from urnbox.models.errors import UrnboxError

MANIFEST = ".urnbox.json"
OPTIONS = "options.toml"
SIMULATED_STUDIES = ("simulated.csv", "truth.csv", "simulated_data.csv")
"""These are input to other commands, which so never remove them."""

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


class _Written(NamedTuple):
    """A file's hash when urnbox wrote it, and the kind of result that it was added with, if it was added."""

    digest: str
    addition: str = ""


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
    _check_place(folder)
    names, written = list(names), _written(folder)
    _outdated(folder, [*names, *_options_file(_follows_from(folder, names, written))], written)


def _options_file(is_addition: bool) -> list[str]:
    """Name the file for the options of the running call, if there is one."""
    call = current_inputs().call
    return [] if call is None else [f"options_{call.name}.toml" if is_addition else OPTIONS]


def write_atomically(path: Path, content: bytes) -> None:
    """Write a whole file or none, with the permissions of its folder, which ``tempfile`` would narrow."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(_hidden_name())
    try:
        partial.write_bytes(content)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def _hidden_name() -> str:
    return f".urnbox-{secrets.token_hex(6)}"


def _check_place(folder: Path) -> None:
    nearest = next(place for place in (folder, *folder.absolute().parents) if os.path.lexists(place))
    if not nearest.is_dir():
        raise UrnboxError(f"{nearest} is not a folder. Choose another place with --out.")
    # Only an attempt tells: on Windows, os.access ignores permissions.
    probe = nearest / _hidden_name()
    try:
        probe.touch()
        probe.unlink()
    except OSError as error:
        raise UrnboxError(
            f"You may not write in {nearest} ({error.strerror}). Choose another folder with --out."
        ) from error


def _follows_from(folder: Path, names: list[str], written: dict[Path, _Written]) -> bool:
    """Tell whether the new result is made from the folder's own fits, and so belongs beside them."""
    if any(name.endswith(".nc") for name in names):
        return False
    held = {entry.digest for file, entry in written.items() if file.suffix == ".nc" and file.is_file()}
    inputs = current_inputs()
    files = [file for path in inputs.paths for file in (fit_files(path) if path.is_dir() else [path])]
    fits = [*inputs.fits, *({digest(file)} for file in files if held and file.suffix == ".nc")]
    used = held & set().union(*fits)
    replaces = any(folder / name in written and not written[folder / name].addition for name in names)
    if used and (not all(fit & held for fit in fits) or (replaces and used != held)):
        raise UrnboxError(
            f"{folder} holds an analysis that this result uses, but the two are not of the same fits. "
            "Choose another folder with --out."
        )
    return bool(used)


def _outdated(folder: Path, names: list[str], written: dict[Path, _Written], addition: str = "") -> set[Path]:
    """Find the files that a new result replaces or leaves stale, and refuse if one of them must stay."""
    adding = bool(addition) or _follows_from(folder, names, written)
    targets = {file for name in names for file in (folder.glob(name) if "*" in name else [folder / name])}
    targets |= {
        file
        for file, entry in written.items()
        if file.name not in SIMULATED_STUDIES and (not adding or (addition and entry.addition == addition))
    }
    targets = set(filter(os.path.lexists, targets))
    parents = {folder / parent for name in names for parent in Path(name).parents}
    blocked = {parent for parent in parents if os.path.lexists(parent) and not parent.is_dir()}
    blocked |= {target for target in targets if not _is_ours(target, written)}
    read = {target for target in targets if target.resolve() in current_inputs().paths}
    for files, why in (
        (read, "which this run reads and would then replace or remove"),
        (blocked, "which urnbox did not write or which has changed since"),
    ):
        if files:
            shown = ", ".join(sorted(str(file.relative_to(folder)) for file in files))
            raise UrnboxError(
                f"{folder} holds {shown}, {why}. Move that away, or choose another folder with --out."
            )
    return targets


@contextmanager
def output_folder(path: str | os.PathLike[str], kind: str = "result", adding: bool = False) -> Iterator[Path]:
    """Yield an empty folder to write in, and move its files into `path` only if all goes well.

    They take the place of the earlier result. Only files that urnbox wrote, and that are unchanged since, are
    replaced or removed. If another is in the way, nothing is moved, and the error says where the new results
    were kept.

    Parameters
    ----------
    kind, adding
        With ``adding``, or if it is made from the folder's own fits, the result joins the earlier one. It
        then takes the place of earlier additions of its kind only.
    """
    folder = Path(path).expanduser()
    _check_place(folder)
    try:
        with _workplace(folder) as work:
            yield (staging := work / "new")
            try:
                with FileLock(folder / ".urnbox.lock"):
                    _publish(staging, folder, work, kind, adding)
            except (UrnboxError, OSError) as error:
                kept = staging.rename(folder / work.name.replace(".urnbox", "unsaved"))
                raise UrnboxError(f"{error}\nThe new results are kept in {kept}.") from error
    except OSError as error:
        raise UrnboxError(
            f"Cannot write {folder}: {error.strerror or error}. Make room there, or choose another --out."
        ) from error


@contextmanager
def _workplace(folder: Path) -> Iterator[Path]:
    """Give a hidden folder that holds an empty ``new``, and clear those of runs that were killed."""
    with ExitStack() as cleanup:
        for place in reversed([place for place in (folder, *folder.parents) if not place.exists()]):
            cleanup.callback(_remove_if_empty, place)
        folder.mkdir(parents=True, exist_ok=True)
        for staging in folder.glob(".urnbox-*/new"):
            with suppress(OSError):
                with FileLock(staging.with_name("lock"), timeout=0):  # A living run holds its lock.
                    pass
                shutil.rmtree(staging.parent)
        # Inside the folder, so that moving a file is a rename within one file system.
        # A plain folder, since on Windows the files of a temporary one stay private to their owner.
        work = folder / _hidden_name()
        work.mkdir()
        cleanup.callback(shutil.rmtree, work, ignore_errors=True)
        with FileLock(work / "lock"):
            (work / "new").mkdir()
            yield work


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()


def digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def fit_files(folder: Path) -> list[Path]:
    """List by name the fits of a folder's result; if it has none, all fits in the folder."""
    recorded = [file for file in _written(folder) if file.suffix == ".nc" and file.is_file()]
    return sorted(recorded or [*folder.glob("*.nc"), *folder.glob("fits/*.nc")])


def _written(folder: Path) -> dict[Path, _Written]:
    """The files that urnbox wrote within a folder. Without a readable record, none counts as its own."""
    try:
        record = json.loads((folder / MANIFEST).read_bytes())
        return {
            folder / name: _Written(digest, record.get("additions", {}).get(name, ""))
            for name, digest in record["files"].items()
            if not Path(name).anchor and ".." not in Path(name).parts
        }
    except OSError, ValueError, LookupError, TypeError, AttributeError:
        return {}


def _is_ours(target: Path, written: dict[Path, _Written]) -> bool:
    return (
        target in written
        and target.is_file()
        and not target.is_symlink()
        and digest(target) == written[target].digest
    )


def _publish(staging: Path, folder: Path, work: Path, kind: str, adding: bool) -> None:
    names = sorted(file.relative_to(staging).as_posix() for file in staging.rglob("*") if file.is_file())
    written = _written(folder)
    addition = kind if adding or _follows_from(folder, names, written) else ""
    if call := current_inputs().call:
        names += _options_file(bool(addition))
        (staging / names[-1]).write_bytes(call.as_toml(folder))
    outdated = _outdated(folder, names, written, addition)
    entries = {file: entry for file, entry in written.items() if file not in outdated and file.exists()}
    for name in names:
        # A file of the analysis stays one when an addition writes it again.
        owner = written[folder / name].addition and addition if folder / name in written else addition
        entries[folder / name] = _Written(digest(staging / name), owner)
    named = {file.relative_to(folder).as_posix(): entry for file, entry in entries.items()}
    record = {
        "files": {name: entry.digest for name, entry in named.items()},
        "additions": {name: entry.addition for name, entry in named.items() if entry.addition},
    }
    (work / MANIFEST).write_text(json.dumps(record, indent=1, sort_keys=True) + "\n")
    moves = [(file, work / f"old-{i}") for i, file in enumerate([*outdated, folder / MANIFEST])]
    moves += [(staging / name, folder / name) for name in names] + [(work / MANIFEST, folder / MANIFEST)]
    # If a move fails or is interrupted, those before it are undone, so old and new results never mix.
    with ExitStack() as undo:
        for source, destination in moves:
            if source.exists():
                destination.parent.mkdir(parents=True, exist_ok=True)
                undo.callback(_move_back, source, destination)
                shutil.move(source, destination)
        undo.pop_all()
    for parent in {file.parent for file in outdated} - {folder}:
        _remove_if_empty(parent)


def _move_back(source: Path, destination: Path) -> None:
    if not source.exists():
        shutil.move(destination, source)
