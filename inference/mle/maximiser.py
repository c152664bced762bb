"""What the certified search and the multi-start search have in common."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import ClassVar, NamedTuple

import numpy as np

from urnbox.inference.kernels.arrays import Cube, Indices, Matrix, Vector
from urnbox.inference.mle.axes import Axis
from urnbox.models.model import Model
from urnbox.models.responses.response import Predict
from urnbox.models.trials import Trials

ATTAINED, AT_INFINITY, NEVER_ERRS = 0, 1, 2


class Maxima(NamedTuple):
    """The supremum of the likelihood in each cell."""

    loglik: Vector
    kind: Indices  # ATTAINED, AT_INFINITY or NEVER_ERRS
    ends: Cube  # cell × free parameter × (least, greatest) maximising value, as the rule takes it
    at: Matrix  # cell × one maximiser, in the search's own terms


class Maximiser(ABC):
    """Maximises one model's likelihood on any trials of its task."""

    certified: ClassVar[bool]

    def __init__(self, model: Model) -> None:
        self.model, self.rule = model, model.rule
        self.axes = [Axis.of(parameter) for parameter in model.rule.free]

    @abstractmethod
    def fit(self, trials: Trials, start: np.ndarray | None = None, ranges: bool = True) -> Maxima:
        """Fit each cell apart; cells count from 0 in the order of the trials.

        ``start`` is the maximiser of similar trials. Without ``ranges``, only ``loglik`` is filled in.
        """

    @abstractmethod
    def profile(self, trials: Trials, at: np.ndarray, parameter: int) -> Callable[[float], float]:
        """Give one cell's greatest log-likelihood as a function of one parameter's coordinate on its axis."""

    def round_outwards(self, axis: Axis, u: float, side: int) -> float:
        """Move a lower (0) or upper (1) limit to the end of its axis, if the two cannot be told apart."""
        return u

    @abstractmethod
    def predictor(self, trials: Trials, at: np.ndarray) -> Predict:
        """Predict trials of one cell from a maximiser, or from its limit if it lies at infinity."""
