"""The fit of a PyMC model that the user wrote or edited."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, NoReturn

import numpy as np
import pandas as pd
import xarray as xr

from urnbox.inference.parallel import Tick, stream
from urnbox.inference.posterior.predictive import Replayed
from urnbox.inference.posterior.quantities import flat
from urnbox.models.errors import UrnboxError
from urnbox.models.tasks import make_task
from urnbox.models.tasks.task import TaskOptions
from urnbox.options import whole_number
from urnbox.results.arviz_groups import PRIOR_DRAWS, constant_group
from urnbox.results.display import progress_bar
from urnbox.results.fit import Fit


class GraphFit(Fit):
    """Its ``tree`` also holds each draw's log-likelihoods and replay, so a saved one needs no code.

    Attributes
    ----------
    graph
        The model as it was fitted, with its data frozen. A loaded fit has None.
    compute_scores
        Computes ``scores``, unless they were loaded.
    """

    graph: Any = None
    compute_scores: Callable[[Tick], dict[str, np.ndarray]]

    @cached_property
    def model(self) -> NoReturn:
        raise UrnboxError(
            f"{self.name} is a PyMC model of its own, and this needs a model with urnbox's populations. Work "
            "from the draws in fit.tree, with PyMC and ArviZ."
        )

    def scores(self, progress: bool | None = None) -> dict[str, np.ndarray]:
        if self._scores is None:
            with progress_bar(f"{self.condition}: scoring {self.name}", progress) as tick:
                self._scores = self.compute_scores(tick)
        return self._scores

    def why_no(self, criterion: str) -> str:
        return (
            "AIC and BIC are not given for graphs"
            if criterion in ("aic", "bic")
            else super().why_no(criterion)
        )

    @property
    def _remedy(self) -> str:
        if self.record.divergences:
            return "Write the people's variables non-centred, tighten the priors, or raise target_accept."
        return "Raise max_iterations, or simplify the model."

    def with_log_likelihood(self) -> xr.DataTree:
        return self.tree.copy()

    @cached_property
    def idata(self) -> xr.DataTree:
        """``tree`` with the trials' columns and, while the graph is at hand, the groups about its prior."""
        tree = self.tree.copy()
        tree["constant_data"] = constant_group(self.table)
        if self.graph is not None:
            from urnbox.inference.graph_priors import prior_groups

            seed = stream(self.record.seed, "idata")
            for name, group in prior_groups(self.graph, self.tree["posterior"], PRIOR_DRAWS, seed).items():
                tree[name] = group
        return tree

    @cached_property
    def replayed(self) -> Replayed:
        return Replayed(
            self.name, make_task(self.record.task, self.table, TaskOptions(**self.record.task_options))
        )

    def replays(self, draws: int, rng: np.random.Generator, prior: bool = False) -> np.ndarray:
        """Pick encoded outcomes, as draw × trial."""
        tree, group = (self.idata, "prior_predictive") if prior else (self.tree, "posterior_predictive")
        if group not in tree:
            raise UrnboxError(
                f"The prior of {self.name} cannot be drawn from: the fit was loaded without its graph, or "
                "that has a Potential or a flat prior. Check the posterior instead."
            )
        codes = flat(tree[group]["outcome"].to_numpy()).astype(np.int64)
        return codes[rng.choice(len(codes), draws, replace=len(codes) < draws)]

    def predict(self, draws: int = 100, *, trials: Any = None, seed: int = 0, **options: Any) -> pd.DataFrame:
        """Replay the fitted trials under posterior draws. The column ``draw`` numbers the replays."""
        if trials is not None or options:
            raise UrnboxError(
                f"To predict new trials under {self.name}, write the same model for them, and pass fit.tree "
                "to pm.sample_posterior_predictive."
            )
        stimuli, outcomes = self.replayed.decode(
            self.replays(whole_number(draws, "draws"), stream(seed, "predict"))
        )
        studies = [self.replayed.task.record(stimuli, one).assign(draw=k) for k, one in enumerate(outcomes)]
        return pd.concat(studies, ignore_index=True)
