"""What the box and beads tasks share: draw one item at a time, and decide when to name a colour.

With i drawn, u of them red, the state is ``state_index(i, u)``.
"""

from abc import abstractmethod
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import numpy as np
import pandas as pd

from urnbox.models.errors import UrnboxError
from urnbox.models.expressions import Expression, evaluate, parts_of
from urnbox.models.functions import log, maximum, minimum
from urnbox.models.responses.choices import Stopping
from urnbox.models.responses.response import Response
from urnbox.models.tasks.columns import PAYOFFS, REWARDS
from urnbox.models.tasks.curves import Curve, histogram
from urnbox.models.tasks.payoffs import naming_loss, total_cost
from urnbox.models.tasks.task import AHEAD, COUNT, STATE, STEP, Draws, Input, Task, TaskOptions
from urnbox.models.trials import CONTINUE, DECIDED, UNANSWERED, Outcome, Stimuli

BLUE, RED = 0, 1
THESIS_MODELS = ("random", "softmax:pooled", "softmax:unpooled", "softmax:hierarchical")

_ROUNDING = 1e-13


def state_index(drawn: Any, red: Any) -> Any:
    return drawn * (drawn + 1) // 2 + red


def expected_value(p_next_red: Any, value_after_blue: Any, value_after_red: Any) -> Any:
    """The value of the next state, averaged over the next draw's colour."""
    return value_after_blue + p_next_red * (value_after_red - value_after_blue)


def naming_losses(red: Any, loss_if_right: Any, loss_if_wrong: Any, red_bonus: Any) -> tuple[Any, Any]:
    """The losses of naming blue and of naming red, for a rule with its own probability that red is right."""
    stake = loss_if_wrong - loss_if_right
    return loss_if_right + stake * red + red_bonus * (1 - red), loss_if_wrong - stake * red - red_bonus * red


def log_odds(p_blue: Any, p_red: Any) -> Any:
    """The ideal observer's log-odds of red, kept finite where she is certain."""
    return log(maximum(p_red, 1e-300)) - log(maximum(p_blue, 1e-300))


class Beliefs(NamedTuple):
    """By state: the chances that blue is right, that red is, and that the next draw is red.

    ``p_theta_red`` is the chance that the source of the draws favours red. For jars that is ``p_red``.
    """

    p_blue: np.ndarray
    p_red: np.ndarray
    p_next_red: np.ndarray
    p_theta_red: np.ndarray


