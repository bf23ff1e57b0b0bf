"""Tags, zero-shot labels, similarity and shortened texts, against what transformers gives by itself."""

import json
import re

import numpy as np
import pytest
import torch
import transformers
from safetensors.torch import save_file

import flowcore
from flowcore import InputError, ModelError
from flowcore.core.paths import ASSETS
from flowcore.errors import TooLong
from flowcore.figures import captions, matches, tags
from flowcore.models import catalogue, offsets, tagging
from flowcore.sharing import storage, tables
from tests import tiny_models
from tests.tiny_models import MODELS, PHOTO


def test_real_entities_are_the_pipeline_s_and_a_repeated_word_is_two(real):
    model, text = real(catalogue.NER), "Liverpool signed Ada Mensah, who grew up in Liverpool."
    first = flowcore.explain(model, text, effort=0)
    piped = transformers.pipeline(
        "ner", model.module, tokenizer=model.tokenizer, aggregation_strategy="first"
    )(text)
    found = tags.entities(first.record)
    assert [(one["text"], one["label"]) for one in found] == [
        (one["word"], one["entity_group"]) for one in piped
    ]
    assert [one["probability"] for one in found] == pytest.approx([one["score"] for one in piped], abs=0.01)
    assert (first.answer.label, first.targets.tolist()) == ("ORG", [1])
    last = first.ask(against="B-ORG", step=2).refine()
    assert captions.headline(last).startswith("Tag for “Liverpool”: “LOC” rather than “ORG”")
    assert last.tokens[last.scores("evidence").argmax()] == "in"
    masked = model.module(
        **model.tokenizer(text.replace("Liverpool", "[MASK]", 1), return_tensors="pt")
    ).logits
    tagged = [index for index, name in model.module.config.id2label.items() if name.endswith("ORG")]
    assert first.without([1]).value == pytest.approx(float(masked[0, 1].softmax(0)[tagged].sum()), abs=1e-4)


@pytest.mark.parametrize(
    ("given", "sizes"),
    [
        ("B-LOC I-LOC B-LOC O O", [2, 1, 1, 1]),
        ("I-PER I-PER I-LOC", [2, 1]),
        ("B-ORG E-ORG S-ORG U-ORG B-ORG L-ORG I-ORG", [2, 1, 1, 2, 1]),
        ("PER PER O", [2, 1]),
    ],
)
def test_each_tagging_scheme_groups_its_words(given, sizes):
    words = [[at] for at in range(len(given.split()))]
    assert list(map(len, tagging._entities(words, given.split(), has_spans=True))) == sizes


@pytest.mark.parametrize("name", ["bert-zero-shot", "bart-zero-shot"])
@pytest.mark.parametrize(
    ("labels", "multi_label"), [("pet, money, it", False), (["a, b", "c"], True), (["pet"], False)]
)
def test_labels_get_the_pipeline_s_probabilities_with_and_without_a_word(
    name, labels, multi_label, tiny, tiny_folder
):
    classify = transformers.pipeline("zero-shot-classification", str(tiny_folder(name)))
    result = flowcore.explain(tiny(name), "a fine cat", labels=labels, multi_label=multi_label, effort=0)
    for text, answer in (("a fine cat", result.answer), ("a fine", result.without(range(7, 11)))):
        piped = classify(text, labels, multi_label=multi_label)
        assert dict(answer.candidates) == pytest.approx(
            dict(zip(piped["labels"], piped["scores"], strict=True)), abs=1e-5
        )
    loser, chance = result.answer.candidates[-1]
    other = result.ask(loser)
    assert other.answer.value == pytest.approx(chance, abs=1e-5)
    assert loser.replace(" ", "␣") in "".join(other.tokens)


@pytest.mark.parametrize(
    ("name", "options", "reason"),
    [
        ("bert-zero-shot", {"labels": " , "}, "from 1 to 100 labels"),
        ("bert-zero-shot", {"labels": ["a"], "hypothesis": "no place"}, "where the label goes"),
        ("bert-zero-shot", {"labels": ["a"], "text_pair": "b"}, "either labels or a second text"),
        ("bert-classifier", {"labels": ["a"]}, "cannot use labels"),
        ("gpt2", {"thinking": False}, "no thinking"),
        ("t5", {"target_language": "fr"}, "no language codes"),
    ],
)
def test_an_option_that_cannot_be_used_says_why(name, options, reason, tiny):
    with pytest.raises(InputError, match=reason):
        flowcore.explain(tiny(name), "a cat", **options)


def test_a_word_s_flow_into_a_decoder_s_copy_is_counted_as_the_word_s(tiny):
    result = flowcore.explain(tiny("bart-pair"), "ab", "cd")
    is_copy = np.array([label.startswith("copy of") for label in result.tokens])
    assert is_copy.sum() == len(result.tokens) // 2 - 1 and result.targets.tolist() == [
        len(result.tokens) - 1
    ]
    for method in ("evidence", "rollout", "attnlrp", "integrated-gradients"):
        assert not result.scores(method)[is_copy].any()
    assert result.handovers.edges[0].any()


