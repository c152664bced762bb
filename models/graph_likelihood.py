"""A rule's predictions for a table of trials, in standard PyTensor operations on named ``pm.Data``."""

import functools
from collections.abc import Mapping, Sequence
from itertools import accumulate
from typing import Any

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt

from urnbox.models.equations import PARAMETER, by_name
from urnbox.models.errors import UrnboxError
from urnbox.models.expressions import Expression, call_by_name, evaluate, parts_of, symbols_in
from urnbox.models.likelihood import RESERVED, Likelihood
from urnbox.models.tasks.stopping import state_index
from urnbox.models.tasks.task import AHEAD, COUNT, OBSERVED, STATE, STEP, TRIAL

_MOST_POLICIES = 2000
"""Each cell compares all policies at every evaluation. With more of them, the induction is cheaper."""


def data_name(column: str) -> str:
    """Name a column's ``pm.Data``. It cannot share the name of a dimension, such as ``trial``."""
    return f"{column}_label" if column in RESERVED else column


def add_data(name: str, values: np.ndarray, *dims: str) -> Any:
    """Give the ``pm.Data`` of that name in the model in context. Rules of the same trials share it."""
    graph = pm.modelcontext(None)
    known = graph.named_vars.get(graph.name_for(name))
    if known is None and graph.name_for(name) not in graph.coords:
        for dim, size in zip(dims, values.shape, strict=True):
            if graph.name_for(dim) not in graph.coords:
                graph.add_coord(graph.name_for(dim), np.arange(size))
            if len(graph.coords[graph.name_for(dim)] or range(size)) != size:
                raise UrnboxError(
                    f"The model's dimension {dim!r} does not have the length {size} that these trials need. "
                    "Rename yours, or put a second table of trials inside `with pm.Model(name=...)`."
                )
        data = pm.Data(name, values, dims=tuple(map(graph.name_for, dims)))
        data.tag.of_trials = "trial" in dims
        return data
    if known not in graph.data_vars or not np.array_equal(known.get_value(), values):
        raise UrnboxError(
            f"The likelihood needs the name {name!r} for its data, and the model has something else of that "
            "name. Rename yours, or put a second table of trials inside `with pm.Model(name=...)`."
        )
    return known


