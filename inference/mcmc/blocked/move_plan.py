"""Which moves the sampler offers for a model, and what warm-up teaches them."""

from typing import NamedTuple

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
    GUIDED,
    HYPERPARAMETER_MOVES,
    INDEPENDENCE,
    LAGGARDS,
    NODE_MOVES,
    NON_CENTRED,
    PARTICIPANT_MOVES,
    SLIDE,
    WALK,
    Draws,
    Plan,
    compile_node_moves,
)
from urnbox.inference.posterior.quantities import flat
from urnbox.models.model import Model
from urnbox.models.populations.population import Population

_SMALL_CHANGE = 0.18  # In a participant's log density, for one posterior sd of a hyperparameter.
_EARLY_NON_CENTRED, _EARLIEST_NON_CENTRED = 4, 12
"""Multiples of the usual rate, before there is a move over nodes, and while the sds are still fixed."""


class _Offer(NamedTuple):
    """One move, with the fields that ``Plan`` has for each."""

    kind: int
    subject: int = 0
    guided: bool = False
    effects: tuple[int, ...] = ()
    exponentiated: np.ndarray | bool = False


def _declared(model: Model) -> list[_Offer]:
    """Give each of the rule's moves once for every level at which all of its parameters have an effect."""
    position = {(e.parameter.name, e.label): d for d, e in enumerate(model.population.effects)}
    return [
        _Offer(DECLARED, move_address(move), effects=tuple(position[name, label] for name in move.parameters))
        for label in dict.fromkeys(label for _, label in position)
        for move in model.rule.moves
        if all((name, label) in position for name in move.parameters)
    ]


def _of_hyperparameters(model: Model) -> list[_Offer]:
    """Give each hyperparameter a centred update, and non-centred ones on the scales that may suit it.

    An sd is always exponentiated. Its updates, and those of a mean of a log-linked parameter, are also
    offered with all such means exponentiated.
    """
    hyperparameters, offers = model.population.hyperparameters, []
    is_log_mean = np.array([h.mean_of is not None and h.mean_of.link.name == "log" for h in hyperparameters])
    for k, hyperparameter in enumerate(hyperparameters):
        own = (np.arange(len(hyperparameters)) == k) & (hyperparameter.link.name == "log")
        masks = np.unique([own, own | is_log_mean] if is_log_mean[k] or own[k] else [own], axis=0)
        offers.append(_Offer(CENTRED, k))
        offers += [_Offer(NON_CENTRED, k, guided, (), mask) for guided in (False, True) for mask in masks]
    return offers


def first_plan(model: Model, random_effects: np.ndarray, with_nodes: bool) -> Plan:
    """Offer every move, knowing only draws from the prior. The schedule moves the participants alone."""
    ridges, guide = declared_ridges(model), fit_guide(random_effects)
    size, n_hyperparameters = len(model.population.effects), len(model.population.hyperparameters)
    offers = [
        *_declared(model),
        _Offer(GUIDED),
        _Offer(INDEPENDENCE),
        *(_Offer(WALK, d) for d in range(size)),
        *(_Offer(SLIDE, d) for d in range(-1, len(ridges.directions)) if ridges.absorber.size),
        *_of_hyperparameters(model),
        _Offer(LAGGARDS),
        *(_Offer(kind, guided=guided) for guided in (False, True) for kind in NODE_MOVES),
        _Offer(END),
    ]
    plan = Plan(
        kind=np.array([offer.kind for offer in offers]),
        subject=np.array([offer.subject for offer in offers]),
        effects=np.array([offer.effects + (-1,) * (size - len(offer.effects)) for offer in offers]),
        guided=np.array([offer.guided for offer in offers]),
        direction=np.array([1.0 * (np.arange(n_hyperparameters) == offer.subject) for offer in offers]),
        exponentiated=np.array([np.broadcast_to(offer.exponentiated, n_hyperparameters) for offer in offers]),
        typical=np.array([np.zeros(n_hyperparameters), np.ones(n_hyperparameters)]),
        frozen=np.full(n_hyperparameters, np.nan),
        mixture=fit_mixture(np.zeros((2, max(n_hyperparameters, 1)))),
        quadratic=Quadratic(np.zeros((size, *random_effects.shape[1:])), np.zeros(random_effects.shape[1:])),
        ridges=ridges,
        schedule=np.zeros(0, np.int64),
        node_moves=compile_node_moves() if with_nodes else 0,
        **dict.fromkeys(("anchor", "whole", "core", "tail"), guide),
    )
    return plan._replace(schedule=arrange(plan, 1.0 * np.isin(plan.kind, PARTICIPANT_MOVES)))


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
    """Schedule centred and non-centred updates of the hyperparameters that are ``free``."""
    rates = usual_rates(plan.kind)
    rates[plan.kind == NON_CENTRED] *= _EARLY_NON_CENTRED if free.all() else _EARLIEST_NON_CENTRED
    updates = np.isin(plan.kind, HYPERPARAMETER_MOVES)
    rates[updates] *= free[plan.subject[updates]]
    return plan._replace(schedule=arrange(plan, rates))


def _directions(plan: Plan, hyperparameters: np.ndarray) -> np.ndarray:
    """Point each non-centred update along the regression of all hyperparameters on its own, one sd long."""
    direction = np.zeros_like(plan.direction)
    for mask in np.unique(plan.exponentiated[plan.kind == NON_CENTRED], axis=0):
        values = np.where(mask, np.exp(hyperparameters * mask), hyperparameters)
        values = flat(values - values.mean(axis=1, keepdims=True))
        moves = (plan.kind == NON_CENTRED) & (plan.exponentiated == mask).all(axis=1)
        slopes = values.T @ values / len(values) / (values.std(axis=0)[:, None] + 1e-12)
        direction[moves] = (slopes + 1e-6 * np.eye(mask.size))[plan.subject[moves]]
    return direction


def fit_to_population(plan: Plan, population: Population, draws: Draws) -> Plan:
    """Learn the proposals of the hyperparameters, and which of them moving nodes must follow."""
    low, middle, high = np.quantile(draws.hyperparameters, [0.16, 0.5, 0.84], axis=(0, 1))
    shifted = middle + np.vstack([np.zeros_like(middle), np.diag(draws.hyperparameters.std(axis=(0, 1)))])
    everyone = np.arange(population.n_participants)
    random_effects = population.draw(middle[None], everyone, np.random.default_rng(0))[0]
    densities = log_densities(compiled_density(population), shifted, random_effects)
    # Nodes that stay put already cover a small change, and moving them could take them off a narrow ridge.
    small = np.square(densities[1:] - densities[0]).mean(axis=1) < _SMALL_CHANGE**2
    return plan._replace(
        direction=_directions(plan, draws.hyperparameters),
        typical=np.array([middle, (high - low) / 2 + 1e-9]),
        frozen=np.where(small, middle, np.nan),
        mixture=fit_mixture(flat(draws.hyperparameters)),
    )
