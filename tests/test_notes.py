"""Bounds, conflicts with priors and predictive misses are told, and no reassurance is given by default."""

from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest
from figure_studies import box_estimates, urn_analysis
from small_studies import stopping_study, urn_study

import urnbox
from urnbox.api import Analysis
from urnbox.frequentist.fits import mle
from urnbox.output.words import AT_BOUND
from urnbox.report import mle_report
from urnbox.results.fit import Fit
from urnbox.results.notes import Kind

CONFLICT = "The data conflict with the prior"
NARROW = "TruncatedNormal(1, 1, lower=0)"


def unwrapped(analysis):
    return " ".join(str(analysis).split())


def conflicts(fit):
    return [note for note in fit.record.notes if note.kind in (Kind.CONFLICT, Kind.CONFLICT_AT_BOUND)]


@cache
def contrary_analysis():
    """Groups a and b choose against the evidence, which no positive slope can follow. Group c does not."""
    trials = urn_study([-0.4] * 10 + [1] * 3, 60, p0=0.5)
    trials["group"] = np.repeat(list("aaaaabbbbbccc"), 60)
    return urnbox.fit(trials, "weighting", formula="gamma ~ group", fix={"p0": 0.5}, min_ess=100)


@pytest.mark.parametrize("pooling", ["pooled", "unpooled", "hierarchical"])
@pytest.mark.parametrize(("slope", "expected"), [(-0.4, True), (0.5, False)])
@pytest.mark.slow
@pytest.mark.ci
def test_a_slope_is_at_its_bound_only_if_people_go_beyond_it(pooling, slope, expected):
    trials = urn_study([slope] * 6, 200, p0=0.5)
    analysis = urnbox.fit(trials, f"weighting:{pooling}", fix={"p0": 0.5}, min_ess=100)
    summary = analysis.summary
    assert set(summary["at_bound"]) == {expected}
    assert summary[["lower", "upper"]].notna().all(axis=None)
    for text in (str(analysis), str(analysis.fit)):
        assert (f"gamma is {AT_BOUND}, 0" in text) == expected


def test_an_upper_bound_is_found_too():
    trials = urn_study([-0.4] * 4, 100, p0=0.5)
    assert urnbox.fit(trials, "bayes+lapse:pooled", min_ess=100).fit.at_bound == {"lapse": 1}


def test_a_parameter_that_the_data_say_nothing_of_is_not_at_its_bound():
    trials = urn_study([1] * 4, priors=(0.5,)).assign(n_blue=2)
    fit = urnbox.fit(trials, "weighting:pooled", fix={"p0": 0.5}, min_ess=100).fit
    assert fit.summary[["hardly_moved", "at_bound"]].to_numpy().tolist() == [[True, False]]


def test_only_groups_that_are_at_a_bound_are_flagged_and_every_number_stays():
    analysis = contrary_analysis()
    assert analysis.fit.at_bound == {}
    assert analysis.effects[["lower", "upper", "p_positive"]].notna().all(axis=None)
    contrasts = analysis.contrasts.set_index(["contrast", "quantity"])
    assert contrasts.index[contrasts["at_bound"]].tolist() == [("group: b - a", "gamma")]
    assert contrasts["lower"].notna().all()
    findings = analysis.findings.query("quantity == 'gamma'").set_index("contrast")
    assert findings["verdict"].tolist() == ["unclear", "higher", "higher"]
    assert findings["text"].str.contains(AT_BOUND).tolist() == [True, False, False]


def test_bounds_survive_saving_and_are_found_in_fits_saved_without_them(tmp_path):
    fit = contrary_analysis().fit
    fit.save(tmp_path / "fit.nc")
    older = Fit(fit.record, fit.tree, fit.table, fit.stored_summary.drop(columns=["bound_of", "bound"]))
    for other in (urnbox.load(tmp_path / "fit.nc"), older):
        pd.testing.assert_frame_equal(other.summary, fit.summary)
        assert str(other) == str(fit)


@pytest.mark.slow
def test_the_cost_of_a_draw_is_at_its_bound_in_the_real_25_box_study(reference_dir):
    trials = pd.read_csv(reference_dir / "data" / "box_eisenberg2019.csv")
    analysis = urnbox.fit(trials[trials["participant"].isin(trials["participant"].unique()[:60])], "softmax")
    assert [fit.at_bound for fit in analysis] == [{"alpha": 0}] * 2
    assert unwrapped(analysis).count("misses the average draws_to_decision") == 2


@pytest.mark.parametrize(
    ("pooling", "prior"),
    [
        ("pooled", f"gamma={NARROW}"),
        ("unpooled", f"gamma={NARROW}"),
        ("hierarchical", "mu_gamma=Normal(1, 1)"),
    ],
)
@pytest.mark.slow
@pytest.mark.ci
def test_a_conflict_of_prior_and_data_is_found_unasked(pooling, prior):
    prior = [prior, *["sigma_gamma=HalfNormal(0.5)"] * (pooling == "hierarchical")]
    steep, usual = (
        urnbox.fit(
            urn_study([slope] * 12, 300), f"weighting:{pooling}", prior=prior, fix={"p0": 0.4}, min_ess=100
        )
        for slope in (5, 1.2)
    )
    assert f"{CONFLICT} {prior[0].replace('=', ' ~ ', 1)}: they call for higher values" in unwrapped(steep)
    assert conflicts(usual.fit) == []


