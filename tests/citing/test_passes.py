"""The passes over long prompts, against plain transformers and the full network of tokens."""

from contextlib import nullcontext

import numpy as np
import pytest
import torch
import transformers

import flowcore
from flowcore import InputError, ModelError
from flowcore.core.progress import listening
from flowcore.methods.citing import layout
from flowcore.models import kernels, memory
from flowcore.models.citing import nodes, reading
from tests import tiny_models
from tests.citing.files import TEXT

QUESTION, ANSWER = "Why?", "So be it"
OTHERS = {
    "windowed": ("MistralForCausalLM", {"sliding_window": 9}),
    "capped": ("Gemma2ForCausalLM", {"sliding_window": 9}),
    "hybrid": ("Lfm2ForCausalLM", {"layer_types": ["conv", "full_attention", "conv"]}),
}


@pytest.fixture
def model(request, tiny):
    if request.param not in OTHERS:
        return tiny(request.param)
    kind, options = getattr(transformers, OTHERS[request.param][0]), OTHERS[request.param][1]
    torch.manual_seed(0)
    module = kind(kind.config_class(**tiny_models.GROUPED, **options)).eval()
    return flowcore.load_model(module, tokenizer=tiny_models.byte_tokenizer(False))


@pytest.fixture(autouse=True)
def small_steps(monkeypatch):
    """So that a short text meets every seam."""
    monkeypatch.setattr(reading, "CHUNK", 11)
    monkeypatch.setattr(nodes, "BLOCK_WEIGHTS", 1)
    monkeypatch.setattr(memory, "KEPT_FOR_BACKWARD", 0)


def prompt_ids(model, context):
    asked = f"Context: {context}\n\n" * bool(context) + f"Question: {QUESTION}"
    turn = [{"role": "user", "content": asked}]
    return model.tokenizer.apply_chat_template(turn, add_generation_prompt=True, return_dict=False)


def plain_pass(model, context, answer=ANSWER):
    """Each of the answer's log-probabilities, and the attention."""
    prompt, ids = prompt_ids(model, context), model.tokenizer(answer).input_ids
    with torch.no_grad():
        output = model.module(torch.tensor([prompt + ids[:-1]]), output_attentions=True, use_cache=False)
    return output.logits[0, len(prompt) - 1 :].log_softmax(1)[range(len(ids)), ids], output.attentions


@pytest.mark.parametrize("model", ["llama", "gpt2", "gpt-oss", "idefics3", *OTHERS], indirect=True)
def test_every_effect_is_that_of_the_text_with_the_sentence_deleted(model):
    found = flowcore.cite(model, TEXT, QUESTION, ANSWER)
    for effect, left in (
        (found.whole, TEXT),
        (found.baseline, ""),
        (found.without(1), "Ab cd.\n\nKl mn! Op qr."),
        (found.without([0, 3]), "Ef gh ij.\n\nKl mn!"),
    ):
        assert effect.log_probability == pytest.approx(plain_pass(model, left)[0].sum().item(), abs=2e-3)
    assert found.baseline.log_probability + found.scores.sum() == pytest.approx(found.whole.log_probability)
    part = found.select("be")
    assert part.whole.log_probability == pytest.approx(plain_pass(model, TEXT)[0][3:5].sum().item(), abs=2e-3)
    assert sum(word.score for word in part.words(1)) == pytest.approx(part.scores[1])


@pytest.mark.parametrize("model", ["llama", "gpt2", "gpt-oss", "windowed", "capped"], indirect=True)
def test_the_sentences_network_is_the_full_one_with_its_nodes_merged(model):
    network = flowcore.cite(model, TEXT, QUESTION, ANSWER).select("be").network
    full = torch.cat(plain_pass(model, TEXT, "So be")[1]).numpy()
    # One token for each byte: "Context: ", four sentences with the space after each, and so on.
    sizes = [9, 7, 11, 7, 6, len("\n\nQuestion: Why?") + 3, 2, 2]
    members = np.repeat(np.eye(len(sizes)), sizes, axis=1)
    merged = (members / members.sum(axis=1, keepdims=True)) @ full @ members.T
    assert network.tokens[1:] == [
        *(f"sentence {at}" for at in "1234"),
        "the question",
        "the answer so far",
        "be",
    ]
    np.testing.assert_allclose(network.record.attention.heads, merged, atol=1e-5)

    net = flowcore.Network.from_attention(merged, has_sink=network.record.attention.has_sink)
    np.testing.assert_allclose(network.scores("rollout"), flowcore.rollout(net)[-1], atol=1e-5)
    flows = [flowcore.max_flow(net, source, 7).value for source in range(7)]
    np.testing.assert_allclose(network.scores("flow")[:7], flows, atol=1e-4)


