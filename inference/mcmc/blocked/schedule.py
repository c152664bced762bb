"""How often the sampler makes each move, and in what order. Nothing here can change what is sampled.

A schedule is a number of rounds. A round has moves of the participants and of single hyperparameters, then
the laggards' turn, then sweeps of moves over nodes. Its constants are empirical.
"""

from typing import NamedTuple

import numpy as np

from urnbox.inference.mcmc.blocked.sweep import (
    CENTRED,
    DECLARED,
    END,
    GUIDED,
    INDEPENDENCE,
    LAGGARDS,
    LAY_NODES,
    NON_CENTRED,
    OVER_NODES,
    PARTICIPANT_MOVES,
    SLIDE,
    WALK,
    Plan,
)

ROUNDS = 16
_PER_ROUND = {
    GUIDED: 1.5,
    WALK: 0.5,
    INDEPENDENCE: 1.5,
    SLIDE: 1,
    DECLARED: 1,
    CENTRED: 6,
    NON_CENTRED: 1 / ROUNDS,
}
"""How often a round makes each move, before warm-up has shown which are needed most."""
_GOLDEN_RATIO = 0.618034  # Its multiples, modulo 1, are spread evenly.

_MANY_CENTRED, _LEAST_CENTRED = 8, 0.25  # Beyond so many, they share their turns, down to this share each.
_CENTRED_BESIDE_NODES = 0.3  # The share of their turns that they keep once there are moves over nodes.

_LEAST_NON_CENTRED = 0.35  # Turns in a round, for each hyperparameter.
_WANTED_ESS = 0.7  # Of each hyperparameter in a round, where the moves over nodes fail to give it.
_MOST_OF_ONE, _MOST_OF_ALL = 0.5, 0.7  # The shares of a round's cost that non-centred updates may take.
_ESS_PER_SQUARED_JUMP = 2

_GUIDED_WITHOUT_NODES, _CENTRED_WITHOUT_NODES = 4, 3  # Turns in a round.
_NON_CENTRED_WITHOUT_NODES, _MOST_WITHOUT_NODES = 12, 3  # Turns to share out, and the most for one.

_LAGGARDS_INDEPENDENCE = 3  # A multiple of the usual rate, since only that move crosses between modes.
_SLOWEST_SHARE = 0.01  # The quantile of participants' ESS that is matched with the hyperparameters'.
_EFFORT_LIMITS = 0.5, 3  # On the factor by which that changes the rates of participant moves.

# Mean squared jumps of moves over nodes. 1 means that every try gives an independent draw.
_PRIOR_JUMP_OVER_NODES, _PRIOR_JUMP_NON_CENTRED = 0.3, 0.1  # Each counts as one try.
_FIXED_USEFUL, _FIXED_FAIR, _FIXED_GOOD, _FIXED_ENOUGH = 0.03, 0.4, 0.45, 0.6
_COSTLY, _FIXED_ENOUGH_IF_COSTLY = 60, 0.31  # The first is the entries of one participant's likelihood.
_MOVING_USEFUL, _MOVING_GOOD = 0.1, 0.2
_FIXED_TRIES = 3, 8  # The least and most in a sweep. Costlier likelihoods make more of them worth while.


class Extras(NamedTuple):
    """What follows a round's plain moves. Without sweeps over nodes, the round is one sweep."""

    laggards: bool = False
    fixed_sweeps: int = 0
    fixed_tries: int = 0  # in each sweep
    moving_sweeps: int = 0
    moving_tries: int = 2


class Performance(NamedTuple):
    """How a schedule has done."""

    sweeps: int  # of all chains together
    passes: float  # the cost of a sweep, in likelihoods of the whole study
    hyperparameter_ess: np.ndarray
    participant_ess: np.ndarray  # each participant's least, but for the laggards
    squared_jumps: np.ndarray  # as in ``Chain``, summed over chains


def _find(plan: Plan, kind: int, guided: bool = False) -> int:
    """Give the position in the plan of a move that it has only one of."""
    return int(np.flatnonzero((plan.kind == kind) & (plan.guided == guided)).item())


def usual_rates(kind: np.ndarray) -> np.ndarray:
    """Give each move's turns in a round."""
    rates, centred = np.array([_PER_ROUND.get(k, 0) for k in kind], dtype=float), kind == CENTRED
    rates[centred] *= np.clip(_MANY_CENTRED / max(centred.sum(), 1), _LEAST_CENTRED, 1)
    return rates


def _variants(plan: Plan, record: Performance) -> tuple[np.ndarray, np.ndarray]:
    """Give each non-centred update's hyperparameter, and its share of that one's turns, by its jumps."""
    non_centred = plan.kind == NON_CENTRED
    subject, (tries, jumps) = plan.subject[non_centred], record.squared_jumps[non_centred].T
    merit = ((jumps + _PRIOR_JUMP_NON_CENTRED) / (tries + 1)) ** 2
    return subject, merit / np.bincount(subject, merit)[subject]


def _rates_without_nodes(plan: Plan, record: Performance) -> np.ndarray:
    """Alternate between participants and hyperparameters. The slowest of those get the costly updates."""
    rates, (subject, share) = usual_rates(plan.kind), _variants(plan, record)
    rates[plan.kind == GUIDED], rates[plan.kind == CENTRED] = _GUIDED_WITHOUT_NODES, _CENTRED_WITHOUT_NODES
    need = record.hyperparameter_ess**-2
    turns = _NON_CENTRED_WITHOUT_NODES * need / need.sum()
    rates[plan.kind == NON_CENTRED] = share * turns.clip(_LEAST_NON_CENTRED, _MOST_WITHOUT_NODES)[subject]
    return rates


