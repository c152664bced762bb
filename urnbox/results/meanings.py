"""What a fit's parameters mean, and which row of its summary is each one's typical value."""

import pandas as pd

from urnbox.models.links import IDENTITY
from urnbox.models.parameters import Parameter
from urnbox.models.populations.roles import Role
from urnbox.results.fit import Fit


def meanings(fit: Fit) -> dict[str, str]:
    """Give the meanings that the rule and the response declare, by free parameter."""
    return {p.name: p.meaning for p in fit.model.rule.free if p.meaning} if fit.has_model else {}


def named(fit: Fit, parameter: str) -> str:
    """Name a parameter in a sentence, as in "the cost of a draw (alpha)"."""
    meaning = meanings(fit).get(parameter)
    return f"{meaning} ({parameter})" if meaning else parameter


def _centre(fit: Fit, p: Parameter) -> str:
    if fit.record.pooling == "pooled":
        return p.name
    if p.family and not fit.record.formulas:
        return p.family.centre
    return p.variable(Role.LINK_MEAN if p.link == IDENTITY else Role.MEDIAN)


def typical_rows(fit: Fit) -> pd.DataFrame:
    """Give the summary's rows of a pooled or hierarchical fit's typical values, by parameter.

    Without its rule, a fit does not know which those are, and gives all that describe its population.
    """
    rows = fit.stored_summary.query("participant == ''").set_index("parameter")
    if not fit.has_model:
        return rows
    centres = {_centre(fit, p): p.name for p in fit.model.rule.free}
    return rows.loc[[name for name in centres if name in rows.index]].rename(centres)
