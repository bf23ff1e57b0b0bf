"""Models that their owners hold in memory, PEFT adapters, and lists of inputs."""

import json

import numpy as np
import peft
import pytest
import torch
import transformers
from transformers.modeling_outputs import SequenceClassifierOutput

import flowcore
from flowcore import InputError, ModelError
from flowcore.circuits import Tracer
from flowcore.models import catalogue, peft_adapters
from tests import tiny_models
from tests.tiny_models import MODELS, PHOTO, build, byte_tokenizer


def state_of(model):
    return (
        [
            (
                part.training,
                {name: dict(held) for name, held in vars(part).items() if name.endswith("_hooks")},
                set(vars(part)),
            )
            for part in model.modules()
        ],
        [
            (
                id(weight),
                weight.requires_grad,
                weight.device,
                weight.tolist(),
                weight.grad is not None and weight.grad.tolist(),
            )
            for weight in model.parameters()
        ],
        (model.config.to_dict(), model.config._attn_implementation),
    )


@pytest.mark.parametrize(
    "name", ["bert-classifier", "bert-tagger", "llama", "t5", "vit", "clip", "llava", "chronos"]
)
def test_an_object_in_training_is_explained_as_its_folder_is_and_left_as_it_was(name, tiny):
    model, loaded, example = build(name).train(), tiny(name), MODELS[name][-1]
    first, second, *_ = model.parameters()
    first.grad, second.requires_grad = torch.ones_like(first), False
    model.register_forward_hook(lambda *_: None)
    before = state_of(model)
    with torch.inference_mode():
        result = flowcore.explain(
            model, **example, tokenizer=loaded.tokenizer, processor=loaded.image_processor, effort=0
        )
    result.trust(curves=False)
    expected = flowcore.explain(loaded, **example, effort=0)
    for method in result.methods:
        np.testing.assert_allclose(result.scores(method), expected.scores(method), atol=1e-4)
    assert state_of(model) == before and result.record.revision == "in memory"


def test_a_pipeline_gives_its_own_answer_and_its_tokenizer_is_not_touched(tiny_folder):
    classify = transformers.pipeline("text-classification", str(tiny_folder("bert-classifier")))
    [piped] = classify("a cat")
    classify.tokenizer.backend_tokenizer.enable_truncation(4)
    result = flowcore.explain(classify, "a cat", effort=0)
    assert (result.answer.label, result.answer.value) == (
        piped["label"],
        pytest.approx(piped["score"], abs=1e-5),
    )
    assert classify.tokenizer.backend_tokenizer.truncation["max_length"] == 4
    assert result.record.model == tiny_folder("bert-classifier").name
    look = transformers.pipeline("image-classification", str(tiny_folder("vit")))
    assert flowcore.explain(look, image=PHOTO, effort=0).answer.value == pytest.approx(
        look(PHOTO)[0]["score"], abs=1e-3
    )


def test_the_class_decides_the_task_and_the_owner_s_hooks_still_act(tiny_folder):
    class Mine(transformers.BertForSequenceClassification):
        pass

    model = Mine.from_pretrained(tiny_folder("bert-encoder"))  # whose configuration names a bare encoder
    model.classifier.register_forward_hook(lambda _module, _inputs, out: out + out.new_tensor([0, 30]))
    result = flowcore.explain(torch.nn.DataParallel(model), "a cat", tokenizer=byte_tokenizer(True), effort=0)
    assert result.answer.label == "LABEL_1" and result.answer.output > 20


@pytest.mark.parametrize("is_named", [True, False])
def test_a_head_of_the_owner_s_own_is_explained_or_said_to_be_left_out(is_named):
    class Pooled(transformers.BertPreTrainedModel):
        def __init__(self, config):
            super().__init__(config)
            self.bert, self.head = transformers.BertModel(config), torch.nn.Linear(16, 2)
            self.post_init()

        def forward(self, **inputs):
            output = self.bert(**inputs)
            logits = self.head(output[0].mean(dim=1))
            return (
                SequenceClassifierOutput(logits=logits, attentions=output.attentions) if is_named else logits
            )

    model, tokenizer = Pooled(transformers.BertConfig(**tiny_models.WORDS)).eval(), byte_tokenizer(True)
    result = flowcore.explain(model, "a cat", tokenizer=tokenizer, effort=0)
    if is_named:
        chance = model(**tokenizer("a cat", return_tensors="pt")).logits.softmax(1).max().item()
        assert result.answer.value == pytest.approx(chance, abs=1e-5) and len(result.targets) == 7
    else:
        assert "no adapter for the head of a Pooled" in result.record.no_evidence


def test_a_bare_encoder_pools_as_its_checkpoint_says(real):
    loaded = real(catalogue.MINILM)
    model = transformers.AutoModel.from_pretrained(catalogue.MINILM)
    found = flowcore.explain(model, "a dog", "a puppy", tokenizer=loaded.tokenizer, effort=0).answer.value
    assert found == pytest.approx(flowcore.explain(loaded, "a dog", "a puppy", effort=0).answer.value)


def test_a_result_is_never_rerun_on_weights_that_were_trained_since():
    model = build("bert-classifier")
    result = flowcore.explain(model, "a fine cat", tokenizer=byte_tokenizer(True), effort=0)
    model(torch.tensor([[0, 9, 2]])).logits.sum().backward()
    torch.optim.SGD(model.parameters(), 0.1).step()
    with pytest.raises(ModelError, match="have changed since"):
        result.trust()


