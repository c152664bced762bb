"""The quantities that a fit reports, and their summaries."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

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


def _copies(model: Model, variables: Variables) -> set[str]:
    """Name what only repeats other variables. An edit of the graph may have removed or fixed those others."""
    names = {"participant_effects"}
    names |= {p.link_name for p in model.rule.free if p.name != p.link_name and p.name in variables}
    if model.population.meanings.keys() <= variables.keys():
        names |= set(model.population.having(*FOR_SAMPLERS_ONLY))
    return names


def reported(
    model: Model | None, variables: Variables, coords: Mapping[str, Sequence[Any]] | None = None
) -> Iterator[Reported]:
    """Pick out what is reported, of a model's variables or of those of a graph with these ``coords``."""
    hidden = _copies(model, variables) if model else set()
    coords = coords or (model.coords if model else {})
    # Where natural values round to their bound, ties would hide what the chains are doing.
    steadier = {p.name: p.link_name for p in model.rule.free if p.stays_unconstrained} if model else {}
    for name, (dims, draws) in variables.items():
        if name in hidden:
            continue
        places = [dict(zip(dims, at, strict=True)) for at in itertools.product(*(coords[d] for d in dims))]
        who = [str(place.pop("participant", "")) for place in places]
        labels = [", ".join(map(str, place.values())) for place in places]
        if model and dims == ("cell",):
            who, labels = model.cells["participant"].tolist(), model.cell_labels
        judged = variables.get(steadier.get(name, name), (dims, draws))[1]
        names = [f"{name}[{label}]" if label else name for label in labels]
        yield Reported(name, names, who, draws.reshape(len(draws), -1), judged.reshape(len(draws), -1))


def flat(draws: np.ndarray) -> np.ndarray:
    """Join the chain and draw axes."""
    return draws.reshape(draws.shape[0] * draws.shape[1], *draws.shape[2:])


def spaced(total: int, count: int) -> np.ndarray:
    """Give ``count`` positions among ``total`` draws, as far apart as they can be."""
    return np.linspace(0, total - 1, count).astype(int)


def diagnose_all(quantities: Iterator[Reported], chains: int) -> Diagnostics:
    """A constant element of a variable, as on a correlation matrix's diagonal, counts as converged."""
    parts = [np.empty((3, 0))]
    for q in quantities:
        parts.append(np.array(diagnose(q.judged.reshape(chains, -1, len(q.parameter)))))
        if not (constant := np.ptp(q.judged, axis=0) == 0).all():
            parts[-1][0, constant] = 1
    return Diagnostics(*np.concatenate(parts, axis=1))


def diagnose_reported(model: Model, hyperparameters: np.ndarray, random_effects: np.ndarray) -> Diagnostics:
    """Diagnose each reported quantity, in the order of the summary, from draws by chain."""
    variables = model.variables(flat(hyperparameters), flat(random_effects))
    return diagnose_all(reported(model, variables), len(random_effects))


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


def prior_draws(model: Model, hyperparameters: np.ndarray, size: int = 1000) -> dict[str, np.ndarray]:
    """Draw what is judged of each variable from its prior. A participant's prior is the fitted population."""
    rng, population = np.random.default_rng(0), model.population
    fitted = hyperparameters[rng.integers(len(hyperparameters), size=size)]
    people = population.draw(fitted, np.arange(population.n_participants), rng)
    variables = model.variables(population.draw_hyperparameters(rng, size), people)
    return {q.variable: q.judged for q in reported(model, variables)}


def summarise(
    quantities: Iterator[Reported], priors: Mapping[str, np.ndarray], diagnostics: Diagnostics, level: float
) -> pd.DataFrame:
    """Give a row for each element. How far it moved is known only for the variables in ``priors``."""
    parts = []
    for q in quantities:
        moved = _distance(q.judged, priors[q.variable]) if q.variable in priors else np.nan
        labels = {"parameter": q.parameter, "participant": q.participant, "variable": q.variable}
        parts.append(pd.DataFrame(labels | describe(q.values, level) | {"moved_from_prior": moved}))
    leading = ["parameter", "participant", "mean", "median", "sd", "lower", "upper"]
    table = pd.concat(parts, ignore_index=True) if parts else pd.DataFrame()
    table = table.reindex(columns=[*leading, *diagnostics._fields, "moved_from_prior", "variable"])
    table = table.astype(dict.fromkeys(("parameter", "participant", "variable"), str))
    return table.assign(**diagnostics._asdict(), hardly_moved=table["moved_from_prior"] < HARDLY_MOVED)
