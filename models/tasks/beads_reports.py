"""The beads task with graded estimates: after each bead, she states the probability of the red jar."""

from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from urnbox.models.functions import log, logit
from urnbox.models.responses.reports import MISSING, SKIPPED, Reports
from urnbox.models.tasks.columns import BY_STEP, RATIOS, by_step, numbers
from urnbox.models.tasks.curves import Curve
from urnbox.models.tasks.reports import AXES, DECIMALS, INPUTS, PROCEDURE, ReportTask, mean_over_steps
from urnbox.models.tasks.task import OBSERVED, STEP, TRIAL, Draws, Input, TaskOptions
from urnbox.models.tasks.words import Words
from urnbox.models.trials import Stimuli


def evidence(n_red: Any, n_blue: Any, ratio: Any, ratio_blue: Any) -> Any:
    """The log likelihood ratio of some beads, for the red jar."""
    return n_red * log(ratio / (1 - ratio_blue)) - n_blue * log(ratio_blue / (1 - ratio))


def spell_reports(reports: np.ndarray, beads: np.ndarray) -> list[str]:
    """Write trial × step as text, such as ``0.5 0.6 nan 0.75``, given each trial's number of beads."""
    rows = zip(reports.round(DECIMALS).tolist(), beads, strict=True)
    return [" ".join(f"{report:g}" for report in row[: count + 1]) for row, count in rows]


def newest_beads(table: pd.DataFrame) -> np.ndarray:
    """Give, as trial × step, 1 for a red bead, −1 for a blue one, and 0 for an uninformative one or none."""
    letters = np.array(list(table["sequence"]), dtype="U").view("U1").reshape(len(table), -1)
    return np.pad(1.0 * (letters == "R") - (letters == "B"), ((0, 0), (1, 0)))


def ratios_by_step(table: pd.DataFrame) -> dict[str, np.ndarray]:
    """Give the two jars' ratios as trial × step. Without a ``ratio_blue``, the jars mirror each other."""
    ratio, blue = (by_step(table, name, max(table["sequence"].str.len().max(), 1) + 1) for name in RATIOS)
    ratio = np.nan_to_num(ratio, nan=0.5)  # Only a step without an informative bead may lack it.
    return {"ratio": ratio, "ratio_blue": np.where(np.isnan(blue), ratio, blue)}


def evidence_by_step(table: pd.DataFrame) -> np.ndarray:
    """Add up the evidence along each sequence: each colour's apart, so that like beads cancel exactly."""
    newest, ratios = newest_beads(table), ratios_by_step(table)
    for_red, for_blue = evidence(newest > 0, 0, **ratios), evidence(0, newest < 0, **ratios)
    return for_red.cumsum(axis=1) + for_blue.cumsum(axis=1)


