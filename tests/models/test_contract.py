"""What every model family must give, on a tiny model of each architecture."""

import functools
import json

import numpy as np
import pytest
import torch
from PIL import Image

import flowcore
from flowcore.analysis import flowmap, heads, lanes
from flowcore.engine.pair import FlowGraph
from flowcore.methods import handovers, networks, parts
from flowcore.methods.registry import METHODS
from flowcore.sharing import storage, tables
from tests.tiny_models import ANSWERING, HEADLESS, MODELS

SEEING = [name for name, (*_, example) in MODELS.items() if "image" in example]


@pytest.fixture(scope="module")
def explained(tiny):
    return functools.cache(lambda name: flowcore.explain(tiny(name), **MODELS[name][-1]))


@pytest.fixture(params=MODELS)
def result(request, explained):
    return explained(request.param)


@pytest.mark.parametrize("name", MODELS)
def test_every_method_scores_every_token(name, explained):
    result = explained(name)
    assert ("evidence" in result.methods) == (name not in HEADLESS) == (not result.record.no_evidence)
    for method in result.methods:
        scores = result.scores(method)
        assert scores.shape == (len(result.tokens),) and np.isfinite(scores).all() and scores.any()
        assert result.shares(method).sum() == pytest.approx(1)
    assert (result.scores("rollout").sum() == pytest.approx(1)) == (
        name != "gpt-oss"
    )  # whose sink takes some
    assert not result.record.no_flow
    assert not any(
        mark in label
        for label in result.tokens[: len(result.tokens) - result.record.step]
        for mark in "Ġ▁\ufffd"
    )


