"""Figures draw the numbers of their tables, whatever the ids and however large the estimates."""

import io
from dataclasses import replace

import matplotlib
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from figure_studies import DOLLARS, MARKUP, box_analysis, box_estimates, unconverged_analysis, urn_analysis
from matplotlib.text import Text
from scipy.special import expit
from small_studies import stopping_study, urn_study

import urnbox
from urnbox import UrnboxError, plots
from urnbox.frequentist.side_by_side import colour_sensitivity
from urnbox.plots.canvas import panels
from urnbox.plots.scales import fit_axis

WEIGHTING = "weighting:hierarchical"


def drawn(ax, label):
    (line,) = (line for line in ax.lines if line.get_label() == label)
    return line.get_xydata()


def words(figure):
    """Render the figure, which fails on broken mathtext, and give its text as a reader sees it."""
    figure.savefig(io.BytesIO(), format="svg")
    return "\n".join(text.get_text() for text in figure.findobj(Text)).replace(r"\$", "$")


def test_histograms_count_answers_and_stops():
    trials = stopping_study()
    answered, every = (patch.get_data().values for patch in plots.draws_to_decision(trials).axes[0].patches)
    assert every.tolist() == np.bincount(trials["draws"]).tolist()
    assert answered.sum() == (trials["choice"] != "").sum() < every.sum()


def test_choice_shares_are_observed_means_at_the_log_odds():
    trials = urn_study(priors=(0.5,), trials=50)
    x, y = drawn(plots.choice_shares(trials).axes[0], "observed").T
    np.testing.assert_allclose(x, np.arange(-4, 5, 2) * np.log(7 / 3), atol=1e-8)
    np.testing.assert_allclose(y, trials.groupby("n_blue")["choice"].mean())


def test_the_pooled_curve_and_predicted_shares_follow_the_posterior():
    fit = urn_analysis()["weighting:pooled"]
    gamma, crossover = (fit.tree["posterior"][name].to_numpy().ravel() for name in ("gamma", "logit_p0"))
    curve = plots.weighting_curves(fit).axes[0].lines[0].get_xydata()
    assert curve[50].tolist() == pytest.approx([0.5, expit(np.mean((1 - gamma) * crossover))])
    x, y = drawn(plots.choice_shares(fit).axes[0], fit.name).T
    np.testing.assert_allclose(y, expit(x[:, None] * gamma + (1 - gamma) * crossover).mean(axis=1), atol=0.02)
    assert len(plots.weighting_curves(urn_analysis(), WEIGHTING).axes[0].lines) == 4 + 1


def test_participants_and_shrinkage_show_the_medians_and_ids_as_text():
    analysis = urn_analysis()
    alone, shrunk = (
        analysis[name].summary.query("parameter == 'gamma'")["median"].to_numpy()
        for name in ("weighting:unpooled", WEIGHTING)
    )
    figure = plots.participants(analysis, WEIGHTING)
    np.testing.assert_allclose(drawn(figure.axes[0], "posterior median")[:, 1], np.sort(shrunk))
    assert MARKUP in words(figure)
    assert "NOT CONVERGED" not in words(figure)
    joined = plots.shrinkage(analysis).axes[0].lines[0].get_ydata().reshape(-1, 3)
    np.testing.assert_allclose(joined[:, :2], np.column_stack([alone, shrunk]))


def test_densities_are_those_of_the_priors_and_the_population():
    fit = urn_analysis()[WEIGHTING]
    x, y = drawn(plots.priors(fit).axes[0], "prior").T
    np.testing.assert_allclose(y, np.exp(-((x - 0.8) ** 2) / 8) / np.sqrt(8 * np.pi), rtol=0.02)
    x, y = plots.population(fit).axes[1].lines[0].get_xydata().T
    assert np.average(x, weights=y) == pytest.approx(float(fit.tree["posterior"]["phi"].mean()), abs=0.03)


def test_the_graph_has_a_node_for_each_prior_and_an_arrow_for_each_dependence():
    figure = plots.graphical_model(urnbox.build(urn_study(), "weighting"))
    assert "sigma_gamma\nUniform(0, 30)" in words(figure)
    assert sum(getattr(text, "arrow_patch", None) is not None for text in figure.axes[0].texts) == 4 + 2 + 1


def test_comparison_frequencies_effects_and_checks_draw_their_tables():
    analysis = urn_analysis()
    scores = analysis.comparison.table.query("criterion == 'waic'")
    ax = plots.comparison(analysis, "waic").axes[0]
    assert [tick.get_text() for tick in ax.get_yticklabels()] == list(scores["model"])
    np.testing.assert_allclose(
        drawn(ax, "± 2 standard errors")[::3, 0], scores["elpd_diff"] - 2 * scores["dse"]
    )
    shares = drawn(plots.model_frequencies(analysis).axes[0], "everyone")[:, 0]
    np.testing.assert_allclose(shares, analysis.comparison.frequencies["frequency"])
    observed = drawn(plots.predictive_checks(analysis.checks, "bayes").axes[0], "observed")
    np.testing.assert_allclose(
        observed, analysis.checks.distribution.query("model == 'bayes'")[["value", "observed"]]
    )
    means = drawn(plots.effects(unconverged_analysis()).axes[0], "posterior median")[:, 0]
    np.testing.assert_allclose(
        means, unconverged_analysis().effects.query("term != 'Intercept'")["standardised_median"]
    )


@pytest.mark.parametrize(
    "name",
    [
        *("participants", "population", "priors", "weighting_curves", "choice_shares", "comparison"),
        *("model_frequencies", "effects", "predictive_checks"),
    ],
)
def test_an_unconverged_fit_is_marked(name):
    analysis = unconverged_analysis()
    text = words(getattr(plots, name)(analysis))
    assert "NOT CONVERGED" in text
    assert DOLLARS in text or name not in ("model_frequencies", "predictive_checks")


