"""Read the values that a user gives to a rule's parameters. Labels are matched, never passed over."""

from typing import Any

import numpy as np
import pandas as pd
import pymc as pm
import pytensor.tensor as pt
import xarray as xr
from pytensor.compile.mode import Mode
from pytensor.xtensor.type import XTensorVariable

from urnbox.models.errors import UrnboxError
from urnbox.models.graph_outcome import index_of_trials

_BY_CONDITION = ("participant", "condition")
_QUICK = Mode("py", "fast_compile")


def _dims_of(name: str, value: Any, declared: tuple[str, ...], table: pd.DataFrame) -> tuple[str, ...]:
    """Say what a value varies over: by its declared dimensions if it has them, and else by its shape."""
    graph = pm.modelcontext(None)
    shape = tuple(int(size) for size in value.shape.eval(mode=_QUICK))
    people, conditions = (len(graph.coords.get(dim) or ()) for dim in _BY_CONDITION)
    shapes = {
        (): (),
        ("trial",): (len(table),),
        ("participant",): (people,),
        _BY_CONDITION: (people, conditions),
    }
    if value in graph.named_vars.values():
        declared = tuple(graph.named_vars_to_dims.get(value.name, ()))
    declared = ("trial",) if declared == (graph.name_for("trial"),) else declared
    fitting = [dims for dims, size in shapes.items() if size == shape and declared in ((), dims)]
    if len(fitting) > 1 and list(map(str, graph.coords["participant"])) != table["participant"].tolist():
        raise UrnboxError(
            f"{name} has {shape[0]} values, which is the number both of participants and of trials. Say "
            "which it is by, as in pm.Deterministic(..., dims='participant')."
        )
    if not fitting:
        given = f"the dimensions {declared} and " if declared else ""
        coordinate = (
            f"{people} on the model's coordinate"
            if people
            else "which needs pm.Model(coords={'participant': urnbox.read(trials).participants})"
        )
        raise UrnboxError(
            f"{name} has {given}the shape {shape}. Give a number, one value for each trial ({len(table)}, "
            f"the rows of urnbox.read(trials).table), one for each participant ({coordinate}), or one "
            "for each participant and condition, with both as coordinates."
        )
    return fitting[-1]


def _dimension(name: str, labels: pd.Index, table: pd.DataFrame) -> str:
    """Tell what the labels along one axis are of."""
    for dim in _BY_CONDITION:
        # Rows that were merely numbered may coincide with ids, so those count only under that name.
        is_labelled = labels.name == dim or not isinstance(labels, pd.RangeIndex)
        could_be_trials = labels.name != dim and len(labels) == len(table) and not table[dim].is_unique
        if (
            is_labelled
            and not could_be_trials
            and labels.is_unique
            and table[dim].isin(labels.map(str)).all()
        ):
            return dim
    in_order = labels.dtype.kind == "i" and labels.is_unique and labels.is_monotonic_increasing
    if len(labels) == len(table) and (in_order or list(labels.map(str)) == list(table["participant"])):
        return "trial"
    absent = table.loc[~table["participant"].isin(labels.map(str)), "participant"].tolist()
    problem = f"lack the participant {absent[0]!r}" if absent else "repeat, or only number its rows"
    raise UrnboxError(
        f"The labels of {name} {problem}. Label it by an index named 'participant' that has each id once, or "
        "give a plain array, which is read by position."
    )


def _aligned(name: str, value: xr.DataArray, table: pd.DataFrame) -> tuple[np.ndarray, tuple[str, ...]]:
    """Put the axes that have labels in the order of the model's coordinates."""
    graph, dims = pm.modelcontext(None), []
    for axis in value.dims:
        dim = _dimension(name, value.indexes[axis], table) if axis in value.indexes else str(axis)
        if axis in value.indexes and dim != "trial":
            index_of_trials(table, dim)  # This adds the coordinate, if the model lacks it.
            value = value.assign_coords({axis: list(value.indexes[axis].map(str))})
            value = value.reindex({axis: [str(label) for label in graph.coords[dim] or ()]})
        dims.append(dim)
    if tuple(dims) == _BY_CONDITION[::-1]:
        return value.to_numpy().T, _BY_CONDITION
    return value.to_numpy(), tuple(dims)


def as_tensor(name: str, value: Any, table: pd.DataFrame) -> tuple[Any, tuple[str, ...]]:
    """Read a number, an array or a tensor, with or without labels. Also give what it varies over."""
    declared: tuple[str, ...] = ()
    if isinstance(value, pd.Series) and isinstance(value.index, pd.MultiIndex):
        value = value.to_xarray()
    if isinstance(value, pd.Series | pd.DataFrame | xr.DataArray):
        value, declared = _aligned(name, xr.DataArray(value), table)
    elif isinstance(value, XTensorVariable):
        value = value.transpose(*_BY_CONDITION) if set(value.dims) == set(_BY_CONDITION) else value
        value, declared = value.values, tuple(value.dims)
    try:
        tensor = value if isinstance(value, pt.TensorVariable) else pt.as_tensor(np.asarray(value, float))
    except TypeError, ValueError:
        raise UrnboxError(
            f"{name} is a {type(value).__name__}. Give a number, an array or a tensor."
        ) from None
    if isinstance(tensor, pt.TensorConstant) and not np.isfinite(tensor.data).all():
        raise UrnboxError(f"{name} has a missing or infinite value. Give a number for every participant.")
    return tensor, _dims_of(name, tensor, declared, table)


def by_component(weights: Any) -> list[Any]:
    """Split a mixture's weights along their last axis, or along the dimension that is of no trials."""
    if isinstance(weights, list | tuple):
        return list(weights)
    weights = xr.DataArray(weights) if isinstance(weights, pd.DataFrame) else weights
    if isinstance(weights, xr.DataArray | XTensorVariable):
        if others := [str(dim) for dim in weights.dims if dim not in (*_BY_CONDITION, "trial")]:
            size: Any = weights.sizes[others[-1]]
            size = size if isinstance(size, int) else size.eval(mode=_QUICK)
            return [weights.isel({others[-1]: k}) for k in range(size)]
        return [weights]
    stacked = pt.atleast_1d(pt.as_tensor(weights))
    return [stacked[..., k] for k in range(stacked.shape[-1].eval(mode=_QUICK))]
