from dataclasses import replace

import networkx as nx
import pytest

from flowcore.circuits import Prompt, Tracer
from flowcore.circuits.architectures import MODEL_TYPES
from flowcore.circuits.circuit import TRACEABLE


def parse(circuit):
    return nx.parse_graphml(circuit.to_graphml().encode(), force_multigraph=True)


def test_a_circuit_survives_the_round_trip(ioi):
    graph = parse(ioi)
    assert graph.is_directed()
    assert graph.graph["logit_difference"] == ioi.logit_difference
    assert (len(graph), graph.number_of_edges()) == (len(ioi.nodes), len(ioi.edges))
    for node in ioi.nodes:
        found = graph.nodes[f"n{node.index}"]
        assert (found["layer"], found.get("head"), found["source_token"]) == (
            node.layer,
            node.head,
            node.source,
        )
    for edge in ioi.edges:
        found = graph.edges[f"n{edge.upstream}", f"n{edge.downstream}", f"e{edge.index}"]
        assert (found["side"], found["weight"]) == (edge.side, edge.weight)


@pytest.mark.parametrize("token", ["<img src=x>", "</script>", "$x$", "]]></data>&amp;", "🙂\"'"])
def test_tokens_stay_text(ioi, token):
    prompt = replace(ioi.prompt, text=token, tokens=(token,) * len(ioi.tokens))
    graph = parse(replace(ioi.strongest(5), prompt=prompt))
    assert graph.graph["text"] == token
    assert all(token in label for _, label in graph.nodes(data="label"))


def test_characters_that_xml_forbids_are_replaced(ioi):
    circuit = replace(ioi.strongest(1), prompt=replace(ioi.prompt, text="a\x00b\x1b"))
    assert parse(circuit).graph["text"] == "a\ufffdb\ufffd"


def test_a_merged_circuit_survives_the_round_trip(traced):
    tracer, prompt = traced("gpt2").tracer, traced("gpt2").circuit.prompt
    merged = tracer.measure(tracer.trace_many([Prompt(prompt.text, prompt.good, prompt.bad)]))
    graph = parse(merged)
    assert len(graph) == len(merged.nodes)
    assert {effect for *_, effect in graph.edges(data="effect")} == {edge.effect for edge in merged.edges}


def test_a_model_from_a_folder_is_named_without_its_path(build, byte_tokenizer, traced, tmp_path):
    model, prompt = build("gpt2"), traced("gpt2").circuit.prompt
    for folder, name in ((tmp_path, tmp_path.name), ("/srv/hub/models--some--gpt/snapshots/1f", "some/gpt")):
        model.config.name_or_path = str(folder)
        circuit = Tracer(model, byte_tokenizer).trace(prompt.text, prompt.good, prompt.bad)
        assert circuit.to_json()["model"] == name and str(folder) not in circuit.to_graphml()


def test_the_types_that_the_app_offers_are_those_that_can_be_traced():
    assert set(TRACEABLE) == set(MODEL_TYPES)
