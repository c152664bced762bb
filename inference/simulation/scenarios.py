"""One simulated study, from its design to its responses, and the fit of a model to it."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pandas as pd

from urnbox.inference.kernels.likelihood import simulate_trials
from urnbox.inference.simulation.cohorts import cohort
from urnbox.inference.simulation.truths import Truth, Truths
from urnbox.models.model import Model
from urnbox.models.spec import Spec


class Simulated(NamedTuple):
    """A model, bound to responses that it made under ``truth``."""

    model: Model
    truth: Truth

    def true_values(self) -> pd.DataFrame:
        """List the truth under the names of a summary: ``parameter``, ``participant`` and ``true``."""
        model = self.model
        rows = [(name, "", value) for name, value in self.truth.population.items()]
        who = model.cells["participant"] if model.cell_dims else [""]
        for p, values in zip(model.rule.free, self.truth.constrained, strict=True):
            names = [f"{p.name}[{label}]" if label else p.name for label in model.cell_labels]
            rows += zip(names, who, values, strict=True)
        return pd.DataFrame(rows, columns=["parameter", "participant", "true"])


def respond(model: Model, theta: np.ndarray, rng: np.random.Generator) -> Model:
    """Give the same model, bound to responses simulated under ``theta``."""
    return Model(model.spec, model.task.name, model.task.record(*simulate_trials(model, theta, rng)))


@dataclass(frozen=True, eq=False)
class Scenario:
    """A model, a design, a size and a source of true parameters."""

    spec: Spec
    task: str
    design: pd.DataFrame
    n_participants: int | None = None
    n_trials: int | None = None
    truths: Truths = field(default_factory=Truths)

    def trials(self, rng: np.random.Generator) -> pd.DataFrame:
        return cohort(self.design, self.n_participants, self.n_trials, rng)

    def simulate(self, rng: np.random.Generator, trials: pd.DataFrame | None = None) -> Simulated:
        """Draw people, their parameters and their responses. ``trials`` stands in for a fresh cohort."""
        model = Model(self.spec, self.task, self.trials(rng) if trials is None else trials)
        truth = self.truths.draw(model, rng)
        return Simulated(respond(model, truth.theta, rng), truth)