def _non_centred_rates(plan: Plan, record: Performance, target: float) -> np.ndarray:
    """Give each hyperparameter the updates that it needs for ``target`` effective draws in a round.

    It gets them only if they yield at least half as much for their cost as the round does.
    """
    non_centred = plan.kind == NON_CENTRED
    turns = np.bincount(plan.schedule, minlength=plan.kind.size) / ROUNDS
    sweeps_per_round = turns[_find(plan, END)]
    (subject, share), (tries, jumps) = _variants(plan, record), record.squared_jumps[non_centred].T
    ess_per_move = _ESS_PER_SQUARED_JUMP * np.bincount(subject, share * jumps / (tries + 1))
    ess_per_round = record.hyperparameter_ess / record.sweeps * sweeps_per_round
    passes = record.passes * sweeps_per_round
    wanted = np.bincount(subject, turns[non_centred]) + (target - ess_per_round) / (ess_per_move + 1e-9)
    wanted = np.where(2 * ess_per_move * passes > ess_per_round, wanted.clip(0, _MOST_OF_ONE * passes), 0)
    wanted *= min(1, _MOST_OF_ALL * passes * bool(target) / (wanted.sum() + 1e-9))
    return share * wanted.clip(_LEAST_NON_CENTRED)[subject]


def _node_sweeps(fixed: float, moving: float, layers: int, entries: float, exploring: bool) -> Extras:
    """Moving nodes cost a likelihood at each try, so they get sweeps only where fixed ones fall short."""
    costly, tries = layers > 1 and entries > _COSTLY, int(np.clip(entries**0.5, *_FIXED_TRIES))
    if fixed > (_FIXED_ENOUGH_IF_COSTLY if costly else _FIXED_ENOUGH):
        return Extras(fixed_sweeps=1 + layers, fixed_tries=tries)
    sweeps = (
        int(exploring) if moving < _MOVING_USEFUL else 1 + (moving > _MOVING_GOOD and fixed < _FIXED_GOOD)
    )
    if fixed > _FIXED_USEFUL or (costly and moving < _MOVING_USEFUL):
        return Extras(fixed_sweeps=1 + layers, fixed_tries=tries, moving_sweeps=sweeps)
    return Extras(
        fixed_sweeps=int(exploring or not costly), fixed_tries=min(_FIXED_TRIES), moving_sweeps=sweeps
    )


def learnt(
    plan: Plan, record: Performance, layers: int, entries: float, exploring: bool, laggards: bool
) -> np.ndarray:
    """Give a better schedule. ``entries`` is the size of one participant's likelihood.

    While ``exploring``, moves that have done poorly still get a turn, unless fixed nodes already suffice.
    """
    rates, non_centred = usual_rates(plan.kind), plan.kind == NON_CENTRED
    if not layers:
        rates = _rates_without_nodes(plan, record) if non_centred.any() else rates
        return arrange(plan, rates, Extras(laggards))
    tries, jumps = record.squared_jumps[[_find(plan, OVER_NODES, guided) for guided in (False, True)]].T
    fixed, moving = (jumps + _PRIOR_JUMP_OVER_NODES) / (tries + 1)
    target = 0 if moving > _MOVING_GOOD or fixed > _FIXED_FAIR else _WANTED_ESS
    rates[non_centred] = np.maximum(_non_centred_rates(plan, record, target), rates[non_centred] * exploring)
    rates[plan.kind == CENTRED] *= _CENTRED_BESIDE_NODES
    # Effort goes to whichever mixes more slowly: the hyperparameters, or the random effects.
    lagging = np.quantile(record.participant_ess, _SLOWEST_SHARE)
    effort = np.clip(record.hyperparameter_ess.min() / lagging, *_EFFORT_LIMITS)
    rates[np.isin(plan.kind, PARTICIPANT_MOVES)] *= effort
    return arrange(
        plan, rates, _node_sweeps(fixed, moving, layers, entries, exploring)._replace(laggards=laggards)
    )


def _rounds(rates: np.ndarray) -> list[np.ndarray]:
    """Order the moves so that each one's repeats are far apart."""
    times = np.round(rates * ROUNDS).astype(int)
    when = np.concatenate([(np.arange(n) + m * _GOLDEN_RATIO % 1) / max(n, 1) for m, n in enumerate(times)])
    return np.array_split(np.repeat(np.arange(times.size), times)[np.argsort(when, kind="stable")], ROUNDS)


def _over_nodes(plan: Plan, moving: bool, sweeps: int, tries: int) -> list[int]:
    sweep = [_find(plan, OVER_NODES, moving)] * tries + [_find(plan, END)]
    return [_find(plan, LAY_NODES, moving), *sweep * sweeps] if sweeps else []


def arrange(plan: Plan, rates: np.ndarray, extras: Extras = Extras()) -> np.ndarray:  # noqa: B008
    """Write out a schedule, given each move's turns in a round."""
    sweeps = _over_nodes(plan, False, extras.fixed_sweeps, extras.fixed_tries)
    sweeps += _over_nodes(plan, True, extras.moving_sweeps, extras.moving_tries)
    sweeps = [_find(plan, LAGGARDS)] * extras.laggards + (sweeps or [_find(plan, END)])
    return np.concatenate([part for plain in _rounds(rates) for part in (plain, sweeps)])


def of_laggards(plan: Plan, moves: float) -> np.ndarray:
    """Write out the laggards' schedule, with so many moves in each turn."""
    rates = usual_rates(plan.kind) * np.isin(plan.kind, PARTICIPANT_MOVES)
    rates[plan.kind == INDEPENDENCE] *= _LAGGARDS_INDEPENDENCE
    return arrange(plan, rates * moves / rates.sum())
