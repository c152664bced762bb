"""Lay out trials for the compiled likelihood. Steps that must have the same result become one entry."""

import functools
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from urnbox.inference.kernels.arrays import Cube, Flags, Indices, Matrix, Vector
from urnbox.inference.kernels.lanes import LANES
from urnbox.inference.kernels.likelihood_source import DATA, write_source
from urnbox.models.equations import Equations
from urnbox.models.expressions import Expression, evaluate, symbols_in
from urnbox.models.likelihood import Likelihood
from urnbox.models.tasks.task import OBSERVED, STEP, TRIAL, Task
from urnbox.models.trials import Trials, up_to_last


class Entries(NamedTuple):
    """A block holds the entries that share their parameters and their backward induction."""

    block_cell: Indices
    block_setting: Indices
    block_start: Indices  # block b holds the entries from block_start[b] up to block_start[b + 1]
    block_inputs: Matrix  # block × the columns of the trials that the induction reads
    size: Indices  # by setting: the most that can be drawn
    tables: Cube  # setting × column × state, for the induction
    symmetric: Flags  # by setting: whether swapping the colours leaves every value as it is
    step: Indices  # by entry
    after_blue: Indices  # by entry: the state that a blue draw leads to. A red one leads to the next
    inputs: Matrix  # row × entry, padded to whole lanes


class Work(NamedTuple):
    """Scratch space, one for each thread."""

    given: Vector  # one backward induction's parameters and inputs, in lanes
    value: Vector  # its value of each state, in lanes
    rows: Matrix  # row × entry: what each entry takes from its block
    out: Matrix  # (the log-likelihood, then each prediction or each derivative) × entry


class Layout(NamedTuple):
    """Entries, and where each trial's steps are among them."""

    entries: Entries
    trial_start: np.ndarray  # trial t has the steps from trial_start[t] up to trial_start[t + 1]
    entry_of_step: np.ndarray


def _changes(columns: list[np.ndarray], order: np.ndarray) -> np.ndarray:
    """Tell, in this order, which rows differ from the one before."""
    changes = np.arange(order.size) == 0
    for column in columns:
        ordered = column[order]
        changes[1:] |= ordered[1:] != ordered[:-1]
    return changes


@functools.lru_cache(maxsize=4)
def _induction_tables(equations: Equations, task: Task) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    columns, tables = write_source(equations).tables, task.tables
    if equations.value is None:
        return np.zeros(0, np.int64), np.zeros((0, 0, 0)), np.zeros(0, bool)
    values = np.empty((len(tables["max_draws"]), len(columns), task.n_states))
    for k, column in enumerate(evaluate(columns, lambda symbol: tables[symbol.name])):
        values[:, k] = column
    return tables["max_draws"][:, 0].astype(np.int64), values, task.symmetric(equations.value)


def lay_out(
    model: Likelihood,
    trials: Trials,
    observed: Mapping[str, np.ndarray],
    wanted: np.ndarray,
    add_counts: bool,
) -> Layout:
    """Lay out the ``wanted`` steps, a mask of trial × step. What ``observed`` lacks is taken to be 0.

    With ``add_counts``, steps that differ only in the response's counts are one entry too.
    """
    task, equations, source = model.task, model.equations, write_source(model.equations)
    wanted = up_to_last(wanted) if equations.start else wanted  # A memory needs all earlier steps.
    trial, step = np.nonzero(wanted)
    row, state = trials.row[trial], trials.stimuli.path[trial, step]
    setting = task.setting[row]
    along = {s.name: task.step_input(s.name, trials.stimuli, trials.row) for s in equations.symbols(STEP)}

    def value_of(symbol: Expression, at: np.ndarray | slice = slice(None)) -> np.ndarray:
        if symbol.operation == TRIAL:
            return task.column(symbol.name)[row[at]]
        if symbol.operation not in (STEP, OBSERVED):
            return task.tables[symbol.name][setting[at], state[at]]
        values = (along if symbol.operation == STEP else observed).get(symbol.name)
        return np.zeros(trial[at].size) if values is None else values[trial[at], step[at]]

    symbols = symbols_in(source.inputs, *DATA)
    counts = {s: value_of(s) for s in symbols if add_counts and s.name in model.response.counts}
    varying = [s for s in symbols_in(symbols, TRIAL, STEP, OBSERVED) if s.name not in task.design]
    of_block = [*([] if equations.value is None else [setting]), trials.cell[trial]]
    of_block += map(value_of, source.block_inputs)
    of_entry = [trial, step] if equations.start else [setting, state]
    of_entry += [] if equations.start else [value_of(s) for s in varying if s not in counts]
    order = np.lexsort([*of_block, *of_entry][::-1])
    new_block = _changes(of_block, order)
    new_entry = new_block | _changes(of_entry, order)
    entry, first, heads = np.empty_like(order), order[new_entry], order[new_block]
    entry[order] = np.cumsum(new_entry) - 1

    inputs = np.zeros((len(source.inputs), -(-first.size // LANES) * LANES))
    values = evaluate(
        source.inputs, lambda s: np.bincount(entry, counts[s]) if s in counts else 1.0 * value_of(s, first)
    )
    for k, column in enumerate(values):
        inputs[k, : first.size] = column
    block_inputs = np.array([value_of(s, heads) for s in source.block_inputs], float)
    entries = Entries(
        trials.cell[trial[heads]].astype(np.int64),
        setting[heads].astype(np.int64),
        np.append(entry[heads], first.size),
        block_inputs.reshape(len(source.block_inputs), heads.size).T.copy(),
        *_induction_tables(equations, task),
        step[first],
        task.state_after_blue(setting[first], state[first]),
        inputs,
    )
    return Layout(entries, np.append(0, np.cumsum(wanted.sum(axis=1))), entry)


def lay_out_observed(model: Likelihood, trials: Trials, add_counts: bool = True) -> Layout:
    """Lay out the steps at which something was recorded."""
    observed = model.response.observations(trials.outcome, trials.stimuli.first, trials.stimuli.path.shape[1])
    scored = np.logical_or.reduce([observed[name] for name in model.response.counts])
    return lay_out(model, trials, observed, scored, add_counts)
