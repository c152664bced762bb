"""A Gaussian population on the link scale, which a few atypical people may stand apart from."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from urnbox.models.links import IDENTITY, LOGIT
from urnbox.models.parameters import Parameter
from urnbox.models.populations.atypical import ATYPICAL_SHARE, wide_prior
from urnbox.models.populations.normals import Normals
from urnbox.models.populations.population import Independent, Population, PriorChoice, Variables
from urnbox.models.populations.priors import Prior


def correlation_root(shifted: Any, size: int, ops: Any = np) -> Any:
    """Build a correlation matrix's Cholesky factor from its partial correlations, shifted to (0, 1)."""
    rows, columns = np.tril_indices(size, -1)
    place = np.zeros((rows.size, size, size))
    place[np.arange(rows.size), rows, columns] = 1
    partial = ops.tensordot(2 * shifted - 1, place, 1)
    log_remaining = ops.log1p(-(partial**2)) / 2
    return (partial + np.eye(size)) * ops.exp(ops.cumsum(log_remaining, axis=-1) - log_remaining)


def partial_correlations(correlations: np.ndarray) -> np.ndarray:
    """Undo ``correlation_root`` for one matrix, and give the result on the link scale."""
    root = np.linalg.cholesky(correlations)
    below = np.tril_indices(len(root), -1)
    remaining = 1 - np.cumsum(root**2, axis=1) + root**2
    return 2 * np.arctanh(root[below] / np.sqrt(remaining[below]))


