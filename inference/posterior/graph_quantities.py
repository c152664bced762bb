"""The quantities that the fit of any graph reports: its variables, element by element."""

import itertools
from collections.abc import Iterator

import numpy as np
import pandas as pd
import xarray as xr

from urnbox.inference.mcmc.diagnostics import Diagnostics, diagnose
from urnbox.inference.posterior.quantities import describe, flat
from urnbox.models.likelihood import Likelihood
from urnbox.models.model import Model


class GraphQuantities:
    """Reports the ``free`` variables, and the deterministic ones that are not by trial.

    If the graph is an edited one of a ``Model``, that model's derived quantities are reported too, and its
    link-scale copies are not.
    """

    def __init__(self, free: list[str], source: Likelihood) -> None:
        self.free, self.model = free, source if isinstance(source, Model) else None

    def completed(self, draws: xr.Dataset) -> xr.Dataset:
        """Give participants' ids as text, and add the derived quantities whose sources are still sampled."""
        if "participant" in draws.coords:
            draws = draws.assign_coords(participant=[str(who) for who in draws["participant"].to_numpy()])
        names = {h.variable for h in self.model.population.hyperparameters} if self.model else set()
        if self.model is None or not names <= set(self.free):
            return draws
        derived = self.model.population.derived({name: draws[name].to_numpy() for name in names})
        arrays = {
            name: (("chain", "draw", *dims), v) for name, (dims, v) in derived.items() if name not in draws
        }
        coords = {dim: self.model.coords[dim] for dims, _ in derived.values() for dim in dims}
        return draws.assign(arrays).assign_coords(coords)

    def _reported(self, draws: xr.Dataset) -> Iterator[xr.DataArray]:
        copies = {"participant_effects"} if self.model else set()
        for p in self.model.rule.free if self.model else ():
            # Where a parameter itself was set with pm.do, its link-scale variable is no copy of it.
            if p.link_name != p.name and p.name in draws and draws[p.name].std(("chain", "draw")).any():
                copies.add(p.link_name)
        for name, values in draws.data_vars.items():
            varies = bool((values != values[0, 0]).any())
            if name not in copies and (name in self.free or (varies and "trial" not in values.dims)):
                yield values

    def diagnose(self, draws: xr.Dataset) -> Diagnostics:
        """A constant element, as on a correlation matrix's diagonal, counts as converged."""
        parts = []
        for values in self._reported(self.completed(draws)):
            by_chain = values.to_numpy().astype(float).reshape(*values.shape[:2], -1)
            found, constant = np.array(diagnose(by_chain)), np.ptp(by_chain, axis=(0, 1)) == 0
            if not constant.all():
                found[0, constant] = 1
            parts.append(found)
        return Diagnostics(*np.concatenate(parts, axis=1))

    def _labels(self, values: xr.DataArray) -> Iterator[tuple[str, str]]:
        """Give each element's name and participant."""
        dims = values.dims[2:]
        for place in itertools.product(*(range(values.sizes[dim]) for dim in dims)):
            labels = {dim: str(values[dim].to_numpy()[k]) for dim, k in zip(dims, place, strict=True)}
            if self.model and dims == ("cell",):
                labels = {"participant": self.model.cells["participant"][place[0]]}
                labels["cell"] = self.model.cell_labels[place[0]]
            who = labels.pop("participant", "")
            yield f"{values.name}[{', '.join(labels.values())}]" if labels else str(values.name), who

    def summarise(self, draws: xr.Dataset, diagnostics: Diagnostics, level: float) -> pd.DataFrame:
        """Give the columns of every fit's summary. Those about bounds and the prior stay empty."""
        parts = [
            pd.DataFrame(self._labels(values), columns=["parameter", "participant"]).assign(
                **describe(flat(values.to_numpy()).reshape(-1, values[0, 0].size), level),
                variable=values.name,
            )
            for values in self._reported(self.completed(draws))
        ]
        unknown = {"moved_from_prior": np.nan, "hardly_moved": False, "bound_of": "", "bound": np.nan}
        return pd.concat(parts, ignore_index=True).assign(**diagnostics._asdict(), **unknown)
