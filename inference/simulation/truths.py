"""The true parameters of a simulated study: given, drawn from the prior, or drawn from a posterior."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pandas as pd

from urnbox.models.errors import UrnboxError
from urnbox.models.model import Model
from urnbox.models.populations.gaussian import Gaussian, hierarchical, partial_correlations
from urnbox.models.populations.population import Population, PriorChoice
from urnbox.models.populations.regression import Regression
from urnbox.models.populations.roles import Element, Role


def named_population(population: Population, hyperparameters: np.ndarray) -> pd.DataFrame:
    """Name draw × hyperparameter as summaries do, on the natural scale."""
    with np.errstate(all="ignore"):
        variables, size = population.variables(hyperparameters), len(hyperparameters)
    columns = {e.name: variables[e.variable][1].reshape(size, -1)[:, e.position] for e in population.elements}
    return pd.DataFrame(columns, index=range(size))


def generating_population(model: Model) -> Population:
    """Give the model's own population, or for a model without one, that of its hierarchical version."""
    if model.pooling == "hierarchical":
        return model.population
    priors = PriorChoice(model.spec.priors, model.spec.default_priors)
    return hierarchical(model.rule.free, len(model.cells), priors, model.spec.robust)


def settable(population: Population) -> list[Element]:
    """List the population's numbers that can be given. An intercept follows from the mean and the effects."""
    own = {s.variable for s in population.hyperparameters}
    return [
        e
        for e in population.elements
        if e.variable in own
        or e.role in (Role.CORRELATION, Role.SD_RATIO)
        or (e.role == Role.EFFECT and e.position > 0)
    ]


def _partial_correlations(below: np.ndarray, size: int) -> np.ndarray:
    """Give the hyperparameters of the correlations below the diagonal."""
    matrix = np.eye(size)
    matrix[np.tril_indices(size, -1)] = below
    try:
        return partial_correlations(matrix)
    except np.linalg.LinAlgError:
        raise UrnboxError("No population has these correlations. Give some nearer to 0.") from None


def with_values(
    population: Population, hyperparameters: np.ndarray, values: Mapping[str, float]
) -> np.ndarray:
    """Put named natural values into one link-scale draw. A name without brackets stands for all its parts."""
    now, hyperparameters = named_population(population, hyperparameters[None]).iloc[0], hyperparameters.copy()

    def wanted(variable: str) -> np.ndarray | None:
        names = [e.name for e in population.elements if e.variable == variable]
        given = any(name in values for name in (variable, *names))
        return np.array([values.get(n, values.get(variable, now[n])) for n in names]) if given else None

    variables = np.array([s.variable for s in population.hyperparameters])
    for variable, link in {s.variable: s.link for s in population.hyperparameters}.items():
        if (constrained := wanted(variable)) is not None:
            spread_of_zero = (constrained == 0) & (variable in population.having(Role.SD))
            if not ((link.lower < constrained) & (constrained < link.upper) | spread_of_zero).all():
                raise UrnboxError(
                    f"{variable} must lie between {link.lower:g} and {link.upper:g}. Change it."
                )
            hyperparameters[variables == variable] = link.unconstrain(
                np.where(spread_of_zero, 1e-12, constrained)
            )
    if isinstance(population, Regression):
        for p in population.parameters:
            if (terms := wanted(p.variable(Role.EFFECT))) is not None:
                # The mean over the study stays as it is, and the intercept follows.
                to_terms = population.designs[p.name].to_terms[1:, 1:]
                hyperparameters[variables == p.variable(Role.COEFFICIENT)] = np.linalg.solve(
                    to_terms, terms[1:]
                )
            if (ratios := wanted(p.variable(Role.SD_RATIO))) is not None:
                if not (ratios > 0).all():
                    raise UrnboxError(f"{p.variable(Role.SD_RATIO)} must be above 0. Change it.")
                # Only the groups' ratios to each other count, since their geometric mean is the sd itself.
                contrasts = population.spreads[p.name].coefficients(np.log(ratios))
                hyperparameters[variables == p.variable(Role.SD_COEFFICIENT)] = contrasts
        if (below := wanted("correlation")) is not None:
            hyperparameters[variables == "lkj"] = _partial_correlations(below, len(population.effects))
    return hyperparameters


