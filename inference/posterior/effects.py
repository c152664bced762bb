"""What a formula's predictors do: on the link scale, on the natural scale, and to behaviour."""

import functools
import math
from typing import NamedTuple

import numpy as np
import pandas as pd

from urnbox.inference.kernels.likelihood import Predictor
from urnbox.inference.mcmc.sampling import Posterior
from urnbox.inference.parallel import thread_map
from urnbox.inference.posterior.contrasts import Contrast, Predictors, Setting
from urnbox.inference.posterior.quantities import flat, spaced
from urnbox.models.model import Model
from urnbox.models.parameters import Parameter
from urnbox.models.populations.regression import Regression

NATURAL = "natural"
_BEHAVIOUR_DRAWS = 400


def regression(model: Model) -> Regression:
    assert isinstance(model.population, Regression)
    return model.population


def predictors_of(model: Model) -> Predictors:
    return Predictors(regression(model).designs.values(), model.cells, regression(model).averaging)


class Sides(NamedTuple):
    """Draws of a contrast's two sides on ``scale``, and of their difference in sds between people."""

    first: np.ndarray
    second: np.ndarray
    standardised: np.ndarray
    scale: str = NATURAL


class Effects:
    """The posterior of a model with formulas, ready for contrasts.

    Attributes
    ----------
    coefficients
        By parameter, as draw × column of its design's basis.
    root
        Draws of the Cholesky factor of the participant effects' covariance.
    spread
        By parameter, draws of its link-scale sd among typical people who have the same predictors.
    """

    def __init__(self, model: Model, posterior: Posterior) -> None:
        self.model, self.population, self.predictors = model, regression(model), predictors_of(model)
        hyperparameters, self.random_effects = flat(posterior.hyperparameters), flat(posterior.random_effects)
        named = {name: values for name, (_, values) in self.population.named(hyperparameters).items()}
        self.root = self.population.covariance_root(hyperparameters)
        self.coefficients = {p.name: self.population.coefficients(named, p) for p in model.rule.free}
        self.spread = {p.name: self.population.spread(self.root, p) for p in model.rule.free}
        self._expected: dict[Setting, pd.DataFrame] = {}

    def bears_on(self, p: Parameter, contrast: Contrast) -> bool:
        terms = self.population.designs[p.name].formula.term_columns
        return any(contrast.columns <= columns for columns in terms.values())

    def typical(self, p: Parameter, setting: Setting) -> np.ndarray:
        """Give draws of the population's median at one setting of the predictors."""
        design = self.population.designs[p.name]
        basis = design.shares @ self.predictors.basis(design, setting)
        return p.link.constrain(self.coefficients[p.name] @ basis)

    def of_parameter(self, p: Parameter, contrast: Contrast) -> Sides:
        """Compare the population's medians, with the other predictors averaged on the link scale.

        A difference of differences stays on the link scale. On any other, two main effects would make one.
        """
        weights = self.predictors.sides(self.population.designs[p.name], contrast)
        first, second = weights @ self.coefficients[p.name].T
        standardised = (first - second) / self.spread[p.name]
        if contrast.is_interaction and p.link.name != "identity":
            return Sides(first, second, standardised, p.link.name)
        return Sides(p.link.constrain(first), p.link.constrain(second), standardised)

    def _expected_measures(self, setting: Setting) -> pd.DataFrame:
        if setting not in self._expected:
            model, total = self.model, len(self.random_effects)
            rows, stimuli = spaced(total, min(total, _BEHAVIOUR_DRAWS)), model.stimuli
            people = np.array(self.population.unconstrained(self.random_effects[rows]))
            for k, p in enumerate(model.rule.free):
                design = self.population.designs[p.name]
                change = self.predictors.basis(design, setting) - design.basis
                people[:, k] += self.coefficients[p.name][rows] @ change.T
            expectation = model.response.expectation(functools.partial(model.task.measures, stimuli), stimuli)
            predictor = Predictor.of(model, stimuli)
            self._expected[setting] = pd.DataFrame(
                thread_map(
                    lambda own: expectation(functools.partial(predictor, model.rule.theta(own))), people
                )
            )
        return self._expected[setting]

    def of_behaviour(self, contrast: Contrast) -> dict[str, Sides]:
        """Compare the study's mean of each measure. People keep their own effects and their own trials."""
        corners = [(weights, self._expected_measures(setting)) for weights, setting in contrast.corners()]
        found = {}
        for name in corners[0][1]:
            first, second = np.sum([np.outer(weights, means[name]) for weights, means in corners], axis=0)
            found[str(name)] = Sides(first, second, np.full(first.size, np.nan))
        return found


def observed(model: Model, predictors: Predictors, contrast: Contrast) -> dict[str, float]:
    """Give the contrast in the mean of people's means of each measure, with nothing else held equal.

    A slope is read off the least-squares line through the trials, in which people weigh equally.
    """
    slopes = [step for step in contrast.steps if step.is_slope]

    def fitted(values: np.ndarray, setting: Setting) -> float:
        known = ~np.isnan(values) & predictors.rows(setting)[model.cell]
        y, who = values[known], model.participant[known]
        if not slopes:
            return pd.Series(y).groupby(who).mean().mean()
        x = model.cells[slopes[0].column].to_numpy(float)[model.cell][known]
        if len(slopes) > 1 or np.unique(x).size < 2:
            return math.nan
        slope, intercept = np.polyfit(x, y, 1, w=np.bincount(who)[who] ** -0.5)
        return intercept + slope * dict(setting)[slopes[0].column]

    return {
        name: sum((high - low) * fitted(values, setting) for (high, low), setting in contrast.corners())
        for name, values in model.task.measures(model.stimuli, model.task.outcome()).items()
    }
