"""A checked table of trials: what every reader returns and every analysis takes."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import pandas as pd

from urnbox.models.tasks.columns import BY_STEP, COLUMNS, MEASURE, TASK_COLUMNS
from urnbox.output.words import counted, left_out, task_title


def has_responses(task: str, table: pd.DataFrame) -> bool:
    """False for a bare design."""
    return any(c.is_answer and c.name in table and c.name in TASK_COLUMNS[task] for c in COLUMNS)


EXCLUDED_COLUMNS = ["participant", "reason", "trials"]
_ALWAYS_KEPT = ("trial", "session", "group", "simulated")

COLOUR_UNKNOWN = "?"
"""The ``choice`` of someone who decided, where the colour was not recorded."""

CONCLUSIVE = "one urn is ruled out, so the log-odds are infinite"
"""The reason for which the models leave out a trial that the measures keep."""

SIMULATED = "These data are simulated."
"""The note of a study whose table has a column ``simulated``. Figures and reports repeat it."""


def stack_trials(tables: Iterable[pd.DataFrame]) -> pd.DataFrame:
    """Stack tables of trials. Categorical columns stay so, with the first table's levels first."""
    first, *rest = tables
    stacked = pd.concat([first, *(table for table in rest if len(table))], ignore_index=True)
    for name, kind in first.dtypes.items():
        if isinstance(kind, pd.CategoricalDtype):
            levels = dict.fromkeys([*kind.categories, *stacked[name].dropna().unique()])
            stacked[name] = (
                stacked[name].astype(object).astype(pd.CategoricalDtype(list(levels), kind.ordered))
            )
    return stacked


