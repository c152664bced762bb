"""Every rule, with every pooling, is fitted, scored, saved and simulated from by one route."""

import numpy as np
import pandas as pd
import pytest
from small_studies import slow_unless_quick, stopping_study, study_for, urn_study

import urnbox
from urnbox import Spec, UrnboxError
from urnbox.models.rules import RULES
from urnbox.models.spec import POOLINGS

QUICK = {"min_ess": 50, "max_iterations": 1500}


@urnbox.rule(pull=urnbox.Parameter("log"))
def own(pull, n_red, n_blue):
    lead = pull * (n_red - n_blue)
    return urnbox.Logits(blue=-lead, red=lead, draw=1.0)


def assert_whole(fit):
    summary, free = fit.summary, {p.name for p in fit.model.rule.free}
    assert free <= set(summary["parameter"])
    assert np.isfinite(summary[["mean", "r_hat", "ess_bulk", "ess_tail"]].to_numpy(float)).all()
    assert np.isfinite(summary[["sd", "lower", "upper"]].to_numpy(float)).all()
    for criterion in ("waic", "loo", "lopo", "lopo_by_choice"):
        if criterion.startswith("lopo") and (
            fit.record.pooling == "unpooled" or len(fit.model.participants) == 1
        ):
            with pytest.raises(UrnboxError, match=r"no population|only one participant"):
                fit.pointwise(criterion)
        else:
            assert -np.inf < fit.pointwise(criterion).elpd <= fit.scores()["lppd"].sum() + 0.1
    assert [len(urnbox.read(study).table) for _, study in fit.predict(2).groupby("draw")] == [
        len(fit.table)
    ] * 2
    assert fit.name in repr(fit)


def marks(rule, pooling):
    """The other poolings take no other path through a rule, so one rule tries them in the quick tests."""
    is_quick = rule.name == "weighting" or (
        pooling == "hierarchical" and rule.name not in ("own+lapse", "leaky_threshold")
    )
    return slow_unless_quick(rule.name) if is_quick else pytest.mark.slow


@pytest.mark.parametrize(
    ("rule", "pooling"),
    [
        pytest.param(rule, pooling, id=f"{rule.name}:{pooling}", marks=marks(rule, pooling))
        for rule in [*RULES.values(), own, own.with_lapse(), RULES["bayes"].with_lapse()]
        for pooling in (POOLINGS if rule.free else ["hierarchical"])
    ],
)
def test_every_rule_with_every_pooling(rule, pooling, tmp_path):
    fit = urnbox.fit(study_for(rule.name), Spec(rule, pooling), **QUICK).fit
    assert_whole(fit)
    fit.save(tmp_path / "fit.nc")
    loaded = urnbox.load(tmp_path / "fit.nc", model=rule)
    pd.testing.assert_frame_equal(loaded.summarise(0.5), fit.summarise(0.5))
    pd.testing.assert_frame_equal(loaded.predict(2), fit.predict(2))
    assert (urnbox.compare(fit, loaded).table["elpd_diff"].dropna() == 0).all()


EXTREMES = pd.concat(
    [
        stopping_study(people=2, limited=0),
        stopping_study(people=1, limited=0).assign(participant="never opens", draws=0, sequence=""),
        stopping_study(people=1, limited=0).assign(
            participant="opens all", draws=5, sequence="RRBRB", choice="R"
        ),
    ]
)


@pytest.mark.slow
@pytest.mark.ci
@pytest.mark.parametrize(
    ("table", "name"),
    [
        (stopping_study("beads"), "softmax"),
        (EXTREMES, "softmax"),
        (pd.concat([urn_study(), urn_study(trials=3).assign(p_h1=0, n_blue=0)]), "weighting"),
        (urn_study([0.7]), "weighting"),
        (urn_study([0.7], 1), "weighting:pooled"),
    ],
    ids=["beads", "extreme people", "no blue balls", "one person", "one trial"],
)
def test_awkward_studies_converge(table, name):
    fit = urnbox.fit(table, name).fit
    assert fit.converged
    assert_whole(fit)


BOTH = pd.concat([stopping_study(limited=0), stopping_study()])


def test_conditions_are_fitted_apart_unless_joined():
    apart = urnbox.fit(BOTH, "softmax:pooled", **QUICK)
    assert list(apart["unlimited"].summary["parameter"]) == ["alpha", "eta"]
    assert list(apart["limited"].summary["parameter"]) == ["alpha", "beta", "eta"]
    joint = urnbox.fit(BOTH, "softmax:unpooled", joint=True, **QUICK).fit
    assert (joint.condition, len(joint.table), len(joint.summary)) == ("joint", len(BOTH), 9)


