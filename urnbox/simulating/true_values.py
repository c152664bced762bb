"""From a user's words to the source of a simulation's true parameters."""

from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from urnbox.arguments.options import named_numbers
from urnbox.inference.mcmc.samplers import Sampler
from urnbox.inference.mcmc.sampling import Posterior
from urnbox.inference.parallel import stream
from urnbox.inference.posterior.quantities import flat, spaced
from urnbox.inference.simulation.truths import Truths, generating_population, named_population, settable
from urnbox.models.errors import UrnboxError
from urnbox.models.model import Model
from urnbox.models.parameters import Parameter
from urnbox.models.populations.priors import Prior
from urnbox.models.populations.roles import Role
from urnbox.models.rules import RULES
from urnbox.models.spec import Spec
from urnbox.reading.study import Study
from urnbox.results.display import number
from urnbox.results.fit import Fit
from urnbox.results.gathering import as_fits
from urnbox.simulating.designs import Planned
from urnbox.simulating.given_values import applicable, check_names, individual_values

# The medians of the paper's wide priors, 15 and 0.16, describe no real sample of people.
_TYPICAL = {"sigma_gamma": 0.5, "lambda": 5.0}
_TYPICAL_SD = (
    0.67449  # The median of HalfNormal(1). A wider default prior allows for more, and expects no more.
)
_KEPT_DRAWS = 500


class Sourced(NamedTuple):
    """One model's true parameters, a sentence on their source, and whether any fit behind them converged."""

    truths: Truths
    note: str
    converged: bool


def _matching(fits: list[Fit], condition: str, model: Model) -> Fit:
    same_rule = [fit for fit in fits if fit.record.rule == model.rule.name]
    found = [fit for fit in same_rule if fit.condition == condition] or same_rule
    found = [fit for fit in found if fit.name == model.name] or found
    if len(found) != 1:
        have = ", ".join(f"{fit.name} in {fit.condition}" for fit in fits)
        raise UrnboxError(
            f"The source needs one fit of {model.name} in condition {condition}. It has {have}."
        )
    return found[0]


def _from_posterior(fitted: Model, posterior: Posterior, model: Model, same_people: bool) -> Truths:
    rows = spaced(len(flat(posterior.random_effects)), _KEPT_DRAWS)
    names, wanted = ([p.name for p in m.rule.free] for m in (fitted, model))
    own = same_people and fitted.cells.equals(model.cells) and names == wanted
    if fitted.pooling == "hierarchical" and not own:
        table = named_population(fitted.population, flat(posterior.hyperparameters)[rows])
        needed = settable(generating_population(model))
        usable = [name for name in table if any(name in (e.name, e.variable) for e in needed)]
        if missing := [e.name for e in needed if e.name == e.variable and e.name not in usable]:
            raise UrnboxError(
                f"The source has no {missing[0]}, which this simulation needs. Fit it to the same condition "
                f"with the same formulas (for power, at least '{wanted[0]} ~ 1'), or use --source data."
            )
        return Truths(populations=table[usable])
    if names != wanted or (model.formulas and not own):
        raise UrnboxError(f"{fitted.name} has no population for this model. Use a hierarchical fit of it.")
    return Truths(
        people=fitted.population.unconstrained(flat(posterior.random_effects)[rows]), resample=not own
    )


def _kind(source: Any, study: Study) -> str:
    answered = study.has_responses and bool(study.participants)
    if source is None:
        return "data" if answered else "typical"
    if not isinstance(source, str | PathLike):
        return "fit"
    if source == "data" and not answered:
        raise UrnboxError("--source data needs participants and responses. Use typical, prior or a fit.")
    if source in ("typical", "prior", "data"):
        return str(source)
    if not Path(source).exists():
        raise UrnboxError(
            f"There is no source {str(source)!r}. Choose typical, prior or data, or a saved fit."
        )
    return "fit"


def _typical(model: Model, stated: set[str]) -> tuple[Truths, str]:
    widened = [
        p.variable(Role.SD)
        for p in model.rule.free
        if p.sd_prior != Parameter.sd_prior and Prior.parse(p.sd_prior).quantile(0.5) > _TYPICAL_SD
    ]
    built_in = model.rule.base_name in RULES
    sds = {name: _TYPICAL_SD for name in widened if built_in and name not in model.spec.priors}
    truths = Truths(populations=pd.DataFrame([_TYPICAL | sds]))
    values = truths.draw(model, stream(0)).population
    shown = [
        f"{e.name} = {number(round(values[e.name], 6) + 0.0)}"
        for e in settable(generating_population(model))
        if not {e.name, e.variable, e.parameter} & stated
        and e.role not in (Role.EFFECT, Role.CORRELATION, Role.SD_RATIO)
    ]
    return truths, f"a typical population ({', '.join(shown)})" if shown else ""


def true_values(
    planned: Planned,
    source: Any,
    values: Any,
    seed: int,
    *,
    parameters: pd.DataFrame | None = None,
    same_people: bool = False,
    sampler: Sampler | None = None,
    fitted_as: dict[str, Spec] | None = None,
) -> list[Sourced]:
    """Settle the true parameters of each planned model. ``simulate`` describes ``source`` and ``values``.

    ``same_people`` takes a fit's own participants, if they are the design's. ``fitted_as`` has the models to
    fit to the responses, by condition, if they are not the planned ones.
    """
    kind, values, result = _kind(source, planned.study), named_numbers(values, "--set"), []
    check_names(values, [model for _, model in planned.models])

    def fitted(condition: str, model: Model) -> tuple[Model, Posterior, bool]:
        if kind == "fit":
            fit = _matching(as_fits(source, model.spec.rule), condition, model)
            return fit.model, fit.posterior, fit.converged
        spec = fitted_as[condition] if fitted_as else model.spec
        spec = replace(spec, pooling="hierarchical") if model.pooling == "unpooled" else spec
        bound = Model(spec, planned.study.task, planned.trials(condition))
        posterior = (sampler or Sampler())(bound, stream(seed, "source", condition, model.name))
        return bound, posterior, posterior.converged

    for condition, model in planned.models:
        given, free = applicable(values, model), {p.name for p in model.rule.free}
        individual = pd.DataFrame() if parameters is None else individual_values(parameters, condition, model)
        stated, converged = {*given, *map(str, individual)}, True
        # This draw shows impossible values before anything slow is done.
        Truths(given=given).draw(model, stream(seed))
        if free <= stated or {e.name for e in settable(generating_population(model))} <= stated:
            truths, origin = Truths(), ""
        elif kind == "typical":
            truths, origin = _typical(model, stated)
        elif kind == "prior":
            truths, origin = Truths(from_prior=True), "the prior"
        else:
            bound, posterior, converged = fitted(condition, model)
            truths = _from_posterior(bound, posterior, model, same_people and set(given) <= free)
            origin = f"the posterior of {bound.name}" + ("" if converged else ", which DID NOT CONVERGE")
            if truths.people is not None and set(given) - free:
                raise UrnboxError(f"{bound.name} has no population to change. Set its parameters themselves.")
        parts = [f"{name} = {value:g}" for name, value in given.items()]
        if parameters is not None:
            parts.append("the table of parameters")
        if origin:
            parts.append(origin)
        note = f"True values of {model.name} in condition {condition}: {'; '.join(parts)}."
        truths = replace(truths, given=given, individual=individual)
        result.append(Sourced(truths, note if free else "", converged))
    return result
