"""Trials in a user's own PyMC model, and fits of graphs that were written or edited."""

import numpy as np
import pandas as pd
import pymc as pm
import pytensor
import pytest
from scipy.special import expit, logit
from small_studies import report_study, stopping_study, urn_study

import urnbox
from urnbox.fitting.graph_trials import match
from urnbox.inference.kernels.likelihood import Predictor, log_likelihood
from urnbox.inference.scoring import graph_lopo, lopo
from urnbox.models.graph_outcome import outcomes_in

pytestmark = [pytest.mark.ci, pytest.mark.filterwarnings("ignore:.*(BLAS|object mode|[Cc]annot cache)")]
PYTHON = pytensor.compile.mode.Mode("py", "merge")
URN = urn_study()
IDS = ["p0", "p1", "p2", "p3"]
WHO = URN["participant"].str[1:].astype(int).to_numpy()
LOG_ODDS = (logit(URN["prior"]) + (2 * URN["n_blue"] - 4) * logit(0.7)).to_numpy()


def chance_of_choice(gamma, p0):
    return expit((2 * URN["choice"].to_numpy() - 1) * (gamma * LOG_ODDS + (1 - gamma) * logit(p0)))


def logp(graph):
    return graph.logp(sum=False)[-1].eval(mode=PYTHON)


def test_parameters_are_numbers_or_by_participant_or_by_trial():
    gamma, by_trial = np.array([0.5, 0.8, 1.1, 2.0]), np.linspace(0.2, 0.7, len(URN))
    by_id = pd.Series(gamma, pd.Index(IDS, name="participant")).iloc[[2, 0, 3, 1]]
    cases = [
        (IDS, {"gamma": 0.7, "p0": 0.4}, (0.7, 0.4)),
        (IDS, {"log_gamma": np.log(gamma), "logit_p0": 0}, (gamma[WHO], 0.5)),
        (IDS[::-1], {"gamma": gamma[::-1], "p0": by_trial}, (gamma[WHO], by_trial)),
        (IDS, {"gamma": by_id, "p0": 0.4}, (gamma[WHO], 0.4)),
    ]
    for ids, given, plain in cases:
        with pm.Model(coords={"participant": ids}) as graph:
            urnbox.likelihood("weighting", URN, **given)
        np.testing.assert_allclose(logp(graph), np.log(chance_of_choice(*plain)))


@pytest.mark.slow
def test_labelled_values_are_matched_by_their_labels():
    import pymc.dims as pmd

    gamma, order = np.array([0.5, 0.8, 1.1, 2.0]), [2, 0, 3, 1]
    series = pd.Series(gamma, pd.Index(IDS, name="subject")).iloc[order]
    cases = [
        lambda: series,
        lambda: series.rename_axis(None),
        lambda: series.rename_axis("participant").to_xarray(),
        lambda: pd.Series(gamma[WHO], 2 * np.arange(len(URN))),
        lambda: 2 * pmd.Data("half", gamma[::-1] / 2, dims="participant"),
    ]
    for given in cases:
        with pm.Model(coords={"participant": IDS[::-1]}) as graph:
            urnbox.likelihood("weighting", URN, gamma=given(), p0=0.4)
        found = graph.compile_logp(sum=False, mode="FAST_COMPILE")({})[-1]
        np.testing.assert_allclose(found, np.log(chance_of_choice(gamma[WHO], 0.4)))
    shares = pd.DataFrame({"low": series / 4, "high": 1 - series / 4})
    chances = np.array([chance_of_choice(gamma, 0.4) for gamma in (0.3, 1.5)])
    expected = gamma[WHO] / 4 * chances[0] + (1 - gamma[WHO] / 4) * chances[1]
    np.testing.assert_allclose(logp(mixture_of_two("trial", weights=shares)[0]), np.log(expected))
    for wrong in (pd.Series(gamma), series[:3], pd.Series(gamma[WHO]).iloc[::-1]):
        with (
            pm.Model(coords={"participant": IDS}),
            pytest.raises(urnbox.UrnboxError, match="labels of gamma"),
        ):
            urnbox.likelihood("weighting", URN, gamma=wrong, p0=0.4)


