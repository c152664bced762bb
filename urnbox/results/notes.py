"""What a reader must know beside the numbers. Code asks a note for its kind, and never reads its text."""

import string
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any

from urnbox.output.words import AT_BOUND, UNCONVERGED, capital, counted, listed, percent
from urnbox.results.display import number


class Topic(Enum):
    """The part of a summary or a report in which a note stands."""

    CONVERGENCE = auto()
    QUESTION = auto()
    RANKING = auto()
    PEOPLE = auto()
    ESTIMATES = auto()
    MISSES = auto()
    CHECKS = auto()
    DATA = auto()


class Kind(Enum):
    """Each kind of note, with its topic and its wording. Saved fits hold the names, which must not change."""

    LEFT_OUT = Topic.DATA, "Left out of condition {condition}: {trials:count trial} ({reason})."
    SIMULATED = Topic.DATA, "These data are simulated."
    READING = Topic.DATA, "{text}"
    CHANGED_IN_GRAPH = (
        Topic.DATA,
        "The values of {columns:list} are those set in the graph, not those of the data.",
    )
    RESTARTED = (
        Topic.DATA,
        "A chain in a minor mode of the population was restarted from the best chain {times:count time}. "
        "R-hat says less about other modes than it would of independent chains.",
    )
    WARMED_UP_AGAIN = (
        Topic.DATA,
        "The chains disagreed after warm-up, so {iterations:,} iterations of each were dropped and warm-up "
        "was repeated.",
    )

    NOT_CONVERGED = (
        Topic.CONVERGENCE,
        UNCONVERGED + " after {iterations:,} iterations: R-hat up to {r_hat:.3f}, ESS down to {ess:.0f}, "
        "{divergences} divergences. {remedy}",
    )

    MODEL = Topic.ESTIMATES, "{text}"
    PRIOR_BOUND = (
        Topic.ESTIMATES,
        "{variable} leans on the upper bound of its prior, {prior}: {share:.0%} of its draws lie in the top "
        "fifth of the range. Refit with a higher bound (--prior), and report both.",
    )
    CONFLICT = (
        Topic.ESTIMATES,
        "The data conflict with the prior {variable} ~ {prior}: they call for {direction} values than it "
        "expects. Refit with a wider prior to see how far it holds the estimates back.",
    )
    CONFLICT_AT_BOUND = (
        Topic.ESTIMATES,
        "The data conflict with the prior {variable} ~ {prior}: they call for {direction} values than it "
        "expects. No prior will mend that while {parameter} is " + AT_BOUND + ".",
    )
    AT_ITS_BOUND = (
        Topic.ESTIMATES,
        "{parameter} is " + AT_BOUND + ", {bound:g}, for {who}, so its interval mostly reflects the prior. "
        "Either that is its value, or this model cannot follow them: see the predictive checks.",
    )
    HARDLY_MOVED = (
        Topic.ESTIMATES,
        "The data hardly moved these from their prior: {names:list}. Do not interpret them; hold them with "
        "--fix, or collect trials on which they matter.",
    )
    WAIC_UNRELIABLE = (
        Topic.ESTIMATES,
        "The {criteria:list} scores of {models:list} are unreliable: single trials sway them. Rank by lopo "
        "where the models have it; else call the ranking rough.",
    )
    LOPO_UNRELIABLE = (
        Topic.ESTIMATES,
        "The {criteria:list} scores of {models:list} are unreliable: some people are unlike all the others. "
        "Raise --min-ess, and see whether the ranking holds.",
    )
    AGAINST_EVIDENCE = (
        Topic.ESTIMATES,
        "{count:,} of {people:count participant} answered against the evidence more than a third of the time "
        "({ids:few}). Check how their answers are coded.",
    )

    MODEL_OF_FINDINGS = Topic.QUESTION, "The parameters are those of {models:list}."
    CHECKED_BY_RIVALS = (
        Topic.QUESTION,
        "The parameters are those of {models:list}, checked against its close rivals: {rivals:list}.",
    )
    RIVAL_ADDED = (
        Topic.QUESTION,
        "{models:list} was fitted too, as a check: a rule that starts from the last report takes noise in "
        "that report for a lower prior_weight. The findings follow whichever predicts better.",
    )
    NO_COST = (
        Topic.QUESTION,
        "{model} has no cost of a draw, and beats every model that has one. So these data cannot say whether "
        "a difference is one of cost or of noise: report it in this model's terms.",
    )
    NO_COST_IN_A_TIE = (
        Topic.QUESTION,
        "{model} scores highest, and has no cost of a draw. Whether a difference is one of cost or of noise "
        "can be asked only of {others:list}, which the data also allow.",
    )
    STATED_COST = Topic.QUESTION, "{cost:capital} comes on top of the cost that the task states."
    UPDATES_MADE = (
        Topic.QUESTION,
        "The weights describe the updates that people make. The move towards the newest bead (updating) also "
        "counts the times that the slider stays.",
    )
    ATYPICAL = (
        Topic.QUESTION,
        "Probably atypical, as guessers are: {counts:list}; {ids:few}. The parameters describe the others.",
    )
    JUMPED = Topic.PEOPLE, "Jumping to conclusions, or {meaning}: {counts:list}."
    DROPOUTS = (
        Topic.QUESTION,
        "No trials at {visit}: {counts:list}. They count as missing at random, given their other trials.",
    )
    NO_COMMON_SCORES = (
        Topic.QUESTION,
        "{levels:list} are not compared: their slopes may differ, and they share no {scores:list}.",
    )

    WINNER = (
        Topic.RANKING,
        "{model} predicts {target} best, {lead:.1f} points of elpd ahead of {second} ({criterion}, "
        "standard error {error:.1f}).",
    )
    NO_WINNER = (
        Topic.RANKING,
        "No model clearly predicts {target} best. {model} has the highest {criterion}, but these data cannot "
        "separate it from {rivals:list}.",
    )
    PROVISIONAL = Topic.RANKING, "This is provisional: {models:list} did not converge."
    IDENTICAL = Topic.RANKING, "{text}"

    TYPICAL = Topic.PEOPLE, "Under {model}, typically ({level:percent} intervals): {values:parts}."
    POOLED = Topic.PEOPLE, "Under {model}, for everyone ({level:percent} intervals): {values:parts}."
    UNPOOLED = Topic.PEOPLE, "Under {model}, people's estimates run: {values:parts}."

    MISSED_MEANS = (
        Topic.MISSES,
        "Predictive check: {model} misses the average {misses:list}. Try other models (--models), and report "
        "any miss that remains.",
    )
    MISSED_SETTING = (
        Topic.MISSES,
        "Predictive check: how well {model} fits depends on {setting}: {measure} is {misses:parts}. To allow "
        'for that, refit with --formula "{formula}".',
    )
    BADLY_FITTED = Topic.MISSES, "Predictive check: {model} fits {people:count participant} badly."
    NOT_CHECKED = Topic.CHECKS, "{model} was not checked: no behaviour could be compared with replays."
    REPRODUCED = (
        Topic.CHECKS,
        "{model} reproduces the average {measures:list}, which is a weak test, and no participant is flagged "
        "as badly fitted.",
    )

    def __init__(self, topic: Topic, wording: str) -> None:
        self.topic, self.wording = topic, wording

    def __call__(self, **facts: Any) -> Note:
        return Note(self, facts)


class _Formatter(string.Formatter):
    """Adds the formats that the wordings use."""

    def format_field(self, value: Any, spec: str) -> str:
        match spec.split():
            case ["count", noun]:
                return counted(value, noun)
            case ["list"]:
                return listed(value)
            case ["few"]:
                return ", ".join(value if len(value) <= 5 else [*value[:5], "..."])
            case ["parts"]:
                return "; ".join(value)
            case ["percent"]:
                return percent(value)
            case ["capital"]:
                return capital(value)
        return format(value, spec)


@dataclass(frozen=True)
class Note:
    """A kind of note and its facts. ``str`` gives the sentence.

    A fact ``text`` is the whole sentence: the reader, the models and older fits word their own. ``about``
    names the conditions or fits that the note is of, where there are others.
    """

    kind: Kind
    facts: dict[str, Any] = field(default_factory=dict)
    about: str = ""

    def __str__(self) -> str:
        text = self.facts.get("text") or _Formatter().format(self.kind.wording, **self.facts)
        return f"[{self.about}] {text}" if self.about else str(text)


def interval(estimate: float, lower: float, upper: float) -> str:
    return f"{number(estimate)} ({number(lower)} to {number(upper)})"
