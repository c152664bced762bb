"""The urn-ball task of Boos, Seer, Lange and Kopp (2016): one sample, one choice between two urns."""

import numpy as np
import pandas as pd

from urnbox.models.tasks.task import Outcome, Stimuli, Task, TaskOptions

H2, H1 = 0, 1
PRIOR_LOG_ODDS, EVIDENCE, LOG_ODDS = 1, 2, 3
_SAMPLE = ["prior", "p_h1", "p_h2", "n_balls", "n_blue"]


def log_odds(table: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """Give each row's prior log-odds of H1 and its evidence, the log likelihood ratio of the sample."""
    prior, p1, p2, balls, blue = table[_SAMPLE].to_numpy(float).T
    with np.errstate(divide="ignore", invalid="ignore"):
        # A colour that was not drawn is no evidence, even if neither urn holds it.
        from_blue = np.where(blue > 0, blue * np.log(p1 / p2), 0)
        from_rest = np.where(balls > blue, (balls - blue) * np.log((1 - p1) / (1 - p2)), 0)
        return np.log(prior / (1 - prior)), from_blue + from_rest


class UrnTask(Task):
    """A state is a prior with the evidence of a sample."""

    name = kind = "urn"
    columns = ("can_continue", "prior_log_odds", "evidence", "log_odds")
    default_models = (
        "bayes",
        "base_rate_neglect",
        "weighting:pooled",
        "weighting:unpooled",
        "weighting:hierarchical",
    )
    main_measure = "share_h1"

    def __init__(self, table: pd.DataFrame, options: TaskOptions) -> None:
        super().__init__(table, options)
        # Trials repeat few samples many times.
        sample = table.groupby(_SAMPLE, sort=False, dropna=False).ngroup()
        prior, evidence = log_odds(table.iloc[np.flatnonzero(~sample.duplicated())])
        states, state = np.unique(prior + 1j * evidence, return_inverse=True)
        self.state = state[sample.to_numpy()]
        self.tables = np.array([[np.zeros(states.size), states.real, states.imag, states.real + states.imag]])
        self.setting = np.zeros(len(table), dtype=np.int64)

    @property
    def log_odds(self) -> np.ndarray:
        """Each trial's posterior log-odds of H1."""
        return self.tables[0, LOG_ODDS, self.state]

    def draw_stimuli(self, rng: np.random.Generator) -> Stimuli:
        truth = (rng.logistic(size=self.state.size) < self.log_odds).astype(np.int64)
        return Stimuli(self.state[:, None], np.ones_like(self.state), truth)

    def outcome(self) -> Outcome:
        return Outcome(np.zeros_like(self.state), self.table["choice"].to_numpy(np.int64, copy=True))

    def record(self, stimuli: Stimuli, outcome: Outcome) -> pd.DataFrame:
        return self.table.assign(choice=outcome.last)

    def measures(self, stimuli: Stimuli, outcome: Outcome) -> dict[str, np.ndarray]:
        for_choice = np.where(outcome.last == H1, self.log_odds, -self.log_odds)
        return {"share_h1": 1.0 * (outcome.last == H1), "p_correct": (1 + np.tanh(for_choice / 2)) / 2}
