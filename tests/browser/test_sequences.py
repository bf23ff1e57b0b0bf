"""Everyday sequences of actions, each followed by one more, which is where a stale choice would come back."""

import io

import numpy as np
import pytest

import flowcore
from flowcore.core.paths import ASSETS
from flowcore.models import catalogue

CAT = (ASSETS / "photos" / "cat.jpg").read_bytes()


@pytest.fixture
def on(person, tiny_names):
    """A page with a tiny model."""
    return lambda page, model, **link: person(page, model=tiny_names[model], **link)


def chosen(me):
    return {name: value for name, value in me.address.items() if name not in ("model", "kept", "tab")}


def test_looking_in_the_menus_changes_nothing_and_keeps_a_clicked_patch(on):
    me = on("image", "vit")
    me.tab("Heads")
    for menu in ("Layers and threshold", "Display", "Ask why…"):
        me.press(menu)
        me.key("Escape")
    me.tab("All scores")
    assert chosen(me) == {}
    me.click_plot("evidence", 0.6, 0.3)
    me.tab("Routes")
    me.press("Layers and threshold")
    assert (me.slider_value("Threshold"), me.slider_value("Layers retained")) == (["1e-06"], ["100%"])
    me.key("Escape")
    assert chosen(me) == {"target": "7"} and "Flow into a patch at the centre" in me.text()


def test_a_chosen_class_stays_gone_after_another_photo_and_so_do_reset_settings(on):
    me = on("image", "vit")
    me.press("Ask why…")
    me.choose("Explain", "LABEL_2")
    me.key("Escape")
    assert "LABEL_2" in me.headline and "kept" in me.address
    me.press("Coffee")
    me.tab("Routes")
    assert chosen(me) == {"sample": "coffee"} and "kept" not in me.address
    me.press("Layers and threshold")
    me.nudge("Threshold", 2)
    me.key("Escape")
    assert chosen(me)["threshold"] == "0.001"
    me.press("Reset")
    me.tab("Overview")
    me.press("Layers and threshold")
    assert chosen(me) == {"sample": "coffee"} and me.slider_value("Threshold") == ["1e-06"]


def test_typed_text_survives_the_press_that_sends_it_and_stays_out_of_the_address(person):
    me, requests = person("text"), []
    me.page.on("request", lambda request: requests.append(request.url))
    for text, answer in (("An awful secret.", "NEGATIVE"), ("A lovely secret.", "POSITIVE")):
        me.type("Text", text)
        me.press("Explain")
        me.tab("Routes")
        assert answer in me.headline and me.box("Text").input_value() == text
    me.reload()
    me.tab("Overview")
    assert me.words().all_inner_texts() == ["A", "lovely", "secret", "."]
    me.back()
    me.back()
    assert me.box("Text").input_value() == "An awful secret." and "NEGATIVE" in me.headline
    assert not any("secret" in url for url in (*requests, me.page.url))

    stranger = person("text").open(me.page.url)
    assert "does not carry the text" in stranger.text("[role=alert]") and "secret" not in stranger.text()
    me.type("Text", "Sent by leaving.")
    me.menu("FlowPrune")
    me.menu("Text")
    assert me.box("Text").input_value() == "Sent by leaving."
    me.back()
    assert me.page.url.split("?")[0].endswith("flowprune")


def test_compare_takes_a_typed_text_and_knows_a_word_that_moved(person):
    me = person("compare", text="Great food but awful service.")
    me.type("Text B", "Awful food but great service.")
    me.press("Compare")
    assert "changes most" in me.headline and "Prediction" in me.text()
    me.press("Rollout")
    assert me.box("Text B").input_value() == "Awful food but great service."
    me.dropdown("Model").click()
    assert not me.page.get_by_role("option", name="SQuAD").count()


def test_a_typed_capacity_is_kept_and_an_answer_is_marked_for_the_new_network(person):
    me = person("learn", lesson=4)
    me.choose("Edit a pipe", "C1 → C2")
    me.type("Capacity", "2")
    me.press("9")  # right until the edit, which makes it 10
    assert me.box("Capacity").input_value() == "2" and "Right." not in me.text()
    me.press("10")
    assert "Right." in me.text()
    me.type("Capacity", "lots")
    me.key("Enter")
    assert me.box("Capacity").input_value() == "lots" and "A capacity is a number" in me.text()


def test_options_whose_labels_change_cause_no_error_and_an_answer_can_go_on(on, tiny_names):
    me = on("generate", "gpt2", text="a cat", tab="Routes")
    me.choose("From", "From “cat”")
    me.type("Prompt", "a big dog")
    me.tab("Overview")
    me.choose("Model", tiny_names["t5"])
    me.type("Prompt", "a fox")
    me.press("Explain")
    assert "stopped after 24 tokens" in me.text()
    me.press("Write more")
    me.tab("Heads")
    assert "stopped after 48 tokens" in me.text() and me.box("Prompt").input_value() == "a fox"


def test_a_file_holds_the_caption_typed_just_before_the_press(on):
    me = on("text", "bert-classifier", text="a fine cat", tab="Present and share")
    for attempt in range(3):
        me.type("What drove it", f"Saved words {attempt}")
        assert flowcore.load(me.download("Saved file")).captions["drivers"] == f"Saved words {attempt}"
        me.type("What the model said", f"Reported words {attempt}")
        assert f"Reported words {attempt}".encode() in me.download("HTML report")


