"""Recovery, power, calibration and prior sensitivity."""

import importlib.util
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from small_studies import urn_study

import urnbox
from urnbox.cli import main
from urnbox.inference.posterior.quantities import flat
from urnbox.inference.posterior.sensitivity import log_priors
from urnbox.inference.simulation.calibration import RANKS, uniformity
from urnbox.inference.simulation.power import power_table, smoothed_power
from urnbox.inference.simulation.recovery import accuracy, confusion

spec = importlib.util.spec_from_file_location("trust", Path(__file__).parents[1] / "results" / "trust.py")
spec.loader.exec_module(trust := importlib.util.module_from_spec(spec))

URNS = trust.urns((0.2, 0.7), 20)
QUICK = {"min_ess": 50, "executor": "threads"}


def test_an_informative_design_recovers_parameters_by_both_methods(tmp_path):
    URNS.to_csv(design := tmp_path / "design.csv", index=False)
    words = (
        f"recover {design} --model grether --replicates 2 --n-participants 25 --min-ess 50 --out {tmp_path}"
    )
    assert main(words.split()) == 0
    table = pd.read_csv(tmp_path / "recovery.csv")
    assert list(table)[:7] == ["model", "method", "parameter", "correlation", "bias", "rmse", "coverage"]
    people = table[table["parameter"].isin(["prior_weight", "evidence_weight", "bias"])]
    assert people["method"].tolist() == ["bayes"] * 3 + ["mle"] * 3
    assert (people["correlation"] > 0.8).all() and (people["coverage"] > 0.75).all()


def test_accuracy_is_within_studies_and_counts_missing_maxima():
    rows = {"replicate": [0, 0, 0, 1, 1, 1], "true": [1, 2, 3, 11, 12, 13.0]}
    rows |= {"estimate": [3, 2, 1, np.inf, 12, 11], "lower": 0, "upper": 12, "participant": "p"}
    labels = dict.fromkeys(["condition", "model", "method", "parameter"], "x")
    row = accuracy(pd.DataFrame(rows | labels)).iloc[0]
    expected = {
        "correlation": -1,
        "bias": -0.4,
        "rmse": np.sqrt(2.4),
        "coverage": 5 / 6,
        "no_estimate": 1 / 6,
    }
    assert row[list(expected)].to_dict() == pytest.approx(expected)


@pytest.mark.parametrize("criterion", [None, "bic"])
@pytest.mark.slow
@pytest.mark.ci
def test_distinct_models_are_told_apart(criterion):
    models = ["bayes", "base_rate_neglect", "grether:pooled"]
    values = {"prior_weight": 0.5, "evidence_weight": 0.4, "bias": 1}
    options = {"set": values, "criterion": criterion, "n_participants": 6, "replicates": 2}
    result = urnbox.recover(URNS, models, **options, **QUICK)
    assert list(result.matrix()) == models
    assert result.matrix().to_numpy()[2].tolist() == [0, 0, 1]
    assert result.matrix().to_numpy()[[0, 1], [1, 0]].tolist() == [0, 0]


def test_inversion_turns_confusion_around_and_failures_stay_in_the_denominator():
    rows = [("A", 0, 1, 0), ("A", 1, 1, 0), ("B", 0, 1, 1)]
    scores = pd.DataFrame(rows, columns=["model", "replicate", "A", "B"]).assign(condition="all")
    scores = scores.melt(["condition", "model", "replicate"], var_name="fitted", value_name="elpd")
    table = confusion(scores, pd.DataFrame({"condition": "all", "model": ["A", "B"], "replicates": 2}))
    assert table["confusion"].tolist() == [1, 0, 0.25, 0.25]
    assert table["inversion"].tolist() == [0.8, 0, 0.2, 1]