@pytest.mark.parametrize(
    ("given", "options", "reason"),
    [
        (lambda: build("gpt2"), {}, "pass it as tokenizer="),
        (
            lambda: build("gpt2", vocab_size=99),
            {"tokenizer": byte_tokenizer(True)},
            "264 tokens and .* has 99",
        ),
        (lambda: build("vit"), {}, "pass it as processor="),
        (lambda: build("vit"), {"dtype": "float16"}, "runs in its own precision"),
        (lambda: torch.nn.Linear(2, 2), {}, "This Linear is not a transformers model"),
        (lambda: "some/model", {"tokenizer": byte_tokenizer(True)}, "brings its own tokenizer"),
    ],
)
def test_what_an_object_lacks_is_named(given, options, reason):
    with pytest.raises(InputError, match=reason):
        flowcore.load_model(given(), **options)


def test_a_tokenizer_that_may_be_another_model_s_is_pointed_out():
    result = flowcore.explain(build("gpt2", vocab_size=400), "a", tokenizer=byte_tokenizer(False), effort=0)
    assert "another model's tokenizer" in result.record.notes[0]


def test_a_list_of_inputs_gives_a_list_of_explanations(tiny):
    model = tiny("bert-classifier")
    results = flowcore.explain(model, ["a", "b c"], "d", effort=0)
    assert [one.answer for one in results] == [
        flowcore.explain(model, text, "d", effort=0).answer for text in ("a", "b c")
    ]
    assert flowcore.explain(model, []) == []
    assert len(flowcore.explain(tiny("vit"), image=[PHOTO, PHOTO], effort=0)) == 2
    assert len(flowcore.explain(tiny("chronos"), series=[np.arange(9.0), [3, 1, 2]], effort=0)) == 2
    assert flowcore.explain(tiny("chronos"), series=[3, 1, 2], effort=0).answer
    with pytest.raises(InputError, match=r"Input 2 of 2: .*empty"):
        flowcore.explain(model, ["a", " "], effort=0)
    with pytest.raises(InputError, match="text has 2 and text_pair has 1"):
        flowcore.explain(model, ["a", "b"], ["c"])


def lora(model, task):
    torch.manual_seed(1)
    targets = ["query", "value"] if task == "SEQ_CLS" else ["q_proj", "v_proj"]
    return peft.get_peft_model(
        model, peft.LoraConfig(task_type=task, r=2, target_modules=targets, init_lora_weights=False)
    ).eval()


@pytest.mark.parametrize(
    ("base", "loader", "task"),
    [
        (
            "bert-encoder",
            lambda folder: transformers.AutoModelForSequenceClassification.from_pretrained(
                folder, num_labels=4
            ),
            "SEQ_CLS",
        ),
        ("llama", transformers.AutoModelForCausalLM.from_pretrained, "CAUSAL_LM"),
    ],
)
def test_an_adapter_is_explained_as_an_object_and_as_a_folder(
    base, loader, task, tiny, tiny_folder, tmp_path
):
    adapted, tokenizer = lora(loader(tiny_folder(base)), task), tiny(base).tokenizer
    adapted.save_pretrained(tmp_path)

    def chance():
        logits = adapted(**tokenizer("a cat", return_tensors="pt")).logits.detach()
        return float(logits.flatten(0, -2)[-1].softmax(0).max())

    for model in (flowcore.load_model(adapted, tokenizer=tokenizer), flowcore.load_model(tmp_path)):
        result = flowcore.explain(model, "a cat")
        assert result.answer.value == pytest.approx(chance(), abs=1e-5) and result.handovers.edges.any()
    with adapted.disable_adapter():
        assert abs(chance() - result.answer.value) > 1e-3
    if task == "CAUSAL_LM":
        with pytest.raises(ModelError, match="would miss its adapter"):
            Tracer(model.module, tokenizer)


def test_an_adapter_that_cannot_be_used_says_why(tiny_folder, tmp_path, monkeypatch):
    tuned = peft.get_peft_model(
        build("gpt2"), peft.PromptTuningConfig(task_type="CAUSAL_LM", num_virtual_tokens=2)
    )
    with pytest.raises(ModelError, match="prompt-tuning"):
        flowcore.load_model(tuned, tokenizer=byte_tokenizer(False))
    # Its head reads a pooler that neither the base model nor the adapter holds.
    base = tiny_models.save("bert-tagger", tmp_path / "base")
    folder = tmp_path / "adapter"
    lora(transformers.AutoModelForSequenceClassification.from_pretrained(base), "SEQ_CLS").save_pretrained(
        folder
    )
    with pytest.raises(ModelError, match=r"lacks trained weights for bert\.pooler"):
        flowcore.load_model(folder)
    settings = json.loads((folder / "adapter_config.json").read_text())
    (folder / "adapter_config.json").write_text(
        json.dumps(settings | {"base_model_name_or_path": "/gone/base"})
    )
    with pytest.raises(ModelError, match="its base model is missing"):
        flowcore.load_model(folder)
    monkeypatch.setattr(peft_adapters, "find_spec", lambda name: None)
    with pytest.raises(ModelError, match=r"pip install 'flowcore\[peft\]'"):
        flowcore.load_model(folder)
