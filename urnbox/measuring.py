"""Describe behaviour without a model."""

from typing import Any

import numpy as np
import pandas as pd

from urnbox.models.rules.observer import ideal_draws
from urnbox.models.tasks import make_task
from urnbox.models.tasks.stopping import StoppingTask
from urnbox.models.tasks.task import TaskOptions
from urnbox.options import BAYESIAN_ONLY, ModelOptions, take
from urnbox.planning import task_options
from urnbox.reading import read
from urnbox.reading.options import ReadOptions
from urnbox.signatures import takes


def participant_measures(task_name: str, table: pd.DataFrame, options: TaskOptions) -> pd.DataFrame:
    task = make_task(task_name, table, options)
    by_trial = pd.DataFrame(task.measures(task.draw_stimuli(np.random.default_rng(0)), task.outcome()))
    if isinstance(task, StoppingTask):
        by_trial["ideal_draws"] = np.where(by_trial["draws_to_decision"].isna(), np.nan, ideal_draws(task))
    keys = [task.table[name] for name in ("condition", "session", "participant") if name in table]
    groups = by_trial.groupby(keys, sort=False, dropna=False)
    return pd.concat([groups.size().rename("trials"), groups.mean()], axis=1).reset_index()


@takes(ModelOptions, ReadOptions, hiding=(*BAYESIAN_ONLY, "fix", "joint", "model_file"))
def measures(data: Any, **options: Any) -> pd.DataFrame:
    """Give each participant's model-free measures, by condition and session.

    For boxes and beads, over the trials with an answer: ``draws_to_decision``, ``at_most_two_draws``,
    ``accuracy`` (where the right answer is known) and ``p_correct``, the ideal observer's probability that
    the answer was right when it was given; and the share of limited trials ``stopped``. A decision whose
    colour is unknown has draws, but neither ``accuracy`` nor ``p_correct``. ``ideal_draws`` is the ideal
    observer's mean draws on the same trials, and boards also have ``p_correct_clark``. For urns:
    ``share_h1`` and ``p_correct``.

    Parameters
    ----------
    data
        A path, DataFrame or ``Study``.
    **options
        ``colour_prior``, ``first_shown``, and those of ``read``.
    """
    assumed = task_options(take(ModelOptions, options))
    study = read(data, **options)
    return participant_measures(study.task, study.table, assumed)
