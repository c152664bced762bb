"""Start, tune and run the chains."""

import copy
from collections.abc import Callable

import numpy as np

from urnbox.inference.blocked.ensembles import make_ensemble
from urnbox.inference.blocked.guide import fit_guide, make_guide
from urnbox.inference.blocked.modes import log_masses
from urnbox.inference.blocked.planning import first_plan, fit_to_population, fit_to_units, released
from urnbox.inference.blocked.schedule import Performance, hardest, learnt
from urnbox.inference.blocked.state import make_point, make_scratch, make_target
from urnbox.inference.blocked.sweep import END, FOCUS, HOLDING, LAY, Chain, Draws, Plan, advance
from urnbox.inference.diagnostics import diagnose
from urnbox.inference.parallel import thread_map
from urnbox.inference.quantities import flat
from urnbox.models.errors import UrnboxError
from urnbox.models.model import Model

CHAINS = 4
DISAGREEMENT = 1.3  # In R-hat.
WEIGHING_WINDOW = 160  # The sweeps that a chain needs to show what its mode is worth.
_WIDE = 2  # The chains that start from a wide population.
_ENOUGH_TO_TUNE = 60  # Effective draws in one window.
_NEGLIGIBLE = 3.5  # In log mass: 3% of the main mode.
_ENTRIES_PER_CALL = 3e7  # About a quarter of a second, after which Python can show progress and hear Ctrl-C.


