"""Studies that recorded the draws but not the colour chosen."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import slow_models
from pandas.testing import assert_frame_equal
from scipy.optimize import minimize_scalar

import urnbox
from urnbox.inference.kernels.likelihood import log_likelihood
from urnbox.inference.mle.bootstrap import parametric_replicates
from urnbox.inference.mle.estimates import information_criteria, maximise
from urnbox.inference.posterior.quantities import flat
from urnbox.models.errors import UrnboxError
from urnbox.models.trials import CONTINUE, DECIDED

PATH = Path(__file__).with_name("data") / "cases" / "draws_only.csv"
TABLE = pd.read_csv(PATH).drop(columns="choice")


def slow(model, **values):
    return [slow_models.log_likelihood("softmax", values, row) for row in model.table.to_dict("records")]


def test_everyone_decided():
    study = urnbox.read(PATH)
    assert study.table["choice"].tolist() == ["?"] * 4
    assert study.left_out.empty
    for same in (TABLE, study.table):
        assert_frame_equal(urnbox.read(same).table, study.table)
    assert urnbox.read(TABLE.rename(columns={"draws": "DtD1"})).table["choice"].tolist() == ["?"] * 4
    measures = urnbox.measures(TABLE.assign(truth="R"))
    assert measures["draws_to_decision"].tolist() == [6, 5, 1, 2]
    assert measures["at_most_two_draws"].tolist() == [0, 0, 1, 1]
    assert measures[["accuracy", "p_correct"]].isna().all(axis=None)


def test_only_stop_after_says_that_the_task_stopped_her():
    task = urnbox.build(TABLE.assign(limited=1, stop_after=[6, 6, None, None]), "random").task
    assert task.outcome().last.tolist() == [CONTINUE, DECIDED, DECIDED, DECIDED]
    assert task.colour_unknown.all()


@pytest.mark.parametrize(("name", "values"), [("picked", list("RBRR")), ("Response", [1, 2, 1, 1])])
def test_choices_under_another_name_are_not_thrown_away(name, values):
    with pytest.raises(UrnboxError, match=f"--column choice={name}"):
        urnbox.read(TABLE.assign(**{name: values}))


def test_the_graph_tells_an_unknown_colour_from_no_answer():
    model = urnbox.build(TABLE.assign(choice=["?", "", "?", "R"]), "softmax:pooled")
    graph, point = model.graph, {"log_alpha": np.log(0.02), "log_eta": np.log(5.0)}
    assert graph["observed_outcome"].get_value().tolist() == [23, 19, 3, 5]
    (found,) = graph.compile_logp(graph["outcome"], sum=False, mode="FAST_COMPILE")(point)
    np.testing.assert_allclose(found, slow(model, alpha=0.02, eta=5), rtol=1e-9)


def test_maximum_likelihood_and_its_bootstrap():
    model = urnbox.build(TABLE, "softmax:pooled", fix={"alpha": 0.01})
    best = minimize_scalar(lambda eta: -sum(slow(model, alpha=0.01, eta=eta)), bounds=(0, 200))
    fit = maximise(model)
    assert not fit.search.certified
    assert fit.maxima.loglik[0] == pytest.approx(-best.fun, abs=1e-6)
    np.testing.assert_allclose(information_criteria(model)[0], slow(model, alpha=0.01, eta=best.x), atol=1e-3)
    rng = np.random.default_rng(0)
    ((trials, _),) = parametric_replicates(fit.search, fit.units[0], fit.maxima.at[0], 20, rng)
    assert set(trials.outcome.last) == {DECIDED}


def test_the_posterior_is_the_exact_one_and_survives_saving(tmp_path):
    table = TABLE.assign(group=pd.Categorical(TABLE["group"], ["patient", "control"], ordered=True))
    (fit,) = urnbox.fit(table, "softmax:pooled", fix={"alpha": 0.01}, prior={"log_eta": "Normal(2, 1)"})
    grid = np.linspace(-3, 7, 201)
    weight = np.exp(log_likelihood(fit.model, grid[:, None, None]).sum(axis=1) - (grid - 2) ** 2 / 2)
    assert flat(fit.posterior.random_effects).mean() == pytest.approx(
        np.average(grid, weights=weight), abs=0.1
    )
    fit.save(tmp_path / "fit.nc")
    loaded = urnbox.load(tmp_path / "fit.nc")
    assert_frame_equal(loaded.table, fit.table)
    assert set(loaded.predict(3)["choice"]) == set(urnbox.simulate(loaded).data["choice"]) == {"?"}
    measures = urnbox.predictive_check(loaded, by="group", draws=20).measures
    assert set(measures["measure"]) == {"draws_to_decision", "at_most_two_draws"}
    assert measures.query("measure == 'draws_to_decision'")["observed"].tolist() == [5.5, 1.5]
