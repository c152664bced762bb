"""The PyMC graph is the model that the default sampler samples."""

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
import pytest
from pytensor.graph import ancestors
from pytensor.scan.op import Scan
from small_studies import group_study, stopping_study, study_for, urn_study

import urnbox
from urnbox.inference.kernels.jit import kernel
from urnbox.inference.kernels.likelihood import log_likelihood
from urnbox.inference.kernels.population_density import locate, log_density
from urnbox.inference.mcmc.blocked.sampler import BlockedSampler
from urnbox.inference.mcmc.blocked.state import make_point, make_scratch, update_likelihood
from urnbox.models import graph_likelihood
from urnbox.models.graph_edits import is_as_built
from urnbox.models.rules import RULES

pytestmark = [pytest.mark.ci, pytest.mark.filterwarnings("ignore:.*(BLAS|object mode|[Cc]annot cache)")]
PYTHON = pytensor.compile.mode.Mode("py", None)
SESSIONS = group_study(4, 6)
QUICK_RULES = ("weighting", "softmax")
each_rule = pytest.mark.parametrize(
    "name", [pytest.param(name, marks=() if name in QUICK_RULES else pytest.mark.slow) for name in RULES]
)


@kernel
def evaluate(target, point, scratch):
    locate(target.density, point.hyperparameters, scratch.at)
    log_density(target.density, scratch.at, point.random_effects, point.log_density, scratch.vectors[0])
    update_likelihood(target, point, scratch)


def sampler_density(model, hyperparameters, x):
    if not model.rule.free:  # Nothing is sampled.
        return log_likelihood(model, x[None]).sum()
    sampler = BlockedSampler(model, np.random.default_rng(0))
    point, scratch = make_point(hyperparameters, x), make_scratch(model, sampler.target)
    evaluate(sampler.target, point, scratch)
    people = model.population.log_density(hyperparameters[None], x[None])[0]
    np.testing.assert_allclose(point.log_density[: people.size], people, rtol=1e-9)
    priors = sum(
        s.prior.log_density(v) for s, v in zip(model.population.hyperparameters, hyperparameters, strict=True)
    )
    return priors + people.sum() + point.log_likelihood.sum()


def untransformed(graph):
    return pm.model.transform.conditioning.remove_value_transforms(graph)


def points(model, hyperparameters, x):
    variables = model.variables(hyperparameters, x)
    return [{rv.name: variables[rv.name][1][k] for rv in model.graph.free_RVs} for k in range(len(x))]


def graph_density(model, hyperparameters, x):
    """The graph's density at each draw, moved to the link scales on which the sampler works."""
    logp = untransformed(model.graph).compile_logp(mode=PYTHON)
    links = {s.variable: s.link for s in model.population.hyperparameters}
    links |= {p.name: p.link for p in model.rule.free}
    for point in points(model, hyperparameters, x):
        jacobian = 0
        for name in point.keys() & links.keys():
            value, link = point[name], links[name]
            if link.name != "identity":
                share = (link.upper - value) / (link.upper - link.lower) if link.name == "logit" else 1
                jacobian += np.log((value - link.lower) * share).sum()
        yield logp(point) + jacobian


def assert_one_density(model, draws=3):
    hyperparameters, x = model.draw_prior(np.random.default_rng(0), draws)
    x = x.clip(-6, 4)
    expected = [sampler_density(model, *draw) for draw in zip(hyperparameters, x, strict=True)]
    np.testing.assert_allclose(list(graph_density(model, hyperparameters, x)), expected, rtol=1e-8)


def by_trial(graph, point):
    graph = untransformed(graph)
    return graph.compile_logp([graph["outcome"]], sum=False, mode=PYTHON)(point)[0]


def scans(graph):
    return [v for v in ancestors([graph.logp()]) if v.owner and isinstance(v.owner.op, Scan)]


@each_rule
def test_every_rule_has_one_density_in_the_graph_and_the_sampler(name):
    assert_one_density(urnbox.build(study_for(name), name))


@pytest.mark.parametrize(
    ("table", "name", "options"),
    [
        (urn_study(), "weighting:pooled", {}),
        (urn_study(), "weighting:unpooled", {"prior": {"log_gamma": "StudentT(4, mu=0, sigma=1)"}}),
        (urn_study(), "weighting:hierarchical", {"prior": {"sigma_gamma": "Gamma(2, 3)"}}),
        pytest.param(
            stopping_study(),
            "urgency+lapse:hierarchical",
            {"fix": {"rise": 0}},
            marks=[pytest.mark.slow, pytest.mark.ci],
        ),
        (stopping_study("beads"), "threshold:unpooled", {"prior": {"bound": "Uniform(0.5, 1)"}}),
        (stopping_study("beads", limited=0), "softmax:pooled", {}),
        (SESSIONS, "weighting", {"formula": ["gamma ~ group * session", "p0 ~ score"]}),
        (SESSIONS, "weighting", {"formula": "gamma ~ group", "fix": {"p0": 0.5}}),
    ],
)
def test_every_population_has_one_density(table, name, options):
    assert_one_density(urnbox.build(table, name, **options))


