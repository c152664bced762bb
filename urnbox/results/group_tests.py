"""Compare groups of people pair by pair, for the tables. Each interval here stands alone."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from urnbox.results.adjusted import firth_regression, regress

MOST_LEVELS = 12
"""More groups than this are compared with the baseline only."""

type ByPair = dict[tuple[str, str], dict[str, Any]]


def odds_ratio(yes: Sequence[int], sizes: Sequence[int], level: float) -> dict[str, float]:
    """Give the sample odds ratio of two groups, its exact conditional interval, and Fisher's exact p value.

    Nothing is added to empty cells. The ratio and one limit are then 0 or infinite; the other limit holds.
    """
    from scipy import stats

    table = np.column_stack([yes, np.subtract(sizes, yes)])
    lower, upper = stats.contingency.odds_ratio(table).confidence_interval(level)
    test = stats.fisher_exact(table)
    return {"odds_ratio": test.statistic, "lower": lower, "upper": upper, "p_value": test.pvalue}


def mean_difference(first: np.ndarray, second: np.ndarray, level: float) -> dict[str, float]:
    """Give the difference of two groups' means, with Welch's interval and p value, and Hedges' g."""
    from scipy import stats

    found = {"first": first.mean(), "second": second.mean(), "difference": first.mean() - second.mean()}
    if min(first.size, second.size) < 2 or max(np.ptp(first), np.ptp(second)) < 1e-12:
        return found
    sizes, variances = np.array([first.size, second.size]), np.array([first.var(ddof=1), second.var(ddof=1)])
    errors, df = variances / sizes, sizes.sum() - 2
    error = np.sqrt(errors.sum())
    welch_df = errors.sum() ** 2 / (errors**2 / (sizes - 1)).sum()
    reach = error * stats.t.ppf((1 + level) / 2, welch_df)
    return found | {
        "lower": found["difference"] - reach,
        "upper": found["difference"] + reach,
        "p_value": 2 * stats.t.sf(abs(found["difference"]) / error, welch_df),
        "hedges_g": found["difference"] / np.sqrt((sizes - 1) @ variances / df) * (1 - 3 / (4 * df - 1)),
    }


class Sample:
    """One value for each person, in one condition and version, with her group and covariates.

    Attributes
    ----------
    groups
        The values by group, the baseline first.
    pairs
        Those that are compared, as (baseline, group).
    """

    def __init__(
        self, where: dict[str, Any], group: pd.Series, values: pd.Series, covariates: pd.DataFrame
    ) -> None:
        self.where, self._group, self._values = where, group, values.to_numpy(float)
        self._covariates = covariates.loc[:, covariates.nunique() > 1]
        self.groups = {str(name): own.to_numpy(float) for name, own in values.groupby(group)}
        self.pairs = list(itertools.combinations(self.groups, 2))
        if len(self.groups) > MOST_LEVELS:
            self.pairs = self.pairs[: len(self.groups) - 1]

    def _design(self) -> tuple[np.ndarray, np.ndarray]:
        """Give a column for each group and then the covariates, and each pair's weights on those columns."""
        covariates = pd.get_dummies(self._covariates, drop_first=True).astype(float)
        scaled = ((covariates - covariates.mean()) / covariates.std()).dropna(axis=1)
        x = np.column_stack([*(self._group == name for name in self.groups), scaled]).astype(float)
        unit = dict(zip(self.groups, np.eye(x.shape[1]), strict=False))
        return x, np.array([unit[group] - unit[baseline] for baseline, group in self.pairs])

    def _by_pair(self, name: str, *numbers: np.ndarray) -> ByPair:
        columns = [f"adjusted_{own}" for own in (name, "lower", "upper")]
        return {
            pair: dict(zip(columns, row, strict=True)) | {"adjusted_for": ", ".join(self._covariates)}
            for pair, row in zip(self.pairs, np.transpose(numbers), strict=True)
        }

    def adjusted_differences(self, level: float) -> ByPair:
        from scipy.special import stdtrit

        if self._covariates.empty or not self.pairs:
            return {}
        x, weights = self._design()
        found = regress(self._values, x, np.arange(len(x)), weights)
        reach = found.error * stdtrit(found.df, (1 + level) / 2)
        return self._by_pair("difference", found.estimate, found.estimate - reach, found.estimate + reach)

    def adjusted_odds_ratios(self, level: float) -> ByPair:
        from scipy.special import ndtri

        if self._covariates.empty or not self.pairs or not np.ptp(self._values):
            return {}
        x, weights = self._design()
        if np.linalg.matrix_rank(x) < x.shape[1]:
            return {}
        coefficients, covariance = firth_regression(self._values, x)
        estimate = weights @ coefficients
        reach = np.sqrt((weights @ covariance * weights).sum(axis=1)) * ndtri((1 + level) / 2)
        return self._by_pair("odds_ratio", *np.exp([estimate, estimate - reach, estimate + reach]))