@pytest.mark.parametrize("slope", [[], ["--slope"]])
@pytest.mark.slow
@pytest.mark.ci
def test_a_large_effect_is_estimated_and_detected(slope, tmp_path):
    URNS.to_csv(design := tmp_path / "design.csv", index=False)
    words = (
        f"power {design} --model grether --effect bias=-1 --n-participants 12,40 --replicates 2 --min-ess 50"
    )
    words += f" --fix prior_weight=1 --fix evidence_weight=1 --set sigma_bias=0.2 --out {tmp_path}"
    assert main(words.split() + slope) == 0
    table = pd.read_csv(tmp_path / "power.csv")
    assert table.iloc[:, :4].to_dict("list") == {
        "n_participants": [12, 40],
        "n_trials": [200, 200],
        "power": [1, 1],
        "se": [pytest.approx((0.75 * 0.25 / 2) ** 0.5)] * 2,  # Two of two is no certainty.
    }
    assert table["mean_estimate"].to_numpy() == pytest.approx(-1, abs=0.3)
    assert table["mean_width"].is_monotonic_decreasing


def test_smoothed_power_is_unbiased_and_knows_its_error():
    """Here z is Normal(2.2, 1), and 60% of its variance is luck."""
    rng, found = np.random.default_rng(0), []
    for _ in range(300):
        luck, rest = rng.standard_normal((2, 25))
        studies = pd.DataFrame({"effect": -1, "luck": luck, "z": -2.2 + 0.6**0.5 * luck + 0.4**0.5 * rest})
        found.append(smoothed_power(studies, 0.95))
    power, se = np.transpose(found)
    assert power.mean() == pytest.approx(stats.norm.sf(1.96 - 2.2), abs=0.01)
    assert np.sqrt(np.mean(se**2)) == pytest.approx(power.std(), rel=0.15)
    assert power.std() < 0.65 * np.sqrt(0.6 * 0.4 / 25)


@pytest.mark.slow
def test_an_effect_in_sds_has_the_power_of_a_t_test_where_trials_are_many():
    options = {"fix": {"prior_weight": 1, "evidence_weight": 1}, "set": {"mu_bias": 0, "sigma_bias": 1.2}}
    result = urnbox.power(
        URNS,
        "grether",
        effect="bias=0.8sd",
        n_participants=40,
        population="normal",
        executor="threads",
        **options,
    )
    row, exact = result.table.iloc[0], stats.nct.sf(stats.t.ppf(0.975, 38), 38, 0.8 * 10**0.5)
    assert result.estimates["true"].to_numpy() == pytest.approx(0.96)
    assert row["se"] <= 0.05 and row["replicates"] < 50
    assert row["power"] == pytest.approx(exact, abs=0.1)


def test_wrong_signs_and_failures_are_not_detections():
    keys = {"n_participants": 9, "n_trials": 3, "effect": 1.0}
    estimates = pd.DataFrame(
        keys | {"true": 1.0, "estimate": 0.0, "lower": [0.1, -1, -2], "upper": [2, 1, -1]}
    )
    row = power_table(estimates, pd.DataFrame([keys | {"replicates": 4}]), list(keys)).iloc[0]
    assert (row["power"], row["se"]) == pytest.approx((0.25, np.sqrt(3 / 64)))


@pytest.mark.parametrize(
    ("function", "model", "options", "message"),
    [
        ("recover", "bayes", {}, "no parameters to recover"),
        ("recover", "weighting", {"method": "map"}, "Choose bayes, mle"),
        ("recover", "weighting,bayes", {"criterion": "aic"}, "has no aic"),
        ("recover", "weighting", {"replicates": 0}, "at least 1"),
        ("recover", "weighting", {"executor": "gpu"}, "no executor"),
        ("power", "weighting", {"effect": "alpha=1"}, "estimates gamma, p0"),
        ("power", "weighting:pooled", {"effect": "gamma=1"}, "weighting:hierarchical"),
        ("power", "weighting", {"effect": "gamma=1", "set": "gamma=1"}, "mu_log_gamma instead"),
        ("calibrate", "bayes", {}, "nothing is sampled"),
    ],
)
def test_mistakes_get_a_remedy(function, model, options, message):
    with pytest.raises(urnbox.UrnboxError, match=message):
        getattr(urnbox, function)(URNS, model, **options)


def test_the_test_of_uniformity_has_its_size_and_sees_a_narrow_posterior():
    rng = np.random.default_rng(1)
    p_values = np.array([uniformity(rng.integers(RANKS, size=200)) for _ in range(400)])
    assert np.mean(p_values < 0.1) == pytest.approx(0.1, abs=0.045)
    narrow = (0.6 * rng.standard_normal((RANKS - 1, 200)) < rng.standard_normal(200)).sum(axis=0)
    assert uniformity(narrow) < 0.001


