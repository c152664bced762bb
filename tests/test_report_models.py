"""Probability reports: the likelihood against its definition, the simulator against the likelihood."""

import itertools

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit, logit
from small_studies import SEQUENCE_RULES, in_ci_unless_quick, report_study

import urnbox
from urnbox import plots
from urnbox.inference.kernels.likelihood import Predictor, log_likelihood
from urnbox.models.model import Model
from urnbox.models.responses.reports import logistic_interval

VALUES = {
    **{"prior_weight": 0.8, "evidence_weight": 1.4, "disconfirming_weight": 1.7, "asymmetry": 0.6},
    **{"w_prior": 0.8, "w_evidence": 0.9, "a_prior": 0.4, "a_evidence": 1.2},
    **{"omega": -0.5, "initial_variance": 2.0},
    **{"noise": 0.6, "rounding": 0.5, "tens": 0.4, "stay": 0.15, "lapse": 0.05},
    **{"coarse": 0.1, "midpoint": 0.3},
}
SIGNS = {"R": 1, "B": -1, "N": 0}


def sequences(beads: str, reports: list, points: int, prior: float = 0.5) -> pd.DataFrame:
    """One trial for each list of points, in which None is a missing report."""
    rows = [
        {"trial": trial, "draws": draws, "report": None if point is None else point / (points - 1)}
        for trial, own in enumerate(reports)
        for draws, point in enumerate(own)
    ]
    return pd.DataFrame(rows).assign(
        participant="a", ratio=0.7, prior=prior, sequence=beads, scale_points=points
    )


def unconstrained(model: Model, **changes: float) -> np.ndarray:
    return np.array([[p.link.unconstrain((VALUES | changes)[p.name])] for p in model.rule.free])


def by_trial(model: Model, **changes: float) -> np.ndarray:
    return log_likelihood(model, unconstrained(model, **changes)[None])[0]


def chance(point: int, belief: float, slider: int, prior: int | None) -> float:
    """The response on a percent scale, from its definition. ``prior`` is given if the evidence is nil."""
    total = 0.0
    rounding, tens, stay, lapse = (VALUES[name] for name in ("rounding", "tens", "stay", "lapse"))
    fine, midpoint = 1 - VALUES["coarse"], VALUES["midpoint"] * (prior is not None)
    shares = {1: 1 - rounding, 5: rounding * (1 - tens), 10: rounding * tens}
    for step, share in ({step: fine * share for step, share in shares.items()} | {50: 1 - fine}).items():
        ends = logit(np.clip([point - step / 2, point + step / 2], 0, 100) / 100)
        total += share * (point % step == 0) * np.diff(stats.logistic(belief, VALUES["noise"]).cdf(ends))[0]
    total = stay * (point == slider) + (1 - stay) * total
    return lapse / 101 + (1 - lapse) * (midpoint * (point == prior) + (1 - midpoint) * total)


def beliefs(rule: str, beads: str, reports: list, prior: float, ratios: list, is_own: bool) -> list[float]:
    kappa = 1.7  # Any coupling is the same filter, with its variances rescaled.
    precision = kappa**2 / VALUES["initial_variance"]
    path = [0.0 if rule == "hgf" and not is_own else logit(prior)]
    mean = path[0] / kappa
    for bead, previous, ratio in zip(beads, reports, ratios, strict=False):
        belief, evidence = path[-1], SIGNS[bead] * logit(ratio)
        if rule in ("anchored", "asymmetric") and previous is not None:
            belief = logit({0: 0.0025, 100: 0.9975}.get(previous, previous / 100))
        if rule == "disconfirming" and belief * evidence < 0:
            evidence *= VALUES["disconfirming_weight"]
        if rule == "hgf" and bead != "N":
            m = expit(kappa * mean)
            precision = 1 / (1 / precision + np.exp(VALUES["omega"]) / kappa**2) + kappa**2 * m * (1 - m)
            mean += kappa * ((bead == "R") - m) / precision
        weight = VALUES["evidence_weight"] + rule.startswith("asym") * SIGNS[bead] * VALUES["asymmetry"] / 2
        weighted = VALUES["prior_weight"] * belief + weight * evidence
        path.append({"bayes": belief + evidence, "hgf": kappa * mean}.get(rule, weighted))
    return path


def slow_likelihood(rule: str, beads: str, reports: list, prior: float | None, ratios: list) -> float:
    """Without a ``prior``, her first report is her own."""
    is_own, stated = prior is None, reports[0] if prior is None else round(100 * prior)
    path = beliefs(rule, beads, reports, np.clip(stated / 100, 0.0025, 0.9975), ratios, is_own)
    total, slider = 0.0, stated if is_own else 50
    for k in range(is_own, len(reports)):
        net = sum(SIGNS[bead] * logit(ratio) for bead, ratio in zip(beads[:k], ratios, strict=False))
        if reports[k] is not None:
            total += np.log(chance(reports[k], path[k], slider, stated if abs(net) < 1e-9 else None))
            slider = reports[k]
    return total