def test_a_replaced_prior_changes_both_densities():
    priors = {}, {"log_eta": "Normal(1, 1.5)"}
    default, changed = (urnbox.build(stopping_study(), "softmax", prior=prior) for prior in priors)
    hyperparameters, x = default.draw_prior(np.random.default_rng(0), 1)
    mean = default.variables(hyperparameters, x)["mu_log_eta"][1][0]
    shift = ((mean - 3) ** 2 - (mean - 1) ** 2) / (2 * 1.5**2)
    before = sampler_density(default, hyperparameters[0], x[0])
    assert sampler_density(changed, hyperparameters[0], x[0]) == pytest.approx(before + shift)
    assert next(graph_density(changed, hyperparameters, x)) == pytest.approx(before + shift)


@pytest.mark.slow
def test_the_loss_table_and_the_induction_agree_with_the_kernel(monkeypatch):
    table = urnbox.example("box").head(27)
    looked_up = urnbox.build(table, "softmax", joint=True)
    assert not scans(looked_up.graph)
    assert looked_up.graph.named_vars_to_dims["loss_drawing"][0] == "policy"
    assert_one_density(looked_up, 40)
    monkeypatch.setattr(graph_likelihood, "_MOST_POLICIES", 10)
    induced = urnbox.build(table, "softmax", joint=True)
    assert scans(induced.graph)
    assert_one_density(induced)


def test_the_loss_table_is_never_read_where_it_does_not_hold():
    graph = urnbox.build(stopping_study(), "softmax:pooled").graph
    point = {"log_beta": 0.0, "log_eta": 1.0}
    for alpha, possible in ((0.0, True), (-0.1, False)):
        edited = pm.do(graph, {"alpha": alpha}, prune_vars=True)
        assert np.isfinite(edited.compile_logp(mode="FAST_COMPILE")(point)) == possible
    with pytest.raises(urnbox.UrnboxError, match="cannot be negative"):
        pm.draw(edited["outcome"], mode=PYTHON)
    pm.set_data({"loss_red": 2 * graph["loss_red"].get_value()}, model=graph)
    assert graph.compile_logp(mode="FAST_COMPILE")(point | {"log_alpha": -3.0}) == -np.inf


def assert_exact_derivatives(graph):
    """Check the gradient, and the Hessian times a vector, along a random direction."""
    rng, logp, values = np.random.default_rng(0), graph.logp(), graph.value_vars
    start = pm.initial_point.make_initial_point_expression(
        free_rvs=graph.free_RVs, rvs_to_transforms=graph.rvs_to_transforms, initval_strategies={}
    )
    starts = dict(zip(graph.free_RVs, pytensor.function([], start, mode=PYTHON)(), strict=True))
    point = [np.asarray(starts[graph.values_to_rvs[v]]) for v in values]
    point = [v + rng.normal(0, 0.01, v.shape) for v in point]
    direction = [rng.normal(size=v.shape) for v in point]
    gradient = pt.grad(logp, values)
    slope = sum((g * d).sum() for g, d in zip(gradient, direction, strict=True))
    flat = [pt.concatenate([g.ravel() for g in parts]) for parts in (gradient, pt.grad(slope, values))]
    compute = pytensor.function(values, [logp, slope, *flat], mode=pytensor.compile.mode.Mode("py", "merge"))
    high, low, here = (
        compute(*(v + step * d for v, d in zip(point, direction, strict=True))) for step in (1e-6, -1e-6, 0)
    )
    assert np.isfinite(here[3]).all()
    assert here[1] == pytest.approx((high[0] - low[0]) / 2e-6, rel=1e-5)
    np.testing.assert_allclose(here[3], (high[2] - low[2]) / 2e-6, rtol=1e-5, atol=1e-6)


@pytest.mark.slow
@each_rule
def test_gradients_and_hessians_equal_differences(name):
    rule = RULES[name] if RULES[name].parameters else RULES[name].with_lapse()
    assert_exact_derivatives(urnbox.build(study_for(name), rule).graph)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("table", "name", "options"),
    [
        (stopping_study(), "softmax+lapse", {}),
        (stopping_study(), "softmax+lapse", {"fix": {"lapse": 0}}),
        (stopping_study(size=6), "urgency", {"fix": {"alpha": 0, "rise": 0}}),  # Drawing ties with deciding.
        (SESSIONS, "weighting", {"formula": "gamma ~ session"}),
    ],
)
def test_derivatives_with_lapses_ties_and_formulas(table, name, options):
    assert_exact_derivatives(urnbox.build(table, name, **options).graph)


