"""Analyse the simulated studies that ship with the package."""

import threading
from pathlib import Path
from typing import Any

import pandas as pd

from urnbox.api import Analysis, analyze
from urnbox.arguments.options import Folder, ModelOptions, SamplingOptions
from urnbox.arguments.signatures import takes
from urnbox.examples.studies import example
from urnbox.fitting.planning import plan
from urnbox.inference.ahead import compile_ahead, start_compiling
from urnbox.inference.parallel import side_by_side
from urnbox.models.model import Model
from urnbox.models.tasks import TASKS
from urnbox.output.folders import check_folder, output_folder, write_table
from urnbox.reading import read

_STUDIES: dict[str, dict[str, Any]] = {
    "beads": {"models": "net_cost,costed_bayes", "formula": "~ group"},
    "box": {"models": "random,softmax"},
    "urn": {},
}
_CONDITIONS = {"box": "unlimited", "urn": "PcLu"}  # One of each keeps the demo short.


def _trials(name: str) -> pd.DataFrame:
    trials = example(name)
    return trials[trials["condition"] == _CONDITIONS[name]] if name in _CONDITIONS else trials


def _models(trials: pd.DataFrame, models: str | None = None, **options: Any) -> list[Model]:
    study = read(trials)
    planned = plan(study, models or TASKS[study.task].default_models, ModelOptions(**options))
    return [model for _, model in planned]


@takes(SamplingOptions, like=analyze)
def demo(
    *,
    level: float | None = None,
    seed: int = 0,
    out: Folder | None = None,
    progress: bool | None = None,
    **options: Any,
) -> dict[str, Analysis]:
    """Analyse three simulated studies: two groups in the beads task, the box task, and the urn-ball task.

    Parameters
    ----------
    out
        A folder, in which each study gets a folder of its results and a copy of its data.
    """
    folders = {name: Path(out, name) for name in _STUDIES} if out is not None else {}
    for folder in folders.values():
        check_folder(folder, ["simulated_data.csv"])
    # The second compiler can then work on the last study while the first is sampled.
    start_compiling()
    trials = {name: _trials(name) for name in _STUDIES}
    compile_ahead([model for name, own in _STUDIES.items() for model in _models(trials[name], **own)])
    options, writing = options | {"level": level, "seed": seed, "progress": progress}, threading.Lock()

    def analysed(name: str) -> Analysis:
        result = analyze(trials[name], **_STUDIES[name], **options)
        if name in folders:
            with writing:  # Matplotlib draws one figure at a time.
                result.write(folders[name])
                with output_folder(folders[name], "data", adding=True) as folder:
                    write_table(trials[name], folder / "simulated_data.csv")
        return result

    return dict(zip(_STUDIES, side_by_side(analysed, _STUDIES), strict=True))
