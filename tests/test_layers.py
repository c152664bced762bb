"""Imports run one way, and the inference layer serves any model."""

import ast
import re
from graphlib import TopologicalSorter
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


def module_name(path):
    return ".".join(["urnbox", *path.relative_to(ROOT).with_suffix("").parts]).replace(
        "urnbox.urnbox", "urnbox"
    )


def import_graph():
    """Give each module's imports of our own modules, wherever in the file they stand.

    A lazy namespace counts as importing all that its stub lists.
    """
    paths = [path for folder in ("models", "inference", "urnbox") for path in (ROOT / folder).rglob("*.py")]
    files = {module_name(path).removesuffix(".__init__"): path for path in paths}
    graph = {}
    for module, path in files.items():
        names = [name for name in imported(path) if name.split(".")[0] == "urnbox"]
        if (stub := path.with_suffix(".pyi")).exists():
            lines = ast.parse(stub.read_text(encoding="utf-8")).body
            names += [".".join(filter(None, [module, line.module, line.names[0].name])) for line in lines]
        graph[module] = {name if name in files else name.rpartition(".")[0] for name in names}
        assert graph[module] <= files.keys()
        assert not re.search(r"import_module|__import__", path.read_text(encoding="utf-8")), path
    return graph


def test_no_imports_run_in_a_circle():
    graph = import_graph()
    assert "urnbox.report" in graph["urnbox.api"], "an import inside a function counts"
    assert "urnbox.api" in graph["urnbox"], "a lazy import counts"
    TopologicalSorter(graph).prepare()  # Its CycleError names the circle.


def test_no_folder_imports_a_later_one():
    order = ["arguments", "output", "reading", "results", "findings", "plots", "report", "cli"]
    graph = import_graph()
    place = {
        module: k for module in graph for k, name in enumerate(order) if module.split(".")[1:2] == [name]
    }
    assert set(place.values()) == set(range(len(order)))
    assert [(a, b) for a in place for b in graph[a] if place.get(b, 0) > place[a]] == []


def test_inference_names_no_task_or_rule():
    particular = re.compile(
        r"urnbox\.models\.(rules\b(?!\.(rule|geometry)\b)|tasks\.(urn|box|beads|stopping))|\b(urn|box|boxes|beads)\b",
        re.I,
    )
    files = list((ROOT / "inference").rglob("*.py"))
    assert files
    assert [p.name for p in files if particular.search(p.read_text(encoding="utf-8"))] == []
