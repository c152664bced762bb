"""Code gives the same numbers in lanes as one value at a time."""

import math

import numba
import numpy as np
import pandas as pd
import pytest
from small_studies import stopping_study, urn_study
from test_likelihood import CASES, mixed_trials

import urnbox
from urnbox.inference.kernels import vector_math
from urnbox.inference.kernels.lanes import LANES, in_lanes, lane_sum
from urnbox.inference.kernels.likelihood import by_cell_in_lanes, compiled, log_likelihood, workspace
from urnbox.models.tasks.urn import H1, H2, LOG_ODDS


def assert_lanes_agree(model, spread=1):
    x = spread * model.draw_prior(np.random.default_rng(0), LANES)[1]
    rule, counts, cells = compiled(model.rule), model.trials.counts, len(model.cells)
    theta = np.stack([model.theta(draw) for draw in x], axis=-1).reshape(cells, -1)
    room, total = np.zeros((3, counts.tables.shape[2] * LANES)), np.ones(cells * LANES)
    work = workspace(rule, counts)
    by_cell_in_lanes(rule, model.rule.address_in_lanes, counts, theta, work, room, np.arange(cells), total)
    alone = [np.bincount(model.cell, by_trial) for by_trial in log_likelihood(model, x)]
    np.testing.assert_allclose(total.reshape(cells, LANES).T, alone, rtol=1e-11, atol=1e-12)


@pytest.mark.parametrize("lapse", ["", "+lapse"])
@pytest.mark.parametrize(("task", "rule"), CASES)
def test_every_built_in_rule_takes_lanes(task, rule, lapse):
    table = mixed_trials(task)
    model = urnbox.build(pd.concat([table, table.iloc[::2], table.iloc[::3]]), rule + lapse, joint=True)
    assert model.rule.address_in_lanes
    for spread in (1, 2):
        assert_lanes_agree(model, spread)


def test_thousands_of_near_even_choices_do_not_overflow():
    table = pd.concat([stopping_study(people=1, trials=60, size=100, limited=0)] * 3)
    model = urnbox.build(table, "softmax", fix={"eta": 0.01})
    assert model.trials.counts.state.size > 700
    assert_lanes_agree(model)


def arithmetic(theta, table, states, out):
    for s in states:
        out[H2, s] = 0
        out[H1, s] = -min(abs(theta[0]), 2) / 3 + max(table[LOG_ODDS, s], theta[0])


def branching(theta, table, states, out):
    for s in states:
        out[H2, s], out[H1, s] = 0.0, table[LOG_ODDS, s] if theta[0] > 0 else theta[0]


def equality(theta, table, states, out):
    for s in states:
        out[H2, s], out[H1, s] = 1.0 if theta[0] == theta[0] else 0.0, theta[0]


def library(theta, table, states, out):
    for s in states:
        out[H2, s], out[H1, s] = math.tanh(theta[0]), theta[0] ** 2 * table[LOG_ODDS, s]


def whole_arrays(theta, table, states, out):
    out[H2, :] = theta.sum()
    out[H1] = np.array([theta[0], 1.0]).max() * table[LOG_ODDS]


@pytest.mark.parametrize("logits", [arithmetic, branching, equality, library, whole_arrays])
def test_a_rule_that_cannot_take_lanes_is_called_for_each(logits):
    rule = urnbox.rule("urn", urnbox.Parameter("weight"))(logits)
    assert bool(rule.address_in_lanes) == (logits is arithmetic)
    assert_lanes_agree(urnbox.build(urn_study(), rule))


@pytest.mark.parametrize("name", ["exp", "log", "log1p", "softplus", "sigmoid"])
def test_functions_agree_at_their_edges_too(name):
    function = getattr(vector_math, name)

    @numba.njit
    def apply(values, out):
        in_lanes(out)[0] = function(in_lanes(values)[0])
        return lane_sum(in_lanes(values)[0])

    values = np.array(
        [0, 1, -1, 1e-20, -1e-20, 1e-310, 0.3, 40, -40, 800, -800, 1e300, np.inf, -np.inf, np.nan, 2]
    )
    apply(values, out := np.empty(LANES))
    np.testing.assert_allclose(out, list(map(function, values)), rtol=1e-15)
    assert apply(2.0 ** np.arange(LANES), out) == 2**LANES - 1
