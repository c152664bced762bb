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


def prepare(
    task: str, data: dict[str, Any], centred: bool
) -> Callable[..., tuple[dict[str, Any], int, float]]:
    """As ``with_nutpie.prepare``. The compiled program is kept."""
    logging.getLogger("cmdstanpy").disabled = True
    BUILD.mkdir(exist_ok=True)
    source = shutil.copy2(Path(__file__).with_name(f"{task}.stan"), BUILD)
    model = cmdstanpy.CmdStanModel(stan_file=source, stanc_options={"O1": True})
    data = (
        data | {"centred": int(centred)} | {name: data[name] + 1 for name in ("who", "state") if name in data}
    )
    starts = {"sigma_gamma": 1, "mu_gamma": 1, "mu_log_alpha": -4, "mu_log_beta": -1, "mu_log_eta": 3}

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
