"""The ideal observer of one board or pair of jars, and what she does along a sequence."""

import math
from collections.abc import Sequence
from numbers import Integral, Real
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from urnbox.models.errors import UrnboxError
from urnbox.models.rules.observer import loss_table
from urnbox.models.tasks import TASKS
from urnbox.models.tasks.payoffs import ALWAYS, IF_CORRECT, PAYS_TO_ERR, WHICH_COST, pays_to_err
from urnbox.models.tasks.stopping import PAYOFFS, state_index
from urnbox.models.tasks.task import TaskOptions
from urnbox.options import numbers
from urnbox.reading.options import MAX_BOXES
from urnbox.results.display import Folder
from urnbox.results.observer_tables import ObserverTables


class Observer(ObserverTables):
    __doc__ = ObserverTables.__doc__

    def write_more(self, folder: Path) -> None:
        from urnbox.plots import trees

        drawn = [trees.probability_tree, trees.decision_tree, *[trees.observer_path] * bool(self.outcome)]
        for draw in drawn:
            draw(self).savefig(folder / f"{draw.__name__}.png", dpi=200)


def _check_whole(name: str, value: Any, least: int, most: int) -> None:
    if isinstance(value, bool) or not isinstance(value, Integral) or not least <= int(value) <= most:
        raise UrnboxError(f"{name} is {value!r}. Give a whole number from {least} to {most}.")


def _check_cost(name: str, value: Any) -> None:
    if not isinstance(value, Real) or not 0 <= float(value) < math.inf:
        raise UrnboxError(f"{name} is {value!r}. A cost must be a finite number, 0 or more.")


def _payoffs(given: Any, charged: str | None, size: int, is_board: bool) -> dict[str, Any]:
    if charged not in (None, ALWAYS, IF_CORRECT):
        raise UrnboxError(f"cost_charged is {charged!r}. Give {ALWAYS!r} or {IF_CORRECT!r}.")
    if given is None:
        if charged is not None:
            raise UrnboxError(
                "cost_charged says how the stated cost of a draw is paid. Give the payoffs too."
            )
        return {}
    values = numbers(given, "--payoffs")
    if len(values) != 3 or not np.isfinite(values).all() or values[0] <= values[1] or values[2] < 0:
        raise UrnboxError(
            f"Cannot use the payoffs {given!r}. Give three numbers, like 250,-100,10: the pay for a right "
            "answer, the lower pay for a wrong one, and the cost of a draw, 0 or more."
        )
    win, error, cost = values
    if cost > 0 and charged is None and not is_board:
        raise UrnboxError(f"The payoffs {given!r} have two readings. {WHICH_COST}")
    if pays_to_err(win, error, cost * size, charged):
        raise UrnboxError(f"Cannot use the payoffs {given!r}. {PAYS_TO_ERR}")
    return dict(zip(PAYOFFS, values, strict=True)) | {"cost_charged": charged}


def _colours(sequence: Any, size: int, is_board: bool) -> str:
    letters = "".join(str(sequence).replace(",", " ").split()).upper()
    if not letters or set(letters) - {"R", "B"}:
        raise UrnboxError(
            f"Cannot read the sequence {sequence!r}. Write R for red and B for blue, like RRBR."
        )
    if len(letters) > size:
        raise UrnboxError(f"The sequence has {len(letters)} colours, but n_boxes is {size}. Check both.")
    if is_board and letters.count("R") == letters.count("B") == size / 2:
        raise UrnboxError(
            "This full board is a tie, which the task never has. Check the sequence and n_boxes."
        )
    return letters


def _walk(losses: pd.DataFrame, letters: str, start: int, stops: np.ndarray) -> tuple[pd.DataFrame, str]:
    """Follow the sequence until she answers, is stopped, or has seen it all."""
    red = np.cumsum([0, *(letter == "R" for letter in letters)])
    path = pd.DataFrame({"opened": np.arange(red.size), "red": red}).merge(losses).iloc[start:]
    ends = np.where(path["action"] != "open", path["action"], np.where(stops[path["opened"]], "stopped", ""))
    last = next((k for k, end in enumerate(ends) if end), len(ends) - 1)
    return path.iloc[: last + 1].reset_index(drop=True), str(ends[last]) or "undecided"


