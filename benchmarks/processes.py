"""Time a whole process."""

import json
import os
import signal
import subprocess
import sys
import threading
import time
from typing import NamedTuple


class Run(NamedTuple):
    seconds: float
    megabytes: float
    finished: bool
    output: str


def run_python(*arguments: object, cap: float = 600, env: dict[str, str] | None = None) -> Run:
    """Run Python, stopping it and its children after ``cap`` seconds. Memory is one process's peak."""
    # A child's peak counts its parent's memory, so the parent is this small script.
    command = [sys.executable, __file__, str(cap), *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | (env or {}), check=True)
    output, _, measured = done.stdout.rpartition("\n")
    run = Run(*json.loads(measured), output)
    if not run.finished and run.seconds < cap:
        raise RuntimeError(f"{arguments} failed:\n{done.stdout}\n{done.stderr}")
    return run


def _watch(cap: str, *arguments: str) -> None:
    start, process = (
        time.perf_counter(),
        subprocess.Popen([sys.executable, *arguments], start_new_session=True),
    )
    timer = threading.Timer(float(cap), os.killpg, (process.pid, signal.SIGKILL))
    timer.start()
    _, process.returncode, usage = os.wait4(process.pid, 0)
    timer.cancel()
    print(
        "\n" + json.dumps([time.perf_counter() - start, usage.ru_maxrss / 1024, not process.returncode]),
        end="",
    )


if __name__ == "__main__":
    _watch(*sys.argv[1:])
