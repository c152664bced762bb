"""The commands that maximise likelihoods."""

from pathlib import Path
from typing import Any, Literal

import urnbox
from urnbox.cli.shared import MODELLING, READING, RUNNING, Modelling, Reading, Running, app, keywords, show


@app.command(sort_key=3.1)
def mle(
    files: list[Path],
    /,
    *,
    model: str,
    bootstrap: int = 0,
    resample: Literal["parametric", "trials"] = "parametric",
    level: float = 0.9,
    running: Running = RUNNING,
    modelling: Modelling = MODELLING,
    reading: Reading = READING,
) -> None:
    """Fit each participant by maximum likelihood, with profile and bootstrap intervals.

    Parameters
    ----------
    files
        Files, folders or patterns of trials. Those that hold the same people are sessions 1, 2, and so on.
    model
        name[+lapse], or name[+lapse]:pooled for one fit to everyone.
    bootstrap
        The number of replicates for percentile intervals.
    resample
        Replay each participant's trials from her fit, or draw whole trials with replacement.
    level
        The confidence level of the intervals.
    """
    options = keywords(running, modelling, reading)
    fitted = urnbox.mle(
        files, model, bootstrap=bootstrap, resample=resample, level=level, progress=True, **options
    )
    show(fitted, running.out)


@app.command(sort_key=3.2)
def likelihood_ratio(
    files: list[Path],
    /,
    *,
    model: str,
    null: str,
    bootstrap: int = 1000,
    running: Running = RUNNING,
    modelling: Modelling = MODELLING,
    reading: Reading = READING,
) -> None:
    """Test a special case of a model against the model, by a bootstrap likelihood ratio.

    Parameters
    ----------
    files
        Files, folders or patterns of trials. Those that hold the same people are sessions 1, 2, and so on.
    model
        name[+lapse], or name[+lapse]:pooled for one fit to everyone.
    null
        A nested model, such as bayes, or a value to hold, such as alpha=0.
    bootstrap
        The number of replicates.
    """
    options = keywords(running, modelling, reading)
    show(
        urnbox.likelihood_ratio(files, model, null, bootstrap=bootstrap, progress=True, **options),
        running.out,
    )


@app.command(sort_key=3.3)
def colour_sensitivity(
    files: list[Path],
    /,
    *,
    model: str = "softmax",
    colour_priors: tuple[str, ...] = ("1,1", "0.5,0.5", "0.1,0.1"),
    bootstrap: int = 0,
    level: float = 0.9,
    running: Running = RUNNING,
    modelling: Modelling = MODELLING,
    reading: Reading = READING,
) -> None:
    """Repeat mle on a box study under several colour priors.

    Parameters
    ----------
    files
        Files, folders or patterns of trials. Those that hold the same people are sessions 1, 2, and so on.
    model
        name[+lapse], or name[+lapse]:pooled for one fit to everyone.
    colour_priors
        G,K of a Beta prior on a box being red. Repeatable.
    bootstrap
        The number of replicates for percentile intervals.
    level
        The confidence level of the intervals.
    """
    options: dict[str, Any] = keywords(running, modelling, reading) | {
        "bootstrap": bootstrap,
        "level": level,
        "progress": True,
    }
    show(urnbox.colour_sensitivity(files, model, colour_priors, **options), running.out)
