"""Track the files and saved fits that a result is made from, so that writing it removes none of them.

The options that it was made with go along, to be written beside it.
"""

import functools
import inspect
import os
from annotationlib import Format
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any, NamedTuple

from urnbox.arguments.configs import Call


class Inputs(NamedTuple):
    """Existing paths, and for each fit the hashes of the files that it was saved as or loaded from."""

    paths: tuple[Path, ...] = ()
    fits: tuple[set[str], ...] = ()
    call: Call | None = None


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
    parameters = inspect.signature(function, annotation_format=Format.FORWARDREF).parameters.values()
    leading = [p.name for p in parameters if p.kind <= p.POSITIONAL_OR_KEYWORD]
    rest = [p.name for p in parameters if p.kind == p.VAR_POSITIONAL]

    @functools.wraps(function)
    def tracked(*args: P.args, **kwargs: P.kwargs) -> R:
        given = dict(zip(leading, args, strict=False)) | dict.fromkeys(rest, args[len(leading) :]) | kwargs
        inputs = inputs_in([value for name, value in given.items() if name != "out"])
        # Where one public function calls another, the user's own call is the one to record.
        with made_from(inputs._replace(call=current_inputs().call or Call.of(function.__name__, given))):
            return function(*args, **kwargs)

    return tracked
