"""What follows the fit of a user's graph: classes, replays, predictions, and draws that she hands over."""

import numpy as np
import pandas as pd
import pymc as pm
import pytest
import xarray as xr
from scipy.special import expit, logsumexp
from small_studies import urn_study

import urnbox

pytestmark = [pytest.mark.ci, pytest.mark.filterwarnings("ignore:.*(BLAS|object mode|[Cc]annot cache)")]
BIASES = np.array([-1.2, 1.2])
RNG = np.random.default_rng(0)
TRIALS = urn_study(np.ones(8), 12).assign(stake=RNG.integers(2, size=96) / 2)
WHO = np.repeat(np.arange(8), 12)
TRIALS["choice"] = (RNG.random(96) < expit(BIASES[WHO % 2] + TRIALS["stake"])).astype(int)
GRID = np.linspace(-5, 5, 1001)


def mixture():
    """Two kinds of people, whose bias also follows the stake."""
    with pm.Model() as graph:
        shift = pm.Normal("slope") * pm.Data("stake", TRIALS["stake"], dims="trial")
        idle = {"prior_weight": 0, "evidence_weight": 0}
        kinds = [urnbox.component("grether", TRIALS, bias=bias + shift, **idle) for bias in BIASES]
        urnbox.mixture(kinds, [0.4, 0.6], by="participant")
    return graph


def by_quadrature():
    """Give the slope's posterior on the grid, and by slope each person's classes and probability."""
    x = BIASES[:, None] + GRID[:, None, None] * TRIALS["stake"].to_numpy()
    by_trial = np.log(expit((2 * TRIALS["choice"].to_numpy() - 1) * x))
    joint = by_trial.reshape(GRID.size, 2, 8, 12).sum(axis=3) + np.log([[0.4], [0.6]])
    hers = logsumexp(joint, axis=1)
    density = np.exp(hers.sum(axis=1) - GRID**2 / 2)
    return density / density.sum(), np.exp(joint - hers[:, None]), np.exp(hers)


@pytest.fixture(scope="module")
def fit():
    return urnbox.fit(TRIALS, mixture(), name="two kinds").fit


def chance_of_h1(stake):
    density, classes, _ = by_quadrature()
    return np.einsum("g,gkp,gk->p", density, classes, expit(BIASES + GRID[:, None] * stake))


def test_nuts_gives_the_posterior_classes_and_lopo_of_quadrature(fit):
    density, classes, hers = by_quadrature()
    assert (fit.record.sampler, fit.converged, type(fit)) == ("nuts", True, urnbox.Fit)
    (row,) = fit.summary.itertuples()
    assert abs(row.mean - density @ GRID) < 4 * row.sd / np.sqrt(row.ess_bulk)
    assert list(fit.classes) == ["grether #1", "grether #2"]
    np.testing.assert_allclose(fit.classes, np.tensordot(density, classes, 1).T, atol=0.01)
    scores = fit.scores()
    assert (abs(scores["lopo"] + np.log(density @ (1 / hers))) < 4 * scores["lopo_mcse"]).all()


def test_a_person_is_replayed_in_her_own_class(fit):
    replayed = fit.predict(2000).query("stake == 0").groupby("participant")["choice"].mean()
    np.testing.assert_allclose(replayed, chance_of_h1(0), atol=0.03)
    assert np.ptp(chance_of_h1(0)) > 0.4
    assert not urnbox.predictive_check(fit).participants["badly_fitted"].any()


def test_latents_weigh_the_components_by_her_class(fit):
    found = fit.latents()[TRIALS["stake"] == 0].groupby("participant")["p_chose_h1"].mean()
    np.testing.assert_allclose(found, chance_of_h1(0), atol=0.01)
    assert set(fit.latents(2)[lambda t: np.tile(TRIALS["stake"] == 0, 2)]["logit_chose_h1"]) == set(BIASES)


def test_new_trials_are_predicted_from_the_graphs_data(fit):
    design = TRIALS.head(10).drop(columns=["participant", "choice"]).assign(stake=-1.0)
    predicted = fit.predict(300, trials=design).groupby("participant")["choice"].mean()
    np.testing.assert_allclose(predicted, chance_of_h1(-1), atol=0.05)
    with pytest.raises(urnbox.UrnboxError, match="depend on 'stake'"):
        fit.predict(trials=design.drop(columns="stake"))
    with pytest.raises(urnbox.UrnboxError, match="'new' is not in the fit"):
        fit.predict(trials=design.assign(participant="new"))


