"""What each further design or rule costs, beside the plain study that is most like it. All are simulated."""

import time
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

import urnbox

_PEOPLE = 30
type Case = tuple[pd.DataFrame, str, dict[str, Any]]


def _simulated(design: pd.DataFrame, model: str, **options: Any) -> Case:
    return urnbox.simulate(design, model, n_participants=_PEOPLE, seed=0, **options).data, model, options


def _choices() -> Iterator[tuple[str, Case]]:
    design = pd.DataFrame({"ratio": [0.85, 0.6], "max_draws": 20, "count": 4})
    trials, model, _ = plain = _simulated(design, "net_cost")
    yield "beads, net_cost", plain
    rng = np.random.default_rng(0)
    rated = trials.assign(confidence=rng.integers(50, 101, len(trials)), rt=rng.gamma(4, 0.2, len(trials)))
    yield "confidence, and rt as a measure", (rated, model, {"measure": "rt"})
    payoffs = {"reward_red": 100, "reward_blue": 50, "reward_error": 0, "cost_per_draw": 1}
    yield (
        "free beads, rewards by jar",
        _simulated(design.assign(n_shown=3, cost_charged="always", **payoffs), model),
    )


def _urns() -> Iterator[tuple[str, Case]]:
    rows = [{"prior": prior, "n_blue": blue} for prior in (0.1, 0.3, 0.5, 0.7, 0.9) for blue in range(5)]
    design = pd.DataFrame(rows).assign(p_h1=0.7, p_h2=0.3, n_balls=4, count=4)
    yield "urns, grether", _simulated(design, "grether")
    yield "saturating", _simulated(design, "saturating")
    yield "circular", _simulated(design, "circular")


def _reports() -> Iterator[tuple[str, Case]]:
    design = urnbox.example("beads_reports").drop(columns="group")
    yield "reports, anchored", _simulated(design, "anchored")
    yield "asymmetric, own priors", _simulated(design, "asymmetric", own_prior=True)
    yield (
        "a ratio for each bead",
        _simulated(design.assign(ratio=np.where(design["draws"] % 2, 0.6, 0.8)), "anchored"),
    )


def measure() -> Iterator[dict[str, object]]:
    """Time a converged fit with its findings, in processor seconds. Each kind's first is the plain case."""
    for cases in (_choices(), _urns(), _reports()):
        plain = None
        for name, (trials, model, options) in cases:
            urnbox.fit(trials, model, max_iterations=20, progress=False, **options)  # Compile.
            start = time.process_time()
            analysis = urnbox.fit(trials, model, progress=False, **options)
            str(analysis)
            seconds = time.process_time() - start
            plain = plain or seconds
            yield {
                "case": name,
                "seconds": seconds,
                "ratio": seconds / plain,
                "converged": analysis.converged,
            }
