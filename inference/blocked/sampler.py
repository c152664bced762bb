"""Start, tune and run the chains."""

from collections.abc import Callable

import numpy as np

from urnbox.inference.blocked.guide import make_guide
from urnbox.inference.blocked.planning import first_plan, refine
from urnbox.inference.blocked.state import make_point, make_scratch, make_target
from urnbox.inference.blocked.sweep import HOLDING, Chain, Draws, advance
from urnbox.inference.parallel import thread_map
from urnbox.models.errors import UrnboxError
from urnbox.models.model import Model

CHAINS = 4
_ENTRIES_PER_CALL = 3e7  # About a quarter of a second, after which Python can show progress and hear Ctrl-C.


class BlockedSampler:
    """Four chains on one model. ``sweeps`` counts each chain's iterations so far, warm-up included."""

    def __init__(self, model: Model, rng: np.random.Generator, tick: Callable[[int], None]) -> None:
        self.target, self.plan, self.tick, self.sweeps = make_target(model), first_plan(model), tick, 0
        self.rngs = rng.spawn(CHAINS)
        self.chains = [self._start(model, rng) for rng in self.rngs]

    def _start(self, model: Model, rng: np.random.Generator) -> Chain:
        population, scratch = model.population, make_scratch(self.target)
        shared = np.array([[s.prior.quantile(rng.uniform(0.2, 0.8)) for s in population.shared]])
        x = population.draw(shared, np.arange(population.n_units), rng)[0]
        now, new = (make_point(self.target, shared[0], x, scratch) for _ in range(2))
        if not np.isfinite(now.log_likelihood + now.log_density).all():
            raise UrnboxError(
                f"{model.name} has no finite density at values drawn from its priors. Check that the priors "
                "are not extreme, and that the rule writes a finite logit for every action."
            )
        moves = self.plan.kind.size
        step = np.full((moves, population.n_units), 0.5)
        return Chain(now, new, step, np.zeros((moves, 2)), make_guide(*x.shape), scratch)

    @property
    def cost(self) -> int:
        """The work of one sweep, in likelihood entries. Budgets use it because seconds do not reproduce."""
        counts, passes = self.target.counts, np.sum(self.plan.kind[self.plan.schedule] != HOLDING)
        return int((counts.state.size + counts.tables.shape[2] // 3 * counts.block_cell.size + 100) * passes)

    def run(self, draws: int, thin: int = 1, gain: float = 0.0) -> Draws:
        """Advance every chain, and give the draws as chain × draw."""
        result = Draws(*(np.empty((CHAINS, draws, *values.shape)) for values in self.chains[0].now[:3]))
        stride = max(1, int(_ENTRIES_PER_CALL / self.cost / thin))
        for start in range(0, draws, stride):

            def work(c: int, rows: slice = slice(start, start + stride)) -> None:
                own = Draws(*(values[c, rows] for values in result))
                advance(self.target, self.plan, self.chains[c], thin, gain, own, self.rngs[c])

            thread_map(work, range(CHAINS))
            self.sweeps += min(stride, draws - start) * thin
            self.tick(self.sweeps)
        return result

    def warm_up(self, sweeps: int) -> None:
        """Tune in windows. What is learnt is pooled over chains, and stays fixed afterwards."""
        for share, gain in ((0.1, 0.3), (0.15, 0.2), (0.2, 0.1), (0.4, 0.05)):
            window = max(8, int(share * sweeps))
            for chain in self.chains:
                chain.travel[:] = 0
            if gain == 0.3:
                self.run(1, window, gain)  # Leave the starting point behind before learning anything.
            thin = -(-window // 250)
            draws = self.run(window // thin, thin, gain)
            self.plan = refine(self.plan, draws, sum(chain.travel for chain in self.chains), gain == 0.05)
        self.run(1, max(1, int(0.05 * sweeps)), 0.05)
