"""Findings answer the study's questions, and are false no more often than they say."""

import sys
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from small_studies import urn_study

import urnbox
from urnbox import plots
from urnbox.findings.records import Family, Subject, Verdict
from urnbox.findings.verdicts import Estimate, Evidence, answer, error_of_each
from urnbox.findings.wording import sentence
from urnbox.inference.posterior.contrasts import Contrast, Step
from urnbox.inference.posterior.standardised import savage_dickey
from urnbox.models.populations.priors import Prior

sys.path.insert(0, str(Path(__file__).parents[1] / "results"))
import false_findings
import untidy_studies

FIXED = {"fix": {"p0": 0.4}, "min_ess": 100}


def people(table):
    return table["participant"].str[1:].astype(int).to_numpy()


def verdicts(analysis, term, quantity):
    rows = analysis.findings.query("term == @term and quantity == @quantity")
    return dict(zip(rows["contrast"], rows["verdict"], strict=True))


@cache
def therapy_trial():
    """Only those in therapy change, and four of them drop out."""
    in_therapy = np.arange(24) % 2
    before = np.random.default_rng(0).normal(-0.9, 0.2, 24)
    visits = [
        urn_study(np.exp(before + 1.2 * k * in_therapy), 80, k).assign(time=name)
        for k, name in enumerate(["before", "later"])
    ]
    table = pd.concat([visits[0], visits[1][~np.isin(people(visits[1]), [1, 3, 5, 7])]], ignore_index=True)
    table["arm"] = np.where(people(table) % 2, "therapy", "control")
    return urnbox.fit(table, "weighting", formula="~ arm * time", **FIXED)


def test_an_interaction_comes_first_and_each_level_has_its_own_contrast():
    analysis = therapy_trial()
    assert analysis.findings["term"][0] == "arm:time"
    for quantity in ("gamma", "p_correct"):
        assert verdicts(analysis, "arm:time", quantity) == {
            "(arm: therapy - control) x (time: later - before)": "higher"
        }
        assert verdicts(analysis, "arm", quantity) == {
            "arm: therapy - control at time=before": "unclear",
            "arm: therapy - control at time=later": "higher",
        }
    row = analysis.fit.contrasts("(therapy - control) x (later - before)").iloc[0]
    effect = analysis.effects.set_index("term").loc["arm[T.therapy]:time[T.later]"]
    assert row[["lower", "upper"]].tolist() == pytest.approx(effect[["lower", "upper"]].tolist())
    assert [len(ax.get_xticks()) for ax in plots.interactions(analysis).axes] == [2, 2]


def test_any_visit_splits_the_tables_and_dropouts_are_told():
    analysis = therapy_trial()
    assert set(analysis.measures["time"]) == {"before", "later"}
    assert analysis.descriptives["version"].str.contains("time=").all()
    absent = analysis.flow.query("step == 'absent'")
    assert dict(zip(absent["group"], absent["participants"], strict=True)) == {"control": 0, "therapy": 4}
    methods = analysis.report().partition('<section id="methods">')[2]
    assert "4 of 12 (therapy)" in methods
    assert "missing at random" in methods


def test_the_file_holds_the_findings_and_a_loaded_analysis_has_the_same(tmp_path):
    analysis = therapy_trial()
    analysis.write(tmp_path)
    written = pd.read_csv(tmp_path / "findings.csv")
    assert list(written)[:9] == [
        *("condition", "term", "contrast", "quantity"),
        *("estimate", "lower", "upper", "verdict", "text"),
    ]
    assert written["text"].tolist() == analysis.findings["text"].tolist()
    pd.testing.assert_frame_equal(urnbox.load(tmp_path).findings, analysis.findings)


def test_findings_have_wider_intervals_than_the_tables():
    analysis = therapy_trial()
    both = analysis.findings.query("quantity == 'gamma'").merge(
        analysis.contrasts, on=["contrast", "quantity"]
    )
    assert len(both) == 5
    # The interaction is one contrast of one parameter, and its measure is clear, so it shares with nothing.
    alone, both = both.iloc[0], both.iloc[1:]
    assert [alone["lower_x"], alone["upper_x"]] == pytest.approx([alone["lower_y"], alone["upper_y"]])
    assert ((both["lower_x"] < both["lower_y"]) & (both["upper_x"] > both["upper_y"])).all()


