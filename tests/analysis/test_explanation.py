"""Scores, sentences and figures, on attention small enough to work out by hand."""

import io
import itertools

import numpy as np
import pytest

import flowcore
from flowcore import InputError
from flowcore.analysis import flowmap, heads, pruning
from flowcore.analysis.comparison import compare
from flowcore.figures import captions, kinds
from flowcore.figures.scales import scaled
from flowcore.figures.views import view_of
from flowcore.sharing import storage


def random_attention(layers=6, tokens=8, seed=0):
    return np.random.default_rng(seed).dirichlet(np.ones(tokens), (layers, 2, tokens))


def test_evidence_is_limited_by_the_relay_and_nets_out_against():
    gradients = np.zeros((2, 1, 4, 4))
    gradients[0, 0, 1, 2] = 8  # token 2 → token 1
    gradients[1, 0, 0, 1] = 1  # token 1 → the target
    gradients[1, 0, 0, 3] = -2  # token 3 → the target, against
    result = flowcore.explain_attention(np.full((2, 1, 4, 4), 0.25), gradients=gradients)
    assert result.evidence()[1:].tolist() == pytest.approx([1 / 4, 1 / 4, 0])
    assert result.scores("evidence")[3] == pytest.approx(-2 / 4)
    assert result.scores("column-sum").tolist() == pytest.approx([0, 1 / 4, 8 / 4, -2 / 4])


@pytest.mark.parametrize("sign", [1, -1])
def test_with_no_model_evidence_is_an_unchecked_estimate_that_names_no_cause(sign):
    gradients = sign * random_attention(seed=1) * (1 - np.eye(8))
    result = flowcore.explain_attention(random_attention(), gradients=gradients)
    sentence = captions.drivers(result, "evidence")
    assert sentence.startswith("An unchecked estimate") and "Without" not in sentence
    assert result.method("evidence").label == "Evidence (unchecked estimate)" and result.attribution is None


def test_settings_that_reshape_attention_flow_leave_evidence_alone():
    result = flowcore.explain_attention(random_attention(), gradients=random_attention(seed=1) - 0.1)
    reshaped = result.view(threshold=0.05, layers=(0, 2), retain=0.1, heads="max", residual=False)
    np.testing.assert_array_equal(reshaped.scores("evidence"), result.scores("evidence"))
    assert (reshaped.scores("flow") != result.scores("flow")).any()


def test_uniform_causal_attention_is_one_relative_to_itself():
    uniform = np.tri(6) / np.arange(1, 7)[:, None]
    result = flowcore.explain_attention(np.tile(uniform, (4, 1, 1, 1)), target=3, relative=True)
    for method in result.methods:
        np.testing.assert_allclose(result.scores(method), [1, 1, 1, 1, 0, 0], rtol=1e-6)


def test_the_sink_stays_off_the_colour_scale():
    weights = np.tril(random_attention(tokens=6))
    weights[..., 0] += 20
    result = flowcore.explain_attention(weights / weights.sum(axis=3, keepdims=True))
    found = scaled(result, "rollout")
    assert (
        found.sink == 0
        and found.strengths[1:].max() == 1
        and "off the scale" in view_of(result).legend(found)
    )


def test_ties_are_called_ties_and_the_bottleneck_is_named():
    result = flowcore.explain_attention(np.full((4, 1, 12, 12), 1 / 12))
    assert captions.drivers(result, "flow").startswith("12 of 12 tokens tie for the most")
    assert "12 tie" in captions.bottleneck(result) and "layer alone" in captions.bottleneck(result)
    assert set(scaled(result, "flow").strengths) == {0.5}
    assert result.figure("scores", "flow").layout.xaxis.title.text == "4 more tie with the last"


def test_a_narrow_middle_is_found_and_bridging_it_is_labelled_approximate():
    weights = np.full((5, 1, 4, 4), 0.25)
    weights[2] = [[1, 0, 0, 0]] * 4
    weights[1, 0, 0] = 0.01, 0.01, 0.01, 0.97
    result = flowcore.explain_attention(weights, residual=False, target=1)
    assert not result.approximate and "the layers between" in captions.bottleneck(result)
    assert pruning.PruningStudy(result).layer_choice(1e-6, 1).cut_share.argmax() in (0, 1)
    bridged = result.view(retain=0.5)
    assert bridged.approximate and bridged.method("flow").label.endswith("(approximate)")
    assert (bridged.scores("flow") > result.scores("flow"))[:3].all()
    assert pruning.PruningStudy(result).layer_choice(1e-6, 0.5).kept.tolist() == [
        True,
        False,
        False,
        False,
        True,
    ]