class Gaussian(Population):
    """Typical people's effects are jointly Gaussian. Those of the others follow ``atypical``.

    The means and the log sds are linear in the first hyperparameters. Any further ones are the partial
    correlations. The class is a person's own, so it covers all of her effects.

    Attributes
    ----------
    weights, scale_weights
        hyperparameter × effect × participant: what each adds to the effect's mean, and to its log sd.
    atypical
        Each effect's fixed distribution in the atypical class. It is empty if there is no such class.
    """

    weights: np.ndarray
    scale_weights: np.ndarray
    atypical: tuple[Prior, ...] = ()

    def _add_atypical_class(self, priors: PriorChoice) -> None:
        distributions = []
        for effect in self.effects:
            name = f"atypical_{effect.parameter.link_name}"
            prior = priors.pick({name: IDENTITY}, name, wide_prior(effect.parameter))
            slope = Prior.parse(f"Normal(0, {prior.centre_and_spread[1]:.2g})")
            distributions.append(slope if effect.is_slope else prior)
        self.atypical = tuple(distributions)

    @property
    def is_correlated(self) -> bool:
        return len(self.hyperparameters) > len(self.weights)

    @property
    def is_joint(self) -> bool:
        return bool(self.atypical)

    def moments(self, hyperparameters: np.ndarray, participants: Any) -> tuple[np.ndarray, np.ndarray]:
        """Give the means and the sds of typical people, each as draw × effect × participant."""
        linear = hyperparameters[:, : len(self.weights)]
        mean = np.tensordot(linear, self.weights[:, :, participants], 1)
        return mean, np.exp(np.tensordot(linear, self.scale_weights[:, :, participants], 1))

    def correlation_root(self, hyperparameters: np.ndarray) -> np.ndarray:
        """Give the Cholesky factor of the correlations, as draw × effect × effect."""
        size = len(self.effects)
        if not self.is_correlated:
            return np.broadcast_to(np.eye(size), (len(hyperparameters), size, size))
        return correlation_root(LOGIT.constrain(hyperparameters[:, len(self.weights) :]), size)

    def covariance_root(self, hyperparameters: np.ndarray) -> np.ndarray:
        """Give the Cholesky factor of the covariance, with the groups' variances pooled."""
        by_person = self.scale_weights.reshape(-1, self.n_participants)
        _, first, count = np.unique(by_person, axis=1, return_index=True, return_counts=True)
        variance = np.square(self.moments(hyperparameters, first)[1]) @ count / count.sum()
        return np.sqrt(variance)[..., None] * self.correlation_root(hyperparameters)

    def draw_typical(
        self, hyperparameters: np.ndarray, participants: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        mean, sd = self.moments(hyperparameters, participants)
        return mean + sd * (self.correlation_root(hyperparameters) @ rng.standard_normal(mean.shape))

    def draw(
        self, hyperparameters: np.ndarray, participants: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        return self.scatter_some(self.draw_typical(hyperparameters, participants, rng), rng)

    def scatter_some(self, typical: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Move people into the atypical class by its share, in place. The effects are on the second axis."""
        if self.atypical:
            is_atypical = rng.random(typical[:, 0].shape) < ATYPICAL_SHARE
            for d, distribution in enumerate(self.atypical):
                typical[:, d][is_atypical] = distribution.draw(rng, is_atypical.sum())
        return typical

    def typical(self, hyperparameters: np.ndarray, participants: Any) -> Normals:
        mean, sd = (part.transpose(2, 0, 1) for part in self.moments(hyperparameters, participants))
        return Normals(
            mean[..., None], np.linalg.inv(self.correlation_root(hyperparameters)) / sd[:, :, None]
        )

    def _log_typical(
        self, hyperparameters: np.ndarray, random_effects: np.ndarray, participants: Any
    ) -> np.ndarray:
        if random_effects.ndim == 4:
            return self.typical(hyperparameters, participants).log_density(random_effects[0])
        mean, sd = self.moments(hyperparameters, participants)
        root = self.correlation_root(hyperparameters)
        white = np.linalg.inv(root) @ ((random_effects - mean) / sd)
        scales = sd * root.diagonal(axis1=1, axis2=2)[..., None] * math.sqrt(2 * math.pi)
        return -(np.square(white) / 2 + np.log(scales)).sum(axis=1)

    def log_atypical(self, by_effect: Any) -> Any:
        """Give the atypical class's share times its density, as a log. It takes arrays or tensors."""
        return math.log(ATYPICAL_SHARE) + sum(p.at(x) for p, x in zip(self.atypical, by_effect, strict=True))

    def log_density(
        self, hyperparameters: np.ndarray, random_effects: np.ndarray, participants: Any = slice(None)
    ) -> np.ndarray:
        typical = self._log_typical(hyperparameters, random_effects, participants)
        if not self.atypical:
            return typical
        typical += math.log1p(-ATYPICAL_SHARE)
        atypical = self.log_atypical(random_effects.swapaxes(0, 1)).astype(typical.dtype)
        # This is np.logaddexp, in functions that use vector instructions.
        return np.maximum(typical, atypical) + np.log(1 + np.exp(-abs(typical - atypical)))

    def p_atypical(
        self, hyperparameters: np.ndarray, random_effects: np.ndarray, participants: Any = slice(None)
    ) -> np.ndarray:
        if not self.atypical:
            return super().p_atypical(hyperparameters, random_effects, participants)
        both = self.log_density(hyperparameters, random_effects, participants)
        return np.exp(self.log_atypical(random_effects.swapaxes(0, 1)) - both).clip(max=1)


class WithoutPredictors(Gaussian):
    """Each parameter has one mean and one sd, and they are not correlated."""

    def __init__(
        self, parameters: tuple[Parameter, ...], n_participants: int, priors: PriorChoice, robust: bool
    ) -> None:
        self._each = each = Independent(parameters, n_participants, True, priors)
        self.hyperparameters, self.effects, self.meanings = each.hyperparameters, each.effects, each.meanings
        self.coords = {"effect": [p.link_name for p in parameters]}
        self.resize(n_participants)
        if robust:
            self._add_atypical_class(priors)

    def resize(self, n_participants: int) -> None:
        super().resize(n_participants)
        # Each parameter's mean is followed by its sd.
        everyone = np.eye(len(self.effects))[:, :, None] * np.ones(n_participants)
        self.weights, self.scale_weights = np.zeros((2, len(self.hyperparameters), *everyone.shape[1:]))
        self.weights[::2] = self.scale_weights[1::2] = everyone

    def derived(self, hyperparameters: Mapping[str, Any]) -> Variables:
        return self._each.derived(hyperparameters)


def hierarchical(
    parameters: tuple[Parameter, ...], n_participants: int, priors: PriorChoice, robust: bool
) -> Population:
    """Give the population of a model without formulas. A rule that has families of its own keeps them."""
    if any(p.family for p in parameters):
        return Independent(parameters, n_participants, True, priors)
    return WithoutPredictors(parameters, n_participants, priors, robust)
