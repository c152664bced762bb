"""Fits saved by released versions keep opening. The files are of simulated data; never write them again."""

from pathlib import Path

import numpy as np
import pytest

import urnbox
from urnbox.inference.posterior.quantities import flat
from urnbox.inference.scoring.trial_scores import trial_scores
from urnbox.results.storage import FORMAT_VERSION

DATA = Path(__file__).with_name("data")


def test_the_current_format_has_a_file():
    assert list(DATA.glob(f"format_{FORMAT_VERSION}_*.nc"))


@pytest.mark.parametrize("path", sorted(DATA.glob("format_*.nc")), ids=lambda path: path.stem)
def test_an_old_fit_opens_whole(path):
    fit = urnbox.load(path)
    wide, narrow = fit.summarise(0.9), fit.summarise(0.5)
    assert (narrow["lower"] > wide["lower"]).all()
    assert fit.name in str(fit)
    assert len(fit.predict(2)) == 2 * len(fit.model.task.as_input(fit.table))
    assert urnbox.compare(fit, fit).table.query("criterion == 'lopo'")["elpd_diff"].tolist() == [0, 0]
    # The model rebuilt today gives the stored draws the scores that they had then.
    np.testing.assert_allclose(
        trial_scores(fit.model, flat(fit.posterior.random_effects))["waic"], fit.scores()["waic"]
    )
    if fit.record.formulas:
        stored = wide.query("parameter.str.startswith('effect_')")
        at_their_level = fit.summarise(fit.record.level if "_1_" in path.stem else 0.95).loc[stored.index]
        np.testing.assert_allclose(fit.effects[["mean", "lower"]], at_their_level[["mean", "lower"]])
        if "_3_" in path.stem:
            assert fit.record.formulas == ["cost ~ group", "eta ~ group"]
        else:
            assert fit.record.formulas in (["alpha ~ group + condition"], ["alpha ~ group"])
        assert bool(fit.model.formulas["eta"].columns) == ("_3_" in path.stem)
    assert any(name.startswith("atypical_") for name in fit.model.priors) == ("_3_" in path.stem)
    assert all(str(note) for note in fit.record.notes)


def test_an_old_fit_of_reports_still_says_50_where_the_odds_are_even():
    """Its priors are 0.3, 0.7 and 0.5, and one bead of 70:30 cancels the first two."""
    replays = urnbox.load(DATA / "format_2_reports.nc").predict(100).query("prior == 0.3")
    assert replays.query("draws == 1")["report"].eq(0.5).mean() > 0.4
    assert replays.query("draws == 0")["report"].eq(0.3).mean() < 0.2


def test_an_old_fit_of_reports_gives_the_replay_that_its_release_gave():
    released = [54, 0, 12, 70, 80, 50, 73, 41, 50, 69, 50, 12, 45, 50, 41, 50, 49, 12]
    released += [90, 50, 66, 80, 80, 86, 50, 50, 20, 50, 82, 50, 75, 29, 50, 60, 83, 83]
    replay = urnbox.load(DATA / "format_2_reports.nc").predict(2, seed=1)["report"][: len(released)]
    assert (100 * replay).round().tolist() == released


def test_an_old_fits_own_columns_take_no_new_meaning():
    fit = urnbox.load(DATA / "format_2_covariates.nc")
    assert fit.table["n_shown"].eq(3).all()
    assert (fit.model.stimuli.first == 1).all()
    assert "confidence" not in urnbox.Analysis([fit]).measures


def test_an_old_fit_at_a_bound_keeps_every_number():
    fit = urnbox.load(DATA / "format_1_bound.nc")
    assert fit.effects["at_bound"].any()
    for table in (fit.summary, fit.effects, fit.contrasts()):
        assert table[["lower", "upper"]].notna().all(axis=None)
