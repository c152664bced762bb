"""Start and run the chains."""

import copy
from collections.abc import Callable

import numpy as np

from urnbox.inference.kernels.aside import compile_aside
from urnbox.inference.kernels.population_density import log_densities
from urnbox.inference.mcmc.blocked.ensembles import make_ensemble
from urnbox.inference.mcmc.blocked.guide import make_guide
from urnbox.inference.mcmc.blocked.move_plan import first_plan
from urnbox.inference.mcmc.blocked.schedule import ROUNDS
from urnbox.inference.mcmc.blocked.state import Target, make_point, make_scratch, make_target
from urnbox.inference.mcmc.blocked.sweep import (
    END,
    LAY_NODES,
    NODE_MOVES,
    NON_CENTRED,
    PARTICIPANT_MOVES,
    Chain,
    Draws,
    Laggards,
    Plan,
    advance,
)
from urnbox.inference.mcmc.diagnostics import diagnose
from urnbox.inference.parallel import thread_map
from urnbox.models.errors import UrnboxError
from urnbox.models.model import Model

CHAINS = 4
WIDE = 2  # The chains that start from a wide population.
_ENTRIES_PER_CALL = 3e7  # About a quarter of a second, after which Python can show progress and hear Ctrl-C.
MANY_PARTICIPANTS = 150
"""The errors of the nodes' sums add up over participants, so from this many on they get a second layer."""
_WIDE_QUANTILE, _USUAL_QUANTILES = 0.995, (0.25, 0.75)  # Of their priors: where hyperparameters start.
_PRIOR_DRAWS = 100  # Of each participant, to which the first guides are fitted.
_FIRST_STEP = 0.5
_NOBODY = np.zeros(0, np.int64)
_FORGETTING = 3  # Jumps made under an earlier plan count this many times less.

# The cost of things, in entries of the likelihood.
_STATES_PER_ENTRY, _OVERHEAD = 3, 100
_LAYER_COST = 4  # Whole likelihoods, for one layer of nodes in vector lanes.
_WEIGHING_COST = 20  # For one participant's layer of nodes.


