"""Maximum-likelihood estimates, their edges, and the table that reports them.

``data/box_thesis_individuals.csv`` holds the four people whom Skogvang (2021, sections 4.1.2 to 4.1.5)
describes, and the published estimates below are from there.
"""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.stats import chi2
from small_studies import STOPPING_RULES, URN_RULES, slow_unless_quick

import urnbox
from urnbox import UrnboxError
from urnbox.frequentist.fits import mle
from urnbox.frequentist.side_by_side import colour_sensitivity
from urnbox.inference.kernels.likelihood import log_likelihood
from urnbox.inference.mle.estimates import STATUSES, information_criteria
from urnbox.models.rules import RULES
from urnbox.results.likelihood_tables import mle_and_posterior

THESIS = Path(__file__).parent / "data" / "box_thesis_individuals.csv"


def rows(data, model, **options):
    return mle(data, model, **options).table.set_index(["participant", "parameter"])


def one_person(draws, choices):
    return pd.read_csv(THESIS).head(3).assign(participant="a", draws=draws, choice=list(choices))


def urn_choices(*shares):
    """Give 3 balls with 0 to 3 blue ones, and each sample's (choices of H1, trials)."""
    design = {"participant": "a", "prior": 0.3, "p_h1": 2 / 3, "p_h2": 1 / 3, "n_balls": 3}
    return pd.DataFrame(
        [design | {"n_blue": b, "choice": int(t < k)} for b, (k, n) in enumerate(shares) for t in range(n)]
    )


def few(task, people=3):
    data = urnbox.example(task)
    return data[data["participant"].isin(data["participant"].unique()[:people])]


@pytest.mark.parametrize(
    ("who", "alpha", "eta", "loglik"), [("61", 0.0135, 19.9432, -5.541418), ("13", 4.2224, -0.429, -8.505073)]
)
def test_published_estimates(who, alpha, eta, loglik):
    fit = rows(THESIS, "softmax").loc[who]
    assert fit["estimate"].tolist() == pytest.approx([alpha, eta], rel=1e-3, abs=5e-5)
    assert fit["loglik"].tolist() == pytest.approx([loglik] * 2, abs=1e-6)
    assert (fit["status"] == "ok").all() and fit["global_maximum"].all()
    assert fit["aic"].iloc[0] == pytest.approx(4 - 2 * loglik)
    assert fit["bic"].iloc[0] == pytest.approx(2 * np.log(3) - 2 * loglik)


@pytest.mark.parametrize("model", ["softmax", pytest.param("softmax+lapse", marks=pytest.mark.slow)])
@pytest.mark.parametrize(("who", "published"), [("44", 0.1585), ("58", 0.0016)])
def test_people_who_never_err_get_a_range_and_an_infinite_eta(model, who, published):
    fit = rows(THESIS, model).loc[who]
    alpha = fit.loc["alpha"]
    assert (fit["status"] == "never_errs").all() and alpha["loglik"] == pytest.approx(0, abs=1e-6)
    assert fit.loc["eta", "estimate"] == np.inf and np.isfinite(fit.loc["eta", "lower"])
    assert np.isnan(alpha["estimate"]) and alpha["range_lower"] < published < alpha["range_upper"]
    if who == "58":
        assert [alpha["range_lower"], alpha["range_upper"]] == pytest.approx([0, 0.0031], abs=5e-5)


def test_an_open_range_leaves_out_its_end():
    assert rows(THESIS, "softmax", fix="alpha=0").loc[("58", "eta"), "loglik"] < -1


def test_eta_runs_off_while_alpha_closes_on_a_boundary():
    fit = rows(one_person([8, 10, 9], "RBB"), "softmax").loc["a"]
    assert fit["loglik"].iloc[0] == pytest.approx(-2.249, abs=5e-4)
    assert fit["status"].tolist() == ["limit", "infinite"] and fit.loc["eta", "estimate"] == np.inf


@pytest.mark.parametrize("model", ["softmax", "softmax+lapse"])
def test_eta_shrinks_to_nothing_while_alpha_grows(model):
    # In the limit individual 13 opens with one chance in every state: she did so 8 times in 11.
    fix = {"lapse": 0} if "lapse" in model else {}
    fit = rows(THESIS, model, fix=fix, colour_prior=(0.1, 0.1)).loc["13"]
    assert fit["estimate"].tolist() == [np.inf, 0] and fit["status"].tolist() == ["infinite", "limit"]
    assert fit["loglik"].iloc[0] == pytest.approx(8 * np.log(8 / 11) + 3 * np.log(3 / 22), abs=1e-5)


