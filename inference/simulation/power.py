"""Power: how often a simulated study's interval shows an effect that is there."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from urnbox.inference.mcmc.samplers import Sampler
from urnbox.inference.simulation.recovery import posterior_estimates
from urnbox.inference.simulation.scenarios import Scenario
from urnbox.inference.simulation.truths import named_population

PREDICTOR = "simulated_predictor"


def with_predictor(trials: pd.DataFrame, slope: bool, rng: np.random.Generator) -> pd.DataFrame:
    """Give each person a standard normal score, or put her in one of two equal groups, one unit apart."""
    who, ids = pd.factorize(trials["participant"])
    values = rng.standard_normal(len(ids)) if slope else rng.permutation(len(ids)) % 2 - 0.5
    return trials.assign(**{PREDICTOR: values[who]})


@dataclass(frozen=True, eq=False)
class PowerExperiment:
    """Simulate a study with an effect of ``PREDICTOR``, and estimate it. Summaries call it ``term``."""

    labels: dict[str, Any]
    scenario: Scenario
    term: str
    slope: bool
    sampler: Sampler
    level: float

    def __call__(self, rng: np.random.Generator) -> pd.DataFrame:
        model = self.scenario.simulate(rng, with_predictor(self.scenario.trials(rng), self.slope, rng)).model
        sampler = replace(
            self.sampler,
            of_interest=lambda draws: named_population(model.population, draws)[self.term].to_numpy(),
        )
        estimates = posterior_estimates(model, sampler(model, rng), self.level)
        return estimates.loc[estimates["parameter"] == self.term, ["estimate", "lower", "upper", "converged"]]


def power_table(estimates: pd.DataFrame, counts: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    """Count the intervals that lie wholly on the effect's side of 0; for no effect, on either side.

    A failed replicate detects nothing, and stays in the denominator.
    """
    effect, above, below = estimates["effect"], estimates["lower"] > 0, estimates["upper"] < 0
    flags = estimates[keys].assign(
        detected=(above & (effect >= 0)) | (below & (effect <= 0)),
        wrong_sign=(above & (effect < 0)) | (below & (effect > 0)),
        coverage=(estimates["lower"] <= effect) & (effect <= estimates["upper"]),
        mean_estimate=estimates["estimate"],
        mean_width=estimates["upper"] - estimates["lower"],
    )
    how = dict.fromkeys(flags.columns.drop(keys), "mean") | {"detected": "sum"}
    table = counts.merge(flags.groupby(keys).agg(how).reset_index(), how="left")
    power = table["detected"].fillna(0) / table["replicates"]
    # All or none detected is no certainty, so the error is that of half a replicate going the other way.
    share = power.clip(0.5 / table["replicates"], 1 - 0.5 / table["replicates"])
    table = table.drop(columns="detected").assign(
        power=power, se=np.sqrt(share * (1 - share) / table["replicates"])
    )
    leading = ["n_participants", "n_trials", "power", "se"]
    return table[[*leading, *table.columns.drop(leading)]]
