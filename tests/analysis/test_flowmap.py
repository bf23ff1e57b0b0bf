"""The map and the grouped matrix, on networks that can be worked out by hand."""

from dataclasses import replace

import numpy as np
import pytest

import flowcore
from flowcore.analysis import flowmap, pairs
from flowcore.figures import style
from flowcore.figures.flowmap import MapWording
from flowcore.methods.ablation.attribution import Attribution
from flowcore.methods.builtin import attention
from flowcore.methods.handovers import Handovers
from flowcore.record import Answer

WORDS = ["[CLS]", "not", "bad", "dull", "odd", "[SEP]"]


@pytest.fixture
def result():
    """ "bad" gives 3 to "not", which takes 5 on. "dull" sends −1 itself, and 1 of "odd" is untraced."""
    edges = np.zeros((3, 6, 6), np.float32)
    edges[0, 1, 2], edges[2, 0, 1], edges[1, 0, 3] = 3, 5, -1
    plain = flowcore.explain_attention(np.full((3, 1, 6, 6), 1 / 6), WORDS, np.ones((3, 1, 6, 6)))
    answer, blank = (Answer("Prediction", "GOOD", 1 / (1 + np.exp(-at)), output=at) for at in (4.0, -1.0))
    measured = Attribution(np.array([0, 2, 3, -1, 1, 0.0]), blank, 1, 9, None)
    routes = Handovers(edges, np.ones((3, 1)), 4 * np.eye(6)[0], np.eye(6)[4])
    return replace(
        plain, record=replace(plain.record, answer=answer), attributions={1: measured}, traces={1: routes}
    )


def test_the_bands_are_the_routes(result):
    found = flowmap.whole_map(result, "evidence")
    assert [lane.token.label for lane in found.lanes] == [*WORDS[:5], "everything else"]
    assert {band[:3] for band in found.bands} == {
        ((2, 1, 1, 0), 3, True),
        ((1, 1, 1, 0), 2, True),
        ((3, 3, 0, 0), -1, True),
        ((4, 4, 4, 4), 1, False),
    }
    assert not found.quiet.any() and found.quiet_total == 0


def test_play_has_one_sentence_for_each_hand_over_in_order(result):
    assert [step["say"] for step in result.figure("map").layout.meta["flowmap"]["steps"]] == [
        "In layer 1, “bad” passes evidence for GOOD to “not”.",
        "In layer 2, “dull” passes evidence against GOOD to the answer.",
        "In layer 3, “not” passes evidence for GOOD to the answer. Part of it came from “bad”.",
    ]


def test_bands_are_as_wide_as_their_amounts_and_meet_at_the_answer(result):
    found, traces = flowmap.whole_map(result, "evidence"), result.figure("map").data[1:]
    widths = [
        np.ptp(trace.y[trace.x == 0]) / abs(band.amount)
        for trace, band in zip(traces, found.bands, strict=True)
    ]
    assert widths == pytest.approx([widths[0]] * 4, rel=0.01)
    ends = sorted(tuple(np.unique(trace.y[trace.x == trace.x.max()])) for trace in traces)
    assert [end[0] for end in ends[1:]] == pytest.approx([end[1] for end in ends[:-1]], abs=0.11)
    assert [bool(trace.fillpattern.shape) for trace in traces] == [not band.is_traced for band in found.bands]


def test_a_word_s_minimum_cut_is_its_narrowest_connection(result):
    found = flowmap.word_map(result, "evidence", 2)
    assert [MapWording(result, found).connection(one) for one in found.cut] == ["“bad” → “not”, in layer 1"]
    assert [(band.amount, band.cut) for band in found.bands] == [(3, 0)]
    assert (
        "No evidence against GOOD" in MapWording(result, flowmap.word_map(result, "evidence", 2, 1)).summary()
    )


def test_the_waterfall_runs_from_the_empty_input_to_the_answer_and_shows_only_chances(result):
    figure = result.figure("waterfall")
    _, bars, ends = figure.data
    assert (bars.base.tolist(), bars.x.tolist(), ends.x.tolist()) == ([-1, 1, 4, 3], [2, 3, -1, 1], [-1, 4])
    ticks = dict(zip(figure.layout.xaxis.ticktext, figure.layout.xaxis.tickvals, strict=True))
    chances = [float(label.removesuffix("%")) / 100 for label in ticks]
    assert len(ticks) > 1 and chances == pytest.approx([1 / (1 + np.exp(-at)) for at in ticks.values()])


def test_a_chosen_target_shows_what_it_is_handed(result):
    assert result.view(target=1).scores("evidence").tolist() == [0, 0, 3, 0, 0, 0]
    assert [band.amount for band in flowmap.whole_map(result.view(target=1), "evidence").bands] == [3]


@pytest.mark.parametrize("method", ["flow", "rollout"])
@pytest.mark.parametrize("kind", ["map", "sankey", "scores", "text", "heatmap"])
def test_only_evidence_is_blue(result, kind, method):
    if (kind, method) != ("sankey", "rollout"):
        blue = "rgba({},{},{},".format(*style.BLUE)
        assert (
            blue in result.figure(kind, "evidence").to_json()
            and blue not in result.figure(kind, method).to_json()
        )


def test_a_long_text_goes_by_sentence_and_solves_only_the_rows_of_one(monkeypatch):
    words = ["[CLS]", *(["word"] * 9 + ["."]) * 6]
    weights = np.random.default_rng(0).dirichlet(np.ones(61), (2, 1, 61))
    result = flowcore.explain_attention(weights, words)
    sentences, whole = pairs.groups(result), {method: result.matrix(method) for method in ("flow", "rollout")}
    assert [one.positions for one in sentences] == [tuple(range(at, at + 10)) for at in range(1, 61, 10)]
    assert pairs.by_group(result, "rollout").cells[1, 2] == pytest.approx(
        whole["rollout"][11:21, 21:31].sum() / 10
    )
    net = flowcore.Network.from_attention(weights).capacity
    merged = np.add.reduceat(np.add.reduceat(net, [0, *range(1, 61, 10)], 2), [0, *range(1, 61, 10)], 1)
    merged[:, 1:] /= 10
    by_igraph = flowcore.max_flow(flowcore.Network(merged), 3, 2).value
    assert pairs.by_group(result, "flow").cells[1, 2] == pytest.approx(by_igraph, rel=1e-5)
    monkeypatch.setattr(attention, "flow_matrix", None)
    rows = pairs.within(flowcore.explain_attention(weights, words), "flow", sentences[1])
    np.testing.assert_allclose(rows.cells, whole["flow"][11:21, 1:])