def test_shared_ties_inflate_overlap():
    study = pruning.PruningStudy(flowcore.explain_attention(np.full((4, 1, 40, 40), 1 / 40)))
    found = study.of_pruning(0, 1)
    assert (found["iou@3"], found["tied_share"]) == (1, 1) and found["shuffled_iou@3"] < 0.5
    saving = pruning.Saving(exact_per_pair=5, pruned_per_pair=1, pruning=10)
    assert (saving.break_even, saving.speed_up(10)) == (3, 2.5)


def test_a_sankey_of_200_tokens_groups_its_small_routes():
    result = flowcore.explain_attention(random_attention(tokens=200))
    found = flowmap.word_map(result, "flow", 5)
    assert len(found.lanes) <= 10 and len(found.lanes[-1].positions) >= 191
    assert all(band.cut is not None for band in found.bands)
    assert sum(band.amount for band in found.bands) + found.quiet_total == pytest.approx(
        result.scores("flow")[5]
    )


def test_head_behaviours():
    count = 20
    previous, far, sink = np.eye(count, k=-1), np.roll(np.eye(count), 10, axis=1), np.eye(count)[[0] * count]
    near = (np.eye(count, k=2) + np.eye(count)) / 2
    labels = ["[CLS]", *"abcdefghijklmnopqrs"]
    result = flowcore.explain_attention(np.array([[previous, near, far, sink]]), labels)
    summary = heads.summarise(result)
    assert [heads.BEHAVIOURS[kind] for kind in summary.behaviour[0]] == [
        "previous token",
        "local",
        "long-range",
        "sink",
    ]
    assert summary.carried[0].argmax() == 2 and summary.carried[0, 3] == 0
    assert heads.flow_through(result, 0, 2).tolist() == far[0].tolist()


def test_comparison_aligns_words_across_tokenizers():
    first = flowcore.explain_attention(random_attention(tokens=5), ["[CLS]", "un", "##fair", "old", "rule"])
    second = flowcore.explain_attention(random_attention(tokens=3, seed=1), ["Unfair", "Ġnew", "Ġrule"])
    rows = compare(first, second, "rollout")
    assert [(row.word, row.first is None, row.second is None) for row in rows] == [
        ("unfair", False, False),
        ("old", False, True),
        ("new", True, False),
        ("rule", False, False),
    ]
    assert rows[0].first == pytest.approx(first.shares("rollout")[1:3].sum())
    assert sum(row.difference for row in rows) == pytest.approx(0)


def test_own_attention_from_files():
    attention, file = random_attention(tokens=3), io.BytesIO()
    np.savez(file, Attention=attention[:, None], words=np.array(["a", "b", "c"]), other=np.ones(2))
    result = flowcore.explain_attention(file)
    assert result.tokens == ["a", "b", "c"] and not result.record.notes
    np.testing.assert_allclose(
        result.scores("flow"), flowcore.flow_to(flowcore.Network.from_attention(attention), 0), atol=1e-5
    )
    assert "do not sum to 1" in flowcore.explain_attention(attention.swapaxes(2, 3)).record.notes[0]


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        ((np.ones((3, 3)),), r"shaped \[layer, head, query, key\], not \[3, 3\]"),
        ((np.ones((1, 1, 2, 3)),), "as many keys"),
        ((np.full((1, 1, 2, 2), np.nan),), "NaN"),
        ((-random_attention(),), "negative"),
        ((9 * random_attention(),), "after the softmax"),
        ((random_attention(), ["a"]), "1 labels for 8 tokens"),
        ((random_attention(), None, np.ones((6, 2, 3, 3))), "shaped like the attention"),
        ((None,), "eager"),
    ],
)
def test_bad_own_attention_is_refused_with_the_reason(arguments, reason):
    with pytest.raises(InputError, match=reason):
        flowcore.explain_attention(*arguments)


def test_changing_an_array_that_went_in_or_came_out_changes_no_score():
    attention = random_attention().astype(np.float32)
    result, untouched = flowcore.explain_attention(attention), flowcore.explain_attention(attention.copy())
    for array in (attention, result.flows().values, result.scores("rollout"), result.matrix("flow")):
        array *= 2
    for method in result.methods:
        np.testing.assert_array_equal(result.scores(method), untouched.scores(method))
        np.testing.assert_array_equal(result.matrix(method), untouched.matrix(method))


