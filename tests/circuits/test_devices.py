"""A GPU must trace what the CPU traces. Without one, this is skipped."""

import copy

import pytest

from flowcore.circuits import Tracer
from flowcore.models.memory import best_device


@pytest.mark.skipif(best_device().type == "cpu", reason="needs a GPU")
def test_a_circuit_and_its_edits_are_the_same(tiny, byte_tokenizer):
    tracer, asked = Tracer(copy.deepcopy(tiny.model).to(best_device()), byte_tokenizer), tiny.circuit.prompt
    circuit = tracer.trace("a quick fox", asked.good, asked.bad)
    assert [node.name for node in circuit.nodes] == [node.name for node in tiny.circuit.nodes]
    assert [edge.weight for edge in circuit.edges] == pytest.approx(
        [edge.weight for edge in tiny.circuit.edges], rel=1e-2, abs=1e-3
    )
    for edge in (circuit.edges[0], circuit.edges[-1]):
        for scope in ("local", "global"):
            found = tracer.intervene(circuit, edge.index, "ablate", scope)
            expected = tiny.tracer.intervene(tiny.circuit, edge.index, "ablate", scope)
            assert found.after.logit_difference == pytest.approx(expected.after.logit_difference, abs=1e-3)
    assert len(tracer.control_signals(["a quick fox", "the lazy dog"])) == len(
        tiny.tracer.control_signals(["a quick fox", "the lazy dog"])
    )
