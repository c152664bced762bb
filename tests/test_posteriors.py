"""Posteriors and their scores, against quadrature and ArviZ."""

import arviz as az
import numpy as np
import pytest
import slow_models
from scipy import special, stats
from small_studies import stopping_study, urn_study

import urnbox
from urnbox.inference.marginal import ModelIntegrand, integrate
from urnbox.inference.scoring import lopo


def log_likelihoods(table, gamma, logit_p0):
    """Of ``weighting``, as trial × the parameters' shape."""
    x = [sum(slow_models.urn_odds(row)) for row in table.to_dict("records")]
    signs = 2 * table["choice"] - 1
    return np.array(
        [special.log_expit(s * (gamma * v + (1 - gamma) * logit_p0)) for s, v in zip(signs, x, strict=True)]
    )


def assert_mean(row, values, weights):
    assert abs(row["mean"] - np.average(values, weights=weights)) < 4 * row["sd"] / np.sqrt(row["ess_bulk"])


GAMMA, LOGIT_P0 = np.meshgrid(np.arange(0.01, 6, 0.02), np.linspace(-14, 14, 201))
LOG_PRIOR = stats.norm.logpdf(GAMMA, 1, 1) + stats.logistic.logpdf(LOGIT_P0)
STUDY = urn_study()


@pytest.fixture(scope="module")
def analysis():
    return urnbox.analyze(
        STUDY, "bayes,base_rate_neglect,weighting:pooled,weighting:unpooled", prior="paper", min_ess=2000
    )


@pytest.mark.parametrize("pooling", ["pooled", "unpooled"])
def test_weighting_means_equal_quadrature(analysis, pooling):
    for who, rows in analysis[f"weighting:{pooling}"].stored_summary.groupby("participant"):
        trials = STUDY[STUDY["participant"] == who] if who else STUDY
        weights = special.softmax(LOG_PRIOR + log_likelihoods(trials, GAMMA, LOGIT_P0).sum(axis=0))
        assert_mean(rows.iloc[0], GAMMA, weights)
        assert_mean(rows.iloc[1], special.expit(LOGIT_P0), weights)


def test_softmax_means_equal_quadrature():
    table = stopping_study(people=1, trials=5, size=4, limited=0)
    fit = urnbox.fit(table, "softmax:pooled", min_ess=2000).fit
    alpha, eta = np.meshgrid(np.exp(np.linspace(-10, 2, 31)), np.exp(np.linspace(-3, 4, 31)))
    rows = fit.table.to_dict("records")
    log_likelihood = np.vectorize(
        lambda a, e: sum(slow_models.log_likelihood("softmax", {"alpha": a, "eta": e}, row) for row in rows)
    )(alpha, eta)
    log_prior = stats.norm.logpdf(np.log(alpha), -4, 1.5) + stats.norm.logpdf(np.log(eta), 3, 1.5)
    for k, values in enumerate((alpha, eta)):
        assert_mean(fit.summary.iloc[k], values, special.softmax(log_prior + log_likelihood))


def test_waic_and_loo_equal_their_definitions(analysis):
    fit = analysis["weighting:unpooled"]
    tree = fit.with_log_likelihood()
    draws = tree["log_likelihood"]["outcome"].to_numpy().reshape(-1, len(STUDY))
    waic = np.log(np.exp(draws).mean(axis=0)) - draws.var(axis=0, ddof=1)
    np.testing.assert_allclose(fit.score("waic").elpd_i, waic)
    assert fit.score("waic").se == pytest.approx(2 * waic.reshape(4, -1).sum(axis=1).std(ddof=1))
    theirs, ours = az.loo(tree, reff=1.0), fit.score("loo")
    np.testing.assert_allclose(ours.elpd_i, theirs.elpd_i, atol=1e-6)
    assert ours.p == pytest.approx(theirs.p)


@pytest.mark.parametrize("criterion", ["lopo", "waic", "loo", "lopo_by_choice"])
def test_arviz_compares_and_plots_the_scores(analysis, criterion):
    ours = analysis.comparison.table.query("criterion == @criterion").dropna(subset="elpd").set_index("model")
    theirs = az.compare({name: analysis[name].score(criterion) for name in ours.index}, round_to="none")
    assert list(theirs.index) == list(ours.index)
    np.testing.assert_allclose(
        theirs[["elpd", "elpd_diff"]].astype(float), ours[["elpd", "elpd_diff"]], atol=1e-9
    )
    np.testing.assert_allclose(theirs["weight"].astype(float), ours["weight"], atol=0.01)
    assert az.plot_compare(theirs) is not None
    assert analysis["bayes"].score(criterion).kind == criterion


def test_models_without_parameters_are_scored_exactly(analysis):
    scores = analysis.comparison.table.query("model == 'bayes'")
    assert len(scores) == 6
    np.testing.assert_allclose(scores["elpd"], log_likelihoods(STUDY, 1, 0).sum())


