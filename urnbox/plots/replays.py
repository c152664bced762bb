"""Figures of predictive checks: what people did, over what replays of their trials give."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from urnbox.models.errors import UrnboxError
from urnbox.models.tasks import TASKS
from urnbox.plots.canvas import BLUE, INK, SKY, Style, dots, facets, finish, label
from urnbox.results.analysis import Analysis
from urnbox.results.predictive_checks import PredictiveCheck

_AXES = {curve: labels for task in TASKS.values() for curve, labels in task.words.axes.items()}


def draw_band(ax: Axes, rows: pd.DataFrame, level: float) -> None:
    """Draw one curve of a check's ``distribution``: the replays' band and mean, and what was observed."""
    x = rows["value"]
    band: Style = {"color": SKY, "alpha": 0.5, "linewidth": 0, "label": f"{level:.0%} of replays"}
    ax.fill_between(x, rows["lower"], rows["upper"], **band)
    ax.plot(x, rows["predicted"], color=BLUE, linewidth=1 if x.size < 50 else 0.6, label="mean of replays")
    if rows["observed"].notna().any():
        dots(ax, x, rows["observed"], color=INK, markersize=3 if x.size < 50 else 1.8, label="observed")
    ax.xaxis.set_major_locator(MaxNLocator(4, integer=np.ptp(x) > 1, steps=[1, 2, 5, 10]))


def draw_replays(distribution: pd.DataFrame, check: PredictiveCheck) -> Figure:
    """Draw part of a check's ``distribution``."""
    parts: list[Any] = list(distribution.groupby(["condition", "group", "model", "measure"], sort=False))
    several = distribution.groupby("condition")["model"].nunique().max() > 1
    keys = [((model if several else "", measure), (c, group)) for (c, group, model, measure), _ in parts]
    figure, axes = facets(keys, height=1.3)
    for ax, ((condition, group, model, measure), rows) in zip(axes, parts, strict=True):
        draw_band(ax, rows, check.level)
        where = condition if group == "all" else f"{condition}: {group}"
        across, up = _AXES[measure]
        label(ax, where, model, x=across, y=up, converged=(condition, model) not in check.unconverged)
    return finish(figure, check.simulated)


def predictive_checks(check: PredictiveCheck | Analysis, model: str | None = None) -> Figure:
    """Draw the observed draws to decision, shares of H1 choices or reports over the band of their replays.

    Parameters
    ----------
    check
        The result of ``predictive_check``, ``fit`` or ``analyze``.
    model
        Draw only this model.
    """
    check = check.checks if isinstance(check, Analysis) else check
    if not isinstance(check, PredictiveCheck) or check.distribution.empty:
        raise UrnboxError("This figure needs the result of predictive_check, fit or analyze. Pass that.")
    table = check.distribution
    if model is not None and model not in set(table["model"]):
        raise UrnboxError(f"{model!r} was not checked. Choose from {', '.join(table['model'].unique())}.")
    return draw_replays(table[table["model"] == model] if model else table, check)
