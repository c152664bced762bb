"""ArviZ's own functions work on ``fit.idata`` at the first try, and agree with ours."""

import functools
from pathlib import Path

import arviz as az
import matplotlib.pyplot as plt
import numpy as np
import pytest
import xarray as xr
from scipy import stats

import urnbox

pytestmark = [pytest.mark.ci, pytest.mark.filterwarnings("ignore::UserWarning", "ignore::FutureWarning")]
GROUPS = {"posterior", "prior", "prior_predictive", "posterior_predictive", "log_likelihood", "log_prior"}
KINDS = ["bayes", "weighting:pooled", "loaded box"]


@functools.cache
def fitted(kind):
    if kind == "loaded box":
        return urnbox.load(Path(__file__).parent / "data" / "format_1_box.nc")
    trials = urnbox.example("urn").query("condition == 'PcLu'").head(100)
    prior = {} if kind == "bayes" else {"gamma": "HalfNormal(2)"}
    return urnbox.fit(trials, kind, prior=prior, min_ess=50, max_iterations=500).fit


@pytest.mark.parametrize("kind", ["bayes", pytest.param(KINDS[1], marks=pytest.mark.slow), "loaded box"])
def test_arviz_works_at_the_first_try(kind, tmp_path):
    fit = fitted(kind)
    idata = fit.idata
    assert set(idata.children) == GROUPS | {"observed_data", "constant_data"}
    assert set(fit.tree.children) == {"posterior", "observed_data"}
    assert idata["constant_data"]["participant"].to_numpy().tolist() == fit.table["participant"].tolist()
    np.testing.assert_allclose(az.loo(idata, reff=1.0).elpd_i, fit.score("loo").elpd_i, atol=1e-8)
    assert az.loo(idata).elpd == pytest.approx(fit.score("loo").elpd, abs=0.1)
    pit = az.loo_pit(idata)["outcome"]
    assert pit.size == len(fit.table)
    assert ((pit >= 0) & (pit <= 1 + 1e-9)).all()
    names = ["mu_log_alpha"] if kind == "loaded box" else None  # ArviZ draws at most 40 panels.
    assert np.isfinite(az.psense_summary(idata, var_names=names)[["prior", "likelihood"]]).all(axis=None)
    predictive = az.plot_ppc_rootogram if kind == "loaded box" else az.plot_ppc_pava
    for plot in (predictive, az.plot_loo_pit, functools.partial(az.plot_prior_posterior, var_names=names)):
        assert any(ax.has_data() for ax in plot(idata).viz["figure"].item().axes)
    plt.close("all")
    idata.to_netcdf(tmp_path / "idata.nc", engine="h5netcdf")
    assert set(xr.load_datatree(tmp_path / "idata.nc").children) == set(idata.children)


def test_arviz_compares_a_model_without_parameters():
    fits = {kind: fitted(kind) for kind in KINDS[:2]}
    theirs = az.compare({kind: fit.idata for kind, fit in fits.items()}, round_to="none")
    ours = urnbox.compare(*fits.values()).table.query("criterion == 'loo'").set_index("model")
    np.testing.assert_allclose(
        theirs[["elpd", "weight"]], ours.loc[theirs.index, ["elpd", "weight"]], atol=0.02
    )


def test_the_groups_hold_what_they_say():
    fit = fitted("weighting:pooled")
    idata = fit.idata
    assert stats.kstest(idata["prior"]["gamma"][0], stats.halfnorm(0, 2).cdf).pvalue > 0.001
    exact = stats.halfnorm(0, 2).logpdf(idata["posterior"]["gamma"])
    np.testing.assert_allclose(idata["log_prior"]["gamma"], exact, atol=1e-8)
    # A replicate repeats the recorded choice with that choice's likelihood.
    repeated = idata["posterior_predictive"]["outcome"] == idata["observed_data"]["outcome"]
    chance = np.exp(idata["log_likelihood"]["outcome"]).mean(("chain", "draw"))
    error = np.sqrt(0.25 * chance.size / repeated.size)
    assert abs(repeated.mean(("chain", "draw")) - chance).max() < 4 * error
    ours = urnbox.prior_sensitivity(fit).table.set_index("parameter")[["prior", "likelihood"]]
    np.testing.assert_allclose(az.psense_summary(idata).loc[ours.index, ours.columns], ours, atol=1e-3)


def test_arviz_shows_effects_and_not_the_coordinates_in_which_they_are_sampled():
    fit = urnbox.load(Path(__file__).parent / "data" / "format_1_box.nc")
    assert {"coef_log_alpha", "lkj"} <= set(fit.tree["posterior"].data_vars)
    for group in ("posterior", "prior"):
        names = set(fit.idata[group].data_vars)
        assert {"effect_log_alpha", "correlation"} <= names
        assert not [name for name in names if "coef_" in name or name == "lkj"]


@pytest.mark.slow
@pytest.mark.parametrize("path", sorted(Path(__file__).with_name("data").glob("*.nc")), ids=lambda p: p.stem)
def test_pymc_predicts_from_a_saved_fit(path):
    import pymc as pm

    fit = urnbox.load(path)
    chance = np.exp(fit.idata["log_likelihood"]["outcome"].isel(draw=slice(40)).to_numpy())
    for tree in (fit.tree, fit.idata):
        quick = {"compile_kwargs": {"mode": "FAST_COMPILE"}, "random_seed": 0, "progressbar": False}
        drawn = pm.sample_posterior_predictive(tree.isel(draw=slice(40)), model=fit.model.graph, **quick)
        repeated = drawn["posterior_predictive"]["outcome"] == fit.tree["observed_data"]["outcome"]
        repeated = repeated.all("step") if "step" in repeated.dims else repeated
        assert abs(repeated.sum() - chance.sum()) < 4 * np.sqrt((chance * (1 - chance)).sum())
