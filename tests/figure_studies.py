"""Small analyses that the tests of figures and reports share. Each is fitted once."""

from functools import cache

from small_studies import group_study, stopping_study, urn_study

import urnbox
from urnbox.frequentist.fits import mle

MARKUP, DOLLARS = "<b>x</b>", r"$\bad_$"


@cache
def urn_analysis():
    """Converged, with markup for an id and a condition, and one trial that must be left out."""
    trials = (
        urn_study((0.1, 0.2, 0.3, 0.4), 60).replace({"p0": MARKUP, "p1": DOLLARS}).assign(condition=MARKUP)
    )
    trials.loc[0, ["p_h1", "n_blue"]] = 1.0, 0
    models = "bayes,weighting:pooled,weighting:unpooled,weighting:hierarchical"
    return urnbox.analyze(trials, models, min_ess=50, seed=7, prior="mu_gamma=Normal(0.8, 2)")


@cache
def unconverged_analysis():
    """With a formula, and far too few iterations."""
    trials = group_study(8, 20).replace({"patients": MARKUP, "controls": DOLLARS})
    return urnbox.analyze(
        trials, "weighting,bayes", formula="gamma ~ group + C(session)", by="group", max_iterations=60
    )


@cache
def box_analysis():
    return urnbox.fit(stopping_study(people=4), "softmax:unpooled", max_iterations=60)


@cache
def box_estimates():
    """The last person never errs, so her eta is infinite and her alpha is a range."""
    trials = stopping_study(people=4)
    last = trials["participant"] == "p3"
    trials.loc[last, ["stop_after", "sequence", "draws", "choice"]] = 4, "RRRBB", 1, "R"
    return mle(trials, "softmax", bootstrap=20)
