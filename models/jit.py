"""Compile with numba, once per machine and version of the code.

Generic loops reach a rule or a density through its address, so neither is compiled again when it meets a
new partner.
"""

import functools
import hashlib
import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numba
import platformdirs
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from urnbox.models import lanes

CACHE = Path(os.environ.get("URNBOX_CACHE") or platformdirs.user_cache_dir("urnbox"))
VECTOR = types.float64[::1]
MATRIX = types.float64[:, ::1]
INDICES = types.int64[::1]

_numba: Any = numba  # Its type stubs leave out options that are used here.
_TOOLS = Path(__file__).read_bytes() + Path(lanes.__file__).read_bytes()
_lock = threading.RLock()
_fingerprints: dict[str, str] = {}


def _fingerprint(function: Callable[..., Any]) -> str | None:
    """Hash a function's file and all that it inlines from other files; numba watches the first alone."""
    source = Path(function.__code__.co_filename)
    if not function.__module__.startswith("urnbox.") or not source.is_file():
        return None  # A user's function may depend on values that no hash of ours can see.
    digest = hashlib.sha256(source.read_bytes() + _TOOLS)
    for name, value in sorted(function.__globals__.items()):
        if isinstance(value, int | float):
            digest.update(f"{name}={value}".encode())
        elif isinstance(value, numba.core.dispatcher.Dispatcher) and value.__module__ != function.__module__:
            digest.update(_fingerprints.get(value.__module__, "").encode())
    _fingerprints[function.__module__] = digest.hexdigest()[:16]
    return _fingerprints[function.__module__]


@contextmanager
def _options(function: Callable[..., Any]) -> Iterator[dict[str, Any]]:
    with _lock:
        key, previous = _fingerprint(function), _numba.config.CACHE_DIR
        _numba.config.CACHE_DIR = str(CACHE / "compiled" / (key or ""))
        try:
            yield {"cache": key is not None, "error_model": "numpy", "fastmath": {"contract"}}
        finally:
            _numba.config.CACHE_DIR = previous


def _compiler(**extra: Any) -> Callable[[Callable[..., Any]], Any]:
    def decorate(function: Callable[..., Any]) -> Any:
        with _options(function) as options:
            return numba.njit(nogil=True, **options | extra)(function)

    return decorate


jit = _compiler(_nrt=True)
"""Compile a function that may allocate arrays."""

summing = _compiler(_nrt=True, fastmath={"contract", "reassoc"})
"""As ``jit``, and sums may be reordered, which lets them use vector instructions."""

kernel = _compiler(_nrt=False)
"""Compile a function that allocates nothing, which spares it the cost of counting references."""

inner = _compiler(_nrt=False, forceinline=True, no_cpython_wrapper=True, no_cfunc_wrapper=True)
"""As ``kernel``, for a function that only compiled code calls. It is compiled into its callers, because
passing tuples of arrays costs more than a small study's arithmetic."""

inline = _compiler(_nrt=False, forceinline=True)
"""Compile a scalar function into its callers, so that their loops can use vector instructions."""


@functools.cache
def _callback(function: Callable[..., Any], signature: Any) -> Any:
    with _options(function) as options:
        return _numba.cfunc(signature, _nrt=not options["cache"], **options)(function)


def address(function: Callable[..., Any], signature: Any) -> int:
    """Compile a function that returns nothing, and give its address in this process, for ``call``."""
    with _lock:
        return int(_callback(function, signature).address)


def _call(_: Any, target: Any, arguments: Any) -> Any:
    """Call the function at an address with a tuple of arguments, whose types must be its signature's."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        unpacked = cgutils.unpack_tuple(builder, values[1])
        kind = ir.FunctionType(context.get_value_type(types.void), [value.type for value in unpacked])
        builder.call(builder.inttoptr(values[0], kind.as_pointer()), unpacked)
        return context.get_dummy_value()

    return types.void(types.int64, arguments), generate


call: Any = intrinsic(_call)
