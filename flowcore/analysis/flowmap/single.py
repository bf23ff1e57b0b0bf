"""One part's maximum flow to the target: its widest routes, and their minimum cut."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from flowcore.analysis.flowmap.bands import MOST_BANDS, Band, Connection, FlowMap
from flowcore.analysis.flowmap.choosing import chosen_lanes, finished
from flowcore.analysis.lanes import candidates, lane_of, summed
from flowcore.analysis.result import Result
from flowcore.analysis.routes import own_side
from flowcore.core.tokens import Unit
from flowcore.engine.network import Network
from flowcore.engine.pair import max_flow
from flowcore.engine.paths import widest_paths
from flowcore.engine.prune import prune
from flowcore.engine.routing import route
from flowcore.methods import networks
from flowcore.methods.builtin.evidence import Evidence
from flowcore.record import AGAINST, FOR

# So that igraph answers at once, a long text's network keeps its widest edges and the word's own.
MOST_EDGES = 20_000


class OneFlow(NamedTuple):
    bands: list[Band]
    spans: tuple[tuple[int, int], ...]
    value: float
    cut: list[Connection]


def word_map(result: Result, method: str, source: int, side: int | None = None) -> FlowMap:
    """The widest routes of the word, region or span at the position `source`, and their minimum cut."""
    applied, every = result.method(method), candidates(result, [source])
    side = own_side(result, method, source) if side is None else side
    if not applied.has_routes:
        applied.network(result, source, side)  # raises, with the reason
    start = int(lane_of(every)[source])
    if isinstance(applied, Evidence):
        bands, spans, value, cut = _evidence_flow(result, applied, every, start, side)
    else:
        bands, spans, value, cut = attention_flow(result, every, start, MOST_BANDS)
    passing = np.zeros(len(every))
    for band in bands:
        passing[list(set(band.lanes))] += abs(band.amount)
    passing[start] = np.inf
    lanes = chosen_lanes(result, every, passing)
    moved = lane_of(lanes)[[lane.positions[0] for lane in every]]
    scores = np.zeros(len(lanes))
    scores[moved[start]] = value if np.isfinite(value) else 0  # unbounded, from the target to itself
    found = FlowMap(method, lanes, scores, spans, None, [], source=int(moved[start]), side=side, cut=cut)
    return finished(result, found, [b._replace(lanes=tuple(moved[list(b.lanes)].tolist())) for b in bands])


def _evidence_flow(result: Result, evidence: Evidence, lanes: list[Unit], start: int, side: int) -> OneFlow:
    sign = -1 if side == AGAINST else 1
    edges = sign * summed(evidence.edges(result), lanes, 2)
    np.einsum("lkk->lk", edges)[:] = 0
    spans, ends = tuple((at, at + 1) for at in range(len(edges))), summed(evidence.ends(result, side), lanes)
    if edges[:, :, start].max() <= 0 or not ends.any():
        return OneFlow([], spans, 0.0, [])
    weakest = np.sort(edges, axis=None)[-MOST_EDGES:][0]
    net = prune(Network.from_evidence(edges * ((edges >= weakest) | (np.arange(len(lanes)) == start))))
    pooled, target = networks.pooled(net, ends, closed=start)
    found = max_flow(pooled, start, target)
    if not 0 < found.value < np.inf:
        return OneFlow([], spans, sign * found.value, [])
    # A maximum flow never turns back across its cut, so neither may the widest routes.
    inside = found.source_side
    capacity = np.where(inside[1:, :, None] & ~inside[:-1, None, :], 0, pooled.capacity)
    supply, demand = np.zeros((2, len(lanes)))
    supply[start], demand[target] = found.value, np.inf
    bands = []
    for path in widest_paths(capacity, supply, demand, MOST_BANDS):
        crossing = int(inside[np.arange(len(inside)), path.tokens].argmin()) - 1
        bands.append(Band(path.tokens[: len(spans) + 1], sign * path.amount, cut=crossing))
    return OneFlow(bands, spans, sign * found.value, _connections(found.edges[found.in_cut], lanes, spans))


def attention_flow(result: Result, lanes: list[Unit], start: int, most: int) -> OneFlow:
    """Attention flow, between the pair of tokens that stands for the two words."""
    positions, views = list(lanes[start].positions), result.view(relative=False).by_target
    scores = np.array([view.scores("flow")[positions] for view in views])
    view, piece = np.unravel_index(scores.argmax(), scores.shape)
    net, target = result.method("flow").network(views[view], positions[piece], FOR)
    found, owner = route(net, positions[piece], target), lane_of(lanes)
    spans = net.spans[: net.layers - (len(views[view].targets) > 1)]
    if not 0 < found.value < np.inf:
        return OneFlow([], spans, found.value, [])
    edges = np.column_stack([found.edges[:, 0], owner[found.edges[:, 1:]]])
    # Only the lanes that it passes through, since a long text has too many to search.
    used, numbers = np.unique(edges[:, 1:], return_inverse=True)
    flows, in_cut = np.zeros((2, net.layers, len(used), len(used)))
    np.add.at(flows, (edges[:, 0], *numbers.T), found.amounts)
    np.add.at(in_cut, (edges[:, 0], *numbers.T), found.amounts * found.in_cut)
    bands = []
    for tokens, amount in widest_paths(
        flows, (used == start) * found.value, (used == owner[target]) * 1e9, most
    ):
        along = np.arange(net.layers), tokens[1:], tokens[:-1]
        shares = in_cut[along] / flows[along]
        crossing = int(shares.argmax()) if shares.any() else None
        bands.append(Band(tuple(used[list(tokens[: len(spans) + 1])].tolist()), amount, cut=crossing))
    return OneFlow(bands, spans, found.value, _connections(edges[found.in_cut], lanes, spans))


def _connections(edges: np.ndarray, lanes: list[Unit], spans: Sequence[tuple[int, int]]) -> list[Connection]:
    return [
        Connection(spans[layer][0], lanes[key], lanes[query])
        for layer, query, key in np.unique(edges, axis=0).tolist()
        if layer < len(spans) and query != key
    ]
