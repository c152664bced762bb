"""A model: a rule and a population, bound to the trials of a task."""

import copy
from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from urnbox.models.errors import UrnboxError
from urnbox.models.likelihood import Likelihood
from urnbox.models.populations.expansion import expand, omissions
from urnbox.models.populations.gaussian import hierarchical
from urnbox.models.populations.population import Independent, Population, PriorChoice, Variables
from urnbox.models.populations.predictors import Averaging, with_baselines
from urnbox.models.populations.regression import Regression, level_labels, varying_within
from urnbox.models.spec import Spec
from urnbox.models.tasks.task import STEP, TRIAL
from urnbox.models.trials import Trials, distinct_rows, up_to_last

if TYPE_CHECKING:
    import pymc as pm


def find_cells(table: pd.DataFrame, keys: list[str], pooling: str) -> tuple[np.ndarray, pd.DataFrame]:
    """Give each trial's cell, and each cell's participant and predictors."""
    cell = table.groupby(keys, sort=False).ngroup().to_numpy(np.int64) * (pooling != "pooled")
    return cell, table[keys].iloc[np.unique(cell, return_index=True)[1]].reset_index(drop=True)


class Model(Likelihood):
    """A model of one table of trials. A table without responses can be simulated from, but not fitted.

    Fixed values, priors and baselines that name nothing in this model are passed over, so that one request
    can serve several models; ``fixed``, ``prior_names``, ``baselines`` and ``formulas`` show what applied.

    Attributes
    ----------
    participants, participant
        The ids in order of first appearance, and each trial's position among them.
    cells, cell
        The participant and predictors of each cell, and each trial's cell. A pooled model has one cell.
    priors
        The priors in force, as text.
    """

    def __init__(self, spec: Spec, task: str, table: pd.DataFrame) -> None:
        super().__init__(spec, task, table)
        self.pooling = spec.pooling if self.rule.free else "pooled"
        self.participant, ids = pd.factorize(self.table["participant"])
        self.participants: list[str] = ids.tolist()
        stated = spec.formulas if self.pooling == "hierarchical" else ()
        formulas = self.formulas = expand(stated, self.rule.free, self.table, spec.baselines)
        priors = PriorChoice(spec.priors, spec.default_priors)
        keys = list(dict.fromkeys(["participant", *(c for f in formulas.values() for c in f.columns)]))
        self.cell, self.cells = find_cells(self.table, keys, self.pooling)
        self.baselines = {name: level for name, level in spec.baselines.items() if name in keys[1:]}
        self.cells = with_baselines(self.cells, self.baselines)
        trials = np.bincount(self.cell) if spec.means_over_trials else None
        self.population: Population
        if formulas:
            averaging = Averaging(self.cells["participant"].to_numpy(), trials)
            self.population = Regression(self.rule.free, formulas, self.cells, priors, averaging, spec.robust)
        elif self.pooling == "hierarchical":
            self.population = hierarchical(self.rule.free, len(self.cells), priors, spec.robust)
        else:
            self.population = Independent(self.rule.free, len(self.cells), False, priors)
        self.priors, self.prior_names = priors.chosen, priors.names

    def __repr__(self) -> str:
        return f"<Model {self.name}: {len(self.participants)} participants, {len(self.table)} trials>"

    @property
    def name(self) -> str:
        """``name[+lapse][:pooling]``."""
        return f"{self.rule.name}:{self.pooling}" if self.rule.free else self.rule.name

    @property
    def notes(self) -> list[str]:
        """What users should be told with this model's results."""
        notes = [*self.rule.notes, *omissions(self.formulas)]
        if self.formulas and any(p.family for p in self.rule.free):
            unconstrained = " and ".join(p.link_name for p in self.rule.free)
            notes.append(
                f"With formulas, the population of {self.rule.name} is Gaussian on {unconstrained}. "
                f"That is another model than {self.name} without formulas."
            )
        return notes

    @cached_property
    def trials(self) -> Trials:
        return Trials(np.arange(self.cell.size), self.cell, self.stimuli, self.task.outcome())

    def distinct(
        self, rows: Any = slice(None), by_participant: bool = False
    ) -> tuple[np.ndarray, np.ndarray]:
        """Find the trials that must have one likelihood. Give one of each kind, and each one's kind."""
        row, cell, stimuli, outcome = self.trials.select(rows)
        observed = self.response.observations(outcome, stimuli.first, stimuli.path.shape[1])
        walked = up_to_last(np.logical_or.reduce([observed[name] for name in self.response.counts]))
        cell = self.participant[row] if by_participant and self.pooling == "pooled" else cell
        keys = [cell, self.task.setting[row], self.response.encode(outcome, stimuli.first), stimuli.first]
        own = [s.name for s in self.equations.symbols(TRIAL) if s.name not in self.task.design]
        keys += [pd.factorize(self.task.column(name)[row])[0] for name in own]
        for name in [s.name for s in self.equations.symbols(STEP) if s.name in self.task.columns_by_step]:
            keys.append(pd.factorize((self.task.step_input(name, stimuli, row) * walked).ravel())[0])
        keys += [observed[name].sum(axis=1) for name in self.response.counts]
        keys.append(np.where(walked, stimuli.path, -1))
        return distinct_rows(np.concatenate([key.reshape(row.size, -1) for key in keys], axis=1, dtype=">i4"))

    def without(self, participant: int) -> Model:
        """Give the same model, blind to one participant's trials. It is for sampling only."""
        blind = copy.copy(self)
        blind.trials = self.trials.select(self.participant != participant)
        return blind

    @cached_property
    def graph(self) -> pm.Model:
        """The model as a PyMC graph, for ``pm.sample``, prediction and ``pm.model_to_graphviz``."""
        from urnbox.models.graph import build_graph

        return build_graph(self, self.population, self.cell, self.cell_dims, self.coords)

    def refuse_edits(self, remedy: str) -> None:
        """Guard a function that works from the rule and population, and would miss an edit of ``graph``."""
        if "graph" in vars(self):
            from urnbox.models.graph_edits import is_as_built

            if not is_as_built(self.graph):
                raise UrnboxError(
                    f"The graph of {self.name} was edited, and this would not show it. {remedy}"
                )

    @cached_property
    def cell_labels(self) -> list[str]:
        """What tells one participant's cells apart; empty text if each has one."""
        return level_labels(self.cells, varying_within(self.cells, list(self.cells)[1:]))

    @property
    def cell_dims(self) -> tuple[str, ...]:
        return () if self.pooling == "pooled" else ("cell",) if any(self.cell_labels) else ("participant",)

    @property
    def coords(self) -> dict[str, Any]:
        cells = [
            f"{who}: {label}" for who, label in zip(self.cells["participant"], self.cell_labels, strict=True)
        ]
        return {"participant": self.participants, "cell": cells} | self.population.coords

    def variables(self, hyperparameters: np.ndarray, random_effects: np.ndarray) -> Variables:
        """Name link-scale draws of the unknowns as the graph does. The draw is on their first axis."""
        variables = self.population.variables(hyperparameters)
        unconstrained = random_effects
        if self.population.is_joint:
            variables["participant_effects"] = (("participant", "effect"), random_effects.swapaxes(1, 2))
            unconstrained = self.population.unconstrained(random_effects)
        for k, p in enumerate(self.rule.free):
            values = unconstrained[:, k] if self.cell_dims else unconstrained[:, k, 0]
            variables[p.name] = (self.cell_dims, p.link.constrain(values))
            variables[p.link_name] = (self.cell_dims, values)
        return variables

    def unknowns(self, draws: Mapping[Any, Any], size: int) -> tuple[np.ndarray, np.ndarray]:
        """Undo ``variables``, for ``size`` draws on any leading axes."""
        population = self.population
        links = {s.variable: s.link for s in population.hyperparameters}
        columns = [
            link.unconstrain(np.reshape(np.asarray(draws[name]), (size, -1))) for name, link in links.items()
        ]
        hyperparameters = np.concatenate([np.empty((size, 0)), *columns], axis=1)
        if population.is_joint:
            random_effects = (
                np.asarray(draws["participant_effects"])
                .reshape(size, population.n_participants, -1)
                .swapaxes(1, 2)
            )
            return hyperparameters, np.ascontiguousarray(random_effects)
        random_effects = np.empty((size, len(population.effects), population.n_participants))
        for k, p in enumerate(self.rule.free):
            random_effects[:, k] = np.asarray(draws[p.link_name]).reshape(size, -1)
        return hyperparameters, random_effects

    def unknowns_by_chain(self, posterior: Any) -> tuple[np.ndarray, np.ndarray]:
        """The same for ArviZ's group ``posterior``, keeping its chains apart."""
        shape = posterior.sizes["chain"], posterior.sizes["draw"]
        hyperparameters, effects = self.unknowns(posterior, shape[0] * shape[1])
        return hyperparameters.reshape(*shape, -1), effects.reshape(*shape, *effects.shape[1:])

    def draw_prior(self, rng: np.random.Generator, size: int) -> tuple[np.ndarray, np.ndarray]:
        """Draw the unknowns from the prior, as draw × hyperparameter and draw × effect × participant."""
        hyperparameters = self.population.draw_hyperparameters(rng, size)
        return hyperparameters, self.population.draw(
            hyperparameters, np.arange(self.population.n_participants), rng
        )

    def theta(self, random_effects: np.ndarray) -> np.ndarray:
        """Give the parameters as likelihoods take them, cell × parameter, from one effect × participant."""
        return self.rule.theta(self.population.unconstrained(random_effects[None])[0])
