"""The main entry points: fit one model, analyse a study, load saved fits."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from numbers import Integral
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd
import xarray as xr

from urnbox.arguments.inputs import tracks_inputs
from urnbox.arguments.options import (
    EFFECT_LEVEL,
    SUMMARY_LEVEL,
    Folder,
    ModelOptions,
    SamplingOptions,
    check_level,
    pairs,
    take,
)
from urnbox.arguments.signatures import takes
from urnbox.findings.conclusions import Conclusions, as_bullet
from urnbox.fitting.fits import Settings, fit_models, take_sampler
from urnbox.fitting.planning import ModelName, each_model, missing_rivals, plan, rules_in
from urnbox.inference.ahead import start_compiling
from urnbox.models.errors import UrnboxError
from urnbox.models.model import Model
from urnbox.models.populations.predictors import with_baselines
from urnbox.models.rules.rule import Rule
from urnbox.models.spec import Spec
from urnbox.models.tasks import TASKS
from urnbox.output.folders import check_folder
from urnbox.reading import read
from urnbox.reading.options import ReadOptions
from urnbox.reading.sources import Source
from urnbox.results import analysis
from urnbox.results.effect_tables import check_contrasts
from urnbox.results.fit import Fit
from urnbox.results.gathering import gather
from urnbox.results.measures import query_split
from urnbox.results.storage import read_index

if TYPE_CHECKING:
    import pymc as pm

type Graph = pm.Model | Model


class Analysis(analysis.Analysis):
    __doc__ = analysis.Analysis.__doc__

    writes_latents = False

    @cached_property
    def _conclusions(self) -> Conclusions:
        return Conclusions(self)

    @property
    def findings(self) -> pd.DataFrame:
        """The answers to the study's questions, which are the terms of its formulas and ``by``.

        Each row has a ``verdict``: higher, lower, equivalent, unclear or models_disagree. The intervals of
        one ``term`` hold simultaneously.
        """
        return self._conclusions.table

    def latents(self, draws: int | None = None, *, seed: int = 0) -> pd.DataFrame:
        """Give every fit's ``latents``, with a column for the ``model``."""
        named = [(name, fit) for fits in self.comparison.fits.values() for name, fit in fits.items()]
        table = pd.concat([fit.latents(draws, seed=seed).assign(model=name) for name, fit in named])
        return table.reset_index(drop=True)[["model", *table.columns.drop("model")]]

    def tables(self) -> dict[str, pd.DataFrame]:
        tables = ({"findings.csv": self.findings} if len(self.findings) else {}) | super().tables()
        if mixtures := [fit for fit in self.fits if "classes" in fit.tree]:
            tables["classes.csv"] = pd.concat([fit.labelled(fit.classes.reset_index()) for fit in mixtures])
        return tables | ({"latents.csv": self.latents()} if self.writes_latents else {})

    def remarks(self) -> list[str]:
        return self._conclusions.briefly()

    def __repr__(self) -> str:
        """The findings, and the notes that fit on a screen."""
        return "\n".join([self.headline, *map(as_bullet, self.remarks())])

    def report(self) -> str:
        """Give ``report.html``: one page that needs no other file."""
        from urnbox.report import analysis_report

        return analysis_report(self, self._conclusions)

    def write_more(self, folder: Path) -> None:
        super().write_more(folder)
        (folder / "report.html").write_text(self.report(), encoding="utf-8")
        if self.writes_latents:
            from urnbox.plots.one_trial import latents

            latents(self).savefig(folder / "latents.png", dpi=150)


def _fit_graph(
    graph: Graph, settings: Settings, name: str | None = None, idata: xr.DataTree | None = None
) -> Fit:
    from urnbox.fitting.graphs import fit_graph  # Other fits are spared the import of PyMC.

    return fit_graph(graph, settings, name, idata)


def _check_graph_options(graphs: list[Any], options: ModelOptions, name: str | None, idata: Any) -> None:
    if name is not None and len(graphs) != 1:
        raise UrnboxError("name= is for the fit of one PyMC model. Other models go by their rule's name.")
    if idata is not None and len(graphs) != 1:
        raise UrnboxError("idata= holds the draws of one PyMC model. Pass that model, and no other graph.")
    if graphs:
        for option, value in vars(options).items():
            if option != "joint" and value not in (None, (), getattr(ModelOptions(), option)):
                raise UrnboxError(
                    f"{option}= cannot change a model that is built already. Pass it to urnbox.build, or "
                    "write it into your PyMC model."
                )


