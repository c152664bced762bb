"""Each participant's probability under draws of everything else, with her own effects integrated out.

Let f(x) be the product of all other terms in her effects x, which for a built-in model is the population's
density. Her trials y then have the probability ∫ p(y | x) f(x) dx / ∫ f(x) dx. Both integrals are sums over
nodes, weighted by 1/q: her own value in that draw, and others from a proposal q. With her own value among
them, the ratio of the sums is exactly the density ratio between the posteriors with and without her trials,
each extended by the nodes (Andrieu, Doucet and Holenstein 2010). So more nodes only steady the estimate.
"""

import math
from collections.abc import Mapping
from typing import NamedTuple, Protocol

import numpy as np

from urnbox.inference.importance import Students, fit_log_likelihoods
from urnbox.inference.kernels.likelihood import TrialLikelihood
from urnbox.inference.posterior.quantities import spaced
from urnbox.inference.scoring.psis import log_sum_exp
from urnbox.models.model import Model
from urnbox.models.populations.gaussian import Gaussian
from urnbox.models.populations.normals import Normals

type Values = Mapping[str, np.ndarray]
"""Draws by name, on the first axis."""

_DRAWS_TO_LEARN = 100  # For each effect.
_WIDENING = 1.1
NO_WEIGHT = -1e30  # Far-out nodes can overflow a rule or a density.


class Terms(NamedTuple):
    """Log densities, as draw × node × participant or trial. What all draws share has a first axis of 1."""

    others: np.ndarray
    together: np.ndarray  # of all her trials
    alone: np.ndarray  # of each kind of trial


class Integrand(Protocol):
    """The terms of some participants.

    Attributes
    ----------
    rows, kind, owner
        Their trials, each trial's kind, and each kind's place among these participants.
    """

    rows: np.ndarray
    kind: np.ndarray
    owner: np.ndarray

    def effects(self, draws: Values) -> np.ndarray:
        """Give their own values, as draw × effect × participant."""

    def __call__(self, draws: Values, nodes: np.ndarray) -> Terms:
        """``nodes`` is draw × effect × node × participant."""

    def learn(self, draws: Values) -> None:
        """Fit the proposal q to the posterior's draws."""

    def weighted_nodes(self, draws: Values, count: int, rng: np.random.Generator) -> tuple[Terms, np.ndarray]:
        """Draw nodes, some like her posterior and some like f. Give their terms, and their log of f/q."""


def _single(values: np.ndarray) -> np.ndarray:
    """Keep the arrays of draw × node small. Their rounding errors are far below the errors of the sums."""
    return values.astype(np.float32)


