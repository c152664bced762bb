"""Sample the PyMC graph with nutpie's NUTS."""

import warnings

import numpy as np

from urnbox.inference.mcmc.blocked.sampler import CHAINS
from urnbox.inference.mcmc.sampling import Posterior, shortfall
from urnbox.inference.parallel import Tick, core_count
from urnbox.inference.posterior.quantities import diagnose_reported
from urnbox.models.model import Model


def sample_nuts(
    model: Model, rng: np.random.Generator, min_ess: float, max_iterations: int | None, tick: Tick
) -> Posterior:
    """Run NUTS, and again with longer chains and smaller steps, until it converges or the budget is spent."""
    import nutpie

    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*BLAS|.*[Cc]annot cache")
        compiled = nutpie.compile_pymc_model(model.graph)
    budget = max_iterations or int(25_000 * max(1, min_ess / 400))
    tune = min(1000, budget // 2)
    draws, spent, target_accept = min(max(1000, int(min_ess)), budget - tune), 0, 0.9
    while True:
        trace = nutpie.sample(
            compiled,
            draws=draws,
            tune=tune,
            chains=CHAINS,
            cores=core_count(),
            seed=int(rng.integers(2**63)),
            target_accept=target_accept,
            save_warmup=False,
            progress_bar=False,
            progress_callback=lambda chains, before=spent, size=tune + draws: tick(
                before + sum(chain.finished_draws for chain in chains) // CHAINS, before + size
            ),
        )
        if trace.posterior.sizes["draw"] < draws or trace.posterior.sizes["chain"] < CHAINS:
            raise KeyboardInterrupt  # nutpie answers Ctrl-C with a partial trace.
        spent += tune + draws
        hyperparameters, random_effects = (
            values.reshape(CHAINS, draws, *values.shape[1:])
            for values in model.unknowns(trace.posterior, CHAINS * draws)
        )
        statistics = {name: trace.sample_stats[name].to_numpy() for name in ("diverging", "energy", "depth")}
        posterior = Posterior(
            hyperparameters,
            random_effects,
            diagnose_reported(model, hyperparameters, random_effects),
            min_ess,
            spent,
            statistics,
        )
        longer = min(
            int(draws * np.clip(1.5 * shortfall(posterior.diagnostics, min_ess), 1.5, 4)),
            budget - spent - tune,
        )
        if posterior.converged or longer <= draws:
            return posterior
        draws, target_accept = longer, (3 + target_accept) / 4 if posterior.divergences else target_accept
