"""Choose between the package's two samplers."""

from dataclasses import dataclass

import numpy as np

from urnbox.inference.mcmc.nuts import sample_nuts
from urnbox.inference.mcmc.sampling import Posterior, sample
from urnbox.inference.parallel import Tick, no_tick
from urnbox.models.model import Model


@dataclass(frozen=True)
class Sampler:
    """One of the package's samplers, with its target and budget."""

    sampler: str = "blocked"
    min_ess: int = 400
    max_iterations: int | None = None
    population_only: bool = False

    def __call__(self, model: Model, rng: np.random.Generator, tick: Tick = no_tick) -> Posterior:
        if self.sampler == "nuts" and model.rule.free:
            return sample_nuts(model, rng, self.min_ess, self.max_iterations, tick)
        return sample(model, rng, self.min_ess, self.max_iterations, tick, self.population_only)