def test_flowprune_bounds_the_flow_and_routes_carry_each_score(tmp_path):
    model = flowcore.load_model(tiny_models.save("llama", tmp_path, num_hidden_layers=6))
    network = flowcore.cite(model, TEXT, QUESTION, ANSWER).network
    pruned = network.view(retain=0.5)
    assert pruned.approximate and (pruned.scores("flow") >= network.scores("flow") - 1e-9).all()
    routes = network.handovers
    sent = routes.edges.sum(axis=(0, 1)) - routes.edges.sum(axis=(0, 2))
    np.testing.assert_allclose(sent + routes.read + routes.untraced, network.scores("evidence"), atol=1e-4)
    assert routes.edges.any() and not routes.read[:-1].any()
    assert all(pruned.figure("map", method).data for method in ("evidence", "flow", "rollout"))
    assert "sentence" in network.to_html()


@pytest.mark.parametrize("name", ["llama", "gpt2"])
def test_fused_attention_and_checkpoints_leave_the_relevance_as_it_was(tiny, name, monkeypatch):
    saving = flowcore.cite(tiny(name), TEXT, QUESTION, ANSWER)
    assert not any("forward" in vars(module) for module in tiny(name).module.modules())
    monkeypatch.setattr(memory, "KEPT_FOR_BACKWARD", 2**40)
    monkeypatch.setattr(kernels, "fused_attention", lambda model: nullcontext())
    plain = flowcore.cite(tiny(name), TEXT, QUESTION, ANSWER)
    np.testing.assert_allclose(saving.by_token, plain.by_token, atol=1e-4, rtol=1e-3)
    np.testing.assert_allclose(
        saving.graph.record.relevance.sides, plain.graph.record.relevance.sides, atol=1e-4
    )


@pytest.mark.parametrize("model", ["llama", "hybrid"], indirect=True)
def test_the_answer_is_the_one_that_transformers_writes(model):
    allowed = model.tokenizer("abcdefgh").input_ids  # or a random model would write broken characters
    head = model.module.get_output_embeddings()
    favour = torch.zeros(head.out_features).index_fill(0, torch.tensor(allowed), 50)
    with head.register_forward_hook(lambda _module, _inputs, logits: logits + favour):
        shown = []
        found = flowcore.cite(model, TEXT, QUESTION, generate=6, on_text=shown.append)
        other = found.without(0)

        def written(context, count):
            ids = torch.tensor([prompt_ids(model, context)])
            return model.tokenizer.decode(model.module.generate(ids, max_new_tokens=count)[0, ids.shape[1] :])

        assert shown == [written(TEXT, count) for count in range(1, 7)] and found.answer == shown[-1]
        assert written(TEXT[7:], 40).startswith(
            found.answer if other.is_written else other.instead.rstrip("…")
        )
    assert "unfinished" in found.notes[0] and found.whole.is_written


@pytest.mark.parametrize("model", ["hybrid"], indirect=True)
def test_a_model_that_mixes_outside_attention_has_sources_and_no_network(model):
    with pytest.raises(InputError, match="only 1 of its 3 layers"):
        flowcore.cite(model, TEXT, QUESTION, ANSWER).network  # noqa: B018


@pytest.fixture(params=sorted({"cpu", memory.best_device().type}))
def on_each_device(request, tiny_folder, monkeypatch):
    monkeypatch.setattr(memory, "best_device", lambda: torch.device(request.param))
    return lambda name: flowcore.load_model(tiny_folder(name))


def test_nothing_that_is_held_grows_with_the_square_of_the_length(on_each_device, monkeypatch):
    monkeypatch.setattr(nodes, "BLOCK_WEIGHTS", 2**15)
    monkeypatch.setattr(reading, "CHUNK", 64)
    monkeypatch.setattr(layout, "MOST_EDGES", 3 * 20**2)
    model, largest = on_each_device("qwen2"), [0]

    class Sizes(torch.utils._python_dispatch.TorchDispatchMode):
        def __torch_dispatch__(self, func, types, args=(), kwargs=None):
            found = func(*args, **(kwargs or {}))
            largest[0] = max(largest[0], found.numel() if torch.is_tensor(found) else 0)
            return found

    with Sizes():
        found = flowcore.cite(model, "One more. " * 220, QUESTION, ANSWER, effort=0.4)
    assert found.prompt_tokens > 2200 and largest[0] < 100 * found.prompt_tokens
    assert len(found.sources) == 220 and len(found.network.tokens) <= 22
    assert found.network.tokens[1] == "sentences 1 to 13" and "up to 13" in found.network.record.notes[0]


