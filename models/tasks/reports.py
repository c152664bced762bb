"""What the tasks with probability reports share: the scale, the response, and measures of its use."""

from abc import abstractmethod
from functools import cached_property

import numpy as np

from urnbox.models.errors import UrnboxError
from urnbox.models.functions import logit, sigmoid
from urnbox.models.responses.reports import MISSING, PERCENT, ProbabilityReport, Reports, is_nearest, is_nil
from urnbox.models.tasks.curves import Curve, binned_means, histogram
from urnbox.models.tasks.task import Input, Task
from urnbox.models.trials import Stimuli

DECIMALS = 4
"""A table holds each report as a probability, to this many decimals."""

INPUTS: dict[str, Input] = {
    "prior_probability": lambda prior: prior,
    "has_no_evidence": lambda evidence: is_nil(evidence),
    "has_even_odds": lambda log_odds: is_nil(log_odds),
}
"""What the response reads. The names are its own, so that no parameter of a rule hides them."""

AXES = {"reports": ("report", "share of reports"), "mean_report": ("Bayesian posterior", "mean report")}
PROCEDURE = (
    "Each report was modelled as the believed log-odds plus logistic noise, rounded to a point of the scale "
    "(on a percent scale to 1%, 5%, 10% or 50%), with a chance of repeating the previous report or leaving "
    "the slider in the middle, and a chance of a random answer. The ends of the scale were open intervals, "
    "so no report was dropped or clipped."
)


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

    @property
    @abstractmethod
    def evidence(self) -> np.ndarray:
        """The log likelihood ratio of all that she has seen, as trial × step."""

    @cached_property
    def posterior(self) -> np.ndarray:
        """The probability that Bayes' rule would report, as trial × step."""
        with np.errstate(divide="ignore"):
            return sigmoid(logit(self.column("prior"))[:, None] + self.evidence)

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
        return ProbabilityReport(self.points, ~np.isnan(self.recorded), self.options.states_prior)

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

    def scored(self, stimuli: Stimuli, outcome: Reports) -> np.ndarray:
        """Tell which steps have a report other than her own prior."""
        return (outcome.point > MISSING) & (np.arange(stimuli.path.shape[1]) >= stimuli.first[:, None])

    def curves(self, stimuli: Stimuli, outcome: Reports) -> dict[str, Curve]:
        scale, scored = np.linspace(0, 1, self.points).round(DECIMALS), self.scored(stimuli, outcome)
        return {
            "reports": histogram(scale, outcome.point, scored),
            "mean_report": binned_means(
                self.posterior, np.where(scored, self.probabilities(outcome), np.nan)
            ),
        }

    def measures(self, stimuli: Stimuli, outcome: Reports) -> dict[str, np.ndarray]:
        report, scored = self.probabilities(outcome), self.scored(stimuli, outcome)
        by_step = {
            "distance_from_bayes": abs(report - self.posterior),
            "share_at_0": report == 0,
            "share_at_50": report == 0.5,
            "share_at_100": report == 1,
        }
        if self.points == PERCENT:
            by_step["share_at_fives"] = outcome.point % 5 == 0
        at_prior = is_nearest(outcome.point, self.column("prior")[:, None] * (self.points - 1))
        return {
            **{name: mean_over_steps(values, scored) for name, values in by_step.items()},
            "share_at_prior": mean_over_steps(at_prior, scored & is_nil(self.evidence)),
        }