def test_a_reload_keeps_an_upload_its_captions_and_a_long_text(on):
    me = on("image", "vit", tab="Present and share")
    me.press("Your own photo")
    me.upload("mine.jpg", CAT)
    me.key("Escape")
    me.type("What drove it", "My cat")
    me.menu("Text")
    me.box("Text").fill(long := "Wonderful" + " " * 8000 + "film")
    me.press("Explain")
    me.reload()
    assert me.box("Text").input_value() == long
    me.menu("Image")
    me.reload()
    assert "Showing mine.jpg" in me.text() and me.box("What drove it").input_value() == "My cat"
    assert "A link cannot carry an uploaded file" in me.text()
    me.press("Close")
    me.tab("Overview")
    assert "mine.jpg" not in me.text()


@pytest.mark.parametrize("gap_ms", [30, 230])
def test_quick_arrow_keys_leave_the_slider_and_the_results_in_step(person, gap_ms):
    me = person("flowprune")
    me.nudge("Threshold", 5, gap_ms)
    assert me.slider_value("Threshold") == ["0.02"] and "threshold of 0.02" in me.headline
    me.nudge("Layers retained", 1)
    assert me.address == {"of": "text", "prune_threshold": "0.02", "prune_retain": "0.6"}


def test_a_saved_file_keeps_its_settings_and_its_check(person, tiny, tmp_path):
    saved = flowcore.explain(tiny("bert-classifier"), "a fine cat", threshold=0.015, layers=(0, 2), heads=1)
    saved.trust()
    saved.save(tmp_path / "mine.flowcore")
    me = person("files", tab="Can I trust this?")
    me.upload("mine.flowcore", (tmp_path / "mine.flowcore").read_bytes())
    me.press("Layers and threshold")
    me.nudge("Threshold", 1)
    me.key("Escape")
    assert "Press Reset to see it" in me.text()
    me.press("Reset")
    me.press("Display")
    me.key("Escape")
    me.reload()
    assert (
        "layers 1 to 2 · head 2 · residual on · threshold 0.015" in me.text()
        and "Comprehensiveness" in me.text()
    )

    file, attention = io.BytesIO(), np.full((2, 1, 3, 3), 1 / 3)
    np.savez(file, attention=attention, gradients=-attention)
    me.upload("against.npz", file.getvalue())
    for tab in ("Overview", "Routes", "Heads", "Present and share"):
        me.tab(tab)
    assert chosen(me) == {} and b"unchecked estimate" in me.download("HTML report")


def test_a_word_of_several_tokens_is_clicked_whole(person):
    me = person("text", text="A clunky plot", threshold=0.02)
    me.click(me.words().filter(has_text="clunky"))
    assert "Flow into “clunky”" in me.text() and me.address["target"] == "2-3-4"
    me.tab("Token to token")
    me.press("Attention flow")
    assert me.plot("matrix-flow").locator(".shapelayer path").count() == 1
    cell = me.plot("matrix-flow").evaluate("plot => plot._fullData[0].z[2][1]")
    me.click_plot("matrix-flow", 1.5 / 3, 2.5 / 3)
    assert f"From “clunky”, a flow of {cell:.3g} reaches “plot”" in me.text()


def test_a_context_leaves_with_its_model_and_mistakes_lose_nothing(on, tiny_names):
    me = on("text", "bert-questions", text="who?")
    assert "context is empty" in me.text("[role=alert]")
    me.type("Context", "a fine cat")
    me.choose("Model", tiny_names["bert-classifier"])
    me.tab("Overview")
    assert "fine" not in me.text() and not me.box("Second text").count()
    headline = me.headline
    me.press("Ask why…")
    me.choose("Explain", "LABLE_1")
    assert "no class “LABLE_1”" in me.text("[role=alert]") and me.headline == headline
    assert me.dropdown("Explain").input_value() == "LABLE_1"
    me.key("Escape")
    me.choose("Model", "Any other")
    me.type("Hugging Face id", "not an/id")
    me.press("Load")
    assert "is not a model id" in me.text("[role=alert]") and me.headline == headline
    assert me.box("Hugging Face id").input_value() == "not an/id"
    me.choose("Model", tiny_names["bert-questions"])
    assert me.box("Context").input_value() == "a fine cat"


def test_circuits_offers_what_it_can_trace_and_exports_no_path(person):
    me = person("circuits")
    me.type("Good answer", "Mary | her")
    me.press("Trace")
    assert "prefers “Mary/her” to “John”" in me.headline and "Head L10 H" in me.text()
    graph = me.download("GraphML").decode()
    assert f">{catalogue.GPT2}<" in graph and "snapshots" not in graph
    me.dropdown("Model").click()
    options = " ".join(me.page.get_by_role("option").all_inner_texts())
    assert "Pythia" in options and "FLAN" not in options and "t5" not in options


def test_an_example_and_typing_never_undo_each_other(person):
    me = person("text")
    me.type("Text", "Mine")
    me.press("Negation")
    assert me.box("Text").input_value().startswith("The jokes")
    me.click(me.button("Mixed review"), wait=False)
    me.box("Text").focus()
    me.page.keyboard.press("Control+A")
    me.page.keyboard.type("I hate this film.", delay=40)
    me.press("Explain")
    assert me.box("Text").input_value() == "I hate this film." and "NEGATIVE" in me.headline


def test_a_head_opens_in_circuits_privately_and_back_returns_to_it(person):
    me = person("generate", tab="Heads", layer=4, head=11)
    me.type("Prompt", "Write a long story about a dog who goes to the sea.")  # GPT-2 answers with a new line
    me.press("Explain")
    me.click(me.page.get_by_role("link", name="Open it in Circuits"))
    assert (
        "Head L5 H12" in me.text() and me.box("Good answer").input_value() == "↵" and "dog" not in me.page.url
    )
    me.back()
    assert "dog" in me.box("Prompt").input_value() and me.address["tab"] == "Heads"
