"""The commands that fit and compare posteriors."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

import urnbox
from urnbox.cli.shared import (
    MODELLING,
    READING,
    RUNNING,
    SAMPLING,
    Modelling,
    Reading,
    Running,
    Sampling,
    app,
    keywords,
    show,
)
from urnbox.options import SUMMARY_LEVEL


@dataclass(frozen=True, kw_only=True)
class SummaryOptions:
    """What to report of a posterior.

    Parameters
    ----------
    level
        The probability of the equal-tailed intervals. By default 0.95 for effects and contrasts, and for
        all the findings on one question together, and 0.9 for the rest.
    by
        A column that splits the results: a group of people, or anything in the design.
    contrast
        With formulas, a contrast to give, as in "patients - controls", "2 - 1 at arm=therapy" or
        "arm:session". Repeatable. By default, all.
    rope
        The margin within which a difference counts as none, as in draws_to_decision=0.5. Repeatable. By
        default, half an sd between people.
    latents
        Also write latents.csv, with each model's beliefs, surprises and inclinations at each draw of each
        trial, and latents.png, which shows one trial.
    """

    level: float | None = None
    by: str | None = None
    contrast: list[str] = field(default_factory=list)
    rope: list[str] = field(default_factory=list)
    latents: bool = False


Summarising = Annotated[SummaryOptions, Parameter(name="*", group="What to report")]
SUMMARISING = SummaryOptions()


@app.command(sort_key=0)
def demo(*, running: Running = RUNNING, sampling: Sampling = SAMPLING) -> int:
    """Analyse two bundled, simulated studies: one of urns and one of boxes."""
    analyses = urnbox.demo(progress=True, **keywords(running, sampling))
    return max(show(analysis, running.out / name) for name, analysis in analyses.items())


@app.command(sort_key=1)
def analyze(
    files: list[Path],
    /,
    *,
    models: str | None = None,
    running: Running = RUNNING,
    summarising: Summarising = SUMMARISING,
    modelling: Modelling = MODELLING,
    sampling: Sampling = SAMPLING,
    reading: Reading = READING,
) -> int:
    """Fit several models, compare them, check them, and write a report.

    Parameters
    ----------
    files
        Files, folders or patterns of trials. Those that hold the same people are sessions 1, 2, and so on.
    models
        Each as name[+lapse][:pooling], with commas between. By default, the task's usual set.
    """
    options = keywords(running, summarising, modelling, sampling, reading)
    return show(urnbox.analyze(files, models, progress=True, **options), running.out)


@app.command(sort_key=2)
def fit(
    files: list[Path],
    /,
    *,
    model: str,
    running: Running = RUNNING,
    summarising: Summarising = SUMMARISING,
    modelling: Modelling = MODELLING,
    sampling: Sampling = SAMPLING,
    reading: Reading = READING,
) -> int:
    """Fit one model to each condition, and write a report.

    Parameters
    ----------
    files
        Files, folders or patterns of trials. Those that hold the same people are sessions 1, 2, and so on.
    model
        name[+lapse][:pooling], where the pooling is pooled, unpooled or hierarchical (the default).
    """
    options = keywords(running, summarising, modelling, sampling, reading)
    return show(urnbox.fit(files, model, progress=True, **options), running.out)


@app.command(sort_key=3)
def compare(fits: list[Path], /, *, by: str | None = None, running: Running = RUNNING) -> None:
    """Compare saved fits of the same data.

    Parameters
    ----------
    fits
        Files from a result's fits folder, or whole result folders.
    by
        A column within whose levels model frequencies are also estimated.
    """
    show(urnbox.compare(fits, by=by, out=running.out), running.out)


@app.command(sort_key=3.05)
def percentiles(
    files: list[Path],
    /,
    *,
    reference: Path,
    model_file: Path | None = None,
    level: float = SUMMARY_LEVEL,
    reading: Reading = READING,
    running: Running = RUNNING,
) -> None:
    """Place new people in the population of a saved fit, without refitting it.

    Parameters
    ----------
    files
        Files, folders or patterns of the new people's trials.
    reference
        The result folder of a hierarchical model, or a file from its fits folder.
    model_file
        The Python file that declares the fit's rule, if that is your own. It is run.
    level
        The probability of the intervals.
    """
    options = keywords(reading, running)
    show(urnbox.percentiles(files, reference, model=model_file, level=level, **options), running.out)
