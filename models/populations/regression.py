"""A Gaussian population on the link scale, whose means follow formulas and whose effects are correlated."""

import copy
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from urnbox.models.errors import UrnboxError
from urnbox.models.links import IDENTITY, LOG, LOGIT
from urnbox.models.parameters import Parameter
from urnbox.models.populations.formulas import Design, Formula
from urnbox.models.populations.gaussian import Gaussian, correlation_root, partial_correlations
from urnbox.models.populations.group_spreads import GroupSpreads
from urnbox.models.populations.population import Effect, Hyperparameter, PriorChoice, Variables
from urnbox.models.populations.predictors import Averaging
from urnbox.models.populations.priors import Prior
from urnbox.models.populations.roles import Meaning, Role

MOST_EFFECTS = 20
_RESIDUAL = Prior.parse("Normal(0, 1)")


def level_labels(cells: pd.DataFrame, columns: list[str]) -> list[str]:
    """Label each cell by its levels, such as ``session=1, condition=limited``."""
    return [
        ", ".join(
            f"{c}={v:.12g}" if isinstance(v, float) else f"{c}={v}" for c, v in zip(columns, row, strict=True)
        )
        for row in cells[columns].to_numpy(object)
    ]


def varying_within(cells: pd.DataFrame, columns: list[str]) -> list[str]:
    """Pick the columns that take several values for one participant."""
    return [name for name in columns if cells.groupby("participant")[name].nunique().max() > 1]


def _has_levels(design: Design, cells: pd.DataFrame, name: str) -> bool:
    return name in design.categorical or cells[name].nunique() == 2


def _groups(design: Design, cells: pd.DataFrame) -> list[str]:
    """Pick the predictors that make groups of people."""
    within = varying_within(cells, design.formula.columns)
    return [
        name for name in design.formula.columns if name not in within and _has_levels(design, cells, name)
    ]


def _participant_effects(
    design: Design, cells: pd.DataFrame, participant: np.ndarray
) -> tuple[list[str], int, np.ndarray, np.ndarray]:
    """Give each person an effect per level of the within-person factors, and a slope on what is left.

    Leaving one out would treat a person's cells as independent evidence on that predictor. Returns the
    labels, how many of them are levels, the loadings (cell × effect), and the weights (coefficient × effect ×
    participant) with which the loadings rebuild the design.
    """
    within = varying_within(cells, design.formula.columns)
    factors = [name for name in within if _has_levels(design, cells, name)]
    levels, level = np.unique(level_labels(cells, factors), return_inverse=True)
    labels, loading = levels.tolist(), np.eye(levels.size)[level]
    position = pd.Series(participant).groupby(participant).cumcount().to_numpy()

    def by_participant(matrix: np.ndarray) -> np.ndarray:
        stacked = np.zeros((participant.max() + 1, position.max() + 1, matrix.shape[1]))
        stacked[participant, position] = matrix
        return stacked

    while len(labels) <= MOST_EFFECTS:
        weights = np.linalg.pinv(by_participant(loading)) @ by_participant(design.basis)
        missed = (
            np.abs(by_participant(loading) @ weights - by_participant(design.basis)).max(axis=(0, 1)) > 1e-8
        )
        if not missed.any():
            return labels, levels.size, loading, weights.transpose(2, 1, 0)
        labels.append(f"slope of {design.terms[missed.argmax()]}")
        loading = np.column_stack([loading, design.basis[:, missed.argmax()]])
    raise UrnboxError(_too_many(len(labels)))


def count_effects(formula: Formula, cells: pd.DataFrame) -> int:
    """Count a formula's participant effects. Any number over the limit is given as one more than it."""
    design = Design(formula, cells)
    try:
        return len(_participant_effects(design, cells, pd.factorize(cells["participant"])[0])[0])
    except UrnboxError:
        return MOST_EFFECTS + 1


