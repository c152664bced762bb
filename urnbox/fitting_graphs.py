"""Fit a PyMC model that holds trials, or the result of ``build``. Importing this imports PyMC."""

from dataclasses import asdict, replace
from typing import Any

import numpy as np
import pymc as pm
import xarray as xr

from urnbox.fitting import data_notes, fit_model
from urnbox.graph_trials import Match, match, other_trials, rows_like
from urnbox.inference.graph_terms import GraphTerms
from urnbox.inference.mcmc.nuts import Nuts, Trace
from urnbox.inference.mcmc.samplers import Sampler, kernels_serve
from urnbox.inference.parallel import Tick, stream
from urnbox.inference.posterior.graph_quantities import GraphQuantities
from urnbox.inference.posterior.quantities import flat
from urnbox.inference.scoring.graph_lopo import graph_lopo_scores
from urnbox.inference.scoring.psis import break_ties
from urnbox.inference.scoring.trial_scores import stored_trial_scores
from urnbox.models.errors import UrnboxError
from urnbox.models.graph_edits import is_as_built
from urnbox.models.graph_outcome import LEFT_OUT, outcomes_in
from urnbox.models.model import Model
from urnbox.models.tasks.task import TRIAL
from urnbox.planning import condition_of
from urnbox.reading.study import Study
from urnbox.results.display import progress_bar
from urnbox.results.fit import Fit
from urnbox.results.graph_fit import GraphFit
from urnbox.results.notes import Kind
from urnbox.results.record import Record, versions


def _unedited_model(graph: pm.Model) -> Model | None:
    """Give the model whose graph this provably is, if the kernels can serve it."""
    if not is_as_built(graph):
        return None
    (observed,) = outcomes_in(graph).values()
    model = observed.likelihood
    return model if isinstance(model, Model) and kernels_serve(model) else None


def _tree(found: Match, terms: GraphTerms, trace: Trace, draws: xr.Dataset, seed: int) -> xr.DataTree:
    log_likelihood, replays = terms.score_and_replay(trace.values, stream(seed, "replays"))
    break_ties(flat(log_likelihood).T)
    samples, dims = ("chain", "draw"), found.observed.likelihood.response.dims
    counters, trials = {dim: draws[dim].to_numpy() for dim in samples}, {"trial": np.arange(len(found.table))}
    groups = {
        "posterior": draws.drop_attrs(),
        "sample_stats": xr.Dataset({name: (samples, v) for name, v in trace.statistics.items()}, counters),
        "observed_data": xr.Dataset({"outcome": (dims, found.code)}, trials),
        "log_likelihood": xr.Dataset({"outcome": ((*samples, "trial"), log_likelihood)}, counters | trials),
        "posterior_predictive": xr.Dataset({"outcome": ((*samples, *dims), replays)}, counters | trials),
    }
    return xr.DataTree.from_dict(groups)


def _pooling(terms: GraphTerms, source: Any) -> str:
    own = len(terms.people)
    if not own:
        return "hierarchical" if isinstance(source, Model) and source.formulas else "pooled"
    return "unpooled" if own == len(terms.graph.value_vars) else "hierarchical"


def _sample(
    study: Study,
    graph: pm.Model,
    name: str | None,
    sampler: Sampler,
    *,
    level: float,
    effect_level: float,
    seed: int,
    progress: bool | None,
    by: str | None,
) -> GraphFit:
    found = match(study, graph)
    source, components = found.observed.likelihood, [own.likelihood for own in found.observed.components]
    if not graph.free_RVs:
        raise UrnboxError(
            "This PyMC model has nothing to estimate. To score set values, name the rule, with fix=."
        )
    rules = list(dict.fromkeys(own.rule.name for own in components))
    if isinstance(source, Model):
        name = name or (source.name if is_as_built(graph) else f"{source.name} (edited)")
    name = name or f"{' or '.join(rules)} (own graph)"
    quantities = GraphQuantities([rv.name for rv in graph.free_RVs], source)
    with progress_bar(f"{found.condition}: sampling {name}", progress) as tick:
        nuts = Nuts(graph, sampler.target_accept, found.outcome.name.removesuffix("outcome") + LEFT_OUT)
        rng = stream(seed, found.condition, "graph")
        trace, diagnostics = nuts.converge(
            quantities.diagnose, rng, sampler.min_ess, sampler.max_iterations, tick
        )
    terms = GraphTerms(nuts.graph, found.outcome.name, found.participant)
    tree = _tree(found, terms, trace, quantities.completed(trace.draws), seed)
    withheld = study.withheld([by, *(s.name for own in components for s in own.equations.symbols(TRIAL))])
    divergences = int(trace.statistics["diverging"].sum())
    notes = list(data_notes(study, found.condition, withheld))
    if found.changed:
        notes.append(Kind.CHANGED_IN_GRAPH(columns=list(found.changed)))
    record = Record(
        task=study.task,
        condition=found.condition,
        model=name,
        rule=" or ".join(rules),
        pooling=_pooling(terms, source),
        built_in=False,
        fix={},
        priors={},
        formulas=[],
        task_options=asdict(source.spec.options),
        sampler="nuts",
        seed=int(seed),
        min_ess=float(sampler.min_ess),
        level=float(level),
        iterations=trace.iterations,
        divergences=divergences,
        converged=bool(diagnostics.met(sampler.min_ess).all()) and not divergences,
        notes=notes,
        versions=versions(),
        effect_level=float(effect_level),
        flow=study.flow.to_dict("records"),  # type: ignore[arg-type]
        withheld=withheld,
        graph=nuts.graph.str_repr(),
    )

    def compute_scores(tick: Tick) -> dict[str, np.ndarray]:
        scores = stored_trial_scores(flat(tree["log_likelihood"]["outcome"].to_numpy()))
        if record.pooling != "unpooled" and np.ptp(found.participant):
            scores |= graph_lopo_scores(terms, nuts, trace.values, seed, tick)
        return scores

    fit = GraphFit(record, tree, found.table, quantities.summarise(trace.draws, diagnostics, level))
    fit.graph, fit.compute_scores = nuts.graph, compute_scores
    return fit


def fit_graph(study: Study, given: Any, name: str | None, sampler: Sampler, **settings: Any) -> Fit:
    """Send an unedited graph to ``fit_model``, whose settings these are, and any other to NUTS."""
    graph = given.graph if isinstance(given, Model) else given
    if not isinstance(graph, pm.Model):
        raise UrnboxError(f"A {type(given).__name__} is no model. Give a name, a rule or a PyMC model.")
    if (model := _unedited_model(graph)) is None:
        return _sample(study, graph, name, sampler, **settings)
    if study.task != model.task.name or rows_like(study, model.table) is None:
        raise other_trials(study, model.table)
    fit = fit_model(study, condition_of(model.table), model, sampler, **settings)
    fit.name, fit.record = name or fit.name, replace(fit.record, model=name or fit.name)
    return fit
