"""How the cost grows with the participants, and what ``lopo`` saves over refitting."""

import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from studies import box_study, urn_study

import urnbox
from urnbox.inference.mcmc.sampling import sample
from urnbox.inference.scoring.lopo import ModelLopo

CASES = ((urn_study, "weighting"), (box_study, "softmax"))


def growth(folder: Path) -> Iterator[dict[str, object]]:
    """Time fits at two sizes."""
    for study, name in CASES:
        urnbox.fit(study(8, folder), name)
        for people in (240, 2400):
            trials, start = urnbox.read(study(people, folder)), time.perf_counter()
            summary = urnbox.fit(trials, name).summary
            seconds, ess = time.perf_counter() - start, summary.query("participant == ''")["ess_bulk"].min()
            yield {"model": name, "people": people, "seconds": seconds, "ms_per_ess": 1000 * seconds / ess}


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
