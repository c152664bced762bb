import io
import signal
import subprocess
import sys

import pandas as pd
import pytest
from small_studies import group_study, stopping_study, urn_study

import urnbox
from urnbox.cli import main
from urnbox.results.fit import Fit

COLUMNS = {
    "summary": "condition model parameter participant mean median sd lower upper r_hat ess_bulk ess_tail",
    "comparison": "condition criterion model elpd se deviance elpd_diff dse weight warning",
    "effects": "condition model parameter term mean sd lower upper p_positive",
}


@pytest.fixture(autouse=True)
def studies(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, table in {"urn": urn_study(), "box": stopping_study(), "groups": group_study(6, 10)}.items():
        table.to_csv(f"{name}.csv", index=False)


def written(folder, name):
    table, leading = pd.read_csv(f"{folder}/{name}.csv"), COLUMNS[name].split()
    assert list(table)[: len(leading)] == leading
    return table


def test_analyze_writes_its_files(tmp_path, capsys):
    assert main(["analyze", "urn.csv", "--out", "out", "--min-ess", "50", "--seed", "1"]) == 0
    assert written("out", "summary").query("parameter == 'mu_gamma'")["participant"].isna().all()
    lopo = written("out", "comparison").query("criterion == 'lopo'").set_index("model")
    assert lopo["elpd"].isna().to_dict() == {name: name == "weighting:unpooled" for name in lopo.index}
    assert "no population" in lopo["warning"]["weighting:unpooled"]
    assert len(list(tmp_path.glob("out/fits/*.nc"))) == 5
    assert (tmp_path / "out" / "report.html").is_file()
    assert "lopo" in capsys.readouterr().out


def test_fits_are_compared_later():
    fit = ["fit", "box.csv", "--model", "softmax:pooled", "--colour-prior", "0.5,0.5"]
    assert main([*fit, "--out", "a", "--prior", "log_eta=Normal(1, 1)"]) == 0
    assert main([*fit, "--out", "b", "--fix", "alpha=0"]) == 0
    assert main(["compare", "a", "b", "--out", "c"]) == 0
    assert set(written("c", "comparison")["model"]) == {
        "softmax:pooled (log_eta=Normal(1, 1))",
        "softmax:pooled (alpha=0; log_eta=Normal(3, 1.5))",
    }


def test_a_formula_adds_effects_and_contrasts():
    options = ["--formula", "gamma ~ group", "--contrast", "controls - patients", "--rope", "gamma=0.1"]
    assert (
        main(["fit", "groups.csv", "--model", "weighting", "--fix", "p0=0.4", *options, "--out", "out"]) == 0
    )
    assert written("out", "effects")["term"].tolist() == ["Intercept", "group[T.patients]"]
    assert set(pd.read_csv("out/contrasts.csv")["contrast"]) == {"group: controls - patients"}


@pytest.mark.parametrize(
    "arguments",
    [
        ["analyze", "none.csv"],
        ["analyze", "urn.csv", "--models", "softmax"],
        ["analyze", "urn.csv", "--out", "box.csv"],
        ["fit", "urn.csv", "--model", "weighting", "--formula", "gamma ~ age"],
        ["fit", "urn.csv", "--model", "mine", "--model-file", "none.py"],
        ["fit", "urn.csv", "--model", "mine", "--model-file", "box.csv"],
        ["compare", "urn.csv", "box.csv"],
        ["analyze", "urn.csv", "--min-ess", "1000000000"],
        ["mle", "urn.csv", "--model", "weighting", "--bootstrap", "1000000000"],
        [
            "likelihood-ratio",
            "urn.csv",
            "--model",
            "weighting",
            "--null",
            "bayes",
            "--bootstrap",
            "1000000000",
        ],
        ["colour-sensitivity", "box.csv", "--bootstrap", "1000000000"],
        ["recover", "urn.csv", "--model", "weighting", "--replicates", "1000000000"],
        ["power", "urn.csv", "--model", "weighting", "--effect", "gamma=1", "--replicates", "1000000000"],
        ["calibrate", "urn.csv", "--model", "weighting", "--replicates", "1000000000"],
    ],
)
def test_errors_are_one_message(arguments, capsys, tmp_path):
    assert main(arguments) == 1
    assert capsys.readouterr().err.startswith("Error: ")
    assert len(list(tmp_path.iterdir())) == 3


def test_an_unconverged_fit_has_its_own_status():
    assert (
        main(["fit", "urn.csv", "--model", "weighting:pooled", "--max-iterations", "20", "--out", "a"]) == 3
    )
    assert not written("a", "summary")["converged"].any()
    assert main(["simulate", "urn.csv", "--model", "weighting:pooled", "--source", "a", "--out", "a"]) == 3
    assert urnbox.load("a").fit.name == "weighting:pooled"


def test_the_demo_keeps_its_results_and_its_data(monkeypatch, tmp_path):
    monkeypatch.setattr("urnbox.examples.demo._STUDIES", {"urn": {"models": "bayes"}})
    assert main(["demo", "--out", "out"]) == main(["demo", "--out", "out"]) == 0
    assert {"report.html", "fits", "simulated_data.csv"} <= {path.name for path in tmp_path.glob("out/urn/*")}


def test_a_simulated_study_is_fitted_in_its_own_folder(tmp_path, capsys):
    study = tmp_path / "urnbox-results" / "simulated.csv"
    assert main(["simulate", "urn.csv", "--model", "bayes"]) == 0
    before = study.read_bytes()
    assert main(["fit", str(study), "--model", "bayes"]) == 0
    assert main(["simulate", str(study), "--model", "bayes", "--seed", "1"]) == 1
    assert "simulated.csv, which this run reads" in capsys.readouterr().err
    assert study.read_bytes() == before


def test_a_terminal_without_our_signs_gets_the_message(monkeypatch):
    stopping_study().assign(stop_after=9).to_csv("late.csv", index=False)
    pd.read_csv("urn.csv").assign(choice="左").to_csv("foreign.csv", index=False)
    monkeypatch.setattr(sys, "stdout", terminal := io.TextIOWrapper(io.BytesIO(), encoding="cp1252"))
    assert main(["check", "late.csv"]) == main(["check", "foreign.csv"]) == 1
    terminal.seek(0)
    text = terminal.read()
    assert "n_boxes - 1" in text and "\\u5de6" in text


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no limit on the size of files")
@pytest.mark.slow
@pytest.mark.ci
def test_a_full_disk_is_one_message_and_leaves_nothing(tmp_path):
    start = "import resource as r, urnbox.cli as c; r.setrlimit(r.RLIMIT_FSIZE, [20000] * 2); exit(c.main())"
    arguments = ["fit", "urn.csv", "--model", "bayes", "--out", "out"]
    done = subprocess.run([sys.executable, "-c", start, *arguments], capture_output=True, text=True)
    assert done.returncode == 1
    assert done.stderr.splitlines()[-1].startswith("Error: Cannot write out: File too large.")
    assert "Traceback" not in done.stderr
    assert not (tmp_path / "out").exists()


def test_ctrl_c_while_writing_leaves_nothing(monkeypatch, tmp_path):
    monkeypatch.setattr(Fit, "save", lambda *_: signal.default_int_handler(signal.SIGINT, None))
    with pytest.raises(SystemExit, match="130"):
        sys.exit(main(["fit", "urn.csv", "--model", "bayes", "--out", "out"]))
    assert not (tmp_path / "out").exists()


@pytest.mark.skipif(sys.platform == "win32", reason="Windows cannot send Ctrl-C to one process")
@pytest.mark.slow
@pytest.mark.ci
def test_ctrl_c_while_sampling_leaves_nothing(tmp_path):
    start = "import signal, urnbox.cli; signal.signal(2, signal.default_int_handler); exit(urnbox.cli.main())"
    arguments = ["fit", "urn.csv", "--model", "weighting", "--min-ess", "100000", "--out", "out"]
    with subprocess.Popen(
        [sys.executable, "-c", start, *arguments], stderr=subprocess.PIPE, text=True
    ) as process:
        assert "sampling" in process.stderr.readline()
        with pytest.raises(subprocess.TimeoutExpired):
            process.wait(1.5)
        process.send_signal(signal.SIGINT)
        message = process.stderr.read()
    assert process.returncode == 130
    assert "Traceback" not in message
    assert not (tmp_path / "out").exists()


def test_help_and_check_import_no_pymc():
    code = """
import sys
from urnbox.cli import main
assert main(["--help"]) == main(["check", "urn.csv"]) == 0
assert "numba" not in sys.modules
assert main(["fit", "--help"]) == 0
assert not {"pymc", "pytensor", "arviz"} & set(sys.modules)
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "--formula" in done.stdout
