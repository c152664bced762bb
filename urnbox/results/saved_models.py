"""Build the model of a saved fit again, and make sure that it is the one that was fitted."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from urnbox.inference.kernels.likelihood import log_likelihood
from urnbox.inference.posterior.quantities import flat, spaced
from urnbox.inference.scoring.psis import log_sum_exp
from urnbox.models.errors import UrnboxError
from urnbox.models.model import Model
from urnbox.models.rules.rule import Rule
from urnbox.models.spec import Spec
from urnbox.models.tasks.task import TaskOptions
from urnbox.results.record import Record

_TRIALS_CHECKED = 1000


def _scores_as_saved(model: Model, posterior: Any, lppd: np.ndarray) -> bool:
    kinds = model.distinct()[0]
    rows = kinds[spaced(kinds.size, min(kinds.size, _TRIALS_CHECKED))]
    pointwise = log_likelihood(model, flat(model.unknowns_by_chain(posterior)[1]), rows)
    return np.allclose(log_sum_exp(pointwise, axis=0) - np.log(len(pointwise)), lppd[rows], atol=1e-6)


def rebuilt(
    record: Record,
    rule: Rule | None,
    table: pd.DataFrame,
    posterior: Any,
    scores: dict[str, np.ndarray] | None,
) -> Model:
    """``rule`` is the user's own, if the fit is of one."""
    if rule is None and not record.built_in:
        raise UrnboxError(
            f"{record.rule} is your own model, and a saved fit holds no code. Load it with "
            "load(path, model=your_rule), or pass --model-file."
        )
    spec = replace(
        Spec.parse(f"{record.rule}:{record.pooling}", [rule] if rule else []),
        fix=record.fix,
        # The correlations' prior is recorded, but is not one that can be set.
        priors={name: prior for name, prior in record.priors.items() if name != "correlation"},
        formulas=(*record.formulas, "~ 1") if record.formulas else (),
        baselines=record.baselines,
        means_over_trials=record.means_over_trials,
        population=record.population,
        options=TaskOptions(**record.task_options),
    )
    model = Model(spec, record.task, table)
    if (
        any(p.link_name not in posterior for p in model.rule.free)
        or model.priors.keys() != record.priors.keys()
    ):
        reason = f"whose priors are on {', '.join(record.priors) or 'nothing'}"
    elif rule and scores and not _scores_as_saved(model, posterior, scores["lppd"]):
        reason = "since it gives the saved draws other likelihoods"
    else:
        return model
    raise UrnboxError(
        f"This rule {record.rule} is not the one that was fitted, {reason}. Load the fit with the rule as it "
        "was, or fit again."
    )
