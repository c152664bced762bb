"""From a study and a user's words to the models to fit, one for each condition and name."""

import runpy
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from urnbox.arguments.options import ModelOptions, named_numbers, numbers, pairs, take
from urnbox.arguments.signatures import takes
from urnbox.models.errors import UrnboxError
from urnbox.models.model import Model
from urnbox.models.populations.expansion import EVERY
from urnbox.models.populations.formulas import parse_formula, query_predictors
from urnbox.models.populations.prior_objects import prior_text
from urnbox.models.rules import RULES
from urnbox.models.rules.rule import Rule
from urnbox.models.rules.sequences import RIVALS
from urnbox.models.rules.weighting import PAPER_PRIORS
from urnbox.models.spec import Spec
from urnbox.models.tasks.task import TaskOptions
from urnbox.reading import read
from urnbox.reading.options import ReadOptions
from urnbox.reading.study import Study

JOINT = "joint"
PAPER = "paper"
type ModelName = str | Rule | Spec


def rules_in(model_file: Path | str | None) -> list[Rule]:
    """Run a user's file and collect the rules that it declares."""
    if model_file is None:
        return []
    if not Path(model_file).is_file():
        raise UrnboxError(f"There is no model file {str(model_file)!r}. Check the path.")
    try:
        names = runpy.run_path(str(model_file), run_name="__main__model__")
    except Exception as error:
        raise UrnboxError(
            f"The model file {str(model_file)!r} failed: {error!r}. Run it with Python."
        ) from error
    return [value for value in names.values() if isinstance(value, Rule) and value not in RULES.values()]


def task_options(options: ModelOptions) -> TaskOptions:
    colour_prior: Any = numbers(options.colour_prior, "--colour-prior")
    hazard = None if options.hazard is None else numbers(options.hazard, "--hazard")
    return TaskOptions(colour_prior, hazard, options.first_shown)


def each_model(models: ModelName | Iterable[ModelName]) -> Iterable[ModelName]:
    """Take one model, several, or text with commas between them."""
    return (
        models.split(",") if isinstance(models, str) else models if isinstance(models, Iterable) else [models]
    )


def _priors(given: Any) -> tuple[dict[str, str], bool]:
    """Read the priors that are given by name, and whether the paper's are wanted for the rest."""
    if isinstance(given, Mapping):
        return {name: prior_text(prior) for name, prior in given.items()}, False
    texts = given if isinstance(given, list | tuple) else [] if given is None else [given]
    if not all(isinstance(text, str) for text in texts):
        raise UrnboxError("Say what each prior is on, as in prior={'log_eta': pm.Normal.dist(3, 1)}.")
    named = [text for text in texts if text != PAPER]
    return pairs(named, "--prior", f"'log_eta=Normal(3, 1)', or give {PAPER!r}"), PAPER in texts


def _is_weighting(spec: Spec) -> bool:
    return spec.rule.base_name == "weighting"


def specs(models: ModelName | Iterable[ModelName], options: ModelOptions) -> list[Spec]:
    """Read model names and apply the options to each."""
    rules, formulas = rules_in(options.model_file), options.formula or ()
    parsed = [name if isinstance(name, Spec) else Spec.parse(name, rules) for name in each_model(models)]
    if not parsed:
        raise UrnboxError("The list of models is empty. Name at least one.")
    priors, paper = _priors(options.prior)
    return [
        replace(
            spec,
            fix={**spec.fix, **named_numbers(options.fix, "--fix")},
            priors={**spec.priors, **priors},
            default_priors=PAPER_PRIORS if paper and _is_weighting(spec) else spec.default_priors,
            baselines={**spec.baselines, **pairs(options.baseline, "--baseline", "group=controls")},
            formulas=(*spec.formulas, *([formulas] if isinstance(formulas, str) else formulas)),
            population=options.population if spec.population == Spec.population else spec.population,
            options=task_options(options) if spec.options == TaskOptions() else spec.options,
        )
        for spec in parsed
    ]


def condition_of(table: pd.DataFrame) -> str:
    """Name the condition of a fit of these trials."""
    names = table["condition"].unique()
    return JOINT if len(names) > 1 else str(names[0])


def conditions(table: pd.DataFrame, spec: Spec, joint: bool) -> dict[str, pd.DataFrame]:
    """Split trials by condition, unless asked not to, or a formula's predictor tells conditions apart."""
    groups = table.groupby("condition", sort=False)
    predictors = [name for text in spec.formulas for name in parse_formula(text).columns if name in table]
    if groups.ngroups > 1 and (joint or any(groups[name].nunique().max() == 1 for name in predictors)):
        return {JOINT: table}
    return {str(condition): trials for condition, trials in groups}


