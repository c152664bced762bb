"""Four chains on one model, and the tuning that they share."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from urnbox.inference.kernels.aside import compile_aside, wait_for
from urnbox.inference.kernels.elementwise import move_address
from urnbox.inference.kernels.jit import address, compile_as_annotated
from urnbox.inference.kernels.lanes import padded
from urnbox.inference.kernels.likelihood import printed
from urnbox.inference.kernels.references import Packed
from urnbox.inference.mcmc.blocked import nodes
from urnbox.inference.mcmc.blocked.hamiltonian import MOST_STEPS, hamiltonian_move
from urnbox.inference.mcmc.blocked.proposals import Gaussians, as_guides, lattice
from urnbox.inference.mcmc.blocked.state import (
    DECLARED,
    Draws,
    Dynamics,
    Group,
    Guides,
    Plan,
    likelihood_slopes,
    make_chain,
    make_point,
    make_target,
    target_of_some,
)
from urnbox.inference.mcmc.blocked.sweep import advance
from urnbox.inference.parallel import Tick, no_tick, thread_map
from urnbox.models.model import Model
from urnbox.models.populations.gaussian import Gaussian

CHAINS = 4
_FIRST_STEP = 0.5
_STATES_PER_ENTRY = 4
_LIKELIHOODS_OF_NODES = 30  # The move over nodes takes about as long as this many plain ones.
_ENTRIES_PER_CALL = 5e7  # About a quarter of a second, after which Python can show progress and hear Ctrl-C.

type PopulationMove = Callable[..., None]


class Tuning(NamedTuple):
    """What warm-up learns. ``Plan`` describes the last three fields."""

    turns: int  # of each move of the participants, in a sweep
    slowest: np.ndarray  # the rising positions of those who get further turns
    further_turns: int
    lags: np.ndarray  # by participant: how many times slower she has been than the population and most people
    population_moves: tuple[PopulationMove, ...]
    guides: Sequence[Gaussians]  # her posterior, her posterior in a wide population, and that population
    quadratic: np.ndarray  # effect × (effect, then one more) × participant: A and b of log L ≈ b·x − x·A·x/2
    dynamics: Dynamics
    straightening: np.ndarray
    of_hyperparameters: Sequence[Gaussians]


def _declared_moves(model: Model) -> np.ndarray:
    """Give each of the rule's moves once for every level at which all of its parameters have an effect."""
    effects = model.population.effects
    position = {(e.parameter.name, e.label): d for d, e in enumerate(effects)}
    moves = [
        [move_address(move), len(move.parameters), *(position[name, label] for name in move.parameters)]
        for label in dict.fromkeys(e.label for e in effects)
        for move in model.rule.moves
        if all((name, label) in position for name in move.parameters)
    ]
    width = 2 + len(effects)
    return np.array([move + [0] * (width - len(move)) for move in moves], np.int64).reshape(-1, width)


def usual_moves(model: Model) -> tuple[PopulationMove, ...]:
    if not model.population.hyperparameters:
        return ()
    return (hamiltonian_move if isinstance(model.population, Gaussian) else nodes.move_over_nodes,)


