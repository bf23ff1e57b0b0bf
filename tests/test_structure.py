"""The rules of the layout that import-linter cannot state. Its own are in pyproject.toml."""

import ast
import graphlib
import inspect
import re
from collections import Counter

import grimp
import pytest

import flowcore
from flowcore import batch, circuits
from flowcore.circuits import figures
from flowcore.core.paths import PACKAGE
from flowcore.inputs import archives, datasets, images, series

# Other floors call these, but the manual does not offer them.
INTERNAL = {
    "of",
    "method",
    "displayed",
    "unit_scores",
    "remember_trust",
    "remember_scores",
    "flows",
    "answers",
}
INTERNAL |= {"memoised", "require_model", "tokens", "effect", "answered", "fall", "passages", "try_documents"}


def calls_of(kind):
    found = inspect.getmembers(kind, inspect.isroutine)
    return [call for name, call in found if not name.startswith("_") and name not in INTERNAL]


PUBLIC_CALLS = [
    *filter(
        inspect.isfunction,
        (getattr(package, name) for package in (flowcore, batch) for name in package.__all__),
    ),
    *(flowcore.Network, flowcore.Network.from_attention, flowcore.Settings, flowcore.Method, batch.Job),
    *calls_of(flowcore.Explanation),
    *calls_of(flowcore.Citation),
    *(images.read_image, series.read_series, archives.read_arrays, datasets.read_dataset),
    *(circuits.Tracer, *calls_of(circuits.Tracer), circuits.Circuit.strongest, circuits.Circuit.to_graphml),
    *(circuits.MergedCircuit.frequent, circuits.MergedCircuit.effective, circuits.TASKS["ioi"].prompts),
    *(call for name, call in vars(figures).items() if name.endswith("_figure")),
]


@pytest.mark.parametrize("call", PUBLIC_CALLS, ids=lambda call: call.__qualname__)
def test_a_public_call_describes_each_argument_and_has_an_example(call):
    description, example, _ = call.__doc__.partition(">>>")
    described = set(re.findall(r"`(\w+)", description)) | set(
        re.findall(r"(\w+)(?=(?:, \w+)*: )", description)
    )
    assert example and set(inspect.signature(call).parameters) - {"self"} <= described


def test_no_module_imports_itself_by_any_chain():
    """Imports inside functions, and those for type checking, count too."""
    graph = grimp.build_graph("flowcore", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    assert "flowcore.models.reruns" in imports["flowcore.methods.run"]
    assert len(list(graphlib.TopologicalSorter(imports).static_order())) == len(imports)


def test_at_most_seven_modules_lie_loose():
    assert len(list(PACKAGE.glob("*.py"))) <= 7


def test_no_two_classes_share_a_name():
    trees = [ast.parse(file.read_text("utf-8")) for file in PACKAGE.rglob("*.py")]
    names = Counter(node.name for tree in trees for node in tree.body if isinstance(node, ast.ClassDef))
    assert [name for name, count in names.items() if count > 1] == []
