"""Check that each hand-written baseline has urnbox's likelihood, before anything is timed."""

from pathlib import Path
from typing import Any

import numpy as np
import pytensor.tensor as pt
from baselines import box, noisy_planner, reports
from sampler_run import MODELS
from studies import box_study, planner_study, reports_study

import urnbox
from urnbox.inference.kernels.likelihood import log_likelihood

_PEOPLE = 5


def _check_kernel(model: urnbox.Model, theta: np.ndarray, kernel: Any, *tables: Any) -> float:
    def ours(theta: np.ndarray) -> float:
        unconstrained = [p.link.unconstrain(row) for p, row in zip(model.rule.free, theta, strict=True)]
        return float(log_likelihood(model, np.array([unconstrained])).sum())

    total, gradient = kernel(theta, *tables)
    np.testing.assert_allclose(total, ours(theta), rtol=1e-9)
    for step in 1e-7 * np.eye(len(theta))[..., None] * theta:
        np.testing.assert_allclose(
            ours(theta + step) - ours(theta - step), 2 * (gradient * step).sum(), rtol=1e-4
        )
    return ours(theta)


def check(folder: Path) -> None:
    rng = np.random.default_rng(0)
    path = box_study(_PEOPLE, folder)
    data, theta = box.read(path), rng.uniform([[0.005], [0.1], [3]], [[0.05], [1], [30]], (3, _PEOPLE))
    tables = data["red"], data["next_red"], box.HAZARDS, data["who"], data["state"], data["counts"]
    ours = _check_kernel(urnbox.build(path, **MODELS["box"]), theta, box.box_kernel, *tables)
    np.testing.assert_allclose(box.unrolled(*map(pt.constant, theta), data).eval(mode="FAST_COMPILE"), ours)

    path = planner_study(_PEOPLE, folder)
    data, theta = noisy_planner.read(path), rng.uniform([[-0.05], [3]], [[0.02], [30]], (2, _PEOPLE))
    model = urnbox.build(path, **MODELS["noisy_planner"])
    _check_kernel(model, theta, noisy_planner.planner_kernel, data["wrong"], data["counts"])

    path = reports_study(_PEOPLE, folder)
    model, values = (
        urnbox.build(path, **MODELS["reports"]),
        rng.normal(0, 0.5, (len(reports.PRIORS), _PEOPLE)),
    )
    linked = {p.link_name: pt.constant(own) for p, own in zip(model.rule.free, values, strict=True)}
    theirs = reports.log_probabilities(reports.read(path), linked).sum().eval(mode="FAST_COMPILE")
    np.testing.assert_allclose(log_likelihood(model, values[None]).sum(), theirs, rtol=1e-9)
