"""Pass nested named tuples by reference in compiled code.

numba passes a tuple as all of its parts, and each array as about ten numbers. For the sampler's state that is
hundreds of arguments in every call, which are slow to compile and to copy.
"""

from typing import Any

from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AttributeTemplate
from numba.extending import infer_getattr, intrinsic, lower_getattr_generic, models, register_model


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


def _reference(_: Any, kind: Any) -> Any:
    """Copy a named tuple to the stack, where it stays until the caller returns."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return cgutils.alloca_once_value(builder, values[0])

    return Reference(kind)(kind), generate


reference: Any = intrinsic(_reference)
