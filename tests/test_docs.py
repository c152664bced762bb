"""The manual's Python examples run as printed."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


def blocks(page):
    """Give each Python block, padded so that a traceback shows the page's own line numbers."""
    text = page.read_text(encoding="utf-8")
    found = re.finditer(r"^```python\n(.*?)^```", text, re.DOTALL | re.MULTILINE)
    return ["\n" * text.count("\n", 0, match.start(1)) + match[1] for match in found]


PAGES = [page for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))) if blocks(page)]
COMPILING = ("pymc.md",)


@pytest.mark.filterwarnings("ignore:.*(BLAS|object mode|[Cc]annot cache)")
@pytest.mark.parametrize(
    "page",
    [
        pytest.param(p, marks=[pytest.mark.slow, pytest.mark.pymc] if p.name in COMPILING else [])
        for p in PAGES
    ],
    ids=lambda page: page.name,
)
def test_a_pages_examples_run_in_order(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "__main__"}
    for block in blocks(page):
        exec(compile(block, page, "exec"), namespace)
    assert "NOT CONVERGED" not in capsys.readouterr().out


def test_an_own_model_takes_under_25_lines():
    assert len(blocks(ROOT / "docs" / "own-model.md")[0].strip().splitlines()) < 25
