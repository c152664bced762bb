"""What every response supplies."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from urnbox.models.parameters import Parameter
from urnbox.models.trials import Stimuli

type Named = Mapping[str, Any]
type Predict = Callable[..., dict[str, np.ndarray]]
"""Gives ``Response.predict``'s values as trial × step. It takes any observations that the rule reads."""


class Response(ABC):
    """How a rule's prediction turns into a recorded answer.

    ``predict`` and ``log_likelihood`` are equations for one step, and are called on symbols. ``observations``
    and ``decode`` must take arrays and PyTensor variables alike.

    Attributes
    ----------
    counts
        The observations in which the log-likelihood is linear. Steps that agree in all else are computed
        once, with these added up. A step at which all are 0 is not scored.
    parameters
        Its own, which follow the rule's.
    dims
        Those of an encoded outcome.
    is_softmax
        Whether the likelihood is a plain softmax of the rule's logits, and so concave in them.
    rule_reads_answers
        Whether the rule reads observations, so that a trial has to be simulated step by step.
    equation
        What it adds to the rule's equation, as a sentence for methods paragraphs.
    """

    counts: tuple[str, ...]
    parameters: tuple[Parameter, ...] = ()
    dims: tuple[str, ...] = ("trial",)
    is_softmax: bool = False
    rule_reads_answers: bool = False
    equation: str = ""

    @abstractmethod
    def predict(self, prediction: Any, named: Callable[[str], Any]) -> dict[str, Any]:
        """Describe the answer's distribution, given what the rule returned and any parameter or input."""

    @abstractmethod
    def log_likelihood(self, predicted: Named, observed: Callable[[str], Any]) -> Any:
        """Give one step's log-likelihood, from the result of ``predict`` and the step's observations."""

    @abstractmethod
    def observations(self, outcome: Any, first: Any, steps: int) -> dict[str, Any]:
        """Spread each trial's outcome over its steps, as trial × step. ``first`` is that of ``Stimuli``."""

    @abstractmethod
    def simulate(
        self, predict: Predict, stimuli: Stimuli, rng: np.random.Generator, size: tuple[int, ...] = ()
    ) -> Any:
        """Draw each trial's outcome; ``size`` adds leading axes of replicates."""

    @abstractmethod
    def expectation(
        self, measures: Callable[[Any], dict[str, np.ndarray]], stimuli: Stimuli
    ) -> Callable[[Predict], dict[str, float]]:
        """Make a function that gives the expected mean, over the trials, of each of an outcome's measures."""

    @abstractmethod
    def encode(self, outcome: Any, first: np.ndarray) -> np.ndarray:
        """Give the outcome as one array: the observed value of graphs and saved fits."""

    @abstractmethod
    def decode(self, code: Any, first: Any) -> Any:
        """Undo ``encode``."""
