import itertools

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import beta as beta_function
from slow_models import Observer, box_beliefs

import urnbox
from urnbox.models.rules.observer import loss_table
from urnbox.models.tasks import make_task
from urnbox.models.tasks.box import majority_beliefs
from urnbox.models.tasks.stopping import state_index
from urnbox.models.tasks.task import TaskOptions

PAYOFFS = {"reward_correct": 250, "reward_error": -100, "cost_per_draw": 10}


def task_of(row, count=1, **options):
    study = urnbox.read(pd.DataFrame([row] * count), responses="draws" in row)
    return make_task(study.task, study.table, TaskOptions(**options))


@pytest.mark.parametrize(("size", "g", "k"), [(1, 1, 1), (2, 1, 1), (5, 1, 1), (6, 0.5, 0.5), (8, 3, 0.7)])
def test_beliefs_equal_an_enumeration_of_boards(size, g, k):
    boards = np.array([b for b in itertools.product((0, 1), repeat=size) if 2 * sum(b) != size])
    weight = beta_function(boards.sum(1) + g, size - boards.sum(1) + k)
    blue, red, next_red, _ = majority_beliefs(size, g, k)
    for i in range(size):
        for u in range(i + 1):
            rows, s = boards[:, :i].sum(1) == u, state_index(i, u)
            wins = np.average(2 * boards[rows].sum(1) > size, weights=weight[rows])
            expected = 1 - wins, wins, np.average(boards[rows, i], weights=weight[rows])
            assert (blue[s], red[s], next_red[s]) == pytest.approx(expected, abs=1e-14)


def test_beliefs_are_exact_on_a_hundred_boxes():
    blue, red, next_red, _ = majority_beliefs(100, 1.0, 1.0)
    for i, u in [(0, 0), (1, 1), (30, 2), (49, 0), (50, 0), (60, 49), (98, 49), (99, 50), (80, 51)]:
        wins, following = box_beliefs(100, i, u)
        found = [values[state_index(i, u)] for values in (blue, red, next_red)]
        assert found == pytest.approx([float(1 - wins), float(wins), float(following)], rel=1e-12, abs=0)


@pytest.mark.parametrize(
    ("row", "options"),
    [
        ({"n_boxes": 5}, {}),
        ({"n_boxes": 12, "limited": 1}, {}),
        ({"n_boxes": 6}, {"colour_prior": (0.5, 2)}),
        ({"n_boxes": 7, "limited": 1} | PAYOFFS, {}),
        ({"n_boxes": 4, "limited": 1}, {"hazard": (0.1, 0, 0.5, 0.3)}),
        ({"ratio": 0.85, "max_draws": 8}, {}),
        ({"ratio": 0.6, "max_draws": 5, "limited": 1, "cost_charged": "if_correct"} | PAYOFFS, {}),
        ({"ratio": 0.6, "max_draws": 5, "limited": 1, "cost_charged": "always"} | PAYOFFS, {}),
    ],
)
@pytest.mark.parametrize(("alpha", "beta"), [(0, 0), (0.013, 0.6), (0.3, 0.05)])
def test_losses_equal_plain_recursion(row, options, alpha, beta):
    slow = Observer(row, alpha, beta, **options)
    table = loss_table(task_of(row, **options), alpha, beta)
    ties = "n_boxes" in row and slow.size % 2 == 0
    assert len(table) == (slow.size + 1) * (slow.size + 2) // 2 - ties
    for state in table.itertuples():
        blue, red, opening = [*slow.losses(state.opened, state.red), np.nan][:3]
        found = state.loss_blue, state.loss_red, state.loss_open
        assert found == pytest.approx((blue, red, opening), abs=1e-13, nan_ok=True)
        colour = "either" if abs(blue - red) < 1e-12 else "blue" if blue < red else "red"
        assert state.action == ("open" if opening < min(blue, red) - 1e-12 else colour)


def test_the_induction_finds_the_best_of_all_policies():
    slow, states = (
        Observer({"n_boxes": 4, "limited": 1}, 0.02, 0.3),
        list(zip(*np.tril_indices(4), strict=True)),
    )

    def loss(opens, i, u):
        if not opens.get((i, u)):
            return min(slow.naming(i, u))
        red, h = slow.beliefs(i, u)[1], slow.hazard[i]
        onward = sum(p * loss(opens, i + 1, u + d) for d, p in ((1, red), (0, 1 - red)) if p)
        return (1 - h) * (0.02 + onward) + h * 0.3

    policies = (
        dict(zip(states, bits, strict=True)) for bits in itertools.product((0, 1), repeat=len(states))
    )
    best = min(loss(opens, 0, 0) for opens in policies if opens[0, 0])
    assert loss_table(task_of(slow.row), 0.02, 0.3)["loss_open"][0] == pytest.approx(best)


