"""Spell out `**options` in a signature, and answer a wrong keyword with the right one."""

import difflib
import functools
import inspect
from annotationlib import Format
from collections.abc import Callable, Collection
from dataclasses import MISSING, fields, is_dataclass
from typing import Any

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


def _keywords(source: Any) -> list[inspect.Parameter]:
    keyword = inspect.Parameter.KEYWORD_ONLY
    if is_dataclass(source):
        return [
            inspect.Parameter(f.name, keyword, default=() if f.default is MISSING else f.default)
            for f in fields(source)
        ]
    parameters = inspect.signature(source, annotation_format=Format.FORWARDREF).parameters
    return [p for p in parameters.values() if p.kind == keyword]


def takes[**P, R](*sources: Any, hiding: Collection[str] = ()) -> Callable[[Callable[P, R]], Callable[P, R]]:
    """Declare where a function's ``**options`` go: to these dataclasses, or to these functions' keywords.

    Those in ``hiding`` are not shown, but reach the function, which can say why they do not apply.
    """

    def decorate(function: Callable[P, R]) -> Callable[P, R]:
        signature = inspect.signature(function, annotation_format=Format.FORWARDREF)
        shown = {name: p for name, p in signature.parameters.items() if p.kind != p.VAR_KEYWORD}
        for p in (p for source in sources for p in _keywords(source) if p.name not in hiding):
            shown.setdefault(p.name, p)

        @functools.wraps(function)
        def checked(*args: P.args, **kwargs: P.kwargs) -> R:
            for name in kwargs:
                if PLURALS.get(name, name) not in (*shown, *hiding):
                    raise unknown_option(function.__name__, name, shown)
            return function(*args, **kwargs)

        vars(checked)["__signature__"] = signature.replace(parameters=list(shown.values()))
        return checked

    return decorate
