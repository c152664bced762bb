"""Show progress on standard error."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from numba.core import event
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TaskID, TextColumn, TimeElapsedColumn

from urnbox.inference.parallel import Tick, no_tick

_lock = threading.Lock()
_shown: list[Progress] = []  # At most one. Work that runs side by side shares it.


@contextmanager
def _new_bar(title: str, console: Console) -> Iterator[tuple[Progress, TaskID]]:
    with _lock:
        if not _shown:
            columns = TextColumn("{task.description}", markup=False), BarColumn(), MofNCompleteColumn()
            _shown.append(Progress(*columns, TimeElapsedColumn(), console=console, transient=True))
            _shown[0].start()
        bars, task = _shown[0], _shown[0].add_task(title, total=None)
    try:
        yield bars, task
    finally:
        with _lock:
            if len(bars.tasks) == 1:
                _shown.pop().stop()
            bars.remove_task(task)


@contextmanager
def progress_bar(title: str, progress: bool | None) -> Iterator[Tick]:
    """Give a function of (done, planned) that shows progress.

    ``None`` shows a bar in a terminal or notebook. ``True`` also prints a line where no bar can be shown.
    """
    console = Console(stderr=True)
    if progress is False or not (console.is_terminal or console.is_jupyter):
        if progress:
            sys.stderr.write(f"{title} ...\n")
        yield no_tick
        return
    with _new_bar(title, console) as (bars, task):

        class Compiling(event.Listener):
            def on_start(self, _: object) -> None:
                if task in bars.task_ids:
                    bars.update(task, description=f"{title} (compiling, on first use only)")

            on_end = on_start

        with event.install_listener("numba:compile", Compiling()):
            yield lambda done, planned: bars.update(
                task, completed=done, total=max(done, planned), description=title
            )