def _coefficient_prior(p: Parameter) -> str:
    """Give the default prior of a standardised term.

    Two equal groups lie one coefficient to each side of the mean. With the spread of the mean's own prior,
    neither then says anything about the other. Towards a parameter's bounds the likelihood levels off, and a
    heavy tail would let a group drift along that plateau, so only unbounded parameters get one.
    """
    spread = Prior.parse(p.prior).centre_and_spread[1]
    if p.link == IDENTITY:
        return f"StudentT(3, mu=0, sigma={spread:.2g})"
    return f"Normal(0, {max(spread, 1.5):.2g})"


def _too_many(count: int) -> str:
    return (
        f"These formulas give each participant {count} effects, one per parameter and level of the "
        f"predictors that vary within a person; the limit is {MOST_EFFECTS}. Use fewer levels, or numbers."
    )


def _block_diagonal(blocks: list[np.ndarray]) -> np.ndarray:
    """Join each parameter's weights, as coefficient × effect × participant."""
    ends = np.cumsum([block.shape[:2] for block in blocks], axis=0)
    weights = np.zeros((*ends[-1], blocks[0].shape[2]))
    for block, (k, d) in zip(blocks, ends, strict=True):
        weights[k - block.shape[0] : k, d - block.shape[1] : d] = block
    return weights


def variance_between(root: np.ndarray, loadings: np.ndarray, shares: np.ndarray | float) -> np.ndarray:
    """Give draws of the variance between people, lᵀΣl, averaged over the rows l of ``loadings``."""
    return ((loadings.T * shares) @ loadings @ root * root).sum(axis=(1, 2))


