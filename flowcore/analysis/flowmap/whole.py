"""How all of the input reaches the target, by evidence, attention flow or rollout."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from flowcore.analysis.flowmap.bands import MOST_BANDS, Band, FlowMap
from flowcore.analysis.flowmap.choosing import chosen_lanes, finished, sources_among, target_lane
from flowcore.analysis.flowmap.single import attention_flow
from flowcore.analysis.lanes import candidates, summed
from flowcore.analysis.result import Result
from flowcore.core.tokens import Unit
from flowcore.engine.network import Network
from flowcore.engine.paths import widest_paths
from flowcore.errors import InputError
from flowcore.methods import networks
from flowcore.methods.builtin.evidence import Evidence
from flowcore.record import AGAINST, FOR

MAPPED = ("evidence", "flow", "rollout")
ROUTES_FOR_EACH = 3


def mapped_methods(result: Result) -> list[str]:
    return [name for name in MAPPED if name in result.methods]


def whole_map(result: Result, method: str) -> FlowMap:
    """How all of the input reaches the target."""
    if method not in MAPPED:
        raise InputError(f"There is no map for {method!r}; choose from {', '.join(MAPPED)}.")
    result = result.view(relative=False)  # a ratio does not flow
    key = "map", method, result.settings, result.effort, result.display.words, result.display.specials
    return result.memoised(key, lambda: _solved(result, method))


def _solved(result: Result, method: str) -> FlowMap:
    applied, every, scores = result.method(method), candidates(result), result.scores(method)
    if isinstance(applied, Evidence):
        return _evidence_map(result, applied, every, scores)
    lanes = chosen_lanes(result, every, _lane_scores(scores, every, applied.additive))
    found = FlowMap(method, lanes, _lane_scores(scores, lanes, applied.additive), (), None, [])
    return _flow_map(result, found, every) if method == "flow" else _rollout_map(result, found)


def _evidence_map(result: Result, evidence: Evidence, every: list[Unit], scores: np.ndarray) -> FlowMap:
    """A word's bands are on its own side, and never more than its score."""
    edges, untraced = evidence.edges(result), evidence.untraced(result)
    if result.settings.target is not None and evidence.in_output_units:
        is_target = np.isin(np.arange(len(scores)), result.targets)
        edges, scores = edges * is_target[:, None], scores * ~is_target
    held = scores + (edges.sum(axis=2) - edges.sum(axis=1)).cumsum(axis=0)
    # A word also earns a lane by carrying what others hand to it.
    lanes = chosen_lanes(result, every, abs(summed(scores, every)) + abs(summed(held, every)).max(axis=0) / 2)
    edges, scores, untraced = summed(edges, lanes, 2), summed(scores, lanes), summed(untraced, lanes)
    is_source, layers = sources_among(result, lanes), len(edges)
    bands, starts = [], scores - untraced
    for side, sign in ((FOR, 1), (AGAINST, -1)):
        whole = np.maximum(sign * scores, 0) * is_source
        lost = (sign * untraced).clip(0, whole)
        capacity, supply = Network.from_evidence(sign * edges).capacity.copy(), whole - lost
        capacity[:, :-1, -1] = 0  # the rest is a sum of many lanes, so what enters it need not be what leaves
        ends = summed(evidence.ends(result, side), lanes)
        if (target := target_lane(result, lanes)) is not None:
            ends[[target, -1]] = np.inf, 0  # where other lanes are read too, a band still stops here
        own = _bands(capacity, supply, ends)
        if evidence.is_measured:
            own += _cancelled(sign * edges, sign * starts, capacity, supply, own)
        bands += [band._replace(amount=sign * band.amount) for band in own]
        bands += [Band((at,) * (layers + 1), sign * lost[at], False) for at in np.flatnonzero(lost).tolist()]
    spans = tuple((layer, layer + 1) for layer in range(layers))
    return finished(result, FlowMap(evidence.name, lanes, scores, spans, None, []), bands)


def _cancelled(
    edges: np.ndarray, starts: np.ndarray, capacity: np.ndarray, supply: np.ndarray, arriving: list[Band]
) -> list[Band]:
    """What is left of the positive `supply` runs on to the lanes in which it meets the negative side."""
    for band in arriving:
        capacity[np.arange(len(edges)), band.lanes[1:], band.lanes[:-1]] -= band.amount
        supply[band.lanes[0]] -= band.amount
    own, other = np.maximum(edges, 0), np.maximum(-edges, 0)
    unsent = [
        np.maximum(start, 0) + side.sum(axis=(0, 2)) - side.sum(axis=(0, 1))
        for start, side in ((starts, own), (-starts, other))
    ]
    meeting = np.minimum(*unsent).clip(min=0) * (np.arange(len(starts)) < len(starts) - 1)
    # By the layer in which the lane has been given half of what it cancels.
    given = np.maximum(-starts, 0) + (other.sum(axis=2) - np.einsum("lkk->lk", other)).cumsum(axis=0)
    met = (given >= meeting / 2).argmax(axis=0)
    return [
        Band(lanes, amount, cancelled=int(max([met[lanes[-1]], *np.flatnonzero(np.diff(lanes))])))
        for lanes, amount in widest_paths(capacity.clip(min=0), supply.clip(min=0), meeting, MOST_BANDS)
    ]


def _flow_map(result: Result, found: FlowMap, every: list[Unit]) -> FlowMap:
    """Every word has a maximum flow of its own, so the rest is the sum of theirs."""
    sources = np.flatnonzero(sources_among(result, found.lanes)).tolist()
    flows = [attention_flow(result, found.lanes, at, ROUTES_FOR_EACH) for at in sources]
    spans = flows[0].spans if flows else networks.flow_network(result.record, result.settings).spans
    rest = [lane for lane in every if lane not in found.lanes[:-1]]
    found.scores[-1] = _lane_scores(result.scores("flow"), rest, additive=False).sum()
    return finished(result, replace(found, spans=spans), [band for flow in flows for band in flow.bands])


def _rollout_map(result: Result, found: FlowMap) -> FlowMap:
    """An edge carries its share of all that reaches the target from its query."""
    net, lanes = networks.attention_network(result.record, result.settings), found.lanes
    reach = ends = networks.target_weights(result.record, result.settings)
    capacity = np.empty((net.layers, len(lanes), len(lanes)))
    for layer in reversed(range(net.layers)):
        carried = reach[:, None] * np.nan_to_num(net.capacity[layer], posinf=1)
        capacity[layer], reach = summed(carried, lanes, 2), carried.sum(axis=0)
    # Routes that come back out of the rest, or out of the target, are left to the quiet band.
    for closed in {len(lanes) - 1, target_lane(result, lanes)} - {None}:
        capacity[:, np.arange(len(lanes)) != closed, closed] = 0
    bands = _bands(capacity, found.scores * sources_among(result, lanes), summed(ends, lanes))
    return finished(result, replace(found, spans=net.spans), bands)


def _bands(capacity: np.ndarray, supply: np.ndarray, demand: np.ndarray) -> list[Band]:
    """The widest, and one for each source that those leave out."""
    paths = widest_paths(capacity, supply, demand, MOST_BANDS)
    for source in set(np.flatnonzero(supply).tolist()) - {path.tokens[0] for path in paths}:
        paths += widest_paths(capacity, supply * (np.arange(len(supply)) == source), demand, 1)
    return [Band(*path) for path in paths]


def _lane_scores(scores: np.ndarray, lanes: Sequence[Unit], additive: bool) -> np.ndarray:
    if additive:
        return summed(scores, lanes)
    return np.array([scores[list(lane.positions)].max(initial=0) for lane in lanes])
