"""The urn task with reports: one sample, one stated probability of H1."""

from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from urnbox.models.tasks.reports import AXES, DECIMALS, INPUTS, PROCEDURE, ReportTask
from urnbox.models.tasks.task import Input
from urnbox.models.tasks.urn import UrnTask
from urnbox.models.tasks.words import Words
from urnbox.models.trials import Stimuli


class UrnReportsTask(ReportTask, UrnTask):
    """The inputs and the stimuli are those of the urn task."""

    name = "urn_reports"
    default_models = ("bayes:hierarchical", "grether:hierarchical")
    answers = ("report",)
    own_inputs: ClassVar[dict[str, Input]] = {**UrnTask.own_inputs, **INPUTS}
    words = Words(
        (
            "Participants saw a sample of balls from one of two urns, H1 and H2, and reported the "
            "probability that it came from H1.",
            PROCEDURE,
        ),
        {**UrnTask.words.design, "scale_points": "the number of points on the scale"},
        {},
        "reports_against_bayes",
        "The reported probability of urn H1 against its Bayesian posterior.",
        AXES,
        shown="prior, sample",
        answered="report",
        compared=("distance_from_bayes",),
    )

    @cached_property
    def recorded(self) -> np.ndarray:
        return np.nan_to_num(self.column("report"), nan=0.5)[:, None]

    @cached_property
    def evidence(self) -> np.ndarray:
        return self.by_setting("evidence")[self.setting, None]

    def is_right(self, outcome: Any) -> np.ndarray:
        return self.probabilities(outcome)[..., 0] == (self.log_odds > 0)

    def measures(self, stimuli: Stimuli, outcome: Any) -> dict[str, np.ndarray]:
        return super().measures(stimuli, outcome) | self.when_conclusive(outcome)

    def record(self, stimuli: Stimuli, outcome: Any) -> pd.DataFrame:
        return self.table.assign(report=self.probabilities(outcome)[:, 0].round(DECIMALS))
