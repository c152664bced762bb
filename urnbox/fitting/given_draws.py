"""Take over the draws that a user got from ``pm.sample``."""

import numpy as np
import pymc as pm
import pytensor
import xarray as xr
from pytensor.compile.mode import Mode

from urnbox.inference.graph_terms import each_point
from urnbox.inference.mcmc.nuts import Trace
from urnbox.models.errors import UrnboxError

_LEAST_DRAWS = 100
_REMEDY = "Give what pm.sample returned for this model, or leave out idata= to sample afresh."


def _check_data(graph: pm.Model, idata: xr.DataTree) -> None:
    """Refuse draws that were fitted to other data, as far as they record theirs."""
    now = {rv.name: graph.rvs_to_values[rv] for rv in graph.observed_RVs}
    now |= {data.name: data for data in graph.data_vars}
    for group in {"observed_data", "constant_data"} & set(idata.children):
        for name, then in idata[group].data_vars.items():
            if name in now and not np.array_equal(
                then.squeeze(), now[name].eval(mode=Mode("py", "fast_compile")).squeeze(), equal_nan=True
            ):
                raise UrnboxError(
                    f"idata was sampled with other values of {name!r} than the model has. {_REMEDY}"
                )


def _aligned(graph: pm.Model, posterior: xr.Dataset) -> xr.Dataset:
    """Give the model's own variables, with their elements in the order of its coordinates."""
    if missing := [rv.name for rv in graph.free_RVs if rv.name not in posterior]:
        raise UrnboxError(f"idata has no draws of the model's variable {missing[0]!r}. {_REMEDY}")
    posterior = posterior.transpose("chain", "draw", ...)
    for dim in [dim for dim, labels in graph.coords.items() if labels and dim in posterior.indexes]:
        theirs = posterior.indexes[dim].map(str)
        place = theirs.get_indexer_for([str(label) for label in graph.coords[dim] or ()])
        if sorted(place) != list(range(len(theirs))):
            raise UrnboxError(f"The coordinate {dim!r} of idata is not the model's. {_REMEDY}")
        posterior = posterior.isel({dim: place})
    moved = {value.name for value in graph.value_vars} - {rv.name for rv in graph.free_RVs}
    counters = {dim: np.arange(posterior.sizes[dim]) for dim in ("chain", "draw")}
    return posterior.drop_vars(moved, errors="ignore").assign_coords(counters)


def _unconstrained(graph: pm.Model, posterior: xr.Dataset) -> dict[str, np.ndarray]:
    """Give the draws on the scales on which NUTS would move them."""
    free, transforms = graph.free_RVs, graph.rvs_to_transforms
    outputs = [transforms[rv].forward(rv, *rv.owner.inputs) if transforms[rv] else rv for rv in free]
    forward = pytensor.function(free, outputs, mode=Mode("py", "fast_compile"), on_unused_input="ignore")
    points = each_point({rv.name: posterior[rv.name].to_numpy() for rv in free})
    columns = zip(*(forward(*point.values()) for point in points), strict=True)
    shape = posterior.sizes["chain"], posterior.sizes["draw"]
    return {
        graph.rvs_to_values[rv].name: np.reshape(column, (*shape, *column[0].shape))
        for rv, column in zip(free, columns, strict=True)
    }


def given_trace(graph: pm.Model, idata: xr.DataTree) -> Trace:
    if not isinstance(idata, xr.DataTree) or "posterior" not in idata.children:
        raise UrnboxError(f"idata is a {type(idata).__name__} without the group 'posterior'. {_REMEDY}")
    _check_data(graph, idata)
    draws = _aligned(graph, idata["posterior"].to_dataset())
    if draws.sizes["chain"] < 2 or draws.sizes["draw"] < _LEAST_DRAWS:
        raise UrnboxError(
            f"idata has {draws.sizes['chain']} × {draws.sizes['draw']} draws. To judge convergence, give at "
            f"least 2 chains of {_LEAST_DRAWS}."
        )
    recorded = idata["sample_stats"].data_vars if "sample_stats" in idata.children else {}
    statistics = {name: recorded[name].to_numpy() for name in ("diverging", "energy") if name in recorded}
    return Trace(draws, _unconstrained(graph, draws), statistics, draws.sizes["draw"])
