"""Run many replicates of some experiments, anywhere, and account for every one of them."""

from collections.abc import Callable, Sequence
from concurrent.futures import as_completed
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from urnbox.inference.parallel import Tick, no_tick, one_core, stream
from urnbox.inference.simulation.checkpoints import Checkpoints
from urnbox.inference.simulation.executors import Parcel, is_local, open_executor
from urnbox.models.errors import UrnboxError

type Job = tuple[int, int]
"""An experiment's position, and a replicate's number."""


class Experiment(Protocol):
    """A frozen dataclass, whose fields are all that its results depend on besides the random numbers."""

    @property
    def labels(self) -> dict[str, Any]:
        """What tells it from the run's other experiments. They also seed it."""

    def __call__(self, rng: np.random.Generator) -> pd.DataFrame:
        """Run one replicate. The table has a column ``converged``."""


class Replicates(NamedTuple):
    """Both tables begin with the experiments' labels and ``replicate``."""

    results: pd.DataFrame
    status: pd.DataFrame  # a row for each replicate: "ok", "not_converged" or "failed", and the error
    resumed: int

    def counts(self, keys: list[str]) -> pd.DataFrame:
        """Count the replicates by some of the labels."""
        flags = {name: self.status["status"] == name for name in ("not_converged", "failed")}
        table = self.status[keys].assign(replicates=1, **flags)
        return table.groupby(keys, sort=False).sum().reset_index()


def _attempt(experiment: Experiment, seed: int, number: int) -> pd.DataFrame | str:
    try:
        return experiment(stream(seed, *experiment.labels.values(), number))
    except Exception as error:
        return f"{type(error).__name__}: {error}"


def _work(parcel: Parcel, seed: int, number: int) -> pd.DataFrame | str:
    with one_core(), threadpool_limits(1):
        return _attempt(parcel.content, seed, number)


def _run(
    executor: Any,
    experiments: Sequence[Experiment],
    jobs: list[Job],
    seed: int,
    record: Callable[[Job, pd.DataFrame | str], None],
) -> None:
    parcels, futures = list(map(Parcel, experiments)), {}
    try:
        with open_executor(executor, len(jobs)) as pool:
            for job in jobs:
                futures[pool.submit(_work, parcels[job[0]], seed, job[1])] = job
            for future in as_completed(futures):
                error = future.exception()
                record(
                    futures[future], future.result() if error is None else f"{type(error).__name__}: {error}"
                )
    finally:
        # For an executor that stays open. Ours are shut down first, since loky fails on cancelled jobs.
        for future in futures:
            future.cancel()


def run_replicates(
    experiments: Sequence[Experiment],
    replicates: int,
    seed: int,
    executor: Any = None,
    folder: Path | None = None,
    tick: Tick = no_tick,
    needed: Callable[[pd.DataFrame], int] | None = None,
) -> Replicates:
    """Run what ``folder`` does not hold yet. Results depend neither on the executor nor on interruptions.

    ``needed`` may ask for more replicates of an experiment, given the results of those so far.
    """
    kept = [Checkpoints(folder, experiment, seed) for experiment in experiments]
    counts, jobs, resumed = [replicates] * len(experiments), list[Job](), 0
    done: dict[Job, pd.DataFrame | str] = {}

    def record(job: Job, result: pd.DataFrame | str) -> None:
        done[job] = result
        if not isinstance(result, str):
            kept[job[0]].put(job[1], result)
        tick(len(done), len(jobs))

    while len(jobs) < sum(counts):
        jobs = [(k, number) for k, count in enumerate(counts) for number in range(count)]
        found = {
            job: table for job in jobs if job not in done and (table := kept[job[0]].get(job[1])) is not None
        }
        is_first, resumed = not done, resumed + len(found)
        done |= found
        waiting = [job for job in jobs if job not in done]
        with threadpool_limits(1):
            if waiting and is_first and is_local(executor):
                # The first one compiles into the cache on disk, from which the workers then load.
                k, number = waiting.pop(0)
                record((k, number), _attempt(experiments[k], seed, number))
            if waiting:
                _run(executor, experiments, waiting, seed, record)
        for k, experiment in enumerate(experiments):
            tables = [table for job in jobs if job[0] == k and not isinstance(table := done[job], str)]
            if needed and 2 * len(tables) > counts[k]:  # Where most fail, more would not help.
                counts[k] += needed(pd.concat(tables).assign(**experiment.labels)) - len(tables)
    return _gather(jobs, done, lambda k: experiments[k].labels, resumed)


def _gather(
    jobs: list[Job], done: dict[Job, Any], labels: Callable[[int], dict[str, Any]], resumed: int
) -> Replicates:
    tables, status = [], []
    for job in jobs:
        result, keys = done[job], labels(job[0]) | {"replicate": job[1]}
        if isinstance(result, str):
            status.append(keys | {"status": "failed", "error": result})
        else:
            status.append(
                keys | {"status": "ok" if result["converged"].all() else "not_converged", "error": ""}
            )
            tables.append(result.assign(**keys)[[*keys, *result]])
    if not tables:
        raise UrnboxError(f"All {len(jobs)} replicates failed. The first said: {status[0]['error']}")
    return Replicates(pd.concat(tables, ignore_index=True), pd.DataFrame(status), resumed)