def observer(
    n_boxes: int,
    alpha: float,
    beta: float | None = None,
    *,
    sequence: str | None = None,
    stop_after: int | None = None,
    colour_prior: str | Sequence[float] | None = None,
    hazard: str | Sequence[float] | None = None,
    payoffs: str | Sequence[float] | None = None,
    cost_charged: str | None = None,
    ratio: float | None = None,
    first_shown: bool | None = None,
    seed: int = 0,
    out: Folder | None = None,
) -> Observer:
    """Find the ideal observer's expected losses and actions by backward induction (Skogvang 2021).

    With i drawn, u of them red, naming a colour loses the chance that it is wrong, and drawing loses
    (1 − hᵢ)·(α + the expected least loss in the next state) + hᵢ·β. She takes the least, and names on a tie.

    Parameters
    ----------
    n_boxes
        The size of the board, from 2 to 100; for beads, the most that can be drawn.
    alpha
        The cost of a draw.
    beta
        The cost of being stopped. Giving it makes the trial limited.
    sequence
        Colours in order, such as ``"RRBR"``, along which to follow her.
    stop_after
        In a limited trial, the number of draws after which the task stops her on this sequence.
    colour_prior
        (g, k) of her Beta prior on a box being red; (1, 1) by default.
    hazard
        In a limited trial, the chance hᵢ of being stopped with 0, 1, ... N − 1 drawn. By default 0, then
        1/(N − i).
    payoffs
        The stated pay for a right answer, that for a wrong one, and the cost of a draw.
    cost_charged
        ``"always"`` if that cost is paid whatever the answer, ``"if_correct"`` if it comes out of a right
        answer's win. Beads with a cost need this; for boards the default is ``"if_correct"``.
    ratio
        The share of a jar's main colour. Giving it makes this the beads task.
    first_shown
        Whether the first draw is shown unasked. By default it is for beads and is not for boxes.
    seed
        Taken as by every command. Nothing here is random.
    out
        A folder for ``losses.csv`` and the two trees; with a sequence, also ``path.csv`` and its figure.
    """
    _check_whole("n_boxes", n_boxes, 2, MAX_BOXES)
    _check_cost("alpha", alpha)
    if beta is not None:
        _check_cost("beta", beta)
    elif stop_after is not None or hazard is not None:
        raise UrnboxError(
            "stop_after and hazard are for limited trials. Give beta, the cost of being stopped."
        )
    if stop_after is not None:
        _check_whole("stop_after", stop_after, 1, n_boxes - 1)
        if sequence is None:
            raise UrnboxError("stop_after says where one trial ends. Give that trial's sequence too.")
    if ratio is not None and not (isinstance(ratio, Real) and 0.5 < ratio < 1):
        raise UrnboxError(
            f"ratio is {ratio!r}. Give the share of a jar's main colour, above 0.5 and below 1."
        )
    if ratio is not None and colour_prior is not None:
        raise UrnboxError("Only the box task has a colour prior. Leave out colour_prior or ratio.")
    letters = None if sequence is None else _colours(sequence, n_boxes, ratio is None)
    prior: Any = numbers((1, 1) if colour_prior is None else colour_prior, "--colour-prior")
    options = TaskOptions(prior, None if hazard is None else numbers(hazard, "--hazard"), first_shown)
    trial = {"n_boxes": n_boxes, "max_draws": n_boxes, "ratio": ratio, "limited": int(beta is not None)}
    stated = _payoffs(payoffs, cost_charged, n_boxes, ratio is None)
    task: Any = TASKS["box" if ratio is None else "beads"](pd.DataFrame([trial | stated]), options)
    losses, opened = loss_table(task, alpha, beta or 0.0), np.arange(n_boxes + 1)
    stops = (task.tables["hazard"][0, state_index(opened, 0)] == 1) | (opened == stop_after)
    path, outcome = _walk(losses, letters, int(task.first[0]), stops) if letters else (losses.iloc[:0], None)
    return Observer(
        task.name, int(n_boxes), alpha, beta, int(task.first[0]), letters, losses, path, outcome
    ).saved(out)
