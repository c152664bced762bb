"""Made-up files that would give a plausible wrong study, each with its right reading or its refusal."""

import json
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pyreadstat
import pytest

import urnbox
from urnbox import UrnboxError, check, read
from urnbox.cli import main
from urnbox.models.tasks.columns import by_step

CASES = Path(__file__).with_name("data") / "cases"
BEADS = {"ratio": 0.85, "max_draws": 10, "sequence": "RRBRRRBRRR", "draws": 3, "choice": "R"}
FIRST_REPORTS = ["0.5 0.67 0.81 0.67 0.76", "0.5 0.37 0.22 0.32 0.22"]
PEOPLE = {"participants": "encoded_ids_people.csv"}
QUALTRICS = {"design": "design.csv", "column": "participant=ResponseId"}

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture(autouse=True)
def _among_the_cases(monkeypatch):
    monkeypatch.chdir(CASES)


def beads(**columns):
    return pd.DataFrame(BEADS | columns)


def column(source, name, **options):
    verdict = check(source, **options)
    assert "No problems found" in repr(verdict)
    values = verdict.study.table[name].astype(object)
    return values.where(values.notna(), None).tolist()


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("reports_no_trial.csv --scale 0,100", "no column 'trial'"),
        ("reports_zero_based.csv --scale 0,100", "Draw 0 is the moment before the first colour"),
        ("reports_colours_disagree.csv --scale 0,100", "row 6, column 'colour_drawn', value 'B'"),
        ("reports_pasted_twice.csv --scale 0,100", "row 50, column 'trial', value '1': This trial comes"),
        ("reports_restart.csv --scale 0,100", "shows RRRRBR, where the others show RRBR"),
        ("reports_1_to_7.csv --scale 0,100", "only the lowest 6% of the scale"),
        ("confidence_with_choice.csv --scale 0,100", "--column report_of=choice"),
        ("tilde.csv --where 'phase =~ practice'", "The signs are"),
        ("tilde.csv --where 'phase === test'", "The signs are"),
        ("tilde.csv --where 'phase != practise'", "names 'practise', which no row has"),
        ("tilde.csv --where 'participant != p7'", "names 'p7', which no row has"),
        ("missing_by_column.csv --missing scores=999", "names a column that no file has"),
        ("missing_by_column.csv --column group=diagnosis", "names a column that no file has"),
        ("beads_as_boxes.csv", '--column "ratio=Jar ratio"'),
        ("beads_as_boxes.csv --n-boxes 10", '--column "ratio=Jar ratio"'),
        ("draws_zero_based.csv --code draw=space", "row 4, column 'draws', value '2'"),
        ("rounded_ids.csv", "value '5.61235E+17': This id was rounded"),
        ("same_ids/{group}/{participant}.csv", "--id-within group"),
        ("same_ids/controls same_ids/patients", "--id-within group"),
    ],
)
def test_refusals(command, message, capsys):
    assert main(["check", *shlex.split(command)]) == 1
    assert message in "".join(capsys.readouterr())


@pytest.mark.parametrize(
    ("command", "shown"),
    [
        ("reports_half_reversed.csv --scale 0,100", "3 of 6 participants: 'p02', 'p04', 'p06'"),
        ("reports_bipolar.csv --scale -100,100", "saw red (67%), red (81%), blue (67%), red (76%)"),
        ("stray_code.csv", "Column pdi: numbers, 0 to 999\nColumn site: numbers, 1, 2, 3"),
        ("draws_restart.csv --code draw=space", "p1's trial 1 (RRRRB, not RRB)"),
        ("near_miss/{participant}_beads.csv", "p03-beads.csv"),
        ("near_miss/{participant}_beads.csv", "p02_Beads.csv"),
        ("month_names/{participant}_*.csv", "Mar_04_1015 is month_names"),
        ("tilde.csv --where 'phase ~= practice'", "saw red, red, blue; chose red"),
    ],
)
def test_what_check_shows(command, shown, capsys):
    assert main(["check", *shlex.split(command)]) == 0
    assert shown in capsys.readouterr().out


@pytest.mark.parametrize(
    ("source", "options"),
    [
        ("reports_bipolar.csv", {"scale": "-100,100"}),
        ("confidence_50_100.csv", {"scale": "50,100", "column": "report_of=jar"}),
        ("confidence_50_100.csv", {"scale": "0,100", "column": "report_of=jar"}),
        ("confidence_jar_words.csv", {"scale": "0,100", "column": "report_of=jar"}),
        ("confidence_with_choice.csv", {"scale": "0,100", "column": "report_of=choice"}),
    ],
)
def test_reports_are_of_the_red_jar(source, options):
    assert column(source, "reports", **options)[:2] == FIRST_REPORTS


