"""Figures of what an analysis concludes: which model predicts best, and the effects of predictors."""

import numpy as np
from matplotlib.figure import Figure

from urnbox.models.errors import UrnboxError
from urnbox.output.words import AT_BOUND, marked
from urnbox.plots.canvas import (
    INK,
    PALE,
    SKY,
    dots,
    finish,
    label,
    name_rows,
    panels,
    plain,
    room_for,
    segments,
    series,
)
from urnbox.plots.scales import fit_axis
from urnbox.plots.sources import is_simulated, pick
from urnbox.results.analysis import Analysis
from urnbox.results.comparison import Comparison
from urnbox.results.gathering import Fits, gather

_WIDEST_EFFECT = 3.0
_GOLDEN = 0.618
"""Steps of this size spread dots evenly across a strip, however many there are."""


def _comparison_of(source: Fits | Comparison) -> tuple[Comparison, bool]:
    if isinstance(source, Analysis):
        source = source.comparison
    found = source if isinstance(source, Comparison) else Comparison(gather(source))
    return found, is_simulated(fit for fits in found.fits.values() for fit in fits.values())


def _rows_of_names(names: list[list[str]], most: int = 30) -> tuple[Figure, list]:
    """Make a panel for each list of names, with one row for each name."""
    room = room_for((name for group in names for name in group), most)
    columns = 1 if len(names) == 1 or room > 2.2 else 2
    height = 0.25 + 0.2 * max(map(len, names))
    figure, axes = panels(len(names), columns, height=height, left=room, gap=room + 0.1, width=7.2)
    for ax, group in zip(axes, names, strict=True):
        name_rows(ax, group, most)
    return figure, axes


def comparison(fits: Fits | Comparison, criterion: str = "lopo") -> Figure:
    """Draw each model's difference in elpd from the best, with two standard errors of that difference.

    Parameters
    ----------
    fits
        The result of ``analyze`` or ``compare``, or a list of fits.
    criterion
        ``"lopo"``, ``"waic"``, ``"loo"``, ``"lopo_by_choice"``, ``"aic"`` or ``"bic"``.
    """
    compared, simulated = _comparison_of(fits)
    table = compared.table.dropna(subset="elpd")
    if criterion not in set(table["criterion"]):
        raise UrnboxError(
            f"These fits have no {criterion!r}. Choose from {', '.join(table['criterion'].unique())}."
        )
    groups = {
        str(c): rows for c, rows in table[table["criterion"] == criterion].groupby("condition", sort=False)
    }
    names = [[marked(m, compared.fits[c][m].converged) for m in rows["model"]] for c, rows in groups.items()]
    figure, axes = _rows_of_names(names, 48)
    for ax, (condition, rows) in zip(axes, groups.items(), strict=True):
        y, difference, reach = np.arange(len(rows)), rows["elpd_diff"], 2 * rows["dse"]
        place = fit_axis(ax, "x", difference, difference - reach, difference + reach)
        ax.axvline(0, color=PALE, linewidth=0.8, zorder=0)
        segments(
            ax,
            place(difference - reach),
            y,
            place(difference + reach),
            y,
            linewidth=2,
            label="± 2 standard errors",
        )
        dots(ax, place(difference), y, label="difference from the best model")
        label(ax, condition, x=f"elpd difference ({criterion})")
    return finish(figure, simulated)


def model_frequencies(fits: Fits | Comparison) -> Figure:
    """Draw the estimated share of people whom each model describes best, with its standard deviation.

    Parameters
    ----------
    fits
        The result of ``analyze`` or ``compare``, or a list of fits.
    """
    compared, simulated = _comparison_of(fits)
    table = compared.frequencies
    if table.empty:
        raise UrnboxError(
            "Model frequencies need two models with a lopo score. Fit pooled or hierarchical ones."
        )
    table = table.assign(name=list(map(marked, table["model"], table["converged"], strict=True)))
    groups = dict(list(table.groupby("condition", sort=False)))
    figure, axes = _rows_of_names([list(rows["name"].unique()) for rows in groups.values()], 48)
    for ax, (condition, rows) in zip(axes, groups.items(), strict=True):
        levels = rows.groupby("group", sort=False)
        for k, (group, part) in enumerate(levels):
            y, share = np.arange(len(part)) + 0.7 * ((k + 0.5) / levels.ngroups - 0.5), part["frequency"]
            segments(
                ax, share - part["frequency_sd"], y, share + part["frequency_sd"], y, color=series(k)["color"]
            )
            dots(ax, share, y, label=plain(group), **series(k))
        ax.set_xlim(0, 1)
        label(ax, condition, x="share of people, ± 1 sd")
    return finish(figure, simulated)


