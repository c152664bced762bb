import pandas as pd
import pytest
from scipy import stats
from small_studies import group_study

import urnbox
from urnbox import UrnboxError

STUDY = group_study(10).assign(condition=lambda table: "visit " + table["session"].astype(str))


@pytest.fixture(scope="module")
def fits():
    return urnbox.analyze(STUDY, "bayes,weighting:unpooled", prior="paper", min_ess=100)


def test_a_balanced_design_gives_the_paired_test(fits, tmp_path):
    result = urnbox.two_step(fits, "gamma ~ condition", "p0 ~ group * condition", out=tmp_path)
    means = fits.summary.query("parameter == 'gamma'").pivot(
        index="participant", columns="condition", values="mean"
    )
    change, row = means["visit 2"] - means["visit 1"], result.table.iloc[1]
    assert row["term"] == "condition[T.visit 2]"
    assert (row["estimate"], row["se"]) == pytest.approx((change.mean(), change.sem()), rel=1e-3)
    assert row["upper"] - row["estimate"] == pytest.approx(stats.norm.ppf(0.975) * row["se"])
    assert row["sd_participant"] ** 2 == pytest.approx(means.cov().iloc[0, 1], rel=1e-2)
    assert len(pd.read_csv(tmp_path / "two_step.csv")) == 6
    assert "group[T.patients]" in repr(result)


def test_medians_stand_in_where_the_prior_has_no_mean():
    fit = urnbox.fit(STUDY[STUDY["condition"] == "visit 1"], "weighting:unpooled", min_ess=100).fit
    result = urnbox.two_step(fit, "gamma ~ group", baseline="group=patients")
    medians = fit.summary.query("parameter == 'gamma'")["median"].to_numpy()
    patient = result.means["group"] == "patients"
    assert result.table["term"][1] == "group[T.controls]"
    assert result.table["estimate"][1] == pytest.approx(medians[~patient].mean() - medians[patient].mean())
    assert "medians were regressed" in repr(result)


def test_one_estimate_a_person_gives_an_ordinary_regression(fits):
    result = urnbox.two_step(fits["visit 1", "weighting:unpooled"], "log_gamma ~ score")
    line = stats.linregress(result.means["score"], result.means["posterior_mean"])
    found = result.table.iloc[1][["estimate", "se", "p_value"]].tolist()
    assert found == pytest.approx([line.slope, line.stderr, line.pvalue])
    assert "ordinary regression" in repr(result)


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("alpha ~ group", "names no parameter"),
        ("gamma ~ age", "no predictor"),
        ("gamma ~ prior", "varies within a participant"),
        ("gamma ~ condition + session", "collinear"),
        ("gamma ~ print(1)", "not allowed"),
    ],
)
def test_bad_formulas_are_refused(fits, formula, message):
    with pytest.raises(UrnboxError, match=message):
        urnbox.two_step(fits, formula)


def test_it_takes_one_unpooled_fit_for_each_condition(fits):
    with pytest.raises(UrnboxError, match="needs unpooled fits"):
        urnbox.two_step(fits["visit 1", "bayes"], "gamma ~ group")
    with pytest.raises(UrnboxError, match="one unpooled fit for each condition"):
        urnbox.two_step([fits, fits], "gamma ~ group")


def test_it_says_when_its_fits_did_not_converge():
    result = urnbox.two_step(urnbox.fit(STUDY, "weighting:unpooled", max_iterations=40), "gamma ~ group")
    assert "NOT CONVERGED" in repr(result)
    assert not result.table["converged"].any()
