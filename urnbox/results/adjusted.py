"""Regressions of people's measures, which hold other predictors equal without any model of the task."""

from typing import NamedTuple

import numpy as np
import pandas as pd

_TINY = 1e-9


class Linear(NamedTuple):
    """Linear combinations of a regression's coefficients. Those that the data do not fix are NaN.

    ``influence`` is combination × person, and its squares add up to the squared ``error``. ``sd`` is that of
    the residuals.
    """

    estimate: np.ndarray
    error: np.ndarray
    df: np.ndarray
    influence: np.ndarray
    sd: float


def _sums(values: np.ndarray, person: np.ndarray, people: int) -> np.ndarray:
    sums = np.zeros((people, *values.shape[1:]))
    np.add.at(sums, person, values)
    return sums


def _decorrelated(table: np.ndarray, person: np.ndarray) -> np.ndarray:
    """Take a random intercept out of the columns (y, x), at its maximum-likelihood variance."""
    from scipy.optimize import minimize_scalar

    counts = np.bincount(person)
    if counts.max() == 1:
        return table
    means = _sums(table, person, counts.size)[person] / counts[person, None]

    def transformed(log_ratio: float) -> np.ndarray:
        return table - means * (1 - (1 + counts[person, None] * np.exp(log_ratio)) ** -0.5)

    def deviance(log_ratio: float) -> float:
        y, x = np.split(transformed(log_ratio), [1], axis=1)
        squares = np.sum((y - x @ np.linalg.lstsq(x, y)[0]) ** 2)
        return len(y) * np.log(squares + 1e-300) + np.log1p(counts * np.exp(log_ratio)).sum()

    return transformed(minimize_scalar(deviance, bounds=(-6, 6), options={"xatol": 0.01}).x)


def regress(y: np.ndarray, x: np.ndarray, person: np.ndarray, weights: np.ndarray) -> Linear:
    """Regress ``y`` on the columns of ``x``, and give the combinations in the rows of ``weights``.

    Rows where ``y`` is NaN are passed over. People with several rows get a random intercept, so dropouts may
    be missing at random. Errors are clustered by person, and allow groups their own variances, with the
    correction and degrees of freedom of Bell and McCaffrey (2002). For two groups, that error is Welch's.
    """
    people, known, nothing = person.max() + 1, ~np.isnan(y), np.full(len(weights), np.nan)
    if not known.any():
        return Linear(nothing, nothing, nothing, np.zeros((len(weights), people)), np.nan)
    raw, person = np.column_stack([y, x])[known], person[known]
    table = _decorrelated(raw, person)
    basis, singular, rotation = np.linalg.svd(table[:, 1:], full_matrices=False)
    rank = np.sum(singular > _TINY * singular[0])
    basis, rotation, to_coefficients = basis[:, :rank], rotation[:rank], rotation[:rank].T / singular[:rank]
    projected, loadings = basis.T @ table[:, 0], weights @ to_coefficients
    estimable = np.isclose(weights @ rotation.T @ rotation, weights, atol=1e-6).all(axis=1)

    leverage = _sums(basis[:, :, None] * basis[:, None, :], person, people)
    scores = _sums(basis * (table[:, 0] - basis @ projected)[:, None], person, people)
    values, vectors = np.linalg.eigh(leverage)
    along = np.einsum("ck,pkj->cpj", loadings, vectors)
    # Someone who alone fixes a combination leaves no residual from which to judge its error.
    alone = ((abs(along) > 1e-6 * abs(along).max()) & (values > 1 - _TINY)).any(axis=(1, 2))
    adjusted = np.einsum("cpj,pkj->cpk", along / np.sqrt(np.maximum(1 - values, _TINY)), vectors)
    influence = (adjusted * scores).sum(axis=2)

    pulled = np.einsum("pjk,cpk->cpj", leverage, adjusted)
    own, lengths = (adjusted * pulled).sum(axis=2), (pulled**2).sum(axis=2)
    squares = (own**2 - 2 * own * lengths).sum(axis=1) + ((pulled.swapaxes(1, 2) @ pulled) ** 2).sum(
        axis=(1, 2)
    )
    df = (own - lengths).sum(axis=1) ** 2 / np.maximum(squares, 1e-300)
    error = np.linalg.norm(influence, axis=1)
    usable = estimable & ~alone & (error > _TINY * abs(raw[:, 0]).max() * np.linalg.norm(loadings, axis=1))
    residuals = raw[:, 0] - raw[:, 1:] @ to_coefficients @ projected
    sd = np.sqrt(residuals @ residuals / max(len(raw) - rank, 1))
    return Linear(
        np.where(estimable, loadings @ projected, np.nan), np.where(usable, error, np.nan), df, influence, sd
    )


def cell_means(values: pd.Series, cell: np.ndarray, version: np.ndarray) -> np.ndarray:
    """Average trials by cell, allowing for cells that have more of an easy version of the task."""
    units = values.groupby([cell, version]).agg(["mean", "count"]).dropna()
    if units.empty:
        return np.full(cell.max() + 1, np.nan)
    owner, counts = units.index.get_level_values(0), units["count"].to_numpy(float)[:, None]
    versions = pd.get_dummies(units.index.get_level_values(1), dtype=float).to_numpy()
    table = np.column_stack([units["mean"], versions - np.average(versions, axis=0, weights=counts[:, 0])])
    means = (
        pd.DataFrame(table * counts).groupby(owner).sum()
        / pd.DataFrame(counts).groupby(owner).sum().to_numpy()
    )
    within = (table - means.loc[owner].to_numpy()) * np.sqrt(counts)
    effects = np.linalg.lstsq(within[:, 1:].round(12), within[:, 0], rcond=_TINY)[0]
    return (means @ np.append(1, -effects)).reindex(range(cell.max() + 1)).to_numpy()


def firth_regression(y: np.ndarray, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Give a logistic regression's coefficients and covariance, with the penalty of Firth (1993).

    The penalty keeps them finite where nobody in a group has the outcome.
    """
    from scipy.special import expit

    coefficients = np.zeros(x.shape[1])
    for _ in range(200):
        chance = expit(x @ coefficients)
        weighted = x * (chance * (1 - chance))[:, None]
        covariance = np.linalg.pinv(x.T @ weighted)
        leverage = (weighted @ covariance * x).sum(axis=1)
        step = covariance @ x.T @ (y - chance + leverage * (0.5 - chance))
        coefficients += step / max(1, abs(x @ step).max())
        if abs(step).max() < 1e-8:
            break
    return coefficients, covariance
