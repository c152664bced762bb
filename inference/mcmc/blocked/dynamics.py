"""Fit the Hamiltonian move's coordinates, masses and duration to draws from warm-up."""

import numpy as np

from urnbox.inference.mcmc.blocked.state import Dynamics

_DURATIONS = 1.6, 4.5  # The shortest is a quarter of the way round a standard normal density.
_AT_FULL_PACE = 100  # People.
_PACE = 0.6  # Of z, beside the hyperparameters.
_STEEP = 100.0  # A squared slope by z. On average it is at most 1 an effect.
_MOST_WIDENING = 3
_LEAST_MASS = 1e-12
_UNCLIPPED = 0.7  # The share of gradients that count in full for the mass matrix.


def first_dynamics(sds: np.ndarray, spreads: np.ndarray, people: int) -> Dynamics:
    """Move the sds as logs, as far as if each participant gave one exact value. The people keep their z."""
    return Dynamics(
        sds, np.full(spreads.size, -10.0), np.diag(spreads) / people**0.5, _DURATIONS[0], 0.0, np.inf
    )


def _fit_metric(forces: np.ndarray) -> np.ndarray:
    """Give a root of an inverse mass matrix. The covariance of the forces is the mean curvature.

    The rare huge forces in a tight corner are clipped, and few draws leave the matrix nearer to its diagonal.
    """
    count, size = forces.shape
    shrinkage = min(1.0, size / count) ** 2
    mass = np.diag(np.median(np.square(forces), axis=0) + _LEAST_MASS)  # No huge force can touch a median.
    for _ in range(3):
        lengths = (forces * np.linalg.solve(mass, forces.T).T).sum(axis=1)
        weights = np.minimum(1, np.quantile(lengths, _UNCLIPPED) / (lengths + _LEAST_MASS))
        mass = (forces.T * weights) @ forces / count
        mass = (1 - shrinkage) * mass + np.diag(shrinkage * mass.diagonal() + _LEAST_MASS)
    return np.linalg.cholesky(np.linalg.inv(mass))


def _widened(metric: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """Speed up the directions in which the posterior is widest for its curvature, as beside a plateau.

    They get the geometric mean of the two scales, as in nutpie's adaptation.
    """
    whitened = np.linalg.solve(metric, (positions - positions.mean(axis=0)).T)
    variances, directions = np.linalg.eigh(whitened @ whitened.T / len(positions))
    ratios = variances / max(1, np.median(variances))
    root = metric @ directions * ratios.clip(1, _MOST_WIDENING**4) ** 0.25
    return np.linalg.cholesky(root @ root.T)


def fit_dynamics(sds: np.ndarray, hyperparameters: np.ndarray, gradient: np.ndarray, people: int) -> Dynamics:
    log_unit, positions, forces = (
        np.median(hyperparameters, axis=0),
        hyperparameters.copy(),
        np.nan_to_num(gradient),
    )
    positions[:, sds] = np.arcsinh(np.exp((hyperparameters - log_unit)[:, sds]))
    tanh = np.tanh(positions[:, sds])
    forces[:, sds] = (forces[:, sds] - 1) / tanh + tanh
    metric = _fit_metric(forces)
    # With poor guides the posterior is wider than the masses suggest, and takes longer to cross.
    duration = (positions.var(axis=0) / np.square(metric).sum(axis=1)).max().clip(*_DURATIONS)
    # The people's errors in the energy add up, so each moves slowly if she is one of many.
    pace = _PACE * min(1, _AT_FULL_PACE / people) ** 0.5
    return Dynamics(sds, log_unit, _widened(metric, positions), float(duration), pace, _STEEP)
