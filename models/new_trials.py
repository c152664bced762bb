"""Bind a model to other trials than its own, so that its hyperparameters keep their meaning."""

import copy
from functools import cached_property

import pandas as pd

from urnbox.models.equations import write_equations
from urnbox.models.errors import UrnboxError
from urnbox.models.likelihood import Likelihood
from urnbox.models.model import Model, find_cells
from urnbox.models.populations.population import Population
from urnbox.models.populations.predictors import level_name, levels
from urnbox.models.populations.regression import Regression
from urnbox.models.tasks import make_task


def rule_on[L: Likelihood](fitted: L, table: pd.DataFrame) -> L:
    """Give a copy of a rule and its response, with the same parameters, on another table of trials."""
    new = copy.copy(fitted)
    for name in list(vars(new)):
        if isinstance(getattr(type(new), name, None), cached_property):
            delattr(new, name)
    _check_same_parameters(fitted, table)
    new.task = make_task(fitted.task.name, table, fitted.spec.options)
    new.response = new.task.response(fitted.spec.rule.lapse)
    new.equations = write_equations(fitted.rule, new.task, new.response)
    new.response.rule_reads_answers = new.equations.reads_answers
    return new


def on_new_trials(model: Model, table: pd.DataFrame) -> Model:
    """Give the model of new trials, with the same rule, and with predictors coded and centred as before.

    It serves likelihoods, simulation and the population's density. It is not for fitting.
    """
    new = rule_on(model, _with_predictors(model, table))
    new.participant, ids = pd.factorize(new.table["participant"])
    new.participants = ids.tolist()
    new.cell, new.cells = find_cells(new.table, list(model.cells), model.pooling)
    new.population = _for_cells(model, new.cells)
    return new


def _check_same_parameters(model: Likelihood, table: pd.DataFrame) -> None:
    """A rule adapts to its design: it has no cost of being stopped, say, if no trial is ever stopped."""
    both = pd.concat([model.table, table], ignore_index=True)
    fitted = {(p.name, p.link) for p in model.rule.free}
    needed = Likelihood(model.spec, model.task.name, both).rule.free
    if unknown := [p.name for p in needed if (p.name, p.link) not in fitted]:
        raise UrnboxError(
            f"These trials need {' and '.join(unknown)}, which {model.rule.name} did not estimate for such a "
            "design. Use a fit of trials like them."
        )


def _for_cells(model: Model, cells: pd.DataFrame) -> Population:
    if isinstance(model.population, Regression):
        return model.population.for_cells(model.cells, cells)
    population = copy.copy(model.population)
    population.resize(len(cells))
    return population


def _with_predictors(model: Model, table: pd.DataFrame) -> pd.DataFrame:
    """Check each predictor, and give it the type that it had in the fit."""
    factors = model.population.factors if isinstance(model.population, Regression) else set()
    for name in list(model.cells)[1:]:
        known = model.cells[name]
        if name not in table:
            raise UrnboxError(
                f"The fit's formulas use {name!r}, which the new trials lack. Add the column, or join it "
                "with --participants."
            )
        if name in factors:
            by_name = {level_name(level): level for level in levels(known)}
            values = table[name].astype(object).map(level_name).map(by_name)
            wanted = f"one of {', '.join(by_name)}"
        else:
            values, wanted = pd.to_numeric(table[name].astype(object), errors="coerce"), "a number"
        if values.isna().any():
            who, value = table.loc[values.isna(), ["participant", name]].iloc[0]
            raise UrnboxError(
                f"For participant {who!r}, {name!r} is {'missing' if pd.isna(value) else repr(value)}, and "
                f"the fit needs {wanted}. Correct it, or use --exclude {who}."
            )
        table = table.assign(**{name: values})
    return table
