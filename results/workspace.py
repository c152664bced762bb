"""Where a study finds its data, keeps its fits, and writes its tables and figures."""

import io
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib.figure import Figure
from PIL import Image

import urnbox


@dataclass(frozen=True)
class Workspace:
    """The folders of one study. ``credit`` names the source of its data in each figure."""

    data: Path
    fits: Path
    out: Path
    credit: str
    max_iterations: int | None

    def fitted(self, name: str, trials: Any, models: str | None = None, **options: Any) -> urnbox.Analysis:
        """Load the fits that are kept under this name, after making them if there are none."""
        folder = self.fits / name
        if not (folder / "fits").is_dir():
            options |= {"max_iterations": self.max_iterations, "progress": True}
            urnbox.analyze(trials, models, out=folder, **options)
        analysis = urnbox.load(folder)
        if not analysis.converged:
            print(f"{folder}: {analysis.headline}", file=sys.stderr)
        return analysis

    def table(self, name: str, table: pd.DataFrame) -> None:
        self.out.mkdir(parents=True, exist_ok=True)
        table.to_csv(self.out / f"{name}.csv", index=False, float_format="%.6g", lineterminator="\n")

    def figure(self, name: str, figure: Figure) -> None:
        """Write a PNG file with a palette, to keep it small."""
        self.out.mkdir(parents=True, exist_ok=True)
        figure.text(0.002, 0.002, self.credit, va="bottom", color="grey", fontsize=6)
        picture = io.BytesIO()
        figure.savefig(picture, format="png", dpi=110)
        image = Image.open(picture).convert("RGB").quantize(256, Image.Quantize.MAXCOVERAGE)
        image.save(self.out / f"{name}.png", optimize=True)


def population(analysis: urnbox.Analysis) -> pd.DataFrame:
    """Give the rows of the summary that describe no single person."""
    return analysis.summary.query("participant == ''").drop(columns="participant")
