"""A pytest plugin that runs docstrings' examples in an empty folder, with the names that they share."""

import doctest
import functools
import re
from pathlib import Path

import numpy as np
import pytest

import flowcore


@functools.cache
def names_defined_by(kind):
    """By the example in a class's own docstring."""
    from flowcore.circuits import TASKS, Tracer

    names = {"flowcore": flowcore, "Tracer": Tracer, "TASKS": TASKS}
    documented = {"Explanation": flowcore.Explanation, "Citation": flowcore.Citation, "Tracer": Tracer}[kind]
    for example in doctest.DocTestParser().get_examples(documented.__doc__):
        exec(example.source, names)
    return names


@pytest.fixture(autouse=True)
def shared_names(request):
    if not isinstance(request.node, pytest.DoctestItem):
        return
    from flowcore.circuits import TASKS
    from flowcore.inputs.datasets import read_dataset

    request.getfixturevalue("monkeypatch").chdir(request.getfixturevalue("tmp_path"))
    names = request.node.dtest.globs
    names.update(flowcore=flowcore, np=np, Path=Path, TASKS=TASKS, read_dataset=read_dataset)
    used = set(re.findall(r"\w+", "".join(example.source for example in request.node.dtest.examples)))
    for kind, shared in (
        ("Explanation", {"result", "model"}),
        ("Citation", {"citation"}),
        ("Tracer", {"tracer", "circuit", "merged", "ioi"}),
    ):
        names.update({name: names_defined_by(kind)[name] for name in used & shared})
