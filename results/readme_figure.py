"""Draw docs/images/overview.png from the simulated examples: python results/readme_figure.py."""

import io
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.image import imread, imsave

import urnbox
from urnbox import plots

TARGET = Path(__file__).parents[1] / "docs" / "images" / "overview.png"


def simulated(name: str, condition: str) -> urnbox.Study:
    trials = urnbox.example(name)
    return urnbox.read(trials[trials["condition"] == condition])


def pixels(figure: Figure, title: str, left: float) -> np.ndarray:
    figure.set_size_inches(5.4, 3.3)
    figure.axes[0].set(title="", position=(left, 0.16, 0.96 - left, 0.64))
    figure.suptitle(title, fontsize=10, weight="bold")
    figure.legends[0].set_bbox_to_anchor((0.5, 0.92))
    picture = io.BytesIO()
    figure.savefig(picture, format="png", dpi=150)
    picture.seek(0)
    return imread(picture)


def main() -> None:
    box = urnbox.fit(simulated("box", "limited"), "urgency")
    urn = urnbox.analyze(simulated("urn", "PuLu"))
    ideal = urnbox.observer(12, 0.0135, sequence=urnbox.example("box_design")["sequence"][1])
    tree, ranking = plots.decision_tree(ideal), plots.comparison(urn)
    for line in tree.axes[0].lines:
        line.set_markersize(6)
    figures = {
        "Box task: what the ideal observer does": tree,
        "Box task: behaviour against a fitted model's replays": plots.predictive_checks(box),
        "Urn task: each person's probability weighting": plots.weighting_curves(
            urn, "weighting:hierarchical"
        ),
        "Urn task: which model predicts a new person?": ranking,
    }
    tiles = [pixels(figure, title, 0.28 if figure is ranking else 0.13) for title, figure in figures.items()]
    TARGET.parent.mkdir(exist_ok=True)
    imsave(TARGET, np.vstack([np.hstack(tiles[:2]), np.hstack(tiles[2:])]))


if __name__ == "__main__":
    main()
