"""Each kind of move keeps the posterior by itself, where no other move could mend its errors."""

from unittest.mock import patch

import numpy as np
import pytest
import slow_models
from scipy import special, stats
from small_studies import stopping_study, urn_study

import urnbox
from urnbox.inference.mcmc import sampling
from urnbox.inference.mcmc.blocked import sampler as blocked
from urnbox.inference.mcmc.blocked import tuning
from urnbox.inference.mcmc.blocked.dynamics import fit_dynamics
from urnbox.inference.mcmc.blocked.hamiltonian import hamiltonian_move
from urnbox.inference.mcmc.blocked.nodes import move_over_nodes
from urnbox.inference.mcmc.blocked.state import DECLARED, JUMP, SWAP, WALK
from urnbox.inference.mcmc.diagnostics import diagnose
from urnbox.models.rules import RULES

STUDY = urn_study([0.3, 0.8, 1, 1.5, 3], 20, p0=0.5)
ONE_WEIGHT = {
    "fix": {"prior_weight": 1, "bias": 0},
    "prior": {"mu_evidence_weight": "Normal(1, 1)", "sigma_evidence_weight": "HalfNormal(1)"},
    "population": "normal",
}
ROBUST = ONE_WEIGHT | {
    "prior": ONE_WEIGHT["prior"] | {"atypical_evidence_weight": "Normal(1, 3)"},
    "population": "robust",
}


def tuned(model, move=None):
    """Warm up, with the population's usual move or another."""
    with patch.object(blocked, "usual_moves", (lambda _: (move,)) if move else blocked.usual_moves):
        sampler = blocked.BlockedSampler(model, np.random.default_rng(0))
    tuning.warm_up(sampler, 400)
    return sampler


def without_participant_moves(sampler):
    sampler.adopt(sampler.tuning._replace(turns=0, slowest=np.arange(0)))
    return sampler


def means_and_errors(values):
    return values.mean(axis=(0, 1)), values.std(axis=(0, 1)) / np.sqrt(diagnose(values).ess_bulk)


def quadrature(population):
    """The means of mu, mu², sigma and sigma². The robust population has 5% of its mass in N(1, 3²)."""
    edges = np.linspace(-8, 14, 1101)
    mu, sigma = (grid.ravel() for grid in np.meshgrid(np.arange(-3, 5.5, 0.04), np.arange(0.01, 5, 0.02)))
    prior, evidence = np.array([slow_models.urn_odds(row) for row in STUDY.to_dict("records")]).T
    logits = prior[:, None] + np.outer(evidence, (edges[1:] + edges[:-1]) / 2)
    people = np.exp(
        special.log_expit((2 * STUDY[["choice"]].to_numpy() - 1) * logits).reshape(5, 20, -1).sum(1)
    )
    share, wide = 0.05 * (population == "robust"), np.diff(stats.norm.cdf(edges, 1, 3))[:, None]
    marginal = np.concatenate(
        [
            (
                people
                @ ((1 - share) * np.diff(special.ndtr((edges[:, None] - m) / s), axis=0) + share * wide)
            ).prod(0)
            for m, s in zip(np.array_split(mu, 50), np.array_split(sigma, 50), strict=True)
        ]
    )
    weights = marginal * stats.norm.pdf(mu, 1, 1) * stats.halfnorm.pdf(sigma)
    return np.average([mu, mu**2, sigma, sigma**2], axis=1, weights=weights)


@pytest.fixture(scope="module")
def exact():
    return {population: quadrature(population) for population in ("normal", "robust")}


def moments(hyperparameters):
    mu, sigma = hyperparameters[..., 0], np.exp(hyperparameters[..., 1])
    return means_and_errors(np.stack([mu, mu**2, sigma, sigma**2], axis=2))


