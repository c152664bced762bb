"""Tell the second compiler what some models will need, so that a first analysis uses two cores."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from urnbox.inference.kernels.aside import compile_aside
from urnbox.inference.kernels.jit import compile_as_annotated
from urnbox.inference.kernels.likelihood import printed, printed_slopes
from urnbox.inference.mcmc.blocked.nodes import move_over_nodes
from urnbox.inference.mcmc.blocked.sampler import CHAINS, usual_moves
from urnbox.inference.mcmc.blocked.state import likelihood_slopes
from urnbox.inference.mcmc.blocked.sweep import advance
from urnbox.inference.mcmc.diagnostics import diagnose
from urnbox.inference.mle.certified.global_maximum import search_cells
from urnbox.models.model import Model


def _needs(model: Model) -> Iterator[Callable[..., None]]:
    yield printed(model).by_entry
    if model.population.hyperparameters:
        yield printed_slopes(model).by_entry
    if move_over_nodes in usual_moves(model):
        yield printed(model).by_cell_in_lanes
    if model.rule.geometry and model.pooling != "hierarchical":
        yield search_cells  # For AIC and BIC.


def start_compiling() -> None:
    """Begin with the sampler's loop, which takes longest, before the data are read."""
    compile_aside([advance])


def compile_ahead(models: Sequence[Model]) -> None:
    sampled = [model for model in models if model.rule.free]
    if not sampled:
        return
    loops = [advance, *(move for model in sampled for move in usual_moves(model))]
    compile_aside(loops, [function for model in sampled for function in _needs(model)])
    # This process has time for two small kernels, while it would wait for the loops.
    diagnose(np.zeros((CHAINS, 8, 1)))
    if any(model.population.hyperparameters for model in sampled):
        compile_as_annotated(likelihood_slopes)
