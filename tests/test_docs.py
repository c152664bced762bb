"""The manual's Python examples run as printed."""

import doctest
import re
from pathlib import Path

import pytest

import urnbox

ROOT = Path(__file__).parents[1]


def blocks(page):
    """Give each Python block, padded so that a traceback shows the page's own line numbers."""
    text = page.read_text(encoding="utf-8")
    found = re.finditer(r"^```python\n(.*?)^```", text, re.DOTALL | re.MULTILINE)
    return ["\n" * text.count("\n", 0, match.start(1)) + match[1] for match in found]


PAGES = [page for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))) if blocks(page)]
QUICK_PAGES = ("reference.md",)
PAGES_IN_CI = ("README.md", "data.md", "figures.md", "findings.md", "formulas.md", "paper.md", "pymc.md")


def marks(page):
    if page.name in PAGES_IN_CI:
        return [pytest.mark.slow, pytest.mark.ci]
    return [] if page.name in QUICK_PAGES else [pytest.mark.slow]


@pytest.mark.filterwarnings("ignore:.*(BLAS|object mode|[Cc]annot cache)")
@pytest.mark.parametrize(
    "page",
    [pytest.param(page, marks=marks(page)) for page in PAGES],
    ids=lambda page: page.name,
)
def test_a_pages_examples_run_in_order(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "__main__"}
    for block in blocks(page):
        exec(compile(block, page, "exec"), namespace)
    assert "NOT CONVERGED" not in capsys.readouterr().out


@pytest.mark.slow
@pytest.mark.parametrize(
    "name", [name for name in urnbox.__all__ if ">>>" in (getattr(urnbox, name).__doc__ or "")]
)
def test_a_docstrings_example_runs(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    namespace = {"urnbox": urnbox}
    for example in doctest.DocTestParser().get_examples(getattr(urnbox, name).__doc__):
        exec(example.source, namespace)
