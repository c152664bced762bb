"""Track the files and saved fits that a result is made from, so that writing it removes none of them."""

import functools
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any, NamedTuple


class Inputs(NamedTuple):
    """Existing paths, and for each fit the hashes of the files that it was saved as or loaded from."""

    paths: tuple[Path, ...] = ()
    fits: tuple[set[str], ...] = ()


_current: ContextVar[Inputs | None] = ContextVar("inputs", default=None)


def _find(value: Any) -> Iterator[Path | set[str]]:
    if isinstance(value, str | os.PathLike):
        if str(value) and os.path.exists(path := os.path.expanduser(value)):
            yield Path(path).resolve()
    elif isinstance(value, Mapping | list | tuple):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from _find(item)
    elif isinstance(held := getattr(value, "__dict__", None), dict):
        # A fit, or a result that holds fits. Their modules import this one, so their classes are not at hand.
        yield from [held["digests"]] if "digests" in held else _find(held.get("fits"))


def inputs_in(*values: Any) -> Inputs:
    """Find the paths and fits among some values, and in their lists and mappings."""
    found = list(_find(values))
    return Inputs(
        tuple(x for x in found if isinstance(x, Path)), tuple(x for x in found if isinstance(x, set))
    )


def current_inputs() -> Inputs:
    """Give the inputs of the public function that is running."""
    return _current.get() or Inputs()


@contextmanager
def made_from(inputs: Inputs) -> Iterator[None]:
    token = _current.set(inputs)
    try:
        yield
    finally:
        _current.reset(token)


def tracks_inputs[**P, R](function: Callable[P, R]) -> Callable[P, R]:
    """Decorate a public function that takes ``out``. Its other arguments are its inputs."""

    @functools.wraps(function)
    def tracked(*args: P.args, **kwargs: P.kwargs) -> R:
        with made_from(inputs_in(args, [value for name, value in kwargs.items() if name != "out"])):
            return function(*args, **kwargs)

    return tracked
