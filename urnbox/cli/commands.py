"""Make each command from the Python function of the same name: from its signature and its docstring."""

import functools
import inspect
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from cyclopts import Group, Parameter

import urnbox
from urnbox.arguments.configs import name_in_command
from urnbox.arguments.options import Folder
from urnbox.arguments.signatures import Option, options_of

FAILED, NOT_CONVERGED = 1, 3
_DEFAULT_FOLDER = Path("urnbox-results")
_ONLY_IN_PYTHON = "progress", "name", "idata"
_POSITIONAL = {
    "files": "Files, folders or patterns of trials. Those that hold the same people are sessions 1, 2, and "
    "so on. Commands that simulate also take a design.",
    "fits": "Files from a result's fits folder, or whole result folders.",
}
_TAKE_SEVERAL_MODELS = "recover", "calibrate"
_CONFIG = Option(
    inspect.Parameter("config", inspect.Parameter.KEYWORD_ONLY, default=None, annotation=Path),
    "A TOML file of options, such as the options.toml of a result folder. The command line overrules it.",
)


@functools.cache
def _group(heading: str) -> Group:
    """The help lists the headings in the order in which they are first met."""
    return Group.create_ordered(heading)


def _typed_as(annotation: Any) -> Any:
    """Give the type to parse an option as. What takes several kinds of value in Python also takes text."""
    kinds = set(get_args(annotation) if get_origin(annotation) is Union else [annotation]) - {type(None)}
    if kinds & {Path, Folder}:
        return Path
    if kinds & {list[str], Sequence[str]}:
        return list[str]
    only, *others = kinds
    return only if not others and (only in (bool, int, float) or get_origin(only) is Literal) else str


def _for_cyclopts(command: str, option: Option) -> inspect.Parameter:
    name, default = name_in_command(command, option.parameter.name), option.parameter.default
    if name in _POSITIONAL:
        described = Annotated[list[Path], Parameter(help=_POSITIONAL[name], group=_group("Input"))]
        return inspect.Parameter(name, inspect.Parameter.POSITIONAL_ONLY, annotation=described)
    kind = _typed_as(option.parameter.annotation)
    if name == "out":
        default = _DEFAULT_FOLDER
    if default in (None, ()):
        kind, default = kind | None, None
    settings = Parameter(
        help=option.description,
        group=_group(option.group or "Options"),
        show=not option.is_hidden,
        alias="--models" if name == "model" and command in _TAKE_SEVERAL_MODELS else None,
    )
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=Annotated[kind, settings]
    )


def _show(result: Any, out: Path | None) -> int:
    """Print a result, and give the exit status."""
    if isinstance(result, dict) and out:
        return max(_show(part, out / name) for name, part in result.items())
    print(result)
    if out:
        print(f"\nWritten to {out}", file=sys.stderr)
    if not all(getattr(result, name, True) for name in ("ok", "passed")):
        return FAILED
    converged = all(getattr(result, name, True) for name in ("converged", "source_converged"))
    return 0 if converged else NOT_CONVERGED


@functools.cache
def _command(name: str) -> Callable[..., int]:
    function = getattr(urnbox, name)
    options = options_of(function)
    offered = {key: option for key, option in options.items() if key not in _ONLY_IN_PYTHON}
    parameters = [_for_cyclopts(name, option) for option in (*offered.values(), _CONFIG)]
    in_python = {name_in_command(name, key): key for key in offered}
    defaults = {
        p.name: p.default
        for p, option in zip(parameters, offered.values(), strict=False)
        if p.default not in (None, p.empty) and not option.is_hidden
    }

    def run(*files: list[Path], config: Path | None = None, **given: Any) -> int:
        # Passing the defaults too puts them on record in options.toml.
        keywords = {in_python[key]: value for key, value in (defaults | given).items()}
        if "progress" in options:
            keywords["progress"] = True
        return _show(function(*files, **keywords), keywords.get("out"))

    vars(run)["__signature__"] = inspect.Signature(parameters)
    run.__annotations__ = {p.name: p.annotation for p in parameters}
    return run


def __getattr__(name: str) -> Callable[..., int]:
    if name not in dir(urnbox):
        raise AttributeError(name)
    return _command(name)
