"""Bootstrap intervals and likelihood-ratio tests."""

from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import urnbox
from urnbox import UrnboxError
from urnbox.frequentist.fits import mle
from urnbox.frequentist.ratios import likelihood_ratio
from urnbox.inference.kernels.likelihood import simulate_trials
from urnbox.inference.mle.bootstrap import percentile_limits, replayed
from urnbox.inference.mle.estimates import Values, maximise, values_of
from urnbox.inference.mle.maximiser import NEVER_ERRS
from urnbox.models.replay import outcome_probabilities
from urnbox.models.rules.observer import induct
from urnbox.models.tasks.stopping import LOSS_NAMING, P_RED

THESIS = pd.read_csv(Path(__file__).parent / "data" / "box_thesis_individuals.csv")
URN = urnbox.example("urn").query("condition == 'PuLu'")


def test_individual_61_against_her_exact_bootstrap_distribution():
    """All 26³ outcomes of her three trials are fitted, and weighted by the shared likelihood."""
    data = THESIS.query("participant == 61")
    model = urnbox.build(data, "softmax:unpooled")
    fit, table = maximise(model), model.task.tables[0]
    theta = model.rule.theta(dict(zip(("alpha", "eta"), fit.values.estimate.T, strict=True)))
    ends = outcome_probabilities(model.choice_probabilities(model.stimuli)(theta), model.stimuli.limit)
    steps, last = np.divmod(np.array(list(product(range(26), repeat=3))), 2)
    weight = ends[last, np.arange(3), steps].prod(axis=1)
    trials = model.trials.select(np.tile(np.arange(3), len(weight)), np.repeat(np.arange(len(weight)), 3))
    maxima = fit.search.fit(replace(trials, steps=steps.ravel(), last=last.ravel()))
    values = values_of(fit.search, maxima)
    lower = np.quantile(values.range_lower, 0.05, axis=0, weights=weight, method="inverted_cdf")
    upper = np.quantile(values.range_upper, 0.95, axis=0, weights=weight, method="inverted_cdf")
    # Those who never err are the ideal observers of some α, who can be listed without any fitting.
    flawless = set()
    for alpha in np.geomspace(1e-4, 1, 300):
        loss_open, value = np.zeros((2, table.shape[1]))
        induct(table, alpha, 0.0, 0.0, loss_open, value)
        stops = (loss_open >= table[LOSS_NAMING])[model.stimuli.path].argmax(axis=1)
        flawless.add((tuple(stops), tuple(1 * (table[P_RED, model.stimuli.path[range(3), stops]] > 0.5))))
    share = sum(ends[colours, range(3), stops].prod() for stops, colours in flawless)
    assert weight.sum() == pytest.approx(1)
    assert weight[maxima.kind == NEVER_ERRS].sum() == pytest.approx(share, abs=1e-8)
    # The thesis's lower limits are 0 and 10.0. It gives η an upper limit, but over 5% of these never err.
    assert lower == pytest.approx([0, 10.0], abs=0.05) and share > 0.05 and upper[1] == np.inf
    inner = np.quantile(values.range_lower[:, 0], 0.95, weights=weight, method="inverted_cdf")
    assert inner == pytest.approx(0.045, abs=5e-4) and upper[0] > inner

    result = mle(data, "softmax", bootstrap=40_000)
    assert result.table["boot_lower"].tolist() == pytest.approx(lower, rel=0.02)
    assert result.table["boot_upper"].tolist() == pytest.approx(upper, rel=0.02)
    assert (result.replicates["status"] == "never_errs").mean() == pytest.approx(share, abs=0.004)


def test_an_interval_of_no_width_is_withheld():
    result = mle(THESIS.query("participant == 44"), "softmax", bootstrap=50)
    alpha, eta = result.table.itertuples()
    assert (alpha.boot_lower, alpha.boot_upper) == (alpha.range_lower, alpha.range_upper)
    assert np.isnan([eta.boot_lower, eta.boot_upper]).all()
    assert any("not certainty" in note for note in result.notes)


def test_percentiles_are_order_statistics_of_the_outer_ends():
    low = np.arange(1.0, 100)[:, None]
    high = np.where(low > 95, np.inf, low + 0.5)
    assert percentile_limits(Values(low, low, low, high), 0.9) == (5, 95.5)
    assert percentile_limits(Values(low, low, low, high), 0.95) == (2, np.inf)


