"""A checked table of trials: what every reader returns and every analysis takes."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from html import escape

import pandas as pd

from urnbox.models.tasks.columns import ANSWERS, TASK_COLUMNS
from urnbox.words import counted, left_out, task_title


def has_responses(task: str, table: pd.DataFrame) -> bool:
    """False for a bare design."""
    return any(name in table for name in ANSWERS if name in TASK_COLUMNS[task])


EXCLUDED_COLUMNS = ["participant", "reason", "trials"]
_ALWAYS_KEPT = ("trial", "session", "group", "simulated")

COLOUR_UNKNOWN = "?"
"""The ``choice`` of someone who decided, where the colour was not recorded."""

SIMULATED = "These data are simulated."
"""The note of a study whose table has a column ``simulated``. Figures and reports repeat it."""


def _kind(column: pd.Series) -> str:
    if column.dtype == "category":
        levels = column.cat.categories
        return f"categories: {', '.join(map(str, levels[:10]))}{', ...' * (len(levels) > 10)}"
    return "numbers" if column.dtype.kind in "iuf" else "text"


@dataclass(frozen=True, eq=False, repr=False)
class Study:
    """Checked trials, one row each, in the order of the source.

    Attributes
    ----------
    task
        ``"urn"``, ``"box"``, ``"beads"``, ``"box and beads"``, ``"urn_reports"`` or ``"beads_reports"``.
    table
        The usable trials, with a default index. Rows with a ``count`` are expanded. Always
        ``participant`` and ``condition`` as text (``"all"`` where the source has no condition; limited and
        unlimited trials never share one), then the task's columns, then covariates (numbers or text).
        A covariate, ``condition`` or ``session`` that was categorical in the source still is, as text.

        - urn: ``prior``, ``p_h1``, ``p_h2`` (float), ``n_balls``, ``n_blue``, ``choice`` (int).
        - box: ``n_boxes``, ``limited`` (0 or 1), ``draws`` (int); ``sequence``, ``choice``, ``truth``
          (text of R and B, empty if there is none); ``stop_after``, ``n_majority``, ``reward_correct``,
          ``reward_error``, ``cost_per_draw`` (float, NaN if not given); ``cost_charged``, if it was given.
          ``choice`` is ``?`` where she decided and the colour is unknown.
        - beads: as box, with ``ratio`` (float) and ``max_draws`` (int) for ``n_boxes`` and ``n_majority``.
        - box and beads: the columns of both, with ``max_draws`` in every row, and ``task``.
        - urn_reports: as urn, with ``scale_points`` (int) and ``report``, a probability, for ``choice``.
        - beads_reports: ``ratio``, ``prior`` (float), ``sequence`` (text of R, B and N), ``scale_points``
          (int), and ``reports``: the probabilities after 0, 1, ... beads, as text such as ``0.5 nan 0.7``.

        ``told_majority``, ``ratio_blue``, the ``prior`` of beads and ``cost_growth`` are there if given.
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

    @property
    def participants(self) -> list[str]:
        """The ids, in order of appearance. A design may have none."""
        return list(self.table["participant"].unique()) if "participant" in self.table else []

    @property
    def conditions(self) -> list[str]:
        """The conditions, in order of appearance."""
        return list(self.table["condition"].unique())

    @property
    def covariates(self) -> list[str]:
        """The columns that are not the task's own, ``trial`` and ``session`` among them."""
        own = ("participant", "condition", *TASK_COLUMNS[self.task])
        return [name for name in self.table if name not in own]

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
        """The columns that stay out of saved fits and reports, since exports hold personal data."""
        wanted = {*_ALWAYS_KEPT, *self.kept, *used}
        return [name for name in self.covariates if name not in wanted]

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

    def _headline(self) -> str:
        counts = {"participant": len(self.participants), "trial": len(self.table)}
        sizes = ", ".join(counted(n, noun) for noun, n in counts.items() if n)
        return f"{task_title(self.task)}{'' if self.has_responses else ' (a design)'}: {sizes}"

    def _remarks(self) -> list[str]:
        kinds = [f"{name} ({_kind(self.table[name])})" for name in self.covariates]
        return [
            *([f"Other columns: {', '.join(kinds)}."] if kinds else []),
            *self.all_notes,
            *self.notes_on_columns(),
        ]

    def __repr__(self) -> str:
        return "\n".join([self._headline(), self.overview().to_string(index=False), *self._remarks()])

    def _repr_html_(self) -> str:
        remarks = "".join(f"<p>{escape(remark)}</p>" for remark in self._remarks())
        return f"<p><strong>{self._headline()}</strong></p>{self.overview().to_html(index=False)}{remarks}"
