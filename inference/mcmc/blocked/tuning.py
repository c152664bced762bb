"""Warm the chains up, and learn from their draws. What is learnt is pooled over chains."""

import math

import numpy as np

from urnbox.inference.kernels.lanes import LANES
from urnbox.inference.mcmc.blocked import proposals
from urnbox.inference.mcmc.blocked.dynamics import first_dynamics, fit_dynamics
from urnbox.inference.mcmc.blocked.hamiltonian import hamiltonian_move
from urnbox.inference.mcmc.blocked.modes import lie_apart, log_masses
from urnbox.inference.mcmc.blocked.nodes import move_over_nodes
from urnbox.inference.mcmc.blocked.sampler import CHAINS, BlockedSampler, Tuning
from urnbox.inference.mcmc.blocked.state import Draws
from urnbox.inference.mcmc.diagnostics import diagnose
from urnbox.inference.posterior.quantities import flat, spaced
from urnbox.models.errors import UrnboxError

_WIDE, _NARROW = 0.99, 0.25  # The quantiles of their priors at which the sds start.
_SHORT_WINDOW, _MOST_KEPT = 20, 150  # In sweeps, and in draws of one chain.
_ENOUGH_TO_TUNE = 30  # Effective draws in one window.
WEIGHING_WINDOW = 160  # The sweeps that a chain needs for the mass of its mode to be estimated.
_NEGLIGIBLE = 3.5  # In log mass: 3% of the main mode.
_LONG_WINDOW = 100  # The sweeps after which chains that lie apart are not merely slow.
_SLOWEST_SHARE = 1 / 16  # Of the participants, rounded up to whole lanes.
_WORK_FOR_SLOWEST = 1  # At most, as a multiple of the rest of a sweep.
_MOST_FOR_GUIDES = 150  # Draws, for each effect of a participant.


