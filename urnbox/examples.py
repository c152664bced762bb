"""The simulated studies that ship with the package, and the demonstration that analyses them."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from urnbox.models.errors import UrnboxError

if TYPE_CHECKING:
    from urnbox.api import Analysis

_FILES = {
    "urn": "urn_simulated.csv",
    "box": "box_simulated.csv",
    "box_design": "box_design.csv",
    "beads_reports": "beads_reports_simulated.csv",
}
_DEMO_MODELS = {"urn": None, "box": "random,softmax:pooled,softmax:hierarchical,urgency:hierarchical"}


def example(name: str) -> pd.DataFrame:
    """Give a bundled table. No real person is in it.

    Parameters
    ----------
    name
        ``"urn"``: 16 people simulated from ``weighting``, in the design of Boos et al. (2016).
        ``"box"``: 76 people simulated from ``urgency``, in the design of Skogvang (2021).
        ``"box_design"``: that design's nine trials, without people or responses.
        ``"beads_reports"``: 30 people in two groups, simulated from ``weighted_bayes``, who report a
        probability before and after each of ten beads, in three sequences.
    """
    if name not in _FILES:
        raise UrnboxError(f"There is no example {name!r}. Choose from {', '.join(_FILES)}.")
    table = pd.read_csv(Path(__file__).with_name("data") / _FILES[name])
    return table.assign(simulated="example") if "participant" in table else table


def demo(*, out: str | Path | None = None, **options: Any) -> dict[str, Analysis]:
    """Analyse a simulated urn study and a simulated box study.

    Parameters
    ----------
    out
        A folder, in which each study gets a folder of its results and a copy of its data.
    **options
        Those of ``analyze``, such as ``seed``.
    """
    from urnbox.api import analyze
    from urnbox.output import check_folder, output_folder, write_table

    if out is not None:
        for name in _DEMO_MODELS:
            check_folder(Path(out, name), ["simulated_data.csv"])
    results = {}
    for name, models in _DEMO_MODELS.items():
        results[name] = analyze(
            example(name), models, out=None if out is None else Path(out, name), **options
        )
        if out is not None:
            with output_folder(Path(out, name), "data", adding=True) as folder:
                write_table(example(name), folder / "simulated_data.csv")
    return results
