"""What every task supplies.

A trial is a walk along a path of states. In each, actions 0 and 1 end it with an answer, and ``CONTINUE``,
where it is on offer, leads to the next state.
"""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np
import pandas as pd

from urnbox.models.errors import UrnboxError

CONTINUE, UNKNOWN, DECIDED = 2, 3, 4
CAN_CONTINUE = 0
"""The first column of every task's table: 1 where ``CONTINUE`` is on offer."""


@dataclass(frozen=True)
class TaskOptions:
    """What an observer assumes of a task beyond the columns of the data.

    Attributes
    ----------
    colour_prior
        (g, k) of the Beta prior on a box being red.
    hazard
        For limited trials, the chance of being stopped on asking for a box with 0, 1, ... N − 1 open.
        By default 0, then 1/(N − i).
    first_shown
        Whether the first draw is shown unasked. By default it is for beads and is not for boxes.
    """

    colour_prior: tuple[float, float] = (1.0, 1.0)
    hazard: tuple[float, ...] | None = None
    first_shown: bool | None = None

    def __post_init__(self) -> None:
        if len(self.colour_prior) != 2 or not all(0 < value < math.inf for value in self.colour_prior):
            raise UrnboxError(f"The colour prior {self.colour_prior} must be two positive numbers, like 1,1.")
        if self.hazard is not None and not all(0 <= value <= 1 for value in self.hazard):
            raise UrnboxError(f"Each value of the hazard {self.hazard} must lie between 0 and 1.")
        object.__setattr__(self, "colour_prior", tuple(map(float, self.colour_prior)))
        object.__setattr__(self, "hazard", None if self.hazard is None else tuple(map(float, self.hazard)))


class Stimuli(NamedTuple):
    """What chance holds in store for each trial, whatever the participant does."""

    path: np.ndarray  # trial × step: states, padded with the last one
    limit: np.ndarray  # the step at which continuing ends the trial; past the path's end if none does
    truth: np.ndarray  # the right answer


class Outcome(NamedTuple):
    """What the participant did in each trial."""

    steps: np.ndarray  # how often she continued and was let
    last: np.ndarray  # her answer, DECIDED if it is unrecorded, CONTINUE if the task stopped her, or UNKNOWN


def as_recorded(last: np.ndarray, unrecorded: np.ndarray) -> np.ndarray:
    """Forget which answer was given, in the trials that do not record it."""
    return np.where(unrecorded & (last < CONTINUE), DECIDED, last)


class Task(ABC):
    """A task and a table of its trials.

    Attributes
    ----------
    tables
        setting × column × state. A setting is one version of the task, such as a board size with payoffs.
    setting
        Each trial's setting.
    """

    name: ClassVar[str]
    kind: ClassVar[str]
    columns: ClassVar[tuple[str, ...]]
    default_models: ClassVar[tuple[str, ...]]
    main_measure: ClassVar[str]
    tables: np.ndarray
    setting: np.ndarray

    def __init__(self, table: pd.DataFrame, options: TaskOptions) -> None:
        self.table, self.options = table.reset_index(drop=True), options

    @abstractmethod
    def draw_stimuli(self, rng: np.random.Generator) -> Stimuli:
        """Keep what the table records of each trial's path, and draw the rest given that."""

    @abstractmethod
    def outcome(self) -> Outcome:
        """Read the responses."""

    @abstractmethod
    def record(self, stimuli: Stimuli, outcome: Outcome) -> pd.DataFrame:
        """Give the table with these responses, as a valid input."""

    @abstractmethod
    def measures(self, stimuli: Stimuli, outcome: Outcome) -> dict[str, np.ndarray]:
        """Describe each trial's behaviour without a model; NaN where a measure does not apply.

        The outcome may have leading axes before that of the trials.
        """

    @property
    def unrecorded(self) -> np.ndarray:
        """Which trials record that she answered, but not what. Their replays must forget it too."""
        return np.zeros(len(self.table), dtype=bool)

    @property
    def simulation_notes(self) -> tuple[str, ...]:
        """Say how ``stimuli`` fills in what the table does not record."""
        return ()
