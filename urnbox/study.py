"""A checked table of trials: what every reader returns and every analysis takes."""

from dataclasses import dataclass, field

import pandas as pd


@dataclass(frozen=True, eq=False)
class Study:
    """Checked trials, one row each, in the order of the source.

    Attributes
    ----------
    task
        ``"urn"``, ``"box"`` or ``"beads"``.
    table
        The usable trials, with a default index. Rows with a ``count`` are expanded. Always
        ``participant`` and ``condition`` as text (``"all"`` where the source has no condition; limited and
        unlimited trials never share one), then the task's columns, then covariates (numbers or text).

        - urn: ``prior``, ``p_h1``, ``p_h2`` (float), ``n_balls``, ``n_blue``, ``choice`` (int).
        - box: ``n_boxes``, ``limited`` (0 or 1), ``draws`` (int); ``sequence``, ``choice``, ``truth``
          (text of R and B, empty if there is none); ``stop_after``, ``n_majority``, ``reward_correct``,
          ``reward_error``, ``cost_per_draw`` (float, NaN if not given).
        - beads: as box, with ``ratio`` (float) and ``max_draws`` (int) for ``n_boxes`` and ``n_majority``.

        A design lacks ``draws`` and ``choice``, and may lack ``participant``.
    left_out
        One row per trial that no model can use: ``row`` (in the source), ``participant``, ``condition``,
        ``reason`` and ``count``.
    notes
        Whatever else a user should know about how the source was read, in whole sentences.
    """

    task: str
    table: pd.DataFrame
    left_out: pd.DataFrame = field(
        default_factory=lambda: pd.DataFrame(columns=["row", "participant", "condition", "reason", "count"])
    )
    notes: tuple[str, ...] = ()