def _window(sampler: BlockedSampler, sweeps: int) -> Draws:
    """Run with adapting steps, and give the draws after the first few."""
    thin = -(-sweeps // _MOST_KEPT)
    draws = sampler.run(max(sweeps // thin, 6), thin, gain=min(0.4, 2 / sweeps**0.5))
    return Draws._make(part[:, part.shape[1] // 5 :] for part in draws)


def learn(sampler: BlockedSampler, draws: Draws) -> Tuning:
    """Fit the proposals to some draws."""
    tuning, population, total = sampler.tuning, sampler.model.population, len(flat(draws.random_effects))
    rows = spaced(total, min(total, _MOST_FOR_GUIDES * sampler.effects))
    hyperparameters, effects = flat(draws.hyperparameters), flat(draws.random_effects)[rows]
    x = np.ascontiguousarray(effects.T)
    tuning = tuning._replace(guides=(proposals.fit_gaussians(x), *tuning.guides[1:]))
    if not population.hyperparameters:
        return tuning
    typical = 1 - population.p_atypical(hyperparameters[rows], effects)
    slopes = np.ascontiguousarray(sampler.slopes(effects).T)
    has_trajectories = hamiltonian_move in sampler.usual_moves
    tuning = tuning._replace(quadratic=proposals.fit_quadratics(x, slopes, typical.T, stiff=has_trajectories))
    if not tuning.population_moves:
        return tuning
    if has_trajectories:
        dynamics = fit_dynamics(tuning.dynamics.sds, hyperparameters, flat(draws.gradient), sampler.people)
        return tuning._replace(dynamics=dynamics)
    straightening, straight = proposals.straighten(hyperparameters)
    guides = proposals.fit_whole_and_parts(straight.T[None], 3)
    return tuning._replace(straightening=straightening, of_hyperparameters=guides)


def _ess(draws: np.ndarray) -> np.ndarray:
    """Give the lower of the bulk and tail ESS, from draws by chain."""
    _, bulk, tail = diagnose(draws.reshape(*draws.shape[:2], -1))
    return np.minimum(bulk, tail).reshape(draws.shape[2:])


def _favour_the_slowest(sampler: BlockedSampler, tuning: Tuning, lags: np.ndarray) -> Tuning:
    """Give further turns to those who have ever lagged most, as people with a second mode or a ridge do.

    They are so few that many turns cost little. ``lags`` is as in ``Tuning``, for the last window.
    """
    lags, count = np.maximum(tuning.lags, lags), LANES * math.ceil(_SLOWEST_SHARE * sampler.people / LANES)
    affordable = _WORK_FOR_SLOWEST * sampler.likelihoods / sampler.kinds_of_move * sampler.people / count
    turns = int(np.clip(2 * tuning.turns * (lags.max() - 1), 0, affordable))
    slowest = np.sort(np.argsort(-lags)[: count if turns > 0 and sampler.people >= 2 * count else 0])
    return tuning._replace(slowest=slowest, further_turns=turns, lags=lags)


def _retune(sampler: BlockedSampler, draws: Draws, sweeps: int) -> bool:
    """Learn from the last ``sweeps``, and tell whether those were enough. People who lag get more turns."""
    population = _ess(draws.hyperparameters).min(initial=np.inf)
    people = _ess(draws.random_effects).min(axis=0)
    tuning = _favour_the_slowest(sampler, learn(sampler, draws), min(population, np.median(people)) / people)
    others = np.delete(people, tuning.slowest).min()
    sampler.adopt(tuning)
    sampler.sweeps_per_draw = CHAINS * sweeps / min(population, others)
    return min(population, others) >= _ENOUGH_TO_TUNE


def _usual_turns(sampler: BlockedSampler) -> int:
    """A move changes about one effect of a participant, or is rarely accepted if she has many."""
    return math.isqrt(sampler.effects)


def _leave_minor_modes(sampler: BlockedSampler, draws: Draws) -> Draws:
    """Restart, from the best one, the chains that are stuck where there is next to no mass."""
    masses = log_masses(sampler.model, draws, sampler.rngs)
    source = np.where(masses > masses.max() - _NEGLIGIBLE, np.arange(CHAINS), masses.argmax())
    sampler.restarts += int(np.sum(source != np.arange(CHAINS)))
    draws = Draws._make(part[source] for part in draws)
    sampler.start(draws.hyperparameters[:, -1], draws.random_effects[:, -1])
    return draws


def _join_modes(sampler: BlockedSampler, draws: Draws, trial: int) -> None:
    """Try the move over nodes too, with a guide around each chain. It jumps where no trajectory can go.

    It is dear, so it stays only if the chains meet within so many sweeps.
    """
    before, (straightening, straight) = sampler.tuning, proposals.straighten(flat(draws.hyperparameters))
    joined = before._replace(
        population_moves=tuple(dict.fromkeys([move_over_nodes, *sampler.usual_moves])),
        straightening=straightening,
        of_hyperparameters=[proposals.fit_gaussians(own.T[None]) for own in np.split(straight, CHAINS)],
    )
    sampler.adopt(joined)
    if lie_apart(sampler.run(trial).hyperparameters):
        sampler.adopt(before)


def review(sampler: BlockedSampler, draws: Draws, sweeps: int) -> bool:
    """Leave minor modes, join the others, and tune anew, by the last ``sweeps``. Tell if they were enough."""
    if sweeps > _LONG_WINDOW and lie_apart(draws.hyperparameters):
        draws = _leave_minor_modes(sampler, draws)
        if sweeps > 2 * _LONG_WINDOW and lie_apart(draws.hyperparameters):
            _join_modes(sampler, draws, min(sweeps // 4, _MOST_KEPT))
    enough = _retune(sampler, draws, sweeps)
    # A step shrinks faster than it grows, and these proposals are better.
    sampler.steps[:] = sampler.steps.max()
    sampler.run(1, min(sweeps // 4, _LONG_WINDOW) + 1, gain=0.1)  # Fits the step sizes to the new proposals.
    sampler.steps[:] = np.median(sampler.steps)  # A chain that was in a tight corner must not crawl.
    return enough


def settle(sampler: BlockedSampler, window: int, budget: int) -> None:
    """Tune in doubling windows until one holds enough independent draws, or the budget ends.

    They start short again once there is a new move.
    """
    while True:
        moves = sampler.tuning.population_moves
        if review(sampler, _window(sampler, window), window * 4 // 5):
            return
        window = 2 * window if moves == sampler.tuning.population_moves else _LONG_WINDOW
        if sampler.sweeps + window > budget:
            return


def _prior_quantiles(sampler: BlockedSampler, of_sds: float) -> np.ndarray:
    hyperparameters = sampler.model.population.hyperparameters
    return np.array([h.prior.quantile(of_sds if h.link.name == "log" else 0.5) for h in hyperparameters])


def _first_tuning(sampler: BlockedSampler, wide: np.ndarray, drawn: np.ndarray) -> Tuning:
    """Propose from the wide population, whose hyperparameters and draws are given."""
    hyperparameters, effects, people = sampler.model.population.hyperparameters, *drawn.shape[1:]
    spreads = np.array([h.prior.centre_and_spread[1] for h in hyperparameters])
    sds = np.flatnonzero([h.link.name == "log" for h in hyperparameters])
    return Tuning(
        turns=_usual_turns(sampler) ** 2,
        slowest=np.arange(0),
        further_turns=0,
        lags=np.zeros(people),
        population_moves=(),
        guides=(proposals.fit_gaussians(drawn.T),) * 3,
        quadratic=np.zeros((effects, effects + 1, people)),
        dynamics=first_dynamics(sds, spreads, people),
        straightening=np.array([wide, 100 * spreads]),
        of_hyperparameters=[proposals.Gaussians(np.zeros((1, wide.size, 1)), 100 * np.eye(wide.size)[None])],
    )


def _explore_people(sampler: BlockedSampler, window: int) -> Draws:
    """Sample the random effects under a fixed, wide population, which shows where her own data point.

    If there is an atypical class, it is that population.
    """
    population, target = sampler.model.population, sampler.target
    wide = np.tile(_prior_quantiles(sampler, _WIDE), (_MOST_KEPT, 1))
    drawn = population.draw(wide, np.arange(sampler.people), sampler.rngs[0])
    sampler.start(wide[:CHAINS], drawn[:CHAINS])
    sampler.adopt(_first_tuning(sampler, wide[0], drawn))
    if target.density.family_share:
        sampler.target = target._replace(density=target.density._replace(family_share=1.0))
    for length in window, window, 3 * window, 6 * window:
        draws = _window(sampler, length)
        if not all(np.isfinite(point.log_likelihood).all() for point in sampler.points):
            raise UrnboxError(
                f"{sampler.model.name} has no finite density at values drawn from its priors. Check that the "
                "priors are not extreme, and that the rule gives a finite logit for every action."
            )
        tuning = learn(sampler, draws)
        own, _, prior = tuning.guides
        sampler.adopt(tuning._replace(guides=(own, own, prior)))
    sampler.target = target
    sampler.adopt(sampler.tuning)
    return draws


def _release_population(sampler: BlockedSampler, draws: Draws, window: int) -> None:
    """Start two chains from a wide population and two from a narrow one, all around the median person."""
    population = sampler.model.population
    starts = np.array([_prior_quantiles(sampler, share) for share in (_WIDE, _WIDE, _NARROW, _NARROW)])
    medians = np.median(population.unconstrained(flat(draws.random_effects)), axis=(0, 2))
    for k, hyperparameter in enumerate(population.hyperparameters):
        if hyperparameter.mean_of:
            limits = hyperparameter.prior.quantile([0.001, 0.999])
            starts[:, k] = medians[sampler.model.rule.free.index(hyperparameter.mean_of)].clip(*limits)
    sampler.start(starts, draws.random_effects[:, -1])
    sampler.adopt(sampler.tuning._replace(turns=_usual_turns(sampler), population_moves=sampler.usual_moves))
    for _ in range(3):
        sampler.adopt(learn(sampler, _window(sampler, window)))


def warm_up(sampler: BlockedSampler, budget: int) -> None:
    """Sample the random effects alone, then the population too, and settle."""
    window = min(_SHORT_WINDOW, budget // 20)
    draws = _explore_people(sampler, max(window, 1))
    if draws.hyperparameters.size:
        _release_population(sampler, draws, max(window, 1))
    settle(sampler, max(4 * window, 1), budget)
