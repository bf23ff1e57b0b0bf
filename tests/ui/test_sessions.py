"""What the server keeps for its users, through Streamlit's own test runner and a tiny model."""

import gc
import json
import weakref

import numpy as np
import pytest
import transformers
from streamlit.testing.v1 import AppTest

import flowcore
from flowcore.core.cache import ByteCache
from flowcore.core.paths import APP_FOLDER
from flowcore.models import memory
from flowcore.models.request import TEXT
from flowcore.ui import hosting, store
from flowcore.ui.explorer import page
from tests.tiny_models import WORDS, byte_tokenizer
from tests.ui.finding import labelled

NAME = "tiny (local)"


def text_page():
    from flowcore.ui.explorer import page

    page.show("text")


@pytest.fixture
def passes(monkeypatch, tiny, tiny_folder):
    """Serve a tiny model, and count its runs."""
    monkeypatch.setenv(
        hosting.ADDED_VARIABLE, json.dumps([[NAME, TEXT, str(tiny_folder("bert-classifier")), True]])
    )
    monkeypatch.setattr(store, "MODELS", ByteCache(2**30))
    monkeypatch.setattr(store, "RESULTS", ByteCache(2**30))
    model, counted = store.MODELS.put(NAME, tiny("bert-classifier")), []
    with model.module.register_forward_hook(lambda *_: counted.append(1)):
        yield counted


def user(text, **link):
    app = AppTest.from_function(text_page, default_timeout=120)
    app.query_params.update({"model": NAME, "text": text} | link)
    return app.run()


def press(app, label):
    return next(button for button in app.button if button.label == label).click().run()


def shown(app):
    assert not app.exception
    return "".join(element.proto.body for element in app.get("html"))


def test_presenting_never_runs_the_model_unless_asked_to_prepare(passes):
    app = user("a fine cat", slide="2")
    assert "not prepared yet" in shown(app) and not passes
    press(app, "Prepare the slides")
    prepared, seen = len(passes), [shown(app)]
    for _ in range(4):
        seen.append(shown(press(app, "Next")))
    assert (
        "What drove it" in seen[0] and "What happens without it" in seen[-1] and len(passes) == prepared > 0
    )


def test_a_view_control_never_reruns_the_model(passes):
    app = user("a fine cat")
    before, first = shown(app), len(passes)
    labelled(app, "Layers").set_range(1, 2).run()
    labelled(app, "Threshold").set_value(0.05).run()
    labelled(app, "Layers retained").set_value(0.5).run()
    labelled(app, "Heads").set_value("2").run()
    labelled(app, "Trace flow into").set_value((2, 3, 4, 5, 6)).run()
    labelled(app, "Merge tokens into words").set_value(False).run()
    assert len(passes) == first and "layers 1 to 2 · head 2" in shown(app) != before
    labelled(app, "Explain").set_value("LABEL_1").run()
    assert len(passes) > first


def test_users_share_the_model_and_never_a_result(passes):
    first, alone = user("secret plans"), len(passes)
    second = user("secret plans")
    assert len(passes) == 2 * alone and shown(first) == shown(second)
    assert "secret" not in shown(user("other words"))


def test_a_user_holds_one_result_and_it_goes_when_they_do(passes):
    app = user("cat a")
    held = store.RESULTS.nbytes
    for letter in "bcd":
        labelled(app, "Text").set_value(f"cat {letter}").run()
    assert store.RESULTS.nbytes == held
    del app
    gc.collect()
    user("cat e")
    assert store.RESULTS.nbytes == held


def test_a_link_s_unfit_settings_are_reset_and_a_bad_label_has_a_way_out(passes):
    assert "were reset: target, heads, layers" in shown(
        user("cat", target="99", heads="7", layers="2-9", threshold="nan")
    )
    app = user("cat", label="dog")
    assert "no class “dog”" in shown(app)
    next(button for button in app.button if "own answer" in button.label).click().run()
    assert "Prediction" in shown(app)


