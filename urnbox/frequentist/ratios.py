"""Likelihood-ratio tests of nested models."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from urnbox.arguments.inputs import tracks_inputs
from urnbox.arguments.options import BAYESIAN_ONLY, Folder, ModelOptions, named_numbers, take
from urnbox.arguments.signatures import takes
from urnbox.fitting.planning import ModelName
from urnbox.frequentist.common import check_replicates, common_notes, plan_fits, with_pooling
from urnbox.frequentist.fits import mle
from urnbox.inference.mle.bootstrap import null_statistics
from urnbox.inference.mle.estimates import Estimates, maximise
from urnbox.models.errors import UrnboxError
from urnbox.models.model import Model
from urnbox.output.folders import check_folder
from urnbox.output.progress import progress_bar
from urnbox.reading import read
from urnbox.reading.options import ReadOptions
from urnbox.reading.sources import Source
from urnbox.reading.study import Study
from urnbox.results.display import Result

_FILE = "likelihood_ratio.csv"
_TIE = 1e-6


@dataclass(frozen=True, eq=False, repr=False)
class LikelihoodRatio(Result):
    """Tests of a null model against a wider one.

    Attributes
    ----------
    table
        One row for each condition and participant, after one with an empty ``participant`` for all together.
        ``statistic`` is twice the gain in log-likelihood, ``p_value`` is by the bootstrap, and ``p_chi2``
        is by the χ² distribution with ``df`` degrees of freedom.
    notes
        What a reader must know beside the numbers.
    """

    table: pd.DataFrame
    notes: tuple[str, ...]

    @property
    def headline(self) -> str:
        return "Likelihood ratio: {model} against {null}".format(**self.table.iloc[0])

    def tables(self) -> dict[str, pd.DataFrame]:
        return {_FILE: self.table}

    def shown(self) -> dict[str, pd.DataFrame]:
        table = self.table.drop(columns=["model", "null"]).dropna(axis=1, how="all")
        return {"All together": table[table["participant"] == ""], "Each": table[table["participant"] != ""]}

    def remarks(self) -> list[str]:
        return list(self.notes)


def _check_nested(full: Model, null: Model) -> None:
    """Users' own rules are taken at their word here, and checked by their likelihoods afterwards."""
    wide, narrow = (model.rule.base_name for model in (full, null))
    known = full.spec.built_in and null.spec.built_in
    within = narrow in (wide, *full.rule.special_cases) or (narrow == "random" and full.rule.lapse)
    if (known and not within) or null.rule.lapse > full.rule.lapse:
        raise UrnboxError(f"{null.name} is not a special case of {full.name}. Compare them by AIC or BIC.")
    if full.spec.pooling != null.spec.pooling:
        raise UrnboxError(f"{full.name} and {null.name} differ in pooling. Leave the null's pooling out.")


def _pairs(
    study: Study, model: ModelName, null: Any, options: ModelOptions
) -> list[tuple[str, Model, Model]]:
    """Give the full and the null model of each condition in which they differ."""
    planned = plan_fits(study, [model], options)
    spec = planned[0][1].spec
    if isinstance(null, Mapping | list | tuple) or (isinstance(null, str) and "=" in null):
        held = named_numbers(null.split(",") if isinstance(null, str) else null, "--null")
        if both := set(held) & set(spec.fix):
            raise UrnboxError(f"{min(both)} is fixed in the model itself. Fix it in the null alone.")
        narrow = plan_fits(study, [replace(spec, fix={**spec.fix, **held})], options)
    else:
        narrow = plan_fits(study, [with_pooling(null, spec.pooling)], options)
    pairs = [(condition, full, dict(narrow)[condition]) for condition, full in planned]
    for _, full, small in pairs:
        _check_nested(full, small)
    pairs = [pair for pair in pairs if len(pair[1].rule.free) > len(pair[2].rule.free)]
    if not pairs:
        raise UrnboxError(
            f"The null must have fewer parameters than {planned[0][1].name}. Name a special case of it, "
            "or fix a parameter, as in 'alpha=0'."
        )
    return pairs


