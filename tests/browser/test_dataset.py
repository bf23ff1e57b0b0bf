"""The Data set page. Tiny models keep it quick, and their own outputs say what it must show."""

import pandas as pd
import torch
from PIL import Image

from tests.inputs.test_formats import workbook

TEXTS = ["a fine <b>cat</b>", "the dog", "a cat and a dog", "fine", "the cat", "a fine dog"]


def finish(me):
    me.page.locator(".st-key-stop").wait_for(state="detached")
    me.wait()


def test_from_a_workbook_to_an_error_its_explanation_and_a_report(person, tiny, tiny_names):
    model = tiny("bert-classifier")
    with torch.no_grad():
        own = [
            int(model.module(**model.tokenizer(text, return_tensors="pt")).logits.argmax()) for text in TEXTS
        ]
    table = pd.DataFrame({"Review": TEXTS, "Label": [(own[0] + 1) % 2, *own[1:5], "bird"]})
    me = person("dataset", model=tiny_names["bert-classifier"], stopped=1)
    me.press("Your own data")
    file = {
        "name": "a.xlsx",
        "mimeType": "application/zip",
        "buffer": workbook(table, ("Old", table), index=False),
    }
    me.page.locator("input[type=file]").first.set_input_files(file)
    me.page.get_by_text("several sheets").wait_for()
    me.key("Escape")
    me.choose("Sheet", "Data")
    me.page.get_by_text("4 of 5 answers are right").wait_for()
    finish(me)
    assert "Read 6 rows" in me.text() and "match no class: 'bird'" in me.text()
    me.choose("“bird” means", model.module.config.id2label[own[5]])
    assert me.headline.endswith("5 of 6 answers are right")
    assert TEXTS[0] in me.text(".flow-rows") and me.page.locator(".flow-rows [data-at]").count() == 1

    labels = sorted({*table.Label[:5]})
    me.click(me.page.locator(f".flow-confusion [data-at='{labels.index(own[1])},{labels.index(own[1])}']"))
    assert me.page.locator(".flow-rows [data-at]").count() == own[1:].count(own[1])
    me.click(me.page.locator(".flow-rows [data-at='1']"))
    assert me.box("Text").input_value() == TEXTS[1]
    me.back()
    assert "Labelled" in me.text()

    me.tab("Words")
    finish(me)
    assert "Words that drive" in me.text() and "not tested yet" not in me.text()
    me.tab("Report")
    report = me.download("Download the report").decode()
    assert (
        "5 of 6 answers are right" in report
        and "<b>cat</b>" not in report.split("Words")[0]
        and "cat" not in me.page.url
    )


def test_a_folder_of_photos(person, tiny, tiny_names, tmp_path):
    for label in tiny("vit").module.config.id2label.values():
        (tmp_path / "pets" / label).mkdir(parents=True)
        Image.linear_gradient("L").save(tmp_path / "pets" / label / "a.png")
    count = len(list((tmp_path / "pets").iterdir()))
    me = person("dataset", stopped=1)
    me.press("Your own data")
    me.page.locator("input[type=file]").last.set_input_files(tmp_path / "pets")
    me.page.get_by_text(f"1 of {count} answers are right").wait_for()
    me.key("Escape")
    finish(me)
    assert me.page.locator(".flow-photos img").count() == count - 1
    me.click(me.page.locator(".flow-photos img").first)
    assert "/image" in me.page.url and "a.png" in me.text()