def test_the_report_leads_with_a_conflict():
    analysis = urnbox.fit(
        urn_study(), "weighting:pooled", prior="p0=Beta(400, 10)", fix={"gamma": 0}, min_ess=100
    )
    assert f"{CONFLICT} p0" in analysis.report().partition('<section id="data">')[0]


@pytest.mark.slow
def test_the_demo_has_no_conflicts():
    assert [note for analysis in urnbox.demo().values() for fit in analysis for note in conflicts(fit)] == []


def test_predictive_misses_are_in_the_terminal_and_the_report():
    wrong, right = (urnbox.fit(urn_study([slope] * 4, 100), "bayes") for slope in (0, 1))
    for text in (str(wrong), wrong.report()):
        assert "bayes misses the average" in text
        assert "fits 4 participants badly" in text
    assert "reproduces" not in wrong.report()
    assert "Predictive check" not in str(right)
    assert "bayes reproduces the average" in right.report()


@pytest.mark.parametrize(("slopes", "expected"), [((1.6, 0.4), True), ((0.8, 0.8), False)])
def test_a_setting_that_explains_a_miss_is_named_with_its_formula(slopes, expected):
    parts = [urn_study([slope] * 6, 150, k, 0.5, [0.4 + 0.2 * k]) for k, slope in enumerate(slopes)]
    analysis = urnbox.fit(pd.concat(parts), "weighting:pooled", fix={"p0": 0.5}, min_ess=100)
    assert ('--formula "~ C(prior)"' in unwrapped(analysis)) == expected


def test_only_what_was_compared_is_said_to_be_reproduced():
    analysis = urnbox.fit(stopping_study().query("choice == ''"), "random")
    check = analysis.checks
    assert check.measures.dropna(subset="p_value")["measure"].tolist() == ["stopped"]
    nobody = check.participants.assign(badly_fitted=False)
    analysis.checks = replace(
        check, measures=check.measures.eval("p_value = 0 * p_value + 1"), participants=nobody
    )
    assert "random reproduces the average stopped, which" in analysis.report()
    analysis = Analysis(analysis.fits)
    analysis.checks = replace(check, measures=check.measures.assign(p_value=np.nan), participants=nobody)
    page = analysis.report()
    assert "random was not checked" in page
    for claim in ("reproduce", "flagged", "predictive checks replayed", "p correct is"):
        assert claim not in page


def test_draws_without_a_colour_are_checked_and_accuracy_is_not():
    trials = stopping_study(limited=0, trials=20).drop(columns="choice").assign(draws=5)
    analysis = urnbox.fit(trials, "random")
    (verdict,) = [remark for remark in analysis.remarks() if "misses the average" in remark]
    assert "misses the average draws_to_decision (5 observed" in verdict
    assert "accuracy" not in verdict


def test_a_fit_without_its_rule_is_not_said_to_be_checked():
    fit = urn_analysis()["weighting:pooled"]
    own = Fit(
        replace(fit.record, built_in=False), fit.tree, fit.table, fit.stored_summary, scores=fit.scores()
    )
    alone = Analysis([own])
    assert "nothing to compare" in alone.checks.headline
    assert "weighting:pooled was not checked" in alone.report()
    assert "predictive checks replayed" not in alone.report()
    assert "times, in 1 of the 2 fits" in Analysis([own, urn_analysis()["bayes"]]).report()


def test_nothing_converges_where_nothing_was_sampled():
    analysis = urnbox.analyze(urn_study((1,)), "bayes,base_rate_neglect")
    for text in (str(analysis), analysis.report()):
        assert "nothing was sampled" in text
        assert "fit converged" not in text
    assert "clustered by participant" not in analysis.report()


def test_the_methods_name_lopo_only_if_it_compared_models():
    analysis = urn_analysis()
    assert "left-out participant" in analysis.report()
    assert (
        "left-out participant" not in Analysis([analysis["bayes"], analysis["weighting:unpooled"]]).report()
    )


def test_no_trial_is_said_to_be_left_out_only_if_none_was():
    claim = "No trial of these conditions was left out"
    assert claim in urnbox.fit(urn_study(), "bayes").report()
    assert claim not in Analysis([urn_analysis()["bayes"]]).report()


def test_maxima_are_certified_only_if_each_is():
    estimates, claim = box_estimates(), "Every maximum is certified"
    for flag in (True, False, np.nan):
        page = mle_report(replace(estimates, table=estimates.table.assign(global_maximum=flag)))
        assert (claim in page) == (flag is True)
    page = mle_report(mle(urn_study(), "bayes"))
    assert claim not in page
    assert "profile-likelihood" not in page
