"""Read what a trial records beside the answer that is modelled: confidence, and a second kind of answer."""

from dataclasses import replace

import numpy as np
import pandas as pd

from urnbox.models.errors import UrnboxError
from urnbox.models.tasks.columns import BY_STEP, MEASURE, Column, by_step
from urnbox.models.tasks.words import COMMON_MEASURES
from urnbox.reading.cells import to_number
from urnbox.reading.codes import sides
from urnbox.reading.draws import Trials
from urnbox.reading.evidence import answers
from urnbox.reading.names import Names
from urnbox.reading.sheet import Findings, listing

_MOSTLY, _OFTEN = 0.9, 1 / 3


def _kind_of_confidence(numbers: pd.Series, in_percent: bool) -> str:
    """Judge by most of the values, so that a stray code is refused and does not change the reading."""
    high = numbers.quantile(_MOSTLY, "lower")
    kind = "percent" if (in_percent and high > 1) or 50 <= high <= 100 else "probability"
    if kind == "probability" and (high > 1 or numbers.dropna().isin([0, 1]).all()):
        return "rating"
    # Nobody often gives her own answer less than an even chance, so such a scale starts at a guess.
    return "rating" if (numbers.dropna() < (50 if kind == "percent" else 0.5)).mean() > _OFTEN else kind


def confidence(trials: Trials) -> None:
    """Keep it as a probability or as a rating, and say which in ``confidence_as``."""
    sheet, table = trials.draws.sheet, trials.table
    if not trials.answered or "confidence" not in sheet:
        return
    text = sheet.text("confidence")
    is_marked = text.str.endswith("%")
    numbers = sheet.as_numbers("confidence").fillna(to_number(text.str.removesuffix("%").str.strip()))
    problem = (
        "Confidence in an answer is a number. Write it in digits, or name a code for none with --missing. If "
        "the column is something else, rename it: --column other=confidence."
    )
    sheet.flag(numbers.isna() & ~sheet.blank("confidence"), "confidence", problem)
    if sheet.joined.get("confidence") == "participants" or numbers.isna().all():
        trials.keep_by_step("confidence", numbers)  # A questionnaire's score is no answer to a trial.
        return
    if "confidence_as" not in table:
        table["confidence_as"] = kind = _kind_of_confidence(
            numbers, is_marked.any() or sheet.is_in_percent("confidence")
        )
        read_as = {
            "rating": "a rating, which gives no overconfidence",
            "percent": "the percent chance of being right",
            "probability": "the probability of being right",
        }
        sheet.note(
            f"confidence runs from {numbers.min():g} to {numbers.max():g}, and was read as {read_as[kind]}. "
            "To change that, use --confidence-as."
        )
    kinds = trials.draws.trial.map(table["confidence_as"])
    is_percent, is_rating = kinds == "percent", kinds == "rating"
    values = numbers.mask(is_percent | (is_marked & ~is_rating), numbers / 100)
    problem = (
        "This is off the scale of the other confidences. Correct it, name a code for none with --missing, or "
        "give their kind with --confidence-as."
    )
    is_share = is_percent & ~is_marked & numbers.between(0, 1, "neither")
    sheet.flag(~is_rating & ((values < 0) | (values > 1) | is_share), "confidence", problem)
    trials.keep_by_step("confidence", values)
    table["confidence_as"] = table["confidence_as"].replace("percent", "probability")


def has_measures(trials: Trials) -> bool:
    """Whether the source is a table that urnbox has read before, and measured."""
    return any(name.startswith(MEASURE) for name in trials.sheet.cells)


def _side(trials: Trials, name: str) -> pd.Series:
    """Read a column that no model needs, by row, as 1 for R or H1. One that is in other codes is noted."""
    sheet = replace(trials.draws.sheet, findings=Findings())
    side = sides(sheet, Column(name, "colour" if "sequence" in trials.table else "urn"), trials.options)
    if sheet.findings:
        trials.sheet.note(f"the column {name!r} was not measured. Name its codes with --code.")
    return side.mask(np.full(len(side), bool(sheet.findings)))


def final_choice(trials: Trials) -> None:
    """Measure a choice beside reports, and the accuracy of any choice beside its ``truth``."""
    (sheet, trial, step, _), table = trials.draws, trials.table
    if not trials.answered or "choice" not in sheet or sheet.findings or has_measures(trials):
        return
    side = _side(trials, "choice")
    choice, measures = side.groupby(trial).last(), {}
    if "truth" in sheet:
        measures["accuracy"] = 1 - (choice - _side(trials, "truth").groupby(trial).last()).abs()
    if "choice" not in table:
        beads = table["sequence"].str.len() if "sequence" in table else pd.Series(0, table.index)
        seen = step.where(side.notna()).groupby(trial).last().clip(upper=beads)
        stimuli = table.drop(columns=["report", "reports"], errors="ignore")
        log_odds = answers(stimuli.assign(choice=choice, draws=seen), finite=False)["log_odds"]
        measures["p_correct"] = 1 / (1 + np.exp((1 - 2 * choice) * log_odds))
        if "sequence" not in table:
            measures["share_h1"] = choice
        elif (seen < beads).any() or seen.nunique() > 1:  # Otherwise the task set the number of beads.
            measures |= {"draws_to_decision": seen, "at_most_two_draws": (seen <= 2).where(seen.notna())}
    for name, values in measures.items():
        if values.notna().any():
            table[MEASURE + name] = values.astype(float)


def named_measures(table: pd.DataFrame, wanted: list[str], names: Names) -> pd.DataFrame:
    """Add the columns that ``--measure`` names as measures. Numbers by step give their mean in each trial."""
    for given in wanted:
        found = names.find(given, table)
        if found is None:
            known = listing((name.removesuffix(BY_STEP) for name in table), 30)
            raise UrnboxError(f"--measure names no column {given!r}. Choose from {known}.")
        name = found.removesuffix(BY_STEP)
        if name == "confidence" and "confidence_as" in table:
            continue
        text = table.reindex(columns=[name])[name].dropna().astype("str")
        if len(words := text[to_number(text).isna()].unique()):
            raise UrnboxError(
                f"--measure {given} needs numbers, but the column holds {listing(words, 3)}. If that stands "
                "for no value, name it with --missing."
            )
        steps = table[name + BY_STEP].astype("str").str.count(" ").max() + 1 if name + BY_STEP in table else 1
        values = pd.DataFrame(by_step(table, name, int(steps)), table.index).mean(axis=1)
        table = table.assign(**{MEASURE + (f"{name}_in_file" if name in COMMON_MEASURES else name): values})
    return table
