"""Time a whole process."""

import json
import os
import signal
import subprocess
import sys
import threading
import time
from typing import NamedTuple

_NOT_CONVERGED = 3


class Run(NamedTuple):
    seconds: float
    megabytes: float
    status: int  # negative if it was stopped
    output: str


def run_python(
    *arguments: object, cap: float = 600, env: dict[str, str] | None = None, python: object = sys.executable
) -> Run:
    """Run Python, stopping it and its children after ``cap`` seconds. Memory is one process's peak."""
    # A child's peak counts its parent's memory, so the parent is this small script.
    command = [sys.executable, __file__, str(cap), str(python), *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | (env or {}), check=True)
    output, _, measured = done.stdout.rpartition("\n")
    run = Run(*json.loads(measured), output)
    if run.status not in (0, _NOT_CONVERGED) and run.seconds < cap:
        raise RuntimeError(f"{arguments} failed:\n{done.stdout}\n{done.stderr}")
    return run


def _watch(cap: str, *arguments: str) -> None:
    start, process = (
        time.perf_counter(),
        subprocess.Popen(arguments, start_new_session=True),
    )
    timer = threading.Timer(float(cap), os.killpg, (process.pid, signal.SIGKILL))
    timer.start()
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = status
    timer.cancel()
    print(
        "\n"
        + json.dumps(
            [time.perf_counter() - start, usage.ru_maxrss / 1024, os.waitstatus_to_exitcode(status)]
        ),
        end="",
    )


if __name__ == "__main__":
    _watch(*sys.argv[1:])
