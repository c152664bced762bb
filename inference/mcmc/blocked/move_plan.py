"""Which moves the sampler offers for a model, and what warm-up teaches them."""

import numpy as np

from urnbox.inference.kernels.elementwise import move_address
from urnbox.inference.kernels.population_density import compiled_density, log_densities
from urnbox.inference.mcmc.blocked.guide import Quadratic, fit_core_and_tail, fit_guide, fit_quadratic
from urnbox.inference.mcmc.blocked.mixture_proposal import fit_mixture
from urnbox.inference.mcmc.blocked.ridges import declared_ridges, fit_ridges
from urnbox.inference.mcmc.blocked.schedule import arrange, usual_rates
from urnbox.inference.mcmc.blocked.sweep import (
    CENTRED,
    DECLARED,
    END,
    FOCUS,
    GUIDED,
    INDEPENDENCE,
    LAY,
    NON_CENTRED,
    OVER_NODES,
    SLIDE,
    WALK,
    Draws,
    Plan,
)
from urnbox.inference.posterior.quantities import flat
from urnbox.models.model import Model
from urnbox.models.populations.population import Population

_SMALL_CHANGE = 0.18  # In a person's log density, for one posterior sd of a parameter.


def _declared(model: Model) -> list[tuple[int, list[int]]]:
    """Give each of the rule's moves once for every level at which all of its parameters have an effect."""
    position = {(e.parameter.name, e.label): d for d, e in enumerate(model.population.effects)}
    return [
        (move_address(move), [position[name, label] for name in move.parameters])
        for label in dict.fromkeys(label for _, label in position)
        for move in model.rule.moves
        if all((name, label) in position for name in move.parameters)
    ]


def first_plan(model: Model, random_effects: np.ndarray) -> Plan:
    """Offer every move, knowing only draws from the prior. The schedule moves the participants alone."""
    population, declared, ridges = model.population, _declared(model), declared_ridges(model)
    size, n_hyperparameters = len(population.effects), len(population.hyperparameters)
    costs = np.array([s.variable.startswith("mu_log_") for s in population.hyperparameters], dtype=bool)
    plain, axes = np.zeros_like(costs), np.eye(n_hyperparameters, dtype=bool)
    moves = [(DECLARED, pointer, False, plain) for pointer, _ in declared]
    moves += [(GUIDED, 0, False, plain), (INDEPENDENCE, 0, False, plain)]
    moves += [(WALK, d, False, plain) for d in range(size)]
    moves += [(SLIDE, d, False, plain) for d in range(-1, len(ridges.directions)) if ridges.absorber.size]
    for k, hyperparameters in enumerate(population.hyperparameters):
        own = axes[k] & (hyperparameters.link.name == "log")
        charts = np.unique([own, own | costs] if costs[k] or own[k] else [own], axis=0)
        moves += [(CENTRED, k, False, plain)]
        moves += [(NON_CENTRED, k, guided, chart) for guided in (False, True) for chart in charts]
    moves += [(FOCUS, 0, False, plain)]
    moves += [(kind, 0, guided, plain) for guided in (False, True) for kind in (LAY, OVER_NODES)]
    moves += [(END, 0, False, plain)]
    effects = np.full((len(moves), size), -1)
    for row, (_, taken) in zip(effects, declared, strict=False):
        row[: len(taken)] = taken
    (kind, subject, guided, unlogged), guide = (
        map(np.array, zip(*moves, strict=True)),
        fit_guide(random_effects),
    )
    return Plan(
        kind=kind,
        subject=subject,
        effects=effects,
        guided=guided,
        direction=1.0 * (subject[:, None] == np.arange(n_hyperparameters)),
        unlogged=unlogged,
        typical=np.array([np.zeros(n_hyperparameters), np.ones(n_hyperparameters)]),
        frozen=np.full(n_hyperparameters, np.nan),
        mixture=fit_mixture(np.zeros((2, max(n_hyperparameters, 1)))),
        quadratic=Quadratic(np.zeros((size, *random_effects.shape[1:])), np.zeros(random_effects.shape[1:])),
        ridges=ridges,
        schedule=arrange(kind, 1.0 * (kind < CENTRED)),
        **dict.fromkeys(("anchor", "whole", "core", "tail"), guide),
    )


def fit_to_participants(plan: Plan, population: Population, draws: Draws) -> Plan:
    """Learn each participant's guides and ridges from a window of warm-up."""
    random_effects, whole = flat(draws.random_effects), fit_guide(flat(draws.random_effects))
    new_people = population.draw(
        flat(draws.hyperparameters), np.arange(random_effects.shape[2]), np.random.default_rng(0)
    )
    quadratic, (core, tail) = fit_quadratic(whole, fit_guide(new_people)), fit_core_and_tail(random_effects)
    ridges = fit_ridges(plan.ridges, random_effects)
    return plan._replace(quadratic=quadratic, whole=whole, core=core, tail=tail, ridges=ridges)


def released(plan: Plan, free: np.ndarray) -> Plan:
    """Let the ``free`` ones of the population's parameters move, each by itself."""
    rates = usual_rates(plan.kind) * np.where(plan.kind == NON_CENTRED, 4 if free.all() else 12, 1)
    alone = (plan.kind == CENTRED) | (plan.kind == NON_CENTRED)
    rates[alone] *= free[plan.subject[alone]]
    return plan._replace(schedule=arrange(plan.kind, rates))


def _directions(plan: Plan, hyperparameters: np.ndarray) -> np.ndarray:
    """Point each carrying move along the regression of all parameters on its own, one sd long."""
    direction = np.zeros_like(plan.direction)
    for chart in np.unique(plan.unlogged[plan.kind == NON_CENTRED], axis=0):
        values = np.where(chart, np.exp(hyperparameters * chart), hyperparameters)
        values = flat(values - values.mean(axis=1, keepdims=True))
        moves = (plan.kind == NON_CENTRED) & (plan.unlogged == chart).all(axis=1)
        slopes = values.T @ values / len(values) / (values.std(axis=0)[:, None] + 1e-12)
        direction[moves] = (slopes + 1e-6 * np.eye(chart.size))[plan.subject[moves]]
    return direction


def fit_to_population(plan: Plan, population: Population, draws: Draws) -> Plan:
    """Learn where to move the population, and which of its parameters the nodes must follow."""
    low, middle, high = np.quantile(draws.hyperparameters, [0.16, 0.5, 0.84], axis=(0, 1))
    shifted = middle + np.vstack([np.zeros_like(middle), np.diag(draws.hyperparameters.std(axis=(0, 1)))])
    random_effects = population.draw(
        middle[None], np.arange(population.n_participants), np.random.default_rng(0)
    )[0]
    densities = log_densities(compiled_density(population), shifted, random_effects)
    # Nodes that stay put already cover a small change, and moving them could take them off a narrow ridge.
    small = np.square(densities[1:] - densities[0]).mean(axis=1) < _SMALL_CHANGE**2
    return plan._replace(
        direction=_directions(plan, draws.hyperparameters),
        typical=np.array([middle, (high - low) / 2 + 1e-9]),
        frozen=np.where(small, middle, np.nan),
        mixture=fit_mixture(flat(draws.hyperparameters)),
    )
