import numpy as np
import pandas as pd
import pytest
import slow_models
from scipy import stats
from small_studies import (
    SEQUENCE_RULES,
    STOPPING_RULES,
    URN_RULES,
    in_ci_unless_quick,
    slow_unless_quick,
    stopping_study,
    urn_study,
)

import urnbox
from urnbox.inference.kernels.likelihood import log_likelihood, simulate_trials
from urnbox.models.rules import RULES


def mixed_trials(task):
    """Every way to end, on boards of two sizes, limited or not, with and without payoffs."""
    if task == "urn":
        no_blue = urn_study(trials=2).assign(p_h1=0.0, n_blue=0)
        return pd.concat([urn_study(trials=8), no_blue], ignore_index=True)
    unanswered = stopping_study(task, trials=1, limited=0).assign(draws=2, choice="")
    payoffs = {"reward_correct": 250, "reward_error": -100, "cost_per_draw": 10}
    by_colour = {"reward_red": 400, "reward_blue": 50, "reward_error": -100, "cost_per_draw": 10}
    free = stopping_study(task, seed=4, limited=0).assign(n_shown=lambda d: np.minimum(d["draws"], 3))
    parts = [
        free.assign(**by_colour, cost_growth=2, cost_charged="if_correct"),
        free.assign(**by_colour, cost_charged="always"),
        stopping_study(task, size=6),
        stopping_study(task, seed=1).assign(stop_after=np.nan),
        stopping_study(task, limited=0).assign(**payoffs, cost_charged="if_correct"),
        stopping_study(task, seed=2, limited=0).assign(**payoffs, cost_charged="always"),
        stopping_study(task, seed=3, limited=0).assign(choice="?"),
        unanswered,
        unanswered.assign(limited=1, stop_after=4),
    ]
    return pd.concat(parts, ignore_index=True)


def values_of(model, x, cell):
    return {p.name: p.link.constrain(x[k, cell]) for k, p in enumerate(model.rule.free)}


CASES = [("urn", rule) for rule in URN_RULES] + [(t, r) for t in ("box", "beads") for r in STOPPING_RULES]


def test_every_built_in_rule_is_tested():
    assert {*URN_RULES, *SEQUENCE_RULES, *STOPPING_RULES} == set(RULES)


def with_and_without_a_lapse(cases):
    lapsing = [
        pytest.param(task, rule, "+lapse", marks=() if rule in ("weighting", "softmax") else pytest.mark.slow)
        for task, rule in cases
    ]
    plain = [pytest.param(task, rule, "", marks=in_ci_unless_quick(rule)) for task, rule in cases]
    return pytest.mark.parametrize(("task", "rule", "lapse"), [*plain, *lapsing])


@with_and_without_a_lapse(CASES)
def test_likelihood_equals_the_slow_version(task, rule, lapse):
    model = urnbox.build(mixed_trials(task), f"{rule}{lapse}:unpooled", joint=True)
    _, draws = model.draw_prior(np.random.default_rng(1), 2)
    for x, found in zip(draws, log_likelihood(model, draws), strict=True):
        rows = zip(model.cell, model.table.to_dict("records"), strict=True)
        slow = [slow_models.log_likelihood(rule, values_of(model, x, cell), row) for cell, row in rows]
        np.testing.assert_allclose(found, slow, rtol=1e-9, atol=1e-10)


def every_ending(task, stop_after):
    last = 5 if np.isnan(stop_after) else stop_after
    ends = [(draws, choice) for draws in range(task == "beads", last + 1) for choice in "BR"]
    table = pd.DataFrame(ends + [(last, "")] * (last < 5), columns=["draws", "choice"])
    table = table.assign(participant="a", sequence="RBBRR", stop_after=stop_after, limited=int(last < 5))
    return table.assign(n_boxes=5) if task == "box" else table.assign(ratio=0.7, max_draws=5)


@pytest.mark.parametrize("stop_after", [np.nan, 1, 4])
@pytest.mark.parametrize("lapse", ["", pytest.param("+lapse", marks=pytest.mark.slow)])
@pytest.mark.parametrize(
    ("task", "rule"),
    [pytest.param(*case, marks=slow_unless_quick(case[1])) for case in CASES[len(URN_RULES) :]],
)
def test_a_trials_outcomes_sum_to_one(task, rule, lapse, stop_after):
    model = urnbox.build(every_ending(task, stop_after), f"{rule}{lapse}:pooled")
    _, x = model.draw_prior(np.random.default_rng(0), 20)
    np.testing.assert_allclose(np.exp(log_likelihood(model, 3 * x)).sum(axis=1), 1, rtol=1e-11)


@pytest.mark.parametrize(("task", "stop_after"), [("box", np.nan), ("box", 3), ("beads", 2), ("urn", None)])
@pytest.mark.slow
@pytest.mark.ci
def test_the_simulator_follows_the_likelihood(task, stop_after):
    if task == "urn":
        ends, name = pd.concat([urn_study([1], 1).assign(choice=c) for c in (0, 1)]), "weighting+lapse:pooled"
        values = {"gamma": 0.3, "p0": 0.7, "lapse": 0.1}
    else:
        ends, name = every_ending(task, stop_after), "urgency+lapse:pooled"
        values = {"alpha": 0.02, "beta": 0.4, "eta": 4, "rise": 0.05, "bias": 1.5, "lapse": 0.2}
    exact = urnbox.build(ends, name)
    x = np.array([[p.link.unconstrain(values[p.name])] for p in exact.rule.free])
    many = urnbox.build(ends.iloc[[0] * 5000], name)
    played = urnbox.read(
        many.task.record(*simulate_trials(many, many.theta(x), np.random.default_rng(0)))
    ).table
    keys = [key for key in ("draws", "choice") if key in ends]
    counts = [(played[keys] == end).all(axis=1).sum() for _, end in ends[keys].iterrows()]
    assert sum(counts) == 5000
    assert stats.chisquare(counts, 5000 * np.exp(log_likelihood(exact, x[None])[0])).pvalue > 0.001


def test_one_prior_leaves_grether_a_slope_and_an_intercept():
    model = urnbox.build(urn_study(priors=[0.3]), "grether:pooled")
    assert [p.name for p in model.rule.free] == ["evidence_weight", "intercept"]
    assert "--joint" in model.notes[0]
    values = {"prior_weight": 0, "evidence_weight": 0.8, "bias": -0.4}
    slow = [slow_models.log_likelihood("grether", values, row) for row in model.table.to_dict("records")]
    np.testing.assert_allclose(log_likelihood(model, np.array([[[0.8], [-0.4]]]))[0], slow)


def test_the_first_draw_can_be_shown_or_asked_for():
    table = stopping_study("beads", limited=0)
    shown, asked = (urnbox.build(table, "random", first_shown=first) for first in (None, False))
    x = np.empty((1, 0, 1))
    np.testing.assert_allclose(log_likelihood(asked, x), log_likelihood(shown, x) - np.log(3))
