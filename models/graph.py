"""Build a model's PyMC graph."""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from urnbox.models.graph_edits import mark_as_built
from urnbox.models.graph_likelihood import Component, add_data
from urnbox.models.graph_outcome import add_outcome, index_of_trials
from urnbox.models.likelihood import Likelihood
from urnbox.models.links import IDENTITY
from urnbox.models.populations.distributions import distribution
from urnbox.models.populations.population import Population
from urnbox.models.populations.priors import Prior
from urnbox.models.populations.regression import Regression, correlation_root
from urnbox.models.populations.transforms import NonCentred, NonCentredVector


def _variable(name: str, prior: Prior, values: Any, dims: Any, **options: Any) -> Any:
    pairs = list(zip(prior.keywords, values, strict=True))
    named = {key: value for key, value in pairs if key} | options
    return distribution(prior.family)(name, *(v for key, v in pairs if not key), **named, dims=dims or None)


def _hyperparameters(population: Population) -> dict[str, Any]:
    variables = {}
    for name, first in {s.variable: s for s in population.hyperparameters}.items():
        values = np.array([s.prior.values for s in population.hyperparameters if s.variable == name]).T
        variables[name] = _variable(name, first.prior, values if first.dim else values[:, 0], first.dim)
    return variables


def _independent(population: Population, dims: tuple[str, ...], hyperparameters: dict[str, Any]) -> list[Any]:
    unconstrained = []
    for effect in population.effects:
        p, prior = effect.parameter, effect.distribution
        learnt = (
            [hyperparameters[name] for name, _, _ in effect.family.hyperparameters] if effect.family else []
        )
        values = [*learnt, *prior.values[len(learnt) :]]
        options = {"default_transform": NonCentred(effect.family, prior.scale)} if effect.family else {}
        if prior.scale == IDENTITY:
            unconstrained.append(_variable(p.link_name, prior, values, dims, **options))
        else:
            constrained = _variable(p.name, prior, values, dims, **options)
            unconstrained.append(
                pm.Deterministic(p.link_name, p.link.unconstrain(constrained), dims=dims or None)
            )
    return unconstrained


def _regression(
    model: Likelihood, population: Regression, dims: tuple[str, ...], hyperparameters: dict[str, Any]
) -> list[Any]:
    parameters, size = model.rule.free, len(population.effects)
    coefficients = pt.concatenate([population.coefficients(hyperparameters, p, pt) for p in parameters])
    predictors = add_data("predictors", population.weights, "regressor", "effect", "participant")
    mean = pt.tensordot(coefficients, predictors, 1).T
    scales = pt.concatenate([pt.atleast_1d(hyperparameters[f"sigma_{p.link_name}"]) for p in parameters])
    root = scales[:, None] * (correlation_root(hyperparameters["lkj"], size, pt) if size > 1 else 1)
    effects = pm.MvNormal(
        "participant_effects",
        mean,
        chol=root,
        dims=("participant", "effect"),
        default_transform=NonCentredVector(),
    )
    parts = effects[population.participant_of_cell].T * population.loading
    return [
        pm.Deterministic(
            p.link_name,
            parts[np.flatnonzero(population.parameter_of_effect == k)].sum(0),
            dims=dims,
        )
        for k, p in enumerate(parameters)
    ]


def build_graph(
    model: Likelihood, population: Population, cell: np.ndarray, dims: tuple[str, ...], coords: dict[str, Any]
) -> pm.Model:
    """Give the graph. Its observed variable, ``outcome``, is each whole trial as the response encodes it."""
    with pm.Model(coords=coords) as graph:
        hyperparameters = _hyperparameters(population)
        if isinstance(population, Regression):
            unconstrained = _regression(model, population, dims, hyperparameters)
        else:
            unconstrained = _independent(population, dims, hyperparameters)
        for p, values in zip(model.rule.free, unconstrained, strict=True):
            if p.name not in graph.named_vars:
                pm.Deterministic(p.name, p.link.constrain(values), dims=dims or None)
        theta = {p.name: p.to_theta(p.fixed) for p in model.rule.parameters if p.fixed is not None}
        for p, values in zip(model.rule.free, unconstrained, strict=True):
            theta[p.name] = values if p.stays_unconstrained else graph[p.name]
        if dims == ("participant",):
            index = index_of_trials(model.table, "participant")
        else:
            index = add_data("cell_of_trial", cell, "trial") if dims else None
        add_outcome([Component(model, theta, index)])
    mark_as_built(graph)
    return graph
