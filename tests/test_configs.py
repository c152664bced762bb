"""Options in a TOML file, and the record of them that repeats a run."""

import shlex
import shutil
import tomllib
from pathlib import Path

import pandas as pd
import pytest

import urnbox
from urnbox.cli import main

TRIALS = "id,sequence,draws,choice,score\na,RRB,3,R,999\nb,BBR,2,B,4\nc,RRB,1,R,5\n"
STUDY = """\
files = ["raw/trials.csv"]
ratio = 0.85
n-boxes = 10
missing = [999]
exclude = ["c"]
column = {participant = "id"}

[simulate]
model = "threshold"
n_trials = 4
"""


@pytest.fixture(autouse=True)
def _project(tmp_path, monkeypatch):
    (tmp_path / "project/raw").mkdir(parents=True)
    monkeypatch.chdir(tmp_path / "project")
    Path("raw/trials.csv").write_text(TRIALS)
    Path("study.toml").write_text(STUDY, encoding="utf-8-sig")


def run(command):
    return main(shlex.split(command))


def test_one_file_serves_several_commands_and_the_command_line_overrules_it(capsys):
    assert run("check --config study.toml") == 0
    assert "2 participants, 2 trials" in capsys.readouterr().out
    assert run("check --config study.toml --exclude b,c") == 0
    shown = capsys.readouterr()
    assert "1 participant, 1 trial" in shown.out
    assert "replaces these options of study.toml: exclude" in shown.err
    assert run("simulate --config study.toml --out made") == 0
    assert len(pd.read_csv("made/simulated.csv")) == 8


@pytest.mark.parametrize(
    ("command", "table"),
    [
        ("simulate --config study.toml --seed 5 --no-first-shown", "simulated.csv"),
        ("observer --n-boxes 5 --alpha 0.02 --payoffs 10,-5,1", "*.csv"),
    ],
)
def test_a_run_is_repeated_from_its_folder_after_the_project_has_moved(command, table, tmp_path, monkeypatch):
    assert run(f"{command} --out first") == 0
    monkeypatch.chdir(tmp_path)
    shutil.move("project", "moved")
    assert run(f"{command.split()[0]} --config moved/first/options.toml --out moved/second") == 0
    for file in (*Path("moved/first").glob(table), Path("moved/first/options.toml")):
        assert file.read_bytes() == Path("moved/second", file.name).read_bytes()


def test_a_call_from_python_is_recorded_too(capsys):
    options = {"ratio": 0.85, "n_boxes": 10, "columns": {"participant": "id"}, "fix": {"eta": 3}}
    urnbox.simulate("raw/trials.csv", "threshold", seed=2, out="first", **options)
    assert run("simulate --config first/options.toml --out second") == 0
    assert Path("first/simulated.csv").read_bytes() == Path("second/simulated.csv").read_bytes()
    people = pd.DataFrame({"participant": list("abc")})
    urnbox.simulate("raw/trials.csv", "threshold", participants=people, out="first", **options)
    assert "given in Python" in tomllib.loads(Path("first/options.toml").read_text())["participants"]
    assert run("simulate --config first/options.toml --out second") == 1
    assert "given in Python" in capsys.readouterr().err


def test_an_added_result_keeps_the_options_of_the_first():
    urns = {"participant": "a", "prior": 0.5, "p_h1": 0.7, "p_h2": 0.3, "n_balls": 2, "n_blue": [0, 2]}
    pd.DataFrame(urns | {"choice": [0, 1]}).to_csv("urns.csv", index=False)
    assert (
        run("analyze urns.csv --models bayes:pooled,weighting:pooled --fix gamma=0.5 --fix p0=0.5 --out a")
        == 0
    )
    assert run("compare a --out a") == 0
    assert tomllib.loads(Path("a/options.toml").read_text())["files"] == ["../urns.csv"]
    assert run("compare --config a/options_compare.toml --out b") == 0
    assert Path("a/comparison.csv").read_bytes() == Path("b/comparison.csv").read_bytes()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("exlude = ['a']", "Did you mean exclude"),
        ("[check]\nmodel = 'softmax'", "check has no option 'model'"),
        ("scale = 0,100", "line 1"),
    ],
)
def test_slips_are_refused(text, message, capsys):
    Path("study.toml").write_text(text)
    assert run("check raw/trials.csv --config study.toml") == 1
    assert message in capsys.readouterr().err


def test_a_users_own_options_file_is_not_replaced():
    Path("options.toml").write_text(STUDY)
    assert run("simulate --config options.toml --out .") == 1
    assert Path("options.toml").read_text() == STUDY
    assert not list(Path().glob("unsaved-*"))
