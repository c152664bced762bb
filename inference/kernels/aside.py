"""Compile in a second process, because numba compiles one function at a time.

That process only fills the cache. If it fails, each function is compiled at its first use, like any other.
"""

import os
import pkgutil
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress

from urnbox.inference.kernels import jit
from urnbox.inference.parallel import core_count

# It reads the functions' names from a pipe. That closes when the first process ends, however it ends, and
# then so does this one. It also ends after ten seconds without work, and skips tearing LLVM down.
_PROGRAM = """
import os, queue, sys, threading
names = queue.SimpleQueue()
def listen():
    for line in sys.stdin:
        names.put(line.split())
    os._exit(1)
threading.Thread(target=listen, daemon=True).start()
try:
    from urnbox.inference.kernels.aside import compile_named
    while True:
        compile_named(*names.get(timeout=10))
finally:
    os._exit(0)
"""

_lock = threading.Lock()
_processes: dict[Callable[..., None], subprocess.Popen[bytes] | None] = {}


def compile_named(module: str, function: str) -> None:
    source = jit.stored_source(module)
    found = jit.generated_module(module, source) if source else pkgutil.resolve_name(module)
    jit.compile_as_annotated(getattr(found, function))


def _second_process() -> subprocess.Popen[bytes]:
    running = (process for process in _processes.values() if process and process.poll() is None)
    return next(running, None) or subprocess.Popen(
        [sys.executable, "-P", "-c", _PROGRAM],
        bufsize=0,
        env=os.environ | {"URNBOX_CACHE": str(jit.CACHE)},
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )


def compile_aside(first: Sequence[Callable[..., None]], later: Sequence[Callable[..., None]] = ()) -> None:
    """Start compiling those kernels, or functions to be called by address, that the cache lacks.

    Those for ``later`` are in the order of need. The second process takes them from the end, and this one
    from the start, so that they meet in the middle.
    """
    with _lock:
        new = [f for f in dict.fromkeys([*first, *reversed(dict.fromkeys(later))]) if f not in _processes]
        _processes.update(dict.fromkeys(new))
        if core_count() > 1 and (wanted := list(filter(jit.awaits_caching, new))):
            process, names = _second_process(), "".join(f"{f.__module__} {f.__name__}\n" for f in wanted)
            assert process.stdin
            with suppress(OSError):  # It may just have ended.
                process.stdin.write(names.encode())
            _processes.update(dict.fromkeys(wanted, process))


def wait_for(function: Callable[..., None]) -> None:
    """Return once no other process is compiling this function."""
    process = _processes.get(function)
    while process is not None and process.poll() is None and jit.awaits_caching(function):
        time.sleep(0.1)
