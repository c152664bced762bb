import subprocess
import sys

import pandas as pd
import pytest
import xarray as xr
from small_studies import urn_study

import urnbox
from urnbox import UrnboxError
from urnbox.models.rules import RULES

OWN = """
import urnbox

@urnbox.rule(slope=urnbox.Parameter())
def own(slope, log_odds):
    return slope * log_odds
"""
LATER = """
import sys, urnbox.api

unpickled = []
sys.addaudithook(lambda event, _: event == "pickle.find_class" and unpickled.append(event))
saved = urnbox.load("out")
assert not unpickled
saved.summary.to_json("summary.json")
urnbox.compare("out").table.to_json("comparison.json")
saved["weighting:hierarchical"].predict(2).to_json("predicted.json")
"""
IDS = {"p0": "007", "p1": "7", "p2": "NA", "p3": "=Åse/ø, 患者"}


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("saved")
    (folder / "own.py").write_text(OWN)
    table = urn_study().replace({"participant": IDS}).assign(condition="a/b: c")
    table["dose (mg/day)"], table["row"] = [1.5, None] * 40, ["é", None] * 40
    options = {"prior": "slope=Normal(1, 2)", "fix": "p0=0.4", "min_ess": 50, "seed": 2**70}
    options["keep"] = ["dose (mg/day)", "row"]
    return folder, urnbox.analyze(
        table, "bayes,weighting,own:pooled", model_file=folder / "own.py", out=folder / "out", **options
    )


@pytest.mark.slow
@pytest.mark.ci
def test_a_new_process_summarises_predicts_and_compares(saved):
    folder, analysis = saved
    subprocess.run([sys.executable, "-c", LATER], cwd=folder, check=True)
    for name, table in (("summary", analysis.summary), ("comparison", analysis.comparison.table)):
        assert sorted(pd.read_json(folder / f"{name}.json")["model"]) == sorted(table["model"])
        column = "mean" if name == "summary" else "elpd"
        assert pd.read_json(folder / f"{name}.json")[column].sum() == pytest.approx(table[column].sum())
    assert (folder / "predicted.json").read_text() == analysis["weighting:hierarchical"].predict(2).to_json()


def test_ids_columns_and_settings_survive(saved):
    folder, analysis = saved
    before, after = (result["weighting:hierarchical"] for result in (analysis, urnbox.load(folder / "out")))
    pd.testing.assert_frame_equal(after.table, before.table)
    assert after.tree["posterior"]["participant"].to_numpy().tolist() == list(IDS.values())
    assert (after.record.seed, after.record.fix, after.model.priors) == (
        2**70,
        {"p0": 0.4},
        before.model.priors,
    )
    assert "pymc" in after.record.versions


def test_an_own_model_needs_its_rule_only_to_predict(saved):
    folder, analysis = saved
    bare = urnbox.load(folder / "out")["own:pooled"]
    assert bare.score("lopo").elpd == analysis["own:pooled"].score("lopo").elpd
    pd.testing.assert_frame_equal(bare.summarise(0.5), analysis["own:pooled"].summarise(0.5))
    with pytest.raises(UrnboxError, match="holds no code"):
        bare.predict()
    whole = urnbox.load(folder / "out", model=folder / "own.py")["own:pooled"]
    pd.testing.assert_frame_equal(whole.predict(2), analysis["own:pooled"].predict(2))
    assert whole.model.priors == {"slope": "Normal(1, 2)"}


@pytest.mark.parametrize(
    "other",
    [
        OWN.replace("slope", "weight"),
        OWN.replace("slope=", "bias=urnbox.Parameter(), slope=").replace("(slope", "(bias, slope"),
    ],
    ids=["renamed", "added"],
)
def test_a_rule_with_other_parameters_than_were_fitted_is_refused(saved, tmp_path, other):
    (tmp_path / "own.py").write_text(other)
    with pytest.raises(UrnboxError, match="not the one that was fitted"):
        urnbox.load(saved[0] / "out", model=tmp_path / "own.py")["own:pooled"].predict()


def test_what_is_no_fit_is_refused(saved, tmp_path):
    good = next((saved[0] / "out" / "fits").iterdir())
    (tmp_path / "cut.nc").write_bytes(good.read_bytes()[:2000])
    tree = xr.load_datatree(good)
    tree.drop_nodes("scores").to_netcdf(tmp_path / "partial.nc")
    tree.attrs["urnbox_format"] = 99
    tree.to_netcdf(tmp_path / "newer.nc")
    (tmp_path / "empty").mkdir()
    cases = {"cut.nc": "damaged", "partial.nc": "damaged", "newer.nc": "newer urnbox"}
    for name, message in (cases | {"none.nc": "does not exist", "empty": "holds no fits"}).items():
        with pytest.raises(UrnboxError, match=message):
            urnbox.load(tmp_path / name)


def test_paths_may_start_at_home(tmp_path, monkeypatch):
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(tmp_path))
    urnbox.fit(urn_study(), "bayes").fit.save("~/fits/one.nc")
    assert (tmp_path / "fits" / "one.nc").is_file()
    assert urnbox.load("~/fits").fit.name == "bayes"


def test_a_changed_built_in_rule_counts_as_ones_own(tmp_path):
    changed = RULES["weighting"].changing("gamma", fixed=0.5)
    fit = urnbox.fit(urn_study(), urnbox.Spec(changed, "pooled")).fit
    fit.save(tmp_path / "fit.nc")
    assert not urnbox.load(tmp_path / "fit.nc").has_model
    pd.testing.assert_frame_equal(urnbox.load(tmp_path / "fit.nc", changed).predict(2), fit.predict(2))
