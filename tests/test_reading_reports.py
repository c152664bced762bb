"""Files of probability reports, in every layout, and what is wrong with them."""

import numpy as np
import pandas as pd
import pytest

import urnbox
from urnbox import UrnboxError

GATHERED = ["0.5 0.7 0.85 0.6", "0.5 0.3 nan 0"]


def long() -> pd.DataFrame:
    return pd.DataFrame(
        {
            "participant": "a",
            "trial": np.repeat([1, 2], 4),
            "ratio": 0.7,
            "sequence": np.repeat(["RRB", "BNB"], 4),
            "draws": [0, 1, 2, 3] * 2,
            "report": [0.5, 0.7, 0.85, 0.6, 0.5, 0.3, None, 0],
        }
    )


def wide() -> pd.DataFrame:
    keys = ["participant", "trial", "ratio", "sequence"]
    return long().pivot(index=keys, columns="draws", values="report").add_prefix("rating_").reset_index()


def changed(row: int, **values) -> pd.DataFrame:
    data = long().astype(object)
    data.loc[row, list(values)] = list(values.values())
    return data


def beads_apart() -> pd.DataFrame:
    return wide().drop(columns="sequence").assign(bead1=["R", "B"], bead2=["red", "N"], bead3=["B", "B"])


@pytest.mark.parametrize(
    ("data", "options"),
    [
        (long(), {}),
        (long().dropna(), {}),
        (long().sort_values("draws", ascending=False, kind="stable"), {}),
        (long().drop(columns="trial"), {}),
        (long().assign(sequence=["", "R", "RR", "RRB", "", "B", "BN", "BNB"]), {}),
        (long().assign(report=lambda d: 100 * d["report"]), {"scale": "0,100"}),
        (long().assign(report=lambda d: 100 * d["report"] - 50), {"scale": (-50, 50)}),
        (long().assign(report=lambda d: 1000 * d["report"] - 3 * (d["report"] > 0)), {"scale": "0,1000"}),
        (long().assign(report=["50%", "70 %", "85%", "60%", "50%", "30%", "NA", "0%"]), {}),
        (long().assign(report=lambda d: 1 - d["report"]), {"report_of": "B"}),
        (long().assign(report=[0.5, 0.7, 0.85, 0.6, 0.5, 0.7, None, 1], report_of=list("RRRRBBBB")), {}),
        (long().drop(columns=["sequence", "draws"]).assign(colour_drawn=["", *"RRB", "", *"BNB"]), {}),
        (wide(), {"column": "report=rating"}),
        (wide().drop(columns="trial"), {"column": "report=rating"}),
        (beads_apart(), {"column": ["report=rating", "sequence=bead"]}),
        (long().drop(columns=["ratio", "sequence"]), {"design": wide()[["trial", "ratio", "sequence"]]}),
    ],
)
def test_layouts_give_the_same_trials(data, options):
    study = urnbox.read(data, **options)
    assert study.task == "beads_reports"
    assert study.table["reports"].tolist() == GATHERED
    assert study.table["sequence"].tolist() == ["RRB", "BNB"]


def test_a_study_and_a_simulation_are_valid_input():
    study = urnbox.read(long().assign(report=[4, 5, 7, 6, 4, 3, None, 1], rt=range(8)), scale="1,7")
    assert study.table["reports"].tolist() == ["0.5 0.6667 1 0.8333", "0.5 0.3333 nan 0"]
    assert study.table["rt_by_step"].tolist() == ["0 1 2 3", "4 5 6 7"]
    pd.testing.assert_frame_equal(urnbox.read(study.table).table, study.table)
    simulated = urnbox.simulate(study, "bayes", n_participants=3).data
    assert simulated["draws"].tolist() == [0, 1, 2, 3, 0, 1, 3] * 3
    assert urnbox.read(simulated, scale="1,7").table["scale_points"].tolist() == [7] * 6


def test_a_design_says_when_reports_are_asked_for():
    design = long().drop(columns=["participant", "report"])
    after_beads = urnbox.simulate(design.query("draws > 0"), "bayes", scale="0,100", n_participants=1)
    always = urnbox.simulate(wide()[["ratio", "sequence"]], "bayes", scale="0,100", n_participants=1)
    assert after_beads.data["draws"].tolist() == [1, 2, 3] * 2
    assert always.data["draws"].tolist() == [0, 1, 2, 3] * 2