@pytest.mark.parametrize("move", [hamiltonian_move, pytest.param(move_over_nodes, marks=pytest.mark.slow)])
@pytest.mark.parametrize(
    "options", [pytest.param(ONE_WEIGHT, marks=pytest.mark.slow), ROBUST], ids=["normal", "robust"]
)
def test_each_move_of_the_population_gives_the_posterior_of_quadrature(exact, move, options):
    sampler = tuned(urnbox.build(STUDY, "grether", **options), move)
    # A trajectory leaves atypical people where they are.
    if move is move_over_nodes or options is ONE_WEIGHT:
        sampler = without_participant_moves(sampler)
    found, error = moments(sampler.run(30_000).hyperparameters)
    assert (error < 0.015 * exact[options["population"]]).all()
    assert (abs(found - exact[options["population"]]) < 4 * error).all()


@pytest.mark.slow
def test_people_who_stay_put_leave_the_posterior_as_it_is(exact):
    """At this limit about half of them do, and many trajectories are refused for changing who."""
    sampler = tuned(urnbox.build(STUDY, "grether", **ROBUST))
    sampler.adopt(sampler.tuning._replace(dynamics=sampler.tuning.dynamics._replace(steep=0.3)))
    accepted = (np.diff(sampler.run(2000).hyperparameters[..., 0], axis=1) != 0).mean()
    assert 0.1 < accepted < 0.3, "warm-up aimed for 0.75"
    sampler.steps *= 1.7  # Longer steps make refusals more common still.
    draws = sampler.run(50_000, thin=3).hyperparameters
    assert 0.1 < (np.diff(draws[..., 0], axis=1) != 0).mean() < 0.5
    found, error = moments(draws)
    assert (error < 0.015 * exact["robust"]).all()
    assert (abs(found - exact["robust"]) < 4 * error).all()


def summaries(draws):
    values = np.concatenate([draws.hyperparameters, draws.random_effects[..., 0]], axis=2)
    return means_and_errors(np.concatenate([np.tanh(values / 4), np.cos(values)], axis=2))


def assert_alike(found, usual):
    (mean, error), (usual_mean, usual_error) = summaries(found), summaries(usual)
    assert (abs(mean - usual_mean) < 4.5 * np.hypot(error, usual_error)).all()


@pytest.fixture(scope="module")
def with_formula():
    table = stopping_study(people=6, trials=6, limited=0)
    table = table.assign(half=np.arange(len(table)) % 2, group=np.arange(len(table)) < 12)
    return urnbox.build(table, "softmax", formula=["eta ~ half", "alpha ~ group"])


@pytest.mark.slow
@pytest.mark.ci
def test_the_moves_agree_under_a_formula(with_formula):
    """The move over nodes is not meant for so many hyperparameters, so it learns from the other's draws."""
    usual, sampler = tuned(with_formula).run(6000), tuned(with_formula, move_over_nodes)
    sampler.adopt(tuning.learn(sampler, usual))
    over_nodes = sampler.run(3000)
    assert diagnose(over_nodes.hyperparameters).ess_bulk.min() > 500
    assert_alike(usual, over_nodes)


def test_short_steps_are_always_accepted_so_the_gradients_are_exact(with_formula):
    """With a wrong gradient, the error in the energy would grow with the distance however short the steps."""
    sampler = tuned(with_formula)
    # The gradient of a log density has mean zero.
    mean, error = means_and_errors(sampler.run(3000).gradient)
    assert (abs(mean) < 4.5 * error).all()
    sampler.steps[:] = 0.01
    assert (np.diff(sampler.run(1000).hyperparameters[..., 0], axis=1) != 0).mean() > 0.997


@pytest.mark.parametrize("kind", [JUMP, SWAP, WALK])
def test_each_move_of_a_participant_keeps_her_posterior(kind):
    model = urnbox.build(STUDY, "weighting:unpooled")
    sampler = tuned(model)
    usual = sampler.run(8000)
    sampler.plan = sampler.plan._replace(participant_moves=np.array([kind] * 3))
    assert_alike(sampler.run(20_000), usual)


