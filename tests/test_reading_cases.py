"""Files that are easy to misread, and what each must give."""

import zipfile
from pathlib import Path

import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from urnbox.models.errors import UrnboxError
from urnbox.reading import check, read

CASES = Path(__file__).with_name("data") / "cases"
BOX = {"participant": "a", "n_boxes": 12, "sequence": "RRBRRB", "draws": 3, "choice": "R"}


def test_parts_that_add_up_to_100_are_odds():
    table = read(CASES / "odds_with_slash.csv").table
    assert table["prior"].tolist() == [0.7, 0.3, 0.5, 0.5]
    assert set(table["p_h2"]) == {0.3}


def test_a_missing_code_matches_any_spelling_of_its_number():
    assert read(CASES / "missing_999.csv", missing=999).table["score"].fillna(-1).tolist() == [-1, 12, -1]
    rows = pd.DataFrame([BOX | {"score": score} for score in ("999,00", "1,5")])
    assert read(rows, missing="score=999.0").table["score"].fillna(-1).tolist() == [-1, 1.5]


def test_spss_null_is_missing():
    assert read(CASES / "spss_null.csv").table["score"].fillna(-1).tolist() == [12, 12, -1, -1, 15, 17]


def test_error_cells_are_refused_in_any_column():
    problems = check(CASES / "error_cells.xlsx").problems[["row", "column", "value"]]
    assert problems.to_numpy().tolist() == [[3, "stop_after", "#REF!"], [4, "choice", "#VALUE!"]]
    rows = pd.DataFrame([BOX | {"score": score} for score in ("#DIV/0!", 2)])
    assert check(rows).problems["column"].tolist() == ["score"]
    assert read(rows, missing="#DIV/0!").table["score"].fillna(-1).tolist() == [-1, 2]


def test_formulas_need_their_results(tmp_path):
    with pytest.raises(UrnboxError, match=r"Cell E2 holds the formula '=IF.*save it again"):
        read(CASES / "formulas_without_values.xlsx")
    with zipfile.ZipFile(CASES / "formulas_without_values.xlsx") as bare:
        parts = {name: bare.read(name) for name in bare.namelist()}
    with zipfile.ZipFile(tmp_path / "saved.xlsx", "w") as saved:
        for name, part in parts.items():
            text = part.replace(b"><f>", b' t="str"><f>')
            saved.writestr(name, text.replace(b"<v />", b"<v>R</v>", 1).replace(b"<v />", b"<v></v>"))
    assert read(tmp_path / "saved.xlsx").table["choice"].tolist() == ["R", ""]


def test_a_counter_named_count_is_queried():
    path = CASES / "counter_named_count.csv"
    with pytest.raises(UrnboxError, match=r"row 3, column 'Count', value '1'.*trial=Count.*count=Count"):
        read(path)
    assert read(path, column="trial=Count").table["trial"].tolist() == [0, 1, 2, 3, 4]
    study = read(path, column="count=Count")
    assert len(study.table) == 10
    assert "10 in all, from 5" in study.notes[0]


def test_repeated_headers_are_passed_over_and_repeated_blocks_named():
    joined = read(CASES / "two_files_joined.csv")
    assert (joined.participants, len(joined.table), joined.notes) == (list("abcd"), 8, ())
    (note,) = read(CASES / "pasted_twice.csv").notes
    assert "'a', 'b' are repeated exactly, in row 7, 8, 9, 10" in note
    assert "in row 8, 9, 10" in read(pd.concat([joined.table] * 3)).notes[0]
    assert read(pd.DataFrame([BOX] * 4)).notes == ()


def test_labels_that_look_alike_are_one():
    assert read(CASES / "lookalike_conditions.csv").conditions == ["Easy", "easy", "high load"]
    study = read(CASES / "lookalike_ids.csv")
    assert study.participants == ["p01", "P01", "Zoë", "7", "7.0", "x"]
    assert "'p01', 'P01' differ" in study.notes[0]
    assert "'7', '7.0' spell one number" in study.notes[1]


def test_slips_in_covariates():
    rows = pd.DataFrame([BOX | {"participant": who} for who in "abc"])
    wide = "".join(chr(ord(sign) + 0xFEE0) for sign in "1.5")
    assert read(rows.assign(score=[wide, "2", "3"])).table["score"].tolist() == [1.5, 2, 3]
    assert "text because of 'inf'" in read(rows.assign(score=["inf", "2", "3"])).notes_on_columns()[0]
    assert "'a.', 'a' differ only" in read(rows.assign(group=["a.", "a", "b"])).notes_on_columns()[0]


def test_r_write_table_and_very_long_cells(tmp_path):
    assert_frame_equal(read(CASES / "r_write_table.txt").table, read(pd.DataFrame([BOX])).table)
    pd.DataFrame([BOX | {"stimulus": "<p>," * 50_000}]).to_csv(tmp_path / "long.csv", index=False)
    assert len(read(tmp_path / "long.csv").table["stimulus"][0]) == 200_000


def test_categoricals_keep_their_order(tmp_path):
    rows = pd.DataFrame([BOX | {"participant": who, "limited": int(who == "a")} for who in "abc"]).assign(
        session=pd.Categorical(["post", "pre", "post"], ["pre", "post", "later"], ordered=True),
        condition=pd.Categorical(["hard", "hard", "soft"], ["soft", "hard"]),
    )
    people = pd.DataFrame({"participant": list("abc"), "diagnosis": pd.Categorical([1, None, 3], [3, 2, 1])})
    rows.to_parquet(tmp_path / "trials.parquet")
    table = read(tmp_path / "trials.parquet", participants=people).table
    assert list(table["session"].cat.categories) == ["pre", "post"]
    assert table["session"].cat.ordered
    assert list(table["condition"].cat.categories) == ["soft", "hard/limited", "hard/unlimited"]
    assert list(table["diagnosis"].cat.categories) == ["3", "1"]
    assert table["diagnosis"].cat.codes.tolist() == [1, -1, 0]
    assert_frame_equal(read(table).table, table)
    labelled = read({"pre": pd.DataFrame([BOX]), "post": pd.DataFrame([BOX])}).table
    assert list(labelled["session"].cat.categories) == ["pre", "post"]
