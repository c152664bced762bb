"""Figures of a model itself: its priors and its graph."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from urnbox.models.errors import UrnboxError
from urnbox.models.links import IDENTITY, LOG
from urnbox.models.model import Model
from urnbox.models.populations.roles import Role
from urnbox.plots.canvas import BLUE, FONT, GREY, INK, PALE, RED, finish, label, panels, plain
from urnbox.plots.sources import only
from urnbox.results.fit import Fit

_SHARES = np.linspace(1e-6, 1 - 1e-6, 20_001)


def _model_of(source: Any) -> tuple[Model, Fit | None]:
    if isinstance(source, Model):
        source.refuse_edits("Draw it with pm.model_to_graphviz.")
        return source, None
    fit = only(source)
    return fit.model, fit


def priors(model: Any) -> Figure:
    """Draw each prior in force, on a log scale if its tail is heavy; with a fit, also its posterior.

    Parameters
    ----------
    model
        The result of ``build``, or one ``Fit``.
    """
    built, fit = _model_of(model)
    stated = built.population.hyperparameters
    found = {s.variable: (s.prior, s.link) for s in stated if s.variable != Role.PARTIAL_CORRELATION.value}
    for effect in () if stated else built.population.effects:
        p, prior = effect.parameter, effect.distribution
        found[p.name if prior.scale == p.link else p.link_name] = prior, prior.scale
    if not found:
        raise UrnboxError(f"{built.name} has no parameters, and so no priors. Pick another model.")
    figure, axes = panels(len(found), min(len(found), 2 if len(found) == 4 else 3), height=1.3)
    for ax, (name, (prior, link)) in zip(axes, found.items(), strict=True):
        draws = fit.tree["posterior"][name].to_numpy().ravel() if fit else np.empty(0)
        if link == LOG and np.ptp(prior.quantile([0.5, 0.999])) > 3:  # A heavy tail would flatten the rest.
            name, draws, link = link.label(name), link.unconstrain(draws), IDENTITY
        reach = [
            *link.constrain(prior.quantile([0.002, 0.995])),
            *(np.quantile(draws, [0.005, 0.995]) if fit else []),
        ]
        edges = np.linspace(min(reach), max(reach), 201)
        mass = np.diff(np.interp(edges, link.constrain(prior.quantile(_SHARES)), _SHARES))
        ax.plot((edges[1:] + edges[:-1]) / 2, mass / np.diff(edges), color=RED, label="prior")
        if fit:
            density = np.histogram(draws, edges[::4])[0] / draws.size / np.diff(edges[::4])
            ax.stairs(density, edges[::4], fill=True, color=BLUE, alpha=0.6, label="posterior")
        ax.set_ylim(0, 1.15 * ax.dataLim.y1)
        label(ax, prior, x=name, y="density", converged=not fit or fit.converged)
    return finish(figure, fit is not None and fit.record.simulated)


def _node(ax: Axes, x: float, y: float, name: str, note: str = "", fill: str = "white") -> Any:
    box = {"boxstyle": "round,pad=0.5,rounding_size=0.9", "facecolor": fill, "edgecolor": INK}
    text = "\n".join(plain(line) for line in (name, note) if line)
    return ax.text(x, y, text, ha="center", va="center", fontsize=FONT - 1, bbox=box, zorder=2 + y - x / 10)


def _arrow(ax: Axes, tail: Any, head: Any) -> None:
    style = {"arrowstyle": "-|>", "color": GREY, "linewidth": 0.8, "patchB": head.get_bbox_patch()}
    # An arrow is drawn after its head's node, whose outline is only known then, and under higher nodes.
    ax.annotate("", head.get_position(), tail.get_position(), arrowprops=style, zorder=head.zorder + 0.01)


def _plate(ax: Axes, left: float, right: float, bottom: float, top: float, name: str) -> None:
    ax.add_patch(Rectangle((left, bottom), right - left, top - bottom, fill=False, edgecolor=GREY))
    ax.annotate(name, (right, bottom), (-3, 3), textcoords="offset points", ha="right", fontsize=FONT - 1)


def graphical_model(model: Any) -> Figure:
    """Draw a model as a graph with plates. Observed nodes are shaded. Graphviz is not needed.

    Parameters
    ----------
    model
        The result of ``build``, or one ``Fit``.
    """
    built, _ = _model_of(model)
    free, population = built.rule.free, built.population
    layered = bool(population.hyperparameters)
    figure, (ax,) = panels(
        1,
        height=2.6 + 1.5 * layered,
        width=max(4.8, (2.9 if built.formulas else 1.9) * len(free) + 1),
        left=0.2,
        below=0.15,
    )
    ax.set(xlim=(0, 1), ylim=(-0.75, 3.2 if layered else 1.6))
    ax.set_axis_off()
    outcome = _node(ax, 0.56, 0, built.task.words.answered, fill=PALE)
    _arrow(ax, _node(ax, 0.3, 0, built.task.words.shown, fill=PALE), outcome)
    hyperparameters = {s.variable: str(s.prior) for s in population.hyperparameters}
    joint = _node(ax, 0.5, 2.95, "correlation", "LKJ(1)") if population.having(Role.CORRELATION) else None
    for k, p in enumerate(free):
        x, step = 0.05 + 0.9 * (k + 0.5) / len(free), 0.9 / len(free)
        effect = next(effect for effect in population.effects if effect.parameter == p)
        prior = effect.distribution
        name = p.name if prior.scale == p.link else p.link_name
        node = _node(ax, x, 1.05, name, prior.family if layered else str(prior))
        _arrow(ax, node, outcome)
        meanings = population.meanings.items()
        parents = [name for name, own in meanings if own.parameter == p.name and name in hyperparameters]
        for j, parent in enumerate(parents):
            across = step * 0.52 * (j / (len(parents) - 1) - 0.5)
            _arrow(ax, _node(ax, x + across, 1.9 + 0.55 * (j % 2), parent, hyperparameters[parent]), node)
        if joint:
            _arrow(ax, joint, node)
    _plate(ax, 0.15, 0.8, -0.45, 0.35, "trials")
    _plate(ax, 0.02, 0.98, -0.7, 0.55 if built.pooling == "pooled" else 1.45, "participants")
    label(ax, built.name, "; ".join(formula.text for formula in built.formulas.values()))
    return figure
