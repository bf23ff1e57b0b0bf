"""A maximum flow fit to draw: the widest paths first, then Dinic for the rest. It is deterministic."""

import numpy as np

from flowcore.engine import bitsets, dinic
from flowcore.engine.bitsets import bit, lowest
from flowcore.engine.compiling import compiled
from flowcore.engine.network import Network
from flowcore.engine.pair import PairFlow

# More than a drawing can tell apart.
WIDEST_PATHS = 24


def route(net: Network, source: int, target: int) -> PairFlow:
    """Like `max_flow`, with the cut nearest the source, and without holding the GIL."""
    source, target = net.position(source), net.position(target)
    edges, work = bitsets.edge_sets(net.capacity, 0.0), dinic.workspace(net.layers, net.tokens)
    sinks = dinic.unbounded_ancestors(net.capacity, target)
    if _members(sinks, net.tokens)[0, source]:
        nowhere = np.zeros((net.layers + 1, net.tokens), bool)
        return PairFlow(source, target, np.inf, np.empty((0, 3), int), np.empty(0), nowhere)
    useful = bitsets.ancestors(edges, target)
    dinic.empty(work, edges, useful)
    value = _send_widest(net.capacity, work, source, target)
    value = dinic.fill(net.capacity, work, sinks, source, value, np.inf)
    _drain_sinks(net.capacity, work, sinks)
    side = _members(work.reached | ~useful, net.tokens)
    side[0] = np.arange(net.tokens) == source
    carrying = np.argwhere(_members(work.carrying, net.tokens))
    return PairFlow(source, target, value, carrying, work.flow[tuple(carrying.T)], side)


def _members(sets: np.ndarray, tokens: int) -> np.ndarray:
    return np.unpackbits(sets.view(np.uint8), axis=-1, count=tokens, bitorder="little").astype(bool)


@compiled
def _sent(work: dinic.Workspace, layer: int, query: int, key: int) -> float:
    return work.flow[layer, query, key] if work.carrying[layer, query, key >> 6] & bit(key) else 0.0


@compiled
def _add(
    capacity: np.ndarray, work: dinic.Workspace, layer: int, query: int, key: int, amount: float
) -> None:
    before, full = _sent(work, layer, query, key), capacity[layer, query, key]
    work.carrying[layer, query, key >> 6] |= bit(key)
    work.flow[layer, query, key] = before + amount
    if amount >= full - before or before + amount >= full:
        work.flow[layer, query, key] = full
        work.unsaturated[layer, key, query >> 6] &= ~bit(query)


@compiled
def _send_widest(capacity: np.ndarray, work: dinic.Workspace, source: int, target: int) -> float:
    layers, tokens, _ = capacity.shape
    value, widest = 0.0, np.zeros((layers + 1, tokens))
    widest[0, source] = np.inf
    for _ in range(WIDEST_PATHS):
        for layer in range(layers):
            widest[layer + 1] = 0.0
            for key in range(tokens):
                width = widest[layer, key]
                if width == 0:
                    continue
                for word in range(work.unsaturated.shape[2]):
                    todo = work.unsaturated[layer, key, word]
                    while todo:
                        query = lowest(word, todo)
                        todo &= todo - bitsets.ONE
                        if widest[layer + 1, query] < width:
                            room = capacity[layer, query, key] - _sent(work, layer, query, key)
                            widest[layer + 1, query] = max(widest[layer + 1, query], min(width, room))
        width, query = widest[layers, target], target
        if width == 0:
            break
        for layer in range(layers - 1, -1, -1):
            best, best_width = query, -1.0
            for key in range(tokens):
                through = min(
                    widest[layer, key], capacity[layer, query, key] - _sent(work, layer, query, key)
                )
                if key == query and through >= width:  # staying on one token draws as a straight band
                    best = key
                    break
                if through > best_width:
                    best, best_width = key, through
            _add(capacity, work, layer, query, best, width)
            query = best
        value += width
    return value


@compiled
def _drain_sinks(capacity: np.ndarray, work: dinic.Workspace, sinks: np.ndarray) -> None:
    """Dinic stops at any node with an unbounded way to the target; carry that flow the rest of the way."""
    layers, tokens, _ = capacity.shape
    for row in range(1, layers):
        for key in range(tokens):
            if not sinks[row, key >> 6] & bit(key):
                continue
            excess, onward = 0.0, -1
            for other in range(tokens):
                excess += _sent(work, row - 1, key, other) - _sent(work, row, other, key)
                unbounded = capacity[row, other, key] == np.inf and sinks[row + 1, other >> 6] & bit(other)
                if unbounded and onward != key:
                    onward = other
            if excess > 0:
                _add(capacity, work, row, onward, key, excess)
