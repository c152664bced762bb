"""The beads task: which of two equally likely jars, mostly red or mostly blue, do the beads come from?"""

import numpy as np
import pandas as pd

from urnbox.models.links import LOGIT
from urnbox.models.tasks.stopping import StoppingTask
from urnbox.models.tasks.words import stopping_words


class BeadsTask(StoppingTask):
    name = "beads"
    size_column = "max_draws"
    belief_columns = ("ratio",)
    first_shown = True
    words = stopping_words(
        (
            "In the beads task, participants drew beads one at a time from one of two jars, one mostly red "
            "and one mostly blue, until they chose to say which jar it was.",
        ),
        {"ratio": "the share of a jar's main colour", "max_draws": "the most beads that could be drawn"},
        items="beads",
        taken="drawn",
        option="jar",
    )

    def versions(self) -> pd.DataFrame:
        ratio = self.column("ratio")
        return super().versions().assign(ratio=np.maximum(ratio, 1 - ratio).round(12))

    def beliefs(self, setting: pd.Series, opened: np.ndarray, red: np.ndarray) -> tuple[np.ndarray, ...]:
        # Answers name the jar's main colour, so 0.15 and 0.85 describe the same pair of jars.
        ratio = max(setting["ratio"], 1 - setting["ratio"])
        log_odds = (2 * red - opened) * LOGIT.unconstrain(ratio)
        p_blue, p_red = LOGIT.constrain(-log_odds), LOGIT.constrain(log_odds)
        return p_blue, p_red, p_red * ratio + p_blue * (1 - ratio)
