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

from urnbox.inference.kernels.likelihood import TrialLikelihood
from urnbox.inference.scoring.psis import log_sum_exp
from urnbox.models.model import Model

type Values = Mapping[str, np.ndarray]
"""Draws by name, on the first axis."""

_TAILS = 4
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

    def weighted_nodes(
        self, draws: Values, like_her: Students, count: int, rng: np.random.Generator
    ) -> tuple[Terms, np.ndarray]:
        """Draw nodes, half of them ``like_her`` and half like f. Give their terms, and their log of f/q."""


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

    def __call__(self, draws: Values, nodes: np.ndarray) -> Terms:
        population, cells, (size, effects, count, _) = (
            self.model.population,
            self.likelihood.cells,
            nodes.shape,
        )
        if effects:
            single = nodes.astype(
                np.float32
            )  # This is the large array, and its errors are far below the sums'.
            x = nodes.swapaxes(1, 2).reshape(size * count, effects, -1)
            values = population.unconstrained(
                x, cells, np.searchsorted(self.who, population.participant_of_cell[cells])
            )
            others = np.fmax(population.log_density(draws["hyperparameters"], single, self.who), NO_WEIGHT)
        else:
            values, others = draws["random_effects"], np.zeros((size, 1, self.who.size))
        alone = np.fmax(self.likelihood(values), NO_WEIGHT).reshape(size, count, -1)
        return Terms(others, alone @ self.counts, alone)

    def weighted_nodes(
        self, draws: Values, like_her: Students, count: int, rng: np.random.Generator
    ) -> tuple[Terms, np.ndarray]:
        """All draws share their nodes, so each likelihood is computed once. Each population gives a few."""
        own = self.effects(draws)
        size, each = len(own), -(-count // 2 // len(own))
        drawn = self.model.population.draw(draws["hyperparameters"].repeat(each, axis=0), self.who, rng)
        nodes = np.concatenate([own, drawn]).swapaxes(0, 1)[None]
        nodes = np.concatenate([nodes, like_her.draw(1, count // 2, rng)], axis=2)
        terms = self(draws, nodes)
        from_populations = math.log(each) + log_sum_exp(terms.others, axis=0)
        log_q = np.logaddexp(math.log(count // 2) + like_her.log_density(nodes), from_populations)
        log_weights = terms.others - log_q.astype(terms.others.dtype)
        log_weights[:, :size][~np.eye(size, dtype=bool)] = (
            NO_WEIGHT  # Her own value counts in its draw alone.
        )
        return terms, log_weights


class Students:
    """A Student t for each participant, with the moments of some draws as draw × effect × participant."""

    def __init__(self, draws: np.ndarray) -> None:
        x = np.ascontiguousarray(draws.T)
        self.centre = x.mean(axis=2, keepdims=True)
        covariance = (x - self.centre) @ (x - self.centre).mT / x.shape[2]
        self.root = np.linalg.cholesky(covariance + 1e-10 * np.eye(x.shape[1]))

    @classmethod
    def pooled(cls, draws: np.ndarray, people: int) -> Students:
        """Give each of so many people the one that fits all of these draws."""
        one = cls(np.hstack(list(draws)).T[..., None])
        one.centre, one.root = one.centre.repeat(people, axis=0), one.root.repeat(people, axis=0)
        return one

    def draw(self, size: int, count: int, rng: np.random.Generator) -> np.ndarray:
        """Give ``size`` × effect × ``count`` × participant."""
        people, effects, _ = self.centre.shape
        spread = np.sqrt(_TAILS / rng.chisquare(_TAILS, (people, 1, size * count)))
        drawn = self.centre + self.root @ rng.standard_normal((people, effects, size * count)) * spread
        return drawn.reshape(people, effects, size, count).transpose(2, 1, 3, 0)

    def log_density(self, nodes: np.ndarray) -> np.ndarray:
        """Give draw × node × participant."""
        size, effects, count, people = nodes.shape
        x, power = nodes.transpose(3, 1, 0, 2).reshape(people, effects, size * count), (_TAILS + effects) / 2
        squares = np.square(np.linalg.inv(self.root) @ (x - self.centre)).sum(axis=1)
        constant = math.lgamma(power) - math.lgamma(_TAILS / 2) - effects / 2 * math.log(_TAILS * math.pi)
        constant -= np.log(self.root.diagonal(axis1=1, axis2=2)).sum(axis=1)
        return (constant - power * np.log1p(squares.T / _TAILS)).reshape(size, count, people)


def integrate(
    integrand: Integrand, draws: Values, like_her: Students, count: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Give log-probabilities by draw: of each participant's trials together, and of each kind of trial alone.

    ``count`` is about the number of nodes besides her own value.
    """
    own = integrand.effects(draws)[:, :, None]
    if not (own.shape[1] and count):
        terms = integrand(draws, own)
        return terms.together[:, 0], terms.alone[:, 0]
    terms, log_weights = integrand.weighted_nodes(draws, like_her, count, rng)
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
