"""The columns of each task's table of trials, and what identifies the task. Readers and tasks share them.

To give a task another column, add a `Column` to its `Layout`. It is then recognised in every kind of file,
checked, kept in the table and saved with fits.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np
import pandas as pd

from urnbox.models.limits import MAX_BALLS, MAX_BOXES
from urnbox.models.tasks.payoffs import ALWAYS, IF_CORRECT, WHICH_COST

type Kind = Literal["number", "whole", "probability", "word", "urn", "colour", "sequence", "own"]

BY_STEP = "_by_step"
"""The ending of a column that holds numbers by step, as text such as ``nan 812 640``."""

MEASURE = "measure:"
"""The start of the name of a column that holds a measure of each trial, which the reader worked out."""


@dataclass(frozen=True)
class Column:
    """One column of a task.

    Attributes
    ----------
    kind
        How a cell is read. A column of kind ``own`` is left to the task's own steps in the reader.
    needed, hint
        Whether a table must have it, and what else a user can do about that.
    may_be_empty
        Whether a cell may be. By default, only in a column that is not always needed.
    default
        What stands for an empty cell. A column that has one, if only NaN, is in every table.
    limits, words
        The least and greatest ``whole`` number; the value of each ``word``, or further signs for a colour.
    is_valid, advice
        A further test of the values, and what to say where it fails or a word is unknown.
    option
        The option of the reader that gives one value for all rows.
    is_answer
        Whether it records what she did, so that a design lacks it.
    by_step
        Whether it may change within a trial. If it does, the table also has it under `BY_STEP`.
    """

    name: str
    kind: Kind
    needed: Literal["always", "with answers", "never"] = "never"
    hint: str = ""
    may_be_empty: bool | None = None
    default: float | str | None = None
    limits: tuple[int, int] = (0, MAX_BOXES)
    words: Mapping[str, int | str] = field(default_factory=dict)
    is_valid: Callable[[pd.Series], pd.Series] | None = None
    advice: str = ""
    option: str = ""
    is_answer: bool = False
    by_step: bool = False


@dataclass(frozen=True)
class Layout:
    """The columns of one task, in the order of its table.

    Attributes
    ----------
    marks
        Any one of these columns identifies the stimuli.
    answer
        The column that every answer fills. It tells apart tasks with the same stimuli.
    uses
        Columns that a file may have, which help to read the others and are not kept.
    first_shown
        Whether the first draw is shown unasked, unless the user says otherwise.
    """

    task: str
    marks: tuple[str, ...]
    answer: str
    columns: tuple[Column, ...]
    uses: tuple[Column, ...] = ()
    first_shown: bool = False

    def __contains__(self, name: str) -> bool:
        return name in self.by_name

    @property
    def by_name(self) -> dict[str, Column]:
        return {column.name: column for column in (*self.columns, *self.uses)}


_DESIGN = ", or join a design with --design"
_YES_OR_NO = dict.fromkeys(("1", "true", "yes", "y"), 1) | dict.fromkeys(("0", "false", "no", "n"), 0)
_URNS = (
    *(Column(name, "probability", "always") for name in ("prior", "p_h1", "p_h2")),
    *(Column(name, "whole", "always", limits=(0, MAX_BALLS)) for name in ("n_balls", "n_blue")),
)
_RATIO, _RATIO_BLUE = (
    Column(
        "ratio",
        "probability",
        "always",
        hint=f", or give it with --ratio{_DESIGN}",
        is_valid=lambda ratio: (ratio > 0.5) & (ratio < 1),
        advice="The ratio is the share of a jar's main colour. Give one above 0.5 and below 1.",
        option="ratio",
    ),
    Column("ratio_blue", "probability"),
)
_PRIOR = Column(
    "prior",
    "probability",
    is_valid=lambda prior: (prior > 0) & (prior < 1),
    advice="The prior is the chance of the red jar before any draw. Give one above 0 and below 1.",
)
_SIZE = Column("n_boxes", "whole", "always", limits=(2, MAX_BOXES), option="n_boxes")
_STOPPING = (
    Column(
        "limited",
        "word",
        may_be_empty=False,
        default=np.nan,
        words=_YES_OR_NO | {"limited": 1, "unlimited": 0},
        advice="Give 1 for a limited trial and 0 for an unlimited one.",
    ),
    Column("stop_after", "whole", default=np.nan, limits=(1, MAX_BOXES)),
    Column("n_shown", "whole"),
    Column("sequence", "sequence", "with answers", _DESIGN, default=""),
    Column("draws", "whole", "with answers", is_answer=True),
    Column("choice", "colour", default="", words={"?": "?"}, is_answer=True),
    Column("truth", "colour", default=""),
)
_PAY = (
    Column("reward_correct", "number", default=np.nan),
    Column("reward_red", "number"),
    Column("reward_blue", "number"),
    Column("reward_error", "number", default=np.nan),
    Column(
        "cost_per_draw",
        "number",
        default=np.nan,
        is_valid=lambda cost: cost >= 0,
        advice="Write a cost as a positive number, or 0.",
    ),
    Column(
        "cost_growth",
        "number",
        is_valid=lambda growth: growth >= 0,
        advice="Give how much dearer each draw is than the last: 0 or more.",
    ),
    Column(
        "cost_charged",
        "word",
        words={ALWAYS: ALWAYS, IF_CORRECT: IF_CORRECT},
        advice=WHICH_COST,
        option="cost_charged",
    ),
)
_CONFIDENCE = (
    Column("confidence", "own", is_answer=True, by_step=True),
    Column(
        "confidence_as",
        "word",
        words={kind: kind for kind in ("probability", "percent", "rating")},
        advice="Give probability, percent or rating.",
        option="confidence_as",
        is_answer=True,
    ),
)
_OWN_COLOURS = (Column("colour_r", "own"), Column("colour_b", "own"))
_SCALE = Column("scale_points", "own", option="scale")
_REPORT = Column("report", "own", "with answers", is_answer=True)
_OR_REPORTS = " (for probability reports, give their --scale and --column report=...)"
_OR_BEADS = ". If these are beads and not boxes, give --ratio or --column ratio=... first"

URN = Layout(
    "urn",
    marks=("p_h1", "p_h2"),
    answer="choice",
    columns=(*_URNS, Column("choice", "urn", "with answers", _OR_REPORTS, is_answer=True), *_CONFIDENCE),
)
BEADS = Layout(
    "beads",
    marks=("ratio",),
    answer="draws",
    columns=(
        _RATIO,
        _RATIO_BLUE,
        _PRIOR,
        replace(_SIZE, name="max_draws", hint=f", or give the number with --n-boxes{_OR_REPORTS}"),
        *_STOPPING,
        *_PAY,
        *_CONFIDENCE,
    ),
    uses=(*_OWN_COLOURS, Column("n_boxes", "own"), Column("n_majority", "own")),
    first_shown=True,
)
BOX = Layout(
    "box",
    marks=("n_boxes", "n_majority", "told_majority"),
    answer="draws",
    columns=(
        replace(_SIZE, hint=f", or give the number with --n-boxes{_OR_BEADS}"),
        *_STOPPING,
        Column("n_majority", "whole", default=np.nan, limits=(1, MAX_BOXES)),
        Column("told_majority", "whole", limits=(1, MAX_BOXES)),
        *_PAY,
        *_CONFIDENCE,
    ),
    uses=(*_OWN_COLOURS, Column("max_draws", "own")),
)
URN_REPORTS = Layout(
    "urn_reports",
    marks=URN.marks,
    answer="report",
    columns=(*_URNS, _SCALE, _REPORT, *_CONFIDENCE),
    uses=(Column("report_of", "urn", option="report_of"),),
)
BEADS_REPORTS = Layout(
    "beads_reports",
    marks=BEADS.marks,
    answer="report",
    columns=(
        replace(_RATIO, by_step=True, may_be_empty=True, is_valid=lambda ratio: (ratio >= 0.5) & (ratio < 1)),
        replace(_RATIO_BLUE, by_step=True),
        Column("prior", "probability", default=np.nan),
        Column(
            "own_prior",
            "word",
            words=_YES_OR_NO,
            advice="Give 1 where her first report is her own prior, and else 0. If this column holds that "
            "prior, use --column prior=own_prior --own-prior.",
            option="own_prior",
        ),
        Column("sequence", "sequence", "always", _DESIGN, words={"n": "N"}),
        _SCALE,
        Column("reports", "own", is_answer=True),
        Column("report_at", "own"),
        *_CONFIDENCE,
    ),
    uses=(
        *_OWN_COLOURS,
        replace(_REPORT, by_step=True),
        Column("report_of", "colour", option="report_of", by_step=True),
        Column("draws", "own"),
    ),
)

LAYOUTS = {layout.task: layout for layout in (URN, URN_REPORTS, BEADS, BEADS_REPORTS, BOX)}
"""Where a table has the marks of several tasks, the earlier one wins."""

BOTH = "box and beads"
TASK_COLUMNS = {task: tuple(column.name for column in layout.columns) for task, layout in LAYOUTS.items()}
TASK_COLUMNS[BOTH] = ("task", *dict.fromkeys((*TASK_COLUMNS[BOX.task], *TASK_COLUMNS[BEADS.task])))

COLUMNS = [column for layout in LAYOUTS.values() for column in layout.by_name.values()]
URNS = tuple(column.name for column in _URNS)
PAYOFFS = ["reward_correct", "reward_error", "cost_per_draw"]
REWARDS = ["reward_red", "reward_blue"]
RATIOS = ("ratio", "ratio_blue")


def numbers(text: pd.Series) -> np.ndarray:
    """Read texts of numbers as rows, padded with NaN."""
    return text.str.split(expand=True).astype(float).to_numpy()


def by_step(table: pd.DataFrame, name: str, steps: int) -> np.ndarray:
    """Give a numeric column as trial × step, where step i is the moment at which i draws have been seen.

    Steps without a value are NaN. A column that does not change within trials is repeated along the steps.
    """
    stored = table.reindex(columns=[name, name + BY_STEP])
    text = stored[name + BY_STEP].astype("str").replace("", np.nan)
    values = text.fillna("nan").str.split(expand=True).astype(float).reindex(columns=range(steps))
    return np.where(text.isna().to_numpy()[:, None], stored[[name]].to_numpy(float), values.to_numpy(float))
