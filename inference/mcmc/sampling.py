"""Sample a posterior until it has converged, within a budget of iterations."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from urnbox.inference.mcmc.blocked.sampler import CHAINS, BlockedSampler
from urnbox.inference.mcmc.blocked.state import Draws
from urnbox.inference.mcmc.blocked.tuning import WEIGHING_WINDOW, review, settle, warm_up, without
from urnbox.inference.mcmc.diagnostics import R_HAT_LIMIT, Diagnostics, diagnose
from urnbox.inference.parallel import Tick, no_tick
from urnbox.inference.posterior.quantities import diagnose_reported, flat
from urnbox.models.model import Model

# Costs are in entries of the likelihood, as ``BlockedSampler.cost`` is; lengths are in sweeps of one chain.
_USUAL_ESS = 400
_FAR_SHORT = 3  # Chains that would have to grow by more than this factor are tuned anew.
_BUDGET_COST, _BUDGET_LIMITS = 5e10, (20_000, 400_000)
_KEPT = 500  # A chain keeps up to twice as many draws.
_HEADROOM = 1.4  # R-hat ≤ 1.01 in hundreds of quantities takes more draws than the ESS alone asks for.
_FEWEST_DRAWS = 8  # In one run between checks.
_GROWTH_LIMITS = 1.3, 2  # On the factor by which the chains grow after a failed check.
_ROUGH_R_HAT = 1.05
_REFIT_ESS, _REFIT_DRAWS = 100, 250

type OfInterest = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""Gives the draws of some quantities, from those of the hyperparameters and of the random effects."""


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
    roughly_converged: bool = False  # by the weaker rule of ``sample_roughly``

    @property
    def divergences(self) -> int:
        return int(np.sum(self.statistics.get("diverging", 0)))

    @property
    def converged(self) -> bool:
        met = self.roughly_converged or bool(self.diagnostics.met(self.min_ess).all())
        return met and not self.divergences


def shortfall(diagnostics: Diagnostics, min_ess: float) -> float:
    """Estimate by what factor the chains must grow. R-hat − 1 falls in proportion to their length."""
    ess = np.minimum(diagnostics.ess_bulk, diagnostics.ess_tail)
    factors = np.maximum(min_ess / ess, (diagnostics.r_hat - 1) / (R_HAT_LIMIT - 1))
    return float(np.nan_to_num(factors, nan=100.0).max(initial=0))


def _every_other(draws: Draws) -> Draws:
    """Thin by two, keeping the last draw."""
    return Draws(*(values[:, (values.shape[1] + 1) % 2 :: 2] for values in draws))


def _joined(earlier: Draws, later: Draws) -> Draws:
    return Draws(*(np.concatenate(pair, axis=1) for pair in zip(earlier, later, strict=True)))


def sample(
    model: Model,
    rng: np.random.Generator,
    min_ess: float = _USUAL_ESS,
    max_iterations: int | None = None,
    tick: Tick = no_tick,
) -> Posterior:
    """Run the blocked sampler until R-hat ≤ 1.01, and bulk and tail ESS ≥ ``min_ess``, for all reported.

    Chains are thinned as they grow.
    """
    if not model.rule.free:
        return Posterior(
            np.empty((1, 1, 0)), np.empty((1, 1, 0, 1)), Diagnostics(*np.empty((3, 0))), min_ess, 0
        )
    planned = 0  # Warm-up decides its own length, so nothing is planned yet.
    sampler = BlockedSampler(model, rng, lambda done: tick(done, planned))
    budget = max_iterations or int(max(1, min_ess / _USUAL_ESS) * _BUDGET_LIMITS[0])
    warm_up(sampler, budget // 4)
    affordable = np.clip(_BUDGET_COST / sampler.cost, *_BUDGET_LIMITS)
    budget = max_iterations or int(affordable * max(1, min_ess / _USUAL_ESS))
    keep = max(_KEPT, int(min_ess))
    first_run = max(keep, math.ceil(_HEADROOM * min_ess * sampler.sweeps_per_draw / CHAINS))
    draws, thin, extra, dropped = sampler.run(0), 1, first_run, 0
    while True:
        extra = min(extra, budget - sampler.sweeps)
        length = draws.random_effects.shape[1] * thin
        while (length + extra) / thin >= 2 * keep:
            draws, thin = _every_other(draws), 2 * thin
        planned = sampler.sweeps + extra
        draws = _joined(draws, sampler.run(max(extra // thin, _FEWEST_DRAWS), thin))
        length = draws.random_effects.shape[1] * thin
        diagnostics = diagnose_reported(model, *draws[:2])
        growth = shortfall(diagnostics, min_ess)
        if growth <= 1 or budget - sampler.sweeps < _FEWEST_DRAWS * thin:
            effects = np.ascontiguousarray(draws.random_effects)
            return Posterior(
                draws.hyperparameters,
                effects,
                diagnostics,
                min_ess,
                sampler.sweeps,
                {},
                sampler,
                sampler.restarts,
                dropped,
            )
        if growth > _FAR_SHORT and sampler.sweeps + 3 * length < budget:
            # The chains have met a corner that warm-up missed, so these draws become warm-up too.
            if not review(sampler, draws, length):
                settle(sampler, WEIGHING_WINDOW, sampler.sweeps + length)
            draws, thin, extra, dropped = sampler.run(0), 1, 2 * length, dropped + length
        else:
            extra = math.ceil(length * (np.clip(growth, *_GROWTH_LIMITS) - 1))


def warmed_up(model: Model, rng: np.random.Generator, budget: int) -> BlockedSampler:
    sampler = BlockedSampler(model, rng)
    warm_up(sampler, budget)
    return sampler


def sample_roughly(
    sampler: BlockedSampler, of_interest: OfInterest, min_ess: float, budget: int, least_draws: int
) -> Posterior:
    """Run until some quantities have this bulk ESS and R-hat ≤ 1.05. Nothing else is checked.

    That is enough where the Monte Carlo error averages out: over many simulated studies, or over people.
    """
    draws, thin, extra = sampler.run(0), 1, least_draws
    while True:
        draws = _joined(draws, sampler.run(extra, thin))
        values = of_interest(flat(draws.hyperparameters), flat(draws.random_effects))
        found = diagnose(values.reshape(*draws.hyperparameters.shape[:2], -1))
        enough = bool((found.r_hat <= _ROUGH_R_HAT).all() and (found.ess_bulk >= min_ess).all())
        if enough or sampler.sweeps + thin * len(values) // CHAINS > budget:
            return Posterior(*draws[:2], found, min_ess, sampler.sweeps, roughly_converged=enough)
        if len(values) >= 2 * CHAINS * least_draws:
            draws, thin = _every_other(draws), 2 * thin


def sample_without(sampler: BlockedSampler, participant: int, rng: np.random.Generator) -> Posterior:
    """Refit without one participant, starting from the whole fit, and well enough for one score."""
    blind = without(sampler, participant, rng)

    def shared(hyperparameters: np.ndarray, effects: np.ndarray) -> np.ndarray:
        return hyperparameters if hyperparameters.size else effects

    return sample_roughly(blind, shared, _REFIT_ESS, _BUDGET_LIMITS[0] // 4, _REFIT_DRAWS)