@pytest.mark.parametrize(("page", "name"), [("series", "chronos"), ("text", "bert-regression")])
def test_what_if_works_for_a_value_which_has_no_candidates(monkeypatch, tiny, tiny_folder, page, name):
    listed = [name, tiny(name).family.signature, str(tiny_folder(name)), True]
    monkeypatch.setenv(hosting.ADDED_VARIABLE, json.dumps([listed]))
    app = AppTest.from_file(APP_FOLDER / "pages" / f"{page}.py", default_timeout=120)
    app.query_params.update(model=name, tab="What if")
    assert "Click parts of the input" in shown(app.run())
    next(button for button in app.button if button.label == "Remove the strongest").click().run()
    assert "tokens removed" in shown(app)


def test_a_link_cannot_name_a_folder(passes, tiny_folder, monkeypatch):
    monkeypatch.setattr(store, "open_to_any_model", lambda: True)
    app = user("cat", model=str(tiny_folder("gpt2")))
    next(button for button in app.button if "Download" in button.label).click().run()
    assert "is not a model id" in shown(app)


def test_the_cache_is_bounded_in_bytes_and_forgets_the_least_recent():
    cache = ByteCache(20)
    for key in "abac":
        cache.get(key, lambda: np.zeros(8, np.uint8))
    assert [key for key in "abc" if cache.peek(key) is not None] == ["a", "c"] and cache.nbytes == 16
    assert cache.get("huge", lambda: np.zeros(99)).size == 99 and cache.nbytes == 0


def test_an_edited_caption_outlasts_another_question(passes):
    app = user("cat", tab="Present and share")
    labelled(app, "What the model said").set_value("Mine").run()
    labelled(app, "Explain").set_value("LABEL_1").run()  # the model's own answer, by name
    assert labelled(app, "What the model said").value == "Mine"
    labelled(app, "Explain").set_value("LABEL_0").run()
    assert labelled(app, "What the model said").value != "Mine"
    labelled(app, "Explain").set_value("").run()
    assert labelled(app, "What the model said").value == "Mine"


def serve(monkeypatch, model):
    monkeypatch.setattr(hosting, "GIVEN", {})
    return hosting.give(model)


def test_a_long_text_is_shortened_only_on_request_and_only_that_once(monkeypatch, tiny):
    app = user("a [MASK] " + "b" * 60, model=serve(monkeypatch, tiny("roberta-mask")))
    assert "shorten it by" in shown(app) and "flow-headline" not in shown(app)
    assert "(shortened text)" in shown(press(app, "Explain the part that fits")) and "float32" in shown(app)
    app.text_area[0].set_value("c [MASK] " + "b" * 60).run()
    assert "shorten it by" in shown(app)


@pytest.mark.parametrize("name", ["bert-tagger", "bart-zero-shot", "bert-embedder", "hybrid"])
def test_every_view_of_a_new_kind_of_result_draws(name, monkeypatch, tiny):
    if name == "hybrid":
        kind = transformers.ConvBertForSequenceClassification
        model = flowcore.load_model(kind(kind.config_class(**WORDS)), tokenizer=byte_tokenizer(True))
    link = {"model": serve(monkeypatch, model if name == "hybrid" else tiny(name)), "labels": "x, y"}
    app = user("a fine cat", **link, pair="my dog" * (name == "bert-embedder"))
    for view in page.VIEWS:
        app.session_state.session.states["text"].set(tab=view)
        assert "flow-headline" in shown(app.run()) and "callout problem" not in shown(app), view
    assert "flow-counter" in shown(press(app, "Present"))


def test_an_unused_model_makes_room_for_the_next(monkeypatch, tiny_folder):
    names = {name: [name, TEXT, str(tiny_folder(name)), True] for name in ("bert-classifier", "bert-tagger")}
    monkeypatch.setenv(hosting.ADDED_VARIABLE, json.dumps(list(names.values())))
    monkeypatch.setattr(store, "_alive", type(store._alive)())
    for cache in ("MODELS", "RESULTS"):
        monkeypatch.setattr(store, cache, ByteCache(2**30))
    app = user("a cat", model="bert-classifier")
    first = weakref.ref(store._alive["bert-classifier"].module.classifier.weight.untyped_storage())
    monkeypatch.setattr(memory, "free_bytes", lambda device: 0 if first() else 2**30)
    app.session_state.session.states["text"].set(model="bert-tagger")
    assert "Tag for" in shown(app.run()) and "float32" in shown(app) and first() is None
