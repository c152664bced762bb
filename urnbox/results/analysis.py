"""The results of ``fit`` and ``analyze``: several fits of one study, and all that follows from them.

Figures and reports read this class. Users get its subclass in ``urnbox.api``, which also writes the report.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from urnbox.measuring import participant_measures
from urnbox.models.errors import UrnboxError
from urnbox.models.tasks.task import TaskOptions
from urnbox.options import pairs
from urnbox.output import safe_name
from urnbox.results.at_bounds import in_words
from urnbox.results.comparison import Comparison
from urnbox.results.display import Result
from urnbox.results.fit import Fit
from urnbox.results.predictive_checks import PredictiveCheck, predictive_check
from urnbox.results.storage import write_index
from urnbox.words import LEFT_OUT, task_title


def _stack(tables: Sequence[pd.DataFrame]) -> pd.DataFrame:
    return pd.concat(
        [table for table in tables if len(table)] or tables or [pd.DataFrame()], ignore_index=True
    )


class Analysis(Result):
    """Fits by condition and model: ``analysis["limited", "softmax:hierarchical"]``.

    Either half of the key may be left out if the other settles it, and ``analysis.fit`` is the only fit.

    Attributes
    ----------
    fits
        Every ``Fit``.
    comparison
        Their ``Comparison``; its ``table`` is ``comparison.csv``.
    by
        A covariate that splits people into groups, for model frequencies and predictive checks.
    """

    def __init__(
        self, fits: Sequence[Fit], by: str | None = None, contrast: Sequence[str] = (), rope: Any = None
    ) -> None:
        self.fits, self.by, self._contrast, self._rope = list(fits), by, contrast, rope
        self.comparison = Comparison(self.fits, by)

    def __iter__(self) -> Iterator[Fit]:
        return iter(self.fits)

    def __len__(self) -> int:
        return len(self.fits)

    def __getitem__(self, key: str | tuple[str, ...]) -> Fit:
        wanted = {key} if isinstance(key, str) else set(key)
        found = [fit for fit in self.fits if wanted <= {fit.condition, fit.name}]
        if len(found) != 1:
            keys = ", ".join(f"[{fit.condition!r}, {fit.name!r}]" for fit in found or self.fits)
            raise UrnboxError(f"{len(found)} fits match {key!r}. Pick one of {keys}.")
        return found[0]

    @property
    def fit(self) -> Fit:
        """The only fit, where there is one condition and one model."""
        return self[()]

    @property
    def has_rivals(self) -> bool:
        """Whether any condition has several models to compare."""
        return any(len(fits) > 1 for fits in self.comparison.fits.values())

    @property
    def converged(self) -> bool:
        return all(fit.converged for fit in self.fits)

    @property
    def sampled(self) -> list[Fit]:
        """The fits that have parameters. The others have nothing that could converge or fail to."""
        return [fit for fit in self.fits if len(fit.stored_summary)]

    @property
    def summary(self) -> pd.DataFrame:
        """Every fit's ``summary``."""
        return _stack([fit.summary for fit in self.fits])

    @property
    def _with_formulas(self) -> list[Fit]:
        return [fit for fit in self.fits if fit.record.formulas and fit.has_model]

    @property
    def effects(self) -> pd.DataFrame:
        """Every fit's ``effects``."""
        return _stack([fit.effects for fit in self._with_formulas])

    @cached_property
    def contrasts(self) -> pd.DataFrame:
        """Every fit's ``contrasts``."""
        return _stack([fit.contrasts(*self._contrast, rope=self._rope) for fit in self._with_formulas])

    @property
    def reliability(self) -> pd.DataFrame:
        """Every fit's ``reliability``."""
        return _stack([fit.reliability for fit in self._with_formulas])

    @cached_property
    def measures(self) -> pd.DataFrame:
        """Each participant's model-free measures."""
        fits = [next(iter(group.values())) for group in self.comparison.fits.values()]
        tables = [
            participant_measures(f.record.task, f.table, TaskOptions(**f.record.task_options)) for f in fits
        ]
        return _stack(tables).drop_duplicates()

    @cached_property
    def checks(self) -> PredictiveCheck:
        """Every fit's posterior predictive check."""
        record = self.fits[0].record
        return predictive_check(self.fits, by=self.by, level=record.level, seed=record.seed)

    @property
    def headline(self) -> str:
        people = pd.concat([fit.table["participant"] for fit in self.fits]).nunique()
        failed = sum(not fit.converged for fit in self.fits)
        verdict = f"{failed} of {len(self)} fits DID NOT CONVERGE" if failed else "every fit converged"
        verdict = verdict if self.sampled else "no model has parameters, so nothing was sampled"
        return f"{task_title(self.fits[0].record.task)}, {people:,} participants: {verdict}."

    def tables(self) -> dict[str, pd.DataFrame]:
        tables = {"summary.csv": self.summary, "measures.csv": self.measures} | self.comparison.tables()
        optional = {
            "effects.csv": self.effects,
            "contrasts.csv": self.contrasts,
            "reliability.csv": self.reliability,
        } | self.checks.tables()
        return tables | {name: table for name, table in optional.items() if len(table)}

    def write_more(self, folder: Path) -> None:
        files = {
            fit: f"{safe_name(condition)}.{safe_name(name)}.nc"
            for condition, fits in self.comparison.fits.items()
            for name, fit in fits.items()
        }
        for fit, name in files.items():
            fit.save(folder / "fits" / name)
        rope = pairs(self._rope, "--rope", "alpha=0.5")
        settings = {"by": self.by, "contrast": list(self._contrast), "rope": rope}
        write_index(folder, [files[fit] for fit in self.fits if fit in files], settings)

    def shown(self) -> dict[str, pd.DataFrame]:
        level = f"{self.fits[0].record.level:.0%}"
        columns = ["condition", "model", "parameter", "median", "lower", "upper", "r_hat", "ess_bulk"]
        hidden = ["converged"] if self.converged else []
        overview = _stack([fit.overview() for fit in self.fits])[[*columns, "converged", "at_bound"]]
        shown = {f"Parameters: medians and {level} intervals": overview, "Contrasts": self.contrasts}
        shown["Reliability"] = self.reliability
        shown = {title: in_words(table).drop(columns=hidden) for title, table in shown.items() if len(table)}
        return (self.comparison.shown() if self.has_rivals else {}) | shown

    def remarks(self) -> list[str]:
        """Give each warning and note once, with the fits that it is about unless it is about all."""
        about: dict[str, list[str]] = {}
        for fit in self.fits:
            for remark in fit.remarks():
                about.setdefault(remark, []).append(f"{fit.condition}, {fit.name}")
        remarks = [
            remark
            if len(fits) == len(self) or remark.startswith(LEFT_OUT)
            else f"[{'; '.join(fits)}] {remark}"
            for remark, fits in about.items()
        ]
        return remarks + (self.comparison.remarks() if self.has_rivals else []) + list(self._misses())

    def _misses(self) -> Iterator[str]:
        for condition, fits in self.comparison.fits.items():
            name = self.comparison.ranked(condition)[0].name
            if missed := self.checks.misses(condition, name):
                leading = ", the leading model," * (len(fits) > 1)
                yield f"Predictive check: in condition {condition}, {name}{leading} {missed}."
