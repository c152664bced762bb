"""One engine on one file, in a process of its own. ``samplers.py`` starts it and reads its lines of JSON."""

import importlib
import itertools
import json
import sys
import time
from collections.abc import Callable
from typing import Any

POPULATION = {
    "urn": ["mu_gamma", "sigma_gamma", "phi", "lambda"],
    "box": [f"{kind}_log_{name}" for name in ("alpha", "beta", "eta") for kind in ("mu", "sigma")],
}
PEOPLE = {"urn": ["gamma", "logit_p0"], "box": ["alpha", "beta", "eta"]}


def prepare(engine: str, task: str, path: str) -> Callable[..., tuple[Any, int]]:
    if engine == "urnbox":
        import urnbox

        study, model = urnbox.read(path), {"urn": "weighting", "box": "softmax"}[task]
        prior = ["paper"] if task == "urn" else []  # As in the baselines.
        return lambda seed, *_: (urnbox.fit(study, model, prior=prior, seed=seed).fit.tree["posterior"], 0)
    from baselines.counts import COUNTS

    program, form = engine.split()
    return importlib.import_module(f"baselines.with_{program}").prepare(
        task, COUNTS[task](path), form == "centred"
    )


def judge(task: str, posterior: Any) -> dict[str, Any]:
    """Diagnose every engine's draws by the same code."""
    import numpy as np

    from urnbox.inference.mcmc.diagnostics import diagnose

    columns = [np.atleast_3d(np.asarray(posterior[name])) for name in POPULATION[task] + PEOPLE[task]]
    found = diagnose(np.concatenate(columns, axis=2))
    ess = found.ess_bulk[: len(POPULATION[task])].min()
    return {"ess": ess, "r_hat": found.r_hat.max(), "converged": bool(found.met(400).all())}


def main(mode: str, engine: str, task: str, path: str, seeds: str, cap: str) -> None:
    began = time.perf_counter()
    sample = prepare(engine, task, path)
    if mode == "rate":
        if engine == "urnbox":
            sample(0)  # Loading compiled code is left out, as the baselines' compiling is.
        for seed in range(1, int(seeds) + 1):
            start = time.perf_counter()
            posterior, divergences = sample(seed, 1000, 0.8)
            result = {"seconds": time.perf_counter() - start, "divergences": divergences}
            print(json.dumps(result | judge(task, posterior)), flush=True)
            if time.perf_counter() - began > float(cap) / 6:
                break  # A baseline this slow is not the best, and gets fewer seeds.
        return
    # What a careful user does: small steps, and four times the draws until the diagnostics pass.
    for draws in (1000 * 4**k for k in itertools.count()):
        start = time.perf_counter()
        if judge(task, sample(int(seeds), draws, 0.95)[0])["converged"]:
            print(json.dumps({"draws": draws}))
            return
        # With its warm-up, the next run takes at least three times as long.
        if time.perf_counter() - began + 3 * (time.perf_counter() - start) > float(cap):
            return


if __name__ == "__main__":
    main(*sys.argv[1:])
