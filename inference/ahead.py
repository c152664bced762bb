"""Tell the second compiler what some models will need, so that a first analysis uses two cores."""

from collections.abc import Callable, Iterator, Sequence

from urnbox.inference.kernels.aside import compile_aside
from urnbox.inference.kernels.jit import compile_as_annotated
from urnbox.inference.kernels.likelihood import by_trial, printed, printed_slopes
from urnbox.inference.mcmc.blocked.nodes import move_over_nodes
from urnbox.inference.mcmc.blocked.sampler import usual_moves
from urnbox.inference.mcmc.blocked.state import likelihood_slopes
from urnbox.inference.mcmc.blocked.sweep import advance
from urnbox.inference.mcmc.diagnostics import diagnose_rows
from urnbox.inference.mle.certified.global_maximum import search_cells
from urnbox.models.model import Model


def _needs(model: Model) -> Iterator[Callable[..., None]]:
    yield printed(model).by_entry
    if model.population.hyperparameters:
        yield from (printed_slopes(model).by_entry, likelihood_slopes)
    if move_over_nodes in usual_moves(model):
        yield printed(model).by_cell_in_lanes
    yield from (diagnose_rows, by_trial)
    if model.rule.geometry and model.pooling != "hierarchical":
        yield search_cells  # For AIC and BIC.


def start_compiling() -> None:
    """Begin with the sampler's loop, which takes longest, before the data are read."""
    compile_aside([advance])


def compile_ahead(models: Sequence[Model]) -> None:
    sampled = [model for model in models if model.rule.free]
    if not sampled:
        return
    # The population's move takes about as long as the loop, so this process compiles the first one.
    moves = list(dict.fromkeys(move for model in sampled for move in usual_moves(model)))
    compile_aside([advance, *moves[1:]], [function for model in sampled for function in _needs(model)])
    for move in moves[:1]:
        compile_as_annotated(move)