def groups(analysis: Analysis, measure: str | None = None) -> Figure:
    """Draw each person's mean of a measure by group, with the groups' means, for each version of the task.

    Parameters
    ----------
    analysis
        The result of ``fit`` or ``analyze``, with groups from ``by`` or from a formula.
    measure
        A column of its ``measures``. By default, the one in which its findings compare the groups.
    """
    if not isinstance(analysis, Analysis) or analysis.group is None:
        raise UrnboxError("This figure needs the result of fit or analyze with groups. Fit with by='group'.")
    described, measure = analysis.described, measure or analysis.described.words.compared[0]
    if measure not in described.measures:
        raise UrnboxError(f"There is no measure {measure!r}. Choose from {', '.join(described.measures)}.")
    parts = described.people.dropna(subset=measure).groupby(["condition", "version"], sort=False)
    names, several = described.people["group"].cat.categories, described.people["condition"].nunique() > 1
    figure, axes = panels(parts.ngroups)
    for ax, ((condition, version), people) in zip(axes, parts, strict=True):
        ax.sharey(axes[0])
        for k, name in enumerate(names):
            values = np.sort(people.loc[people["group"] == name, measure])
            spread = 0.5 * (np.arange(values.size) * _GOLDEN % 1 - 0.5) * (values.size > 1)
            dots(ax, k + spread, values, **series(k) | {"markersize": 2.5, "alpha": 0.6})
        means = people.groupby("group", observed=False)[measure].mean()
        x = np.arange(len(names))
        segments(ax, x - 0.35, means, x + 0.35, means, color=INK, linewidth=1.5, label="mean")
        ax.set_xticks(x, [plain(name, 14) for name in names], rotation=30 * (len(names) > 3))
        label(ax, condition if several else "", version, y=measure.replace("_", " "))
    return finish(figure, is_simulated(analysis))


def effects(fits: Fits, model: str | None = None) -> Figure:
    """Draw each formula term's standardised effect, on one scale for all parameters, terms and panels.

    The unit is the sd between people who have the same predictors. A number's effect is per sd of it. An
    arrowhead marks an interval that runs off the axis.

    Parameters
    ----------
    fits
        A ``Fit`` with formulas, a list of them, or the result of ``fit`` or ``analyze``.
    model
        Draw only this model.
    """
    chosen = pick(
        fits,
        model,
        lambda fit: fit.record.formulas and len(fit.effects) > fit.effects["parameter"].nunique(),
        "a fit with a predictor in its formula",
    )
    terms = {
        fit: fit.effects[fit.effects.duplicated("parameter")] for fit in chosen
    }  # Intercepts come first.
    names = [
        list(rows["parameter"] + rows["at_bound"].map({True: f" ({AT_BOUND}): ", False: ": "}) + rows["term"])
        for rows in terms.values()
    ]
    figure, axes = _rows_of_names(names, 48)
    # Where people hardly differ, the unit is near zero, and one interval would dwarf all the others.
    medians = np.concatenate([rows["standardised_median"] for rows in terms.values()])
    edge = max(_WIDEST_EFFECT, 1.3 * np.nanmax(np.abs(medians), initial=0))
    for ax, (fit, rows) in zip(axes, terms.items(), strict=True):
        y, ends = np.arange(len(rows)), rows[["standardised_lower", "standardised_upper"]].to_numpy().T
        ax.sharex(axes[0])
        lower, upper = ends.clip(-edge, edge)
        ax.axvline(0, color=PALE, linewidth=0.8, zorder=0)
        segments(ax, lower, y, upper, y, linewidth=2, label=f"{fit.record.effect_level:.0%} interval")
        for shown, end, marker in zip((lower, upper), ends, "<>", strict=True):
            dots(ax, shown[abs(end) > edge], y[abs(end) > edge], color=SKY, marker=marker, markersize=5)
        dots(ax, rows["standardised_median"], y, label="posterior median")
        label(ax, fit.condition, marked(fit.name, fit.converged), x="effect, in sds between people")
    return finish(figure, is_simulated(chosen))
