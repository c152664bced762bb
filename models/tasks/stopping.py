"""What the box and beads tasks share: draw one item at a time, and decide when to name a colour.

With i drawn, u of them red, the state is ``state_index(i, u)``.
"""

from abc import abstractmethod
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from urnbox.models.errors import UrnboxError
from urnbox.models.tasks.payoffs import naming_loss
from urnbox.models.tasks.task import (
    CONTINUE,
    DECIDED,
    UNKNOWN,
    Outcome,
    Stimuli,
    Task,
    TaskOptions,
    as_recorded,
)

BLUE, RED, OPEN = 0, 1, CONTINUE
SIZE, OPENED, N_RED, P_BLUE, P_RED, P_NEXT_RED, LOSS_BLUE, LOSS_RED, LOSS_NAMING, HAZARD = range(1, 11)
PAYOFFS = ["reward_correct", "reward_error", "cost_per_draw"]


def state_index(opened: Any, red: Any) -> Any:
    return opened * (opened + 1) // 2 + red


class StoppingTask(Task):
    """A stopping problem. Subclasses supply the beliefs."""

    kind = "stopping"
    columns = (
        *("can_continue", "size", "opened", "n_red", "p_blue", "p_red", "p_next_red"),
        *("loss_blue", "loss_red", "loss_naming", "hazard"),
    )
    default_models = (
        *("random", "softmax:pooled", "softmax:unpooled", "softmax:hierarchical"),
        *(
            "urgency:hierarchical",
            "threshold:hierarchical",
            "fixed_sample:hierarchical",
            "collapsing:hierarchical",
        ),
    )
    main_measure = "draws_to_decision"
    size_column: ClassVar[str]
    belief_columns: ClassVar[tuple[str, ...]] = ()
    first_shown: ClassVar[bool]

    def __init__(self, table: pd.DataFrame, options: TaskOptions) -> None:
        super().__init__(table, options)
        self.start = int(self.first_shown if options.first_shown is None else options.first_shown)
        self.size = table[self.size_column].to_numpy(np.int64)
        keys = table.reindex(
            columns=[self.size_column, "limited", *self.belief_columns, *PAYOFFS, "cost_charged"]
        )
        self.setting = keys.groupby(list(keys), dropna=False).ngroup().to_numpy(np.int64, copy=True)
        first = np.unique(self.setting, return_index=True)[1]
        self.tables = np.zeros((first.size, len(self.columns), state_index(self.size.max() + 1, 0)))
        for k, row in enumerate(first):
            filled = self._table(keys.iloc[row])
            self.tables[k, :, : filled.shape[1]] = filled

    @abstractmethod
    def beliefs(self, setting: pd.Series, opened: np.ndarray, red: np.ndarray) -> tuple[np.ndarray, ...]:
        """Give, by state, the chances that blue is right, that red is, and that the next draw is red."""

    def chance_of_red(self, opened: int, red: np.ndarray) -> np.ndarray:
        """Give each trial's chance that its next draw is red, given the right answer if that is stated."""
        here, after_red = state_index(opened, red), state_index(opened + 1, red + 1)
        chance = self.tables[self.setting, P_NEXT_RED, here]
        truth = np.where(self.truth == RED, P_RED, P_BLUE)
        before, after = self.tables[self.setting, truth, here], self.tables[self.setting, truth, after_red]
        return np.where(self.truth < 0, chance, chance * after / np.where(before > 0, before, 1))

    def _hazard(self, size: int) -> np.ndarray:
        if self.options.hazard is None:
            return np.concatenate([[0], 1 / np.arange(size - 1, 0, -1), [0]])
        if len(self.options.hazard) != size:
            raise UrnboxError(
                f"The hazard has {len(self.options.hazard)} values. Give {size}: one for each number "
                f"already drawn, from 0 to {size - 1}."
            )
        return np.append(self.options.hazard, 0)

    def _table(self, setting: pd.Series) -> np.ndarray:
        size = int(setting[self.size_column])
        opened, red = np.tril_indices(size + 1)
        p_blue, p_red, p_next = self.beliefs(setting, opened, red)
        win, error, cost = setting[PAYOFFS]
        spent, charged = 0.0 if pd.isna(win) else cost * opened / (win - error), setting["cost_charged"]
        losses = naming_loss(p_blue, p_red, spent, charged), naming_loss(p_red, p_blue, spent, charged)
        hazard = self._hazard(size)[opened] if setting["limited"] == 1 else np.zeros(opened.size)
        known = opened < size, np.full(opened.size, size), opened, red
        return np.array([*known, p_blue, p_red, p_next, *losses, np.minimum(*losses), hazard])

    def column(self, name: str) -> np.ndarray:
        """Give a numeric column, or NaN if the table lacks it."""
        return self.table.reindex(columns=[name])[name].to_numpy(float)

    def letters(self, name: str, width: int = 1) -> np.ndarray:
        """Give a column of colours as trial × position: RED, BLUE, DECIDED for ?, or -1 for none."""
        text = self.table[name].fillna("") if name in self.table else [""] * len(self.table)
        codes = np.array(list(text), dtype=f"S{width}").view(np.uint8).reshape(-1, width)
        return np.select([codes == ord("R"), codes == ord("B"), codes == ord("?")], [RED, BLUE, DECIDED], -1)

    @cached_property
    def colours(self) -> np.ndarray:
        return self.letters("sequence", self.size.max())

    @cached_property
    def truth(self) -> np.ndarray:
        return self.letters("truth")[:, 0]

    @cached_property
    def _choice(self) -> np.ndarray:
        return self.letters("choice")[:, 0]

    @cached_property
    def _stop_after(self) -> np.ndarray:
        """The recorded limit, or the draws of a trial that was stopped where none is recorded."""
        stated, draws = self.column("stop_after"), self.column("draws")
        limited = self.column("limited") == 1
        return np.where(limited, np.where(np.isnan(stated) & (self._choice < 0), draws, stated), np.inf)

    @cached_property
    def unrecorded(self) -> np.ndarray:
        decided = self._choice == DECIDED
        # Where no colour was ever recorded, that of a stopped trial would not have been either.
        never = decided.any() and not np.isin(self._choice, (BLUE, RED)).any()
        return decided | (never & (self.column("draws") == self._stop_after))

    def draw_stimuli(self, rng: np.random.Generator) -> Stimuli:
        count, longest = self.colours.shape
        red = np.zeros((count, longest + 1), dtype=np.int64)
        for i, recorded in enumerate(self.colours.T):
            if (recorded < 0).any():
                drawn = rng.random(count) < self.chance_of_red(i, red[:, i])
                recorded = np.where(recorded < 0, drawn, recorded)
            red[:, i + 1] = red[:, i] + recorded * (i < self.size)
        path = state_index(np.minimum(np.arange(longest + 1), self.size[:, None]), red)
        limit = np.minimum(self._stop_after, longest + 1)
        unknown = np.isnan(limit)
        hazard = self.tables[self.setting[unknown, None], HAZARD, path[unknown]]
        reached = np.nan_to_num(self.column("draws")[unknown, None]).clip(self.start)
        stops = (rng.random(hazard.shape) < hazard) & (np.arange(longest + 1) >= reached)
        limit[unknown] = np.where(stops.any(axis=1), stops.argmax(axis=1), longest + 1)
        drawn = rng.random(count) < self.tables[self.setting, P_RED, path[:, -1]]
        truth = np.where(self.truth < 0, drawn, self.truth)
        return Stimuli(
            np.ascontiguousarray(path[:, self.start :]), limit.astype(np.int64) - self.start, truth
        )

    def outcome(self) -> Outcome:
        draws = self.table["draws"].to_numpy(np.int64)
        if (draws < self.start).any():
            who = self.table["participant"].iloc[int(np.argmin(draws))]
            raise UrnboxError(
                f"Participant {who!r} has a trial with 0 in column 'draws', but the first draw is taken to "
                "be shown unasked. Count it in 'draws', or pass --no-first-shown (first_shown=False)."
            )
        unanswered = np.where(draws == self._stop_after, CONTINUE, UNKNOWN)
        return Outcome(draws - self.start, np.where(self._choice < 0, unanswered, self._choice))

    def record(self, stimuli: Stimuli, outcome: Outcome) -> pd.DataFrame:
        red = self.tables[self.setting[:, None], N_RED, stimuli.path]
        is_red = np.diff(red, axis=1, prepend=0)[:, 1 - self.start :] > 0
        codes = np.where(is_red, ord("R"), ord("B")) * (np.arange(is_red.shape[1]) < self.size[:, None])
        limit = stimuli.limit + self.start
        return self.table.assign(
            sequence=np.ascontiguousarray(codes, np.uint8).view(f"S{codes.shape[1]}")[:, 0].astype(str),
            stop_after=np.where(limit < self.size, limit, np.nan),
            truth=np.array(["B", "R"])[stimuli.truth],
            draws=outcome.steps + self.start,
            choice=np.array(["B", "R", "", "", "?"])[as_recorded(outcome.last, self.unrecorded)],
        )

    def measures(self, stimuli: Stimuli, outcome: Outcome) -> dict[str, np.ndarray]:
        draws, last = outcome.steps + self.start, as_recorded(outcome.last, self.unrecorded)
        answered = last < CONTINUE
        decided = answered | (last == DECIDED)
        state = stimuli.path[np.arange(len(stimuli.path)), outcome.steps]
        p_correct = self.tables[self.setting, np.where(outcome.last == RED, P_RED, P_BLUE), state]
        # Accuracy needs the real answer: one that is stated, or that the recorded colours settle.
        recorded = state_index((self.colours >= 0).sum(axis=1), (self.colours == RED).sum(axis=1))
        settled = (
            self.tables[self.setting, P_RED, recorded] * self.tables[self.setting, P_BLUE, recorded] == 0
        )
        return {
            "draws_to_decision": np.where(decided, draws, np.nan),
            "at_most_two_draws": np.where(decided, draws <= 2, np.nan),
            "accuracy": np.where(
                answered & (settled | (self.truth >= 0)), outcome.last == stimuli.truth, np.nan
            ),
            "p_correct": np.where(answered, p_correct, np.nan),
            "stopped": np.where(self.column("limited") == 1, outcome.last == CONTINUE, np.nan),
        }

    @property
    def simulation_notes(self) -> tuple[str, ...]:
        short = (self.colours >= 0).sum(axis=1) < np.fmin(self.size, self._stop_after)
        board = ~np.isnan(self.column("n_majority")) & (self.truth >= 0)
        cases = {
            "the rest of the real board was shuffled": short & board,
            "colours past the recorded ones were drawn from the task's prior, given those": short & ~board,
            "stop_after is unknown and was drawn from the hazard": np.isnan(self._stop_after),
        }
        return tuple(f"In {rows.sum()} trials {what}." for what, rows in cases.items() if rows.any())
