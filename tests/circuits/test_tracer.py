import json
import subprocess
import sys
from dataclasses import replace

import pytest
import torch
from transformers import AutoModel

from flowcore.circuits import Tracer
from flowcore.core.progress import listening
from flowcore.errors import InputError, ModelError


def retrace(tracer, circuit):
    return tracer.trace(circuit.prompt.text, circuit.prompt.good, circuit.prompt.bad)


def test_edges_climb_to_the_token_that_their_side_reads(tiny):
    circuit = tiny.circuit
    assert {edge.side for edge in circuit.edges} == {"answer", "destination", "source"}
    for edge in circuit.edges:
        writer, reader = circuit.node(edge.upstream), circuit.node(edge.downstream)
        assert writer.layer < reader.layer
        assert writer.source <= writer.destination
        assert writer.destination == (reader.source if edge.side == "source" else reader.destination)
        assert edge.weight > 0
        if edge.side != "answer":
            assert reader.layer > 0
            assert reader.attention >= 1 / (reader.destination + 1)


def test_all_influence_reaches_the_leaves(tiny):
    readers = {edge.downstream for edge in tiny.circuit.edges}
    assert sum(n.influence for n in tiny.circuit.nodes if n.index not in readers) == pytest.approx(1)


@pytest.mark.parametrize("count", [0, 1, 25, 10**6])
def test_the_strongest_edges_stay_joined_to_the_answer(ioi, count):
    part = ioi.strongest(count)
    assert len(part.edges) == min(count, len(ioi.edges))
    assert {node.index for node in part.nodes} == {0} | {edge.upstream for edge in part.edges}
    assert {edge.downstream for edge in part.edges} <= {node.index for node in part.nodes}
    assert set(part.edges) <= set(ioi.strongest(count + 1).edges)


def test_json_holds_the_whole_graph(tiny):
    record = json.loads(json.dumps(tiny.circuit.to_json(), allow_nan=False))
    assert [node["index"] for node in record["nodes"]] == list(range(len(tiny.circuit.nodes)))
    assert [edge["weight"] for edge in record["edges"]] == [edge.weight for edge in tiny.circuit.edges]


def test_inspecting_a_node_agrees_with_its_edges(tiny):
    circuit = tiny.circuit
    edge = next(edge for edge in circuit.edges if edge.side == "destination")
    node = circuit.node(edge.downstream)
    report = tiny.tracer.inspect(circuit, node.index)
    assert report.attention == node.attention
    assert report.destination.writers[0].weight == edge.weight
    alone = tiny.tracer.inspect_head(
        circuit.prompt.text, node.layer, node.head, node.destination, node.source
    )
    assert alone.sides == report.sides


def test_a_full_cache_changes_nothing(traced, byte_tokenizer):
    llama = traced("llama")
    tracer = Tracer(llama.model, byte_tokenizer, cache_bytes=10_000)
    assert retrace(tracer, llama.circuit) == llama.circuit
    assert 0 < tracer._decompositions.cache.nbytes <= 10_000


def test_a_warm_trace_decomposes_nothing(traced, monkeypatch):
    llama = traced("llama")
    monkeypatch.delattr("numpy.linalg.svd")
    monkeypatch.delattr("numpy.linalg.qr")
    assert retrace(llama.tracer, llama.circuit) == llama.circuit


def test_a_listener_can_stop_a_trace(traced):
    def stop(message, _fraction):
        if message.startswith("Tracing layer"):
            raise TimeoutError

    with listening(stop), pytest.raises(TimeoutError):
        retrace(traced("gpt2").tracer, traced("gpt2").circuit)


def test_a_failed_pass_leaves_no_hooks(build, byte_tokenizer, monkeypatch):
    model = build("llama")
    monkeypatch.setattr(model.model.layers[1].mlp, "forward", lambda _: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        Tracer(model, byte_tokenizer).trace("abc", "d", "e")
    assert not any(module._forward_hooks or module._forward_pre_hooks for module in model.modules())


def test_half_precision_is_traced_and_edited(traced, build, byte_tokenizer):
    full = traced("llama").circuit
    tracer = Tracer(build("llama").to(torch.bfloat16), byte_tokenizer)
    circuit = retrace(tracer, full)
    assert circuit.logit_difference == pytest.approx(full.logit_difference, rel=0.1)
    result = tracer.intervene(circuit, next(e.index for e in circuit.edges if e.side == "destination"))
    assert result.after.attention < result.before.attention


def test_a_one_token_prompt_has_only_edges_into_the_answer(gpt2):
    assert {edge.side for edge in gpt2.trace("Thank", " you", " zoo").edges} == {"answer"}


def test_the_wrong_answer_is_not_traced(tiny):
    question = tiny.circuit.prompt
    with pytest.raises(InputError, match="swap the answers"):
        tiny.tracer.trace(question.text, question.bad, question.good)


@pytest.mark.parametrize(
    ("place", "message"),
    [
        ((3, 0, 2, 1), "no layer 3"),
        ((0, -1, 2, 1), "no head -1"),
        ((0, 0, 3, 1), "no destination 3"),
        ((0, 0, 1, 2), "no source 2"),
        ((0, 0, 0, 0), "only to itself"),
    ],
)
def test_a_head_that_is_not_there_is_refused(traced, place, message):
    with pytest.raises(InputError, match=message):
        traced("gpt2").tracer.inspect_head("abc", *place)


def test_only_this_models_heads_can_be_inspected(traced):
    tracer, circuit = traced("gpt2").tracer, traced("gpt2").circuit
    head = next(node.index for node in circuit.nodes if node.kind == "head")
    with pytest.raises(InputError, match="choose an attention head"):
        tracer.inspect(circuit, 0)
    with pytest.raises(InputError, match="no node"):
        tracer.inspect(circuit, len(circuit.nodes))
    with pytest.raises(InputError, match="traced on another"):
        tracer.inspect(replace(circuit, model="another"), head)


@pytest.mark.parametrize("family", ["qwen3", "gemma3_text", "granite", "cohere", "bert"])
def test_inexact_architectures_are_refused(build, byte_tokenizer, family):
    with pytest.raises(ModelError, match=f"{family} models exactly"):
        Tracer(build(family), byte_tokenizer)


def test_models_loaded_the_wrong_way_are_refused(build, byte_tokenizer):
    fused, adapted = build("llama"), build("llama")
    fused.set_attn_implementation("sdpa")
    attention = adapted.model.layers[0].self_attn
    attention.q_proj = torch.nn.Sequential(attention.q_proj)
    for model, message in [
        (fused, "eager"),
        (build("llama").train(), "eval mode"),
        (adapted, "plain model"),
        (build("llama").to("meta"), "plain model"),
        (AutoModel.from_config(fused.config), "next token"),
        (build("gemma2", use_bidirectional_attention=True), "both directions"),
    ]:
        with pytest.raises(ModelError, match=message):
            Tracer(model, byte_tokenizer)


def test_a_sliding_window_limits_the_prompt(build, byte_tokenizer):
    tracer = Tracer(build("mistral", sliding_window=6), byte_tokenizer)
    assert len(tracer.tokens("abcdef")) == tracer.max_tokens
    with pytest.raises(InputError, match="7 tokens and tracing takes 6"):
        tracer.tokens("abcdefg")


def test_results_and_figures_need_no_torch():
    code = "import sys, flowcore.circuits.figures; assert not {'torch', 'streamlit'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
