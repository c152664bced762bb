"""Effect sizes and Bayes factors from inside a model with formulas. They are of the true parameters."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from urnbox.inference.posterior.effects import Effects
from urnbox.inference.posterior.quantities import spaced
from urnbox.models.parameters import Parameter
from urnbox.models.populations.priors import Prior
from urnbox.models.populations.regression import variance_between

WIDTHS = (1, 0.5, 2)
"""The widths of the prior, as multiples of its own, at which a Bayes factor is given."""
_DRAWS = 2000
_IN_THE_TAIL = 0.02


def standardised_effects(effects: Effects, p: Parameter) -> np.ndarray:
    """Give draw × term of coefficients, in sds of people who have the same predictors.

    For a level of a factor that is Cohen's d of the true parameters. For a number it is per sd of the number.
    """
    design = effects.population.designs[p.name]
    terms = effects.coefficients[p.name] @ design.to_terms.T * design.term_spreads(effects.model.cells)
    return terms / effects.spread[p.name][:, None]


def _bootstrap_weights(people: int) -> np.ndarray:
    return np.random.default_rng(0).dirichlet(np.ones(people), _DRAWS)


def score_correlations(effects: Effects, p: Parameter) -> Iterator[tuple[str, list[str], np.ndarray]]:
    """Give draws of a parameter's correlation with each numeric predictor that describes people.

    The parameter is a person's mean on the link scale: m + e, where the formula predicts m. With a score x,
    r = cov(x, m)/√(var x·(var m + var e)). Each score comes plain, and then with the other predictors that
    describe people partialled out of x and m. Those are named beside it. The people are a sample too, so each
    draw weighs them by the Bayesian bootstrap (Rubin 1981).
    """
    population, predictors, cells = effects.population, effects.predictors, effects.model.cells
    design = population.designs[p.name]
    between = [name for name in design.formula.columns if name not in predictors.within]

    def by_person(values: np.ndarray) -> np.ndarray:
        return pd.DataFrame(values).groupby(population.participant_of_cell).mean().to_numpy()

    for score in (name for name in between if not predictors.has_levels(name)):
        basis, rows = by_person(design.basis), spaced(len(effects.random_effects), _DRAWS)
        coefficients, people = effects.coefficients[p.name][rows], len(basis)
        unexplained = variance_between(effects.root[rows], by_person(population.loadings(p)), 1 / people)
        x = by_person(cells[score].to_numpy(float))
        values = np.column_stack([(x - x.mean()) / x.std(), basis])
        moments = np.tensordot(_bootstrap_weights(people), values[:, :, None] * values[:, None, :], 1)
        without_score = np.isclose(predictors.basis(design, ((score, cells[score].max()),)), design.basis)
        others = [name for name in between if name != score]
        cases = [([], np.array([1])), (others, 1 + np.flatnonzero(without_score.all(axis=0)))]
        for adjusted_for, controls in cases if others else cases[:1]:
            across = moments[:, :, controls]
            left = moments - across @ np.linalg.pinv(across[:, controls]) @ across.swapaxes(1, 2)
            explained = np.einsum("di,dij,dj->d", coefficients, left[:, 1:, 1:], coefficients)
            covariance = (coefficients * left[:, 0, 1:]).sum(axis=1)
            yield score, adjusted_for, covariance / np.sqrt(left[:, 0, 0] * (explained + unexplained))


def _density_at_zero(draws: np.ndarray) -> float:
    """Use a kernel estimate that keeps the draws' variance or, where few draws come near 0, a Gaussian."""
    mean, sd = draws.mean(), draws.std()
    width = draws.size**-0.2 if _IN_THE_TAIL < np.mean(draws > 0) < 1 - _IN_THE_TAIL else 1
    centres = mean + (draws - mean) * np.sqrt(1 - width**2)
    return float(np.exp(-0.5 * (centres / (width * sd)) ** 2).mean() / (width * sd * np.sqrt(2 * np.pi)))


def savage_dickey(draws: np.ndarray, weights: np.ndarray, prior: Prior) -> tuple[list[float], float]:
    """Give the Bayes factors for a term being 0, at each of ``WIDTHS``, and its prior's median size.

    The term is a weighted sum of coefficients that each have the ``prior``. The factor is its posterior
    density at 0 over its prior density there (Dickey and Lientz 1970). Other widths reweigh the draws.
    """
    *smaller, largest = sorted(weights[abs(weights) > 1e-9 * abs(weights).max()], key=abs)
    rng = np.random.default_rng(0)
    rest = np.reshape(prior.draw(rng, (_DRAWS, len(smaller))) @ smaller, -1) if smaller else np.zeros(1)

    def prior_density(values: np.ndarray) -> np.ndarray:
        return np.exp(prior.log_density((values[:, None] - rest) / largest)).mean(axis=1) / abs(largest)

    # The mean of each slice of the sorted draws stands for it.
    points = np.array([part.mean() for part in np.array_split(np.sort(draws), min(draws.size, 100))])
    with np.errstate(divide="ignore", invalid="ignore"):
        factor, density = _density_at_zero(draws) / prior_density(np.zeros(1))[0], prior_density(points)
        factors = [factor / np.mean(prior_density(points / width) / width / density) for width in WIDTHS]
    return factors, float(np.median(abs(largest * prior.quantile(np.arange(0.5, _DRAWS) / _DRAWS) + rest)))
