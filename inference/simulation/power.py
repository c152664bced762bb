"""Power: how often a simulated study's interval shows an effect that is there."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

from urnbox.inference.mcmc.samplers import Sampler
from urnbox.inference.posterior.quantities import describe, flat
from urnbox.inference.simulation.scenarios import Scenario
from urnbox.inference.simulation.truths import named_population

WANTED_SE, FIRST_REPLICATES = 0.05, 16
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
        model, truth = self.scenario.simulate(rng, with_predictor(self.scenario.trials(rng), self.slope, rng))

        def effect(hyperparameters: np.ndarray, _: np.ndarray | None = None) -> np.ndarray:
            return named_population(model.population, hyperparameters)[[self.term]].to_numpy()

        posterior = self.sampler.roughly(model, rng, effect)
        found = describe(effect(flat(posterior.hyperparameters)), self.level)
        row = pd.DataFrame({"estimate": found["median"], "lower": found["lower"], "upper": found["upper"]})
        row["true"] = truth.population.get(self.term, self.labels["effect"])
        row["z"] = found["mean"] / found["sd"]
        # By chance, the people who were drawn differ more or less than their populations do.
        predictor = model.cells.drop_duplicates("participant")[PREDICTOR].to_numpy()
        own = [e.parameter.name for e in model.population.effects].index(self.labels["parameter"])
        assert truth.residuals is not None
        luck = (predictor - predictor.mean()) @ truth.residuals[own] / predictor.std() / predictor.size**0.5
        return row.assign(luck=luck, converged=posterior.converged)


def _averaged_over_luck(z: np.ndarray, luck: np.ndarray, level: float) -> float:
    slope = max(np.polyfit(luck, z, 1)[0], 1e-9)
    return float(ndtr((z - slope * luck - ndtri((1 + level) / 2)) / slope).mean())


def smoothed_power(studies: pd.DataFrame, level: float) -> tuple[float, float]:
    """Give the power and its jackknife standard error, from fewer studies than counting detections needs.

    A study's z is partly its ``luck``, which is known to be standard normal. That part is found by
    regression, and integrated out. So each study gives a probability of detection in place of a 0 or a 1.
    """
    z, luck = (studies[name].to_numpy() * np.sign(studies["effect"].iloc[0]) for name in ("z", "luck"))
    without = [_averaged_over_luck(np.delete(z, k), np.delete(luck, k), level) for k in range(z.size)]
    return _averaged_over_luck(z, luck, level), max(
        float(np.std(without) * (z.size - 1) ** 0.5), 0.5 / z.size
    )


def replicates_needed(studies: pd.DataFrame, level: float) -> int:
    """Give the number of studies at which the standard error should reach ``WANTED_SE``."""
    factor = (smoothed_power(studies, level)[1] / WANTED_SE) ** 2
    return len(studies) if factor <= 1 else int(min(1.1 * factor, 3) * len(studies)) + 1


def power_table(
    estimates: pd.DataFrame, counts: pd.DataFrame, keys: list[str], smooth_at: float | None = None
) -> pd.DataFrame:
    """Count the intervals that lie wholly on the effect's side of 0; for no effect, on either side.

    A failed replicate detects nothing, and stays in the denominator. With ``smooth_at``, the level of the
    intervals, ``smoothed_power`` takes the place of the count.
    """
    effect, above, below = estimates["effect"], estimates["lower"] > 0, estimates["upper"] < 0
    flags = estimates[keys].assign(
        detected=(above & (effect >= 0)) | (below & (effect <= 0)),
        wrong_sign=(above & (effect < 0)) | (below & (effect > 0)),
        coverage=estimates["true"].between(estimates["lower"], estimates["upper"]),
        mean_estimate=estimates["estimate"],
        mean_width=estimates["upper"] - estimates["lower"],
    )
    how = dict.fromkeys(flags.columns.drop(keys), "mean") | {"detected": "sum"}
    table = counts.merge(flags.groupby(keys).agg(how).reset_index(), how="left")
    power = table["detected"].fillna(0) / table["replicates"]
    # If every replicate agrees, the error is computed as if half of one had not, so that it is never zero.
    share = power.clip(0.5 / table["replicates"], 1 - 0.5 / table["replicates"])
    table = table.drop(columns="detected").assign(
        power=power, se=np.sqrt(share * (1 - share) / table["replicates"])
    )
    if smooth_at is not None:
        for labels, studies in estimates.groupby(keys):
            row = (table[keys] == list(labels)).all(axis=1)
            smoothed, se = smoothed_power(studies, smooth_at)
            table.loc[row, "power"] = smoothed * len(studies) / table.loc[row, "replicates"]
            table.loc[row, "se"] = se
    leading = ["n_participants", "n_trials", "power", "se"]
    return table[[*leading, *table.columns.drop(leading)]]