def test_pymc_finds_the_hessian_of_a_logistic_regression():
    table, priors = urn_study(), dict.fromkeys(("prior_weight", "evidence_weight", "bias"), "Normal(0, 1)")
    graph = urnbox.build(table, "grether:pooled", prior=priors).graph
    prior, evidence = np.log(table["prior"] / (1 - table["prior"])), (2 * table["n_blue"] - 4) * np.log(7 / 3)
    design, weights = np.column_stack([prior, evidence, np.ones(len(table))]), np.array([0.4, 0.8, -0.2])
    p = 1 / (1 + np.exp(-design @ weights))
    with pytensor.config.change_flags(mode="FAST_COMPILE", cxx=""):
        variables = [graph[name] for name in priors]
        found = pm.find_hessian(
            dict(zip(priors, weights, strict=True)), variables, graph, negate_output=False
        )
    np.testing.assert_allclose(found, -(design.T * p * (1 - p)) @ design - np.eye(3), rtol=1e-9)


@pytest.mark.parametrize("formula", [(), "gamma ~ session"])
def test_non_centring_is_a_change_of_variables(formula):
    graph, rng = urnbox.build(SESSIONS, "weighting", formula=formula).graph, np.random.default_rng(0)
    people = [rv for rv in graph.free_RVs if getattr(graph.rvs_to_transforms[rv], "name", "") == "noncentred"]
    assert people
    for rv in people:
        transform = graph.rvs_to_transforms[rv]
        *arguments, value = pm.draw([*rv.owner.inputs[2:], rv], random_seed=1, mode=PYTHON)
        inputs, z = [None, None, *map(pt.as_tensor, arguments)], pt.tensor(shape=value.shape)
        back = transform.backward(z, *inputs)
        outputs = [back, transform.forward(back, *inputs), transform.log_jac_det(z, *inputs).sum()]
        compute, at = pytensor.function([z], outputs, mode=PYTHON), rng.normal(0, 0.5, value.shape)
        steps = 1e-6 * np.eye(at.size).reshape(-1, *at.shape)
        jacobian = [(compute(at + step)[0] - compute(at - step)[0]).ravel() / 2e-6 for step in steps]
        np.testing.assert_allclose(compute(at)[1], at, atol=1e-7)
        assert compute(at)[2] == pytest.approx(np.linalg.slogdet(jacobian)[1], abs=1e-5)


@pytest.mark.parametrize(
    ("old", "new", "name"),
    [
        (urn_study(), urn_study(seed=1), "weighting"),
        (urn_study(), urn_study(trials=7, seed=1), "weighting"),
        (stopping_study(), stopping_study(trials=4, seed=1), "softmax"),
        (stopping_study(), stopping_study(trials=4, seed=1), "leaky_threshold"),
    ],
)
def test_set_data_gives_the_model_of_other_trials(old, new, name):
    model, other = urnbox.build(old, name), urnbox.build(new, name)
    names = [
        v.name for v in model.graph.data_vars if "trial" in model.graph.named_vars_to_dims.get(v.name, ())
    ]
    assert ("n_blue" if name == "weighting" else "red_seen") in names
    data = {n: other.graph[n].get_value() for n in names}
    pm.set_data(data, model=model.graph, coords={"trial": range(len(new))})
    hyperparameters, x = other.draw_prior(np.random.default_rng(0), 1)
    (point,) = points(other, hyperparameters, x.clip(-6, 4))
    np.testing.assert_allclose(
        by_trial(model.graph, point), log_likelihood(other, x.clip(-6, 4))[0], rtol=1e-8, atol=1e-15
    )
    assert pm.draw(model.graph["outcome"], mode=PYTHON).shape == (len(new),)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["net_cost:pooled", "net_cost", "leaky_threshold:pooled"])
def test_a_graph_with_a_scan_can_be_frozen_as_the_samplers_do(name):
    model = urnbox.build(stopping_study(), name)
    hyperparameters, x = model.draw_prior(np.random.default_rng(0), 1)
    frozen = pm.model.transform.optimization.freeze_dims_and_data(model.graph)
    (point,) = points(model, hyperparameters, x)
    np.testing.assert_allclose(by_trial(frozen, point), log_likelihood(model, x)[0], rtol=1e-8, atol=1e-15)


def test_the_picture_names_the_design():
    box = urnbox.build(urnbox.example("box").head(18), "softmax", joint=True).graph
    assert box.coords["condition"] == ("unlimited", "limited")
    with pytensor.config.change_flags(mode="FAST_COMPILE", cxx=""):
        source = pm.model_to_graphviz(box).source
    for edge in (
        "loss_drawing -> outcome",
        "alpha -> outcome",
        "mu_log_alpha -> participant_effects",
        "participant_effects -> log_alpha",
        "participant (2)",
    ):
        assert edge in source


