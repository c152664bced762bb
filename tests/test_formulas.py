import numpy as np
import pandas as pd
import pytest
import slow_models
from scipy import special, stats
from small_studies import group_study, stopping_study, urn_study

import urnbox
from urnbox import UrnboxError
from urnbox.inference.kernels.likelihood import log_likelihood
from urnbox.inference.mcmc.sampling import sample
from urnbox.inference.posterior.quantities import flat

STUDY = group_study()
OPTIONS = {"formula": "gamma ~ group + score + session", "fix": "p0=0.4"}


@pytest.fixture(scope="module")
def fit():
    return urnbox.fit(STUDY, "weighting", **OPTIONS).fit


def draws_of(fit, term):
    return fit.tree["posterior"]["effect_log_gamma"].sel(term_gamma=term).to_numpy().ravel()


@pytest.mark.slow
def test_effects_find_the_truth(fit):
    effects = fit.effects.set_index("term")
    assert fit.converged
    for term, truth in {"group[T.patients]": -0.8, "score": 0, "session[T.2]": 0}.items():
        assert abs(effects["mean"][term] - truth) < 3 * effects["sd"][term]
        assert effects["mean"][term] == pytest.approx(draws_of(fit, term).mean())
    assert effects["lower"]["score"] == pytest.approx(np.quantile(draws_of(fit, "score"), 0.025))
    assert effects["p_positive"]["group[T.patients]"] < 0.01
    assert effects["contrast_upper"]["group[T.patients]"] < 0
    assert "another model" in repr(fit)


def test_contrasts_follow_from_the_coefficients(fit):
    found = fit.contrasts("patients − controls", rope={"gamma": 0.5}).set_index("quantity")
    cells, posterior = fit.model.cells, fit.tree["posterior"]
    held = {"Intercept": 1, "score": cells["score"].mean(), "session[T.2]": 0.5}
    base = sum(draws_of(fit, term) * value for term, value in held.items())
    effect = draws_of(fit, "group[T.patients]")
    difference = np.exp(base + effect) - np.exp(base)
    expected = [*np.quantile(difference, [0.5, 0.025, 0.975]), np.mean(abs(difference) < 0.5)]
    assert found.loc["gamma", ["median", "lower", "upper", "p_in_rope"]].tolist() == pytest.approx(expected)

    shares = fit.table.groupby("group")["choice"].mean()
    assert found["observed"]["share_h1"] == pytest.approx(shares["patients"] - shares["controls"])
    assert np.isnan(found["observed"]["gamma"])

    x = np.array([sum(slow_models.urn_odds(row)) for row in fit.table.to_dict("records")])
    own = posterior["log_gamma"].to_numpy().reshape(effect.size, -1)[:, fit.model.cell]
    control = own - np.outer(effect, fit.table["group"] == "patients")
    high, low = (
        special.expit(gamma * x + (1 - gamma) * special.logit(0.4))
        for gamma in (np.exp(control + effect[:, None]), np.exp(control))
    )
    for measure, worth in {"share_h1": 1, "p_correct": np.tanh(x / 2)}.items():
        difference = ((high - low) * worth).mean(axis=1)
        assert abs(found["median"][measure] - np.median(difference)) < 0.25 * difference.std()


@pytest.mark.slow
@pytest.mark.ci
def test_the_report_calls_differences_at_95_per_cent_beside_the_observed_ones(tmp_path):
    analysis = urnbox.fit(STUDY, "weighting", out=tmp_path, **OPTIONS)
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "allow for all the comparisons on one predictor, at 95%" in page
    row = analysis.fit.contrasts("patients - controls").set_index("quantity").loc["p_correct"]
    assert row["level"] == 0.95 and row["upper"] < 0 and row["observed"] < 0
    assert "observed" in page.partition("Contrasts on the natural scale")[2].partition("</tr>")[0]


def test_a_stated_level_holds_for_effects_too():
    fit = urnbox.fit(STUDY, "weighting", level=0.8, max_iterations=40, **OPTIONS).fit
    assert fit.effects["lower"][1] == pytest.approx(np.quantile(draws_of(fit, "group[T.patients]"), 0.1))


def test_default_contrasts_can_be_asked_for_by_name(fit):
    table = fit.contrasts()
    names = table["contrast"].unique().tolist()
    assert [name.split(":")[0] for name in names] == ["group", "score", "session"]
    pd.testing.assert_frame_equal(fit.contrasts(*names), table)


