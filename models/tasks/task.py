"""What every task supplies: the inputs that rules may read, the stimuli, and model-free measures."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import numpy as np
import pandas as pd

from urnbox.models.errors import UrnboxError
from urnbox.models.expressions import Expression, call_by_name, evaluate, symbol
from urnbox.models.responses.response import Response
from urnbox.models.tasks.columns import BY_STEP, COLUMNS, MEASURE, by_step
from urnbox.models.tasks.curves import Curve
from urnbox.models.tasks.words import Words
from urnbox.models.trials import Stimuli

TRIAL, COUNT, STATE, STEP, OBSERVED, AHEAD = "trial", "count", "state", "step", "observed", "ahead"
"""What an input can be: a column of the trials; one of the task's ``tables``, by the number drawn alone or by
the whole state; one of ``along``, which depend on the order of the draws, or a column by step; one of the
response's observations; or a value that the backward induction supplies."""

type Input = str | Callable[..., Any]
"""One of those roles, or a function of other inputs by name."""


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
    states_prior
        False only for fits saved by urnbox 0.3, whose ``midpoint`` is the chance of saying 50% where that is
        the Bayesian posterior.
    covariates
        For fits saved by urnbox 0.3 or earlier: the user's own columns whose names have a meaning by now.
    """

    colour_prior: tuple[float, float] = (1.0, 1.0)
    hazard: tuple[float, ...] | None = None
    first_shown: bool | None = None
    states_prior: bool = True
    covariates: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if len(self.colour_prior) != 2 or not all(0 < value < math.inf for value in self.colour_prior):
            raise UrnboxError(f"The colour prior {self.colour_prior} must be two positive numbers, like 1,1.")
        if self.hazard is not None and not all(0 <= value <= 1 for value in self.hazard):
            raise UrnboxError(f"Each value of the hazard {self.hazard} must lie between 0 and 1.")
        object.__setattr__(self, "colour_prior", tuple(map(float, self.colour_prior)))
        object.__setattr__(self, "covariates", tuple(self.covariates))
        object.__setattr__(self, "hazard", None if self.hazard is None else tuple(map(float, self.hazard)))


class Draws(NamedTuple):
    """What each step showed, as trial × step: its probability under either answer, or NaN if nothing."""

    if_blue: np.ndarray
    if_red: np.ndarray
    newest: np.ndarray | None = None  # 1 for red, −1 for blue and 0 for neither, if draws come one by one
    prior_log_odds: Any = np.nan  # before the first step, if that one shows something


class Task(ABC):
    """A task and a table of its trials.

    Attributes
    ----------
    takes
        The kind of rule that it needs: ``"belief"`` or ``"stopping"``.
    setting
        Each trial's setting. That is one version of the task, such as a board size with payoffs.
    tables
        By name: what can be known in each state, as setting × state.
    own_inputs
        What rules may read besides the numeric columns of the trials.
    design
        The columns that are the same in all trials of a setting.
    answers
        The columns that hold what she did, or give it away, and so are no inputs.
    words, version_columns
        How reports speak of it, and the columns whose values make versions that are described apart.
    """

    name: ClassVar[str]
    takes: ClassVar[str]
    default_models: ClassVar[tuple[str, ...]]
    own_inputs: ClassVar[Mapping[str, Input]]
    design: ClassVar[tuple[str, ...]] = ()
    answers: ClassVar[tuple[str, ...]]
    words: ClassVar[Words]
    version_columns: ClassVar[tuple[str, ...]] = ()
    setting: np.ndarray
    tables: dict[str, np.ndarray]
    n_states: int = 1

    def __init__(self, table: pd.DataFrame, options: TaskOptions) -> None:
        self.table, self.options, self.tables = table.reset_index(drop=True), options, {}
        self._columns: dict[str, np.ndarray] = {}

    @abstractmethod
    def response(self, lapse: bool) -> Response:
        """Give the model of how answers are recorded."""

    @abstractmethod
    def draw_stimuli(self, rng: np.random.Generator) -> Stimuli:
        """Keep what the table records of each trial's path, and draw the rest given that."""

    @abstractmethod
    def outcome(self) -> Any:
        """Read the answers, in the form that the response takes."""

    @abstractmethod
    def record(self, stimuli: Stimuli, outcome: Any) -> pd.DataFrame:
        """Give the table with these answers, as a valid input."""

    @abstractmethod
    def measures(self, stimuli: Stimuli, outcome: Any) -> dict[str, np.ndarray]:
        """Describe each trial's behaviour without a model; NaN where a measure does not apply.

        The outcome may have leading axes before that of the trials.
        """

    @abstractmethod
    def curves(self, stimuli: Stimuli, outcome: Any) -> dict[str, Curve]:
        """Give what predictive checks draw, under the names of ``words.axes``."""

    @abstractmethod
    def draws(self, stimuli: Stimuli) -> Draws:
        """Describe what was shown at each step, for her surprise at it."""

    @property
    def last_step(self) -> np.ndarray:
        """The step at which each recorded trial ended. It may be NaN in a design."""
        return np.zeros(len(self.table))

    def versions(self) -> pd.DataFrame:
        """Give each trial's version of the task."""
        return self.table[[name for name in self.version_columns if name in self.table]]

    @classmethod
    def as_input(cls, table: pd.DataFrame) -> pd.DataFrame:
        """Lay out simulated trials as a user's file would be, without what went with the real answers."""
        real = [name for name in table if name.startswith(MEASURE)]
        if "confidence_as" in table:
            real += ["confidence", "confidence_by_step", "confidence_as"]
        return table.drop(columns=real, errors="ignore")

    def as_recorded(self, outcome: Any, rows: Any = slice(None)) -> Any:
        """Take out of some trials' simulated outcomes what the study did not record."""
        return outcome

    def along(self, stimuli: Stimuli, rows: np.ndarray | slice = slice(None)) -> dict[str, np.ndarray]:
        """Give the inputs that depend on the order of the draws, as trial × step, for these table rows."""
        return {}

    @cached_property
    def columns_by_step(self) -> list[str]:
        """The user's numeric columns that change within a trial."""
        names = [str(name).removesuffix(BY_STEP) for name in self.table if str(name).endswith(BY_STEP)]
        return [name for name in names if name not in {column.name for column in COLUMNS if column.by_step}]

    def step_input(self, name: str, stimuli: Stimuli, rows: Any = slice(None)) -> np.ndarray:
        """Give one of ``along`` or of ``columns_by_step``, as trial × step, for the stimuli of some rows."""
        if name in self.own_inputs or name not in self.columns_by_step:
            return self.along(stimuli, rows)[name]
        if name + BY_STEP not in self._columns:
            self._columns[name + BY_STEP] = self._filled(name, stimuli.path.shape[1])
        return self._columns[name + BY_STEP][rows]

    def _filled(self, name: str, steps: int) -> np.ndarray:
        """A column is 0 before the first draw if it has no value there. Its last value serves replays."""
        values, step = by_step(self.table, name, steps), np.arange(steps)
        if len(gaps := np.argwhere(np.isnan(values) & (step > 0) & (step <= self.last_step[:, None]))):
            raise UrnboxError(
                f"The rule reads the column {name!r}, which is empty after draw {gaps[0, 1]} in a trial of "
                f"participant {self.table['participant'].iloc[gaps[0, 0]]!r}. Fill it in, or take those "
                "trials out."
            )
        return pd.DataFrame(values).ffill(axis=1).fillna(0).to_numpy()

    def symmetric(self, value: Expression) -> np.ndarray:
        """Tell, by setting, whether a rule's value of each state stays the same with the colours swapped."""
        raise NotImplementedError

    def state_after_blue(self, setting: np.ndarray, state: np.ndarray) -> np.ndarray:
        """Give the state that a blue draw leads to. A red one leads to the next."""
        return np.zeros(state.size, np.int64)

    @property
    def simulation_notes(self) -> tuple[str, ...]:
        """Say how ``draw_stimuli`` fills in what the table does not record."""
        return ()

    @cached_property
    def recorded_stimuli(self) -> Stimuli:
        """The recorded paths, with one fixed completion of what is not recorded."""
        return self.draw_stimuli(np.random.default_rng(0))

    @cached_property
    def inputs(self) -> dict[str, Input]:
        """All that a rule may read, by name."""
        numeric = [
            str(n) for n, kind in self.table.dtypes.items() if kind.kind in "biuf" and n not in self.answers
        ]
        columns = dict.fromkeys(numeric, TRIAL) | dict.fromkeys(self.columns_by_step, STEP)
        return {
            **self.own_inputs,
            **{name: role for name, role in columns.items() if name not in self.own_inputs},
        }

    def input(self, name: str) -> Any:
        """Give an input as an expression."""
        known = self.inputs[name]
        return call_by_name(known, self.input) if callable(known) else symbol(known, name)

    def column(self, name: str) -> np.ndarray:
        """Give a numeric column, or NaN if the table lacks it."""
        if name not in self._columns:
            self._columns[name] = self.table.reindex(columns=[name])[name].to_numpy(float)
        return self._columns[name]

    def stated(self, *names: str) -> pd.DataFrame:
        """Give some of the task's optional columns, with NaN for those that the table lacks."""
        return self.table.drop(columns=list(self.options.covariates), errors="ignore").reindex(columns=names)

    def complete_column(self, name: str) -> np.ndarray:
        """Give a column that a rule reads."""
        if (empty := np.flatnonzero(np.isnan(self.column(name)))).size:
            raise UrnboxError(
                f"The rule reads the column {name!r}, which is empty in a trial of participant "
                f"{self.table['participant'].iloc[empty[0]]!r}. Fill it in, or take those trials out."
            )
        return self.column(name)

    def by_setting(self, name: str) -> np.ndarray:
        """Compute an input that depends on the ``design`` alone."""
        rows = np.zeros(self.setting.max() + 1, np.int64)
        rows[self.setting] = np.arange(self.setting.size)
        design = self.table.iloc[rows]
        return evaluate([self.input(name)], lambda column: design[column.name].to_numpy(float))[0]