@tracks_inputs
@takes(ModelOptions, SamplingOptions, ReadOptions)
def analyze(
    data: Source,
    models: ModelName | Graph | Iterable[ModelName | Graph] | None = None,
    *,
    name: str | None = None,
    idata: xr.DataTree | None = None,
    by: str | None = None,
    contrast: Sequence[str] = (),
    rope: Mapping[str, float] | Sequence[str] = (),
    level: float | None = None,
    latents: bool = False,
    seed: int = 0,
    out: Folder | None = None,
    progress: bool | None = None,
    **options: Any,
) -> Analysis:
    """Fit several models to each condition of a study, compare them, check them, and report.

    Parameters
    ----------
    data
        A file, folder, pattern, DataFrame or ``Study``, or several, as ``read`` takes them.
    models
        Each as ``name[+lapse][:pooling]``, with commas between. The pooling is pooled, unpooled or
        hierarchical (the default). By default, the task's usual set and any in ``model_file``. In Python,
        also rules, results of ``build``, and PyMC models that hold the trials, fitted as they stand.
    name
        What to call the fit of a PyMC model.
    idata
        What ``pm.sample`` returned for that model. Its draws are used, and the model is not sampled again.
    by
        A column that splits the results: a group of people, or anything in the design.
    contrast
        With formulas, a contrast to give, as in "patients - controls", "2 - 1 at arm=therapy" or
        "arm:session". Repeatable. By default, all.
    rope
        The margin within which a difference counts as none, as in ``draws_to_decision=0.5``. Repeatable; in
        Python, also a dict. By default, half an sd between people.
    level
        The probability of the equal-tailed intervals. By default 0.95 for effects and contrasts, and for
        all the findings on one question together, and 0.9 for the rest.
    latents
        Also write ``latents.csv``, with each model's quantities at each step, and a figure of one trial.
    seed
        One seed gives one result, on any number of cores.
    out
        A folder for the tables, ``report.html`` and ``fits/*.nc``.
    progress
        By default, shown in terminals and notebooks.

    Examples
    --------
    >>> analysis = urnbox.analyze(urnbox.example("beads"), formula="~ group")
    >>> analysis.findings[["quantity", "estimate", "verdict"]]
    """
    level, effect_level = (SUMMARY_LEVEL, EFFECT_LEVEL) if level is None else (check_level(level), level)
    if not isinstance(seed, Integral):
        raise UrnboxError(f"The seed is {seed!r}. Give a whole number.")
    model_options, sampler = take(ModelOptions, options), take_sampler(options)
    start_compiling()
    study, contrast = read(data, **options), [contrast] if isinstance(contrast, str) else contrast
    if models is None:
        own = [rule for rule in rules_in(model_options.model_file) if rule.kind == TASKS[study.task].takes]
        models = [*TASKS[study.task].default_models, *own]
    wanted = list(each_model(models))  # type: ignore[arg-type]
    named, graphs = (
        [m for m in wanted if isinstance(m, str | Rule | Spec) == kind] for kind in (True, False)
    )
    _check_graph_options(graphs, model_options, name, idata)
    planned = plan(study, named, model_options, by) if named or not graphs else []
    rivals = missing_rivals(planned)
    query_split(study.table, by)
    baselines = {
        k: v for k, v in pairs(model_options.baseline, "--baseline", "group=controls").items() if k == by
    }
    with_baselines(study.table, baselines)
    check_contrasts([model for _, model in planned], contrast, rope)
    if out is not None:
        check_folder(out, ["summary.csv", "comparison.csv", "report.html"])
    settings = Settings(study, sampler, level, effect_level, seed, progress, by)
    scored = out is not None or len({model.name for _, model in planned + rivals}) + len(graphs) > 1
    served = fit_models(planned + rivals, settings, scored)
    fits = [
        served[model] if model in served else _fit_graph(model, settings) for _, model in planned + rivals
    ]
    fits += [_fit_graph(graph, settings, name, idata) for graph in graphs]
    result = Analysis(fits, by, contrast, rope, baselines, [model.name for _, model in rivals])
    result.writes_latents = latents
    if scored:
        for one in fits:
            one.scores(progress and one.record.iterations > 0)
    return result.saved(out)


@tracks_inputs
@takes(analyze)
def fit(
    data: Source,
    model: ModelName | Graph,
    **options: Any,
) -> Analysis:
    """Fit one model to each condition of a study.

    Parameters
    ----------
    data
        A file, folder, pattern, DataFrame or ``Study``, or several, as ``read`` takes them.
    model
        ``name[+lapse][:pooling]``, where the pooling is pooled, unpooled or hierarchical (the default). In
        Python, also a rule, a result of ``build``, or a PyMC model that holds the trials.

    Returns
    -------
    Analysis
        ``result["limited"]`` is one condition's ``Fit``, and ``result.fit`` is the only one.

    Examples
    --------
    >>> result = urnbox.fit(urnbox.example("beads"), "net_cost", formula="~ group")
    >>> result.fit.effects
    """
    return analyze(data, [model], **options)


def load(path: Folder, model: Rule | Folder | None = None) -> Any:
    """Read a saved ``Fit``, or a whole result folder as an ``Analysis``. No code in it is run.

    Parameters
    ----------
    path
        A ``.nc`` file, or the ``out`` folder of ``fit`` or ``analyze``.
    model
        Your own rule, or the file that declares it. Only prediction needs it.

    Examples
    --------
    >>> urnbox.fit(urnbox.example("beads"), "net_cost:pooled", out="saved")
    >>> urnbox.load("saved").summary
    """
    fits: list[Fit] = gather(path, model)
    place = Path(path).expanduser()
    return Analysis(fits, **read_index(place).get("settings", {})) if place.is_dir() else fits[0]
