"""How often the sampler makes each move, and in what order."""

from typing import NamedTuple

import numpy as np

from urnbox.inference.blocked.sweep import CARRYING, DECLARED, GUIDED, HOLDING, LAY, LEAP, SLIDE, WALK, Plan

_ROUNDS = 16
"""The rounds in one pass through a schedule, so that a move can come less than once a round."""
_PER_ROUND = {GUIDED: 1.5, WALK: 0.5, LEAP: 1.5, SLIDE: 1, DECLARED: 1, HOLDING: 6, CARRYING: 1 / _ROUNDS}
"""How often a round makes each move, before warm-up has shown which are needed most."""
_CARRYING_PER_PARAMETER = 0.35
_HOLDING_BESIDE_ENSEMBLES = 0.3


class Sweeps(NamedTuple):
    """The sweeps over an ensemble that follow each round, and the tries in each."""

    held: int
    held_tries: int
    carried: int
    carried_tries: int = 2


def usual_rates(kind: np.ndarray) -> np.ndarray:
    """Give each move's turns in a round."""
    rates, holding = np.array([_PER_ROUND.get(k, 0) for k in kind], dtype=float), kind == HOLDING
    rates[holding] *= np.clip(8 / max(holding.sum(), 1), 0.25, 1)  # They are cheap, until there are dozens.
    return rates


def learnt_rates(
    plan: Plan, shared_ess: np.ndarray, unit_ess: np.ndarray, travel: np.ndarray, exploring: bool
) -> np.ndarray:
    """Give the slowest parameters the most moves, of the kinds that took them furthest.

    While ``exploring``, every carrying move still gets a turn.
    """
    rates, carrying = usual_rates(plan.kind), plan.kind == CARRYING
    subject = plan.subject[carrying]
    merit = ((travel[carrying, 1] + 0.1) / (travel[carrying, 0] + 1)) ** 2
    need = 0.8 / shared_ess / np.mean(1 / shared_ess) + 0.2
    earned = merit / np.bincount(subject, merit)[subject] * need[subject] * _CARRYING_PER_PARAMETER
    rates[carrying] = np.maximum(earned, rates[carrying] * exploring)
    rates[plan.kind == HOLDING] *= _HOLDING_BESIDE_ENSEMBLES
    # Effort goes to whichever holds the fit back: the population, or its hardest participants.
    rates[plan.kind < HOLDING] *= np.clip(shared_ess.min() / np.quantile(unit_ess, 0.005), 0.5, 3)
    return rates


def learnt_sweeps(plan: Plan, layers: int, entries: float, travel: np.ndarray, exploring: bool) -> Sweeps:
    """Carry the nodes only if that works and is needed. ``entries`` is the size of one unit's likelihood."""
    _, held, _, carried, _ = (travel[:, 1] / np.maximum(travel[:, 0], 1))[plan.kind >= LAY]
    wanted = 0 if carried < 0.1 else 1 if held > 0.5 else 2
    return Sweeps(1 + layers, int(np.clip(np.sqrt(entries), 3, 8)), max(wanted, exploring))


def arrange(kind: np.ndarray, rates: np.ndarray, sweeps: Sweeps | None = None) -> np.ndarray:
    """Order the moves so that each one's repeats are far apart. Without ``sweeps``, a round is one."""
    times = np.round(rates * _ROUNDS).astype(int)
    # Multiples of the golden ratio scatter the moves' phases.
    when = np.concatenate([(np.arange(n) + m * 0.618034 % 1) / n for m, n in enumerate(times) if n])
    order = np.repeat(np.arange(times.size), times)[np.argsort(when, kind="stable")]
    lay_held, held, lay_carried, carried, end = np.flatnonzero(kind >= LAY)
    after = [end]
    if sweeps:
        after = [lay_held, *([held] * sweeps.held_tries + [end]) * sweeps.held]
        if sweeps.carried:
            after += [lay_carried, *([carried] * sweeps.carried_tries + [end]) * sweeps.carried]
    return np.concatenate([part for moves in np.array_split(order, _ROUNDS) for part in (moves, after)])
