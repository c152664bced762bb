"""Boxes and beads of the same people in one table. The column ``task`` says which each trial is."""

import numpy as np
import pandas as pd

from urnbox.models.tasks.beads import BeadsTask, jar_beliefs
from urnbox.models.tasks.box import BoxTask
from urnbox.models.tasks.stopping import Beliefs
from urnbox.models.tasks.words import stopping_words


class BoxAndBeadsTask(BoxTask):
    """A board's ``max_draws`` is its ``n_boxes``. The columns of boards are empty in the trials of beads."""

    name = "box and beads"
    default_models = BeadsTask.default_models
    size_column = "max_draws"
    belief_columns = ("task", *BoxTask.belief_columns, *BeadsTask.belief_columns)
    words = stopping_words(
        (*BeadsTask.words.procedure, *BoxTask.words.procedure),
        {**BeadsTask.words.design, **BoxTask.words.design, "max_draws": "the most draws on offer"},
        items="beads or boxes",
        taken="seen",
        taking="seeing a bead or a box",
        option="colour",
    )

    def shown_by_default(self) -> np.ndarray:
        return (self.table["task"] == BeadsTask.name).to_numpy()

    def beliefs(self, setting: pd.Series, opened: np.ndarray, red: np.ndarray) -> Beliefs:
        if setting["task"] == BeadsTask.name:
            return jar_beliefs(setting, opened, red)
        return super().beliefs(setting, opened, red)
