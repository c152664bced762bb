"""Warm the chains up, and learn from their draws. What is learnt is pooled over chains."""

import numpy as np

from urnbox.inference.mcmc.blocked import proposals
from urnbox.inference.mcmc.blocked.modes import lie_apart, log_masses
from urnbox.inference.mcmc.blocked.sampler import CHAINS, BlockedSampler, Tuning
from urnbox.inference.mcmc.blocked.schedule import Schedule, first_schedule, for_a_funnel, with_turns
from urnbox.inference.mcmc.blocked.state import HAMILTONIAN_MOVES, OVER_NODES, Draws
from urnbox.inference.mcmc.diagnostics import diagnose
from urnbox.inference.posterior.quantities import flat, spaced
from urnbox.models.errors import UrnboxError
from urnbox.models.populations.gaussian import Gaussian

_WIDE, _NARROW = 0.99, 0.25  # The quantiles of their priors at which the sds start.
_SHORT_WINDOW, _MOST_KEPT = 20, 150  # In sweeps, and in draws of one chain.
_ENOUGH_TO_TUNE = 60  # Effective draws in one window.
WEIGHING_WINDOW = 160  # The sweeps that a chain needs for the mass of its mode to be estimated.
_NEGLIGIBLE = 3.5  # In log mass: 3% of the main mode.
_LONG_WINDOW, _SLOW = 100, 10  # Sweeps: to judge the mixing by, and for one effective draw in a funnel.
_UNSURE = {"identity": np.inf, "log": 0.4, "logit": 0.9}  # Posterior sds, by link, that mean a funnel.
_SLOWEST_SHARE = 0.01  # This quantile of the effects' ESS stands for that of the participants.
_MOST_FOR_GUIDES = 300  # Draws, for each effect of a participant.


