"""All that is computed through PyTensor from the draws of a user's graph. Importing this imports PyMC."""

import contextlib
from typing import Any

import numpy as np
import pandas as pd
import pymc as pm
import xarray as xr
from pytensor.graph import ancestors

from urnbox.inference.graph_terms import GraphTerms, Values, each_point, quietly
from urnbox.inference.mcmc.nuts import Nuts
from urnbox.inference.parallel import Tick
from urnbox.inference.posterior.playing import Players
from urnbox.inference.posterior.quantities import flat
from urnbox.inference.scoring.graph_lopo import GraphLopo
from urnbox.inference.scoring.psis import break_ties
from urnbox.inference.scoring.trial_scores import stored_trial_scores
from urnbox.models.graph_outcome import Inputs
from urnbox.models.graph_prediction import parameters_on
from urnbox.models.likelihood import Likelihood
from urnbox.models.new_trials import rule_on


class GraphPosterior:
    """A graph as it was fitted to a ``table`` of trials, with the ``values`` that NUTS moves, by chain."""

    def __init__(
        self, nuts: Nuts, outcome: str, table: pd.DataFrame, participant: np.ndarray, values: Values
    ) -> None:
        self.nuts, self.outcome, self.table, self.values = nuts, outcome, table, values
        self.terms = GraphTerms(nuts.graph, outcome, participant)
        self.rules: list[Likelihood] = [own.likelihood for own in self.terms.observed.components]

    @property
    def pooling(self) -> str:
        own = len(self.terms.people)
        return "pooled" if not own else "unpooled" if own == len(self.values) else "hierarchical"

    def score_and_replay(self, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Give by draw each trial's log-likelihood and a replay, and each rule's mean share in each trial."""
        scores, replays, total = [], [], np.zeros(())
        for terms in map(self.terms, each_point(self.values)):
            scores.append(terms.given_the_rest)
            given, parts = Inputs.split(terms.inputs)
            if self.terms.observed.by_participant:  # She keeps to the rule that her trials point to.
                given = given._replace(weights=terms.membership)
            replays.append(self.terms.observed.random(*given, *parts, rng=rng).astype(np.int16))
            total = total + terms.membership
        log_likelihood = np.array(scores)
        break_ties(log_likelihood.T)
        return log_likelihood, np.array(replays), total / len(scores)

    def scores(self, log_likelihood: np.ndarray, seed: int, tick: Tick) -> dict[str, np.ndarray]:
        scores = stored_trial_scores(flat(log_likelihood))
        if self.pooling != "unpooled" and np.ptp(self.terms.participant):
            scores |= GraphLopo(self.terms, self.nuts, self.values).scores(seed, tick)
        return scores

    def players(self, posterior: xr.Dataset, new: pd.DataFrame | None) -> Players:
        """Give the rules on new trials, or on the fitted ones, where the shares allow for what she did."""
        observed, table = self.terms.observed, self.table if new is None else new
        rows, values = np.arange(len(table)), {name: flat(draws) for name, draws in self.values.items()}
        if new is not None:
            parameters = parameters_on(self.nuts.unfrozen, self.outcome, self.table, new)
            free = [flat(posterior[rv.name].to_numpy()) for rv in self.nuts.graph.free_RVs]
            hers = self.table.reset_index().groupby("participant")["index"].first()[new["participant"]]

        def at(draw: int) -> tuple[list[np.ndarray], np.ndarray]:
            terms = self.terms({name: draws[draw] for name, draws in values.items()})
            if new is None:
                return observed.thetas(Inputs.split(terms.inputs)[0].theta), terms.membership
            theta, weights = parameters(*(draws[draw] for draws in free))
            return observed.thetas(theta), terms.membership[hers] if observed.by_participant else weights

        chooser = pd.factorize(table["participant"])[0] if observed.by_participant else rows
        return Players([rule_on(rule, table) for rule in self.rules], rows, chooser, at)

    def _chosen_priors(self) -> list[str]:
        """Name the variables whose priors the user chose. A population that is learnt is no such prior."""
        graph = self.nuts.graph
        people = () if self.pooling == "unpooled" else self.terms.people
        return [
            rv.name
            for rv in graph.free_RVs
            if graph.rvs_to_values[rv].name not in people
            and set(graph.free_RVs).isdisjoint(ancestors(rv.owner.inputs))
        ]

    def prior_groups(self, posterior: xr.Dataset, draws: int, rng: np.random.Generator) -> dict[str, Any]:
        """Give ``log_prior``, and the prior's draws if it has them. PyMC's would ignore a Potential."""
        graph, tree = self.nuts.graph, xr.DataTree.from_dict({"posterior": posterior})
        with quietly():
            pm.stats.compute_log_prior(tree, var_names=self._chosen_priors(), model=graph, progressbar=False)
            groups = {"log_prior": tree["log_prior"]}
            if not graph.potentials:
                with contextlib.suppress(NotImplementedError):  # A flat prior cannot be drawn from.
                    drawn = pm.sample_prior_predictive(draws, model=graph, random_seed=rng)
                    groups |= {name: drawn[name] for name in ("prior", "prior_predictive")}
        return {name: group.to_dataset() for name, group in groups.items()}
