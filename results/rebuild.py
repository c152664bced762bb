"""Rebuild the tables and figures of the published studies. results/README.md describes them.

python results/rebuild.py DATA_FOLDER [--only urn thesis box25 retest reports] [--fits FOLDER]
"""

import argparse
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import box25_study
import reports_study
import retest_study
import thesis_study
import urn_study
from workspace import Workspace

from urnbox import UrnboxError

STUDIES = {
    "urn": urn_study,
    "thesis": thesis_study,
    "box25": box25_study,
    "retest": retest_study,
    "reports": reports_study,
}


def main() -> None:
    parser = argparse.ArgumentParser(description="Rebuild the tables and figures of the published studies.")
    parser.add_argument("data", type=Path, help="the folder of the real data files")
    parser.add_argument("--only", nargs="+", choices=STUDIES, default=list(STUDIES), help="by default, all")
    parser.add_argument("--fits", type=Path, help="a folder outside the repository that keeps fits for reuse")
    parser.add_argument("--out", type=Path, default=Path(__file__).parent, help="by default, results/")
    parser.add_argument("--max-iterations", type=int, help="each new fit's budget, for a quick trial")
    given = parser.parse_args()
    needed = {given.data / file for name in given.only for file in STUDIES[name].FILES}
    if missing := sorted(str(path) for path in needed if not path.is_file()):
        parser.error(f"cannot find {', '.join(missing)}. results/README.md says where the data can be had.")
    with TemporaryDirectory() as scratch:
        fits = given.fits or Path(scratch)
        for name in given.only:
            study = STUDIES[name]
            out = given.out / study.FOLDER
            study.rebuild(Workspace(given.data, fits, out, study.CREDIT, given.max_iterations))
            print(f"{name}: written to {out}")


if __name__ == "__main__":
    try:
        main()
    except UrnboxError as error:
        sys.exit(f"Error: {error}")
