"""Imports run one way, and the inference layer serves any model."""

import ast
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent


def imported(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{path} has a relative import"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


@pytest.mark.parametrize(
    ("layer", "allowed"),
    [("models", ("urnbox.models.",)), ("inference", ("urnbox.models.", "urnbox.inference."))],
)
def test_imports_run_one_way(layer, allowed):
    ours = [(p.name, n) for p in (ROOT / layer).rglob("*.py") for n in imported(p) if n.startswith("urnbox")]
    assert ours
    assert [pair for pair in ours if not f"{pair[1]}.".startswith(allowed)] == []


def test_inference_names_no_task_or_rule():
    particular = re.compile(
        r"urnbox\.models\.(rules|tasks\.(urn|box|beads|stopping))|\b(urn|box|boxes|beads)\b", re.I
    )
    files = list((ROOT / "inference").rglob("*.py"))
    assert files
    assert [p.name for p in files if particular.search(p.read_text(encoding="utf-8"))] == []
