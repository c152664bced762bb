"""Each kind of move keeps the posterior by itself, where no other move could mend its errors."""

import numpy as np
import pytest
import slow_models
from scipy import special, stats
from small_studies import stopping_study, urn_study

import urnbox
from urnbox.inference.mcmc import sampling
from urnbox.inference.mcmc.blocked import laggards
from urnbox.inference.mcmc.blocked.ensembles import make_ensemble
from urnbox.inference.mcmc.blocked.sampler import BlockedSampler
from urnbox.inference.mcmc.blocked.sweep import (
    CENTRED,
    END,
    GUIDED,
    INDEPENDENCE,
    LAGGARDS,
    LAY_NODES,
    NON_CENTRED,
    OVER_NODES,
)
from urnbox.inference.mcmc.blocked.tuning import warm_up
from urnbox.inference.mcmc.diagnostics import Diagnostics, diagnose

STUDY = urn_study([0.3, 0.8, 1, 1.5, 3], 20, p0=0.5)
ONE_WEIGHT = {
    "fix": {"prior_weight": 1, "bias": 0},
    "prior": {"mu_evidence_weight": "Normal(1, 1)", "sigma_evidence_weight": "HalfNormal(1)"},
}


def tuned(model):
    sampler = BlockedSampler(model, np.random.default_rng(0), lambda _: None)
    warm_up(sampler, 1500)
    return sampler


def keep_only(sampler, *kinds, guided=None, layers=1):
    """Schedule the moves of some kinds, in the plan's order. ``guided`` picks among an ensemble's."""
    plan = sampler.plan
    wanted = np.isin(plan.kind, [*kinds, END]) & (
        ~np.isin(plan.kind, [LAY_NODES, OVER_NODES]) | (plan.guided == guided)
    )
    moves = np.flatnonzero(wanted)
    sampler.plan = plan._replace(schedule=np.repeat(moves, np.where(plan.kind[moves] == OVER_NODES, 3, 1)))
    ensembles = (make_ensemble(sampler.target, layers) for _ in sampler.chains)
    sampler.chains = [
        c._replace(clock=0 * c.clock, ensemble=e) for c, e in zip(sampler.chains, ensembles, strict=True)
    ]


def means_and_errors(values):
    return values.mean(axis=(0, 1)), values.std(axis=(0, 1)) / np.sqrt(diagnose(values).ess_bulk)


@pytest.fixture(scope="module")
def exact():
    """The means of mu, mu², sigma and sigma², by quadrature."""
    edges = np.linspace(-8, 14, 1101)
    mu, sigma = (grid.ravel() for grid in np.meshgrid(np.arange(-3, 5.5, 0.04), np.arange(0.01, 5, 0.02)))
    prior, evidence = np.array([slow_models.urn_odds(row) for row in STUDY.to_dict("records")]).T
    logits = prior[:, None] + np.outer(evidence, (edges[1:] + edges[:-1]) / 2)
    people = np.exp(
        special.log_expit((2 * STUDY[["choice"]].to_numpy() - 1) * logits).reshape(5, 20, -1).sum(1)
    )
    marginal = np.concatenate(
        [
            (people @ np.diff(special.ndtr((edges[:, None] - m) / s), axis=0)).prod(axis=0)
            for m, s in zip(np.array_split(mu, 50), np.array_split(sigma, 50), strict=True)
        ]
    )
    weights = marginal * stats.norm.pdf(mu, 1, 1) * stats.halfnorm.pdf(sigma)
    return np.average([mu, mu**2, sigma, sigma**2], axis=1, weights=weights)


@pytest.mark.parametrize(
    ("guided", "layers", "step"), [(False, 1, 2), (True, 1, 2), (False, 2, 0.6), (True, 2, 0.6)]
)
def test_ensembles_give_the_posterior_of_quadrature(exact, guided, layers, step):
    sampler = tuned(urnbox.build(STUDY, "grether", **ONE_WEIGHT))
    keep_only(sampler, GUIDED, LAY_NODES, OVER_NODES, guided=guided, layers=layers)
    for chain in sampler.chains:
        chain.step[sampler.plan.kind == OVER_NODES] = step
    mu, log_sigma = np.moveaxis(sampler.run(20_000).hyperparameters, 2, 0)
    found, error = means_and_errors(np.stack([mu, mu**2, np.exp(log_sigma), np.exp(2 * log_sigma)], axis=2))
    assert (error < 0.015 * exact).all()
    assert (abs(found - exact) < 4 * error).all()


