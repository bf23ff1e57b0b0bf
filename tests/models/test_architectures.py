"""The popular architectures against transformers, and the checkpoints that a name alone would get wrong."""

import json
import os
from pathlib import Path

import numpy as np
import pytest
import sentencepiece
import torch
import transformers
from safetensors.torch import load_file, save_file

import flowcore
from benchmarks.architectures import __main__ as sweep
from benchmarks.architectures import tiny as shrunk
from benchmarks.architectures.checking import AGREES, EVIDENCE_ONLY, REFUSED, check
from benchmarks.architectures.tasks import TASKS
from flowcore import InputError, ModelError
from flowcore.analysis.answers import answer_map
from flowcore.models import capture, gradients, memory, request
from flowcore.sharing import storage, tables
from tests import tiny_models
from tests.tiny_models import GROUPED, MODELS, PHOTO, build, byte_tokenizer

POPULAR = {
    ("classes", AGREES): "bert roberta distilbert deberta-v2 electra modernbert eurobert bart t5 qwen3",
    ("tags", AGREES): "xlm-roberta albert",
    ("answers", REFUSED): "longformer",
    ("masks", AGREES): "mobilebert mpnet",
    ("writing", AGREES): "gpt2 llama mistral mixtral qwen2 qwen3_moe gemma2 phi3 gpt_oss deepseek_v3 opt",
    ("writing", EVIDENCE_ONLY): "qwen3_5_text qwen3_next lfm2 jamba granitemoehybrid falcon_h1",
    ("writing", REFUSED): "xlnet mamba",
    ("rewriting", AGREES): "marian t5gemma",
    ("multimodal", AGREES): "gemma3 llama4",
    ("photos", AGREES): "beit siglip",
    ("backbones", REFUSED): "vit_mae mobilevit",
}
TEXT = "the cat sat on a mat"


@pytest.mark.parametrize(
    ("task", "verdict", "name"), [(*key, name) for key, names in POPULAR.items() for name in names.split()]
)
def test_a_popular_architecture_ends_as_the_published_table_says(task, verdict, name):
    outcome = check(task, name)
    assert outcome.verdict == verdict, outcome.reason
    table = sweep.PAGE.read_text("utf-8").split(f"### {TASKS[task].title}\n")[1].split("###")[0]
    assert next(row for row in table.splitlines() if f"`{name}`" in row).startswith(
        f"| {sweep.result(outcome)} |"
    )


def model_of(kind, is_framed=True, **settings):
    kind = getattr(transformers, kind)
    module = shrunk.model_of(kind, shrunk.config_of(kind.config_class, **settings))
    return flowcore.load_model(module, tokenizer=shrunk.tokenizer_of(is_framed))


@pytest.mark.parametrize(
    ("kind", "settings", "read"),
    [
        ("ModernBertForSequenceClassification", {"classifier_pooling": "mean"}, range(8)),
        ("ModernBertForSequenceClassification", {"classifier_pooling": "cls"}, [0]),
        ("EuroBertForSequenceClassification", {}, range(8)),
        ("LlamaForSequenceClassification", {"pad_token_id": 2}, [6]),
        ("LlamaForSequenceClassification", {"pad_token_id": None}, [7]),
        (
            "Qwen3NextForSequenceClassification",
            {"pad_token_id": 2, "layer_types": ["full_attention", "linear_attention"]},
            [6],
        ),
        ("XLNetForSequenceClassification", {}, [7]),
    ],
)
def test_flow_leads_to_the_tokens_that_the_head_is_seen_to_read(kind, settings, read):
    assert flowcore.explain(model_of(kind, **settings), TEXT, effort=0).targets.tolist() == list(read)


