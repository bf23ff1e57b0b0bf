import io
import json
from dataclasses import fields, is_dataclass, replace
from pathlib import Path

import numpy as np
import pytest

import flowcore
from flowcore import FlowcoreError, InputError
from flowcore.analysis.display import Display
from flowcore.figures import captions
from flowcore.record import AGAINST, Answer
from flowcore.sharing import schema, storage, tables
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
    assert result.method("evidence").label == "Evidence (earlier estimate)"
    assert captions.drivers(result, "evidence").startswith("The earlier estimate")
    original = np.load(FIXTURES / f"version1-{name}.flowcore")
    baseline = original[json.loads(original["manifest"].tobytes())["record"]["evidence"]["column_sums"]]
    again = flowcore.load(storage.to_bytes(result))
    assert tables.to_json(again) == tables.to_json(result) and again.checked == result.checked
    np.testing.assert_array_equal(again.scores("column-sum"), baseline)
    np.testing.assert_array_equal(
        again.view(target=1).scores("evidence"), result.view(target=1).scores("evidence")
    )


def test_a_file_keeps_what_was_shown_and_how(tiny):
    display = Display(words=False, opacity=0.5, route_method="flow", route_source=3, route_side=AGAINST)
    result = flowcore.explain(tiny("bert-classifier"), "a fine cat", effort=2, methods=["occlusion"])
    data = storage.to_bytes(replace(result, display=display))
    reopened = flowcore.load(data)
    assert (reopened.display, reopened.effort, reopened.record.precision) == (display, 2, "float32")
    assert reopened.attribution.finding == result.attribution.finding and reopened.methods == result.methods
    for method in (*result.methods, "gradient-rollout", "column-sum", "attnlrp"):
        np.testing.assert_array_equal(reopened.scores(method), result.scores(method))
    assert f"From “{result.tokens[3]}”" in reopened.to_html()
    with pytest.raises(InputError, match="needs the model"):
        reopened.refine(1)

    def halve(manifest, arrays):
        arrays[manifest["scores"]["rollout"]] /= 2

    shown = flowcore.load(rewritten(data, halve)).scores("rollout")
    np.testing.assert_array_equal(shown, result.scores("rollout") / 2)


def test_a_field_that_a_file_lacks_takes_its_default_and_an_unknown_one_is_passed_over(tiny):
    def change(manifest, _arrays):
        del manifest["display"], manifest["record"]["quoted"]
        manifest["record"]["added_later"] = 1

    result = flowcore.explain(tiny("gpt2"), "a cat")
    assert tables.to_json(flowcore.load(rewritten(storage.to_bytes(result), change))) == tables.to_json(
        result
    )


def test_the_schema_lists_every_field_that_there_is():
    def check(codec):
        if is_dataclass(build := getattr(codec, "build", None)):
            assert {field.name for field in fields(build)} == set(codec.fields)
        for inner in [*getattr(codec, "fields", {}).values(), *filter(None, [getattr(codec, "inner", None)])]:
            check(inner)

    check(schema.CONTENTS)
    assert {field.name for field in fields(Answer)} == set(schema.ANSWER.fields)


@pytest.mark.parametrize(
    "setting",
    [
        *({"retain": value} for value in (50, 0, "1", float("nan"))),
        *({"threshold": value} for value in (-1, float("inf"), None)),
        *({"layers": value} for value in ((2, 1), (0, 99), 3, (0.5, 2), "01", [[0], 1])),
        *({"heads": value} for value in ("sum", 7, -1, 0.5)),
        *({"target": value} for value in (99, 1.0, "1")),
        {"residual": "no"},
        {"relative": True},
        {"colour": 1},
    ],
    ids=str,
)
def test_a_bad_setting_is_refused_when_it_is_given(setting, tiny):
    result = flowcore.explain(tiny("bert-classifier"), "a cat", effort=0)
    with pytest.raises(InputError):
        result.view(**setting)


def test_whatever_is_accepted_can_be_saved_and_whatever_is_not_leaves_the_file(tiny, tmp_path):
    result, path = flowcore.explain(tiny("gpt2"), "a cat"), tmp_path / "kept.flowcore"
    odd = {
        "residual": np.False_,
        "relative": 1,
        "threshold": np.float32(0.5),
        "layers": np.arange(2),
        "target": -1,
    }
    result.view(**odd).save(path)
    with pytest.raises(InputError, match="was not saved"):
        replace(result, captions={"answer": 3}).save(path)
    assert flowcore.load(path).settings == flowcore.Settings(-1, "mean", False, (0, 1), 0.5, 1.0, True)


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
    with pytest.raises(InputError, match="newer flowcore, in format 3; upgrade"):
        flowcore.load(rewritten(data, lambda manifest, _: manifest.update(version=3, record="changed")))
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


@pytest.mark.parametrize("name", ["text", "photo", "series", "bert-classifier", "vit"])
def test_damaged_contents_never_end_in_a_traceback(name, tiny):
    if name in MODELS:
        result = flowcore.explain(tiny(name), **MODELS[name][-1], methods=["occlusion"])
        result.trust()
    data = (
        storage.to_bytes(result) if name in MODELS else (FIXTURES / f"version1-{name}.flowcore").read_bytes()
    )
    rng = np.random.default_rng(0)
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
