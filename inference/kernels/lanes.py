"""A number type for numba that holds several values side by side, in vector registers.

Code that is written for plain numbers also compiles for lanes, if it never branches on one. So the same rule
gives one likelihood, or eight at once.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typeconv import Conversion
from numba.extending import intrinsic, lower_builtin, lower_cast, models, register_model, type_callable

LANES = 8


def aligned_zeros(*shape: int) -> np.ndarray:
    """Give zeros that start at the edge of a cache line, where vector loads are fastest."""
    spare = np.zeros(math.prod(shape) + 8)
    start = -spare.ctypes.data % 64 // 8
    return spare[start : start + math.prod(shape)].reshape(shape)


def padded(values: np.ndarray, repeat: bool = False) -> np.ndarray:
    """Copy an array, and fill its last axis up to whole lanes, with zeros or a ``repeat`` of its end."""
    extra = -values.shape[-1] % LANES
    result = aligned_zeros(*values.shape[:-1], values.shape[-1] + extra)
    result[..., : values.shape[-1]] = values
    if repeat:
        result[..., values.shape[-1] :] = values[..., -1:]
    return result


class Lanes(types.Type):
    """``LANES`` floats, integers or truth values. A plain one converts by filling every lane."""

    def __init__(self, element: Any) -> None:
        self.element = element
        super().__init__(f"{LANES} lanes of {element}")

    def can_convert_from(self, context: Any, other: Any) -> Any:
        return Conversion.safe if self == FLOATS and isinstance(other, types.Float | types.Integer) else None

    def unify(self, context: Any, other: Any) -> Any:
        return self if self.can_convert_from(context, other) else None


FLOATS, _INTEGERS, _TRUTHS = Lanes(types.float64), Lanes(types.int64), Lanes(types.boolean)


def array_of_lanes(dimensions: int) -> Any:
    return types.Array(FLOATS, dimensions, "C", aligned=False)


@register_model(Lanes)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Lanes) -> None:
        super().__init__(manager, kind, ir.VectorType(manager.lookup(kind.element).get_value_type(), LANES))


@lower_cast(types.Number, Lanes)
def _fill(context: Any, builder: Any, plain: Any, kind: Lanes, value: Any) -> Any:
    empty = context.get_value_type(kind)(ir.Undefined)
    first = builder.insert_element(
        empty, context.cast(builder, value, plain, kind.element), ir.IntType(32)(0)
    )
    return builder.shuffle_vector(first, empty, ir.VectorType(ir.IntType(32), LANES)(None))


def _define(function: Any, kind: Lanes, result: Lanes, emit: Callable[..., Any]) -> None:
    """Let a function of two values take lanes for either or both."""

    def accepts(a: Any, b: Any) -> Any:
        plain = (types.Float, types.Integer) if kind == FLOATS else types.Integer if kind == _INTEGERS else ()
        return result if kind in (a, b) and all(t == kind or isinstance(t, plain) for t in (a, b)) else None

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return emit(
            builder, *(context.cast(builder, v, t, kind) for v, t in zip(values, signature.args, strict=True))
        )

    type_callable(function)(lambda _: accepts)
    for pair in ((kind, kind), (kind, types.Number), (types.Number, kind)):
        lower_builtin(function, *pair)(lower)


def _define_unary(function: Any, emit: Callable[..., Any]) -> None:
    type_callable(function)(lambda _: lambda x: FLOATS if x == FLOATS else None)
    lower_builtin(function, FLOATS)(lambda context, builder, signature, values: emit(builder, *values))


def _llvm(name: str) -> Callable[..., Any]:
    def emit(builder: Any, x: Any) -> Any:
        kind = ir.FunctionType(x.type, [x.type])
        return builder.call(
            cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{LANES}f64"), [x]
        )

    return emit


def _define_lane_by_lane(function: Callable[[float], float]) -> None:
    """Let a function of the C library take lanes. It is no faster for that."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        plain, result = context.get_function(function, types.float64(types.float64)), values[0]
        for lane in map(ir.IntType(32), range(LANES)):
            result = builder.insert_element(
                result, plain(builder, [builder.extract_element(result, lane)]), lane
            )
        return result

    type_callable(function)(lambda _: lambda x: FLOATS if x == FLOATS else None)
    lower_builtin(function, FLOATS)(lower)


for _name, _instruction in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    for _function in getattr(operator, _name), getattr(operator, f"i{_name}"):
        _define(_function, FLOATS, FLOATS, getattr(ir.IRBuilder, _instruction))
for _name, _instruction in {"add": "add", "sub": "sub", "lshift": "shl", "rshift": "ashr"}.items():
    _define(getattr(operator, _name), _INTEGERS, _INTEGERS, getattr(ir.IRBuilder, _instruction))
for _name, _sign in {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "==", "ne": "!="}.items():
    _define(getattr(operator, _name), FLOATS, _TRUTHS, lambda b, x, y, s=_sign: b.fcmp_ordered(s, x, y))
_define(operator.and_, _TRUTHS, _TRUTHS, ir.IRBuilder.and_)
_define_unary(operator.neg, ir.IRBuilder.fneg)
_define_unary(abs, _llvm("fabs"))
_define_unary(math.sqrt, _llvm("sqrt"))
_define_lane_by_lane(math.erfc)
_define_lane_by_lane(math.lgamma)


def _where(_: Any, condition: Any, yes: Any, no: Any) -> Any:
    """Choose between two floats without branching, lane by lane if need be."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.select(*values)

    kind = FLOATS if any(isinstance(t, Lanes) for t in (condition, yes, no)) else types.float64
    return kind(condition, kind, kind), generate


def _reinterpret(_: Any, value: Any) -> Any:
    """Read a float's bits as an integer, or an integer's as a float."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.bitcast(values[0], context.get_value_type(signature.return_type))

    other = {types.float64: types.int64, types.int64: types.float64, FLOATS: _INTEGERS, _INTEGERS: FLOATS}
    return other[value](value), generate


def _lane_sum(_: Any, value: Any) -> Any:
    """Add up the lanes, half to half."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        total, index = values[0], ir.IntType(32)
        while (half := total.type.count // 2) > 0:
            places = (ir.VectorType(index, half)(list(range(k, k + half))) for k in (0, half))
            total = builder.fadd(*(builder.shuffle_vector(total, total, part) for part in places))
        return builder.extract_element(total, index(0))

    return types.float64(FLOATS), generate


def _in_lanes(_: Any, array: Any) -> Any:
    """View a contiguous array of floats as one of lanes, which divides its last axis by ``LANES``."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        floats = context.make_array(array)(context, builder, values[0])
        view = context.make_array(signature.return_type)(context, builder)
        last, lanes = array.ndim - 1, floats.nitems.type(LANES)
        length, itemsize = (
            builder.sdiv(builder.extract_value(floats.shape, last), lanes),
            lanes.type(8 * LANES),
        )
        shape, strides = (
            builder.insert_value(floats.shape, length, last),
            builder.insert_value(floats.strides, itemsize, last),
        )
        data = builder.bitcast(floats.data, view.data.type)
        context.populate_array(view, data=data, shape=shape, strides=strides, itemsize=itemsize, meminfo=None)
        return view._getvalue()

    return (array_of_lanes(array.ndim)(array), generate) if array.layout == "C" else None


where: Any = intrinsic(_where)
reinterpret: Any = intrinsic(_reinterpret)
lane_sum: Any = intrinsic(_lane_sum)
in_lanes: Any = intrinsic(_in_lanes)
