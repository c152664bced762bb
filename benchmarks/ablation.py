"""What each move and each piece of tuning is worth: the time to convergence without it."""

import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
from studies import clinical_study, real_beads, real_boxes, real_reports

import urnbox
from urnbox.inference.mcmc.blocked import dynamics, nodes, proposals, sampler, state, tuning
from urnbox.inference.mcmc.blocked.proposals import fit_quadratics
from urnbox.inference.mcmc.sampling import sample

_SEEDS = 1, 2, 3
_PATIENCE = 4  # A variant may take this many times the iterations that the whole sampler needs.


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


def _with_fixed_turns() -> AbstractContextManager[Any]:
    return patch.object(tuning, "_turns_for_all", lambda own, _: tuning._least_turns(own))


def _not_stiff(*draws: np.ndarray, stiff: bool) -> np.ndarray:
    return fit_quadratics(*draws, stiff=False)


def _unbent(draws: np.ndarray) -> np.ndarray:
    return np.array([draws.mean(axis=0), 100 * draws.std(axis=0) + 1e-9])


VARIANTS: dict[str, Callable[[], AbstractContextManager[Any]]] = {
    "whole": nullcontext,
    "no JUMP": lambda: _without_moves(lambda kind: kind == state.JUMP),
    "no SWAP": lambda: _without_moves(lambda kind: kind == state.SWAP),
    "no WALK": lambda: _without_moves(lambda kind: kind == state.WALK),
    "no declared moves": lambda: _without_moves(lambda kind: kind >= state.DECLARED),
    "no turns for the slowest": lambda: patch.object(tuning, "_WORK_FOR_SLOWEST", 0),
    "fixed turns for all": _with_fixed_turns,
    "nodes, not trajectories": lambda: patch.object(
        sampler, "_population_move", lambda _: nodes.move_over_nodes
    ),
    "no quadratics": lambda: _with_plan(lambda plan: plan._replace(quadratic=0 * plan.quadratic)),
    "no stiffening": lambda: patch.object(proposals, "fit_quadratics", _not_stiff),
    "z held still": lambda: _with_dynamics(lambda _: {"pace": 0.0}),
    "nobody stays put": lambda: _with_dynamics(lambda _: {"steep": np.inf}),
    "no widening": lambda: patch.object(dynamics, "_widened", lambda metric, _: metric),
    "one duration": lambda: _with_dynamics(lambda _: {"duration": 3.0}),
    "sds as logs": _with_sds_as_logs,
    "no straightening": lambda: patch.object(proposals, "fit_straightening", _unbent),
}


def _models(folder: Path, data: Path) -> dict[str, urnbox.Model]:
    beads, both = real_beads(folder, data), "~ group + score"
    return {
        "urns, weighting": urnbox.build(data / "urn_boos2016.csv", "weighting", condition="PcLu"),
        "beads, net_cost": urnbox.build(beads, "net_cost", formula=both),
        "beads, softmax": urnbox.build(beads, "softmax", formula=both),
        "25 boxes, collapsing": urnbox.build(real_boxes(30, folder, data), "collapsing"),
        "reports": urnbox.build(real_reports(30, folder, data), "weighted_bayes", formula="~ group"),
        "simulated, two sessions": urnbox.build(
            clinical_study(40, folder), "net_cost", formula="~ group + score + session", joint=True
        ),
    }


def measure(folder: Path, data: Path) -> Iterator[dict[str, object]]:
    """Give the median processor time over seeds, as a multiple of the whole sampler's."""
    for study, model in _models(folder, data).items():
        sample(model, np.random.default_rng(0), max_iterations=400)  # Compile.
        budget, whole = None, np.nan
        for variant, change in VARIANTS.items():
            seconds, posteriors = [], []
            for seed in _SEEDS:
                with change():
                    start = time.process_time()
                    posteriors.append(sample(model, np.random.default_rng(seed), max_iterations=budget))
                    seconds.append(time.process_time() - start)
            if budget is None:
                budget, whole = _PATIENCE * max(p.iterations for p in posteriors), np.median(seconds)
            yield {
                "study": study,
                "variant": variant,
                "seconds": np.median(seconds),
                "ratio": np.median(seconds) / whole,
                "not_converged": sum(not p.converged for p in posteriors),
            }