class Regression(Gaussian):
    """The means follow formulas, and the effects are correlated, with an LKJ(1) prior.

    If it is ``robust``, the groups in a parameter's formula have their own sds, and there is an atypical
    class. The hyperparameters are the coefficients, the sds, the groups' contrasts, and the correlations.
    """

    def __init__(
        self,
        parameters: tuple[Parameter, ...],
        formulas: Mapping[str, Formula],
        cells: pd.DataFrame,
        priors: PriorChoice,
        averaging: Averaging,
        robust: bool,
    ) -> None:
        self.participant_of_cell = pd.factorize(cells["participant"])[0].astype(np.int64)
        self.parameters, self.averaging, self.coords = parameters, averaging, {}
        self.designs = {p.name: Design(formulas[p.name], cells, averaging) for p in parameters}
        people = cells.drop_duplicates("participant")
        self.spreads = {
            name: GroupSpreads(people[_groups(design, cells) if robust else []])
            for name, design in self.designs.items()
        }
        coefficients, scales, contrasts, effects, loadings, blocks = [], [], [], [], [], []
        for p in parameters:
            design = self.designs[p.name]
            labels, n_levels, loading, weights = _participant_effects(design, cells, self.participant_of_cell)
            coefficients += self._coefficients(p, priors)
            name, dim = p.variable(Role.SD), f"level_{p.name}" if len(labels) > 1 else None
            scale = Hyperparameter(name, LOG, priors.pick({name: LOG}, name, p.sd_prior), dim)
            scales += [scale] * len(labels)
            contrasts += self._sd_contrasts(p, priors)
            self.coords |= {dim: [label or "Intercept" for label in labels]} if dim else {}
            effects += [
                Effect(p, _RESIDUAL, label=label, is_slope=d >= n_levels) for d, label in enumerate(labels)
            ]
            loadings.append(loading.T)
            blocks.append(weights)
        if len(effects) > MOST_EFFECTS:
            raise UrnboxError(_too_many(len(effects)))
        self.effects, self.loading = tuple(effects), np.concatenate(loadings)
        self._set_weights(blocks, people)
        self.hyperparameters = (*coefficients, *scales, *contrasts, *self._partial_correlations())
        priors.chosen |= {"correlation": "LKJ(1)"} if len(effects) > 1 else {}
        if robust:
            self._add_atypical_class(priors)
        roles = [Role.LINK_MEAN, Role.COEFFICIENT, Role.SD, Role.MEDIAN, Role.EFFECT]
        roles += [Role.SD_COEFFICIENT, Role.SD_RATIO]
        self.meanings = {p.variable(role): Meaning(role, p.name) for p in parameters for role in roles}
        self.meanings |= {role.value: Meaning(role) for role in (Role.CORRELATION, Role.PARTIAL_CORRELATION)}
        present = self.variables(np.zeros((1, len(self.hyperparameters))))
        self.meanings = {name: meaning for name, meaning in self.meanings.items() if name in present}

    def _set_weights(self, blocks: list[np.ndarray], people: pd.DataFrame) -> None:
        """``blocks`` has the weights of each parameter's coefficients."""
        means = _block_diagonal(blocks)
        sds = np.eye(len(self.effects))[:, :, None] * np.ones(len(people))
        groups = [
            spreads.at(people).T[:, None, :].repeat(block.shape[1], axis=1)
            for spreads, block in zip(self.spreads.values(), blocks, strict=True)
        ]
        scales = np.concatenate([sds, _block_diagonal(groups)])
        self.weights = np.concatenate([means, np.zeros_like(scales)])
        self.scale_weights = np.concatenate([np.zeros_like(means), scales])

    def for_cells(self, fitted: pd.DataFrame, cells: pd.DataFrame) -> Regression:
        """Give this population, which is of the cells ``fitted``, for the people of other cells."""
        new, before = copy.copy(self), self.n_participants
        new.participant_of_cell = pd.factorize(cells["participant"])[0].astype(np.int64)
        participant = np.append(self.participant_of_cell, before + new.participant_of_cell)
        both = pd.concat([fitted, cells], ignore_index=True).assign(participant=participant)
        loadings, blocks = [], []
        for p in self.parameters:
            design = copy.copy(self.designs[p.name])
            basis = design.at(cells)
            design.check_finite(basis, cells)
            design.basis = np.concatenate([design.basis, basis])
            labels, _, loading, weights = _participant_effects(design, both, participant)
            if labels != [effect.label for effect in self.effects if effect.parameter == p]:
                raise UrnboxError(
                    f"The predictors of {design.formula.text!r} vary within a new person in a way that they "
                    "did in nobody in the fit. Give each of her sessions an id of its own."
                )
            loadings.append(loading[len(fitted) :].T)
            blocks.append(weights[:, :, before:])
        new.loading = np.concatenate(loadings)
        new._set_weights(blocks, cells.drop_duplicates("participant"))
        return new

    def _coefficients(self, p: Parameter, priors: PriorChoice) -> list[Hyperparameter]:
        terms = self.designs[p.name].terms
        mean, slope = p.variable(Role.LINK_MEAN), p.variable(Role.COEFFICIENT)
        prior = priors.pick({mean: IDENTITY, p.link_name: IDENTITY}, mean, p.prior)
        hyperparameters = [Hyperparameter(mean, IDENTITY, prior, mean_of=p)]
        if len(terms) > 1:
            prior = priors.pick({slope: IDENTITY}, slope, _coefficient_prior(p))
            hyperparameters += [Hyperparameter(slope, IDENTITY, prior, f"basis_{p.name}")] * (len(terms) - 1)
            self.coords |= {f"basis_{p.name}": terms[1:], f"term_{p.name}": terms}
        return hyperparameters

    def _sd_contrasts(self, p: Parameter, priors: PriorChoice) -> list[Hyperparameter]:
        spreads, name, dim = self.spreads[p.name], p.variable(Role.SD_COEFFICIENT), f"sd_basis_{p.name}"
        count = spreads.basis.shape[1]
        if not count:
            return []
        self.coords |= {dim: [str(k) for k in range(count)], f"group_{p.name}": spreads.labels}
        return [
            Hyperparameter(name, IDENTITY, priors.pick({name: IDENTITY}, name, "Normal(0, 1)"), dim)
        ] * count

    def _partial_correlations(self) -> list[Hyperparameter]:
        """Independent Beta priors on these are the LKJ prior (Lewandowski, Kurowicka and Joe 2009)."""
        names = [e.parameter.link_name + (f"[{e.label}]" if e.label else "") for e in self.effects]
        rows, columns = np.tril_indices(len(names), -1)
        self.pairs = [(self.effects[j], self.effects[d]) for d, j in zip(rows, columns, strict=True)]
        self.coords["effect"] = names
        self.coords["pair"] = [f"{names[j]} & {names[d]}" for d, j in zip(rows, columns, strict=True)]
        shapes = (len(names) - columns) / 2
        return [Hyperparameter("lkj", LOGIT, Prior.parse(f"Beta({b}, {b})", LOGIT), "pair") for b in shapes]

    @property
    def is_joint(self) -> bool:
        return True

    @property
    def factors(self) -> set[str]:
        """The columns that are predictors by their levels."""
        return {name for design in self.designs.values() for name in design.categorical}

    def coefficients(self, hyperparameters: Mapping[str, Any], p: Parameter, ops: Any = np) -> Any:
        """Stack one parameter's coefficients on its design's basis along a last axis."""
        mean = hyperparameters[p.variable(Role.LINK_MEAN)][..., None]
        slopes = hyperparameters.get(p.variable(Role.COEFFICIENT))
        return mean if slopes is None else ops.concatenate([mean, slopes], axis=-1)

    def loadings(self, p: Parameter) -> np.ndarray:
        """Give the weight of each participant effect in one parameter, as cell × effect."""
        return self.loading.T * [e.parameter.name == p.name for e in self.effects]

    def spread(self, root: np.ndarray, p: Parameter) -> np.ndarray:
        """Give a parameter's link-scale sd between typical people, from draws of ``covariance_root``."""
        return np.sqrt(variance_between(root, self.loadings(p), self.designs[p.name].shares))

    def ignoring_predictors(self, hyperparameters: np.ndarray) -> np.ndarray:
        """Give hyperparameters without effects, with these draws' mean and covariance over all people."""
        is_mean = np.array([h.mean_of is not None for h in self.hyperparameters])
        blind = hyperparameters.mean(axis=0) * is_mean
        explained = self.moments(hyperparameters * ~is_mean, slice(None))[0]
        root = self.covariance_root(hyperparameters)
        covariance = (root @ root.mT + explained @ explained.mT / self.n_participants).mean(axis=0)
        sds = np.sqrt(covariance.diagonal())
        blind[[h.link == LOG for h in self.hyperparameters]] = np.log(sds)
        blind[len(self.weights) :] = partial_correlations(covariance / np.outer(sds, sds))
        return blind

    def derived(self, hyperparameters: Mapping[str, Any]) -> Variables:
        variables: Variables = {}
        for p in self.parameters:
            if p.link != IDENTITY:
                variables[p.variable(Role.MEDIAN)] = (
                    (),
                    p.link.constrain(hyperparameters[p.variable(Role.LINK_MEAN)]),
                )
            if f"term_{p.name}" in self.coords:
                effects = self.coefficients(hyperparameters, p) @ self.designs[p.name].to_terms.T
                variables[p.variable(Role.EFFECT)] = ((f"term_{p.name}",), effects)
            if f"group_{p.name}" in self.coords:
                ratios = np.exp(
                    hyperparameters[p.variable(Role.SD_COEFFICIENT)] @ self.spreads[p.name].basis.T
                )
                variables[p.variable(Role.SD_RATIO)] = ((f"group_{p.name}",), ratios)
        if "lkj" in hyperparameters:
            root = correlation_root(hyperparameters["lkj"], len(self.effects))
            below = np.tril_indices(len(self.effects), -1)
            variables["correlation"] = (("pair",), (root @ root.swapaxes(-1, -2))[..., *below])
        return variables