def assert_lopo(fit, log_prior, by_trial):
    """``by_trial`` is each trial's and each person's log-likelihood over the grid of ``log_prior``."""
    trials, people = (values.reshape(len(values), -1) for values in by_trial)
    others = special.log_softmax(log_prior.ravel() + people.sum(axis=0) - people, axis=1)
    scores = fit.scores()
    assert (
        abs(scores["lopo"] - special.logsumexp(others + people, axis=1)) < 4 * scores["lopo_mcse"] + 0.01
    ).all()
    alone = special.logsumexp(others[fit.model.participant] + trials, axis=1)
    assert scores["lopo_by_choice"].sum() == pytest.approx(alone.sum(), rel=0.02)


EXTREME = urn_study([0.8, 1, 1.2, 0.9, 1.1, 0.02], 60, p0=0.5)


def test_pooled_lopo_equals_quadrature(monkeypatch):
    trials = log_likelihoods(EXTREME, GAMMA[::2], LOGIT_P0[::2])
    people = trials.reshape(6, 60, -1).sum(axis=1)
    left_out, refits = [], lopo.ever_longer_refits
    monkeypatch.setattr(
        lopo, "ever_longer_refits", lambda s, who, *rest: left_out.append(who) or refits(s, who, *rest)
    )
    fit = urnbox.fit(EXTREME, "weighting:pooled", prior="paper", min_ess=2000).fit
    assert_lopo(fit, LOG_PRIOR[::2], (trials, people))
    # The last person is so unlike the others that no reweighting can take her out.
    assert 5 in left_out and np.flatnonzero(fit.scores()["lopo_refitted"]).tolist() == left_out


@pytest.mark.parametrize(
    ("kind", "atypical"),
    [("robust", 0.05), pytest.param("normal", 0, marks=[pytest.mark.slow, pytest.mark.ci])],
)
def test_hierarchical_posterior_and_lopo_equal_quadrature(kind, atypical):
    fixed = {"prior_weight": 1, "bias": 0}
    priors = {"mu_evidence_weight": "Normal(1, 1)", "sigma_evidence_weight": "HalfNormal(1)"}
    if atypical:
        priors["atypical_evidence_weight"] = "Normal(1, 1.2)"
    fit = urnbox.fit(EXTREME, "grether", fix=fixed, prior=priors, population=kind, min_ess=1000).fit
    edges = np.linspace(-4, 6, 401)
    weight = (edges[1:] + edges[:-1]) / 2
    mu, sigma = (grid.ravel() for grid in np.meshgrid(np.arange(-2, 4, 0.05), np.arange(0.0125, 3.5, 0.025)))
    typical, wide = stats.norm.cdf(edges[:, None], mu, sigma), stats.norm.cdf(edges[:, None], 1, 1.2)
    population = np.diff((1 - atypical) * typical + atypical * wide, axis=0)
    prior, evidence = np.array([slow_models.urn_odds(row) for row in EXTREME.to_dict("records")]).T
    signs = 2 * EXTREME[["choice"]].to_numpy() - 1
    trials = special.log_expit(signs * (prior[:, None] + np.outer(evidence, weight)))
    people = np.log(np.exp(trials.reshape(6, 60, -1).sum(axis=1)) @ population)
    log_prior = stats.norm.logpdf(mu, 1, 1) + stats.halfnorm.logpdf(sigma)
    for k, values in enumerate((mu, sigma)):
        assert_mean(fit.summary.iloc[k], values, special.softmax(log_prior + people.sum(axis=0)))
    assert_lopo(fit, log_prior, (np.log(np.exp(trials) @ population), people))
    person = lopo.ModelLopo(fit.model, fit.posterior).refitted(5, 1.0, np.random.default_rng(0))
    exact = special.logsumexp(special.log_softmax(log_prior + people[:5].sum(axis=0)) + people[5])
    assert person.refitted and person.reliable and abs(person.elpd - exact) < 4 * person.mcse + 0.01


@pytest.mark.parametrize("nodes", [40, 400])
def test_few_nodes_do_not_bias_the_integrals_of_many_effects(nodes):
    """If her effects are drawn given her trials, the integral's reciprocal is unbiased. Here it is known."""
    rng, effects, size = np.random.default_rng(0), 9, 10
    model = urnbox.build(urnbox.example("beads_reports"), "weighted_bayes", population="normal")
    means, sds = rng.normal(0, 0.2, (4000, effects)), np.exp(rng.normal(-1, 0.7, (4000, effects)))
    hyperparameters = np.stack([means, np.log(sds)], axis=2).reshape(4000, -1)

    class OneNormalObservation(ModelIntegrand):
        def _by_trial(self, x):
            return stats.norm.logpdf(x, 0, 0.5).sum(axis=1) / self.counts.sum() * np.ones(len(self.counts))

    variances = 1 / (1 / sds**2 + 1 / 0.5**2)
    own = rng.normal(variances * means / sds**2, np.sqrt(variances))
    draws = {"hyperparameters": hyperparameters, "random_effects": own[..., None]}
    integrand = OneNormalObservation(model, np.arange(1))
    integrand.learn(draws)
    batches = [{name: v[start : start + size] for name, v in draws.items()} for start in range(0, 4000, size)]
    found = np.concatenate([integrate(integrand, batch, nodes, rng)[0][:, 0] for batch in batches])
    ratios = np.exp(stats.norm.logpdf(0, means, np.hypot(sds, 0.5)).sum(axis=1) - found)
    assert abs(ratios.mean() - 1) < 4 * stats.sem(ratios) < 0.1
