"""The Sources page, with a real model."""

import json

from flowcore.models.catalogue import SMOLLM
from tests.citing.files import pdf

PASTED, ANSWER = "The <b>museum</b> opened in 1962. Entry is free.", "It opened in 1962. The kettle is green."


def test_asking_selecting_stopping_and_reopening(person):
    me = person("sources", model=SMOLLM, stopped=1)
    me.type("Documents", PASTED)
    me.press("Add files")
    me.upload("kitchen.pdf", pdf(["The oven is new."], ["The kettle is green."]))
    me.upload("photo.txt", b"\x89PNG")
    me.key("Escape")
    assert "photo.txt' is not text" in me.text() and me.box("Documents").input_value() == PASTED
    me.type("Question", "What do you know?")
    me.type("Answer (optional)", ANSWER)
    me.wait()  # for the message about the file to go, which moves the button
    me.click(me.button("Ask"), wait=False)
    me.click(me.page.locator(".st-key-stop button"))
    assert "Stopped" in me.text() and me.box("Answer (optional)").input_value() == ANSWER
    me.press("Go on")
    assert "as this model would score it" in me.text() and "<b>museum</b>" in me.text(".flow-documents")
    assert me.page.locator(".flow-answer sup").all_inner_texts() == ["1", "4"]

    words = me.page.locator("[data-word]")
    first, last = (words.filter(has_text=word).bounding_box() for word in ("kettle", "green"))
    me.page.mouse.move(first["x"] + 3, first["y"] + 10)
    me.page.mouse.down()
    me.page.mouse.move(last["x"] + last["width"] - 3, last["y"] + 10, steps=4)
    me.page.mouse.up()
    me.page.locator(".flow-answer mark").first.wait_for()
    me.wait()
    assert me.headline == "“kettle is green” rests on one sentence in kitchen.pdf"
    assert "Sentence 4 · kitchen.pdf, page 2" in me.text(".flow-source") and "1962" not in me.page.url
    me.click(me.page.locator(".flow-documents [data-at='1']"))
    assert me.text(".flow-source").startswith("Sentence 2") and "Without this sentence" in me.text(".chosen")

    me.tab("Share")
    saved, printed = me.download("Saved file"), json.loads(me.download("JSON"))
    assert printed["cited"] == [3] and printed["explained"] == "kettle is green"
    me.menu("Files")
    me.upload("sources.flowcore", saved)
    assert me.headline == printed["headline"]
    me.tab("Flow map")
    assert "4 · The kettle is green." in me.plot("map").text_content()