def test_real_zero_shot_labels_are_the_pipeline_s():
    classify = transformers.pipeline("zero-shot-classification", catalogue.MNLI)
    text, labels = "I was charged twice this month.", ["billing", "delivery", "praise"]
    result, piped = flowcore.explain(classify, text, labels=labels), classify(text, labels)
    assert dict(result.answer.candidates) == pytest.approx(
        dict(zip(piped["labels"], piped["scores"], strict=True)), abs=1e-4
    )
    assert result.tokens[result.scores("evidence").argmax()] == "charged"


def test_real_caption_words_match_their_own_halves_of_the_photo():
    result = flowcore.explain(
        catalogue.SIGLIP, "a cat and a cup of coffee", image=ASSETS / "photos/cat-and-coffee.jpg", effort=0
    )
    assert re.search("“cat” with the (\\w+ )?left.*“coffee” with the (\\w+ )?right", matches.summary(result))


def mean_pooled(model, text):
    return model.module(**model.tokenizer(text, return_tensors="pt"))[0].mean(dim=1)


def test_real_texts_are_encoded_apart_and_their_words_are_matched(real):
    model, first, second = real(catalogue.MINILM), "a happy dog runs", "the puppy is playing"

    def cosine(one, other):
        return float(torch.cosine_similarity(mean_pooled(model, one), mean_pooled(model, other)))

    result = flowcore.explain(model, first, second)
    assert result.answer.value == pytest.approx(whole := cosine(first, second), abs=1e-5)
    assert result.attribution.baseline.value == pytest.approx(
        (cosine(first, "") + cosine("", second)) / 2, abs=1e-5
    )
    assert {result.tokens[at] for at in result.scores("evidence").argsort()[-2:]} == {"dog", "puppy"}
    assert len(set(result.scores("flow")[result.record.content].round(3))) > 4
    [dog], [puppy], value = result.matches().strongest()[0]
    less = "a happy runs", "the is playing"
    assert (result.tokens[dog], result.tokens[puppy]) == ("dog", "puppy")
    assert value == pytest.approx(
        whole - cosine(less[0], second) - cosine(first, less[1]) + cosine(*less), abs=1e-5
    )
    assert "“dog” with “puppy”" in flowcore.load(storage.to_bytes(result)).to_html()
    same = flowcore.explain(model, "cat", "cat")
    assert (same.scores("evidence")[same.record.content] > 0.2).all()
    assert "Add a second text" in flowcore.explain(model, "cat").record.no_evidence
    with pytest.raises(TooLong, match="is 256"):
        flowcore.explain(model, "cat " * 300, "cat")


@pytest.mark.parametrize(
    ("config", "pool", "read"),
    [
        ({"pooling_mode_cls_token": True}, lambda states: states[0], 2),
        ({"pooling_mode": "lasttoken"}, lambda states: states[-1], 2),
        ({"pooling_mode": ["max", "mean"]}, lambda states: torch.cat([states.amax(0), states.mean(0)]), 9),
    ],
)
def test_a_model_s_own_pooling_and_last_layer_are_used(config, pool, read, tmp_path):
    folder = tiny_models.save("bert-embedder", tmp_path)
    tiny_models.save_pooling(folder, config, "Dense", "Normalize")
    dense = torch.nn.Linear(len(pool(torch.ones(2, 16))), 5).requires_grad_(False)
    settings = {"in_features": dense.in_features, "out_features": 5, "bias": True}
    (folder / "2_Dense").mkdir()
    (folder / "2_Dense/config.json").write_text(
        json.dumps(settings | {"activation_function": "torch.nn.Tanh"})
    )
    save_file(
        {f"linear.{key}": value for key, value in dense.state_dict().items()},
        folder / "2_Dense/model.safetensors",
    )
    model = flowcore.load_model(folder)
    vectors = [
        dense(pool(model.module(**model.tokenizer(text, return_tensors="pt"))[0][0])).tanh()
        for text in ("ab", "cde")
    ]
    result = flowcore.explain(model, "ab", "cde", effort=0)
    assert result.answer.value == pytest.approx(float(torch.cosine_similarity(*vectors, dim=0)), abs=1e-5)
    assert len(result.targets) == read
    tiny_models.save_pooling(folder, config, "Whitening")
    with pytest.raises(ModelError, match="Whitening step"):
        flowcore.load_model(folder)