@pytest.mark.parametrize(
    ("source", "options", "name", "values"),
    [
        ("tilde.csv", {"where": "phase ~= practice"}, "phase", ["test"]),
        ("tilde.csv", {"where": "phase <> practice"}, "phase", ["test"]),
        ("missing_by_column.csv", {"missing": "score=999"}, "Score", [None, 12]),
        ("missing_by_column.csv", {"missing": "888,999"}, "Score", [None, 12]),
        ("encoded_draws.dta", {}, "draws", [1, 10, 2]),
        ("encoded_ids.dta", PEOPLE, "participant", ["1", "10", "2"]),
        ("encoded_ids.dta", PEOPLE, "group", ["control", "patient", "control"]),
        ("labelled_group.sav", {"missing": "group=9"}, "group", ["control", "patient", None]),
        ("labelled_group.sav", {"where": "group != 9"}, "group", ["control", "patient"]),
        ("stata_missing.csv", {}, "score", [3, None, None, 5]),
        ("empty_file", {"exclude": "p02"}, "participant", ["p01", "p01"]),
        ("aborted", {"where": "screen == bead", "exclude": "p02"}, "participant", ["p01"]),
        ("qualtrics_preview.csv", QUALTRICS, "participant", ["R_a"]),
    ],
)
def test_right_values(source, options, name, values):
    assert column(source, name, **options) == values


def test_a_report_that_fails_a_condition_keeps_its_bead():
    first = read("reports_where_drops_bead.csv", scale="0,100", where="rt > 200").table.iloc[0]
    assert (first["sequence"], first["reports"]) == ("RRBR", "nan 0.67 0.81 nan 0.76")


def test_rows_that_are_all_doubled_are_refused():
    rows = pd.read_csv("reports_pasted_twice.csv").head(48).query("trial == 1")
    for doubled in (pd.concat([rows, rows]), rows.loc[rows.index.repeat(2)]):
        with pytest.raises(UrnboxError, match="there twice"):
            read(doubled, scale="0,100")


def test_other_forms_of_rounded_ids_and_of_a_ratio():
    with pytest.raises(UrnboxError, match="rounded as a number"):
        read(beads(participant=["561235123412345000", "570000123412345000"]))
    assert len(read(beads(participant=["561235123412345000", "570000123412345678"])).participants) == 2
    unmarked = beads(participant=["a"], majority=85).drop(columns=["ratio", "max_draws"])
    with pytest.raises(UrnboxError, match="ratio=majority"):
        read(unmarked, n_boxes=10)


def test_declared_kinds_of_column():
    assert list(read("coded_categories.parquet").table["diagnosis"].cat.categories) == ["1", "2", "3"]
    assert read("labelled_scale.sav").table["score"].dtype.kind == "i"
    labels = pyreadstat.read_sav("limited_reversed.sav", apply_value_formats=True)[0]["limited"]
    assert column("limited_reversed.sav", "limited") == (labels == "limited").tolist()


def test_headers_that_differ_in_case_are_one_column():
    (name,) = [name for name in read("header_case").covariates if name.lower() == "group"]
    assert None not in column("header_case", name)


def test_ids_within_groups():
    assert len(read("same_ids/{group}/{participant}.csv", id_within="group").participants) == 4


@pytest.mark.parametrize(
    ("names", "sessions"),
    [
        (["a_pre", "a_post", "b_pre", "b_post"], ["pre", "post"]),
        (["a_2024_Mar_04", "a_2024_Apr_15", "b_2024_Feb_07", "b_2024_Aug_01"], ["1", "2"]),
        (["a_2", "a_10", "b_2", "b_10"], ["2", "10"]),
    ],
)
def test_sessions_follow_the_names_of_files(tmp_path, names, sessions):
    for name, draws in zip(names, [1, 2, 1, 2], strict=True):
        beads(draws=[draws]).to_csv(tmp_path / f"{name}.csv", index=False)
    table = read(tmp_path / "{participant}_*.csv").table
    assert table.groupby("session")["draws"].mean().to_dict() == dict(zip(sessions, [1, 2], strict=True))


def test_previews_are_counted_in_either_export_of_qualtrics():
    options = QUALTRICS | {"where": "Finished == True"}
    assert read("qualtrics_preview.csv", **options).flow["participants"].tolist() == [3, 2, 1]
    numeric = pd.DataFrame({"Status": [1, 0, 0], "Finished": [1, 1, 0], "ResponseId": ["R_a", "R_b", "R_c"]})
    assert read(numeric.assign(DtD1=3, Choice1="Red"), **options).participants == ["R_b"]


