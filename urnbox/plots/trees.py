"""The ideal observer's trees (Skogvang 2021). A draw moves one step right: up if red, down if blue."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import PathCollection
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from urnbox.models.errors import UrnboxError
from urnbox.plots.canvas import BLUE, FONT, GREY, INK, PALE, RED, Style, finish, label, panels, segments
from urnbox.results.observer_tables import ObserverTables

_ACTIONS = {
    "open": ("draw again", GREY, "o"),
    "red": ("name red", RED, "^"),
    "blue": ("name blue", BLUE, "v"),
    "either": ("name either", INK, "D"),
}
_MOST_WITH_NUMBERS = 15


def _lead(states: pd.DataFrame) -> np.ndarray:
    return (2 * states["red"] - states["opened"]).to_numpy()


def _tree(observer: ObserverTables, title: str, branching: pd.DataFrame) -> tuple[Figure, Axes, float]:
    """Draw the axes, and the branches from some states. Also give the points that a node may take up."""
    figure, (ax,) = panels(1, height=5.4, width=7.2)
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_locator(MaxNLocator(13, integer=True, steps=[1, 2, 5, 10]))
    for is_red in (0, 1):
        ends = branching.assign(opened=branching["opened"] + 1, red=branching["red"] + is_red)
        ends = ends[["opened", "red"]].merge(observer.losses)
        x, y = ends["opened"], _lead(ends)
        segments(ax, x - 1, y + 1 - 2 * is_red, x, y, color=PALE, zorder=0, rasterized=False)
    label(ax, title, observer.setting, x="draws so far", y="red minus blue")
    ax.margins(0.045)
    return figure, ax, min(350 / (observer.size + 1), 26)


def probability_tree(observer: ObserverTables) -> Figure:
    """Draw the probability that red is the right answer, in every state.

    Parameters
    ----------
    observer
        The result of ``urnbox.observer``.
    """
    states, small = observer.losses, observer.size <= _MOST_WITH_NUMBERS
    figure, ax, node = _tree(observer, "Probability that red is right", states if small else states.iloc[:0])
    shades = LinearSegmentedColormap.from_list("blue to red", [BLUE, "#F2F2F2", RED])
    x, y, chance = states["opened"], _lead(states), states["p_red"]
    nodes = ax.scatter(x, y, node**2, chance, cmap=shades, vmin=0, vmax=1, linewidths=0)
    if small:
        for i, lead, p in zip(x, y, chance, strict=True):
            # Rounding must not turn a near certainty into a certainty.
            text = (
                f"{p:g}" if p in (0, 1) else ">.99" if p >= 0.995 else "<.01" if p < 0.005 else f"{p:.2f}"[1:]
            )
            colour = "white" if p < 0.12 else "black"
            ax.text(i, lead, text, ha="center", va="center", fontsize=FONT - 1, color=colour)
    _colour_bar(figure, ax, nodes)
    return figure


def _colour_bar(figure: Figure, ax: Axes, nodes: PathCollection) -> None:
    bar = figure.colorbar(nodes, cax=ax.inset_axes((0.04, 0.93, 0.25, 0.025)), orientation="horizontal")
    bar.ax.tick_params(labelsize=FONT - 1)


def _draw_path(ax: Axes, observer: ObserverTables) -> None:
    if observer.outcome:
        path = observer.path
        layer = 1 if observer.size <= _MOST_WITH_NUMBERS else 3  # Small nodes would hide it.
        ax.plot(path["opened"], _lead(path), color=INK, linewidth=1.6, zorder=layer, label="this sequence")


def _noisy_tree(observer: ObserverTables) -> Figure:
    states = observer.losses[observer.losses["opened"] >= observer.start]
    title = "The noisy planner's chance of deciding (large where she often comes)"
    figure, ax, node = _tree(observer, title, states.iloc[:0])
    area = node**2 * (0.06 + 0.94 * np.sqrt(states["reached"] / states["reached"].max()))
    deciding = 1 - states["chance_open"]
    nodes = ax.scatter(
        states["opened"], _lead(states), area, deciding, vmin=0, vmax=1, linewidths=0, zorder=2
    )
    _colour_bar(figure, ax, nodes)
    _draw_path(ax, observer)
    return finish(figure)


def _reached(observer: ObserverTables) -> np.ndarray:
    """Tell which states she can come to, given that she stops where she should."""
    states = observer.losses
    ahead = {(observer.start, red) for red in range(observer.start + 1)}
    reached = np.zeros(len(states), bool)
    for k, (i, red, action) in enumerate(zip(states["opened"], states["red"], states["action"], strict=True)):
        reached[k] = (i, red) in ahead
        if reached[k] and action == "open":
            ahead |= {(i + 1, red), (i + 1, red + 1)}
    return reached


def decision_tree(observer: ObserverTables) -> Figure:
    """Draw the ideal observer's action in every state, faintly where she never comes, and her path.

    For a noisy planner, draw her chance of deciding in every state.

    Parameters
    ----------
    observer
        The result of ``urnbox.observer``.
    """
    if observer.eta is not None:
        return _noisy_tree(observer)
    states, reached = observer.losses, _reached(observer)
    title = "The ideal observer's actions (faint where she never comes)"
    figure, ax, node = _tree(observer, title, states[reached & (states["action"] == "open")])
    for action, (name, colour, marker) in _ACTIONS.items():
        style: Style = {"color": colour, "marker": marker, "linestyle": "none"}
        style |= {"markerfacecolor": "white" if action == "open" else colour}
        size: Style = {"markersize": max(node * 0.5, 3), "markeredgewidth": min(node / 12, 1)}
        for rows, alpha in ((reached, 1), (~reached, 0.22)):
            chosen = states[rows & (states["action"] == action)]
            ax.plot(chosen["opened"], _lead(chosen), alpha=alpha, gid=action, **style | size)
        if (states["action"] == action).any():
            ax.plot([], [], label=name, **style)
    _draw_path(ax, observer)
    return finish(figure)


def observer_path(observer: ObserverTables) -> Figure:
    """Draw the three expected losses along the sequence, up to where the trial ends.

    Parameters
    ----------
    observer
        The result of ``urnbox.observer`` with a ``sequence``.
    """
    if observer.sequence is None:
        raise UrnboxError("This observer has no path. Call observer(..., sequence='RRBR').")
    figure, (ax,) = panels(1, height=2.8, width=7.2)
    path, seen = observer.path, observer.sequence[: observer.draws]
    top = np.nanmax([1, *path[["loss_red", "loss_blue"]].max(), min(path["loss_open"].max(), 2)])
    bottom = np.nanmin([0, path["loss_open"].min()])
    for action, dashes in (("red", "--"), ("blue", "-."), ("open", "-")):
        name, colour, marker = _ACTIONS[action]
        style: Style = {"color": colour, "marker": marker, "markersize": 5 if len(seen) < 30 else 2}
        ax.plot(path["opened"], path[f"loss_{action}"], linestyle=dashes, label=name, **style)
    for i, letter in enumerate(seen, 1):
        size = min(FONT + 2, 480 / len(seen))
        colour = RED if letter == "R" else BLUE
        ax.text(
            i,
            bottom - 0.07 * top,
            letter,
            color=colour,
            fontsize=size,
            weight="bold",
            ha="center",
            va="center",
        )
    ax.axvline(len(seen), ymin=0.1, color=INK, linewidth=0.8, linestyle=":", zorder=0)
    ax.set(xlim=(-0.5, max(len(seen), 3) + 0.5), ylim=(bottom - 0.13 * top, 1.04 * top))
    ax.xaxis.set_major_locator(MaxNLocator(13, integer=True, steps=[1, 2, 5, 10]))
    label(ax, observer.ending.capitalize(), observer.setting, x="draws so far", y="expected loss")
    return finish(figure)
