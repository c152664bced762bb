"""The groups that ArviZ reads besides the posterior. The kernels compute them, without PyTensor."""

import numpy as np
import pandas as pd
import xarray as xr

from urnbox.inference.kernels.likelihood import Predictor, log_likelihood
from urnbox.inference.mcmc.sampling import Posterior
from urnbox.inference.parallel import stream, thread_map
from urnbox.inference.posterior.quantities import flat
from urnbox.inference.posterior.sensitivity import log_priors
from urnbox.inference.scoring.psis import break_ties
from urnbox.models.likelihood import Likelihood
from urnbox.models.model import Model
from urnbox.models.populations.population import Variables
from urnbox.models.populations.roles import FOR_SAMPLERS_ONLY
from urnbox.results.storage import plain_values

PRIOR_DRAWS = 1000
_DRAWS_PER_STIMULI = 20
"""Drawing the colours that were never seen costs more than playing them, so this many draws share them."""


def by_chain(model: Likelihood, variables: Variables, shape: tuple[int, ...]) -> xr.Dataset:
    """Split the first axis of some variables into chains and draws, and label every axis."""
    labels = (model.coords if isinstance(model, Model) else {}) | {"trial": np.arange(len(model.table))}
    coords = {"chain": np.arange(shape[0]), "draw": np.arange(shape[1])}
    coords |= {dim: labels[dim] for dims, _ in variables.values() for dim in dims if dim in labels}
    arrays = {
        name: (("chain", "draw", *dims), values.reshape(*shape, *values.shape[1:]))
        for name, (dims, values) in variables.items()
    }
    return xr.Dataset(arrays, coords)


def fitted_tree(
    model: Likelihood, draws: xr.Dataset, outcome: np.ndarray, statistics: dict[str, np.ndarray]
) -> xr.DataTree:
    """Give the groups that every fit saves."""
    observed = xr.Dataset({"outcome": (model.response.dims, outcome)}, {"trial": np.arange(len(outcome))})
    groups = {"posterior": draws, "observed_data": observed}
    if statistics:
        by_draw: Variables = {name: ((), flat(values)) for name, values in statistics.items()}
        groups["sample_stats"] = by_chain(model, by_draw, (draws.sizes["chain"], draws.sizes["draw"]))
    return xr.DataTree.from_dict(groups)


def log_likelihood_group(model: Model, random_effects: np.ndarray) -> xr.Dataset:
    values = log_likelihood(model, flat(random_effects))
    if len(values) > 1:
        break_ties(values.T)
    return by_chain(model, {"outcome": (("trial",), values)}, random_effects.shape[:2])


def _predictive_group(model: Model, random_effects: np.ndarray, rng: np.random.Generator) -> xr.Dataset:
    def play(job: tuple[np.ndarray, np.random.Generator]) -> np.ndarray:
        draws, own = job
        stimuli = model.task.draw_stimuli(own)
        predictor = Predictor.of(model, stimuli)
        outcomes = (model.task.as_recorded(predictor.simulate(model.theta(draw), own)) for draw in draws)
        return np.array([model.response.encode(outcome, stimuli.first) for outcome in outcomes])

    joined = flat(random_effects)
    batches = np.array_split(joined, 1 + (len(joined) - 1) // _DRAWS_PER_STIMULI)
    values = np.concatenate(thread_map(play, list(zip(batches, rng.spawn(len(batches)), strict=True))))
    return by_chain(model, {"outcome": (model.response.dims, values)}, random_effects.shape[:2])


def constant_group(table: pd.DataFrame) -> xr.Dataset:
    """Give the columns by trial. The table's ``trial`` is ``trial_label``, and any ``/`` is ``_``."""
    columns = {
        str(name).replace("/", "_"): plain_values(column)
        for name, column in table.rename(columns={"trial": "trial_label"}).items()
    }
    return xr.Dataset({name: ("trial", v) for name, v in columns.items()}, {"trial": np.arange(len(table))})


def _replicated_mean(model: Model, predictive: xr.Dataset) -> xr.Dataset:
    """Give the task's first measure in each replicated study."""
    outcome = model.response.decode(predictive["outcome"].to_numpy()[0], model.stimuli.first)
    name, values = next(iter(model.task.measures(model.stimuli, outcome).items()))
    means = np.nanmean(values, axis=1)
    return by_chain(model, {f"replicated_{name}": ((), means)}, (1, len(means)))


def _log_prior_group(model: Model, densities: dict[str, np.ndarray], shape: tuple[int, ...]) -> xr.Dataset:
    for values in densities.values():
        break_ties(values[None])
    return by_chain(model, {name: ((), values) for name, values in densities.items()}, shape)


def drawn_groups(model: Model, posterior: Posterior, seed: int) -> dict[str, xr.Dataset]:
    """Give the prior, both predictives and both log densities."""
    rng, random_effects = stream(seed, "idata"), posterior.random_effects
    prior = model.draw_prior(rng, PRIOR_DRAWS)
    groups = {"prior_predictive": _predictive_group(model, prior[1][None], rng)}
    if model.rule.free:
        groups["prior"] = by_chain(model, model.variables(*prior), (1, PRIOR_DRAWS))
        densities = log_priors(model, flat(posterior.hyperparameters), flat(random_effects))
    else:
        # Nothing is learnt, so the posterior is the prior. ArviZ needs it to have draws, and a variable.
        groups["prior"] = groups["posterior"] = _replicated_mean(model, groups["prior_predictive"])
        random_effects, densities = prior[1][None], {"no_parameters": np.zeros(PRIOR_DRAWS)}
    return groups | {
        "posterior_predictive": _predictive_group(model, random_effects, rng),
        "log_likelihood": log_likelihood_group(model, random_effects),
        "log_prior": _log_prior_group(model, densities, random_effects.shape[:2]),
    }


def without_sampler_variables(tree: xr.DataTree, summary: pd.DataFrame) -> xr.DataTree:
    """Drop the coordinates in which effects and correlations are sampled. They look like estimates."""
    prefixes = tuple(role.value.partition("{")[0] for role in FOR_SAMPLERS_ONLY)
    # Summaries leave them out, and so tell them from a user's own variables of such a name.
    unreported = set(map(str, tree["posterior"].data_vars)) - set(summary["variable"])
    hidden = {
        name
        for name in unreported
        if name.startswith(prefixes) and "trial" not in tree["posterior"][name].dims
    }
    for group in {"posterior", "prior"} & set(tree.children):
        draws = tree[group].to_dataset()
        tree[group] = draws[[name for name in draws.data_vars if name not in hidden]]
    return tree