@pytest.mark.slow
@pytest.mark.ci
def test_further_turns_keep_the_posterior_of_those_who_get_them(with_formula):
    """Only those turns move the people, who have several cells each and are not the first."""
    sampler, who = tuned(with_formula), np.array([1, 3, 4])
    last = sampler.run(1)
    sampler.start(last.hyperparameters[[0] * 4, 0], last.random_effects[:, 0])
    sampler.adopt(sampler.tuning._replace(population_moves=(), turns=5))
    usual = sampler.run(6000).random_effects[..., who]
    sampler.adopt(sampler.tuning._replace(turns=0, slowest=who, further_turns=5))
    draws = sampler.run(6000).random_effects
    assert not np.ptp(np.delete(draws, who, axis=3), axis=1).any()
    (mean, error), (expected, its_error) = (
        means_and_errors(np.tanh(x / 4).reshape(4, 6000, -1)) for x in (draws[..., who], usual)
    )
    assert (abs(mean - expected) < 4.5 * np.hypot(error, its_error)).all()


@pytest.mark.parametrize("rule", ["net_cost", pytest.param("rising_cost", marks=pytest.mark.slow)])
def test_the_move_along_constant_products_keeps_her_posterior(rule):
    sampler = tuned(urnbox.build(stopping_study(people=2, trials=3, limited=0), f"{rule}:unpooled"))
    sampler.plan = sampler.plan._replace(participant_moves=np.array([JUMP, SWAP, WALK] * 2))
    usual = sampler.run(10_000)
    sampler.plan = sampler.plan._replace(participant_moves=np.array([JUMP, WALK] + [DECLARED] * 10))
    assert_alike(sampler.run(10_000), usual)


@pytest.mark.parametrize("move", {m.name: m for rule in RULES.values() for m in rule.moves}.values())
def test_a_rules_own_move_is_undone_by_its_opposite_and_knows_its_jacobian(move):
    def moved(values, step):
        return np.array(move.propose(*values, step), float)

    rng, size = np.random.default_rng(0), len(move.parameters)
    points = [(rng.normal(-0.5, 0.5, size), rng.normal(0, 0.3)) for _ in range(50)]
    allowed = [(at, step) for at, step in points if np.isfinite(moved(at, step)[-1])]
    assert allowed
    for at, step in allowed:
        *new, log_jacobian = moved(at, step)
        slopes = [(moved(at + h, step) - moved(at - h, step))[:-1] / 2e-7 for h in 1e-7 * np.eye(size)]
        assert np.linalg.slogdet(slopes)[1] == pytest.approx(log_jacobian, abs=1e-4)
        np.testing.assert_allclose(moved(new, -step)[:-1], at, atol=1e-8)


@pytest.mark.slow
@pytest.mark.ci
def test_no_proposal_reaches_where_the_density_has_lost_its_digits():
    """With log lambda in the hundreds, its log-gamma terms would cancel to noise."""
    sampler = tuned(urnbox.build(STUDY, "weighting"))
    sampler.plan.guides.root[:, 3, 3] *= 20
    sampler.plan.guides.inverse[:, 3, 3] /= 20
    assert sampler.run(5000).hyperparameters[..., 3].max() < 20


def test_starting_over_keeps_the_posterior(exact, monkeypatch):
    shortfalls = iter([10])
    real = sampling.shortfall
    monkeypatch.setattr(sampling, "shortfall", lambda *args: next(shortfalls, None) or real(*args))
    posterior = sampling.sample(urnbox.build(STUDY, "grether", **ONE_WEIGHT), np.random.default_rng(0))
    assert posterior.converged and posterior.dropped_iterations > 0
    found, error = moments(posterior.hyperparameters)
    assert (abs(found - exact["normal"]) < 4 * error).all()


def test_a_few_huge_forces_leave_the_masses_as_they_are():
    rng = np.random.default_rng(0)
    positions = rng.normal(size=(1000, 5))
    forces = -positions
    forces[:20, :2] = 1e9  # A chain that is stuck in a corner repeats its draw.
    metric = fit_dynamics(np.arange(0), positions, forces, 50).metric
    np.testing.assert_allclose(metric @ metric.T, np.eye(5), atol=0.4)
