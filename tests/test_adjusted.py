"""Regressions of people's measures, against SciPy, statsmodels and closed forms."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import special, stats

from urnbox.results.adjusted import cell_means, firth_regression, regress


def test_two_groups_get_welchs_error_and_adjustment_is_least_squares():
    rng = np.random.default_rng(0)
    group, score = np.repeat([0.0, 1], [20, 8]), rng.normal(size=28)
    y, x = rng.normal(group + score, 1 + 2 * group), np.column_stack([np.ones(28), group, score])
    plain, test = (
        regress(y, x[:, :2], np.arange(28), np.eye(2)[1:]),
        stats.ttest_ind(y[20:], y[:20], equal_var=False),
    )
    assert plain.estimate / plain.error == pytest.approx(test.statistic)
    found, expected = regress(y, x, np.arange(28), np.eye(3)), sm.OLS(y, x).fit(cov_type="HC2")
    np.testing.assert_allclose([found.estimate, found.error], [expected.params, expected.bse])


def test_a_change_within_people_gets_the_paired_test():
    before, after = np.random.default_rng(0).multivariate_normal([0, 0.5], [[1, 0.8], [0.8, 1]], 12).T
    x = np.column_stack([np.ones(24), np.repeat([0, 1], 12)])
    found = regress(np.append(before, after), x, np.tile(np.arange(12), 2), np.eye(2)[1:])
    test = stats.ttest_rel(after, before)
    assert [*found.estimate / found.error, *found.df] == pytest.approx([test.statistic, test.df])


def test_dropouts_are_allowed_for_as_in_a_mixed_model():
    rng, person, later = np.random.default_rng(0), np.tile(np.arange(60), 2), np.repeat([0, 1], 60)
    y = rng.normal(0, 2, 60)[person] + rng.normal(size=120)
    stayed = (later == 0) | (y[person] > -1)
    x = np.column_stack([np.ones(120), later])
    found = regress(np.where(stayed, y, np.nan), x, person, np.eye(2))
    expected = sm.MixedLM(y[stayed], x[stayed], person[stayed]).fit(reml=False).fe_params
    np.testing.assert_allclose(found.estimate, expected, atol=0.005)


def test_a_group_of_one_has_no_error():
    x = np.column_stack([np.ones(5), [0, 0, 0, 0, 1]])
    assert np.isnan(regress(np.array([1.0, 2, 4, 3, 9]), x, np.arange(5), np.eye(2)[1:]).error).all()


def test_more_trials_of_a_hard_version_make_no_difference():
    cell, version = np.repeat([0, 1], 4), np.array([0, 0, 0, 1, 0, 1, 1, 1])
    assert cell_means(pd.Series(3.0 + 4 * version), cell, version) == pytest.approx([5, 5])


def test_firths_regression_adds_a_half_to_each_cell_of_a_table():
    y, group = np.repeat([1.0, 0, 0], [4, 6, 9]), np.repeat([1.0, 0], [10, 9])
    coefficients, _ = firth_regression(y, np.column_stack([np.ones(19), group]))
    assert coefficients.cumsum() == pytest.approx(special.logit([0.5 / 10, 4.5 / 11]))
