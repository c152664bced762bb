"""Results are written whole or not at all, and never over a user's work."""

import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from urnbox.models.errors import UrnboxError
from urnbox.output.folders import check_folder, output_folder, safe_name, write_atomically, write_table


def publish(folder, files, *addition):
    with output_folder(folder, *addition) as staging:
        for name, text in files.items():
            (staging / name).parent.mkdir(exist_ok=True)
            (staging / name).write_text(text)


def contents(folder):
    return {path.relative_to(folder).as_posix(): path.read_text() for path in folder.rglob("*.*[vc]")}


def test_formulas_stay_text_and_numbers_stay_numbers(tmp_path):
    frame = pd.DataFrame({"@id": ["=1+1", "007", "-3", None], "x": [-1.5, -np.inf, np.inf, np.nan]}, [0] * 4)
    write_table(frame, tmp_path / "table.csv")
    assert (tmp_path / "table.csv").read_text() == "'@id,x\n'=1+1,-1.5\n007,-inf\n-3,inf\n,\n"
    assert frame.iloc[0, 0] == "=1+1"


def test_names_are_readable():
    assert safe_name("weighting:hierarchical") == "weighting-hierarchical"
    assert safe_name("softmax+lapse:pooled") == "softmax+lapse-pooled"
    assert safe_name("../Zoë").startswith("Zoe--")
    assert safe_name("nul") != "nul"


@settings(derandomize=True)
@given(st.sets(st.text("aA:-/._ é", max_size=4) | st.text(), max_size=30))
def test_names_are_portable_and_distinct(texts):
    names = {safe_name(text).lower() for text in texts}
    assert len(names) == len(texts)
    assert all(re.fullmatch(r"[a-z0-9_][a-z0-9_+-]{0,63}", name) for name in names)


def test_a_result_takes_the_place_of_the_last(tmp_path):
    (tmp_path / "mine.csv").write_text("mine")
    publish(tmp_path, {"simulated.csv": "0"})
    publish(tmp_path, {"summary.csv": "1", "effects.csv": "1", "fits/a.nc": "1"})
    publish(tmp_path, {"summary.csv": "2", "fits/b.nc": "2"})
    kept = {"mine.csv": "mine", "simulated.csv": "0"}
    assert contents(tmp_path) == kept | {"summary.csv": "2", "fits/b.nc": "2"}
    publish(tmp_path, {"mle.csv": "3"})
    assert contents(tmp_path) == kept | {"mle.csv": "3"}
    assert not (tmp_path / "fits").exists()


def test_an_edited_file_of_the_last_result_stops_the_next(tmp_path):
    publish(tmp_path, {"summary.csv": "1", "effects.csv": "1"})
    (tmp_path / "effects.csv").write_text("edited")
    with pytest.raises(UrnboxError, match=r"holds effects\.csv"):
        check_folder(tmp_path, ["summary.csv"])
    with pytest.raises(UrnboxError, match="kept in"):
        publish(tmp_path, {"summary.csv": "2"})
    assert contents(tmp_path).items() >= {"summary.csv": "1", "effects.csv": "edited"}.items()


def test_an_addition_takes_the_place_of_its_own_kind_only(tmp_path):
    publish(tmp_path, {"summary.csv": "1"})
    publish(tmp_path, {"a.csv": "2", "b.csv": "2"}, "recovery", True)
    publish(tmp_path, {"c.csv": "3"}, "check", True)
    publish(tmp_path, {"a.csv": "4"}, "recovery", True)
    assert contents(tmp_path) == {"summary.csv": "1", "a.csv": "4", "c.csv": "3"}
    publish(tmp_path, {"summary.csv": "5"})
    assert contents(tmp_path) == {"summary.csv": "5"}


def test_nothing_outside_the_folder_is_removed(tmp_path):
    publish(tmp_path / "out", {"a.csv": "1"})
    (tmp_path / "out" / "a.csv").rename(tmp_path / "a.csv")
    manifest = tmp_path / "out" / ".urnbox.json"
    manifest.write_text(manifest.read_text().replace("a.csv", "../a.csv"))
    publish(tmp_path / "out", {"b.csv": "2"})
    assert contents(tmp_path) == {"a.csv": "1", "out/b.csv": "2"}


def test_what_a_killed_run_left_is_cleared_and_a_living_runs_is_not(tmp_path):
    (tmp_path / ".urnbox-killed" / "new").mkdir(parents=True)
    with output_folder(tmp_path) as living:
        (living / "a.csv").write_text("slow")
        publish(tmp_path, {"a.csv": "quick"})
    assert contents(tmp_path) == {"a.csv": "slow"}
    assert not list(tmp_path.glob(".urnbox-*"))


@pytest.mark.parametrize("ours_once", [False, True])
def test_a_users_file_is_kept_and_so_are_the_results(tmp_path, ours_once):
    if ours_once:
        publish(tmp_path, {"summary.csv": "old"})
    (tmp_path / "summary.csv").write_text("mine")
    if not ours_once:
        check_folder(tmp_path, ["mle.csv", "fits/*.nc"])
    with pytest.raises(UrnboxError, match=r"holds summary\.csv"):
        check_folder(tmp_path, ["*.csv"])
    with pytest.raises(UrnboxError, match="kept in") as refusal:
        publish(tmp_path, {"summary.csv": "new", "mle.csv": "new"})
    (kept,) = tmp_path.glob("unsaved-*")
    assert str(kept) in str(refusal.value)
    assert contents(kept) == {"summary.csv": "new", "mle.csv": "new"}
    shutil.rmtree(kept)
    assert contents(tmp_path) == {"summary.csv": "mine"}


def test_a_file_in_place_of_a_folder(tmp_path):
    (tmp_path / "fits").write_text("mine")
    with pytest.raises(UrnboxError, match="not a folder"):
        check_folder(tmp_path / "fits" / "deeper")
    with pytest.raises(UrnboxError, match="holds fits"):
        check_folder(tmp_path, ["fits/a.nc"])


def test_an_interrupt_leaves_nothing(tmp_path):
    with pytest.raises(KeyboardInterrupt), output_folder(tmp_path / "a" / "b") as staging:
        (staging / "summary.csv").write_text("half")
        raise KeyboardInterrupt
    assert not list(tmp_path.iterdir())


def test_an_interrupt_between_moves_restores_the_old_results(tmp_path, monkeypatch):
    publish(tmp_path, {"a.csv": "old", "b.csv": "old"})
    move = shutil.move

    def interrupted(source, destination):
        if source.parts[-2:] == ("new", "b.csv"):
            raise KeyboardInterrupt
        move(source, destination)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(shutil, "move", interrupted)
        publish(tmp_path, {"a.csv": "new", "b.csv": "new"})
    assert contents(tmp_path) == {"a.csv": "old", "b.csv": "old"}
    check_folder(tmp_path, ["a.csv", "b.csv"])


def test_a_folder_is_tested_by_writing_in_it(tmp_path, monkeypatch):
    def refuse(*_):
        raise PermissionError(13, "Access is denied")

    monkeypatch.setattr(Path, "touch", refuse)
    with pytest.raises(UrnboxError, match=r"may not write.*Access is denied"):
        check_folder(tmp_path / "results")


def test_results_are_staged_in_a_folder_as_open_as_any_other(tmp_path):
    (tmp_path / "plain").mkdir()
    with output_folder(tmp_path / "results") as folder:
        assert folder.parent.stat().st_mode == (tmp_path / "plain").stat().st_mode
    write_atomically(tmp_path / "plain" / "fit.nc", b"whole")
    assert [file.read_bytes() for file in (tmp_path / "plain").iterdir()] == [b"whole"]
