"""Effect sizes from inside a model with formulas. They are of the true parameters, not of noisy estimates."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from urnbox.inference.posterior.effects import has_levels, regression
from urnbox.models.model import Model
from urnbox.models.parameters import Parameter
from urnbox.models.populations.regression import varying_within


def _coefficients(model: Model, hyperparameters: np.ndarray, p: Parameter) -> np.ndarray:
    named = {name: values for name, (_, values) in model.population.named(hyperparameters).items()}
    return regression(model).coefficients(named, p)


def _loadings(model: Model, p: Parameter) -> np.ndarray:
    """Give the weight of each participant effect in one parameter, as cell × effect."""
    population = regression(model)
    return population.loading.T * [effect.parameter.name == p.name for effect in population.effects]


def _variance(
    model: Model, hyperparameters: np.ndarray, loadings: np.ndarray, shares: np.ndarray
) -> np.ndarray:
    """Give draws of the variance between people, lᵀΣl, averaged over the rows l of ``loadings``."""
    root = regression(model).covariance_root(hyperparameters)
    return ((loadings.T * shares) @ loadings @ root * root).sum(axis=(1, 2))


def spread_of_people(model: Model, hyperparameters: np.ndarray, p: Parameter) -> np.ndarray:
    """Give draws of a parameter's link-scale sd among people who have the same predictors."""
    shares = regression(model).designs[p.name].shares
    return np.sqrt(_variance(model, hyperparameters, _loadings(model, p), shares))


def standardised_effects(model: Model, hyperparameters: np.ndarray, p: Parameter) -> np.ndarray:
    """Give draw × term of coefficients, in sds of people who have the same predictors.

    For a level of a factor that is Cohen's d of the true parameters. For a number it is per sd of the number.
    """
    design = regression(model).designs[p.name]
    effects = _coefficients(model, hyperparameters, p) @ design.to_terms.T * design.term_spreads(model.cells)
    return effects / spread_of_people(model, hyperparameters, p)[:, None]


def score_correlations(
    model: Model, hyperparameters: np.ndarray, p: Parameter
) -> Iterator[tuple[str, list[str], np.ndarray]]:
    """Give draws of a parameter's correlation with each numeric predictor that describes people.

    The parameter is a person's mean on the link scale: m + e, where the formula predicts m. With a score x,
    r = cov(x, m)/√(var x·(var m + var e)). Each score comes plain, and then with the other predictors that
    describe people partialled out of x and m. Those are named beside it.
    """
    population, cells = regression(model), model.cells
    design = population.designs[p.name]
    within = varying_within(cells, design.formula.columns)
    between = [name for name in design.formula.columns if name not in within]

    def by_person(values: np.ndarray) -> np.ndarray:
        return pd.DataFrame(values).groupby(population.participant_of_cell).mean().to_numpy()

    basis, coefficients = by_person(design.basis), _coefficients(model, hyperparameters, p)
    shares = np.full(len(basis), 1 / len(basis))
    unexplained = _variance(model, hyperparameters, by_person(_loadings(model, p)), shares)
    for score in (name for name in between if not has_levels(model, name)):
        values = np.column_stack([by_person(cells[score].to_numpy(float)), basis])
        without_score = np.isclose(design.at(cells.assign(**{score: cells[score].max()})), design.basis)
        cases = [
            ([], basis[:, :1]),
            ([n for n in between if n != score], basis[:, without_score.all(axis=0)]),
        ]
        for others, controls in cases[: len(between)]:
            left = values - controls @ np.linalg.lstsq(controls, values)[0]
            moments = left.T @ left / len(left)
            explained = (coefficients @ moments[1:, 1:] * coefficients).sum(axis=1)
            yield (
                score,
                others,
                coefficients @ moments[0, 1:] / np.sqrt(moments[0, 0] * (explained + unexplained)),
            )
