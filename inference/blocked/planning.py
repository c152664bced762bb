"""Which moves the sampler offers for a model, and how often it makes each."""

import numpy as np

from urnbox.inference.blocked.guide import Quadratic, fit_quadratic
from urnbox.inference.blocked.sweep import CARRYING, DECLARED, FRESH, GUIDED, HOLDING, WALK, Draws, Plan
from urnbox.inference.diagnostics import diagnose
from urnbox.models.jit import address
from urnbox.models.model import Model
from urnbox.models.rule import PROPOSAL

import os, json

K = dict(
    guided=1.0, walk=1, fresh=1, hold=2, carry=1.0, trusts=[1.0, 0.0], power=1.0, declared=1
) | json.loads(os.environ.get("KK", "{}"))


def _declared(model: Model) -> list[tuple[int, list[int]]]:
    """Give each of the rule's moves once for every level at which all of its parameters have an effect."""
    position = {(e.parameter.name, e.label): d for d, e in enumerate(model.population.effects)}
    return [
        (address(move.propose, PROPOSAL), [position[name, label] for name in move.parameters])
        for label in dict.fromkeys(label for _, label in position)
        for move in model.rule.moves
        if all((name, label) in position for name in move.parameters)
    ]


def first_plan(model: Model) -> Plan:
    """Offer every move, knowing nothing yet of the posterior."""
    population, declared = model.population, _declared(model)
    size, n_shared = len(population.effects), len(population.shared)
    moves = [(DECLARED, pointer, 0.0) for pointer, _ in declared] + [(GUIDED, 0, 0.0)]
    moves += [(kind, d, 0.0) for kind in (WALK, FRESH) for d in range(size)]
    moves += [(HOLDING, k, 0.0) for k in range(n_shared)]
    moves += [(CARRYING, k, trust) for trust in K["trusts"] for k in range(n_shared)]
    effects = np.full((len(moves), size), -1)
    for row, (_, taken) in zip(effects, declared, strict=False):
        row[: len(taken)] = taken
    kind, subject, trust = map(np.array, zip(*moves, strict=True))
    quadratic = Quadratic(np.zeros((size, size, population.n_units)), np.zeros((size, population.n_units)))
    plan = Plan(kind, subject, effects, trust, np.eye(n_shared), quadratic, np.arange(len(moves)))
    return plan._replace(schedule=np.flatnonzero((kind != CARRYING) | (trust == 1)))


def _spread_evenly(times: np.ndarray) -> np.ndarray:
    """Order the moves so that each one's repeats are far apart."""
    move = np.repeat(np.arange(times.size), times)
    when = np.concatenate([(np.arange(n) + (m + 0.5) / times.size) / n for m, n in enumerate(times) if n])
    return move[np.argsort(when, kind="stable")]


def refine(plan: Plan, draws: Draws, travel: np.ndarray, final: bool) -> Plan:
    """Learn from a window of warm-up: the quadratics, the directions, and which moves are worth making."""
    shared, x, log_likelihood = (
        values.reshape(-1 if values.size else 0, *values.shape[2:]) for values in draws
    )
    size, n_shared = x.shape[1], len(plan.direction)
    times = np.zeros(plan.kind.size, dtype=np.int64)
    times[plan.kind == GUIDED] = max(1, round(K["guided"] * size))
    times[plan.kind == DECLARED] = K["declared"]
    times[plan.kind == WALK] = K["walk"]
    times[plan.kind == FRESH] = K["fresh"]
    times[plan.kind == HOLDING] = K["hold"]
    if n_shared:
        covariance = np.cov(shared.T) + 1e-12 * np.eye(n_shared)
        plan = plan._replace(direction=covariance / np.sqrt(covariance.diagonal())[:, None])
        carrying = np.flatnonzero(plan.kind == CARRYING).reshape(-1, n_shared)
        if final:
            slowness = diagnose(draws.shared).ess_bulk ** -K["power"]
            best = (travel[carrying, 1] / np.maximum(travel[carrying, 0], 1)).argmax(axis=0)
            share = slowness / slowness.sum() * K["carry"] * n_shared
            times[carrying[best, np.arange(n_shared)]] = np.round(share)
        else:
            times[carrying] = 1
    return plan._replace(quadratic=fit_quadratic(x, log_likelihood), schedule=_spread_evenly(times))
