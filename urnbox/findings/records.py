"""A finding: what one contrast shows in one quantity."""

from dataclasses import dataclass
from enum import Enum, StrEnum, auto

from urnbox.inference.posterior.contrasts import Contrast
from urnbox.inference.posterior.effects import NATURAL


class Verdict(StrEnum):
    HIGHER = auto()
    LOWER = auto()
    EQUIVALENT = auto()
    UNCLEAR = auto()
    MODELS_DISAGREE = auto()


class Family(Enum):
    """What a quantity is. A habit, such as rounding, is of how she uses a scale."""

    MEASURE = auto()
    PARAMETER = auto()
    HABIT = auto()
    ATYPICAL = auto()


@dataclass(frozen=True, kw_only=True)
class Subject:
    """What a finding is about.

    Attributes
    ----------
    term
        The question: a term of the formulas, or the column ``by``.
    quantity, meaning
        A measure or a parameter, by its name and in the task's words.
    model, converged
        The fit behind a parameter. A measure needs none.
    scale
        A parameter's link, for a difference of differences.
    adjusted_for, averaged_over
        The other predictors: those that do not interact with the contrast, and those that do.
    at_bound
        Whether the parameter is at a bound of its range on every side of the contrast.
    """

    condition: str
    term: str
    contrast: Contrast
    quantity: str
    meaning: str
    family: Family
    model: str = ""
    converged: bool = True
    scale: str = NATURAL
    adjusted_for: tuple[str, ...] = ()
    averaged_over: tuple[str, ...] = ()
    at_bound: bool = False


@dataclass(frozen=True, kw_only=True)
class Finding:
    """A verdict, with the numbers that it rests on.

    Attributes
    ----------
    first, second, estimate
        The two sides of the contrast, and their difference.
    lower, upper
        Its interval, widened so that all findings on the same term share one error rate.
    margin, margin_in_sds
        The difference within which the sides count as equivalent, and whether it is in sds between people.
    dissent
        The rival models, or the other analyses of a measure, that do not agree.
    """

    subject: Subject
    verdict: Verdict
    first: float
    second: float
    estimate: float
    lower: float
    upper: float
    margin: float
    margin_in_sds: bool
    dissent: tuple[str, ...] = ()

    @property
    def is_difference(self) -> bool:
        return self.verdict in (Verdict.HIGHER, Verdict.LOWER)
