"""Simulated studies and predictive checks."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit
from small_studies import STOPPING_RULES, URN_RULES, group_study, slow_unless_quick, stopping_study, urn_study

import urnbox
from urnbox.cli import main

BOXES = urnbox.example("box_design")
URNS = pd.DataFrame({"prior": 0.3, "p_h1": 0.7, "p_h2": 0.3, "n_balls": 4, "n_blue": range(5), "count": 10})
BEADS = pd.DataFrame({"ratio": [0.85, 0.6], "max_draws": 10})


def true(simulation, name):
    return simulation.truth.loc[simulation.truth["parameter"] == name, "true"].to_numpy()


@pytest.mark.parametrize("source", ["typical", pytest.param("prior", marks=pytest.mark.slow)])
@pytest.mark.parametrize(
    ("design", "model"),
    [pytest.param(URNS, name, marks=slow_unless_quick(name)) for name in URN_RULES]
    + [(URNS, "weighting:pooled"), (URNS, "grether+lapse:unpooled")]
    + [pytest.param(BOXES, name, marks=slow_unless_quick(name)) for name in STOPPING_RULES]
    + [(BEADS, "softmax+lapse")],
)
def test_the_output_is_a_valid_input(design, model, source, tmp_path):
    result = urnbox.simulate(design, model, n_participants=5, source=source, out=tmp_path)
    study = urnbox.read(tmp_path / "simulated.csv")
    assert len(study.table) == len(result.data) == 5 * len(urnbox.read(design, responses=False).table)
    assert study.table["simulated"].str.startswith(model.partition(":")[0]).all()


def test_choices_follow_the_given_parameters():
    data = urnbox.simulate(URNS, "weighting", set={"gamma": 0.6, "p0": 0.7}, n_participants=400).data
    x = logit(0.3) + (2 * np.arange(5) - 4) * logit(0.7)
    expected = expit(0.6 * x + 0.4 * logit(0.7))
    error = np.sqrt(expected * (1 - expected) / 4000)
    assert (abs(data.groupby("n_blue")["choice"].mean() - expected) < 4 * error).all()


def test_people_follow_the_given_population():
    values = ["median_alpha=0.02", "sigma_log_alpha=0.3", "log_eta=2"]
    options = {"set": values, "n_participants": 1000, "condition": "unlimited"}
    robust = np.log(true(urnbox.simulate(BOXES, "softmax", **options), "alpha"))
    # One in twenty is atypical, from Normal(-4, 2.1), and 57% of those lie over four sds out.
    assert np.mean(abs(robust - np.log(0.02)) > 4 * 0.3) == pytest.approx(0.05 * 0.57, abs=0.015)
    result = urnbox.simulate(BOXES, "softmax", population="normal", **options)
    log_alpha = np.log(true(result, "alpha"))
    assert log_alpha.mean() == pytest.approx(np.log(0.02), abs=0.04)
    assert log_alpha.std() == pytest.approx(0.3, abs=0.03)
    assert true(result, "eta") == pytest.approx(np.exp(2))


def test_effects_and_correlations_can_be_given():
    people = pd.DataFrame({"participant": range(2000), "group": ["a", "b"] * 1000})
    design = people.merge(pd.DataFrame({"session": [1, 2]}), how="cross").merge(URNS[:1], how="cross")
    retest = "correlation[log_gamma[session=1] & log_gamma[session=2]]"
    values = {"effect_log_gamma[group[T.b]]": 0.8, "sigma_log_gamma": 0.5, retest: 0.7}
    options = {"formula": "gamma ~ group + session", "population": "normal"}
    result = urnbox.simulate(design.assign(count=1), "weighting", set=values, **options)
    first, second = (np.log(true(result, f"gamma[session={k}]")) for k in (1, 2))
    assert first[1::2].mean() - first[::2].mean() == pytest.approx(0.8, abs=0.08)
    assert np.corrcoef(first[::2], second[::2])[0, 1] == pytest.approx(0.7, abs=0.06)
    assert true(result, retest) == pytest.approx(0.7)


def test_a_table_of_parameters_names_the_people_and_the_truth_reads_back(tmp_path):
    table = pd.DataFrame({"participant": ["007", "=x"], "alpha": [0.0, 0.5], "eta": 500})
    first = urnbox.simulate(BOXES, "softmax", parameters=table, condition="unlimited", out=tmp_path)
    draws = first.data.groupby("participant")["draws"].mean()
    assert draws["007"] > 6 > 2 > draws["=x"]
    again = urnbox.simulate(BOXES, "softmax", parameters=tmp_path / "truth.csv", condition="unlimited")
    pd.testing.assert_frame_equal(first.truth, again.truth)


def test_new_people_take_real_peoples_trials_and_covariates():
    data = group_study(people=4, trials=5)
    result = urnbox.simulate(data, "bayes", n_participants=8, n_trials=12, keep="score").data
    assert (result.groupby(["participant", "session"]).size() == 12).all()
    assert result.groupby("group")["participant"].nunique().tolist() == [4, 4]
    assert set(result["score"]) == set(data["score"])


def test_a_fit_gives_its_own_people_or_new_ones(tmp_path):
    data = urn_study(gamma=(0.2, 0.2, 2, 2), trials=300)
    fit = urnbox.fit(data, "weighting", min_ess=50).fit
    assert (true(urnbox.simulate(fit), "gamma") > 1).tolist() == [False, False, True, True]
    fit.save(tmp_path / "fit.nc")
    new = urnbox.simulate(URNS, "weighting", source=tmp_path / "fit.nc", n_participants=7)
    assert len(true(new, "gamma")) == 7
    assert np.isclose(fit.tree["posterior"]["mu_gamma"], true(new, "mu_gamma")[0], rtol=1e-12).any()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"set": "alhpa=1"}, "you can set alpha"),
        ({"set": "alpha=-1"}, "between 0 and inf"),
        ({"set": "sigma_log_alpha=-1"}, "between 0 and inf"),
        ({"source": "data"}, "needs participants and responses"),
        ({"source": "posterior"}, "Choose typical"),
        ({"n_participants": 0}, "at least 1"),
        ({"n_participants": 10**9}, "fewer people"),
        ({"condition": "x"}, "unlimited, limited"),
        ({"parameters": pd.DataFrame({"participant": ["a"], "gamma": 1})}, "no column alpha"),
    ],
)
def test_mistakes_get_a_remedy(options, message):
    with pytest.raises(urnbox.UrnboxError, match=message):
        urnbox.simulate(BOXES, "softmax", **options)


def test_the_command_gives_the_functions_result(tmp_path):
    BOXES.to_csv(design := tmp_path / "design.csv", index=False)
    words = f"simulate {design} --model softmax --set alpha=0.01 --n-participants 3 --seed 4 --out {tmp_path}"
    assert main(words.split()) == 0
    expected = urnbox.simulate(BOXES, "softmax", set={"alpha": 0.01}, n_participants=3, seed=4).data
    assert pd.read_csv(tmp_path / "simulated.csv")["draws"].tolist() == expected["draws"].tolist()


def test_predicted_choice_shares_are_the_models():
    data = urn_study(trials=200)
    table = urnbox.predictive_check(urnbox.fit(data, "bayes"), draws=400).distribution
    x = (logit(data["prior"]) + (2 * data["n_blue"] - 4) * logit(0.7)).round(9)
    np.testing.assert_allclose(table["observed"], data.groupby(x)["choice"].mean())
    np.testing.assert_allclose(table["predicted"], expit(table["value"]), atol=0.015)


def test_predicted_draws_are_the_models_in_each_group():
    data = stopping_study(people=20, trials=10, limited=0)
    data["group"] = np.where(data["participant"] < "p2", "a", "b")
    table = urnbox.fit(data, "random", by="group").checks.distribution
    geometric = np.append(2 / 3 ** np.arange(1, 6), 1 / 3**5)
    for group, rows in table.groupby("group"):
        draws = data.loc[data["group"] == group, "draws"]
        np.testing.assert_allclose(rows["observed"], np.bincount(draws, minlength=6) / len(draws))
        np.testing.assert_allclose(rows["predicted"], geometric, atol=0.015)


def test_the_one_contrary_person_is_named():
    data = urn_study(gamma=[1.0] * 30 + [-1.0], trials=40)
    people = urnbox.fit(data, "bayes").checks.participants
    assert people.loc[people["badly_fitted"], "participant"].tolist() == ["p30"]


@pytest.mark.slow
def test_a_right_model_rarely_has_anyone_named():
    alarms = [
        urnbox.fit(urn_study([1.0] * 30, seed=k), "bayes", seed=k).checks.participants["badly_fitted"].any()
        for k in range(30)
    ]
    assert sum(alarms) <= 5  # At a rate of 5%, more happens once in 300 times.


def test_prior_checks_need_no_fit():
    bare = urnbox.predictive_check(BOXES, "softmax", draws=20)
    assert bare.prior and bare.measures["observed"].isna().all() and bare.measures["predicted"].notna().all()
    built = urnbox.predictive_check(urnbox.build(urn_study(), "weighting"), draws=20)
    assert built.measures["observed"].notna().all() and built.participants.empty


def test_checks_say_what_they_filled_in_and_ignore_the_cores(monkeypatch):
    fit, results = urnbox.fit(urnbox.example("box").drop(columns="stop_after"), "random"), []
    for cores in "12":
        monkeypatch.setenv("URNBOX_CORES", cores)
        results.append(urnbox.predictive_check(fit, draws=40))
    assert any("drawn from the hazard" in note for note in results[0].notes)
    pd.testing.assert_frame_equal(results[0].measures, results[1].measures, check_exact=True)
