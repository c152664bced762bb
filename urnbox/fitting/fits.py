"""Sample one planned model, and wrap any posterior as a ``Fit``."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import pandas as pd

from urnbox.arguments.options import SamplingOptions, take
from urnbox.fitting.planning import JOINT
from urnbox.inference.ahead import compile_ahead
from urnbox.inference.mcmc.nuts import Trace
from urnbox.inference.mcmc.samplers import Sampler, kernels_serve
from urnbox.inference.mcmc.sampling import Posterior
from urnbox.inference.parallel import side_by_side, stream
from urnbox.inference.posterior.quantities import flat, prior_draws, reported, summarise
from urnbox.inference.posterior.sensitivity import conflicts
from urnbox.models.likelihood import Likelihood
from urnbox.models.model import Model
from urnbox.models.tasks.task import TRIAL
from urnbox.output.progress import progress_bar
from urnbox.reading.study import SIMULATED, Study
from urnbox.results.arviz_groups import by_chain, fitted_tree
from urnbox.results.at_bounds import with_bounds
from urnbox.results.fit import Fit
from urnbox.results.notes import Kind, Note
from urnbox.results.record import Record, versions


@dataclass(frozen=True)
class Settings:
    """What all fits of one analysis share."""

    study: Study
    sampler: Sampler
    level: float
    effect_level: float
    seed: int
    progress: bool | None
    by: str | None


def _leaning_on_bounds(model: Model, posterior: Posterior) -> Iterator[Note]:
    """Find scales whose posterior reaches the hard upper end of their prior."""
    for k, scale in enumerate(model.population.hyperparameters):
        end = float(scale.prior.quantile(1 - 1e-9))
        if scale.link.name == "log" and scale.prior.log_density(np.array([end + 0.05]))[0] == -np.inf:
            share = np.mean(posterior.hyperparameters[..., k] > end + np.log(0.8))
            if share > 0.02:
                yield Kind.PRIOR_BOUND(variable=scale.variable, prior=str(scale.prior), share=float(share))


def _conflicts(model: Model, posterior: Posterior, summary: pd.DataFrame) -> Iterator[Note]:
    rows = summary.query("participant == '' and bound_of != ''")
    pressed = dict(zip(rows["variable"], rows["bound_of"], strict=True))
    pressed |= {p.link_name: p.name for p in model.rule.free if p.name in pressed}
    for name, above in dict.fromkeys(
        conflicts(model, flat(posterior.hyperparameters), flat(posterior.random_effects))
    ):
        facts = {"variable": name, "prior": model.priors[name], "direction": "higher" if above else "lower"}
        if name in pressed:
            yield Kind.CONFLICT_AT_BOUND(**facts, parameter=pressed[name])
        else:
            yield Kind.CONFLICT(**facts)


def _data_notes(study: Study, condition: str, withheld: list[str]) -> Iterator[Note]:
    # A condition that lost every trial has no fit of its own to say so.
    others = [] if condition == JOINT else [name for name in study.conditions if name != condition]
    lost = study.left_out[~study.left_out["condition"].isin(others)]
    for name, reason, count in (
        lost.groupby(["condition", "reason"], sort=False)["count"].sum().reset_index().to_numpy()
    ):
        yield Kind.LEFT_OUT(condition=name, reason=reason, trials=int(count))
    for text in (*study.notes, *study.notes_on_columns(without=withheld)):
        yield Kind.SIMULATED() if text == SIMULATED else Kind.READING(text=text)


def _restart_notes(posterior: Posterior) -> Iterator[Note]:
    if posterior.restarts:
        yield Kind.RESTARTED(times=int(posterior.restarts))
    if posterior.dropped_iterations:
        yield Kind.WARMED_UP_AGAIN(iterations=int(posterior.dropped_iterations))


def take_sampler(options: dict[str, Any]) -> Sampler:
    """Move the options of ``SamplingOptions`` out of a function's keyword arguments."""
    return Sampler(**vars(take(SamplingOptions, options)))


