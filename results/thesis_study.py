"""The tables and figures of Skogvang (2021). Files named simulated_* stand in for its unpublished data."""

from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure
from workspace import Workspace, population

import urnbox
from urnbox import plots
from urnbox.plots.canvas import INK, SKY, dots, finish, label, panels

FOLDER, FILES, CREDIT = "thesis", [], "After Skogvang (2021)"
INDIVIDUALS = Path(__file__).parents[1] / "tests" / "data" / "box_thesis_individuals.csv"
HISTOGRAMS = Path(__file__).with_name(FOLDER) / "draws_to_decision_published.csv"
N_BOXES, REPLICATES, COLOUR_PRIORS = 12, 1000, ("1,1", "0.5,0.5")

STATES = pd.DataFrame(
    [(0.1, 0, 0), (0.1, 1, 0), (0.01, 6, 5), (0.1585, 1, 1)], columns=["alpha", "opened", "red"]
)
"""The states whose losses the thesis prints."""
WALKS = [
    *((2, alpha, None) for alpha in (0.01, 0.05, 0.0135)),
    *((trial, 0.0135, None) for trial in (3, 4)),
    *((trial, 0.0015, 0.7929) for trial in (5, 6)),
    (8, 0.01, 0.6),
    (8, 0.0001, 0.2),
]
"""The trial, α and published β of the ideal observers that it follows."""


def follow(trial: int, alpha: float, published_beta: float | None = None) -> urnbox.Observer:
    """Follow the ideal observer along a trial. Our β is the published one plus α."""
    row = urnbox.example("box_design").set_index("trial").loc[trial]
    if published_beta is None:
        return urnbox.observer(N_BOXES, alpha, sequence=row["sequence"])
    return urnbox.observer(
        N_BOXES, alpha, published_beta + alpha, sequence=row["sequence"], stop_after=int(row["stop_after"])
    )


def ideal_observer(space: Workspace) -> None:
    losses = [urnbox.observer(N_BOXES, a).losses.assign(alpha=a) for a in STATES["alpha"].unique()]
    space.table("losses", STATES.merge(pd.concat(losses)))
    ends = [(*walk, (end := follow(*walk)).beta, end.draws, end.outcome) for walk in WALKS]
    columns = ["trial", "alpha", "published_beta", "beta", "draws", "outcome"]
    space.table("stopping_points", pd.DataFrame(ends, columns=columns))
    space.figure("probability_tree", plots.probability_tree(urnbox.observer(N_BOXES, 0)))
    for name, ideal in {"unlimited": follow(2, 0.01), "limited": follow(8, 0.01, 0.6)}.items():
        space.figure(f"decision_tree_{name}", plots.decision_tree(ideal))
        space.figure(f"observer_path_{name}", plots.observer_path(ideal))


def individuals(space: Workspace) -> None:
    fitted = urnbox.colour_sensitivity(INDIVIDUALS, "softmax", COLOUR_PRIORS, bootstrap=REPLICATES)
    space.table("individuals", fitted.table)
    space.figure("individuals_bootstrap", plots.bootstrap_clouds(fitted, ["61", "13"]))


def histograms(trials: pd.DataFrame) -> pd.DataFrame:
    """Count the people at each number of draws. Like the thesis, count those whom the task stopped too."""
    keys = ["trial", "draws"]
    published = pd.read_csv(HISTOGRAMS).set_index(keys)["participants"]
    simulated = trials.astype({"trial": int}).groupby(keys).size()
    table = pd.DataFrame({"published": published, "simulated": simulated})
    return table.fillna(0).astype(int).sort_index().reset_index()


def draw_histograms(table: pd.DataFrame) -> Figure:
    figure, axes = panels(table["trial"].nunique(), 3, height=1.1)
    for ax, (trial, rows) in zip(axes, table.groupby("trial"), strict=True):
        ax.bar(rows["draws"], rows["published"], color=SKY, label="published")
        dots(ax, rows["draws"], rows["simulated"], color=INK, label="our simulated study")
        ax.set(xlim=(-0.7, N_BOXES + 0.7), xticks=range(0, N_BOXES + 1, 3))
        label(ax, f"trial {trial}", x="draws to decision", y="participants")
    return finish(figure)


def simulated_study(space: Workspace) -> None:
    study = urnbox.read(urnbox.example("box"))
    counts = histograms(study.table)
    space.table("simulated_draws_to_decision", counts)
    space.figure("simulated_draws_to_decision", draw_histograms(counts))

    priors = urnbox.colour_sensitivity(study, "softmax", COLOUR_PRIORS)
    columns = [
        "colour_prior",
        "condition",
        "participant",
        "parameter",
        "estimate",
        "status",
        "lower",
        "upper",
    ]
    space.table("simulated_colour_priors", priors.table[columns])
    space.figure("simulated_colour_priors", plots.colour_priors(priors))

    hierarchical = space.fitted("thesis", study, "softmax:hierarchical")
    space.table("simulated_population", population(hierarchical))
    space.figure("simulated_population", plots.population(hierarchical))

    fitted = urnbox.mle(study, "softmax", bootstrap=REPLICATES, progress=True)
    space.table("simulated_estimates", fitted.table.drop(columns=["model", "aic", "bic"]))
    space.figure("simulated_estimates", plots.estimate_pairs(fitted))
    for interval in ("bootstrap", "profile"):
        space.figure(f"simulated_intervals_{interval}", plots.estimates(fitted, interval))
    space.figure("simulated_bootstrap_clouds", plots.bootstrap_clouds(fitted))
    space.figure("simulated_against_posterior", plots.mle_against_posterior(fitted, hierarchical))


def rebuild(space: Workspace) -> None:
    ideal_observer(space)
    individuals(space)
    simulated_study(space)
