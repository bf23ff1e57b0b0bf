import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from flowcore import InputError, flow_to
from flowcore.learn import head, mixing, pipes, real, shortcut
from flowcore.learn.course import COURSE, review


def answers(lesson):
    return [[option.label for option in puzzle.options if option.right] for puzzle in lesson.puzzles]


def labels(puzzle):
    return [option.label for option in puzzle.options]


def edited(changes):
    return [
        changes.get(pipes.edge_name(edge), old)
        for edge, old in zip(pipes.EDGES, pipes.CAPACITIES, strict=True)
    ]


@pytest.mark.parametrize("chapter", COURSE, ids=lambda chapter: chapter.name)
def test_every_puzzle_has_right_and_wrong_answers_with_their_own_reasons(chapter):
    for puzzle in chapter.build().puzzles:
        assert {option.right for option in puzzle.options} == {True, False}
        assert len({option.why for option in puzzle.options}) == len(puzzle.options)


def test_the_last_layer_points_at_the_wrong_word():
    lesson = mixing.attention()
    assert answers(lesson) == [["“not”"]]
    # 0.2 × 0.8 + 0.6 × 0.8 + 0.2 × 0.4, then 0.8 × 0.2, then 0.2 × 0.6
    assert lesson.puzzles[0].reveal[-1].figure.data[0].y == pytest.approx([0.72, 0.16, 0.12])


def test_the_residual_share():
    lesson = mixing.residual()
    assert answers(lesson) == [["0.6"]]  # (0.2 + 1) / 2
    assert labels(lesson.puzzles[0]) == ["0.2", "0.5", "0.6", "1.2"]


def test_rollout_one_product_at_a_time():
    lesson = mixing.products()
    assert answers(lesson) == [["0.33"]]
    first, second = lesson.puzzles[0].reveal
    assert "0.1 × 0.9 + 0.3 × 0.4 + 0.6 × 0.2 = 0.33" in first.caption
    assert "0.2 × 0.78 + 0.1 × 0.41 + 0.7 × 0.33 = 0.428" in second.caption
    for scene in (first, second):
        layer, before, after = (np.array(trace.z) for trace in scene.figure.data)
        assert layer @ before == pytest.approx(after)


def test_the_second_path_takes_flow_back():
    lesson = pipes.maximum_flow()
    assert answers(lesson) == [["9"]]
    captions = [scene.caption for scene in lesson.puzzles[0].reveal]
    assert [caption.split()[1] for caption in captions[:-1]] == ["5", "3", "1"]
    assert "takes flow back from A1 → B2" in captions[1]


def test_the_exercises_in_the_class_plan():
    scenes = pipes.maximum_flow(edited({"A1 → B2": 0})).puzzles[0].reveal
    assert not any("takes flow back" in scene.caption for scene in scenes)
    assert answers(pipes.maximum_flow(edited({"A1 → A2": 4, "C1 → C2": 2}))) == [["11"]]


@pytest.mark.parametrize("seed", range(8))
def test_any_edited_network_has_one_right_answer(seed):
    capacities = np.random.default_rng(seed).choice([0, 0.01, 2.5, 7, 99], len(pipes.EDGES)) * (seed > 0)
    lesson = pipes.maximum_flow(capacities)
    [[right]] = answers(lesson)
    assert float(right) == pytest.approx(flow_to(pipes.pipe_network(capacities), 2)[0])
    assert len(lesson.puzzles[0].options) > 1


@pytest.mark.parametrize("text", ["", "wide", "-1", "nan", "inf", "100", "1e999", "1 2"])
def test_a_bad_capacity_is_refused(text):
    with pytest.raises(InputError, match="from 0 to 99"):
        pipes.parse_capacity(text)


def test_only_widening_the_cut_helps():
    lesson = pipes.minimum_cut()
    assert answers(lesson) == [["10"], ["9"]]
    on, off = lesson.puzzles
    assert "3 + 1 + 5 = 9" in on.setup.caption
    assert "on the cut" in on.question
    assert "off the cut" in off.question


def test_flowprune_is_exact_and_then_wrong():
    lesson = shortcut.flowprune()
    assert answers(lesson) == [["The same"], ["More"]]
    exact, wrong = (puzzle.reveal[-1].caption for puzzle in lesson.puzzles)
    assert "is 7. The bottleneck, layer 2, is kept, and FlowPrune gives 7" in exact
    assert "is 4. The bottleneck, layer 5, is bridged over, and FlowPrune gives 7" in wrong


def test_saturation_counts_the_flows_that_equal_an_end():
    result = review()
    first = (result.record.attention.mean[0] + np.eye(len(result.tokens))) / 2
    content = result.record.content
    at_an_end = np.isclose(result.scores("flow"), np.minimum(first.sum(axis=0), 1))[content].sum()
    [right] = [option for option in real.saturation(result).puzzles[0].options if option.right]
    assert f"For {at_an_end} of {len(content)} tokens" in right.why


@pytest.mark.parametrize(("winner", "title"), [("attention", "Raw attention"), ("flow", "Attention flow")])
def test_the_faithful_method_is_whichever_tested_best(winner, title):
    trust = review().checked
    checks = {
        name: check._replace(comprehensiveness=float(name == winner)) for name, check in trust.checks.items()
    }
    result = review().view(threshold=0)
    result.remember_trust(replace(trust, checks=checks))
    assert answers(real.faithfulness(result)) == [[title]]


def test_the_command_names_the_saved_review():
    command = real.command(review())
    assert command.startswith(
        "flowcore explain distilbert/distilbert-base-uncased-finetuned-sst-2-english --text "
    )
    assert command.endswith(" --trust --save assets/review.flowcore")
    assert all(review().tokens[position] in command for position in review().record.content)


def test_the_made_up_head():
    found = head.read()
    assert found.terms == pytest.approx([0, 1.5, -0.2, 1.2, 0.1, -0.1])
    assert found.writers == pytest.approx([0.15, 0, 2.55])
    # Scores less the 6 that every key shares, with and without the signal.
    for measured, own in ((found.attention[0], 2.85), (found.ablated, 0.15)):
        weights = np.exp([own, 0.75, 0.15, 0.15])
        assert measured == pytest.approx(weights[0] / weights.sum())
    assert found.control == pytest.approx(found.attention[0], abs=0.02)
    assert answers(head.circuit()) == [["2"], ["Head B"]]


def test_the_course_loads_neither_torch_nor_streamlit():
    script = (
        "import sys; from flowcore.learn.course import COURSE; [chapter.build() for chapter in COURSE]; "
        "assert 'streamlit' not in sys.modules; import flowcore.ui.learn.page, flowcore.ui.learn.glossary; "
        "assert 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