@pytest.mark.parametrize("model", ["softmax", "threshold"])
def test_profile_limits_are_where_a_refit_loses_the_critical_value(model):
    data = pd.read_csv(THESIS).query("participant == 61")
    for row in mle(data, model, level=0.8).table.itertuples():
        for limit in {row.lower, row.upper} - {0, 0.5, 1, np.inf}:
            held = mle(data, model, fix={row.parameter: limit}).table["loglik"].iloc[0]
            assert 2 * (row.loglik - held) == pytest.approx(chi2.ppf(0.8, 1), abs=5e-3)


@pytest.mark.parametrize("model", ["weighting", "grether"])
def test_urn_rules_match_logistic_regression(model):
    data = urn_choices((2, 10), (3, 10), (5, 10), (9, 10))
    x = urnbox.build(data, "bayes").task.log_odds
    reference = sm.Logit(data["choice"], sm.add_constant(x)).fit(disp=False)
    (intercept, slope), fit = reference.params, rows(data, model).loc["a"]
    expected = {
        "weighting": [slope, 1 / (1 + np.exp(-intercept / (1 - slope)))],
        "grether": [slope, intercept + slope * np.log(3 / 7)],
    }
    assert fit["estimate"].tolist() == pytest.approx(expected[model], rel=1e-6)
    assert fit["loglik"].iloc[0] == pytest.approx(reference.llf, abs=1e-8)


@pytest.mark.parametrize(("prior", "bayes_fits"), [(0.5, True), (0.3, False)])
def test_p0_is_lost_where_gamma_is_one(prior, bayes_fits):
    # The odds of choosing H1 are 1/8, 1/2, 2 and 8: exactly the samples' likelihood ratios.
    data = urn_choices((1, 9), (1, 3), (2, 3), (8, 9)).assign(prior=prior)
    fit, bayes = rows(data, "weighting").loc["a"], mle(data, "bayes").table["loglik"].iloc[0]
    assert fit.loc["gamma", "estimate"] == pytest.approx(1, abs=1e-9)
    assert np.isnan(fit.loc["p0", "estimate"]) and fit.loc["p0", "status"] == "unidentified"
    assert fit.loc["p0", ["lower", "upper"]].tolist() == [0, 1]
    assert (fit["loglik"].iloc[0] == pytest.approx(bayes)) == bayes_fits
    held = rows(data, "weighting", fix="gamma=1").loc[("a", "p0")]
    assert held["status"] == "unidentified" and held["loglik"] == pytest.approx(bayes)


def test_a_fixed_cut_off_bounds_p0_by_the_samples_on_either_side():
    fit = rows(urn_choices((0, 3), (0, 3), (3, 3), (3, 3)), "weighting").loc["a"]
    assert fit.loc["gamma", "estimate"] == np.inf
    assert fit.loc["p0", ["range_lower", "range_upper"]].tolist() == pytest.approx([3 / 17, 6 / 13])


@pytest.mark.parametrize(
    ("name", "lapse"),
    [
        *(pytest.param(name, "", marks=slow_unless_quick(name)) for name in (*URN_RULES, *STOPPING_RULES)),
        *(
            pytest.param(name, "+lapse", marks=[] if name in ("weighting", "softmax") else pytest.mark.slow)
            for name in (*URN_RULES, *STOPPING_RULES)
        ),
    ],
)
def test_every_built_in_rule(name, lapse):
    data = few("urn" if RULES[name].kind == "belief" else "box", 2)
    for pooling in ("unpooled", "pooled"):
        result = mle(data, f"{name}{lapse}:{pooling}", joint=True, bootstrap=3)
        model = urnbox.build(data, f"{name}{lapse}:{pooling}", joint=True)
        table, fits = result.table, result.table.drop_duplicates("participant")
        assert fits["participant"].tolist() == (model.participants if pooling == "unpooled" else [""])
        certain = bool(model.rule.geometry and not lapse) or not model.rule.free
        assert (table["global_maximum"] == certain).all()
        loglik, k = information_criteria(model)
        assert len(loglik) == 2 and 2 * k - 2 * loglik.sum() == pytest.approx(fits["aic"].sum(), abs=1e-3)
        assert model.name in repr(result) and model.name in result._repr_html_()
        if model.rule.free:
            assert set(table["status"]) <= set(STATUSES) and len(result.replicates) == 3 * len(table)
            assert (table["lower"] <= table["range_lower"].fillna(table["estimate"])).all()
            assert (table["upper"] >= table["range_upper"].fillna(table["estimate"])).all()
            assert (table["lower"] < table["upper"]).all()
            draws = model.draw_prior(np.random.default_rng(0), 200)[1]
            # The likelihood of random+lapse is flat, so there the two differ by rounding alone.
            assert log_likelihood(model, draws).sum(axis=1).max() <= loglik.sum() + 1e-12


