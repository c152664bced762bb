"""The result of ``observer``, as figures read it. Its subclass ``Observer`` writes the figures."""

from dataclasses import dataclass

import pandas as pd

from urnbox.results.display import Result
from urnbox.words import counted

_ENDINGS = {
    "red": "she names red after {}",
    "blue": "she names blue after {}",
    "either": "she names either colour after {}",
    "stopped": "the task stops her when she asks for more than {}",
    "undecided": "she has not decided after its {}, and asks for another",
}


@dataclass(frozen=True, eq=False, repr=False)
class ObserverTables(Result):
    """An ideal observer's expected losses and actions.

    Attributes
    ----------
    task, size, alpha, beta
        ``"box"`` or ``"beads"``, the most that can be drawn, and the costs. ``beta`` is None if unlimited.
    start
        The number drawn at her first decision: 1 if the first draw is shown unasked.
    losses
        ``losses.csv``: one row for each possible state.
    path
        The rows of ``losses`` in which she decides along the sequence; empty without one.
    outcome
        ``"red"``, ``"blue"`` or ``"either"`` if she answers, ``"stopped"`` if the task stops her,
        ``"undecided"`` if the sequence ends first, and None without a sequence.
    """

    task: str
    size: int
    alpha: float
    beta: float | None
    start: int
    sequence: str | None
    losses: pd.DataFrame
    path: pd.DataFrame
    outcome: str | None

    @property
    def draws(self) -> int | None:
        """How many she has seen when the trial ends."""
        return None if self.outcome is None else int(self.path["opened"].iloc[-1])

    @property
    def setting(self) -> str:
        """The task and her costs, in words."""
        things = f"{self.size} boxes" if self.task == "box" else f"up to {self.size} beads"
        limit = "unlimited" if self.beta is None else f"limited, β = {self.beta:g}"
        return f"{things}, α = {self.alpha:g}, {limit}"

    @property
    def ending(self) -> str:
        """How the trial ends, in words; empty without a sequence."""
        return _ENDINGS[self.outcome].format(counted(self.draws or 0, "draw")) if self.outcome else ""

    @property
    def headline(self) -> str:
        along = f" On this sequence {self.ending}." if self.outcome else ""
        return f"Ideal observer: {self.setting}.{along}"

    def tables(self) -> dict[str, pd.DataFrame]:
        return {"losses.csv": self.losses} | ({"path.csv": self.path} if self.outcome else {})

    def shown(self) -> dict[str, pd.DataFrame]:
        return {f"Along {self.sequence}": self.path} if self.outcome else {"Expected losses": self.losses}