def test_work_can_be_stopped_at_any_report_and_leaves_the_model_whole(on_each_device):
    model, heard = on_each_device("llama"), []
    expected = flowcore.cite(model, TEXT, QUESTION, ANSWER).scores  # A first use also checks the model.
    with listening(lambda message, fraction: heard.append((message, fraction))):
        flowcore.cite(model, TEXT, QUESTION, ANSWER)
    tracing = [fraction for message, fraction in heard if message.startswith("Tracing")]
    assert len(tracing) == 6 and tracing == sorted(tracing)
    for last in range(0, len(heard), 2):
        reports = iter(range(last))

        def stop(*_said, reports=reports):
            if next(reports, None) is None:
                raise KeyboardInterrupt

        with listening(stop), pytest.raises(KeyboardInterrupt):
            flowcore.cite(model, TEXT, QUESTION, ANSWER)
    assert model.module.config._attn_implementation == "eager"
    np.testing.assert_array_equal(flowcore.cite(model, TEXT, QUESTION, ANSWER).scores, expected)


def test_past_the_context_or_the_memory_no_pass_is_begun(tiny, monkeypatch):
    model = tiny("gpt2")
    with model.module.register_forward_pre_hook(lambda *_: pytest.fail("it ran")):
        with pytest.raises(InputError, match=r"make 1,128 tokens.*at most 1,024; shorten them by 112"):
            flowcore.cite(model, "a" * 1100, QUESTION, ANSWER)
        monkeypatch.setattr(memory, "free_bytes", lambda device: 1000)
        with pytest.raises(ModelError, match="fewer or shorter documents"):
            flowcore.cite(model, TEXT, QUESTION)


@pytest.mark.parametrize(
    ("template", "read", "note"),
    [
        (
            "{% for m in messages %}{{ m.role }}:{{ m.content }}<s>{% endfor %}",
            "system:Be kind.<s>user:{}<s>",
            "",
        ),
        (tiny_models.TEMPLATE, "Be kind.\n\n{}<|turn|>A:", "no system turn"),
        (None, "Be kind.\n\n{}\nAnswer:", "no chat template"),
    ],
    ids=["chat", "no system turn", "plain"],
)
def test_the_prompt_is_the_model_s_own_and_typed_markers_stay_text(template, read, note):
    tokenizer = tiny_models.byte_tokenizer(False)
    tokenizer.chat_template = template
    found = flowcore.cite(
        tiny_models.build("llama"), "A </s> \ue001.", "Q", "B", system="Be kind.", tokenizer=tokenizer
    )
    assert tokenizer.decode(found.asking.prompt.ids) == read.format("Context: A </s> \ue001.\n\nQuestion: Q")
    assert tokenizer.eos_token_id not in found.asking.prompt.ids and note in "".join(found.notes)
    assert found.answer == "B"


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"context": " "}, "document is empty"),
        ({"context": []}, "no document"),
        ({"context": 3}, "int cannot be read"),
        ({"question": ""}, "question is empty"),
        ({"answer": " "}, "answer is empty"),
        ({"span": "nowhere"}, "is not in the answer"),
        ({"span": (3, 99)}, "from 0 to 8"),
        ({"answer": None, "generate": 0}, "at least one token"),
        ({"model": "t5"}, "needs a causal language model"),
    ],
    ids=str,
)
def test_a_mistake_is_named(tiny, given, cause):
    asked = {"context": TEXT, "question": QUESTION, "answer": ANSWER} | given
    with pytest.raises(InputError, match=cause):
        flowcore.cite(**asked | {"model": tiny(given.get("model", "llama"))})


def test_a_span_takes_whole_characters(tiny):
    found = flowcore.cite(tiny("llama"), TEXT, QUESTION, "猫 and 狗 Andy", effort=0)
    for span, words, tokens in (((0, 1), "猫", 3), ("狗", "狗", 3), ("AND", "and", 3), ((1, 7), "and 狗", 7)):
        part = found.select(span)
        assert (part.explained, len(part.tokens), part.answer[slice(*part.span)]) == (words, tokens, words)
