"""Figures of simulated studies: what a design can recover, and its power."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from urnbox.models.errors import UrnboxError
from urnbox.plots.canvas import (
    FONT,
    PALE,
    RED,
    UNCONVERGED,
    dots,
    facets,
    finish,
    label,
    name_rows,
    panels,
    plain,
    room_for,
    segments,
    series,
)
from urnbox.plots.scales import fit_square
from urnbox.simulating.power import Power
from urnbox.simulating.recovery import Recovery


def _warn_of_replicates(figure: Figure, replicates: pd.DataFrame) -> Figure:
    counts = replicates["status"].value_counts()
    words = {"not_converged": UNCONVERGED, "failed": "FAILED"}
    text = [
        f"{counts[k]:,} of {len(replicates):,} studies {word}" for k, word in words.items() if k in counts
    ]
    figure.text(0.002, 0.002, "; ".join(text), color=RED, fontsize=FONT - 1.5, va="bottom")
    return finish(figure, simulated=True)


def recovery(result: Recovery, population: bool = False) -> Figure:
    """Draw estimates against the true values. Infinite ones lie on a line marked ∞.

    Parameters
    ----------
    result
        The result of ``recover``.
    population
        Draw the population's parameters, and not the participants'.
    """
    if not isinstance(result, Recovery) or result.estimates.empty:
        raise UrnboxError("This figure needs the result of recover, for a model with parameters. Pass that.")
    table = result.estimates
    personal = table["participant"] != ""
    if population and personal.all():
        raise UrnboxError("These models have no population. Leave out population=True.")
    # A pooled model has no participants' parameters to prefer.
    table = table[~personal if population else personal == personal.groupby(table["model"]).transform("any")]
    keys = ["condition", "model", "method", "parameter"]
    parts: list[Any] = list(table.groupby(keys, sort=False))
    figure, axes = facets([(key[:3], key[3]) for key, _ in parts], gap=0.75, left=0.75, below=0.58)
    for ax, ((condition, model, method, name), rows) in zip(axes, parts, strict=True):
        place, ok = fit_square(ax, rows[["true", "estimate"]]), rows["converged"].to_numpy(bool)
        x, y = place(rows[["true", "estimate"]]).T
        dots(ax, x[ok], y[ok], alpha=0.6, markeredgewidth=0)
        dots(ax, x[~ok], y[~ok], color=RED, marker="x", alpha=0.6, label=UNCONVERGED)
        absent = (
            f"{name}, estimated"
            if not np.isnan(y).any()
            else f"{name}, {np.isnan(y).mean():.0%} undetermined"
        )
        label(ax, f"{condition}, {method}", model, x=f"{name}, true", y=absent)
    return _warn_of_replicates(figure, result.replicates)


def confusion(result: Recovery, kind: str = "confusion") -> Figure:
    """Draw how often each model is best on data from each model.

    Parameters
    ----------
    result
        The result of ``recover`` with several models.
    kind
        ``"confusion"`` for P(best | generating), or ``"inversion"`` for P(generating | best).
    """
    if not isinstance(result, Recovery):
        raise UrnboxError("This figure needs the result of recover. Pass that.")
    parts = list(result.matrix(kind).groupby("condition", sort=False))
    names = list(parts[0][1].columns)
    room = room_for(names) + 0.25
    size: dict[str, Any] = {
        "height": 0.6 + 0.35 * len(names),
        "left": room,
        "gap": room + 0.1,
        "below": 0.2 + 0.6 * room,
    }
    figure, axes = panels(len(parts), min(len(parts), 2), **size)
    for ax, (condition, matrix) in zip(axes, parts, strict=True):
        ax.imshow(matrix.to_numpy(float), cmap="Blues", vmin=0, vmax=1, aspect="auto")
        for (i, j), share in np.ndenumerate(matrix.to_numpy(float)):
            text, colour = "" if np.isnan(share) else f"{share:.2f}", "white" if share > 0.6 else "black"
            ax.text(j, i, text, ha="center", va="center", fontsize=FONT, color=colour)
        name_rows(ax, list(matrix.index.get_level_values("generating")))
        ax.set_ylim(len(matrix) - 0.5, -0.5)
        ax.set_xticks(range(len(names)), [plain(name, 30) for name in names], rotation=30, ha="right")
        meaning = "P(best | generating)" if kind == "confusion" else "P(generating | best)"
        label(ax, condition, meaning, x="best model", y="generating model")
    return _warn_of_replicates(figure, result.replicates)


def power(result: Power) -> Figure:
    """Draw power against the number of participants, with one Monte Carlo standard error and a line at 0.8.

    Parameters
    ----------
    result
        The result of ``power``.
    """
    if not isinstance(result, Power):
        raise UrnboxError("This figure needs the result of power. Pass that.")
    table = result.table.sort_values("n_participants", kind="stable")
    parts, lengths = list(table.groupby("condition", sort=False)), sorted(table["n_trials"].unique())
    figure, axes = panels(len(parts), height=2, below=0.58)
    for ax, (condition, rows) in zip(axes, parts, strict=True):
        ax.axhline(0.8, color=PALE, linewidth=0.8, zorder=0)
        for length, own in rows.groupby("n_trials"):
            x, y, style = own["n_participants"], own["power"], series(lengths.index(length))
            segments(ax, x, (y - own["se"]).clip(0), x, (y + own["se"]).clip(upper=1), color=style["color"])
            ax.plot(x, y, markersize=4, linewidth=1.2, label=f"{length} trials each", **style)
        ax.set(ylim=(-0.03, 1.03), yticks=np.linspace(0, 1, 6))
        if rows["n_participants"].nunique() <= 6:
            ax.set_xticks(rows["n_participants"].unique())
        first = rows.iloc[0]
        effect = f"effect of {first['effect']:g} on {first['parameter']}"
        label(
            ax, condition, effect, x="participants in all", y="power" if first["effect"] else "false alarms"
        )
    return _warn_of_replicates(figure, result.replicates)
