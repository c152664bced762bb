"""Give every free parameter a formula, from those that were stated.

A predictor that one parameter has and another lacks can only act through the first. Groups that differ in
noise would then seem to differ in cost. So a parameter without a formula takes the terms of all the others.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress

import pandas as pd

from urnbox.models.errors import UrnboxError
from urnbox.models.parameters import Parameter
from urnbox.models.populations.formulas import Design, Formula, check_columns, parse_formula
from urnbox.models.populations.predictors import with_baselines
from urnbox.models.populations.regression import MOST_EFFECTS, count_effects, varying_within

EVERY = ""
"""The left side of ``~ group``, the formula of every parameter that has none of its own."""


def _by_parameter(stated: Sequence[Formula], free: Sequence[Parameter]) -> dict[str, Formula]:
    names = {name: p.name for p in free for name in (p.link_name, p.name)} | {EVERY: EVERY}
    own: dict[str, Formula] = {}
    for formula in (formula for formula in stated if formula.parameter in names):
        name = names[formula.parameter]
        if name in own:
            raise UrnboxError(f"{name or 'Every parameter'} has two formulas. Join their terms with '+'.")
        own[name] = formula
    return own


def opted_out(texts: Sequence[str], free: Sequence[Parameter]) -> set[str]:
    """Name the parameters that were stated to have no predictors."""
    own = _by_parameter([parse_formula(text) for text in texts], free)
    return {p.name for p in free if (formula := own.get(p.name, own.get(EVERY))) and not formula.columns}


def _joined(terms: Sequence[str], cells: pd.DataFrame) -> str:
    """Join terms, but for those that repeat earlier ones, as ``scale(age)`` does ``age``."""
    kept: list[str] = []
    for term in terms:
        with suppress(UrnboxError):
            Design(parse_formula(f"~ {' + '.join([*kept, term])}"), cells)
            kept.append(term)
    return " + ".join(kept) or "1"


def _inherited(stated: Sequence[Formula], own: Sequence[Formula], heirs: int, cells: pd.DataFrame) -> str:
    """Give ``heirs`` parameters all terms, or those between people if the rest bring too many effects."""
    terms = {term: columns for formula in stated for term, columns in formula.term_columns.items()}
    sides = {formula.predictors for formula in stated if formula.columns}
    everything = sides.pop() if len(sides) == 1 else _joined(list(terms), cells)
    within = set(varying_within(cells, list(cells)[1:]))
    if not within:
        return everything
    formulas = [*own, *[parse_formula(f"~ {everything}")] * heirs]
    if sum(count_effects(formula, cells) for formula in formulas) <= MOST_EFFECTS:
        return everything
    return _joined([term for term, columns in terms.items() if not columns & within], cells)


def expand(
    texts: Sequence[str], free: Sequence[Parameter], table: pd.DataFrame, baselines: Mapping[str, str]
) -> dict[str, Formula]:
    """Give each parameter's formula, the stated ones first; or none, if nothing stated bears on them."""
    stated = [parse_formula(text) for text in texts]
    own = _by_parameter(stated, free)
    every = own.pop(EVERY, None)
    heirs = [p.name for p in free if p.name not in own]
    lenders = [] if not heirs else [every] if every else stated
    for formula in (*own.values(), *lenders):
        check_columns(formula, table)
    columns = list(dict.fromkeys(name for f in (*own.values(), *lenders) for name in f.columns))
    if not heirs or not (own or every or columns):
        return own
    if every:
        predictors = every.predictors
    else:
        cells = table[["participant", *columns]].drop_duplicates()
        cells = with_baselines(cells, {name: baselines[name] for name in columns if name in baselines})
        predictors = _inherited(stated, list(own.values()), len(heirs), cells)
    return own | {name: parse_formula(f"{name} ~ {predictors}") for name in heirs}


def omissions(formulas: Mapping[str, Formula]) -> Iterator[str]:
    """Say which parameters lack a predictor that others have."""
    for column in dict.fromkeys(name for formula in formulas.values() for name in formula.columns):
        if lacking := [name for name, formula in formulas.items() if column not in formula.columns]:
            yield (
                f"{column} is no predictor of {', '.join(lacking)}. If it does bear on "
                f"{'that' if len(lacking) == 1 else 'those'}, the effect can show in another parameter."
            )
