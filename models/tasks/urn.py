"""The urn-ball task of Boos, Seer, Lange and Kopp (2016): one sample, one choice between two urns."""

from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from urnbox.models.functions import log, logit, sigmoid, where
from urnbox.models.responses.choices import UrnChoice
from urnbox.models.responses.response import Response
from urnbox.models.tasks.columns import URNS
from urnbox.models.tasks.curves import Curve, binned_means
from urnbox.models.tasks.task import Draws, Input, Task, TaskOptions
from urnbox.models.tasks.words import Words, choice_measures
from urnbox.models.trials import Outcome, Stimuli

H2, H1 = 0, 1


def evidence(p_h1: Any, p_h2: Any, n_balls: Any, n_blue: Any) -> Any:
    """The sample's log likelihood ratio. An undrawn colour is no evidence, even if no urn holds it."""
    from_blue = where(n_blue > 0, n_blue * log(p_h1 / p_h2), 0)
    return from_blue + where(n_balls > n_blue, (n_balls - n_blue) * log((1 - p_h1) / (1 - p_h2)), 0)


class UrnTask(Task):
    """A setting is a prior, a pair of urns and a sample."""

    name, takes = "urn", "belief"
    default_models: ClassVar[tuple[str, ...]] = (
        "bayes",
        "base_rate_neglect",
        "weighting:pooled",
        "weighting:unpooled",
        "weighting:hierarchical",
    )
    design = URNS
    answers = ("choice",)
    version_columns = ("prior", "p_h1", "p_h2")
    words = Words(
        (
            "In the urn-ball task (Boos et al. 2016), participants saw a sample of balls from one of two "
            "urns, H1 and H2, and said which urn it came from.",
        ),
        {
            "prior": "the prior probability of H1",
            "p_h1": "the share of blue balls in H1",
            "p_h2": "that in H2",
            "n_balls": "the size of the sample",
        },
        choice_measures("urn"),
        "choice_shares",
        "The share of choices of urn H1 against its posterior log-odds.",
        {"share_h1": ("log-odds of H1", "share choosing H1")},
        shown="prior, sample",
        answered="choice",
        compared=("p_correct",),
    )
    own_inputs: ClassVar[dict[str, Input]] = {
        "prior_log_odds": lambda prior: logit(prior),
        "evidence": evidence,
        "log_odds": lambda prior_log_odds, evidence: prior_log_odds + evidence,
    }

    def __init__(self, table: pd.DataFrame, options: TaskOptions) -> None:
        super().__init__(table, options)
        self.setting = self.table.groupby(list(self.design)).ngroup().to_numpy(np.int64, copy=True)

    @cached_property
    def log_odds(self) -> np.ndarray:
        """Each trial's posterior log-odds of H1."""
        return self.by_setting("log_odds")[self.setting]

    def response(self, lapse: bool) -> Response:
        return UrnChoice(lapse)

    def draw_stimuli(self, rng: np.random.Generator) -> Stimuli:
        truth, zeros = rng.logistic(size=self.setting.size) < self.log_odds, np.zeros_like(self.setting)
        return Stimuli(zeros[:, None], zeros, zeros + 1, truth.astype(np.int64))

    def draws(self, stimuli: Stimuli) -> Draws:
        from scipy.stats import binom

        blue, size, prior, *shares = (
            self.column(name)[:, None] for name in ("n_blue", "n_balls", "prior", "p_h2", "p_h1")
        )
        if_h2, if_h1 = (binom.pmf(blue, size, share) for share in shares)
        return Draws(if_h2, if_h1, prior_log_odds=logit(prior))

    def outcome(self) -> Any:
        return Outcome(np.zeros_like(self.setting), self.table["choice"].to_numpy(np.int64, copy=True))

    def record(self, stimuli: Stimuli, outcome: Any) -> pd.DataFrame:
        return self.table.assign(choice=outcome.last)

    def curves(self, stimuli: Stimuli, outcome: Any) -> dict[str, Curve]:
        return {"share_h1": binned_means(self.log_odds[:, None], 1.0 * (outcome.last[..., None] == H1))}

    def measures(self, stimuli: Stimuli, outcome: Any) -> dict[str, np.ndarray]:
        p_correct = np.where(outcome.last == H1, sigmoid(self.log_odds), sigmoid(-self.log_odds))
        return {
            "share_h1": 1.0 * (outcome.last == H1),
            "p_correct": p_correct,
            **self.when_conclusive(outcome),
        }

    def is_right(self, outcome: Any) -> np.ndarray:
        """Tell which answers would be right if the likelier urn were certain."""
        return (outcome.last == H1) == (self.log_odds > 0)

    def when_conclusive(self, outcome: Any) -> dict[str, np.ndarray]:
        """Measure the trials in which one urn is ruled out. A table that a model is fitted to has none."""
        is_conclusive = np.isinf(self.log_odds)
        if not is_conclusive.any():
            return {}
        return {"right_when_conclusive": np.where(is_conclusive, self.is_right(outcome), np.nan)}
