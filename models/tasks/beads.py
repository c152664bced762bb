"""The beads task: which of two jars, mostly red or mostly blue, do the beads come from?"""

import numpy as np
import pandas as pd

from urnbox.models.links import LOGIT
from urnbox.models.tasks.stopping import Beliefs, StoppingTask
from urnbox.models.tasks.words import stopping_words


def jar_beliefs(setting: pd.Series, opened: np.ndarray, red: np.ndarray) -> Beliefs:
    """The red jar has the chance ``prior``. The jars' main colours make up ``ratio`` and ``ratio_blue``."""
    # Answers name the jar's main colour, so 0.15 and 0.85 describe the same pair of jars.
    ratio = max(setting["ratio"], 1 - setting["ratio"])
    ratio_blue = ratio if pd.isna(setting["ratio_blue"]) else setting["ratio_blue"]
    prior = 0.5 if pd.isna(setting["prior"]) else setting["prior"]
    for_red, for_blue = np.log(ratio / (1 - ratio_blue)), np.log(ratio_blue / (1 - ratio))
    # In this form, states of mirror-image jars with the same lead have exactly the same belief.
    evidence = (2 * red - opened) * for_blue + red * (for_red - for_blue)
    log_odds = LOGIT.unconstrain(prior) + evidence
    p_blue, p_red = LOGIT.constrain(-log_odds), LOGIT.constrain(log_odds)
    return Beliefs(p_blue, p_red, p_red * ratio + p_blue * (1 - ratio_blue), p_red)


class BeadsTask(StoppingTask):
    name = "beads"
    size_column = "max_draws"
    belief_columns = ("ratio", "ratio_blue", "prior")
    words = stopping_words(
        (
            "In the beads task, participants drew beads one at a time from one of two jars, one mostly red "
            "and one mostly blue, until they chose to say which jar it was.",
        ),
        {
            "ratio": "the share of a jar's main colour",
            "ratio_blue": "that of the blue jar",
            "prior": "the chance of the red jar",
            "max_draws": "the most beads that could be drawn",
        },
        items="beads",
        taken="drawn",
        taking="drawing a bead",
        option="jar",
    )

    def shown_by_default(self) -> bool:
        return True

    def beliefs(self, setting: pd.Series, opened: np.ndarray, red: np.ndarray) -> Beliefs:
        return jar_beliefs(setting, opened, red)
