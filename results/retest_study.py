"""Reliability and the effect of the condition, in the people who did the 25-box task twice."""

import box25_study
import pandas as pd
from workspace import Workspace

import urnbox
from urnbox import plots

FOLDER, CREDIT = box25_study.FOLDER, box25_study.CREDIT
FILES = [*box25_study.FILES, "box_eisenberg2019_retest.csv"]
MODEL = "collapsing"


def returning(space: Workspace) -> list[pd.DataFrame]:
    """Give each session's trials, of the people who have both."""
    sessions = [pd.read_csv(space.data / file) for file in FILES]
    both = set.intersection(*(set(trials["participant"]) for trials in sessions))
    return [trials[trials["participant"].isin(both)] for trials in sessions]


def plain_correlations(sessions: list[pd.DataFrame]) -> pd.DataFrame:
    """Correlate people's mean draws between the two sessions, in each condition."""
    means = urnbox.measures(sessions).pivot(
        index=["condition", "participant"], columns="session", values="draws_to_decision"
    )
    rows = [
        (condition, len(people.dropna()), people.corr().iloc[0, 1])
        for condition, people in means.groupby("condition")
    ]
    return pd.DataFrame(rows, columns=["condition", "participants", "correlation_of_mean_draws"])


def with_predictor(space: Workspace, sessions: list[pd.DataFrame], predictor: str) -> urnbox.Analysis:
    """Fit the model with this predictor on every free parameter."""
    free = urnbox.build(sessions[0], MODEL, joint=True).rule.free
    formulas = [f"{parameter.name} ~ {predictor}" for parameter in free]
    analysis = urnbox.fit(
        sessions, MODEL, formula=formulas, max_iterations=space.max_iterations, progress=True
    )
    print(analysis.headline)
    return analysis


def rebuild(space: Workspace) -> None:
    sessions = returning(space)
    by_session = with_predictor(space, sessions, "session")
    space.table("reliability", by_session.reliability.merge(plain_correlations(sessions)))
    space.table("session_effects", by_session.effects)

    by_condition = with_predictor(space, sessions[:1], "condition")
    space.table("condition_effects", by_condition.effects)
    space.table("condition_contrasts", by_condition.contrasts)
    space.figure("condition_effects", plots.effects(by_condition))