class Component:
    """A rule with its parameters, on some trials. It adds their design to the model in context.

    ``theta`` has each parameter as a scalar or a vector. ``cell`` gives each trial's place in those vectors,
    or is None if they are by trial. Called with a symbol of the equations, a component gives its value as a
    tensor that broadcasts to trial × step.

    Attributes
    ----------
    recorded
        What was observed in each trial, as the response encodes it.
    first, limit
        Those of ``Stimuli``.
    parts
        All that can be computed without memories and without her answers, as trial × step. For most rules,
        that is the response's predictions.
    valid
        Whether the parameters and the data are ones for which the parts hold.
    """

    def __init__(self, likelihood: Likelihood, theta: Mapping[str, Any], cell: Any) -> None:
        self.likelihood, self.task, self.equations = likelihood, likelihood.task, likelihood.equations
        self.theta = {name: pt.as_tensor(value).astype("float64") for name, value in theta.items()}
        self.cell, self.step = cell, np.arange(likelihood.stimuli.path.shape[1])
        code = likelihood.response.encode(self.task.outcome(), likelihood.stimuli.first)
        self.recorded = add_data("observed_outcome", code, *likelihood.response.dims)
        self.shape = self.recorded.shape[0], self.step.size
        self.first = self._by_trial("first_step", likelihood.stimuli.first)
        self.limit = self._by_trial("limit_step", likelihood.stimuli.limit)
        equations = self.equations
        self.expressions = [
            *equations.predicted.values(),
            *equations.start.values(),
            *equations.update.values(),
        ]
        parts = parts_of(self.expressions, (PARAMETER, TRIAL, COUNT, STATE, STEP, AHEAD))
        values = evaluate(parts, self, self._looked_up())
        self.parts = {part: pt.broadcast_to(v, self.shape) for part, v in zip(parts, values, strict=True)}
        self.valid = self._validity()

    @property
    def log_likelihood(self) -> Any:
        """The log-probability of each recorded trial."""
        return pt.where(self.valid, self.score(self.recorded, self.first, *self.parts.values()), -np.inf)

    def predict(self, parts: Sequence[Any], observed: Mapping[str, Any]) -> dict[str, Any]:
        """Complete the response's predictions, on tensors or on arrays."""
        predicted, known = self.equations.predicted, dict(zip(self.parts, parts, strict=True))
        for answer in symbols_in(self.expressions, OBSERVED):
            known[answer] = observed.get(answer.name, 0) + 0 * parts[0]
        known |= self._remember(known) if self.equations.start else {}
        return dict(zip(predicted, evaluate(predicted.values(), known.__getitem__, known), strict=True))

    def observations(self, code: Any, first: Any) -> dict[str, Any]:
        response = self.likelihood.response
        return response.observations(response.decode(code, first), first, self.step.size)

    def score(self, code: Any, first: Any, *parts: Any) -> Any:
        """Give each trial's log-likelihood, for any encoded outcomes."""
        observed = self.observations(code, first)
        by_step = self.likelihood.response.log_likelihood(self.predict(parts, observed), observed.__getitem__)
        return by_step.sum(axis=-1)

    def _by_trial(self, name: str, values: np.ndarray) -> Any:
        """What is the same in all trials is no data, so that ``pm.set_data`` need not resize it."""
        return add_data(name, values, "trial") if np.ptp(values) else pt.full(self.shape[:1], values[0])

    def _square(self, by_state: np.ndarray, axis: int) -> np.ndarray:
        """Lay states out by the number drawn, and by the red among them, which is capped at that."""
        return by_state.take(state_index(self.step[:, None], np.minimum(self.step, self.step[:, None])), axis)

    def _table(self, name: str) -> Any:
        """The shape is stated, since a scan cannot be rebuilt if freezing the data reveals an axis of one."""
        values = self._square(self.task.tables[name], 1)
        return pt.specify_shape(add_data(name, values, "setting", "step", "red"), values.shape)

    @functools.cached_property
    def setting(self) -> Any:
        return self._by_trial("setting_of_trial", self.task.setting)[:, None]

    @functools.cached_property
    def red_seen(self) -> Any:
        red = self.task.tables["n_red"][self.task.setting[:, None], self.likelihood.stimuli.path]
        return add_data("red_seen", red.astype(np.int64), "trial", "step")

    def of_trials(self, by_cell: Any) -> Any:
        return (
            by_cell if by_cell.ndim == 0 else (by_cell if self.cell is None else by_cell[self.cell])[:, None]
        )

    def __call__(self, symbol: Expression) -> Any:
        if symbol.operation == PARAMETER:
            return self.of_trials(self.theta[symbol.name])
        if symbol.operation == TRIAL:
            return add_data(data_name(symbol.name), self.task.column(symbol.name), "trial")[:, None]
        if symbol.operation == STEP:
            values = self.task.step_input(symbol.name, self.likelihood.stimuli)
            return add_data(data_name(symbol.name), values, "trial", "step")
        if symbol.operation == AHEAD:
            values, block, setting = self.next_values
            return values[self.step, block, setting, self.red_seen + int(symbol.name == "value_after_red")]
        return self._table(symbol.name)[self.setting, self.step, self.red_seen]

    def _looked_up(self) -> dict[Expression, Any]:
        """Read the rule's loss from its table, under each cell's best policy. Give nothing if it has none."""
        declared = self.likelihood.rule.loss_table
        coefficients = declared.coefficients(self.task) if declared else None
        self.has_loss_table = coefficients is not None and len(coefficients) <= _MOST_POLICIES
        if declared is None or coefficients is None or not self.has_loss_table:
            return {}
        dims = "policy", "setting", "step", "red", "coefficient"
        table = add_data("loss_drawing", self._square(coefficients, 2), *dims)
        costs = [self.theta[name] for name in declared.parameters]
        constant, *slopes = (table[..., k] for k in range(coefficients.shape[-1]))
        # The best policy has the least loss in every state, and so the least sum over states.
        total = constant.sum((1, 2, 3)) + sum(
            cost[..., None] * slope.sum((1, 2, 3)) for cost, slope in zip(costs, slopes, strict=True)
        )
        here = self.of_trials(total.argmin(axis=-1)), self.setting, self.step, self.red_seen
        loss = constant[here] + sum(
            self.of_trials(cost) * slope[here] for cost, slope in zip(costs, slopes, strict=True)
        )
        return {call_by_name(declared.loss, by_name(self.likelihood.rule, self.task)): loss}

    def _validity(self) -> Any:
        """A loss table holds for costs that are not negative, and for the tables from which it was made."""
        declared = self.likelihood.rule.loss_table
        holds = [pt.all(self.theta[name] >= 0) for name in declared.parameters] if declared else []
        graph = pm.modelcontext(None)
        if self.has_loss_table:
            for name in self.task.tables:
                if (table := graph.named_vars.get(graph.name_for(name))) in graph.data_vars:
                    holds.append(pt.all(pt.eq(table, table.get_value())))
        return pt.all(holds) if holds else pt.as_tensor(np.array(True))

    @functools.cached_property
    def next_values(self) -> tuple[Any, Any, Any]:
        """Run the backward induction, for all cells and settings at once, or else for each trial.

        Gives the values after one more draw as step × block × setting × red, and each trial's place in that.
        """
        value: Any = self.equations.value
        tables, given = symbols_in([value], COUNT, STATE), symbols_in([value], PARAMETER, TRIAL)
        varying = [s for s in given if s.operation == TRIAL or self.theta[s.name].ndim]
        if symbols_in(varying, TRIAL) or (varying and self.cell is None):
            rows = [self._table(s.name)[self.setting].transpose(2, 0, 1, 3) for s in tables]
            constants = [pt.atleast_2d(self(s))[..., None] for s in given]
            block, setting = pt.arange(self.shape[0])[:, None], 0
        else:
            rows = [self._table(s.name).dimshuffle(1, "x", 0, 2) for s in tables]
            constants = [pt.atleast_1d(self.theta[s.name])[:, None, None] for s in given]
            block, setting = self.cell[:, None] if varying else 0, self.setting
        shape = pt.broadcast_shape(*constants, *(row[0] for row in rows))
        after_the_last = pt.zeros((*shape[:2], self.step.size + 1))

        def one_draw_earlier(*arguments: Any) -> Any:
            later = arguments[len(tables)]
            known = dict(zip([*tables, None, *given], arguments, strict=True))
            ahead = {"value_after_blue": later[..., :-1], "value_after_red": later[..., 1:]}
            (now,) = evaluate([value], lambda s: ahead[s.name] if s.operation == AHEAD else known[s])
            return later[..., :-1].set(now)

        from_the_end = [row[:0:-1] for row in rows]
        values = pytensor.scan(
            one_draw_earlier,
            from_the_end,
            after_the_last,
            constants,
            self.step.size - 1,
            return_updates=False,
        )
        return pt.concatenate([values[::-1], after_the_last[None]]), block, setting

    def _remember(self, known: dict[Expression, Any]) -> dict[Expression, Any]:
        """Run the forward recursion for all trials at once, on tensors or on arrays of trial × step."""
        start, update = self.equations.start, self.equations.update
        anything = next(iter(known.values()))
        ops: Any = np if isinstance(anything, np.ndarray) else pt
        zeros = ops.zeros_like(anything[:, 0])
        at_first = {part: values[:, 0] for part, values in known.items()}
        first = [value + zeros for value in evaluate(start.values(), at_first.__getitem__, at_first)]
        later = [values.T[1:] for values in known.values()]

        def one_draw_later(*arguments: Any) -> list[Any]:
            now = dict(zip([*known, *start], arguments, strict=True))
            return [
                v + ops.zeros_like(arguments[-1]) for v in evaluate(update.values(), now.__getitem__, now)
            ]

        if ops is np:
            steps = accumulate(
                zip(*later, strict=True), lambda m, now: one_draw_later(*now, *m), initial=first
            )
            return dict(zip(start, np.stack(list(steps), axis=-1), strict=True))
        values = pytensor.scan(one_draw_later, later, first, n_steps=self.step.size - 1, return_updates=False)
        paths = zip(start, first, values if isinstance(values, list) else [values], strict=True)
        return {memory: pt.concatenate([before[None], after]).T for memory, before, after in paths}
