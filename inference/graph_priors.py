"""The groups that ArviZ reads about the prior of any graph."""

import contextlib
import warnings
from typing import Any

import numpy as np
import pymc as pm
import xarray as xr


def prior_groups(graph: pm.Model, posterior: Any, draws: int, rng: np.random.Generator) -> dict[str, Any]:
    """Give ``log_prior``, and the prior's draws if it has them. PyMC's draws would ignore a Potential."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*BLAS|.*[Cc]annot cache|.*object mode")
        tree = xr.DataTree.from_dict({"posterior": posterior.to_dataset()})
        groups = {"log_prior": pm.stats.compute_log_prior(tree, model=graph, progressbar=False)["log_prior"]}
        if not graph.potentials:
            with contextlib.suppress(NotImplementedError):  # A flat prior cannot be drawn from.
                drawn = pm.sample_prior_predictive(draws, model=graph, random_seed=rng)
                groups |= {name: drawn[name] for name in ("prior", "prior_predictive")}
    return {name: group.to_dataset() for name, group in groups.items()}
