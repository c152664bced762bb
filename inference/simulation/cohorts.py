"""Fill a design with people, and lengthen or shorten their lists of trials."""

import numpy as np
import pandas as pd

DEFAULT_PARTICIPANTS = 30


def _evenly(items: np.ndarray, size: int, rng: np.random.Generator) -> np.ndarray:
    """Take every item as often as fits, and the remainder at random."""
    rounds, rest = divmod(size, items.size)
    return np.concatenate([np.tile(items, rounds), np.sort(rng.choice(items, rest, replace=False))])


def cohort(
    design: pd.DataFrame, n_participants: int | None, n_trials: int | None, rng: np.random.Generator
) -> pd.DataFrame:
    """Give the trials of a study of some size.

    New people each take the trials and covariates of one of the design's, or all of a bare design.
    ``n_trials`` is per person, condition and session.
    """
    table = design
    if "participant" not in design:
        table, n_participants = design.assign(participant=""), n_participants or DEFAULT_PARTICIPANTS
    if n_participants:
        lists = list(table.groupby("participant", sort=False).indices.values())
        rows = [lists[k] for k in _evenly(np.arange(len(lists)), n_participants, rng)]
        ids = [f"sim{k + 1:0{len(str(n_participants))}}" for k in range(n_participants)]
        table = table.iloc[np.concatenate(rows)].assign(participant=np.repeat(ids, list(map(len, rows))))
    if n_trials:
        keys = [name for name in ("participant", "condition", "session") if name in table]
        blocks = table.groupby(keys, sort=False, dropna=False).indices.values()
        table = table.iloc[np.concatenate([_evenly(block, n_trials, rng) for block in blocks])]
        if "trial" in table:
            table = table.assign(trial=table.groupby("participant").cumcount().to_numpy() + 1)
    return table[["participant", *table.columns.drop("participant")]].reset_index(drop=True)
