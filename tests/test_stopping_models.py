"""The clinical literature's stopping models and designs, against published values and enumeration."""

import itertools
import math

import numpy as np
import pandas as pd
import pytest
import slow_models
from small_studies import in_ci_unless_quick, stopping_study

import urnbox
from urnbox import UrnboxError, plots
from urnbox.inference.kernels.likelihood import log_likelihood
from urnbox.models.rules import RULES

PAY = {"reward_correct": 100, "reward_error": -100, "cost_per_draw": 2}
TOOLBOX = {"scale": 0.05, "slope": 10, "patience": 24.240512, "eta": 200, "lapse": 0.00123008}


def by_trial(table, rule, values, **options):
    model = urnbox.build(table, f"{rule}:pooled", joint=True, **options)
    x = np.array([[p.link.unconstrain(values[p.name])] for p in model.rule.free])
    return log_likelihood(model, x[None])[0]


@pytest.mark.parametrize(
    ("eta", "mean", "at_most_two"), [(100, 13.511, 0), (100 / 4.75, 5.294, 0.243), (10, 2.141, 0.712)]
)
def test_noise_alone_shortens_the_planners_sampling(eta, mean, at_most_two):
    chances = urnbox.observer(20, 0, eta=eta, ratio=0.6).draws_distribution
    assert chances @ chances.index == pytest.approx(mean, abs=5e-4)
    assert chances.loc[:2].sum() == pytest.approx(at_most_two, abs=5e-4)


def test_impatience_gives_the_toolboxs_likelihood(reference_dir):
    table = pd.read_csv(reference_dir / "data" / "box_hauser_example.csv")
    assert -by_trial(table, "impatience", TOOLBOX, first_shown=True).sum() == pytest.approx(31.9059, abs=5e-5)

    class WithThirdAction(slow_models.ImpatientPlanner):
        def losses(self, i, u):
            return super().losses(i, u) + [50.5] * (i == self.size)

    planner, total = WithThirdAction({"n_boxes": 25}, TOOLBOX), 0
    for trial in table.itertuples():
        for i in range(1, trial.draws + 1):
            action = 2 if i < trial.draws else "BR".index(trial.choice)
            total -= math.log(planner.chances(i, trial.sequence[:i].count("R"))[action])
    assert total == pytest.approx(31.4087, abs=5e-5)


def test_the_noisy_value_is_the_mean_loss_over_every_board_and_every_ending():
    """With no recursion: play every ending of every board, by the likelihood of the fitted model."""
    size, values = 5, {"cost": 0.03, "eta": 6}
    boards = ["".join(board) for board in itertools.product("BR", repeat=size)]
    table = pd.DataFrame(
        itertools.product(boards, range(size + 1), "BR"), columns=["sequence", "draws", "choice"]
    ).assign(participant="a", n_boxes=size)
    red = table["sequence"].str.count("R")
    p_board = 1 / (size + 1) / red.map(lambda u: math.comb(size, u))
    loss = ((red > size / 2) != (table["choice"] == "R")) + values["cost"] * table["draws"]
    mean_loss = (p_board * np.exp(by_trial(table, "costed_bayes", values)) * loss).sum()
    start = urnbox.observer(size, values["cost"], eta=values["eta"]).losses.iloc[0]
    planned = sum(start[f"chance_{action}"] * start[f"loss_{action}"] for action in ("blue", "red", "open"))
    assert mean_loss == pytest.approx(planned, rel=1e-12)


def designs():
    beads, boxes = stopping_study("beads", trials=3), stopping_study(trials=8, size=6, limited=0)
    boxes = boxes[boxes["sequence"].str.count("R").isin([2, 4])]
    return pd.concat(
        [
            beads.assign(task="beads", prior=0.3),
            beads.assign(task="beads", ratio_blue=0.45, prior=0.6),
            beads.assign(task="beads", **PAY, cost_growth=5, cost_charged="always"),
            boxes.assign(task="box", told_majority=4),
            boxes.assign(task="box", **PAY, cost_growth=3, cost_charged="if_correct"),
        ],
        ignore_index=True,
    ).sample(frac=1, random_state=0)


