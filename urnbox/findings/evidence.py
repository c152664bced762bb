"""Gather the evidence on a study's questions: from people's behaviour, and from the models' parameters."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial

import numpy as np
import pandas as pd

from urnbox.findings.records import Family, Subject
from urnbox.findings.verdicts import SHARE_OF_ATYPICAL, Estimate, Evidence
from urnbox.inference.posterior.contrasts import Contrast, Predictors
from urnbox.models.model import find_cells
from urnbox.models.parameters import Parameter
from urnbox.models.populations.formulas import Design, parse_formula
from urnbox.models.populations.predictors import Averaging, levels, with_baselines
from urnbox.models.responses.reports import NOISE
from urnbox.models.tasks.words import Words
from urnbox.results.adjusted import Linear, cell_means, regress
from urnbox.results.analysis import Analysis
from urnbox.results.at_bounds import all_sides_at_bound
from urnbox.results.descriptives import EVERYONE, MOST_VERSIONS
from urnbox.results.fit import Fit
from urnbox.results.group_tests import MOST_LEVELS

RANKS, TYPICAL_PEOPLE = "ranks", "typical people"
"""The other analyses of a measure. Either may show that a difference of means rests on a few people."""


def quantity(p: Parameter) -> str:
    return p.quantity or p.name


def meaning(p: Parameter, words: Words) -> str:
    return words.quantities.get(quantity(p)) or p.meaning or p.name


def is_habit(p: Parameter) -> bool:
    return p.of_response and p.name != NOISE.name


def atypical_people(analysis: Analysis, condition: str) -> list[str]:
    """Name those who are probably atypical, under the best model of a condition that has such a class."""
    fits = (
        analysis.comparison.ranked(condition) if condition in analysis.comparison.fits else analysis.leading()
    )
    chances = next((fit.p_atypical for fit in fits if fit.p_atypical is not None), None)
    return [] if chances is None else chances.index[chances > 0.5].tolist()


def speakers(contenders: Sequence[Fit], words: Words) -> dict[Parameter, Fit]:
    """Pick the parameters of which findings speak, each with the best of the contenders that has it.

    They are the leading model's, and those that the task asks about.
    """
    with_beliefs = [fit for fit in contenders if not all(p.of_response for p in fit.parameters)]
    leader = (with_beliefs or contenders)[0]
    chosen = {p.name: (p, leader) for p in leader.parameters}
    for fit in contenders:
        known = {quantity(p) for p, _ in chosen.values()}
        chosen |= {p.name: (p, fit) for p in fit.parameters if quantity(p) in words.quantities.keys() - known}
    return dict(chosen.values())


def _of_draws(fit: Fit, p: Parameter, contrast: Contrast) -> tuple[Estimate, str]:
    first, second, standardised, scale = fit.effect_draws.of_parameter(p, contrast)
    limits = partial(np.quantile, first - second), partial(np.quantile, standardised)
    return Estimate(float(np.median(first)), float(np.median(second)), *limits), scale


def _of_regression(found: Linear, k: int) -> Estimate:
    """Read the k-th contrast, whose high side, low side and difference are combinations 3k to 3k + 2."""
    from scipy.special import stdtrit

    first, second, estimate = found.estimate[3 * k : 3 * k + 3]

    def difference(shares: np.ndarray) -> np.ndarray:
        return estimate + np.where(
            shares == 0.5, 0, found.error[3 * k + 2] * stdtrit(found.df[3 * k + 2], shares)
        )

    return Estimate(first, second, difference, lambda shares: difference(shares) / max(found.sd, 1e-300))


def _of_counts(first: np.ndarray, second: np.ndarray) -> Estimate:
    """Compare two shares by joining their exact intervals, as Newcombe (1998) joins Wilson's."""
    from scipy.special import betaincinv

    def reach(flags: np.ndarray, shares: np.ndarray) -> np.ndarray:
        yes, is_upper = flags.sum(), shares > 0.5
        limits = betaincinv(yes + is_upper, flags.size - yes + ~is_upper, shares)
        return np.where(np.isnan(limits), 0, limits - flags.mean())

    def difference(shares: np.ndarray) -> np.ndarray:
        distance = np.hypot(reach(first, shares), reach(second, 1 - shares))
        return first.mean() - second.mean() + np.sign(shares - 0.5) * distance

    return Estimate(first.mean(), second.mean(), difference, lambda shares: shares * np.nan)