@pytest.mark.parametrize(
    "edit",
    [
        lambda graph: pm.Normal("extra"),
        lambda graph: pm.Potential("pull", -graph["mu_gamma"]),
        lambda graph: pm.Deterministic("twice", 2 * graph["gamma"]),
        lambda graph: pm.set_data({"n_blue": 4 - graph["n_blue"].get_value()}),
        lambda graph: graph["n_blue"].get_value(borrow=True).fill(1),
        lambda graph: graph.set_initval(graph["mu_gamma"], 2.0),
        lambda graph: graph["mu_gamma"].owner.inputs.__setitem__(-1, pt.as_tensor(9.0)),
    ],
)
def test_every_edit_is_noticed(edit):
    with urnbox.build(urn_study(), "weighting").graph as graph:
        graph.logp()
        assert is_as_built(graph)
        edit(graph)
    assert not is_as_built(graph)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("table", "name"), [(urn_study(), "weighting"), (stopping_study(), "softmax:pooled")]
)
def test_prediction_from_a_default_fit(table, name):
    fit, quick = (
        urnbox.fit(table, name, min_ess=50).fit,
        {"compile_kwargs": {"mode": PYTHON}, "random_seed": 0},
    )
    thinned = fit.with_log_likelihood().isel(draw=slice(0, 50))
    with fit.model.graph:
        prior = pm.sample_prior_predictive(5, **quick)
        outcomes = pm.sample_posterior_predictive(thinned, progressbar=False, **quick).posterior_predictive
    assert is_as_built(fit.model.graph)
    assert prior.prior_predictive["outcome"].shape == (1, 5, len(table))
    assert set(prior.prior.data_vars) <= set(fit.tree["posterior"].data_vars)
    repeated = (outcomes["outcome"] == fit.tree["observed_data"]["outcome"]).to_numpy()
    chance = np.exp(thinned["log_likelihood"]["outcome"].to_numpy())
    assert abs(repeated.sum() - chance.sum()) < 4 * np.sqrt((chance * (1 - chance)).sum())


def assert_same_posterior(draws, fit):
    """Each 10%, 50% and 90% point of the default fit must cut off that share of the other's draws."""
    import arviz as az

    for name in fit.stored_summary.query("participant == ''")["variable"].unique():
        for share in (0.1, 0.5, 0.9) if name in draws else ():
            cut = fit.tree["posterior"][name].quantile(share, ("chain", "draw"))
            below = [(own[name] < cut).astype(float) for own in (draws, fit.tree["posterior"])]
            error = np.hypot(*(az.mcse(values.rename(name).to_dataset())[name] for values in below))
            assert (abs(below[0].mean(("chain", "draw")) - share) < 4 * error).all(), (name, share)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("table", "name", "prior"),
    [
        (urnbox.example("box").query("condition == 'limited'").head(48), "softmax", {}),
        # NUTS can stick in the funnels that the default priors allow.
        (
            urn_study(np.linspace(0.4, 0.9, 8), 40),
            "weighting",
            {"sigma_gamma": "Uniform(0.2, 1)", "lambda": "Uniform(2, 10)"},
        ),
    ],
)
def test_pm_sample_agrees_with_the_default_sampler(table, name, prior):
    fit = urnbox.fit(table, name, prior=prior).fit
    with fit.model.graph:
        tree = pm.sample(500, chains=4, cores=1, target_accept=0.9, random_seed=0, progressbar=False)
    assert_same_posterior(tree["posterior"], fit)


@pytest.mark.slow
def test_the_nuts_option_agrees_with_the_default_sampler():
    options = {"formula": "evidence_weight ~ group", "fix": {"bias": 0}, "max_iterations": 2000}
    nuts, default = (
        urnbox.fit(group_study(8, 15), "grether", sampler=s, **options).fit for s in ("nuts", "blocked")
    )
    assert nuts.tree["sample_stats"]["diverging"].dims == ("chain", "draw")
    assert_same_posterior(nuts.tree["posterior"], default)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["softmax", "net_cost:pooled"])
def test_a_jax_sampler_runs_on_the_table_and_on_the_induction(name):
    pytest.importorskip("numpyro")
    fit = urnbox.fit(stopping_study(), name).fit
    with fit.model.graph:
        options = {"chains": 2, "tune": 400, "nuts": {"chain_method": "vectorized"}, "target_accept": 0.9}
        tree = pm.sample(500, nuts_sampler="numpyro", random_seed=0, progressbar=False, **options)
    assert_same_posterior(tree["posterior"], fit)
