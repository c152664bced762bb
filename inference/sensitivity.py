"""What power scaling needs of a posterior: the log prior and the log-likelihood of each draw."""

import numpy as np

from urnbox.models.model import Model
from urnbox.models.priors import Prior

_VALUES_AT_ONCE = 2_000_000


def _as_stated(prior: Prior, x: np.ndarray) -> np.ndarray:
    """Give a prior's log density on the scale on which it is stated, up to a constant."""
    jacobians = {"identity": 0.0, "log": x, "logit": -np.logaddexp(0, x) - np.logaddexp(0, -x)}
    return prior.log_density(x) - jacobians[prior.scale.name]


def log_prior(model: Model, shared: np.ndarray, x: np.ndarray) -> np.ndarray:
    """Sum the priors that a user chooses. A population that is learnt is not one of them."""
    population = model.population
    if population.shared:
        return np.sum([_as_stated(s.prior, shared[:, k]) for k, s in enumerate(population.shared)], axis=0)
    return np.sum(
        [_as_stated(e.distribution, x[:, d]) for d, e in enumerate(population.effects)], axis=(0, 2)
    )


def total_log_likelihood(model: Model, x: np.ndarray) -> np.ndarray:
    chunks = np.array_split(x, min(len(x), 1 + len(x) * len(model.table) // _VALUES_AT_ONCE))
    return np.concatenate([model.log_likelihood(chunk).sum(axis=1) for chunk in chunks])
