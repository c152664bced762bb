"""Which parameters get which terms, the order of levels, and the means of numbers."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from small_studies import group_study

import urnbox
from urnbox import UrnboxError
from urnbox.inference.posterior.effects import observed, predictors_of
from urnbox.models.model import Model
from urnbox.models.populations.predictors import far_off

STUDY = group_study(people=6, trials=20)
WHO = STUDY["participant"].str[1:].astype(int)
PARAMETERS = ("prior_weight", "evidence_weight", "bias")


def right_sides(formula, table=STUDY):
    formulas = urnbox.build(table, "grether", formula=formula).formulas
    return [formulas[name].predictors for name in PARAMETERS]


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("bias ~ group * session", ["group * session"] * 3),
        ("~ group", ["group"] * 3),
        (["bias ~ group", "prior_weight ~ 1"], ["1", "group", "group"]),
        (["~ group", "bias ~ 1"], ["group", "group", "1"]),
        (["bias ~ group", "~ 1"], ["1", "1", "group"]),
        (["prior_weight ~ group", "bias ~ `my score`"], ["group", "group + `my score`", "`my score`"]),
        (["prior_weight ~ score", "bias ~ scale(score)"], ["score", "score", "scale(score)"]),
    ],
)
def test_parameters_without_a_formula_take_the_stated_terms(formula, expected):
    assert right_sides(formula, STUDY.assign(**{"my score": STUDY["score"]})) == expected


def test_a_rival_model_gets_the_terms_too():
    rival = urnbox.build(STUDY, "weighting").spec
    model = Model(replace(rival, formulas=("bias ~ group",)), "urn", urnbox.read(STUDY).table)
    assert [formula.text for formula in model.formulas.values()] == ["gamma ~ group", "p0 ~ group"]


def test_inherited_terms_bring_participant_effects_up_to_the_limit():
    assert len(urnbox.build(STUDY, "grether", formula="bias ~ session").population.effects) == 6
    table = STUDY.assign(block=np.arange(len(STUDY)) % 10)
    model = urnbox.build(table, "grether", formula="bias ~ group + C(block)")
    assert len(model.population.effects) == 12
    assert model.formulas["prior_weight"].text == "prior_weight ~ group"
    assert any("block is no predictor of prior_weight, evidence_weight" in note for note in model.notes)
    with pytest.raises(UrnboxError, match="the limit is 20"):
        urnbox.build(table, "grether", formula="~ C(block)")


def with_column(values, formula="bias ~ x"):
    return urnbox.build(STUDY.assign(x=values), "grether", formula=formula)


@pytest.mark.parametrize("formula", ["bias ~ x", "bias ~ C(x)"])
@pytest.mark.parametrize("order", [["pre", "post", "late"], [3, 1, 2]])
def test_a_categorical_is_a_factor_in_its_own_order(order, formula):
    model = with_column(pd.Categorical.from_codes(WHO % 3 + 1, [0, *order]), formula)
    design, (first, second, third) = model.population.designs["bias"], order
    assert [term.partition("[")[2] for term in design.terms[1:]] == [f"T.{second}]", f"T.{third}]"]
    assert [c.name for c in predictors_of(model).chosen()] == [
        f"x: {second} - {first}",
        f"x: {third} - {first}",
        f"x: {third} - {second}",
    ]
    np.testing.assert_allclose(design.reference, design.basis[0])


def test_a_baseline_is_chosen_and_saved_with_the_expanded_formulas(tmp_path):
    options = {"formula": "gamma ~ group + site", "baseline": ["group=patients", "site=2"]}
    fit = urnbox.fit(STUDY.assign(site=WHO % 3), "weighting", max_iterations=40, **options).fit
    assert fit.record.formulas == ["gamma ~ group + site", "p0 ~ group + site"]
    assert fit.effects["term"].tolist() == ["Intercept", "group[T.controls]", "site[T.0]", "site[T.1]"] * 2
    fit.save(tmp_path / "fit.nc")
    loaded = urnbox.load(tmp_path / "fit.nc")
    pd.testing.assert_frame_equal(loaded.effects, fit.effects)
    pd.testing.assert_frame_equal(loaded.contrasts("site: 0 - 2"), fit.contrasts("site: 0 - 2"))
    assert fit.contrasts()["contrast"][0] == "group: controls - patients"


@pytest.mark.parametrize(
    ("baseline", "message"), [("group=well", "controls, patients"), ("score=1", "no formula has")]
)
def test_a_baseline_that_names_nothing_is_refused(baseline, message):
    with pytest.raises(UrnboxError, match=message):
        urnbox.build(STUDY, "weighting", formula="gamma ~ group", baseline=baseline)


@pytest.mark.parametrize("term", ["I(x)", "center(x)", "scale(x)"])
def test_a_number_that_varies_by_trial_is_averaged_over_trials(term):
    values = np.resize([1.0] * 17 + [2, 5, 30], len(STUDY))
    model = with_column(values, f"bias ~ {term}")
    mean, sd, design = values.mean(), values.std(ddof=1), model.population.designs["bias"]
    (contrast,) = predictors_of(model).chosen()
    (step,) = contrast.steps
    assert (step.high, step.low) == pytest.approx((mean + sd, mean), abs=0.01)
    by_trial = design.basis[model.cell, 1]
    assert (by_trial.mean(), by_trial.std(), design.reference[1]) == pytest.approx((0, 1, 0), abs=1e-9)
    expected = {"I(x)": values, "center(x)": values - mean, "scale(x)": (values - mean) / sd}[term]
    np.testing.assert_allclose((design.basis @ np.linalg.inv(design.to_terms))[model.cell, 1], expected)
    slope = np.polyfit(values, STUDY["choice"], 1)[0]
    seen = observed(model, predictors_of(model), contrast)
    assert seen["share_h1"] == pytest.approx(slope * (step.high - step.low))


def test_a_persons_score_is_averaged_over_people():
    table = STUDY[(WHO > 2) | (STUDY["session"] == 1)]
    model, scores = (
        urnbox.build(table, "grether", formula="~ score + session"),
        table.groupby("participant")["score"].first(),
    )
    (contrast,) = predictors_of(model).chosen()[0].steps
    assert (contrast.low, contrast.high - contrast.low) == pytest.approx(
        (scores.mean(), scores.std()), abs=0.05
    )


def _people(score):
    trial = {"ratio": 0.85, "max_draws": 5, "sequence": "RRB", "draws": 3, "choice": "R"}
    return pd.DataFrame(trial | {"participant": range(len(score)), "score": score})


@pytest.mark.parametrize(
    ("score", "term", "message"),
    [
        ([1, 2, 3] * 4, "score", r"only 1, 2, 3.*C\(score\).*I\(score\)"),
        ([10, 20, 30, 40] * 3, "score", "only 10, 20, 30, 40"),
        ([*range(11), 999], "score", r"999 for participant '11'.*--missing \"score=999\".*I\(score\)"),
        ([*range(11), 999], "scale(score)", "is 999"),
        ([*range(1, 12), 999], "log(score)", "is 999"),
        ([*range(20, 60), -99, 888, 999, 999], "score", "is -99,888,999"),
        ([*range(18, 60), 99], "score", "is 99"),
        ([*np.linspace(-2, 2, 30), 25.5], "score", "is 25.5"),
        ([*"123456789", "refused"], "score", r"'refused' for participant '9'.*--missing \"score=refused\""),
        (["patient", "control"] * 4 + ["Patient"], "score", r"'Patient' for participant '8'.*C\(score\)"),
    ],
)
def test_a_formula_stops_at_codes_and_at_far_off_values(score, term, message):
    with pytest.raises(UrnboxError, match=message):
        urnbox.build(_people(score), "threshold", formula=f"~ {term}")


@pytest.mark.parametrize("command", [urnbox.measures, urnbox.analyze])
def test_a_split_stops_at_a_second_spelling(command):
    with pytest.raises(UrnboxError, match=r"'Patient' for participant '8'.*one spelling"):
        command(_people(["patient", "control"] * 4 + ["Patient"]), by="score")


@pytest.mark.parametrize(
    ("score", "options"),
    [
        ([1, 2, 3] * 4, {"formula": "~ C(score)"}),
        ([1, 2, 3] * 4, {"formula": "~ I(score)"}),
        ([1, 2, 3] * 4, {"formula": "~ score", "baseline": "score=2"}),
        ([*range(11), 999], {"formula": "~ scale(I(score))"}),
        ([*range(11), 999], {"formula": "~ score", "missing": 999, "exclude": "score is missing"}),
        (["AA", "Aa", "aa"] * 4, {"formula": "~ C(score)"}),
        (["none", "1", "many"] * 4, {"formula": "~ score"}),
        ([1, 2] * 6, {"formula": "~ score"}),
        ([0] * 11 + [100], {"formula": "~ score"}),
        ([*range(70, 100)], {"formula": "~ score"}),
        ([2.0**k for k in range(12)] + [50_000], {"formula": "~ log(score)"}),
    ],
)
def test_numbers_that_are_confirmed_or_ordinary_pass(score, options):
    assert urnbox.build(_people(score), "threshold", **options).formulas


def test_ordinary_scores_are_seldom_far_off():
    rng = np.random.default_rng(0)
    samples = [rng.normal(100, 15, 20).round() for _ in range(50)] + [rng.gamma(2, 4, 40) for _ in range(50)]
    assert not any(far_off(pd.Series(sample)).any() for sample in samples)
