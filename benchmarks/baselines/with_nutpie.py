"""Sample a hand-written model with nutpie."""

import time
from collections.abc import Callable
from typing import Any

import nutpie
import pymc as pm


def prepare(model: pm.Model, adaptation: str) -> Callable[..., tuple[dict[str, Any], int, float]]:
    """Compile, and give a function that samples four chains: draws by name, divergences and seconds."""
    compiled = nutpie.compile_pymc_model(model)
    settings = {"chains": 4, "adaptation": adaptation, "save_warmup": False, "progress_bar": False}

    def sample(seed: int, draws: int, target_accept: float) -> tuple[dict[str, Any], int, float]:
        start = time.perf_counter()
        trace = nutpie.sample(compiled, draws=draws, seed=seed, target_accept=target_accept, **settings)
        seconds = time.perf_counter() - start
        return dict(trace.posterior.data_vars), int(trace.sample_stats["diverging"].sum()), seconds

    return sample
