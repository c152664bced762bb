"""Which model describes the 25-box study of the Self-Regulation Ontology, and how well."""

import pandas as pd
from workspace import Workspace, population

from urnbox import plots

FOLDER, FILES, CREDIT = "box25", ["box_eisenberg2019.csv"], "Data: Eisenberg et al. (2019)"
MODELS = (
    "random,softmax:pooled,softmax:unpooled,softmax,net_cost,costed_bayes,impatience,urgency,"
    "threshold,leaky_threshold,fixed_sample,collapsing"
)


def distances(distribution: pd.DataFrame) -> pd.DataFrame:
    """Give the total-variation distance between the observed and predicted histograms of draws."""
    half_gaps = (distribution["observed"] - distribution["predicted"]).abs() / 2
    table = distribution.assign(total_variation=half_gaps).groupby(["condition", "model"], as_index=False)
    return table[["total_variation"]].sum().sort_values(["condition", "total_variation"])


def rebuild(space: Workspace) -> None:
    analysis = space.fitted("box25", space.data / FILES[0], MODELS)
    space.table("comparison", analysis.comparison.table)
    space.figure("comparison", plots.comparison(analysis))
    space.table("frequencies", analysis.comparison.frequencies)
    space.figure("frequencies", plots.model_frequencies(analysis))
    space.table("population", population(analysis))

    checks = analysis.checks
    converged = pd.concat(fit.labelled(pd.DataFrame({"converged": [fit.converged]})) for fit in analysis)
    means = checks.measures.query("measure == 'draws_to_decision'").drop(columns=["group", "measure"])
    means = means.set_index(["condition", "model"]).add_prefix("mean_draws_").reset_index()
    space.table("draws_check", distances(checks.distribution).merge(means).merge(converged))
    space.table("draws_distribution", checks.distribution.drop(columns=["group", "measure"]))
    space.figure("draws_check", plots.predictive_checks(analysis))
