"""Maximum-likelihood fits, with profile and bootstrap intervals."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd

from urnbox.arguments.inputs import tracks_inputs
from urnbox.arguments.options import BAYESIAN_ONLY, Folder, ModelOptions, check_level, take
from urnbox.arguments.signatures import takes
from urnbox.fitting.planning import ModelName
from urnbox.frequentist.common import check_replicates, common_notes, plan_fits
from urnbox.inference.mle import bootstrap as resampling
from urnbox.inference.mle.estimates import STATUSES, Estimates, Values, maximise, stack, values_of
from urnbox.models.errors import UrnboxError
from urnbox.models.model import Model
from urnbox.output.folders import check_folder
from urnbox.output.progress import progress_bar
from urnbox.reading import read
from urnbox.reading.options import ReadOptions
from urnbox.reading.sources import Source
from urnbox.results.likelihood_tables import LikelihoodTables
from urnbox.results.parts import with_parts

COLUMNS = [
    *("condition", "participant", "model", "parameter", "estimate", "status", "loglik", "aic", "bic"),
    *("lower", "upper", "boot_lower", "boot_upper", "range_lower", "range_upper"),
    *("global_maximum", "n_trials"),
]
REPLICATE_COLUMNS = [*COLUMNS[:4], "replicate", "estimate", "status", "loglik", "range_lower", "range_upper"]


class LikelihoodFit(LikelihoodTables):
    __doc__ = LikelihoodTables.__doc__

    def write_more(self, folder: Path) -> None:
        from urnbox.report.likelihood import mle_report

        (folder / "report.html").write_text(mle_report(self), encoding="utf-8")


def _long(
    condition: str, model: Model, participants: Any, values: Values, **columns: np.ndarray
) -> pd.DataFrame:
    """Lay out arrays by fit, or by fit and parameter, with a row for each fit and parameter."""
    names = [p.name for p in model.rule.free]
    fit, parameter = np.divmod(np.arange(len(participants) * max(len(names), 1)), max(len(names), 1))
    table = {"condition": condition, "participant": participants.take(fit), "model": model.name}
    table |= {name: column[fit] for name, column in columns.items() if column.ndim == 1}
    if not names:
        return pd.DataFrame(table | {"parameter": "", "status": "no_parameters"})
    has_range = np.isnan(values.estimate)
    columns |= {
        name: np.where(has_range, getattr(values, name), np.nan) for name in ("range_lower", "range_upper")
    }
    table |= {name: column.ravel() for name, column in columns.items() if column.ndim == 2}
    text = {"parameter": (names, parameter), "status": (list(STATUSES), values.status.ravel())}
    table |= {name: pd.array(labels, dtype="str").take(codes) for name, (labels, codes) in text.items()}
    return pd.DataFrame(table | {"estimate": values.estimate.ravel()})


def _tabulate(
    condition: str, model: Model, fit: Estimates, replicates: list, level: float
) -> tuple[pd.DataFrame, pd.DataFrame]:
    participants = pd.array([unit.participant for unit in fit.units], dtype="str")
    loglik, n_trials = fit.maxima.loglik, np.array([unit.rows.size for unit in fit.units])
    k, percentiles = len(model.rule.free), np.full((2, *fit.lower.shape), np.nan)
    done, kept = [u for u, maxima in enumerate(replicates) if maxima is not None], pd.DataFrame()
    if done:
        maxima = stack([replicates[u] for u in done])
        values, size = values_of(fit.search, maxima), len(maxima.loglik) // len(done)
        for i, u in enumerate(done):
            own = Values(*(field[i * size : (i + 1) * size] for field in values))
            percentiles[:, u] = resampling.percentile_limits(own, level)
        numbers, who = np.tile(np.arange(1, size + 1), len(done)), participants.take(np.repeat(done, size))
        kept = _long(condition, model, who, values, replicate=numbers, loglik=maxima.loglik)
    table = _long(
        condition,
        model,
        participants,
        fit.values,
        loglik=loglik,
        aic=2 * k - 2 * loglik,
        bic=k * np.log(n_trials) - 2 * loglik,
        lower=fit.lower,
        upper=fit.upper,
        boot_lower=percentiles[0],
        boot_upper=percentiles[1],
        global_maximum=np.full(loglik.size, fit.search.certified or not k),
        n_trials=n_trials,
    )
    table = with_parts(table.reindex(columns=COLUMNS), table["parameter"], model.rule.free)
    return table, kept.reindex(columns=REPLICATE_COLUMNS)


def _interval_notes(table: pd.DataFrame, bootstrap: int, resample: str) -> list[str]:
    notes = [
        f"{status}: {why}."
        for status, why in STATUSES.items()
        if status != "ok" and (table["status"] == status).any()
    ]
    if (table["parameter"] != "").any():
        notes.append("lower and upper are profile-likelihood limits.")
    if bootstrap:
        source = "replayed from the fit" if resample == "parametric" else "resampled from whole trials"
        notes.append(f"boot_lower and boot_upper are percentiles of {bootstrap:,} replicates {source}.")
        missing = table["boot_lower"].isna() & (table["parameter"] != "")
        too_few = (table["n_trials"] < resampling.FEWEST_TRIALS) & (resample == "trials")
        reasons = {
            f"resampling needs {resampling.FEWEST_TRIALS} trials. Use the parametric bootstrap": too_few,
            "most replicates gave one value, which is not certainty. Use the profile limits": ~too_few,
        }
        for reason, rows in reasons.items():
            if withheld := (missing & rows).sum():
                notes.append(f"Bootstrap intervals are withheld for {withheld} of the estimates: {reason}.")
    return notes


@tracks_inputs
@takes(ModelOptions, ReadOptions, hiding=BAYESIAN_ONLY)
def mle(
    data: Source,
    model: ModelName | Iterable[ModelName],
    *,
    bootstrap: int = 0,
    resample: Literal["parametric", "trials"] = "parametric",
    level: float = 0.9,
    seed: int = 0,
    out: Folder | None = None,
    progress: bool | None = None,
    **options: Any,
) -> LikelihoodFit:
    """Fit a model to each condition of a study by maximum likelihood.

    The maximum is certified to be global for ``softmax``, ``weighting`` and ``grether`` without a lapse;
    the column ``global_maximum`` says where. AIC = 2k − 2·loglik, and BIC = k·log(trials) − 2·loglik.

    Parameters
    ----------
    data
        A path, DataFrame or ``Study``.
    model
        ``name[+lapse]`` or a rule, fitted to each participant; ``name[+lapse]:pooled`` for one fit to all.
        Several may be given.
    bootstrap
        The number of replicates for percentile intervals.
    resample
        ``"parametric"`` replays each participant's own trials from her fit (Skogvang 2021). ``"trials"``
        draws whole trials with replacement.
    level
        The confidence level of the intervals.
    seed
        One seed gives one result, on any number of cores.
    out
        A folder for ``mle.csv``, ``replicates.csv`` and ``report.html``.
    progress
        By default, shown in terminals and notebooks.

    Examples
    --------
    >>> urnbox.mle(urnbox.example("box").head(90), "softmax", bootstrap=200).table
    """
    check_level(level)
    check_replicates(bootstrap)
    if resample not in ("parametric", "trials"):
        raise UrnboxError(
            f"There is no way to resample called {resample!r}. Choose 'parametric' or 'trials'."
        )
    model_options = take(ModelOptions, options)
    study = read(data, **options)
    planned = plan_fits(study, model, model_options)
    if out is not None:
        check_folder(out, ["mle.csv", "replicates.csv"] if bootstrap else ["mle.csv"])
    fits, parts, parametric = [], [], resample == "parametric"
    for condition, one in planned:
        with progress_bar(f"{condition}: maximising {one.name}", progress) as tick:
            fit, replicates = maximise(one, level, seed, tick), []
        if bootstrap and one.rule.free:
            with progress_bar(f"{condition}: bootstrapping {one.name}", progress) as tick:
                replicates = resampling.bootstrap(fit, bootstrap, parametric, seed, condition, tick)
        fits.append((condition, one, fit))
        parts.append(_tabulate(condition, one, fit, replicates, level))
    table = pd.concat([table for table, _ in parts], ignore_index=True)
    kept = pd.concat([kept for _, kept in parts if len(kept)] or [parts[0][1]], ignore_index=True)
    notes = common_notes(study, fits, bool(bootstrap) and parametric) + _interval_notes(
        table, bootstrap, resample
    )
    return LikelihoodFit(
        table, kept, tuple(notes), level, tuple(one for _, one in planned), study.flow
    ).saved(out)
