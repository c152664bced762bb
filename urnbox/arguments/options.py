"""The options that the Python functions and the command line share. This module stays quick to import."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from os import PathLike
from pathlib import Path
from typing import Any, Literal

from urnbox.models.errors import UrnboxError

type Folder = str | PathLike[str]

SUMMARY_LEVEL = 0.9
EFFECT_LEVEL = 0.95
"""The default probability of an interval that calls a difference: a two-sided test at 5%."""
MAX_ESS = 100_000
MAX_REPLICATES = 100_000
BAYESIAN_ONLY = ("prior", "formula", "baseline", "population")


def check_at_most(value: float, name: str, most: int) -> None:
    """Refuse a size that would exhaust the memory or never finish."""
    if not value <= most:
        raise UrnboxError(f"{name} is {value:,}. Give at most {most:,}.")


def pairs(given: Any, option: str, example: str) -> dict[str, str]:
    """Read ``name=value`` texts, or a mapping, into a dictionary of text."""
    if isinstance(given, Mapping):
        return {str(name): str(value) for name, value in given.items()}
    result: dict[str, str] = {}
    for text in [given] if isinstance(given, str) else given or ():
        name, equals, value = (part.strip() for part in text.partition("="))
        if not (name and equals and value) or name in result:
            raise UrnboxError(f"Cannot use {option} {text!r}. Give each name once, like {example}.")
        result[name] = value
    return result


def numbers(given: Any, option: str) -> tuple[float, ...]:
    """Read a number, a sequence of them, or text with commas between them."""
    parts = given.split(",") if isinstance(given, str) else given if hasattr(given, "__iter__") else [given]
    try:
        return tuple(map(float, parts))
    except TypeError, ValueError:
        raise UrnboxError(
            f"Cannot read {option} {given!r}. Give numbers, with commas between them."
        ) from None


def whole_numbers(given: Any, name: str, least: int = 1) -> list[int]:
    """Read a count, a sequence of them, or text with commas between them."""
    values = numbers(given, name)
    if not values or not all(value.is_integer() and value >= least for value in values):
        raise UrnboxError(f"{name} is {given!r}. Give whole numbers of at least {least}.")
    return list(dict.fromkeys(map(int, values)))


def whole_number(given: Any, name: str, least: int = 1) -> int:
    first, *rest = whole_numbers(given, name, least)
    if rest:
        raise UrnboxError(f"{name} is {given!r}. Give one number.")
    return first


def optional_count(given: Any, name: str) -> int | None:
    """Read a count that may be left to the design."""
    return None if given is None else whole_number(given, name)


def named_numbers(given: Any, option: str) -> dict[str, float]:
    """Read ``name=number`` texts, or a mapping."""
    result = {}
    for name, text in pairs(given, option, "alpha=0.5").items():
        result[name], *rest = numbers(text, f"{option} {name} =")
        if rest:
            raise UrnboxError(f"{option} {name}={text} must be one number, with a decimal point.")
    return result


@dataclass(frozen=True, kw_only=True)
class ModelOptions:
    """Changes to a model's defaults.

    Parameters
    ----------
    fix
        Hold a parameter at a value, as in alpha=0. Repeatable; in Python, also a dict.
    prior
        Replace a prior with a PyMC distribution, as in "mu_log_alpha=Normal(-3, 1)". Repeatable; in
        Python, also a dict, of texts or of PyMC or PreliZ distributions. "paper" gives weighting the priors
        of Boos et al. (2016).
    formula
        Predict a parameter on its link scale, as in "alpha ~ group + score". Repeatable. Parameters
        without a formula get the same terms; "eta ~ 1" opts out, and "~ group" names them all.
    baseline
        The level of a factor that the others are compared with, as in group=controls. Repeatable; in
        Python, also a dict.
    population
        In a robust population, a few people may be atypical, such as guessers, and each group of a formula
        has its own spread. A normal one is a single Gaussian for everyone.
    joint
        Fit all conditions together, with each participant's parameters shared between them.
    model_file
        A Python file that declares your own rules. It is run.
    colour_prior
        G,K of the observer's Beta prior on a box being red.
    hazard
        In limited trials, the chance of being stopped on asking for a draw with 0, 1, ... N-1 drawn,
        with commas between. By default 0, then 1/(N-i).
    first_shown
        Whether the first draw is shown unasked. By default it is for beads and is not for boxes.
    """

    fix: list[str] = field(default_factory=list)
    prior: list[str] = field(default_factory=list)
    formula: list[str] = field(default_factory=list)
    baseline: list[str] = field(default_factory=list)
    population: Literal["robust", "normal"] = "robust"
    joint: bool = False
    model_file: Path | None = None
    colour_prior: str = "1,1"
    hazard: str | None = None
    first_shown: bool | None = None


@dataclass(frozen=True, kw_only=True)
class SamplingOptions:
    """How to sample a posterior.

    Parameters
    ----------
    sampler
        The default blocked sampler, or nutpie's NUTS on the PyMC graph.
    min_ess
        Sample until every reported quantity has this bulk and tail ESS, and R-hat at most 1.01.
    max_iterations
        The budget of iterations per chain. By default it grows with min_ess and shrinks with the data.
    target_accept
        The acceptance rate that NUTS first aims at: 0.9 by default. It is raised after divergences.
    """

    sampler: Literal["blocked", "nuts"] = "blocked"
    min_ess: int = 400
    max_iterations: int | None = None
    target_accept: float | None = None

    def __post_init__(self) -> None:
        if self.sampler not in ("blocked", "nuts"):
            raise UrnboxError(f"There is no sampler {self.sampler!r}. Choose 'blocked' or 'nuts'.")
        for name, least in (("min_ess", 1), ("max_iterations", 20)):
            if getattr(self, name) is not None and getattr(self, name) < least:
                raise UrnboxError(f"{name} is {getattr(self, name)}. It must be at least {least}.")
        if self.target_accept is not None and not 0 < self.target_accept < 1:
            raise UrnboxError(f"target_accept is {self.target_accept}. Give a share below 1, such as 0.95.")
        check_at_most(self.min_ess, "min_ess", MAX_ESS)


def take[T](kind: type[T], options: dict[str, Any]) -> T:
    """Move one class's options out of a function's keyword arguments. What remains is for the reader.

    The reader counts draws, so it too is told whether the first is shown.
    """
    names = {f.name for f in fields(kind)}  # type: ignore[arg-type]
    taken = {name: value for name, value in options.items() if name in names}
    for name in taken.keys() - {"first_shown"}:
        del options[name]
    return kind(**taken)


def check_level(level: float) -> float:
    if not 0 < level < 1:
        raise UrnboxError(f"The level is {level}. Give a share between 0 and 1, such as 0.9.")
    return level
