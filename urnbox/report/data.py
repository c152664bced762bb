"""The report's account of the data: who was analysed, and what they did."""

from collections.abc import Iterator

import pandas as pd

from urnbox import plots
from urnbox.findings.conclusions import Conclusions
from urnbox.output.words import percent
from urnbox.reading.study import Study
from urnbox.report.page import MOST_DRAWN, Block, bullets, of_first, paragraph, picture, table
from urnbox.results.analysis import Analysis
from urnbox.results.descriptives import EVERYONE, Descriptives
from urnbox.results.measures import AGAINST
from urnbox.results.notes import Kind, Topic


def _tidy(frame: pd.DataFrame) -> pd.DataFrame:
    """Drop the labels that tell nothing apart, and write measures' names as words."""
    idle = [name for name in ("condition", "group") if name in frame and frame[name].eq(EVERYONE).all()]
    frame = frame.drop(columns=[*idle, "level"], errors="ignore")
    return (
        frame.assign(measure=frame["measure"].astype(str).str.replace("_", " "))
        if "measure" in frame
        else frame
    )


def _figure(study: Study, described: Descriptives) -> Iterator[Block]:
    if name := described.words.figure:
        drawn = study.table[study.table["condition"].isin(study.conditions[:MOST_DRAWN])]
        figure = getattr(plots, name)(Study(study.task, drawn, notes=study.notes))
        yield picture(figure, described.words.caption + of_first(len(study.conditions)))


def data(analysis: Analysis, conclusions: Conclusions, study: Study) -> Iterator[Block]:
    described, notes = analysis.described, conclusions.on(Topic.DATA)
    if len(analysis.fits[0].record.flow) <= 2 and all(n.kind is not Kind.LEFT_OUT for n in conclusions.notes):
        notes.append("No trial of these conditions was left out.")
    yield table("From the files to the analysis", analysis.flow, "flow.csv")
    yield bullets(notes)
    yield table("The participants", _tidy(described.covariate_table), "covariates.csv")
    yield table("Mean (sd) of people's means", described.layout, "descriptives.csv")
    if glossary := [
        f"{name.replace('_', ' ')}: {described.words.meaning(name)}" for name in described.measures
    ]:
        yield paragraph(f"{'; '.join(glossary)}.", "note")
    level = percent(described.level)
    odds = (
        f", with odds ratios and their exact {level} intervals"
        if described.jumping["lower"].notna().any()
        else ""
    )
    yield table(f"Jumping to conclusions{odds}", _tidy(described.jumping), "jumping_to_conclusions.csv")
    caption = f"Differences between groups, with Welch's {level} intervals"
    yield table(caption, _tidy(described.differences), "group_differences.csv", folded=True)
    often = _tidy(described.against_evidence)
    yield table(
        "People who answered against the evidence more than a third of the time", often, "measures.csv"
    )
    if often.empty and AGAINST in described.measures:
        yield paragraph("Nobody answered against the evidence more than a third of the time.")
    yield from _figure(study, described)
    yield paragraph(
        "participants.csv has one row for each person, and participants_codebook.csv explains its columns."
    )
