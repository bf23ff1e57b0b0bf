"""What makes the method exact, checked for every head of every family against the model's own numbers."""

import itertools
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose

from flowcore.circuits.architectures import Architecture
from flowcore.circuits.circuit import SIDES, Component
from flowcore.circuits.decomposition import Decompositions
from flowcore.circuits.running import ForwardPass
from flowcore.circuits.signals import HeadScores, contrast, leading, select

HEADS = list(itertools.product(range(3), range(4)))
PAIRS = [(1, 0), (4, 4), (7, 2), (10, 0), (10, 9)]


@pytest.fixture(scope="module")
def parts(tiny):
    architecture = Architecture(tiny.model)
    run = ForwardPass(architecture, tiny.circuit.prompt.token_ids)
    forms = Decompositions(architecture, 2**24)
    return SimpleNamespace(architecture=architecture, run=run, recording=run.recording, forms=forms)


def cases(parts):
    for layer, head in HEADS:
        reading = HeadScores(parts.forms, parts.recording, layer, head)
        for destination, source in PAIRS:
            yield layer, head, destination, source, reading


def uncapped(parts, layer, scores):
    cap = parts.architecture.layers[layer].score_cap
    return cap * np.arctanh(scores / cap) if cap else scores


def test_scores_give_the_models_attention(tiny, parts):
    for layer, head in HEADS:
        inputs = parts.recording.normalised(layer)
        weights = np.tril(np.exp(parts.forms.scores(layer, head, inputs, inputs)))
        expected = tiny.output.attentions[layer][0, head]
        assert_allclose(weights / weights.sum(axis=1, keepdims=True), expected, atol=1e-5)


def test_writes_sum_to_the_residual(parts):
    recording = parts.recording
    for position in (0, 5, 10):
        total = recording.write(Component("embedding", -1, None, position, position)).astype(float)
        for layer in range(3):
            writers = [Component(kind, layer, None, position, position) for kind in ("mlp", "bias")]
            writers += [
                Component("head", layer, h, position, t) for h in range(4) for t in range(position + 1)
            ]
            total += sum(recording.write(writer) for writer in writers)
            assert_allclose(total, recording.residual[layer + 1, position], atol=1e-4)


def test_terms_and_the_bias_sum_to_the_relative_attention(parts):
    for layer, head, destination, source, reading in cases(parts):
        inputs = parts.recording.normalised(layer)
        nothing = np.zeros_like(inputs)
        for side, bias_only in zip(SIDES, [(nothing, inputs), (inputs, nothing)], strict=True):
            row = uncapped(parts, layer, parts.forms.scores(layer, head, *bias_only))[destination]
            bias = contrast(destination, source) @ row[: destination + 1]
            total = reading.signal(side, destination, source).terms.sum() + bias
            assert total == pytest.approx(reading.relative_attention(destination, source), abs=1e-6)


def test_writers_sum_to_the_selected_terms(parts):
    for _, _, destination, source, reading in cases(parts):
        for side in SIDES:
            signal = reading.signal(side, destination, source)
            weights = signal.writers(parts.recording).values
            assert weights.sum() == pytest.approx(signal.terms[signal.selected].sum(), abs=1e-4)


def test_each_weight_belongs_to_the_writer_it_names(parts):
    direction = np.random.default_rng(0).standard_normal(32)
    weights = parts.recording.attribute(2, direction[None], 7, 7)
    writes = np.array([parts.recording.write(weights.component(i)) for i in range(len(weights.values))])
    assert_allclose(weights.values, writes @ direction / parts.recording.spread[2, 7], atol=1e-5)


def test_traced_total_and_the_final_bias_give_the_logit_difference(tiny, parts):
    circuit = tiny.circuit
    answers = [*circuit.prompt.good_ids, *circuit.prompt.bad_ids]
    logits = tiny.output.logits[0, -1, answers]
    assert circuit.logit_difference == pytest.approx(float(logits[0] - logits[1]), abs=1e-4)
    if cap := parts.architecture.logit_cap:
        logits = cap * torch.atanh(logits / cap)
    good, bad = tiny.model.get_output_embeddings().weight[answers]
    bias = (parts.architecture.final_norm.bias @ (good - bad)).item()
    assert circuit.traced_total + bias == pytest.approx(float(logits[0] - logits[1]), abs=1e-4)


def test_relative_attention_ignores_a_constant():
    scores = np.random.default_rng(0).standard_normal(8)
    assert contrast(7, 3) @ (scores + 100) == pytest.approx(scores[3] - np.delete(scores, 3).mean())


def test_relative_attention_bounds_the_attention(tiny, parts):
    for layer, head, destination, source, reading in cases(parts):
        row = tiny.output.attentions[layer][0, head, destination, : destination + 1].double().numpy()
        inputs = parts.recording.normalised(layer)
        scores = parts.forms.scores(layer, head, inputs, inputs)[destination, : destination + 1]
        relative = contrast(destination, source) @ scores
        assert relative == pytest.approx(contrast(destination, source) @ np.log(row), abs=1e-3)
        assert row[source] <= 1 / (1 + destination * np.exp(-relative)) + 1e-5
        # The bound is on the scores after any soft cap, and the decomposition on those before it.
        before_cap = contrast(destination, source) @ uncapped(parts, layer, scores)
        assert reading.relative_attention(destination, source) == pytest.approx(before_cap, abs=1e-6)


def test_signals_are_orthogonal_projections(parts):
    for _, _, destination, source, reading in cases(parts):
        for side in SIDES:
            signal = reading.signal(side, destination, source)
            projector = np.array([signal.project(row, signal.selected) for row in np.eye(32)])
            assert_allclose(projector @ projector, projector, atol=1e-9)
            assert_allclose(projector.T, projector, atol=1e-9)
            assert np.trace(projector) == pytest.approx(len(signal.selected))


@pytest.mark.parametrize(("destination", "source"), [(4, 4), (10, 3)])
def test_spectrum_is_the_svd_of_the_whole_form(parts, destination, source):
    """The form is read off the scores one entry at a time, with no factoring and no use of offsets."""
    inputs = np.vstack([np.eye(32), np.zeros(32)])
    rows = [np.tile(row, (destination + 1, 1)) for row in inputs]
    scores = [[parts.forms.scores(1, 3, query, key)[destination, source] for key in rows] for query in rows]
    scores = uncapped(parts, 1, np.array(scores))
    for side, table in zip(SIDES, (scores, scores.T), strict=True):
        form = table[:-1] - table[-1]
        form[:, :-1] -= form[:, -1:]
        vectors, values, _ = np.linalg.svd(form)
        spectrum = parts.forms.spectrum(1, 3, side, destination - source)
        assert_allclose(spectrum.values, values[: len(spectrum.values)], atol=1e-5)
        top = parts.forms.factor(1, 3, side).basis @ spectrum.vectors[:, 0]
        assert abs(top @ vectors[:, 0]) == pytest.approx(1, abs=1e-5)


@pytest.mark.parametrize(
    ("terms", "chosen"),
    [([1, 5, -3, 2], [1]), ([1, 5, -2, 2], [1, 3]), ([1, 2, 3], [2, 1, 0]), ([1, -1], []), ([1, -2], [])],
)
def test_selection_is_the_shortest_prefix_that_reaches_the_total(terms, chosen):
    assert select(np.array(terms, float)).tolist() == chosen


def test_a_share_must_be_exceeded():
    assert leading(np.array([1.0, 2.0, 1.0]), 0.5).tolist() == [1, 0]
