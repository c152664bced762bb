"""What is known of a fit besides its arrays. A saved fit holds this as JSON."""

import importlib.metadata
import platform
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from urnbox.arguments.options import EFFECT_LEVEL
from urnbox.models.populations.priors import Prior
from urnbox.results.notes import Kind, Note

GIVEN = "given"


@dataclass(frozen=True, kw_only=True)
class Record:
    """The model, settings and outcome of one fit, as plain values.

    Attributes
    ----------
    rule, pooling, model
        Such as ``softmax+lapse``, ``hierarchical``, and the two joined.
    built_in
        False for a user's own rule, whose code a saved fit does not hold.
    fix, priors, formulas, task_options
        All that is needed to build the model again. ``priors`` includes the defaults that were in force,
        and ``formulas`` those that parameters took from others. A parameter that it does not list had none.
    baselines, means_over_trials, population
        As in ``Spec``.
    level, effect_level
        The probability of the summary's intervals, and of those of effects and contrasts.
    sampler
        ``blocked``, ``nuts``, or ``GIVEN`` for draws that the user handed over.
    iterations
        Per chain, warm-up included. Of draws that were handed over, those alone.
    notes
        What a reader should know of the data and the model.
    restarts, dropped_iterations
        How often a chain was restarted from another because it sat in a minor mode, and the iterations per
        chain that were dropped because the chains disagreed after warm-up.
    flow
        The rows of ``Study.flow``, for the whole study. Fits of urnbox 0.2 have none.
    withheld
        The columns that the analysis did not use, which stay out of saved fits and reports.
    conclusive
        The columns of ``Study.conclusive`` that are not withheld, for the whole study.
    graph
        For a PyMC model that the user wrote or edited: its variables as PyMC prints them. Otherwise empty.
    """

    task: str
    condition: str
    model: str
    rule: str
    pooling: str
    built_in: bool = False
    fix: dict[str, float] = field(default_factory=dict)
    priors: dict[str, str] = field(default_factory=dict)
    formulas: list[str] = field(default_factory=list)
    task_options: dict[str, Any]
    sampler: str
    seed: int
    min_ess: float
    level: float
    iterations: int
    divergences: int
    converged: bool
    notes: list[Note]
    versions: dict[str, str]
    baselines: dict[str, str] = field(default_factory=dict)
    means_over_trials: bool = False
    population: str = "normal"
    effect_level: float = EFFECT_LEVEL
    restarts: int = 0
    dropped_iterations: int = 0
    flow: list[dict[str, Any]] = field(default_factory=list)
    withheld: list[str] = field(default_factory=list)
    conclusive: dict[str, list[Any]] = field(default_factory=dict)
    graph: str = ""

    @property
    def simulated(self) -> bool:
        return any(note.kind is Kind.SIMULATED for note in self.notes)

    def lacks_mean(self, parameter: str) -> bool:
        """Whether its prior has a Cauchy tail, which leaves someone who never errs no posterior mean."""
        return parameter in self.priors and Prior.parse(self.priors[parameter]).family in (
            "Cauchy",
            "HalfCauchy",
        )


@cache
def versions() -> dict[str, str]:
    names = ("urnbox", "pymc", "pytensor", "arviz", "nutpie", "numba", "numpy", "pandas", "xarray")
    return {"python": platform.python_version()} | {name: importlib.metadata.version(name) for name in names}