class BlockedSampler:
    """Four chains on one model.

    ``sweeps`` counts each chain's iterations so far. ``rate`` is warm-up's estimate of the effective draws
    per sweep, for the slowest population parameter, or the slowest effects where there is none.
    """

    def __init__(self, model: Model, rng: np.random.Generator, tick: Callable[[int], None]) -> None:
        self.model, self.tick, self.sweeps = model, tick, 0
        self.target = make_target(model, np.zeros(model.population.n_units, bool))
        self.rngs, self.rate = rng.spawn(CHAINS), 1.0
        # The sums' errors add up over the units, so many of those need more nodes.
        self.layers = 0 if not model.population.shared else 1 if model.population.n_units < 150 else 2
        self._scales = np.array([s.link.name == "log" for s in model.population.shared], dtype=bool)
        starts = [self._start(rng, wide=c < _WIDE) for c, rng in enumerate(self.rngs)]
        self.plan = first_plan(model, starts[0][1])
        self.chains = [self._chain(shared, x[0]) for shared, x in starts]

    def without(self, participant: int, rng: np.random.Generator) -> "BlockedSampler":
        """Give a copy that is blind to one participant, and carries on from here with the same tuning."""
        blind = copy.copy(self)
        blind.model, blind.rngs = self.model.without(participant), rng.spawn(CHAINS)
        blind.tick = lambda _: None
        blind.target, blind.plan = make_target(blind.model, self.target.hard), copy.deepcopy(self.plan)
        for values in blind.plan.quadratic if self.model.pooling != "pooled" else ():
            values[..., participant] = 0
        blind.chains = [blind._chain(*c.now[:2])._replace(step=c.step.copy()) for c in self.chains]
        return blind

    def _start(self, rng: np.random.Generator, wide: bool) -> tuple[np.ndarray, np.ndarray]:
        """Pick a population, with its scales far up their priors if ``wide``, and draw units from it."""
        population = self.model.population
        shares = np.where(self._scales & wide, 0.995, rng.uniform(0.25, 0.75, self._scales.size))
        shared = np.array(
            [s.prior.quantile(share) for s, share in zip(population.shared, shares, strict=True)]
        )
        return shared, population.draw(np.tile(shared, (100, 1)), np.arange(population.n_units), rng)

    def _chain(self, shared: np.ndarray, x: np.ndarray) -> Chain:
        scratch, moves = make_scratch(self.target), self.plan.kind.size
        now, new = (make_point(self.target, shared, x, scratch) for _ in range(2))
        if not np.isfinite(now.log_likelihood + now.log_density).all():
            raise UrnboxError(
                f"{self.model.name} has no finite density at values drawn from its priors. Check that the "
                "priors are not extreme, and that the rule writes a finite logit for every action."
            )
        step, guides = np.full((moves, x.shape[1]), 0.5), (make_guide(*x.shape), make_guide(*x.shape))
        return Chain(
            now,
            new,
            step,
            np.ones(moves),
            np.zeros((moves, 2)),
            np.zeros(1, np.int64),
            *guides,
            make_ensemble(self.target, max(self.layers, 1)),
            scratch,
        )

    @property
    def _entries(self) -> int:
        """The work of one likelihood of the whole study."""
        counts = self.target.counts
        return counts.state.size + counts.tables.shape[2] // 3 * counts.block_cell.size + 100

    @property
    def cost(self) -> int:
        """The work of one sweep, in likelihood entries. Budgets use it because seconds do not reproduce."""
        kind, guided = self.plan.kind[self.plan.schedule], self.plan.guided[self.plan.schedule]
        focused = np.maximum.accumulate(np.where(kind >= FOCUS, np.arange(kind.size), 0))
        focused = kind[focused] == FOCUS
        plain = np.where(focused, 0.2, 1)[(kind < FOCUS) & (kind != HOLDING)].sum()
        layer = 4 * self._entries * (guided | (kind == LAY)) + 20 * self.model.population.n_units
        over_nodes = self.layers * layer[(kind > FOCUS) & (kind < END)].sum()
        return int((plain * self._entries + over_nodes) / np.sum(kind == END))

    def run(self, draws: int, thin: int = 1, gain: float = 0.0) -> Draws:
        """Advance every chain, and give the draws as chain × draw."""
        result = Draws(*(np.empty((CHAINS, draws, *values.shape)) for values in self.chains[0].now[:2]))
        stride = max(1, int(_ENTRIES_PER_CALL / self.cost / thin))
        for start in range(0, draws, stride):

            def work(c: int, rows: slice = slice(start, start + stride)) -> None:
                own = Draws(*(values[c, rows] for values in result))
                advance(self.target, self.plan, self.chains[c], thin, gain, own, self.rngs[c])

            thread_map(work, range(CHAINS))
            self.sweeps += min(stride, draws - start) * thin
            self.tick(self.sweeps)
        return result

    def _window(self, sweeps: int, gain: float) -> Draws:
        thin = -(-sweeps // 250)
        return self.run(sweeps // thin, thin, gain)

    def _leave_minor_modes(self, draws: Draws) -> Draws:
        """Restart, from the best one, the chains that are stuck where there is next to no mass."""
        masses = log_masses(self.model, draws, self.rngs)
        source = np.where(masses > masses.max() - _NEGLIGIBLE, np.arange(CHAINS), masses.argmax())
        self.chains = [copy.deepcopy(self.chains[c]) for c in source]
        return Draws(*(values[source] for values in draws))

    def _adopt(self, plan: Plan) -> None:
        self.plan = plan
        for chain in self.chains:
            chain.clock[0] = 0
            chain.travel[:] /= 3  # Older tuning was worse, so what it showed counts for less.

    def retune(self, draws: Draws, sweeps: int, exploring: bool = False) -> None:
        """Learn guides and a schedule from the draws of each chain's last ``sweeps``."""
        population, few = self.model.population, Draws(*(v[:, :: 1 + v.shape[1] // 321] for v in draws))
        plan = fit_to_units(self.plan, population, few)
        plan = fit_to_population(plan, population, draws) if self.layers else plan
        _, bulk, tail = diagnose(draws.x.reshape(*draws.x.shape[:2], -1))
        # Those who have had extra moves would lag again without them.
        unit_ess = np.minimum(bulk, tail).reshape(draws.x.shape[2:]).min(axis=0) / (1 + self.target.hard)
        travel = np.sum([chain.travel for chain in self.chains], axis=0)
        passes, shared_ess = self.cost / self._entries, diagnose(draws.shared).ess_bulk
        record = Performance(CHAINS * sweeps, passes, shared_ess, unit_ess, travel)
        entries = self.target.counts.state.size / population.n_units
        self.target = make_target(self.model, hardest(unit_ess, entries))
        self._adopt(plan._replace(schedule=learnt(plan, record, self.layers, entries, exploring)))

    def warm_up(self, budget: int) -> None:
        """Tune in growing windows until one holds enough independent draws to tune by, or the budget ends.

        What is learnt is pooled over chains.
        """
        # With the populations held, the wide chains find what each unit's own data say.
        window = int(np.clip(budget // 8, 4, 40))
        self._window(window // 2, 0.3)
        draws = self._window(window, 0.2)
        plan = fit_to_units(self.plan, self.model.population, draws)._replace(
            anchor=fit_guide(flat(draws.x[:_WIDE]))
        )
        if self.layers:
            # The means go first. On the way to them, a free sd would take every chain to the same mode.
            self._adopt(released(plan, ~self._scales))
            self._window(window, 0.3)
        self._adopt(released(plan, np.ones_like(self._scales)))
        self.settle(window, budget)

    def settle(self, window: int, budget: int) -> None:
        """Double the windows, and bring chains that disagree to the modes that matter."""
        while True:
            draws, apart = self._window(window, min(0.3, 2.5 / window**0.5)), False
            if self.layers:
                diagnostics = diagnose(draws.shared)
                ess, apart = diagnostics.ess_bulk.min(), diagnostics.r_hat.max() > DISAGREEMENT
            else:
                ess = np.quantile(diagnose(draws.x.reshape(*draws.x.shape[:2], -1)).ess_bulk, 0.01)
            if apart and window >= WEIGHING_WINDOW:
                draws = self._leave_minor_modes(draws)
            last = (
                ess >= _ENOUGH_TO_TUNE and window >= self._least_window
            ) or self.sweeps + 2 * window > budget
            self.retune(draws, window, exploring=not last)
            if last:
                self._window(max(2, window // 8), 0.05)
                self.rate = float(ess / window)
                return
            window *= 2

    @property
    def _least_window(self) -> float:
        """Where sweeps are cheap, rare corners of the posterior are worth waiting for."""
        return float(np.clip(1e7 / self.cost, 80, 300))