@pytest.mark.parametrize(
    "rule", [pytest.param(rule, marks=in_ci_unless_quick(rule)) for rule in ("bayes", *SEQUENCE_RULES)]
)
@pytest.mark.parametrize(
    "ratios", [[0.7] * 7, [0.6, 0.9, 0.7, 0.9, 0.55, 0.6, 0.55]], ids=["equal", "unequal"]
)
@pytest.mark.parametrize("prior", [0.4, 0.5, None])
def test_sequences_follow_their_equations(rule, prior, ratios):
    beads = "RRNBRBB"
    trials = [[40, 70, 100, 100, None, 85, 33, 40], [None if prior else 0, 50, 61, None, None, 61, 0, 0]]
    data = sequences(beads, trials, 101, prior=prior or 0.5)
    data["ratio"] = [None, *ratios] * 2
    model = urnbox.build(data, f"{rule}:pooled", own_prior=prior is None)
    expected = [slow_likelihood(rule, beads, reports, prior, ratios) for reports in trials]
    np.testing.assert_allclose(by_trial(model), expected, rtol=1e-11)


def test_trials_that_differ_only_in_their_ratios_are_told_apart():
    orders = [[0.6, 0.9], [0.9, 0.6], [0.6, 0.6]]
    data = sequences("RB", [[50, 70, 50]] * 3, 101).assign(ratio=[r for own in orders for r in (0.6, *own)])
    model, expected = (
        urnbox.build(data, "bayes:pooled"),
        [slow_likelihood("bayes", "RB", [50, 70, 50], 0.5, own) for own in orders],
    )
    np.testing.assert_allclose(by_trial(model), expected, rtol=1e-11)
    np.testing.assert_allclose(log_likelihood(model, unconstrained(model)[None], [2, 1])[0], expected[:0:-1])
    assert model.distinct()[0].size == 3


@pytest.mark.parametrize("points", [2, 6, 7, 101])
def test_the_probabilities_of_a_scale_sum_to_one(points):
    urns = {"participant": "a", "prior": 0.3, "p_h1": 0.8, "p_h2": 0.4, "n_balls": 5, "n_blue": 4}
    data = pd.DataFrame(urns | {"scale_points": points, "report": np.linspace(0, 1, points)})
    model = urnbox.build(data, "bayes:pooled")
    for noise in (0.01, 0.6, 50):
        assert np.exp(by_trial(model, noise=noise)).sum() == pytest.approx(1, abs=1e-12)


def test_intervals_keep_their_digits_in_both_tails():
    exact = stats.logistic.sf(80) - stats.logistic.sf(80.01)
    assert logistic_interval(80.0, 80.01) == pytest.approx(exact, rel=1e-9, abs=0)
    assert logistic_interval(-80.01, -80.0) == pytest.approx(exact, rel=1e-9, abs=0)


@pytest.mark.slow
@pytest.mark.ci
@pytest.mark.parametrize(
    ("rule", "points", "asked", "prior", "own_prior"),
    [
        ("anchored", 4, (1, 1, 0, 1), 0.5, False),
        ("weighted_bayes", 5, (0, 1, 1, 1), 0.5, False),
        ("anchored", 101, (0, 0, 0, 1), 0.5, False),
        ("bayes", 101, (0, 0, 1, 0), 0.125, False),
        ("asymmetric", 5, (0, 1, 1, 1), 0.75, True),
        ("asymmetric_bayes", 5, (0, 1, 1, 0), 0.0, True),
    ],
)
def test_the_simulator_matches_the_likelihood(rule, points, asked, prior, own_prior):
    def build(reports):
        return urnbox.build(sequences("RBR", reports, points, prior), f"{rule}:pooled", own_prior=own_prior)

    every = list(itertools.product(*(range(points) if is_asked else [None] for is_asked in asked)))
    exact = np.exp(by_trial(build(every)))
    assert exact.sum() == pytest.approx(1, abs=1e-12)
    one = build(every[:1])
    many = Model(one.spec, one.task.name, one.table.loc[[0] * 30_000])
    outcome = Predictor.of(many, many.stimuli).simulate(
        many.theta(unconstrained(many)), np.random.default_rng(1)
    )
    assert not own_prior or (outcome.point[:, 0] == prior * (points - 1)).all()
    kind = np.ravel_multi_index(outcome.point[:, np.flatnonzero(asked)].T, [points] * sum(asked))
    assert stats.chisquare(np.bincount(kind, minlength=exact.size), exact * kind.size).pvalue > 0.001


