"""Where replicates run. Threads, processes and Dask all appear as a ``concurrent.futures.Executor``."""

import functools
import multiprocessing
import os
import pickle
import signal
import threading
from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import contextmanager, suppress
from typing import Any

import cloudpickle

from urnbox.inference.parallel import core_count, thread_pool
from urnbox.models.errors import UrnboxError

_JOBS_WORTH_A_PROCESS = 8


def is_local(executor: Any) -> bool:
    return executor is None or executor in ("threads", "processes")


def _serve(lifeline: Any) -> None:
    """Leave Ctrl-C to the parent, and end this worker when the parent's end of a pipe closes."""

    def watch() -> None:
        with suppress(EOFError, OSError):
            lifeline.recv_bytes()
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()


@contextmanager
def _ignoring_ctrl_c() -> Iterator[None]:
    """Processes started meanwhile ignore it from their first moment, and so also while they import."""
    previous = signal.getsignal(signal.SIGINT)
    if previous is None or threading.current_thread() is not threading.main_thread():
        yield
        return
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, previous)


@contextmanager
def _process_pool(workers: int) -> Iterator[Executor]:
    # These start afresh on every system and never import the main script, which so needs no guard.
    from joblib.externals.loky import ProcessPoolExecutor

    lifeline, held = multiprocessing.Pipe(duplex=False)
    with lifeline, held:
        processes = ProcessPoolExecutor(workers, initializer=_serve, initargs=(lifeline,))
        try:
            with _ignoring_ctrl_c():
                processes.submit(int)  # The first job starts all workers.
            yield processes
        except BaseException:
            held.close()  # This ends the workers. loky's own kill_workers raises if jobs are waiting.
            raise
        finally:
            processes.shutdown()


@contextmanager
def open_executor(executor: Any, jobs: int) -> Iterator[Executor]:
    """Start what ``executor`` names, and close it afterwards. One that the caller made stays open.

    Parameters
    ----------
    executor
        ``"threads"``, ``"processes"``, any ``Executor``, a Dask ``Client``, or a Dask scheduler's address.
        ``None`` takes processes where there is enough work to repay their start.
    jobs
        The number of jobs to come.
    """
    cores = core_count()
    if executor is None:
        executor = "processes" if cores > 1 and jobs >= _JOBS_WORTH_A_PROCESS else "threads"
    if isinstance(executor, Executor):
        yield executor
    elif hasattr(executor, "get_executor"):
        yield executor.get_executor(pure=False)
    elif executor == "threads":
        with thread_pool() as threads:
            yield threads
    elif executor == "processes":
        with _process_pool(max(1, min(cores, jobs))) as processes:
            yield processes
    elif isinstance(executor, str) and "://" in executor:
        try:
            from distributed import Client
        except ImportError:
            raise UrnboxError(
                "A cluster needs Dask. Install it with: pip install 'dask[distributed]'"
            ) from None
        with Client(executor, set_as_default=False) as client:
            yield client.get_executor(pure=False)
    else:
        raise UrnboxError(
            f"There is no executor {executor!r}. Choose 'threads' or 'processes', or give a Dask scheduler's "
            "address, like tcp://127.0.0.1:8786."
        )


class Parcel:
    """Carries an object to workers. Each unpacks it once, however many jobs it gets."""

    def __init__(self, content: Any) -> None:
        self.content = content

    @functools.cached_property
    def _packed(self) -> bytes:
        return cloudpickle.dumps(self.content)

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpack, (self._packed,)


@functools.lru_cache(maxsize=16)
def _unpack(packed: bytes) -> Parcel:
    return Parcel(pickle.loads(packed))
