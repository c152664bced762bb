"""Model frequencies are those of the exact posterior, and neither hopeless nor identical models sway them."""

import numpy as np
import pytest
from scipy import special, stats
from small_studies import urn_study

import urnbox
from urnbox.inference.scoring.frequencies import select


def selected(scores):
    return select(scores, np.random.default_rng(0))


def scores_of(people, spreads, seed=0):
    return np.random.default_rng(seed).normal(size=(people, len(spreads))) * spreads


def quadrature(scores, grid, weights):
    """Give the weights of the posterior on a grid of frequencies, and the log marginal likelihood."""
    log_weights = np.log(weights) + sum(np.log(grid @ row) for row in np.exp(scores))
    return special.softmax(log_weights), special.logsumexp(log_weights) - np.log(weights.sum())


def assert_moments(found, scores, grid, weights):
    mean = weights @ grid
    np.testing.assert_allclose(found.frequency, mean, atol=0.002)
    np.testing.assert_allclose(found.frequency_sd, np.sqrt(weights @ (grid - mean) ** 2), atol=0.002)
    exceedance = np.bincount(grid.argmax(axis=1), weights, grid.shape[1])
    np.testing.assert_allclose(found.exceedance, exceedance, atol=0.005)
    shares = grid * np.exp(scores[0])
    np.testing.assert_allclose(found.membership[0], weights @ (shares.T / shares.sum(axis=1)).T, atol=0.01)


@pytest.mark.parametrize(("people", "spread"), [(1, 1), (16, 3), (76, 0.1), (3000, 0.01), (3000, 2)])
def test_two_models_agree_with_quadrature(people, spread):
    scores, share = scores_of(people, [spread] * 2), (np.arange(4000) + 0.5) / 4000
    grid, found = np.column_stack([share, 1 - share]), selected(scores)
    weights, evidence = quadrature(scores, grid, np.ones(share.size))
    assert_moments(found, scores, grid, weights)
    tie = np.log(np.exp(scores).mean(axis=1)).sum()
    assert found.omnibus_risk == pytest.approx(special.expit(tie - evidence), abs=0.001)


@pytest.mark.parametrize(
    ("people", "spreads"), [(12, [1, 1, 1]), (76, [0.1, 0.1, 5]), (600, [0.02, 0.02, 3])]
)
def test_three_models_agree_with_quadrature(people, spreads):
    scores, line = scores_of(people, spreads), (np.arange(300) + 0.5) / 300
    pair, split = (values.ravel() for values in np.meshgrid(line, line))
    grid, found = np.column_stack([pair * split, pair * (1 - split), 1 - pair]), selected(scores)
    weights, evidence = quadrature(scores, grid, pair)
    assert_moments(found, scores, grid, weights)
    leading = np.insert(np.full((300, 2), line[:, None] / 2), found.frequency.argmin(), 1 - line, axis=1)
    tie = max(quadrature(scores, leading, line)[1], np.log(np.exp(scores).mean(axis=1)).sum())
    assert found.omnibus_risk == pytest.approx(special.expit(tie - evidence), abs=0.003)


def test_many_models_and_thousands_of_people_agree_with_the_closed_form():
    """Each person is certainly of one kind, and three of the nine models are of the first kind."""
    counts, kinds = [1500, 700, 200, 3, 0, 0, 0], [0, 0, 0, 1, 2, 3, 4, 5, 6]
    found = selected(-200.0 * (np.repeat(np.arange(7), counts)[:, None] != kinds))
    np.testing.assert_allclose(
        found.frequency, np.array([501] * 3 + [701, 201, 4, 1, 1, 1]) / 2412, rtol=0.02
    )
    rng = np.random.default_rng(1)
    first = rng.gamma(1503, size=(100_000, 1)) * rng.dirichlet([1] * 3, 100_000)
    wins = np.mean(rng.gamma(701, size=100_000) > first.max(axis=1))
    assert found.exceedance[3] == pytest.approx(wins, abs=0.01)


@pytest.mark.parametrize("guessers", [0, 2])
@pytest.mark.parametrize("hopeless", [1, 3])
def test_hopeless_models_leave_the_verdict_between_the_others(hopeless, guessers):
    rivals = -100 * np.eye(2)[[1] * 24 + [0] * 16]
    scores = np.block(
        [
            [rivals, np.full((40, hopeless), -100)],
            [np.full((guessers, 2), -100), np.zeros((guessers, hopeless))],
        ]
    )
    before, after = selected(rivals), selected(scores)
    assert before.exceedance[0] == pytest.approx(stats.beta(25, 17).sf(0.5), abs=0.001)
    assert before.omnibus_risk > 0.5
    assert after.omnibus_risk == pytest.approx(before.omnibus_risk, abs=0.005)
    np.testing.assert_allclose(after.protected_exceedance[:2], before.protected_exceedance, atol=0.005)


@pytest.mark.parametrize("lapse", ["", pytest.param("+lapse:pooled", marks=pytest.mark.slow)])
def test_identical_models_are_named_and_count_once(lapse):
    trials, twins = urn_study(priors=(0.5,)), [f"bayes{lapse}", f"base_rate_neglect{lapse}"]
    analysis = urnbox.analyze(trials, [*twins, "weighting:pooled"], min_ess=50)
    comparison, alone = analysis.comparison, urnbox.compare(analysis.fits[0], analysis.fits[2])
    for text in (str(comparison), str(analysis), analysis.report()):
        assert f"{twins[0]} and {twins[1]} are identical" in text
    assert comparison.frequencies["model"].tolist() == [" = ".join(twins), "weighting:pooled"]
    numbers = ["best_for", "frequency", "protected_exceedance"]
    assert comparison.frequencies[numbers].equals(alone.frequencies[numbers])
    assert comparison.ranking("all")[["model", "weight"]].to_numpy().tolist() == (
        alone.ranking("all")[["model", "weight"]].to_numpy().tolist()
    )
    assert set(comparison.table.loc[comparison.table["model"] == twins[1], "same_as"]) == {twins[0]}


def test_identical_models_alone_get_no_verdict_and_distinct_ones_do():
    same, distinct = (urnbox.analyze(urn_study(priors=(p,)), "bayes,base_rate_neglect") for p in (0.5, 0.49))
    assert same.comparison.frequencies.empty
    assert (len(distinct.comparison.frequencies), distinct.comparison.identities()) == (2, [])
    for claim in ("a new person best", "Models were compared"):
        assert claim not in same.report()
        assert claim in distinct.report()
