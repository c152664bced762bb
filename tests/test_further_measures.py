"""Confidence, named columns, a second kind of answer, and conclusive samples. All data are made up."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from small_studies import urn_study

import urnbox
from urnbox import UrnboxError

# One bead of 80:20 gives 0.8, and a lead of two gives 16/17.
BEADS = pd.DataFrame(
    {"participant": "a", "ratio": 0.8, "max_draws": 5, "sequence": ["R", "RR", "B"], "draws": [1, 2, 1]}
    | {"choice": ["R", "R", "B"], "truth": ["R", "R", "R"]}
)
URNS = pd.DataFrame(
    {"participant": "a", "prior": 0.5, "p_h1": 0.8, "p_h2": 0.2, "n_balls": 1, "n_blue": [1, 0]}
)


@pytest.mark.parametrize(
    ("confidence", "options"),
    [
        ([0.9, 1, 0.6], {}),
        ([90, 100, 60], {}),
        (["90%", "100 %", "60%"], {}),
        ([90, 100, 60], {"confidence_as": "percent"}),
    ],
)
def test_confidence_as_a_probability(confidence, options):
    study = urnbox.read(BEADS.assign(Confidence=confidence), **options)
    for source in (study, study.table):
        found = urnbox.measures(source).iloc[0]
        assert found["overconfidence"] == pytest.approx((0.1 + 1 / 17 - 0.2) / 3)
        assert found[["confidence_when_right", "confidence_when_wrong"]].tolist() == pytest.approx(
            [0.95, 0.6]
        )


@pytest.mark.parametrize(
    ("confidence", "options"),
    [([6, 7, 2], {}), ([1, 1, 0], {}), ([10, 100, 20], {}), ([90, 100, 60], {"confidence_as": "rating"})],
)
def test_a_rating_gives_no_overconfidence(confidence, options):
    found = urnbox.measures(BEADS.assign(confidence=confidence), **options)
    assert found["confidence"].item() == pytest.approx(np.mean(confidence))
    assert "overconfidence" not in found


@pytest.mark.parametrize("slip", [999, 0.8, "sure"])
def test_a_confidence_off_the_scale_is_named(slip):
    data = pd.concat([BEADS] * 7, ignore_index=True).assign(confidence=[slip, *range(70, 90)])
    with pytest.raises(UrnboxError, match=f"row 0, column 'confidence', value '{slip}'"):
        urnbox.read(data)


def test_the_likelier_urn_stands_in_for_an_unknown_truth():
    data = URNS.assign(choice=1, confidence=[0.9, 0.6])
    assert urnbox.measures(data)["confidence_when_wrong"].item() == 0.6
    assert urnbox.measures(data.assign(truth=[0, 1]))["confidence_when_wrong"].item() == 0.9


def test_simulated_choices_leave_the_real_confidence_behind():
    simulated = urnbox.simulate(URNS.assign(choice=1, confidence=0.9, rt=[1, 2]), "bayes", measure="rt").data
    assert not {"confidence", "measure:rt"} & set(simulated)


def test_any_numeric_column_is_a_measure():
    rows = {"participant": "a", "trial": [1, 1, 2], "colour_drawn": "R", "choice": ["", "R", "R"]}
    data, task = pd.DataFrame(rows | {"RT": [100, 300, 800], "hand": "left"}), {"ratio": "0.8", "n_boxes": 5}
    assert urnbox.measures(data, measure="rt", **task)["RT"].item() == 500
    assert urnbox.measures(urnbox.read(data, **task), measure="rt")["RT"].item() == 500
    for name, message in {"hand": "needs numbers.*'left'", "pupil": "names no column"}.items():
        with pytest.raises(UrnboxError, match=message):
            urnbox.read(data, measure=name, **task)


@pytest.mark.parametrize("scale", [None, "0,1"])
def test_an_urn_study_with_both_answers_has_the_measures_of_both(scale):
    found = urnbox.measures(URNS.assign(choice=1, report=[0.7, 0.5]), scale=scale).iloc[0]
    expected = {"p_correct": 0.5, "share_h1": 1, "against_evidence": 0.5, "distance_from_bayes": 0.2}
    assert found[list(expected)].to_dict() == pytest.approx(expected)


@pytest.mark.parametrize("options", [{"scale": "0,1"}, {"n_boxes": 5}])
def test_a_beads_study_with_both_answers_has_the_measures_of_both(options):
    rows = {"participant": "a", "trial": [1, 1, 2], "ratio": 0.8, "colour_drawn": "R", "truth": list("RRB")}
    data = pd.DataFrame(rows | {"choice": ["", "R", "R"], "report": [0.7, 0.9, 0.6]})
    expected = {"draws_to_decision": 1.5, "accuracy": 0.5, "p_correct": (16 / 17 + 0.8) / 2}
    expected |= {"initial_certainty": 0.65, "final_certainty": 0.75}
    assert urnbox.measures(data, **options).iloc[0][list(expected)].to_dict() == pytest.approx(expected)


def test_conclusive_samples_count_in_the_measures_alone():
    urns = {"participant": "a", "prior": 0.5, "p_h1": 0.5, "p_h2": 0, "n_balls": 1, "n_blue": [0, 1, 1]}
    study = urnbox.read(pd.DataFrame(urns | {"report": [0.33, 1, 0.7]}))
    for own in (study, urnbox.read(study, where="n_balls == 1")):
        assert (len(own.table), own.left_out["count"].sum()) == (1, 2)
        found = urnbox.measures(own).iloc[0]
        assert (found["trials"], found["right_when_conclusive"]) == (3, 0.5)
        assert found["distance_from_bayes"] == pytest.approx((1 / 3 - 0.33 + 0.3) / 3)


@pytest.mark.parametrize("question", [{"by": "group"}, {"formula": "~ group", "max_iterations": 100}])
def test_they_reach_the_findings_and_survive_saving(question, tmp_path):
    rng, data = np.random.default_rng(0), urn_study([1] * 16, trials=10)
    is_patient = data["participant"].str[1:].astype(int) % 2 == 1
    data = data.assign(
        group=pd.Categorical(np.where(is_patient, "patients", "controls"), ["patients", "controls"]),
        confidence=rng.uniform(0.5, 0.7, len(data)) + 0.25 * is_patient,
        rt=rng.normal(900, 50, len(data)),
        p_h2=np.where((data.index % 5 == 0) & (data["n_blue"] > 0), 0, 0.3),
    )
    model = "weighting" if "formula" in question else "weighting:pooled"
    urnbox.fit(data, model, measure="rt", fix={"p0": 0.5}, out=tmp_path, min_ess=20, **question)
    analysis = urnbox.load(tmp_path)
    assert len(analysis.fit.table) == (data["p_h2"] > 0).sum()
    assert analysis.measures["trials"].eq(10).all()
    assert {"overconfidence", "rt", "right_when_conclusive"} <= set(analysis.group_differences["measure"])
    findings = analysis.findings.set_index("quantity")
    assert findings["verdict"][["confidence", "rt"]].tolist() == ["lower", "unclear"]
    means = data.groupby(["group", "participant"])["confidence"].mean()
    test = stats.ttest_ind(means["controls"], means["patients"], equal_var=False)
    assert findings["estimate"]["confidence"] == pytest.approx(np.mean(test.confidence_interval()), abs=0.003)
