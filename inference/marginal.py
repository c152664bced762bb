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

_TAILS, _LIKE_HER = 4, 2 / 3
_NO_WEIGHT = -1e200  # Far-out nodes can overflow a rule or a density.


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
    has_population
        Whether f is a density, and her likelihood depends on x alone. Then all draws share their nodes.
    """

    rows: np.ndarray
    kind: np.ndarray
    owner: np.ndarray
    has_population: bool

    def effects(self, draws: Values) -> np.ndarray:
        """Give their own values, as draw × effect × participant."""

    def __call__(self, draws: Values, nodes: np.ndarray) -> Terms:
        """``nodes`` is draw × effect × node × participant."""


class ModelIntegrand:
    """The participants of a built-in model at the rising positions ``who``."""

    has_population = True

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
            x = nodes.swapaxes(1, 2).reshape(size * count, effects, -1)
            values = population.unconstrained(
                x, cells, np.searchsorted(self.who, population.participant_of_cell[cells])
            )
            others = np.fmax(population.log_density(draws["hyperparameters"], nodes, self.who), _NO_WEIGHT)
        else:
            values, others = draws["random_effects"], np.zeros((size, 1, self.who.size))
        alone = np.fmax(self.likelihood(values), _NO_WEIGHT).reshape(size, count, -1)
        return Terms(others, alone @ self.counts, alone)


class Proposal:
    """A mixture of two Student t's for each participant: one like her posterior, and one like everyone's.

    ``own`` and ``everyone`` are draws as draw × effect × participant.
    """

    def __init__(self, own: np.ndarray, everyone: np.ndarray) -> None:
        parts = [self._moments(own.T), self._moments(np.hstack(list(everyone))[None])]
        self.centre, self.root = (np.array(np.broadcast_arrays(*pair)) for pair in zip(*parts, strict=True))
        self.inverse = np.linalg.inv(self.root)

    @staticmethod
    def _moments(x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        centre = x.mean(axis=2, keepdims=True)
        covariance = (x - centre) @ (x - centre).swapaxes(1, 2) / x.shape[2]
        return centre, np.linalg.cholesky(covariance + 1e-10 * np.eye(x.shape[1]))

    def draw(self, size: int, count: int, rng: np.random.Generator) -> np.ndarray:
        """Give ``size`` × effect × ``count`` × participant."""
        people, effects = self.centre.shape[1:3]
        shape = people, 1, size * count
        noise = rng.standard_normal((people, effects, shape[2])) * np.sqrt(
            _TAILS / rng.chisquare(_TAILS, shape)
        )
        drawn = np.where(rng.random(shape) < _LIKE_HER, *(self.centre + self.root @ noise))
        return np.ascontiguousarray(drawn.reshape(people, effects, size, count).transpose(2, 1, 3, 0))

    def log_density(self, nodes: np.ndarray) -> np.ndarray:
        """Give draw × node × participant."""
        size, effects, count, people = nodes.shape
        z = self.inverse @ (nodes.transpose(3, 1, 0, 2).reshape(people, effects, size * count) - self.centre)
        power, shares = (_TAILS + effects) / 2, np.array([[_LIKE_HER], [1 - _LIKE_HER]])
        constant = math.lgamma(power) - math.lgamma(_TAILS / 2) - effects / 2 * math.log(_TAILS * math.pi)
        height = np.log(shares / self.root.diagonal(axis1=2, axis2=3).prod(axis=2)) + constant
        both = height[..., None] - power * np.log1p(np.einsum("cpdn,cpdn->cpn", z, z) / _TAILS)
        return log_sum_exp(both, axis=0).T.reshape(size, count, people)


def _log_sums(terms: Terms, log_q: np.ndarray, owner: np.ndarray) -> np.ndarray:
    """Sum over nodes. Give draw × (each participant's weights, her weighted likelihoods, each trial's)."""
    log_weights = terms.others - log_q
    top, highest = log_weights.max(axis=1, keepdims=True), terms.alone.max(axis=1, keepdims=True)
    weights, alone = np.exp(log_weights - top), np.exp(terms.alone - highest)
    by_trial = np.empty((len(weights), 1, owner.size))
    for i in range(weights.shape[2]):
        by_trial[..., owner == i] = weights[:, None, :, i] @ alone[..., owner == i]
    sums = np.log(weights.sum(axis=1)) + top[:, 0], log_sum_exp(log_weights + terms.together, axis=1)
    return np.hstack([*sums, (np.log(by_trial + 1e-300) + highest + top[..., owner])[:, 0]])


def integrate(
    integrand: Integrand, proposal: Proposal, draws: Values, count: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Give log-probabilities by draw: of each participant's trials together, and of each kind of trial alone.

    ``count`` is the number of nodes besides her own value.
    """
    own = integrand.effects(draws)[:, :, None]
    size, effects, _, people = own.shape
    if not (effects and count):
        terms = integrand(draws, own)
        return terms.together[:, 0], terms.alone[:, 0]
    fresh = proposal.draw(1 if integrand.has_population else size, count, rng)
    sums = [_log_sums(integrand(draws, x), proposal.log_density(x), integrand.owner) for x in (own, fresh)]
    weight, together, alone = np.split(np.logaddexp(*sums), [people, 2 * people], axis=1)
    # One trial's integrand is nearly f itself, so the error of its sum cancels in the ratio.
    return together - (math.log(count + 1) if integrand.has_population else weight), alone - weight[
        :, integrand.owner
    ]
