"""Read the true values that a user gives: by name, or as a table of participants."""

from typing import Any

import numpy as np
import pandas as pd

from urnbox.fitting.planning import JOINT
from urnbox.inference.simulation.truths import generating_population, settable
from urnbox.models.errors import UrnboxError
from urnbox.models.model import Model
from urnbox.models.parameters import Parameter
from urnbox.models.populations.roles import Role
from urnbox.reading.cells import to_number
from urnbox.reading.reader import read_by_participant


def _checked(p: Parameter, values: Any) -> Any:
    array = np.atleast_1d(np.asarray(values, dtype=float))
    with np.errstate(invalid="ignore"):
        bad = ~((p.link.lower <= array) & (array <= p.link.upper) & np.isfinite(p.to_theta(array)))
    if bad.any():
        raise UrnboxError(
            f"Cannot simulate {p.name} = {array[bad][0]:g}. Give a value between {p.link.lower:g} and "
            f"{p.link.upper:g}."
        )
    return values


def applicable(values: dict[str, float], model: Model) -> dict[str, float]:
    """Keep the values that apply to a model, with link-scale values and medians under their usual names."""
    known = {name for e in settable(generating_population(model)) for name in (e.name, e.variable)}
    given = {name: value for name, value in values.items() if name in known}
    for p in model.rule.free:
        if p.name in values or p.link_name in values:
            constrained = values[p.name] if p.name in values else float(p.link.constrain(values[p.link_name]))
            given[p.name] = _checked(p, constrained)
        if p.variable(Role.MEDIAN) in values and p.variable(Role.LINK_MEAN) in known:
            median = _checked(p, values[p.variable(Role.MEDIAN)])
            if median in (p.link.lower, p.link.upper):
                raise UrnboxError(f"No population has median_{p.name} = {median:g}. Set {p.name} itself.")
            given[p.variable(Role.LINK_MEAN)] = float(p.link.unconstrain(median))
    return given


def check_names(values: dict[str, float], models: list[Model]) -> None:
    """Refuse a name that applies nowhere, or a value that is no number."""
    for name, value in values.items():
        if not np.isfinite(value):
            raise UrnboxError(f"Cannot set {name} to {value}. Give a finite number.")
        if not any(applicable({name: value}, model) for model in models):
            known: list[Any] = [[*m.rule.free, *settable(generating_population(m))] for m in models]
            listed = ", ".join(dict.fromkeys(one.name for some in known for one in some)) or "nothing"
            raise UrnboxError(f"Cannot set {name!r}. On these trials you can set {listed}.")


def read_parameters(table: Any) -> pd.DataFrame:
    """Read people's own values: a column for each parameter, or the long form that ``simulate`` writes."""
    cells = read_by_participant(table, "--parameters").rename(columns=str.lower)
    return cells[cells["participant"] != ""]


def individual_values(table: pd.DataFrame, condition: str, model: Model) -> pd.DataFrame:
    """Pick one model's values from the result of ``read_parameters``."""
    if model.pooling == "pooled":
        raise UrnboxError(
            f"People have no values of their own in {model.name}. Use --set, or another pooling."
        )
    if "condition" in table and condition != JOINT:
        table = table[table["condition"].astype(str) == condition]
    long = {"parameter", "true"} <= set(table)
    if table.duplicated(["participant", "parameter"] if long else ["participant"]).any():
        raise UrnboxError("--parameters lists a participant twice in one condition. Give each once.")
    if long:
        table = table.pivot(index="participant", columns="parameter", values="true").reset_index()
        table = table.rename(columns=str.lower)
    if missing := sorted(set(model.participants) - set(table["participant"])):
        raise UrnboxError(
            f"--parameters lacks participant {missing[0]!r} in condition {condition}. Add a row."
        )
    stated = [p for p in model.rule.free if p.name.lower() in table]
    if not stated:
        raise UrnboxError(
            f"--parameters has no column {' or '.join(p.name for p in model.rule.free)}. Add one."
        )
    values = {}
    for p in stated:
        text = table[p.name.lower()].fillna("")
        numbers = to_number(text)
        if numbers.isna().any():
            row = numbers.isna().idxmax()
            raise UrnboxError(
                f"--parameters has {text[row]!r} in column {p.name} for participant "
                f"{table['participant'][row]!r}. Give a number."
            )
        values[p.name] = _checked(p, numbers)
    return table[["participant"]].assign(**values)
