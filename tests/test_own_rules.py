"""The contract of a user's rule: its inputs, looking ahead, memory, errors, the cache and workers."""

import functools
import math
import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import slow_models
from scipy import special, stats
from scipy.special import expit, logsumexp
from small_studies import stopping_study, urn_study
from test_lanes import assert_lanes_agree
from test_likelihood import mixed_trials

import urnbox
from urnbox import Logits, Memory, Parameter, Spec, UrnboxError, rule
from urnbox.inference.kernels.likelihood import log_likelihood
from urnbox.math import log, minimum, softplus, sqrt, where


def assert_equals_by_trial(model, slow):
    """Check both kernels against ``slow(row, **parameters)``, the log-likelihood of one trial."""
    draws = model.draw_prior(np.random.default_rng(1), 2)[1]
    for x, found in zip(draws, log_likelihood(model, draws), strict=True):
        expected = [
            slow(row, **{p.name: p.link.constrain(x[k, cell]) for k, p in enumerate(model.rule.free)})
            for cell, row in zip(model.cell, model.table.to_dict("records"), strict=True)
        ]
        np.testing.assert_allclose(found, expected, rtol=1e-9, atol=1e-10)
    assert_lanes_agree(model)


def walk(row, logits):
    """Give a stopping trial's log-likelihood from ``logits(colours seen)``, for blue, red and draw."""
    size, total = row.get("n_boxes") or row["max_draws"], 0.0
    stopped = row["limited"] and (math.isnan(row["stop_after"]) or row["stop_after"] == row["draws"])
    last = {"B": [[0]], "R": [[1]], "?": [[0, 1]], "": [[2]] if stopped else []}[row["choice"]]
    for i, actions in enumerate([[2]] * row["draws"] + last):
        if i >= slow_models.unasked(slow_models.stated(row)):
            offered = np.array(logits(row["sequence"][:i])[: 2 + (i < size)])
            total += logsumexp(offered[actions]) - logsumexp(offered)
    return total


def with_stakes(table):
    """Equal trials get different stakes, so that nothing may merge them."""
    table = pd.concat([table, table], ignore_index=True)
    return table.assign(stake=np.random.default_rng(0).choice([0.5, 1, 2.5], len(table)))


@rule(slope=Parameter("log"), pull=Parameter())
def staked(slope, pull, stake, n_blue, evidence, prior_log_odds):
    return slope * stake * evidence + prior_log_odds + pull * n_blue


def test_an_urn_rule_reads_the_design_and_a_users_column():
    def slow(row, slope, pull):
        prior, evidence = slow_models.urn_odds(row)
        x = slope * row["stake"] * evidence + prior + pull * row["n_blue"]
        return math.log(expit(x if row["choice"] else -x))

    assert_equals_by_trial(urnbox.build(with_stakes(mixed_trials("urn")), Spec(staked, "unpooled")), slow)


@rule(cost=Parameter("log", "Normal(-3, 1)"), eta=Parameter("log", "Normal(1, 1)"))
def planner(cost, eta, stake, n_drawn, loss_blue, loss_red, loss_deciding, hazard, can_draw, expected_value):
    drawing = cost * stake * sqrt(1 + n_drawn) + hazard + (1 - hazard) * expected_value
    soft_least = loss_deciding - softplus(eta * (loss_deciding - drawing)) / eta
    return Logits(
        -eta * loss_blue, -eta * loss_red, -eta * drawing, where(can_draw, soft_least, loss_deciding)
    )


def slow_planner(row, cost, eta):
    observer = slow_models.Observer(row)

    @functools.cache
    def drawing(i, u):
        hazard, red = observer.hazard[i] * row["limited"], observer.beliefs(i, u)[1]
        onward = sum(p * value(i + 1, u + d) for d, p in ((1, red), (0, 1 - red)) if p > 0)
        return cost * row["stake"] * math.sqrt(1 + i) + hazard + (1 - hazard) * onward

    def value(i, u):
        deciding = min(observer.naming(i, u))
        return deciding if i == observer.size else -np.logaddexp(-eta * deciding, -eta * drawing(i, u)) / eta

    def logits(seen):
        i, u = len(seen), seen.count("R")
        return [-eta * loss for loss in (*observer.naming(i, u), drawing(i, u) if i < observer.size else 0)]

    return walk(row, logits)


