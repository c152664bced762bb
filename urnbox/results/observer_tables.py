"""The result of ``observer``, as figures read it. Its subclass ``Observer`` writes the figures."""

from dataclasses import dataclass

import pandas as pd

from urnbox.models.errors import UrnboxError
from urnbox.output.words import counted
from urnbox.results.display import Result

_ENDINGS = {
    "red": "she names red after {}",
    "blue": "she names blue after {}",
    "either": "she names either colour after {}",
    "stopped": "the task stops her when she asks for more than {}",
    "undecided": "she has not decided after its {}, and asks for another",
}


@dataclass(frozen=True, eq=False, repr=False)
class ObserverTables(Result):
    """An ideal observer's, or a noisy planner's, expected losses and actions.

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
    eta
        The noisy planner's consistency, or None for the ideal observer. Her ``action`` is the likeliest one,
        and ``losses`` also has her chance of each action, and the chance that a state is ``reached``.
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
    eta: float | None = None

    @property
    def draws(self) -> int | None:
        """How many she has seen when the trial ends."""
        return None if self.outcome is None else int(self.path["opened"].iloc[-1])

    @property
    def setting(self) -> str:
        """The task and her costs, in words."""
        things = f"{self.size} boxes" if self.task == "box" else f"up to {self.size} beads"
        limit = "unlimited" if self.beta is None else f"limited, β = {self.beta:g}"
        noise = "" if self.eta is None else f", η = {self.eta:g}"
        return f"{things}, α = {self.alpha:g}{noise}, {limit}"

    @property
    def ending(self) -> str:
        """How the trial ends, in words; empty without a sequence."""
        if self.outcome is None:
            return ""
        ending = _ENDINGS[self.outcome].format(counted(self.draws or 0, "draw"))
        return ending if self.eta is None else f"{ending}, if each choice is her likeliest"

    @property
    def draws_distribution(self) -> pd.Series:
        """The noisy planner's chance of ending a trial after each number of draws, over all sequences."""
        if self.eta is None:
            raise UrnboxError("Only the noisy planner has a distribution of draws. Give eta.")
        at_least = self.losses.groupby("opened")["reached"].sum()
        return (
            (at_least - at_least.shift(-1, fill_value=0)).clip(lower=0).rename_axis("draws").rename("chance")
        )

    @property
    def headline(self) -> str:
        along = f" On this sequence {self.ending}." if self.outcome else ""
        if self.eta is None:
            return f"Ideal observer: {self.setting}.{along}"
        chances = self.draws_distribution
        return (
            f"Noisy planner: {self.setting}. She sees {chances @ chances.index:.3f} draws on average, and at "
            f"most two in {chances.loc[:2].sum():.1%} of trials.{along}"
        )

    def tables(self) -> dict[str, pd.DataFrame]:
        return {"losses.csv": self.losses} | ({"path.csv": self.path} if self.outcome else {})

    def shown(self) -> dict[str, pd.DataFrame]:
        return {f"Along {self.sequence}": self.path} if self.outcome else {"Expected losses": self.losses}
