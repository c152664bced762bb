"""Trials as arrays, and the counts per cell and state that make their likelihood quick."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from urnbox.inference.kernels.jit import jit
from urnbox.models.tasks.task import CAN_CONTINUE, CONTINUE, DECIDED, UNKNOWN


class Counts(NamedTuple):
    """A block is a cell in one setting, and an entry is a state that was visited in a block."""

    tables: np.ndarray  # setting × column × state
    block_cell: np.ndarray
    block_setting: np.ndarray
    block_start: np.ndarray  # block b holds the entries from block_start[b] up to block_start[b + 1]
    state: np.ndarray  # by entry
    can_continue: np.ndarray  # by entry
    taken: np.ndarray  # action × entry
    decided: np.ndarray  # by entry: answers that were not recorded
    trial_start: np.ndarray  # likewise, the decisions of each trial
    decision_entry: np.ndarray
    decision_action: np.ndarray


@dataclass(frozen=True, eq=False)
class Trials:
    """Each trial continues ``steps`` times along its ``path`` of states and then takes action ``last``.

    Parameters are per ``cell``: a participant at one setting of the predictors.
    """

    tables: np.ndarray
    setting: np.ndarray
    cell: np.ndarray
    path: np.ndarray
    steps: np.ndarray
    last: np.ndarray

    def __len__(self) -> int:
        return self.cell.size

    @cached_property
    def counts(self) -> Counts:
        return tally(self.tables, self.setting, self.cell, self.path, self.steps, self.last)

    def select(self, rows: Any, cell: np.ndarray | None = None) -> "Trials":
        """Give some of the trials, in new cells if those are given."""
        fields = {name: getattr(self, name)[rows] for name in ("setting", "cell", "path", "steps", "last")}
        return replace(self, **fields | ({} if cell is None else {"cell": cell}))

    def distinct(self) -> tuple[np.ndarray, np.ndarray]:
        """Find trials with the same decisions in one cell. Give one row of each kind, and each row's kind."""
        walked = np.where(np.arange(self.path.shape[1]) <= self.steps[:, None], self.path, -1)
        return distinct_rows(np.column_stack([self.cell, self.setting, self.last, walked]).astype(">i4"))


def distinct_rows(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Give one row of each kind, and each row's kind. Comparing bytes is far quicker than ``axis=0``."""
    keys = np.ascontiguousarray(keys)
    _, first, kind = np.unique(keys.view(f"V{keys.strides[0]}")[:, 0], return_index=True, return_inverse=True)
    return first, kind


def outcome_code(steps: np.ndarray, last: np.ndarray) -> np.ndarray:
    """Give each whole trial as one number, the observed value of graphs and saved fits.

    UNKNOWN and DECIDED share a code. The task's ``unrecorded`` tells them apart.
    """
    return 4 * steps + np.minimum(last, UNKNOWN)


@jit
def tally(
    tables: np.ndarray,
    setting: np.ndarray,
    cell: np.ndarray,
    path: np.ndarray,
    steps: np.ndarray,
    last: np.ndarray,
) -> Counts:
    """Count the actions taken in each state of each block."""
    n_trials, n_settings = cell.size, tables.shape[0]
    trial_start = np.zeros(n_trials + 1, np.int64)
    for t in range(n_trials):
        trial_start[t + 1] = trial_start[t] + steps[t] + (last[t] != UNKNOWN)
    entry, action, state = np.empty((3, trial_start[-1]), np.int64)
    can_continue = np.empty(trial_start[-1])
    block_cell, block_setting, block_start = np.empty((3, n_trials + 1), np.int64)
    entry_of_state = np.full(tables.shape[2], -1)
    n_blocks = n_entries = 0
    for t in np.argsort(cell * n_settings + setting, kind="mergesort"):
        if n_blocks == 0 or cell[t] != block_cell[n_blocks - 1] or setting[t] != block_setting[n_blocks - 1]:
            block_cell[n_blocks], block_setting[n_blocks] = cell[t], setting[t]
            block_start[n_blocks] = n_entries
            n_blocks += 1
        for step in range(trial_start[t + 1] - trial_start[t]):
            s = path[t, step]
            if entry_of_state[s] < block_start[n_blocks - 1]:
                entry_of_state[s], state[n_entries] = n_entries, s
                can_continue[n_entries] = tables[setting[t], CAN_CONTINUE, s]
                n_entries += 1
            entry[trial_start[t] + step] = entry_of_state[s]
            action[trial_start[t] + step] = CONTINUE if step < steps[t] else last[t]
    block_start[n_blocks] = n_entries
    count = np.zeros((DECIDED + 1, n_entries))
    for d in range(entry.size):
        count[action[d], entry[d]] += 1
    blocks = block_cell[:n_blocks], block_setting[:n_blocks], block_start[: n_blocks + 1]
    entries = state[:n_entries], can_continue[:n_entries], count[:3], count[DECIDED]
    return Counts(tables, *blocks, *entries, trial_start, entry, action)