def test_a_hybrid_keeps_its_evidence_and_loses_what_follows_attention_alone():
    layers = {"num_hidden_layers": 4, "layer_types": ["conv", "full_attention", "conv", "conv"]}
    result = flowcore.explain(model_of("Lfm2ForCausalLM", False, **layers), TEXT, generate=2)
    assert set(result.trust().checks) == {
        "evidence",
        "attention",
        "attnlrp",
        "integrated-gradients",
        "occlusion",
        "random",
    }
    for one in (result, flowcore.load(storage.to_bytes(result))):
        assert one.methods == ("evidence", "attention") and "only 1 of its 4 layers" in one.to_html()
        assert "only 1 of its 4 layers" in tables.to_text(one) and one.figure("waterfall").data
        for call, *given in (
            (one.scores, "rollout"),
            (one.matrix, "evidence"),
            (one.route, 1),
            (one.map,),
            (one.figure, "map"),
        ):
            with pytest.raises(InputError, match="only 1 of its 4 layers"):
                call(*given)
    assert answer_map(result, "attention").scores.any(axis=1).all()


def test_a_sink_s_share_is_shown_and_is_not_spread_over_the_tokens(tiny):
    result = flowcore.explain(tiny("gpt-oss"), "a cat", effort=0)
    maps = (
        tiny("gpt-oss")
        .module(torch.tensor([result.reruns.probe.encoded.ids]), output_attentions=True)
        .attentions
    )
    assert result.record.notes[0].startswith(
        f"{1 - torch.cat(maps).sum(dim=3).mean():.0%} of this model's attention"
    )
    reach = torch.eye(5)[-1]
    for weights in maps[::-1]:
        reach = reach @ (weights[0].mean(dim=0) + torch.eye(5)) / 2
    np.testing.assert_allclose(
        flowcore.load(storage.to_bytes(result)).view(residual=True).scores("rollout"), reach, atol=1e-6
    )


def test_a_model_that_shuffles_its_patches_is_refused():
    module = transformers.ViTMAEModel(transformers.ViTMAEConfig(**tiny_models.PIXELS, mask_ratio=0.0))
    with pytest.raises(ModelError, match="shuffles"):
        flowcore.explain(module, image=PHOTO, processor=tiny_models.image_processor("vit"))


def test_several_predicted_numbers_are_values_and_not_classes():
    model = model_of(
        "BertForSequenceClassification", problem_type="regression", id2label={0: "joy", 1: "Fear"}
    )
    expected = model.module(**model.tokenizer(TEXT, return_tensors="pt")).logits[0].tolist()
    first = flowcore.explain(model, TEXT, effort=0)
    assert [first.answer.value, first.ask("fear").answer.value] == pytest.approx(expected, abs=1e-5)
    assert not first.answer.is_probability and list(tables.to_json(first)["outputs"]) == ["joy", "Fear"]


@pytest.mark.parametrize("first", [0, 1])
def test_labels_stay_whole_whichever_number_they_count_from(first):
    names = ["$1,000 or more", "Yes, refund", "Yes, replace"]
    model = model_of(
        "BertForSequenceClassification", id2label=dict(enumerate(names, first)), return_dict=False
    )
    chances = model.module(**model.tokenizer(TEXT, return_tensors="pt")).logits[0].softmax(0).tolist()
    assert dict(flowcore.explain(model, TEXT, effort=0).answer.candidates) == pytest.approx(
        dict(zip(names, chances, strict=True))
    )
    model.module.config.id2label = {0: "a", 1: "b"}
    with pytest.raises(ModelError, match="3 outputs, but its config's id2label names 2"):
        flowcore.explain(model, TEXT)


def test_a_classifier_saved_without_its_pooler_is_refused(tmp_path):
    model = build("bert-classifier")
    model.save_pretrained(
        tmp_path, state_dict={key: one for key, one in model.state_dict().items() if "pooler" not in key}
    )
    byte_tokenizer(True).save_pretrained(tmp_path)
    with pytest.raises(ModelError, match=r"lacks trained weights for bert\.pooler"):
        flowcore.load_model(tmp_path)


def writer(name, **settings):
    module = build(name)
    module.generation_config.update(**settings)
    return flowcore.load_model(module, tokenizer=byte_tokenizer(name == "bart"))


