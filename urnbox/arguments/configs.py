"""Options as TOML: a result folder records them, and ``--config`` reads them back.

Paths are relative to the TOML file, so a project can be moved or shared as a whole.
"""

import numbers
import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, Self

import tomli_w

from urnbox.arguments.signatures import PLURALS

type Value = bool | int | float | str | Path | list[Value]

_PATHS = ("files", "fits", "design", "participants", "model_file", "parameters", "reference", "source")
_SOURCES = ("typical", "prior", "data")
_RENAMED = {("check", "source"): "files", ("percentiles", "model"): "model_file"}


def name_in_command(function: str, argument: str) -> str:
    """Give what the command line calls one of a function's arguments."""
    return "files" if argument == "data" else _RENAMED.get((function, argument), argument)


def is_path(option: str, value: object) -> bool:
    if option not in _PATHS or not isinstance(value, str | os.PathLike):
        return False
    return option != "source" or value not in _SOURCES


def _plain(option: str, value: object) -> Value:
    """What exists only in Python gets a stand-in, at which a repeated run stops."""
    if is_path(option, value):
        return Path(str(value)).expanduser().resolve()
    match value:
        case bool() | str():
            return value
        case numbers.Integral():
            return int(value)
        case numbers.Real():
            return float(value)
        case Mapping() if option not in _PATHS:
            return [f"{name}={text}" for name, own in value.items() for text in _texts(_plain("", own))]
        case [list() | tuple() as only] if option in _PATHS:
            return _plain(option, only)
        case list() | tuple() | set() | range():
            return [_plain(option, item) for item in value]
    return f"<a {type(value).__name__}, given in Python>"


def _texts(value: Value) -> Iterable[str]:
    return map(str, value if isinstance(value, list) else [value])


def _relative(value: Value, folder: Path) -> Value:
    if isinstance(value, list):
        return [_relative(item, folder) for item in value]
    if not isinstance(value, Path):
        return value
    with suppress(ValueError):  # No relative path leads to another Windows drive.
        value = Path(os.path.relpath(value, folder.resolve()))
    return value.as_posix()


class Call(NamedTuple):
    """A public function's name, and what it was given, under the names that the command line has."""

    name: str
    options: dict[str, Value]

    @classmethod
    def of(cls, name: str, arguments: Mapping[str, object]) -> Self:
        names = {key: name_in_command(name, PLURALS.get(key, key)) for key in arguments}
        given = {names[key]: value for key, value in arguments.items() if value is not None}
        options = {key: _plain(key, value) for key, value in given.items() if key not in ("out", "progress")}
        return cls(name, {key: value for key, value in options.items() if value != []})

    def as_toml(self, folder: Path) -> bytes:
        """Give the content of a file that is to lie in ``folder``."""
        options = {name: _relative(value, folder) for name, value in self.options.items()}
        heading = f"# The options that {self.name} was given. Paths are relative to this file.\n"
        return (heading + tomli_w.dumps(options)).encode(errors="replace")
