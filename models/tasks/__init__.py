"""The tasks: their states, what is known in each, and how a trial passes through them."""

import pandas as pd

from urnbox.models.tasks.beads import BeadsTask
from urnbox.models.tasks.beads_reports import BeadsReportsTask
from urnbox.models.tasks.box import BoxTask
from urnbox.models.tasks.box_and_beads import BoxAndBeadsTask
from urnbox.models.tasks.task import Task, TaskOptions
from urnbox.models.tasks.urn import UrnTask
from urnbox.models.tasks.urn_reports import UrnReportsTask

TASKS: dict[str, type[Task]] = {
    task.name: task
    for task in (UrnTask, BoxTask, BeadsTask, BoxAndBeadsTask, UrnReportsTask, BeadsReportsTask)
}


def make_task(name: str, table: pd.DataFrame, options: TaskOptions | None = None) -> Task:
    """Precompute the tables of the named task for a checked table of trials."""
    return TASKS[name](table, options or TaskOptions())
