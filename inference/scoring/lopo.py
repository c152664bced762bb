"""Leave one participant out: how well is a new person predicted?

Her effects are integrated out under each draw of the rest. Weighting the draws by the reciprocal of that
integral takes her back out of the posterior. Where a few draws get most of the weight, the model is
refitted without her.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence

import numpy as np

from urnbox.inference.marginal import Integrand, ModelIntegrand, Values, integrate
from urnbox.inference.mcmc.blocked.state import Draws
from urnbox.inference.mcmc.diagnostics import diagnose
from urnbox.inference.mcmc.refits import ever_longer_refits
from urnbox.inference.mcmc.samplers import kernels_serve
from urnbox.inference.mcmc.sampling import Posterior, warmed_up
from urnbox.inference.parallel import Tick, no_tick, stream, thread_map
from urnbox.inference.posterior.quantities import flat, spaced
from urnbox.inference.scoring.psis import good_k, log_sum_exp, smooth
from urnbox.models.errors import UrnboxError
from urnbox.models.model import Model

_NEGLIGIBLE_WEIGHT = 8  # Times the mean weight.
_LEAST_OVERLAP, _REFIT_R_HAT = 0.003, 1.1  # Of a refit that can be relied on.
_REFIT_MCSE = 0.15  # About that of a reweighted score whose Pareto k is at the limit.
_REFIT_SHARE = 1 / 25  # A refit's first draws in each chain, as a share of the whole fit's target ESS.
_WARM_UP = 2000  # The budget of sweeps for tuning a sampler, if the fit no longer has its own.
_BATCHES = 8
"""Half chains. Each has nodes of its own, so their spread measures the whole Monte Carlo error."""
_VALUES_AT_ONCE = 400_000
_SECOND_LOOK = 4  # Times the draws, for those whose first estimate was unreliable.


def _length(draws: Values) -> int:
    return len(next(iter(draws.values())))


def batches(draws: Values, size: int) -> list[Values]:
    """Thin draws by chain evenly to batches of at most ``size``."""
    total = len(flat(next(iter(draws.values()))))
    rows = spaced(total, _BATCHES * min(size, total // _BATCHES)).reshape(_BATCHES, -1)
    return [{name: flat(values)[own] for name, values in draws.items()} for own in rows]


class Estimate:
    """One participant's scores: ``elpd`` for all her trials together, and ``by_trial`` for each alone.

    They come from log-probabilities, as batch × draw × (together, then each kind of trial). ``rows`` are her
    trials, and ``kind`` gives each one's kind.
    """

    def __init__(self, rows: np.ndarray, kind: np.ndarray, log_probabilities: np.ndarray) -> None:
        self.rows, self.kind, self.log_probabilities = rows, kind, log_probabilities
        self.refitted = self.reliable = False

    @property
    def mcse(self) -> float:
        return float(np.linalg.norm(self.errors))

    def _estimate(self, log_weights: np.ndarray) -> None:
        by_batch = log_sum_exp(self.log_probabilities + log_weights[..., None], axis=1)
        scores, weight = log_sum_exp(by_batch, axis=0), np.exp(log_sum_exp(log_weights))
        self.elpd, self.by_trial = scores[0], scores[1:][self.kind]
        # The delta method, for a ratio of two sums over batches.
        self.errors = (np.exp(by_batch[:, 0] - scores[0]) - weight) * np.sqrt(_BATCHES / (_BATCHES - 1))

    def weigh(self, log_weights: np.ndarray, k: float) -> None:
        """Estimate from the whole fit alone, given its draws' smoothed weights and their Pareto k."""
        self._estimate(log_weights.reshape(_BATCHES, -1))
        # k ignores scale: it can be high although no draw counts for much.
        ratios = -self.log_probabilities[..., 0].ravel()
        negligible = ratios.max() - log_sum_exp(ratios) < np.log(_NEGLIGIBLE_WEIGHT / ratios.size)
        self.k, self.reliable = k, bool(k <= good_k(ratios.size) or negligible)

    def bridge(self, refitted: int, k: float) -> None:
        """Estimate by bridge sampling (Meng and Wong 1996). Each batch ends in so many draws of a refit."""
        from scipy.optimize import brentq

        joint = self.log_probabilities[..., 0]
        share = 1 - refitted / joint.shape[1]
        # Less the score, these are the log-odds that a draw is the whole fit's. Their mean chance is known.
        odds = joint + math.log(share / (1 - share))

        def chances(elpd: float) -> np.ndarray:
            return (1 + np.tanh((odds - elpd) / 2)) / 2

        estimate = brentq(lambda elpd: chances(elpd).mean() - share, joint.min() - 1, joint.max() + 1)
        log_weights = -np.logaddexp(0, odds - estimate)
        self._estimate(log_weights - log_sum_exp(log_weights.ravel()))
        # The weights depend on the estimate, so its error grows as the two posteriors' overlap shrinks.
        overlap = 1 - chances(estimate).var() / (share * (1 - share))
        self.errors /= max(overlap, 1e-12)
        r_hat = diagnose(joint[:, -refitted:].reshape(_BATCHES // 2, -1, 1)).r_hat[0]
        self.k, self.refitted = k, True
        self.reliable = bool(r_hat <= _REFIT_R_HAT and overlap > _LEAST_OVERLAP)


class Lopo(ABC):
    """The scores of one fit. A subclass says how to evaluate its model, and how to refit it.

    Attributes
    ----------
    draws, participant
        The fit's draws by chain, and each trial's participant.
    batch_size, nodes
        The draws in a batch, and the nodes that each has besides her own value.
    at_once
        How many participants are integrated together.
    """

    draws: Values
    participant: np.ndarray
    batch_size: int
    nodes: int
    at_once: int

    @abstractmethod
    def integrand(self, who: np.ndarray) -> Integrand:
        """Give the terms of the participants at these rising positions."""

    @abstractmethod
    def refits(self, who: int, rng: np.random.Generator) -> Iterator[Values]:
        """Give draws by chain without one participant's trials, and on request those of longer runs."""

    def _integrate(
        self, who: np.ndarray, in_batches: Sequence[Values], rng: np.random.Generator
    ) -> list[Estimate]:
        integrand = self.integrand(who)
        integrand.learn({name: flat(values) for name, values in self.draws.items()})
        size = _length(in_batches[0])
        together = np.empty((_BATCHES, size, who.size))
        alone = np.empty((_BATCHES, size, integrand.owner.size))
        parts = math.ceil(size / self.batch_size)  # Too many draws would share the nodes too thinly.
        for b, first in np.ndindex(_BATCHES, parts):
            part = {name: values[first::parts] for name, values in in_batches[b].items()}
            together[b, first::parts], alone[b, first::parts] = integrate(integrand, part, self.nodes, rng)
        people = []
        for i in range(who.size):
            hers = integrand.owner[integrand.kind] == i
            columns, kind = np.unique(integrand.kind[hers], return_inverse=True)
            people.append(
                Estimate(integrand.rows[hers], kind, np.dstack([together[..., i], alone[..., columns]]))
            )
        return people

    def _weighed(self, who: np.ndarray, size: int, seed: int, tick: Tick) -> dict[int, Estimate]:
        def weigh(some: np.ndarray) -> list[Estimate]:
            people = self._integrate(some, batches(self.draws, size), stream(seed, "lopo", some[0], size))
            ratios = np.array([-person.log_probabilities[..., 0].ravel() for person in people])
            for person, log_weights, k in zip(people, *smooth(ratios), strict=True):
                person.weigh(log_weights, k)
            return people

        groups = [who[start : start + self.at_once] for start in range(0, who.size, self.at_once)]
        people = [person for group in thread_map(weigh, groups, tick) for person in group]
        return dict(zip(who.tolist(), people, strict=True))

    def refitted(self, who: int, k: float, rng: np.random.Generator) -> Estimate:
        """Refit until her score is precise. Both fits' draws share batches, and so their nodes."""
        for draws in self.refits(who, rng):
            without = batches(draws, _SECOND_LOOK * self.batch_size)
            size = _length(without[0])
            whole = batches(self.draws, max(self.batch_size, size))
            both = [
                {name: np.concatenate([first[name], second[name]]) for name in first}
                for first, second in zip(whole, without, strict=True)
            ]
            (person,) = self._integrate(np.array([who]), both, rng)
            person.bridge(size, k)
            if person.reliable and person.mcse <= _REFIT_MCSE:
                break
        return person

    def scores(self, seed: int, tick: Tick = no_tick) -> dict[str, np.ndarray]:
        """Score the participants, in the order of their first trials, and each trial alone."""
        people = self._weighed(np.unique(self.participant), self.batch_size, seed, tick)
        doubtful = np.array([who for who, person in people.items() if not person.reliable], np.int64)
        people |= self._weighed(doubtful, _SECOND_LOOK * self.batch_size, seed, no_tick)
        failed = [who for who, person in people.items() if not person.reliable]
        for done, who in enumerate(failed):
            tick(done, len(failed))
            people[who] = self.refitted(who, people[who].k, stream(seed, "lopo refit", who))
        return _gather(
            [people[who] for who in dict.fromkeys(self.participant.tolist())], self.participant.size
        )


def _by_name(posterior: Posterior | Draws) -> Values:
    return {"hyperparameters": posterior.hyperparameters, "random_effects": posterior.random_effects}


class ModelLopo(Lopo):
    """That of a pooled or hierarchical model that the kernels serve."""

    def __init__(self, model: Model, posterior: Posterior) -> None:
        self.model, self.sampler = model, posterior.sampler
        self.draws, self.participant = _by_name(posterior), model.participant
        # One person moves the population less the more there are, so fewer draws and nodes will do.
        effort = max(1, posterior.min_ess / 2000) / len(model.participants)
        effects = len(model.population.effects)
        self.batch_size = 1000 if model.pooling == "pooled" else int(np.clip(2000 * effort, 25, 500))
        self.nodes = int(np.clip(15_000 * effort, 200, 600) * max(1, effects / 4))
        self.at_once = max(4, _VALUES_AT_ONCE // (self.batch_size * self.nodes))
        self.refit_draws = 2 * max(8, round(_REFIT_SHARE * posterior.min_ess / 2))

    def integrand(self, who: np.ndarray) -> Integrand:
        return ModelIntegrand(self.model, who)

    def refits(self, who: int, rng: np.random.Generator) -> Iterator[Values]:
        if not kernels_serve(self.model):
            raise UrnboxError(
                f"Only fit can score {self.model.name} under these priors. Choose more common families."
            )
        self.sampler = self.sampler or warmed_up(self.model, rng, _WARM_UP)
        return map(_by_name, ever_longer_refits(self.sampler, who, self.refit_draws, rng))


def _gather(people: Sequence[Estimate], trials: int) -> dict[str, np.ndarray]:
    """Lay everyone's estimates out as a fit's scores."""
    by_choice = np.empty(trials)
    for person in people:
        by_choice[person.rows] = person.by_trial
    fields = {
        "lopo": "elpd",
        "lopo_k": "k",
        "lopo_mcse": "mcse",
        "lopo_refitted": "refitted",
        "lopo_reliable": "reliable",
    }
    scores = {name: np.array([getattr(person, field) for person in people]) for name, field in fields.items()}
    # Everyone is scored on the same draws, so errors add up. These shares sum to the total's variance.
    errors = np.array([person.errors for person in people])
    return scores | {"lopo_by_choice": by_choice, "lopo_covariance": errors @ errors.sum(axis=0)}
