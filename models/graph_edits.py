"""Tell whether a PyMC model is still exactly as it was built."""

import hashlib
from typing import Any

import numpy as np
import pymc as pm
from pytensor.compile import SharedVariable
from pytensor.graph import ancestors


def _state(graph: pm.Model) -> list[Any]:
    """List all that defines a model. PyTensor's variables are equal only if they are the same object."""
    kinds = graph.free_RVs, graph.observed_RVs, graph.potentials, graph.deterministics
    roots = [*graph.named_vars.values(), *graph.rvs_to_values.values()]
    data = [np.asarray(v.get_value()) for v in graph.data_vars if isinstance(v, SharedVariable)]
    return [
        [list(kind) for kind in kinds],
        [(v, v.owner and (v.owner.op, list(v.owner.inputs))) for v in ancestors(roots)],
        [(values.shape, hashlib.sha256(values.tobytes()).digest()) for values in data],
        [start is None for start in graph.rvs_to_initial_values.values()],
        *map(dict, (graph.named_vars, graph.rvs_to_values, graph.rvs_to_transforms, graph.coords)),
    ]


def mark_as_built(graph: pm.Model) -> None:
    graph.state_as_built = _state(graph)


def is_as_built(graph: pm.Model) -> bool:
    """False also for every copy, and for every model that a user wrote."""
    return bool(getattr(graph, "state_as_built", None) == _state(graph))
