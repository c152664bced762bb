"""What the commands have in common: their groups of options, and how they print."""

import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from cyclopts import App, Parameter

from urnbox.options import ModelOptions, SamplingOptions
from urnbox.reading.options import ReadOptions

NOT_CONVERGED = 3

app = App(
    name="urnbox",
    help="Fit and compare models of the box, beads and urn-ball tasks.",
    default_parameter=Parameter(negative_iterable=(), negative_none=(), json_list=False),
    suppress_keyboard_interrupt=False,
    result_action="return_value",
)


@dataclass(frozen=True, kw_only=True)
class RunOptions:
    """What every command takes.

    Parameters
    ----------
    out
        The folder to write to.
    seed
        One seed gives one result, on any number of cores.
    config
        A TOML file of options, such as the options.toml of a result folder. The command line overrules it.
    """

    out: Path = Path("urnbox-results")
    seed: int = 0
    config: Path | None = None


Running = Annotated[RunOptions, Parameter(name="*")]
Reading = Annotated[ReadOptions, Parameter(name="*", group="Reading the file")]
Modelling = Annotated[ModelOptions, Parameter(name="*", group="The model")]
Sampling = Annotated[SamplingOptions, Parameter(name="*", group="Sampling")]

RUNNING, READING, MODELLING, SAMPLING = RunOptions(), ReadOptions(), ModelOptions(), SamplingOptions()


def keywords(*groups: Any) -> dict[str, Any]:
    """Turn groups of options into the keyword arguments of the Python function."""
    return {name: value for group in groups for name, value in vars(group).items() if name != "config"}


def show(result: object, out: Path) -> int:
    """Print a result that has been written, and give the exit status."""
    print(result)
    print(f"\nWritten to {out}", file=sys.stderr)
    converged = all(getattr(result, name, True) for name in ("converged", "source_converged"))
    return 0 if converged else NOT_CONVERGED
