"""Pass nested named tuples by reference in compiled code.

numba passes a tuple as all of its parts, and each array as about ten numbers. For the sampler's state that is
hundreds of arguments in every call, which are slow to compile and to copy.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils
from numba.core.datamodel import default_manager
from numba.core.typing.templates import AttributeTemplate
from numba.extending import NativeValue, infer_getattr, lower_getattr_generic, models, register_model, unbox
from numba.np.numpy_support import as_dtype

from urnbox.inference.kernels.arrays import numba_type


class Reference(types.Type):
    """The address of a named tuple. It has that tuple's fields, each as it would be ``passed_as``."""

    def __init__(self, fields: Any) -> None:
        self.fields = fields
        super().__init__(f"reference to {fields}")


def passed_as(kind: Any) -> Any:
    """A tuple of arrays alone goes by value, so that loops can keep those arrays' addresses in registers."""
    parts: Any = kind if isinstance(kind, types.BaseNamedTuple) else ()
    return Reference(kind) if any(isinstance(part, types.BaseNamedTuple) for part in parts) else kind


@register_model(Reference)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Reference) -> None:
        super().__init__(manager, kind, manager.lookup(kind.fields).get_value_type().as_pointer())


@infer_getattr
class _Fields(AttributeTemplate):
    key = Reference

    def generic_resolve(self, kind: Reference, name: str) -> Any:  # type: ignore[override]
        return passed_as(kind.fields[kind.fields.fields.index(name)])


@lower_getattr_generic(Reference)
def _field(context: Any, builder: Any, kind: Reference, address: Any, name: str) -> Any:
    position = kind.fields.fields.index(name)
    place = cgutils.gep_inbounds(builder, address, 0, position)
    return place if isinstance(passed_as(kind.fields[position]), Reference) else builder.load(place)


_ARRAY = default_manager.lookup(types.float64[::1])


def _description(array: np.ndarray) -> Iterator[int]:
    """Give what numba knows of an array, in its order. The pointers to the array's owners stay empty."""
    parts = {"data": [array.ctypes.data], "shape": array.shape, "strides": array.strides}
    parts |= {"nitems": [array.size], "itemsize": [array.itemsize]}
    placed = {_ARRAY.get_field_position(name): words for name, words in parts.items()}
    for position in range(_ARRAY.field_count):
        yield from placed.get(position, [0])


def _words(value: Any, kind: Any) -> Iterator[int]:
    """Lay out a number, an array's description, or a tuple of such things, in words of 64 bits."""
    if isinstance(value, tuple):
        for field, own in zip(value, kind, strict=True):
            yield from _words(field, own)
    elif isinstance(kind, types.Array):
        if (value.dtype, value.ndim) != (as_dtype(kind.dtype), kind.ndim) or not value.flags.c_contiguous:
            raise TypeError(f"An array of {value.dtype} with strides {value.strides} is no {kind}.")
        yield from _description(value)
    else:
        yield np.array(value, as_dtype(kind)).view(np.int64).item()


class Packed:
    """A nested named tuple, as Python hands it to a kernel. The kernel gets a ``Reference``."""

    def __init__(self, fields: Any) -> None:
        kind = numba_type(fields.__class__)
        self.fields, self.memory = fields, np.fromiter(_words(fields, kind), np.int64)
        self._numba_type_, self.address = Reference(kind), self.memory.ctypes.data


@unbox(Reference)
def _unbox(kind: Reference, packed: Any, context: Any) -> Any:
    number = context.pyapi.object_getattr_string(packed, "address")
    address = context.pyapi.long_as_voidptr(number)
    context.pyapi.decref(number)
    return NativeValue(context.builder.bitcast(address, context.context.get_value_type(kind)))