def test_order_labels_and_units_change_no_contrast(fit):
    table = STUDY.sample(frac=1, random_state=0).replace({"group": {"patients": "a-1", "controls": "b"}})
    table = table.assign(session=3 - table["session"], score=1000 * table["score"] + 1e6)
    other = urnbox.fit(table, "weighting", **OPTIONS).fit
    before = fit.contrasts("patients - controls", "session: 2 - 1", "score: 60 - 50")
    after = other.contrasts("a-1 - b", "session: 1 - 2", "score: 1060000 - 1050000")
    assert other.contrasts("score: 1050100 - 1050000")["contrast"][0] == "score: 1050100 - 1050000"
    sd = (before["upper"] - before["lower"]) / 3.92
    assert (abs(before["median"] - after["median"]) < 4 * 1.25 * np.sqrt(2 / 400) * sd).all()


def test_the_prior_is_the_same_whichever_level_is_the_baseline():
    def covariance(labels):
        table = STUDY.assign(site=[labels[int(who[1:]) % 5 % 3] for who in STUDY["participant"]])
        basis = (
            urnbox.build(table, "weighting", formula="gamma ~ site * session + score")
            .population.designs["gamma"]
            .basis
        )
        return basis @ basis.T

    np.testing.assert_allclose(covariance("abc"), covariance("cab"), atol=1e-9)


def test_reliability_is_high_only_where_people_are_stable():
    first, second = np.exp(np.random.default_rng(0).normal(-0.3, 0.7, (2, 30)))
    for retest, least, most in ((first, 0.8, 1), (second, -0.4, 0.4)):
        sessions = [urn_study(gamma, 150, seed) for seed, gamma in enumerate((first, retest))]
        found = urnbox.fit(
            sessions, "weighting", formula="gamma ~ session", fix="p0=0.4", min_ess=100
        ).reliability
        assert found[["parameter", "between"]].to_numpy().tolist() == [["log_gamma", "session=1 & session=2"]]
        assert least < found["median"][0] < most


def test_correlations_have_the_lkj_prior():
    model = urnbox.build(STUDY, "weighting", formula=["gamma ~ session", "p0 ~ session"])
    correlations = model.variables(*model.draw_prior(np.random.default_rng(0), 3000))["correlation"][1]
    assert correlations.shape == (3000, 6)
    for pair in correlations.T:
        assert stats.kstest(pair, stats.beta(2, 2, -1, 2).cdf).pvalue > 0.001


def test_a_persons_sessions_are_held_out_together_and_saved(fit, tmp_path):
    assert fit.pointwise("lopo").pointwise.shape == (16,)
    fit.save(tmp_path / "fit.nc")
    loaded = urnbox.load(tmp_path / "fit.nc")
    pd.testing.assert_frame_equal(loaded.effects, fit.effects)
    pd.testing.assert_frame_equal(loaded.contrasts(), fit.contrasts())
    pd.testing.assert_frame_equal(loaded.summarise(0.5), fit.summarise(0.5))


def test_lopo_equals_a_real_refit_and_plain_simulation(fit):
    model, scores, rng = fit.model, fit.scores(), np.random.default_rng(0)
    who = int(scores["lopo_k"].argmax())
    hyperparameters = flat(sample(model.without(who), rng, min_ess=1000).hyperparameters)
    x = model.population.draw(np.repeat(hyperparameters, 5, axis=0), np.arange(16), rng)
    likelihood = np.exp(log_likelihood(model, x, model.participant == who).sum(axis=1))
    batches = np.array([batch.mean() for batch in np.array_split(likelihood, 20)])
    error = np.hypot(stats.sem(batches) / batches.mean(), scores["lopo_mcse"][who])
    assert abs(scores["lopo"][who] - np.log(batches.mean())) < 4 * error < 0.5


def test_a_formula_joins_box_conditions_and_contrasts_draws():
    table = pd.concat([stopping_study(people=4, limited=limited) for limited in (0, 1)])
    fit = urnbox.fit(table, "softmax", formula=["alpha ~ condition", "~ 1"], min_ess=50).fit
    found = fit.contrasts("limited - unlimited").set_index("quantity")
    assert fit.condition == "joint"
    assert found["p_positive"]["alpha"] + found["p_positive"]["draws_to_decision"] == pytest.approx(
        1, abs=0.1
    )
    assert np.isfinite(found[["median", "lower", "upper"]]).all(axis=None)


