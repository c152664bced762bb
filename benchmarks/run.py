"""Measure everything that docs/speed.md reports. Run it on an otherwise idle machine."""

import argparse
import tempfile
from pathlib import Path

import bootstrap
import commands
import pandas as pd
import same_models
import samplers
import scaling

from urnbox.results.display import readable

PARTS = ("samplers", "cold", "commands", "models", "growth", "lopo", "bootstrap", "real")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--data", type=Path, help="the folder of the real data files")
    parser.add_argument(
        "--cap", type=float, default=60, help="seconds after which a baseline's run is stopped"
    )
    parser.add_argument("--sizes", nargs="+", type=int, default=(16, 240), help="for commands and models")
    parser.add_argument(
        "--cases", nargs="+", choices=samplers.CASES, default=samplers.CASES, help="for samplers"
    )
    parser.add_argument("--keep", type=Path, help="a folder in which to keep the studies and results")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.keep or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        parts = {
            "samplers": samplers.measure(folder, options.cap, options.cases),
            "cold": samplers.cold(folder),
            "bootstrap": bootstrap.measure(),
            "commands": commands.commands(folder, options.sizes),
            "models": commands.models(folder, options.sizes),
            "growth": scaling.growth(folder),
            "lopo": scaling.lopo(folder),
            "real": commands.real_files(folder, options.data) if options.data else iter(()),
        }
        for name in options.only:
            print(f"\n{name}", flush=True)
            if name == "samplers":
                same_models.check(folder)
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
