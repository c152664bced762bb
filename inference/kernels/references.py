"""Pass nested named tuples by reference in compiled code.

numba passes a tuple as all of its parts, and each array as about ten numbers. For the sampler's state that is
hundreds of arguments in every call, which are slow to compile and to copy.
"""

from typing import Any

import numba
import numpy as np
from numba import types
from numba.core import cgutils
from numba.core.datamodel import default_manager
from numba.core.typing.templates import AttributeTemplate
from numba.extending import NativeValue, infer_getattr, lower_getattr_generic, models, register_model, unbox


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


def _packed(value: Any) -> bytes:
    """Lay out a number of 64 bits, an array's description, or a tuple of such things, as numba would."""
    if isinstance(value, tuple):
        return b"".join(map(_packed, value))
    if not isinstance(value, np.ndarray):
        return np.array(value).tobytes()
    parts = {"data": value.ctypes.data, "shape": value.shape, "strides": value.strides}
    parts |= {"nitems": value.size, "itemsize": value.itemsize, "meminfo": 0, "parent": 0}
    order = sorted(parts, key=default_manager.lookup(numba.typeof(value)).get_field_position)
    return np.hstack([parts[name] for name in order]).astype(np.intp).tobytes()


class Packed:
    """A nested named tuple, as Python hands it to a kernel. The kernel gets a ``Reference``."""

    def __init__(self, fields: Any) -> None:
        self.fields, self.memory = fields, np.frombuffer(_packed(fields), np.int64).copy()
        self._numba_type_, self.address = Reference(numba.typeof(fields)), self.memory.ctypes.data


@unbox(Reference)
def _unbox(kind: Reference, packed: Any, context: Any) -> Any:
    number = context.pyapi.object_getattr_string(packed, "address")
    address = context.pyapi.long_as_voidptr(number)
    context.pyapi.decref(number)
    return NativeValue(context.builder.bitcast(address, context.context.get_value_type(kind)))
