"""What each move and each piece of tuning is worth: the time to convergence without it."""

import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import pandas as pd
from studies import clinical_study, real_beads, real_boxes, real_reports

import urnbox
from urnbox.inference.mcmc.blocked import dynamics, nodes, proposals, sampler, state, tuning
from urnbox.inference.mcmc.blocked.proposals import fit_quadratics
from urnbox.inference.mcmc.sampling import sample

_SEEDS = 1, 2, 3
_PATIENCE = 3  # A variant may take this many times the iterations that the whole sampler needs.


def _with_plan(change: Callable[[state.Plan], state.Plan]) -> AbstractContextManager[Any]:
    return patch.object(sampler, "Plan", lambda *fields: change(state.Plan(*fields)))


def _without_moves(unwanted: Callable[[np.ndarray], np.ndarray]) -> AbstractContextManager[Any]:
    return _with_plan(
        lambda plan: plan._replace(
            participant_moves=plan.participant_moves[~unwanted(plan.participant_moves)]
        )
    )


def _with_dynamics(change: Callable[[state.Dynamics], dict[str, Any]]) -> AbstractContextManager[Any]:
    def fit(*arguments: Any) -> state.Dynamics:
        found = dynamics.fit_dynamics(*arguments)
        return found._replace(**change(found))

    return patch.object(tuning, "fit_dynamics", fit)


def _with_sds_as_logs() -> AbstractContextManager[Any]:
    def first(sds: np.ndarray, *rest: Any) -> state.Dynamics:
        return dynamics.first_dynamics(sds[:0], *rest)

    return patch.object(tuning, "first_dynamics", first)


def _not_stiff(*draws: np.ndarray, stiff: bool) -> np.ndarray:
    return fit_quadratics(*draws, stiff=False)


def _unbent(draws: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    shift, scale = draws.mean(axis=0), 100 * draws.std(axis=0) + 1e-9
    return np.array([shift, scale]), np.arcsinh((draws - shift) / scale)


type Variants = dict[str, Callable[[], AbstractContextManager[Any]]]
_OF_ALL: Variants = {
    "whole": nullcontext,
    "no JUMP": lambda: _without_moves(lambda kind: kind == state.JUMP),
    "no SWAP": lambda: _without_moves(lambda kind: kind == state.SWAP),
    "no WALK": lambda: _without_moves(lambda kind: kind == state.WALK),
    "no quadratics": lambda: _with_plan(lambda plan: plan._replace(quadratic=0 * plan.quadratic)),
    "no population guide": lambda: _with_plan(lambda plan: plan._replace(quadratic=plan.quadratic[[0, 0]])),
    "no turns for the slowest": lambda: patch.object(tuning, "_WORK_FOR_SLOWEST", 0),
}
_OF_DECLARED: Variants = {"no declared moves": lambda: _without_moves(lambda kind: kind >= state.DECLARED)}
_OF_NODES: Variants = {"no straightening": lambda: patch.object(proposals, "straighten", _unbent)}
_OF_TRAJECTORIES: Variants = {
    "no stiffening": lambda: patch.object(proposals, "fit_quadratics", _not_stiff),
    "z held still": lambda: _with_dynamics(lambda _: {"pace": 0.0}),
    "nobody stays put": lambda: _with_dynamics(lambda _: {"steep": np.inf}),
    "no widening": lambda: patch.object(dynamics, "_widened", lambda metric, _: metric),
    "one duration": lambda: _with_dynamics(lambda _: {"duration": 3.0}),
    "sds as logs": _with_sds_as_logs,
}


def _variants(model: urnbox.Model) -> Variants:
    of_population = _OF_NODES if nodes.move_over_nodes in sampler.usual_moves(model) else _OF_TRAJECTORIES
    return _OF_ALL | (_OF_DECLARED if model.rule.moves else {}) | of_population


def _models(folder: Path, data: Path) -> dict[str, urnbox.Model]:
    beads, both = real_beads(folder, data), "~ group + score"
    return {
        "urns, weighting": urnbox.build(data / "urn_boos2016.csv", "weighting", condition="PcLc"),
        "beads, net_cost": urnbox.build(beads, "net_cost", formula=both),
        "beads, collapsing": urnbox.build(beads, "collapsing", formula=both),
        "25 boxes, rising_cost": urnbox.build(real_boxes(30, folder, data), "rising_cost"),
        "reports": urnbox.build(real_reports(30, folder, data), "weighted_bayes", formula="~ group"),
        "simulated, two sessions": urnbox.build(
            clinical_study(20, folder), "net_cost", formula="~ group + score + session", joint=True
        ),
    }


def ablate(model: urnbox.Model) -> Iterator[dict[str, object]]:
    """Give the geometric mean over seeds of the processor time, also as a multiple of the whole sampler's.

    The variants take turns, so that a change in the machine's speed touches all alike.
    """
    runs, budget = [], None
    for seed in _SEEDS:
        for variant, change in _variants(model).items():
            with change():
                sample(model, np.random.default_rng(0), max_iterations=20)  # Compile.
                start = time.process_time()
                found = sample(model, np.random.default_rng(seed), max_iterations=budget)
            budget = budget or _PATIENCE * found.iterations
            runs.append((variant, np.log(time.process_time() - start), not found.converged))
    by_variant = pd.DataFrame(runs, columns=["variant", "log", "failed"]).groupby("variant", sort=False)
    seconds = np.exp(by_variant["log"].mean())
    for variant, failed in by_variant["failed"].sum().items():
        ratio = seconds[variant] / seconds["whole"]
        yield {"variant": variant, "seconds": seconds[variant], "ratio": ratio, "not_converged": failed}


def measure(folder: Path, data: Path) -> Iterator[dict[str, object]]:
    for study, model in _models(folder, data).items():
        yield from ({"study": study} | row for row in ablate(model))