@pytest.mark.parametrize(
    ("name", "padding"), [("clip", {}), ("siglip", {"padding": "max_length", "max_length": 14})]
)
def test_a_photo_and_a_caption_get_the_model_s_own_cosine(name, padding, tiny):
    model = tiny(name)
    result = flowcore.explain(model, "a fine cat", image=PHOTO, effort=0)
    last = [at for at, token in enumerate(result.record.tokens) if token.kind == "text"][-4:]
    for text, answer in (("a fine cat", result.answer), ("a fine", result.without(last))):
        ids = model.tokenizer(text, return_tensors="pt", **padding).input_ids
        output = model.module(ids, **model.image_processor(PHOTO, return_tensors="pt"))
        assert answer.value == pytest.approx(float(output.image_embeds @ output.text_embeds.T), abs=1e-5)
    assert result.matches().values.shape == (16, 3) and result.figure("matches").layout.images


def test_a_photo_s_regions_get_their_own_measured_effects(tiny):
    """With one region that differs from a blank photo, no other can have any."""
    picture = np.zeros((32, 32, 3), np.uint8)
    picture[8:16, 16:24] = (255, 0, 0)
    processor = transformers.SiglipImageProcessorPil(**tiny_models.SQUEEZE, image_mean=[0, 0, 0])
    options = {"tokenizer": tiny("siglip").tokenizer, "processor": processor}
    sizes = abs(
        flowcore.explain(tiny_models.build("siglip"), "a cat", image=picture, **options).scores("evidence")[
            :16
        ]
    )
    assert sizes.argmax() == 6 and np.sort(sizes)[-2] < 1e-3 * sizes[6]


@pytest.mark.parametrize("name", ["llava", "qwen2-vl", "qwen3-vl", "gemma3"])
def test_a_photo_s_answer_is_that_of_a_plain_pass_and_the_model_also_takes_text_alone(name, tiny):
    model = tiny(name)
    result = flowcore.explain(model, **MODELS[name][-1], effort=0)
    ids = torch.tensor([result.reruns.probe.encoded.ids])
    inputs = dict(model.image_processor(PHOTO, return_tensors="pt", **result.reruns.probe._options))
    kinds = {"llava": None, "gemma3": "token_type_ids"}.get(name, "mm_token_type_ids")
    inputs |= {kinds: (ids == model.module.config.image_token_id).int()} if kinds else {}
    inputs.pop("num_crops", None)
    assert result.answer.value == pytest.approx(
        float(model.module(ids, **inputs).logits[0, -1].softmax(0).max()), abs=1e-5
    )
    alone = model.module(**model.tokenizer("a cat", return_tensors="pt")).logits[0, -1].softmax(0).max()
    assert flowcore.explain(model, "a cat", effort=0).answer.value == pytest.approx(float(alone), abs=1e-5)


@pytest.mark.parametrize(
    ("name", "texts", "strategy"),
    [
        ("bert-classifier", ("x" * 30,), True),
        ("bert-classifier", ("x" * 30, "ab"), True),
        ("bert-classifier", ("x" * 31, "y" * 30), True),
        ("bert-classifier", ("x" * 30, "y" * 30), True),
        ("bert-questions", ("q" * 11, "c" * 30), "only_second"),
    ],
)
def test_a_long_text_is_refused_unless_the_part_that_a_pipeline_keeps_is_asked_for(
    name, texts, strategy, tmp_path
):
    model = flowcore.load_model(tiny_models.save(name, tmp_path, max_position_embeddings=20))
    with pytest.raises(TooLong, match=r"limit for .* is 20"):
        flowcore.explain(model, *texts)
    result = flowcore.explain(model, *texts, truncate=True, effort=0)
    assert (
        result.reruns.probe.encoded.ids
        == model.tokenizer(*texts, truncation=strategy, max_length=20).input_ids
    )
    reopened = flowcore.load(storage.to_bytes(result))
    dropped = len(model.tokenizer(*texts).input_ids) - 20
    assert (
        "(shortened text)" in captions.headline(reopened)
        and f"{dropped} tokens at its end" in tables.notes(reopened)[0]
    )
    assert not flowcore.explain(model, "a", "b", truncate=True, effort=0).record.notes


def test_zero_shot_shortens_the_text_and_never_the_hypothesis(tmp_path):
    model = flowcore.load_model(tiny_models.save("bert-zero-shot", tmp_path, max_position_embeddings=20))
    options = {"labels": ["a", "bcd"], "hypothesis": "{}!", "effort": 0}
    cut = flowcore.explain(model, "x" * 30, truncate=True, **options)
    assert cut.record.dropped == 17 and cut.answer == flowcore.explain(model, "x" * 13, **options).answer


def test_tokens_are_placed_on_the_text_when_a_tokenizer_gives_no_offsets():
    text = "Él saw, a Cat ☃ too"
    spans = offsets.aligned(text, ["el", "saw", "", "a", "ca", "t", "<unk>", "too"])
    assert [text[start:stop] for start, stop in spans] == ["Él", "saw", "", "a", "Ca", "t", "☃", "too"]
