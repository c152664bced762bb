"""The beads task: which of two equally likely jars, mostly red or mostly blue, do the beads come from?"""

import numpy as np
import pandas as pd

from urnbox.models.links import LOGIT
from urnbox.models.tasks.stopping import StoppingTask


class BeadsTask(StoppingTask):
    name = "beads"
    size_column = "max_draws"
    belief_columns = ("ratio",)
    first_shown = True

    def beliefs(self, setting: pd.Series, opened: np.ndarray, red: np.ndarray) -> tuple[np.ndarray, ...]:
        # Answers name the jar's main colour, so 0.15 and 0.85 describe the same pair of jars.
        ratio = max(setting["ratio"], 1 - setting["ratio"])
        log_odds = (2 * red - opened) * LOGIT.unconstrain(ratio)
        p_blue, p_red = LOGIT.constrain(-log_odds), LOGIT.constrain(log_odds)
        return p_blue, p_red, p_red * ratio + p_blue * (1 - ratio)