def test_urn_reports_long_and_wide():
    design = pd.DataFrame(
        {"trial": [1, 2], "prior": 0.5, "p_h1": 0.7, "p_h2": 0.3, "n_balls": 2, "n_blue": [2, 0]}
    )
    answers = pd.DataFrame({"participant": ["a", "b"], "report1": [80, 100], "report2": [25, None]})
    study = urnbox.read(answers, design=design, scale="0,100")
    assert (study.task, study.table["report"].tolist()) == ("urn_reports", [0.8, 0.25, 1])
    assert study.left_out[["row", "participant", "reason"]].to_numpy().tolist() == [[1, "b", "no report"]]
    both = study.table.drop(columns="scale_points").assign(choice=1)
    assert (urnbox.read(both).task, urnbox.read(both, scale="0,1").task) == ("urn", "urn_reports")


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (changed(2, report=-0.1), {}, "row 4, column 'report', value '-0.1': This lies outside the scale"),
        (long().assign(report=[4, 5, 8, 6, 4, 3, 2, 1]), {"scale": "1,7"}, "row 4.*runs from 1 to 7"),
        (long().assign(report=[4, 5, 6.5, 6, 4, 3, 2, 1]), {"scale": "1,7"}, "row 4.*between two points"),
        (long().assign(report=50), {}, "row 2.*--scale 0,100"),
        (changed(2, report=85), {}, "row 4.*mixes percentages with proportions"),
        (long().assign(report=[50, 70, 0.85, 60, 50, 30, 9, 0]), {"scale": "0,100"}, "row 4.*mixes"),
        (long(), {"scale": "0,100"}, "none exceeds 1"),
        (changed(2, draws=1), {}, "row 4, column 'draws'.*already has a report at this bead"),
        (changed(3, draws=4), {}, "row 5.*more beads than the sequence holds"),
        (changed(2, sequence="RBB"), {}, "row 4, column 'sequence'.*another value"),
        (changed(2, ratio=0.8).drop(index=1), {}, "column 'ratio'.*a bead of this trial has none"),
        (long().assign(ratio=0.5), {}, "column 'ratio'.*above 0.5"),
        (long().assign(ratio=None), {}, "column 'ratio'.*A value is needed"),
        (long().assign(prior=0), {}, "column 'prior'.*--own-prior"),
        (long().assign(own_prior=0.3), {}, "--column prior=own_prior"),
        (long().assign(sequence="RXB"), {}, "row 5.*N for an uninformative draw"),
        (changed(2, report="high"), {}, "row 4.*not a number"),
        (wide().assign(rating_2=[0.5, 1.5]), {"column": "report=rating"}, "row 3, column 'rating_2'"),
        (long().drop(columns="draws"), {}, "no column 'draws'"),
        (long().drop(columns="sequence"), {}, "no column 'sequence'"),
        (long().assign(report=None), {}, "No trial is usable"),
        (long().rename(columns={"report": "rating"}), {}, "--column report="),
        (long(), {"scale": "7,1"}, "Cannot use --scale"),
    ],
)
def test_bad_reports_are_named(data, options, message, tmp_path):
    data.to_csv(tmp_path / "reports.csv", index=False)
    with pytest.raises(UrnboxError, match=message):
        urnbox.read(tmp_path / "reports.csv", **options)


def test_a_reversed_scale_is_pointed_out():
    data = pd.concat([long().assign(participant=who, report=1 - long()["report"]) for who in "abcde"])
    with pytest.raises(UrnboxError, match=r"5 of 5 participants.*may be reversed.*--report-of B"):
        urnbox.read(data)
    assert urnbox.read(data, report_of="B").table["reports"].tolist() == GATHERED * 5
    assert urnbox.read(data, report_of="R").table["reports"][0] == "0.5 0.3 0.15 0.4"


def test_a_slider_stops_at_one_percent_only_if_its_scale_says_so():
    data = pd.concat([changed(7, report=0.01).assign(participant=who) for who in range(10)])
    assert urnbox.read(data).table["reports"][1] == "0.5 0.3 nan 0.01"
    assert urnbox.read(data, scale="0.01,1").table["reports"][1] == GATHERED[1]