def test_fixed_parameters_give_the_nested_model():
    fixed = urnbox.fit(urn_study(), "weighting", fix=["gamma=1", "p0=0.3"]).fit
    assert fixed.pointwise("lopo").elpd == pytest.approx(
        urnbox.fit(urn_study(), "bayes").fit.pointwise("lopo").elpd
    )
    free = urnbox.fit(BOTH, "softmax:pooled", fix="alpha=0", **QUICK).summary
    assert set(free["parameter"]) == {"beta", "eta"}


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("sofmax", {}, "no model 'sofmax'"),
        ("softmax:partial", {}, "no pooling 'partial'"),
        ("weighting", {}, "not a model of the box task"),
        ("softmax", {"fix": "gamma=1"}, "Cannot fix 'gamma'"),
        ("softmax", {"fix": "alpha=-1"}, "Cannot fix alpha at -1"),
        ("softmax", {"fix": "alpha=0,5"}, "one number"),
        ("softmax", {"prior": "mu_alpha=Normal(0, 1)"}, "no prior on 'mu_alpha'"),
        ("softmax:pooled", {"prior": {"eta": "Gamma(2, 1)", "log_eta": "Normal(0, 1)"}}, "under one name"),
        ("softmax", {"colour_prior": "0,1"}, "two positive numbers"),
        ("softmax", {"hazard": "0,0.5"}, "Give 5"),
        ("softmax", {"seed": None}, "whole number"),
        ("softmax", {"level": 90}, "between 0 and 1"),
        ("softmax", {"sampler": "gibbs"}, "no sampler"),
        ("softmax", {"by": "group"}, "Cannot group by"),
        ("softmax", {"min_es": 100}, "min_es"),
    ],
)
def test_mistakes_are_refused_before_fitting(name, options, message):
    with pytest.raises(UrnboxError, match=message):
        urnbox.fit(BOTH, name, **options)


def test_one_seed_gives_one_result_on_any_number_of_cores(monkeypatch):
    def run(cores, seed, models):
        monkeypatch.setenv("URNBOX_CORES", cores)
        fit = urnbox.analyze(urn_study(), models, seed=seed, **QUICK)["weighting:hierarchical"]
        return np.concatenate(
            [np.ravel(values) for values in (fit.posterior.random_effects, *fit.scores().values())]
        )

    first = run("1", 3, "weighting")
    np.testing.assert_array_equal(run("2", 3, "bayes,weighting"), first)
    assert run("1", 4, "weighting")[0] != first[0]


@pytest.mark.parametrize("iterations", [20, pytest.param(60, marks=pytest.mark.slow)])
def test_an_unconverged_fit_says_so_everywhere(tmp_path, iterations):
    analysis = urnbox.analyze(urn_study(), "bayes,weighting", max_iterations=iterations, out=tmp_path)
    for result in (analysis, urnbox.load(tmp_path)):
        fit = result["weighting:hierarchical"]
        for text in (repr(result), result._repr_html_(), repr(fit), fit._repr_html_()):
            assert "NOT CONVERGED" in text
        assert fit.score("waic").warning
        assert "did not converge" in repr(urnbox.compare(result))
    for name in ("summary", "frequencies"):
        assert not pd.read_csv(tmp_path / f"{name}.csv").query("model != 'bayes'")["converged"].any()
    comparison = pd.read_csv(tmp_path / "comparison.csv").query("model != 'bayes'")
    assert comparison["warning"].str.contains("did not converge").all()
    assert not pd.read_csv(tmp_path / "best_models.csv")["converged"].any()


def test_a_parameter_that_the_data_cannot_move_is_flagged():
    flat = urn_study(trials=40).assign(p_h1=0.5, p_h2=0.5)
    fit = urnbox.fit(flat, "grether:pooled").fit
    assert fit.summary.query("hardly_moved")["parameter"].tolist() == ["evidence_weight"]
    assert "hardly moved these from their prior: evidence_weight" in repr(fit)


def test_a_posterior_that_leans_on_its_bound_says_so():
    fit = urnbox.fit(
        urn_study([0.1, 0.2, 3, 4], 60), "weighting", prior="sigma_gamma=Uniform(0, 0.5)", **QUICK
    )
    assert "sigma_gamma leans on the upper bound" in repr(fit)


@pytest.mark.parametrize(
    "other",
    [
        urn_study(seed=1),
        urn_study()[1:],
        urn_study()[::-1],
        urn_study().assign(condition="b"),
        stopping_study(),
    ],
)
def test_fits_of_different_data_are_not_compared(other):
    rival = urnbox.fit(other, "bayes" if "prior" in other else "random")
    with pytest.raises(UrnboxError, match="different data"):
        urnbox.compare(urnbox.fit(urn_study(), "base_rate_neglect"), rival)


def test_rivals_of_one_name_are_told_apart_by_their_assumptions():
    fits = [urnbox.fit(stopping_study(), "random", colour_prior=prior) for prior in ("1,1", "0.5,0.5")]
    assert set(urnbox.compare(fits).table["model"]) == {
        "random (colour_prior=1,1)",
        "random (colour_prior=0.5,0.5)",
    }
    with pytest.raises(UrnboxError, match="not a DataFrame"):
        urnbox.compare(fits[0], stopping_study())


def test_model_frequencies_by_group():
    table = urn_study([1] * 4 + [0] * 4, 100, p0=0.5)
    table["group"] = np.where(table["participant"] < "p4", "careful", "guessing")
    guessing = urnbox.fit(table, "weighting", fix={"gamma": 0, "p0": 0.5})
    comparison = urnbox.compare(urnbox.fit(table, "bayes"), guessing, by="group")
    assert comparison.best_models["best_model"].tolist() == ["bayes"] * 4 + ["weighting"] * 4
    shares = comparison.frequencies.query("model == 'bayes'").set_index("group")["frequency"].to_dict()
    assert shares == pytest.approx(
        {"everyone": 0.5, "group=careful": 5 / 6, "group=guessing": 1 / 6}, abs=0.01
    )