class Questions:
    """Some contrasts in one condition, and the trials that bear on them.

    Parameters
    ----------
    cell, values, version
        By trial: its cell among those of ``predictors``, its measures, and its version of the task.
    atypical
        The ids of those who are probably atypical.
    """

    def __init__(
        self,
        condition: str,
        predictors: Predictors,
        contrasts: Sequence[Contrast],
        cell: np.ndarray,
        values: pd.DataFrame,
        versions: pd.DataFrame,
        atypical: Sequence[str] = (),
    ) -> None:
        self.condition, self.predictors, self.contrasts = condition, predictors, contrasts
        self._cell, self._values = cell, values.reset_index(drop=True)
        self._version = versions.assign(_all=0).groupby(["_all", *versions], dropna=False).ngroup().to_numpy()
        if self._version.max() >= MOST_VERSIONS:
            self._version = np.zeros_like(self._version)
        self._person, self._ids = pd.factorize(predictors.cells["participant"])
        self._is_atypical = predictors.cells["participant"].isin(atypical).to_numpy()

    @cached_property
    def _design(self) -> tuple[np.ndarray, np.ndarray]:
        """The columns of all the formulas, and each contrast's weights on them: high, low, difference."""
        designs = self.predictors.designs.values()
        sides = (np.hstack([self.predictors.sides(own, c) for own in designs]) for c in self.contrasts)
        weights = [row for high, low in sides for row in (high, low, high - low)]
        return np.hstack([own.basis for own in designs]), np.array(weights)

    def _regress(self, by_cell: np.ndarray, typical_only: bool = False) -> Linear:
        x, weights = self._design
        return regress(np.where(typical_only & self._is_atypical, np.nan, by_cell), x, self._person, weights)

    def _evidence(
        self, contrast: Contrast, estimate: Estimate, name: str, words: str, family: Family
    ) -> Evidence:
        predictors = self.predictors
        subject = Subject(
            condition=self.condition,
            term=predictors.term_of(contrast),
            contrast=contrast,
            quantity=name,
            meaning=words,
            family=family,
            adjusted_for=tuple(predictors.adjusted_for(contrast)),
            averaged_over=tuple(predictors.averaged_over(contrast)),
        )
        slopes = (abs(s.high - s.low) / (2 * predictors.sd(s.column)) for s in contrast.steps if s.is_slope)
        return Evidence(subject, estimate, span=math.prod(slopes))

    def in_atypical_people(self, level: float) -> Iterator[Evidence]:
        """Find groups with clearly more atypical people than another, who are then a real subgroup."""
        compared = [
            c for c in self.contrasts if not c.is_interaction and c.columns <= set(self.predictors.groupings)
        ]
        if self._is_atypical.any():
            for contrast in compared:
                people = (np.unique(self._person[self.predictors.rows(at)]) for _, at in contrast.corners())
                first, second = (np.isin(own, self._person[self._is_atypical]) for own in people)
                estimate = _of_counts(first, second) if first.size and second.size else None
                if estimate and estimate.sign(SHARE_OF_ATYPICAL * (1 - level) / len(compared)):
                    found = self._evidence(
                        contrast, estimate, "atypical", "the share of atypical people", Family.ATYPICAL
                    )
                    yield replace(found, subject=replace(found.subject, adjusted_for=()))

    def in_behaviour(self, words: Words, level: float) -> Iterator[Evidence]:
        """Regress each person's mean of the task's measures on the predictors."""
        subgroups = list(self.in_atypical_people(level))
        for name in words.spoken_of(self._values.dropna(axis=1, how="all")):
            means = cell_means(self._values[name], self._cell, self._version)
            everyone, ranks = self._regress(means), pd.Series(means.round(9)).rank().to_numpy()
            others = {RANKS: self._regress(ranks)}
            if self._is_atypical.any():
                others[TYPICAL_PEOPLE] = self._regress(means, typical_only=True)
            for k, contrast in enumerate(self.contrasts):
                is_of_subgroup = contrast in [one.subject.contrast for one in subgroups]
                rivals = {} if is_of_subgroup else {n: _of_regression(own, k) for n, own in others.items()}
                found = self._evidence(
                    contrast, _of_regression(everyone, k), name, words.meaning(name), Family.MEASURE
                )
                yield replace(
                    found, influence=pd.Series(everyone.influence[3 * k + 2], self._ids), rivals=rivals
                )
        yield from subgroups

    def in_parameters(self, contenders: Sequence[Fit], words: Words) -> Iterator[Evidence]:
        """Read the posteriors. Each contender that has the same quantity is a rival."""
        for p, fit in speakers(contenders, words).items():
            effects, family = fit.effect_draws, Family.HABIT if is_habit(p) else Family.PARAMETER
            # People's estimates serve only to tell how this finding correlates with the others.
            people = effects.population.unconstrained(effects.random_effects.mean(axis=0)[None])[0]
            by_trial = pd.Series(people[fit.parameters.index(p)][fit.model.cell])
            by_cell = by_trial.groupby(contenders[0].model.cell).mean().to_numpy()
            pulls = self._regress(by_cell, typical_only=True).influence
            alike = [
                (f, q)
                for f in contenders
                for q in f.parameters
                if f is not fit and quantity(q) == quantity(p)
            ]
            for k, contrast in enumerate(self.contrasts):
                if not effects.bears_on(p, contrast):
                    continue
                estimate, scale = _of_draws(fit, p, contrast)
                found = self._evidence(contrast, estimate, p.name, meaning(p, words), family)
                at_bound = all_sides_at_bound(fit.stored_summary, effects.predictors, contrast, p.name)
                yield replace(
                    found,
                    subject=replace(
                        found.subject, model=fit.name, converged=fit.converged, scale=scale, at_bound=at_bound
                    ),
                    influence=pd.Series(pulls[3 * k + 2], self._ids),
                    rivals={
                        f.name: _of_draws(f, q, contrast)[0]
                        for f, q in alike
                        if f.effect_draws.bears_on(q, contrast)
                    },
                )


