"""What is known of a fit besides its arrays. A saved fit holds this as JSON."""

import importlib.metadata
import platform
from dataclasses import dataclass
from functools import cache
from typing import Any


@dataclass(frozen=True)
class Record:
    """The model, settings and outcome of one fit, as plain values.

    Attributes
    ----------
    rule, pooling, model
        Such as ``softmax+lapse``, ``hierarchical``, and the two joined.
    built_in
        False for a user's own rule, whose code a saved fit does not hold.
    fix, priors, formulas, task_options
        All that is needed to build the model again. ``priors`` includes the defaults that were in force.
    iterations
        Per chain, warm-up included.
    notes
        What a reader should know of the data and the model.
    """

    task: str
    condition: str
    model: str
    rule: str
    pooling: str
    built_in: bool
    fix: dict[str, float]
    priors: dict[str, str]
    formulas: list[str]
    task_options: dict[str, Any]
    sampler: str
    seed: int
    min_ess: float
    level: float
    iterations: int
    divergences: int
    converged: bool
    notes: list[str]
    versions: dict[str, str]


@cache
def versions() -> dict[str, str]:
    names = ("urnbox", "pymc", "pytensor", "arviz", "nutpie", "numba", "numpy", "pandas", "xarray")
    return {"python": platform.python_version()} | {name: importlib.metadata.version(name) for name in names}
