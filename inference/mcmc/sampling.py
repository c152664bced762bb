"""Sample a posterior until it has converged, within a budget of iterations."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from urnbox.inference.mcmc.blocked import laggards
from urnbox.inference.mcmc.blocked.sampler import CHAINS, BlockedSampler
from urnbox.inference.mcmc.blocked.sweep import Draws
from urnbox.inference.mcmc.blocked.tuning import (
    SLOW_GAIN,
    WEIGHING_WINDOW,
    diagnose_effects,
    retune,
    settle,
    warm_up,
)
from urnbox.inference.mcmc.diagnostics import R_HAT_LIMIT, Diagnostics, diagnose
from urnbox.inference.parallel import Tick, no_tick
from urnbox.inference.posterior.quantities import diagnose_reported, flat
from urnbox.models.model import Model

# Costs are in entries of the likelihood, as ``BlockedSampler.cost`` is; lengths are in sweeps of one chain.
_USUAL_ESS = 400
DISAGREEMENT = 1.3  # The R-hat above which, after warm-up, a chain is taken to have found another mode.
_BUDGET_COST, _BUDGET_LIMITS = 5e10, (20_000, 400_000)
_FIRST_RUN_COST = 1e8  # Where sweeps are cheap, more of them cost less than another round of checks.
_KEPT, _KEPT_IF_LARGE, _KEPT_OF_POPULATION = 1000, 600, 400  # A chain keeps up to twice as many draws.
_LARGE = 1000  # Random effects.
_FEWEST_DRAWS = 8  # In one run between checks.
_MARGIN, _GROWTH_LIMITS = 1.1, (1.3, 2)  # On the factor by which the chains grow after a failed check.
_GROWTH_TO_RETUNE = (
    1.5  # Chains that fall so far short have seen corners of the posterior that warm-up missed.
)

_REVISIT_SHARE = 0.3  # Of the work of the chains so far.

ROUGH_R_HAT = 1.1
_REFIT_ESS, _REFIT_LIMITS = 150, (200, 4000)
_REFIT_COST, _CHEAP_REFIT = 5e7, 2000  # A refit may have this many sweeps anyway, if they cost no more.
_REFIT_DRAWS, _REFIT_ATTEMPTS = 200, 3

type OfInterest = Callable[[np.ndarray], np.ndarray]
"""Gives the draws of one quantity, from draw × hyperparameter."""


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


def _shortfalls(diagnostics: Diagnostics, min_ess: float) -> np.ndarray:
    ess = np.minimum(diagnostics.ess_bulk, diagnostics.ess_tail)
    return np.nan_to_num(np.maximum(min_ess / ess, (diagnostics.r_hat - 1) / (R_HAT_LIMIT - 1)), nan=100.0)


def shortfall(diagnostics: Diagnostics, min_ess: float) -> float:
    """Estimate by what factor the chains must grow. R-hat − 1 falls in proportion to their length."""
    return float(_shortfalls(diagnostics, min_ess).max(initial=0))


def _hold_up(draws: Draws, min_ess: float) -> np.ndarray:
    """Find the participants who need longer chains than the population does."""
    needed = max(1, shortfall(diagnose(draws.hyperparameters), min_ess))
    own = _shortfalls(diagnose_effects(draws), min_ess).reshape(draws.random_effects.shape[2:]).max(axis=0)
    return np.flatnonzero(own > needed / _MARGIN) if own.max() > needed else np.zeros(0, np.int64)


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
    population_only: bool = False,
    of_interest: OfInterest | None = None,
) -> Posterior:
    """Run the blocked sampler until R-hat ≤ 1.01, and bulk and tail ESS ≥ ``min_ess``, for all reported.

    ``population_only`` asks that of the hyperparameters alone. With ``of_interest`` too, it is asked of
    that quantity, and the others need only R-hat ≤ 1.1. Chains are thinned as they grow.
    """
    if not model.rule.free:
        return Posterior(
            np.empty((1, 1, 0)), np.empty((1, 1, 0, 1)), Diagnostics(*np.empty((3, 0))), min_ess, 0
        )
    planned = 0  # Warm-up decides its own length, so nothing is planned yet.
    sampler = BlockedSampler(model, rng, lambda done: tick(done, planned))
    affordable = np.clip(_BUDGET_COST / sampler.cost, *_BUDGET_LIMITS)
    budget = max_iterations or int(affordable * max(1, min_ess / _USUAL_ESS))
    warm_up(sampler, budget // 4)
    keep = _KEPT_IF_LARGE if sampler.chains[0].now.random_effects.size > _LARGE else _KEPT
    keep = _KEPT_OF_POPULATION if population_only else max(keep, int(min_ess))
    first_run = math.ceil(max(keep, min(_FIRST_RUN_COST / sampler.cost, 4 * keep)))
    may_restart = bool(model.population.hyperparameters) and budget > 8 * WEIGHING_WINDOW
    draws, thin, extra, dropped = sampler.run(0), 1, first_run, 0
    while True:
        extra = min(extra, budget - sampler.sweeps)
        length = draws.random_effects.shape[1] * thin
        while (length + extra) / thin > 2 * keep:
            draws, thin = _every_other(draws), 2 * thin
        planned = sampler.sweeps + extra
        draws = _joined(draws, sampler.run(max(extra // thin, _FEWEST_DRAWS), thin))
        length = draws.random_effects.shape[1] * thin
        if population_only and draws.hyperparameters.size:
            diagnostics = diagnose(draws.hyperparameters)
            if of_interest and diagnostics.r_hat.max() <= ROUGH_R_HAT:
                diagnostics = diagnose(of_interest(flat(draws.hyperparameters)).reshape(CHAINS, -1, 1))
        else:
            diagnostics = diagnose_reported(model, *draws)
            affordable = _REVISIT_SHARE * sampler.cost * length
            if not diagnostics.met(min_ess).all() and laggards.revisit(
                sampler, _hold_up(draws, min_ess), draws, affordable
            ):
                diagnostics = diagnose_reported(model, *draws)
        if diagnostics.met(min_ess).all() or budget - sampler.sweeps < _FEWEST_DRAWS * thin:
            return Posterior(
                *draws, diagnostics, min_ess, sampler.sweeps, {}, sampler, sampler.restarts, dropped
            )
        may_restart = may_restart and sampler.sweeps < budget // 2
        if may_restart and diagnose(draws.hyperparameters).r_hat.max() > DISAGREEMENT:
            # A chain has found another mode, so all that went before was warm-up.
            settle(sampler, WEIGHING_WINDOW, sampler.sweeps + budget // 4)
            draws, thin, extra, dropped = sampler.run(0), 1, first_run, length
            may_restart = False
            continue
        growth = np.clip(_MARGIN * shortfall(diagnostics, min_ess), *_GROWTH_LIMITS)
        if growth > _GROWTH_TO_RETUNE:
            retune(sampler, draws, length)
        extra = math.ceil(length * (growth - 1))


def sample_without(sampler: BlockedSampler, participant: int, rng: np.random.Generator) -> Posterior:
    """Refit without one participant, starting from the whole fit, and well enough for one score."""
    blind = sampler.without(participant, rng)
    length = int(np.clip(_REFIT_ESS / sampler.rate, *_REFIT_LIMITS))
    length = max(length, min(int(_REFIT_COST / blind.cost), _CHEAP_REFIT))
    blind.run(1, length // 4, SLOW_GAIN)
    for attempt in range(_REFIT_ATTEMPTS):
        draws = blind.run(_REFIT_DRAWS, math.ceil(length * 2**attempt / _REFIT_DRAWS))
        diagnostics = diagnose(
            draws.hyperparameters if draws.hyperparameters.size else draws.random_effects[..., 0]
        )
        if diagnostics.r_hat.max() <= ROUGH_R_HAT:
            break
    return Posterior(*draws, diagnostics, 0, blind.sweeps)
