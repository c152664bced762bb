"""Sample a PyMC graph with nutpie's NUTS."""

import math
import warnings
from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from urnbox.inference.mcmc.blocked.sampler import CHAINS
from urnbox.inference.mcmc.diagnostics import Diagnostics
from urnbox.inference.mcmc.sampling import Posterior, shortfall
from urnbox.inference.parallel import Tick, core_count, no_tick
from urnbox.inference.posterior.quantities import diagnose_reported
from urnbox.models.errors import UrnboxError
from urnbox.models.model import Model

TARGET_ACCEPT = 0.9
_LAST_TARGET_ACCEPT = 0.99
"""Divergences that remain above this come from the model's shape, so smaller steps are not tried."""


class Trace(NamedTuple):
    """Draws by chain: ``draws`` of the named variables, and ``values`` of what NUTS itself moves."""

    draws: Any
    values: dict[str, np.ndarray]
    statistics: dict[str, np.ndarray]
    iterations: int


class Nuts:
    """A graph, compiled on first use. Its data become constants, but for the one that says who is left out.

    ``unfrozen`` is a copy of the graph as it was given, which later edits do not reach.
    """

    def __init__(self, graph: Any, target_accept: float | None, left_out_name: str = "") -> None:
        from pymc.model.transform.optimization import freeze_dims_and_data

        if discrete := graph.discrete_value_vars:
            raise UrnboxError(
                f"NUTS cannot sample the discrete variable {discrete[0].name!r}. Sum it out; for a choice "
                "between rules, urnbox.mixture does that."
            )
        constants = [data.name for data in graph.data_vars if data.name != left_out_name]
        self.graph, self.unfrozen = freeze_dims_and_data(graph, data=constants), graph.copy()
        self.target_accept, self.left_out_name = target_accept or TARGET_ACCEPT, left_out_name

    @cached_property
    def compiled(self) -> Any:
        import nutpie

        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*BLAS|.*[Cc]annot cache")
            return nutpie.compile_pymc_model(self.graph)

    def run(
        self,
        rng: np.random.Generator,
        tune: int,
        draws: int,
        keep: int,
        tick: Tick = no_tick,
        left_out: int | None = None,
    ) -> Trace:
        """Thin to at most ``keep`` draws a chain. Divergences are counted before that."""
        import nutpie

        data = {} if left_out is None else {self.left_out_name: np.array(left_out)}
        try:
            trace = nutpie.sample(
                self.compiled.with_data(**data),
                draws=draws,
                tune=tune,
                chains=CHAINS,
                cores=core_count(),
                seed=int(rng.integers(2**63)),
                target_accept=self.target_accept,
                save_warmup=False,
                store_unconstrained=True,
                progress_bar=False,
                progress_callback=lambda chains: tick(
                    sum(chain.finished_draws for chain in chains) // CHAINS, tune + draws
                ),
            )
        except RuntimeError as error:
            raise UrnboxError(
                "NUTS failed on this model, most likely because its density is not finite where the chains "
                "start. Call the model's debug() to see which variable is at fault."
            ) from error
        if trace.posterior.sizes["draw"] < draws or trace.posterior.sizes["chain"] < CHAINS:
            raise KeyboardInterrupt  # nutpie answers Ctrl-C with a partial trace.
        kept = np.arange(0, draws, math.ceil(draws / keep))
        diverging = np.logical_or.reduceat(trace.sample_stats["diverging"].to_numpy(), kept, axis=1)
        statistics = {name: trace.sample_stats[name].to_numpy()[:, kept] for name in ("energy", "depth")}
        moved = {
            **trace.posterior.data_vars,
            **getattr(trace.get("unconstrained_posterior"), "data_vars", {}),
        }
        return Trace(
            trace.posterior.to_dataset().isel(draw=kept).assign_coords(draw=np.arange(kept.size)),
            {value.name: moved[value.name].to_numpy()[:, kept] for value in self.graph.value_vars},
            statistics | {"diverging": diverging},
            tune + draws,
        )

    def converge(
        self,
        diagnose: Callable[[Any], Diagnostics],
        rng: np.random.Generator,
        min_ess: float,
        max_iterations: int | None,
        tick: Tick,
    ) -> Trace:
        """Run, and again with longer chains or smaller steps, until it converges or the budget is spent."""
        budget, least = max_iterations or int(25_000 * max(1, min_ess / 400)), max(1000, int(min_ess))
        tune = min(1000, budget // 2)
        draws, spent = min(least, budget - tune), 0
        while True:
            trace = self.run(rng, tune, draws, 2 * least, lambda done, of, s=spent: tick(s + done, s + of))  # type: ignore[misc]
            spent += trace.iterations
            diagnostics = diagnose(trace.draws)
            too_short = not diagnostics.met(min_ess).all()
            too_coarse = trace.statistics["diverging"].any() and self.target_accept < _LAST_TARGET_ACCEPT
            growth = np.clip(1.5 * shortfall(diagnostics, min_ess), 1.5, 4) if too_short else 1
            longer = min(int(draws * growth), budget - spent - tune)
            if not (longer > draws or (too_coarse and longer == draws)):
                return trace._replace(iterations=spent)
            draws = longer
            if too_coarse:
                self.target_accept = (3 + self.target_accept) / 4


def as_posterior(model: Model, trace: Trace, min_ess: float) -> Posterior:
    """Give draws of a model's own graph as the default sampler does."""
    unknowns = model.unknowns_by_chain(trace.draws)
    return Posterior(
        *unknowns, diagnose_reported(model, *unknowns), min_ess, trace.iterations, trace.statistics
    )


def sample_nuts(
    model: Model,
    rng: np.random.Generator,
    min_ess: float,
    max_iterations: int | None,
    target_accept: float | None,
    tick: Tick,
) -> Posterior:
    """Sample a model's own graph."""
    trace = Nuts(model.graph, target_accept).converge(
        lambda draws: diagnose_reported(model, *model.unknowns_by_chain(draws)),
        rng,
        min_ess,
        max_iterations,
        tick,
    )
    return as_posterior(model, trace, min_ess)
