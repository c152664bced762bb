"""Warm the chains up, and learn from their draws. What is learnt is pooled over chains."""

import copy

import numpy as np

from urnbox.inference.mcmc.blocked.guide import fit_guide
from urnbox.inference.mcmc.blocked.modes import log_masses
from urnbox.inference.mcmc.blocked.move_plan import fit_to_participants, fit_to_population, released
from urnbox.inference.mcmc.blocked.sampler import CHAINS, WIDE, BlockedSampler
from urnbox.inference.mcmc.blocked.schedule import Performance, hardest, learnt
from urnbox.inference.mcmc.blocked.state import focused_on
from urnbox.inference.mcmc.blocked.sweep import Draws
from urnbox.inference.mcmc.diagnostics import diagnose
from urnbox.inference.posterior.quantities import flat

DISAGREEMENT = 1.3  # In R-hat.
WEIGHING_WINDOW = 160  # The sweeps that a chain needs to show what its mode is worth.
_ENOUGH_TO_TUNE = 60  # Effective draws in one window.
_NEGLIGIBLE = 3.5  # In log mass: 3% of the main mode.


def _window(sampler: BlockedSampler, sweeps: int, gain: float) -> Draws:
    thin = -(-sweeps // 250)
    return sampler.run(sweeps // thin, thin, gain)


def _leave_minor_modes(sampler: BlockedSampler, draws: Draws) -> Draws:
    """Restart, from the best one, the chains that are stuck where there is next to no mass."""
    masses = log_masses(sampler.model, draws, sampler.rngs)
    source = np.where(masses > masses.max() - _NEGLIGIBLE, np.arange(CHAINS), masses.argmax())
    sampler.restarts += int(np.sum(source != np.arange(CHAINS)))
    sampler.chains = [copy.deepcopy(sampler.chains[c]) for c in source]
    return Draws(*(values[source] for values in draws))


def retune(sampler: BlockedSampler, draws: Draws, sweeps: int, exploring: bool = False) -> None:
    """Learn guides and a schedule from the draws of each chain's last ``sweeps``."""
    population, few = sampler.model.population, Draws(*(v[:, :: 1 + v.shape[1] // 321] for v in draws))
    plan = fit_to_participants(sampler.plan, population, few)
    plan = fit_to_population(plan, population, draws) if sampler.layers else plan
    _, bulk, tail = diagnose(draws.random_effects.reshape(*draws.random_effects.shape[:2], -1))
    # Those who have had extra moves would lag again without them.
    participant_ess = np.minimum(bulk, tail).reshape(draws.random_effects.shape[2:]).min(axis=0) / (
        1 + sampler.target.hard
    )
    squared_jumps = np.sum([chain.squared_jumps for chain in sampler.chains], axis=0)
    passes, hyperparameter_ess = sampler.cost / sampler.entries, diagnose(draws.hyperparameters).ess_bulk
    record = Performance(CHAINS * sweeps, passes, hyperparameter_ess, participant_ess, squared_jumps)
    entries = sampler.target.entries.step.size / population.n_participants
    sampler.target = focused_on(sampler.target, sampler.model, hardest(participant_ess, entries))
    sampler.adopt(plan._replace(schedule=learnt(plan, record, sampler.layers, entries, exploring)))


def settle(sampler: BlockedSampler, window: int, budget: int) -> None:
    """Tune in doubling windows until one holds enough independent draws, or the budget ends."""
    while True:
        draws = _window(sampler, window, min(0.3, 2.5 / window**0.5))
        if sampler.layers:
            diagnostics = diagnose(draws.hyperparameters)
            ess = diagnostics.ess_bulk.min()
            if window >= WEIGHING_WINDOW and diagnostics.r_hat.max() > DISAGREEMENT:
                draws = _leave_minor_modes(sampler, draws)
        else:
            ess = np.quantile(
                diagnose(draws.random_effects.reshape(*draws.random_effects.shape[:2], -1)).ess_bulk, 0.01
            )
        # Where sweeps are cheap, rare corners of the posterior are worth waiting for.
        enough = ess >= _ENOUGH_TO_TUNE and window >= np.clip(1e7 / sampler.cost, 80, 300)
        last = enough or sampler.sweeps + 2 * window > budget
        retune(sampler, draws, window, exploring=not last)
        if last:
            _window(sampler, max(2, window // 8), 0.05)
            sampler.rate = float(ess / window)
            return
        window *= 2


def warm_up(sampler: BlockedSampler, budget: int) -> None:
    """Release the participants, then the population's means, then the rest, and let the chains settle."""
    window = int(np.clip(budget // 8, 4, 40))
    _window(sampler, window // 2, 0.3)
    draws = _window(sampler, window, 0.2)
    # With the populations held, the wide chains find what each participant's own data say.
    anchor = fit_guide(flat(draws.random_effects[:WIDE]))
    plan = fit_to_participants(sampler.plan, sampler.model.population, draws)._replace(anchor=anchor)
    if sampler.layers:
        # On the way to the means, a free sd would take every chain to the same mode.
        sampler.adopt(released(plan, ~sampler.scales))
        _window(sampler, window, 0.3)
    sampler.adopt(released(plan, np.ones_like(sampler.scales)))
    settle(sampler, window, budget)
