"""Tables of a fit with formulas: effects, contrasts and reliabilities."""

import re
from collections.abc import Container, Sequence
from typing import Any

import numpy as np
import pandas as pd

from urnbox.inference.mcmc.sampling import Posterior
from urnbox.inference.posterior.effects import (
    Contrast,
    behaviour,
    default_contrasts,
    observed,
    regression,
    typical_values,
)
from urnbox.inference.posterior.quantities import describe, flat
from urnbox.inference.posterior.standardised import score_correlations, spread_of_people, standardised_effects
from urnbox.models.errors import UrnboxError
from urnbox.models.model import Model
from urnbox.models.populations.predictors import find_level
from urnbox.models.populations.regression import Regression
from urnbox.models.populations.roles import Role
from urnbox.options import named_numbers
from urnbox.results.at_bounds import a_side_is_clear, without_intervals
from urnbox.results.record import Record


def _check_formulas(model: Model) -> None:
    if not model.formulas:
        raise UrnboxError(f"{model.name} was fitted without a formula. Pass one, like 'alpha ~ group'.")


def _hyperparameters(model: Model, posterior: Posterior) -> dict[str, np.ndarray]:
    _check_formulas(model)
    named = model.population.named(flat(posterior.hyperparameters))
    return {name: values for name, (_, values) in named.items()}


def _median_and_limits(draws: np.ndarray, level: float, prefix: str = "") -> dict[str, Any]:
    """Summarise draws, or draw × element."""
    summary = describe(draws.reshape(len(draws), -1), level)
    return {
        prefix + name: summary[name].reshape(draws.shape[1:])[()] for name in ("median", "lower", "upper")
    }


def effects_table(model: Model, posterior: Posterior, record: Record, summary: pd.DataFrame) -> pd.DataFrame:
    """Give treatment-coded coefficients, each with what adding it to the intercept does on the natural scale.

    Numbers are held at their means for that, since their zero may lie far from the data.
    """
    hyperparameters, population = _hyperparameters(model, posterior), regression(model)
    level, parts = record.effect_level, []
    for p in (p for p in model.rule.free if model.formulas[p.name].text in record.formulas):
        design = population.designs[p.name]
        coefficients = population.coefficients(hyperparameters, p)
        draws, base = coefficients @ design.to_terms.T, coefficients @ design.reference
        contrast = p.link.constrain(base[:, None] + draws) - p.link.constrain(base)[:, None]
        standardised = standardised_effects(model, flat(posterior.hyperparameters), p)
        contrast[:, 0] = standardised[:, 0] = np.nan
        unconstrained = describe(draws, level)
        del unconstrained["median"]
        columns = (
            {"parameter": p.name, "term": design.terms}
            | unconstrained
            | {"p_positive": (draws > 0).mean(axis=0)}
        )
        columns |= _median_and_limits(contrast, level, "contrast_")
        columns |= _median_and_limits(standardised, level, "standardised_")
        flags = summary.query("variable == @name", local_dict={"name": p.variable(Role.EFFECT)})
        flagged = flags["hardly_moved"].to_numpy() if len(flags) else False
        parts.append(pd.DataFrame(columns | {"link": p.link.name, "hardly_moved": flagged}))
    return pd.concat(parts, ignore_index=True).assign(level=level, converged=record.converged)


def parse_contrast(model: Model, text: str) -> Contrast:
    """Read ``[column:] high - low``, where the two are levels of a factor or values of a number."""
    factors = regression(model).factors
    found = []
    for column in list(model.cells)[1:]:
        rest = text.strip().replace("−", "-").removeprefix(f"{column}:")
        for dash in re.finditer("-", rest):
            sides: list[Any] = [rest[: dash.start()].strip(), rest[dash.end() :].strip()]
            if column in factors:
                sides = [find_level(model.cells[column], side) for side in sides]
            else:
                sides = pd.to_numeric(pd.Series(sides), errors="coerce").tolist()
            if pd.notna(sides).all():
                found.append(Contrast(column, *sides))
    if len(found) != 1:
        examples = " or ".join(repr(contrast.name) for contrast in list(default_contrasts(model))[:4])
        raise UrnboxError(f"Cannot tell which contrast {text!r} is. Write it like {examples}.")
    for design in regression(model).designs.values():
        with np.errstate(invalid="ignore"):
            sides = [design.at(model.cells.assign(**{found[0].column: value})) for value in found[0][1:]]
        if not np.isfinite(sides).all():
            raise UrnboxError(
                f"The contrast {text!r} has a value at which {design.formula.text!r} is undefined."
            )
    return found[0]


def chosen_contrasts(model: Model, names: Sequence[str]) -> list[Contrast]:
    return [parse_contrast(model, name) for name in names] or list(default_contrasts(model))


