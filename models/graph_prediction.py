"""Evaluate the parameters that a user's graph gives to other trials than its own."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
import pymc as pm
import pytensor
from pytensor.compile.mode import Mode
from pytensor.graph import ancestors

from urnbox.models.errors import UrnboxError
from urnbox.models.graph_outcome import Inputs

_REMEDY = (
    "To predict new trials, let the model hold each thing that varies by trial as a column of the trials, "
    "unchanged, in pm.Data('its name', ..., dims='trial')."
)


def _is_by_trial(graph: pm.Model, variable: Any, trial_dim: str, count: int) -> bool:
    if declared := graph.named_vars_to_dims.get(variable.name):
        return trial_dim in declared
    if variable in graph.data_vars:
        return count in variable.get_value().shape
    return count in getattr(variable.type, "shape", ())


def _new_values(graph: pm.Model, data: Any, fitted: pd.DataFrame, new: pd.DataFrame) -> np.ndarray:
    name = str(data.name).rpartition("::")[2]
    if data in graph.data_vars and name in ("participant_of_trial", "condition_of_trial"):
        column = name.removesuffix("_of_trial")
        if unknown := new.loc[~new[column].isin(fitted[column]), column].tolist():
            raise UrnboxError(
                f"The {column} {unknown[0]!r} is not in the fit, and your own model predicts only those that "
                "are. For others, write the model for them, and pass fit.tree to "
                "pm.sample_posterior_predictive."
            )
        return pd.Index(map(str, graph.coords[column] or ())).get_indexer(new[column].astype(str))
    if (
        data not in graph.data_vars
        or name not in fitted
        or not np.array_equal(data.get_value(), fitted[name])
    ):
        what = repr(name) if data.name else "an array with one value for each fitted trial"
        raise UrnboxError(f"The model's parameters depend on {what}, which new trials lack. {_REMEDY}")
    if name not in new or new[name].dtype.kind not in "biuf" or new[name].isna().any():
        raise UrnboxError(f"The model's parameters depend on {name!r}. Give each new trial a number there.")
    values = new[name].to_numpy()
    if (values.astype(data.dtype) != values).any():
        raise UrnboxError(f"The model holds {name!r} as whole numbers. Give it to pm.Data as floats.")
    return values


def parameters_on(
    graph: pm.Model, outcome: str, fitted: pd.DataFrame, new: pd.DataFrame
) -> Callable[..., list[np.ndarray]]:
    """Make a function of the free variables that gives theta and a mixture's weights, for each new trial."""
    inputs, trial_dim = Inputs.of(graph[outcome]), graph.named_vars_to_dims[outcome][0]
    outputs = [inputs.theta, inputs.weights]
    sources: Any = ancestors(outputs, blockers=graph.free_RVs)
    givens = {
        data: pytensor.shared(_new_values(graph, data, fitted, new).astype(data.dtype))
        for data in sources
        if data.owner is None or data in graph.free_RVs
        if _is_by_trial(graph, data, trial_dim, len(fitted))
    }
    options: Any = {"mode": Mode("py", "fast_compile"), "on_unused_input": "ignore"}
    return pytensor.function(graph.free_RVs, outputs, givens=givens, **options)
