from statistics import fmean

import pytest

from flowcore.circuits import TASKS, MergedCircuit, Prompt
from flowcore.circuits.encoding import encode
from flowcore.circuits.merging import MergedEdge, RoleNode, token_roles
from flowcore.errors import InputError

ANSWER = RoleNode("answer", 12, None, "end", "end")


def head(layer):
    return RoleNode("head", layer, 0, "end", "IO")


def edge(upstream, downstream, prompts=1, effect=None):
    side = "answer" if downstream == ANSWER else "source"
    return MergedEdge(upstream, downstream, side, 1.0, ((0, 0),) * prompts, effect)


@pytest.fixture(scope="module")
def merged(gpt2):
    return gpt2.trace_many(TASKS["ioi"].prompts(3))


def test_every_token_has_its_own_role(gpt2_tokenizer):
    prompt = TASKS["ioi"].example
    roles = token_roles(prompt, encode(gpt2_tokenizer, prompt.text, 64))
    assert len(set(roles)) == len(roles)
    assert [roles[i] for i in (0, 1, 3, 9, 13)] == ["start", "IO", "S1", "S2", "end"]


def test_merging_keeps_every_edge_once(merged):
    expected = [(number, e.index) for number, circuit in enumerate(merged.circuits) for e in circuit.edges]
    assert sorted(place for e in merged.edges for place in e.occurrences) == expected


def test_prompts_with_different_names_meet_in_one_name_mover(merged):
    shared = next(
        e for e in merged.edges if e.upstream.label == "9.9 at end, reading IO" and e.side == "answer"
    )
    assert len(shared.occurrences) == 3
    weights = [merged.circuits[number].edge(index).weight for number, index in shared.occurrences]
    assert shared.weight == pytest.approx(fmean(weights))


def test_rare_edges_go_and_take_what_hung_on_them():
    edges = (
        edge(head(9), ANSWER),
        edge(head(8), head(9), 3),
        edge(head(7), head(8), 2),
        edge(head(6), head(7), 3),
    )
    assert MergedCircuit((None,) * 3, edges).frequent(3).edges == edges[:2]


def test_an_edge_into_the_answer_needs_one_prompt_in_a_hundred():
    edges = (edge(head(9), ANSWER, 3), edge(head(8), ANSWER, 2))
    assert MergedCircuit((None,) * 256, edges).frequent(30).heads == {(9, 0)}


def test_effects_count_by_size_and_not_by_sign():
    effects = {8: -0.3, 7: 0.3, 6: 0.1, 5: None}
    edges = (edge(head(9), ANSWER), *(edge(head(n), head(9), effect=effect) for n, effect in effects.items()))
    assert MergedCircuit((), edges).effective(0.2).heads == {(9, 0), (8, 0), (7, 0)}


def test_effects_are_those_of_single_ablations(tiny):
    question = tiny.circuit.prompt
    right, wrong = (
        Prompt(question.text, question.good, question.bad),
        Prompt(question.text, question.bad, question.good),
    )
    merged = tiny.tracer.trace_many([right, wrong, right])
    assert len(merged.circuits) == 2
    measured = [e for e in tiny.tracer.measure(merged, samples=1).edges if e.effect is not None]
    assert len(measured) == sum(e.side != "answer" for e in tiny.circuit.edges)
    for each in measured[::10]:
        alone = tiny.tracer.intervene(tiny.circuit, each.occurrences[0][1], draws=1)
        assert each.effect == pytest.approx(alone.logit_change, abs=1e-4)
    with pytest.raises(InputError, match="none of these prompts"):
        tiny.tracer.trace_many([wrong])
    with pytest.raises(InputError, match="at least one sample"):
        tiny.tracer.measure(merged, samples=0)
