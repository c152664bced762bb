"""Which moves the sampler offers for a model, and how often it makes each."""

import numpy as np

from urnbox.inference.blocked.guide import Quadratic, fit_core_and_tail, fit_guide, fit_quadratic
from urnbox.inference.blocked.ridges import declared_ridges, fit_ridges
from urnbox.inference.blocked.sweep import (
    CARRYING,
    DECLARED,
    GUIDED,
    HOLDING,
    LEAP,
    ROUNDS,
    SLIDE,
    WALK,
    Draws,
    Plan,
)
from urnbox.inference.diagnostics import diagnose
from urnbox.models.jit import address
from urnbox.models.model import Model
from urnbox.models.rule import PROPOSAL

_PER_SWEEP = {GUIDED: 1.5, WALK: 0.5, LEAP: 1.5, SLIDE: 1, DECLARED: 1, HOLDING: 6, CARRYING: 1 / ROUNDS}
"""How often a sweep makes each move, before warm-up has shown which are needed most."""
_CARRYING_PER_PARAMETER = 1.2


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
    population, declared = model.population, _declared(model)
    size, n_shared = len(population.effects), len(population.shared)
    costs = np.array([s.variable.startswith("mu_log_") for s in population.shared], dtype=bool)
    plain, axes = np.zeros_like(costs), np.eye(n_shared, dtype=bool)
    moves = [(DECLARED, pointer, 0.0, plain) for pointer, _ in declared]
    moves += [(GUIDED, 0, 0.0, plain), (LEAP, 0, 0.0, plain), *((WALK, d, 0.0, plain) for d in range(size))]
    ridges = declared_ridges(model)
    moves += [(SLIDE, d, 0.0, plain) for d in range(-1, len(ridges.directions)) if ridges.absorber.size]
    for k, shared in enumerate(population.shared):
        own = axes[k] & (shared.link.name == "log")
        charts = np.unique([own, own | costs] if costs[k] or own[k] else [own], axis=0)
        moves += [
            (HOLDING, k, 0.0, plain),
            *((CARRYING, k, trust, c) for trust in (0.0, 1.0) for c in charts),
        ]
    effects = np.full((len(moves), size), -1)
    for row, (_, taken) in zip(effects, declared, strict=False):
        row[: len(taken)] = taken
    kind, subject, trust, unlogged = map(np.array, zip(*moves, strict=True))
    direction = 1.0 * (subject[:, None] == np.arange(n_shared))
    typical = np.array([np.zeros(n_shared), np.ones(n_shared)])
    quadratic = Quadratic(np.zeros((size, *x.shape[1:])), np.zeros(x.shape[1:]))
    schedule = _schedule(1.0 * (kind < HOLDING))
    guide = fit_guide(x)
    return Plan(
        kind,
        subject,
        effects,
        trust,
        direction,
        unlogged,
        typical,
        quadratic,
        guide,
        guide,
        guide,
        ridges,
        schedule,
    )


def _schedule(per_sweep: np.ndarray) -> np.ndarray:
    """Order the moves so that each one's repeats are far apart."""
    times = np.round(per_sweep * ROUNDS).astype(int)
    # Multiples of the golden ratio scatter the moves' phases.
    when = np.concatenate([(np.arange(n) + m * 0.618034 % 1) / n for m, n in enumerate(times) if n])
    return np.repeat(np.arange(times.size), times)[np.argsort(when, kind="stable")]


def _directions(plan: Plan, shared: np.ndarray) -> np.ndarray:
    """Point each carrying move along the regression of all parameters on its own, one sd long."""
    direction = np.zeros_like(plan.direction)
    for move in np.flatnonzero(plan.kind == CARRYING):
        values = np.where(plan.unlogged[move], np.exp(shared * plan.unlogged[move]), shared)
        values = (values - values.mean(axis=1, keepdims=True)).reshape(-1, shared.shape[2])
        own = values[:, plan.subject[move]]
        direction[move] = own @ values / len(own) / (own.std() + 1e-12)
        direction[move, plan.subject[move]] += 1e-6
    return direction


def _carrying_shares(plan: Plan, slowness: np.ndarray, travel: np.ndarray) -> np.ndarray:
    """Give the slowest parameters the most moves, of the kinds that took them furthest."""
    carrying = plan.kind == CARRYING
    subject = plan.subject[carrying]
    merit = ((travel[carrying, 1] + 0.1) / (travel[carrying, 0] + 1)) ** 2
    need = 0.8 * slowness / slowness.sum() + 0.2 / slowness.size
    return merit / np.bincount(subject, merit)[subject] * need[subject]


def _rates(plan: Plan) -> np.ndarray:
    rates = np.array([_PER_SWEEP[kind] for kind in plan.kind], dtype=float)
    holding = plan.kind == HOLDING
    rates[holding] *= np.clip(8 / max(holding.sum(), 1), 0.25, 1)  # They are cheap, until there are dozens.
    return rates


def _fit_to_units(plan: Plan, draws: Draws) -> Plan:
    x = np.concatenate(draws.x)
    quadratic = fit_quadratic(x, np.concatenate(draws.log_likelihood))
    core, tail = fit_core_and_tail(x)
    return plan._replace(quadratic=quadratic, core=core, tail=tail, ridges=fit_ridges(plan.ridges, x))


def with_anchor(plan: Plan, draws: Draws, wide: np.ndarray) -> Plan:
    """Learn from draws under held populations, ``wide`` being those under wide ones, and release them."""
    rates = _rates(plan) * np.where(plan.kind == CARRYING, 4, 1)
    return _fit_to_units(plan, draws)._replace(anchor=fit_guide(wide), schedule=_schedule(rates))


def refine(plan: Plan, draws: Draws, travel: np.ndarray, exploring: bool) -> Plan:
    """Learn from a window of warm-up. While ``exploring``, every carrying move still gets a turn."""
    rates, carrying = _rates(plan), plan.kind == CARRYING
    if carrying.any():
        shared_ess = diagnose(draws.shared).ess_bulk
        earned = (
            _carrying_shares(plan, 1 / shared_ess, travel) * _CARRYING_PER_PARAMETER * len(plan.typical.T)
        )
        rates[carrying] = np.maximum(earned, rates[carrying] * exploring)
        # Effort goes to whichever holds the fit back: the population, or its hardest participants.
        ess = diagnose(draws.x.reshape(*draws.x.shape[:2], -1)).ess_bulk
        balance = shared_ess.min() / np.quantile(ess, 0.005)
        rates[plan.kind < HOLDING] *= np.clip(balance, 0.5, 3)
        low, middle, high = np.quantile(draws.shared, [0.16, 0.5, 0.84], axis=(0, 1))
        typical = np.array([middle, (high - low) / 2 + 1e-9])
        plan = plan._replace(direction=_directions(plan, draws.shared), typical=typical)
    return _fit_to_units(plan, draws)._replace(schedule=_schedule(rates))
