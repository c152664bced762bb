"""Bootstrap intervals and likelihood-ratio tests."""

from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from slow_models import Observer

import urnbox
from urnbox import UrnboxError
from urnbox.frequentist.fits import mle
from urnbox.frequentist.ratios import likelihood_ratio
from urnbox.inference.kernels.likelihood import Predictor, simulate_trials
from urnbox.inference.mle.bootstrap import parametric_replicates, percentile_limits
from urnbox.inference.mle.estimates import Values, maximise, values_of
from urnbox.inference.mle.maximiser import NEVER_ERRS
from urnbox.inference.mle.multistart import MultiStart
from urnbox.models.responses.choices import outcome_probabilities
from urnbox.models.trials import Outcome

THESIS = pd.read_csv(Path(__file__).parent / "data" / "box_thesis_individuals.csv")
URN = urnbox.example("urn").query("condition == 'PuLu'")


def test_individual_61_against_her_exact_bootstrap_distribution():
    """All 26³ outcomes of her three trials are fitted, and weighted by the shared likelihood."""
    data = THESIS.query("participant == 61")
    model = urnbox.build(data, "softmax:unpooled")
    fit = maximise(model)
    alpha, eta = fit.values.estimate[0]
    predicted = Predictor.of(model, model.stimuli)(np.array([[alpha, 0.0, eta]]))
    ends = outcome_probabilities(model.response.chances(predicted), model.stimuli)
    steps, last = np.divmod(np.array(list(product(range(26), repeat=3))), 2)
    weight = ends[last, np.arange(3), steps].prod(axis=1)
    trials = model.trials.select(np.tile(np.arange(3), len(weight)), np.repeat(np.arange(len(weight)), 3))
    maxima = fit.search.fit(trials._replace(outcome=Outcome(steps.ravel(), last.ravel())))
    values = values_of(fit.search, maxima)
    lower = np.quantile(values.range_lower, 0.05, axis=0, weights=weight, method="inverted_cdf")
    upper = np.quantile(values.range_upper, 0.95, axis=0, weights=weight, method="inverted_cdf")
    # Those who never err are the ideal observers of some α, who can be listed without any fitting.
    flawless, path = set(), model.stimuli.path
    reds, p_red = (
        model.task.tables["n_red"][0, path].astype(int).tolist(),
        model.task.tables["p_red"][0, path],
    )
    for alpha in np.geomspace(1e-4, 1, 300):
        losses = Observer({"n_boxes": 12}, alpha).losses
        stops = [next(i for i, u in enumerate(red) if np.argmin(losses(i, u)) < 2) for red in reds]
        flawless.add((tuple(stops), tuple(1 * (p_red[range(3), stops] > 0.5))))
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


def test_unrecorded_colours_and_stops_are_drawn_for_each_replicate():
    data = THESIS.query("participant == 61").assign(limited=1, sequence=["RRRBR", "BRBRBB", "BBRB"])
    model = urnbox.build(data, "softmax:unpooled")
    always_opens = MultiStart(model, np.random.default_rng(0))
    at = np.array([axis.coordinate(v) for axis, v in zip(always_opens.axes, (10, 10, -100), strict=True)])
    unit = maximise(model).units[0]
    ((trials, _),) = parametric_replicates(always_opens, unit, at, 500, np.random.default_rng(0))
    path = trials.stimuli.path
    assert (path[::3, :6] == model.stimuli.path[0, :6]).all() and len(set(path[::3, 8])) > 1
    assert set(trials.outcome.steps[::3]) == set(range(5, 12))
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


@pytest.mark.slow
def test_p_values_are_uniform_under_the_null():
    person = URN[URN["participant"] == URN["participant"].iloc[0]].drop(columns="participant")
    model = urnbox.build(pd.DataFrame({"participant": range(300)}).merge(person, how="cross"), "bayes")
    data = model.task.record(*simulate_trials(model, np.empty((1, 0)), np.random.default_rng(0)))
    p = likelihood_ratio(data, "weighting", "bayes", bootstrap=99).table["p_value"][1:]
    for share in (0.1, 0.5):
        assert (p <= share).mean() == pytest.approx(share, abs=3 * np.sqrt(share * (1 - share) / 300))


@pytest.mark.parametrize(
    ("model", "null", "df"),
    [
        ("softmax", "alpha=0", 1),
        ("softmax:pooled", {"eta": 10}, 1),
        pytest.param("urgency", "softmax", 2, marks=pytest.mark.slow),
    ],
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
