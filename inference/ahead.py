"""Tell the second compiler what some models will need, so that a first analysis uses two cores."""

from collections.abc import Callable, Iterator, Sequence

from urnbox.inference.kernels.aside import compile_aside
from urnbox.inference.kernels.likelihood import printed, printed_slopes
from urnbox.inference.mcmc.blocked.nodes import move_over_nodes
from urnbox.inference.mcmc.blocked.sampler import loops_for
from urnbox.inference.mle.certified.global_maximum import search_cells
from urnbox.models.model import Model


def _needs(model: Model) -> Iterator[Callable[..., None]]:
    yield printed(model).by_entry
    if model.population.hyperparameters:
        yield printed_slopes(model).by_entry
    if move_over_nodes in loops_for(model):
        yield printed(model).by_cell_in_lanes
    if model.rule.geometry and model.pooling != "hierarchical":
        yield search_cells  # For AIC and BIC.


def compile_ahead(models: Sequence[Model]) -> None:
    sampled = [model for model in models if model.rule.free]
    loops = [loop for model in sampled for loop in loops_for(model)]
    compile_aside(loops, [function for model in sampled for function in _needs(model)])