def make_record(
    settings: Settings,
    condition: str,
    rules: Sequence[Likelihood],
    sampled: Posterior | Trace,
    converged: bool,
    notes: Sequence[Note],
    predictors: Sequence[str],
    **fields: Any,
) -> Record:
    """Record a fit of one rule or a mixture. ``fields`` has what only its kind of model knows."""
    study = settings.study
    read = [symbol.name for own in rules for symbol in own.symbols(TRIAL)]
    withheld = study.withheld([settings.by, *predictors, *read])
    divergences = int(np.sum(sampled.statistics.get("diverging", 0)))
    return Record(
        task=study.task,
        condition=condition,
        rule=" or ".join(dict.fromkeys(own.rule.name for own in rules)),
        task_options=asdict(rules[0].spec.options),
        sampler=settings.sampler.sampler,
        seed=int(settings.seed),
        min_ess=float(settings.sampler.min_ess),
        level=float(settings.level),
        effect_level=float(settings.effect_level),
        iterations=int(sampled.iterations),
        divergences=divergences,
        converged=converged and not divergences,
        notes=[*_data_notes(study, condition, withheld), *notes],
        versions=versions(),
        conclusive={name: own.tolist() for name, own in study.conclusive.items() if name not in withheld},  # type: ignore[misc]
        flow=study.flow.to_dict("records"),  # type: ignore[arg-type]
        withheld=withheld,
        **fields,
    )


def as_fit(condition: str, model: Model, posterior: Posterior, settings: Settings) -> Fit:
    """Summarise and record the posterior of a model that has one of urnbox's populations."""
    hyperparameters, random_effects = flat(posterior.hyperparameters), flat(posterior.random_effects)
    variables, priors = model.variables(hyperparameters, random_effects), prior_draws(model, hyperparameters)
    summary = summarise(reported(model, variables), priors, posterior.diagnostics, settings.level)
    summary = with_bounds(summary, model, posterior.random_effects)
    notes = [
        *(Kind.MODEL(text=text) for text in model.notes),
        *_leaning_on_bounds(model, posterior),
        *_conflicts(model, posterior, summary),
        *_restart_notes(posterior),
    ]
    record = make_record(
        settings,
        condition,
        [model],
        posterior,
        posterior.converged,
        notes,
        list(model.cells),
        model=model.name,
        pooling=model.pooling,
        built_in=model.spec.built_in,
        fix={name: float(value) for name, value in model.fixed.items()},
        priors=model.priors,
        formulas=[formula.text for formula in model.formulas.values()],
        baselines=model.baselines,
        means_over_trials=model.spec.means_over_trials,
        population=model.spec.population,
        restarts=posterior.restarts,
        dropped_iterations=posterior.dropped_iterations,
    )
    draws = by_chain(model, variables, posterior.random_effects.shape[:2])
    outcome = model.response.encode(model.trials.outcome, model.stimuli.first)
    fit = Fit(record, fitted_tree(model, draws, outcome, posterior.statistics), model.table, summary, model)
    fit.posterior = posterior  # The tree holds views of these arrays, so this saves a copy.
    return fit


def fit_model(condition: str, model: Model, settings: Settings) -> Fit:
    """Fit one model. Its random numbers depend on the seed, condition and name, not on other fits."""
    rng, title = stream(settings.seed, condition, model.name), f"{condition}: sampling {model.name}"
    with progress_bar(title, settings.progress if model.rule.free else False) as tick:
        posterior = settings.sampler(model, rng, tick)
    return as_fit(condition, model, posterior, settings)


def fit_models(planned: Sequence[tuple[str, Model]], settings: Settings, scored: bool) -> dict[Model, Fit]:
    """Fit those of the conditions' models that the kernels serve, side by side."""
    compile_ahead([model for _, model in planned])

    def finish(job: tuple[str, Model]) -> Fit:
        fit = fit_model(*job, settings)
        if scored:
            fit.scores(settings.progress and fit.record.iterations > 0)
        return fit

    served = [(condition, model) for condition, model in planned if kernels_serve(model)]
    return {fit.model: fit for fit in side_by_side(finish, served)}
