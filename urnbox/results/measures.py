"""Describe behaviour without a model."""

from typing import Any

import numpy as np
import pandas as pd

from urnbox.arguments.options import BAYESIAN_ONLY, ModelOptions, take
from urnbox.arguments.signatures import takes
from urnbox.fitting.planning import task_options
from urnbox.models.errors import UrnboxError
from urnbox.models.populations.formulas import query_text
from urnbox.models.rules.observer import ideal_draws
from urnbox.models.tasks import make_task
from urnbox.models.tasks.columns import MEASURE
from urnbox.models.tasks.stopping import StoppingTask
from urnbox.models.tasks.task import Task
from urnbox.reading import read
from urnbox.reading.options import ReadOptions
from urnbox.reading.study import stack_trials

AGAINST, JUMPED = "against_evidence", "jumped_to_conclusions"
JUMPING_DRAWS = 2


def trial_measures(task: Task) -> pd.DataFrame:
    """Give the task's measures of each trial. At even odds, no answer is against the evidence."""
    trials = pd.DataFrame(task.measures(task.recorded_stimuli, task.outcome()))
    if isinstance(task, StoppingTask):
        trials["ideal_draws"] = np.where(trials["draws_to_decision"].isna(), np.nan, ideal_draws(task))
    for name in (name for name in task.table if name.startswith(MEASURE)):
        trials[name.removeprefix(MEASURE)] = task.column(name)
    if "p_correct" in trials:
        trials[AGAINST] = (
            (trials["p_correct"].round(9) < 0.5).astype(float).where(trials["p_correct"].notna())
        )
    return trials.assign(**_confidence(task, trials))


def _confidence(task: Task, trials: pd.DataFrame) -> dict[str, pd.Series]:
    """Where the right answer is not known, the more probable one stands in for it."""
    kind = task.stated("confidence_as")["confidence_as"]
    if kind.isna().all():
        return {}
    confidence = pd.Series(task.column("confidence"))
    accuracy, p_correct = (trials.reindex(columns=[name])[name] for name in ("accuracy", "p_correct"))
    lean = (accuracy - 0.5).fillna(p_correct.round(9) - 0.5)
    measures = {
        "confidence": confidence,
        "overconfidence": (confidence - p_correct).where(kind == "probability"),
        "confidence_when_right": confidence.where(lean > 0),
        "confidence_when_wrong": confidence.where(lean < 0),
    }
    return {name: values for name, values in measures.items() if values.notna().any()}


def by_person(trials: pd.DataFrame, keys: pd.DataFrame) -> pd.DataFrame:
    """Average the result of ``trial_measures`` over the trials that have the same ``keys``."""
    groups = trials.groupby([keys[name] for name in keys], sort=False, dropna=False)
    people = pd.concat([groups.size().rename("trials"), groups.mean()], axis=1)
    if (draws := people.get("draws_to_decision")) is not None:
        people[JUMPED] = (draws <= JUMPING_DRAWS).astype(float).where(draws.notna())
    return people.rename(columns={name: f"{name}_measured" for name in keys}).reset_index()


def query_split(table: pd.DataFrame, by: str | None) -> None:
    """Check a column by which data are about to be split. A stray entry would make a group of its own."""
    check_split(table, by)
    if by not in (None, "participant"):
        query_text(table, str(by), "give the levels distinct names in words")


def check_split(table: pd.DataFrame, by: str | None) -> None:
    """Refuse a column to split by that is unknown, or that some trials lack."""
    if by is None:
        return
    if by not in table:
        raise UrnboxError(f"Cannot group by {by!r}. The columns are {', '.join(table)}.")
    if table[by].isna().any():
        who = table.loc[table[by].isna(), "participant"].iloc[0]
        raise UrnboxError(
            f"Cannot group by {by!r}: give participant {who!r} a value of it in every row, or go on "
            f'with --exclude "{by} is missing".'
        )


@takes(ModelOptions, ReadOptions, hiding=(*BAYESIAN_ONLY, "fix", "joint", "model_file"))
def measures(data: Any, *, by: str | None = None, **options: Any) -> pd.DataFrame:
    """Give each participant's model-free measures, by condition and session.

    For boxes and beads, over the trials with an answer: ``draws_to_decision``, ``at_most_two_draws``,
    ``accuracy`` (where the right answer is known) and ``p_correct``, the ideal observer's probability that
    the answer was right when it was given; and the share of limited trials ``stopped``. A decision whose
    colour is unknown has draws, but neither ``accuracy`` nor ``p_correct``. ``ideal_draws`` is the ideal
    observer's mean draws on the same trials, and boards also have ``p_correct_clark``. For urns:
    ``share_h1`` and ``p_correct``. ``against_evidence`` is the share of answers that named the less probable
    option, and ``jumped_to_conclusions`` is 1 for someone whose mean draws to decision are at most 2.

    A column ``confidence`` gives ``confidence``, ``confidence_when_right``, ``confidence_when_wrong`` and, if
    it is a probability, ``overconfidence``. ``measure="rt"`` adds the mean of any numeric column.

    Parameters
    ----------
    data
        A path, DataFrame or ``Study``.
    by
        A further column to split the trials by, such as ``"ratio"``.
    **options
        ``colour_prior``, ``first_shown``, and those of ``read``.

    Examples
    --------
    >>> urnbox.measures(urnbox.example("beads"), by="ratio")
    """
    assumed = task_options(take(ModelOptions, options))
    study = read(data, **options)
    query_split(study.table, by)
    task = make_task(study.task, stack_trials([study.table, study.conclusive]), assumed)
    keys = dict.fromkeys(("condition", "session", by, "participant"))
    return by_person(trial_measures(task), task.table[[name for name in keys if name in task.table]])