@pytest.mark.parametrize("task", ["box", "beads"])
def test_a_rule_looks_ahead_with_a_users_column_inside_the_induction(task):
    model = urnbox.build(with_stakes(mixed_trials(task)), Spec(planner, "unpooled"), joint=True)
    assert_equals_by_trial(model, slow_planner)


@rule(
    keep=Parameter("logit"),
    bias=Parameter(),
    trace=Memory(lambda bias, stake: bias * stake, lambda trace, keep, newest: keep * trace + newest),
    earlier=Memory(0, lambda trace: trace),
)
def leaky(trace, earlier, n_drawn):
    return Logits(blue=-trace, red=trace, draw=1 + abs(trace - earlier) - n_drawn / 4)


def slow_leaky(row, keep, bias):
    def logits(seen):
        trace, earlier = bias * row["stake"], 0
        for colour in seen:
            trace, earlier = keep * trace + (1 if colour == "R" else -1), trace
        return [-trace, trace, 1 + abs(trace - earlier) - len(seen) / 4]

    return walk(row, logits)


@pytest.mark.parametrize("task", ["box", "beads"])
def test_a_rule_remembers_the_order_of_the_draws(task):
    model = urnbox.build(with_stakes(mixed_trials(task)), Spec(leaky, "unpooled"), joint=True)
    assert_equals_by_trial(model, slow_leaky)


@rule(a=Parameter("log"))
def slope_only(a, log_odds):
    return sqrt(a) * log_odds


def test_an_own_rule_gives_the_likelihood_of_the_built_in_one_that_it_copies():
    own = urnbox.build(urn_study(), Spec(slope_only, "pooled"))
    built_in = urnbox.build(urn_study(), "weighting:pooled", fix={"p0": 0.5})
    x = np.array([[[-0.7]]])
    np.testing.assert_allclose(log_likelihood(own, 2 * x), log_likelihood(built_in, x))


def old_form(theta, table, states, out):
    out[:] = theta[0]


FAULTY = {
    "cannot use if.*where": lambda a, n_red: Logits(0, a if n_red > 1 else 0, 0),
    "min or max": lambda a, n_red: Logits(0, min(a, n_red), 0),
    "Take exp, log and the like from urnbox.math": lambda a: Logits(0, math.exp(a), 0),
    "takes 'n_read'.*Did you mean 'n_red'": lambda a, n_read: Logits(0, a * n_read, 0),
    "takes 'xyz'.*The inputs are.*n_drawn": lambda a, xyz: Logits(0, a * xyz, 0),
    "takes 'draws'": lambda a, draws: Logits(0, a * draws, 0),
    "column 'gaps', which is empty.*participant 'p1'": lambda a, gaps: Logits(0, a * gaps, 0),
    "not finite where .*n_drawn=0": lambda a, n_drawn: Logits(0, a, log(n_drawn)),
    "declares a, but takes no such argument": lambda n_red: Logits(0, n_red, 0),
    "missing 1 required.*draw": lambda a: Logits(a, a),
    "returns log-odds or urnbox.Logits": lambda a: (a, a, a),
    "Cannot use the rule": lambda a: None,
    "must have a value too": lambda a, expected_value: Logits(0, a, expected_value),
    "reads newest, which depends on the order": lambda a, newest, expected_value: Logits(
        0, a, expected_value, minimum(newest, expected_value)
    ),
    "not a model of the box task": lambda a, n_red: a * n_red,
}


@pytest.mark.parametrize("message", FAULTY)
def test_a_faulty_rule_gets_a_clear_error(message):
    table = stopping_study().assign(gaps=lambda t: np.where(t.index == 7, np.nan, 1.0))
    with pytest.raises(UrnboxError, match=message):
        urnbox.build(table, rule(a=Parameter())(FAULTY[message]).with_lapse())


def test_the_old_form_of_a_rule_is_told_the_new_one():
    with pytest.raises(UrnboxError, match="named by its keyword"):
        Parameter("margin", "log", "Normal(1, 1)")
    with pytest.raises(UrnboxError, match="by keyword"):
        rule("stopping", Parameter("log"))
    with pytest.raises(UrnboxError, match="takes parameters and inputs by name"):
        rule()(old_form)


@pytest.mark.parametrize(
    "faulty",
    [
        rule(lapse=Parameter())(lambda lapse: lapse).with_lapse(),
        rule(trial=Parameter())(lambda trial: trial),
    ],
)
def test_parameter_names_must_be_free(faulty):
    with pytest.raises(UrnboxError, match="already in use"):
        urnbox.build(urn_study(), faulty)


