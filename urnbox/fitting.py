"""Sample one planned model and wrap the result as a ``Fit``."""

from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from urnbox.inference.mcmc.samplers import Sampler
from urnbox.inference.mcmc.sampling import Posterior
from urnbox.inference.parallel import stream
from urnbox.inference.posterior.quantities import flat, summarise
from urnbox.inference.posterior.sensitivity import conflicts
from urnbox.models.model import Model
from urnbox.models.populations.population import Variables
from urnbox.models.tasks.task import TRIAL
from urnbox.options import SamplingOptions, take
from urnbox.planning import JOINT
from urnbox.reading.study import SIMULATED, Study
from urnbox.results.arviz_groups import by_chain
from urnbox.results.at_bounds import with_bounds
from urnbox.results.display import progress_bar
from urnbox.results.fit import Fit
from urnbox.results.notes import Kind, Note
from urnbox.results.record import Record, versions


def _tree(model: Model, posterior: Posterior) -> xr.DataTree:
    shape = posterior.random_effects.shape[:2]
    variables = model.variables(flat(posterior.hyperparameters), flat(posterior.random_effects))
    outcome = model.response.encode(model.trials.outcome, model.stimuli.first)
    groups = {
        "posterior": by_chain(model, variables, shape),
        "observed_data": xr.Dataset(
            {"outcome": (model.response.dims, outcome)}, {"trial": np.arange(len(outcome))}
        ),
    }
    if posterior.statistics:
        statistics: Variables = {name: ((), flat(values)) for name, values in posterior.statistics.items()}
        groups["sample_stats"] = by_chain(model, statistics, shape)
    return xr.DataTree.from_dict(groups)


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


def data_notes(study: Study, condition: str, withheld: list[str]) -> Iterator[Note]:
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


def fit_model(
    study: Study,
    condition: str,
    model: Model,
    sampler: Sampler,
    *,
    level: float,
    effect_level: float,
    seed: int,
    progress: bool | None,
    by: str | None = None,
) -> Fit:
    """Fit one model. Its random numbers depend on the seed, condition and name, not on other fits."""
    rng, title = stream(seed, condition, model.name), f"{condition}: sampling {model.name}"
    with progress_bar(title, progress if model.rule.free else False) as tick:
        posterior = sampler(model, rng, tick)
    summary = summarise(
        model, posterior.hyperparameters, posterior.random_effects, posterior.diagnostics, level
    )
    summary = with_bounds(summary, model, posterior.random_effects)
    withheld = study.withheld([by, *model.cells, *(s.name for s in model.equations.symbols(TRIAL))])
    record = Record(
        task=study.task,
        condition=condition,
        model=model.name,
        rule=model.rule.name,
        pooling=model.pooling,
        built_in=model.spec.built_in,
        fix={name: float(value) for name, value in model.fixed.items()},
        priors=model.priors,
        formulas=[formula.text for formula in model.formulas.values()],
        task_options=asdict(model.spec.options),
        sampler=sampler.sampler,
        seed=int(seed),
        min_ess=float(sampler.min_ess),
        level=float(level),
        iterations=int(posterior.iterations),
        divergences=posterior.divergences,
        converged=posterior.converged,
        notes=[
            *data_notes(study, condition, withheld),
            *(Kind.MODEL(text=text) for text in model.notes),
            *_leaning_on_bounds(model, posterior),
            *_conflicts(model, posterior, summary),
            *_restart_notes(posterior),
        ],
        versions=versions(),
        baselines=model.baselines,
        means_over_trials=model.spec.means_over_trials,
        population=model.spec.population,
        effect_level=float(effect_level),
        restarts=posterior.restarts,
        dropped_iterations=posterior.dropped_iterations,
        flow=study.flow.to_dict("records"),  # type: ignore[arg-type]
        withheld=withheld,
    )
    fit = Fit(record, _tree(model, posterior), model.table, summary, model)
    fit.posterior = posterior  # The tree holds views of these arrays, so this saves a copy.
    return fit
