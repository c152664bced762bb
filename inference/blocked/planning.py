"""Which moves the sampler offers for a model, and what warm-up teaches them."""

import numpy as np

from urnbox.inference.blocked.guide import Quadratic, fit_core_and_tail, fit_guide, fit_quadratic
from urnbox.inference.blocked.outline import fit_outline
from urnbox.inference.blocked.ridges import declared_ridges, fit_ridges
from urnbox.inference.blocked.schedule import arrange, usual_rates
from urnbox.inference.blocked.sweep import (
    CARRYING,
    DECLARED,
    END,
    FOCUS,
    GUIDED,
    HOLDING,
    LAY,
    LEAP,
    OVER_NODES,
    SLIDE,
    WALK,
    Draws,
    Plan,
)
from urnbox.inference.quantities import flat
from urnbox.models.jit import address
from urnbox.models.model import Model
from urnbox.models.population import Population
from urnbox.models.population_density import log_densities
from urnbox.models.rule import PROPOSAL

_SMALL_CHANGE = 0.18  # In a person's log density, for one posterior sd of a parameter.


def _declared(model: Model) -> list[tuple[int, list[int]]]:
    """Give each of the rule's moves once for every level at which all of its parameters have an effect."""
    position = {(e.parameter.name, e.label): d for d, e in enumerate(model.population.effects)}
    return [
        (address(move.propose, PROPOSAL), [position[name, label] for name in move.parameters])
        for label in dict.fromkeys(label for _, label in position)
        for move in model.rule.moves
        if all((name, label) in position for name in move.parameters)
    ]


def first_plan(model: Model, x: np.ndarray) -> Plan:
    """Offer every move, knowing only prior draws ``x``. The schedule moves the units alone."""
    population, declared, ridges = model.population, _declared(model), declared_ridges(model)
    size, n_shared = len(population.effects), len(population.shared)
    costs = np.array([s.variable.startswith("mu_log_") for s in population.shared], dtype=bool)
    plain, axes = np.zeros_like(costs), np.eye(n_shared, dtype=bool)
    moves = [(DECLARED, pointer, False, plain) for pointer, _ in declared]
    moves += [(GUIDED, 0, False, plain), (LEAP, 0, False, plain)]
    moves += [(WALK, d, False, plain) for d in range(size)]
    moves += [(SLIDE, d, False, plain) for d in range(-1, len(ridges.directions)) if ridges.absorber.size]
    for k, shared in enumerate(population.shared):
        own = axes[k] & (shared.link.name == "log")
        charts = np.unique([own, own | costs] if costs[k] or own[k] else [own], axis=0)
        moves += [(HOLDING, k, False, plain)]
        moves += [(CARRYING, k, guided, chart) for guided in (False, True) for chart in charts]
    moves += [(FOCUS, 0, False, plain)]
    moves += [(kind, 0, guided, plain) for guided in (False, True) for kind in (LAY, OVER_NODES)]
    moves += [(END, 0, False, plain)]
    effects = np.full((len(moves), size), -1)
    for row, (_, taken) in zip(effects, declared, strict=False):
        row[: len(taken)] = taken
    (kind, subject, guided, unlogged), guide = map(np.array, zip(*moves, strict=True)), fit_guide(x)
    return Plan(
        kind=kind,
        subject=subject,
        effects=effects,
        guided=guided,
        direction=1.0 * (subject[:, None] == np.arange(n_shared)),
        unlogged=unlogged,
        typical=np.array([np.zeros(n_shared), np.ones(n_shared)]),
        frozen=np.full(n_shared, np.nan),
        outline=fit_outline(np.zeros((2, max(n_shared, 1)))),
        quadratic=Quadratic(np.zeros((size, *x.shape[1:])), np.zeros(x.shape[1:])),
        ridges=ridges,
        schedule=arrange(kind, 1.0 * (kind < HOLDING)),
        **dict.fromkeys(("anchor", "whole", "core", "tail"), guide),
    )


def fit_to_units(plan: Plan, population: Population, draws: Draws) -> Plan:
    """Learn each unit's guides and ridges from a window of warm-up."""
    x, whole = flat(draws.x), fit_guide(flat(draws.x))
    new_people = population.draw(flat(draws.shared), np.arange(x.shape[2]), np.random.default_rng(0))
    quadratic, (core, tail) = fit_quadratic(whole, fit_guide(new_people)), fit_core_and_tail(x)
    ridges = fit_ridges(plan.ridges, x)
    return plan._replace(quadratic=quadratic, whole=whole, core=core, tail=tail, ridges=ridges)


def released(plan: Plan, free: np.ndarray) -> Plan:
    """Let the ``free`` ones of the population's parameters move, each by itself."""
    rates = usual_rates(plan.kind) * np.where(plan.kind == CARRYING, 4 if free.all() else 12, 1)
    alone = (plan.kind == HOLDING) | (plan.kind == CARRYING)
    rates[alone] *= free[plan.subject[alone]]
    return plan._replace(schedule=arrange(plan.kind, rates))


def _directions(plan: Plan, shared: np.ndarray) -> np.ndarray:
    """Point each carrying move along the regression of all parameters on its own, one sd long."""
    direction = np.zeros_like(plan.direction)
    for chart in np.unique(plan.unlogged[plan.kind == CARRYING], axis=0):
        values = np.where(chart, np.exp(shared * chart), shared)
        values = flat(values - values.mean(axis=1, keepdims=True))
        moves = (plan.kind == CARRYING) & (plan.unlogged == chart).all(axis=1)
        slopes = values.T @ values / len(values) / (values.std(axis=0)[:, None] + 1e-12)
        direction[moves] = (slopes + 1e-6 * np.eye(chart.size))[plan.subject[moves]]
    return direction


def fit_to_population(plan: Plan, population: Population, draws: Draws) -> Plan:
    """Learn where to move the population, and which of its parameters the nodes must follow."""
    low, middle, high = np.quantile(draws.shared, [0.16, 0.5, 0.84], axis=(0, 1))
    shifted = middle + np.vstack([np.zeros_like(middle), np.diag(draws.shared.std(axis=(0, 1)))])
    x = population.draw(middle[None], np.arange(population.n_units), np.random.default_rng(0))[0]
    densities = log_densities(population.density(), shifted, x)
    # Nodes that stay put already cover a small change, and moving them could take them off a narrow ridge.
    small = np.square(densities[1:] - densities[0]).mean(axis=1) < _SMALL_CHANGE**2
    return plan._replace(
        direction=_directions(plan, draws.shared),
        typical=np.array([middle, (high - low) / 2 + 1e-9]),
        frozen=np.where(small, middle, np.nan),
        outline=fit_outline(flat(draws.shared)),
    )
