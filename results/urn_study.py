"""The tables and figures of Boos et al. (2016), from their data."""

import numpy as np
import pandas as pd
from scipy.special import expit, logit
from workspace import Workspace, population

import urnbox
from urnbox import plots
from urnbox.models.tasks.urn import evidence

FOLDER, FILES, CREDIT = "urn", ["urn_boos2016.csv"], "Data: Boos et al. (2016)"
FORMULAS = [f"{parameter} ~ C(prior) * C(p_h2)" for parameter in ("gamma", "p0")]
UNCERTAIN_LIKELIHOOD = "C(p_h2)[T.0.3]"
MIN_ESS = 1000


def samples(trials: pd.DataFrame) -> pd.DataFrame:
    """Give the log-odds x and the posterior probability of H1 for every sample that could be drawn."""
    design = trials[["condition", "prior", "p_h1", "p_h2", "n_balls"]].drop_duplicates()
    table = design.assign(n_blue=[range(n + 1) for n in design["n_balls"]]).explode("n_blue")
    sample = table[["p_h1", "p_h2", "n_balls", "n_blue"]].to_numpy(float)
    x = logit(table["prior"].to_numpy(float)) + evidence(*sample.T)
    return table.assign(x=x, posterior=expit(x))


def deviances(comparison: pd.DataFrame, *criteria: str) -> pd.DataFrame:
    """Give scores on the paper's scale, with their standard errors."""
    rows = comparison[comparison["criterion"].isin(criteria)].dropna(subset="elpd")
    return rows[["condition", "criterion", "model", "deviance"]].assign(
        se=2 * rows["se"],
        difference=2 * rows["elpd_diff"].abs(),
        dse=2 * rows["dse"],
        warning=rows["warning"],
    )


def pooled_modes(analysis: urnbox.Analysis) -> pd.DataFrame:
    """Give the mass and mean of the pooled γ on each side of 1, where its posterior can have a mode."""
    parts = []
    for fit in (fit for fit in analysis if fit.name == "weighting:pooled"):
        gamma = pd.Series(fit.tree["posterior"]["gamma"].to_numpy().ravel())
        sides = gamma.groupby(np.where(gamma < 1, "below 1", "above 1"))
        table = pd.DataFrame({"mass": sides.size() / gamma.size, "mean": sides.mean()})
        parts.append(fit.labelled(table.reset_index(names="gamma")))
    return pd.concat(parts)


def side_by_side(two_step: pd.DataFrame, joint: pd.DataFrame) -> pd.DataFrame:
    """Give the effect of uncertain likelihood, at the certain prior, on each parameter's own scale."""
    names = {"contrast_median": "estimate", "contrast_lower": "lower", "contrast_upper": "upper"}
    constrained = joint[["parameter", "term", *names, "p_positive", "converged"]].rename(columns=names)
    both = pd.concat([two_step.assign(method="two-step"), constrained.assign(method="joint")])
    columns = [
        "parameter",
        "method",
        "estimate",
        "se",
        "lower",
        "upper",
        "p_value",
        "p_positive",
        "converged",
    ]
    return both.loc[both["term"] == UNCERTAIN_LIKELIHOOD, columns].sort_values("parameter", kind="stable")


def rebuild(space: Workspace) -> None:
    study = urnbox.read(space.data / FILES[0])
    analysis = space.fitted("urn", study, prior="paper", min_ess=MIN_ESS)
    space.table("samples", samples(study.table))
    space.table("waic", deviances(analysis.comparison.table, "waic"))
    space.table("cross_validation", deviances(analysis.comparison.table, "lopo", "lopo_by_choice"))
    space.table("population", population(analysis))
    space.table("pooled_modes", pooled_modes(analysis))
    for pooling in ("pooled", "unpooled", "hierarchical"):
        model = urnbox.build(study, f"weighting:{pooling}", condition=study.conditions[0], prior="paper")
        space.figure(f"graph_{pooling}", plots.graphical_model(model))
        if pooling != "unpooled":  # Its priors are the pooled model's.
            space.figure(f"priors_{pooling}", plots.priors(model))
    space.figure("choice_shares", plots.choice_shares(analysis))
    space.figure("weighting_curves", plots.weighting_curves(analysis))
    space.figure("population", plots.population(analysis))
    space.figure("comparison", plots.comparison(analysis))

    two_step = urnbox.two_step(analysis, *FORMULAS).table
    space.table("two_step", two_step)
    joint = space.fitted("urn_joint", study, "weighting", formula=FORMULAS)
    space.table("joint_effects", joint.effects)
    space.table("uncertain_likelihood", side_by_side(two_step, joint.effects))
    space.figure("joint_effects", plots.effects(joint))
