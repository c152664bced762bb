"""Compile with numba, once per processor and version of the code.

Generic loops reach a rule or a density through its address, so neither is compiled again when it meets a
new partner. The cache only saves time: what is damaged, or cannot be stored, is made again.
"""

import functools
import hashlib
import os
import pickle
import sys
import threading
import uuid
from collections.abc import Callable
from contextlib import suppress
from numbers import Real
from pathlib import Path
from types import ModuleType
from typing import Any

import numba
import platformdirs
from llvmlite import ir
from numba import types
from numba.core import cgutils, serialize
from numba.core.caching import NullCache
from numba.core.ccallback import CFunc
from numba.core.compiler import CompileResult
from numba.core.registry import cpu_target
from numba.extending import intrinsic

from urnbox.inference.kernels import lanes, pipeline, references
from urnbox.inference.kernels.arrays import signature_of

CACHE = Path(os.environ.get("URNBOX_CACHE") or platformdirs.user_cache_dir("urnbox"))

_numba: Any = numba  # Its type stubs leave out options that are used here.
_OPTIONS = {"error_model": "numpy", "fastmath": {"contract"}}
_TOOLS = b"".join(
    Path(file).read_bytes() for file in (__file__, lanes.__file__, pipeline.__file__, references.__file__)
)
_lock = threading.RLock()
_fingerprints: dict[str, str] = {}


def _seal(content: bytes) -> bytes:
    """A checksum, as a line that Python source may begin with."""
    return f"# {hashlib.sha256(content).hexdigest()}\n".encode()


def _fetch(path: Path) -> bytes | None:
    """Read what ``_store`` wrote, if it is there and whole."""
    try:
        with path.open("rb") as file:
            seal, content = file.readline(), file.read()
    except OSError:
        return None
    return content if seal == _seal(content) else None


