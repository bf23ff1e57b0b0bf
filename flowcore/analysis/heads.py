"""What each attention head carries to the target, and how it behaves."""

from typing import Literal, NamedTuple

import numpy as np

from flowcore.analysis.result import Result
from flowcore.core.tokens import is_content, of_kind, patch_cells
from flowcore.engine.network import Network
from flowcore.engine.prune import prune
from flowcore.engine.solve import flow_to
from flowcore.methods import networks
from flowcore.methods.settings import Settings
from flowcore.record import Record

BEHAVIOURS = ("sink", "previous token", "local", "long-range", "seasonal")
SINK, PREVIOUS, LOCAL, LONG_RANGE, SEASONAL = range(5)
NEARBY_TOKENS, NEARBY_PATCHES = 3, 2
SEASONAL_CORRELATION = 0.5


class HeadSummary(NamedTuple):
    carried: np.ndarray
    """[layer, head]"""
    kind: Literal["handed", "estimated", "rollout"]
    """Evidence that it hands from token to token; without the model, an estimate; or a share of rollout."""
    behaviour: np.ndarray
    """[layer, head]: an index into BEHAVIOURS."""
    share: np.ndarray
    """[layer, head]: how much of its attention behaves so."""


def summarise(result: Result) -> HeadSummary:
    record = result.record
    heads, kinds = record.attention.every_head, _edge_kinds(record)
    is_own = is_content(record.tokens)
    totals = heads.reshape(*heads.shape[:2], -1) @ np.eye(4, dtype=np.float32)[kinds.ravel()]
    shares = totals / np.maximum(totals.sum(axis=2, keepdims=True), 1e-30)
    # The previous token is also nearby, and only names a head that does little else.
    shares[..., LOCAL] += shares[..., PREVIOUS]
    behaviour = np.where(shares[..., PREVIOUS] > 0.5, PREVIOUS, shares.argmax(axis=2))
    share = np.take_along_axis(shares, behaviour[..., None], axis=2)[..., 0]
    if record.forecast:
        behaviour[(behaviour == LONG_RANGE) & (_seasonality(record) > SEASONAL_CORRELATION)] = SEASONAL
    if result.settings.target is None:
        if (result.can_rerun or result.traces) and result.handovers.by_head.any():
            return HeadSummary(result.handovers.by_head, "handed", behaviour, share)
        if record.relevance:
            return HeadSummary(record.relevance.by_head, "estimated", behaviour, share)
    net = networks.attention_network(record, Settings())
    reach, carried = networks.target_weights(record, result.settings), np.empty(heads.shape[:2])
    for layer in reversed(range(record.layers)):
        own = heads[layer].diagonal(axis1=1, axis2=2) * is_own
        carried[layer] = (heads[layer] @ is_own - own) @ reach / (2 * heads.shape[1])
        reach = reach @ np.nan_to_num(net.capacity[layer], posinf=1)
    return HeadSummary(carried, "rollout", behaviour, share)


def flow_through(result: Result, layer: int, head: int) -> np.ndarray:
    """[source]: attention flow to the target when this head is the only way across its layer."""
    record, settings = result.record, result.view(layers=None).settings
    capacity = networks.attention_network(record, settings).capacity.copy()
    capacity[layer] = np.where(np.isinf(capacity[layer]), np.inf, record.attention.every_head[layer, head])
    net = prune(Network(capacity, copy=False), settings.threshold)
    return flow_to(*networks.pooled(net, networks.gathering(record, settings)))


def _edge_kinds(record: Record) -> np.ndarray:
    """[query, key] -> one of the first four behaviours."""
    positions = np.arange(len(record.tokens))
    if record.forecast:
        # The forecast token comes after the latest span, whatever lies between them in the list.
        positions = np.minimum(positions, len(record.content))
    back = positions[:, None] - positions
    kinds = np.where(abs(back) <= NEARBY_TOKENS, LOCAL, LONG_RANGE)
    kinds[back == 1] = PREVIOUS
    is_patch, cells = of_kind(record.tokens, "patch"), patch_cells(record.tokens)
    near = abs(cells[:, None] - cells).max(axis=2) <= NEARBY_PATCHES
    kinds[np.ix_(is_patch, is_patch)] = np.where(near, LOCAL, LONG_RANGE)
    kinds[:, ~is_content(record.tokens)] = SINK
    if record.causal:
        kinds[:, 0] = SINK
    return kinds


def _seasonality(record: Record) -> np.ndarray:
    """[layer, head]: how well its attention by distance follows the series' own likeness at that distance."""
    assert record.forecast is not None
    heads, spans = record.attention.every_head, len(record.content)
    history = record.forecast.history
    start, stop = record.tokens[spans - 1].extent
    lags = np.arange(NEARBY_TOKENS + 1, 3 * spans // 4)
    if len(lags) < 4:
        return np.zeros(heads.shape[:2])
    steps = np.arange(len(history))
    known = ~np.isnan(history)
    level = np.where(known, history - np.polyval(np.polyfit(steps[known], history[known], 1), steps), 0)
    likeness = np.array([np.mean(level[shift:] * level[:-shift]) for shift in lags * int(stop - start)])
    among_spans = heads[:, :, :spans, :spans]
    profile = np.stack([among_spans.diagonal(-lag, 2, 3).mean(axis=2) for lag in lags], axis=2)
    profile += heads[:, :, -1, spans - lags]
    # Differences between neighbouring distances leave out the steady fading that both have.
    profile, likeness = np.diff(profile), np.diff(likeness)
    size = np.linalg.norm(profile, axis=2) * np.linalg.norm(likeness)
    return profile @ likeness / np.where(size > 0, size, 1)
