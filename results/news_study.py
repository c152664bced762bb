"""Good and bad news about oneself (Möbius et al. 2022): their regression, beside the default fit."""

import numpy as np
import pandas as pd
from scipy.special import logit
from workspace import Workspace, population

from urnbox import plots

FOLDER = "reports"
CREDIT = "Data: Möbius, Niederle, Niehaus and Rosenblat (2022)"
FILES = ["ratings_mobius2022.csv"]
PUBLISHED = {"prior_weight": 0.924, "good_news": 0.370, "bad_news": 0.302}


def regression(reports: pd.DataFrame) -> pd.DataFrame:
    """Regress each report's logit on the last one's and on the signal's, with errors clustered by person.

    The authors' sample is their restricted one, without anyone who ever reports 0 or 1.
    """
    is_inside = reports["report"].between(0, 1, "neither").groupby(reports["participant"]).transform("all")
    own = reports[is_inside & (reports["restricted"] == 1)]
    own = own.assign(before=own.groupby("participant")["report"].shift()).query("draws > 0")
    is_good = np.array([beads[k - 1] == "R" for beads, k in zip(own["sequence"], own["draws"], strict=True)])
    strength, y = logit(own["ratio"]), logit(own["report"]).to_numpy()
    x = np.column_stack([logit(own["before"]), is_good * strength, ~is_good * -strength])
    slopes = np.linalg.lstsq(x, y)[0]
    scores = pd.DataFrame(x * (y - x @ slopes)[:, None]).groupby(own["participant"].to_numpy()).sum()
    weights = pd.DataFrame(np.vstack([np.eye(3), [0, 1, -1]]), [*PUBLISHED, "asymmetry"])
    pulls = weights @ np.linalg.solve(x.T @ x, scores.to_numpy().T)
    table = pd.DataFrame(
        {
            "published": (weights @ list(PUBLISHED.values())).round(3),
            "least_squares": weights @ slopes,
            "standard_error": np.sqrt((pulls**2).sum(axis=1)),
        }
    )
    return table.assign(participants=len(scores), updates=len(y)).rename_axis("weight").reset_index()


def rebuild(space: Workspace) -> None:
    reports = pd.read_csv(space.data / FILES[0])
    published = regression(reports)
    space.table("news_regression", published)
    analysis = space.fitted("news", reports, "asymmetric", own_prior=True)
    draws = analysis.fit.tree["posterior"]
    weight, asymmetry = draws["mu_evidence_weight"], draws["mu_asymmetry"]
    means = [draws["mu_prior_weight"], weight + asymmetry / 2, weight - asymmetry / 2, asymmetry]
    fitted = pd.DataFrame(
        [np.quantile(own, [0.5, 0.05, 0.95]) for own in means], columns=["urnbox", "lower", "upper"]
    )
    beside = published[["weight", "published", "least_squares"]].join(fitted)
    space.table("news_weights", beside.assign(converged=analysis.converged))
    space.table("news_population", population(analysis))
    space.table("news_checks", analysis.checks.measures)
    space.figure("news_histogram", plots.report_histogram(analysis))
