"""How reports speak of a task. Each task has one ``Words``, and no report names a task."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Words:
    """A task's own words.

    Attributes
    ----------
    procedure
        Sentences for a methods paragraph. They may name the fields of ``TaskOptions`` in braces.
    design
        What some columns of the design are. The methods give their values.
    measures
        What its measures are, where it has words for them other than `COMMON_MEASURES`.
    figure, caption
        The function of ``urnbox.plots`` that draws the data, and what it shows.
    axes
        The labels of the two axes of each of the task's curves.
    shown, answered
        A trial's stimuli and its record, for the graphical model.
    compared
        Its own measures of which findings speak, where the trials have them. The first is the main one.
    quantities
        What it calls some parameters, by their ``quantity``. Findings speak of these even if the best model
        lacks them, as long as a model that has them cannot be ruled out.
    symbols
        What the letters in its rules' equations stand for.
    """

    procedure: tuple[str, ...]
    design: Mapping[str, str]
    measures: Mapping[str, str] = field(default_factory=dict)
    figure: str = ""
    caption: str = ""
    axes: Mapping[str, tuple[str, str]] = field(default_factory=dict)
    shown: str = "colours"
    answered: str = "draws, choice"
    compared: tuple[str, ...] = ()
    quantities: Mapping[str, str] = field(default_factory=dict)
    symbols: Mapping[str, str] = field(default_factory=dict)

    def meaning(self, measure: str) -> str:
        return self.measures.get(measure) or COMMON_MEASURES.get(measure, measure)

    def spoken_of(self, measures: Iterable[str]) -> list[str]:
        """Pick the measures for findings: the task's main ones, confidence, and those that the user named."""
        known = (self.measures.keys() | COMMON_MEASURES.keys()) - CONFIDENCE_MEASURES.keys()
        present = list(measures)
        return [name for name in self.compared if name in present] + [n for n in present if n not in known]


def choice_measures(option: str) -> dict[str, str]:
    """Describe the measures of any task in which one option is the right one."""
    return {
        "accuracy": "the share of right answers",
        "p_correct": "the chance of being right on the evidence seen",
        "against_evidence": f"the share of answers that named the less probable {option}",
    }


CONFIDENCE_MEASURES = {
    "confidence": "confidence",
    "overconfidence": "overconfidence (confidence less the chance of being right)",
    "confidence_when_right": "confidence in right answers",
    "confidence_when_wrong": "confidence in wrong answers",
}
COMMON_MEASURES = {
    **choice_measures("option"),
    **CONFIDENCE_MEASURES,
    "share_h1": "the share of choices of urn H1",
    "right_when_conclusive": "the share of right answers where one urn is ruled out",
    "draws_to_decision": "the number of beads seen before deciding",
    "at_most_two_draws": "the share of decisions made after at most two beads",
    "jumped_to_conclusions": "deciding after at most two beads on average",
    "initial_certainty": "the probability given to the first bead's jar after that bead",
    "final_certainty": "the probability given to the likelier jar after the last bead",
    "disconfirming_change": "the move towards a bead that differs from the two before it",
    "updating": "the move towards the newest bead",
    "distance_from_bayes": "a report's distance from the Bayesian posterior",
    "share_at_0": "the share of reports at 0%",
    "share_at_50": "the share of reports at 50%",
    "share_at_100": "the share of reports at 100%",
    "share_at_fives": "the share of reports at a multiple of 5%",
    "share_at_prior": "the share of reports that state the prior where there is no net evidence",
    "share_unchanged": "the share of reports that repeat the one before",
}
"""What the measures are that several tasks can have."""


def stopping_words(
    procedure: tuple[str, ...], design: Mapping[str, str], items: str, taken: str, taking: str, option: str
) -> Words:
    """Give the words of a task in which ``items`` are ``taken`` one by one until an ``option`` is named."""
    measures = {
        "draws_to_decision": f"the number of {items} {taken} before deciding",
        "at_most_two_draws": f"the share of decisions made after at most two {items}",
        "jumped_to_conclusions": f"deciding after at most two {items} on average",
        "ideal_draws": f"the number of {items} {taken} in the same trials by an ideal observer, to whom they "
        "cost nothing but what the task states",
        "p_correct_clark": "the P(correct) of Clark et al. (2006), with each closed box taken as a fair coin",
        "stopped": "the share of limited trials that the task stopped",
    }
    caption = f"How many {items} were {taken} in each trial."
    axes = {"draws_to_decision": ("draws to decision", "share of answers")}
    symbols = {
        "i": f"the number of {items} {taken} so far",
        "N": "the most on offer",
        "h": "the hazard of being stopped",
    }
    measures |= choice_measures(option)
    return Words(
        procedure,
        design,
        measures,
        "draws_to_decision",
        caption,
        axes,
        compared=("draws_to_decision",),
        quantities={"cost": f"the felt cost of {taking}"},
        symbols=symbols,
    )
