"""Trials as arrays, with the trial on the first axis.

A trial is a walk along a path of states. Step i is the moment at which i draws have been seen. An urn trial
has one step.
"""

from typing import Any, NamedTuple

import numpy as np

CONTINUE, UNANSWERED, DECIDED = 2, 3, 4
"""How a trial can end, besides the answers 0 and 1: the task stopped her when she asked for another draw;
there was no answer, for another reason; or there was one, but it was not recorded."""


class Stimuli(NamedTuple):
    """What each trial holds in store, whatever the participant does."""

    path: np.ndarray  # trial × step: states, padded with the last one
    first: np.ndarray  # the step of her first decision: 1 if the first draw is shown unasked
    limit: np.ndarray  # the step at which asking for a draw ends the trial; past the path's end if none does
    truth: np.ndarray  # the right answer


class Outcome(NamedTuple):
    """What the participant did in each trial of choices."""

    steps: np.ndarray  # the step at which it ended
    last: np.ndarray  # her answer, CONTINUE, UNANSWERED or DECIDED


def take[T: tuple](arrays: T, rows: Any) -> T:
    """Pick some trials of ``Stimuli`` or an outcome."""
    return type(arrays)(*(values[rows] for values in arrays))


class Trials(NamedTuple):
    """Trials of a task, observed or simulated. ``row`` says which of the task's each one is."""

    row: np.ndarray
    cell: np.ndarray  # parameters are by cell: a participant at one setting of the predictors
    stimuli: Stimuli
    outcome: Any  # in the form that the task's response takes

    def select(self, rows: Any, cell: np.ndarray | None = None) -> Trials:
        """Give some of the trials, in new cells if those are given."""
        cell = self.cell[rows] if cell is None else cell
        return Trials(self.row[rows], cell, take(self.stimuli, rows), take(self.outcome, rows))


def up_to_last(steps: np.ndarray) -> np.ndarray:
    """Widen a mask of trial × step to all steps up to each trial's last one."""
    return np.logical_or.accumulate(steps[:, ::-1], axis=1)[:, ::-1]


def distinct_rows(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Give one row of each kind, and each row's kind. Comparing bytes is far quicker than ``axis=0``."""
    keys = np.ascontiguousarray(keys)
    _, first, kind = np.unique(keys.view(f"V{keys.strides[0]}")[:, 0], return_index=True, return_inverse=True)
    return first, kind


def pick_component(shares: np.ndarray, chooser: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Draw each trial's component from trial × share. Trials with the same ``chooser`` share their luck."""
    return (shares.cumsum(axis=1)[:, :-1] <= rng.random(chooser.max() + 1)[chooser, None]).sum(axis=1)
