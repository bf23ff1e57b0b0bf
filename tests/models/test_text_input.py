"""Text as people type it."""

import numpy as np
import pytest
from PIL import Image

import flowcore
from flowcore import InputError
from flowcore.core.tokens import units
from flowcore.models import catalogue

TEXTS = [
    "naïve 猫 🙂",
    "שלום עולם",
    "مرحبا بالعالم",
    "x<b and y>z",
    "हिन्दी भाषा",
    "👩‍🚀 flies",
    "a [SEP] <s> </s> <|endoftext|> [MASK] b",
    "a",
]


@pytest.mark.parametrize("name", [catalogue.SST2, catalogue.GPT2])
@pytest.mark.parametrize("text", TEXTS)
def test_the_tokens_spell_out_what_was_typed(real, name, text):
    result = flowcore.explain(real(name), text)
    assert "".join(token.text for token in result.record.tokens if token.kind == "text") == text
    assert [token.label for token in result.record.tokens if token.kind == "special"] == [
        "[CLS]",
        "[SEP]",
    ] * (name == catalogue.SST2)
    assert not any(mark in label for label in result.tokens for mark in ("Ġ", "##", "\ufffd"))
    tokenizer = real(name).tokenizer
    reserved = set(tokenizer.all_special_ids) - {tokenizer.unk_token_id} | {tokenizer.eos_token_id}
    assert not reserved & {result.reruns.probe.encoded.ids[at] for at in result.record.content}


@pytest.mark.parametrize("name", [catalogue.SST2, catalogue.GPT2])
def test_pieces_merge_into_words_and_repeats_stay_apart(real, name):
    result = flowcore.explain(real(name), "naïve 猫 🙂 isn't unbelievably, unbelievably dull")
    words = [unit.token.label for unit in units(result.record.tokens)]
    assert words == ["naïve", "猫", "🙂", "isn't", "unbelievably", ",", "unbelievably", "dull"]
    assert len(set(result.figure("heatmap", "rollout").data[0].x)) == len(words)


@pytest.mark.parametrize(("typed", "plain"), [("cafe\u0301 ok", "café ok"), ("one\r\ntwo", "one\ntwo")])
def test_other_spellings_give_the_same_result(tiny, typed, plain):
    first, second = (flowcore.explain(tiny("gpt2"), text) for text in (typed, plain))
    assert first.tokens == second.tokens
    np.testing.assert_array_equal(first.scores("evidence"), second.scores("evidence"))


def test_only_the_asked_for_mask_and_the_template_are_special(tiny):
    masked = flowcore.explain(tiny("roberta-mask"), "<s> [mask] </s>")
    assert [token.label for token in masked.record.tokens if token.kind == "special"] == [
        "<s>",
        "<mask>",
        "</s>",
    ]
    assert masked.reruns.probe.encoded.ids.count(0) == masked.reruns.probe.encoded.ids.count(2) == 1
    chat = flowcore.explain(tiny("llama"), "<|turn|>", generate=1)
    assert chat.tokens == [*"<|turn|>", "<|turn|>", "A", ":"]


@pytest.mark.parametrize(
    ("name", "arguments", "reason"),
    [
        ("bert-classifier", {"text": ""}, "is empty"),
        ("bert-classifier", {"text": " \n\t"}, "is empty"),
        ("bert-classifier", {"text": "a" * 100_001}, "100,000 characters"),
        ("bert-classifier", {"text": "a\udcff"}, "not UTF-8"),
        ("bert-classifier", {"text": "a", "label": "cat"}, "no class “cat”; try LABEL_0"),
        ("bert-classifier", {"text": "a", "label": 1, "against": "label_1"}, "against itself"),
        ("bert-classifier", {"image": "photo.png"}, "cannot use a picture; give it a text"),
        ("bert-encoder", {"text": "a", "label": 0}, "no label to choose"),
        ("bert-questions", {"text": "who?"}, "needs a text and a second text"),
        ("roberta-mask", {"text": "a" * 39}, "41 tokens and the limit for .* is 40"),
        ("roberta-mask", {"text": "[MASK] [MASK]"}, "2 masks"),
        ("gpt2", {"text": "a", "label": "cat"}, "not one token"),
        ("gpt2", {"text": "a", "generate": 2, "step": 2}, "no step 2"),
        ("vit", {"image": b"not a picture"}, "not a readable"),
    ],
)
def test_bad_input_is_refused_with_the_reason(tiny, name, arguments, reason):
    with pytest.raises(InputError, match=reason):
        flowcore.explain(tiny(name), **arguments)


def test_six_hundred_words_are_refused_by_a_short_model_and_read_whole_by_a_longer_one(real, tiny):
    with pytest.raises(InputError, match=r"602 tokens and the limit for .* is 512; shorten it by 90"):
        flowcore.explain(real(catalogue.SST2), "word " * 600)
    result = flowcore.explain(tiny("llama"), " ".join("a" * 600), effort=0)
    assert len(result.tokens) == 1199 and result.scores("rollout").sum() == pytest.approx(1)


def test_one_token_has_scores_and_a_lone_mask_has_nothing_to_remove(tiny):
    result = flowcore.explain(tiny("gpt2"), "a")
    assert result.scores("flow").tolist() == [1] and "is the target itself" in result.to_html()
    assert result.scores("evidence") == pytest.approx(result.scores("occlusion"))
    with pytest.raises(InputError, match="nothing to remove"):
        flowcore.explain(tiny("roberta-mask"), "[MASK]").trust()


@pytest.mark.parametrize("size", [(1, 1), (2000, 40)])
def test_a_single_pixel_and_a_panorama(tiny, size):
    result = flowcore.explain(tiny("dinov2-classifier"), image=Image.new("RGB", size, "red"))
    square = flowcore.explain(tiny("dinov2-classifier"), image=Image.new("RGB", (50, 50), "red"))
    np.testing.assert_array_equal(result.scores("flow"), square.scores("flow"))
    assert result.record.tokens[1].extent[0] == pytest.approx(0.5 - 0.4 * size[1] / size[0], abs=0.004)