class StoppingTask(Task):
    """A stopping problem. Subclasses supply the beliefs."""

    takes = "stopping"
    answers = ("draws", "choice", "stop_after", "n_majority")
    own_inputs: ClassVar[dict[str, Input]] = {
        **dict.fromkeys(("max_draws", "n_drawn", "can_draw", "hazard"), COUNT),
        **dict.fromkeys(("loss_if_right", "loss_if_wrong", "red_bonus"), COUNT),
        **dict.fromkeys(("n_red", *Beliefs._fields, "loss_blue", "loss_red"), STATE),
        "log_odds": log_odds,
        "n_blue": lambda n_drawn, n_red: n_drawn - n_red,
        "loss_deciding": lambda loss_blue, loss_red: minimum(loss_blue, loss_red),
        "newest": STEP,
        **dict.fromkeys(("value_after_blue", "value_after_red"), AHEAD),
        "expected_value": expected_value,
    }
    default_models: ClassVar[tuple[str, ...]] = (
        *THESIS_MODELS,
        *("net_cost:hierarchical", "costed_bayes:hierarchical"),
        *("rising_cost:hierarchical", "collapsing:hierarchical"),
    )
    version_columns = (
        *("task", "ratio", "ratio_blue", "prior", "max_draws", "n_boxes", "told_majority", "limited"),
        *(*PAYOFFS, *REWARDS, "cost_growth", "n_shown"),
    )
    size_column: ClassVar[str]
    belief_columns: ClassVar[tuple[str, ...]] = ()

    def __init__(self, table: pd.DataFrame, options: TaskOptions) -> None:
        super().__init__(table, options)
        shown = self.shown_by_default() if options.first_shown is None else options.first_shown
        self.size = table[self.size_column].to_numpy(np.int64)
        pay = (*PAYOFFS, "reward_red", "cost_growth", "cost_charged")
        keys = self.stated(self.size_column, "limited", *self.belief_columns, *pay, "n_shown")
        self.first = np.where(keys["n_shown"].isna(), shown, keys["n_shown"]).astype(np.int64)
        self.setting = keys.groupby(list(keys), dropna=False).ngroup().to_numpy(np.int64, copy=True)
        first = np.unique(self.setting, return_index=True)[1]
        self.n_states = state_index(self.size.max() + 1, 0)
        by_setting = [self._tables(keys.iloc[row], self.first[row]) for row in first]
        self.tables = {name: np.array([own[name] for own in by_setting], float) for name in by_setting[0]}

    def response(self, lapse: bool) -> Response:
        return Stopping(lapse, self.colour_unknown)

    @abstractmethod
    def beliefs(self, setting: pd.Series, opened: np.ndarray, red: np.ndarray) -> Beliefs:
        """Give the ideal observer's beliefs in each state of a setting."""

    @abstractmethod
    def shown_by_default(self) -> bool | np.ndarray:
        """Tell whether the first draw is shown unasked, in all trials or in each, unless the user says."""

    def chance_of_red(self, opened: int, red: np.ndarray) -> np.ndarray:
        """Give each trial's chance that its next draw is red, given the right answer if that is stated."""
        here, after_red = state_index(opened, red), state_index(opened + 1, red + 1)
        chance, p_red, p_blue = (self.tables[name] for name in ("p_next_red", "p_red", "p_blue"))
        before, after = (
            np.where(self.truth == RED, p_red[self.setting, state], p_blue[self.setting, state])
            for state in (here, after_red)
        )
        chance = chance[self.setting, here]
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

    def _tables(self, setting: pd.Series, unasked: int) -> dict[str, np.ndarray]:
        """A small board's states are padded with copies of its last ones, in which no draw is on offer."""
        size = int(setting[self.size_column])
        opened, red = np.tril_indices(size + 1)
        beliefs = self.beliefs(setting, opened, red)
        win, error, cost = setting[PAYOFFS]
        growth, free = np.nan_to_num([setting["cost_growth"], setting["n_shown"]])
        stated = total_cost(cost, growth, opened, unasked, free)
        # A right answer of red pays this much more than the mean reward, and one of blue as much less.
        bonus = np.nan_to_num((setting["reward_red"] - win) / (win - error))
        spent = np.zeros(opened.size) if pd.isna(win) else stated / (win - error)
        charged = setting["cost_charged"]
        tables = {
            "max_draws": np.full(opened.size, size),
            "n_drawn": opened,
            "can_draw": opened < size,
            "hazard": self._hazard(size)[opened] if setting["limited"] == 1 else np.zeros(opened.size),
            "n_red": red,
            **beliefs._asdict(),
            "loss_blue": naming_loss(beliefs.p_blue, beliefs.p_red, spent, charged) + bonus * beliefs.p_blue,
            "loss_red": naming_loss(beliefs.p_red, beliefs.p_blue, spent, charged) - bonus * beliefs.p_red,
            "loss_if_right": naming_loss(1, 0, spent, charged),
            "loss_if_wrong": naming_loss(0, 1, spent, charged),
            "red_bonus": np.full(opened.size, bonus),
        }
        padded = state_index(*np.minimum(np.tril_indices(self.size.max() + 1), size))
        return {name: values[padded] for name, values in tables.items()}

    def along(self, stimuli: Stimuli, rows: np.ndarray | slice = slice(None)) -> dict[str, np.ndarray]:
        """``newest`` is 1 if the latest draw was red, −1 if it was blue, and 0 before the first."""
        before, after = stimuli.path[:, :-1], stimuli.path[:, 1:]
        is_red = after - before - np.arange(1, stimuli.path.shape[1])
        return {"newest": np.pad((2.0 * is_red - 1) * (after > before), ((0, 0), (1, 0)))}

    @property
    def last_step(self) -> np.ndarray:
        return self.column("draws")

    def draws(self, stimuli: Stimuli) -> Draws:
        """By Bayes' rule, an answer makes a draw as much likelier as that draw makes the answer."""
        newest = self.along(stimuli)["newest"]
        next_red, *answers = (
            self.tables[name][self.setting[:, None], stimuli.path]
            for name in ("p_next_red", "p_blue", "p_red")
        )
        chance = np.where(newest[:, 1:] > 0, next_red[:, :-1], 1 - next_red[:, :-1])
        gains = (np.divide(p[:, 1:], p[:, :-1], np.ones_like(chance), where=p[:, :-1] > 0) for p in answers)
        if_blue, if_red = (np.insert(chance * gain, 0, np.nan, axis=1) for gain in gains)
        return Draws(if_blue, if_red, newest)

    def state_after_blue(self, setting: np.ndarray, state: np.ndarray) -> np.ndarray:
        return state + self.tables["n_drawn"][setting, state].astype(np.int64) + 1

    def symmetric(self, value: Expression) -> np.ndarray:
        """It does if it looks ahead by ``expected_value`` alone, and all else that it reads is mirrored."""
        ahead, tables = [self.input("expected_value")], self.tables
        drawn, red = np.tril_indices(int(tables["max_draws"].max()) + 1)
        mirror, next_red = state_index(drawn, drawn - red), tables["p_next_red"]
        alike = (abs(next_red + next_red[:, mirror] - 1) < _ROUNDING) | (tables["can_draw"] == 0)
        parts = parts_of([value], (COUNT, STATE), leave=ahead)
        for column in evaluate(parts, lambda symbol: tables[symbol.name]):
            alike &= abs(column - column[:, mirror]) < _ROUNDING
        alike |= drawn > tables["max_draws"]
        return alike.all(axis=1) & (not parts_of([value], (AHEAD,), leave=ahead))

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
    def colour_unknown(self) -> np.ndarray:
        """Which trials record that she decided, but not on what."""
        decided = self._choice == DECIDED
        # Where no colour was ever recorded, that of a stopped trial would not have been either.
        never = decided.any() and not np.isin(self._choice, (BLUE, RED)).any()
        return decided | (never & (self.column("draws") == self._stop_after))

    def as_recorded(self, outcome: Outcome, rows: Any = slice(None)) -> Outcome:
        unknown = self.colour_unknown[rows] & (outcome.last < CONTINUE)
        return Outcome(outcome.steps, np.where(unknown, DECIDED, outcome.last))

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
        hazard = self.tables["hazard"][self.setting[unknown, None], path[unknown]]
        reached = np.fmax(self.column("draws"), self.first)[unknown, None]
        stops = (rng.random(hazard.shape) < hazard) & (np.arange(longest + 1) >= reached)
        limit[unknown] = np.where(stops.any(axis=1), stops.argmax(axis=1), longest + 1)
        drawn = rng.random(count) < self.tables["p_red"][self.setting, path[:, -1]]
        truth = np.where(self.truth < 0, drawn, self.truth)
        return Stimuli(path, self.first, limit.astype(np.int64), truth)

    def outcome(self) -> Outcome:
        draws = self.table["draws"].to_numpy(np.int64)
        if (draws < self.first).any():
            who = self.table["participant"].iloc[int(np.argmin(draws - self.first))]
            raise UrnboxError(
                f"Participant {who!r} has a trial with 0 in column 'draws', but the first draw is taken to "
                "be shown unasked. Count it in 'draws', or pass --no-first-shown (first_shown=False)."
            )
        unanswered = np.where(draws == self._stop_after, CONTINUE, UNANSWERED)
        return Outcome(draws, np.where(self._choice < 0, unanswered, self._choice))

    def record(self, stimuli: Stimuli, outcome: Outcome) -> pd.DataFrame:
        newest = self.along(stimuli)["newest"][:, 1:]
        codes = np.select([newest > 0, newest < 0], [ord("R"), ord("B")])
        return self.table.assign(
            sequence=np.ascontiguousarray(codes, np.uint8).view(f"S{codes.shape[1]}")[:, 0].astype(str),
            stop_after=np.where(stimuli.limit < self.size, stimuli.limit, np.nan),
            truth=np.array(["B", "R"])[stimuli.truth],
            draws=outcome.steps,
            choice=np.array(["B", "R", "", "", "?"])[self.as_recorded(outcome).last],
        )

    def curves(self, stimuli: Stimuli, outcome: Outcome) -> dict[str, Curve]:
        draws, last = (values[..., None] for values in outcome)
        decided = (last < CONTINUE) | (last == DECIDED)
        return {"draws_to_decision": histogram(np.arange(self.size.max() + 1.0), draws, decided)}

    def measures(self, stimuli: Stimuli, outcome: Outcome) -> dict[str, np.ndarray]:
        draws, last = self.as_recorded(outcome)
        answered = last < CONTINUE
        decided = answered | (last == DECIDED)
        state = stimuli.path[np.arange(len(stimuli.path)), outcome.steps]
        p_blue, p_red = self.tables["p_blue"], self.tables["p_red"]
        p_correct = np.where(last == RED, p_red[self.setting, state], p_blue[self.setting, state])
        # Accuracy needs the real answer: one that is stated, or that the recorded colours settle.
        recorded = state_index((self.colours >= 0).sum(axis=1), (self.colours == RED).sum(axis=1))
        settled = (p_red * p_blue)[self.setting, recorded] == 0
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
