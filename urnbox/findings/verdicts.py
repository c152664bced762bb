"""From the evidence on one question to verdicts, of which any is false in at most 5% of studies."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pandas as pd

from urnbox.findings.records import Family, Finding, Subject, Verdict
from urnbox.inference.posterior.effects import NATURAL

MARGIN = 0.5
"""Two levels are equivalent if they are less than this many sds between people apart."""
SHARE_OF_HABITS = 0.1
"""The part of a question's error rate that goes to habits, so that they cost the other findings little."""
SHARE_OF_ATYPICAL = 0.2
"""The part at which counts of atypical people are tested. It is not deducted, as that test seldom errs."""

_SIMULATIONS = 20_000

type Limits = Callable[[np.ndarray], np.ndarray]
"""Gives the quantiles of a difference at some probabilities."""


class Estimate(NamedTuple):
    """A contrast by one analysis: its two sides, and its difference as it is and in sds between people."""

    first: float
    second: float
    difference: Limits
    standardised: Limits

    def limits(self, error: float, standardised: bool = False) -> np.ndarray:
        return (self.standardised if standardised else self.difference)(np.array([error / 2, 1 - error / 2]))

    def sign(self, error: float) -> int:
        lower, upper = self.limits(error)
        return int(lower > 0) - int(upper < 0)


@dataclass(frozen=True)
class Evidence:
    """All that bears on one finding.

    Attributes
    ----------
    influence
        Each participant's pull on the estimate, which tells how it correlates with other estimates.
    rivals
        By name, the other analyses that must agree.
    span
        The size of the contrast beside that of two levels. A slope over two sds of a number counts as 1.
    """

    subject: Subject
    estimate: Estimate
    influence: pd.Series = field(default_factory=lambda: pd.Series(dtype=float))
    rivals: Mapping[str, Estimate] = field(default_factory=dict)
    span: float = 1.0


def error_of_each(influences: Sequence[pd.Series], error: float) -> float:
    """Give the error rate of single intervals at which all of them hold with probability 1 − ``error``.

    Estimates from the same people are correlated as their influences are, which makes this less strict than
    Bonferroni's division (Pipper et al. 2012). An estimate without influences counts as independent.
    """
    from scipy.special import ndtr

    if len(influences) < 2:
        return error
    pulls = pd.concat(influences, axis=1, ignore_index=True).fillna(0).to_numpy(float)
    pulls = pulls / np.maximum(np.linalg.norm(pulls, axis=0), 1e-300)
    correlation = pulls.T @ pulls
    np.fill_diagonal(correlation, 1)
    values, vectors = np.linalg.eigh(correlation)
    root = vectors * np.sqrt(values.clip(0)) @ vectors.T
    largest = abs(np.random.default_rng(0).standard_normal((_SIMULATIONS, len(root))) @ root).max(axis=1)
    return float(np.clip(2 * ndtr(-np.quantile(largest, 1 - error)), error / len(root), error))


def judge(evidence: Evidence, strict: float, error: float, rope: float | None) -> Finding:
    """Judge by an interval at the ``strict`` error rate.

    Rivals are asked only about the direction that was found, so each may spend all of ``error`` on that side.
    """
    subject, own, rivals = evidence.subject, evidence.estimate, evidence.rivals
    of_model, sign = bool(subject.model), own.sign(strict)
    margin = MARGIN * evidence.span if rope is None else rope

    def is_inside(estimate: Estimate, rate: float) -> bool:
        return bool((abs(estimate.limits(rate, standardised=rope is None)) < margin).all())

    if sign:
        dissent = [name for name, rival in rivals.items() if rival.sign(min(2 * error, 1)) != sign]
    else:
        dissent = [
            n for n, rival in rivals.items() if of_model and rival.sign(strict) not in (0, own.sign(error))
        ]
    all_inside = is_inside(own, strict) and all(is_inside(r, error) for r in rivals.values() if of_model)
    if dissent:
        verdict = Verdict.MODELS_DISAGREE
    elif sign:
        verdict = Verdict.HIGHER if sign > 0 else Verdict.LOWER
    else:
        verdict = Verdict.EQUIVALENT if all_inside and not subject.at_bound else Verdict.UNCLEAR
    estimate, lower, upper = own.difference(np.array([0.5, strict / 2, 1 - strict / 2]))
    return Finding(
        subject=subject,
        verdict=verdict,
        first=own.first,
        second=own.second,
        estimate=estimate,
        lower=lower,
        upper=upper,
        margin=margin,
        margin_in_sds=rope is None,
        dissent=tuple(dissent),
    )


def answer(question: Sequence[Evidence], level: float, ropes: Mapping[str, float]) -> list[Finding]:
    """Judge all the evidence on one term: every condition, contrast, measure and parameter.

    A measure that clearly differs passes its share of the error rate on to the parameters, as in Holm's test.
    """
    error = 1 - level

    def strict(share: float, evidence: Sequence[Evidence]) -> float:
        return error_of_each([one.influence for one in evidence], share * error)

    of = {family: [one for one in question if one.subject.family is family] for family in Family}
    habits = SHARE_OF_HABITS if of[Family.HABIT] else 0
    of_measures = strict(1 - habits, of[Family.MEASURE] + of[Family.PARAMETER])
    unsettled = [one for one in of[Family.MEASURE] if not one.estimate.sign(of_measures)]
    rates = {
        Family.MEASURE: of_measures,
        Family.PARAMETER: strict(1 - habits, unsettled + of[Family.PARAMETER]),
        Family.HABIT: strict(habits, of[Family.HABIT]),
        Family.ATYPICAL: strict(SHARE_OF_ATYPICAL, of[Family.ATYPICAL]),
    }
    return [
        judge(
            one,
            rates[one.subject.family],
            error,
            ropes.get(one.subject.quantity) if one.subject.scale == NATURAL else None,
        )
        for one in question
    ]
