"""A GPU must give what the CPU gives. Without one, these are skipped."""

import numpy as np
import pytest
import torch

import flowcore
from flowcore.batch import Job
from flowcore.batch.explaining import LoadedRow, explain_rows
from flowcore.inputs.datasets import Row
from flowcore.methods.registry import METHODS
from flowcore.models import memory
from tests.citing.files import TEXT
from tests.tiny_models import ANSWERING, MODELS, build

GPU = memory.best_device()
pytestmark = pytest.mark.skipif(GPU.type == "cpu", reason="needs a GPU")


@pytest.fixture(autouse=True)
def on_the_gpu(monkeypatch):
    monkeypatch.setattr(memory, "best_device", lambda: GPU)


@pytest.fixture
def both(tiny_folder, monkeypatch):
    def load(name):
        with monkeypatch.context() as patch:
            patch.setattr(memory, "best_device", lambda: torch.device("cpu"))
            on_cpu = flowcore.load_model(tiny_folder(name))
        on_gpu = flowcore.load_model(tiny_folder(name))
        assert (on_gpu.module.device.type, on_cpu.module.device.type) == (GPU.type, "cpu")
        return on_gpu, on_cpu

    return load


def assert_close(found, expected, what=""):
    np.testing.assert_allclose(
        found, expected, atol=1e-4 + 2e-3 * abs(np.asarray(expected)).max(), err_msg=what
    )


@pytest.mark.parametrize("name", MODELS)
def test_every_method_gives_the_same_scores(name, both):
    found, expected = (flowcore.explain(model, **MODELS[name][-1]) for model in both(name))
    assert found.tokens == expected.tokens and found.methods == expected.methods
    for method in METHODS if expected.answer else expected.methods:
        assert_close(found.scores(method), expected.scores(method), method)


@pytest.mark.parametrize("name", ANSWERING)
def test_routes_cuts_and_the_trust_check_are_the_same(name, both):
    found, expected = (flowcore.explain(model, **MODELS[name][-1], effort=0) for model in both(name))
    edges = expected.handovers.edges
    assert_close(found.handovers.edges, edges)
    largest = [np.unravel_index(abs(edges).argmax(), edges.shape)]
    assert_close(found.cut(largest).answer.output, expected.cut(largest).answer.output)
    assert_close(*(result.trust().checks["random"].deletion for result in (found, expected)))


@pytest.mark.parametrize("name", ANSWERING)
@pytest.mark.parametrize("dtype", ["bfloat16", "float16"])
def test_half_precision_is_explained(name, dtype, tiny_folder):
    result = flowcore.explain(flowcore.load_model(tiny_folder(name), dtype=dtype), **MODELS[name][-1])
    assert all(np.isfinite(result.scores(method)).all() for method in result.methods)
    assert result.scores("evidence").any() and np.isfinite(result.handovers.edges).all()


@pytest.mark.parametrize("name", ["bert-classifier", "llama", "t5", "vit", "clip", "llava", "chronos"])
def test_a_model_in_memory_is_explained_where_it_is(name, both):
    model, loaded, example = build(name).to(GPU), both(name)[1], MODELS[name][-1] | {"effort": 0}
    found = flowcore.explain(model, **example, tokenizer=loaded.tokenizer, processor=loaded.image_processor)
    assert_close(found.scores("evidence"), flowcore.explain(loaded, **example).scores("evidence"))
    assert model.device.type == GPU.type


@pytest.mark.parametrize("name", ["llama", "gpt2", "gpt-oss", "idefics3"])
@pytest.mark.parametrize("answer", [None, "So be it"])
@pytest.mark.parametrize("kept", [0, memory.KEPT_FOR_BACKWARD])
def test_citations_are_the_same(name, answer, kept, both, monkeypatch):
    monkeypatch.setattr(memory, "KEPT_FOR_BACKWARD", kept)
    found, expected = (flowcore.cite(model, TEXT, "Why?", answer) for model in both(name))
    assert_close(found.scores, expected.scores)


def test_rows_that_share_batches_are_the_same(both):
    rows = [LoadedRow(Row(at, "a row", text)) for at, text in enumerate(["a fine cat", "a dull dog", "no"])]
    for found, expected in zip(
        *(explain_rows(model, Job(), rows) for model in both("bert-classifier")), strict=True
    ):
        assert not found.problem
        assert_close(found.scores["evidence"], expected.scores["evidence"])