def test_a_forced_token_is_shown_as_forced_and_the_first_choice_is_explained():
    result = flowcore.explain(
        writer("bart", forced_bos_token_id=0, forced_eos_token_id=2, eos_token_id=2), "a cat", generate=3
    )
    assert (result.record.forced, result.record.step) == ((0, 2), 1) and not result.answer.rejected
    assert "force “<s>” and “</s>”" in result.record.notes[1] and "unfinished" in result.record.notes[0]
    forced = flowcore.load(storage.to_bytes(result.ask(step=0)))
    assert forced.answer is None and "did not choose this token" in forced.to_html()
    assert answer_map(result, "evidence").scores.any(axis=1).tolist() == [False, True, False]


def test_a_suppressed_favourite_is_named():
    favourite = flowcore.explain(writer("gpt2"), "a cat", generate=1, effort=0)
    model = writer("gpt2", suppress_tokens=list(favourite.reruns.probe.answer_ids))
    result = flowcore.explain(model, "a cat", generate=1, effort=0)
    assert result.answer.candidates[0][0] == favourite.answer.label and "ruled out" in result.record.notes[-1]


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("gpt2", {"do_sample": True, "num_return_sequences": 2, "return_dict_in_generate": True}),
        ("bart", {"num_beams": 3, "num_return_sequences": 2, "min_new_tokens": 9, "no_repeat_ngram_size": 1}),
    ],
)
def test_a_checkpoint_s_way_of_sampling_changes_nothing(name, settings):
    found, plain = (
        flowcore.explain(writer(name, **one), "a cat", generate=3, effort=0) for one in (settings, {})
    )
    assert found.record.generated == plain.record.generated


def test_a_decoder_with_no_start_token_starts_as_transformers_does():
    result = flowcore.explain(
        model_of("MBartForConditionalGeneration", decoder_start_token_id=None), TEXT, generate=2, effort=0
    )
    assert result.reruns.probe.encoded.ids[-1] == 0 and result.answer.label == result.answer.candidates[0][0]


def test_a_template_s_own_start_token_is_not_doubled(tiny):
    for start in ("<s>", ""):
        tokenizer = byte_tokenizer(True)
        tokenizer.chat_template = start + tokenizer.chat_template
        options = {"tokenizer": tokenizer, "processor": tiny("llava").image_processor, "effort": 0}
        assert (
            flowcore.explain(build("llava"), **MODELS["llava"][-1], **options).reruns.probe.prompt.ids.count(
                0
            )
            == 1
        )


def test_thinking_can_be_turned_off():
    tokenizer = byte_tokenizer(False)
    tokenizer.chat_template += "{% if enable_thinking is false %}<mask>{% endif %}"
    model = flowcore.load_model(build("qwen3"), tokenizer=tokenizer)
    ends = [
        flowcore.explain(model, "a", generate=1, thinking=one, effort=0).tokens[-1]
        for one in (None, True, False)
    ]
    assert ends == [":", ":", "<mask>"]


@pytest.fixture(scope="module")
def pieces(tmp_path_factory):
    """A SentencePiece model, and its vocabulary."""
    folder = tmp_path_factory.mktemp("pieces")
    with (folder / "spm.model").open("wb") as file:
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter([TEXT, "The dog ran under logs"]),
            model_writer=file,
            vocab_size=26,
            pad_id=3,
            minloglevel=2,
            hard_vocab_limit=False,
        )
    reader = sentencepiece.SentencePieceProcessor(str(folder / "spm.model"))
    (folder / "vocab.json").write_text(json.dumps({reader.id_to_piece(at): at for at in range(len(reader))}))
    return str(folder / "spm.model"), str(folder / "vocab.json")


def saved(kind, folder, **settings):
    kind = getattr(transformers, kind)
    shrunk.model_of(kind, shrunk.config_of(kind.config_class, **settings)).save_pretrained(folder)
    return folder


