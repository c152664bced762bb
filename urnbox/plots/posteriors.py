"""Figures of participants' posteriors and of the population that they come from."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from urnbox.inference.posterior.quantities import flat
from urnbox.models.errors import UrnboxError
from urnbox.plots.canvas import (
    GREY,
    RED,
    Style,
    dots,
    facets,
    finish,
    label,
    marked,
    name_people,
    plain,
    segments,
    series,
)
from urnbox.plots.scales import fit_axis
from urnbox.plots.sources import notes_of, people, pick
from urnbox.results.fit import Fit
from urnbox.words import AT_BOUND


def participants(fits: Any, model: str | None = None) -> Figure:
    """Draw each participant's posterior median and interval, in order of the medians.

    Where a formula's predictor varies within a person, she has one mark for each of its values.

    Parameters
    ----------
    fits
        A ``Fit``, a list of them, or the result of ``fit`` or ``analyze``.
    model
        Draw only this model, such as ``"softmax:hierarchical"``.
    """
    chosen = pick(fits, model, lambda fit: len(people(fit)), "an unpooled or hierarchical fit")
    parts = {
        (fit, name): rows for fit in chosen for name, rows in people(fit).groupby("variable", sort=False)
    }
    figure, axes = facets(list(parts), height=1.3)
    for ax, ((fit, name), rows) in zip(axes, parts.items(), strict=True):
        rows, x = rows.sort_values("median"), np.arange(1, len(rows) + 1)
        free = rows["bound"].isna().to_numpy()
        values = rows[["lower", "median", "upper"]].where(rows["bound"].isna(), rows["bound"], axis=0)
        lower, median, upper = fit_axis(ax, "y", values)(values).T
        if free.any():
            segments(ax, x[free], lower[free], x[free], upper[free], label=f"{fit.record.level:.0%} interval")
            dots(ax, x[free], median[free], label="posterior median")
        if not free.all():
            dots(ax, x[~free], median[~free], color=RED, marker="s", label=AT_BOUND)
        label(ax, fit.condition, fit.name, y=str(name), converged=fit.converged)
        name_people(ax, rows["participant"].tolist())
    return finish(figure, notes_of(chosen))


def shrinkage(fits: Any, model: str | None = None) -> Figure:
    """Join each participant's unpooled posterior median to her hierarchical one.

    Parameters
    ----------
    fits
        Fits that include both poolings of one rule, such as the result of ``analyze``.
    model
        Draw only this hierarchical model.
    """
    alone = pick(fits, None, lambda fit: fit.record.pooling == "unpooled", "an unpooled fit")
    partners = {(fit.condition, fit.record.rule): fit for fit in alone}
    chosen = pick(
        fits,
        model,
        lambda fit: fit.record.pooling == "hierarchical" and (fit.condition, fit.record.rule) in partners,
        "a hierarchical fit of the same rule as the unpooled one",
    )
    parts: dict[tuple[Fit, Any], pd.DataFrame] = {}
    for fit in chosen:
        both = people(partners[fit.condition, fit.record.rule]).merge(
            people(fit), on=["variable", "participant"], suffixes=("_alone", "")
        )
        parts |= {(fit, name): rows for name, rows in both.groupby("variable", sort=False)}
    if not parts:
        raise UrnboxError("The two fits share no participant's parameter. Fit both to the same table.")
    figure, axes = facets(list(parts), below=0.3)
    for ax, ((fit, name), rows) in zip(axes, parts.items(), strict=True):
        ends = rows[["median_alone", "median"]]
        before, after = fit_axis(ax, "y", ends)(ends).T
        segments(ax, 0, before, 1, after, color=GREY, alpha=0.5)
        dots(ax, np.zeros(len(rows)), before, color=RED, marker="s")
        dots(ax, np.ones(len(rows)), after)
        ax.set_xticks([0, 1], ["unpooled", "hierarchical"])
        ax.set_xlim(-0.25, 1.25)
        converged = fit.converged and partners[fit.condition, fit.record.rule].converged
        label(ax, fit.condition, fit.record.rule, y=str(name), converged=converged)
    return finish(figure, notes_of(chosen))


def _new_people(fit: Fit) -> np.ndarray:
    """Draw link-scale parameters of people like the fitted ones, as parameter × draw."""
    population, rng = fit.model.population, np.random.default_rng(0)
    hyperparameters = flat(fit.posterior.hyperparameters)
    hyperparameters = hyperparameters[
        rng.integers(len(hyperparameters), size=max(200, 300_000 // len(fit.model.cells)))
    ]
    drawn = population.unconstrained(
        population.draw(hyperparameters, np.arange(population.n_participants), rng)
    )
    return drawn.swapaxes(0, 1).reshape(drawn.shape[1], -1)


def population(fits: Any, model: str | None = None) -> Figure:
    """Draw the density of a new person's parameters, averaged over the posterior of the population.

    Parameters
    ----------
    fits
        A hierarchical ``Fit``, a list of them, or the result of ``fit`` or ``analyze``.
    model
        Draw only this model.
    """
    chosen = pick(fits, model, lambda fit: fit.record.pooling == "hierarchical", "a hierarchical fit")
    parts: dict[tuple[str, str], dict[Fit, np.ndarray]] = {}
    for fit in chosen:
        for p, values in zip(fit.model.rule.free, _new_people(fit), strict=True):
            # A log-normal population is unreadable on its natural scale.
            unconstrained = p.link.name == "log" and (p.family is None or bool(fit.record.formulas))
            name, values = (p.link_name, values) if unconstrained else (p.name, p.link.constrain(values))
            parts.setdefault((fit.name, name), {})[fit] = values
    conditions = list(dict.fromkeys(fit.condition for fit in chosen))
    figure, axes = facets(list(parts))
    for ax, ((name, parameter), draws) in zip(axes, parts.items(), strict=True):
        reach = np.array([np.quantile(values, [0.001, 0.99]) for values in draws.values()])
        for fit, values in draws.items():
            counts, edges = np.histogram(values, 70, (reach.min(), reach.max()))
            style: Style = series(conditions.index(fit.condition)) | {"marker": ""}
            text = marked(plain(fit.condition), fit.converged)
            density = counts / values.size / np.diff(edges)
            ax.plot((edges[1:] + edges[:-1]) / 2, density, label=text, **style)
        ax.set_ylim(bottom=0)
        label(ax, name, x=parameter, y="density")
    return finish(figure, notes_of(chosen))