ODD = STUDY.assign(
    **{"dose (mg)": STUDY["score"] % 7 + 1.5, "age": np.tile(np.repeat([20.0, 21.5, 25, 31], 10), 32)},
    visit=np.where(STUDY["participant"] == "p0", 1, STUDY["session"]),
)


@pytest.mark.slow
@pytest.mark.ci
@pytest.mark.parametrize(
    "predictors",
    [
        "1",
        "`dose (mg)`",
        "log(`dose (mg)`) + sqrt(score)",
        "scale(score) * group",
        "center(log(score))",
        "group:score",
        "C(session):group",
        "C(prior) * visit",
        "age",
    ],
)
def test_every_kind_of_term_is_fitted_and_tabulated(predictors):
    analysis = urnbox.fit(
        ODD, "weighting", formula=f"log_gamma ~ {predictors}", fix="p0=0.4", max_iterations=60
    )
    assert np.isfinite(analysis.effects[["mean", "sd"]]).all(axis=None)
    assert predictors == "1" or np.isfinite(analysis.contrasts["median"]).all()
    assert "NOT CONVERGED" in repr(analysis)
    assert not analysis.effects["converged"].any()


@pytest.mark.parametrize(
    "predictors",
    [
        "open('ran', 'w')",
        "{open('ran', 'w')}",
        "log(open('ran', 'w').fileno())",
        "C(group, open('ran', 'w'))",
        "score.to_csv('ran')",
        "I(score.to_csv('ran'))",
        "`open('ran', 'w')`",
        "log(`score`.to_csv(`ran`))",
    ],
)
def test_a_formula_runs_no_code(predictors, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(UrnboxError):
        urnbox.build(STUDY, "weighting", formula=f"gamma ~ {predictors}")
    assert not list(tmp_path.iterdir())


BAD = STUDY.assign(
    twice=2 * STUDY["score"],
    site="Oslo",
    iq=STUDY["score"].mask(STUDY["participant"] == "p3"),
    sex=STUDY["group"].mask(STUDY["participant"] == "p5"),
    change=STUDY["score"] - 50,
)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"formula": "gamma ~ gruop"}, "'gruop'.*group"),
        ({"formula": "gama ~ group"}, "'gama'.*gamma, p0"),
        ({"formula": "gamma ~ score + twice"}, "collinear: twice is a combination of score"),
        ({"formula": "gamma ~ site"}, "'site' has the one value 'Oslo'"),
        ({"formula": "gamma ~ iq"}, "'iq' is empty.*'p3'"),
        ({"formula": "gamma ~ sex"}, "'sex' is empty.*'p5'"),
        ({"formula": "gamma ~ log(change)"}, r"log\(change\) is .* for participant"),
        ({"formula": "gamma ~ log(group)"}, "Cannot evaluate"),
        ({"formula": "gamma ~ choice"}, "no predictor"),
        ({"formula": "gamma ~ 0 + group"}, "intercept"),
        ({"formula": "gamma ~ group + (1 | participant)"}, "always included"),
        ({"formula": "gamma ~ group +"}, "Cannot read"),
        ({"formula": "gamma ~ group ~ score"}, "Cannot read"),
        ({"formula": "gamma ~ ."}, "Cannot read"),
        ({"formula": "group"}, "Cannot read"),
        ({"formula": ["gamma ~ group", "log_gamma ~ score"]}, "two formulas"),
        ({"formula": "gamma ~ group", "contrast": "patient - controls"}, "group: patients - controls"),
        ({"formula": "gamma ~ log(score)", "contrast": "score: 10 - 0"}, "score: 10 - 0"),
        ({"formula": "gamma ~ group", "rope": "draws=1"}, "names 'draws'"),
        ({"formula": "gamma ~ group", "rope": "gamma=-1"}, "positive"),
        ({"contrast": "patients - controls"}, "need a formula"),
        ({"participants": pd.DataFrame({"participant": ["p0", "P1"], "age": [30, 40]})}, "p1"),
    ],
)
def test_bad_input_is_named(options, message):
    with pytest.raises(UrnboxError, match=message):
        urnbox.fit(BAD, "weighting", max_iterations=20, **options)


def test_a_fit_refuses_a_region_that_names_nothing(fit):
    with pytest.raises(UrnboxError, match="names 'gama'"):
        fit.contrasts(rope={"gama": 0.1})
