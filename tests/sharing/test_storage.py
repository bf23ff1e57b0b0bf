import io
import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import flowcore
from flowcore import FlowcoreError, InputError
from flowcore.sharing import storage
from tests.tiny_models import MODELS

FIXTURES = Path(__file__).parents[1] / "fixtures"


@pytest.mark.parametrize("name", ["text", "photo", "series"])
def test_a_version_1_file_opens_whole(name):
    result = flowcore.load(FIXTURES / f"version1-{name}.flowcore")
    expected = json.loads((FIXTURES / f"version1-{name}.json").read_text())
    assert result.tokens == expected["tokens"] and result.answer.label == expected["answer"]["label"]
    for method, scores in expected["scores"].items():
        np.testing.assert_allclose(result.scores(method), scores, rtol=1e-6, atol=1e-9)
    assert (
        result.checked.checks["evidence"].comprehensiveness
        == expected["trust"]["evidence"]["comprehensiveness"]
    )
    assert (result.settings.threshold, result.captions) == (0.001, {"drivers": "In my own words"})
    assert "In my own words" in result.to_html()


def test_a_reopened_file_is_interactive_and_says_what_needs_the_model(tiny, tmp_path):
    result = flowcore.explain(tiny("bert-classifier"), "a cat", layers=[0, 2], heads=1, target=np.int64(2))
    result.save(tmp_path / "saved.flowcore")
    reopened = flowcore.load(tmp_path / "saved.flowcore")
    assert reopened.settings == result.settings
    np.testing.assert_array_equal(
        reopened.view(heads=0, target=3).scores("flow"), result.view(heads=0, target=3).scores("flow")
    )
    with pytest.raises(InputError, match="needs the model"):
        reopened.ask(1)


def rewritten(data, change):
    arrays = dict(np.load(io.BytesIO(data)))
    manifest = json.loads(arrays["manifest"].tobytes())
    change(manifest, arrays)
    file = io.BytesIO()
    np.savez(file, **arrays | {"manifest": np.frombuffer(json.dumps(manifest).encode(), np.uint8)})
    return file.getvalue()


def test_a_newer_or_foreign_file_gets_a_clear_message(tmp_path):
    data = (FIXTURES / "version1-text.flowcore").read_bytes()
    with pytest.raises(InputError, match="newer flowcore, in format 2; upgrade"):
        flowcore.load(rewritten(data, lambda manifest, _: manifest.update(version=2, record="changed")))
    np.savez(tmp_path / "other.npz", values=np.ones(2))
    for other in (b"plain text", tmp_path / "other.npz"):
        with pytest.raises(InputError, match="not a saved explanation"):
            flowcore.load(other)


def test_damaged_bytes_are_refused_or_change_nothing():
    data = (FIXTURES / "version1-text.flowcore").read_bytes()
    expected, rng, refused = flowcore.load(data).scores("evidence"), np.random.default_rng(0), 0
    for _ in range(300):
        damaged, at = bytearray(data), rng.integers(len(data))
        damaged[at : at + rng.choice([1, 50, len(data)])] = rng.bytes(rng.choice([0, 1]))
        try:
            np.testing.assert_array_equal(flowcore.load(damaged).scores("evidence"), expected)
        except InputError:
            refused += 1
    assert refused > 250


def slots(value):
    for key in (
        list(value)
        if isinstance(value, dict)
        else range(min(3, len(value)))
        if isinstance(value, list)
        else ()
    ):
        yield value, key
        yield from slots(value[key])


@pytest.mark.parametrize("name", ["text", "photo", "series"])
def test_damaged_contents_never_end_in_a_traceback(name):
    data, rng = (FIXTURES / f"version1-{name}.flowcore").read_bytes(), np.random.default_rng(0)
    values = [None, "", "patch", "array0", -1, 0, 10**6, 0.5, True, [], {}, [[]], float("nan")]
    spoilers = [
        lambda a: a[:-1],
        lambda a: a[None],
        lambda a: a.astype(str),
        np.zeros_like,
        lambda a: np.full(a.shape, np.nan),
    ]

    def damage(manifest, arrays):
        if rng.random() < 0.3:
            key = rng.choice(sorted(arrays))
            arrays[key] = spoilers[rng.integers(len(spoilers))](arrays[key])
        else:
            found = list(slots(manifest))
            holder, key = found[rng.integers(len(found))]
            holder[key] = values[rng.integers(len(values))]

    refused = 0
    for _ in range(120):
        try:
            flowcore.load(rewritten(data, damage)).to_html()
        except FlowcoreError:
            refused += 1
    assert 70 < refused < 120


def test_a_file_that_could_not_be_reopened_is_not_written(tiny, tmp_path, monkeypatch):
    result = flowcore.explain(tiny("vit"), **MODELS["vit"][-1])
    path = tmp_path / "kept.flowcore"
    replace(result, captions={"answer": "earlier"}).save(path)
    monkeypatch.setattr(storage, "MAX_FILE_BYTES", 100)
    with pytest.raises(InputError, match="too large"):
        result.save(path)
    assert flowcore.load(path).captions == {"answer": "earlier"} and list(tmp_path.iterdir()) == [path]
