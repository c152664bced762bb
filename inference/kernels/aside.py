"""Compile a large kernel in a second process, because numba compiles one function at a time.

That process only fills the cache. If it fails, the kernel is compiled at its first call, like any other.
"""

import atexit
import importlib
import os
import subprocess
import sys
import threading
from typing import Any

from urnbox.inference.kernels import jit
from urnbox.inference.kernels.arrays import signature_of
from urnbox.inference.parallel import core_count

_lock = threading.Lock()
_processes: dict[Any, subprocess.Popen[bytes] | None] = {}


def compile_aside(kernel: Any) -> subprocess.Popen[bytes] | None:
    """Start compiling a kernel for its annotated types, and give the process, if one is needed."""
    with _lock:
        if kernel not in _processes:
            _processes[kernel] = None
            if core_count() > 1 and jit.awaits_caching(kernel, signature_of(kernel.py_func)):
                _processes[kernel] = process = subprocess.Popen(
                    [sys.executable, "-P", "-m", __name__, kernel.__module__, kernel.__name__],
                    env=os.environ | {"URNBOX_CACHE": str(jit.CACHE)},
                    stdin=subprocess.DEVNULL,
                    stdout=subprocess.DEVNULL,
                    stderr=subprocess.DEVNULL,
                )
                atexit.register(process.kill)
        return _processes[kernel]


if __name__ == "__main__":
    wanted = getattr(importlib.import_module(sys.argv[1]), sys.argv[2])
    wanted.compile(signature_of(wanted.py_func))
    os._exit(0)  # Tearing LLVM down would keep the first process waiting.
