"""All that an analysis concludes, computed once for the terminal, the report and findings.csv."""

import textwrap
from functools import cached_property

import pandas as pd

from urnbox.findings.evidence import gather_evidence
from urnbox.findings.records import Finding
from urnbox.findings.remarks import remarks
from urnbox.findings.verdicts import Evidence, answer
from urnbox.findings.wording import sentence, sentences
from urnbox.results.analysis import Analysis
from urnbox.results.notes import Kind, Note, Topic

COLUMNS = ["condition", "term", "contrast", "quantity", "estimate", "lower", "upper", "verdict", "text"]
_WIDTH = 100
_LINES = {
    Topic.QUESTION: 12,
    Topic.RANKING: 8,
    Topic.PEOPLE: 8,
    Topic.ESTIMATES: 7,
    Topic.MISSES: 12,
    Topic.DATA: 4,
}
"""The room that the terminal has for the notes on each topic."""


def as_bullet(text: str) -> str:
    return textwrap.fill(text, _WIDTH, initial_indent="* ", subsequent_indent="  ", break_on_hyphens=False)


class Conclusions:
    """The findings and notes of an analysis."""

    def __init__(self, analysis: Analysis) -> None:
        self._analysis = analysis

    @cached_property
    def findings(self) -> list[Finding]:
        """By term. Those on interactions come first, since the others must be read in their light."""
        analysis = self._analysis
        questions: dict[str, list[Evidence]] = {}
        for evidence in gather_evidence(analysis):
            questions.setdefault(evidence.subject.term, []).append(evidence)
        findings = []
        for question in sorted(questions.values(), key=lambda own: -len(own[0].subject.contrast.steps)):
            places = [(one.subject.condition, one.subject.contrast) for one in question]
            ordered = sorted(
                question, key=lambda one: places.index((one.subject.condition, one.subject.contrast))
            )
            findings += answer(ordered, analysis.described.level, analysis.rope)
        return findings

    @cached_property
    def notes(self) -> list[Note]:
        return list(remarks(self._analysis))

    def on(self, *topics: Topic) -> list[str]:
        """Word the notes on some topics."""
        return [str(note) for topic in topics for note in self.notes if note.kind.topic is topic]

    @property
    def has_conditions(self) -> bool:
        return len({finding.subject.condition for finding in self.findings}) > 1

    @property
    def table(self) -> pd.DataFrame:
        rows = [
            vars(finding)
            | vars(finding.subject)
            | {"contrast": finding.subject.contrast.name, "verdict": finding.verdict.value}
            | {"text": sentence(finding, self.has_conditions)}
            for finding in self.findings
        ]
        return pd.DataFrame(rows, columns=[*COLUMNS, "model", "scale", "converged"])

    def briefly(self) -> list[str]:
        """Give every finding, and then of each topic's notes the first and as many more as have room."""
        kept, cut = [*self.on(Topic.CONVERGENCE), *sentences(self.findings, self.has_conditions)], 0
        for topic, room in _LINES.items():
            texts = [str(n) for n in self.notes if n.kind.topic is topic and n.kind is not Kind.SIMULATED]
            for k, text in enumerate(texts):
                room -= len(as_bullet(text).splitlines())
                if k == 0 or room >= 0:
                    kept.append(text)
                else:
                    cut += 1
        return [*kept, f"The report has more notes ({cut})."] if cut else kept
