"""Rank plots of simulation-based calibration."""

from typing import Protocol

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from urnbox.inference.simulation.calibration import RANKS, uniform_band
from urnbox.plots.canvas import BLUE, PALE, RED, finish, label, panels


class Ranks(Protocol):
    """What the figure reads of the result of ``calibrate``."""

    @property
    def table(self) -> pd.DataFrame: ...

    @property
    def ranks(self) -> pd.DataFrame: ...


def calibration_ranks(result: Ranks, level: float = 0.99) -> Figure:
    """Draw how far each quantity's distribution of ranks is from uniform.

    A right sampler's curve stays inside the band with probability ``level``. A hump or a trough is a bias,
    and a wave is a posterior that is too narrow or too wide.
    """
    figure, axes = panels(len(result.table), height=1.1)
    ranks = result.ranks.groupby(["condition", "model", "quantity"])["rank"]
    several = len(result.table.drop_duplicates(["condition", "model"])) > 1
    share = np.arange(RANKS + 1) / RANKS
    for ax, row in zip(axes, result.table.to_dict("records"), strict=True):
        own = ranks.get_group((row["condition"], row["model"], row["quantity"]))
        lower, upper = np.pad(uniform_band(len(own), level), ((0, 0), (1, 0))) - share
        ax.fill_between(share, lower, upper, color=PALE, linewidth=0, label=f"{level:.0%} band")
        gap = np.append(0, np.bincount(own, minlength=RANKS).cumsum() / len(own)) - share
        colour, verdict = (BLUE, "passes") if row["uniform"] else (RED, "FAILS")
        ax.plot(share, gap, color=colour, linewidth=1.2, label=f"{len(own)} studies: {verdict}")
        title = f"{row['condition']}, {row['model']}" if several else f"p = {row['p_value']:.2g}"
        first = ax.get_subplotspec().is_first_col()  # type: ignore[union-attr]
        label(ax, row["quantity"], title, x="rank of the truth", y="ECDF − uniform" if first else "")
    return finish(figure, simulated=True)
