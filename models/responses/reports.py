"""Probability reports: a point on a scale at each step, given with noise, rounding, inertia and lapses."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from urnbox.models.functions import equal, exp, log, logit, maximum, minimum, sigmoid, where
from urnbox.models.parameters import Parameter
from urnbox.models.responses.response import Named, Predict, Response
from urnbox.models.trials import Stimuli

PERCENT = 101
"""The points of a slider that is read to 1%."""

MISSING = -1
"""The point of a report that was not given."""

SKIPPED = 3
"""This is added to the state of a step that has no report. The states below it are the task's own."""

_OPEN_END = 1e100  # The outer bound of the scale's first and last intervals, in log-odds.
_FARTHEST = 170.0  # A bound counts as at most this many noise scales away, so that no Hessian overflows.
_LEAST_PROBABILITY = 1e-300
_BALANCED = 0.01  # Log-odds below this are nil, since designs write a third as 0.333.
_TRIALS_FOR_MEANS = 500


def _parameter(name: str, link: str, prior: str, meaning: str, sd_prior: str = "HalfNormal(2)") -> Parameter:
    return Parameter(link, prior, meaning, sd_prior=sd_prior, of_response=True, name=name, argument=name)


NOISE = _parameter("noise", "log", "Normal(-1.5, 1.5)", "the scale of a report's noise", "HalfNormal(1.5)")
ROUNDING = _parameter("rounding", "logit", "Normal(0, 1.5)", "the tendency to round reports to 5% or 10%")
TENS = _parameter("tens", "logit", "Normal(0, 1.5)", "the share of rounded reports that go to 10%")
COARSE = _parameter("coarse", "logit", "Normal(-3, 1.5)", "the share of reports rounded to 0%, 50% or 100%")
STAY = _parameter("stay", "logit", "Normal(-2, 1.5)", "the share of reports that leave the slider unmoved")
MIDPOINT = _parameter(
    "midpoint",
    "logit",
    "Normal(0, 1.5)",
    "the chance of stating just the prior when there is no net evidence",
)
LAPSE = _parameter("lapse", "logit", "Normal(-4, 1.5)", "the share of random reports", "HalfNormal(1)")


class Reports(NamedTuple):
    """What she said, as trial × step. Points are counted from 0."""

    point: Any  # or MISSING
    latest: Any  # her latest report before this step; MISSING if there is none


def latest_step(reported: np.ndarray) -> np.ndarray:
    """Give, for each trial × step, the latest earlier step with a report, or −1."""
    so_far = np.maximum.accumulate(np.where(reported, np.arange(reported.shape[1]), -1), axis=1)
    return np.pad(so_far[:, :-1], ((0, 0), (1, 0)), constant_values=-1)


def is_nil(log_odds: Any) -> Any:
    return abs(log_odds) < _BALANCED


def is_nearest(point: Any, position: Any) -> Any:
    """Tell whether a point is the nearest to a position on the scale. Of two as near, the higher is."""
    return abs(point - position - 1e-9) < 0.5


def inside(position: Any, top: Any) -> Any:
    """Turn a place from 0 to ``top`` into a probability. An end counts as the middle of its interval."""
    return minimum(maximum(position, 0.25), top - 0.25) / top


def logistic_interval(lower: Any, upper: Any) -> Any:
    """Give logistic(upper) − logistic(lower), in a form that keeps its digits in both tails."""
    below, above = (exp(minimum(maximum(bound, -_FARTHEST), _FARTHEST)) for bound in (lower, upper))
    return (above - below) / (1 + above) / (1 + below)


