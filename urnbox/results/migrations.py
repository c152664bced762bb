"""Bring what earlier releases saved to the present format."""

import json
from typing import Any

import numpy as np
import pandas as pd

from urnbox.models.tasks.payoffs import IF_CORRECT
from urnbox.results.notes import Kind

# Formats 1 and 2 hold notes as sentences. These phrases are theirs, so they never change.
_KINDS = {
    "Left out": Kind.LEFT_OUT,
    "These data are simulated.": Kind.SIMULATED,
    " leans on the upper bound of its prior": Kind.PRIOR_BOUND,
    "The data conflict with the prior": Kind.CONFLICT,
    " is no predictor of ": Kind.MODEL,
    "With formulas, the population of ": Kind.MODEL,
    "With one prior, grether ": Kind.MODEL,
}
_NEWER_COLUMNS = ("own_prior", "n_shown", "reward_red", "reward_blue", "confidence_as")


def table_of_columns(group: Any) -> pd.DataFrame:
    """Read a table of formats 1 and 2, which has a numbered variable for each column."""
    columns = {}
    for k in range(sum("long_name" in stored.attrs for stored in group.data_vars.values())):
        stored = group[f"column_{k}"]
        column = pd.Series(stored.to_numpy(), dtype=None if stored.dtype.kind in "biuf" else str)
        missing = group.get(f"missing_{k}")
        column = column if missing is None else column.mask(missing.to_numpy())
        if "categorical" in stored.attrs:
            column = column.astype(pd.CategoricalDtype(**json.loads(stored.attrs["categorical"])))
        columns[stored.attrs["long_name"]] = column
    return pd.DataFrame(columns)


def _typed(text: str) -> dict[str, Any]:
    kind = next((kind for phrase, kind in _KINDS.items() if phrase in text), Kind.READING)
    return {"kind": kind.name, "facts": {"text": text}}


def migrated(
    version: int,
    record: dict[str, Any],
    table: pd.DataFrame,
    summary: pd.DataFrame,
    scores: dict[str, np.ndarray],
) -> tuple[dict[str, Any], pd.DataFrame, pd.DataFrame, dict[str, np.ndarray]]:
    """Give the record's fields, the trials, the summary and the scores as the present format has them."""
    if version < 2:
        scores["lppd"] = scores.pop("fit")
        record["effect_level"] = record["level"]  # One level served all tables.
    if version < 3:
        record["notes"] = [_typed(text) for text in record["notes"]]
        record["task_options"]["covariates"] = [name for name in _NEWER_COLUMNS if name in table]
        if record["task"].endswith("_reports") and (table["prior"] != 0.5).any():
            record["task_options"]["states_prior"] = False
        if record["built_in"]:  # Bounds were judged on half of all people, whatever their groups.
            summary = summary.drop(columns=["bound_of", "bound"], errors="ignore")
        if record["task"] == "beads" and "cost_charged" not in table and (table["cost_per_draw"] > 0).any():
            # Before beads had to say how their cost is charged, it always came out of the win.
            table["cost_charged"] = IF_CORRECT
    return record, table, summary, scores
