"""The report's account of the predictive checks."""

from collections.abc import Iterator

import pandas as pd

from urnbox.plots.replays import draw_replays
from urnbox.report.page import MOST_DRAWN, Block, bullets, paragraph, picture, table
from urnbox.results.analysis import Analysis


def _marked_rows(analysis: Analysis, rows: pd.DataFrame) -> tuple[pd.DataFrame, pd.Series]:
    """Add whether each row's fit converged, and tell which rows are of a condition's leading model."""
    keys = pd.MultiIndex.from_frame(rows[["condition", "model"]])
    failed = [(fit.condition, fit.name) for fit in analysis if not fit.converged]
    leaders = [(fit.condition, fit.name) for fit in analysis.leading()]
    return rows.assign(converged=~keys.isin(failed)), pd.Series(keys.isin(leaders), rows.index)


def checks(analysis: Analysis) -> Iterator[Block]:
    check = analysis.checks
    distribution, leading = _marked_rows(analysis, check.distribution)
    if leading.any():
        yield paragraph(
            f"Every trial was replayed {check.draws:,} times under draws from the posterior. Where what "
            "people did lies well outside the replays, the model misses something, however well it ranks."
        )
        drawn = distribution[leading]
        drawn = drawn[drawn.groupby(["condition", "group"], sort=False).ngroup() < MOST_DRAWN]
        figure = draw_replays(drawn, check)
        cut = f" The first {MOST_DRAWN} panels are drawn." if len(drawn) < leading.sum() else ""
        yield picture(figure, f"Behaviour and its replays under each condition's leading model.{cut}")
    ungrouped = ["group"] if (distribution["group"] == "all").all() else []
    measures, leading = _marked_rows(analysis, check.measures.drop(columns=ungrouped))
    yield table("Means and their replays; a small p value is a miss", measures[leading], "check_measures.csv")
    yield table("The other models", measures[~leading], "check_measures.csv", folded=True)
    settings, leading = _marked_rows(analysis, check.settings)
    yield table("By the settings of the task", settings[leading], "check_settings.csv", folded=True)
    people, leading = _marked_rows(analysis, check.participants.drop(columns=[*ungrouped, "p_value"]))
    bad = people[leading & people.pop("badly_fitted").astype(bool)]
    yield table("Participants whom the leading model fits badly", bad, "check_participants.csv")
    yield bullets(check.notes)
