"""Leave one participant out: how well is a new person predicted?

Her effects are integrated over each draw of the population. Weighting the draws by the reciprocal of that
integral takes her back out of the posterior. Where a few draws get most of the weight, the model is
refitted without her.
"""

from collections.abc import Sequence

import numpy as np

from urnbox.inference.kernels.likelihood import log_likelihood
from urnbox.inference.marginal import Marginal
from urnbox.inference.mcmc.blocked.sampler import BlockedSampler
from urnbox.inference.mcmc.diagnostics import Diagnostics
from urnbox.inference.mcmc.samplers import kernels_serve
from urnbox.inference.mcmc.sampling import ROUGH_R_HAT, Posterior, sample, sample_without
from urnbox.inference.parallel import Tick, no_tick, stream, thread_map
from urnbox.inference.posterior.quantities import flat, spaced
from urnbox.inference.scoring.psis import good_k, log_sum_exp, smooth
from urnbox.models.errors import UrnboxError
from urnbox.models.model import Model

_NEGLIGIBLE_WEIGHT = 0.02
_LEAST_OVERLAP = 0.003
_BATCHES = 8
"""Half chains. Each has nodes of its own, so their spread measures the whole Monte Carlo error."""


def batches(draws: np.ndarray, size: int) -> np.ndarray:
    """Thin draws by chain evenly to batch × at most ``size``."""
    joined = flat(draws)
    size = min(size, len(joined) // _BATCHES)
    rows = spaced(len(joined), _BATCHES * size)
    return joined[rows.reshape(_BATCHES, size)]


class Estimate:
    """One participant's scores: ``elpd`` for all her trials together, and ``by_trial`` for each alone.

    They come from log-probabilities, as batch × draw × (together, then each kind of trial). ``rows`` are her
    trials, and ``kind`` gives each one's kind.
    """

    def __init__(self, rows: np.ndarray, kind: np.ndarray) -> None:
        self.rows, self.kind, self.refitted, self.reliable = rows, kind, False, False

    @property
    def mcse(self) -> float:
        return float(np.linalg.norm(self.errors))

    def _estimate(self, log_probabilities: np.ndarray, log_weights: np.ndarray) -> None:
        by_batch = log_sum_exp(log_probabilities + log_weights[..., None], axis=1)
        scores, weight = log_sum_exp(by_batch, axis=0), np.exp(log_sum_exp(log_weights))
        self.elpd, self.by_trial = scores[0], scores[1:][self.kind]
        # The delta method, for a ratio of two sums over batches.
        self.errors = (np.exp(by_batch[:, 0] - scores[0]) - weight) * np.sqrt(_BATCHES / (_BATCHES - 1))

    def weigh(self, log_probabilities: np.ndarray) -> None:
        """Estimate from the whole fit alone."""
        (log_weights,), (self.k,) = smooth(-log_probabilities[..., 0].reshape(1, -1))
        self._estimate(log_probabilities, log_weights.reshape(_BATCHES, -1))
        # k ignores scale: it can be high although no draw counts for much.
        ratios = -log_probabilities[..., 0].ravel()
        self.reliable = bool(
            self.k <= good_k(ratios.size) or ratios.max() - log_sum_exp(ratios) < np.log(_NEGLIGIBLE_WEIGHT)
        )

    def bridge(self, log_probabilities: np.ndarray, refit: Diagnostics) -> None:
        """Join the whole fit's draws and as many of a refit's, by bridge sampling (Meng and Wong 1996)."""
        from scipy.optimize import brentq

        joint = log_probabilities[..., 0]
        # Half of the draws come from each posterior, and the estimate is the value that says so.
        estimate = brentq(lambda elpd: np.tanh((joint - elpd) / 2).sum(), joint.min() - 1, joint.max() + 1)
        log_weights = -np.logaddexp(0, joint - estimate)
        self._estimate(log_probabilities, log_weights - log_sum_exp(log_weights.ravel()))
        # The weights depend on the estimate, so its error grows as the two posteriors' overlap shrinks.
        overlap = np.mean(1 - np.tanh((joint - estimate) / 2) ** 2)
        self.errors /= max(overlap, 1e-12)
        self.refitted = True
        self.reliable = bool(refit.r_hat.max() <= ROUGH_R_HAT and overlap > _LEAST_OVERLAP)


class HeldOut(Estimate):
    """The estimate for a model that the kernels serve."""

    def __init__(self, model: Model, posterior: Posterior, who: int, seed: int) -> None:
        self.model, self.posterior, self.who = model, posterior, who
        self.rng, rows = stream(seed, "lopo", who), np.flatnonzero(model.participant == who)
        first, kind = model.distinct(rows)
        super().__init__(rows, kind)
        self.distinct, self.count = rows[first], np.bincount(kind).astype(float)

    def _log_probabilities(self, size: int, refit: Posterior | None = None) -> np.ndarray:
        """Give batch × draw × (together, then each trial). A refit's draws follow the whole fit's."""
        fits = [self.posterior, *([refit] if refit else [])]
        if self.model.pooling == "pooled":
            random_effects = np.concatenate(
                [batches(fit.random_effects, size if refit else 4 * size) for fit in fits], axis=1
            )
            alone = log_likelihood(self.model, flat(random_effects), self.distinct).reshape(
                *random_effects.shape[:2], -1
            )
            return np.concatenate([(alone @ self.count)[..., None], alone], axis=2)
        own = self.posterior.random_effects[..., self.who]
        marginal = Marginal(self.model, self.who, self.distinct, self.count, flat(own))
        hyperparameters = np.concatenate([batches(fit.hyperparameters, size) for fit in fits], axis=1)
        paired = zip(hyperparameters, batches(own, size), strict=True)
        return np.array([marginal.integrate(*batch, self.rng) for batch in paired])

    def reweigh(self, size: int) -> None:
        """Estimate from the whole fit alone, with ``size`` draws in a batch."""
        self.weigh(self._log_probabilities(size))

    def refit(self, sampler: BlockedSampler) -> None:
        """Fit without her, and estimate from both posteriors."""
        refit = sample_without(sampler, self.who, self.rng)
        size = min(len(flat(fit.random_effects)) for fit in (refit, self.posterior)) // _BATCHES
        self.bridge(self._log_probabilities(size, refit), refit.diagnostics)


def lopo_scores(
    model: Model,
    posterior: Posterior,
    seed: int,
    tick: Tick = no_tick,
) -> dict[str, np.ndarray]:
    """Score each participant of a pooled or hierarchical model, and each trial as ``lopo_by_choice``."""
    if not kernels_serve(model):
        raise UrnboxError(f"Only fit can score {model.name} under these priors. Choose more common families.")
    count = len(model.participants)
    # One person moves the population less the more there are, so fewer draws will do.
    size = int(np.clip(4000 * max(1, posterior.min_ess / 2000) / count, 50, 500))

    def score(who: int) -> HeldOut:
        person = HeldOut(model, posterior, who, seed)
        person.reweigh(size)
        if not person.reliable and size < 250:
            person.reweigh(500)
        return person

    people = thread_map(score, range(count), tick)
    failed = [person for person in people if not person.reliable]
    sampler = posterior.sampler
    for done, person in enumerate(failed):
        tick(count + done, count + len(failed))
        sampler = sampler or sample(model, stream(seed, "refits"), population_only=True).sampler
        assert sampler is not None
        person.refit(sampler)
    return gather_estimates(people, len(model.table))


def gather_estimates(people: Sequence[Estimate], trials: int) -> dict[str, np.ndarray]:
    """Lay everyone's estimates out as a fit's scores."""
    by_choice = np.empty(trials)
    for person in people:
        by_choice[person.rows] = person.by_trial
    fields = {
        "lopo": "elpd",
        "lopo_k": "k",
        "lopo_mcse": "mcse",
        "lopo_refitted": "refitted",
        "lopo_reliable": "reliable",
    }
    scores = {name: np.array([getattr(person, field) for person in people]) for name, field in fields.items()}
    # Everyone is scored on the same draws, so errors add up. These shares sum to the total's variance.
    errors = np.array([person.errors for person in people])
    return scores | {"lopo_by_choice": by_choice, "lopo_covariance": errors @ errors.sum(axis=0)}
