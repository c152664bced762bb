"""How often the sampler makes each move, and in what order.

A schedule is a number of rounds. A round has moves of the participants and of single parameters, then further
moves of the hardest participants alone, then sweeps over an ensemble.
"""

from typing import NamedTuple

import numpy as np

from urnbox.inference.mcmc.blocked.sweep import (
    CENTRED,
    DECLARED,
    FOCUS,
    GUIDED,
    INDEPENDENCE,
    NON_CENTRED,
    OVER_NODES,
    SLIDE,
    WALK,
    Plan,
)

_ROUNDS = 16
_PER_ROUND = {
    GUIDED: 1.5,
    WALK: 0.5,
    INDEPENDENCE: 1.5,
    SLIDE: 1,
    DECLARED: 1,
    CENTRED: 6,
    NON_CENTRED: 1 / _ROUNDS,
}
"""How often a round makes each move, before warm-up has shown which are needed most."""
_CENTRED_BESIDE_ENSEMBLES = 0.3
_LEAST_NON_CENTRED = 0.35  # For each parameter.
_WANTED = 0.7  # Effective draws of each parameter in a round, where ensembles fail to give them.


class Extras(NamedTuple):
    """What follows a round's plain moves. Without sweeps over held nodes, the round is one sweep."""

    focus: float = 0  # how often the hardest participants make their usual moves again
    held: int = 0
    held_tries: int = 0
    carried: int = 0
    carried_tries: int = 2


class Performance(NamedTuple):
    """How a schedule has done."""

    sweeps: int  # of all chains together
    passes: float  # the cost of a sweep, in likelihoods of the whole study
    hyperparameter_ess: np.ndarray
    participant_ess: np.ndarray  # each participant's least
    squared_jumps: np.ndarray


def usual_rates(kind: np.ndarray) -> np.ndarray:
    """Give each move's turns in a round."""
    rates, centred = np.array([_PER_ROUND.get(k, 0) for k in kind], dtype=float), kind == CENTRED
    rates[centred] *= np.clip(8 / max(centred.sum(), 1), 0.25, 1)  # They are cheap, until there are dozens.
    return rates


def _non_centred_rates(plan: Plan, record: Performance, target: float) -> np.ndarray:
    """Add moves for the parameters that they help towards ``target``, mostly the kinds that went far."""
    non_centred, made = (
        plan.kind == NON_CENTRED,
        np.bincount(plan.schedule, minlength=plan.kind.size) / _ROUNDS,
    )
    subject, (tries, jumps) = plan.subject[non_centred], record.squared_jumps[non_centred].T
    merit = ((jumps + 0.1) / (tries + 1)) ** 2
    share = merit / np.bincount(subject, merit)[subject]
    ess_per_move = 2 * np.bincount(subject, share * jumps / (tries + 1))
    ess_per_round, passes = record.hyperparameter_ess / record.sweeps * made[-1], record.passes * made[-1]
    wanted = np.bincount(subject, made[non_centred]) + (target - ess_per_round) / (ess_per_move + 1e-9)
    wanted = np.where(2 * ess_per_move * passes > ess_per_round, wanted.clip(0, passes / 2), 0)
    wanted *= min(1, 0.7 * passes * bool(target) / (wanted.sum() + 1e-9))
    return share * wanted.clip(_LEAST_NON_CENTRED)[subject]


def hardest(participant_ess: np.ndarray, entries: float) -> np.ndarray:
    """Tell which participants lag far behind the others; they are a tenth at most.

    Leaving the others out of a move saves their likelihoods, of ``entries`` each, but not their proposals.
    """
    return (participant_ess < min(np.quantile(participant_ess, 0.1), 0.6 * np.median(participant_ess))) & (
        entries > 30
    )


def learnt(plan: Plan, record: Performance, layers: int, entries: float, exploring: bool) -> np.ndarray:
    """Give a better schedule. ``entries`` is the size of one participant's likelihood.

    While ``exploring``, every kind of move still gets a turn.
    """
    rates, non_centred = usual_rates(plan.kind), plan.kind == NON_CENTRED
    extras = Extras(focus=min(entries / 40, 2.5) * hardest(record.participant_ess, entries).any())
    if layers:
        tries, jumps = record.squared_jumps[plan.kind == OVER_NODES].T
        held, carried = (jumps + 0.3) / (tries + 1)
        rates[non_centred] = np.maximum(
            _non_centred_rates(plan, record, 0 if carried > 0.2 or held > 0.4 else _WANTED),
            rates[non_centred] * exploring,
        )
        rates[plan.kind == CENTRED] *= _CENTRED_BESIDE_ENSEMBLES
        # Effort goes to whichever holds the fit back: the population, or its participants.
        lagging = np.quantile(record.participant_ess, 0.1 if extras.focus else 0.01)
        rates[plan.kind < CENTRED] *= np.clip(record.hyperparameter_ess.min() / lagging, 0.5, 3)
        extras = extras._replace(
            held=1 + layers if held > 0.03 else 1,
            held_tries=int(np.clip(entries**0.5, 3, 8)) if held > 0.03 else 3,
            carried=max(
                0 if carried < 0.1 or held > 0.6 else 1 if carried < 0.2 or held > 0.45 else 2, exploring
            ),
        )
    return arrange(plan.kind, rates, extras)


def _rounds(rates: np.ndarray) -> list[np.ndarray]:
    """Order the moves so that each one's repeats are far apart."""
    times = np.round(rates * _ROUNDS).astype(int)
    # Multiples of the golden ratio scatter the moves' phases.
    when = np.concatenate([(np.arange(n) + m * 0.618034 % 1) / max(n, 1) for m, n in enumerate(times)])
    return np.array_split(np.repeat(np.arange(times.size), times)[np.argsort(when, kind="stable")], _ROUNDS)


def arrange(kind: np.ndarray, rates: np.ndarray, extras: Extras = Extras()) -> np.ndarray:  # noqa: B008
    """Write out a schedule."""
    focus, lay_held, held, lay_carried, carried, end = np.flatnonzero(kind >= FOCUS)
    sweeps = [lay_held, *([held] * extras.held_tries + [end]) * extras.held] if extras.held else [end]
    if extras.carried:
        sweeps += [lay_carried, *([carried] * extras.carried_tries + [end]) * extras.carried]
    again = usual_rates(kind) * np.select([kind == INDEPENDENCE, kind < CENTRED], [2, 0.5]) * extras.focus
    rounds = zip(_rounds(rates), _rounds(again), strict=True)
    return np.concatenate([part for plain, focused in rounds for part in (plain, [focus], focused, sweeps)])
