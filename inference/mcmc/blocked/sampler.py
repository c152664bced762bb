"""Four chains on one model, and the tuning that they share."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from urnbox.inference.kernels.aside import compile_aside, wait_for
from urnbox.inference.kernels.elementwise import move_address
from urnbox.inference.kernels.jit import compile_as_annotated
from urnbox.inference.kernels.lanes import aligned_zeros, padded
from urnbox.inference.mcmc.blocked.hamiltonian import hamiltonian_move
from urnbox.inference.mcmc.blocked.moving_nodes import move_with_nodes
from urnbox.inference.mcmc.blocked.nodes import NODE_TERMS
from urnbox.inference.mcmc.blocked.proposals import Gaussians, as_guides, lattice
from urnbox.inference.mcmc.blocked.schedule import Schedule, Size
from urnbox.inference.mcmc.blocked.state import (
    HAMILTONIAN_MOVES,
    LAY_NODES,
    WITH_NODES,
    Chain,
    Draws,
    Guides,
    Layout,
    Plan,
    make_point,
    make_scratch,
    make_target,
)
from urnbox.inference.mcmc.blocked.sweep import advance
from urnbox.inference.parallel import thread_map
from urnbox.models.model import Model
from urnbox.models.populations.gaussian import Gaussian

CHAINS = 4
_FIRST_STEP = 0.5
_STATES_PER_ENTRY = 4
_ENTRIES_PER_CALL = 5e7  # About a quarter of a second, after which Python can show progress and hear Ctrl-C.
_CODE = {**dict.fromkeys((*HAMILTONIAN_MOVES, LAY_NODES), hamiltonian_move), WITH_NODES: move_with_nodes}


class Tuning(NamedTuple):
    """What warm-up learns. ``Plan`` describes the arrays."""

    schedule: Schedule
    guides: Sequence[Gaussians]  # her core, her tail, her posterior in a wide population, and that population
    quadratic: np.ndarray
    straightening: np.ndarray
    metric: np.ndarray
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


def _layout(effects: int, counts: tuple[int, ...]) -> Layout:
    return Layout(np.array(counts), np.concatenate([lattice(effects, count) for count in counts]))


class BlockedSampler:
    """The chains of one model. ``start`` places them, and ``adopt`` gives them a tuning.

    Attributes
    ----------
    sweeps
        Each chain's iterations so far.
    restarts
        How often a chain was moved out of a minor mode.
    sweeps_per_draw
        Warm-up's estimate of the sweeps that the slowest quantities need for one effective draw.
    """

    tuning: Tuning

    def __init__(
        self, model: Model, rng: np.random.Generator, tick: Callable[[int], None] | None = None
    ) -> None:
        self.model, self.rngs, self.tick = model, rng.spawn(CHAINS), tick
        self.sweeps, self.restarts, self.sweeps_per_draw = 0, 0, 1.0
        population = model.population
        later = hamiltonian_move if isinstance(population, Gaussian) else move_with_nodes
        compile_aside(*([advance, later] if population.hyperparameters else [advance]))
        self.target = target = make_target(model, _declared_moves(model))
        self.steps = np.full((CHAINS, len(HAMILTONIAN_MOVES)), _FIRST_STEP)
        self._scratch = [make_scratch(model, target) for _ in range(CHAINS)]
        states = target.entries.tables.shape[2] * target.entries.block_cell.size
        entries = target.entries.step.size + states // _STATES_PER_ENTRY
        self.size = Size(entries, population.n_participants, len(population.effects))

    def start(self, hyperparameters: np.ndarray, random_effects: np.ndarray) -> None:
        """Both have the chain on their first axis."""
        self.points = [make_point(*values) for values in zip(hyperparameters, random_effects, strict=True)]

    def adopt(self, tuning: Tuning) -> None:
        self.tuning, schedule, guides = tuning, tuning.schedule, as_guides([tuning.guides[0], *tuning.guides])
        moves = schedule.moves(len(self.target.declared))
        for function in advance, *(_CODE[kind] for kind in _CODE if kind in moves):
            wait_for(function)
        self.plan = Plan(
            moves,
            np.array(
                [compile_as_annotated(code) if kind in moves else 0 for kind, code in sorted(_CODE.items())]
            ),
            padded(tuning.quadratic),
            _layout(self.size.effects, schedule.fixed),
            _layout(self.size.effects, schedule.moving),
            tuning.straightening,
            tuning.metric,
            as_guides(tuning.of_hyperparameters),
        )
        nodes, width = max(sum(schedule.fixed), sum(schedule.moving)), self.target.density.present.size
        self.chains = [
            Chain(
                now=now,
                new=make_point(now.hyperparameters, now.random_effects),
                clock=np.zeros(1, np.int64),
                step=step,
                trace=np.zeros((len(HAMILTONIAN_MOVES), 2, now.hyperparameters.size)),
                guides=Guides._make(map(padded, guides)),
                origins=aligned_zeros(*guides.mean.shape),
                nodes=aligned_zeros(nodes, self.size.effects, width),
                node_terms=aligned_zeros(len(NODE_TERMS), nodes, width),
                scratch=scratch,
            )
            for now, step, scratch in zip(self.points, self.steps, self._scratch, strict=True)
        ]

    @property
    def cost(self) -> float:
        """The work of one sweep."""
        return self.tuning.schedule.cost(self.size)

    def run(self, count: int, thin: int = 1, gain: float = 0.0) -> Draws:
        """Advance every chain, and give ``count`` draws of each. Steps adapt unless ``gain`` is zero."""
        first = self.chains[0]
        draws = Draws._make(np.empty((CHAINS, count, *part.shape)) for part in (*first.now[:3], first.trace))
        stride = max(1, int(_ENTRIES_PER_CALL / self.cost / thin))
        for start in range(0, count, stride):

            def work(c: int, start: int = start) -> None:
                own = Draws._make(part[c, start : start + stride] for part in draws)
                advance(self.target, self.plan, self.chains[c], thin, gain, own, self.rngs[c])

            thread_map(work, range(CHAINS))
            self.sweeps += min(stride, count - start) * thin
            if self.tick:
                self.tick(self.sweeps)
        people = self.size.participants
        return draws._replace(
            random_effects=draws.random_effects[..., :people],
            log_likelihood=draws.log_likelihood[..., :people],
        )
