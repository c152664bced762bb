"""The columns of each task's table of trials, and what each column holds. Readers and tasks share them."""

PAYOFFS = ["reward_correct", "reward_error", "cost_per_draw"]
URNS = ("prior", "p_h1", "p_h2", "n_balls", "n_blue")
_BOARD = ("n_boxes", "n_majority", "told_majority")
_JARS = ("ratio", "ratio_blue", "prior")
_STOPPING = (
    *("limited", "stop_after", "sequence", "draws", "choice", "truth"),
    *(*PAYOFFS, "cost_growth", "cost_charged"),
)

TASK_COLUMNS = {
    "urn": (*URNS, "choice"),
    "box": (*_BOARD, *_STOPPING),
    "beads": (*_JARS, "max_draws", *_STOPPING),
    "box and beads": ("task", *_BOARD, *_JARS, "max_draws", *_STOPPING),
    "urn_reports": (*URNS, "scale_points", "report"),
    "beads_reports": (*_JARS, "sequence", "scale_points", "reports", "report_at"),
}
"""Every other column, but for the participant and the condition, is a covariate."""

ANSWERS = ("choice", "report", "reports")
INTEGERS = ("n_balls", "n_blue", "n_boxes", "max_draws", "limited", "draws", "scale_points")
NUMBERS = (
    *dict.fromkeys((*URNS, *_BOARD, *_JARS, *INTEGERS, *PAYOFFS)),
    *("cost_growth", "stop_after", "report", "count"),
)