def test_a_users_own_rule_with_a_parameter_that_does_nothing():
    @urnbox.rule(slope=urnbox.Parameter(), idle=urnbox.Parameter("log"))
    def scaled(slope, idle, log_odds):
        return slope * log_odds

    data = urn_choices((2, 10), (3, 10), (5, 10), (9, 10))
    own, same = rows(data, scaled).loc["a"], rows(data, "weighting", fix="p0=0.5").loc[("a", "gamma")]
    columns = ["estimate", "lower", "upper", "loglik"]
    assert own.loc["slope", columns].tolist() == pytest.approx(same[columns].tolist(), abs=1e-3)
    assert own["status"].tolist() == ["ok", "unidentified"]


def test_files_and_notes(tmp_path):
    data = pd.concat([pd.read_csv(THESIS), one_person([0, 2, 2], ["", "B", "B"])])
    result = mle(data, "softmax", bootstrap=20, out=tmp_path)
    header = "condition,participant,model,parameter,estimate,status,loglik,aic,bic,lower,upper,boot_lower,"
    assert (tmp_path / "mle.csv").read_text().startswith(header + "boot_upper,")
    assert len(pd.read_csv(tmp_path / "replicates.csv")) == 5 * 20 * 2
    assert result.notes[0].startswith("Left out: 1 trial")


@pytest.mark.slow
@pytest.mark.ci
def test_pymc_is_not_imported():
    code = "import sys, urnbox.frequentist.fits as f; f.mle(sys.argv[1], 'softmax,urgency', bootstrap=2); "
    subprocess.run([sys.executable, "-c", code + "assert 'pymc' not in sys.modules", THESIS], check=True)


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        ("softmax:hierarchical", {}, "no hierarchical model"),
        ("softmax", {"prior": "log_eta=Normal(0, 1)"}, "takes no prior"),
        ("softmax", {"formula": "alpha ~ trial"}, "takes no formula"),
        ("softmax", {"bootstrap": -1}, "number of replicates"),
        ("softmax", {"bootstrap": True}, "number of replicates"),
        ("softmax", {"resample": "people"}, "'parametric' or 'trials'"),
        ("softmax", {"level": 90}, "between 0 and 1"),
        ("weighting", {}, "not a model of the box task"),
        (None, {}, "Give a name"),
    ],
)
def test_bad_requests(model, options, message):
    with pytest.raises(UrnboxError, match=message):
        mle(THESIS, model, **options)


def test_colour_sensitivity(tmp_path):
    result = colour_sensitivity(THESIS, bootstrap=20, out=tmp_path)
    assert result.table["colour_prior"].unique().tolist() == ["1,1", "0.5,0.5", "0.1,0.1"]
    alone = mle(THESIS, "softmax", bootstrap=20, colour_prior=(0.5, 0.5)).table
    part = result.table.query("colour_prior == '0.5,0.5'").drop(columns="colour_prior")
    pd.testing.assert_frame_equal(part.reset_index(drop=True), alone)
    assert result.table.query("participant == '61'")["loglik"].nunique() == 3
    assert (tmp_path / "colour_sensitivity.csv").exists() and "0.1,0.1" in repr(result)
    with pytest.raises(UrnboxError, match="Only the box task"):
        colour_sensitivity(few("urn"), "weighting")


def test_estimates_join_a_summary_that_pandas_read_from_a_file():
    summary = pd.DataFrame(
        {"parameter": ["mu_log_eta", "eta", "log_eta"], "participant": [np.nan, 61, 61], "mean": [3, 21, 2.9]}
    ).assign(condition="unlimited", model="softmax:hierarchical", median=20, sd=5, lower=12, upper=30)
    (row,) = mle_and_posterior(mle(THESIS, "softmax"), summary).itertuples()
    assert (row.participant, row.parameter, row.posterior_mean, row.posterior_upper) == ("61", "eta", 21, 30)
    assert row.estimate == pytest.approx(19.94, abs=0.01)
    with pytest.raises(UrnboxError, match="share no participant"):
        mle_and_posterior(mle(THESIS, "threshold"), summary)
