"""Annotations for the arrays that compiled code takes, from which a kernel's signature can be read."""

import functools
from typing import Annotated, Any, get_type_hints

import numba
import numpy as np
from numba import types

Vector = Annotated[np.ndarray, types.float64[::1]]
Matrix = Annotated[np.ndarray, types.float64[:, ::1]]
Cube = Annotated[np.ndarray, types.float64[:, :, ::1]]
Cubes = Annotated[np.ndarray, types.float64[:, :, :, ::1]]
Indices = Annotated[np.ndarray, types.int64[::1]]
IndexMatrix = Annotated[np.ndarray, types.int64[:, ::1]]
Flags = Annotated[np.ndarray, types.boolean[::1]]
FlagMatrix = Annotated[np.ndarray, types.boolean[:, ::1]]

_PLAIN = {
    bool: types.boolean,
    int: types.int64,
    float: types.float64,
    np.random.Generator: numba.typeof(np.random.default_rng(0)),
}


@functools.cache
def numba_type(annotation: Any) -> Any:
    """Translate one of the annotations above, a number, a random generator, or a named tuple of them."""
    if annotation in _PLAIN:
        return _PLAIN[annotation]
    if isinstance(annotation, type):
        return types.BaseTuple.from_types(signature_of(annotation), annotation)
    return annotation.__metadata__[0]


def signature_of(annotated: Any) -> tuple[Any, ...]:
    """Give the types of a function's arguments, or of a named tuple's fields."""
    hints = get_type_hints(annotated, include_extras=True)
    return tuple(numba_type(kind) for name, kind in hints.items() if name != "return")
