"""How often the sampler makes each move. Nothing here can change what is sampled.

A *round* has moves of the participants, moves that carry them, and one laying of nodes. Several moves over
those nodes follow, and each of them ends a *sweep*. Without hyperparameters, a round is one sweep.
"""

from typing import NamedTuple

import numpy as np

from urnbox.inference.mcmc.blocked.state import (
    CARRYING,
    DECLARED,
    JUMP,
    LAY_NODES,
    OVER_NODES,
    RECORD,
    SWAP,
    WALK,
    WITH_NODES,
)

_FEW_EFFECTS = 5  # A few dozen nodes cover so many dimensions well.
_COSTLY = 40  # Entries of one participant.
_MOST_TURNS = 6
_FEW_HYPERPARAMETERS = 8
# Nodes from each guide: the one that follows the population, her core, her tail, and the two wide ones.
NO_NODES, _MOVING = (0, 0, 0, 0, 0), (12, 0, 0, 4, 0)
_FIXED, _FEW_FIXED = (0, 16, 8, 8, 0), (0, 8, 4, 4, 0)


class Size(NamedTuple):
    """How much there is to compute."""

    entries: int  # in one likelihood of the whole study
    participants: int
    effects: int  # of one participant

    @property
    def is_costly(self) -> bool:
        """Whether likelihoods take most of the time, so that nodes should last and stay fixed."""
        return self.entries > _COSTLY * self.participants


class Schedule(NamedTuple):
    """The moves in a round."""

    turns: int  # of each move of the participants
    carries: int = 0
    moving: tuple[int, ...] = NO_NODES  # from each guide
    fixed: tuple[int, ...] = NO_NODES
    tries: int = 0  # over the fixed nodes

    def moves(self, declared: int) -> np.ndarray:
        moves = [JUMP, SWAP, WALK, *range(DECLARED, DECLARED + declared)] * self.turns
        moves += [CARRYING] * self.carries
        if any(self.moving):
            moves.append(WITH_NODES)
        return np.array(moves + ([LAY_NODES, *[OVER_NODES, RECORD] * self.tries] if self.tries else [RECORD]))

    def cost(self, size: Size) -> float:
        """Give the rough work of one sweep, in entries. Budgets use it because seconds do not reproduce."""
        likelihood = size.entries + 3 * size.participants * size.effects + 100
        passes = 3 * self.turns + 25 * self.carries + 2 * sum(self.moving) + sum(self.fixed) / 2
        weighing = sum(self.fixed) * size.participants * size.effects
        return likelihood * passes / max(self.tries, 1) + weighing


def first_schedule(size: Size, is_gaussian: bool) -> Schedule:
    """Give the schedule of a model with hyperparameters, before anything is known of how it mixes."""
    if not is_gaussian:
        return Schedule(turns=1, moving=_MOVING)
    if size.effects > _FEW_EFFECTS:
        return Schedule(turns=2, carries=1, fixed=_FEW_FIXED, tries=1)
    return Schedule(turns=1, fixed=_FIXED, tries=5 if size.is_costly else 3)


def with_turns(schedule: Schedule, lag: float) -> Schedule:
    """``lag`` is the hyperparameters' least ESS, over that of the slowest participants."""
    return schedule._replace(turns=int(np.clip(round(schedule.turns * lag**0.5), 1, _MOST_TURNS)))


def for_a_funnel(schedule: Schedule, size: Size, hyperparameters: int) -> Schedule:
    """Add a move in which the participants follow the population, if there is none yet."""
    if schedule.carries or any(schedule.moving):
        return schedule
    if hyperparameters <= _FEW_HYPERPARAMETERS and not size.is_costly:
        return schedule._replace(moving=_MOVING, fixed=_FEW_FIXED, tries=1)
    return schedule._replace(carries=1, fixed=_FEW_FIXED, tries=3)
