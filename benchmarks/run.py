"""Measure everything that docs/speed.md reports. Run it on an otherwise idle machine."""

import argparse
import tempfile
from pathlib import Path

import ablation
import bootstrap
import commands
import designs
import pandas as pd
import release
import same_models
import samplers
import scaling

from urnbox.results.display import readable

PARTS = (
    "samplers",
    "cold",
    "commands",
    "models",
    "designs",
    "growth",
    "lopo",
    "bootstrap",
    "ablation",
    "release",
)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--data", type=Path, help="the folder of the real data files")
    parser.add_argument("--cap", type=float, default=300, help="seconds after which a baseline is stopped")
    parser.add_argument("--sizes", nargs="+", type=int, default=(16, 240), help="for commands and models")
    parser.add_argument(
        "--cases", nargs="+", choices=samplers.CASES, default=samplers.CASES, help="for samplers"
    )
    parser.add_argument("--people", nargs="+", type=int, default=(30, 300), help="for samplers")
    parser.add_argument("--earlier", type=Path, help="a Python that has the earlier release")
    parser.add_argument("--work", nargs="+", choices=release.CASES, default=release.CASES, help="for release")
    parser.add_argument("--enough", type=float, default=12, help="the ratio at which to stop that release")
    parser.add_argument("--keep", type=Path, help="a folder in which to keep the studies and results")
    options = parser.parse_args()
    if not options.data and {"ablation", "release"} & set(options.only):
        parser.error("ablation and release need --data")
    if not options.earlier and "release" in options.only:
        parser.error("release needs --earlier")
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.keep or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        parts = {
            "samplers": samplers.measure(folder, options.cap, options.cases, options.people),
            "cold": samplers.cold(folder),
            "bootstrap": bootstrap.measure(),
            "commands": commands.commands(folder, options.sizes),
            "models": commands.models(folder, options.sizes),
            "designs": designs.measure(),
            "growth": scaling.growth(folder),
            "lopo": scaling.lopo(folder),
            "ablation": ablation.measure(folder, options.data),
            "release": release.measure(folder, options.data, options.earlier, options.work, options.enough),
        }
        for name in options.only:
            print(f"\n{name}", flush=True)
            if name == "samplers":
                same_models.check(folder, options.cases)
            for k, row in enumerate(parts[name]):
                print(
                    readable(pd.DataFrame([row]).map(lambda v: "-" if pd.isna(v) else v)).to_csv(
                        sep="\t", index=False, header=not k
                    ),
                    end="",
                    flush=True,
                )


if __name__ == "__main__":
    main()