class Truth(NamedTuple):
    """One study's parameters."""

    theta: np.ndarray  # cell × parameter, as the rule takes them
    constrained: np.ndarray  # free parameter × cell
    population: dict[str, float]  # empty if not everyone was drawn from one
    residuals: np.ndarray | None = None  # effect × participant: standard normals behind Gaussian draws


@dataclass(frozen=True, eq=False)
class Truths:
    """Where true parameters come from. Each field overrides those before it.

    Attributes
    ----------
    from_prior
        Draw the population from the model's prior. Otherwise it sits at its priors' medians.
    populations
        Named values of the population, of which each study takes one row.
    people, resample
        Link-scale values as draw × free parameter × cell, to be taken instead of a population's. They are
        the study's own cells, unless each new person is to be like one of them at random.
    given
        Natural values by name: of the population, or of a parameter that everyone then shares.
    in_sds
        Effects of predictors by name, in sds of their parameter between people.
    individual
        A column ``participant``, and one of natural values for each of some parameters.
    """

    from_prior: bool = False
    populations: pd.DataFrame = field(default_factory=pd.DataFrame)
    people: np.ndarray | None = None
    resample: bool = False
    given: Mapping[str, float] = field(default_factory=dict)
    in_sds: Mapping[str, float] = field(default_factory=dict)
    individual: pd.DataFrame = field(default_factory=pd.DataFrame)

    def _unconstrained(
        self, model: Model, rng: np.random.Generator
    ) -> tuple[np.ndarray, dict[str, float], np.ndarray | None]:
        if self.people is not None:
            draw = self.people[rng.integers(len(self.people))]
            if self.resample:
                draw = draw[:, rng.integers(draw.shape[1], size=len(model.cells))]
            return draw, {}, None
        population = generating_population(model)
        if self.from_prior and set(self.given) <= {p.name for p in model.rule.free}:
            population = model.population
        hyperparameters = np.array([s.prior.quantile(0.5) for s in population.hyperparameters], dtype=float)
        hyperparameters = population.draw_hyperparameters(rng, 1)[0] if self.from_prior else hyperparameters
        if len(self.populations):
            row = self.populations.iloc[rng.integers(len(self.populations))]
            hyperparameters = with_values(
                population, hyperparameters, {str(name): value for name, value in row.items()}
            )
        hyperparameters = with_values(population, hyperparameters, self.given)
        for element in (e for e in population.elements if e.name in self.in_sds):
            assert isinstance(population, Regression)
            p = next(p for p in model.rule.free if p.name == element.parameter)
            sd = population.spread(population.covariance_root(hyperparameters[None]), p)[0]
            size = self.in_sds[element.name] * sd
            hyperparameters = with_values(population, hyperparameters, {element.name: size})
        one, everyone, residuals = hyperparameters[None], np.arange(population.n_participants), None
        effects = population.draw_typical(one, everyone, rng)
        if isinstance(population, Gaussian):
            mean, sd = population.moments(one, everyone)
            residuals = ((effects - mean) / sd)[0]
            effects = population.scatter_some(effects, rng)
        named = {
            str(name): float(values.iloc[0]) for name, values in named_population(population, one).items()
        }
        return population.unconstrained(effects)[0], named, residuals

    def draw(self, model: Model, rng: np.random.Generator) -> Truth:
        unconstrained, population, residuals = self._unconstrained(model, rng)
        theta, constrained = model.rule.theta(unconstrained), np.empty_like(unconstrained)
        for k, p in enumerate(model.rule.free):
            constrained[k] = p.link.constrain(unconstrained[k])
            if p.name in self.individual:
                constrained[k] = self.individual.set_index("participant").loc[
                    model.cells["participant"], p.name
                ]
            elif p.name in self.given:
                constrained[k] = self.given[p.name]
            else:
                continue
            theta[:, model.rule.parameters.index(p)], population = p.to_theta(constrained[k]), {}
        return Truth(theta, constrained, population, residuals)