COUNT_COMPILATIONS = """
import numpy as np, urnbox
from numba.core.event import install_recorder
from urnbox.inference.kernels.likelihood import log_likelihood

@urnbox.rule(a=urnbox.Parameter())
def own(a, log_odds):
    return a * log_odds + {constant}

model = urnbox.build(urnbox.example("urn").head(9), urnbox.Spec(own, "pooled"))
with install_recorder("numba:run_pass") as compilations:
    print(log_likelihood(model, np.ones((1, 1, 1))).sum(), len(compilations.buffer))
"""


@pytest.mark.slow
@pytest.mark.ci
def test_a_second_process_finds_a_users_rule_in_the_cache():
    def run(constant):
        code = COUNT_COMPILATIONS.format(constant=constant)
        value, compilations = subprocess.check_output([sys.executable, "-c", code], text=True).split()
        return float(value), int(compilations)

    never_seen = int.from_bytes(os.urandom(6)) / 2**48
    (value, cold), again = run(never_seen), run(never_seen)
    assert cold > 0 and again == (value, 0)


def test_a_saved_fit_refuses_a_rule_whose_equation_was_edited(tmp_path):
    def declared(power):
        @urnbox.rule(slope=urnbox.Parameter("log"))
        def scaled(slope, log_odds):
            return slope**power * log_odds

        return scaled

    urnbox.fit(urn_study(), urnbox.Spec(declared(1), "pooled"), min_ess=50).fit.save(tmp_path / "fit.nc")
    assert len(urnbox.load(tmp_path / "fit.nc", model=declared(1)).predict(1)) == 80
    with pytest.raises(urnbox.UrnboxError, match="other likelihoods"):
        urnbox.load(tmp_path / "fit.nc", model=declared(2))


def test_a_column_is_never_hidden_by_an_input_of_its_name():
    @urnbox.rule()
    def reading(evidence):
        return evidence

    table = urn_study().assign(evidence=1.0)
    with pytest.raises(urnbox.UrnboxError, match="'evidence', which is both a column"):
        urnbox.build(table, reading)
    assert urnbox.build(table, "grether").name == "grether:hierarchical"


def test_a_rule_that_reads_the_trials_number_has_a_graph():
    @urnbox.rule()
    def drifting(trial):
        return trial / 10

    table = urn_study().assign(trial=np.tile(np.arange(1, 21), 4))
    found = urnbox.build(table, drifting).graph.logp(sum=False)[-1].eval(mode="FAST_COMPILE")
    np.testing.assert_allclose(found, special.log_expit((2 * table["choice"] - 1) * table["trial"] / 10))


def test_a_probit_rule_keeps_its_digits_in_the_kernels_and_in_the_graph():
    from urnbox.inference.kernels.jit import address
    from urnbox.inference.kernels.likelihood import log_likelihood, printed
    from urnbox.math import lgamma, logit, normal_cdf

    @urnbox.rule(slope=urnbox.Parameter("log"))
    def probit(slope, log_odds):
        return logit(normal_cdf(lgamma(slope) * log_odds))

    table = urn_study()
    model = urnbox.build(table, urnbox.Spec(probit, "pooled"))
    x = (2 * table["choice"] - 1) * (
        special.logit(table["prior"]) + (2 * table["n_blue"] - 4) * np.log(7 / 3)
    )
    for log_slope in (-1.0, 0.0, 1.5, 3.0):
        exact = special.log_ndtr(special.gammaln(np.exp(log_slope)) * x)
        found = log_likelihood(model, np.full((1, 1, 1), log_slope))[0]
        np.testing.assert_allclose(found, exact, rtol=1e-10, atol=1e-12)
    logp = model.graph.compile_logp([model.graph["outcome"]], sum=False, mode="FAST_COMPILE")
    np.testing.assert_allclose(logp({"log_slope": 3.0})[0], exact, rtol=1e-10, atol=1e-12)
    assert address(printed(model).by_cell_in_lanes)


@pytest.mark.parametrize("function", [stats.norm.cdf, special.ndtr, special.gammaln])
def test_scipy_in_a_rule_is_named_with_what_to_use(function):
    with pytest.raises(urnbox.UrnboxError, match=r"SciPy.*normal_cdf") as caught:
        urnbox.rule()(lambda log_odds: function(log_odds))
    assert "cannot use if" not in str(caught.value)
