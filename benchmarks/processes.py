"""Time a whole process."""

import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
from typing import NamedTuple


class Run(NamedTuple):
    seconds: float
    megabytes: float
    output: str
    finished: bool


def run_python(*arguments: object, cap: float = 1200, env: dict[str, str] | None = None) -> Run:
    """Run Python, stopping it and its children after ``cap`` seconds. Memory is one process's peak."""
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        start, command = time.perf_counter(), [sys.executable, *map(str, arguments)]
        process = subprocess.Popen(
            command, stdout=output, stderr=errors, env=os.environ | (env or {}), start_new_session=True
        )
        timer = threading.Timer(cap, os.killpg, (process.pid, signal.SIGKILL))
        timer.start()
        _, status, usage = os.wait4(process.pid, 0)
        seconds, process.returncode = time.perf_counter() - start, status
        timer.cancel()
        output.seek(0)
        errors.seek(0)
        if status and seconds < cap:
            raise RuntimeError(f"{command} failed:\n{errors.read()}")
        return Run(seconds, usage.ru_maxrss / 1024, output.read(), not status)
