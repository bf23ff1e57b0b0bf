"""Slides, decks and files for papers."""

import io
import json
import re
from html import unescape
from xml.etree import ElementTree

import numpy as np
import pytest

import flowcore
from benchmarks.serving import chromium_path
from flowcore import InputError
from flowcore.core.paths import ASSETS
from flowcore.figures.kinds import KINDS
from flowcore.sharing import deck, export, slides, storage
from tests.tiny_models import MODELS


@pytest.fixture(scope="module")
def review():
    return flowcore.load(ASSETS / "review.flowcore")


def words(html):
    return unescape(re.sub("<[^>]+>", "", html))


def test_the_slides_say_what_why_how_and_without_in_plain_numbers(review):
    shown = {key: slides.slide(review, key) for key in slides.keys(review)}
    assert [slide.caption for slide in shown.values()][:4] == [
        "Prediction: “POSITIVE” (99.9%)",
        "The most evidence for POSITIVE comes from “wonderful”; the most against comes from “thin”.",
        "The main hand-over is in layer 5, from “wonderful” to the answer.",
        "Without “wonderful”: 99.9% → 0.1%",
    ]
    assert "The model then says “NEGATIVE”" in words(shown["without"].html) and shown["trust"].figure is None
    assert not any("log-odds" in words(slide.html) for slide in shown.values())


def test_a_long_text_is_an_excerpt_around_its_top_word():
    weights = np.full((1, 1, 231, 231), 0.001)
    weights[0, 0, 0, 200] = 0.77
    result = flowcore.explain_attention(weights, ["[CLS]", *(f"w{at}" for at in range(1, 231))])
    for key in ("answer", "drivers"):
        shown = words(slides.slide(result, key).html)
        kept = len(re.findall(r"w\d+", shown))
        assert "w199 w200 w201" in shown and "…" in shown and f"An excerpt: {kept} of 230 words" in shown
        assert kept <= slides.MOST_WORDS


@pytest.mark.parametrize("name", ["vit", "llava", "chronos"])
def test_no_caption_numbers_a_patch_and_no_slide_needs_the_model(tiny, name):
    result = slides.without_model(flowcore.explain(tiny(name), **MODELS[name][-1]))
    assert result.reruns is None and result.handovers.edges.any()
    for view in (result, result.view(target=int(result.record.content[3]))):
        report = view.to_html()
        assert not re.search(r"patch \d", report[: report.index("</main>")])


def test_a_photo_shows_through_its_highest_score_and_has_a_colour_bar(tiny):
    overlay = flowcore.explain(tiny("vit"), **MODELS["vit"][-1], effort=0).figure("scores").data[0]
    alphas = [float(colour.split(",")[3].strip(")")) for _, colour in overlay.colorscale]
    assert max(alphas) * overlay.opacity < 0.6 and overlay.showscale
    assert [label.split()[-1] for label in overlay.colorbar.ticktext] == ["against", "for"]


def test_a_deck_is_saved_and_reported_whole(review, tiny, tmp_path):
    photo = flowcore.explain(tiny("vit"), **MODELS["vit"][-1])
    photo.captions["route"] = "First line\nsecond line"
    flowcore.Deck([review, photo], "Two").save(tmp_path / "talk.flowdeck")
    opened = flowcore.load_deck(tmp_path / "talk.flowdeck")
    assert opened.title == "Two" and [one.captions for one in opened.examples] == [{}, photo.captions]
    np.testing.assert_array_equal(opened.examples[1].handovers.edges, photo.handovers.edges)
    report = opened.to_html()
    assert all(
        part in report for part in ("Example 2 of 2", "Without “wonderful”: 99.9%", "First line\nsecond line")
    )
    with pytest.raises(InputError, match="load_deck"):
        flowcore.load(tmp_path / "talk.flowdeck")
    assert len(flowcore.load_deck(storage.to_bytes(review)).examples) == 1


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"version": 2}, "newer"),
        ({"examples": ["other"]}, "damaged"),
        ({"examples": []}, "damaged"),
        ({"title": 1}, "damaged"),
    ],
)
def test_a_deck_that_cannot_be_opened_says_why(review, change, reason):
    arrays, file = dict(np.load(io.BytesIO(deck.to_bytes(flowcore.Deck([review]))))), io.BytesIO()
    manifest = json.dumps(json.loads(arrays["manifest"].tobytes()) | change)
    np.savez(file, **arrays | {"manifest": np.frombuffer(manifest.encode(), np.uint8)})
    with pytest.raises(InputError, match=reason):
        flowcore.load_deck(file.getvalue())


@pytest.mark.parametrize(("count", "reason"), [(0, "one or more"), (31, "up to 30")])
def test_a_deck_has_limits(review, count, reason):
    with pytest.raises(InputError, match=reason):
        flowcore.Deck([review] * count)


@pytest.mark.skipif(not chromium_path(), reason="Kaleido needs a browser")
def test_the_coloured_text_exports_as_labelled_vectors(review, tmp_path):
    review.export(tmp_path / "words.SVG", "text")
    drawn = list(ElementTree.parse(tmp_path / "words.SVG").getroot().itertext())
    assert {"Prediction: “POSITIVE” (99.9%)", "wonderful", f"Model: {review.record.model}"} <= set(drawn)
    review.export(tmp_path / "map.pdf")
    assert (pdf := (tmp_path / "map.pdf").read_bytes()).startswith(b"%PDF") and b"/Font" in pdf
    with pytest.raises(InputError, match="must end in"):
        review.export(tmp_path / "map.docx")


@pytest.mark.parametrize("kind", KINDS)
def test_every_figure_has_a_caption_for_its_file(review, kind, monkeypatch, tiny):
    if kind == "matches":
        review = flowcore.explain(tiny("bert-embedder"), "a b", "b c", effort=0)
    monkeypatch.setattr(
        "flowcore.explanation.export_figure",
        lambda figure, _path, *labels: pages.append(export.labelled(figure, *labels)),
    )
    pages = []
    review.export("figure.svg", kind)
    assert len(pages[0].layout.title.text.split("<br>")) >= 3


def test_the_trust_table_in_latex_has_the_check_s_numbers(review):
    rows = [line.split(" & ") for line in review.to_latex("trust").splitlines() if " & " in line]
    assert len(rows) == 1 + len(review.checked.checks) and {len(row) for row in rows} == {4}
    assert rows[1][:2] == ["Evidence", f"${100 * review.checked.checks['evidence'].comprehensiveness:.0f}$"]
