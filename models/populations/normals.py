"""A multivariate normal for each participant and each draw, at nodes that all draws share."""

import math
from typing import NamedTuple

import numpy as np


def products(x: np.ndarray) -> np.ndarray:
    """Give the terms of a quadratic in the second axis: 1, each element, and each product of two."""
    x = np.insert(x, 0, 1.0, axis=1)
    first, second = np.triu_indices(x.shape[1])
    return x[:, first] * x[:, second]


class Normals(NamedTuple):
    """Both arrays begin with participant × draw. Nodes are effect × node × participant."""

    mean: np.ndarray  # a column of effects
    whitening: np.ndarray  # triangular: it maps deviations from the mean to standard normal values

    def log_density(self, nodes: np.ndarray) -> np.ndarray:
        """Give draw × node × participant. It is linear in a node's ``products``, so one matrix product."""
        centre = self.mean.mean(axis=1)  # This keeps the products small.
        affine = np.concatenate([self.whitening @ (centre[:, None] - self.mean), self.whitening], axis=-1)
        first, second = np.triu_indices(affine.shape[-1])
        weights = (affine.mT @ affine)[..., first, second] * np.where(first == second, -0.5, -1.0)
        heights = self.whitening.diagonal(axis1=2, axis2=3) / math.sqrt(2 * math.pi)
        weights[..., 0] += np.log(heights).sum(axis=-1)
        return (weights @ products(nodes.transpose(2, 0, 1) - centre)).astype(nodes.dtype).transpose(1, 2, 0)

    def draw(self, each: int, rng: np.random.Generator) -> np.ndarray:
        """Give so many nodes from each draw's normal."""
        people, draws, effects, _ = self.mean.shape
        z = rng.standard_normal((people, draws, effects, each))
        drawn = self.mean + np.linalg.solve(self.whitening, z)
        return drawn.transpose(2, 1, 3, 0).reshape(effects, draws * each, people)

    def times(self, curvature: np.ndarray, slope: np.ndarray) -> Normals:
        """Multiply each participant's by exp(slope·x − x·curvature·x/2), as a likelihood would."""
        prior = self.whitening.mT @ self.whitening
        precision = prior + curvature[:, None]
        shift = np.linalg.solve(precision, slope[:, None] - curvature[:, None] @ self.mean)
        return Normals(self.mean + shift, np.linalg.cholesky(precision).mT)