def _refuse_what_applied_nowhere(spec: Spec, models: list[Model], by: str | None) -> None:
    """A misspelt name would otherwise leave the default in force without a word."""
    named = ", ".join(dict.fromkeys(model.name for model in models))
    free = ", ".join(dict.fromkeys(p.name for model in models for p in model.rule.free)) or "nothing"
    for name in spec.fix:
        if not any(name in model.fixed for model in models):
            raise UrnboxError(f"Cannot fix {name!r}: on these trials, {named} estimates {free}.")
    known = list(dict.fromkeys(name for model in models for name in model.prior_names))
    for name in spec.priors:
        if name not in known:
            raise UrnboxError(
                f"{named} has no prior on {name!r}. Its priors are on {', '.join(known) or 'nothing'}. "
                "Give each under one name."
            )
    applied = [formula.text for model in models for formula in model.formulas.values()]
    for formula in map(parse_formula, spec.formulas):
        if not (applied if formula.parameter == EVERY else formula.text in applied):
            wanted = "parameters" if formula.parameter == EVERY else f"the parameter {formula.parameter!r}"
            raise UrnboxError(
                f"The formula {formula.text!r} needs a hierarchical model with {wanted}. On these trials, "
                f"{named} estimates {free}."
            )
    for name in spec.baselines:
        if name != by and not any(name in model.baselines for model in models):
            raise UrnboxError(
                f"Cannot set a baseline for {name!r}, which no formula has as a predictor. Put it in one, "
                "or in --by."
            )


def plan(
    study: Study, models: ModelName | Iterable[ModelName], options: ModelOptions, by: str | None = None
) -> list[tuple[str, Model]]:
    """Bind each model to each condition's trials, so that every mistake shows before any fitting."""
    wanted = specs(models, options)
    planned = [
        (condition, Model(spec, study.task, trials))
        for spec in wanted
        for condition, trials in conditions(study.table, spec, options.joint).items()
    ]
    for _, model in planned:
        model.check_inputs()
    for spec in wanted:
        _refuse_what_applied_nowhere(spec, [model for _, model in planned], by)
        query_predictors(spec.formulas, study.table, spec.baselines)
    if _priors(options.prior)[1] and not any(_is_weighting(m.spec) and not m.formulas for _, m in planned):
        raise UrnboxError(
            "--prior paper gives the priors of Boos et al. (2016), which are for weighting without formulas. "
            "No such model is being fitted, so leave it out."
        )
    order = list(dict.fromkeys(condition for condition, _ in planned))
    return sorted(planned, key=lambda pair: order.index(pair[0]))


def missing_rivals(planned: list[tuple[str, Model]]) -> list[tuple[str, Model]]:
    """Give the models without which a predictor's effect on noise could pass for one on a weight."""
    names, rivals = {(condition, model.name) for condition, model in planned}, []
    for condition, model in planned:
        if model.formulas and model.spec.built_in and (rival := RIVALS.get(model.rule.base_name)):
            spec = replace(model.spec, rule=RULES[rival])
            if (condition, f"{rival}:{model.pooling}") not in names:
                rivals.append((condition, Model(spec, model.task.name, model.table)))
    return rivals


@takes(ModelOptions, ReadOptions)
def build(data: Any, model: ModelName, *, condition: str | None = None, **options: Any) -> Model:
    """Bind a model to trials without fitting it. Its ``graph`` is the PyMC model.

    Parameters
    ----------
    data
        A path, DataFrame or ``Study``.
    model
        ``name[+lapse][:pooling]``, or a rule.
    condition
        Which condition to take, if there are several.

    Examples
    --------
    >>> model = urnbox.build(urnbox.example("beads"), "net_cost", formula="~ group")
    >>> model.priors
    """
    model_options = take(ModelOptions, options)
    study = read(data, **options)
    if not study.has_responses:
        raise UrnboxError("A design has no responses to model. Make some with simulate, and pass its data.")
    models = dict(plan(study, [model], model_options))
    if condition is None and len(models) == 1:
        return next(iter(models.values()))
    if condition not in models:
        raise UrnboxError(f"Pass condition= as one of {', '.join(map(repr, models))}, or joint=True.")
    return models[condition]
