"""The commands that simulate studies on a design."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any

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
from urnbox.options import EFFECT_LEVEL


@dataclass(frozen=True, kw_only=True)
class SizeOptions:
    """The size of a simulated study.

    Parameters
    ----------
    n_participants
        Copy a bare design this often, or resample the file's people with their trials. For power, several
        numbers with commas between.
    n_trials
        Repeat or subsample each person's trials to this number in each condition. For power, several numbers.
    condition
        Keep this condition only.
    """

    n_participants: str | None = None
    n_trials: str | None = None
    condition: str | None = None


@dataclass(frozen=True, kw_only=True)
class TruthOptions:
    """The true parameters.

    Parameters
    ----------
    set
        A true value: everyone's, as in alpha=0.01, or the population's, as in mu_log_alpha=-4. Repeatable.
    source
        Where the other values come from: typical, prior, data (a fit to the file's responses), or a saved
        fit. By default typical; for recover and power, data if the file has responses.
    """

    set: list[str] = field(default_factory=list)
    source: str | None = None


@dataclass(frozen=True, kw_only=True)
class ReplicateOptions:
    """How to run many studies. An interrupted run resumes when it is given the same --out.

    Parameters
    ----------
    replicates
        The number of studies for each condition, model and size. By default 100; for calibrate, 200; for
        power, as many as a standard error of 0.05 needs.
    executor
        threads, processes, or a Dask scheduler's address. By default, all cores of this machine.
    """

    replicates: int | None = None
    executor: str | None = None


Sizing = Annotated[SizeOptions, Parameter(name="*", group="The simulated study")]
Truth = Annotated[TruthOptions, Parameter(name="*", group="The simulated study")]
Replicating = Annotated[ReplicateOptions, Parameter(name="*", group="Replicates")]
SIZING, TRUTH, REPLICATING = SizeOptions(), TruthOptions(), ReplicateOptions()


def _stated(*groups: Any) -> dict[str, Any]:
    """Leave out what was not given, so that each function's own defaults hold."""
    return {name: value for name, value in keywords(*groups).items() if value is not None}


@app.command(sort_key=7)
def simulate(
    files: list[Path],
    /,
    *,
    model: str,
    parameters: Path | None = None,
    running: Running = RUNNING,
    sizing: Sizing = SIZING,
    truth: Truth = TRUTH,
    modelling: Modelling = MODELLING,
    reading: Reading = READING,
) -> int:
    """Simulate a study, as a valid input file with its true values.

    Parameters
    ----------
    files
        A design, or data whose trials are the design.
    model
        name[+lapse][:pooling].
    parameters
        A CSV file of people's own values, with a column participant and one for each parameter.
    """
    options = _stated(running, sizing, truth, modelling, reading)
    return show(urnbox.simulate(files, model, parameters=parameters, **options), running.out)


@app.command(sort_key=8)
def recover(
    files: list[Path],
    /,
    *,
    model: Annotated[str, Parameter(alias="--models")],
    method: str | None = None,
    criterion: str | None = None,
    level: float = 0.9,
    running: Running = RUNNING,
    sizing: Sizing = SIZING,
    truth: Truth = TRUTH,
    replicating: Replicating = REPLICATING,
    modelling: Modelling = MODELLING,
    sampling: Sampling = SAMPLING,
    reading: Reading = READING,
) -> int:
    """Find how well a design recovers parameters, and tells models apart.

    Parameters
    ----------
    files
        A design, or data whose trials are the design.
    model
        name[+lapse][:pooling]. Several, with commas between, also give the confusion matrix.
    method
        bayes, mle, or both with a comma between. By default both for one model, and bayes for several.
    criterion
        What picks the best of several models. By default lopo, or waic if one of them has none.
    level
        The probability of the intervals.
    """
    options = _stated(running, sizing, truth, replicating, modelling, sampling, reading)
    options |= {"method": method, "criterion": criterion, "level": level}
    return show(urnbox.recover(files, model, progress=True, **options), running.out)


@app.command(sort_key=9)
def power(
    files: list[Path],
    /,
    *,
    model: str,
    effect: str,
    slope: bool = False,
    level: float = EFFECT_LEVEL,
    running: Running = RUNNING,
    sizing: Sizing = SIZING,
    truth: Truth = TRUTH,
    replicating: Replicating = REPLICATING,
    modelling: Modelling = MODELLING,
    sampling: Sampling = SAMPLING,
    reading: Reading = READING,
) -> int:
    """Find the chance of detecting an effect, by the number of participants and trials.

    Parameters
    ----------
    files
        A design, or data whose trials are the design.
    model
        A hierarchical model.
    effect
        The difference between two equal groups on a parameter's link scale, as in alpha=0.5, or in sds
        between people, as in cost=0.5sd.
    slope
        Take the effect as a slope for each sd of a score instead.
    level
        The effect is detected when its interval of this probability excludes 0.
    """
    options = _stated(running, sizing, truth, replicating, modelling, sampling, reading)
    options |= {"effect": effect, "slope": slope, "level": level}
    return show(urnbox.power(files, model, progress=True, **options), running.out)


@app.command(sort_key=10)
def calibrate(
    files: list[Path],
    /,
    *,
    model: Annotated[str, Parameter(alias="--models")],
    running: Running = RUNNING,
    sizing: Sizing = SIZING,
    replicating: Replicating = REPLICATING,
    modelling: Modelling = MODELLING,
    sampling: Sampling = SAMPLING,
    reading: Reading = READING,
) -> int:
    """Test by simulation that a model is sampled correctly. The exit status is 1 if it is not.

    Parameters
    ----------
    files
        A design, or data whose trials are the design. By default each study has 8 people.
    model
        name[+lapse][:pooling], or several with commas between.
    """
    options = _stated(running, sizing, replicating, modelling, sampling, reading)
    show(result := urnbox.calibrate(files, model, progress=True, **options), running.out)
    return 0 if result.passed else 1
