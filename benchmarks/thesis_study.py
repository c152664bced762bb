"""People simulated from softmax on the design of Skogvang (2021), for the frequentist benchmarks."""

import numpy as np
import pandas as pd

import urnbox
from urnbox.inference.kernels.likelihood import simulate_trials
from urnbox.models.model import Model
from urnbox.models.spec import Spec

LOG_MEANS = {"alpha": -4.0, "beta": -1.0, "eta": 3.0}


def simulate(people: int, seed: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Give the trials, and each person's true parameters, which are log-normal with a log-scale sd of 1."""
    rng = np.random.default_rng(seed)
    ids = pd.Series([f"p{i}" for i in range(people)], name="participant")
    truth = pd.DataFrame({name: rng.lognormal(mean, 1, people) for name, mean in LOG_MEANS.items()}, ids)
    design = urnbox.read(ids.to_frame().merge(urnbox.example("box_design"), how="cross"), responses=False)
    model = Model(Spec.parse("softmax:unpooled"), "box", design.table)
    return model.task.record(*simulate_trials(model, truth.to_numpy(), rng)), truth
