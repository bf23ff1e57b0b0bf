"""Each measurement is compared with a whole forward pass that is edited by other means."""

import numpy as np
import pytest
import torch

from flowcore.circuits.architectures import Architecture
from flowcore.circuits.decomposition import Decompositions
from flowcore.circuits.running import ForwardPass
from flowcore.circuits.signals import HeadScores
from flowcore.errors import InputError


def first_edge(circuit, side):
    return next(edge for edge in circuit.edges if edge.side == side)


def edge_signal(tiny, edge):
    """The signal in the residual stream, and the σ by which its reader divides it."""
    writer, reader = tiny.circuit.node(edge.upstream), tiny.circuit.node(edge.downstream)
    architecture = Architecture(tiny.model)
    recording = ForwardPass(architecture, tiny.circuit.prompt.token_ids).recording
    reading = HeadScores.of(Decompositions(architecture, 2**24), recording, reader)
    signal = reading.signal(edge.side, reader.destination, reader.source)
    vector = torch.from_numpy(signal.project(recording.write(writer), signal.selected)).float()
    return vector, float(recording.spread[reader.layer, writer.destination])


@torch.no_grad()
def forward(tiny, reader):
    """The reader's attention and the logit difference, under whatever hooks are in place."""
    output, question = tiny.model(tiny.ids, output_attentions=True), tiny.circuit.prompt
    attention = output.attentions[reader.layer][0, reader.head, reader.destination, reader.source]
    logits = output.logits[0, -1]
    return float(attention), float(logits[question.good_ids[0]] - logits[question.bad_ids[0]])


def adding(vector, position):
    def hook(_module, _args, output):
        output = output.clone()
        output[:, position] += vector
        return output

    return hook


def numbers(measurement):
    return measurement.attention, measurement.logit_difference


@pytest.mark.parametrize("side", ["destination", "source"])
@pytest.mark.parametrize(("action", "sign"), [("ablate", -1), ("boost", 1)])
def test_a_local_edit_changes_one_heads_query_or_key(tiny, side, action, sign):
    edge = first_edge(tiny.circuit, side)
    writer, reader = tiny.circuit.node(edge.upstream), tiny.circuit.node(edge.downstream)
    layer = Architecture(tiny.model).layers[reader.layer]
    vector, spread = edge_signal(tiny, edge)

    # Shift what the whole layer reads through one projection, and see what the head's attention becomes.
    own = layer.query if side == "destination" else layer.key
    moved = torch.einsum("c,chk->hk", sign * vector / spread * layer.norm.gain.detach(), own.weight)
    module, shift = projection_shift(layer.attention, side, moved)
    with module.register_forward_hook(adding(shift, writer.destination)), torch.no_grad():
        edited = tiny.model(tiny.ids, output_attentions=True).attentions[reader.layer][0, reader.head]

    # Then give that attention to this head alone.
    original = tiny.output.attentions[reader.layer][0]
    wanted = original.clone()
    wanted[reader.head] = edited
    bend = torch.tril(wanted.log() - original.log()).nan_to_num()

    def bent(_module, args, kwargs):
        return args, kwargs | {"attention_mask": kwargs["attention_mask"] + bend}

    result = tiny.tracer.intervene(tiny.circuit, edge.index, action)
    assert numbers(result.before) == pytest.approx(forward(tiny, reader), abs=1e-4)
    with layer.attention.register_forward_pre_hook(bent, with_kwargs=True):
        assert numbers(result.after) == pytest.approx(forward(tiny, reader), abs=1e-4)
    assert abs(result.after.attention - result.before.attention) > 1e-4


def projection_shift(attention, side, moved):
    """The module that makes queries or keys, and `moved` [head, channel] laid out as its output."""
    if hasattr(attention, "q_proj"):
        return attention.q_proj if side == "destination" else attention.k_proj, moved.flatten()
    thirds = [moved * (side == name) for name in ("destination", "source", "value")]
    if hasattr(attention, "c_attn"):
        return attention.c_attn, torch.stack(thirds).flatten()
    return attention.query_key_value, torch.stack(thirds, dim=1).flatten()


def test_a_global_edit_changes_the_write_itself(tiny):
    circuit, architecture = tiny.circuit, Architecture(tiny.model)
    by_kind = {circuit.node(edge.upstream).kind: edge for edge in circuit.edges if edge.side != "answer"}
    assert {"head", "mlp"} <= set(by_kind)
    for kind, edge in by_kind.items():
        writer, reader = circuit.node(edge.upstream), circuit.node(edge.downstream)
        layer = architecture.layers[writer.layer]
        modules = {"embedding": tiny.model.get_input_embeddings(), "mlp": layer.mlp_write}
        result = tiny.tracer.intervene(circuit, edge.index, "ablate", "global")
        hook = adding(-edge_signal(tiny, edge)[0], writer.destination)
        with modules.get(kind, layer.attention_write).register_forward_hook(hook):
            assert numbers(result.after) == pytest.approx(forward(tiny, reader), abs=1e-4)


@pytest.mark.parametrize("family", ["gpt2", "gpt_neox", "llama"])
def test_ablating_an_edge_into_the_answer_costs_its_weight(traced, family):
    tracer, circuit = traced(family).tracer, traced(family).circuit
    edge = first_edge(circuit, "answer")
    result = tracer.intervene(circuit, edge.index)
    assert result.logit_change == pytest.approx(-edge.weight, abs=1e-4)
    assert result.before.logit_difference == pytest.approx(circuit.logit_difference, abs=1e-4)
    assert result.after.attention is None
    assert result.control.attention is None
    assert tracer.intervene(circuit, edge.index, "boost", "global").logit_change > 0


def test_controls_follow_the_seed(gpt2, ioi):
    edge = first_edge(ioi, "destination").index
    first, again, other = (gpt2.intervene(ioi, edge, seed=seed, draws=3) for seed in (0, 0, 1))
    assert first == again
    assert len(set(first.controls + other.controls)) == 6
    assert first.control.attention == pytest.approx(np.mean([draw.attention for draw in first.controls]))


def test_the_model_is_left_as_it_was(tiny):
    for scope in ("local", "global"):
        tiny.tracer.intervene(tiny.circuit, first_edge(tiny.circuit, "source").index, scope=scope)
    with torch.no_grad():
        assert torch.equal(tiny.model(tiny.ids).logits, tiny.output.logits)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"edge": -1}, "no edge -1"),
        ({"action": "erase"}, "not an action"),
        ({"scope": "everywhere"}, "not a scope"),
        ({"draws": 0}, "at least one draw"),
        ({"seed": -1}, "seed of 0 or more"),
    ],
)
def test_bad_settings_are_refused(traced, settings, message):
    with pytest.raises(InputError, match=message):
        traced("gpt2").tracer.intervene(traced("gpt2").circuit, **{"edge": 0} | settings)
