"""Fit a PyMC model that holds trials, or the result of ``build``. Importing this imports PyMC."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pymc as pm
import xarray as xr

from urnbox.fitting.fits import Settings, as_fit, fit_model, make_record
from urnbox.fitting.given_draws import given_trace
from urnbox.fitting.graph_trials import Match, match, other_trials, rows_like
from urnbox.fitting.planning import condition_of
from urnbox.inference.graph_posterior import GraphPosterior
from urnbox.inference.mcmc.nuts import Nuts, as_posterior
from urnbox.inference.mcmc.samplers import kernels_serve
from urnbox.inference.parallel import stream
from urnbox.inference.posterior.quantities import Reported, diagnose_all, flat, reported, summarise
from urnbox.models.errors import UrnboxError
from urnbox.models.graph_edits import is_as_built
from urnbox.models.graph_outcome import LEFT_OUT, outcomes_in
from urnbox.models.model import Model
from urnbox.models.populations.population import Variables
from urnbox.output.progress import progress_bar
from urnbox.results.arviz_groups import by_chain, fitted_tree
from urnbox.results.fit import Fit
from urnbox.results.notes import Kind
from urnbox.results.record import GIVEN


def _completed(draws: xr.Dataset, model: Model | None, free: list[str]) -> xr.Dataset:
    """Give ids as text, and add an edited model's derived quantities if their sources are still sampled."""
    if "participant" in draws.coords:
        draws = draws.assign_coords(participant=[str(who) for who in draws["participant"].to_numpy()])
    names = {h.variable for h in model.population.hyperparameters} if model else set()
    if model is None or not names <= set(free):
        return draws
    derived = model.population.derived({name: flat(draws[name].to_numpy()) for name in names})
    derived = {name: variable for name, variable in derived.items() if name not in draws}
    return draws.assign(by_chain(model, derived, (draws.sizes["chain"], draws.sizes["draw"])))


def _reported(draws: xr.Dataset, model: Model | None, free: list[str]) -> Iterator[Reported]:
    """Report the free variables, and the deterministic ones that vary and are not by trial."""
    draws = _completed(draws, model, free)
    variables: Variables = {
        str(name): (tuple(map(str, values.dims[2:])), flat(values.to_numpy()).astype(float))
        for name, values in draws.data_vars.items()
        if name in free or ("trial" not in values.dims and (values != values[0, 0]).any())
    }
    return reported(model, variables, {str(dim): draws[dim].to_numpy().tolist() for dim in draws.dims})


def _tree(found: Match, fitted: GraphPosterior, draws: xr.Dataset, statistics: Any, seed: int) -> xr.DataTree:
    """A saved fit holds no code, so the tree keeps what only the graph can compute."""
    source, shape = found.observed.likelihood, (draws.sizes["chain"], draws.sizes["draw"])
    log_likelihood, replays, membership = fitted.score_and_replay(stream(seed, "replays"))
    tree = fitted_tree(source, draws.drop_attrs(), found.code, statistics)
    tree["log_likelihood"] = by_chain(source, {"outcome": (("trial",), log_likelihood)}, shape)
    tree["posterior_predictive"] = by_chain(source, {"outcome": (source.response.dims, replays)}, shape)
    if len(names := [own.rule.name for own in fitted.rules]) > 1:
        labels = [f"{name} #{k}" if names.count(name) > 1 else name for k, name in enumerate(names, 1)]
        people = pd.DataFrame(membership).groupby(found.table["participant"], sort=False).mean()
        coords = {"participant": people.index.tolist(), "component": labels}
        tree["classes"] = xr.Dataset({"probability": (tuple(coords), people.to_numpy())}, coords)
    return tree


def _fit_own(graph: pm.Model, name: str | None, idata: xr.DataTree | None, settings: Settings) -> Fit:
    found, sampler, free = match(settings.study, graph), settings.sampler, [rv.name for rv in graph.free_RVs]
    if not free:
        raise UrnboxError(
            "This PyMC model has nothing to estimate. To score set values, name the rule, with fix=."
        )
    model = found.observed.likelihood if isinstance(found.observed.likelihood, Model) else None
    if model:
        name = name or (model.name if is_as_built(graph) else f"{model.name} (edited)")
    rules = [own.likelihood for own in found.observed.components]
    name = name or f"{' or '.join(dict.fromkeys(own.rule.name for own in rules))} (own graph)"
    nuts = Nuts(graph, sampler.target_accept, found.outcome.name.removesuffix("outcome") + LEFT_OUT)

    def diagnose(draws: xr.Dataset) -> Any:
        return diagnose_all(_reported(draws, model, free), draws.sizes["chain"])

    if idata is None:
        with progress_bar(f"{found.condition}: sampling {name}", settings.progress) as tick:
            rng = stream(settings.seed, found.condition, "graph")
            trace = nuts.converge(diagnose, rng, sampler.min_ess, sampler.max_iterations, tick)
    else:
        trace = given_trace(graph, idata)
    diagnostics = diagnose(trace.draws)
    fitted = GraphPosterior(nuts, found.outcome.name, found.table, found.participant, trace.values)
    record = make_record(
        settings,
        found.condition,
        rules,
        trace,
        bool(np.all(diagnostics.met(sampler.min_ess))),
        [Kind.CHANGED_IN_GRAPH(columns=found.changed)] if found.changed else [],
        list(model.cells) if model else [],
        model=name,
        pooling=fitted.pooling,
        graph=nuts.graph.str_repr(),
    )
    summary = summarise(_reported(trace.draws, model, free), {}, diagnostics, settings.level)
    tree = _tree(found, fitted, _completed(trace.draws, model, free), trace.statistics, settings.seed)
    return Fit(record, tree, found.table, summary.assign(bound_of="", bound=np.nan), fitted)


def fit_graph(
    given: Any, settings: Settings, name: str | None = None, idata: xr.DataTree | None = None
) -> Fit:
    """Fit an unedited graph as its model, and any other by NUTS. With ``idata``, take its draws instead."""
    graph = given.graph if isinstance(given, Model) else given
    if not isinstance(graph, pm.Model):
        raise UrnboxError(f"A {type(given).__name__} is no model. Give a name, a rule or a PyMC model.")
    if idata is not None:
        settings = replace(settings, sampler=replace(settings.sampler, sampler=GIVEN))
    model = outcomes_in(graph)[graph["outcome"]].likelihood if is_as_built(graph) else None
    if not (isinstance(model, Model) and kernels_serve(model)):
        sampler = replace(settings.sampler, sampler="nuts") if idata is None else settings.sampler
        return _fit_own(graph, name, idata, replace(settings, sampler=sampler))
    if settings.study.task != model.task.name or rows_like(settings.study, model.table) is None:
        raise other_trials(settings.study, model.table)
    if idata is None:
        fit = fit_model(condition_of(model.table), model, settings)
    else:
        posterior = as_posterior(model, given_trace(graph, idata), settings.sampler.min_ess)
        fit = as_fit(condition_of(model.table), model, posterior, settings)
    fit.name, fit.record = name or fit.name, replace(fit.record, model=name or fit.name)
    return fit
