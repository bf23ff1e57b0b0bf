"""Evidence's routes, against the model's own output and on plain sentences."""

import functools

import numpy as np
import pytest
import torch
from torch.autograd import forward_ad

import flowcore
from flowcore.analysis import flowmap, pairs
from flowcore.figures import kinds
from flowcore.models import catalogue


@pytest.fixture(scope="module")
def review(real):
    return functools.cache(lambda text: flowcore.explain(real(catalogue.SST2), text))


def output_with_mask(result, bias):
    """The model on its own, with `bias[query, key]` given as its attention mask."""
    probe = result.reruns.probe
    mask = torch.tensor(bias, dtype=torch.float32)[None, None]
    return float(
        probe.head.explained(probe.module(torch.tensor([probe.encoded.ids]), attention_mask=mask).logits)
    )


def test_what_the_edges_bring_is_the_change_that_the_model_shows(tiny):
    result = flowcore.explain(tiny("bert-classifier"), "a fine cat", effort=0)
    count = len(result.tokens)
    log_gates, opening = np.random.default_rng(0).normal(size=(2, 1, count))
    edges = np.zeros(result.record.attention.mean.shape)
    result.reruns.carry(result.reruns.slopes(log_gates), opening, edges)
    before, after = (
        output_with_mask(result, (log_gates + by * opening) * (1 - np.eye(count))) for by in (-0.01, 0.01)
    )
    own_gate = result.reruns.slopes(log_gates).by_gate[0, 0] * opening[0, 0]
    assert edges[:, 0].sum() - edges[:, :, 0].sum() + own_gate == pytest.approx(
        (after - before) / 0.02, rel=0.01
    )


def test_a_cut_in_every_layer_is_the_model_s_own_attention_mask(tiny):
    result = flowcore.explain(tiny("bert-classifier"), "a fine cat", effort=0)
    bias = np.zeros((len(result.tokens),) * 2)
    bias[0, 3] = bias[5, 2] = -1e9
    tested = result.cut([(layer, query, key) for layer in range(3) for query, key in ((0, 3), (5, 2))])
    assert tested.answer.output == pytest.approx(output_with_mask(result, bias), abs=1e-5)


@pytest.mark.parametrize(
    "edges", [[], [(0, 1)], [(9, 0, 1)], [(0, -1, 1)], [(0.5, 0, 1)], [(0, 1, 1)], [(0, 0, 2)]]
)
def test_edges_that_cannot_be_cut_are_refused(tiny, edges):
    with pytest.raises(flowcore.InputError, match="edge"):
        flowcore.explain(tiny("gpt2"), "abc", effort=0).cut(edges)


def test_a_model_that_gives_no_gradient_is_drawn_as_untraced(tiny):
    model = tiny("gpt2")
    with model.module.lm_head.register_forward_hook(lambda _module, _inputs, output: output.detach()):
        result = flowcore.explain(model, "a b c")
        found = flowmap.whole_map(result, "evidence")
    np.testing.assert_array_equal(result.handovers.untraced, result.scores("evidence"))
    assert found.bands and not any(band.is_traced for band in found.bands)
    assert kinds.whole_map(result, "evidence").caption.startswith("No route could be traced")


@pytest.mark.parametrize(
    ("text", "story"),
    [
        ("I love it", "in layer 5, from “love” to the answer."),
        ("I hate it", "in layer 5, from “hate” to the answer."),
        (
            "It is not a bad film at all.",
            "from “not” to the answer. Before that, in layer 4, “bad” passes to “not”.",
        ),
        ("The jokes are not funny, although the music is nice.", "In layer 4, “although” cancels “nice”."),
    ],
)
def test_plain_sentences_tell_their_story(review, text, story):
    result = review(text)
    assert kinds.whole_map(result, "evidence").caption.endswith(story)
    assert abs(result.handovers.untraced).sum() < 0.1 * abs(result.scores("evidence")).sum()


def test_a_word_against_the_answer_has_a_band_even_if_none_of_it_arrives(review):
    found = flowmap.whole_map(review("The jokes are not funny, although the music is nice."), "evidence")
    nice = [band for band in found.bands if found.lanes[band.lanes[0]].token.label == "nice"]
    assert nice and all(band.amount < 0 and band.cancelled is not None for band in nice)


def test_cutting_a_word_s_minimum_cut_overturns_what_random_cuts_do_not(review):
    result = review("The jokes are not funny, although the music is nice.")
    found = flowmap.word_map(result, "evidence", result.tokens.index("not"))
    tested = result.cut([edge for connection in found.cut for edge in connection.edges])
    assert tested.answer.rejected and not any(control.rejected for control in tested.controls)
    assert all(band.cut is not None for band in found.bands)


def test_evidence_s_rows_differ_and_flow_s_dissolve_with_depth(review):
    result = review("It is not a bad film at all.")
    differences = [
        pairs.row_difference(pairs.by_word(result.view(layers=(0, at)), "flow")) for at in (1, 2, 4, 6)
    ]
    assert differences == sorted(differences, reverse=True) and differences[1] > 0.1 > 0.025 > differences[-1]
    found = pairs.by_word(result, "evidence")
    assert pairs.row_difference(found) > 0.5 and found.rows[0].token.label == "the answer"


def test_routes_survive_a_norm_whose_tangent_is_wider_than_its_value(tiny_folder, monkeypatch):
    """As on CUDA in half precision."""

    def widened(*args, norm=torch.layer_norm):
        value, change = forward_ad.unpack_dual(norm(*args))
        return value if change is None else forward_ad.make_dual(value, change.float())

    model = flowcore.load_model(tiny_folder("bert-classifier"), dtype="bfloat16")
    expected = flowcore.explain(model, "a fine cat", effort=0).handovers.edges
    monkeypatch.setattr(torch, "layer_norm", widened)
    assert expected.any()
    np.testing.assert_array_equal(flowcore.explain(model, "a fine cat", effort=0).handovers.edges, expected)