@pytest.mark.slow
@pytest.mark.ci
def test_only_the_log_likelihood_exposes_a_sampler_that_ignores_the_data(tmp_path):
    options = {"sampler": trust.ignore_the_data, "replicates": 40, "executor": "threads", "out": tmp_path}
    result = urnbox.calibrate(URNS, "weighting:pooled", **options)
    assert result.table.loc[~result.table["uniform"], "quantity"].tolist() == ["log-likelihood"]
    assert not result.passed and (tmp_path / "calibration.png").is_file()


@pytest.mark.slow
@pytest.mark.parametrize(("model", "passes"), [("weighting:unpooled", True), (trust.WRONG_JACOBIAN, False)])
def test_calibration_passes_the_sampler_and_fails_a_wrong_jacobian(model, passes):
    assert urnbox.calibrate(trust.urns((0.3,), 10), model, **trust.SBC).passed == passes


@pytest.mark.slow
@pytest.mark.parametrize(
    ("model", "options"),
    [
        ("grether", {"replicates": 20, "fix": {"prior_weight": 1, "bias": 0}, "max_iterations": 300}),
        pytest.param("weighting", {}, marks=pytest.mark.slow),
    ],
    ids=["quick", "full"],
)
def test_calibration_passes_with_many_people(model, options):
    options = trust.SBC | {"n_participants": 160, "executor": "threads"} | options
    assert urnbox.calibrate(trust.urns((0.3,), 2), model, **options).passed


@pytest.mark.slow
@pytest.mark.parametrize("model", trust.RECOVERED_RULES)
def test_each_rules_parameters_are_recovered(model):
    table = trust.rule_recovery(model)
    assert len(table) >= 3
    assert (table["correlation"] > 0.6).all() and (table["coverage"] > 0.7).all()


def test_power_scaling_flags_a_prior_that_fights_the_data():
    data, diagnoses = urn_study(trials=100), []
    for prior in ("Normal(0, 10)", "Normal(3, 0.1)"):
        options = {"prior": {"evidence_weight": prior}, "fix": {"bias": 0, "prior_weight": 1}}
        fit = urnbox.fit(data, "grether:pooled", **options)
        diagnoses += urnbox.prior_sensitivity(fit).table["diagnosis"].tolist()
    assert diagnoses == ["", "prior-data conflict"]


def test_the_scaled_prior_is_the_one_stated():
    from scipy import stats

    fit = urnbox.fit(urn_study(), "weighting", prior="paper", min_ess=20, max_iterations=200).fit
    draws = {name: fit.tree["posterior"][name].to_numpy().ravel() for name in ("mu_gamma", "lambda")}
    expected = stats.norm(1, 1).logpdf(draws["mu_gamma"]) + stats.pareto(1.5, scale=0.1).logpdf(
        draws["lambda"]
    )
    assert (
        np.ptp(
            sum(
                log_priors(
                    fit.model, flat(fit.posterior.hyperparameters), flat(fit.posterior.random_effects)
                ).values()
            )
            - expected
        )
        < 1e-6
    )


def test_models_that_the_design_makes_identical_are_not_ranked_against_each_other():
    trials = urnbox.example("urn").query("condition == 'PcLu'").head(50)
    even, uneven = trials.assign(prior=0.5, condition="even"), trials.assign(prior=0.8, condition="uneven")
    settings = {"replicates": 2, "source": "typical", "min_ess": 20}
    with pytest.raises(
        urnbox.UrnboxError, match="bayes and base_rate_neglect are identical in condition even"
    ):
        urnbox.recover(even, "bayes,base_rate_neglect", **settings)
    both = urnbox.recover(pd.concat([even, uneven]), "bayes,base_rate_neglect", **settings)
    assert set(both.confusion["condition"]) == {"uneven"}
    three = urnbox.recover(even, "bayes,base_rate_neglect,weighting:pooled", criterion="waic", **settings)
    assert three.matrix().columns.tolist() == ["bayes", "weighting:pooled"]
    assert "are identical in condition even" in str(three)