def test_a_parameter_may_be_by_participant_and_condition():
    table = URN.assign(condition=np.tile(["a", "b"], len(URN) // 2))
    gamma = np.arange(1, 9).reshape(4, 2) / 5
    expected = chance_of_choice(gamma[WHO, 1 - np.arange(len(URN)) % 2], 0.4)
    labelled = pd.DataFrame(gamma, IDS, ["b", "a"]).iloc[::-1, ::-1]
    for given in (gamma, labelled, labelled.T, labelled.stack()):
        with pm.Model(coords={"participant": IDS, "condition": ["b", "a"]}) as graph:
            urnbox.likelihood("weighting", table, gamma=given, p0=0.4)
        np.testing.assert_allclose(logp(graph), np.log(expected))


@pytest.mark.slow
@pytest.mark.parametrize("name", ["softmax", "net_cost"])
def test_stopping_rules_agree_with_the_kernel_by_participant_and_by_trial(name):
    model = urnbox.build(stopping_study(), f"{name}:unpooled")
    x = model.draw_prior(np.random.default_rng(0), 1)[1]
    for index in (slice(None), model.participant):
        with pm.Model(coords={"participant": model.participants}) as graph:
            given = {p.link_name: values[index] for p, values in zip(model.rule.free, x[0], strict=True)}
            urnbox.likelihood(name, stopping_study(), **given)
        np.testing.assert_allclose(logp(graph), log_likelihood(model, x)[0], rtol=1e-9)


def test_simulated_reports_feed_a_rule_that_reads_them():
    model, rng = urnbox.build(report_study(), "anchored:pooled"), np.random.default_rng(0)
    x = model.draw_prior(rng, 1)[1]
    with pm.Model():
        given = {p.link_name: value for p, value in zip(model.rule.free, x[0, :, 0], strict=True)}
        outcome = urnbox.likelihood("anchored", report_study(), **given)
    inputs = [v.eval(mode=PYTHON) for v in outcome.owner.inputs[2:]]
    ours = outcome.owner.op.observed.random(*inputs, rng=np.random.default_rng(1))
    theirs = Predictor.of(model, model.stimuli).simulate(model.theta(x[0]), np.random.default_rng(1))
    np.testing.assert_array_equal(ours, theirs.point)


@pytest.mark.parametrize(
    ("coords", "given", "message"),
    [
        ({}, {"gamma": np.ones(4), "p0": 0.5}, "needs pm.Model\\(coords"),
        ({"participant": IDS}, {"gamma": np.ones(5), "p0": 0.5}, "gamma has the shape \\(5,\\)"),
        ({"participant": list("abcd")}, {"gamma": np.ones(4), "p0": 0.5}, "must hold 'p0' exactly once"),
        ({}, {"gamma": 1}, "needs one value of p0, and got 0"),
        ({}, {"gamma": 1, "log_gamma": 0, "p0": 0.5}, "needs one value of gamma, and got 2"),
        ({}, {"gama": 1, "p0": 0.5}, "no parameter 'gama'"),
        ({}, {"gamma": -1, "p0": 0.5}, "gamma at -1"),
        ({}, {"gamma": np.nan, "p0": 0.5}, "missing or infinite"),
    ],
)
def test_wrong_parameters_get_one_clear_error(coords, given, message):
    with pm.Model(coords=coords), pytest.raises(urnbox.UrnboxError, match=message):
        urnbox.likelihood("weighting", URN, **given)


def test_a_length_is_never_guessed_against_declared_dimensions():
    with pm.Model(coords={"participant": IDS, "site": list("wxyz")}):
        by_site = pm.LogNormal("by_site", dims="site")
        with pytest.raises(urnbox.UrnboxError, match="dimensions \\('site',\\)"):
            urnbox.likelihood("weighting", URN, gamma=by_site, p0=0.5)
    with pm.Model(coords={"participant": IDS[::-1]}), pytest.raises(urnbox.UrnboxError, match="both of"):
        urnbox.likelihood("weighting", urn_study(trials=1), gamma=np.ones(4), p0=0.5)
    with pytest.raises(urnbox.UrnboxError, match=r"with pm\.Model"):
        urnbox.likelihood("bayes", URN)


def mixture_of_two(by, gammas=(0.3, 1.5), weights=(0.2, 0.8)):
    with pm.Model() as graph:
        parts = [urnbox.component("weighting", URN, gamma=gamma, p0=0.4) for gamma in gammas]
        urnbox.mixture(parts, weights, by=by)
    return graph, parts


@pytest.mark.slow
def test_mixtures_equal_their_sums_written_out():
    chances, weights = np.array([chance_of_choice(gamma, 0.4) for gamma in (0.3, 1.5)]), np.array([0.2, 0.8])
    graph, parts = mixture_of_two("trial")
    np.testing.assert_allclose(parts[1].log_likelihood.eval(mode=PYTHON), np.log(chances[1]))
    np.testing.assert_allclose(logp(graph), np.log(weights @ chances))
    graph, _ = mixture_of_two("participant")
    by_person = chances.reshape(2, 4, -1).prod(axis=2)
    assert logp(graph) == pytest.approx(np.log(weights @ by_person).sum())
    ((outcome, observed),) = outcomes_in(graph).items()
    _, given_the_rest, *_ = observed.log_probabilities(graph["observed_outcome"], *outcome.owner.inputs[2:])
    expected = (weights @ by_person)[WHO] / (weights @ (by_person[:, WHO] / chances))
    np.testing.assert_allclose(given_the_rest.eval(mode=PYTHON), np.log(expected))


@pytest.mark.parametrize("by", ["participant", "trial"])
def test_a_person_keeps_her_rule_in_simulations_only_if_the_mixture_is_by_participant(by):
    with pm.Model():
        parts = [
            urnbox.component("grether", URN, prior_weight=0, evidence_weight=0, bias=b) for b in (-50, 50)
        ]
        outcome = urnbox.mixture(parts, [0.2, 0.8], by=by)
    shares = pm.draw(outcome, 200, random_seed=0, mode=PYTHON).reshape(200, 4, -1).mean(axis=2)
    assert shares.mean() == pytest.approx(0.8, abs=0.05)
    assert np.isin(shares, (0, 1)).all() == (by == "participant")


def test_two_tasks_share_one_model():
    with pm.Model(coords={"participant": IDS}) as graph:
        urnbox.likelihood("weighting", URN, gamma=pm.LogNormal("gamma", dims="participant"), p0=0.5)
        with pytest.raises(urnbox.UrnboxError, match=r"pm\.Model\(name="):
            urnbox.likelihood("random", stopping_study())
        with pm.Model(name="box"):
            urnbox.likelihood("softmax", stopping_study(), alpha=0.02, beta=0.3, eta=5 * graph["gamma"])
    assert match(urnbox.read(URN), graph).outcome.name == "outcome"
    assert match(urnbox.read(stopping_study()), graph).outcome.name == "box::outcome"
    assert np.isfinite(graph.compile_logp(mode=PYTHON)({"gamma_log__": np.zeros(4)}))


def test_set_data_reaches_the_fitted_table_or_is_refused():
    study = urnbox.read(URN)
    with urnbox.build(URN, "weighting").graph as graph:
        pm.set_data({"n_blue": 4 - URN["n_blue"], "observed_outcome": 1 - URN["choice"]})
    found = match(study, graph)
    assert sorted(found.changed) == ["choice", "n_blue"]
    assert found.table["n_blue"].equals(4 - URN["n_blue"])
    assert found.table["choice"].equals(1 - URN["choice"])
    with pytest.raises(urnbox.UrnboxError, match="not the same ones"):
        match(urnbox.read(urn_study(seed=1)), graph)
    pm.set_data({"participant_of_trial": WHO[::-1]}, model=graph)
    with pytest.raises(urnbox.UrnboxError, match="build the model on them"):
        match(study, graph)


def test_an_unedited_graph_goes_to_the_default_sampler():
    built, named = urnbox.build(URN, "weighting"), urnbox.fit(URN, "weighting", min_ess=50).fit
    for given in (built, built.graph):
        assert urnbox.fit(URN, given, min_ess=50).fit.summary.equals(named.summary)
    with pytest.raises(urnbox.UrnboxError, match="formula= cannot change"):
        urnbox.fit(URN, built, formula="gamma ~ 1")
    with pytest.raises(urnbox.UrnboxError, match="not the same ones"):
        urnbox.fit(urn_study(seed=1), built)
    with pytest.raises(urnbox.UrnboxError, match="holds no trials"):
        urnbox.fit(URN, pm.Model())
    with built.graph:
        pm.Bernoulli("switch", 0.5)
    with pytest.raises(urnbox.UrnboxError, match="discrete variable 'switch'"):
        urnbox.fit(URN, built)
    with pytest.raises(urnbox.UrnboxError, match="was edited"):
        urnbox.predictive_check(built)


PEOPLE = urn_study(np.linspace(0.3, 1.6, 8), 30)
FIXED = {"prior_weight": 1, "bias": 0}


@pytest.fixture(scope="module")
def pair():
    """The built-in model, and the same one written by hand with its people in another order."""
    priors = {"mu_evidence_weight": "Normal(1, 1)", "sigma_evidence_weight": "HalfNormal(1)"}
    built_in = urnbox.fit(PEOPLE, "grether", fix=FIXED, prior=priors, population="normal", min_ess=2000).fit
    with pm.Model(coords={"participant": urnbox.read(PEOPLE).participants[::-1]}) as graph:
        mu, sigma = pm.Normal("mu", 1, 1), pm.HalfNormal("sigma", 1)
        weight = pm.Deterministic(
            "weight", mu + sigma * pm.Normal("z", dims="participant"), dims="participant"
        )
        urnbox.likelihood("grether", PEOPLE, evidence_weight=weight, **FIXED)
    return built_in, urnbox.fit(PEOPLE, graph, name="by hand")


@pytest.mark.slow
@pytest.mark.parametrize("route", ["weights", "refits", "refits without integrals"])
def test_a_hand_written_model_scores_as_the_built_in_one(pair, route, monkeypatch):
    built_in, own = pair[0].scores(), pair[1].fit
    if route != "weights":
        weigh = lopo.Estimate.weigh
        monkeypatch.setattr(
            lopo.Estimate, "weigh", lambda self, *p: (weigh(self, *p), setattr(self, "reliable", False))
        )
    if route == "refits without integrals":
        monkeypatch.setattr(graph_lopo, "_NODES", 0)
    own._scores = None
    scores = own.scores()
    assert scores["lopo_refitted"].all() == (route != "weights")
    assert scores["lopo_reliable"].all()
    error = np.hypot(scores["lopo_mcse"], built_in["lopo_mcse"])
    assert (abs(scores["lopo"] - built_in["lopo"]) < 4 * error).all()
    assert error.max() < 0.15
    for name in ("waic", "loo", "lopo_by_choice"):
        assert scores[name].sum() == pytest.approx(built_in[name].sum(), abs=0.6)


@pytest.mark.slow
def test_a_graphs_fit_is_summarised_checked_drawn_saved_and_compared(pair, tmp_path):
    import arviz as az

    built_in, result = pair
    own = result.fit
    assert own.converged
    medians = [
        fit.summary.query("parameter == @name").set_index("participant")["median"]
        for fit, name in ((own, "weight"), (built_in, "evidence_weight"))
    ]
    assert (medians[0] - medians[1]).abs().max() < 0.04
    checks = [urnbox.predictive_check(fit, draws=1000).measures for fit in (own, built_in)]
    np.testing.assert_allclose(checks[0]["predicted"], checks[1]["predicted"], atol=0.005)
    assert {"prior", "log_prior", "prior_predictive"} <= set(own.idata.children)
    result.saved(tmp_path)
    assert "by hand" in (tmp_path / "report.html").read_text(encoding="utf-8")
    loaded = urnbox.load(tmp_path).fit
    assert loaded.summarise(0.5).equals(own.summarise(0.5))
    assert az.loo(loaded.idata).elpd == pytest.approx(own.score("loo").elpd, abs=0.05)
    assert len(loaded.predict(2)) == 2 * len(PEOPLE)
    assert urnbox.compare(loaded, built_in).ranking("all")["elpd_diff"].abs().max() < 0.5
    for plot in (
        urnbox.plots.traces,
        urnbox.plots.forest,
        urnbox.plots.participants,
        urnbox.plots.choice_shares,
    ):
        assert plot(loaded).axes


@pytest.mark.slow
def test_edits_change_the_posterior_as_quadrature_says():
    built = urnbox.build(URN, "weighting:pooled", prior={"gamma": "LogNormal(0, 1)"})
    with pm.do(built.graph, {"p0": 0.3}, prune_vars=True) as graph:
        pm.Potential("pull", -20 * graph["gamma"])
        pm.set_data({"observed_outcome": np.where(WHO == 0, 1 - URN["choice"], URN["choice"])})
    fit = urnbox.fit(URN, graph, target_accept=0.85).fit
    assert (fit.name, fit.record.sampler, fit.converged) == ("weighting:pooled (edited)", "nuts", True)
    grid = np.exp(np.linspace(-7, 2, 2001))
    chances = np.abs((WHO == 0) - chance_of_choice(grid[:, None], 0.3))
    density = chances.prod(axis=1) * np.exp(-20 * grid - np.log(grid) ** 2 / 2)
    (row,) = fit.summary.query("parameter == 'gamma'").itertuples()
    assert abs(row.mean - density @ grid / density.sum()) < 4 * row.sd / np.sqrt(row.ess_bulk)
    hers = chances.reshape(len(grid), 4, -1).prod(axis=2)
    exact, scores = np.log(density.sum() / (density @ (1 / hers))), fit.scores()
    assert (abs(scores["lopo"] - exact) < 4 * scores["lopo_mcse"]).all()


@pytest.mark.slow
def test_people_who_depend_on_each_other_are_not_integrated_apart():
    from pymc.model.transform.optimization import freeze_dims_and_data

    from urnbox.inference.graph_terms import GraphTerms

    values = {"z": np.random.default_rng(0).normal(size=(2, 10, 4))}
    for centred in (False, True):
        with pm.Model(coords={"participant": IDS}) as graph:
            z = pm.Normal("z", dims="participant")
            pm.Normal("symptom", z, observed=np.zeros(4), dims="participant")
            urnbox.likelihood("weighting", URN, log_gamma=z - z.mean() if centred else z, p0=0.5)
        terms = GraphTerms(freeze_dims_and_data(graph), "outcome", WHO)
        assert (graph_lopo.GraphLopo(terms, None, values).nodes == 0) == centred


@pytest.mark.slow
def test_a_prior_that_the_kernels_lack_goes_to_nuts():
    fit = urnbox.fit(URN, "weighting:pooled", fix={"p0": 0.4}, prior={"gamma": "Rice(nu=1, sigma=0.5)"}).fit
    assert (fit.name, fit.record.sampler, fit.converged) == ("weighting:pooled", "nuts", True)
    assert np.isfinite(fit.score("lopo").elpd)
