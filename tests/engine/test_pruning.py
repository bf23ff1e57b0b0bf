from itertools import combinations, pairwise

import numpy as np
import pytest

from flowcore import InputError, Network, flow_matrix, prune
from flowcore.engine.prune import PATHS_PER_TOKEN, choose_layers, layer_votes


def attention(seed, layers=8, tokens=6):
    return Network.from_attention(
        np.random.default_rng(seed).dirichlet(np.full(tokens, 0.15), (layers, 1, tokens))
    )


@pytest.mark.parametrize("seed", range(10))
def test_dropping_edges_lowers_flow_by_no_more_than_was_dropped(seed):
    net = attention(seed)
    pruned = prune(net, threshold=0.03)
    loss = flow_matrix(net) - flow_matrix(pruned)
    assert not pruned.approximate
    assert loss.min() >= -1e-12
    assert 0 < loss.max() <= (net.capacity - pruned.capacity).sum()


@pytest.mark.parametrize("retain", [0.1, 0.5, 0.75, 0.9])
@pytest.mark.parametrize("scale", [1, 50])
def test_bridges_only_raise_flow_and_keep_to_the_budget(retain, scale):
    for seed in range(6):
        net = prune(Network(attention(seed).capacity * scale), threshold=0.05)
        pruned = prune(net, threshold=0, retain=retain, seed=seed)
        assert pruned.approximate
        assert pruned.layers <= max(3, round(retain * 8))
        assert (pruned.spans[0], pruned.spans[-1]) == ((0, 1), (7, 8))
        assert all(before[1] == after[0] for before, after in pairwise(pruned.spans))
        assert (flow_matrix(pruned) >= flow_matrix(net) - 1e-12 * scale).all()


def test_three_layers_give_the_end_cut():
    net = Network.from_attention(np.random.default_rng(0).dirichlet(np.ones(5), (6, 2, 5)))
    expected = np.minimum.outer(net.capacity[-1].sum(axis=1), net.capacity[0].sum(axis=0))
    np.testing.assert_allclose(flow_matrix(prune(net, retain=0.01)), expected)


def test_a_bridge_joins_only_what_its_run_connected_in_order():
    stay, swap_01, swap_12 = np.eye(3), np.eye(3)[[1, 0, 2]], np.eye(3)[[0, 2, 1]]
    pruned = prune(Network([stay, swap_01, swap_12, stay]), retain=0.1)
    np.testing.assert_array_equal(pruned.capacity[1], swap_12 @ swap_01)


def test_the_threshold_is_relative_to_the_scale():
    net = attention(0)
    small = prune(Network(net.capacity * 1e-9), threshold=0.03)
    np.testing.assert_array_equal(small.capacity > 0, net.capacity >= 0.03)


def test_every_path_votes_for_its_weakest_layer():
    capacity = np.ones((5, 3, 3))
    capacity[3] = 0.1
    capacity[2, :, 0] = 0  # a dead end, which no path may enter
    assert layer_votes(Network(capacity)).tolist() == [0, 0, 0, 3 * PATHS_PER_TOKEN, 0]


def test_votes_follow_the_seed():
    votes = [layer_votes(attention(0), seed).tolist() for seed in (1, 1, 2)]
    assert votes[0] == votes[1] != votes[2]


@pytest.mark.parametrize("budget", range(3, 9))
def test_layer_choice_matches_trying_every_choice(budget):
    def allowed(kept):
        gaps = np.diff(kept) - 1
        return 1 not in gaps and len(kept) + np.count_nonzero(gaps) <= budget

    choices = [(0, *inner, 8) for count in range(8) for inner in combinations(range(1, 8), count)]
    for seed in range(10):
        votes = np.random.default_rng(seed).integers(0, 20, 9)
        kept = choose_layers(votes, budget)
        assert allowed(kept)
        assert votes[list(kept)].sum() == max(
            votes[list(choice)].sum() for choice in filter(allowed, choices)
        )


@pytest.mark.parametrize(
    "options", [{"retain": 0}, {"retain": 1.5}, {"threshold": -1}, {"threshold": np.nan}]
)
def test_impossible_settings_are_refused(options):
    with pytest.raises(InputError, match="must be"):
        prune(attention(0), **options)
