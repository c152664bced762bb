"""Seeds and threads. Work is split, and seeded, the same way whatever the number of cores."""

import functools
import hashlib
import itertools
import math
import os
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import joblib
import numpy as np
from threadpoolctl import ThreadpoolController

type Tick = Callable[[int, int], None]
"""Told how many pieces of work are done, and how many are planned so far."""

_CORES_FOR_A_JOB = 4  # A fit has so many chains.
_available = functools.cache(joblib.cpu_count)
_worker = threading.local()
_libraries = ThreadpoolController()


def no_tick(done: int, planned: int) -> None:
    """Show no progress."""


def stream(seed: int, *keys: object) -> np.random.Generator:
    """Give the random numbers of one piece of work, named by ``keys``; other work does not disturb them."""
    return np.random.default_rng(
        int.from_bytes(hashlib.sha256(repr((int(seed), *map(str, keys))).encode()).digest())
    )


def core_count() -> int:
    """Give the number of cores to use: ``URNBOX_CORES``, or all that this process may."""
    return max(1, int(os.environ.get("URNBOX_CORES") or _available()))


@contextmanager
def one_core() -> Iterator[None]:
    """Keep this thread's work on one core, because other threads or processes are using the rest."""
    previous, _worker.busy = getattr(_worker, "busy", False), True
    try:
        yield
    finally:
        _worker.busy = previous


def _enlist(stop: threading.Event, helpers: ThreadPoolExecutor | None) -> None:
    """Make this thread's maps run on the ``helpers``, and end once ``stop`` is set."""
    _worker.stop, _worker.helpers = stop, helpers


def _heed_stop() -> None:
    if hasattr(_worker, "stop") and _worker.stop.is_set():
        raise KeyboardInterrupt


@contextmanager
def thread_pool(
    size: int | None = None, helpers: ThreadPoolExecutor | None = None
) -> Iterator[ThreadPoolExecutor]:
    """Give threads, by default one for each core. After Ctrl-C they are told to stop, and not waited for."""
    stop, interrupted = threading.Event(), False
    pool = ThreadPoolExecutor(size or core_count(), "urnbox", _enlist, (stop, helpers))
    try:
        yield pool
    except KeyboardInterrupt:
        interrupted = True
        raise
    finally:
        stop.set()
        pool.shutdown(wait=not interrupted, cancel_futures=True)


def thread_map[T, R](function: Callable[[T], R], items: Iterable[T], tick: Tick = no_tick) -> list[R]:
    """Map in order on threads, which compiled code keeps busy. Nested maps stay on their own thread."""
    items, done = list(items), itertools.count(1)

    def work(item: T) -> R:
        _heed_stop()
        with one_core():
            result = function(item)
        tick(next(done), len(items))
        return result

    _heed_stop()
    if getattr(_worker, "busy", False):
        return list(map(work, items))
    if helpers := getattr(_worker, "helpers", None):
        return list(helpers.map(work, items))
    # BLAS threads would fight these for the cores, and their number changes the rounding of sums.
    with _libraries.limit(limits=1), thread_pool() as pool:
        return list(pool.map(work, items))


def side_by_side[T, R](function: Callable[[T], R], items: Iterable[T]) -> list[R]:
    """Map a few long jobs at a time. Their own maps share the cores, so each fills the others' pauses."""
    with _libraries.limit(limits=1):
        if core_count() == 1 or getattr(_worker, "busy", False):
            return list(map(function, items))
        with (
            thread_pool() as helpers,
            thread_pool(1 + math.ceil(core_count() / _CORES_FOR_A_JOB), helpers) as jobs,
        ):
            return list(jobs.map(function, items))