def contrasts_table(
    model: Model,
    posterior: Posterior,
    record: Record,
    at_bound: Container[str],
    names: Sequence[str],
    rope: Any,
) -> pd.DataFrame:
    """A contrast in a parameter that is at its bound on both sides is marked. Those in behaviour stand."""
    hyperparameters, widths, rows = _hyperparameters(model, posterior), named_numbers(rope, "--rope"), []
    check_contrasts([model], (), rope)
    links = {p.name: p.link for p in model.rule.free}
    spreads = {p.name: spread_of_people(model, flat(posterior.hyperparameters), p) for p in model.rule.free}
    level, marks = record.effect_level, []
    for contrast in chosen_contrasts(model, names):
        unconstrained = typical_values(model, hyperparameters, contrast)
        typical = {name: links[name].constrain(sides) for name, sides in unconstrained.items()}
        standardised = {name: (high - low) / spreads[name] for name, (high, low) in unconstrained.items()}
        seen = observed(model, contrast)
        for quantity, (high, low) in (
            typical | behaviour(model, hyperparameters, flat(posterior.random_effects), contrast)
        ).items():
            difference = high - low
            rows.append(
                {"contrast": contrast.name, "quantity": quantity}
                | _median_and_limits(difference, level)
                | {"observed": np.nan if quantity in typical else seen.get(quantity, np.nan)}
                | {"p_positive": np.mean(difference > 0), "first": np.median(high), "second": np.median(low)}
                | {
                    "p_in_rope": np.mean(abs(difference) <= widths[quantity])
                    if quantity in widths
                    else np.nan
                }
                | _median_and_limits(standardised.get(quantity, np.nan * difference), level, "standardised_")
            )
            marks.append(
                quantity in at_bound
                and not a_side_is_clear(model, posterior.random_effects, contrast, quantity)
            )
    table = pd.DataFrame(rows).assign(level=record.effect_level, converged=record.converged)
    return without_intervals(table, pd.Series(marks, table.index, dtype=bool))


def correlations_table(model: Model, posterior: Posterior, record: Record) -> pd.DataFrame:
    """Give each parameter's correlation with each score in its formula, plain and partial."""
    _check_formulas(model)
    rows = [
        {"parameter": p.name, "score": score, "adjusted_for": ", ".join(others)}
        | _median_and_limits(draws, record.effect_level)
        | {"p_positive": np.mean(draws > 0)}
        for p in model.rule.free
        for score, others, draws in score_correlations(model, flat(posterior.hyperparameters), p)
    ]
    columns = ["parameter", "score", "adjusted_for", "median", "lower", "upper", "p_positive"]
    return pd.DataFrame(rows, columns=columns).assign(level=record.effect_level, converged=record.converged)


def reliability_table(
    summary: pd.DataFrame, population: Regression | None, at_bound: Container[str]
) -> pd.DataFrame:
    """Pick the summary's correlations between two levels of one parameter."""
    names = [e.name for e in population.elements if e.role == Role.CORRELATION] if population else []
    pairs = {
        name: (a, b)
        for name, (a, b) in zip(names, population.pairs if population else [], strict=True)
        if a.parameter == b.parameter and not (a.is_slope or b.is_slope)
    }
    table = summary.set_index("parameter").loc[list(pairs)].reset_index(drop=True)
    table["parameter"] = pd.array([a.parameter.link_name for a, _ in pairs.values()], dtype="str")
    table["between"] = pd.array([f"{a.label} & {b.label}" for a, b in pairs.values()], dtype="str")
    marks = pd.Series([a.parameter.name in at_bound for a, _ in pairs.values()], dtype=bool)
    columns = ["condition", "model", "parameter", "between", "median", "lower", "upper", "hardly_moved"]
    return without_intervals(table[[*columns, "converged"]], marks)


def check_contrasts(models: Sequence[Model], names: Sequence[str], rope: Any) -> None:
    """Refuse, before any fitting, contrasts and regions that name nothing."""
    models, widths = [model for model in models if model.formulas], named_numbers(rope, "--rope")
    if (names or widths) and not models:
        raise UrnboxError("Contrasts need a formula. Pass one, like --formula 'alpha ~ group'.")
    for name in (name for name, width in widths.items() if not width > 0):
        raise UrnboxError(f"--rope {name}={widths[name]:g} must be positive: it is half the region's width.")
    known: list[str] = []
    for model in models:
        known += [*model.formulas, *model.task.measures(model.stimuli, model.task.outcome())]
        for name in names:
            parse_contrast(model, name)
    for name in widths.keys() - known:
        raise UrnboxError(f"--rope names {name!r}. The contrasts are of {', '.join(dict.fromkeys(known))}.")