class BlockedSampler:
    """The chains of one model. ``start`` places them, and ``adopt`` gives them a tuning.

    Attributes
    ----------
    sweeps, planned
        Each chain's iterations so far, and at the next check, which is 0 during warm-up.
    restarts
        How often a chain was moved out of a minor mode.
    sweeps_per_draw
        Warm-up's estimate of the sweeps that the slowest quantities need for one effective draw.
    """

    tuning: Tuning

    def __init__(self, model: Model, rng: np.random.Generator, tick: Tick = no_tick) -> None:
        self.model, self.rngs, self.tick = model, rng.spawn(CHAINS), tick
        self.sweeps, self.planned, self.restarts, self.sweeps_per_draw = 0, 0, 0, 1.0
        self.people, self.effects = model.population.n_participants, len(model.population.effects)
        self.usual_moves = usual_moves(model)
        compile_aside([advance, *self.usual_moves])
        self.target = make_target(model, _declared_moves(model))
        self.kinds_of_move = DECLARED + len(self.target.declared)
        self.steps = np.full((CHAINS, 1), _FIRST_STEP)

    def start(self, hyperparameters: np.ndarray, random_effects: np.ndarray) -> None:
        """Both have the chain on their first axis."""
        self.points = [make_point(*values) for values in zip(hyperparameters, random_effects, strict=True)]

    def adopt(self, tuning: Tuning) -> None:
        self.tuning, guides = tuning, as_guides([*tuning.guides[:2], *tuning.guides])
        if nodes.move_over_nodes in tuning.population_moves:
            compile_aside([nodes.move_over_nodes])
            self.target = self.target._replace(rule_in_lanes=address(printed(self.model).by_cell_in_lanes))
        for loop in advance, *tuning.population_moves:
            wait_for(loop)
        compile_as_annotated(advance)
        self.plan = Plan(
            self._moves(tuning.turns),
            np.array([address(move) for move in tuning.population_moves] or [0]),
            padded(np.array([tuning.quadratic, 0 * tuning.quadratic])),
            tuning.dynamics,
            np.ascontiguousarray(np.concatenate([lattice(self.effects, count) for count in nodes.COUNTS])),
            tuning.straightening,
            as_guides(tuning.of_hyperparameters),
        )
        self.chains = [
            make_chain(self.model, self.target, now, step, guides)
            for now, step in zip(self.points, self.steps, strict=True)
        ]
        everyone = [Group(np.arange(self.people), self.target, self.plan, chain) for chain in self.chains]
        slowest = self._groups_of(tuning.slowest, tuning.further_turns, guides)
        self._everyone, self._slowest = list(map(Packed, everyone)), list(map(Packed, slowest))

    def _moves(self, turns: int) -> np.ndarray:
        return np.tile(np.arange(self.kinds_of_move), turns)

    def _groups_of(self, who: np.ndarray, turns: int, guides: Guides) -> list[Group]:
        """Give some participants a place of their own in each chain."""
        if not who.size:
            return [Group(who, self.target, self.plan, chain) for chain in self.chains]
        target = target_of_some(self.model, self.target, who)
        plan = self.plan._replace(
            participant_moves=self._moves(turns), quadratic=padded(self.plan.quadratic[..., who])
        )
        theirs = Guides._make(part[..., who] for part in guides)
        points = [make_point(now.hyperparameters, now.random_effects[:, who]) for now in self.points]
        return [
            Group(who, target, plan, make_chain(self.model, target, now, step, theirs))
            for now, step in zip(points, self.steps, strict=True)
        ]

    def slopes(self, random_effects: np.ndarray) -> np.ndarray:
        """Give the log-likelihood's derivatives at draws of effect × participant."""
        values, chain = padded(random_effects), self.chains[0]
        compile_as_annotated(likelihood_slopes)
        likelihood_slopes(Packed(self.target), chain.new, Packed(chain.scratch), values)
        return values[..., : self.people]

    @property
    def likelihoods(self) -> float:
        """A sweep's rough work, in moves of everyone, without the further turns of the slowest."""
        steps = min(self.plan.dynamics.duration / np.median(self.steps), MOST_STEPS)
        work = {hamiltonian_move: 2 * (1 + steps), nodes.move_over_nodes: _LIKELIHOODS_OF_NODES}
        of_people = self.plan.participant_moves.size * self.plan.population_moves.size
        return float(of_people + sum(work[move] for move in self.tuning.population_moves))

    @property
    def cost(self) -> float:
        """A sweep's whole work, in entries of the likelihood. Budgets use it, as seconds vary."""
        entries = self.target.entries
        states = entries.tables.shape[2] * entries.block_cell.size
        each = entries.step.size + states // _STATES_PER_ENTRY + 3 * self.people * self.effects + 100
        further = self.kinds_of_move * self.tuning.further_turns * self.tuning.slowest.size / self.people
        return (self.likelihoods + further) * each

    def run(self, count: int, thin: int = 1, gain: float = 0.0) -> Draws:
        """Advance every chain, and give ``count`` draws of each. Steps adapt unless ``gain`` is zero."""
        draws = Draws._make(np.empty((CHAINS, count, *part.shape)) for part in self.points[0][:3])
        stride = max(1, int(_ENTRIES_PER_CALL / self.cost / thin))
        for start in range(0, count, stride):

            def work(c: int, start: int = start) -> None:
                own = Draws._make(part[c, start : start + stride] for part in draws)
                advance(self._everyone[c], self._slowest[c], thin, gain, own, self.rngs[c])

            thread_map(work, range(CHAINS))
            self.sweeps += min(stride, count - start) * thin
            self.tick(self.sweeps, self.planned)
        return draws._replace(random_effects=draws.random_effects[..., : self.people])
