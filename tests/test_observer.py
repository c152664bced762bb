"""The ideal observer, against the numbers published in Skogvang (2021), sections 4.1.2 to 4.1.5."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import urnbox
from urnbox import UrnboxError, plots
from urnbox.cli import main

DESIGN = urnbox.example("box_design").set_index("trial")


def along(trial, alpha, beta=None):
    limit = None if beta is None else int(DESIGN.loc[trial, "stop_after"])
    return urnbox.observer(12, alpha, beta, sequence=DESIGN.loc[trial, "sequence"], stop_after=limit)


@pytest.mark.parametrize(
    ("alpha", "state", "published"),
    [
        (0.1, (0, 0), {"loss_open": "0.308"}),
        (0.1, (1, 0), {"loss_blue": "0.208", "loss_red": "0.792", "loss_open": "0.26"}),
        (0.01, (6, 5), {"loss_red": "0.0042", "loss_open": "0.0134"}),
        (0.1585, (1, 1), {"loss_red": "0.2083", "loss_open": "0.3373"}),
    ],
)
def test_losses_are_the_published_ones(alpha, state, published):
    row = urnbox.observer(12, alpha).losses.set_index(["opened", "red"]).loc[state]
    assert {name: f"{row[name]:.{len(text) - 2}f}" for name, text in published.items()} == published


@pytest.mark.parametrize(
    ("trial", "alpha", "beta", "draws"),
    [
        *[(2, 0.01, None, 6), (2, 0.05, None, 2), (2, 0.0135, None, 3), (3, 0.0135, None, 10)],
        *[(4, 0.0135, None, 9), (8, 0.01, 0.6, 7), (5, 0.0015, 0.7929, 2), (6, 0.0015, 0.7929, 3)],
    ],
)
def test_she_answers_where_the_thesis_says(trial, alpha, beta, draws):
    result = along(trial, alpha, beta)
    leader = "red" if 2 * result.sequence[:draws].count("R") > draws else "blue"
    assert (result.draws, result.outcome) == (draws, leader)


def test_the_task_stops_her_where_the_thesis_says():
    result = along(8, 0.0001, 0.2)
    assert (result.draws, result.outcome) == (9, "stopped")
    assert "the task stops her" in repr(result)


def test_other_endings():
    assert urnbox.observer(12, 0.001, sequence="r b").outcome == "undecided"
    assert urnbox.observer(12, 5, sequence="RR").headline.endswith("names either colour after 0 draws.")
    certain_stop = urnbox.observer(5, 0, 0, hazard=[0, 1, 0, 0, 0], sequence="RBRBR")
    assert (certain_stop.draws, certain_stop.outcome) == (1, "stopped")


def test_beads_payoffs_and_the_colour_prior_reach_the_losses():
    beads = urnbox.observer(10, 5, ratio=0.85, sequence="RB")
    assert (beads.draws, beads.outcome, beads.path["loss_red"].item()) == (1, "red", pytest.approx(0.15))
    assert urnbox.observer(5, 0, payoffs="250,-100,10").losses["loss_red"].iloc[-1] == pytest.approx(50 / 350)
    assert urnbox.observer(5, 0, colour_prior=(3, 1)).losses["p_red"].iloc[0] == pytest.approx(46 / 56)


@pytest.mark.parametrize(("size", "states"), [(2, 5), (25, 351), (100, 5150)])
def test_every_state_but_a_tied_board_is_listed_and_drawn(size, states):
    result = urnbox.observer(size, 0.002)
    assert len(result.losses) == states
    nodes = plots.probability_tree(result).axes[0].collections[0]
    np.testing.assert_allclose(nodes.get_array(), result.losses["p_red"])
    marks = [line for line in plots.decision_tree(result).axes[0].lines if line.get_gid()]
    assert sum(len(line.get_xdata()) for line in marks) == states


def test_the_decision_tree_is_bold_only_where_she_comes_and_the_path_shows_her_losses():
    result = along(8, 0.01, 0.6)
    lines = plots.decision_tree(result).axes[0].lines
    (bold,) = (line for line in lines if line.get_gid() == "blue" and line.get_alpha() == 1)
    assert bold.get_xydata().tolist() == [[2, -2], [4, -2], [6, -2], [7, -1]]
    ax = plots.observer_path(result).axes[0]
    assert "".join(text.get_text() for text in ax.texts) == "BRBRBRB"
    (drawing,) = (line for line in ax.lines if line.get_label() == "draw again")
    np.testing.assert_allclose(drawing.get_ydata(), result.path["loss_open"])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"n_boxes": 101}, "from 2 to 100"),
        ({"n_boxes": 4.5}, "whole number"),
        ({"alpha": -1}, "alpha is -1"),
        ({"alpha": np.nan}, "finite"),
        ({"beta": np.inf}, "beta is inf"),
        ({"sequence": "RGB"}, "R for red"),
        ({"sequence": "RRRRR"}, "has 5 colours"),
        ({"sequence": "RBRB"}, "tie"),
        ({"stop_after": 2, "sequence": "RB"}, "Give beta"),
        ({"stop_after": 4, "beta": 1, "sequence": "RB"}, "from 1 to 3"),
        ({"stop_after": 2, "beta": 1}, "sequence too"),
        ({"hazard": "0,1", "beta": 1}, "Give 4"),
        ({"ratio": 0.4}, "above 0.5"),
        ({"ratio": 0.8, "colour_prior": "1,1"}, "Only the box task"),
        ({"colour_prior": "0,1"}, "two positive numbers"),
        ({"payoffs": (0, 10, 1)}, "three numbers"),
    ],
)
def test_bad_input_is_named(change, message):
    with pytest.raises(UrnboxError, match=message):
        urnbox.observer(**{"n_boxes": 4, "alpha": 0.1} | change)


def test_the_command_reports_bad_input_and_writes_nothing(tmp_path, capsys):
    assert main(["observer", "--n-boxes", "12", "--alpha", "-1", "--out", str(tmp_path / "out")]) == 1
    assert "A cost must be" in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


def test_the_command_writes_its_files_without_pymc_or_arviz(tmp_path):
    words = "observer --n-boxes 12 --alpha 0.01 --beta 0.6 --sequence BRBRBRBRB --seed 1 --out ."
    code = f"import sys, urnbox.cli; urnbox.cli.main({words.split()}); "
    code += "print({'pymc', 'arviz'} & set(sys.modules))"
    printed = subprocess.check_output(
        [sys.executable, "-X", "utf8", "-c", code], cwd=tmp_path, encoding="utf-8"
    )
    assert "names blue after 7 draws" in printed
    assert printed.endswith("set()\n")
    leading = ["opened", "red", "loss_blue", "loss_red", "loss_open", "action"]
    assert list(pd.read_csv(tmp_path / "losses.csv"))[:6] == leading
    assert {p.stem for p in tmp_path.glob("*.png")} == {"probability_tree", "decision_tree", "observer_path"}