class BlockedSampler:
    """Four chains on one model.

    ``sweeps`` counts each chain's iterations so far. ``rate`` is warm-up's estimate of the effective draws
    per sweep, for the slowest hyperparameter, or the slowest effects where there is none. ``scales`` tells
    which hyperparameters are spreads, and ``layers`` is the size of the ensembles of nodes: 0 for none.
    """

    def __init__(self, model: Model, rng: np.random.Generator, tick: Callable[[int], None]) -> None:
        self.model, self.tick, self.sweeps = model, tick, 0
        self.restarts = 0  # How often a chain was moved out of a minor mode.
        compiling = compile_aside(advance)
        self.target = make_target(model)
        self.rngs, self.rate = rng.spawn(CHAINS), 1.0
        population = model.population
        self.layers = 1 + (population.n_participants >= MANY_PARTICIPANTS) if self.target.rule_in_lanes else 0
        self.scales = np.array([h.link.name == "log" for h in population.hyperparameters], dtype=bool)
        starts = [self._start(rng, wide=c < WIDE) for c, rng in enumerate(self.rngs)]
        self.plan = first_plan(model, starts[0][1], with_nodes=self.layers > 0)
        if compiling is not None and compiling.poll() is None:
            # Compile in the meantime what warm-up will need.
            diagnose(np.arange(8.0 * CHAINS).reshape(CHAINS, -1, 1))
            log_densities(self.target.density, starts[0][0][None], starts[0][1][0].copy())
            compiling.wait()
        self.chains = [self._chain(hyperparameters, people[0]) for hyperparameters, people in starts]
        self.laggards = self._apart(_NOBODY, self.plan)

    def without(self, participant: int, rng: np.random.Generator) -> "BlockedSampler":
        """Give a copy that is blind to one participant, and carries on from here with the same tuning."""
        blind = copy.copy(self)
        blind.model, blind.rngs = self.model.without(participant), rng.spawn(CHAINS)
        blind.tick = lambda _: None
        blind.target = make_target(blind.model)
        blind.plan = copy.deepcopy(self.plan)
        for values in blind.plan.quadratic if self.model.pooling != "pooled" else ():
            values[..., participant] = 0
        blind.chains = [blind._chain(*c.now[:2])._replace(step=c.step.copy()) for c in self.chains]
        blind.laggards = blind._apart(self.laggards[0].who, self.laggards[0].plan)
        return blind

    def _apart(self, who: np.ndarray, plan: Plan) -> list[Laggards]:
        """Give some participants chains of their own, under a plan for them alone."""
        if not who.size:
            return [Laggards(who, self.target, self.plan, chain) for chain in self.chains]
        target, apart = make_target(self.model, who), []
        for chain in self.chains:
            own = self._chain(chain.now.hyperparameters, chain.now.random_effects[:, who], target)
            own.step[:] = chain.step[:, who]
            apart.append(Laggards(who, target, plan, own))
        return apart

    def set_laggards(self, who: np.ndarray, plan: Plan) -> None:
        self.laggards = self._apart(who, plan)

    def revisit(self, draws: Draws, who: np.ndarray, plan: Plan) -> None:
        """Move some participants on from each of the draws, given that draw's hyperparameters."""
        apart = self._apart(who, plan)
        for rows in self._pieces(draws.random_effects.shape[1], self.round_cost(apart[0].target, plan)):

            def work(c: int, rows: slice = rows) -> None:
                own = draws.hyperparameters[c, rows].copy(), draws.random_effects[c, rows].take(who, axis=2)
                advance(*apart[c][1:], apart[c], 1, 0.0, True, *own, self.rngs[c])
                draws.random_effects[c, rows][..., who] = own[1]

            thread_map(work, range(CHAINS))

    @staticmethod
    def _pieces(draws: int, cost_of_one: float) -> list[slice]:
        stride = max(1, int(_ENTRIES_PER_CALL / cost_of_one))
        return [slice(start, min(start + stride, draws)) for start in range(0, draws, stride)]

    def _start(self, rng: np.random.Generator, wide: bool) -> tuple[np.ndarray, np.ndarray]:
        """Pick a population, with its scales far up their priors if ``wide``, and draw people from it."""
        population = self.model.population
        shares = np.where(
            self.scales & wide, _WIDE_QUANTILE, rng.uniform(*_USUAL_QUANTILES, self.scales.size)
        )
        start = np.array(
            [h.prior.quantile(q) for h, q in zip(population.hyperparameters, shares, strict=True)]
        )
        everyone = np.arange(population.n_participants)
        return start, population.draw(np.tile(start, (_PRIOR_DRAWS, 1)), everyone, rng)

    def _chain(
        self, hyperparameters: np.ndarray, random_effects: np.ndarray, target: Target | None = None
    ) -> Chain:
        target = target or self.target
        now, moves = make_point(hyperparameters, random_effects), self.plan.kind.size
        chain = Chain(
            now=now,
            new=make_point(hyperparameters, random_effects),
            step=np.full((moves, random_effects.shape[1]), _FIRST_STEP),
            heading=np.ones(moves),
            squared_jumps=np.zeros((moves, 2)),
            clock=np.zeros(1, np.int64),
            guide=make_guide(*random_effects.shape),
            population_guide=make_guide(*random_effects.shape),
            ensemble=make_ensemble(target, max(self.layers, 1)),
            scratch=make_scratch(self.model, target),
        )
        # A revisit of no sweeps evaluates the point, and needs no further compiling.
        study, start = (target, self.plan, chain), (now.hyperparameters[None], now.random_effects[None])
        advance(*study, Laggards(_NOBODY, *study), 0, 0.0, True, *start, self.rngs[0])
        if not np.isfinite(now.log_likelihood + now.log_density).all():
            raise UrnboxError(
                f"{self.model.name} has no finite density at values drawn from its priors. Check that the "
                "priors are not extreme, and that the rule gives a finite logit for every action."
            )
        return chain

    def entries(self, target: Target) -> int:
        """Give the work of one likelihood."""
        entries, induction = target.entries, self.model.task.n_states // _STATES_PER_ENTRY
        return entries.step.size + induction * entries.block_cell.size + _OVERHEAD

    def round_cost(self, target: Target, plan: Plan) -> float:
        """Give the work of one round of a plan, without the laggards' turn."""
        kind, guided, entries = plan.kind[plan.schedule], plan.guided[plan.schedule], self.entries(target)
        plain = entries * np.isin(kind, (*PARTICIPANT_MOVES, NON_CENTRED)).sum()
        likelihoods = _LAYER_COST * entries * (guided | (kind == LAY_NODES))
        layer = likelihoods + _WEIGHING_COST * self.model.population.n_participants
        return (plain + self.layers * layer[np.isin(kind, NODE_MOVES)].sum()) / ROUNDS

    @property
    def rounds_per_sweep(self) -> float:
        return ROUNDS / np.sum(self.plan.kind[self.plan.schedule] == END)

    @property
    def cost(self) -> int:
        """The work of one sweep, in likelihood entries. Budgets use it because seconds do not reproduce."""
        few = self.laggards[0]
        turn = self.round_cost(few.target, few.plan) if few.who.size else 0
        return int((self.round_cost(self.target, self.plan) + turn) * self.rounds_per_sweep)

    def run(self, draws: int, thin: int = 1, gain: float = 0.0) -> Draws:
        """Advance every chain, and give the draws as chain × draw."""
        result = Draws(*(np.empty((CHAINS, draws, *values.shape)) for values in self.chains[0].now[:2]))
        for rows in self._pieces(draws, self.cost * thin):

            def work(c: int, rows: slice = rows) -> None:
                own = (values[c, rows] for values in result)
                advance(
                    self.target,
                    self.plan,
                    self.chains[c],
                    self.laggards[c],
                    thin,
                    gain,
                    False,
                    *own,
                    self.rngs[c],
                )

            thread_map(work, range(CHAINS))
            self.sweeps += (rows.stop - rows.start) * thin
            self.tick(self.sweeps)
        return result

    def adopt(self, plan: Plan) -> None:
        """Go on under a new plan."""
        self.plan = plan
        for chain in self.chains:
            chain.clock[0] = 0
            chain.squared_jumps[:] /= _FORGETTING
