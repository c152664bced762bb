"""Keep finished replicates on disk as plain tables, under a hash of everything that shaped them."""

import dataclasses
import functools
import hashlib
import importlib.metadata
import os
import types
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import urnbox.models
from urnbox.models.errors import UrnboxError


def _names(code: types.CodeType) -> set[str]:
    return set(code.co_names).union(*(_names(c) for c in code.co_consts if isinstance(c, types.CodeType)))


def _describe(value: Any, seen: set[Any]) -> Iterator[bytes]:
    """Spell out a value. A user's function counts with its code and all the values that it reads."""
    value = getattr(value, "py_func", value)
    parts: Any = ()
    yield type(value).__qualname__.encode()
    if isinstance(value, pd.DataFrame):
        parts = list(value), pd.util.hash_pandas_object(value, index=False).to_numpy()
    elif isinstance(value, np.ndarray):
        yield repr((value.shape, value.dtype)).encode() + value.tobytes()
    elif dataclasses.is_dataclass(value) and not isinstance(value, type):
        parts = [getattr(value, field.name) for field in dataclasses.fields(value)]
    elif isinstance(value, Mapping):
        parts = sorted(value.items(), key=lambda item: str(item[0]))
    elif isinstance(value, list | tuple):
        parts = value
    elif isinstance(value, types.CodeType):
        parts = value.co_code, value.co_consts, value.co_names
    elif isinstance(value, types.FunctionType):
        yield value.__qualname__.encode()
        if value not in seen and str(value.__module__).split(".")[0] != "urnbox":
            seen.add(value)
            read = {n: value.__globals__[n] for n in _names(value.__code__) if n in value.__globals__}
            enclosed = [cell.cell_contents for cell in value.__closure__ or ()]
            parts = value.__code__, value.__defaults__, value.__kwdefaults__, read, enclosed
    else:
        yield repr(value).encode()
    for part in parts:
        yield from _describe(part, seen)
    yield b")"


@functools.cache
def _software() -> tuple[str, ...]:
    folders = Path(urnbox.models.__file__).parent, Path(__file__).parents[1]
    sources = b"".join(file.read_bytes() for folder in folders for file in sorted(folder.rglob("*.py")))
    return hashlib.sha256(sources).hexdigest(), *map(importlib.metadata.version, ("numpy", "numba", "pymc"))


def _key(settings: Any) -> str:
    return hashlib.sha256(b"\0".join(_describe((_software(), settings), set()))).hexdigest()[:24]


class Checkpoints:
    """The finished replicates of one set of settings. Without a folder, nothing is kept."""

    def __init__(self, folder: Path | None, *settings: Any) -> None:
        self.folder = folder and folder / _key(settings)

    def get(self, number: int) -> pd.DataFrame | None:
        try:
            return None if self.folder is None else pd.read_parquet(self.folder / f"{number}.parquet")
        except OSError, ValueError:
            return None  # It is missing or damaged, so the replicate runs again.

    def put(self, number: int, table: pd.DataFrame) -> None:
        if self.folder is None:
            return
        partial = self.folder / f"{number}.{os.getpid()}.partial"
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            partial.write_bytes(table.to_parquet(index=False))
            partial.replace(self.folder / f"{number}.parquet")
        except OSError as error:
            raise UrnboxError(
                f"Cannot keep replicates in {self.folder.parent}: {error.strerror}. Make room there, and run "
                "the same command again to resume."
            ) from error
        finally:
            with suppress(OSError):
                partial.unlink()
