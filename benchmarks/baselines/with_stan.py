"""The urn and box models in Stan. This needs cmdstanpy, and CMDSTAN set to an installation."""

import logging
import os
import shutil
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import cmdstanpy

BUILD = Path(tempfile.gettempdir(), "urnbox-stan-baselines")


def _compiled(task: str, data: dict[str, Any], centred: bool) -> tuple[Any, dict[str, Any]]:
    """Give the program, which is kept, and its data."""
    logging.getLogger("cmdstanpy").disabled = True
    BUILD.mkdir(exist_ok=True)
    source = shutil.copy2(Path(__file__).with_name(f"{task}.stan"), BUILD)
    from_one = {name: data[name] + 1 for name in ("who", "state") if name in data}
    model = cmdstanpy.CmdStanModel(stan_file=source, stanc_options={"O1": True})
    return model, data | from_one | {"centred": int(centred)}


def log_density(task: str, data: dict[str, Any], centred: bool) -> Callable[[dict[str, Any]], float]:
    model, data = _compiled(task, data, centred)
    return lambda point: model.log_prob(point, data, sig_figs=12)["lp__"].item()


def prepare(
    task: str, data: dict[str, Any], centred: bool
) -> Callable[..., tuple[dict[str, Any], int, float]]:
    """As ``with_nutpie.prepare``."""
    model, data = _compiled(task, data, centred)
    starts = {"sigma_gamma": 1, "mu_gamma": 1, "m_log_alpha": 0, "m_log_beta": 0, "m_log_eta": 0}

    def sample(seed: int, draws: int, target_accept: float) -> tuple[dict[str, Any], int, float]:
        start = time.perf_counter()
        fit = model.sample(
            data,
            chains=4,
            parallel_chains=os.cpu_count(),
            seed=seed,
            iter_warmup=500,
            iter_sampling=draws,
            adapt_delta=target_accept,
            inits=starts,
            show_progress=False,
        )
        seconds = time.perf_counter() - start
        posterior = {name: v.reshape(4, draws, *v.shape[1:]) for name, v in fit.stan_variables().items()}
        return posterior, int(fit.divergences.sum()), seconds

    return sample
