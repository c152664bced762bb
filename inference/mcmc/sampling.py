"""Sample a posterior until it has converged, within a budget of iterations."""

import math
from dataclasses import dataclass, field

import numpy as np

from urnbox.inference.mcmc.blocked.sampler import CHAINS, BlockedSampler
from urnbox.inference.mcmc.blocked.sweep import Draws
from urnbox.inference.mcmc.blocked.tuning import DISAGREEMENT, WEIGHING_WINDOW, retune, settle, warm_up
from urnbox.inference.mcmc.diagnostics import R_HAT_LIMIT, Diagnostics, diagnose
from urnbox.inference.parallel import Tick, no_tick
from urnbox.inference.posterior.quantities import diagnose_reported
from urnbox.models.model import Model

REFIT_R_HAT = 1.1


@dataclass(frozen=True, eq=False)
class Posterior:
    """Link-scale draws, as chain × draw × hyperparameter and chain × draw × effect × participant.

    ``diagnostics`` covers the reported quantities, and ``iterations`` is per chain, warm-up included.
    ``sampler`` is the tuned sampler, if it is still at hand, from which refits start. ``restarts`` counts
    chains moved out of a minor mode, and ``dropped_iterations`` is per chain, lost to a second warm-up.
    """

    hyperparameters: np.ndarray
    random_effects: np.ndarray
    diagnostics: Diagnostics
    min_ess: float
    iterations: int
    statistics: dict[str, np.ndarray] = field(default_factory=dict)
    sampler: BlockedSampler | None = None
    restarts: int = 0
    dropped_iterations: int = 0

    @property
    def divergences(self) -> int:
        return int(np.sum(self.statistics.get("diverging", 0)))

    @property
    def converged(self) -> bool:
        return bool(self.diagnostics.met(self.min_ess).all()) and not self.divergences


def shortfall(diagnostics: Diagnostics, min_ess: float) -> float:
    """Estimate by what factor the chains must grow. R-hat − 1 falls in proportion to their length."""
    ess = np.minimum(diagnostics.ess_bulk, diagnostics.ess_tail)
    factors = np.maximum(min_ess / ess, (diagnostics.r_hat - 1) / (R_HAT_LIMIT - 1))
    return float(np.nan_to_num(factors, nan=100.0).max(initial=0))


def sample(
    model: Model,
    rng: np.random.Generator,
    min_ess: float = 400,
    max_iterations: int | None = None,
    tick: Tick = no_tick,
    population_only: bool = False,
) -> Posterior:
    """Run the blocked sampler until R-hat ≤ 1.01, and bulk and tail ESS ≥ ``min_ess``, for all reported.

    ``population_only`` asks that of the population's parameters alone. Chains are thinned as they grow.
    """
    if not model.rule.free:
        return Posterior(
            np.empty((1, 1, 0)), np.empty((1, 1, 0, 1)), Diagnostics(*np.empty((3, 0))), min_ess, 0
        )
    planned = 0  # Warm-up decides its own length, so nothing is planned yet.
    sampler = BlockedSampler(model, rng, lambda done: tick(done, planned))
    budget = max_iterations or int(np.clip(5e10 / sampler.cost, 20_000, 400_000) * max(1, min_ess / 400))
    warm_up(sampler, budget // 4)
    keep = (
        400
        if population_only
        else max(600 if sampler.chains[0].now.random_effects.size > 1000 else 1000, int(min_ess))
    )
    # Where sweeps are cheap, more of them cost less than another round of checks.
    wanted = max(keep, min(1e8 / sampler.cost, 4 * keep))
    length, extra, thin = 0, min(math.ceil(wanted), budget - sampler.sweeps), 1
    hyperparameters, random_effects = (
        np.empty((CHAINS, 0, *values.shape)) for values in sampler.chains[0].now[:2]
    )
    may_restart = bool(model.population.hyperparameters) and budget > 8 * WEIGHING_WINDOW
    dropped = 0
    while True:
        while (length + extra) / thin > 2 * keep:
            first = (random_effects.shape[1] + 1) % 2
            hyperparameters, random_effects, thin = (
                hyperparameters[:, first::2],
                random_effects[:, first::2],
                2 * thin,
            )
        planned = sampler.sweeps + extra
        more = sampler.run(max(extra // thin, 8), thin)
        hyperparameters, random_effects = (
            np.concatenate([hyperparameters, more.hyperparameters], axis=1),
            np.concatenate([random_effects, more.random_effects], axis=1),
        )
        del more
        diagnostics = (
            diagnose(hyperparameters)
            if population_only and hyperparameters.size
            else diagnose_reported(model, hyperparameters, random_effects)
        )
        if diagnostics.met(min_ess).all() or budget - sampler.sweeps < 8 * thin:
            return Posterior(
                hyperparameters,
                random_effects,
                diagnostics,
                min_ess,
                sampler.sweeps,
                {},
                sampler,
                sampler.restarts,
                dropped,
            )
        if (
            may_restart
            and sampler.sweeps < budget // 2
            and diagnose(hyperparameters).r_hat.max() > DISAGREEMENT
        ):
            # A chain has found another mode, so all that went before was warm-up.
            dropped = random_effects.shape[1] * thin
            settle(sampler, WEIGHING_WINDOW, sampler.sweeps + budget // 4)
            hyperparameters, random_effects, length, thin, may_restart = (
                hyperparameters[:, :0],
                random_effects[:, :0],
                0,
                1,
                False,
            )
            extra = min(math.ceil(wanted), budget - sampler.sweeps)
            continue
        length, growth = (
            random_effects.shape[1] * thin,
            np.clip(1.1 * shortfall(diagnostics, min_ess), 1.3, 2),
        )
        if growth > 1.5:  # Longer chains show corners of the posterior that warm-up missed.
            retune(sampler, Draws(hyperparameters, random_effects), length)
        extra = min(math.ceil(length * (growth - 1)), budget - sampler.sweeps)


def sample_without(sampler: BlockedSampler, participant: int, rng: np.random.Generator) -> Posterior:
    """Refit without one participant, starting from the whole fit, and well enough for one score."""
    blind, length = sampler.without(participant, rng), int(np.clip(150 / sampler.rate, 200, 4000))
    length = max(length, min(int(5e7 / blind.cost), 2000))
    blind.run(1, length // 4, gain=0.05)
    for attempt in range(3):
        draws = blind.run(200, math.ceil(length * 2**attempt / 200))
        diagnostics = diagnose(
            draws.hyperparameters if draws.hyperparameters.size else draws.random_effects[..., 0]
        )
        if diagnostics.r_hat.max() <= REFIT_R_HAT:
            break
    return Posterior(draws.hyperparameters, draws.random_effects, diagnostics, 0, blind.sweeps)
