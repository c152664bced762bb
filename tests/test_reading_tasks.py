"""What each task accepts, refuses and leaves out, and how tables are joined."""

import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from urnbox.models.errors import UrnboxError
from urnbox.reading import check, read

URN = {"participant": "a", "prior": 0.3, "p_h1": 0.7, "p_h2": 0.3, "n_balls": 4, "n_blue": 1, "choice": 1}
BOX = {"participant": "a", "n_boxes": 6, "sequence": "RRBR", "draws": 3, "choice": "R"}
BEADS = {"participant": "a", "ratio": 0.85, "max_draws": 4, "sequence": "RBRB", "draws": 3, "choice": "R"}
PAYOFFS = {"reward_correct": 100, "reward_error": -100, "cost_per_draw": 0}


def table(base, *changes):
    return pd.DataFrame([base | change for change in changes or [{}]])


@pytest.mark.parametrize(
    ("base", "change", "column", "message"),
    [
        (URN, {"prior": 1.5}, "prior", "between 0 and 1"),
        (URN, {"n_blue": 5}, "n_blue", "more blue balls"),
        (URN, {"n_blue": 1.5}, "n_blue", "whole number"),
        (URN, {"n_balls": 1001}, "n_balls", "limit of 1,000"),
        (URN, {"choice": 2}, "choice", "--code H1"),
        (URN, {"p_h1": 0, "p_h2": 1}, "n_blue", "impossible under both"),
        (URN, {"p_h1": 0, "prior": 1}, "n_blue", "impossible under both"),
        (URN, {"participant": None}, "participant", "needs its participant"),
        (URN, {"count": 2_000_001}, "count", "limit"),
        (BOX, {"draws": 7}, "draws", "more draws than boxes"),
        (BOX, {"draws": 5}, "draws", "than the sequence holds"),
        (BOX, {"draws": None}, "draws", "needs its number of draws"),
        (BOX, {"sequence": "RGB"}, "sequence", "only the two colours"),
        (BOX, {"sequence": "RRRBBB"}, "sequence", "tie"),
        (BOX, {"sequence": "RRRRRRR"}, "sequence", "longer"),
        (BOX, {"choice": "RB"}, "choice", "R, B or empty"),
        (BOX, {"n_boxes": 101}, "n_boxes", "limit of 100"),
        (BOX, {"max_draws": 5}, "max_draws", "must equal n_boxes"),
        (BOX, {"limited": 1, "stop_after": 2}, "draws", "past stop_after"),
        (BOX, {"limited": 1, "stop_after": 6}, "stop_after", "1 to n_boxes"),
        (BOX, {"limited": 0, "stop_after": 4}, "stop_after", "never stopped"),
        (BOX, {"limited": 1, "sequence": "R" * 6, "draws": 6}, "draws", "at most"),
        (BOX, {"truth": "B"}, "truth", "too many of the other colour"),
        (BOX, {"truth": "R", "n_majority": 6}, "n_majority", "No board"),
        (BOX, {"n_majority": 3}, "n_majority", "more than half"),
        (BOX, PAYOFFS | {"cost_per_draw": None}, "cost_per_draw", "all three"),
        (BOX, PAYOFFS | {"reward_error": 100}, "reward_correct", "must pay more"),
        (BEADS, {"ratio": 0.5}, "ratio", "above 0.5"),
        (BEADS, {"draws": 5}, "draws", "more draws than beads"),
    ],
)
def test_each_fault_is_one_problem(base, change, column, message):
    problems = check(table(base, change)).problems
    assert problems["column"].tolist() == [column]
    assert message in problems["problem"].iloc[0]


@pytest.mark.parametrize(
    ("base", "column"),
    [(base, name) for base in (URN, BOX) for name in base if (base, name) != (BOX, "choice")],
)
def test_a_missing_column_is_one_problem(base, column):
    (problem,) = check(table(base).drop(columns=column)).problems["problem"]
    assert f"no column {column!r}" in problem


def test_urn_rows_are_left_out_and_counted():
    changes = [{"count": 2}, {"choice": None, "count": 3}, {"participant": "b", "p_h2": 0}, {"prior": 1}]
    study = read(table(URN | {"count": 1}, *changes, {"p_h2": 0, "n_blue": 0}))
    assert study.table["n_blue"].tolist() == [1, 1, 0]
    assert study.left_out[["row", "count"]].to_numpy().tolist() == [[1, 3], [2, 1], [3, 1]]
    assert study.notes[1] == "No usable trial is left of participant 'b'."
    assert "count in the measures" in study.notes[2]
    assert "8 in all, from 5" in study.notes[0]
    assert "Left out: 3 trials (no choice)" in repr(study)
    with pytest.raises(UrnboxError, match="limit of 2,000,000"):
        read(table(URN | {"count": 1_500_000}, {}, {}))
    with pytest.raises(UrnboxError, match="No trial is usable"):
        read(table(URN, {"choice": None}))


def test_trials_without_an_answer():
    changes = [{}, {"stop_after": 4}, {"draws": 0}, {"limited": 0}, {"limited": 0, "choice": "R"}]
    rows = table(BOX | {"choice": "", "limited": 1}, *changes)
    study = read(rows)
    assert study.left_out["row"].tolist() == [2]
    assert study.table["condition"].tolist() == ["limited", "limited", "unlimited", "unlimited"]
    assert read(rows.assign(condition="x")).conditions == ["x/limited", "x/unlimited"]
    assert read(table(BEADS, {}, {"draws": 1, "choice": ""})).left_out["row"].tolist() == [1]


def test_limited_is_told_from_stop_after_or_the_condition():
    assert read(table(BOX, {"stop_after": 4}, {})).table["limited"].tolist() == [1, 0]
    rows = table(BOX, {"condition": "Limited"}, {"condition": "yes"})
    assert read(rows).table["limited"].tolist() == [1, 0]


