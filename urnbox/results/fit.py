"""One model fitted to one condition."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cached_property
from numbers import Integral
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import numpy as np
import pandas as pd
import xarray as xr

from urnbox.arguments.options import check_level, whole_number
from urnbox.arguments.signatures import takes
from urnbox.inference.mcmc.diagnostics import Diagnostics
from urnbox.inference.mcmc.sampling import Posterior
from urnbox.inference.parallel import stream
from urnbox.inference.posterior.effects import Effects, regression
from urnbox.inference.posterior.new_people import carried_over
from urnbox.inference.posterior.people import p_atypical
from urnbox.inference.posterior.playing import Players
from urnbox.inference.posterior.predictive import Replayed
from urnbox.inference.posterior.quantities import describe, flat
from urnbox.inference.scoring.scores import CRITERIA, LEAVING_PEOPLE_OUT, Score, all_scores, read_score
from urnbox.models.errors import UrnboxError
from urnbox.models.links import IDENTITY
from urnbox.models.model import Model
from urnbox.models.parameters import Parameter
from urnbox.models.populations.roles import Role
from urnbox.models.rules.rule import Rule
from urnbox.models.tasks import make_task
from urnbox.models.tasks.task import Task, TaskOptions
from urnbox.output.folders import digest
from urnbox.output.progress import progress_bar
from urnbox.reading import read
from urnbox.reading.options import ReadOptions
from urnbox.reading.study import Study
from urnbox.results.arviz_groups import (
    PRIOR_DRAWS,
    constant_group,
    drawn_groups,
    log_likelihood_group,
    without_sampler_variables,
)
from urnbox.results.at_bounds import bound_notes, in_words, with_bounds
from urnbox.results.display import Result
from urnbox.results.effect_tables import (
    check_contrasts,
    contrasts_table,
    correlations_table,
    effects_table,
    reliability_table,
)
from urnbox.results.latents import latents_table
from urnbox.results.new_trials import bound_for_prediction, trials_to_predict
from urnbox.results.notes import Kind, Note
from urnbox.results.parts import by_part, with_parts
from urnbox.results.record import GIVEN, Record
from urnbox.results.saved_models import rebuilt
from urnbox.results.storage import SavedFit, write_fit

if TYPE_CHECKING:
    from arviz import ELPDData

    from urnbox.inference.graph_posterior import GraphPosterior


class Fit(Result):
    """A posterior with its model, data and scores.

    Attributes
    ----------
    record
        The settings, priors, seed and library versions.
    tree
        An ArviZ ``DataTree`` with the posterior, named as in the PyMC graph. ``idata`` has all groups.
        For a user's own graph it also holds the log-likelihoods and replays, which need that graph.
    table
        The trials that were fitted.
    """

    def __init__(
        self,
        record: Record,
        tree: xr.DataTree,
        table: pd.DataFrame,
        summary: pd.DataFrame,
        model: Model | Rule | GraphPosterior | None = None,
        scores: dict[str, np.ndarray] | None = None,
    ) -> None:
        self.record, self.tree, self.table = record, tree, table
        self.condition, self.name, self.converged = record.condition, record.model, record.converged
        self._summary, self._scores = summary, scores
        self._source: Any = None if record.graph else model
        self._own_graph: GraphPosterior | None = cast("Any", model) if record.graph else None
        self.digests: set[str] = set()  # Of the files that it was saved as or loaded from.

    @cached_property
    def stored_summary(self) -> pd.DataFrame:
        """The summary as it is saved. Fits saved without the bounds' columns get them here."""
        if "bound" in self._summary:
            return self._summary
        if not self.has_model:
            return self._summary.assign(bound_of="", bound=np.nan)
        return with_bounds(self._summary, self.model, self.posterior.random_effects)

    @property
    def saved_table(self) -> pd.DataFrame:
        """The trials without the columns that the analysis did not use. Files and reports take these."""
        return self.table.drop(columns=self.record.withheld, errors="ignore")

    def check_saved(self, columns: Iterable[str | None]) -> None:
        """Refuse a column that the data had, and that was left out when this fit was saved."""
        for name in columns:
            if name in self.record.withheld and name not in self.table:
                raise UrnboxError(
                    f"The column {name!r} was not saved with this fit, since its analysis did not use it. "
                    f"Fit again with --keep {name}."
                )

    @cached_property
    def at_bound(self) -> dict[str, float]:
        """The parameters whose pooled or typical value is at a bound of its range, each with that bound."""
        rows = self.stored_summary
        rows = rows[rows["participant"].eq("") & rows["bound_of"].ne("")]
        return dict(zip(rows["bound_of"], rows["bound"], strict=True))

    @property
    def has_model(self) -> bool:
        """False for a user's own graph, and for her own rule if the fit was loaded without it."""
        return self.record.built_in or self._source is not None

    @cached_property
    def model(self) -> Model:
        """The model that was fitted. Its ``graph`` is the PyMC model."""
        if self.record.graph:
            raise UrnboxError(
                f"{self.name} is a PyMC model of its own, and this needs a model with urnbox's populations. "
                "Work from the draws in fit.tree, with PyMC and ArviZ."
            )
        if isinstance(self._source, Model):
            return self._source
        return rebuilt(self.record, self._source, self.table, self.tree["posterior"], self._scores)

    @cached_property
    def task(self) -> Task:
        if self.has_model:
            return self.model.task
        return make_task(self.record.task, self.table, TaskOptions(**self.record.task_options))

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        """The free parameters. A fit that was loaded without its rule knows none."""
        return self.model.rule.free if self.has_model else ()

    @property
    def has_predictors(self) -> bool:
        return bool(self.record.formulas) and self.has_model and self.model.cells.shape[1] > 1

    @cached_property
    def p_atypical(self) -> pd.Series | None:
        """By participant, her probability of being in the atypical class, if the population has one."""
        chances = p_atypical(self.model, self.posterior) if self.has_model else None
        return None if chances is None else pd.Series(chances, self.model.participants, name="p_atypical")

    @cached_property
    def classes(self) -> pd.DataFrame:
        """Each participant's probability of each class: a mixture's components, or typical and atypical.

        In a mixture by trial, it is the expected share of her trials that followed the component.
        """
        if "classes" in self.tree:
            return pd.DataFrame(self.tree["classes"]["probability"].to_pandas()).rename_axis(columns=None)
        if self.p_atypical is None:
            raise UrnboxError(
                f"{self.name} has no classes. They come from urnbox.mixture, or from a hierarchical model "
                "that allows for atypical people."
            )
        table = pd.DataFrame({"typical": 1 - self.p_atypical, "atypical": self.p_atypical})
        return table.rename_axis("participant")

    @cached_property
    def posterior(self) -> Posterior:
        """The draws of the unknowns on their link scales, as the inference layer takes them."""
        unknowns = self.model.unknowns_by_chain(self.tree["posterior"])
        diagnostics = Diagnostics(*(self._summary[name].to_numpy() for name in Diagnostics._fields))
        return Posterior(*unknowns, diagnostics, self.record.min_ess, self.record.iterations)

    @cached_property
    def summary(self) -> pd.DataFrame:
        """Each reported quantity's posterior and diagnostics; ``participant`` is empty for the population."""
        return self.summarise(self.record.level)

    def summarise(self, level: float = 0.9) -> pd.DataFrame:
        """Give the summary with equal-tailed intervals of another level."""
        table = self.stored_summary.assign(converged=self.converged)
        if check_level(level) != self.record.level:
            for variable, rows in table.groupby("variable").groups.items():
                draws = self.tree["posterior"][variable].to_numpy().reshape(-1, len(rows))
                limits = describe(draws, level)
                table.loc[rows, ["lower", "upper"]] = np.column_stack([limits["lower"], limits["upper"]])
        table["at_bound"] = table["bound"].notna()
        table = with_parts(table, table["variable"], self.parameters)
        return self.labelled(table.drop(columns=["variable", "bound_of", "bound"]))

    def labelled(self, table: pd.DataFrame) -> pd.DataFrame:
        """Put this fit's condition and model in front of a table."""
        return table.assign(condition=self.condition, model=self.name)[["condition", "model", *table]]

    def scores(self, progress: bool | None = None) -> dict[str, np.ndarray]:
        """Give every pointwise score and diagnostic. They are computed on first use, and saved."""
        if self._scores is None:
            with progress_bar(f"{self.condition}: scoring {self.name}", progress) as tick:
                if self._own_graph:
                    pointwise = self.tree["log_likelihood"]["outcome"].to_numpy()
                    self._scores = self._own_graph.scores(pointwise, self.record.seed, tick)
                else:
                    self._scores = all_scores(self.model, self.posterior, self.record.seed, tick)
        return self._scores

    @property
    def _draws(self) -> int:
        return self.tree["posterior"].sizes["chain"] * self.tree["posterior"].sizes["draw"]

    def why_no(self, criterion: str) -> str:
        """Say why this fit lacks a criterion; empty text if it has it."""
        if criterion not in CRITERIA:
            raise UrnboxError(f"There is no criterion {criterion!r}. Choose from {', '.join(CRITERIA)}.")
        if criterion in self.scores():
            return ""
        if criterion not in LEAVING_PEOPLE_OUT:
            return "AIC and BIC apply only to the pooled and unpooled forms of a rule"
        if self.record.pooling == "unpooled":
            return "an unpooled model has no population from which to predict a new person"
        return "there is only one participant, so none can be left out"

    def pointwise(self, criterion: str) -> Score:
        """Give one criterion as plain arrays."""
        if why := self.why_no(criterion):
            raise UrnboxError(f"{self.name} has no {criterion}: {why}. Use 'waic' or 'loo'.")
        score = read_score(self.scores(), criterion, pd.factorize(self.table["participant"])[0], self._draws)
        warnings = ["" if self.converged else "the fit did not converge", score.warning]
        return replace(score, warning="; ".join(filter(None, warnings)))

    def score(self, criterion: str = "lopo") -> ELPDData:
        """Give ``lopo``, ``waic``, ``loo`` or ``lopo_by_choice`` for ``az.compare`` and its plots."""
        from urnbox.results.elpd import as_elpd_data

        return as_elpd_data(self.pointwise(criterion), criterion, self.table["participant"], self._draws)

    def with_log_likelihood(self) -> xr.DataTree:
        """Give ``tree`` with a ``log_likelihood`` group: 8 bytes for every draw and trial."""
        tree = self.tree.copy()
        if "log_likelihood" not in tree:
            tree["log_likelihood"] = log_likelihood_group(self.model, self.posterior.random_effects)
        return tree

    @cached_property
    def idata(self) -> xr.DataTree:
        """Every group that ArviZ reads, without the sampler's own variables, which ``tree`` keeps.

        It is made on first use, at 16 bytes a draw and trial.
        """
        tree, groups = self.tree.copy(), {"constant_data": constant_group(self.table)}
        if self._own_graph:
            draws, rng = self.tree["posterior"].to_dataset(), stream(self.record.seed, "idata")
            groups |= self._own_graph.prior_groups(draws, PRIOR_DRAWS, rng)
        elif not self.record.graph:
            groups |= drawn_groups(self.model, self.posterior, self.record.seed)
        for name, group in groups.items():
            tree[name] = group
        return without_sampler_variables(tree, self.stored_summary)

    def _players(self, study: Study | None, rng: np.random.Generator) -> Players:
        """Bind the posterior to the fitted trials, or to those of another study."""
        if self._own_graph:
            table = None if study is None else trials_to_predict(self._own_graph.rules[0], study)
            return self._own_graph.players(self.tree["posterior"].to_dataset(), table)
        if self.record.graph:
            raise UrnboxError(
                f"This needs the graph of {self.name}, and a saved fit holds no code. Write the model again, "
                "and call urnbox.fit(trials, model, idata=fit.tree), which does not sample."
            )
        fitted = self.model
        model = fitted if study is None else bound_for_prediction(fitted, trials_to_predict(fitted, study))
        hyperparameters, people = flat(self.posterior.hyperparameters), flat(self.posterior.random_effects)

        def at(draw: int) -> tuple[list[np.ndarray], np.ndarray]:
            effects = people[draw]
            if study is not None:
                effects = carried_over(fitted, model, hyperparameters[draw], effects, rng)
            return [model.theta(effects)], np.ones((model.cell.size, 1))

        return Players([model], model.cell, model.participant, at)

    def replays(self, draws: int, rng: np.random.Generator, prior: bool = False) -> np.ndarray:
        """Pick some of the encoded outcomes that a user's own graph has replayed, as draw × trial."""
        tree, group = (self.idata, "prior_predictive") if prior else (self.tree, "posterior_predictive")
        if group not in tree:
            raise UrnboxError(
                f"The prior of {self.name} cannot be drawn from: the fit was loaded without its graph, or "
                "that has a Potential or a flat prior. Check the posterior instead."
            )
        codes = flat(tree[group]["outcome"].to_numpy())
        return codes[rng.choice(len(codes), draws, replace=len(codes) < draws)].astype(np.int64)

    @takes(ReadOptions)
    def predict(self, draws: int = 100, *, trials: Any = None, seed: int = 0, **options: Any) -> pd.DataFrame:
        """Simulate answers under posterior draws. The column ``draw`` numbers the simulations.

        Parameters
        ----------
        trials
            New trials or a design, in place of the fitted trials. People of the fit keep their parameters,
            and others are drawn from the population. A design without participants goes to all in the fit.
        **options
            Those of ``read``, for ``trials``.
        """
        if not isinstance(draws, Integral):
            raise UrnboxError("draws must be a whole number. To predict new trials, pass them as trials=.")
        draws, rng = whole_number(draws, "draws"), stream(seed, "predict")
        if trials is None and self.record.graph:
            stimuli, outcomes = Replayed(self.name, self.task).decode(self.replays(draws, rng))
            studies = [self.task.record(stimuli, outcome) for outcome in outcomes]
        else:
            players = self._players(None if trials is None else read(trials, responses=False, **options), rng)
            studies = [players.play(k, rng) for k in rng.integers(self._draws, size=draws)]
        numbered = (self.task.as_input(study).assign(draw=k) for k, study in enumerate(studies))
        return pd.concat(numbered, ignore_index=True)

    @property
    def has_latents(self) -> bool:
        """False for a user's own rule or graph, if the fit was loaded without it."""
        return self.has_model or self._own_graph is not None

    def latents(self, draws: int | None = None, *, seed: int = 0) -> pd.DataFrame:
        """Give the model's quantities at each step of each trial, in order, as regressors for EEG or fMRI.

        A row has her belief ``p_red``, her ``bayesian_surprise`` and ``predictive_surprise`` in nats, the
        ``log_likelihood`` of what she then did, each action's probability and logit, the rule's memories and
        further quantities, and the columns that change within a trial.

        Parameters
        ----------
        draws
            Give the rows under each of so many posterior draws, which the column ``draw`` numbers. By
            default they are posterior means.
        seed
            Picks those draws.

        Examples
        --------
        >>> fit = urnbox.fit(urnbox.example("urn").query("condition == 'PcLu'"), "weighting").fit
        >>> fit.latents()[["participant", "trial", "p_red", "bayesian_surprise"]]
        """
        count, rng = None if draws is None else whole_number(draws, "draws"), stream(seed, "latents")
        return latents_table(self._players(None, rng), self._draws, count, rng)

    @cached_property
    def effect_draws(self) -> Effects:
        """The draws from which effects, contrasts and findings are computed."""
        if not self.model.formulas:
            raise UrnboxError(f"{self.name} was fitted without a formula. Pass one, like 'alpha ~ group'.")
        return Effects(self.model, self.posterior)

    @cached_property
    def effects(self) -> pd.DataFrame:
        """Each formula term on the link scale, with its contrast on the natural scale."""
        table = effects_table(self.effect_draws, self.record, self.stored_summary)
        return self._marked(self.labelled(table))

    def contrasts(self, *names: str, rope: Any = None, behaviour: bool = True) -> pd.DataFrame:
        """Give contrasts on the natural scale and in predicted behaviour.

        Parameters
        ----------
        *names
            Such as ``"group: patients - controls"``; the column may be left out where the levels tell it.
            ``"2 - 1 at arm=therapy"`` holds another predictor, ``"(therapy - waitlist) x (2 - 1)"`` is a
            difference of differences, and a term such as ``"arm:session"`` gives all of its own. By default,
            those of every term.
        rope
            Half-widths of regions of practical equivalence, by quantity: ``{"draws_to_decision": 0.5}``.
        behaviour
            Also predict the task's measures, which takes most of the time.
        """
        effects = self.effect_draws
        check_contrasts([self.model], (), rope)
        return self.labelled(
            contrasts_table(effects, self.record, self.stored_summary, names, rope, behaviour)
        )

    @cached_property
    def correlations(self) -> pd.DataFrame:
        """Each parameter's correlation with each score in its formula, from inside the model."""
        return self._marked(self.labelled(correlations_table(self.effect_draws, self.record)))

    @cached_property
    def reliability(self) -> pd.DataFrame:
        """The correlations of each parameter with itself between the levels of a within-person factor."""
        population = regression(self.model) if self.record.formulas else None
        return reliability_table(self.summary, population, self.at_bound)

    def _marked(self, table: pd.DataFrame) -> pd.DataFrame:
        return table.assign(at_bound=table["parameter"].isin(list(self.at_bound)))

    def save(self, path: str | PathLike[str]) -> None:
        """Write one netCDF file, which ``load`` reads. It holds no code."""
        saved = SavedFit(self.record, self.tree, self.saved_table, self.stored_summary, self.scores())
        write_fit(saved, Path(path).expanduser())
        self.digests.add(digest(Path(path).expanduser()))

    @property
    def _remedy(self) -> str:
        """What to do if the fit has not converged."""
        if self.record.sampler == GIVEN:
            return "Sample longer, or leave out idata=, so that urnbox samples until it converges."
        if self.record.graph and self.record.divergences:
            return "Write the people's variables non-centred, tighten the priors, or raise target_accept."
        other = (
            "use the default sampler"
            if self.record.sampler == "nuts" and self.has_model
            else "simplify the model"
        )
        return f"Raise --max-iterations, or {other}."

    @property
    def typical_rows(self) -> pd.DataFrame:
        """The summary's rows of a pooled or hierarchical fit's typical values, by parameter.

        Without its rule, a fit does not know which those are, and gives all that describe its population.
        """
        rows = self.stored_summary[self.stored_summary["participant"] == ""].set_index("parameter")
        if not self.has_model:
            return rows
        centres = {}
        for p in self.parameters:
            if self.record.pooling == "pooled":
                centres[p.name] = p.name
            elif p.family and not self.record.formulas:
                centres[p.family.centre] = p.name
            else:
                centres[p.variable(Role.LINK_MEAN if p.link == IDENTITY else Role.MEDIAN)] = p.name
        return rows.loc[[name for name in centres if name in rows.index]].rename(centres)

    def convergence_notes(self) -> Iterator[Note]:
        table, record = self.stored_summary, self.record
        if not self.converged:
            yield Kind.NOT_CONVERGED(
                iterations=record.iterations,
                r_hat=table["r_hat"].max(),
                ess=table[["ess_bulk", "ess_tail"]].min().min(),
                divergences=record.divergences,
                remedy=self._remedy,
            )

    @property
    def warnings(self) -> list[str]:
        """Why this fit's numbers should not be taken at face value."""
        notes = [*self.convergence_notes(), *bound_notes(self.stored_summary, self.record.pooling)]
        still: list[str] = []
        for variable, rows in self.stored_summary.groupby("variable", sort=False):
            flagged = rows[rows["hardly_moved"] & rows["bound"].isna()]
            if (flagged["participant"] == "").all():
                still += (
                    flagged["parameter"].tolist() if len(flagged) < 4 else [f"{len(flagged)} of {variable}"]
                )
            elif 2 * len(flagged) >= len(rows):
                still.append(f"{variable} of {flagged['participant'].nunique()} participants")
        if still:
            notes.append(Kind.HARDLY_MOVED(names=still))
        return [str(note) for note in notes]

    @property
    def headline(self) -> str:
        size = f"{self.table['participant'].nunique():,} participants, {len(self.table):,} trials"
        return f"{self.name} in condition {self.condition}: {size}"

    def tables(self) -> dict[str, pd.DataFrame]:
        return {"summary.csv": self.summary}

    def overview(self) -> pd.DataFrame:
        """Give the population's rows of the summary; if it has none, the spread of participants' medians."""
        table = self.summary
        if self.record.pooling != "unpooled":
            is_correlation = self.stored_summary["variable"] == Role.CORRELATION.value
            table = table[(table["participant"] == "") & ~is_correlation]
            return table.drop(columns=["participant", "moved_from_prior"])
        groups, tail = table.groupby("parameter", sort=False), (1 - self.record.level) / 2
        spread = {"median": 0.5, "lower": tail, "upper": 1 - tail}
        overview = groups.agg({"r_hat": "max", "ess_bulk": "min", "ess_tail": "min"}).assign(
            **{name: groups["median"].quantile(share) for name, share in spread.items()},
            converged=self.converged,
        )
        # Where half of the people are at a bound, so is their median.
        overview["at_bound"] = groups["at_bound"].mean() >= 0.5
        columns = [*spread, "r_hat", "ess_bulk", "ess_tail", "converged", "at_bound"]
        if "part" in table:
            overview["part"], columns = groups["part"].first(), [*columns, "part"]
        overview.index = overview.index + " (across people)"
        return self.labelled(overview[columns].reset_index())

    def shown(self) -> dict[str, pd.DataFrame]:
        columns = ["parameter", "median", "lower", "upper", "r_hat", "ess_bulk", "ess_tail", "note"]
        parts = by_part(f"Medians and {self.record.level:.0%} intervals", self.overview())
        return {title: in_words(rows)[columns] for title, rows in parts}

    def remarks(self) -> list[str]:
        return [*self.warnings, *map(str, self.record.notes)]
