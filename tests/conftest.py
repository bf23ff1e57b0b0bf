import functools
import sys

import pytest
import torch

import flowcore
from flowcore.models import memory
from tests import tiny_models


@pytest.fixture(scope="session", autouse=True)
def on_the_cpu():
    """Tests run models beside flowcore, with tensors of their own. A test of the GPU asks for it."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(memory, "best_device", lambda: torch.device("cpu"))
        yield


@pytest.fixture(scope="session")
def real():
    """Load a real model by id, once."""
    return functools.cache(flowcore.load_model)


@pytest.fixture(scope="session")
def tiny_folder(tmp_path_factory):
    """Save a tiny random model of a named architecture, once."""
    return functools.cache(lambda name: tiny_models.save(name, tmp_path_factory.mktemp(name)))


@pytest.fixture(scope="session")
def tiny(tiny_folder):
    return functools.cache(lambda name: flowcore.load_model(tiny_folder(name)))


@pytest.fixture(autouse=True)
def own_main_module(monkeypatch):
    """Streamlit's test runner replaces it with a page's script, which a later Dask worker would then run."""
    monkeypatch.setitem(sys.modules, "__main__", sys.modules["__main__"])