@pytest.mark.parametrize("base", [URN, BOX | PAYOFFS | {"max_draws": 6, "stop_after": 3}, BEADS])
def test_reading_a_result_changes_nothing(base, tmp_path):
    rows = table(base, {"group": "x", "age": 3}, {"sequence": "", "draws": 0} if "draws" in base else {})
    study = read([rows, rows])
    study.table.to_csv(tmp_path / "study.csv", index=False)
    assert_frame_equal(read(study.table).table, study.table)
    assert_frame_equal(read(tmp_path / "study.csv").table, study.table)
    assert study.covariates == ["group", "age", "session"]
    assert study.table["group"].isna().tolist() == [False, True] * 2


@pytest.mark.parametrize(
    ("change", "codes"),
    [
        ({"sequence": "red, Red, BLUE, red", "choice": "Red"}, None),
        ({"sequence": "0010", "choice": 0.0}, {"R": 0, "B": 1}),
        ({"sequence": [1, 1, -1, 1], "choice": 1}, {"R": 1, "B": -1}),
        ({"sequence": "BBGB", "choice": "blue"}, {"R": ["B", "blue"], "B": "G"}),
        ({"sequence": "blue-blue-red-blue", "choice": "blue", "colour_r": "Blue", "colour_b": "red"}, None),
    ],
)
def test_own_colours(change, codes):
    assert_frame_equal(read(table(BOX, change), codes=codes).table, read(table(BOX)).table)


def test_a_sequence_that_lost_its_zeros_is_refused():
    with pytest.raises(UrnboxError, match="leading 0"):
        read(table(BOX, {"sequence": 1101, "choice": 1}), codes={"R": 1, "B": 0})


def test_own_names_codes_and_percentages():
    rows = table(URN | {"prior": 30, "p_h1": 70, "p_h2": 30}, {"key": "z"}, {"key": "m"}, {"key": "4"})
    study = read(
        rows.rename(columns={"participant": "subjID"}),
        column=["participant=subjid", "choice=key"],
        code=["H1=z", "H2=m"],
        missing="choice=4",
        percent=True,
    )
    assert study.table[["prior", "choice"]].to_numpy().tolist() == [[0.3, 1], [0.3, 0]]
    assert study.covariates == ["choice_in_file"]
    with pytest.raises(UrnboxError, match="no file has"):
        read(table(URN), columns={"condition": "block"})


DESIGN = pd.DataFrame({"trial": [2, 3], "sequence": ["RRBR", "BBRB"], "stop_after": [None, 3]})
WIDE = pd.DataFrame(
    {"ID": ["a", "b"], "DtD2": [3, 1], "Choice2": ["R", "B"], "DtD3": [3, None], "Choice3": [None, None]}
)


def test_wide_export_with_a_design():
    options = {"design": DESIGN, "n_boxes": 6, "columns": {"participant": "ID"}}
    study = read(WIDE, **options)
    assert study.table[
        ["participant", "trial", "sequence", "draws", "choice", "limited"]
    ].to_numpy().tolist() == [
        ["a", 2, "RRBR", 3, "R", 0],
        ["a", 3, "BBRB", 3, "", 1],
        ["b", 2, "RRBR", 1, "B", 0],
    ]
    assert study.left_out["participant"].tolist() == ["b"]
    with pytest.raises(UrnboxError, match="row 1, column 'DtD2', value '5'"):
        read(WIDE.assign(DtD2=[3, 5]), **options)
    with pytest.raises(UrnboxError, match="no row for trial '3'"):
        read(WIDE, **options | {"design": DESIGN[:1]})
    problems = check(WIDE, **options | {"design": DESIGN.assign(sequence=["RRBR", "BX"])}).problems
    assert problems[["source", "row"]].to_numpy().tolist() == [["the design table", 1]]


def test_designs():
    bare = read(DESIGN.drop(columns="sequence"), responses=False, n_boxes=6)
    assert not bare.has_responses
    assert bare.participants == []
    assert bare.table["sequence"].tolist() == ["", ""]
    assert_frame_equal(read(table(BOX), responses=False).table, read(table(BOX)).table)
    with pytest.raises(UrnboxError, match="no column"):
        read(bare)


def test_participants_table():
    rows = table(URN, {"participant": "007"}, {"participant": "7"}, {"choice": None, "participant": "7"})
    people = pd.DataFrame({"participant": ["7", "007", "9"], "score": [1.5, None, 2]})
    for source in (rows, read(rows)):
        study = read(source, participants=people)
        assert study.table["score"].fillna(-1).tolist() == [-1, 1.5]
        assert len(study.left_out) == 1
        assert any("also lists '9'" in note for note in study.notes)
    with pytest.raises(UrnboxError, match="no row for participant '007'"):
        read(rows, participants=people[:1])
    with pytest.raises(UrnboxError, match="already has a row"):
        read(rows, participants=pd.concat([people, people]))
    with pytest.raises(UrnboxError, match="gives another value"):
        read(rows.assign(score=3), participants=people)


def test_sessions():
    scores = pd.DataFrame({"participant": "a", "session": ["post", "pre"], "score": [2, 1]})
    study = read({"pre": table(BOX), "post": table(BOX)}, participants=scores)
    assert study.table[["session", "score"]].to_numpy().tolist() == [["pre", 1], ["post", 2]]
    assert read([table(BOX), table(BOX)]).table["session"].tolist() == ["1", "2"]
    assert "session" not in read([table(BOX)]).table
    with pytest.raises(UrnboxError, match="different tasks"):
        read([table(BOX), table(URN)])
