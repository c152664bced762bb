"""CPU time to read a folder with one file a person, and to score a new person against a fit."""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

import urnbox


def write_exports(folder: Path, files: int, rows: int, by_draw: bool) -> None:
    """Made-up beads exports, with columns in any order, and a row for each trial or each of five draws."""
    rng, row = np.random.default_rng(0), np.arange(rows)
    sequences = ["".join(colours) for colours in rng.choice(["R", "B"], (64, 20))]
    for person in range(files):
        choice = rng.choice(["red", "blue"], rows)
        if by_draw:
            task = {"trial": row // 5, "colour_drawn": rng.choice(["red", "blue"], rows)}
            choice = np.where(row % 5 == 4, choice, "more")
        else:
            task = {"trial": row, "sequence": rng.choice(sequences, rows), "draws": rng.integers(1, 21, rows)}
        others = {"screen": "beads", "ratio": 0.85, "max_draws": 20, "rt": rng.integers(200, 3000, rows)}
        table = pd.DataFrame(task | others | {"choice": choice})
        table[rng.permutation(table.columns)].to_csv(folder / f"p{person}.csv", index=False)


def time_reading(files: int, rows: int, by_draw: bool) -> None:
    with tempfile.TemporaryDirectory() as folder:
        write_exports(Path(folder), files, rows, by_draw)
        read, start = urnbox.read, time.process_time()
        study = read(folder, where="screen == beads", code="draw=more" if by_draw else None)
        seconds = time.process_time() - start
    unit = "draws" if by_draw else "trials"
    print(f"{files:,} files of {rows} {unit}: {len(study.table):,} trials, {seconds:.1f} s")


def time_scoring(people: int) -> None:
    trials = urnbox.example("box").query("condition == 'limited'")
    new = trials["participant"].unique()[: people + 1]
    reference = urnbox.fit(trials[~trials["participant"].isin(new)], "softmax", progress=False)
    seconds, ess = [], []
    for name in new:
        start = time.process_time()
        ess.append(urnbox.percentiles(trials[trials["participant"] == name], reference).table["ess"].min())
        seconds.append(time.process_time() - start)
    warm = seconds[1:]
    print(
        f"A new person under softmax, warm: median {np.median(warm):.2f} s, most {max(warm):.2f} s, "
        f"least ESS {min(ess):.0f}"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, default=1000)
    parser.add_argument("--rows", type=int, default=500)
    parser.add_argument("--people", type=int, default=8)
    arguments = parser.parse_args()
    for by_draw in (False, True):
        time_reading(arguments.files, arguments.rows, by_draw)
    time_scoring(arguments.people)