def clunky(**settings):
    tokens = ["[CLS]", "a", "cl", "##un", "##ky", "plot", "##line", "[SEP]"]
    return flowcore.explain_attention(random_attention(), tokens, random_attention(seed=1) - 0.1, **settings)


@pytest.mark.parametrize("method", ["evidence", "flow", "rollout", "attention"])
def test_a_word_as_target_has_its_row_of_the_heatmap_which_is_framed(method):
    result = clunky(target=(2, 3, 4), threshold=0.05).displayed(route_source=6)
    figure = result.figure("heatmap", method)
    np.testing.assert_allclose(result.unit_scores(method), figure.data[0].z[1], rtol=1e-5)
    assert [(box.x0, box.x1, box.y0) for box in figure.layout.shapes] == [(-0.5, 2.5, 0.5), (1.5, 2.5, 0.5)]
    assert captions.target_name(result) == "“clunky”"
    assert flowcore.load(storage.to_bytes(result)).settings.target == (2, 3, 4)


def test_a_route_between_words_has_their_names_and_their_cell_s_number():
    result = clunky(target=(2, 3, 4), threshold=0.05)
    cell = result.matrix("flow")[2:5, 5:7]
    assert cell.max() != cell[0, 0]
    figure, sentence = kinds.word_map(result, "flow", 6)
    assert sentence.startswith(f"From “plotline”, a flow of {cell.max():.3g} reaches “clunky”.")
    assert all(f"<b>{word}</b>" in "".join(figure.layout.yaxis.ticktext) for word in ("clunky", "plotline"))


def compared(first, second):
    sides = (
        flowcore.explain_attention(random_attention(tokens=len(t.split())), t.split())
        for t in (first, second)
    )
    return compare(*sides, "rollout")


def test_words_that_swap_places_are_on_both_sides():
    rows = compared("Great food but awful service", "Awful food but great service")
    assert [row.word for row in rows] == ["Great", "food", "but", "awful", "service"]
    assert (rows[0].second, rows[3].second) == (rows[3].first, rows[0].first)
    assert "only" not in captions.largest_change(rows)


def test_a_repeated_word_is_an_extra_one_and_not_a_new_one():
    assert captions.largest_change(compared("very good", "very good very")).endswith("an extra “very” in B")
    assert "which only" in captions.largest_change(compared("very good", "very bad"))


def test_an_unpruned_network_is_no_faster_than_itself():
    study = pruning.PruningStudy(flowcore.explain_attention(random_attention()))
    for saving in study.savings([(0, 1), (1e-6, 1), (0, 0.95)]):
        assert saving.pruned_per_pair == saving.exact_per_pair and saving.speed_up(100) <= 1


def test_a_pruning_s_error_is_put_down_to_its_real_cause():
    weights = np.full((5, 1, 4, 4), 0.25)
    wide = pruning.PruningStudy(flowcore.explain_attention(random_attention()))
    assert captions.pruning_effect(wide, 0, 0.5) == "This pruning leaves every flow as it was"
    assert captions.pruning_effect(wide, 0.02, 0.5).startswith("A threshold of 0.02 changes flow")
    weights[2], weights[1, 0, 0] = [[1, 0, 0, 0]] * 4, (0.01, 0.01, 0.01, 0.97)
    narrow = pruning.PruningStudy(flowcore.explain_attention(weights, residual=False, target=1))
    assert captions.pruning_effect(narrow, 1e-6, 0.5).startswith("Retaining 50% of the layers changes flow")


def test_a_cause_that_is_named_alone_would_give_that_error_alone():
    openings = set()
    for seed, threshold, retain in itertools.product(range(4), (1e-6, 0.02, 0.1), (0.5, 1)):
        weights = np.random.default_rng(seed).dirichlet(np.full(8, 0.2), (6, 1, 8))
        study = pruning.PruningStudy(flowcore.explain_attention(weights))
        said, error = captions.pruning_effect(study, threshold, retain), study.of_pruning(threshold, retain)
        openings.add(opening := "both" if "together" in said else said.split()[0])
        if alone := {"A": (threshold, 1), "Retaining": (0, retain)}.get(opening):
            assert study.of_pruning(*alone)["relative_error"] == pytest.approx(
                error["relative_error"], rel=0.05
            )
    assert openings >= {"A", "both"}  # The layers alone need a narrow middle, as in the test above.
