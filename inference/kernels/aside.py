"""Compile in a second process, because numba compiles one function at a time.

That process only fills the cache. If it fails, each function is compiled at its first use, like any other.
"""

import os
import subprocess
import sys
import threading
from collections.abc import Callable

from urnbox.inference.kernels import jit
from urnbox.inference.parallel import core_count

# The pipe closes when the first process ends, however it ends, and then so does this one. It skips tearing
# LLVM down, which would keep the first process waiting.
_PROGRAM = """
import os, pkgutil, sys, threading
threading.Thread(target=lambda: (os.read(0, 1), os._exit(1)), daemon=True).start()
from urnbox.inference.kernels.jit import compile_as_annotated
for name in sys.argv[1:]:
    compile_as_annotated(pkgutil.resolve_name(name))
os._exit(0)
"""

_lock = threading.Lock()
_processes: dict[Callable[..., None], subprocess.Popen[bytes] | None] = {}


def compile_aside(*functions: Callable[..., None]) -> None:
    """Start compiling those kernels, or functions to be called by address, that the cache lacks."""
    with _lock:
        new = [function for function in functions if function not in _processes]
        _processes.update(dict.fromkeys(new))
        if core_count() > 1 and (wanted := list(filter(jit.awaits_caching, new))):
            process = subprocess.Popen(
                [sys.executable, "-P", "-c", _PROGRAM, *(f"{f.__module__}:{f.__name__}" for f in wanted)],
                env=os.environ | {"URNBOX_CACHE": str(jit.CACHE)},
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
            )
            _processes.update(dict.fromkeys(wanted, process))


def wait_for(function: Callable[..., None]) -> None:
    """Return once no other process is compiling this function."""
    process = _processes.get(function)
    while process is not None and jit.awaits_caching(function):
        try:
            process.wait(timeout=0.1)
        except subprocess.TimeoutExpired:
            continue
        return
