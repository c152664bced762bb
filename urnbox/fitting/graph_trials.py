"""Match a PyMC model to the trials that it is to be fitted to, and find what ``pm.set_data`` has changed."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pymc as pm
import pytensor.tensor as pt
from pytensor.compile.mode import Mode

from urnbox.fitting.planning import condition_of
from urnbox.models.errors import UrnboxError
from urnbox.models.graph_likelihood import data_name
from urnbox.models.graph_outcome import Observed, outcomes_in
from urnbox.reading.study import Study


class Match(NamedTuple):
    """The observed variable that holds a study's trials, and those trials as the graph now has them.

    ``participant`` is each trial's place on the graph's coordinate, and ``changed`` names the data that
    differ from the study's.
    """

    outcome: Any
    observed: Observed
    condition: str
    table: pd.DataFrame
    code: np.ndarray
    participant: np.ndarray
    changed: list[str]


def _value(variable: Any) -> np.ndarray:
    return np.asarray(pt.as_tensor(variable).eval(mode=Mode("py", "fast_compile")))


def rows_like(study: Study, table: pd.DataFrame) -> pd.DataFrame | None:
    """Give the study's trials of a table's conditions, if both agree in all the columns that they share."""
    rows = study.table[study.table["condition"].isin(table["condition"])].reset_index(drop=True)
    shared = [name for name in table if name in rows]
    return rows if rows[shared].astype(str).equals(table[shared].astype(str)) else None


def _edits(graph: pm.Model, outcome: Any, observed: Observed) -> tuple[dict[str, Any], np.ndarray]:
    """Give the columns that were set anew, and the encoded outcomes."""
    task, response, stimuli = (
        observed.likelihood.task,
        observed.likelihood.response,
        observed.likelihood.stimuli,
    )
    prefix, code = outcome.name.removesuffix("outcome"), _value(graph.rvs_to_values[outcome])
    columns: dict[str, Any] = {}
    columns_by_data = {data_name(str(column)): str(column) for column in task.table}
    first_code = observed.data[f"{prefix}observed_outcome"]
    for name, first in observed.data.items():
        now = code if first is first_code else _value(graph[name]) if name in graph.named_vars else first
        column = columns_by_data.get(name.removeprefix(prefix), "")
        if np.array_equal(now, first):
            continue
        if now.shape != first.shape or not (first is first_code or column):
            raise UrnboxError(
                f"{name} was set to describe other trials than the model was written for. That serves "
                "prediction. To fit those trials, build the model on them."
            )
        if first is first_code:
            recorded = task.record(stimuli, response.decode(code, stimuli.first))
            columns |= {answer: recorded[answer] for answer in recorded if answer in task.answers}
        else:
            whole = task.table[column].dtype.kind == "i" and (now % 1 == 0).all()
            columns[column] = now.astype(np.int64) if whole else now
    return columns, code


def match(study: Study, graph: pm.Model) -> Match:
    """The study may hold the trials as they were when the model was written, or as they were set since."""
    outcomes = outcomes_in(graph)
    if not outcomes:
        raise UrnboxError(
            "This PyMC model holds no trials. Add them with urnbox.likelihood or urnbox.mixture, or start "
            "from the graph of urnbox.build."
        )
    for outcome, observed in outcomes.items():
        written, (columns, code) = observed.likelihood.table, _edits(graph, outcome, observed)
        for table in (written.assign(**columns), written):
            if study.task == observed.likelihood.task.name and (rows := rows_like(study, table)) is not None:
                edited = rows.assign(**columns)
                changed = [name for name in columns if not edited[name].equals(rows[name])]
                participant = observed.data[f"{outcome.name.removesuffix('outcome')}participant_of_trial"]
                return Match(outcome, observed, condition_of(rows), edited, code, participant, changed)
    raise other_trials(study, written)


def other_trials(study: Study, table: pd.DataFrame) -> UrnboxError:
    return UrnboxError(
        f"The model was written for {len(table):,} trials, and the {len(study.table):,} that were passed "
        "with it are not the same ones in the same order. Give both the same table."
    )