def test_flows_match_igraph(result):
    record, settings = result.record, result.settings
    graph_and_target = networks.pooled(
        networks.flow_network(record, settings), record.readout * (1 + record.apart)
    )
    graph, target = FlowGraph(graph_and_target[0]), graph_and_target[1]
    sources = record.content[:: max(1, len(record.content) // 6)].tolist()
    np.testing.assert_allclose(
        result.scores("flow")[sources], [graph.value(s, target) for s in sources], rtol=1e-9
    )
    if record.relevance:
        source = int(result.scores("evidence").argmax())
        net, target = result.method("evidence").network(result, source, 0)
        assert result.route(source, "evidence").value == pytest.approx(FlowGraph(net).value(source, target))


def test_a_clicked_token_gets_its_row_of_the_matrix(result):
    target = int(result.record.content[-1])
    for method in result.methods if len(result.tokens) < 40 else ("rollout",):
        np.testing.assert_allclose(
            result.view(target=target).scores(method), result.matrix(method)[target], rtol=1e-9, atol=1e-12
        )


@pytest.mark.parametrize("name", ANSWERING)
def test_what_leaves_a_token_is_its_score_and_what_arrives_is_the_answer_s_total(name, explained):
    result = explained(name)
    routes, scores = result.handovers, result.scores("evidence")
    sent = routes.edges.sum(axis=(0, 1), dtype=float) - routes.edges.sum(axis=(0, 2), dtype=float)
    close = {"abs": 1e-5 * abs(scores).sum()}
    assert sent + routes.read + routes.untraced == pytest.approx(scores, **close)
    total = result.answer.output - result.attribution.baseline.output
    assert routes.read.sum() + routes.untraced.sum() == pytest.approx(total, **close)
    assert routes.read.any() and not routes.read[~result.reruns.is_read].any()
    assert routes.by_head.sum(axis=1) == pytest.approx(routes.edges.sum(axis=(1, 2)), **close)
    assert not routes.edges[result.record.attention.mean == 0].any()


@pytest.mark.parametrize("name", [name for name in MODELS if name not in (*HEADLESS, "deberta")])
def test_every_lane_balances_against_the_gradient_of_its_gate(name, explained):
    """The edges come from a forward pass with tangents, and the gradients from a backward one."""
    reruns, record = explained(name).reruns, explained(name).record
    log_gates, opening = (rows[1:2] for rows in handovers.fade_in(record, 2))
    opening = opening * np.random.default_rng(0).normal(size=opening.shape)
    slopes, edges = reruns.slopes(log_gates), np.zeros(record.attention.mean.shape)
    reruns.carry(slopes, opening, edges)
    starts = (slopes.by_gate * opening)[0]
    ends = starts + edges.sum(axis=(0, 2)) - edges.sum(axis=(0, 1))
    assert abs(starts).max() > 0 and abs(ends[~reruns.is_read]).max(initial=0) < 1e-4 * abs(edges).sum()


def test_a_map_s_bands_never_exceed_a_score_or_an_edge_and_all_reach_the_answer(result):
    for method in flowmap.mapped_methods(result):
        found = flowmap.whole_map(result, method)
        assert 0 < len(found.bands) <= 20
        assert sorted(at for lane in found.lanes for at in lane.positions) == list(range(len(result.tokens)))
        assert (found.quiet * np.sign(found.scores) >= -1e-9).all()
        if method != "flow":
            assert found.scores.sum() == pytest.approx(result.scores(method).sum())
        arriving = [band for band in found.bands if band.is_traced and band.cancelled is None]
        assert (
            found.target is None
            or len(result.targets) > 1
            or result.record.quoted
            or all(band.lanes[-1] == found.target for band in arriving)
        )
    if "evidence" in result.methods:
        found = flowmap.whole_map(result, "evidence")
        edges = lanes.summed(result.handovers.edges, found.lanes, 2)
        for (layer, sender, receiver), bands in found.handovers().items():
            assert 0 < sum(found.bands[at].amount for at in bands) / edges[layer, receiver, sender] < 1 + 1e-6


@pytest.mark.parametrize("name", ANSWERING)
def test_a_cut_changes_the_answer_and_leaves_the_model_as_it_was(name, explained):
    result = explained(name)
    edges = result.handovers.edges
    tested = result.cut([np.unravel_index(abs(edges).argmax(), edges.shape)])
    assert tested.edges == 1 and len(tested.controls) == 5 and tested.answer.output != result.answer.output
    [uncut] = result.reruns.blocked([np.zeros((0, 3), int)])
    assert uncut.output == pytest.approx(result.answer.output, abs=2e-4)


@pytest.mark.parametrize("name", ANSWERING)
def test_the_trust_check_starts_from_the_model_s_answer(name, explained):
    result = explained(name)
    checks = result.trust().checks
    assert set(checks) == set(METHODS)
    for check in checks.values():
        assert check.deletion[0] == check.insertion[-1] == pytest.approx(result.answer.value, abs=1e-4)
    assert checks["occlusion"].correlation == pytest.approx(1)
    words = parts.words(result.record)
    removed = np.flatnonzero(words.of_token == 1)
    alone = result.without(removed.tolist())
    assert alone.value != result.answer.value
    fall = result.answer.output - alone.output
    assert result.scores("occlusion")[removed].sum() == pytest.approx(fall, abs=2e-3)
    if result.answer.is_probability:
        assert alone.output == pytest.approx(np.log(alone.value / (1 - alone.value)), abs=2e-3)


@pytest.mark.parametrize("name", ANSWERING)
@pytest.mark.parametrize("effort", [0, 1])
def test_evidence_adds_up_to_the_answer_and_a_word_s_tokens_share_it(name, effort, explained):
    result = explained(name).refine(effort)
    scores, words = result.scores("evidence"), parts.words(result.record)
    empty = result.without(result.record.content.tolist())
    assert empty.output + scores.sum() == pytest.approx(result.answer.output, abs=1e-9)
    assert not scores[words.of_token < 0].any()
    assert all(np.ptp(scores[words.of_token == word]) == 0 for word in range(len(words)))
    np.testing.assert_allclose(result.evidence(0) - result.evidence(1), scores)


def run_plainly(result, removed):
    """The explained output from one pass of the model alone, with no batch, kernel or shortcut."""
    probe = result.reruns.probe
    return float(probe.head.explained(probe.run(torch.as_tensor(~removed[None])).outputs))


@pytest.mark.parametrize("name", ANSWERING)
def test_batches_and_shortcuts_give_what_one_plain_pass_does(name, tiny):
    result = flowcore.explain(tiny(name), **MODELS[name][-1], effort=0)
    removed = np.zeros((24, len(result.tokens)), bool)
    chances = np.linspace(0, 1, len(removed))[:, None]
    removed[:, result.record.content] = (
        np.random.default_rng(0).random((24, len(result.record.content))) < chances
    )
    found = result.outputs(removed)
    assert result.reruns._may_take_shortcuts
    np.testing.assert_allclose(found, [run_plainly(result, row) for row in removed], atol=2e-4)


@pytest.mark.parametrize("name", ANSWERING)
def test_what_a_headline_names_was_really_removed(name, explained):
    result = explained(name)
    finding = result.attribution.finding
    for removal in filter(None, (*finding.alone, finding.together)):
        removed = np.isin(np.arange(len(result.tokens)), removal.positions)
        assert removal.answer.output == pytest.approx(run_plainly(result, removed), abs=2e-4)


def test_it_saves_exports_and_draws(result):
    reopened = flowcore.load(storage.to_bytes(result))
    assert json.dumps(tables.to_json(reopened)) == json.dumps(tables.to_json(result))
    assert result.record.model in reopened.to_html() and result.record.model in reopened._repr_html_()
    summary = heads.summarise(reopened)
    assert summary.carried.shape == result.record.attention.heads.shape[:2]
    assert np.isfinite(heads.flow_through(reopened, 0, 1)).all()


@pytest.mark.parametrize("name", MODELS)
def test_the_shared_model_is_left_as_it_was(name, tiny, explained):
    first = explained(name)  # transformers adds hooks of its own on a first pass
    hooks = [
        len(module._forward_hooks) + len(module._forward_pre_hooks) for module in tiny(name).module.modules()
    ]
    again = first.ask()
    assert hooks == [
        len(module._forward_hooks) + len(module._forward_pre_hooks) for module in tiny(name).module.modules()
    ]
    assert all(parameter.grad is None for parameter in tiny(name).module.parameters())
    assert tiny(name).module.config._attn_implementation == "eager"
    np.testing.assert_array_equal(again.scores(again.methods[0]), explained(name).scores(again.methods[0]))


@pytest.mark.parametrize("name", ["gpt2", "llama", "qwen2", "qwen3", "llava", "gpt2-classifier"])
def test_a_later_token_sends_exactly_nothing_to_an_earlier_one(name, explained):
    result = explained(name)
    for method in result.methods:
        assert not np.triu(result.matrix(method), 1).any()
    assert not np.triu(result.view(relative=True, retain=0.1).matrix("flow"), 1).any()


@pytest.mark.parametrize("name", ["t5", "bart", "chronos"])
def test_the_idle_side_of_an_encoder_decoder_passes_through_unbounded(name, explained):
    result = explained(name)
    capacity = networks.attention_network(result.record, result.settings).capacity
    assert capacity[0, -1, -1] == capacity[-1, 0, 0] == np.inf
    assert result.matrix("flow")[0, -1] == 0 < result.matrix("flow")[-1, 0]


@pytest.mark.parametrize(
    ("name", "weights"),
    [
        ("vit", [1, 0, 0]),
        ("deit", [0.5, 0.5, 0]),
        ("dinov2-classifier", [0.5, 1 / 32, 1 / 32]),
        ("mean-pooled", [1 / 16] * 3),
    ],
)
def test_flow_leads_to_the_tokens_that_the_head_reads(name, weights, explained):
    np.testing.assert_allclose(explained(name).record.readout[:3], weights)


def patch_embeddings(result):
    probe = result.reruns.probe
    if hasattr(probe, "features"):
        return probe.features.pooler_output[0].numpy()
    return probe.photo.cutter(probe.photo.pixels)[0].flatten(1).T.numpy()


@pytest.mark.parametrize("name", SEEING)
@pytest.mark.parametrize("size", [(96, 64), (56, 88)])
def test_a_planted_marker_changes_the_patch_drawn_over_it(name, size, tiny):
    def explain(picture):
        return flowcore.explain(
            tiny(name), **MODELS[name][-1] | {"image": Image.fromarray(picture)}, effort=0
        )

    blank = np.full((size[1], size[0], 3), 90, np.uint8)
    plain = explain(blank)
    extents = [token.extent for token in plain.record.tokens if token.kind == "patch"]
    on_the_photo = [index for index, extent in enumerate(extents) if min(extent) >= 0 and max(extent) <= 1]
    for index in (on_the_photo[0], on_the_photo[len(on_the_photo) // 3 + 1], on_the_photo[-1]):
        left, top, right, bottom = np.round(np.multiply(extents[index], size * 2)).astype(int)
        marked = blank.copy()
        marked[top + 1 : bottom - 1, left + 1 : right - 1] = (255, 0, 255)
        change = np.linalg.norm(patch_embeddings(explain(marked)) - patch_embeddings(plain), axis=1)
        assert change.argmax() == index
        assert np.sort(change)[-2] < 0.5 * change[index]