@dataclass(frozen=True, eq=False, repr=False)
class Study:
    """Checked trials, one row each, in the order of the source.

    Attributes
    ----------
    task
        ``"urn"``, ``"box"``, ``"beads"``, ``"box and beads"``, ``"urn_reports"`` or ``"beads_reports"``.
    table
        The usable trials, with a default index. Rows with a ``count`` are expanded. Always ``participant``
        and ``condition`` as text, then the task's columns as `urnbox.models.tasks.columns` declares them,
        then the others. Colours are text of R and B, empty if there is none. Numbers that change within a
        trial are text such as ``0.5 nan 0.7``, for 0, 1, ... draws seen: ``reports``, and columns that end
        in ``_by_step``. Columns that start with ``measure:`` are measures of each trial.
        A design lacks the responses, and may lack ``participant``.
    left_out
        One row per trial that no model can use: ``row`` (in the source), ``participant``, ``condition``,
        ``reason`` and ``count``; also ``session``, if the table has one, and ``source``, if
        there were several files.
    notes
        Whatever else a user should know about how the source was read, in whole sentences.
    excluded
        What ``where`` and ``exclude`` removed: ``participant``, ``reason`` and ``trials``.
    kept
        The covariates that the user gave on purpose: by ``participants``, ``design``, ``keep`` or ``column``.
    column_notes
        Notes on covariates, by column. They quote values, so they go only where their column goes.
    conclusive
        The trials in which one urn is ruled out, laid out as ``table`` is. They say nothing about weights, so
        they are among those ``left_out``, but they count in the measures.
    """

    task: str
    table: pd.DataFrame
    left_out: pd.DataFrame = field(
        default_factory=lambda: pd.DataFrame(columns=["row", "participant", "condition", "reason", "count"])
    )
    notes: tuple[str, ...] = ()
    excluded: pd.DataFrame = field(default_factory=lambda: pd.DataFrame(columns=EXCLUDED_COLUMNS))
    kept: tuple[str, ...] = ()
    column_notes: dict[str, list[str]] = field(default_factory=dict)
    conclusive: pd.DataFrame = field(default_factory=pd.DataFrame)

    @property
    def participants(self) -> list[str]:
        """The ids, in order of appearance. A design may have none."""
        return list(self.table["participant"].unique()) if "participant" in self.table else []

    @property
    def conditions(self) -> list[str]:
        """The conditions, in order of appearance."""
        return list(self.table["condition"].unique())

    @property
    def other_columns(self) -> list[str]:
        """The columns that are not the task's own, ``trial`` and ``session`` among them."""
        own = ("participant", "condition", *TASK_COLUMNS[self.task])
        return [name for name in self.table if name.removesuffix(BY_STEP) not in own]

    @property
    def covariates(self) -> list[str]:
        """Those of the other columns that have one value in a trial."""
        plain = [name for name in self.other_columns if not name.startswith(MEASURE)]
        return [name for name in plain if not name.endswith(BY_STEP) and name + BY_STEP not in self.table]

    @property
    def has_responses(self) -> bool:
        """False for a bare design."""
        return has_responses(self.task, self.table)

    @property
    def all_notes(self) -> list[str]:
        """What was left out and why, then the ``notes``."""
        lost = self.left_out.groupby("reason", sort=False)["count"].sum()
        return [*(left_out(count, reason) for reason, count in lost.items()), *self.notes]

    @property
    def flow(self) -> pd.DataFrame:
        """Everyone and every trial, from the files to the analysis.

        ``step`` is ``read``, then ``left out`` once for each ``reason``, then ``analysed``. ``participants``
        and ``trials`` add up. A person counts under the reason that took her last trial, and is in ``ids``.
        """
        unusable = self.left_out.rename(columns={"count": "trials"})[EXCLUDED_COLUMNS]
        lost = pd.concat([self.excluded, unusable], ignore_index=True)
        gone = lost[~lost["participant"].isin(["", *self.participants])]
        gone = gone.drop_duplicates("participant", keep="last")
        rows = [("read", "", len(self.participants) + len(gone), len(self.table) + lost["trials"].sum(), "")]
        for reason, trials in lost.groupby("reason", sort=False)["trials"].sum().items():
            ids = gone.loc[gone["reason"] == reason, "participant"]
            if trials or len(ids):
                rows.append(("left out", reason, len(ids), trials, ", ".join(ids)))
        rows.append(("analysed", "", len(self.participants), len(self.table), ""))
        return pd.DataFrame(rows, columns=["step", "reason", "participants", "trials", "ids"])

    def withheld(self, used: Iterable[str | None]) -> list[str]:
        """The columns that stay out of saved fits and reports, since exports hold personal data.

        Numbers that change within a trial are always saved, for the table of latent quantities.
        """
        wanted = {
            *_ALWAYS_KEPT,
            *self.kept,
            *used,
            *(name for name in self.table if name.startswith(MEASURE)),
        }
        return [name for name in self.other_columns if name not in wanted and not name.endswith(BY_STEP)]

    def notes_on_columns(self, without: Iterable[str] = ()) -> list[str]:
        hidden = set(without)
        return [note for name, notes in self.column_notes.items() if name not in hidden for note in notes]

    def overview(self) -> pd.DataFrame:
        """The numbers of participants, usable trials and trials left out, by condition."""
        groups = self.table.groupby("condition", sort=False)
        counts = {
            "participants": groups["participant"].nunique() if "participant" in self.table else 0,
            "trials": groups.size(),
            "left_out": self.left_out.groupby("condition", sort=False)["count"].sum(),
        }
        order = list(dict.fromkeys([*self.conditions, *self.left_out["condition"]]))
        return (
            pd.DataFrame(counts, index=pd.Index(order, name="condition")).fillna(0).astype(int).reset_index()
        )

    @property
    def headline(self) -> str:
        counts = {"participant": len(self.participants), "trial": len(self.table)}
        sizes = ", ".join(counted(n, noun) for noun, n in counts.items() if n)
        return f"{task_title(self.task)}{'' if self.has_responses else ' (a design)'}: {sizes}"

    def __repr__(self) -> str:
        others = [f"Other columns: {', '.join(self.other_columns)}."] if self.other_columns else []
        overview = self.overview().to_string(index=False)
        return "\n".join([self.headline, overview, *others, *self.all_notes, *self.notes_on_columns()])