class ModelIntegrand:
    """The participants of a built-in model at the rising positions ``who``."""

    def __init__(self, model: Model, who: np.ndarray) -> None:
        self.model, self.who, self.rows = model, who, np.flatnonzero(np.isin(model.participant, who))
        first, self.kind = model.distinct(self.rows, by_participant=True)
        self.owner = np.searchsorted(who, model.participant[self.rows[first]])
        self.likelihood = TrialLikelihood(model, self.rows[first])
        self.counts = np.eye(who.size)[self.owner] * np.bincount(self.kind)[:, None]

    def effects(self, draws: Values) -> np.ndarray:
        pooled = self.model.pooling == "pooled"  # Then nothing is her own.
        return (
            draws["random_effects"][:, :0, 0 * self.who] if pooled else draws["random_effects"][..., self.who]
        )

    def _by_trial(self, effects: np.ndarray) -> np.ndarray:
        """Give the log-likelihood of each kind of trial, at draw × effect × participant."""
        population, cells = self.model.population, self.likelihood.cells
        if self.model.pooling != "pooled":
            places = np.searchsorted(self.who, population.participant_of_cell[cells])
            effects = population.unconstrained(effects, cells, places)
        return np.fmax(self.likelihood(effects), NO_WEIGHT)

    def __call__(self, draws: Values, nodes: np.ndarray) -> Terms:
        size, effects, count, _ = nodes.shape
        if effects:
            alone = self._by_trial(nodes.swapaxes(1, 2).reshape(size * count, effects, -1))
            others = self.model.population.log_density(draws["hyperparameters"], _single(nodes), self.who)
        else:
            alone, others = self._by_trial(draws["random_effects"]), np.zeros((size, 1, self.who.size))
        alone = alone.reshape(size, count, -1)
        return Terms(np.fmax(others, NO_WEIGHT), alone @ self.counts, alone)

    def learn(self, draws: Values) -> None:
        population, own = self.model.population, self.effects(draws)
        self.like_her = Students(own)
        if isinstance(population, Gaussian):
            rows = spaced(len(own), min(len(own), _DRAWS_TO_LEARN * own.shape[1]))
            hyperparameters, own = draws["hyperparameters"][rows], own[rows]
            typical = 1 - population.p_atypical(hyperparameters, own, self.who)
            self.quadratics = fit_log_likelihoods(own, self._by_trial(own) @ self.counts, typical)

    def weighted_nodes(self, draws: Values, count: int, rng: np.random.Generator) -> tuple[Terms, np.ndarray]:
        """All draws share their nodes, so each likelihood is computed once.

        The proposal has many parts: her Student t, and each draw's population. A Gaussian population also
        gives her posterior under it, since with many effects that overlaps little from one draw to the next.
        """
        population, hyperparameters = self.model.population, draws["hyperparameters"]
        own, size, given = self.effects(draws), len(hyperparameters), []
        if isinstance(population, Gaussian):
            mean, whitening = population.typical(hyperparameters, self.who).times(*self.quadratics)
            given = [Normals(mean, whitening / _WIDENING)]
        each = math.ceil(count / size / (4 if given else 2))
        nodes = np.hstack(
            [
                own.swapaxes(0, 1),
                self.like_her.draw(1, each * size, rng)[0],
                population.draw(hyperparameters.repeat(each, axis=0), self.who, rng).swapaxes(0, 1),
                *(normals.draw(2 * each, rng) for normals in given),
            ]
        )
        terms = self(draws, nodes[None])
        parts = [(each * size, self.like_her.log_density(nodes[None])), (each, terms.others)]
        parts += [(2 * each, normals.log_density(_single(nodes))) for normals in given]
        return terms, _log_weights(terms.others, parts, rng)


def _log_weights(
    others: np.ndarray, parts: list[tuple[int, np.ndarray]], rng: np.random.Generator
) -> np.ndarray:
    """Give log f/q at nodes that begin with her own value in each draw.

    ``parts`` has, in the order of the nodes, how many came from each of some densities, and those densities
    as density × node × participant. Her own value counts in its draw alone. There it takes the place of a
    node from a density drawn by its chance of giving that value, which keeps the ratio of the sums exact.
    """
    size = len(others)
    log_q = np.logaddexp.reduce([math.log(count) + log_sum_exp(part, axis=0) for count, part in parts])
    log_weights = others - _single(log_q)
    log_weights[:, :size][~np.eye(size, dtype=bool)] = NO_WEIGHT
    counts = np.concatenate([np.full(len(part), count) for count, part in parts])
    at_own = np.concatenate([math.log(count) + part[:, :size] for count, part in parts])
    source = (at_own + rng.gumbel(size=at_own.shape)).argmax(axis=0)
    np.put_along_axis(log_weights, (size + counts.cumsum() - 1)[source][:, None], NO_WEIGHT, axis=1)
    return log_weights


def integrate(
    integrand: Integrand, draws: Values, count: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Give log-probabilities by draw: of each participant's trials together, and of each kind of trial alone.

    ``count`` is about the number of nodes besides her own value.
    """
    own = integrand.effects(draws)[:, :, None]
    if not (own.shape[1] and count):
        terms = integrand(draws, own)
        return terms.together[:, 0], terms.alone[:, 0]
    terms, log_weights = integrand.weighted_nodes(draws, count, rng)
    log_weights -= log_weights.max(axis=1, keepdims=True)
    weights = np.exp(log_weights)
    total, owner = np.log(weights.sum(axis=1), dtype=float), integrand.owner
    best, best_alone = terms.together.max(axis=1), terms.alone.max(axis=1)
    together = log_sum_exp(log_weights + (terms.together - best[:, None]).astype(weights.dtype), axis=1)
    alone = np.exp(terms.alone - best_alone[:, None]).astype(weights.dtype)
    by_trial = np.empty((len(weights), 1, owner.size))
    for i in range(weights.shape[2]):
        by_trial[..., owner == i] = np.ascontiguousarray(weights[:, None, :, i]) @ alone[..., owner == i]
    return together + best - total, np.log(by_trial[:, 0] + 1e-300) + best_alone - total[:, owner]
