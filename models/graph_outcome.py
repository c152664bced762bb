"""The observed variable of a PyMC model: whole trials, under one rule or a mixture of several."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.dist_math import check_parameters
from pytensor.graph import ancestors

from urnbox.models.errors import UrnboxError
from urnbox.models.graph_likelihood import Component, add_data
from urnbox.models.trials import Stimuli, pick_component

LEFT_OUT, NOBODY = "participant_left_out", -1
"""The data that names a participant whose trials do not count, for refits, and its usual value."""

INVALID = (
    "The costs of a rule with a loss table cannot be negative, the tables from which that was made cannot be "
    "set anew, and the weights of a mixture must be shares that sum to 1"
)


def index_of_trials(table: pd.DataFrame, column: str) -> Any:
    """Give each trial's place on the model's coordinate ``column``, which is added if the model lacks it."""
    graph, labels = pm.modelcontext(None), table[column].astype(str)
    if column not in graph.coords:
        graph.add_coord(column, labels.unique().tolist())
    coordinate = pd.Index(map(str, graph.coords[column] or ()), dtype=str)
    if wrong := [*coordinate[coordinate.duplicated()], *labels[~labels.isin(coordinate)]]:
        raise UrnboxError(
            f"The model's coordinate {column!r} must hold {wrong[0]!r} exactly once. Give it each {column} "
            f"of the trials, as urnbox.read(trials).{column}s does."
        )
    return add_data(f"{column}_of_trial", coordinate.get_indexer(labels), "trial")


class Inputs(NamedTuple):
    """The observed variable's first inputs, as tensors or arrays. The components' ``parts`` follow them."""

    participant: Any
    first: Any
    limit: Any
    valid: Any  # whether the parameters are
    left_out: Any
    weights: Any  # trial × component
    theta: Any  # trial × each component's parameters in turn, for predictions and latent quantities

    @classmethod
    def of(cls, outcome: Any) -> Inputs:
        return cls.split(outcome.owner.inputs[2:])[0]  # After the generator and the size.

    @classmethod
    def split(cls, inputs: Sequence[Any]) -> tuple[Inputs, Sequence[Any]]:
        return cls._make(inputs[: len(cls._fields)]), inputs[len(cls._fields) :]


class Observed:
    """The density and the simulator of the observed variable. Each works from that variable's ``Inputs``.

    So they follow every edit of a model, and serve its copies.

    With ``by_participant``, a person follows one component in all her trials. Otherwise each trial has a
    component of its own. ``data`` has the first values of the data that describe the trials, by name.
    """

    def __init__(self, components: Sequence[Component], by_participant: bool) -> None:
        self.components, self.by_participant = components, by_participant
        self.likelihood = components[0].likelihood
        self.data: dict[str, np.ndarray] = {}

    def _split(self, parts: Sequence[Any]) -> Iterator[tuple[Component, list[Any]]]:
        remaining = iter(parts)
        for component in self.components:
            yield component, [next(remaining) for _ in component.parts]

    def thetas(self, theta: np.ndarray) -> list[np.ndarray]:
        """Split the input ``theta`` by component."""
        return np.hsplit(theta, np.cumsum([len(own.theta) for own in self.components])[:-1])

    def log_probabilities(self, code: Any, *inputs: Any) -> tuple[Any, Any, Any, Any]:
        """Give those of each trial alone, of each given her other trials, and of each participant's all.

        Last comes that of each component in each trial, given what she did.
        """
        given, parts = Inputs.split(inputs)
        participant, log_weights = given.participant, pt.log(given.weights)
        scores = [own.score(code, given.first, *values) for own, values in self._split(parts)]
        scores = check_parameters(pt.stack(scores, axis=1), given.valid, msg=INVALID)
        alone = pt.logsumexp(scores + log_weights, axis=1) if len(self.components) > 1 else scores[:, 0]
        zeros = pt.zeros(participant.max() + 1)
        if not self.by_participant:
            return alone, alone, zeros[participant].inc(alone), scores + log_weights - alone[:, None]
        # These are by trial: each of a person's trials carries her weights and her totals.
        joint = (
            pt.zeros((zeros.size, len(self.components)))[participant].inc(scores)[participant] + log_weights
        )
        together = pt.logsumexp(joint, axis=1)
        given_the_rest = together - pt.logsumexp(joint - scores, axis=1)
        trials = zeros[participant].inc(1)[participant]
        return alone, given_the_rest, zeros[participant].inc(together / trials), joint - together[:, None]

    def logp(self, code: Any, *inputs: Any) -> Any:
        given, (alone, _, together, _) = Inputs.split(inputs)[0], self.log_probabilities(code, *inputs)
        if self.by_participant:
            return pt.where(pt.eq(pt.arange(together.size), given.left_out), 0, together).sum()
        return pt.where(pt.eq(given.participant, given.left_out), 0, alone)

    def random(self, *inputs: np.ndarray, rng: np.random.Generator, size: Any = None) -> np.ndarray:
        (participant, first, limit, valid, _, weights, _), parts = Inputs.split(inputs)
        if not np.all(valid):
            raise UrnboxError(f"{INVALID}.")
        task, response, recorded = self.likelihood.task, self.likelihood.response, self.likelihood.stimuli
        resized = len(first) != len(recorded.first)
        path = np.zeros((len(first), recorded.path.shape[1]), np.int64) if resized else recorded.path
        stimuli, codes = Stimuli(path, first, limit, np.zeros_like(first)), []
        for component, values in self._split(parts):

            def predict(observed: Any = None, own: Component = component, known: Any = values) -> Any:
                return {
                    n: np.broadcast_to(v, path.shape) for n, v in own.predict(known, observed or {}).items()
                }

            outcome = response.simulate(predict, stimuli, rng)
            codes.append(response.encode(outcome if resized else task.as_recorded(outcome), first))
        chooser = participant if self.by_participant else np.arange(len(first))
        return np.array(codes)[pick_component(weights, chooser, rng), np.arange(len(first))]


def add_outcome(components: Sequence[Component], weights: Any = 1.0, by_participant: bool = False) -> Any:
    """Add the observed variable ``outcome``. ``weights`` broadcasts to trial × component."""
    graph, observed, own = pm.modelcontext(None), Observed(components, by_participant), components[0]
    table, response = own.task.table, own.likelihood.response
    if graph.name_for("outcome") in graph.named_vars:
        raise UrnboxError(
            "The model already has a variable 'outcome'. Rename yours, or put a second likelihood inside "
            "`with pm.Model(name=...)`. For a mixture of rules, use urnbox.mixture."
        )
    if table["condition"].nunique() > 1 and "condition" not in graph.named_vars:
        index_of_trials(table, "condition")
    participant = index_of_trials(table, "participant")
    weights = pt.broadcast_to(pt.as_tensor(weights).astype("float64"), (participant.size, len(components)))
    valid = [component.valid for component in components]
    if len(components) > 1:
        valid += [pt.all(weights >= 0), pt.all(abs(weights.sum(axis=1) - 1) < 1e-6)]
    columns = [c.of_trials(v) + pt.zeros((participant.size, 1)) for c in components for v in c.theta.values()]
    theta = pt.concatenate([pt.zeros((participant.size, 0)), *columns], axis=1)
    parts = [part for component in components for part in component.parts.values()]
    left_out = add_data(LEFT_OUT, np.array(NOBODY))
    # Trials are a batch of independent variables, unless a mixture ties each person's together.
    t = "t," if by_participant else ""
    cores = ",".join(f"({core})" for core in [t, t, t, "", "", f"{t}k", f"{t}p", *[f"{t}s"] * len(parts)])
    result = f"{t}s" if own.recorded.ndim > 1 else t
    outcome = pm.CustomDist(
        "outcome",
        *Inputs(participant, own.first, own.limit, pt.all(valid), left_out, weights, theta),
        *parts,
        logp=observed.logp,
        random=observed.random,
        signature=f"{cores}->({result})".replace(",)", ")"),
        class_name="Trials",
        dtype="int64",
        observed=own.recorded,
        dims=tuple(map(graph.name_for, response.dims)),
    )
    sources: Any = ancestors([outcome, own.recorded])
    observed.data = {data.name: data.get_value() for data in sources if getattr(data.tag, "of_trials", False)}
    outcome.owner.op.observed = observed  # A copy of the model has new variables, but the same operations.
    return outcome


def outcomes_in(graph: pm.Model) -> dict[Any, Observed]:
    """Find the observed variables that ``add_outcome`` made."""
    found = {rv: getattr(rv.owner.op, "observed", None) for rv in graph.observed_RVs}
    return {rv: observed for rv, observed in found.items() if isinstance(observed, Observed)}