def _store(path: Path, content: bytes) -> bool:
    """Write a file whole or not at all, and tell which."""
    partial = path.with_name(f"{uuid.uuid4().hex}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        partial.write_bytes(_seal(content) + content)
        partial.replace(path)
    except OSError:
        return False
    finally:
        with suppress(OSError):
            partial.unlink()
    return True


def _source_file(name: str) -> Path:
    return CACHE / "generated" / f"{name.removeprefix('urnbox.')}.py"


def stored_source(name: str) -> str | None:
    """Give the source of a module that ``generated_module`` has imported, in this process or another."""
    source = _fetch(_source_file(name))
    return None if source is None else source.decode()


def generated_module(name: str, source: str) -> ModuleType:
    """Import generated source. Its ``name`` starts with ``urnbox.``, and ends with a hash of the source."""
    module, path, text = ModuleType(name), _source_file(name), source.encode()
    with _lock:
        if name not in sys.modules:
            origin = str(path) if _fetch(path) == text or _store(path, text) else f"<{name}>"
            exec(compile(_seal(text) + text, origin, "exec"), vars(module))
            sys.modules[name] = module
        return sys.modules[name]


class _CompiledCode(NullCache):
    """Keeps a function's machine code, in one checked file for each signature and processor.

    It stands in for numba's cache, which raises on a damaged file or a full disk, and whose index of
    numbered files can point at the wrong one when two machines write at once.
    """

    def __init__(self, function: Callable[..., Any], fingerprint: str) -> None:
        self.function, self.fingerprint = function, fingerprint

    def _path(self, signature: Any, codegen: Any) -> Path:
        code, enclosed = self.function.__code__, [c.cell_contents for c in self.function.__closure__ or ()]
        machine = codegen.magic_tuple(), sys.implementation.cache_tag, numba.__version__
        place = self.function.__module__, code.co_firstlineno
        version = place, code.co_code, serialize.dumps(enclosed), signature
        folder, file = (hashlib.sha256(repr(key).encode()).hexdigest()[:24] for key in (machine, version))
        return CACHE / "compiled" / folder / self.fingerprint / f"{code.co_name.strip('<>')}-{file}"

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        target_context.refresh()
        content = _fetch(self._path(sig, target_context.codegen()))
        return None if content is None else CompileResult._rebuild(target_context, *pickle.loads(content))

    def save_overload(self, sig: Any, cres: Any) -> None:
        if not (cres.lifted or cres.library.has_dynamic_globals):
            _store(self._path(sig, cres.codegen), serialize.dumps(cres._reduce()))


def _fingerprint(function: Callable[..., Any]) -> str | None:
    """Hash a function's file and all that it inlines from other files; numba watches the first alone."""
    source = Path(function.__code__.co_filename)
    if not function.__module__.startswith("urnbox.") or not source.is_file():
        return None  # A user's function may depend on values that no hash of ours can see.
    digest = hashlib.sha256(source.read_bytes() + _TOOLS)
    for name, value in sorted(function.__globals__.items()):
        if isinstance(value, Real):
            digest.update(f"{name}={value}".encode())
        elif isinstance(value, numba.core.dispatcher.Dispatcher) and value.__module__ != function.__module__:
            digest.update(_fingerprints.get(value.__module__, "").encode())
    _fingerprints[function.__module__] = digest.hexdigest()[:16]
    return _fingerprints[function.__module__]


def _cache_for(function: Callable[..., Any]) -> NullCache:
    with _lock:
        fingerprint = _fingerprint(function)
    can_keep = hasattr(CompileResult, "_reduce") and hasattr(CompileResult, "_rebuild")
    return _CompiledCode(function, fingerprint) if fingerprint and can_keep else NullCache()


def _compiler(**extra: Any) -> Callable[[Callable[..., Any]], Any]:
    def decorate(function: Callable[..., Any]) -> Any:
        dispatcher = _numba.njit(nogil=True, no_cfunc_wrapper=True, **_OPTIONS | extra)(function)
        cache = _cache_for(function)  # Its callers need its fingerprint, even if it has no code to keep.
        dispatcher._cache = NullCache() if extra.get("no_cpython_wrapper") else cache
        return dispatcher

    return decorate


jit = _compiler(_nrt=True)
"""Compile a function that may allocate arrays."""

kernel = _compiler(_nrt=False, pipeline_class=pipeline.OPTIMISED_ONCE)
"""Compile a function that allocates nothing, which spares it the cost of counting references."""

inner = _compiler(_nrt=False, forceinline=True, no_cpython_wrapper=True, pipeline_class=pipeline.INLINED)
"""As ``kernel``, for a function that only compiled code calls. It is compiled into its callers, because
passing tuples of arrays costs more than a small study's arithmetic."""

summing = _compiler(
    _nrt=False,
    forceinline=True,
    no_cpython_wrapper=True,
    pipeline_class=pipeline.INLINED,
    fastmath={"contract", "reassoc"},
)
"""As ``inner``, and sums may be reordered, which lets them use vector instructions."""

subroutine = _compiler(_nrt=False, forceinline=False, no_cpython_wrapper=True, pipeline_class=pipeline.CALLED)
"""As ``inner``, for a function with long loops and many callers, whose copies would be slow to compile."""


def _arguments(function: Callable[..., Any]) -> tuple[Any, ...]:
    return tuple(map(references.passed_as, signature_of(function)))


@functools.cache
def _callback(function: Callable[..., Any]) -> Any:
    options, signature = _OPTIONS | {"_nrt": False}, (_arguments(function), types.void)
    callback: Any = CFunc(function, signature, {}, options, pipeline.OPTIMISED_ONCE)
    callback._cache = _cache_for(function)
    callback.compile()
    return callback


def address(function: Callable[..., None]) -> int:
    """Compile a plain function for the types in its annotations, and give its address, for ``call``."""
    compile_as_annotated(function)
    return int(_callback(function).address)


@functools.cache
def compile_as_annotated(function: Any) -> None:
    """Compile a plain function or a kernel for the types in its annotations.

    A kernel then refuses other types, which it would pass on unchecked to what it calls by address. It takes
    nested tuples ``Packed``.
    """
    with _lock:
        if not hasattr(function, "py_func"):
            _callback(function)
        elif not function.signatures:
            function.compile(_arguments(function.py_func))
            function.disable_compile()


def awaits_caching(function: Any) -> bool:
    """Tell whether the cache lacks the code of ``compile_as_annotated``, and could keep it."""
    source = getattr(function, "py_func", function)
    cache = _cache_for(source)
    if not isinstance(cache, _CompiledCode):
        return False
    signature = types.void(*_arguments(source)) if source is function else _arguments(source)
    path = cache._path(signature, cpu_target.target_context.codegen())
    return not path.exists() and _store(path.with_name("writable"), b"")


def _call(_: Any, target: Any, arguments: Any) -> Any:
    """Call the function at an address with a tuple of arguments, whose types must be its signature's."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        unpacked = cgutils.unpack_tuple(builder, values[1])
        kind = ir.FunctionType(context.get_value_type(types.void), [value.type for value in unpacked])
        builder.call(builder.inttoptr(values[0], kind.as_pointer()), unpacked)
        return context.get_dummy_value()

    return types.void(types.int64, arguments), generate


call: Any = intrinsic(_call)
