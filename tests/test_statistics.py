"""Diagnostics, importance sampling, stacking and selection, against ArviZ and closed forms."""

import arviz as az
import numpy as np
import pytest
import xarray as xr
from scipy import signal, special, stats

from urnbox.inference.mcmc.diagnostics import diagnose
from urnbox.inference.posterior.quantities import describe
from urnbox.inference.scoring.comparison import stacking_weights
from urnbox.inference.scoring.frequencies import select
from urnbox.inference.scoring.psis import smooth


@pytest.mark.parametrize("length", [50, 301, 1000])
def test_diagnostics_are_arvizs(length):
    noise = np.random.default_rng(length).normal(size=(4, length))
    chains = [signal.lfilter([1], [1, -rho], noise) for rho in (-0.6, 0, 0.5, 0.95)]
    chains += [
        np.exp(3 * chains[2]),
        noise + np.arange(4)[:, None],
        noise * [[1], [1], [1], [4]],
        noise.round(),
    ]
    found = diagnose(np.stack(chains, axis=-1))
    data = xr.Dataset({"x": (("q", "chain", "draw"), np.array(chains))})
    np.testing.assert_allclose(found.r_hat, az.rhat(data)["x"], rtol=1e-8)
    np.testing.assert_allclose(found.ess_bulk, az.ess(data)["x"], rtol=1e-8)
    if length % 2 == 0:  # Otherwise the middle draw, which splitting drops, still moves ArviZ's quantiles.
        np.testing.assert_allclose(
            found.ess_tail, az.ess(data, method="tail", prob=(0.05, 0.95))["x"], rtol=1e-8
        )


def test_stuck_or_broken_chains_never_pass():
    draws = np.random.default_rng(0).normal(size=(4, 500, 4))
    draws[:, :, 0], draws[0, :, 1], draws[2, 7, 2] = 1.0, 0.0, np.nan
    assert diagnose(draws).met(100).tolist() == [False, False, False, True]


def test_summaries_are_numpys():
    values = np.random.default_rng(0).lognormal(size=(101, 3))
    found = describe(values, 0.8)
    np.testing.assert_allclose(
        [found[name] for name in ("lower", "median", "upper", "mean", "sd")],
        [*np.quantile(values, [0.1, 0.5, 0.9], axis=0), values.mean(0), values.std(0, ddof=1)],
    )


@pytest.mark.parametrize("draws", [100, 4000])
def test_smoothed_weights_are_arvizs(draws):
    ratios = np.random.default_rng(0).normal(size=(4, draws)) * [[0.1], [1], [2], [5]]
    log_likelihood = xr.DataArray(-ratios[:, None], dims=("set", "chain", "draw"))
    weights, k = log_likelihood.azstats.psislw(dim=["chain", "draw"], r_eff=1.0)
    found = smooth(ratios)
    np.testing.assert_allclose(found[0], weights.transpose("set", ...).to_numpy()[:, 0], atol=1e-8)
    np.testing.assert_allclose(found[1], k, atol=1e-8)


def test_constant_ratios_get_equal_weights():
    weights, k = smooth(np.full((1, 200), -3.0))
    np.testing.assert_allclose(np.exp(weights), 1 / 200)
    assert k < 0.5


def test_a_plateau_of_ratios_is_reliable_and_one_dominant_draw_is_not():
    ratios = np.zeros((3, 400))
    ratios[0, :200], ratios[1, 7], ratios[2] = -50, 30, -1000.0 * np.arange(400)
    weights, k = smooth(ratios)
    np.testing.assert_allclose(np.exp(weights[0, 200:]), 1 / 200)
    assert k[0] < 0.5 < 0.7 < k[1:].min()


def test_stacking_finds_the_best_mixture_however_small_the_probabilities():
    pointwise = np.random.default_rng(0).normal(size=(40, 2))
    grid = np.linspace(0, 1, 10001)
    best = grid[np.log(np.exp(pointwise) @ [grid, 1 - grid]).sum(axis=0).argmax()]
    np.testing.assert_allclose(stacking_weights(pointwise - 5000), [best, 1 - best], atol=2e-4)


def test_selection_is_exact_when_each_persons_model_is_certain():
    found = select(-100 * np.eye(2)[[1] * 7 + [0] * 3], np.random.default_rng(0))
    posterior, null = stats.beta(8, 4), 0.5**10
    risk = null / (null + special.beta(8, 4))
    assert (found.frequency[0], found.frequency_sd[0]) == pytest.approx((posterior.mean(), posterior.std()))
    assert found.omnibus_risk == pytest.approx(risk)
    assert found.exceedance[0] == pytest.approx(posterior.sf(0.5), abs=0.004)
    assert found.protected_exceedance[0] == pytest.approx(
        (1 - risk) * posterior.sf(0.5) + risk / 2, abs=0.004
    )


def test_selection_without_evidence_prefers_nothing():
    found = select(np.full((12, 3), -800.0), np.random.default_rng(0))
    np.testing.assert_allclose(found.frequency, 1 / 3)
    np.testing.assert_allclose(found.protected_exceedance, 1 / 3, atol=0.005)
    assert found.omnibus_risk >= 0.5
