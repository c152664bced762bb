"""Evaluate any graph with observed trials at given values: its terms by trial and by participant."""

import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.graph import ancestors

from urnbox.models.graph_outcome import outcomes_in

type Values = Mapping[str, np.ndarray]
"""The variables that NUTS moves, by name."""


@contextmanager
def quietly() -> Iterator[None]:
    """Hide PyTensor's warnings about how it compiles, which a user can do nothing about."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*BLAS|.*[Cc]annot cache|.*object mode")
        yield


def each_point(values: Values) -> Iterator[Values]:
    """Go through draws that have two leading axes, such as chain and draw."""
    for place in np.ndindex(next(iter(values.values())).shape[:2]):
        yield {name: draws[place] for name, draws in values.items()}


class Terms(NamedTuple):
    """Log densities at one point. ``inputs`` are the observed variable's, from which it can be simulated."""

    alone: np.ndarray  # of each trial
    given_the_rest: np.ndarray  # of each trial, given her others; that differs in a mixture by participant
    together: np.ndarray  # of all of each participant's trials
    others: np.ndarray  # of all else that depends on each participant's own variables
    membership: np.ndarray  # the probability of each component in each trial, given what she did
    inputs: list[np.ndarray]


class GraphTerms:
    """One compiled function of a graph whose dimensions are frozen.

    Attributes
    ----------
    participant
        Each trial's place on the graph's coordinate ``participant``, whose length is ``n_people``.
    people
        For each variable that has one part for each participant, the axis along which they lie.
    by_participant
        Whether every other term that depends on those variables has one part for each participant or trial.
    """

    def __init__(self, graph: pm.Model, outcome: str, participant: np.ndarray) -> None:
        self.graph, self.participant, self.n_people = graph, participant, len(graph.coords["participant"])
        self.observed = outcomes_in(graph)[graph[outcome]]
        self.trial_dim = graph.named_vars_to_dims[outcome][0]
        axes = {v: self._axis(graph.values_to_rvs[v].name, v, "participant") for v in graph.value_vars}
        self.people = {value.name: axis for value, axis in axes.items() if axis is not None}
        rest = [v for v in (*graph.basic_RVs, *graph.potentials) if v.name != outcome]
        sums = [
            self._sum_by_participant(variable.name, pt.as_tensor(term, allow_xtensor_conversion=True))
            for variable, term in zip(rest, graph.logp(rest, sum=False), strict=True)
            if any(axes.get(source) is not None for source in ancestors([term]))
        ]
        self.by_participant = all(part is not None for part in sums)
        others = sum(sums if self.by_participant else [], pt.zeros(self.n_people))
        inputs = graph.replace_rvs_by_values(graph[outcome].owner.inputs[2:])  # After the rng and the size.
        *densities, classes = self.observed.log_probabilities(graph.rvs_to_values[graph[outcome]], *inputs)
        with quietly():
            self._compute = graph.compile_fn(
                [*densities, others, pt.exp(classes), *inputs],
                inputs=graph.value_vars,
                on_unused_input="ignore",
                point_fn=False,
            )

    def _axis(self, name: str, tensor: Any, dim: str) -> int | None:
        """Find a dimension: where it is declared, or else on the first axis if that has its length."""
        declared = self.graph.named_vars_to_dims.get(name) or (dim,)
        size = self.n_people if dim == "participant" else self.participant.size
        axis = declared.index(dim) if dim in declared else tensor.ndim
        return axis if axis < tensor.ndim and tensor.type.shape[axis] in (size, None) else None

    def _sum_by_participant(self, name: str, term: Any) -> Any:
        for dim, who in (("participant", np.arange(self.n_people)), (self.trial_dim, self.participant)):
            if (axis := self._axis(name, term, dim)) is not None:
                return pt.zeros(self.n_people)[who].inc(term.sum([k for k in range(term.ndim) if k != axis]))
        return None

    def __call__(self, point: Values) -> Terms:
        results = self._compute(*(np.asarray(point[value.name]) for value in self.graph.value_vars))
        alone, given_the_rest, together, others, membership, *inputs = results
        return Terms(alone, given_the_rest, together, others[: together.size], membership, inputs)
