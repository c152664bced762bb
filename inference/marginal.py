"""One participant's probability under each draw of the population, with her effects integrated out.

All draws share one set of nodes, so her likelihood is computed once. The nodes come from the populations,
from her posterior, and from a Student t around it. Each is weighted by the mixture of the three, whose
posterior part depends on the very integrals sought; they are found by iterating (Shirts and Chodera 2008).
"""

import math

import numpy as np

from urnbox.inference.kernels.likelihood import TrialLikelihood
from urnbox.inference.kernels.population_density import compiled_density, log_densities
from urnbox.models.model import Model

_NODES, _TAILS = 500, 4.0
_TINY = 1e-300


class Marginal:
    """One participant's integrals. ``posterior`` is her draws from the whole fit, as draw × effect."""

    def __init__(
        self, model: Model, participant: int, rows: np.ndarray, count: np.ndarray, posterior: np.ndarray
    ) -> None:
        self.population, self.participant, self.count = model.population, participant, count
        self.likelihood = TrialLikelihood(model, rows)
        self.density = compiled_density(model.population, [participant])
        self.centre = posterior.mean(axis=0)
        self.root = np.linalg.cholesky(np.cov(posterior.T) + 1e-10 * np.eye(self.centre.size))

    def _log_student(self, nodes: np.ndarray) -> np.ndarray:
        size = self.centre.size
        distance = np.square((nodes - self.centre) @ np.linalg.inv(self.root).T).sum(axis=1)
        constant = (
            math.lgamma((_TAILS + size) / 2) - math.lgamma(_TAILS / 2) - size / 2 * math.log(_TAILS * math.pi)
        )
        return (
            constant - np.log(self.root.diagonal()).sum() - (_TAILS + size) / 2 * np.log1p(distance / _TAILS)
        )

    def integrate(
        self, hyperparameters: np.ndarray, paired: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        """Give log-probabilities as draw × (all her trials together, then each alone).

        ``paired`` has her effects in the first of these draws, those that come from the whole fit.
        """
        repeats, n_student = -(-_NODES // len(hyperparameters)), _NODES * max(1, self.centre.size // 2)
        drawn = self.population.draw(hyperparameters, np.full(repeats, self.participant), rng).swapaxes(1, 2)
        spread = np.sqrt(_TAILS / rng.chisquare(_TAILS, (n_student, 1)))
        student = self.centre + rng.standard_normal((n_student, self.centre.size)) @ self.root.T * spread
        nodes = np.concatenate([paired, drawn.reshape(-1, self.centre.size), student])
        cells = self.likelihood.cells
        unconstrained = self.population.unconstrained(nodes[:, :, None], cells, np.zeros_like(cells))
        # Far-out nodes can overflow a rule or a density. They carry no weight.
        by_node = np.fmax(self.likelihood(unconstrained), -1e200)
        joint = by_node @ self.count
        density = log_densities(
            self.density, np.ascontiguousarray(hyperparameters), np.ascontiguousarray(nodes.T)
        )
        log_student = self._log_student(nodes)
        top = np.fmax(np.fmax.reduce(density, axis=0), log_student)
        density -= top
        density = np.exp(np.fmax(density, -700, out=density), out=density)
        likelihood = np.exp(joint - joint.max())
        known = repeats * density.sum(axis=0) + n_student * np.exp(log_student - top)
        own, mixture = density[: len(paired)], known
        for _ in range(6):
            mixture = known + likelihood * (1 / (own @ (likelihood / mixture) + _TINY) @ own)
        alone = np.exp(by_node - by_node.max(axis=0))
        integrals = density @ (np.column_stack([likelihood, alone, np.ones(len(nodes))]) / mixture[:, None])
        # One trial's integrand is nearly the population itself, so its error cancels in this ratio.
        integrals[:, 1:-1] /= integrals[:, -1:] + _TINY
        return np.log(integrals[:, :-1] + _TINY) + np.append(joint.max(), by_node.max(axis=0))
