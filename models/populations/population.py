"""How participants' parameters relate: pooled, unpooled, or drawn from a population."""

import itertools
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from urnbox.models.links import IDENTITY, Link
from urnbox.models.parameters import Parameter
from urnbox.models.populations.families import Family, gaussian
from urnbox.models.populations.prior_objects import prior_text
from urnbox.models.populations.priors import Prior
from urnbox.models.populations.roles import FOR_SAMPLERS_ONLY, Element, Meaning, Role

type Variables = dict[str, tuple[tuple[str, ...], Any]]
"""Named arrays, each with the names of its dimensions after those of the draws."""


@dataclass(frozen=True)
class Hyperparameter:
    """One scalar parameter of the population: all of ``variable``, or the next element along ``dim``."""

    variable: str
    link: Link
    prior: Prior
    dim: str | None = None
    mean_of: Parameter | None = None  # if it is the mean of a parameter on that one's link scale


@dataclass(frozen=True)
class Effect:
    """One number per participant, on the link scale of a parameter. ``label`` tells several of them apart."""

    parameter: Parameter
    distribution: Prior
    family: Family | None = None
    label: str = ""
    is_slope: bool = False  # on a numeric predictor, and not the value at one level of the factors


class PriorChoice:
    """Hands out the user's prior for a name, or else the default, and keeps a record of both."""

    def __init__(self, given: Mapping[str, str], defaults: Mapping[str, str]) -> None:
        self.given, self.defaults = {name: prior_text(prior) for name, prior in given.items()}, dict(defaults)
        self.names: list[str] = []
        self.chosen: dict[str, str] = {}

    def pick(self, scales: Mapping[str, Link], default_name: str, default: str) -> Prior:
        """``scales`` has the names under which this prior may be given, each with its scale."""
        name = next((name for name in scales if name in self.given), None)
        self.names += [name] if name else scales  # A second name for the same prior has no effect.
        default = self.defaults.get(default_name, default)
        prior = Prior.parse(self.given[name] if name else default, scales[name or default_name])
        prior.check(name or default_name)
        self.chosen[default_name if name is None or scales[name] == scales[default_name] else name] = str(
            prior
        )
        return prior