@pytest.mark.parametrize("apart", [0, 12])
def test_each_group_has_its_slope_and_groups_are_compared_only_at_scores_that_both_have(apart):
    score, patient = np.tile(np.linspace(0, 10, 10), 2), np.repeat([0, 1], 10)
    table = urn_study(np.exp(0.2 * (score - 5) * patient - 0.4), 120)
    table["group"] = np.where(patient, "patients", "controls")[people(table)]
    table["score"] = (score + apart * patient)[people(table)]
    analysis = urnbox.fit(table, "weighting", formula="~ group * score", **FIXED)
    slopes = {name.rpartition("=")[2]: own for name, own in verdicts(analysis, "score", "gamma").items()}
    assert slopes["patients"] == "higher" != slopes["controls"]
    assert bool(verdicts(analysis, "group", "gamma")) == (apart == 0)
    assert ("are not compared" in " ".join(analysis.remarks())) == (apart > 0)


def test_by_gives_every_pair_from_the_chosen_baseline():
    table = urn_study([0.1] * 8 + [1.5] * 16, 40)
    table["group"] = np.array(["patients", "controls", "at risk"])[people(table) // 8]
    analysis = urnbox.fit(table, "bayes", by="group", baseline="group=controls")
    assert verdicts(analysis, "group", "p_correct") == {
        "group: at risk - controls": "unclear",
        "group: patients - controls": "lower",
        "group: patients - at risk": "lower",
    }
    assert set(analysis.group_differences["baseline"]) == {"controls", "at risk"}


def test_a_score_of_noise_does_not_correlate_through_its_imbalance_between_groups():
    patient = np.arange(30) % 2
    score = np.random.default_rng(0).normal(size=30)
    score += (0.45 - (score[1::2].mean() - score[::2].mean())) * patient
    table = urn_study(np.exp(0.5 - 2.0 * patient), 200)
    table = table.assign(group=patient[people(table)], score=score[people(table)])
    found = urnbox.fit(table, "weighting", formula="~ group + score", **FIXED).correlations
    assert len(found) == 2
    assert ((found["lower"] < 0) & (found["upper"] > 0)).all()


@pytest.mark.parametrize(
    ("guessers", "verdict", "subgroup"), [(6, "models_disagree", []), (10, "lower", ["higher"])]
)
def test_a_few_atypical_people_make_no_finding_and_a_subgroup_is_one(guessers, verdict, subgroup):
    table = urn_study([0] * guessers + [2] * (48 - guessers), 400)
    table["group"] = np.where(people(table) < 24, "patients", "controls")
    analysis = urnbox.fit(table, "bayes", by="group")
    analysis.fit.p_atypical = pd.Series(0.1 + 0.8 * (np.arange(48) < guessers), table["participant"].unique())
    assert list(verdicts(analysis, "group", "p_correct").values()) == [verdict]
    assert list(verdicts(analysis, "group", "atypical").values()) == subgroup
    assert f"0 of 24 (controls) and {guessers} of 24 (patients)" in " ".join(analysis.remarks())


def gaussian(mean, sd=1.0):
    """An estimate whose sd between people is 10."""
    return Estimate(mean, 0, stats.norm(mean, sd).ppf, stats.norm(mean / 10, sd / 10).ppf)


def evidence(estimate, quantity="cost", **rivals):
    contrast = Contrast((Step("group", "patients", "controls"),))
    names = {"quantity": quantity, "meaning": f"the {quantity}", "model": "leader"}
    subject = Subject(condition="all", term="group", contrast=contrast, family=Family.PARAMETER, **names)
    return Evidence(subject, estimate, rivals=rivals)


@pytest.mark.parametrize(
    ("own", "rival", "verdict"),
    [
        (4, 3, Verdict.HIGHER),
        (-4, -1.8, Verdict.LOWER),
        (4, 1, Verdict.MODELS_DISAGREE),
        (4, -4, Verdict.MODELS_DISAGREE),
        (0, 4, Verdict.MODELS_DISAGREE),
        (0, 0, Verdict.EQUIVALENT),
    ],
)
def test_a_finding_counts_only_if_the_rival_agrees(own, rival, verdict):
    (finding,) = answer([evidence(gaussian(own), rival=gaussian(rival))], 0.95, {})
    assert finding.verdict is verdict
    assert ("rival" in sentence(finding)) == (verdict is Verdict.MODELS_DISAGREE)


def test_unclear_is_not_equivalent_and_the_margin_can_be_set():
    vague = [evidence(gaussian(0, 3))]
    assert answer(vague, 0.95, {})[0].verdict is Verdict.UNCLEAR
    assert answer(vague, 0.95, {"cost": 6})[0].verdict is Verdict.EQUIVALENT
    assert answer([evidence(gaussian(0))], 0.95, {"cost": 1})[0].verdict is Verdict.UNCLEAR


@pytest.mark.parametrize("correlation", [0, 0.8, 1])
def test_correlated_estimates_together_err_at_the_stated_rate(correlation):
    covariance = correlation + (1 - correlation) * np.eye(4)
    values, vectors = np.linalg.eigh(covariance)
    each = error_of_each([pd.Series(row) for row in vectors * np.sqrt(values.clip(0))], 0.05)
    z = np.random.default_rng(1).multivariate_normal(np.zeros(4), covariance, 100_000)
    assert np.mean(abs(z).max(axis=1) > stats.norm.isf(each / 2)) == pytest.approx(0.05, abs=0.004)


def test_habits_cost_the_other_findings_little_and_all_share_one_error_rate():
    rows = [evidence(gaussian(0), name) for name in "abcdef"]
    rows[2:] = [replace(one, subject=replace(one.subject, family=Family.HABIT)) for one in rows[2:]]
    rates = np.array([2 * stats.norm.cdf(one.lower) for one in answer(rows, 0.95, {})])
    assert rates.sum() == pytest.approx(0.05, abs=0.003)
    assert rates[0] > 0.02


@pytest.mark.parametrize(("measure", "sharing"), [(0, 3), (5, 2)])
def test_a_clear_measure_passes_its_share_on_to_the_parameters(measure, sharing):
    draws, *parameters = (
        evidence(gaussian(mean), name) for mean, name in zip([measure, 0, 0], "abc", strict=True)
    )
    draws = replace(draws, subject=replace(draws.subject, family=Family.MEASURE))
    rate = 2 * stats.norm.cdf(answer([draws, *parameters], 0.95, {})[1].lower)
    assert rate == pytest.approx(1 - 0.95 ** (1 / sharing), abs=0.002)


@pytest.mark.parametrize("estimate", [0, 0.4, 0.9])
def test_bayes_factors_are_those_of_the_conjugate_normal_model(estimate):
    error = 0.3
    variance = 1 / (error**-2 + 1)
    draws = stats.norm(variance * estimate / error**2, variance**0.5).ppf(np.arange(0.5, 2000) / 2000)
    factors, _ = savage_dickey(draws, np.array([2.0]), Prior.parse("Normal(0, 0.5)"))
    exact = stats.norm.pdf(estimate, 0, error) / stats.norm.pdf(estimate, 0, np.hypot(error, [1, 0.5, 2]))
    assert factors == pytest.approx(exact, rel=0.03)


def test_the_study_counts_false_findings_by_question():
    study = untidy_studies.three_groups(np.random.default_rng(0), True)

    def scored(effect, *row):
        findings = pd.DataFrame([row], columns=["term", "contrast", "quantity", "verdict"])
        (found,) = false_findings.score(study, effect, findings.assign(converged=True))
        return found["false"], found["found"] == 1

    pair = "group: patients - controls"
    assert scored(True, "group", pair, "cost", "higher") == (False, True)
    assert scored(True, "group", pair, "draws_to_decision", "lower") == (False, False)
    assert scored(True, "group", pair, "eta", "models_disagree") == (False, False)
    for wrong in [
        (False, "group", pair, "draws_to_decision", "lower"),
        (True, "group", pair, "eta", "lower"),
        (True, "group", pair, "cost", "lower"),
        (True, "group", pair, "cost", "equivalent"),
        (True, "group", "group: controls - at_risk", "cost", "higher"),
        (True, "score", "score: 60 - 50", "cost", "higher"),
    ]:
        assert scored(*wrong) == (True, False)
    rows = pd.DataFrame({"kind": "k", "effect": False, "term": "group", "false": np.arange(100) < 11})
    table = false_findings.tabulate(rows)
    assert table.loc[0, ["false", "limit", "within_limit"]].tolist() == [11, 10, False]


@pytest.mark.slow
def test_a_difference_in_noise_is_not_called_one_in_cost():
    study = false_findings.simulated("noisy_planners", True, 0)
    (row,) = false_findings.score(study, True, false_findings.findings_of(study, 0))
    assert (row["false"], row["found"]) == (False, 1)
