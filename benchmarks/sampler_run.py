"""One engine on one file, in a process of its own. ``samplers.py`` starts it and reads its lines of JSON."""

import importlib
import json
import sys
import time
from collections.abc import Callable
from typing import Any

MODELS: dict[str, dict[str, Any]] = {
    "urn": {"model": "weighting", "prior": "paper"},
    "box": {"model": "softmax"},
    "noisy_planner": {"model": "costed_bayes"},
    "reports": {"model": "weighted_bayes", "scale": "0,1"},
}
"""By baseline: the same model in urnbox."""
_PEOPLE = ("log_", "logit_", "cost", "prior_weight", "evidence_weight")  # How people's variables begin.
_TARGET_ACCEPT, _SEEDS = 0.9, (1, 2, 3)

type Sample = Callable[[int, int, float], tuple[Any, int, float]]


def _with_urnbox(case: str, path: str) -> Sample:
    import urnbox

    def sample(seed: int, *_: float) -> tuple[Any, int, float]:
        start = time.perf_counter()
        fit = urnbox.fit(path, seed=seed, **MODELS[case]).fit
        seconds, (shared, own) = (
            time.perf_counter() - start,
            (fit.posterior.hyperparameters, fit.posterior.random_effects),
        )
        draws = {h.variable: shared[..., k] for k, h in enumerate(fit.model.population.hyperparameters)}
        return draws | {p.link_name: own[:, :, k] for k, p in enumerate(fit.model.rule.free)}, 0, seconds

    return sample


def written_in_pymc(case: str, path: str, centred: bool, program: str) -> Any:
    written = importlib.import_module(f"baselines.{case}")
    options = {"for_jax": True} if (case, program) == ("box", "numpyro") else {}
    return written.build(written.read(path), centred, **options)


def prepare(engine: str, case: str, path: str) -> Sample:
    """``engine`` is urnbox, or a program and a form, such as ``nutpie:low_rank centred``."""
    if engine == "urnbox":
        return _with_urnbox(case, path)
    name, form = engine.split()
    program, _, adaptation = name.partition(":")
    runner, centred = importlib.import_module(f"baselines.with_{program}"), form == "centred"
    if program == "stan":
        return runner.prepare(case, importlib.import_module(f"baselines.{case}").read(path), centred)
    model = written_in_pymc(case, path, centred, program)
    return runner.prepare(model) if program == "numpyro" else runner.prepare(model, adaptation or "diag")


def judge(posterior: Any, divergences: int, seconds: float) -> dict[str, Any]:
    """Diagnose every engine's draws by the same code."""
    import numpy as np

    from urnbox.inference.mcmc.diagnostics import diagnose

    def diagnosed(wanted: Callable[[str], bool]) -> Any:
        names = [name for name in posterior if wanted(name) and not name.endswith("__")]
        return diagnose(
            np.concatenate([np.atleast_3d(np.asarray(posterior[name])) for name in names], axis=2)
        )

    population = diagnosed(lambda name: name.startswith(("mu_", "sigma_")) or name in ("phi", "lambda"))
    people = diagnosed(lambda name: name.startswith(_PEOPLE))
    return {
        "ess_per_second": population.ess_bulk.min() / seconds,
        "r_hat": max(population.r_hat.max(), people.r_hat.max()),
        "divergences": divergences,
        "converged": bool(population.met(400).all() and people.met(400).all()),
    }


def main(mode: str, engine: str, case: str, path: str) -> None:
    sample = prepare(engine, case, path)
    if mode == "once":
        sample(1, 1000, 0.8)
    elif engine == "urnbox":
        sample(0, 0, 0)  # Loading compiled code is left out, as the baselines' compiling is.
        for seed in _SEEDS:
            print(json.dumps(judge(*sample(seed, 0, 0)) | {"seed": seed}), flush=True)
    else:
        for seed in _SEEDS:
            for draws in (
                2000,
                8000,
                32_000,
                128_000,
            ):  # A careful user lengthens the chains until they pass.
                result = judge(*sample(seed, draws, _TARGET_ACCEPT))
                print(json.dumps(result | {"seed": seed, "draws": draws}), flush=True)
                if result["converged"]:
                    break


if __name__ == "__main__":
    main(*sys.argv[1:])
