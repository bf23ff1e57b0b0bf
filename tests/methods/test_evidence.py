"""Evidence and its sentences, on models whose every output is known."""

import numpy as np
import pytest

from benchmarks.measures import contradicts
from flowcore import InputError
from flowcore.figures import captions, phrases
from flowcore.figures.scales import scaled
from flowcore.methods import parts
from flowcore.methods.ablation import fitting
from flowcore.record import Answer
from tests.methods.formulas import explained

WORDS = "a b c d e f g h"


def test_a_model_that_adds_gets_its_own_weights_back():
    weights = np.array([5, -3, 0, 1, 0.5, 0, -1, 2])
    result = explained(WORDS, lambda kept: 1 + kept @ weights)
    np.testing.assert_allclose(result.scores("evidence"), weights, atol=1e-3)
    assert result.attribution.baseline.output == 1


def test_a_deciding_word_is_named_with_what_happened_without_it():
    result = explained(WORDS, lambda kept: np.log(999) * (1 if kept[2] else -1))
    assert captions.drivers(result, "evidence") == "Without “c”, YES falls from 99.9% to 0.1%."


def test_reasons_that_back_each_other_up_are_found_as_the_smallest_set():
    result = explained(WORDS, lambda kept: (6 if kept[1] or kept[5] else -6) + 0.01 * kept[3])
    assert not result.scores("occlusion")[[1, 5]].any()
    assert set(np.argsort(-result.scores("evidence"))[:2]) == {1, 5}
    sentence = captions.drivers(result, "evidence")
    assert "back each other up" in sentence and "Without “b” and “f”" in sentence


def test_reasons_too_many_for_any_subset_to_remove_still_share_the_answer():
    reasons, jitter = [0, 2, 3, 5, 6, 7], np.random.default_rng(0).normal(0, 0.01, 8)
    result = explained(WORDS, lambda kept: 1 + 8 * kept[reasons].any() + kept @ jitter)
    assert sorted(np.argsort(-result.scores("evidence"))[:6]) == reasons
    assert abs(np.delete(result.scores("evidence"), reasons)).max() < 0.3
    assert result.attribution.finding.together.positions == tuple(reasons)
    assert "YES only falls from over 99.9% to 73%" in captions.drivers(result, "evidence")


def test_where_nothing_matters_nothing_is_in_full_colour():
    result = explained(WORDS, lambda kept: 3 + 0.02 * kept[0] - 0.01 * kept[4])
    assert captions.drivers(result, "evidence").startswith("Nothing here matters much.")
    for method in ("evidence", "occlusion"):
        assert 0 < abs(scaled(result, method).strengths).max() < 0.05
    assert not explained(WORDS, lambda kept: 3).scores("evidence").any()


def test_a_rejected_answer_names_what_keeps_it_down():
    result = explained(WORDS, lambda kept: 2 - 7 * kept[6])
    assert captions.drivers(result, "evidence") == "Without “g”, YES rises from 0.7% to 88%."


def test_a_repeated_word_says_which_one_it_is():
    result = explained("no cat no dog", lambda kept: 6 * kept[2] - 3)
    assert captions.drivers(result, "evidence").startswith("Without the second “no”, YES falls")


def test_a_value_keeps_its_signs_in_every_method_and_figure():
    result = explained("good bad so so", lambda kept: 1 + 2 * kept[0] - 3.3 * kept[1], is_probability=False)
    assert result.scores("occlusion").tolist() == pytest.approx([2, -3.3, 0, 0])
    for method in ("evidence", "occlusion"):
        bars = result.figure("scores", method)
        assert bars.layout.yaxis.ticktext[0] == "bad" and bars.data[0].x[0] == pytest.approx(-3.3, abs=1e-3)
    assert captions.drivers(result, "evidence") == (
        "Without “bad”, the prediction rises from -0.3 to 3. Without “good”, it falls to -2.3."
    )


@pytest.mark.parametrize("seed", range(40))
def test_any_model_s_scores_add_up_repeat_and_agree_with_single_removals(seed):
    rng = np.random.default_rng(seed)
    count = rng.integers(1, 14)
    first, bias, second = rng.normal(0, 2, (count, 5)), rng.normal(0, 2, 5), rng.normal(0, 3, 5)

    def run():
        return explained(" ".join(["w"] * count), lambda kept: np.tanh(kept @ first + bias) @ second)

    result = run()
    scores, costs = result.scores("evidence"), result.scores("occlusion")
    assert result.attribution.baseline.output + scores.sum() == pytest.approx(result.answer.output)
    np.testing.assert_array_equal(scores, run().scores("evidence"))
    agrees = (scores * costs > 0) | (abs(costs) <= 0.5)
    if (costs * np.sign(scores.sum()) < -0.5).all():  # no scores with those signs could have this sum
        assert np.flatnonzero(~agrees).tolist() == [abs(costs).argmin()]
    else:
        assert agrees.all() and not contradicts(scores, costs)


@pytest.mark.parametrize("total", [-9, -0.1, 0, 0.1, 9])
@pytest.mark.parametrize("scores", [[0, 0], [1, 2], [-1, -2], [2, -2], [1e-300, -5]])
def test_shares_reach_any_total(scores, total):
    found = fitting.shares(np.array(scores, float), total, 9, np.full(2, np.nan), 0.5)
    assert found.sum() == pytest.approx(total) and np.sign(found[0] - found[1]) in (
        0,
        np.sign(scores[0] - scores[1]),
    )


def test_a_long_text_finds_its_word_with_far_fewer_reruns_than_words():
    text = " ".join(f"w{index}" + " ." * (index % 9 == 8) for index in range(360))
    result = explained(text, lambda kept: 8 * kept[253] - 4, cost=5e10)
    assert result.scores("evidence").argmax() == 253 and len(result.reruns.cases) < 80
    assert captions.drivers(result, "evidence").startswith(f"Without “{result.tokens[253]}”, YES falls")


def test_effort_buys_reruns_and_the_quick_estimate_names_nothing():
    result = explained(" ".join("abcdefghijklmnop"), lambda kept: kept @ np.arange(16) / 9 - 6)
    reruns = [result.refine(effort).attribution.reruns for effort in (0, 1, 3)]
    assert reruns[0] == 5 and reruns[1] > 40 and reruns[2] > 100
    quick = result.refine(0)
    assert "quick estimate" in quick.method("evidence").label and "“" not in captions.drivers(
        quick, "evidence"
    )
    for effort in (-1, "high", float("nan"), 1e9):
        with pytest.raises(InputError, match="effort must be"):
            result.refine(effort)


def test_sentences_end_at_full_stops_and_run_ons_are_cut():
    record = explained("It is . Good ! " + "and " * 50, lambda kept: 0).record
    assert np.bincount(parts.sentences(parts.words(record)).of_token).tolist() == [3, 2, 40, 10]


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        (9.0, 8.0, ("99.99%", "99.97%")),
        (9.0, 8.9, ("99.988%", "99.986%")),
        (-9.0, -8.0, ("0.01%", "0.03%")),
        (9.0, -9.0, ("over 99.9%", "under 0.1%")),
        (0.0, 0.01, ("50.0%", "50.2%")),
        (30.0, 25.0, ("log-odds 30.00", "log-odds 25.00")),
    ],
)
def test_a_change_shows_however_sure_the_model_is(before, after, expected):
    answers = (Answer("Prediction", "YES", 1 / (1 + np.exp(-y)), output=y) for y in (before, after))
    assert phrases.change(*answers) == expected