def test_measures_of_a_sequence():
    reports = [[50, 40, 30, 30, 55, 20, 10]]
    measures = urnbox.measures(sequences("BBNRBB", reports, 101)).iloc[0]
    assert measures["initial_certainty"] == pytest.approx(0.6)
    assert measures["final_certainty"] == pytest.approx(0.9)
    assert measures["disconfirming_change"] == pytest.approx(0.25)
    assert measures["share_unchanged"] == pytest.approx(1 / 6)
    assert measures["share_at_50"] == pytest.approx(1 / 7)


@pytest.mark.slow
def test_the_ends_do_not_bias_the_evidence_weight():
    rng = np.random.default_rng(0)
    blue = rng.integers(5, size=3000)
    evidence = (2 * blue - 4) * logit(0.8)
    report = expit(1.5 * evidence + rng.logistic(0, 0.5, blue.size)).round(2)
    urns = {"participant": "a", "prior": 0.5, "p_h1": 0.8, "p_h2": 0.2, "n_balls": 4}
    table = urnbox.mle(pd.DataFrame(urns | {"n_blue": blue, "report": report}), "grether:pooled").table
    assert table.set_index("parameter")["estimate"]["evidence_weight"] == pytest.approx(1.5, abs=0.03)
    assert table["part"].tolist() == ["belief"] * 2 + ["response"] * 7
    assert np.polyfit(evidence, logit(report.clip(0.01, 0.99)), 1)[0] < 1.1


@pytest.mark.slow
@pytest.mark.ci
def test_a_fit_is_saved_drawn_and_replayed(tmp_path):
    data = report_study().drop(index=[2, 11]).assign(group=lambda d: d["participant"] == "p0")
    analysis = urnbox.fit(data, "anchored:pooled", by="group", out=tmp_path, min_ess=50)
    loaded = urnbox.load(tmp_path)
    pd.testing.assert_frame_equal(loaded.summary, analysis.summary)
    assert "how people use the scale" in (tmp_path / "report.html").read_text(encoding="utf-8")
    replayed = loaded.fit.predict(1)
    assert replayed["draws"].tolist() == data["draws"].tolist()
    assert urnbox.read(replayed).table["scale_points"].eq(7).all()
    shares = analysis.checks.distribution.query("measure == 'reports' and group == 'True'")["observed"]
    own = (6 * data.loc[data["group"], "report"]).round().astype(int)
    np.testing.assert_allclose(shares, np.bincount(own, minlength=7) / len(own))
    for draw in (plots.belief_by_bead, plots.reports_against_bayes, plots.report_histogram):
        with_replays, alone = draw(analysis), draw(data, by="group")
        for figure_axes in zip(with_replays.axes, alone.axes, strict=True):
            points = [
                next(x for x in ax.lines if x.get_label() == "observed").get_ydata() for ax in figure_axes
            ]
            np.testing.assert_allclose(*(np.asarray(y)[~np.isnan(y)] for y in points), rtol=1e-6)


@pytest.mark.slow
@pytest.mark.ci
@pytest.mark.parametrize(
    ("rule", "points"), [("anchored", 101), ("hgf", 6), ("asymmetric", 7), ("circular", 7)]
)
def test_the_graph_has_the_same_likelihood(rule, points):
    from pytensor.compile.mode import Mode

    top = points - 1
    data = sequences("RNB", [[0, None, top, top], [None, 3, 5, 0]], points)
    if points == 7:
        data = data.assign(ratio=[None, 0.6, None, 0.9] * 2, own_prior=[1] * 4 + [0] * 4)
    model = urnbox.build(data, f"{rule}:pooled")
    graph = model.graph
    (logp,) = graph.logp(graph["outcome"], sum=False)
    function = graph.compile_fn(
        logp, inputs=graph.value_vars, mode=Mode("py", None), on_unused_input="ignore"
    )
    values = {p.link_name: value for p, (value,) in zip(model.rule.free, unconstrained(model), strict=True)}
    np.testing.assert_allclose(function(values), by_trial(model), rtol=1e-10)


@pytest.mark.slow
def test_the_graph_replays_an_anchored_trial_from_its_own_reports():
    import pymc as pm

    every = list(itertools.product(range(3), repeat=3))
    exact = np.exp(by_trial(urnbox.build(sequences("RB", every, 3), "anchored:pooled")))
    model = urnbox.build(sequences("RB", [every[0]] * 2000, 3), "anchored:pooled")
    values = {p.link_name: value for p, (value,) in zip(model.rule.free, unconstrained(model), strict=True)}
    drawn = pm.draw(pm.do(model.graph, values)["outcome"], random_seed=1)
    counts = np.bincount(np.ravel_multi_index(drawn.T, [3] * 3), minlength=27)
    assert stats.chisquare(counts, 2000 * exact).pvalue > 0.001