@pytest.mark.parametrize(
    "rule",
    [
        pytest.param(rule, marks=in_ci_unless_quick(rule))
        for rule in ("net_cost", "costed_bayes", "impatience", "leaky_threshold")
    ],
)
def test_every_design_in_one_table_equals_the_slow_version(rule):
    values = {"cost": -0.02, "beta": 0.4, "eta": 7, "scale": 0.2, "slope": 1.5, "patience": 2.5}
    values |= {"lapse": 0.1, "bound": 0.8, "sharpness": 9, "leak": 0.3}
    values = {p.name: values[p.name] for p in RULES[rule].parameters}
    slow = [slow_models.log_likelihood(rule, values, row) for row in designs().to_dict("records")]
    curve = {name: values[name] for name in ("scale", "slope") if name in values}
    np.testing.assert_allclose(by_trial(designs(), rule, values, fix=curve), slow, rtol=1e-9)


def test_without_a_leak_the_order_does_not_matter():
    table, values = stopping_study(limited=0).assign(**PAY), {"bound": 0.8, "sharpness": 9, "eta": 4}
    leaky = by_trial(table, "leaky_threshold", values, fix={"leak": 0})
    np.testing.assert_allclose(leaky, by_trial(table, "threshold", values), rtol=1e-10)


def test_the_certified_maximum_of_net_cost_beats_a_grid_on_both_sides_of_zero():
    table = urnbox.simulate(
        pd.DataFrame([{"n_boxes": 7, "count": 100} | PAY]),
        "net_cost",
        set={"cost": -0.06, "eta": 8},
        n_participants=1,
    ).data
    found = urnbox.mle(table, "net_cost").table.set_index("parameter")
    grid = np.array(list(itertools.product(np.linspace(-0.1, 0.1, 101), np.linspace(0, 4, 81))))
    on_grid = log_likelihood(urnbox.build(table, "net_cost:pooled"), grid[..., None]).sum(axis=1)
    assert found["global_maximum"].all() and found.loc["cost", "estimate"] < 0
    assert on_grid.max() <= found["loglik"].iloc[0] < on_grid.max() + 0.5


def test_both_kinds_of_p_correct():
    trial = {"participant": "a", "n_boxes": 25, "sequence": "RRR", "draws": 3, "choice": "R"}
    found = urnbox.measures(pd.DataFrame([trial, trial | {"participant": "b", "choice": "B"}]))
    assert found["p_correct_clark"].tolist() == pytest.approx([0.738, 0.262], abs=5e-4)
    assert found["p_correct"].tolist() == pytest.approx([0.952, 0.048], abs=5e-4)


def test_ideal_draws_average_over_the_colours_that_were_not_recorded():
    trial = {"participant": "a", "ratio": 0.7, "max_draws": 6, "sequence": "RB", "draws": 1, "choice": "R"}
    trial |= PAY | {"cost_charged": "always"}
    expected = 0
    for rest in map("".join, itertools.product("BR", repeat=4)):
        red = rest.count("R")
        chance = (0.7**red * 0.3 ** (4 - red) + 0.3**red * 0.7 ** (4 - red)) / 2
        observer, seen = slow_models.Observer(trial), "RB" + rest
        losses = {i: observer.losses(i, seen[:i].count("R")) for i in range(1, 7)}
        expected += chance * next(i for i, own in losses.items() if min(own[:2]) <= min(own) + 1e-12)
    assert 3 < expected < 6
    assert urnbox.measures(pd.DataFrame([trial]))["ideal_draws"].item() == pytest.approx(expected)


def test_simulated_boards_have_the_told_shares_and_jars_their_prior():
    boards = urnbox.simulate(pd.DataFrame([{"n_boxes": 10, "told_majority": 8, "count": 5}]), "random").data
    assert set(boards["sequence"].str.count("R")) == {2, 8}
    jars = pd.DataFrame([{"ratio": 0.9, "ratio_blue": 0.6, "prior": 0.2, "max_draws": 10, "count": 50}])
    beads = urnbox.simulate(jars, "random", n_participants=80).data
    assert (beads["truth"] == "R").mean() == pytest.approx(0.2, abs=0.025)
    red = beads["sequence"].str.count("R").groupby(beads["truth"]).mean()
    assert red.to_dict() == pytest.approx({"B": 4, "R": 9}, abs=0.15)


