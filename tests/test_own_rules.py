import math

import numba
import numpy as np
import pytest
from small_studies import stopping_study, urn_study

import urnbox
from urnbox import Parameter, Spec, UrnboxError
from urnbox.models.tasks.stopping import BLUE, OPEN, OPENED, P_RED, RED
from urnbox.models.tasks.urn import H1, H2, LOG_ODDS


def plain_python(x):
    return x


def forgets_to_open(theta, table, states, out):
    for s in states:
        out[BLUE, s] = out[RED, s] = theta[0]


def adds_to_nothing(theta, table, states, out):
    for s in states:
        out[BLUE, s] = out[OPEN, s] = 0.0
        out[RED, s] += theta[0]


def is_infinite(theta, table, states, out):
    for s in states:
        out[:, s] = np.log(table[OPENED, s])


def writes_outside(theta, table, states, out):
    for s in states:
        out[s, OPEN] = theta[0]


def reads_outside(theta, table, states, out):
    out[:] = theta[1]


def changes_the_table(theta, table, states, out):
    out[:] = table[P_RED] = 0.0


def takes_too_little(theta, table, out):
    out[:] = 0.0


def calls_python(theta, table, states, out):
    out[:] = plain_python(theta[0])


def returns_its_logits(theta, table, states, out):
    out[:] = 0.0
    return out


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (forgets_to_open, r"out\[OPEN, s\] unset"),
        (adds_to_nothing, r"out\[RED, s\] unset"),
        (is_infinite, "not finite where .*opened=0"),
        (writes_outside, "IndexError"),
        (reads_outside, "IndexError.*its 1 parameter"),
        (changes_the_table, "read-only"),
        (takes_too_little, r"takes \(theta, table, states, out\)"),
        (calls_python, "cannot compile the rule calls_python.*plain_python"),
        (returns_its_logits, "cannot compile"),
    ],
)
def test_a_faulty_rule_gets_a_clear_error(function, message):
    with pytest.raises(UrnboxError, match=message):
        urnbox.build(stopping_study(), urnbox.rule("stopping", Parameter("a"))(function).with_lapse())


@numba.njit
def slope_only(theta, table, states, out):
    for s in states:
        out[H2, s], out[H1, s] = 0.0, math.sqrt(theta[0]) * table[LOG_ODDS, s]


@pytest.mark.parametrize("names", [("a", "a"), ("trial",)])
def test_parameter_names_must_be_free(names):
    with pytest.raises(UrnboxError, match="already in use"):
        urnbox.build(urn_study(), urnbox.rule("urn", *map(Parameter, names))(slope_only))


def test_a_rule_for_another_task_is_refused():
    with pytest.raises(UrnboxError, match="not a model of the box task"):
        urnbox.build(stopping_study(), urnbox.rule("urn", Parameter("a"))(slope_only))


def test_an_own_rule_gives_the_likelihood_of_the_built_in_one_that_it_copies():
    own = urnbox.build(urn_study(), Spec(urnbox.rule("urn", Parameter("a", "log"))(slope_only), "pooled"))
    built_in = urnbox.build(urn_study(), "weighting:pooled", fix={"p0": 0.5})
    x = np.array([[[-0.7]]])
    np.testing.assert_allclose(own.log_likelihood(2 * x), built_in.log_likelihood(x))
