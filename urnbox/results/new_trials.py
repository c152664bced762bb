"""Match new trials with a fit's own."""

import pandas as pd

from urnbox.models.errors import UrnboxError
from urnbox.models.likelihood import Likelihood
from urnbox.models.model import Model
from urnbox.models.new_trials import on_new_trials
from urnbox.reading.sheet import listing
from urnbox.reading.study import Study


def trials_for(model: Likelihood, study: Study) -> pd.DataFrame:
    """Give the trials in the model's conditions, or all of a study that names no condition."""
    if study.task != model.task.name:
        raise UrnboxError(
            f"These are trials of the {study.task} task, and the fit is of the {model.task.name} task."
        )
    if study.conditions == ["all"]:
        return study.table
    return study.table[study.table["condition"].isin(list(model.table["condition"].unique()))]


def trials_to_predict(model: Likelihood, study: Study) -> pd.DataFrame:
    """A design without participants goes to everyone in the fit."""
    table = trials_for(model, study)
    if table.empty:
        table = study.table
    if "participant" not in table:
        table = model.table[["participant"]].drop_duplicates().merge(table, how="cross")
    return table.reset_index(drop=True)


def bound_for_prediction(model: Model, table: pd.DataFrame) -> Model:
    """People of the fit keep the predictors that the new trials lack."""
    people = model.cells.groupby("participant")
    for name in model.cells.columns.difference(table.columns):
        if people[name].nunique().max() == 1:
            table = table.assign(**{name: table["participant"].map(people[name].first().astype(object))})
    strangers = table.loc[~table["participant"].isin(model.participants), "participant"].unique()
    if len(strangers) and model.pooling == "unpooled":
        raise UrnboxError(
            f"Participant {listing(strangers)} is not in the fit, and an unpooled model has no population "
            "from which to draw a new person. Fit a hierarchical one."
        )
    return on_new_trials(model, table)
