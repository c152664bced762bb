"""Sample a posterior until it has converged, within a budget of iterations."""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from urnbox.inference.mcmc.blocked.sampler import CHAINS, BlockedSampler
from urnbox.inference.mcmc.blocked.state import Draws
from urnbox.inference.mcmc.blocked.tuning import WEIGHING_WINDOW, review, settle, warm_up
from urnbox.inference.mcmc.diagnostics import R_HAT_LIMIT, Diagnostics, diagnose
from urnbox.inference.parallel import Tick, no_tick
from urnbox.inference.posterior.quantities import diagnose_reported, flat
from urnbox.models.model import Model

# Costs are in entries of the likelihood, as ``BlockedSampler.cost`` is; lengths are in sweeps of one chain.
_USUAL_ESS = 400
_FAR_SHORT = 3  # Chains that would have to grow by more than this factor are tuned anew.
_BUDGET_COST, _BUDGET_LIMITS = 5e10, (20_000, 400_000)
_LEAST_DRAWS = 500  # Of one chain.
_HEADROOM = 1.4  # R-hat ≤ 1.01 in hundreds of quantities takes more draws than the ESS alone asks for.
_FIRST_RUN = 2  # At most so many times as long as warm-up, whose estimate of the ESS is rough.
_FEWEST_DRAWS = 8  # In one run between checks.
_GROWTH_LIMITS = 1.3, 2  # On the factor by which the chains grow after a failed check.
_ROUGH_R_HAT = 1.05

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
    max_r_hat: float = R_HAT_LIMIT

    @property
    def divergences(self) -> int:
        return int(np.sum(self.statistics.get("diverging", 0)))

    @property
    def converged(self) -> bool:
        return bool(self.diagnostics.met(self.min_ess, self.max_r_hat).all()) and not self.divergences


class Goal(NamedTuple):
    """When to stop. ``diagnose`` takes draws by chain, of the hyperparameters and of the random effects."""

    diagnose: Callable[[np.ndarray, np.ndarray], Diagnostics]
    min_ess: float
    max_r_hat: float
    least_draws: int  # A chain keeps up to twice as many.


def shortfall(diagnostics: Diagnostics, min_ess: float, max_r_hat: float = R_HAT_LIMIT) -> float:
    """Estimate by what factor the chains must grow. R-hat − 1 falls in proportion to their length."""
    ess = np.minimum(diagnostics.ess_bulk, diagnostics.ess_tail)
    factors = np.maximum(min_ess / ess, (diagnostics.r_hat - 1) / (max_r_hat - 1))
    return float(np.nan_to_num(factors, nan=100.0).max(initial=0))


def _every_other(draws: Draws) -> Draws:
    """Thin by two, keeping the last draw."""
    return Draws(*(values[:, (values.shape[1] + 1) % 2 :: 2] for values in draws))


def _joined(earlier: Draws, later: Draws) -> Draws:
    return Draws(*(np.concatenate(pair, axis=1) for pair in zip(earlier, later, strict=True)))


def _converge(sampler: BlockedSampler, goal: Goal, sweeps: int, budget: int) -> Posterior:
    """Run so many ``sweeps``, and more until the goal or the budget is met, thinning as the chains grow."""
    draws, thin, dropped = sampler.run(0), 1, 0
    while True:
        sweeps = min(max(sweeps, goal.least_draws - draws.random_effects.shape[1]), budget - sampler.sweeps)
        length = draws.random_effects.shape[1] * thin
        while (length + sweeps) / thin >= 2 * goal.least_draws:
            draws, thin = _every_other(draws), 2 * thin
        sampler.planned = sampler.sweeps + sweeps
        draws = _joined(draws, sampler.run(max(sweeps // thin, _FEWEST_DRAWS), thin))
        length = draws.random_effects.shape[1] * thin
        diagnostics = goal.diagnose(draws.hyperparameters, draws.random_effects)
        growth = shortfall(diagnostics, goal.min_ess, goal.max_r_hat)
        if growth <= 1 or budget - sampler.sweeps < _FEWEST_DRAWS * thin:
            return Posterior(
                draws.hyperparameters,
                np.ascontiguousarray(draws.random_effects),
                diagnostics,
                goal.min_ess,
                sampler.sweeps,
                sampler=sampler,
                restarts=sampler.restarts,
                dropped_iterations=dropped,
                max_r_hat=goal.max_r_hat,
            )
        if growth > _FAR_SHORT and sampler.sweeps + 3 * length < budget:
            # The chains have met a corner that warm-up missed, so these draws become warm-up too.
            if not review(sampler, draws, length):
                settle(sampler, WEIGHING_WINDOW, sampler.sweeps + length)
            draws, thin, sweeps, dropped = sampler.run(0), 1, dropped + length, dropped + length
        else:
            sweeps = math.ceil(length * (np.clip(growth, *_GROWTH_LIMITS) - 1))


def warmed_up(model: Model, rng: np.random.Generator, budget: int, tick: Tick = no_tick) -> BlockedSampler:
    sampler = BlockedSampler(model, rng, tick)
    warm_up(sampler, budget)
    return sampler


def sample(
    model: Model,
    rng: np.random.Generator,
    min_ess: float = _USUAL_ESS,
    max_iterations: int | None = None,
    tick: Tick = no_tick,
) -> Posterior:
    """Run the blocked sampler until R-hat ≤ 1.01, and bulk and tail ESS ≥ ``min_ess``, for all reported."""
    if not model.rule.free:
        return Posterior(
            np.empty((1, 1, 0)), np.empty((1, 1, 0, 1)), Diagnostics(*np.empty((3, 0))), min_ess, 0
        )
    effort = max(1, min_ess / _USUAL_ESS)
    sampler = warmed_up(model, rng, (max_iterations or int(effort * _BUDGET_LIMITS[0])) // 4, tick)
    budget = max_iterations or int(effort * np.clip(_BUDGET_COST / sampler.cost, *_BUDGET_LIMITS))
    goal = Goal(
        functools.partial(diagnose_reported, model), min_ess, R_HAT_LIMIT, max(_LEAST_DRAWS, int(min_ess))
    )
    expected = _HEADROOM * min_ess * sampler.sweeps_per_draw / CHAINS
    return _converge(sampler, goal, math.ceil(min(expected, effort * _FIRST_RUN * sampler.sweeps)), budget)


def sample_roughly(
    sampler: BlockedSampler, of_interest: OfInterest, min_ess: float, budget: int, least_draws: int
) -> Posterior:
    """Run until some quantities have this bulk ESS, and R-hat ≤ 1.05. Nothing else is checked.

    That is enough where the Monte Carlo error averages out over many simulated studies.
    """

    def diagnose_bulk(hyperparameters: np.ndarray, effects: np.ndarray) -> Diagnostics:
        found = diagnose(of_interest(flat(hyperparameters), flat(effects)).reshape(*effects.shape[:2], -1))
        return found._replace(ess_tail=found.ess_bulk)

    return _converge(sampler, Goal(diagnose_bulk, min_ess, _ROUGH_R_HAT, least_draws), least_draws, budget)
