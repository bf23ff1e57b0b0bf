"""Every solver against networkx, on seeded networks of each kind."""

from fractions import Fraction

import networkx as nx
import numpy as np
import pytest

from flowcore import Network, flow_matrix, flow_to, max_flow
from flowcore.engine import solve
from flowcore.engine.routing import route
from flowcore.engine.steps import augmenting_paths

FINITE = ["dense", "peaked", "sparse", "causal", "no-residual", "one-layer", "badly-scaled", "whole-numbers"]
KINDS = [*FINITE, "evidence", "unbounded"]


def network(kind, seed, tokens=None):
    rng = np.random.default_rng(seed)
    layers = 1 if kind == "one-layer" else rng.integers(2, 7)
    tokens = tokens or rng.integers(1, 8)
    weights = rng.random((layers, tokens, tokens))
    kept = rng.random(weights.shape)
    match kind:
        case "dense" | "one-layer":
            return Network.from_attention(weights[:, None] / tokens)
        case "peaked":
            return Network.from_attention(weights[:, None] ** 12)
        case "causal":
            return Network.from_attention(np.tril(weights**3)[:, None])
        case "no-residual":
            return Network.from_attention(weights[:, None] ** 4, residual=False)
        case "sparse":
            return Network(weights * (kept < 0.35))
        case "badly-scaled":
            return Network(10 ** (weights * 18 - 12) * (kept < 0.8))
        case "whole-numbers":
            return Network(np.floor(weights * 3) * (kept < 0.6))
        case "evidence":
            return Network.from_evidence(weights - 0.5)
    return Network(np.where(kept < 0.15, np.inf, weights * (kept < 0.7)))


def reference(net, source, target):
    """Whole numbers keep networkx exact, however badly the capacities are scaled."""
    graph = nx.DiGraph()
    graph.add_nodes_from([(0, source), (net.layers, target)])
    for (layer, query, key), width in np.ndenumerate(net.capacity):
        if width > 0:
            bound = {} if np.isinf(width) else {"capacity": int(Fraction(width) * 2**1074)}
            graph.add_edge((layer, key), (layer + 1, query), **bound)
    try:
        return nx.maximum_flow_value(graph, (0, source), (net.layers, target)) / 2**1074
    except nx.NetworkXUnbounded:
        return np.inf


def assert_is_a_maximum_flow(net, found):
    """A feasible flow with a cut of the same width proves itself."""
    flow = np.zeros_like(net.capacity)
    flow[tuple(found.edges.T)] = found.amounts
    close = {"rtol": 1e-9, "atol": 1e-9 * found.value}
    assert (flow <= net.capacity * (1 + 1e-12)).all()
    np.testing.assert_allclose(flow[:-1].sum(axis=2), flow[1:].sum(axis=1), **close)
    np.testing.assert_allclose(flow[0].sum(axis=0), found.value * np.eye(net.tokens)[found.source], **close)
    np.testing.assert_allclose(flow[-1].sum(axis=1), found.value * np.eye(net.tokens)[found.target], **close)
    side = found.source_side
    assert side[0, found.source] and not side[-1, found.target]
    crossing = side[:-1, None, :] & ~side[1:, :, None]
    np.testing.assert_allclose(net.capacity[crossing].sum(), found.value, **close)
    np.testing.assert_allclose(found.cut_by_layer.sum(), found.value, **close)


@pytest.mark.parametrize("kind", KINDS)
def test_values_match_networkx(kind):
    for seed in range(12):
        net = network(kind, seed)
        tokens = range(net.tokens)
        expected = np.array([[reference(net, source, target) for source in tokens] for target in tokens])
        np.testing.assert_allclose(flow_matrix(net), expected, rtol=1e-11)
        np.testing.assert_allclose([flow_to(net, target) for target in tokens], expected, rtol=1e-11)


@pytest.mark.parametrize("kind", KINDS)
def test_routes_are_maximum_flows_with_minimum_cuts(kind):
    for seed in range(40):
        net = network(kind, seed, tokens=70 if seed < 4 else None)
        values = flow_to(net, -1)
        for source in range(min(net.tokens, 5)):
            found = route(net, source, -1)
            assert found.value == pytest.approx(values[source], rel=1e-11, abs=0)
            if np.isfinite(found.value):
                assert_is_a_maximum_flow(net, found)


