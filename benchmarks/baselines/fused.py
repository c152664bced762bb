"""Put a numba kernel that gives a log-likelihood and its gradient into a PyMC model."""

from typing import Any

import pytensor.tensor as pt
from pytensor.gradient import disconnected_type
from pytensor.graph import Apply, Op
from pytensor.link.numba.dispatch.basic import numba_njit, register_funcify_default_op_cache_key

_KERNELS: dict[str, Any] = {}


class Fused(Op):
    __props__ = ("kernel",)

    def __init__(self, kernel: str) -> None:
        self.kernel = kernel

    def make_node(self, *inputs: Any) -> Apply:
        return Apply(self, [pt.as_tensor(v) for v in inputs], [pt.dvector(), pt.dmatrix()])

    def perform(self, node: Apply, inputs: Any, out: Any) -> None:
        out[0][0], out[1][0] = _KERNELS[self.kernel](*inputs)

    def connection_pattern(self, node: Apply) -> list[list[bool]]:
        return [[k == 0, False] for k in range(len(node.inputs))]

    def pullback(self, inputs: Any, outputs: Any, cotangents: Any) -> list[Any]:
        return [cotangents[0][0] * outputs[1], *(disconnected_type() for _ in inputs[1:])]


@register_funcify_default_op_cache_key(Fused)
def _compile(op: Fused, node: Apply, **_: Any) -> tuple[Any, int]:
    kernel = _KERNELS[op.kernel]

    @numba_njit
    def evaluate(*inputs: Any) -> Any:
        return kernel(*inputs)

    return evaluate, 1


def fused(kernel: Any, parameters: list[Any], *tables: Any) -> Any:
    """Give the log-likelihood. The kernel takes parameter × participant, and then the tables."""
    _KERNELS[kernel.__name__] = kernel
    return Fused(kernel.__name__)(pt.stack(parameters), *tables)[0]