def test_resampling_needs_enough_trials():
    few = mle(THESIS, "softmax", bootstrap=50, resample="trials")
    assert few.table["boot_lower"].isna().all() and few.replicates.empty
    assert any("resampling needs 10 trials" in note for note in few.notes)


@pytest.mark.parametrize("resample", ["parametric", "trials"])
def test_with_many_trials_the_bootstrap_agrees_with_the_profile(resample):
    gamma = mle(URN, "weighting:pooled", bootstrap=1000, resample=resample).table.iloc[0]
    width = gamma["upper"] - gamma["lower"]
    assert gamma["boot_lower"] == pytest.approx(gamma["lower"], abs=0.15 * width)
    assert gamma["boot_upper"] == pytest.approx(gamma["upper"], abs=0.15 * width)


def test_unrecorded_colours_and_stops_are_dealt_for_each_replicate():
    data = THESIS.query("participant == 61").assign(limited=1, sequence=["RRRBR", "BRBRBB", "BBRB"])
    model = urnbox.build(data, "softmax:unpooled")
    always_open = np.log(np.broadcast_to([[[1e-9]], [[1e-9]], [[1.0]]], (3, 1, model.task.tables.shape[2])))
    ((trials, _),) = replayed(model, maximise(model).units[0], always_open, 500, np.random.default_rng(0))
    assert (trials.path[::3, :6] == model.trials.path[0, :6]).all() and len(set(trials.path[::3, 8])) > 1
    assert set(trials.steps[::3]) == set(range(5, 12))
    assert any("drawn from the hazard" in note for note in mle(data, "softmax", bootstrap=20).notes)


def test_one_seed_gives_one_result_on_any_number_of_cores(monkeypatch):
    def replicates(cores, seed):
        monkeypatch.setenv("URNBOX_CORES", str(cores))
        return mle(THESIS, "softmax,threshold", bootstrap=10, seed=seed).replicates

    assert replicates(1, 3).equals(replicates(2, 3)) and not replicates(1, 3).equals(replicates(1, 4))


def test_the_ratio_is_twice_the_gain_and_sums_over_people(tmp_path):
    result = likelihood_ratio(URN, "weighting", "bayes", bootstrap=199, out=tmp_path)
    total, each = result.table.iloc[0], result.table.iloc[1:]
    full, null = (mle(URN, m).table.drop_duplicates("participant")["loglik"] for m in ("weighting", "bayes"))
    np.testing.assert_allclose(each["statistic"], 2 * (full.to_numpy() - null.to_numpy()))
    assert total["participant"] == "" and total["statistic"] == pytest.approx(each["statistic"].sum())
    assert total["df"] == 2 * len(each) and total["p_value"] == 1 / 200
    assert (tmp_path / "likelihood_ratio.csv").exists() and "against bayes" in repr(result)


def test_p_values_are_uniform_under_the_null():
    person = URN[URN["participant"] == URN["participant"].iloc[0]].drop(columns="participant")
    model = urnbox.build(pd.DataFrame({"participant": range(300)}).merge(person, how="cross"), "bayes")
    data = model.task.record(*simulate_trials(model, np.empty((1, 0)), np.random.default_rng(0)))
    p = likelihood_ratio(data, "weighting", "bayes", bootstrap=99).table["p_value"][1:]
    for share in (0.1, 0.5):
        assert (p <= share).mean() == pytest.approx(share, abs=3 * np.sqrt(share * (1 - share) / 300))


@pytest.mark.parametrize(
    ("model", "null", "df"),
    [("softmax", "alpha=0", 1), ("softmax:pooled", {"eta": 10}, 1), ("urgency", "softmax", 2)],
)
def test_other_nulls(model, null, df):
    result = likelihood_ratio(THESIS, model, null, bootstrap=19)
    assert result.table["df"].iloc[-1] == df and result.table["p_value"].between(0.05, 1).all()
    assert not any("null fits better" in note for note in result.notes)


@pytest.mark.parametrize(
    ("model", "null", "message"),
    [
        ("urgency", "threshold", "not a special case"),
        ("urgency", "softmax+lapse", "not a special case"),
        ("softmax", "softmax", "fewer parameters"),
        ("urgency", "softmax:pooled", "differ in pooling"),
        ("softmax", "gamma=1", "Cannot fix 'gamma'"),
    ],
)
def test_models_that_are_not_nested_are_refused(model, null, message):
    with pytest.raises(UrnboxError, match=message):
        likelihood_ratio(THESIS, model, null)
