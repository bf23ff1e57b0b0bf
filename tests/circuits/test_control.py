import numpy as np
import pytest

from flowcore.circuits.control import average_linkage
from flowcore.errors import InputError


def at_angles(*degrees):
    return np.column_stack([np.cos(np.radians(degrees)), np.sin(np.radians(degrees))])


def test_linkage_uses_the_mean_distance_between_groups():
    # The third is 0.23 and 0.36 from the first two: single linkage would join at one, complete at the other.
    units = at_angles(0, 10, 50, 180)
    assert average_linkage(units, 0.28) == [[0, 1], [2], [3]]
    assert average_linkage(units, 0.31) == [[0, 1, 2], [3]]


def test_linkage_weighs_groups_by_size():
    # The last is 0.74 from the rest on average, but 0.68 if the three alike counted once.
    assert average_linkage(at_angles(0, 0, 0, 20, 80), 0.7) == [[0, 1, 2, 3], [4]]


def test_linkage_of_one_and_of_none():
    assert average_linkage(at_angles(0), 1) == [[0]]
    assert average_linkage(np.array([]), 1) == []


@pytest.mark.parametrize("family", ["gpt2", "gpt_neox", "llama", "gemma2"])
def test_clusters_share_out_the_same_heads_at_any_cut(traced, family):
    # Random weights have no habits, so only a repeated prompt makes a head agree with itself.
    apart, together = (traced(family).tracer.control_signals(["a, b"] * 3, cut) for cut in (0, 2))
    assert together
    assert all(len(cluster.heads) == 1 for cluster in apart)
    for cluster in together:
        assert cluster.heads == tuple(sorted(c.heads[0] for c in apart if c.side == cluster.side))
        assert np.linalg.norm(cluster.direction) == pytest.approx(1)


def test_a_prompt_with_no_choice_has_no_control_signals(traced):
    assert traced("gpt2").tracer.control_signals(["a"]) == ()


@pytest.mark.parametrize("texts", [[], "one string"])
def test_a_list_of_prompts_is_required(traced, texts):
    with pytest.raises(InputError, match="list of prompts"):
        traced("gpt2").tracer.control_signals(texts)
