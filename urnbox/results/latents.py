"""The table of a fit's latent quantities: one row for each step of each trial."""

import numpy as np
import pandas as pd

from urnbox.inference.posterior.latents import Columns, Steps
from urnbox.inference.posterior.playing import Players
from urnbox.inference.posterior.quantities import spaced
from urnbox.models.responses.choices import Choices
from urnbox.models.tasks.columns import BY_STEP, by_step
from urnbox.models.tasks.reports import ReportTask

DRAWS_FOR_MEANS = 1000


def _labels(steps: Steps) -> pd.DataFrame:
    """Say which step each row is, and what happened in it."""
    model = steps.players.rules[0]
    task, table = model.task, model.table
    if "trial" not in table:
        table = table.assign(trial=table.groupby("participant").cumcount() + 1)
    keys = [name for name in ("condition", "participant", "session", "task", "trial") if name in table]
    labels = table[keys].iloc[steps.trial].reset_index(drop=True)
    labels["n_drawn"] = table["n_balls"].to_numpy()[steps.trial] if "n_balls" in task.design else steps.step
    if steps.draws.newest is not None:
        labels["newest"] = steps.at(steps.draws.newest).astype(np.int64)
    if isinstance(model.response, Choices):
        actions = model.response.counts
        labels["action"] = np.select([steps.at(steps.observed[name]) for name in actions], actions, "")
    elif isinstance(task, ReportTask):
        labels["report"] = steps.at(task.recorded)
    return labels


def latents_table(players: Players, total: int, draws: int | None, rng: np.random.Generator) -> pd.DataFrame:
    """Give means over the ``total`` draws of a posterior, or a block of rows for each of some ``draws``."""
    steps, task = Steps(players), players.rules[0].task
    labels, width = _labels(steps), task.recorded_stimuli.path.shape[1]
    carried = {name: steps.at(by_step(task.table, name, width)) for name in task.columns_by_step}

    def rows(columns: Columns) -> pd.DataFrame:
        table = labels.assign(**columns)
        return table.assign(**{name + BY_STEP if name in table else name: v for name, v in carried.items()})

    if draws is None:
        return rows(steps.means(spaced(total, min(total, DRAWS_FOR_MEANS))))
    drawn = steps.each(rng.choice(total, draws, replace=total < draws), rng)
    return pd.concat([rows(columns).assign(draw=k) for k, columns in enumerate(drawn)], ignore_index=True)
