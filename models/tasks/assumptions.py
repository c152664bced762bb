"""What the models take a task to be, in words. It imports nothing compiled, so that `check` stays quick."""

from collections.abc import Iterator, Sequence

import pandas as pd

from urnbox.models.tasks.columns import PAYOFFS, REWARDS
from urnbox.models.tasks.payoffs import ALWAYS

_MOST_PAYOFFS = 6


def task_assumptions(
    task: str, table: pd.DataFrame, hazard: Sequence[float] | None = None, first_shown: bool | None = None
) -> list[str]:
    """State the priors, payoffs, hazard and first draws of a task's trials, given its ``TaskOptions``."""
    if task == "beads_reports" and table.reindex(columns=["own_prior"])["own_prior"].eq(1).any():
        return ["The report before any bead is the participant's own prior: it is given, and not scored."]
    if task not in ("box", "beads", "box and beads"):
        return []
    free, firsts = table.reindex(columns=["n_shown"])["n_shown"], []
    if free.notna().any():
        counts = " or ".join(f"{count:g}" for count in sorted(free.dropna().unique()))
        firsts.append(
            f"The first {counts} draws (n_shown) are shown unasked, cost nothing, and count as draws."
        )
    for name, item in (("box", "box"), ("beads", "bead")):
        if task in (name, "box and beads") and free.isna().any():
            shown = name == "beads" if first_shown is None else first_shown
            how = "is shown unasked, and counts as a draw" if shown else "has to be asked for"
            firsts.append(f"The first {item} {how}.")
    return [*_told(table), *_payoffs(table), *_hazards(table, hazard), *firsts]


def _told(table: pd.DataFrame) -> Iterator[str]:
    meanings = {
        "told_majority": "the number of boxes of the majority colour",
        "prior": "the chance of the red jar",
        "ratio_blue": "the share of blue in the blue jar",
    }
    for column, meaning in meanings.items():
        if column in table and table[column].notna().any():
            yield f"Participants are taken to know {meaning} ({column})."


def _payoffs(table: pd.DataFrame) -> Iterator[str]:
    columns = ["condition", *PAYOFFS, "cost_growth", "cost_charged", *REWARDS]
    kinds = table.reindex(columns=columns).drop_duplicates()
    stated: dict[str, list[str]] = {}
    for condition, win, error, cost, growth, charged, red, blue in kinds.itertuples(index=False):
        if pd.isna(win):
            text = "no payoffs are stated, so a wrong answer loses 1 and draws have no stated cost"
        else:
            how = "whatever the answer" if charged == ALWAYS else "out of a right answer's win only"
            rising = f" plus {growth:g} for each asked for before it" if growth > 0 else ""
            draw = f"each draw costs {cost:g}{rising}, {how}" if cost or rising else "draws are free"
            reward = f"{win:g}" if pd.isna(red) else f"{red:g} for red and {blue:g} for blue,"
            text = f"a right answer pays {reward} and a wrong one {error:g}, and {draw}"
        stated.setdefault(text, []).append(str(condition))
    for text, conditions in list(stated.items())[:_MOST_PAYOFFS]:
        names = list(dict.fromkeys(conditions))
        in_part = any(set(names) & set(others) for other, others in stated.items() if other != text)
        where = f"{'conditions' if len(names) > 1 else 'condition'} {', '.join(names)}"
        where = f"some trials of {where}" if in_part else where
        yield f"{text.capitalize()}." if where == "condition all" else f"In {where}, {text}."
    if len(stated) > _MOST_PAYOFFS:
        yield f"Other trials have other payoffs, {len(stated):,} kinds in all."


def _hazards(table: pd.DataFrame, hazard: Sequence[float] | None) -> Iterator[str]:
    if not table["limited"].all():
        yield "In unlimited trials, the hazard of being stopped is 0."
    if not table["limited"].any():
        return
    if hazard is None:
        chance = "0 for the first draw and then 1/(N - i), with i of N drawn"
    else:
        chance = f"{', '.join(f'{h:.3g}' for h in hazard)}, with 0, 1, ... drawn"
    yield f"In limited trials, the assumed hazard of being stopped on asking for a draw is {chance}."
