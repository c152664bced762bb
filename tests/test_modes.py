"""The masses of the population's modes, against quadrature, and what warm-up does with them."""

import numpy as np
import pytest
import slow_models
from scipy import special, stats
from test_moves import ONE_WEIGHT, STUDY

import urnbox
from urnbox.inference.mcmc.blocked import tuning
from urnbox.inference.mcmc.blocked.modes import log_masses
from urnbox.inference.mcmc.blocked.sampler import BlockedSampler
from urnbox.inference.mcmc.blocked.sweep import Draws

# Each chain's mu and sigma, and the spread of its draws. The second chain has too little mass because its
# density is low, and the last because it is narrow.
CHAINS = np.array([(1.2, 0.8, 0.3), (-1.5, 0.3, 0.3), (1.0, 1.2, 0.3), (1.2, 0.8, 0.02)])


def laplace(mu, sigma, spread):
    weight = np.linspace(-8, 14, 2201)
    prior, evidence = np.array([slow_models.urn_odds(row) for row in STUDY.to_dict("records")]).T
    logits = (2 * STUDY[["choice"]].to_numpy() - 1) * (prior[:, None] + np.outer(evidence, weight))
    people = special.log_expit(logits).reshape(5, 20, -1).sum(axis=1)
    marginal = special.logsumexp(people + stats.norm.logpdf(weight, mu, sigma), axis=1).sum()
    return marginal + stats.norm.logpdf(mu, 1, 1) + stats.halfnorm.logpdf(sigma) + np.log(sigma * spread**2)


@pytest.fixture
def stuck():
    """A sampler, and draws in which each chain stays at its own place."""
    rng, (mu, sigma, spread) = np.random.default_rng(0), CHAINS.T[..., None]
    sampler = BlockedSampler(urnbox.build(STUDY, "grether", **ONE_WEIGHT), rng, lambda _: None)
    sampler.chains = [sampler._chain(np.array([m, np.log(s)]), np.full((1, 5), m)) for m, s, _ in CHAINS]
    sampler.run(1, 200, 0.1)  # The first plan moves the participants alone.
    draws = sampler.run(400)
    noise = np.tile([[1, 1], [1, -1], [-1, 1], [-1, -1]], (100, 1))
    hyperparameters = np.stack([mu, np.log(sigma)], axis=2) + spread[..., None] * noise
    return sampler, Draws(hyperparameters, draws.random_effects)


def test_the_masses_equal_laplaces_approximation_by_quadrature(stuck):
    sampler, draws = stuck
    found, exact = log_masses(sampler.model, draws, sampler.rngs), np.array([laplace(*c) for c in CHAINS])
    np.testing.assert_allclose(found - found[0], exact - exact[0], atol=0.2)


def test_chains_in_minor_modes_restart_from_the_main_one(stuck):
    sampler, draws = stuck
    best = np.argmax([laplace(*chain) for chain in CHAINS])
    kept = tuning._leave_minor_modes(sampler, draws)
    assert sampler.restarts == 2
    assert [chain.now.hyperparameters[0] for chain in sampler.chains] == list(CHAINS[[0, best, 2, best], 0])
    np.testing.assert_array_equal(kept.hyperparameters, draws.hyperparameters[[0, best, 2, best]])
