"""The notebooks run, and are committed with clean outputs."""

import sys
from pathlib import Path

import nbformat
import pytest
from jupyter_client import AsyncKernelManager
from nbclient import NotebookClient

NOTEBOOKS = sorted((Path(__file__).parents[1] / "notebooks").glob("*.ipynb"))
each_notebook = pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)


def code_cells(notebook):
    return [cell for cell in notebook.cells if cell.cell_type == "code"]


def outputs(notebook):
    return [output for cell in code_cells(notebook) for output in cell.outputs]


def text_of(notebook):
    return "\n".join(
        out.get("text") or out.get("data", {}).get("text/plain", "") for out in outputs(notebook)
    )


def test_there_are_notebooks():
    assert NOTEBOOKS


@each_notebook
def test_it_is_committed_with_clean_outputs(path):
    notebook = nbformat.read(path, as_version=4)
    nbformat.validate(notebook)
    counts = [cell.execution_count for cell in code_cells(notebook)]
    assert counts == list(range(1, len(counts) + 1))
    assert any("image/png" in out.get("data", {}) for out in outputs(notebook))
    assert [
        out for out in outputs(notebook) if out.output_type == "error" or out.get("name") == "stderr"
    ] == []
    assert "NOT CONVERGE" not in text_of(notebook)
    assert "widgets" not in notebook.metadata


@pytest.mark.slow
@each_notebook
def test_it_runs(path, tmp_path, monkeypatch):
    monkeypatch.delenv("MPLBACKEND", raising=False)
    notebook = nbformat.read(path, as_version=4)
    manager = AsyncKernelManager(kernel_name="python3")
    # The user's own "python3" kernel may belong to another environment.
    manager.kernel_spec.argv = [sys.executable, "-m", "ipykernel_launcher", "-f", "{connection_file}"]
    NotebookClient(notebook, km=manager, timeout=900).execute(cwd=tmp_path, cleanup_kc=True)
    assert "NOT CONVERGE" not in text_of(notebook)