@pytest.mark.parametrize("name", ["traces", "ranks", "pairs", "forest", "participants"])
def test_figures_leave_matplotlib_as_it_was(name):
    plt.get_backend()
    before, open_figures = dict(matplotlib.rcParams), plt.get_fignums()
    text = words(getattr(plots, name)(box_analysis().fit, *["eta"] * (name != "participants")))
    assert "eta" in text
    assert "NOT CONVERGED" in text
    assert (dict(matplotlib.rcParams), plt.get_fignums()) == (before, open_figures)


def test_a_notebook_gets_a_picture():
    assert plots.draws_to_decision(stopping_study())._repr_png_().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    "values",
    [
        [np.inf],
        [0, 0],
        [-np.inf, 2, np.inf],
        [0, 1e-300, 0.01, 0.02, 4e5, np.inf],
        [-0.4, 20, 1e9],
        [np.nan, 1e-5, 3],
    ],
)
def test_an_axis_holds_any_estimates_in_order(values):
    _, (ax,) = panels(1)
    placed = fit_axis(ax, "y", values)(values)[~np.isnan(values)]
    assert ax.get_ylim()[0] < placed.min() <= placed.max() < ax.get_ylim()[1]
    assert np.unique(placed).size == np.unique(np.array(values)[~np.isnan(values)]).size
    assert ("∞" in [tick.get_text() for tick in ax.get_yticklabels()]) == (np.inf in values)


def test_an_infinite_estimate_is_drawn_at_infinity_and_a_range_as_a_bar():
    alpha, _, eta = plots.estimates(box_estimates()).axes
    table = box_estimates().table.set_index(["participant", "parameter"])
    assert table.loc[("p3", "eta"), "estimate"] == np.inf
    (infinity,) = (tick.get_position()[1] for tick in eta.get_yticklabels() if tick.get_text() == "∞")
    assert next(line for line in eta.lines if line.get_marker() == "^").get_ydata()[-1] == pytest.approx(
        infinity
    )
    assert table.loc[("p3", "alpha"), "range_lower"] in drawn(alpha, "fit equally well")[:, 1]


def test_five_hundred_participants_get_no_tick_each():
    table = box_estimates().table
    many = pd.concat([table.assign(participant=table["participant"] + str(k)) for k in range(125)])
    ax = plots.estimates(replace(box_estimates(), table=many)).axes[0]
    assert len(drawn(ax, "estimate")) == 500
    assert len(ax.get_xticks()) < 8


def test_the_other_likelihood_figures():
    result = box_estimates()
    assert [len(drawn(ax, "replicate")) for ax in plots.bootstrap_clouds(result, "p0").axes] == [20] * 3
    pairs = [(ax.get_xlabel(), ax.get_ylabel()) for ax in plots.estimate_pairs(result).axes]
    assert pairs == [("alpha", "beta"), ("alpha", "eta"), ("beta", "eta")]
    figure = plots.mle_against_posterior(result, box_analysis())
    medians = box_analysis().summary.query("parameter == 'alpha'")["median"]
    assert sorted(drawn(figure.axes[0], "posterior median, 90% interval")[:, 1]) == sorted(medians)
    assert "NOT CONVERGED" in words(figure)
    varied = colour_sensitivity(stopping_study(limited=0), colour_priors=["1,1", "0.5,0.5"])
    ax = plots.colour_priors(varied).axes[0]
    assert (drawn(ax, "Beta(1,1)")[:, 0].round() == drawn(ax, "Beta(0.5,0.5)")[:, 0].round()).all()


@pytest.mark.slow
@pytest.mark.ci
def test_recovery_confusion_and_power_draw_their_tables():
    quick = {"replicates": 2, "max_iterations": 40, "executor": "threads", "source": "typical"}
    result = urnbox.recover(urn_study(), "weighting:pooled,bayes", criterion="waic", **quick)
    figure = plots.recovery(result)
    rows = result.estimates.query("parameter == 'gamma'")
    np.testing.assert_allclose(drawn(figure.axes[0], "NOT CONVERGED"), rows[["true", "estimate"]])
    assert "studies NOT CONVERGED" in words(figure)
    np.testing.assert_allclose(plots.confusion(result).axes[0].images[0].get_array(), result.matrix())
    power = urnbox.power(urn_study(), "weighting", effect="gamma=1", n_participants=[4, 6], **quick)
    line = drawn(plots.power(power).axes[0], "20 trials each")
    np.testing.assert_allclose(line, power.table[["n_participants", "power"]])


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda: plots.draws_to_decision(urn_study()), "Use choice_shares"),
        (lambda: plots.draws_to_decision(stopping_study(), "block"), "Cannot make panels"),
        (lambda: plots.choice_shares(stopping_study()), "Use draws_to_decision"),
        (lambda: plots.weighting_curves(box_analysis()), "needs a weighting fit"),
        (lambda: plots.effects(urn_analysis()), "predictor"),
        (lambda: plots.comparison(urn_analysis(), "dic"), "Choose from lopo"),
        (lambda: plots.traces(urn_analysis()), "Pick one of"),
        (lambda: plots.traces(box_analysis(), "gamma"), "no parameter 'gamma'"),
        (lambda: plots.bootstrap_clouds(box_estimates(), "nobody"), "such as 'p0'"),
        (lambda: plots.colour_priors(box_estimates()), "colour_sensitivity"),
        (lambda: plots.observer_path(urnbox.observer(4, 0.1)), "sequence="),
    ],
)
def test_the_wrong_input_gets_a_remedy(draw, message):
    with pytest.raises(UrnboxError, match=message):
        draw()