def _of_formulas(analysis: Analysis, condition: str, contenders: Sequence[Fit]) -> Iterator[Evidence]:
    """Ask about each term, by the contrasts that the user named for it, or else by all of its own."""
    model, predictors = contenders[0].model, contenders[0].effect_draws.predictors
    named = predictors.chosen(analysis.contrast) if analysis.contrast else []
    contrasts = [
        contrast
        for term in predictors.terms
        for contrast in [own for own in named if predictors.term_of(own) == term] or predictors.of_term(term)
    ]
    described, cells = analysis.described, pd.MultiIndex.from_frame(model.cells.astype(object))
    cell = cells.get_indexer(pd.MultiIndex.from_frame(described.trials[list(model.cells)].astype(object)))
    rows = (cell >= 0) & described.trials["condition"].isin(model.table["condition"].unique()).to_numpy()
    atypical = atypical_people(analysis, condition)
    questions = Questions(
        condition,
        predictors,
        contrasts,
        cell[rows],
        described.values[rows],
        described.versions[rows],
        atypical,
    )
    yield from questions.in_behaviour(described.words, described.level)
    yield from questions.in_parameters(contenders, described.words)


def _of_by(analysis: Analysis, by: str, condition: str, rows: np.ndarray) -> Iterator[Evidence]:
    """Compare behaviour between the levels of a column that no formula has."""
    described = analysis.described
    trials = described.trials.iloc[rows]
    if not 1 < trials[by].nunique() <= MOST_LEVELS:
        return
    order = levels(
        with_baselines(described.trials, {k: v for k, v in analysis.baselines.items() if k == by})[by]
    )
    # A formula could not name every column, so this one goes by another name.
    table = trials[["participant"]].assign(level=pd.Categorical(trials[by].astype(object), order))
    cell, cells = find_cells(table, ["participant", "level"], "hierarchical")
    averaging = Averaging(cells["participant"].to_numpy())
    predictors = Predictors([Design(parse_formula("~ level"), cells, averaging)], cells, averaging)
    versions = described.versions.iloc[rows].join(trials.filter(["session"]))
    values, atypical = described.values.iloc[rows], atypical_people(analysis, condition)
    questions = Questions(
        condition, predictors, predictors.of_term("level"), cell, values, versions, atypical
    )
    for found in questions.in_behaviour(described.words, described.level):
        contrast = Contrast((found.subject.contrast.steps[0]._replace(column=by),))
        yield replace(found, subject=replace(found.subject, term=by, contrast=contrast))


def gather_evidence(analysis: Analysis) -> Iterator[Evidence]:
    asked = set()
    for condition in analysis.comparison.fits:
        if contenders := analysis.comparison.contenders(condition, lambda fit: fit.has_predictors):
            asked |= set(contenders[0].model.cells)
            yield from _of_formulas(analysis, condition, contenders)
    if analysis.by is not None and analysis.by not in asked:
        conditions = analysis.described.conditions
        together = pd.Series(EVERYONE, conditions.index) if analysis.by == "condition" else conditions
        for condition, rows in together.groupby(together, sort=False).indices.items():
            yield from _of_by(analysis, analysis.by, str(condition), rows)
