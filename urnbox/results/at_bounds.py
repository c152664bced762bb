"""Mark the rows of a fit's tables that are about a parameter at its bound, and say what that means."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from urnbox.inference.posterior.bounds import pressed
from urnbox.inference.posterior.effects import Contrast, has_levels
from urnbox.inference.posterior.quantities import flat
from urnbox.models.model import Model
from urnbox.words import AT_BOUND, counted

_SPREADS = ["sd", "lower", "upper", "contrast_lower", "contrast_upper", "p_positive"]
_SPREADS += ["standardised_median", "standardised_lower", "standardised_upper"]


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


def without_intervals(table: pd.DataFrame, at_bound: pd.Series) -> pd.DataFrame:
    """Add the column ``at_bound``, and empty those rows' measures of uncertainty."""
    emptied = {name: table[name].mask(at_bound) for name in _SPREADS if name in table}
    return table.assign(**emptied, at_bound=at_bound)


def in_words(table: pd.DataFrame) -> pd.DataFrame:
    """Ready a table for reading: a ``note`` takes the place of ``at_bound`` and of those rows' estimates."""
    at_bound = table.reindex(columns=["at_bound"])["at_bound"].eq(True)
    estimates = [name for name in ("mean", "median", "first", "second") if name in table]
    note = table.reindex(columns=["note"], fill_value="")["note"].mask(at_bound, AT_BOUND)
    table = table.assign(**{name: table[name].mask(at_bound) for name in estimates}, note=note)
    return table.drop(columns="at_bound", errors="ignore")


def a_side_is_clear(model: Model, random_effects: np.ndarray, contrast: Contrast, parameter: str) -> bool:
    """Tell whether some of those whom a contrast compares are away from the bound."""
    column, *levels = contrast
    values = model.cells[column]
    if has_levels(model, column):
        sides = [values == level for level in (levels if set(levels) <= set(values) else values.unique())]
    else:
        sides = [values <= values.median(), values >= values.median()]
    found = (pressed(model, flat(random_effects), side.to_numpy()) for side in sides)
    return any(parameter not in [one.parameter.name for one in side] for side in found)


def explanations(summary: pd.DataFrame, pooling: str) -> Iterator[str]:
    """Give a sentence for each parameter that is at a bound."""
    for (name, bound), rows in summary.groupby(["bound_of", "bound"], sort=False):
        who = {
            "pooled": "",
            "hierarchical": ", for the typical participant",
            "unpooled": f", for {counted(rows['participant'].nunique(), 'participant')}",
        }[pooling]
        yield (
            f"{name} is {AT_BOUND}, {bound:g}{who}: the data push it there and cannot tell it from "
            f"{bound:g}, so an interval would only reflect the prior. Either that is its value, or people "
            "go further than this model can follow; the predictive checks tell which."
        )
