"""Warm the chains up, and learn from their draws. What is learnt is pooled over chains."""

import copy

import numpy as np

from urnbox.inference.mcmc.blocked import laggards
from urnbox.inference.mcmc.blocked.guide import fit_guide
from urnbox.inference.mcmc.blocked.modes import log_masses
from urnbox.inference.mcmc.blocked.move_plan import fit_to_participants, fit_to_population, released
from urnbox.inference.mcmc.blocked.sampler import CHAINS, WIDE, BlockedSampler
from urnbox.inference.mcmc.blocked.schedule import Performance, learnt
from urnbox.inference.mcmc.blocked.sweep import Draws
from urnbox.inference.mcmc.diagnostics import Diagnostics, diagnose
from urnbox.inference.posterior.quantities import flat

WEIGHING_WINDOW = 160  # The sweeps that a chain needs for the mass of its mode to be estimated.
_ENOUGH_TO_TUNE = 60  # Effective draws in one window.
_BULK = 0.2  # The share of a chain's draws, at either end, that may overlap another mode's.
_NEGLIGIBLE = 3.5  # In log mass: 3% of the main mode.
_MOST_KEPT, _MOST_FOR_GUIDES = 250, 321  # Draws of a chain: kept from a window, and used to fit guides.
_FIRST_WINDOW = 4, 40  # Its least and most sweeps.
_WINDOW_COST, _LEAST_LAST_WINDOW = 1e7, (80, 300)
"""The last window must have as many sweeps as this cost buys, within these limits. Where sweeps are cheap,
rare corners of the posterior are worth waiting for."""
_SLOWEST_SHARE = 0.01  # Without hyperparameters, this quantile of the effects' ESS stands for the fit's.

# The gains with which step sizes adapt. In the doubling windows it is _GAIN_DECAY/√sweeps, or less.
_FAST_GAIN, _MEDIUM_GAIN, _GAIN_DECAY = 0.3, 0.2, 2.5
SLOW_GAIN = 0.05


def _window(sampler: BlockedSampler, sweeps: int, gain: float) -> Draws:
    thin = -(-sweeps // _MOST_KEPT)
    return sampler.run(sweeps // thin, thin, gain)


def _lie_apart(hyperparameters: np.ndarray) -> bool:
    """Tell whether two chains have hardly met. A high R-hat alone may only mean that they are slow."""
    low, high = np.quantile(hyperparameters, [_BULK, 1 - _BULK], axis=1)
    return bool((low.max(axis=0) > high.min(axis=0)).any())


def _leave_minor_modes(sampler: BlockedSampler, draws: Draws) -> Draws:
    """Restart, from the best one, the chains that are stuck where there is next to no mass."""
    masses = log_masses(sampler.model, draws, sampler.rngs)
    source = np.where(masses > masses.max() - _NEGLIGIBLE, np.arange(CHAINS), masses.argmax())
    sampler.restarts += int(np.sum(source != np.arange(CHAINS)))
    sampler.chains = [copy.deepcopy(sampler.chains[c]) for c in source]
    return Draws(*(values[source] for values in draws))


def diagnose_effects(draws: Draws) -> Diagnostics:
    return diagnose(draws.random_effects.reshape(*draws.random_effects.shape[:2], -1))


def retune(sampler: BlockedSampler, draws: Draws, sweeps: int, exploring: bool = False) -> None:
    """Learn guides and a schedule from the draws of each chain's last ``sweeps``."""
    population = sampler.model.population
    few = Draws(*(values[:, :: 1 + values.shape[1] // _MOST_FOR_GUIDES] for values in draws))
    plan = fit_to_participants(sampler.plan, population, few)
    plan = fit_to_population(plan, population, draws) if sampler.scales.size else plan
    _, bulk, tail = diagnose_effects(draws)
    ess = np.minimum(bulk, tail).reshape(draws.random_effects.shape[2:]).min(axis=0)
    who = laggards.choose(sampler, ess)
    record = Performance(
        CHAINS * sweeps,
        sampler.round_cost(sampler.target, sampler.plan)
        * sampler.rounds_per_sweep
        / sampler.entries(sampler.target),
        diagnose(draws.hyperparameters).ess_bulk,
        np.delete(ess, who),
        np.sum([chain.squared_jumps for chain in sampler.chains], axis=0),
    )
    own_entries = sampler.entries(sampler.target) / population.n_participants
    schedule = learnt(plan, record, sampler.layers, own_entries, exploring, bool(who.size))
    sampler.adopt(plan._replace(schedule=schedule))
    if who.size:
        laggards.give_turns(sampler, who, draws, ess, record.hyperparameter_ess)


def settle(sampler: BlockedSampler, window: int, budget: int) -> None:
    """Tune in doubling windows until one holds enough independent draws, or the budget ends."""
    while True:
        draws = _window(sampler, window, min(_FAST_GAIN, _GAIN_DECAY / window**0.5))
        if sampler.scales.size:
            ess = diagnose(draws.hyperparameters).ess_bulk.min()
            if window >= WEIGHING_WINDOW and _lie_apart(draws.hyperparameters):
                draws = _leave_minor_modes(sampler, draws)
        else:
            ess = np.quantile(diagnose_effects(draws).ess_bulk, _SLOWEST_SHARE)
        long_enough = window >= np.clip(_WINDOW_COST / sampler.cost, *_LEAST_LAST_WINDOW)
        last = (ess >= _ENOUGH_TO_TUNE and long_enough) or sampler.sweeps + 2 * window > budget
        retune(sampler, draws, window, exploring=not last)
        if last:
            _window(sampler, max(2, window // 8), SLOW_GAIN)  # Fits the step sizes to the final plan.
            sampler.rate = float(ess / window)
            return
        window *= 2


def warm_up(sampler: BlockedSampler, budget: int) -> None:
    """Sample the random effects alone, then the population's means too, then everything, and settle."""
    window = int(np.clip(budget // 8, *_FIRST_WINDOW))
    _window(sampler, window // 2, _FAST_GAIN)
    draws = _window(sampler, window, _MEDIUM_GAIN)
    # With the hyperparameters fixed, the wide chains find what each participant's own data say.
    anchor = fit_guide(flat(draws.random_effects[:WIDE]))
    plan = fit_to_participants(sampler.plan, sampler.model.population, draws)._replace(anchor=anchor)
    if sampler.scales.size:
        # While the means are still far off, a free sd would grow, and take every chain to the wide mode.
        sampler.adopt(released(plan, ~sampler.scales))
        _window(sampler, window, _FAST_GAIN)
    sampler.adopt(released(plan, np.ones_like(sampler.scales)))
    settle(sampler, window, budget)
