"""The result of ``mle``, as figures and reports read it. Its subclass ``LikelihoodFit`` writes the report."""

from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from urnbox.models.errors import UrnboxError
from urnbox.models.model import Model
from urnbox.results.display import Result


@dataclass(frozen=True, eq=False, repr=False)
class LikelihoodTables(Result):
    """Maximum-likelihood estimates.

    Attributes
    ----------
    table
        One row for each condition, participant (empty if pooled), model and parameter. ``lower`` and
        ``upper`` are profile-likelihood limits, and ``boot_lower`` and ``boot_upper`` bootstrap percentiles.
        ``estimate`` may be infinite, and is empty where ``range_lower`` to ``range_upper`` fit equally well.
    replicates
        The estimates of each bootstrap replicate.
    notes
        What a reader must know beside the numbers.
    level
        The confidence level of the intervals.
    models, flow
        What was fitted to each condition, and the study's ``flow``, for the report's methods.
    """

    table: pd.DataFrame
    replicates: pd.DataFrame
    notes: tuple[str, ...]
    level: float
    models: tuple[Model, ...] = ()
    flow: pd.DataFrame = field(default_factory=pd.DataFrame)

    @property
    def headline(self) -> str:
        return f"Maximum likelihood: {', '.join(self.table['model'].unique())}"

    def tables(self) -> dict[str, pd.DataFrame]:
        return {"mle.csv": self.table} | ({"replicates.csv": self.replicates} if len(self.replicates) else {})

    def shown(self) -> dict[str, pd.DataFrame]:
        hidden = [
            "aic",
            "bic",
            "global_maximum",
            "n_trials",
            *(["model"] if self.table["model"].nunique() == 1 else []),
        ]
        table = self.table.drop(columns=hidden).dropna(axis=1, how="all")
        return {f"Estimates, with {100 * self.level:g}% intervals": table}

    def remarks(self) -> list[str]:
        return list(self.notes)


def _keyed(table: Any, needed: list[str], what: str) -> pd.DataFrame:
    if not isinstance(table, pd.DataFrame) or set(needed) - set(table):
        raise UrnboxError(f"Give {what}, or its table with the columns {', '.join(needed)}.")
    who = table["participant"]
    # A CSV file read by pandas has numbers for ids, and NaN for the population.
    text = (who.astype("Int64") if who.dtype.kind == "f" else who).astype("string").fillna("").astype(str)
    rule = table["model"].str.partition(":")[0]
    return table[needed].assign(participant=text, condition=table["condition"].astype(str), rule=rule)


def mle_and_posterior(estimates: Any, posterior: Any) -> pd.DataFrame:
    """Put each participant's maximum-likelihood estimate and intervals beside her posterior's.

    Parameters
    ----------
    estimates
        The result of ``mle``, or its table.
    posterior
        The result of ``fit`` or ``analyze``, or its summary table.

    Returns
    -------
    pandas.DataFrame
        One row for each condition, participant, parameter and posterior of the same rule: the columns of
        ``mle.csv`` that describe the estimate, then ``posterior_model`` and the posterior's ``mean``,
        ``median``, ``sd``, ``lower`` and ``upper``, each with ``posterior_`` in front.
    """
    keys, moments = ["condition", "participant", "parameter"], ["mean", "median", "sd", "lower", "upper"]
    limits = [f"{kind}{end}" for kind in ("", "boot_", "range_") for end in ("lower", "upper")]
    columns = ["condition", "participant", "model", "parameter", "estimate", "status", *limits]
    left = _keyed(
        estimates.table if isinstance(estimates, LikelihoodTables) else estimates,
        columns,
        "the result of mle",
    )
    right = _keyed(getattr(posterior, "summary", posterior), [*keys, "model", *moments], "the result of fit")
    right = right.rename(columns={name: f"posterior_{name}" for name in ("model", *moments)})
    joined = left.merge(right, on=[*keys, "rule"]).drop(columns="rule")
    if joined.empty:
        raise UrnboxError(
            f"The estimates ({', '.join(left['model'].unique())}) and the posterior "
            f"({', '.join(right['posterior_model'].unique())}) share no participant's parameter. Fit the "
            "same rule to the same conditions, both pooled or neither."
        )
    return joined
