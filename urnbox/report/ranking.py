"""Which of a condition's models leads, and whether its lead means anything."""

import pandas as pd

from urnbox.results.analysis import Analysis
from urnbox.results.fit import Fit
from urnbox.words import listed

SMALL_DIFFERENCE = 4
"""An elpd difference below this is no win, since its standard error is then unreliable."""

_TARGETS = {"lopo": "a new person", "waic": "these people's next trials"}


def ranking(analysis: Analysis, condition: str) -> pd.DataFrame:
    return analysis.comparison.ranking(condition)


def ranked_fits(analysis: Analysis, condition: str) -> list[Fit]:
    return analysis.comparison.ranked(condition)


def verdict_on_ranking(scores: pd.DataFrame) -> str:
    """Name a winner only if every rival is more than two standard errors, and a few points, behind."""
    best, rivals = scores.iloc[0], scores.iloc[1:]
    target, gap = _TARGETS[best["criterion"]], -rivals["elpd_diff"]
    behind = (gap > 2 * rivals["dse"]) & (gap >= SMALL_DIFFERENCE)
    if behind.all():
        second = rivals.iloc[0]
        return (
            f"{best['model']} predicts {target} best, {-second['elpd_diff']:.1f} points of elpd ahead of "
            f"{second['model']} (standard error {second['dse']:.1f})."
        )
    worse = f" It does beat {listed(rivals.loc[behind, 'model'])}." if behind.any() else ""
    return (
        f"No model clearly predicts {target} best. {best['model']} scores highest, but these data cannot "
        f"separate it from {listed(rivals.loc[~behind, 'model'])}.{worse}"
    )