def test_the_losses_that_the_thesis_prints(reference):
    task = task_of({"n_boxes": 12})
    for case in reference("box_thesis")["losses"]:
        found = loss_table(task, case["alpha"]).set_index(["opened", "red"]).loc[case["opened"], case["red"]]
        for name in (name for name in case if name.startswith("loss")):
            assert round(found[name], len(str(case[name])) - 2) == case[name]


def with_stimuli(row, count=4000):
    task = task_of({"participant": "a", "choice": "R"} | row, count)
    stimuli = task.draw_stimuli(np.random.default_rng(0))
    return task, stimuli, task.tables["n_red"][0, stimuli.path].astype(int)


def assert_drawn_from(values, chances):
    counts, chances = np.bincount(values, minlength=len(chances)), np.array(chances, dtype=float)
    assert not counts[chances == 0].any()
    assert (
        stats.chisquare(counts[chances > 0], chances[chances > 0] / chances.sum() * len(values)).pvalue
        > 0.001
    )


def test_the_rest_of_a_real_board_is_shuffled():
    task, stimuli, red = with_stimuli(
        {"n_boxes": 9, "sequence": "RRB", "draws": 3, "truth": "B", "n_majority": 5}
    )
    assert (red[:, :4] == [0, 1, 2, 2]).all()
    assert (red[:, -1] == 4).all()
    assert not stimuli.truth.any()
    assert_drawn_from(red[:, 6] - 2, stats.hypergeom(6, 2, 3).pmf(range(4)))
    assert "shuffled" in task.simulation_notes[0]


@pytest.mark.parametrize("truth", ["", "R", "B"])
def test_an_unknown_board_comes_from_the_prior_given_what_is_recorded(truth):
    task, stimuli, red = with_stimuli({"n_boxes": 8, "sequence": "RRB", "draws": 3, "truth": truth})
    total = np.arange(9)
    allowed = {"": total != 4, "R": total > 4, "B": total < 4}[truth]
    assert_drawn_from(red[:, -1], stats.betabinom(5, 3, 2).pmf(total - 2) * allowed)
    assert (stimuli.truth == (red[:, -1] > 4)).all()
    assert "prior" in task.simulation_notes[0]


def test_beads_come_from_the_stated_jar():
    _, _, red = with_stimuli({"ratio": 0.8, "max_draws": 6, "sequence": "R", "draws": 1, "truth": "B"})
    assert_drawn_from(red[:, -1] - 1, stats.binom(5, 0.2).pmf(range(6)))


def test_an_unknown_stop_is_drawn_from_the_hazard_given_what_happened():
    row = {"n_boxes": 8, "sequence": "RRB", "draws": 3, "limited": 1}
    task, stimuli, _ = with_stimuli(row)
    assert_drawn_from(stimuli.limit, [0, 0, 0, 1, 1, 1, 1, 1])
    assert "hazard" in task.simulation_notes[-1]
    stopped = make_task("box", task.table.assign(choice=""))
    assert (stopped.draw_stimuli(np.random.default_rng(0)).limit == 3).all()


def test_model_free_measures():
    trials = pd.DataFrame(
        {"sequence": ["RRRBB", "RBBBB", "RB"], "draws": [1, 4, 2], "choice": ["R", "R", ""]}
    )
    found = urnbox.measures(trials.assign(participant="a", n_boxes=5, limited=1)).iloc[0]
    expected = {
        "trials": 3,
        "draws_to_decision": 2.5,
        "at_most_two_draws": 0.5,
        "accuracy": 0.5,
        "stopped": 1 / 3,
    }
    expected["p_correct"] = float(box_beliefs(5, 1, 1)[0]) / 2
    assert found[list(expected)].to_dict() == pytest.approx(expected)


@pytest.mark.parametrize("truth", ["", "R"])
def test_a_simulated_study_can_be_read_again(truth):
    task, stimuli, _ = with_stimuli(
        {"n_boxes": 5, "sequence": "R", "draws": 1, "n_majority": 3, "truth": truth}, 50
    )
    assert len(urnbox.read(task.record(stimuli, task.outcome())).table) == 50