def test_tokenizers_that_come_only_as_sentencepiece_files_work(pieces, tmp_path):
    model_file, vocabulary = pieces
    size = len(json.loads(Path(vocabulary).read_text()))
    transformers.MarianTokenizer(model_file, model_file, vocabulary).save_pretrained(
        saved(
            "MarianMTModel",
            tmp_path / "a",
            vocab_size=size,
            decoder_vocab_size=size,
            forced_eos_token_id=None,
        )
    )
    (saved("DebertaV2ForSequenceClassification", tmp_path / "b") / "spm.model").write_bytes(
        Path(model_file).read_bytes()
    )
    for folder in (tmp_path / "a", tmp_path / "b"):
        result = flowcore.explain(folder, "The cat sat", effort=0)
        assert [unit.token.label for unit in result.units] == ["The", "cat", "sat"]


def test_a_translator_is_told_its_languages(pieces, tmp_path):
    transformers.M2M100Tokenizer(*pieces[::-1]).save_pretrained(
        saved("M2M100ForConditionalGeneration", tmp_path, vocab_size=160)
    )
    model = flowcore.load_model(tmp_path)
    result = flowcore.explain(
        model, "the cat", generate=3, source_language="DE", target_language="fr", effort=0
    )
    probe, code = result.reruns.probe, model.tokenizer.get_lang_id
    assert (probe.encoded.ids[0], probe.answer_ids[0], result.record.step) == (code("de"), code("fr"), 1)
    assert model.tokenizer.src_lang == "en"
    with pytest.raises(InputError, match="no language “french”; try fr"):
        flowcore.explain(model, "the cat", target_language="french")


def test_a_checkpoint_that_asks_for_kernels_gets_none(tmp_path):
    folder = tiny_models.save("llama", tmp_path)
    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps(config | {"attn_implementation": "flash_attention_2"}))
    model, seen = flowcore.load_model(folder), set()
    with model.module.register_forward_hook(lambda *_: seen.add(os.environ.get("USE_HUB_KERNELS"))):
        assert flowcore.explain(model, "a cat").answer and seen == {"NO"}
    assert "USE_HUB_KERNELS" not in os.environ


def test_mxfp4_weights_are_unpacked_rather_than_given_to_a_kernel(tmp_path):
    folder = tiny_models.save("gpt-oss", tmp_path, hidden_size=32, intermediate_size=32)
    weights = load_file(folder / "model.safetensors")
    for name in [name for name in weights if name.endswith(("experts.gate_up_proj", "experts.down_proj"))]:
        experts, _, rows = weights.pop(name).shape
        # Each byte holds two weights. Code 2 stands for 1.0, and a scale of 124 for 2⁻³.
        weights[f"{name}_blocks"] = torch.full((experts, rows, 1, 16), 0x22, dtype=torch.uint8)
        weights[f"{name}_scales"] = torch.full((experts, rows, 1), 124, dtype=torch.uint8)
    save_file(weights, folder / "model.safetensors", {"format": "pt"})
    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(
        json.dumps(config | {"quantization_config": {"quant_method": "mxfp4"}})
    )
    model = flowcore.load_model(folder)
    assert (model.module.model.layers[0].mlp.experts.down_proj == 0.125).all()
    assert flowcore.explain(model, "a cat", effort=0).answer


def test_the_memory_estimate_covers_what_a_pass_really_holds():
    shape = {
        "hidden_size": 256,
        "intermediate_size": 896,
        "num_attention_heads": 8,
        "head_dim": 32,
        "num_key_value_heads": 2,
    }
    model = flowcore.load_model(build("llama", **GROUPED | shape), tokenizer=byte_tokenizer(False))
    weights, held = {weight.untyped_storage().data_ptr() for weight in model.module.parameters()}, {}

    def note(tensor):
        held[tensor.untyped_storage().data_ptr()] = tensor.untyped_storage().nbytes()
        return tensor

    probe = capture.prepare(model, request.ModelInput("a" * 64))
    probe.select_step(0)
    with torch.autograd.graph.saved_tensors_hooks(note, lambda tensor: tensor):
        traced = gradients.forward(probe, np.ones(64, bool), rules=True)
    measured = sum(size for place, size in held.items() if place not in weights)
    assert traced.attention and measured <= memory.pass_bytes(model.module, 64) <= 2 * measured
