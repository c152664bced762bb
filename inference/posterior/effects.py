"""What a formula's predictors do: on the link scale, on the natural scale, and to behaviour."""

import functools
import itertools
import math
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from urnbox.inference.kernels.likelihood import Predictor
from urnbox.inference.parallel import thread_map
from urnbox.inference.posterior.quantities import flat, spaced
from urnbox.models.model import Model
from urnbox.models.populations.predictors import level_name, levels
from urnbox.models.populations.regression import Regression, varying_within

_BEHAVIOUR_DRAWS = 400


class Contrast(NamedTuple):
    """Everyone with ``column`` set to ``high``, against everyone with it set to ``low``."""

    column: str
    high: Any
    low: Any

    @property
    def name(self) -> str:
        return f"{self.column}: {level_name(self.high)} - {level_name(self.low)}"


def regression(model: Model) -> Regression:
    assert isinstance(model.population, Regression)
    return model.population


def has_levels(model: Model, column: str) -> bool:
    """Tell whether a predictor is compared by its levels: a factor is, and so is a number with two values."""
    return column in regression(model).factors or model.cells[column].nunique() == 2


def grouping_factors(model: Model) -> list[str]:
    """Name the predictors that make groups of people."""
    columns = [name for name in list(model.cells)[1:] if has_levels(model, name)]
    return [name for name in columns if not varying_within(model.cells, [name])]


def default_contrasts(model: Model) -> Iterator[Contrast]:
    """Give every pair of a factor's levels; for a number, one sd above its mean against the mean."""
    for column in list(model.cells)[1:]:
        values = model.cells[column]
        if has_levels(model, column):
            for low, high in itertools.combinations(levels(values), 2):
                yield Contrast(column, high, low)
        else:
            # Rounded to three digits of the sd, so that the contrast is exactly what its name says.
            moments = regression(model).averaging.mean_and_sd(values)
            decimals = 2 - math.floor(math.log10(moments[1]))
            mean, sd = (round(value, decimals) + 0.0 for value in moments)
            yield Contrast(column, round(mean + sd, decimals), mean)


def _basis(model: Model, parameter: str, column: str, value: Any) -> np.ndarray:
    return regression(model).designs[parameter].at(model.cells.assign(**{column: value}))


def typical_values(
    model: Model, hyperparameters: Mapping[str, Any], contrast: Contrast
) -> dict[str, np.ndarray]:
    """Give link-scale draws, as (high, low) × draw, of each parameter that the contrast bears on.

    They are the population's median, with the other predictors averaged over the study on the link scale.
    """
    population = regression(model)
    return {
        p.name: np.array(
            [
                population.coefficients(hyperparameters, p)
                @ (population.designs[p.name].shares @ _basis(model, p.name, contrast.column, value))
                for value in (contrast.high, contrast.low)
            ]
        )
        for p in model.rule.free
        if contrast.column in population.designs[p.name].formula.columns
    }


def observed(model: Model, contrast: Contrast) -> dict[str, float]:
    """Give the difference in the mean of people's means of each measure, with nothing else held equal.

    For a number, it is read off the least-squares line through the trials, in which people weigh equally.
    """
    column = model.cells[contrast.column].to_numpy()[model.cell]
    by_level, differences = contrast.column in regression(model).factors, {}
    for name, values in model.task.measures(model.stimuli, model.task.outcome()).items():
        known = ~np.isnan(values)
        x, y, who = column[known], values[known], model.participant[known]
        if by_level:
            means = pd.Series(y).groupby([x, who]).mean().groupby(level=0).mean()
            differences[name] = means.get(contrast.high, np.nan) - means.get(contrast.low, np.nan)
        elif np.unique(x).size > 1:
            slope = np.polyfit(x.astype(float), y, 1, w=np.bincount(who)[who] ** -0.5)[0]
            differences[name] = slope * (contrast.high - contrast.low)
    return differences


def behaviour(
    model: Model, hyperparameters: Mapping[str, Any], random_effects: np.ndarray, contrast: Contrast
) -> dict[str, np.ndarray]:
    """Give draws, as (high, low) × draw, of the study's mean of each of the task's measures.

    The study's people keep their own effects and trials, and only the predictor changes.
    """
    population, stimuli = regression(model), model.stimuli
    expectation = model.response.expectation(functools.partial(model.task.measures, stimuli), stimuli)
    rows = spaced(len(random_effects), min(len(random_effects), _BEHAVIOUR_DRAWS))
    sides = np.array([population.unconstrained(random_effects[rows])] * 2)
    for side, value in zip(sides, (contrast.high, contrast.low), strict=True):
        for k, p in enumerate(model.rule.free):
            change = _basis(model, p.name, contrast.column, value) - population.designs[p.name].basis
            side[:, k] += population.coefficients(hyperparameters, p)[rows] @ change.T
    predictor = Predictor.of(model, stimuli)
    means = thread_map(
        lambda side: expectation(functools.partial(predictor, model.rule.theta(side))), flat(sides)
    )
    return {name: np.reshape([mean[name] for mean in means], (2, -1)) for name in means[0]}
