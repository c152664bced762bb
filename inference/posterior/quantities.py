"""The quantities that a fit reports, and their summaries."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from urnbox.inference.mcmc.diagnostics import Diagnostics, diagnose
from urnbox.models.model import Model
from urnbox.models.populations.population import Variables
from urnbox.models.populations.roles import FOR_SAMPLERS_ONLY

HARDLY_MOVED = 0.15
"""The greatest gap between prior and posterior distribution functions that still counts as "hardly moved".
A Gaussian moves this far when it is shifted by 0.4 sd, or when its sd is about halved."""


class Reported(NamedTuple):
    """One variable's draws, as draw × element. ``judged`` has those whose convergence is checked."""

    variable: str
    parameter: list[str]
    participant: list[str]
    values: np.ndarray
    judged: np.ndarray


def reported(model: Model, variables: Variables) -> Iterator[Reported]:
    """Pick out what is reported: all but link-scale copies and the coordinates that only samplers use."""
    free = {p.name: p for p in model.rule.free}
    hidden = {p.link_name for p in free.values()} - set(free) | {"participant_effects"}
    hidden |= set(model.population.having(*FOR_SAMPLERS_ONLY))
    for name, (dims, draws) in variables.items():
        if name in hidden:
            continue
        values = draws.reshape(len(draws), -1)
        if name in free and dims:
            labels, who = model.cell_labels, model.cells["participant"].tolist()
        else:
            labels, who = model.population.coords[dims[0]] if dims else [""], [""] * values.shape[1]
        # Where natural values round to their bound, ties would hide what the chains are doing.
        unconstrained = name in free and free[name].stays_unconstrained
        judged = variables[free[name].link_name][1].reshape(values.shape) if unconstrained else values
        yield Reported(name, [f"{name}[{label}]" if label else name for label in labels], who, values, judged)


def flat(draws: np.ndarray) -> np.ndarray:
    """Join the chain and draw axes."""
    return draws.reshape(draws.shape[0] * draws.shape[1], *draws.shape[2:])


def spaced(total: int, count: int) -> np.ndarray:
    """Give ``count`` positions among ``total`` draws, as far apart as they can be."""
    return np.linspace(0, total - 1, count).astype(int)


def diagnose_reported(model: Model, hyperparameters: np.ndarray, random_effects: np.ndarray) -> Diagnostics:
    """Diagnose each reported quantity, in the order of the summary, from draws by chain."""
    quantities = reported(model, model.variables(flat(hyperparameters), flat(random_effects)))
    parts = [diagnose(q.judged.reshape(*random_effects.shape[:2], -1)) for q in quantities]
    return Diagnostics(*np.concatenate([np.empty((3, 0)), *parts], axis=1))


def _quantiles(ordered: np.ndarray, shares: np.ndarray) -> np.ndarray:
    position = shares * (ordered.shape[1] - 1)
    low, high = ordered[:, np.floor(position).astype(int)], ordered[:, np.ceil(position).astype(int)]
    return low + (high - low) * (position % 1)


def describe(values: np.ndarray, level: float) -> dict[str, np.ndarray]:
    """Give the mean, median, sd and equal-tailed interval of draw × element."""
    ordered = np.ascontiguousarray(values.T, dtype=float).copy()
    ordered.sort(axis=1)
    median, lower, upper = _quantiles(ordered, np.array([1, 1 - level, 1 + level]) / 2).T
    return {
        "mean": ordered.mean(1),
        "median": median,
        "sd": ordered.std(1, ddof=1),
        "lower": lower,
        "upper": upper,
    }


def _distance(posterior: np.ndarray, prior: np.ndarray) -> np.ndarray:
    """Give the Kolmogorov distance by element, on a grid of the posterior's quantiles."""
    shares = np.linspace(0.025, 0.975, 20)
    cuts = _quantiles(np.sort(np.ascontiguousarray(posterior.T), axis=1), shares)
    return np.abs(np.array([(prior <= cut).mean(axis=0) for cut in cuts.T]).T - shares).max(axis=1)


def summarise(
    model: Model,
    hyperparameters: np.ndarray,
    random_effects: np.ndarray,
    diagnostics: Diagnostics,
    level: float,
) -> pd.DataFrame:
    """Summarise draws by chain. A participant's prior, where she has a population, is that population."""
    rng, population, (hyperparameters, random_effects) = (
        np.random.default_rng(0),
        model.population,
        (flat(hyperparameters), flat(random_effects)),
    )
    size = 1000
    people = population.draw(
        hyperparameters[rng.integers(len(hyperparameters), size=size)],
        np.arange(population.n_participants),
        rng,
    )
    priors = reported(model, model.variables(population.draw_hyperparameters(rng, size), people))
    parts = [
        pd.DataFrame(
            {"parameter": q.parameter, "participant": q.participant}
            | describe(q.values, level)
            | {"moved_from_prior": _distance(q.judged, prior.judged), "variable": q.variable}
        )
        for q, prior in zip(
            reported(model, model.variables(hyperparameters, random_effects)), priors, strict=True
        )
    ]
    leading = ["parameter", "participant", "mean", "median", "sd", "lower", "upper"]
    table = pd.concat(parts, ignore_index=True) if parts else pd.DataFrame()
    table = table.reindex(columns=[*leading, *diagnostics._fields, "moved_from_prior", "variable"])
    table = table.astype(dict.fromkeys(("parameter", "participant", "variable"), str))
    return table.assign(**diagnostics._asdict(), hardly_moved=table["moved_from_prior"] < HARDLY_MOVED)
