"""Add a model's observed trials to the PyMC model in context, in standard PyTensor operations."""

import functools
from collections.abc import Mapping
from typing import Any

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt

from urnbox.models.equations import MEMORY, PARAMETER
from urnbox.models.expressions import Expression, evaluate, symbols_in
from urnbox.models.likelihood import Likelihood
from urnbox.models.tasks.stopping import state_index
from urnbox.models.tasks.task import AHEAD, COUNT, OBSERVED, STATE, STEP, TRIAL


class _Inputs:
    """The value of each symbol of the equations, as a tensor that broadcasts to trial × step."""

    def __init__(self, likelihood: Likelihood, theta: Mapping[str, Any], cell: Any, observed: Any) -> None:
        self.task, self.equations, self.stimuli = likelihood.task, likelihood.equations, likelihood.stimuli
        self.theta, self.cell, self.observed = theta, cell, observed
        self.step = np.arange(self.stimuli.path.shape[1])
        self.data = functools.cache(self._data)

    def _data(self, symbol: Expression) -> Any:
        """Tables are square: by the number drawn, and by the red among them, which is capped at that."""
        if symbol.operation == TRIAL:
            return pm.Data(symbol.name, self.task.column(symbol.name), dims="trial")
        if symbol.operation == STEP:
            return pm.Data(symbol.name, self.task.along(self.stimuli)[symbol.name], dims=("trial", "step"))
        states = state_index(self.step[:, None], np.minimum(self.step, self.step[:, None]))
        return pm.Data(symbol.name, self.task.tables[symbol.name][:, states], dims=("setting", "step", "red"))

    @functools.cached_property
    def setting(self) -> Any:
        return pm.Data("setting_of_trial", self.task.setting, dims="trial")[:, None]

    @functools.cached_property
    def red_seen(self) -> Any:
        red = self.task.tables["n_red"][self.task.setting[:, None], self.stimuli.path]
        return pm.Data("red_seen", red.astype(np.int64), dims=("trial", "step"))

    def __call__(self, symbol: Expression) -> Any:
        if symbol.operation == PARAMETER:
            value = self.theta[symbol.name]
            return value if value.ndim == 0 else (value if self.cell is None else value[self.cell])[:, None]
        if symbol.operation == TRIAL:
            return self.data(symbol)[:, None]
        if symbol.operation == STEP:
            return self.data(symbol)
        if symbol.operation == OBSERVED:
            return self.observed[symbol.name].astype("float64")
        if symbol.operation == MEMORY:
            return self.memories[symbol]
        if symbol.operation == AHEAD:
            values, block, setting = self.next_values
            return values[self.step, block, setting, self.red_seen + int(symbol.name == "value_after_red")]
        return self.data(symbol)[self.setting, self.step, self.red_seen]

    @functools.cached_property
    def next_values(self) -> tuple[Any, Any, Any]:
        """Run the backward induction, for all cells and settings at once, or else for each trial.

        Gives the values after one more draw as step × block × setting × red, and each trial's place in that.
        """
        value: Any = self.equations.value
        tables, given = symbols_in([value], COUNT, STATE), symbols_in([value], PARAMETER, TRIAL)
        varying = [s for s in given if s.operation == TRIAL or self.theta[s.name].ndim]
        if symbols_in(varying, TRIAL) or (varying and self.cell is None):
            rows = [self.data(s)[self.setting].transpose(2, 0, 1, 3) for s in tables]
            constants = [pt.atleast_2d(self(s))[..., None] for s in given]
            block, setting = pt.arange(self.setting.shape[0])[:, None], 0
        else:
            rows = [self.data(s).dimshuffle(1, "x", 0, 2) for s in tables]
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

    @functools.cached_property
    def memories(self) -> dict[Expression, Any]:
        """Run the forward recursion, for all trials at once."""
        start, update = self.equations.start, self.equations.update
        shape = self.stimuli.path.shape
        read = symbols_in(update.values(), PARAMETER, TRIAL, COUNT, STATE, STEP, OBSERVED)
        later = [pt.broadcast_to(self(s), shape).T[1:] for s in read]
        first = [pt.broadcast_to(value, shape)[:, 0] for value in evaluate(start.values(), self)]

        def one_draw_later(*arguments: Any) -> list[Any]:
            known = dict(zip([*read, *start], arguments, strict=True))
            return [
                pt.broadcast_to(value, shape[:1]) for value in evaluate(update.values(), known.__getitem__)
            ]

        values = pytensor.scan(one_draw_later, later, first, n_steps=shape[1] - 1, return_updates=False)
        paths = zip(start, first, values if isinstance(values, list) else [values], strict=True)
        return {memory: pt.concatenate([before[None], after]).T for memory, before, after in paths}


def add_trials(likelihood: Likelihood, theta: Mapping[str, Any], cell: np.ndarray | None) -> Any:
    """Add the design and the tables as ``pm.Data``, and the observed variable ``outcome``.

    ``theta`` has each parameter as a scalar or a vector. ``cell`` gives each trial's place in those vectors,
    or is None if they are by trial.
    """
    task, response, stimuli = likelihood.task, likelihood.response, likelihood.stimuli
    trials, steps = stimuli.path.shape
    coords = {"trial": np.arange(trials), "step": np.arange(steps)}
    if task.tables:
        coords |= {"setting": np.arange(task.setting.max() + 1), "red": np.arange(steps)}
    pm.modelcontext(None).add_coords(coords)
    theta = {name: pt.as_tensor(value).astype("float64") for name, value in theta.items()}
    by_cell = cell is not None and any(value.ndim for value in theta.values())
    code = response.encode(task.outcome(), stimuli.first)
    recorded = pm.Data("observed_outcome", code, dims=response.dims)

    def observations(value: Any) -> dict[str, Any]:
        return response.observations(response.decode(value, stimuli.first), stimuli.first, steps)

    index = pm.Data("cell_of_trial", cell, dims="trial") if by_cell else None
    inputs = _Inputs(likelihood, theta, index, observations(recorded))
    names, expressions = zip(*likelihood.equations.predicted.items(), strict=True)
    predicted = [pt.broadcast_to(value, (trials, steps)) for value in evaluate(expressions, inputs)]

    def logp(value: Any, *parameters: Any) -> Any:
        observed = observations(value)
        by_step = response.log_likelihood(dict(zip(names, parameters, strict=True)), observed.__getitem__)
        return by_step.sum(axis=-1)

    def random(*parameters: Any, rng: np.random.Generator, size: Any = None) -> np.ndarray:
        outcome = response.simulate(lambda *_: dict(zip(names, parameters, strict=True)), stimuli, rng)
        return response.encode(task.as_recorded(outcome), stimuli.first)

    signature = f"{','.join(['(s)'] * len(names))}->({'s' * (code.ndim - 1)})"
    return pm.CustomDist(
        "outcome",
        *predicted,
        logp=logp,
        random=random,
        signature=signature,
        dtype="int64",
        observed=recorded,
        dims=response.dims,
    )
