"""An axis for estimates, which may span many powers of ten, be zero or negative, or be infinite."""

from collections.abc import Callable
from typing import Any, Literal

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, NullLocator

from urnbox.plots.canvas import PALE


def _choose_scale(finite: np.ndarray, bins: int) -> tuple[dict[str, Any], np.ndarray]:
    """Give the scale's settings and its candidate ticks."""
    sizes, low, high = np.abs(finite[finite != 0]), finite.min(), finite.max()
    is_share = low >= 0 and 0.5 < high <= 1 and np.median(finite) > 0.1
    if sizes.size and not is_share:
        small, top = np.quantile(sizes, 0.1), sizes.max()
        if top > (30 * small if low > 0 else 15 * np.median(sizes)):
            first = np.floor(np.log10(max(small, top * 1e-9)))
            if low > 10 ** (first - 2):
                return {"value": "log"}, 10 ** np.arange(first - 2, np.log10(top) + 1)
            powers = 10 ** np.arange(first, np.log10(top) + 1)
            return {"value": "symlog", "linthresh": powers[0]}, np.concatenate([[0], powers[::-1], -powers])
    reach = 0 if high > low else abs(high) / 2 or 1
    ticks = MaxNLocator(bins, steps=[1, 2, 5, 10]).tick_values(low - reach, high + reach)
    return {"value": "linear"}, np.asarray(ticks).round(12)


def fit_axis(ax: Axes, which: Literal["x", "y"], *values: Any) -> Callable[[Any], np.ndarray]:
    """Scale an axis to hold the values. Give a function that puts infinite ones on a line marked ∞."""
    every = np.concatenate([np.asarray(v, float).ravel() for v in values])
    finite = every[np.isfinite(every)] if np.isfinite(every).any() else np.zeros(1)
    axis, (scale, candidates) = getattr(ax, f"{which}axis"), _choose_scale(finite, 3 if which == "x" else 4)
    getattr(ax, f"set_{which}scale")(**scale)
    forward, back = axis.get_transform().transform, axis.get_transform().inverted().transform
    low, high = forward(np.array([finite.min(), finite.max()]))
    if high == low:
        low, high = candidates[0], candidates[-1]
    span = high - low
    ticks: dict[float, str] = {}
    room = span / (4.5 if which == "x" else 7)
    for tick, place in zip(candidates, forward(candidates), strict=True):
        inside = low - 0.04 * span <= place <= high + 0.04 * span
        if inside and (scale["value"] == "linear" or all(abs(place - p) > room for p in ticks)):
            text = f"{tick + 0:g}" if scale["value"] == "linear" else f"{tick + 0:.4g}"
            ticks[place] = text.replace("e-0", "e-").replace("e+0", "e").replace("-", "−")
    edges = back(np.array([low - 0.2 * span, high + 0.2 * span]))
    ends = [low, high]
    for side, (infinity, name) in enumerate(((-np.inf, "−∞"), (np.inf, "∞"))):
        if (every == infinity).any():
            ends[side] = forward(edges)[side]
            ticks[ends[side]] = name
            (ax.axvline if which == "x" else ax.axhline)(edges[side], color=PALE, linewidth=0.6, zorder=0)
    axis.set_ticks(back(np.array(list(ticks), float)), list(ticks.values()))
    axis.set_minor_locator(NullLocator())
    getattr(ax, f"set_{which}lim")(back(np.array(ends) + np.array([-0.05, 0.05]) * span))
    return lambda v: np.clip(np.asarray(v, float), *edges)


def fit_square(ax: Axes, *values: Any) -> Callable[[Any], np.ndarray]:
    """Give both axes one scale, and draw the line on which they agree."""
    fit_axis(ax, "x", *values)
    place = fit_axis(ax, "y", *values)
    ax.plot(ax.get_xlim(), ax.get_xlim(), color=PALE, linewidth=0.8, zorder=0)
    return place
