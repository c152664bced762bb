"""Declare each option once, for signatures, docstrings and commands. Correct a wrong keyword."""

import difflib
import functools
import inspect
import textwrap
from annotationlib import Format
from collections.abc import Callable, Collection, Iterable
from dataclasses import MISSING, fields, is_dataclass
from typing import Any, NamedTuple

import docstring_parser

from urnbox.models.errors import UrnboxError

PLURALS = {"columns": "column", "codes": "code"}
"""Second names of options, which are accepted as they are."""

_OURS_FOR = {
    "seed": ("random_seed", "random_state", "rng"),
    "min_ess": ("draws", "samples", "n_samples", "ess"),
    "max_iterations": ("iter", "iterations", "tune", "warmup", "burn_in"),
    "sampler": ("nuts_sampler", "step", "inference_method", "backend"),
    "progress": ("progressbar", "progress_bar", "verbose", "quiet"),
    "level": ("ci_prob", "hdi_prob", "prob", "ci"),
    "out": ("output", "output_dir", "path", "folder"),
    "n_participants": ("n", "n_subjects", "subjects"),
}
"""Our options, each with what PyMC, ArviZ, Bambi or Stan call the nearest thing."""

_DECIDED_FOR_YOU = {
    "draws": "Sampling goes on until every quantity has that effective sample size.",
    "tune": "Warm-up ends by itself, and this only limits the whole run.",
    "chains": "Fits always run four chains. For more draws, raise min_ess.",
    "cores": "All cores are used. To use fewer, set the environment variable URNBOX_CORES.",
}


def unknown_option(function: str, name: str, known: Collection[str]) -> UrnboxError:
    meant = [ours for ours, theirs in _OURS_FOR.items() if name in theirs and ours in known]
    why = _DECIDED_FOR_YOU.get(name) if "min_ess" in known else None
    if not (meant or why):
        meant = difflib.get_close_matches(name.lower(), known, n=1, cutoff=0.7)
    advice = [*(f"Did you mean {ours}=?" for ours in meant), *filter(None, [why])]
    return UrnboxError(
        f"{function} has no option {name!r}. {' '.join(advice) or f'Its options are {", ".join(known)}.'}"
    )


class Option(NamedTuple):
    """An argument of a public function. ``group`` is the heading under which a command's help lists it."""

    parameter: inspect.Parameter
    description: str
    group: str = ""
    is_hidden: bool = False


def _described(source: Any) -> dict[str, str]:
    """Read a docstring's Parameters, in which one entry may serve several names."""
    entries = docstring_parser.parse(source.__doc__, docstring_parser.Style.NUMPYDOC).params
    return {
        name.strip("* "): entry.description or "" for entry in entries for name in entry.arg_name.split(",")
    }


def options_of(source: Any) -> dict[str, Option]:
    """Give the arguments of a function, or the fields of a dataclass of options."""
    if hasattr(source, "options"):
        return source.options
    described, options = _described(source), {}
    group = (source.__doc__ or "").partition(".")[0] if is_dataclass(source) else ""
    lists = {f.name for f in fields(source) if f.default is MISSING} if is_dataclass(source) else set()
    for name, p in inspect.signature(source, annotation_format=Format.FORWARDREF).parameters.items():
        if p.kind != p.VAR_KEYWORD:
            options[name] = Option(
                p.replace(default=()) if name in lists else p, described.get(name, ""), group
            )
    return options


def _with_every_option(docstring: str, options: Iterable[Option]) -> str:
    """Write a docstring's Parameters anew."""
    entries = "".join(f"{o.parameter.name}\n{textwrap.indent(o.description, '    ')}\n" for o in options)
    before, heading, rest = inspect.cleandoc(docstring).partition("\n\nParameters\n----------\n")
    after = rest.partition("\n\n")[2] if heading else ""
    return f"{before}\n\nParameters\n----------\n{entries}\n{after}"


def takes[**P, R](
    *sources: Any, like: Any = None, hiding: Collection[str] = ()
) -> Callable[[Callable[P, R]], Callable[P, R]]:
    """Declare where a function's ``**options`` go: to these dataclasses, or to these functions' keywords.

    Its signature and docstring then list them all. An argument that it does not describe has the description
    that it has in a source, or in the function that this is ``like``. Options in ``hiding`` are not listed,
    but reach the function, which can say why they do not apply.
    """

    def decorate(function: Callable[P, R]) -> Callable[P, R]:
        options = options_of(function)
        for source in filter(None, (*sources, like)):
            for name, theirs in options_of(source).items():
                if name in options:
                    own = options[name]
                    options[name] = own._replace(description=own.description or theirs.description)
                elif source is not like and theirs.parameter.kind == inspect.Parameter.KEYWORD_ONLY:
                    options[name] = theirs._replace(is_hidden=theirs.is_hidden or name in hiding)
        shown = {name: option for name, option in options.items() if not option.is_hidden}

        @functools.wraps(function)
        def checked(*args: P.args, **kwargs: P.kwargs) -> R:
            for name in kwargs:
                if PLURALS.get(name, name) not in options:
                    raise unknown_option(function.__name__, name, shown)
            return function(*args, **kwargs)

        signature = inspect.signature(function, annotation_format=Format.FORWARDREF)
        vars(checked)["options"] = options
        vars(checked)["__signature__"] = signature.replace(parameters=[o.parameter for o in shown.values()])
        checked.__doc__ = _with_every_option(function.__doc__ or "", shown.values())
        return checked

    return decorate
