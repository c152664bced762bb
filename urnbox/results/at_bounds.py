"""Mark the rows of a fit's tables that are about a parameter at its bound, and say what that means."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from urnbox.inference.posterior.bounds import pressed
from urnbox.inference.posterior.contrasts import Contrast, Predictors
from urnbox.inference.posterior.quantities import flat
from urnbox.models.model import Model
from urnbox.output.words import AT_BOUND, counted
from urnbox.results.notes import Kind, Note


def with_bounds(summary: pd.DataFrame, model: Model, x: np.ndarray) -> pd.DataFrame:
    """Add ``bound_of`` and ``bound``: the parameter at a bound that a row is about, and that bound."""
    names, bounds = np.full(len(summary), "", dtype=object), np.full(len(summary), np.nan)
    for found in pressed(model, flat(x)):
        rows = (summary["variable"] == found.parameter.name).to_numpy(copy=True)
        rows[rows] = found.cells
        if found.typical:
            own = [
                name for name, m in model.population.meanings.items() if m.parameter == found.parameter.name
            ]
            rows |= summary["variable"].isin(own).to_numpy()
        names[rows], bounds[rows] = found.parameter.name, found.bound
    return summary.assign(bound_of=pd.Series(names, summary.index, dtype=str), bound=bounds)


def in_words(table: pd.DataFrame) -> pd.DataFrame:
    """Ready a table for reading: a ``note`` takes the place of ``at_bound``."""
    at_bound = table.reindex(columns=["at_bound"])["at_bound"].eq(True)
    note = table.reindex(columns=["note"], fill_value="")["note"].mask(at_bound, AT_BOUND)
    return table.assign(note=note).drop(columns="at_bound", errors="ignore")


def all_sides_at_bound(
    summary: pd.DataFrame, predictors: Predictors, contrast: Contrast, parameter: str
) -> bool:
    """Tell whether most people are at the bound, in each of the groups that a contrast compares."""
    there = summary.loc[summary["variable"] == parameter, "bound"].notna().to_numpy()
    sides = [there[predictors.rows(setting)] for _, setting in contrast.corners()]
    return all(2 * side.sum() > side.size for side in sides)


def bound_notes(summary: pd.DataFrame, pooling: str) -> Iterator[Note]:
    for (name, bound), rows in summary.groupby(["bound_of", "bound"], sort=False):
        if pooling == "pooled":
            who = "everyone"
        elif rows["participant"].eq("").any():
            who = "the typical participant"
        else:
            who = counted(rows["participant"].nunique(), "participant")
        yield Kind.AT_ITS_BOUND(parameter=name, bound=bound, who=who)