@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind != "badly-scaled"])
def test_igraph_gives_maximum_flows_with_minimum_cuts(kind):
    for seed in range(20):
        net = network(kind, seed)
        found = max_flow(net, 0, -1)
        assert found.value == pytest.approx(reference(net, 0, net.tokens - 1), rel=1e-10)
        if np.isfinite(found.value):
            assert_is_a_maximum_flow(net, found)


@pytest.mark.parametrize("kind", FINITE)
def test_the_fast_path_agrees_with_dinic_alone_across_words_and_threads(kind, monkeypatch):
    monkeypatch.setattr(solve, "THREADED_EDGES", 0)
    for seed, tokens in enumerate([20, 33, 64, 65]):
        net = network(kind, seed, tokens)
        plain = solve.Solver(net)
        plain.provable, plain.floor = False, 0.0
        np.testing.assert_allclose(flow_matrix(net), plain.matrix(), rtol=1e-11)


def test_a_narrow_middle_defeats_the_proof_and_is_still_exact():
    capacity = np.full((5, 4, 4), 0.25)
    capacity[2] = 0.01
    flows = solve.Solver(Network(capacity)).to(0)
    np.testing.assert_allclose(flows.end_cuts, 1)
    np.testing.assert_allclose(flows.values, 0.16)
    assert not flows.proved.any()


def test_ordinary_attention_is_proved_without_dinic(monkeypatch):
    monkeypatch.delattr(solve.dinic, "finish")
    net = Network.from_attention(np.random.default_rng(0).dirichlet(np.ones(40), (8, 4, 40)))
    np.testing.assert_allclose(flow_to(net, 0), np.minimum(net.capacity[0].sum(axis=0), 1))


def greedy_trap():
    """The widest path, 0 → 0 → 1 → 0, blocks both others until some of it is taken back."""
    return Network([[[3, 0], [2, 0]], [[2, 0], [3, 2]], [[2, 3], [0, 0]]])


def test_flow_is_taken_back_where_greedy_routing_falls_short():
    steps = list(augmenting_paths(greedy_trap(), 0, 0))
    assert [step.amount for step in steps] == [3, 2]
    assert steps[1].path == ((0, 0), (1, 1), (2, 1), (1, 0), (2, 0), (3, 0))
    assert flow_to(greedy_trap(), 0)[0] == route(greedy_trap(), 0, 0).value == 5


@pytest.mark.parametrize("kind", ["dense", "sparse", "whole-numbers"])
def test_augmenting_paths_add_up_to_the_maximum(kind):
    for seed in range(10):
        net = network(kind, seed)
        assert sum(step.amount for step in augmenting_paths(net, 0, 0)) == pytest.approx(reference(net, 0, 0))


def test_a_later_token_sends_exactly_nothing_to_an_earlier_one():
    assert not np.triu(flow_matrix(network("causal", 0, 70)), 1).any()


def test_the_routing_takes_the_widest_path_whole():
    net = Network([[[0.5, 0], [0.9, 0]], [[0.2, 0.1], [0.3, 0.8]], [[0.1, 0.8], [0, 0]]])
    found = route(net, 0, 0)
    assert dict(zip(map(tuple, found.edges.tolist()), found.amounts, strict=True))[1, 1, 1] == 0.8


def test_the_smallest_floats_do_not_hang_the_solver():
    capacity = np.array([[[1, 2], [0, 2]], [[2, 3], [3, 3]], [[1, 3], [4, 3]], [[1, 2], [4, 3]]])
    assert (flow_matrix(Network(capacity * 5e-324)) / 5e-324).tolist() == [[1, 3], [1, 4]]


@pytest.mark.parametrize("scale", [2.0**-1074, 2.0**-1070, 2.0**-1020, 2.0**-500, 2.0**1000])
@pytest.mark.parametrize("layers", [slice(None), slice(1), slice(-1, None)], ids=["all", "first", "last"])
def test_extreme_capacities_are_solved_exactly(scale, layers):
    """Whole multiples of a power of two, which networkx solves with no rounding at all."""
    for seed in range(10):
        capacity = np.random.default_rng(seed).integers(seed % 2, 5, (3 + seed % 3, 3, 3)).astype(float)
        capacity[layers] *= scale
        net = Network(capacity)
        expected = [[reference(net, source, target) for source in range(3)] for target in range(3)]
        np.testing.assert_allclose(flow_matrix(net), expected, rtol=1e-11)
        np.testing.assert_allclose(flow_to(net, 0), expected[0], rtol=1e-11)
        np.testing.assert_allclose(route(net, 1, 0).value, expected[0][1], rtol=1e-11)
