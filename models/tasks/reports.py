"""What the tasks with probability reports share: the scale, the response, and measures of its use."""

from abc import abstractmethod
from functools import cached_property
from typing import Any

import numpy as np

from urnbox.models.errors import UrnboxError
from urnbox.models.responses.reports import MISSING, PERCENT, ProbabilityReport, Reports
from urnbox.models.tasks.curves import Curve, binned_means, histogram
from urnbox.models.tasks.task import Task
from urnbox.models.trials import Stimuli

DECIMALS = 4
"""A table holds each report as a probability, to this many decimals."""

_BALANCED = 0.01

MEASURES = {
    "distance_from_bayes": "a report's distance from the Bayesian posterior",
    "share_at_0": "the share of reports at 0%",
    "share_at_50": "the share of reports at 50%",
    "share_at_100": "the share of reports at 100%",
    "share_at_fives": "the share of reports at a multiple of 5%",
}
AXES = {"reports": ("report", "share of reports"), "mean_report": ("Bayesian posterior", "mean report")}
PROCEDURE = (
    "Each report was modelled as the believed log-odds plus logistic noise, rounded to a point of the scale "
    "(on a percent scale to 1%, 5%, 10% or 50%), with a chance of repeating the previous report or leaving "
    "the slider in the middle, a chance of saying just 50% where that was the Bayesian posterior, and a "
    "chance of a random answer. The ends of the scale were open intervals, so no report was dropped "
    "or clipped."
)


def is_balanced(log_odds: Any) -> Any:
    """Whether the Bayesian posterior is 50%, allowing for designs that write a third as 0.333."""
    return abs(log_odds) < _BALANCED


def mean_over_steps(values: np.ndarray, counted: np.ndarray) -> np.ndarray:
    """Average each trial's ``counted`` steps; NaN if it has none."""
    count = counted.sum(axis=-1)
    return np.where(counted, values, 0).sum(axis=-1) / np.where(count > 0, count, np.nan)


class ReportTask(Task):
    """She states the probability of H1, or of the red jar, on a scale of ``scale_points`` points."""

    takes = "belief"

    @property
    @abstractmethod
    def recorded(self) -> np.ndarray:
        """The reported probabilities as trial × step, NaN where there is none. A design's are 0.5."""

    @abstractmethod
    def posterior(self, stimuli: Stimuli) -> np.ndarray:
        """Give the probability that Bayes' rule would report, as trial × step."""

    @cached_property
    def points(self) -> int:
        first, *others = self.table["scale_points"].unique()
        if others:
            raise UrnboxError(
                f"These trials mix scales of {first} and {others[0]} points. Give each scale a condition of "
                "its own, and fit those apart."
            )
        return int(first)

    @cached_property
    def _response(self) -> ProbabilityReport:
        return ProbabilityReport(self.points, ~np.isnan(self.recorded))

    def response(self, lapse: bool) -> ProbabilityReport:
        if lapse:
            raise UrnboxError("Models of reports have a lapse already. Leave out +lapse.")
        return self._response

    def outcome(self) -> Reports:
        point = np.nan_to_num(np.round(self.recorded * (self.points - 1)), nan=MISSING)
        return self._response.decode(point.astype(np.int64), None)

    def probabilities(self, outcome: Reports) -> np.ndarray:
        """Give reports as probabilities, NaN where there is none."""
        return np.where(outcome.point > MISSING, outcome.point / (self.points - 1), np.nan)

    def curves(self, stimuli: Stimuli, outcome: Reports) -> dict[str, Curve]:
        scale = np.linspace(0, 1, self.points).round(DECIMALS)
        return {
            "reports": histogram(scale, outcome.point, outcome.point > MISSING),
            "mean_report": binned_means(self.posterior(stimuli), self.probabilities(outcome)),
        }

    def measures(self, stimuli: Stimuli, outcome: Reports) -> dict[str, np.ndarray]:
        report, given = self.probabilities(outcome), outcome.point > MISSING
        by_step = {
            "distance_from_bayes": abs(report - self.posterior(stimuli)),
            "share_at_0": report == 0,
            "share_at_50": report == 0.5,
            "share_at_100": report == 1,
        }
        if self.points == PERCENT:
            by_step["share_at_fives"] = outcome.point % 5 == 0
        return {name: mean_over_steps(values, given) for name, values in by_step.items()}
