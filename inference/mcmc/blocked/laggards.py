"""Extra moves for the few participants who mix far more slowly than the rest.

Most have two modes: someone who always says 50% may be leaving the slider alone, or ignoring the evidence.
Given the hyperparameters, participants are independent. So these few form a small study of their own, in
which a move costs little.
"""

import numpy as np

from urnbox.inference.mcmc.blocked.guide import Guide, Quadratic, fit_two_modes
from urnbox.inference.mcmc.blocked.sampler import BlockedSampler
from urnbox.inference.mcmc.blocked.schedule import ROUNDS, of_laggards
from urnbox.inference.mcmc.blocked.sweep import Draws, Plan
from urnbox.inference.posterior.quantities import flat

_LEAST_WORK = 2500  # In entries and guides. In a smaller study, moving a few costs about as much as all.
_LAGGING = 0.4  # Of the median participant's ESS.
_NEW_SHARE, _MOST_SHARE = 0.1, 0.15  # Of the participants: those chosen at one time, and in all.
_LEAD = 1.5  # The ESS that laggards should have, as a multiple of the least among all else.
_FEWEST_MOVES, _MOST_COST = 10, 0.5  # In a turn; the latter as a share of the rest of the round.
_MOVES_IN_A_REVISIT = 80


def choose(sampler: BlockedSampler, participant_ess: np.ndarray) -> np.ndarray:
    """Give the positions of the laggards. Those so far stay, as they would lag again without help."""
    if sampler.entries(sampler.target) + sampler.plan.whole.root.size < _LEAST_WORK:
        return sampler.laggards[0].who
    limit = min(np.quantile(participant_ess, _NEW_SHARE), _LAGGING * np.median(participant_ess))
    candidates = np.union1d(sampler.laggards[0].who, np.flatnonzero(participant_ess < limit))
    slowest_first = candidates[np.argsort(participant_ess[candidates])]
    return np.sort(slowest_first[: int(np.ceil(_MOST_SHARE * participant_ess.size))])


def _plan_for(plan: Plan, who: np.ndarray, draws: Draws, moves: float) -> Plan:
    """Cut a plan down to some participants, and look for two modes in each one's draws."""

    def own(values: np.ndarray) -> np.ndarray:
        return values.take(who, axis=-1)

    core, tail = fit_two_modes(flat(own(draws.random_effects)))
    return plan._replace(
        quadratic=Quadratic._make(map(own, plan.quadratic)),
        ridges=plan.ridges._replace(slopes=own(plan.ridges.slopes)),
        anchor=Guide._make([*map(own, plan.anchor[:-1]), plan.anchor.inverse]),
        core=core,
        tail=tail,
        schedule=of_laggards(plan, moves),
    )


def _cost_of_a_move(sampler: BlockedSampler, who: np.ndarray) -> float:
    return sampler.entries(sampler.target) * who.size / sampler.model.population.n_participants


def give_turns(
    sampler: BlockedSampler, who: np.ndarray, draws: Draws, ess: np.ndarray, hyperparameter_ess: np.ndarray
) -> None:
    """Scale the laggards' moves by how far the slowest is behind all else. ``ess`` is by participant."""
    before, others = sampler.laggards[0], hyperparameter_ess.min(initial=np.delete(ess, who).min())
    moves = before.plan.schedule.size / ROUNDS if before.who.size else _FEWEST_MOVES
    wanted = max(moves * _LEAD * others / ess[who].min(), _FEWEST_MOVES)
    affordable = _MOST_COST * sampler.round_cost(sampler.target, sampler.plan) / _cost_of_a_move(sampler, who)
    sampler.set_laggards(who, _plan_for(sampler.plan, who, draws, min(wanted, affordable)))


def revisit(sampler: BlockedSampler, who: np.ndarray, draws: Draws, affordable: float) -> bool:
    """Move some participants on within the draws so far, if a chain's work for that is ``affordable``.

    A mode that was found late is missing from the early draws, and longer chains would only dilute them.
    """
    cost = _MOVES_IN_A_REVISIT * _cost_of_a_move(sampler, who) * draws.random_effects.shape[1]
    if not who.size or cost >= affordable:
        return False
    sampler.revisit(draws, who, _plan_for(sampler.plan, who, draws, _MOVES_IN_A_REVISIT))
    return True
