"""Tables of a fit with formulas: effects, contrasts, correlations and reliabilities."""

from collections.abc import Container, Sequence
from typing import Any

import numpy as np
import pandas as pd

from urnbox.arguments.options import named_numbers
from urnbox.inference.posterior.effects import NATURAL, Effects, observed, predictors_of
from urnbox.inference.posterior.quantities import describe
from urnbox.inference.posterior.standardised import savage_dickey, score_correlations, standardised_effects
from urnbox.models.errors import UrnboxError
from urnbox.models.model import Model
from urnbox.models.parameters import Parameter
from urnbox.models.populations.priors import Prior
from urnbox.models.populations.regression import Regression
from urnbox.models.populations.roles import Role
from urnbox.results.at_bounds import all_sides_at_bound
from urnbox.results.display import number
from urnbox.results.measures import trial_measures
from urnbox.results.record import Record


def _median_and_limits(draws: np.ndarray, level: float, prefix: str = "") -> dict[str, Any]:
    """Summarise draws, or draw × element."""
    summary = describe(draws.reshape(len(draws), -1), level)
    return {
        prefix + name: summary[name].reshape(draws.shape[1:])[()] for name in ("median", "lower", "upper")
    }


def _bayes_factors(effects: Effects, p: Parameter, draws: np.ndarray) -> pd.DataFrame:
    """Give the columns of the Bayes factors, from draw × term. The intercept has none."""
    to_terms, name, rows = effects.population.designs[p.name].to_terms, p.variable(Role.COEFFICIENT), {}
    for k in range(1, len(to_terms)):
        prior = effects.model.priors[name]
        factors, size = savage_dickey(draws[:, k], to_terms[k, 1:], Prior.parse(prior))
        rows[k] = [*factors, f"{name} ~ {prior}, which gives this effect a median size of {number(size)}"]
    columns = ["bf01", "bf01_half_width", "bf01_twice_width", "bf01_prior"]
    return pd.DataFrame(rows.values(), list(rows), columns).astype(dict.fromkeys(columns[:3], float))


def effects_table(effects: Effects, record: Record, summary: pd.DataFrame) -> pd.DataFrame:
    """Give treatment-coded coefficients, each with what adding it to the intercept does on the natural scale.

    Numbers are held at their means for that, since their zero may lie far from the data.
    """
    model, level, parts = effects.model, record.effect_level, []
    for p in (p for p in model.rule.free if model.formulas[p.name].text in record.formulas):
        design, coefficients = effects.population.designs[p.name], effects.coefficients[p.name]
        draws, base = coefficients @ design.to_terms.T, coefficients @ design.reference
        contrast = p.link.constrain(base[:, None] + draws) - p.link.constrain(base)[:, None]
        standardised = standardised_effects(effects, p)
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
        flags = summary.loc[summary["variable"] == p.variable(Role.EFFECT), "hardly_moved"]
        columns |= {"link": p.link.name, "hardly_moved": flags.to_numpy() if len(flags) else False}
        parts.append(pd.DataFrame(columns).join(_bayes_factors(effects, p, draws)))
    return pd.concat(parts, ignore_index=True).assign(level=level, converged=record.converged)


def contrasts_table(
    effects: Effects, record: Record, summary: pd.DataFrame, names: Sequence[str], rope: Any, behaviour: bool
) -> pd.DataFrame:
    """Give contrasts in the parameters and, since that takes simulation, only if asked in ``behaviour``."""
    predictors, level = effects.predictors, record.effect_level
    widths, rows = named_numbers(rope, "--rope"), []
    for contrast in predictors.chosen(names):
        free = [p for p in effects.model.rule.free if effects.bears_on(p, contrast)]
        typical = {p.name: effects.of_parameter(p, contrast) for p in free}
        predicted = effects.of_behaviour(contrast) if behaviour else {}
        seen = observed(effects.model, predictors, contrast) if behaviour else {}
        for quantity, sides in (typical | predicted).items():
            difference = sides.first - sides.second
            has_rope = quantity in widths and sides.scale == NATURAL
            rows.append(
                {"contrast": contrast.name, "quantity": quantity}
                | _median_and_limits(difference, level)
                | {
                    "observed": np.nan if quantity in typical else seen[quantity],
                    "p_positive": np.mean(difference > 0),
                    "first": np.median(sides.first),
                    "second": np.median(sides.second),
                    "p_in_rope": np.mean(abs(difference) <= widths[quantity]) if has_rope else np.nan,
                }
                | _median_and_limits(sides.standardised, level, "standardised_")
                | {
                    "scale": sides.scale,
                    "averaged_over": ", ".join(predictors.averaged_over(contrast)),
                    "level": level,
                    "converged": record.converged,
                    "at_bound": quantity in typical
                    and all_sides_at_bound(summary, predictors, contrast, quantity),
                }
            )
    return pd.DataFrame(rows)


def correlations_table(effects: Effects, record: Record) -> pd.DataFrame:
    """Give each parameter's correlation with each score in its formula, plain and partial."""
    rows = [
        {"parameter": p.name, "score": score, "adjusted_for": ", ".join(others)}
        | _median_and_limits(draws, record.effect_level)
        | {"p_positive": np.mean(draws > 0)}
        for p in effects.model.rule.free
        for score, others, draws in score_correlations(effects, p)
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
    return table[[*columns, "converged"]].assign(at_bound=marks)


def check_contrasts(models: Sequence[Model], names: Sequence[str], rope: Any) -> None:
    """Refuse, before any fitting, contrasts and regions that name nothing."""
    widths, with_formulas = named_numbers(rope, "--rope"), [model for model in models if model.formulas]
    if names and not with_formulas:
        raise UrnboxError("Contrasts need a formula. Pass one, like --formula 'alpha ~ group'.")
    if names:
        for model in with_formulas:
            predictors_of(model).chosen(names)
    known = [name for model in with_formulas for name in model.formulas]
    known += [str(name) for model in models if widths for name in trial_measures(model.task)]
    for name, width in widths.items():
        if not width > 0:
            raise UrnboxError(f"--rope {name}={width:g} must be positive: it is half the region's width.")
        if name not in known:
            raise UrnboxError(
                f"--rope names {name!r}. The contrasts are of {', '.join(dict.fromkeys(known))}."
            )
