"""Bind models to a design, for everything that simulates: a data file, or trials without responses."""

from collections.abc import Iterable
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from urnbox.fits import Fit
from urnbox.gathering import gather
from urnbox.inference.cohorts import cohort
from urnbox.inference.parallel import stream
from urnbox.models.errors import UrnboxError
from urnbox.models.model import Model
from urnbox.models.rule import Rule
from urnbox.options import ModelOptions, numbers, take
from urnbox.planning import JOINT, ModelName, plan
from urnbox.reading import read
from urnbox.reading.options import MAX_TRIALS
from urnbox.study import Study


class Planned(NamedTuple):
    """The design as it was read, and each condition's models on one study of the wanted size."""

    study: Study
    models: list[tuple[str, Model]]

    def trials(self, condition: str) -> pd.DataFrame:
        table = self.study.table
        return table if condition == JOINT else table[table["condition"] == condition]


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


def size(given: Any, name: str) -> int | None:
    """Read a count that may be left to the design."""
    return None if given is None else whole_number(given, name)


def as_fits(source: Any, rule: Rule | None = None) -> list[Fit]:
    """Gather a fit, an analysis, a list of fits, or what they saved."""
    if isinstance(source, str | PathLike) and (Path(source).is_dir() or Path(source).suffix == ".nc"):
        return gather(source, rule)
    fits = list(source) if isinstance(source, Iterable) else [source]
    if not fits or not all(isinstance(fit, Fit) for fit in fits):
        raise UrnboxError(
            "Expected a fit, the result of `fit` or `analyze`, or their folder. With data or a design, "
            "name a model too."
        )
    return fits


def read_design(data: Any, options: dict[str, Any], condition: str | None = None) -> Study:
    """Read trials with or without responses, and keep one condition if it is named."""
    study = read(data, **{"responses": False} | options)
    if condition is None:
        return study
    if condition not in study.conditions:
        raise UrnboxError(f"There is no condition {condition!r}. Choose from {', '.join(study.conditions)}.")
    return replace(study, table=study.table[study.table["condition"] == condition].reset_index(drop=True))


def plan_design(
    data: Any,
    models: ModelName | Iterable[ModelName],
    options: dict[str, Any],
    n_participants: int | None = None,
    n_trials: int | None = None,
    condition: str | None = None,
    seed: int = 0,
    ids: Iterable[str] | None = None,
) -> Planned:
    """Read a design, fill it with people, and bind the models, so that every mistake shows at once.

    ``ids`` names the people of a bare design.
    """
    options = dict(options)
    model_options = take(ModelOptions, options)
    study = read_design(data, options, condition)
    if ids is not None and not study.participants:
        study = replace(study, table=pd.DataFrame({"participant": list(ids)}).merge(study.table, how="cross"))
    people, trials = size(n_participants, "n_participants"), size(n_trials, "n_trials")
    present = max(1, len(study.participants))
    if (people or present) * (trials or len(study.table) / present) > MAX_TRIALS:
        raise UrnboxError(
            f"That study would have over {MAX_TRIALS:,} trials. Ask for fewer people or trials."
        )
    table = cohort(study.table, people, trials, stream(seed, "cohort"))
    return Planned(study, plan(replace(study, table=table), models, model_options))
