"""Any rule's likelihood as one PyTensor operation."""

from typing import Any

import numba
import numpy as np
import pytensor.tensor as pt
from pytensor.gradient import DisconnectedType, disconnected_type
from pytensor.graph import Apply, Op
from pytensor.link.numba.dispatch.basic import register_funcify_and_cache_key

from urnbox.inference.kernels.jit import jit
from urnbox.inference.kernels.likelihood import Compiled, by_trial, compiled
from urnbox.models.rules.rule import Rule
from urnbox.models.trials import tally

_STEP = 1e-6


@jit
def _value_and_gradient(
    rule: Compiled,
    unconstrained: np.ndarray,
    tables: np.ndarray,
    setting: np.ndarray,
    cell: np.ndarray,
    path: np.ndarray,
    outcome: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Central differences give every rule a gradient. Its error, about 1e-9, cannot bias NUTS."""
    size = unconstrained.shape[0]
    points = np.empty((2 * size + 1, size, unconstrained.shape[1]))
    for k in range(2 * size + 1):
        for p in range(size):
            for c in range(unconstrained.shape[1]):
                points[k, p, c] = unconstrained[p, c] + _STEP * ((k == p) - (k == size + p))
    values = by_trial(rule, tally(tables, setting, cell, path, outcome // 5, outcome % 5), points)
    return values[-1].copy(), (values[:size] - values[size:-1]) / (2 * _STEP)


class TrialLogLikelihood(Op):
    """Each trial's log-likelihood, and its gradient in its cell's link-scale parameters.

    The inputs are those parameters (free parameter × cell), the task's tables, and each trial's setting,
    cell, path and outcome, the last coded as 5·steps + ``Outcome.last``.
    """

    __props__ = ("rule",)

    def __init__(self, rule: Rule) -> None:
        self.rule = rule

    def __str__(self) -> str:
        return f"TrialLogLikelihood{{{self.rule.name}}}"

    def make_node(self, *inputs: Any) -> Apply:
        typed = [pt.as_tensor(v).astype("float64" if k < 2 else "int64") for k, v in enumerate(inputs)]
        return Apply(self, typed, [pt.dvector(), pt.dmatrix()])

    def perform(self, node: Apply, inputs: Any, output_storage: Any) -> None:
        results = _value_and_gradient(compiled(self.rule), *(np.array(v, order="C") for v in inputs))
        output_storage[0][0], output_storage[1][0] = results

    def connection_pattern(self, node: Apply) -> list[list[bool]]:
        return [[k == 0, k == 0] for k in range(len(node.inputs))]

    def pullback(self, inputs: Any, outputs: Any, cotangents: Any) -> list[Any]:
        if not isinstance(cotangents[1].type, DisconnectedType):
            raise NotImplementedError("urnbox's likelihoods have no second derivatives")
        gradient = pt.zeros_like(inputs[0].T)[inputs[3]].inc((outputs[1] * cotangents[0]).T).T
        return [gradient, *(disconnected_type() for _ in inputs[1:])]


@register_funcify_and_cache_key(TrialLogLikelihood)
def _compile(op: TrialLogLikelihood, node: Apply, **_: Any) -> tuple[Any, None]:
    logits, has_lapse, held, free, lower, upper = compiled(op.rule)

    @numba.njit
    def evaluate(unconstrained: Any, tables: Any, setting: Any, cell: Any, path: Any, outcome: Any) -> Any:
        rule = Compiled(logits, bool(has_lapse), held.copy(), free.copy(), lower.copy(), upper.copy())
        return _value_and_gradient(
            rule,
            unconstrained.copy(),
            tables.copy(),
            setting.copy(),
            cell.copy(),
            path.copy(),
            outcome.copy(),
        )

    # No cache key: the rule's address holds only in this process.
    return evaluate, None
