"""Scores as the results that ArviZ compares and plots. Importing this imports ArviZ."""

from dataclasses import dataclass
from typing import ClassVar

import arviz as az
import numpy as np
import pandas as pd
import xarray as xr

from urnbox.inference.scoring.psis import good_k
from urnbox.inference.scoring.scores import BY_TRIAL, CRITERIA, Score, standard_error


@dataclass(kw_only=True, repr=False)
class Elpd(az.ELPDData):
    """ArviZ's result, with a Monte Carlo error where one is estimated. ``se`` is clustered by participant."""

    _kind: ClassVar[str]
    mcse: float = np.nan

    def __str__(self) -> str:
        error = "" if np.isnan(self.mcse) else f", Monte Carlo error {self.mcse:.2f}"
        warning = " (see the warning in urnbox.compare)" if self.warning else ""
        return f"{self.kind}: elpd {self.elpd:.2f}, se {self.se:.2f}, p {self.p:.2f}{error}{warning}"

    __repr__ = __str__


# ArviZ reads the kind off the class, and refuses to compare results of two kinds.
_KINDS = {name: type(f"Elpd_{name}", (Elpd,), {"_kind": name}) for name in CRITERIA}


def as_elpd_data(score: Score, criterion: str, participant: pd.Series, draws: int) -> Elpd:
    trials, people = np.arange(len(participant)), participant.unique().tolist()
    coords = {"trial": trials} if criterion in BY_TRIAL else {"participant": people}
    k = None if score.pareto_k is None else xr.DataArray(score.pareto_k, coords)
    return _KINDS[criterion](
        elpd=score.elpd,
        se=standard_error(score.by_participant),
        p=score.penalty,
        n_samples=draws,
        n_data_points=score.pointwise.size,
        scale="log",
        warning=bool(score.warning),
        good_k=good_k(draws),
        elpd_i=xr.DataArray(score.pointwise, coords),
        pareto_k=k,
        mcse=score.mcse,
    )
