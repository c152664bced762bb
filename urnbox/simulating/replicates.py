"""What recovery, power and calibration share: running their replicates, and accounting for them."""

from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from urnbox.arguments.options import MAX_REPLICATES, Folder, check_at_most, whole_number
from urnbox.inference.simulation.replicates import Experiment, Replicates, run_replicates
from urnbox.output.folders import check_folder
from urnbox.output.progress import progress_bar
from urnbox.results.display import Result
from urnbox.simulating.designs import Planned

CHECKPOINTS = ".replicates"


def count_replicates(given: object) -> int:
    """Read the number of replicates. Call it before anything slow is done."""
    check_at_most(count := whole_number(given, "replicates"), "replicates", MAX_REPLICATES)
    return count


def run_studies(
    name: str,
    experiments: Sequence[Experiment],
    replicates: int,
    seed: int,
    executor: str | Executor | None,
    out: Folder | None,
    progress: bool | None,
    needed: Callable[[pd.DataFrame], int] | None = None,
) -> Replicates:
    """Run the replicates for the table ``name.csv``. They are kept in ``out`` as they finish."""
    replicates = count_replicates(replicates)
    if out is not None:
        check_folder(out, [f"{name}.csv", f"{name}_replicates.csv"])
    folder = None if out is None else Path(out).expanduser() / CHECKPOINTS
    with progress_bar(f"{name}: simulated studies", progress) as tick:
        return run_replicates(experiments, replicates, seed, executor, folder, tick, needed)


def design_notes(planned: Planned) -> list[str]:
    notes = [
        text
        for condition, model in planned.models
        for text in (
            *model.notes,
            *(f"Condition {condition}: {note}" for note in model.task.simulation_notes),
        )
    ]
    return list(dict.fromkeys(notes))


@dataclass(frozen=True, eq=False, repr=False)
class Replicated(Result):
    """The result of many simulated studies.

    Attributes
    ----------
    table
        The summary.
    replicates
        Each replicate's ``status`` (``ok``, ``not_converged`` or ``failed``) and ``error``.
    resumed
        How many were taken from an earlier run into the same folder.
    notes
        Where the true values came from, and what else a reader should know.
    source_converged
        False if the true values come from a fit that did not converge.
    """

    table: pd.DataFrame
    replicates: pd.DataFrame
    resumed: int
    notes: list[str]
    source_converged: bool = field(default=True, kw_only=True)

    @property
    def tally(self) -> str:
        status = self.replicates["status"]
        return (
            f"{len(status):,} simulated studies; {(status == 'failed').sum():,} failed and "
            f"{(status == 'not_converged').sum():,} did not converge"
        )

    def remarks(self) -> list[str]:
        status, remarks = self.replicates["status"], []
        for error, count in self.replicates.loc[status == "failed", "error"].value_counts().head(5).items():
            remarks.append(f"{count:,} FAILED with {error}")
        if (status == "not_converged").any():
            remarks.append("Replicates that did not converge are included. Raise --max-iterations for fewer.")
        if self.resumed:
            remarks.append(f"{self.resumed:,} replicates were taken from an earlier run with these settings.")
        return remarks + [note for note in self.notes if note]
