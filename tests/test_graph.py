"""The PyMC graph is the model that the default sampler samples."""

import numpy as np
import pymc as pm
import pytensor
import pytest
from small_studies import group_study, stopping_study, urn_study

import urnbox
from urnbox.inference.mcmc.blocked.state import make_point, make_scratch, make_target

pytestmark = pytest.mark.filterwarnings("ignore:.*(BLAS|object mode|[Cc]annot cache)")
PYTHON = pytensor.compile.mode.Mode("py", None)


def sampler_density(model, hyperparameters, x):
    target = make_target(model, np.zeros(x.shape[1], bool))
    point = make_point(target, hyperparameters, x, make_scratch(target))
    priors = sum(
        s.prior.log_density(v) for s, v in zip(model.population.hyperparameters, hyperparameters, strict=True)
    )
    return priors + point.log_density.sum() + point.log_likelihood.sum()


def graph_density(model, hyperparameters, x):
    """The graph's density at each draw, moved to the link scales on which the sampler works."""
    graph = pm.model.transform.conditioning.remove_value_transforms(model.graph)
    logp, variables = graph.compile_logp(mode=PYTHON), model.variables(hyperparameters, x)
    links = {s.variable: s.link for s in model.population.hyperparameters} | {
        p.name: p.link for p in model.rule.free
    }
    for k in range(len(x)):
        point = {rv.name: variables[rv.name][1][k] for rv in graph.free_RVs}
        jacobian = 0
        for name in point.keys() & links.keys():
            value, link = point[name], links[name]
            if link.name != "identity":
                share = (link.upper - value) / (link.upper - link.lower) if link.name == "logit" else 1
                jacobian += np.log((value - link.lower) * share).sum()
        yield logp(point) + jacobian


SESSIONS = group_study(4, 6)


@pytest.mark.parametrize(
    ("table", "name", "options"),
    [
        (urn_study(), "bayes", {}),
        (urn_study(), "weighting:pooled", {}),
        (urn_study(), "weighting:unpooled", {"prior": {"log_gamma": "StudentT(4, mu=0, sigma=1)"}}),
        (urn_study(), "weighting:hierarchical", {}),
        (urn_study(), "weighting:hierarchical", {"prior": {"sigma_gamma": "Gamma(2, 3)"}}),
        (stopping_study(), "urgency+lapse:hierarchical", {"fix": {"rise": 0}}),
        (stopping_study("beads"), "threshold:unpooled", {"prior": {"bound": "Uniform(0.5, 1)"}}),
        (SESSIONS, "weighting", {"formula": ["gamma ~ group * session", "p0 ~ score"]}),
        (SESSIONS, "weighting", {"formula": "gamma ~ group", "fix": {"p0": 0.5}}),
    ],
)
def test_the_graph_and_the_sampler_have_one_density(table, name, options):
    model = urnbox.build(table, name, **options)
    hyperparameters, x = model.draw_prior(np.random.default_rng(0), 3)
    x = x.clip(-4, 4)
    expected = [sampler_density(model, *draw) for draw in zip(hyperparameters, x, strict=True)]
    np.testing.assert_allclose(list(graph_density(model, hyperparameters, x)), expected, rtol=1e-8)


def test_a_replaced_prior_changes_both_densities():
    priors = {}, {"log_eta": "Normal(1, 1.5)"}
    default, changed = (urnbox.build(stopping_study(), "softmax", prior=prior) for prior in priors)
    hyperparameters, x = default.draw_prior(np.random.default_rng(0), 1)
    mean = default.variables(hyperparameters, x)["mu_log_eta"][1][0]
    shift = ((mean - 3) ** 2 - (mean - 1) ** 2) / (2 * 1.5**2)
    before = sampler_density(default, hyperparameters[0], x[0])
    assert sampler_density(changed, hyperparameters[0], x[0]) == pytest.approx(before + shift)
    assert next(graph_density(changed, hyperparameters, x)) == pytest.approx(before + shift)