@pytest.mark.parametrize(
    ("task", "columns", "message"),
    [
        ("beads", {"prior": 1}, "column 'prior', value '1': The prior is the chance of the red jar"),
        ("beads", {"ratio_blue": 0.2}, "column 'ratio_blue'.*above that in the red jar"),
        ("beads", {"told_majority": 4}, "Only boards have a told_majority"),
        ("beads", {"cost_growth": 5}, "needs reward_correct"),
        ("beads", PAY | {"cost_per_draw": 0, "cost_growth": 5}, "Say which"),
        ("box", PAY | {"cost_growth": -1}, "0 or more"),
        ("box", PAY | {"cost_growth": 20}, "right answer pay less"),
        ("box", {"told_majority": 2}, "more than half"),
        ("box", {"told_majority": 5}, "No board with this majority"),
    ],
)
def test_an_impossible_design_is_named(task, columns, message):
    with pytest.raises(UrnboxError, match=message):
        urnbox.read(stopping_study(task).assign(**columns))


def test_the_observer_takes_the_designs_and_draws_the_noisy_planner():
    jars = {"ratio": 0.8, "ratio_blue": 0.6, "prior": 0.3, "cost_charged": "always"}
    result = urnbox.observer(5, -0.01, eta=9, payoffs="100,-100,2,5", **jars)
    slow = slow_models.Planner(jars | PAY | {"max_draws": 5, "cost_growth": 5}, {"cost": -0.01, "eta": 9})
    states = result.losses.query("1 <= opened")
    deciding = [sum(slow.chances(i, u)[:2]) for i, u in zip(states["opened"], states["red"], strict=True)]
    np.testing.assert_allclose(plots.decision_tree(result).axes[0].collections[-1].get_array(), deciding)
    with pytest.raises(UrnboxError, match="No board with this told_majority"):
        urnbox.observer(5, 0, told_majority=4, sequence="RRBB")


def test_two_sources_of_two_tasks_make_one_study(tmp_path):
    beads, boxes = stopping_study("beads", limited=0, size=7), stopping_study(limited=0)
    study = urnbox.read([beads, boxes])
    assert (study.task, study.conditions) == ("box and beads", ["beads", "box"])
    study.table.to_csv(tmp_path / "both.csv", index=False)
    pd.testing.assert_frame_equal(urnbox.read(tmp_path / "both.csv").table, study.table)
    values = {"alpha": 0.02, "eta": 5}
    apart = [by_trial(table, "softmax", values) for table in (beads, boxes)]
    np.testing.assert_allclose(by_trial(study, "softmax", values), np.concatenate(apart), rtol=1e-12)
    assert urnbox.measures(study)["p_correct_clark"].isna().tolist() == [True] * 3 + [False] * 3


@pytest.mark.slow
@pytest.mark.parametrize("correlation", [0.0, 0.7])
def test_the_correlation_between_tasks_is_recovered(correlation, tmp_path):
    from urnbox.cli import main

    people = [f"p{k}" for k in range(120)]
    z = np.random.default_rng(1).multivariate_normal(
        [0, 0], [[1, correlation], [correlation, 1]], len(people)
    )
    tasks = {"beads": {"ratio": 0.75, "max_draws": 10}, "box": {"n_boxes": 12}}
    for k, (name, design) in enumerate(tasks.items()):
        truth = pd.DataFrame({"participant": people, "alpha": np.exp(-3.5 + 0.8 * z[:, k]), "eta": 30})
        played = urnbox.simulate(pd.DataFrame([design | {"count": 20}]), "softmax", parameters=truth, seed=k)
        played.data.to_csv(tmp_path / f"{name}.csv", index=False)
    files, out = [str(tmp_path / f"{name}.csv") for name in tasks], tmp_path / "out"
    assert main(["fit", *files, "--model", "softmax", "--formula", "alpha ~ task", "--out", str(out)]) == 0
    found = pd.read_csv(out / "reliability.csv").set_index("parameter").loc["log_alpha"]
    assert found["between"] == "task=beads & task=box" and found["converged"]
    assert found["lower"] < np.corrcoef(z.T)[0, 1] < found["upper"] < found["lower"] + 0.45
