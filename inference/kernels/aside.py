"""Compile a large kernel in a second process, because numba compiles one function at a time.

That process only fills the cache. If it fails, the kernel is compiled at its first call, like any other.
"""

import atexit
import os
import subprocess
import sys
import threading
from typing import Any

from urnbox.inference.kernels import jit
from urnbox.inference.kernels.arrays import signature_of
from urnbox.inference.parallel import core_count

_PROGRAM = """
import os
from {0.__module__} import {0.__name__} as kernel
from urnbox.inference.kernels.arrays import signature_of

kernel.compile(signature_of(kernel.py_func))
os._exit(0)  # Tearing LLVM down would keep the first process waiting.
"""
_lock = threading.Lock()
_processes: dict[Any, subprocess.Popen[bytes] | None] = {}


def compile_aside(kernel: Any) -> subprocess.Popen[bytes] | None:
    """Start compiling a kernel for its annotated types, and give the process, if one is needed."""
    with _lock:
        if kernel not in _processes:
            _processes[kernel] = None
            if core_count() > 1 and jit.awaits_caching(kernel, signature_of(kernel.py_func)):
                _processes[kernel] = process = subprocess.Popen(
                    [sys.executable, "-P", "-c", _PROGRAM.format(kernel)],
                    env=os.environ | {"URNBOX_CACHE": str(jit.CACHE)},
                    stdin=subprocess.DEVNULL,
                    stdout=subprocess.DEVNULL,
                    stderr=subprocess.DEVNULL,
                )
                atexit.register(process.kill)
        return _processes[kernel]
