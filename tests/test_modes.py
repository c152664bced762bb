"""The masses of the population's modes, against quadrature, and what warm-up does with them."""

import numpy as np
import pytest
import slow_models
from scipy import special, stats
from small_studies import urn_study
from test_moves import ONE_WEIGHT, STUDY, means_and_errors, tuned

import urnbox
from urnbox.inference.mcmc.blocked import tuning
from urnbox.inference.mcmc.blocked.modes import log_masses
from urnbox.inference.mcmc.blocked.nodes import move_over_nodes
from urnbox.inference.mcmc.sampling import sample

# Each chain's mu and sigma, and the spread of its draws. The second chain has too little mass because its
# density is low, and the last because it is narrow.
CHAINS = np.array([(1.2, 0.8, 0.3), (-1.5, 0.3, 0.3), (1.0, 1.2, 0.3), (1.2, 0.8, 0.02)])
CORNERS = np.array([[1, 1], [1, -1], [-1, 1], [-1, -1]])


def log_posterior(mu, sigma):
    weight = np.linspace(-8, 14, 2201)
    prior, evidence = np.array([slow_models.urn_odds(row) for row in STUDY.to_dict("records")]).T
    logits = (2 * STUDY[["choice"]].to_numpy() - 1) * (prior[:, None] + np.outer(evidence, weight))
    people = special.log_expit(logits).reshape(5, 20, -1).sum(axis=1)
    marginal = special.logsumexp(people + stats.norm.logpdf(weight, mu, sigma), axis=1).sum()
    return marginal + stats.norm.logpdf(mu, 1, 1) + stats.halfnorm.logpdf(sigma) + np.log(sigma)


def laplace(mu, sigma, spread):
    """The mean log density of a chain's four points, and the entropy of their spread."""
    return np.mean([log_posterior(mu + a, sigma * np.exp(b)) for a, b in spread * CORNERS]) + 2 * np.log(
        spread
    )


@pytest.fixture
def stuck():
    """A sampler, and draws in which each chain stays at its own place."""
    sampler = tuned(urnbox.build(STUDY, "grether", **ONE_WEIGHT))
    (mu, sigma, spread), parts = CHAINS.T[..., None], []
    for corner in CORNERS:
        sampler.start(np.hstack([mu, np.log(sigma)]) + spread * corner, np.repeat(mu, 5, axis=1)[:, None])
        sampler.adopt(sampler.tuning._replace(turns=5, population_moves=()))
        parts.append(sampler.run(100, 2))
    return sampler, parts[0]._make(np.concatenate(own, axis=1) for own in zip(*parts, strict=True))


def test_the_masses_equal_laplaces_approximation_by_quadrature(stuck):
    sampler, draws = stuck
    found, exact = log_masses(sampler.model, draws, sampler.rngs), np.array([laplace(*c) for c in CHAINS])
    np.testing.assert_allclose(found - found[0], exact - exact[0], atol=0.2)


def test_chains_in_minor_modes_restart_from_the_main_one(stuck):
    sampler, draws = stuck
    best = np.argmax([laplace(*chain) for chain in CHAINS])
    kept = tuning._leave_minor_modes(sampler, draws)
    assert sampler.restarts == 2
    assert [point.hyperparameters[0] for point in sampler.points] == list(kept.hyperparameters[:, -1, 0])
    np.testing.assert_array_equal(kept.hyperparameters, draws.hyperparameters[[0, best, 2, best]])


@pytest.mark.slow
@pytest.mark.ci
def test_two_modes_of_like_mass_get_their_shares_by_quadrature():
    """The last people are either atypical beside a narrow population, or part of a wide one."""
    study = urn_study([1] * 17 + [-1] * 9, 200, p0=0.5)
    prior = ONE_WEIGHT["prior"] | {"atypical_evidence_weight": "Normal(-1, 2.8)"}
    model = urnbox.build(study, "grether", **ONE_WEIGHT | {"prior": prior, "population": "robust"})
    edges = np.linspace(-3, 4, 701)
    log_sigma = np.arange(-7, 1.5, 0.1)
    mu, sigma = np.meshgrid(np.arange(-1, 1.6, 0.02), np.exp(log_sigma))
    odds, evidence = np.array([slow_models.urn_odds(row) for row in study.to_dict("records")]).T
    logits = (2 * study[["choice"]].to_numpy() - 1) * (odds[:, None] + np.outer(evidence, edges[1:] - 0.005))
    people = special.softmax(special.log_expit(logits).reshape(26, 200, -1).sum(axis=1), axis=1)
    below = 0.95 * special.ndtr((edges[:, None] - mu.ravel()) / sigma.ravel())
    population = np.diff(below + 0.05 * stats.norm.cdf(edges[:, None], -1, 2.8), axis=0)
    log_prior = stats.norm.logpdf(mu, 1, 1) + stats.halfnorm.logpdf(sigma) + np.log(sigma)
    mass = special.softmax(np.log(people @ population).sum(axis=0) + log_prior.ravel())
    exact = mass[sigma.ravel() > 0.45].sum()
    assert 0.1 < exact < 0.9
    posterior = sample(model, np.random.default_rng(0))
    assert posterior.converged and move_over_nodes in posterior.sampler.tuning.population_moves
    found, error = means_and_errors(1.0 * (posterior.hyperparameters[..., 1:] > np.log(0.45)))
    assert abs(found - exact) < 4 * error < 0.1