def _label(model: Model) -> str:
    held = ", ".join(f"{name}={value:g}" for name, value in model.fixed.items())
    return f"{model.name} ({held})" if held else model.name


def _tabulate(full: Estimates, null: Estimates, simulated: np.ndarray) -> pd.DataFrame:
    """Each row has the two log-likelihoods, the degrees of freedom, then the simulated statistics."""
    df = np.full(len(full.units), len(full.search.axes) - len(null.search.axes))
    rows = np.column_stack([full.maxima.loglik, null.maxima.loglik, df, simulated])
    participants = [unit.participant for unit in full.units]
    if participants != [""]:
        participants, rows = ["", *participants], np.vstack([rows.sum(axis=0), rows])
    statistic, simulated = 2 * np.maximum(rows[:, 0] - rows[:, 1], 0), rows[:, 3:]
    as_large = (simulated >= statistic[:, None] - _TIE).sum(axis=1)
    return pd.DataFrame(
        {
            "participant": participants,
            "loglik": rows[:, 0],
            "null_loglik": rows[:, 1],
            "statistic": statistic,
            "df": rows[:, 2].astype(int),
            "p_value": (1 + as_large) / (1 + simulated.shape[1]) if simulated.size else np.nan,
            "p_chi2": chdtrc(rows[:, 2], statistic),
        }
    )


@tracks_inputs
@takes(ModelOptions, ReadOptions, like=mle, hiding=BAYESIAN_ONLY)
def likelihood_ratio(
    data: Source,
    model: ModelName,
    null: ModelName | Mapping[str, float] | Iterable[str],
    *,
    bootstrap: int = 1000,
    seed: int = 0,
    out: Folder | None = None,
    progress: bool | None = None,
    **options: Any,
) -> LikelihoodRatio:
    """Test a special case of a model against the model, for each participant and for all together.

    The statistic is 2·(loglik − null_loglik). Its distribution comes from replaying the trials from the
    null's fit, and p = (1 + the replicates at least as large) / (1 + all replicates).

    Parameters
    ----------
    data
        A path, DataFrame or ``Study``.
    null
        A nested model, such as ``"bayes"`` in ``"weighting"``; or values at which to hold the model's
        parameters, as ``"alpha=0"`` or ``{"alpha": 0}``.
    bootstrap
        The number of replicates. With 0, only the χ² approximation is given.
    out
        A folder for ``likelihood_ratio.csv``.

    Examples
    --------
    >>> urnbox.likelihood_ratio(urnbox.example("urn"), "weighting", "bayes", bootstrap=200)
    """
    check_replicates(bootstrap)
    model_options = take(ModelOptions, options)
    study = read(data, **options)
    pairs = _pairs(study, model, null, model_options)
    if out is not None:
        check_folder(out, [_FILE])
    tables, fits, notes = [], [], []
    for condition, full, small in pairs:
        with progress_bar(f"{condition}: testing {_label(small)}", progress) as tick:
            wide, narrow = (maximise(one, None, seed, tick) for one in (full, small))
            simulated = np.empty((len(wide.units), 0))
            if bootstrap:
                simulated = null_statistics(wide, narrow, bootstrap, seed, condition, tick)
        if worse := (wide.maxima.loglik < narrow.maxima.loglik - 1e-3).sum():
            notes.append(
                f"In {condition}, the null fits better in {worse} of the fits, whose statistic counts as 0. "
                f"Either it is no special case of {full.name}, or the search missed that model's maximum."
            )
        table = _tabulate(wide, narrow, simulated)
        table = table.assign(condition=condition, model=_label(full), null=_label(small))
        tables.append(table[list(dict.fromkeys(["condition", "participant", "model", "null", *table]))])
        fits += [(condition, full, wide), (condition, small, narrow)]
    notes.append("p_chi2 assumes many trials, and a null that is inside the model's range; p_value does not.")
    notes = common_notes(study, fits, bool(bootstrap)) + notes
    return LikelihoodRatio(pd.concat(tables, ignore_index=True), tuple(notes)).saved(out)
