"""Approximations to each participant's posterior and likelihood, from which nodes are drawn."""

import math

import numpy as np

from urnbox.models.populations.normals import products

_TAILS = 4
_RIDGE = 1e-3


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


def fit_log_likelihoods(
    draws: np.ndarray, log_likelihood: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Fit each participant's by a concave quadratic, for ``Normals.times``.

    ``draws`` are draw × effect × participant, and the others draw × participant.
    """
    moments = Students(draws)
    whitening = np.linalg.inv(moments.root)
    terms = products(whitening @ (draws.T - moments.centre))
    weighted = terms * weights.T[:, None]
    heights = (log_likelihood - log_likelihood.mean(axis=0)).T[..., None]
    fitted = np.linalg.solve(weighted @ terms.mT + _RIDGE * np.eye(terms.shape[1]), weighted @ heights)
    form = np.zeros((len(terms), draws.shape[1] + 1, draws.shape[1] + 1))
    form[:, *np.triu_indices(form.shape[1])] = fitted[..., 0]
    values, vectors = np.linalg.eigh(-(form + form.mT)[:, 1:, 1:])
    curvature = whitening.mT @ (vectors * values.clip(0)[:, None]) @ vectors.mT @ whitening
    return curvature, whitening.mT @ form[:, 0, 1:, None] + curvature @ moments.centre
