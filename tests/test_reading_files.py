"""Files as people keep them give the same table as the clean file."""

import io
import subprocess
import sys

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal

from urnbox.models.errors import UrnboxError
from urnbox.output.folders import write_table
from urnbox.reading import check, files, read

CLEAN = """participant,prior,p_h1,p_h2,n_balls,n_blue,choice,age
007,0.25,0.875,0.125,4,3,1,31.5
7,0.3,0.7,0.3,4,0,0,
NA,0.3,0.7,0.3,4,4,1,44
"""
FRAME = pd.read_csv(io.StringIO(CLEAN), dtype={"participant": str}, keep_default_na=False, na_values="")


@pytest.fixture
def saved(tmp_path):
    def save(text, encoding="utf-8"):
        (path := tmp_path / "study.csv").write_bytes(text.encode(encoding))
        return path

    return save


def test_clean_file(saved):
    study = read(saved(CLEAN))
    assert study.task == "urn"
    assert study.participants == ["007", "7", "NA"]
    assert study.conditions == ["all"]
    assert_frame_equal(study.table.drop(columns="condition"), FRAME)
    assert read(study) is study


@pytest.mark.parametrize(
    "text",
    [
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", "\t"),
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace(",", " , "),
        CLEAN.replace("\n", "\n\n,,,\n"),
        CLEAN.replace("\n", ",,\n"),
        'The "urn study, 2026\n\n' + CLEAN,
        CLEAN.replace("participant,prior,p_h1", "Participant,PRIOR,P(H1)"),
        CLEAN.replace("0.25", "25%").replace("0.875", "7/8"),
        CLEAN.replace("\n7,", "\n" + CLEAN.splitlines()[0] + "\n7,"),
        CLEAN.replace("0,0,\n", "0,H2,NA\n"),
    ],
)
def test_layout_changes_nothing(saved, text):
    assert_frame_equal(read(saved(text)).table, read(FRAME).table)


def test_parquet_and_index(tmp_path):
    FRAME.set_index("participant").to_parquet(tmp_path / "study.parquet")
    assert_frame_equal(read(tmp_path / "study.parquet").table, read(FRAME).table)


def test_workbook_sheets_and_row_numbers(tmp_path):
    with pd.ExcelWriter(path := tmp_path / "study.xlsx") as book:
        FRAME.to_excel(book, sheet_name="good", index=False, startrow=2, startcol=1)
        FRAME.assign(n_blue=[3, 5, 4]).to_excel(book, sheet_name="bad", index=False, startrow=2)
    with pytest.raises(UrnboxError, match=r"'good', 'bad'.*--sheet"):
        read(path)
    assert_frame_equal(read(path, sheet="good").table, read(FRAME).table)
    assert check(path, sheet="bad").problems["row"].tolist() == [5]


def test_merged_cells_hold_for_all_their_rows(tmp_path):
    FRAME.assign(group="patient").set_index(["group", "participant"]).to_excel(tmp_path / "study.xlsx")
    assert read(tmp_path / "study.xlsx").table["group"].tolist() == ["patient"] * 3


def test_other_encodings_must_be_named(saved):
    path = saved(CLEAN.replace("NA", "Zoë"), "cp1252")
    with pytest.raises(UrnboxError, match="--encoding cp1252"):
        read(path)
    assert read(path, encoding="cp1252").participants[-1] == "Zoë"


def test_a_number_with_two_readings_stops(saved):
    path = saved(CLEAN.replace(",44", ',"1,250"'))
    with pytest.raises(UrnboxError, match=r"row 4, column 'age', value '1,250'.*--decimal"):
        read(path)
    assert read(path, decimal=".").table["age"].iloc[-1] == 1250
    assert read(path, decimal=",").table["age"].iloc[-1] == 1.25
    with pytest.raises(UrnboxError, match="--decimal"):
        read(saved("participant;n_boxes;sequence;draws;choice;income\n1;3;R;1;R;1.250\n"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no rows"),
        (CLEAN.splitlines()[0], "no rows"),
        (CLEAN.replace("31.5", "31,5"), "row 2: This row has more cells"),
        (CLEAN.replace("31.5", '"31.5'), "quotation mark"),
        (CLEAN.replace("age", "Choice"), "'choice', 'Choice' name the same column"),
    ],
)
def test_broken_files(saved, text, message):
    with pytest.raises(UrnboxError, match=message):
        read(saved(text))


def test_every_problem_is_listed_by_the_editors_row(saved):
    path = saved("Title\n\n" + CLEAN.replace("0.25", "25").replace("4,4,1", "4,9,<b>"))
    result = check(path)
    assert not result.ok
    assert result.problems[["row", "column", "value"]].to_numpy().tolist() == [
        [4, "prior", "25"],
        [6, "choice", "<b>"],
        [6, "n_blue", "9"],
    ]
    assert "urn task" in str(result)
    assert "&lt;b&gt;" in result._repr_html_()
    with pytest.raises(
        UrnboxError, match=r"row 4, column 'prior', value '25'.*--percent.*2 more.*urnbox check"
    ):
        read(path)


def test_too_many_rows(saved, monkeypatch):
    monkeypatch.setattr(files, "MAX_TRIALS", 10)
    with pytest.raises(UrnboxError, match="limit"):
        read(saved(CLEAN * 100))


def test_imports_stay_light():
    code = """
import sys
from urnbox.reading import ReadOptions
assert "pandas" not in sys.modules
from urnbox.reading import read
assert not {"pymc", "numba", "scipy"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", code], check=True)


ids = (
    st.text("=+-@'\",;aB1 .é/<", min_size=1, max_size=5).map(lambda text: " ".join(text.split())).filter(bool)
)


@pytest.mark.slow
@pytest.mark.ci
@settings(derandomize=True, max_examples=30, deadline=None)
@given(
    st.lists(
        st.tuples(ids, st.floats(1e-9, 1 - 1e-9), st.floats(allow_infinity=False), st.integers(0, 1)),
        min_size=1,
        max_size=5,
    )
)
def test_a_written_study_reads_back(tmp_path_factory, rows):
    frame = pd.DataFrame(rows, columns=["participant", "prior", "score", "choice"])
    table = read(frame.assign(p_h1=0.7, p_h2=0.3, n_balls=4, n_blue=1)).table
    assert_frame_equal(table[frame.columns], frame, check_dtype=False, check_exact=True)
    write_table(table, path := tmp_path_factory.mktemp("study") / "study.csv")
    assert_frame_equal(read(path).table, table, check_exact=True)