class Population(ABC):
    """A density over the participants' effects, and a way to draw them.

    Attributes
    ----------
    hyperparameters, effects
        The population's own parameters, and what each participant has one of.
    participant_of_cell, loading
        A cell's parameter, on its link scale, is the sum over that parameter's effects of ``loading``
        (effect × cell) times the effect in the cell's participant.
    coords
        Labels for the population's own dimensions.
    meanings
        What each variable of ``named`` and ``derived`` is.
    """

    hyperparameters: tuple[Hyperparameter, ...]
    effects: tuple[Effect, ...]
    participant_of_cell: np.ndarray
    loading: np.ndarray
    coords: dict[str, list[str]]
    meanings: dict[str, Meaning]

    @abstractmethod
    def draw(
        self, hyperparameters: np.ndarray, participants: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        """Draw new effects for people like ``participants``, as draw × effect × participant."""

    def draw_typical(
        self, hyperparameters: np.ndarray, participants: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        """As ``draw``, but nobody comes from an atypical class."""
        return self.draw(hyperparameters, participants, rng)

    @abstractmethod
    def log_density(
        self, hyperparameters: np.ndarray, random_effects: np.ndarray, participants: Any = slice(None)
    ) -> np.ndarray:
        """Give the log density of draw × effect × participant, without its second axis.

        Values as 1 × effect × node × participant are taken under every draw.
        """

    def p_atypical(
        self, hyperparameters: np.ndarray, random_effects: np.ndarray, participants: Any = slice(None)
    ) -> np.ndarray:
        """Give the probability of the atypical class, for the arguments of ``log_density``."""
        return np.zeros((len(hyperparameters), random_effects.shape[2]))

    @abstractmethod
    def derived(self, hyperparameters: Mapping[str, Any]) -> Variables:
        """Compute further quantities to report from the named draws of the hyperparameters."""

    @property
    def n_participants(self) -> int:
        return int(self.participant_of_cell.max()) + 1

    @property
    def is_joint(self) -> bool:
        """Whether a person's effects are one variable of the graph, ``participant_effects``."""
        return False

    def resize(self, n_participants: int) -> None:
        """Describe so many people, who have one cell each and no predictors."""
        self.participant_of_cell = np.arange(n_participants)
        self.loading = np.ones((len(self.effects), n_participants))

    @cached_property
    def parameter_of_effect(self) -> np.ndarray:
        """Each effect's position among the free parameters."""
        names = list(dict.fromkeys(effect.parameter.name for effect in self.effects))
        return np.array([names.index(effect.parameter.name) for effect in self.effects], dtype=np.int64)

    def unconstrained(
        self, random_effects: np.ndarray, cells: Any = slice(None), participants: Any = None
    ) -> np.ndarray:
        """Turn draw × effect × participant into link-scale values as draw × free parameter × cell."""
        participants = self.participant_of_cell[cells] if participants is None else participants
        result = np.zeros((len(random_effects), len(set(self.parameter_of_effect)), len(participants)))
        for d, p in enumerate(self.parameter_of_effect):
            result[:, p] += self.loading[d, cells] * random_effects[:, d, participants]
        return result

    def draw_hyperparameters(self, rng: np.random.Generator, size: int) -> np.ndarray:
        """Draw the population's parameters from their priors, as draw × hyperparameter on the link scale."""
        draws = [h.prior.draw(rng, size) for h in self.hyperparameters]
        return np.reshape(draws, (len(draws), size)).T.copy()

    def named(self, hyperparameters: np.ndarray) -> Variables:
        """Name the last axis of link-scale draws, and constrain them."""
        variables: Variables = {}
        for name, first in {h.variable: h for h in self.hyperparameters}.items():
            own = [h.variable == name for h in self.hyperparameters]
            values = first.link.constrain(hyperparameters[..., own])
            variables[name] = ((first.dim,), values) if first.dim else ((), values[..., 0])
        return variables

    def variables(self, hyperparameters: np.ndarray) -> Variables:
        """Give the result of ``named``, and all that is derived from it."""
        variables = self.named(hyperparameters)
        return variables | self.derived({name: values for name, (_, values) in variables.items()})

    def having(self, *roles: Role) -> list[str]:
        """List the variables of some roles."""
        return [name for name, meaning in self.meanings.items() if meaning.role in roles]

    @cached_property
    def elements(self) -> list[Element]:
        """Each number that summaries report of the population."""
        with np.errstate(all="ignore"):
            variables = self.variables(np.zeros((1, len(self.hyperparameters))))
        return [
            Element(f"{name}[{label}]" if dims else name, name, k, *self.meanings[name])
            for name, (dims, _) in variables.items()
            if name not in self.having(*FOR_SAMPLERS_ONLY)
            for k, label in enumerate(self.coords[dims[0]] if dims else [""])
        ]


class Independent(Population):
    """Each parameter has a distribution of its own: a fixed prior, or a family whose arguments are learnt."""

    def __init__(
        self, parameters: tuple[Parameter, ...], n_participants: int, learnt: bool, priors: PriorChoice
    ) -> None:
        hyperparameters, effects, self.meanings = [], [], {}
        for p in parameters:
            if learnt:
                family = p.family or gaussian(p.name, p.link, p.prior, p.sd_prior)
                effects.append(Effect(p, family.distribution, family))
                roles = itertools.chain(family.roles, itertools.repeat(Role.OTHER))
                self.meanings |= {
                    name: Meaning(next(roles), p.name)
                    for name in [*(h[0] for h in family.hyperparameters), *dict(family.derived)]
                }
                for name, link, default in family.hyperparameters:
                    mean_of = p if self.meanings[name].role == Role.LINK_MEAN else None
                    # A prior on log_alpha serves every pooling: here it is that of the mean.
                    names = [name, p.link_name] if mean_of else [name]
                    prior = priors.pick(dict.fromkeys(names, link), name, default)
                    hyperparameters.append(Hyperparameter(name, link, prior, mean_of=mean_of))
            else:
                stated = (p.name, p.natural_prior) if p.natural_prior else (p.link_name, p.prior)
                effects.append(Effect(p, priors.pick({p.name: p.link, p.link_name: IDENTITY}, *stated)))
        self.hyperparameters, self.effects, self.coords = tuple(hyperparameters), tuple(effects), {}
        self.resize(n_participants)

    def draw(
        self, hyperparameters: np.ndarray, participants: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        values, size = self.named(hyperparameters), (len(hyperparameters), len(participants))
        random_effects = np.empty((size[0], len(self.effects), size[1]))
        for d, effect in enumerate(self.effects):
            if effect.family:
                arguments = (values[name][1][:, None] for name, _, _ in effect.family.hyperparameters)
                random_effects[:, d] = effect.family.draw(*arguments, rng, size)
            else:
                random_effects[:, d] = effect.distribution.draw(rng, size)
        return random_effects

    def log_density(
        self, hyperparameters: np.ndarray, random_effects: np.ndarray, participants: Any = slice(None)
    ) -> np.ndarray:
        values = self.named(hyperparameters)
        total = np.zeros((len(hyperparameters), *random_effects.shape[2:]))
        for d, effect in enumerate(self.effects):
            learnt = effect.family.hyperparameters if effect.family else ()
            arguments = [values[name][1].reshape(-1, *[1] * (total.ndim - 1)) for name, _, _ in learnt]
            total += effect.distribution.at(random_effects[:, d], *arguments)
        return total

    def derived(self, hyperparameters: Mapping[str, Any]) -> Variables:
        return {
            name: ((), compute(*(hyperparameters[argument] for argument, _, _ in family.hyperparameters)))
            for family in (effect.family for effect in self.effects if effect.family)
            for name, compute in family.derived
        }
