"""How the cost grows with the participants, and what ``lopo`` saves over refitting."""

import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from studies import box_study, planner_study, reports_study, urn_study

import urnbox
from urnbox.inference.mcmc.sampling import sample
from urnbox.inference.scoring.lopo import ModelLopo

CASES = ((urn_study, "weighting"), (box_study, "softmax"))
GROWING = (
    *CASES,
    *((planner_study, name) for name in ("net_cost", "costed_bayes", "rising_cost", "collapsing")),
    (reports_study, "weighted_bayes"),
)


def growth(folder: Path) -> Iterator[dict[str, object]]:
    """Time each default model at two sizes."""
    for study, name in GROWING:
        urnbox.fit(study(8, folder), name)
        seconds = []
        for people in (60, 600):
            trials, start = urnbox.read(study(people, folder)), time.perf_counter()
            urnbox.fit(trials, name)
            seconds.append(time.perf_counter() - start)
        yield {
            "model": name,
            "60 people": seconds[0],
            "600 people": seconds[1],
            "ratio": seconds[1] / seconds[0],
        }


def lopo(folder: Path, people: int = 76, timed_refits: int = 4) -> Iterator[dict[str, object]]:
    """Refitting is timed on a few participants, with urnbox's own sampler and without scoring them."""
    for study, name in CASES:
        fit = urnbox.fit(study(people, folder), name).fit
        ModelLopo(fit.model, fit.posterior).scores(0)
        start = time.perf_counter()
        scores = ModelLopo(fit.model, fit.posterior).scores(1)
        middle = time.perf_counter()
        for who in range(timed_refits):
            sample(fit.model.without(who), np.random.default_rng(who))
        fast, slow = middle - start, (time.perf_counter() - middle) * people / timed_refits
        yield {
            "model": name,
            "lopo": fast,
            "refitting": slow,
            "ratio": slow / fast,
            "refits": scores["lopo_refitted"].sum(),
        }