@pytest.mark.parametrize("guided", [False, True])
def test_ensembles_agree_with_plain_moves_under_a_formula(guided):
    table = stopping_study(people=5, trials=6, limited=0).assign(half=lambda t: np.arange(len(t)) % 2)
    model, results = urnbox.build(table, "softmax", formula="eta ~ half"), []
    for kinds in ((GUIDED, INDEPENDENCE, CENTRED, NON_CENTRED), (GUIDED, LAY_NODES, OVER_NODES)):
        keep_only(sampler := tuned(model), *kinds, guided=guided)
        hyperparameters, x = sampler.run(12_000)
        values = np.concatenate([hyperparameters, x[..., 0]], axis=2)
        results.append(
            means_and_errors(np.concatenate([values, np.tanh(values - values.mean((0, 1))) ** 2], axis=2))
        )
    (plain, plain_error), (found, error) = results
    assert (abs(found - plain) < 4.5 * np.hypot(error, plain_error)).all()


@pytest.fixture(params=[None, "gamma ~ half"])
def with_usual_draws(request):
    table = STUDY.assign(half=np.arange(len(STUDY)) % 2).sample(frac=1, random_state=0)
    name = "weighting" if request.param else "weighting:unpooled"
    sampler = tuned(urnbox.build(table, name, formula=request.param))
    return sampler, sampler.run(6000)


def assert_alike(found, usual):
    (mean, error), (usual_mean, usual_error) = (
        means_and_errors(np.concatenate([x, np.tanh(x) ** 2], axis=2).reshape(*x.shape[:2], -1))
        for x in (found, usual)
    )
    assert (abs(mean - usual_mean) < 4 * np.hypot(error, usual_error)).all()


def test_the_laggards_turn_keeps_the_posterior_where_they_make_no_other_move(with_usual_draws):
    (sampler, usual), who = with_usual_draws, np.array([1, 3])
    laggards.give_turns(sampler, who, usual, np.ones(5), np.ones(1))
    keep_only(sampler, LAGGARDS)
    found = sampler.run(6000)
    assert np.ptp(np.delete(found.random_effects, who, axis=3), axis=1).max() == 0
    assert found.random_effects[..., who].std(axis=1).min() > 0
    if usual.hyperparameters.size:  # These stood still, so the draws were of a conditional posterior.
        keep_only(sampler, INDEPENDENCE, GUIDED)
        usual = sampler.run(6000)
    for chain in range(4):
        assert_alike(*(d.random_effects[chain].take(who, 2).reshape(4, 1500, -1, 2) for d in (found, usual)))


def test_a_revisit_mends_the_draws_of_someone_who_was_stuck(with_usual_draws):
    (sampler, usual), who = with_usual_draws, np.array([2])
    stuck = usual._replace(random_effects=usual.random_effects.copy())
    stuck.random_effects[0, :3000, :, 2] = usual.random_effects[0, 0, :, 2]
    assert not laggards.revisit(sampler, who, stuck, affordable=1)
    assert laggards.revisit(sampler, who, stuck, affordable=np.inf)
    np.testing.assert_array_equal(*(np.delete(d.random_effects, 2, axis=3) for d in (stuck, usual)))
    assert diagnose(stuck.random_effects[..., 2]).r_hat.max() < 1.01
    assert_alike(stuck.random_effects[..., who], usual.random_effects[..., who])


def test_no_jump_reaches_where_the_density_has_lost_its_digits():
    sampler = tuned(urnbox.build(STUDY, "weighting"))
    mixture = sampler.plan.mixture
    # So small a power proposes log lambda in the hundreds, where its log-gamma terms cancel to noise.
    mixture.power[3] = -0.005
    keep_only(sampler, INDEPENDENCE, LAY_NODES, OVER_NODES, guided=True)
    assert sampler.run(20_000).hyperparameters[..., 3].max() < 20


def test_retuning_and_starting_over_keep_the_posterior(exact, monkeypatch):
    calls = []
    for name in ("settle", "retune"):
        real = getattr(sampling, name)
        monkeypatch.setattr(
            sampling, name, lambda *args, name=name, real=real: calls.append(name) or real(*args)
        )
    monkeypatch.setattr(sampling, "DISAGREEMENT", 0)
    # The first two checks find the chains far too short.
    monkeypatch.setattr(Diagnostics, "met", lambda *args, met=Diagnostics.met: met(*args) & (len(calls) > 1))
    monkeypatch.setattr(sampling, "shortfall", lambda *_: 2)
    model = urnbox.build(STUDY, "grether", **ONE_WEIGHT)
    posterior = sampling.sample(model, np.random.default_rng(0))
    assert posterior.converged
    assert calls == ["settle", "retune"]
    mu, sigma = posterior.hyperparameters[..., 0], np.exp(posterior.hyperparameters[..., 1])
    found, error = means_and_errors(np.stack([mu, mu**2, sigma, sigma**2], axis=2))
    assert (abs(found - exact) < 4 * error).all()
