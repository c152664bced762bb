"""A model: a rule and a population, bound to the trials of a task."""

import copy
from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from urnbox.inference.kernels.likelihood import by_trial, compiled, theta_from_unconstrained
from urnbox.models.errors import UrnboxError
from urnbox.models.populations.expansion import expand, omissions
from urnbox.models.populations.population import Independent, Population, PriorChoice, Variables
from urnbox.models.populations.predictors import Averaging, with_baselines
from urnbox.models.populations.regression import Regression, level_labels, varying_within
from urnbox.models.replay import ChoiceProbabilities, play
from urnbox.models.rules.rule_check import check_rule
from urnbox.models.spec import Spec
from urnbox.models.tasks import make_task
from urnbox.models.tasks.task import Outcome, Stimuli
from urnbox.models.trials import Trials

if TYPE_CHECKING:
    import pymc as pm


class Model:
    """A model of one table of trials. A table without responses can be simulated from, but not fitted.

    Fixed values, priors and baselines that name nothing in this model are passed over, so that one request
    can serve several models; ``fixed``, ``prior_names``, ``baselines`` and ``formulas`` show what applied.

    Attributes
    ----------
    rule
        The rule, with the parameters that the user fixed, or that the design cannot inform, held.
    participants, participant
        The ids in order of first appearance, and each trial's position among them.
    cells, cell
        The participant and predictors of each cell, and each trial's cell. A pooled model has one cell.
    priors
        The priors in force, as text.
    """

    def __init__(self, spec: Spec, task: str, table: pd.DataFrame) -> None:
        self.spec, self.task = spec, make_task(task, table, spec.options)
        if spec.rule.task != self.task.kind:
            raise UrnboxError(
                f"{spec.rule.name} is not a model of the {task} task. Try {self.task.default_models[-1]}."
            )
        rule = spec.rule.fixing(spec.fix)
        rule = rule.adapt(rule, self.task) if rule.adapt else rule
        self.fixed = {
            p.name: spec.fix[p.name] for p in (*spec.rule.parameters, *rule.parameters) if p.name in spec.fix
        }
        self.rule = rule.fixing(spec.fix)  # Adapting may have renamed a parameter or changed its range.
        self.pooling = spec.pooling if self.rule.free else "pooled"
        self.participant, ids = pd.factorize(self.table["participant"])
        self.participants: list[str] = ids.tolist()
        stated = spec.formulas if self.pooling == "hierarchical" else ()
        formulas = self.formulas = expand(stated, self.rule.free, self.table, spec.baselines)
        priors = PriorChoice(spec.priors, spec.default_priors)
        keys = list(dict.fromkeys(["participant", *(c for f in formulas.values() for c in f.columns)]))
        self.cell = self.table.groupby(keys, sort=False).ngroup().to_numpy(np.int64) * (
            self.pooling != "pooled"
        )
        self.cells = self.table[keys].iloc[np.unique(self.cell, return_index=True)[1]].reset_index(drop=True)
        self.baselines = {name: level for name, level in spec.baselines.items() if name in keys[1:]}
        self.cells = with_baselines(self.cells, self.baselines)
        trials = np.bincount(self.cell) if spec.means_over_trials else None
        self.population: Population = (
            Regression(
                self.rule.free,
                formulas,
                self.cells,
                priors,
                Averaging(self.cells["participant"].to_numpy(), trials),
            )
            if formulas
            else Independent(self.rule.free, len(self.cells), self.pooling == "hierarchical", priors)
        )
        self.priors, self.prior_names = priors.chosen, priors.names
        if not str(self.rule.logits.__module__).startswith("urnbox."):
            check_rule(self.rule, self.task, self.stimuli.path)

    def __repr__(self) -> str:
        return f"<Model {self.name}: {len(self.participants)} participants, {len(self.table)} trials>"

    @property
    def table(self) -> pd.DataFrame:
        return self.task.table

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
                f"With formulas, the population of {self.rule.name} is Gaussian on {unconstrained}. That is another "
                f"model than {self.name} without formulas."
            )
        return notes

    @cached_property
    def stimuli(self) -> Stimuli:
        """The recorded paths, with one fixed completion of what is not recorded."""
        return self.task.draw_stimuli(np.random.default_rng(0))

    @cached_property
    def trials(self) -> Trials:
        return Trials(self.task.tables, self.task.setting, self.cell, self.stimuli.path, *self.task.outcome())

    def without(self, participant: int) -> "Model":
        """Give the same model, blind to one participant's trials. It is for sampling only."""
        blind = copy.copy(self)
        blind.trials = self.trials.select(self.participant != participant)
        return blind

    @cached_property
    def graph(self) -> "pm.Model":
        """The model as a PyMC graph, for ``pm.sample``, prediction and ``pm.model_to_graphviz``."""
        from urnbox.models.graph import build_graph

        return build_graph(self)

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
        """Name draws of the unknowns, draw × hyperparameter and draw × effect × participant, as the graph does."""
        variables = self.population.named(hyperparameters)
        variables |= self.population.derived({name: values for name, (_, values) in variables.items()})
        unconstrained = random_effects
        if isinstance(self.population, Regression):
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
        if isinstance(population, Regression):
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

    def draw_prior(self, rng: np.random.Generator, size: int) -> tuple[np.ndarray, np.ndarray]:
        """Draw the unknowns from the prior, as draw × hyperparameter and draw × effect × participant."""
        hyperparameters = self.population.draw_hyperparameters(rng, size)
        return hyperparameters, self.population.draw(
            hyperparameters, np.arange(self.population.n_participants), rng
        )

    def log_likelihood(self, random_effects: np.ndarray, rows: Any = slice(None)) -> np.ndarray:
        """Give the log-likelihood of some trials, as draw × trial, from draw × effect × participant."""
        cells, cell = np.unique(self.cell[rows], return_inverse=True)
        counts = self.trials.select(rows, cell).counts
        return by_trial(compiled(self.rule), counts, self.population.unconstrained(random_effects, cells))

    def theta(self, random_effects: np.ndarray) -> np.ndarray:
        """Give the rule's parameters, cell × parameter, from one draw of effect × participant."""
        return theta_from_unconstrained(self.rule, self.population.unconstrained(random_effects[None])[0])

    def choice_probabilities(self, stimuli: Stimuli) -> ChoiceProbabilities:
        """Give the chances of the actions along the dealt paths, as a function of ``theta``."""
        return ChoiceProbabilities(self.rule, self.task.tables, self.task.setting, self.cell, stimuli.path)

    def replay(self, theta: np.ndarray, rng: np.random.Generator) -> tuple[Stimuli, Outcome]:
        """Play every trial afresh. ``task.record`` and ``task.measures`` take the result."""
        stimuli = self.task.draw_stimuli(rng)
        return stimuli, play(self.choice_probabilities(stimuli)(theta), stimuli.limit, rng)
