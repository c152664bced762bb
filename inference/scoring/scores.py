"""Every score of a fit, by trial or by participant, and what they add up to."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from urnbox.inference.mcmc.sampling import Posterior
from urnbox.inference.mle.estimates import information_criteria
from urnbox.inference.parallel import Tick, no_tick
from urnbox.inference.posterior.quantities import flat
from urnbox.inference.scoring.lopo import ModelLopo
from urnbox.inference.scoring.psis import good_k
from urnbox.inference.scoring.trial_scores import trial_scores
from urnbox.models.model import Model

CRITERIA = ("lopo", "waic", "loo", "lopo_by_choice", "aic", "bic")
LEAVING_PEOPLE_OUT = ("lopo", "lopo_by_choice")
BY_TRIAL = ("lppd", "waic", "loo", "loo_k", "lopo_by_choice")
"""The arrays of ``all_scores`` that have one value per trial. The others have one per participant."""


def all_scores(model: Model, posterior: Posterior, seed: int, tick: Tick = no_tick) -> dict[str, np.ndarray]:
    """Compute the pointwise log predictive densities that the model has, with their diagnostics."""
    scores = trial_scores(model, flat(posterior.random_effects))
    if not model.rule.free:
        exact = np.bincount(model.participant, scores["lppd"])
        return scores | {"lopo_by_choice": scores["lppd"], "lopo": exact, "aic": exact, "bic": exact}
    if model.pooling != "unpooled" and len(model.participants) > 1:
        scores |= ModelLopo(model, posterior).scores(seed, tick)
    if model.pooling != "hierarchical":
        # On the scale of an elpd, with the penalty shared out evenly. For BIC, n counts the trials that
        # inform one set of parameters: everyone's if they are pooled, else a participant's own.
        log_likelihood, parameters = information_criteria(model, seed)
        share = parameters / log_likelihood.size
        trials = len(model.table) if model.pooling == "pooled" else np.bincount(model.participant)
        scores |= {"aic": log_likelihood - share, "bic": log_likelihood - share * np.log(trials) / 2}
    return scores


@dataclass(frozen=True, eq=False)
class Score:
    """One criterion of one fit.

    Attributes
    ----------
    pointwise, by_participant
        Log predictive densities of the criterion's own units, and their sums by participant.
    penalty
        How far the total falls short of the fit to the data; for WAIC and LOO, the effective parameters.
    pareto_k
        By unit, for criteria that use importance sampling; 0 where a refit took its place.
    mcse
        The total's Monte Carlo error, where it is estimated.
    """

    pointwise: np.ndarray
    by_participant: np.ndarray
    penalty: float
    pareto_k: np.ndarray | None
    mcse: float
    warning: str

    @property
    def elpd(self) -> float:
        return float(self.pointwise.sum())


def standard_error(by_participant: np.ndarray) -> float:
    """Give the standard error of a total. Participants are independent; one person's trials are not."""
    return (
        float(np.sqrt(by_participant.size * by_participant.var(ddof=1)))
        if by_participant.size > 1
        else np.nan
    )


def read_score(
    scores: Mapping[str, np.ndarray], criterion: str, participant: np.ndarray, draws: int
) -> Score:
    """Gather one criterion from the result of ``all_scores``, given each trial's participant."""
    doubtful: Any
    pointwise, k, mcse, doubtful, why = scores[criterion], None, np.nan, 0, ""
    if criterion == "waic":
        doubtful, why = (
            np.sum(scores["lppd"] - pointwise > 0.4),
            "trials have a log-likelihood variance above 0.4",
        )
    elif criterion == "loo":
        k, limit = scores["loo_k"], good_k(draws)
        doubtful, why = np.sum(k > limit), f"trials have Pareto k above {limit:.2g}"
    elif criterion in LEAVING_PEOPLE_OUT and "lopo_k" in scores:
        doubtful, why = np.sum(~scores["lopo_reliable"]), "refits without a participant are unreliable"
        if criterion == "lopo":
            k = np.where(scores["lopo_refitted"], 0, scores["lopo_k"])
            # The total's own estimate rests on few batches, so it is not let fall below independent errors.
            mcse = np.sqrt(max(scores["lopo_covariance"].sum(), np.square(scores["lopo_mcse"]).sum()))
    by_participant = np.bincount(participant, pointwise) if criterion in BY_TRIAL else pointwise
    penalty = float(scores["lppd"].sum() - pointwise.sum())
    return Score(pointwise, by_participant, penalty, k, float(mcse), f"{doubtful} {why}" if doubtful else "")