class BeadsReportsTask(ReportTask):
    """A setting is a prior and the ratios. Step i follows the i-th bead of the ``sequence``.

    A step's state is 1 after a red bead, 2 after a blue one, and else 0.
    """

    name = "beads_reports"
    default_models = ("weighted_bayes:hierarchical", "anchored:hierarchical")
    design = ("prior",)
    answers = ("reports",)
    version_columns = ("ratio", "ratio_blue", "prior")
    words = Words(
        (
            "In the graded-estimates beads task, participants saw beads one at a time from one of two jars, "
            "one mostly red and one mostly blue, and reported the probability of the red jar as they went.",
            PROCEDURE,
        ),
        {
            "ratio": "the share of a jar's main colour",
            "ratio_blue": "that of the blue jar",
            "prior": "the prior probability of the red jar",
            "scale_points": "the number of points on the scale",
        },
        {},
        "belief_by_bead",
        "The mean probability given to the jar that the whole sequence favours, bead by bead.",
        AXES | {"belief_by_bead": ("beads seen", "belief in the favoured jar")},
        shown="beads",
        answered="reports",
        compared=("distance_from_bayes", "updating"),
        symbols={"L": "the believed log-odds of the red jar", "e": "the newest bead's log likelihood ratio"},
    )
    own_inputs: ClassVar[dict[str, Input]] = {
        **dict.fromkeys(("newest", "n_drawn", "n_red", "n_blue"), STEP),
        **dict.fromkeys(("has_previous", "previous_log_odds"), OBSERVED),
        **dict.fromkeys(("ratio_blue", "own_prior"), TRIAL),
        "prior_log_odds": lambda prior: logit(prior),
        "newest_evidence": lambda newest, ratio, ratio_blue: evidence(
            newest > 0, newest < 0, ratio, ratio_blue
        ),
        "evidence": evidence,
        "log_odds": lambda prior_log_odds, evidence: prior_log_odds + evidence,
        **INPUTS,
    }

    def __init__(self, table: pd.DataFrame, options: TaskOptions) -> None:
        super().__init__(table, options)
        keys = self.stated("prior", *RATIOS, *(name + BY_STEP for name in RATIOS))
        self.setting = keys.groupby(list(keys), dropna=False).ngroup().to_numpy(np.int64, copy=True)
        self.size = self.table["sequence"].str.len().to_numpy(np.int64)
        self.newest = newest_beads(self.table)
        self.first = self.stated("own_prior")["own_prior"].eq(1).to_numpy(np.int64)
        self.by_bead = {}
        if any(name + BY_STEP in self.table for name in RATIOS):
            self.by_bead = ratios_by_step(self.table) | {"evidence": self.evidence}
            self.inputs |= dict.fromkeys(self.by_bead, STEP)

    def column(self, name: str) -> np.ndarray:
        """Without a ``ratio_blue``, the jars mirror each other."""
        if name == "own_prior":
            return 1.0 * self.first
        values = super().column(name)
        return np.where(np.isnan(values), self.column("ratio"), values) if name == "ratio_blue" else values

    def versions(self) -> pd.DataFrame:
        """A prior of her own is no version of the task."""
        return super().versions().assign(prior=self.table["prior"].mask(self.first == 1))

    @cached_property
    def evidence(self) -> np.ndarray:
        return evidence_by_step(self.table)

    @cached_property
    def recorded(self) -> np.ndarray:
        """A design asks for a report at the steps in ``report_at``, or else at all."""
        if "reports" in self.table:
            return numbers(self.table["reports"])
        step = np.arange(self.size.max() + 1)
        asked = step <= self.size[:, None]
        if "report_at" in self.table:
            asked = (numbers(self.table["report_at"])[:, :, None] == step).any(axis=1)
        return np.where(asked | (step < self.first[:, None]), 0.5, np.nan)

    def draw_stimuli(self, rng: np.random.Generator) -> Stimuli:
        """Nothing is drawn: every bead is recorded, and the right answer plays no part."""
        path = (self.newest % SKIPPED).astype(np.int64) + SKIPPED * np.isnan(self.recorded)
        return Stimuli(path, self.first, self.size, np.zeros_like(self.setting))

    def along(self, stimuli: Stimuli, rows: np.ndarray | slice = slice(None)) -> dict[str, np.ndarray]:
        """``newest`` is 1 for a red bead, −1 for a blue one, and 0 for an uninformative one or none."""
        newest = self.newest[rows]
        return {
            "newest": newest,
            "n_drawn": 1.0 * np.minimum(np.arange(newest.shape[1]), stimuli.limit[:, None]),
            "n_red": np.cumsum(newest > 0, axis=1, dtype=float),
            "n_blue": np.cumsum(newest < 0, axis=1, dtype=float),
            **{name: values[rows] for name, values in self.by_bead.items()},
        }

    @property
    def _favoured(self) -> np.ndarray:
        """As trial × 1: 1 if the whole sequence favours the red jar, −1 if the blue, and else 0."""
        return np.sign(self.evidence[:, -1:].round(9))

    @property
    def last_step(self) -> np.ndarray:
        return self.size

    def draws(self, stimuli: Stimuli) -> Draws:
        newest, ratios = self.newest, ratios_by_step(self.table)
        reds = 1 - ratios["ratio_blue"], ratios["ratio"]
        if_blue, if_red = (np.select([newest > 0, newest < 0], [red, 1 - red], np.nan) for red in reds)
        return Draws(if_blue, if_red, newest)

    def record(self, stimuli: Stimuli, outcome: Any) -> pd.DataFrame:
        reports = spell_reports(self.probabilities(outcome), self.size)
        return self.table.drop(columns="report_at", errors="ignore").assign(reports=reports)

    @classmethod
    def as_input(cls, table: pd.DataFrame) -> pd.DataFrame:
        """Give a row for each report."""
        reports = numbers(table["reports"])
        trial, draws = np.nonzero(~np.isnan(reports))
        long = super().as_input(table).drop(columns="reports").iloc[trial].reset_index(drop=True)
        if "trial" not in table:
            long["trial"] = table.groupby("participant").cumcount().to_numpy()[trial] + 1
        for name in (name for name in RATIOS if name + BY_STEP in table):
            long[name] = by_step(table, name, reports.shape[1])[trial, draws]
        return long.assign(draws=draws, report=reports[trial, draws])

    def towards_favoured(self, probabilities: np.ndarray) -> np.ndarray:
        """Turn probabilities of the red jar into those of the jar that the whole sequence favours.

        A sequence that favours neither counts for that of its first bead.
        """
        first = np.take_along_axis(self.newest, (self.newest != 0).argmax(axis=1)[:, None], axis=1)
        return np.where(self._favoured + first / 2 < 0, 1 - probabilities, probabilities)

    def curves(self, stimuli: Stimuli, outcome: Reports) -> dict[str, Curve]:
        step = np.arange(stimuli.path.shape[1])
        belief = Curve(1.0 * step, step, self.towards_favoured(self.probabilities(outcome)))
        return super().curves(stimuli, outcome) | {"belief_by_bead": belief}

    def measures(self, stimuli: Stimuli, outcome: Reports) -> dict[str, np.ndarray]:
        """The first three are those of Adams et al. (2018). They pass over uninformative beads.

        ``updating`` counts a report that stays as a move of 0, where a rule's weights describe real moves.
        """
        report, newest, favoured = self.probabilities(outcome), self.newest, self._favoured
        given, change = outcome.point > MISSING, np.diff(report, prepend=np.nan)
        is_first = (newest != 0) & (np.cumsum(newest != 0, axis=1) == 1)
        is_last = (np.arange(newest.shape[1]) == stimuli.limit[:, None]) & (favoured != 0)
        return {
            "initial_certainty": mean_over_steps(0.5 + newest * (report - 0.5), is_first & given),
            "final_certainty": mean_over_steps(0.5 + favoured * (report - 0.5), is_last & given),
            "disconfirming_change": mean_over_steps(
                newest * change, _breaks_a_run(newest) & ~np.isnan(change)
            ),
            "updating": mean_over_steps(newest * change, (newest != 0) & ~np.isnan(change)),
            **super().measures(stimuli, outcome),
            "share_unchanged": mean_over_steps(
                outcome.point == outcome.latest, given & (outcome.latest > MISSING)
            ),
        }


def _breaks_a_run(newest: np.ndarray) -> np.ndarray:
    """Tell which beads differ from both of the two informative ones before them."""
    breaks = np.zeros(newest.shape, bool)
    last = before_last = np.zeros(len(newest))
    for step, bead in enumerate(newest.T):
        breaks[:, step] = (bead * last < 0) & (bead * before_last < 0)
        last, before_last = np.where(bead != 0, [bead, last], [last, before_last])
    return breaks
