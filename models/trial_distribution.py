"""Whole trials as a PyMC distribution, with one log-likelihood each."""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from urnbox.inference.kernels.likelihood import theta_from_unconstrained
from urnbox.models.likelihood_op import TrialLogLikelihood
from urnbox.models.replay import ChoiceProbabilities, play
from urnbox.models.rules.rule import Rule
from urnbox.models.tasks.task import DECIDED, UNKNOWN, as_recorded
from urnbox.models.trials import outcome_code


def TrialOutcome(name: str, rule: Rule, *inputs: Any, **kwargs: Any) -> Any:
    """Add the variable.

    ``inputs`` are those of ``TrialLogLikelihood`` but for the outcome, then each trial's limit and whether
    its answer is unrecorded.
    """

    def logp(outcome: Any, *parameters: Any) -> Any:
        unconstrained, tables, setting, cell, path, _, unrecorded = parameters
        steps, last = outcome // 4, outcome % 4
        ending = 5 * steps + pt.where(pt.eq(last, UNKNOWN) & (unrecorded > 0), DECIDED, last)
        node = TrialLogLikelihood(rule).make_node(unconstrained[0], tables[0], setting, cell, path, ending)
        return node.outputs[0]

    def random(*parameters: Any, rng: np.random.Generator, size: Any = None) -> np.ndarray:
        unconstrained, tables, *indices, limit, unrecorded = parameters
        setting, cell, path = (np.array(values, dtype=np.int64) for values in indices)
        theta = theta_from_unconstrained(rule, unconstrained[0])
        chances = ChoiceProbabilities(rule, np.array(tables[0]), setting, cell, path)
        steps, last = play(chances(theta), limit, rng)
        return outcome_code(steps, as_recorded(last, unrecorded > 0))

    # The trial is the batch dimension, so the two inputs that all trials share get a leading axis of one.
    unconstrained, tables, *by_trial = inputs
    return pm.CustomDist(
        name,
        unconstrained[None],
        tables[None],
        *by_trial,
        logp=logp,
        random=random,
        signature="(p,c),(k,f,s),(),(),(l),(),()->()",
        dtype="int64",
        **kwargs,
    )
