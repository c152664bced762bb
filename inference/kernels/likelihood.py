"""A model's compiled likelihood. Every sampler, score, search and simulator goes through it."""

import functools
from collections.abc import Mapping
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

from urnbox.inference.kernels.arrays import Cube, Indices, Matrix, Vector
from urnbox.inference.kernels.entries import Entries, Layout, Work, lay_out, lay_out_observed
from urnbox.inference.kernels.jit import address, call, kernel, subroutine, summing
from urnbox.inference.kernels.lanes import LANES, aligned_zeros
from urnbox.inference.kernels.likelihood_source import Source, write_source
from urnbox.inference.kernels.printing import load
from urnbox.inference.kernels.vector_math import constrain, link_slope
from urnbox.models.likelihood import Likelihood
from urnbox.models.links import IDENTITY
from urnbox.models.model import Model
from urnbox.models.trials import Stimuli, Trials


class Compiled(NamedTuple):
    """A model's equations as compiled code sees them. The address holds in this process only."""

    by_entry: int
    fixed_values: Vector  # by parameter
    free: Indices  # the positions of the free parameters
    lower: Vector  # by free parameter: the link that leads to the scale of theta
    upper: Vector


def printed(model: Likelihood) -> ModuleType:
    """Give the module of ``by_entry`` and ``by_cell_in_lanes``, which ``likelihood_source.py`` describes."""
    return load(write_source(model.equations).code)


def _differentiating(model: Likelihood) -> Source:
    return write_source(model.equations, tuple(p.name for p in model.rule.free))


def printed_slopes(model: Model) -> ModuleType:
    """Give the module of the ``by_entry`` that ``slopes_by_cell`` needs."""
    return load(_differentiating(model).code)


def compiled(model: Likelihood) -> Compiled:
    rule = model.rule
    links = [IDENTITY if p.stays_unconstrained else p.link for p in rule.free]
    return Compiled(
        address(printed(model).by_entry),
        rule.fixed_values,
        np.flatnonzero([p.fixed is None for p in rule.parameters]),
        np.array([link.lower for link in links], dtype=float),
        np.array([link.upper for link in links], dtype=float),
    )


def workspace(model: Likelihood, entries: Entries, for_slopes: bool = False) -> Work:
    sources = [write_source(model.equations), *([_differentiating(model)] if for_slopes else [])]
    values, rows, out = np.max([source.shape for source in sources], axis=0)
    given, width = len(model.equations.parameters) + entries.block_inputs.shape[1], entries.inputs.shape[1]
    states = entries.tables.shape[2] + entries.size.max(initial=0) + 2  # With a row of zeros past the last.
    shapes = (given * LANES,), (states * values * LANES,), (rows, width), (out, width)
    return Work(*(aligned_zeros(*shape) for shape in shapes))


@subroutine
def fill_theta(rule: Compiled, unconstrained: Matrix, theta: Matrix) -> None:
    """``Rule.theta`` for compiled code, which may be in lanes."""
    for p in range(rule.fixed_values.size):
        for c in range(theta.shape[0]):
            theta[c, p] = rule.fixed_values[p]
    for k in range(rule.free.size):
        own, lower, upper = np.uint64(rule.free[k]), rule.lower[k], rule.upper[k]
        for c in range(theta.shape[0]):
            theta[c, own] = constrain(unconstrained[k, c], lower, upper)


@summing
def _sum_of_block(values: np.ndarray, entries: Entries, b: int) -> float:
    total = 0.0
    for e in range(np.uint64(entries.block_start[b]), np.uint64(entries.block_start[b + 1])):
        total += values[e]
    return total


@subroutine
def by_cell(
    rule: Compiled, entries: Entries, theta: np.ndarray, work: Work, place: np.ndarray, total: np.ndarray
) -> None:
    """Sum each cell's log-likelihood into its ``place`` in ``total``, given ``theta`` as cell × parameter."""
    call(rule.by_entry, (theta, entries, work))
    total[:] = 0.0
    for b, cell in enumerate(entries.block_cell):
        total[place[cell]] += _sum_of_block(work.out[0], entries, b)