@pytest.mark.slow
def test_a_saved_fit_keeps_its_classes_and_gets_its_graph_back(fit, tmp_path):
    fit.save(tmp_path / "fit.nc")
    loaded = urnbox.load(tmp_path / "fit.nc")
    pd.testing.assert_frame_equal(loaded.classes, fit.classes)
    pd.testing.assert_frame_equal(loaded.predict(2)[["choice"]], fit.predict(2)[["choice"]])
    with pytest.raises(urnbox.UrnboxError, match=r"idata=fit\.tree"):
        loaded.latents()
    again = urnbox.fit(TRIALS, mixture(), idata=loaded.tree).fit
    pd.testing.assert_frame_equal(again.latents(), fit.latents())
    np.testing.assert_allclose(again.scores()["lopo"], fit.scores()["lopo"])


@pytest.mark.slow
def test_draws_of_another_model_are_refused(fit):
    tree = fit.tree.copy()
    renamed = xr.DataTree.from_dict({"posterior": tree["posterior"].to_dataset().rename(slope="other")})
    short = tree.isel(draw=slice(10))
    tree["observed_data"] = 1 - tree["observed_data"].to_dataset()
    cases = {"values of 'outcome'": tree, "variable 'slope'": renamed, "at least 2 chains": short, "dict": {}}
    for message, idata in cases.items():
        with pytest.raises(urnbox.UrnboxError, match=message):
            urnbox.fit(TRIALS, mixture(), idata=idata)
    with pytest.raises(urnbox.UrnboxError, match="Pass that model"):
        urnbox.fit(TRIALS, "bayes", idata=fit.tree)
    with pytest.raises(urnbox.UrnboxError, match=r"urnbox.fit\(trials, model, idata"):
        urnbox.compare(fit.tree, fit)


PEOPLE = urn_study(np.linspace(0.3, 1.6, 8), 30)
FIXED = {"prior_weight": 1, "bias": 0}
SAMPLING = {"chains": 2, "cores": 1, "target_accept": 0.95, "random_seed": 0, "progressbar": False}


def assert_same_lopo(one, other):
    scores = one.scores(), other.scores()
    error = np.hypot(*(own["lopo_mcse"] for own in scores))
    assert (abs(scores[0]["lopo"] - scores[1]["lopo"]) < 4 * error).all()
    assert error.max() < 0.15


@pytest.mark.slow
def test_draws_of_a_model_in_named_dimensions_are_scored_without_sampling_again(tmp_path):
    import pymc.dims as pmd

    priors = {"mu_evidence_weight": "Normal(1, 1)", "sigma_evidence_weight": "HalfNormal(1)"}
    built_in = urnbox.fit(PEOPLE, "grether", fix=FIXED, prior=priors, population="normal", min_ess=2000).fit
    with pm.Model(coords={"participant": urnbox.read(PEOPLE).participants[::-1]}) as graph:
        mu, sigma = pmd.Normal("mu", 1, 1), pmd.HalfNormal("sigma", 1)
        weight = mu + sigma * pmd.Normal("z", dims="participant")
        urnbox.likelihood("grether", PEOPLE, evidence_weight=weight, **FIXED)
        idata = pm.sample(1500, **SAMPLING)
    result = urnbox.fit(PEOPLE, graph, idata=idata, out=tmp_path)
    own = result.fit
    np.testing.assert_array_equal(own.tree["posterior"]["z"], idata["posterior"]["z"])
    assert "sampled in PyMC by the user" in (tmp_path / "report.html").read_text(encoding="utf-8")
    assert_same_lopo(own, built_in)
    assert set(own.idata["log_prior"].data_vars) == {"mu", "sigma"}
    np.testing.assert_allclose(own.latents()["p_red"], built_in.latents()["p_red"], atol=0.02)
    assert len(own.predict(2, trials=PEOPLE.head(40))) == 80


def error_of_classes(fit):
    import arviz as az

    chains = zip(fit.posterior.hyperparameters, fit.posterior.random_effects, strict=True)
    chances = [fit.model.population.p_atypical(*chain) for chain in chains]
    return az.mcse(xr.Dataset({"p": (("chain", "draw", "participant"), chances)}))["p"].to_numpy()


@pytest.mark.slow
def test_the_default_population_is_scored_alike_by_the_kernels_and_by_its_graph():
    built = urnbox.build(PEOPLE, "grether", fix=FIXED)
    default = urnbox.fit(PEOPLE, built, min_ess=2000).fit
    idata = pm.sample(1500, model=built.graph, **SAMPLING)
    handed, copied = (urnbox.fit(PEOPLE, graph, idata=idata).fit for graph in (built, built.graph.copy()))
    assert handed.has_model
    assert not copied.has_model
    assert set(copied.summary["parameter"]) == set(default.summary["parameter"])
    assert_same_lopo(copied, default)
    assert_same_lopo(handed, default)
    error = np.hypot(*map(error_of_classes, (handed, default)))
    assert (abs(handed.classes["atypical"] - default.classes["atypical"]) < 4 * error).all()