def test_a_condition_sees_the_participants_table_and_picks_its_rows():
    events = {"event": ["baseline", "later"] * 2, "group": ["patient", "", "control", ""]}
    people, trials = pd.DataFrame({"participant": list("aabb")} | events), beads(participant=["a", "b"])
    assert column(trials, "group", participants=people, where="event == baseline") == ["patient", "control"]
    assert column(trials, "participant", participants=people, where="group == patient") == ["a"]


def test_jspsych_json_and_files_that_are_not_read(tmp_path):
    screens = [{"screen": "welcome"}, BEADS | {"screen": "beads", "sequence": ["red", "red", "blue"]}]
    for name in "ab":
        (tmp_path / f"{name}.json").write_text(json.dumps(screens))
    assert column(tmp_path, "sequence", where="screen == beads") == ["RRB", "RRB"]
    (tmp_path / "a.mat").write_bytes(b"MATLAB 5.0\0\xff")
    with pytest.raises(UrnboxError, match=r"does not read \.mat files.*writetable"):
        read(tmp_path / "a.mat")


def test_check_gives_means_by_group_on_one_screen():
    data = beads(participant=range(150), group=["control", "patient"] * 75, draws=[4, 1] * 75, truth="R")
    shown = repr(check(data.assign(choice=["R", "B"] * 75)))
    assert "all control 75 75 4.0 1.0 1.0 all patient 75 75 1.0 0.0 0.0" in " ".join(shown.split())
    assert "by 75 of 150 participants" in shown
    assert len(shown) < 1500


def test_an_urn_without_blue_balls_gives_no_warning():
    urns = {"participant": "a", "prior": 0.5, "p_h1": 0.5, "p_h2": 0, "n_balls": 2, "n_blue": [0, 1]}
    for answer in ({"choice": 1}, {"report": 0.2}):
        assert "1 trial" in repr(check(pd.DataFrame(urns | answer)))


def test_check_refuses_what_a_fit_cannot_read():
    data = beads(participant=["a", "b"], draws=[0, 2])
    assert "--no-first-shown" in check(data).problems["problem"].item()
    assert check(data, first_shown=False).ok
    assert len(urnbox.build(data, "threshold:pooled", first_shown=False).table) == 2
    ratings = pd.read_csv("reports_1_to_7.csv")
    others = read(ratings.assign(participant="q" + ratings["participant"]), scale="0,8")
    assert "mixes scales" in check([read(ratings, scale="1,7"), others]).problems["problem"].item()


def test_check_imports_no_numerical_library():
    script = "import sys, urnbox; repr(urnbox.check('tilde.csv')); print(*sys.modules)"
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert not {"numba", "pymc", "scipy"}.intersection(run.stdout.split())


def by_draw():
    rows = {"trial": [1, 1, 1, 2], "colour_drawn": list("RBRB"), "choice": ["more", "more", "R", "B"]}
    trials = pd.DataFrame(rows | {"ratio": 0.85, "max_draws": 5, "rt": [812, None, -0.5, 700]})
    return pd.concat([trials.assign(participant=who) for who in "ab"])


def test_numbers_that_change_within_a_trial_are_kept_by_step():
    study = read(by_draw(), code="draw=more")
    expected = [[np.nan, 812, np.nan, -0.5], [np.nan, 700, np.nan, np.nan]]
    np.testing.assert_array_equal(by_step(study.table, "rt", 4), expected * 2)
    np.testing.assert_array_equal(by_step(study.table.iloc[[3]], "rt", 2), [[np.nan, 700]])
    np.testing.assert_array_equal(by_step(study.table, "ratio", 2), np.full((4, 2), 0.85))
    assert (study.covariates, study.withheld([]), study.withheld(["rt"])) == (["trial"], [], [])
    for name in ("rt", "rt_by_step"):
        with pytest.raises(UrnboxError, match="changes within a trial"):
            urnbox.build(study, "threshold", formula=f"~ {name}")


def test_simulations_hold_only_the_columns_that_a_saved_fit_would(tmp_path):
    urnbox.simulate("private_columns.csv", "threshold", out=tmp_path)
    assert not {"IPAddress", "RecipientEmail", "comment"} & set(pd.read_csv(tmp_path / "simulated.csv"))
    urnbox.simulate(by_draw(), "threshold", code="draw=more", keep="rt", out=tmp_path)
    assert by_step(read(tmp_path / "simulated.csv").table, "rt", 2)[:, 1].tolist() == [812, 700] * 2