@subroutine
def slopes_by_cell(
    rule: Compiled, by_entry: int, entries: Entries, theta: np.ndarray, work: Work, total: np.ndarray
) -> None:
    """Write each cell's log-likelihood, and then its derivatives by the free parameters on their link scales.

    ``total`` has a row for each of those. ``by_entry`` is the address of that of ``printed_slopes``.
    """
    call(by_entry, (theta, entries, work))
    total[:] = 0.0
    for k in range(len(total)):
        for b, cell in enumerate(entries.block_cell):
            total[k, cell] += _sum_of_block(work.out[k], entries, b)
    for k, p in enumerate(rule.free):
        for c in range(len(theta)):
            slope = total[1 + k, c] * link_slope(theta[c, p], rule.lower[k], rule.upper[k])
            total[1 + k, c] = slope if abs(slope) < np.inf else 0.0  # A branch not taken can overflow.


@kernel
def by_trial(
    rule: Compiled,
    entries: Entries,
    trial_start: Indices,
    entry_of_step: Indices,
    unconstrained: Cube,
    theta: Matrix,
    work: Work,
    out: Matrix,
) -> None:
    for draw in range(out.shape[0]):
        fill_theta(rule, unconstrained[draw], theta)
        call(rule.by_entry, (theta, entries, work))
        for t in range(out.shape[1]):
            total = 0.0
            for s in range(np.uint64(trial_start[t]), np.uint64(trial_start[t + 1])):
                total += work.out[0, np.uint64(entry_of_step[s])]
            out[draw, t] = total


@kernel
def _by_entry(rule: Compiled, entries: Entries, theta: np.ndarray, work: Work) -> None:
    call(rule.by_entry, (theta, entries, work))


class TrialLikelihood:
    """The log-likelihood of each of some observed trials. ``cells`` are the cells that they are in."""

    def __init__(self, model: Model, rows: Any = slice(None)) -> None:
        self.model, self.rule = model, compiled(model)
        self.cells, cell = np.unique(model.trials.cell[rows], return_inverse=True)
        self.layout = lay_out_observed(model, model.trials.select(rows, cell), add_counts=False)

    def __call__(self, unconstrained: np.ndarray) -> np.ndarray:
        """Give draw × trial, from link-scale values as draw × free parameter × ``cells``."""
        theta = np.empty((self.cells.size, self.rule.fixed_values.size))
        out = np.empty((len(unconstrained), self.layout.trial_start.size - 1))
        work = workspace(self.model, self.layout.entries)
        by_trial(self.rule, *self.layout, np.array(unconstrained, float, order="C"), theta, work, out)
        return out


def log_likelihood(model: Model, random_effects: np.ndarray, rows: Any = slice(None)) -> np.ndarray:
    """Give the log-likelihood of some trials, as draw × trial, from draw × effect × participant."""
    likelihood = TrialLikelihood(model, rows)
    return likelihood(model.population.unconstrained(random_effects, likelihood.cells))


class Predictor:
    """The response's predictions at every step of some trials, whose outcomes play no part."""

    def __init__(
        self, model: Likelihood, trials: Trials, observed: Mapping[str, np.ndarray] | None = None
    ) -> None:
        self.model, self.trials, self.rule = model, trials, compiled(model)
        self.layout = self._lay_out(observed or {})

    @classmethod
    def of(cls, model: Model, stimuli: Stimuli) -> Predictor:
        """Predict all of the model's trials."""
        return cls(model, Trials(np.arange(model.cell.size), model.cell, stimuli, ()))

    def _lay_out(self, observed: Mapping[str, np.ndarray]) -> Layout:
        every_step = np.ones(self.trials.stimuli.path.shape, bool)
        return lay_out(self.model, self.trials, observed, every_step, add_counts=not observed)

    def __call__(
        self, theta: np.ndarray, observed: Mapping[str, np.ndarray] | None = None
    ) -> dict[str, np.ndarray]:
        """Give each prediction as trial × step. ``observed`` is for rules that read earlier answers."""
        entries, _, entry = self._lay_out(observed) if observed else self.layout
        work = workspace(self.model, entries)
        _by_entry(self.rule, entries, np.array(theta, float, order="C"), work)
        values = work.out[1:].take(entry, axis=1).reshape(-1, *self.trials.stimuli.path.shape)
        return dict(zip(self.model.equations.predicted, values, strict=True))

    def simulate(self, theta: np.ndarray, rng: np.random.Generator, size: tuple[int, ...] = ()) -> Any:
        """Draw each trial's outcome."""
        return self.model.response.simulate(functools.partial(self, theta), self.trials.stimuli, rng, size)


def simulate_trials(model: Model, theta: np.ndarray, rng: np.random.Generator) -> tuple[Stimuli, Any]:
    """Play every trial afresh. ``task.record`` and ``task.measures`` take the result."""
    stimuli = model.task.draw_stimuli(rng)
    return stimuli, Predictor.of(model, stimuli).simulate(theta, rng)