class ProbabilityReport(Response):
    """A point on a scale of equally spaced probabilities from 0 to 1.

    With probability ``lapse`` she picks any point. Otherwise, where there is no net evidence, she states the
    prior with probability ``midpoint``. Otherwise, with probability ``stay``, she repeats her latest report
    or leaves the slider in the middle. Otherwise she rounds the rule's log-odds plus logistic ``noise`` to
    the nearest point, or on a percent scale perhaps to 5%, 10% or 50%. The two end intervals are open.

    A report before a trial's ``first`` step is her own prior. It is given, and not scored.
    ``reported`` is the mask of the study's reports, as trial × step. ``states_prior`` is a ``TaskOptions``.
    """

    counts = ("reported",)
    dims = ("trial", "step")

    def __init__(self, points: int, reported: np.ndarray, states_prior: bool) -> None:
        self.points, self.top, self.latest_step = points, points - 1, latest_step(reported)
        self.states_prior = states_prior
        if points % 2:
            stated = (
                "the prior where there was no net evidence" if states_prior else "50% where that was right"
            )
            self.equation = f"There was also a chance of stating just {stated}."
        self.grids = (1, 5, 10, 50) if points == PERCENT else (1,)
        rounding = (COARSE, ROUNDING, TENS) if points == PERCENT else ()
        self.parameters = (NOISE, *rounding, STAY, *([MIDPOINT] if points % 2 else []), LAPSE)

    def predict(self, prediction: Any, named: Callable[[str], Any]) -> dict[str, Any]:
        """Give the latent report's centre and precision, and the chance of each way of answering."""
        lapse, stay = named("lapse"), named("stay")
        is_balanced, stated = named("has_no_evidence"), named("prior_probability")
        if not self.states_prior:
            is_balanced = named("has_even_odds")
            stated = where(is_balanced, 0.5, stated)
        midpoint = named("midpoint") * is_balanced if self.points % 2 else 0
        graded = (1 - lapse) * (1 - midpoint)
        rounded, shares = graded * (1 - stay), [1]
        if self.points == PERCENT:
            rounding, tens, coarse = named("rounding"), named("tens"), named("coarse")
            finer = [1 - rounding, rounding * (1 - tens), rounding * tens]
            shares = [*((1 - coarse) * share for share in finer), coarse]
        return {
            "belief": prediction,
            "precision": 1 / named("noise"),
            "prior_position": stated * self.top,
            "p_lapse": lapse,
            "p_midpoint": (1 - lapse) * midpoint,
            "p_stay": graded * stay,
            **{f"p_grid_{grid}": rounded * share for grid, share in zip(self.grids, shares, strict=True)},
        }

    def log_likelihood(self, predicted: Named, observed: Callable[[str], Any]) -> Any:
        belief, precision = predicted["belief"], predicted["precision"]
        probability = predicted["p_lapse"] / self.points + predicted["p_stay"] * observed("stayed")
        probability += predicted["p_midpoint"] * is_nearest(observed("point"), predicted["prior_position"])
        for grid in self.grids:
            bounds = ((observed(f"{side}_{grid}") - belief) * precision for side in ("lower", "upper"))
            rounded = predicted[f"p_grid_{grid}"] * logistic_interval(*bounds)
            probability += where(observed(f"on_grid_{grid}"), rounded, 0.0)
        return observed("reported") * log(probability + _LEAST_PROBABILITY)

    def _log_odds(self, position: Any) -> Any:
        return logit(inside(position, np.float64(self.top)))

    def _previous(self, point: Any, steps: int) -> dict[str, Any]:
        """Give the observations that rules may read: the report one step earlier, if there was one."""
        step = np.arange(steps)
        previous = where(step > 0, point[..., np.maximum(step - 1, 0)], MISSING)
        given = previous > MISSING
        return {"has_previous": given, "previous_log_odds": where(given, self._log_odds(previous), 0.0)}

    def observations(self, outcome: Reports, first: Any, steps: int) -> dict[str, Any]:
        point = outcome.point
        # A scale with no middle point shares the slider's first position between the two nearest.
        slider = where(outcome.latest > MISSING, outcome.latest, self.top / 2)
        observed = {
            "reported": (point > MISSING) & (first[:, None] <= np.arange(steps)),
            "point": point,
            "stayed": maximum(1 - abs(point - slider), 0),
        }
        for grid in self.grids:
            lower = where(point > 0, self._log_odds(point - grid / 2), -_OPEN_END)
            upper = where(point < self.top, self._log_odds(point + grid / 2), _OPEN_END)
            observed[f"on_grid_{grid}"] = equal(point % grid, 0)
            observed[f"lower_{grid}"], observed[f"upper_{grid}"] = lower, upper
        return observed | self._previous(point, steps)

    def _play(
        self, predict: Predict, stimuli: Stimuli, rng: np.random.Generator, size: tuple[int, ...]
    ) -> Reports:
        shape = (*size, *stimuli.path.shape)
        noise, (way, anywhere) = rng.logistic(size=shape), rng.random((2, *shape))
        point, latest = np.full((2, *shape), MISSING)
        so_far, predicted = latest[..., 0], predict()
        ways = ["p_lapse", "p_midpoint", "p_stay", *(f"p_grid_{grid}" for grid in self.grids)]
        for step in range(shape[-1]):
            if step and self.rule_reads_answers:
                predicted = predict(self._previous(point, shape[-1]))
            now = {name: values[:, step] for name, values in predicted.items()}
            with np.errstate(divide="ignore"):
                latent = self.top * sigmoid(now["belief"] + noise[..., step] / now["precision"])
            middle = (self.top + (anywhere[..., step] < 0.5)) // 2
            prior = np.floor(now["prior_position"] + 0.5 + 1e-9)
            answers = [
                np.floor(anywhere[..., step] * self.points),
                prior,
                np.where(so_far > MISSING, so_far, middle),
                *(grid * np.round(latent / grid) for grid in self.grids),
            ]
            chosen = (way[..., step, None] >= np.cumsum([now[name] for name in ways[:-1]], axis=0).T).sum(-1)
            asked = stimuli.path[:, step] < SKIPPED
            answer = np.where(step < stimuli.first, prior, np.choose(chosen, answers))
            latest[..., step], point[..., step] = so_far, np.where(asked, answer, MISSING)
            so_far = np.where(asked, point[..., step], so_far)
        return Reports(point, latest)

    def simulate(
        self, predict: Predict, stimuli: Stimuli, rng: np.random.Generator, size: tuple[int, ...] = ()
    ) -> Reports:
        """Reports are given at the steps that have one in the study."""
        if not (size and self.rule_reads_answers):
            return self._play(predict, stimuli, rng, size)
        replicates = [self._play(predict, stimuli, rng, ()) for _ in range(math.prod(size))]
        return Reports(*(np.reshape(v, (*size, *stimuli.path.shape)) for v in zip(*replicates, strict=True)))

    def expectation(
        self, measures: Callable[[Any], dict[str, np.ndarray]], stimuli: Stimuli
    ) -> Callable[[Predict], dict[str, float]]:
        """Simulate, always with the same random numbers, so that most of the noise cancels in a contrast."""
        size = (math.ceil(_TRIALS_FOR_MEANS / len(stimuli.path)),)

        def means(predict: Predict) -> dict[str, float]:
            every = measures(self.simulate(predict, stimuli, np.random.default_rng(0), size))
            return {name: np.nanmean(values) for name, values in every.items() if not np.isnan(values).all()}

        return means

    def encode(self, outcome: Reports, first: np.ndarray) -> np.ndarray:
        """Each report's point, counted from 0, or −1 where there is none."""
        return np.asarray(outcome.point)

    def decode(self, code: Any, first: Any) -> Reports:
        trial = np.arange(len(self.latest_step))[:, None]
        return Reports(code, where(self.latest_step >= 0, code[..., trial, self.latest_step], MISSING))
