"""Rebuild the published studies' tables and figures, the README's picture, the notebooks and trust/.

python results/rebuild.py DATA_FOLDER [--only PART ...] [--fits FOLDER]
"""

import argparse
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import box25_study
import nbformat
import news_study
import readme_figure
import reports_study
import retest_study
import thesis_study
import urn_study
from nbclient import NotebookClient
from workspace import Workspace

from urnbox import UrnboxError

STUDIES = {
    "urn": urn_study,
    "thesis": thesis_study,
    "box25": box25_study,
    "retest": retest_study,
    "reports": reports_study,
    "news": news_study,
}


def run_notebooks() -> None:
    for path in sorted(Path(__file__).parents[1].glob("notebooks/*.ipynb")):
        notebook = nbformat.read(path, as_version=4)
        with TemporaryDirectory() as scratch:
            NotebookClient(notebook, record_timing=False).execute(cwd=scratch)
        notebook.metadata.pop("widgets", None)
        nbformat.write(notebook, path)
        print(f"{path.name}: run", flush=True)


def run_simulations() -> None:
    for script in ("trust", "reports_trust", "false_findings", "cost_or_noise", "circular_designs"):
        subprocess.run([sys.executable, Path(__file__).with_name(f"{script}.py")], check=True)


DOCS = {"readme": readme_figure.main, "notebooks": run_notebooks, "trust": run_simulations}


def main() -> None:
    parser = argparse.ArgumentParser(description="Rebuild the tables and figures of the published studies.")
    parser.add_argument("data", type=Path, help="the folder of the real data files")
    parts = [*STUDIES, *DOCS]
    parser.add_argument("--only", nargs="+", choices=parts, default=parts, help="by default, all")
    parser.add_argument("--fits", type=Path, help="a folder outside the repository that keeps fits for reuse")
    parser.add_argument("--out", type=Path, default=Path(__file__).parent, help="by default, results/")
    parser.add_argument("--max-iterations", type=int, help="each new fit's budget, for a quick trial")
    given = parser.parse_args()
    studies = [name for name in given.only if name in STUDIES]
    needed = {given.data / file for name in studies for file in STUDIES[name].FILES}
    if missing := sorted(str(path) for path in needed if not path.is_file()):
        parser.error(f"cannot find {', '.join(missing)}. results/README.md says where the data can be had.")
    with TemporaryDirectory() as scratch:
        fits = given.fits or Path(scratch)
        for name in studies:
            study = STUDIES[name]
            out = given.out / study.FOLDER
            study.rebuild(Workspace(given.data, fits, out, study.CREDIT, given.max_iterations))
            print(f"{name}: written to {out}")
    for name in given.only:
        if name in DOCS:
            DOCS[name]()


if __name__ == "__main__":
    try:
        main()
    except UrnboxError as error:
        sys.exit(f"Error: {error}")