@pytest.mark.parametrize(
    ("table", "name", "formula"),
    [(stopping_study(), "urgency+lapse", []), (SESSIONS, "weighting", "gamma ~ session")],
)
def test_gradients_equal_differences_of_the_density(table, name, formula):
    graph, rng = urnbox.build(table, name, formula=formula).graph, np.random.default_rng(0)
    logp, gradient = graph.compile_logp(mode=PYTHON), graph.compile_dlogp(mode=PYTHON)
    start = pm.initial_point.make_initial_point_expression(
        free_rvs=graph.free_RVs, rvs_to_transforms=graph.rvs_to_transforms, initval_strategies={}
    )
    names = [graph.rvs_to_values[rv].name for rv in graph.free_RVs]
    values = dict(zip(names, pytensor.function([], start, mode=PYTHON)(), strict=True))
    point = {v.name: values[v.name] + rng.normal(0, 0.3, values[v.name].shape) for v in graph.value_vars}
    direction = {name: rng.normal(size=value.shape) for name, value in point.items()}
    high, low = (logp({n: point[n] + step * direction[n] for n in point}) for step in (1e-5, -1e-5))
    slope = gradient(point) @ np.concatenate([np.ravel(d) for d in direction.values()])
    assert slope == pytest.approx((high - low) / 2e-5, rel=1e-5)


@pytest.mark.parametrize(
    ("table", "name"), [(urn_study(), "weighting"), (stopping_study(), "softmax:pooled")]
)
def test_prediction_and_drawing(table, name):
    fit, quick = (
        urnbox.fit(table, name, min_ess=50).fit,
        {"compile_kwargs": {"mode": PYTHON}, "random_seed": 0},
    )
    thinned = fit.with_log_likelihood().isel(draw=slice(0, 100))
    with fit.model.graph as graph:
        prior = pm.sample_prior_predictive(5, **quick)
        outcomes = pm.sample_posterior_predictive(thinned, progressbar=False, **quick).posterior_predictive
    assert prior.prior_predictive["outcome"].shape == (1, 5, len(table))
    assert set(prior.prior.data_vars) <= set(fit.tree["posterior"].data_vars)
    repeated = (outcomes["outcome"] == fit.tree["observed_data"]["outcome"]).to_numpy()
    chance = np.exp(thinned["log_likelihood"]["outcome"].to_numpy())
    assert abs(repeated.sum() - chance.sum()) < 4 * np.sqrt((chance * (1 - chance)).sum())
    assert "tables" in pm.model_to_graphviz(graph).source


def assert_same_means(draws, fit):
    for row in fit.summary.query("participant == ''").itertuples():
        if row.parameter in draws:
            error = row.sd * np.sqrt(1 / row.ess_bulk + 1 / 300)
            assert abs(draws[row.parameter].mean() - row.mean) < 4 * error


def test_nuts_agrees_with_the_default_sampler():
    nuts, default = (urnbox.fit(urn_study(), "grether:pooled", sampler=s).fit for s in ("nuts", "blocked"))
    assert nuts.converged
    assert nuts.tree["sample_stats"]["diverging"].dims == ("chain", "draw")
    assert_same_means(nuts.tree["posterior"], default)


@pytest.mark.slow
@pytest.mark.parametrize("sampler", ["nutpie", "pymc"])
def test_plain_pymc_samples_the_graph(sampler):
    fit = urnbox.fit(stopping_study(), "fixed_sample:pooled").fit
    with fit.model.graph:
        tree = pm.sample(500, chains=2, cores=1, nuts_sampler=sampler, random_seed=0, progressbar=False)
        pm.compute_log_likelihood(tree, progressbar=False)
    assert tree["log_likelihood"]["outcome"].shape == (2, 500, len(fit.table))
    assert_same_means(tree["posterior"], fit)


@pytest.mark.slow
@pytest.mark.parametrize(("name", "formula"), [("weighting", []), ("grether", "evidence_weight ~ group")])
def test_nuts_agrees_on_hierarchical_models(name, formula):
    options = {"formula": formula, "max_iterations": 8000}
    nuts, default = (urnbox.fit(group_study(8), name, sampler=s, **options).fit for s in ("nuts", "blocked"))
    assert_same_means(nuts.tree["posterior"], default)


def test_a_hessian_is_refused_and_never_the_priors_alone():
    graph = urnbox.build(urn_study(), "grether:pooled").graph
    with pytest.raises(NotImplementedError, match="second derivatives"):
        pm.find_hessian(graph.initial_point(), model=graph)
