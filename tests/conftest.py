import gc
import json
import os
from pathlib import Path

import pytest

gc.set_threshold(100_000)  # The compilers make millions of objects, which are slow to search for cycles.
os.environ.setdefault("MPLBACKEND", "Agg")
if "PYTEST_XDIST_WORKER" in os.environ:
    os.environ.setdefault("URNBOX_CORES", "1")  # Else each worker would start a second compiler.


@pytest.fixture(scope="session")
def reference_dir():
    """The folder of real data and reference values, which are not ours to distribute."""
    folder = Path(os.environ.get("URNBOX_REFERENCE_DIR") or Path(__file__).parents[2] / "shared")
    if not ((folder / "data").is_dir() and (folder / "reference").is_dir()):
        pytest.skip(f"{folder} holds no data/ and reference/; set URNBOX_REFERENCE_DIR to a folder that does")
    return folder


@pytest.fixture(scope="session")
def reference(reference_dir):
    """Read reference values by the name of their file."""
    return lambda name: json.loads((reference_dir / "reference" / f"{name}.json").read_text(encoding="utf-8"))
