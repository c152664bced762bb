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
from urnbox.models.populations.atypical import ATYPICAL_SHARE
from urnbox.models.populations.distributions import distribution
from urnbox.models.populations.gaussian import Gaussian, correlation_root
from urnbox.models.populations.population import Population
from urnbox.models.populations.priors import Prior
from urnbox.models.populations.transforms import NonCentred, NonCentredVector, shared_matrix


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


def _gaussian_effects(population: Gaussian, mean: Any, sd: Any, root: Any) -> Any:
    """Add each person's effects. ``root`` is the Cholesky factor of their correlations."""

    def logp(value: Any, mean: Any, sd: Any, root: Any) -> Any:
        root = shared_matrix(root)
        white = pt.linalg.solve_triangular(root, ((value - mean) / sd).T, lower=True).T
        typical = (pm.logp(pm.Normal.dist(), white) - pt.log(sd * pt.diag(root))).sum(axis=-1)
        if not population.atypical:
            return typical
        atypical = population.log_atypical([value[..., d] for d in range(len(population.effects))])
        return pt.logaddexp(typical + np.log1p(-ATYPICAL_SHARE), atypical)

    def random(mean: np.ndarray, sd: np.ndarray, root: np.ndarray, rng: Any, size: Any = None) -> np.ndarray:
        noise = rng.standard_normal(mean.shape) @ shared_matrix(root).T
        return population.scatter_some(mean + sd * noise, rng)

    return pm.CustomDist(
        "participant_effects",
        *(mean, sd, root),
        logp=logp,
        random=random,
        support_point=lambda rv, size, mean, sd, root: mean,
        signature="(d),(d),(d,d)->(d)",
        class_name="GaussianOrAtypical" if population.atypical else "Gaussian",
        dims=("participant", "effect"),
        default_transform=NonCentredVector(),
    )


def _joint(
    model: Likelihood, population: Gaussian, dims: tuple[str, ...], hyperparameters: dict[str, Any]
) -> list[Any]:
    parameters, size = model.rule.free, len(population.effects)
    links = {h.variable: h.link for h in population.hyperparameters[: len(population.weights)]}
    linear = pt.concatenate(
        [pt.atleast_1d(link.unconstrain(hyperparameters[n])) for n, link in links.items()]
    )
    mean, log_sd = (
        pt.tensordot(linear, add_data(name, weights, "regressor", "effect", "participant"), 1).T
        for name, weights in (("predictors", population.weights), ("sd_predictors", population.scale_weights))
    )
    root = correlation_root(hyperparameters["lkj"], size, pt) if population.is_correlated else np.eye(size)
    effects = _gaussian_effects(population, mean, pt.exp(log_sd), root)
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
        if isinstance(population, Gaussian) and population.is_joint:
            unconstrained = _joint(model, population, dims, hyperparameters)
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