def _window(sampler: BlockedSampler, sweeps: int) -> Draws:
    """Run with adapting steps, and give the draws after the first few."""
    thin = -(-sweeps // _MOST_KEPT)
    draws = sampler.run(max(sweeps // thin, 6), thin, gain=min(0.4, 2 / sweeps**0.5))
    return Draws._make(part[:, part.shape[1] // 5 :] for part in draws)


def learn(sampler: BlockedSampler, draws: Draws, settled: bool = True) -> Tuning:
    """Fit the proposals to some draws. The hyperparameters' skew counts once they have ``settled``."""
    tuning, total = sampler.tuning, len(flat(draws.random_effects))
    rows = spaced(total, min(total, _MOST_FOR_GUIDES * sampler.size.effects))
    hyperparameters, effects, log_likelihood, trace = (flat(part)[rows] for part in draws)
    typical = 1 - sampler.model.population.p_atypical(hyperparameters, effects)
    x = np.ascontiguousarray(effects.T)
    tuning = tuning._replace(
        guides=(*proposals.fit_core_and_tail(x), *tuning.guides[2:]),
        quadratic=proposals.fit_quadratics(x, log_likelihood.T, typical.T),
    )
    schedule, metric = tuning.schedule, tuning.metric.copy()
    if not (schedule.tries or any(schedule.moving)):
        return tuning
    shift, scale = proposals.fit_straightening(hyperparameters) if settled else tuning.straightening
    straight = np.arcsinh((flat(draws.hyperparameters) - shift) / scale)
    tuning = tuning._replace(of_hyperparameters=proposals.fit_whole_and_parts(straight.T[None], 3))
    # Until the participants have been carried, that move starts from the other's mass matrix.
    if schedule.tries:
        for move in HAMILTONIAN_MOVES:
            metric[move] = proposals.fit_metric(
                trace[:, move if schedule.carries else OVER_NODES], shift, scale
            )
    return tuning._replace(straightening=np.array([shift, scale]), metric=metric)


def _least_ess(draws: np.ndarray, share: float) -> float:
    """Give a low quantile of the bulk and tail ESS of some draws by chain."""
    _, bulk, tail = diagnose(draws.reshape(*draws.shape[:2], -1))
    return float(np.quantile(np.minimum(bulk, tail), share)) if bulk.size else np.inf


def _has_funnel(sampler: BlockedSampler, draws: Draws) -> bool:
    """Tell whether some sd may be near 0, or some correlation near 1 or −1."""
    limits = [_UNSURE[h.link.name] for h in sampler.model.population.hyperparameters]
    return bool((np.median(draws.hyperparameters.std(axis=1), axis=0) > limits).any())


def _retune(sampler: BlockedSampler, draws: Draws, sweeps: int) -> bool:
    """Learn proposals and a schedule from the last ``sweeps``. Tell whether those were enough."""
    tuning = learn(sampler, draws)
    population, people = (
        _least_ess(draws.hyperparameters, 0),
        _least_ess(draws.random_effects, _SLOWEST_SHARE),
    )
    schedule = (
        with_turns(tuning.schedule, population / people) if draws.hyperparameters.size else tuning.schedule
    )
    if _has_funnel(sampler, draws) or (sweeps > _LONG_WINDOW and CHAINS * sweeps / population > _SLOW):
        schedule = for_a_funnel(schedule, sampler.size, draws.hyperparameters.shape[2])
    sampler.adopt(tuning._replace(schedule=schedule))
    sampler.sweeps_per_draw = CHAINS * sweeps / min(population, people)
    return min(population, people) >= _ENOUGH_TO_TUNE and schedule[1:] == tuning.schedule[1:]


def _leave_minor_modes(sampler: BlockedSampler, draws: Draws) -> Draws:
    """Restart, from the best one, the chains that are stuck where there is next to no mass."""
    masses = log_masses(sampler.model, draws, sampler.rngs)
    source = np.where(masses > masses.max() - _NEGLIGIBLE, np.arange(CHAINS), masses.argmax())
    sampler.restarts += int(np.sum(source != np.arange(CHAINS)))
    draws = Draws._make(part[source] for part in draws)
    sampler.start(draws.hyperparameters[:, -1], draws.random_effects[:, -1])
    return draws


def review(sampler: BlockedSampler, draws: Draws, sweeps: int) -> bool:
    """Leave minor modes and tune anew, by the last ``sweeps``. Tell whether those were enough."""
    if sweeps > _LONG_WINDOW and lie_apart(draws.hyperparameters):
        draws = _leave_minor_modes(sampler, draws)
    enough = _retune(sampler, draws, sweeps)
    sampler.run(1, min(sweeps // 4, _LONG_WINDOW) + 1, gain=0.1)  # Fits the step sizes to the new proposals.
    sampler.steps[:] = np.median(sampler.steps, axis=0)  # A chain that was in a tight corner must not crawl.
    return enough


def settle(sampler: BlockedSampler, window: int, budget: int) -> None:
    """Tune in doubling windows until one holds enough independent draws, or the budget ends."""
    while (
        not review(sampler, _window(sampler, window), window * 4 // 5)
        and sampler.sweeps + 2 * window <= budget
    ):
        window *= 2


def _prior_quantiles(sampler: BlockedSampler, of_sds: float) -> np.ndarray:
    hyperparameters = sampler.model.population.hyperparameters
    return np.array([h.prior.quantile(of_sds if h.link.name == "log" else 0.5) for h in hyperparameters])


def _explore_people(sampler: BlockedSampler, window: int) -> Draws:
    """Sample the random effects under a fixed, wide population, which shows where her own data point."""
    population, (_, people, effects) = sampler.model.population, sampler.size
    wide = np.tile(_prior_quantiles(sampler, _WIDE), (_MOST_KEPT, 1))
    drawn = population.draw(wide, np.arange(people), sampler.rngs[0])
    sampler.start(wide[:CHAINS], drawn[:CHAINS])
    # The first trajectories are straight, and as long as if each participant gave one exact value.
    spreads = np.array([h.prior.centre_and_spread[1] for h in population.hyperparameters])
    straight = np.array([wide[0], 100 * spreads])
    metric = np.array([np.eye(spreads.size) / 100 / people**0.5] * len(HAMILTONIAN_MOVES))
    around = proposals.Gaussians(np.zeros((1, spreads.size, 1)), 100 * np.eye(spreads.size)[None])
    guide, flat_likelihood = proposals.fit_gaussians(drawn.T), np.zeros((effects, effects + 1, people))
    sampler.adopt(Tuning(Schedule(turns=1), (guide,) * 4, flat_likelihood, straight, metric, [around]))
    for _ in range(3):
        draws = _window(sampler, window)
        if not np.isfinite(draws.log_likelihood).all():
            raise UrnboxError(
                f"{sampler.model.name} has no finite density at values drawn from its priors. Check that the "
                "priors are not extreme, and that the rule gives a finite logit for every action."
            )
        tuning = learn(sampler, draws)
        sampler.adopt(
            tuning._replace(
                guides=(*tuning.guides[:2], proposals.fit_gaussians(flat(draws.random_effects).T), guide)
            )
        )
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
    schedule = first_schedule(sampler.size, isinstance(population, Gaussian))
    sampler.adopt(sampler.tuning._replace(schedule=schedule._replace(carries=0)))
    for _ in range(2):
        sampler.adopt(learn(sampler, _window(sampler, window), settled=False))
    sampler.adopt(sampler.tuning._replace(schedule=schedule))
    sampler.adopt(learn(sampler, _window(sampler, window), settled=False))


def warm_up(sampler: BlockedSampler, budget: int) -> None:
    """Sample the random effects alone, then the population too, and settle."""
    window = min(_SHORT_WINDOW, budget // 10)
    draws = _explore_people(sampler, max(window, 1))
    if draws.hyperparameters.size:
        _release_population(sampler, draws, max(window, 1))
    settle(sampler, max(4 * window, 1), budget)


def without(sampler: BlockedSampler, participant: int, rng: np.random.Generator) -> BlockedSampler:
    """Give a sampler that is blind to one participant's trials, warmed up from where this one stands."""
    blind, people = BlockedSampler(sampler.model.without(participant), rng), sampler.size.participants
    blind.steps[:] = sampler.steps
    hyperparameters, effects = zip(*(point[:2] for point in sampler.points), strict=True)
    blind.start(np.array(hyperparameters), np.array(effects)[..., :people])
    blind.adopt(sampler.tuning)
    for _ in range(2):
        blind.adopt(learn(blind, _window(blind, int(max(2 * _SHORT_WINDOW, 5 * sampler.sweeps_per_draw)))))
    blind.run(1, _SHORT_WINDOW, gain=0.1)
    blind.sweeps_per_draw = sampler.sweeps_per_draw
    return blind
