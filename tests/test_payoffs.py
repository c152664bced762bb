"""The two ways to charge for a draw, and what is said of the task."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from small_studies import stopping_study

import urnbox
from urnbox.models.errors import UrnboxError
from urnbox.models.tasks.assumptions import task_assumptions
from urnbox.reading.verdict import in_words

PAYOFFS = {"reward_correct": 1, "reward_error": 0, "cost_per_draw": 0.1}
TRIAL = {"participant": "a", "sequence": "RRB", "draws": 2, "choice": "R"} | PAYOFFS
BEADS = pd.DataFrame([TRIAL | {"ratio": 0.85, "max_draws": 20}])


def test_beads_must_say_how_a_cost_is_charged():
    with pytest.raises(UrnboxError, match=r"'cost_per_draw', value '0.1'.*'always'.*'if_correct'"):
        urnbox.read(BEADS.assign(max_draws=5))
    with pytest.raises(UrnboxError, match=r"'always'.*'if_correct'"):
        urnbox.observer(5, 0, ratio=0.85, payoffs="1,0,0.1")
    assert urnbox.read(BEADS, cost_charged="always").table["cost_charged"].tolist() == ["always"]
    assert urnbox.check(BEADS.assign(cost_per_draw=0)).ok
    assert urnbox.check(BEADS.assign(cost_charged="yes")).problems["column"].tolist() == ["cost_charged"]
    assert not urnbox.check(BEADS.assign(cost_charged="always"), cost_charged="if_correct").ok


def test_payoffs_that_reward_the_less_likely_answer_are_refused():
    for table in (BEADS.assign(cost_charged="if_correct"), pd.DataFrame([TRIAL | {"n_boxes": 11}])):
        with pytest.raises(UrnboxError, match="less likely"):
            urnbox.read(table)
    with pytest.raises(UrnboxError, match="less likely"):
        urnbox.observer(11, 0, payoffs="1,0,0.1")
    assert urnbox.check(pd.DataFrame([TRIAL | {"n_boxes": 10}])).ok


def test_a_cost_that_is_always_paid_acts_as_alpha_does():
    stated = urnbox.observer(20, 0, ratio=0.85, payoffs="10,-10,0.2", cost_charged="always").losses
    felt = urnbox.observer(20, 0.01, ratio=0.85).losses
    assert stated["action"].tolist() == felt["action"].tolist()
    for loss in ("loss_blue", "loss_red", "loss_open"):
        np.testing.assert_allclose(stated[loss], felt[loss] + 0.01 * felt["opened"])


def test_check_states_the_task():
    said = str(urnbox.check(BEADS.assign(limited=1), cost_charged="always"))
    assert "a right answer pays 1 and a wrong one 0, and each draw costs 0.1, whatever the answer." in said
    assert "then 1/(N - i)" in said
    assert "The first bead is shown unasked" in said
    said = str(urnbox.check(pd.DataFrame([TRIAL | {"n_boxes": 5}])))
    assert "out of a right answer's win only" in said
    assert "The first box has to be asked for." in said


def test_the_methods_state_the_task_as_it_was_fitted():
    table = BEADS.assign(limited=1, max_draws=3, cost_charged="always")
    page = urnbox.fit(table, "random", hazard="0,0.25,1", first_shown=False).report()
    assert "each draw costs 0.1, whatever the answer" in page
    assert "on asking for a draw is 0, 0.25, 1" in page
    assert "The first bead has to be asked for." in page


@pytest.mark.parametrize("task", ["box", "beads"])
@pytest.mark.parametrize("first_shown", [None, True, False])
def test_the_stated_first_draw_is_the_models(task, first_shown):
    model = urnbox.build(stopping_study(task, limited=0), "random", first_shown=first_shown)
    said = task_assumptions(task, model.table, first_shown=first_shown)
    assert {"shown unasked" in said[-1]} == set(model.task.first)


def test_a_beads_fit_from_before_cost_charged_keeps_its_meaning():
    loaded = urnbox.load(Path(__file__).with_name("data") / "format_1_beads.nc")
    assert urnbox.read(loaded.table).table["cost_charged"].eq("if_correct").all()


FREE = pd.DataFrame(
    {"participant": "a", "ratio": 0.7, "max_draws": 6, "n_shown": 2, "sequence": "RBRR", "draws": [2, 4]}
    | {"choice": "R", "reward_red": 30, "reward_blue": 10, "reward_error": 0, "cost_per_draw": 1}
).assign(cost_charged="always")


def test_free_beads_and_rewards_by_jar_are_stated_and_read_back():
    assert "pays 30 for red and 10 for blue" in str(urnbox.check(FREE))
    table = urnbox.read(FREE).table
    pd.testing.assert_frame_equal(urnbox.read(table).table, table)
    assert urnbox.simulate(FREE, "random", n_participants=20).data["draws"].min() == 2


def test_free_beads_need_no_request():
    rows = {"participant": "a", "trial": 1, "ratio": 0.7, "max_draws": 6, "n_shown": 3}
    requests = pd.DataFrame(rows | {"sequence": "RBRRR", "choice": ["more", "R"]})
    colours = pd.DataFrame(rows | {"colour_drawn": list("RBRR"), "choice": ["", "", "more", "R"]})
    for data in (requests, colours):
        assert urnbox.read(data, code="draw=more").table["draws"].tolist() == [4]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"draws": 1}, "'draws'.*count too"),
        ({"n_shown": 7}, "More draws are shown"),
        ({"reward_blue": None}, "Give both"),
        ({"reward_blue": -1}, "'reward_blue'.*must pay more"),
        ({"reward_correct": 30}, "replace this"),
    ],
)
def test_impossible_free_beads_and_rewards_are_named(changes, message):
    assert urnbox.check(FREE.assign(**changes)).problems.apply(in_words, axis=1).str.contains(message).any()
