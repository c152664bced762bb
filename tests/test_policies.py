"""The enumerated policies cover every (α, β), and give the induction's losses exactly."""

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import nnls

import urnbox
from urnbox.frequentist.fits import mle
from urnbox.models.rules import policies as module
from urnbox.models.rules.observer import loss_table
from urnbox.models.rules.policies import policies
from urnbox.models.tasks.stopping import state_index

TRIAL = {"participant": "a", "sequence": "RRB", "draws": 2, "choice": "R"}
PAYOFFS = {"reward_correct": 250, "reward_error": -100, "cost_per_draw": 10}


def task_of(*settings):
    return urnbox.build(pd.DataFrame([TRIAL | s for s in settings]), "softmax", joint=True).task


@pytest.mark.parametrize(
    "settings",
    [
        [{"n_boxes": 12, "limited": 0}],
        [{"n_boxes": 12, "limited": 1}],
        [{"n_boxes": 12, "limited": 0}, {"n_boxes": 9, "limited": 1}],
        [{"n_boxes": 25, **PAYOFFS}],
        [{"ratio": 0.85, "max_draws": 10}],
    ],
)
@pytest.mark.slow
@pytest.mark.ci
def test_each_region_gives_the_losses_of_the_induction(settings):
    task, rng = task_of(*settings), np.random.default_rng(0)
    regions, coefficients = policies(task)
    each = [task_of(setting) for setting in settings]
    for region, own in zip(regions, coefficients, strict=True):
        inside = rng.dirichlet(np.ones(len(region))) @ region
        inside /= inside[0]
        for setting, alone in zip(task.setting, each, strict=True):
            losses = loss_table(alone, inside[1], inside[2])
            linear = own[setting, state_index(losses["opened"], losses["red"])]
            np.testing.assert_allclose(linear @ inside, losses["loss_open"].fillna(0), rtol=1e-10, atol=1e-11)
    for alpha, beta in np.exp(rng.normal([-5, -1], [3, 1.5], (25, 2))):
        assert min(nnls(region.T, np.array([1, alpha, beta]))[1] for region in regions) < 1e-12


def test_regions_tile_the_quadrant_without_overlap():
    area = 0.0
    for region in policies(task_of({"n_boxes": 12, "limited": 1}))[0]:
        _, x, y = (region / region.sum(axis=1, keepdims=True)).T
        area += abs(x @ np.roll(y, 1) - y @ np.roll(x, 1)) / 2
    assert area == pytest.approx(0.5, abs=1e-12)


def test_too_many_policies_fall_back_on_a_search_that_is_not_called_global(monkeypatch):
    data = urnbox.example("box").head(27)
    exact = mle(data, "softmax").table
    monkeypatch.setattr(module, "MOST_ENTRIES", 500)
    general = mle(data, "softmax")
    assert exact["global_maximum"].all() and not general.table["global_maximum"].any()
    assert any("not certain to be global" in note for note in general.notes)
    np.testing.assert_allclose(general.table["loglik"], exact["loglik"], atol=1e-4)
