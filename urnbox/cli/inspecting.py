"""The commands that fit nothing."""

from pathlib import Path
from typing import Literal

import urnbox
from urnbox.cli.shared import READING, RUNNING, Reading, Running, app, keywords, show


@app.command(sort_key=4)
def check(
    files: list[Path],
    /,
    *,
    responses: bool = True,
    first_shown: bool | None = None,
    config: Path | None = None,
    reading: Reading = READING,
) -> int:
    """Show what was understood of a file, and list every problem in it.

    Parameters
    ----------
    files
        Files, folders or patterns of trials. Those that hold the same people are sessions 1, 2, and so on.
    responses
        Pass --no-responses for a design.
    first_shown
        Whether the first draw is shown unasked. By default it is for beads and is not for boxes.
    config
        A TOML file of options, such as the options.toml of a result folder. The command line overrules it.
    """
    verdict = urnbox.check(files, responses=responses, first_shown=first_shown, **keywords(reading))
    print(verdict)
    return 0 if verdict.ok else 1


@app.command(sort_key=6)
def observer(
    *,
    n_boxes: int,
    alpha: float,
    beta: float | None = None,
    eta: float | None = None,
    sequence: str | None = None,
    stop_after: int | None = None,
    colour_prior: str | None = None,
    hazard: str | None = None,
    payoffs: str | None = None,
    cost_charged: Literal["always", "if_correct"] | None = None,
    ratio: float | None = None,
    ratio_blue: float | None = None,
    prior: float | None = None,
    told_majority: int | None = None,
    first_shown: bool | None = None,
    running: Running = RUNNING,
) -> None:
    """Tabulate and draw the ideal observer's expected losses and actions.

    Parameters
    ----------
    n_boxes
        The size of the board, from 2 to 100; for beads, the most that can be drawn.
    alpha
        The cost of a draw.
    beta
        The cost of being stopped. Giving it makes the trial limited.
    eta
        The consistency of choices. Giving it makes her the noisy planner of costed_bayes, whose cost may be
        negative.
    sequence
        Colours in order, as in RRBR, along which to follow her.
    stop_after
        The number of draws after which the task stops her on this sequence.
    colour_prior
        G,K of her Beta prior on a box being red. By default 1,1.
    hazard
        The chance of being stopped with 0, 1, ... N-1 drawn, with commas between. By default 0, then 1/(N-i).
    payoffs
        The pay for a right answer, that for a wrong one, and the cost of a draw, as in 250,-100,10. A
        fourth number is how much that cost grows with each draw.
    cost_charged
        Whether that cost is paid whatever the answer, or only out of a right answer's win. Beads with a cost
        need this; for boards the default is if_correct.
    ratio
        The share of a jar's main colour. Giving it makes this the beads task.
    ratio_blue
        The share of blue in the blue jar, if it is not the ratio.
    prior
        The chance of the red jar. By default 0.5.
    told_majority
        How many boxes have the majority colour, if she is told.
    first_shown
        Whether the first draw is shown unasked. By default it is for beads and is not for boxes.
    """
    result = urnbox.observer(
        n_boxes,
        alpha,
        beta,
        eta=eta,
        sequence=sequence,
        stop_after=stop_after,
        colour_prior=colour_prior,
        hazard=hazard,
        payoffs=payoffs,
        cost_charged=cost_charged,
        ratio=ratio,
        ratio_blue=ratio_blue,
        prior=prior,
        told_majority=told_majority,
        first_shown=first_shown,
        **keywords(running),
    )
    show(result, running.out)
