"""ArviZ's plots of one fit's draws, returned as figures like the others."""

import warnings
from collections.abc import Sequence
from typing import Any

import arviz as az
import matplotlib.pyplot as plt
from matplotlib.figure import Figure

from urnbox.models.errors import UrnboxError
from urnbox.models.populations.roles import Role
from urnbox.output.words import marked
from urnbox.plots.canvas import BLUE, FONT, GREEN, INK, ORANGE, PINK, RED, plain
from urnbox.plots.sources import only, people

_MOST_PEOPLE = 4


def _draw(plot: Any, source: Any, parameters: Sequence[str] | None, size: Any, **options: Any) -> Figure:
    fit = only(source)
    draws, summary = fit.tree["posterior"].to_dataset(), fit.stored_summary
    if parameters is None:
        hyperparameters = summary.loc[summary["participant"] == "", "variable"]
        # Derived quantities would repeat a panel, and lambda's tail would flatten its own.
        hidden = Role.MEDIAN, Role.MEAN, Role.CONCENTRATION, Role.CORRELATION
        if fit.has_model:
            hyperparameters = hyperparameters[~hyperparameters.isin(fit.model.population.having(*hidden))]
        parameters = list((hyperparameters if len(hyperparameters) else summary["variable"]).unique())
    names = [parameters] if isinstance(parameters, str) else list(parameters)
    if unknown := [name for name in names if name not in draws]:
        known = ", ".join(map(str, draws))
        raise UrnboxError(f"{fit.name} has no parameter {unknown[0]!r}. Choose from {known}.")
    draws = draws[names]
    for dim in {"participant", "cell"} & set(draws.dims):
        r_hat = people(fit)["r_hat"].to_numpy().reshape(-1, draws.sizes[dim]).max(axis=0)
        draws = draws.isel({dim: (-r_hat).argsort()[:_MOST_PEOPLE]})
    labels = {d: [plain(v, 500) for v in draws[d].to_numpy()] for d in set(draws.dims) - {"chain", "draw"}}
    count = sum(draws[name][0, 0].size for name in names)
    settings = {"figure_kwargs": {"figsize": size(count), "layout": "constrained"}, "backend": "matplotlib"}
    style: Any = {
        "font.size": FONT,
        "lines.linewidth": 0.8,
        "axes.prop_cycle": plt.cycler(color=[BLUE, ORANGE, GREEN, PINK]),
    }
    plt.close(plt.figure())  # If a notebook's backend started inside rc_context, later plots would not show.
    with plt.rc_context(style), az.rc_context({"plot.max_subplots": None}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Dataset.to_array is deprecated")  # ArviZ's own call.
        figure = plot(draws.assign_coords(labels), **settings | options).viz["figure"].item()
    # Once pyplot has let go of it, a notebook shows the figure only as the cell's value.
    plt.close(figure)
    title = plain(f"{fit.condition}, {fit.name}", 70) + (", simulated data" if fit.record.simulated else "")
    figure.suptitle(marked(title, fit.converged), fontsize=FONT + 1, color=INK if fit.converged else RED)
    return figure


def _in_rows(count: int) -> tuple[float, float]:
    return 7.2, 0.5 + 1.6 * -(-count // 3)


def traces(fit: Any, parameters: Sequence[str] | None = None, **options: Any) -> Figure:
    """Draw each chain's draws in order, with ``arviz.plot_trace``.

    Parameters
    ----------
    fit
        One ``Fit``.
    parameters
        By default, those of the population. Of a participant-level one, the four people with the highest
        R-hat are drawn.
    **options
        Passed to ArviZ.
    """
    return _draw(az.plot_trace, fit, parameters, _in_rows, **{"col_wrap": 3} | options)


def ranks(fit: Any, parameters: Sequence[str] | None = None, **options: Any) -> Figure:
    """Draw how each chain's ranks depart from uniform, with ``arviz.plot_rank``. See ``traces``."""
    return _draw(az.plot_rank, fit, parameters, _in_rows, **{"col_wrap": 3} | options)


def pairs(fit: Any, parameters: Sequence[str] | None = None, **options: Any) -> Figure:
    """Draw the joint posterior of each pair of parameters, with ``arviz.plot_pair``. See ``traces``."""
    points = {"visuals": {"scatter": {"size": 2, "alpha": 0.15, "width": 0, "rasterized": True}}}
    return _draw(az.plot_pair, fit, parameters, lambda n: (max(4, 1.3 * n),) * 2, **points | options)


def forest(fit: Any, parameters: Sequence[str] | None = None, **options: Any) -> Figure:
    """Draw medians with intervals of 50% and the fit's level, by ``arviz.plot_forest``. See ``traces``."""
    intervals = {
        "ci_probs": sorted((0.5, only(fit).record.level)),
        "ci_kind": "eti",
        "point_estimate": "median",
    }
    return _draw(
        az.plot_forest,
        fit,
        parameters,
        lambda n: (7.2, 1 + 0.3 * n),
        **intervals | {"combined": True} | options,
    )
