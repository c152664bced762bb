"""A loaded fit does all that the live one does, and a folder holds one analysis."""

import shutil

import arviz as az
import numpy as np
import pandas as pd
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from small_studies import group_study, urn_study

import urnbox
from urnbox import UrnboxError, plots
from urnbox.inference.mcmc import sampling
from urnbox.inference.mcmc.blocked import tuning

STUDY = group_study(6, 10)
FORMULAS = ["gamma ~ group", "p0 ~ 1"]
QUICK = {"min_ess": 50, "max_iterations": 400}


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pair")
    settings = {"by": "group", "contrast": "controls - patients", "rope": {"gamma": 0.1}}
    settings["keep"] = urnbox.read(STUDY).covariates
    live = urnbox.analyze(STUDY, "weighting,weighting:unpooled,bayes", formula=FORMULAS, **settings, **QUICK)
    live.write(folder)
    assert "correlation" in live["weighting:hierarchical"].record.priors
    return live, urnbox.load(folder), folder


def main(analysis):
    return analysis["weighting:hierarchical"]


def recovered(analysis):
    options = {"formula": FORMULAS, "replicates": 1, "method": "bayes", "max_iterations": 20}
    return urnbox.recover(STUDY, "weighting", source=main(analysis), **options).estimates


OPERATIONS = {
    "tables": lambda a: pd.concat(a.tables()),
    "simulate": lambda a: pd.concat(urnbox.simulate(main(a)).tables()),
    "new people": lambda a: pd.concat(urnbox.simulate(main(a), n_participants=8).tables()),
    "unpooled": lambda a: urnbox.simulate(a["weighting:unpooled"]).data,
    "predict": lambda a: main(a).predict(2),
    "level": lambda a: main(a).summarise(0.5),
    "contrasts": lambda a: main(a).contrasts(),
    "likelihood": lambda a: main(a).with_log_likelihood()["log_likelihood"].to_dataset().to_dataframe(),
    "sensitivity": lambda a: urnbox.prior_sensitivity(a).table,
    "checks": lambda a: pd.concat(urnbox.predictive_check(a, draws=20).tables()),
    "compare": lambda a: urnbox.compare(a).table,
    "two_step": lambda a: pd.concat(urnbox.two_step(a, "gamma ~ group").tables()),
    "recover": recovered,
}


@pytest.mark.parametrize("name", OPERATIONS)
def test_an_operation_gives_the_live_fits_result(pair, name):
    live, loaded = map(OPERATIONS[name], pair[:2])
    assert len(live)
    pd.testing.assert_frame_equal(loaded, live, rtol=1e-9)


@pytest.mark.parametrize("name", ["population", "participants", "effects", "weighting_curves", "priors"])
def test_a_figure_is_the_live_fits(pair, name):
    def pixels(analysis):
        figure = getattr(plots, name)(main(analysis))
        return FigureCanvasAgg(figure).print_to_buffer()

    assert pixels(pair[0]) == pixels(pair[1])


@pytest.mark.filterwarnings("ignore:Estimated shape")
def test_the_limit_of_pareto_k_is_arvizs(pair):
    fit = main(pair[1])
    limit = az.loo(fit.with_log_likelihood()).good_k
    assert fit.score("loo").good_k == pytest.approx(limit) and limit < 0.7
    scores = fit.scores() | {"loo_k": np.full(len(fit.table), (limit + 0.7) / 2)}
    doubtful = urnbox.Fit(fit.record, fit.tree, fit.table, fit.stored_summary, scores=scores)
    assert f"{len(fit.table)} trials have Pareto k above {limit:.2g}" in doubtful.pointwise("loo").warning


def names(folder):
    return {path.relative_to(folder).as_posix() for path in folder.rglob("[!.]*") if path.is_file()}


def test_what_follows_from_a_folders_fits_joins_them(pair, tmp_path):
    folder = shutil.copytree(pair[2], tmp_path / "out")
    before = names(folder)
    urnbox.compare(folder, out=folder)
    urnbox.compare(folder).write(folder)
    pair[0].comparison.write(folder)
    urnbox.predictive_check(pair[0], draws=20, out=folder)
    urnbox.simulate(main(pair[1]), out=folder)
    assert names(folder) >= before | {"simulated.csv", "truth.csv"}
    with pytest.raises(UrnboxError, match="not of the same fits"):
        urnbox.compare(sorted(folder.glob("fits/*"))[:2], out=folder)
    other = urnbox.fit(STUDY, "base_rate_neglect")
    with pytest.raises(UrnboxError, match="not of the same fits"):
        urnbox.compare(folder, other, out=folder)
    assert names(folder) >= before


def test_a_reused_folder_loads_as_the_last_analysis(pair, tmp_path):
    folder = shutil.copytree(pair[2], tmp_path / "out")
    main(pair[0]).save(folder / "mine.nc")
    urnbox.fit(urn_study(), "base_rate_neglect", out=folder)
    assert [fit.name for fit in urnbox.load(folder)] == ["base_rate_neglect"]
    assert "effects.csv" not in names(folder) and "mine.nc" in names(folder)
    assert len(list(folder.glob("fits/*"))) == 1


@pytest.mark.slow
@pytest.mark.ci
def test_restarts_of_chains_are_recorded(monkeypatch, tmp_path):
    monkeypatch.setattr(sampling, "shortfall", lambda *_: 10)
    monkeypatch.setattr(tuning, "lie_apart", lambda _: True)
    monkeypatch.setattr(tuning, "log_masses", lambda *_: np.array([0.0, 0, 0, -9]))
    monkeypatch.setattr(sampling.Diagnostics, "met", lambda *_: np.array([False]))
    fit = urnbox.fit(urn_study(), "weighting", max_iterations=8000).fit
    assert fit.record.restarts > 0 and fit.record.dropped_iterations > 0
    assert "was restarted" in str(fit) and "were dropped" in str(fit)
    fit.save(tmp_path / "fit.nc")
    saved = urnbox.load(tmp_path / "fit.nc").record
    assert (saved.restarts, saved.dropped_iterations) == (fit.record.restarts, fit.record.dropped_iterations)
