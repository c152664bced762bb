"""Code gives the same numbers in lanes as one value at a time."""

import numba
import numpy as np
import pandas as pd
import pytest
from small_studies import slow_unless_quick, stopping_study, urn_study
from test_likelihood import CASES, mixed_trials
from test_priors import from_python

import urnbox
from urnbox.inference.kernels import vector_math
from urnbox.inference.kernels.entries import lay_out_observed
from urnbox.inference.kernels.jit import address, call
from urnbox.inference.kernels.lanes import LANES, in_lanes, lane_sum
from urnbox.inference.kernels.likelihood import log_likelihood, printed, workspace
from urnbox.math import equal, log1p, maximum, minimum, softplus, sqrt, tanh, where


@numba.njit
def by_cell_in_lanes(address, theta, entries, work, place, total):
    call(address, (theta, entries, work, place, total))


def assert_lanes_agree(model, spread=1):
    x = spread * model.draw_prior(np.random.default_rng(0), LANES)[1]
    entries, cells = lay_out_observed(model, model.trials).entries, len(model.cells)
    theta = np.stack([model.theta(draw) for draw in x], axis=-1).reshape(cells, -1)
    work, total = workspace(model, entries), np.ones(cells * LANES)
    by_cell_in_lanes(address(printed(model).by_cell_in_lanes), theta, entries, work, np.arange(cells), total)
    alone = [np.bincount(model.cell, by_trial) for by_trial in log_likelihood(model, x)]
    assert np.isfinite(alone).all()
    np.testing.assert_allclose(total.reshape(cells, LANES).T, alone, rtol=1e-11, atol=1e-12)


@pytest.mark.parametrize("lapse", ["", pytest.param("+lapse", marks=pytest.mark.slow)])
@pytest.mark.parametrize(
    ("task", "rule"), [pytest.param(*case, marks=slow_unless_quick(case[1])) for case in CASES]
)
def test_every_built_in_rule_takes_lanes(task, rule, lapse):
    table = mixed_trials(task)
    model = urnbox.build(pd.concat([table, table.iloc[::2], table.iloc[::3]]), rule + lapse, joint=True)
    for spread in (1, 2):
        assert_lanes_agree(model, spread)


def test_thousands_of_near_even_choices_do_not_overflow():
    table = pd.concat([stopping_study(people=1, trials=60, size=100, limited=0)] * 3)
    model = urnbox.build(table, "softmax", fix={"eta": 0.01})
    assert lay_out_observed(model, model.trials).entries.step.size > 700
    assert_lanes_agree(model)


def arithmetic(weight, log_odds):
    return -minimum(abs(weight), 2) / 3 + maximum(log_odds, weight)


def branching(weight, log_odds):
    return where((weight > 0) & ~(log_odds >= weight) | (weight < -1), log_odds, weight)


def equality(weight, log_odds):
    return weight - equal(weight, weight) + (maximum(weight, log_odds) != weight)


def library(weight, log_odds):
    return (
        weight**2 * log_odds - tanh(weight) + sqrt(softplus(weight)) + log1p(abs(weight) ** 0.7) - 2**weight
    )


@pytest.mark.parametrize("function", [arithmetic, branching, equality, library])
def test_every_operation_takes_lanes(function):
    model = urnbox.build(urn_study(), urnbox.rule(weight=urnbox.Parameter())(function))
    assert_lanes_agree(model)
    x = model.draw_prior(np.random.default_rng(0), 5)[1]
    log_odds = function(x[:, 0, model.cell], model.task.log_odds)
    expected = -np.logaddexp(0, np.where(model.table["choice"], -log_odds, log_odds))
    np.testing.assert_allclose(log_likelihood(model, x), expected, rtol=1e-11, atol=1e-15)


@pytest.mark.parametrize("name", ["exp", "log", "log1p", "softplus", "sigmoid"])
def test_functions_agree_at_their_edges_too(name):
    function = getattr(vector_math, name)

    @numba.njit
    def apply(values, out):
        for b in range(values.size // LANES):
            in_lanes(out)[b] = function(in_lanes(values)[b])
        return lane_sum(in_lanes(values)[0])

    values = np.array(
        [0, 1, -1, 1e-20, -1e-20, 1e-310, 0.3, 40, -40, 800, -800, 1e300, np.inf, -np.inf, np.nan, 2]
    )
    apply(values, out := np.empty(values.size))
    np.testing.assert_allclose(out, list(map(from_python(function), values)), rtol=1e-15)
    assert apply(2.0 ** np.arange(LANES), out) == 2**LANES - 1


@pytest.mark.parametrize(
    ("design", "options", "symmetric"),
    [
        ({"n_boxes": [12]}, {}, True),
        ({"n_boxes": [25]}, {}, True),
        ({"n_boxes": [12]}, {"colour_prior": (2, 1)}, False),
        ({"ratio": [0.85], "max_draws": 20}, {}, True),
        ({"ratio": [0.85], "max_draws": 20, "prior": 0.6}, {}, False),
    ],
)
def test_half_of_an_induction_is_mirrored_only_where_the_colours_are_alike(design, options, symmetric):
    trials = urnbox.simulate(pd.DataFrame(design), "random", n_participants=1).data
    for name in ("softmax", "costed_bayes", "impatience"):
        model = urnbox.build(trials, name, **options)
        assert model.task.symmetric(model.equations.value).tolist() == [symmetric]
    for favouring_red in ("p_red", "value_after_red"):
        assert not model.task.symmetric(model.equations.value + model.task.input(favouring_red)).any()
