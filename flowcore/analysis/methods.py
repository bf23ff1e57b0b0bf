"""Each method's network and scores, from a record and the settings."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from flowcore.engine.network import Heads, Network, layer_range
from flowcore.engine.pair import PairFlow
from flowcore.engine.prune import DEFAULT_THRESHOLD, prune
from flowcore.engine.rollout import rollout_from
from flowcore.engine.routing import route
from flowcore.engine.solve import Flows, Solver, flow_matrix, flow_to
from flowcore.errors import InputError
from flowcore.record import Evidence, Record

TITLES = {
    "evidence": "Evidence flow",
    "flow": "Attention flow",
    "rollout": "Rollout",
    "attention": "Raw attention",
    "gradient-rollout": "Gradient rollout",
    "column-sum": "Column sum",
    "occlusion": "Leave-one-out",
    "random": "Random",
}
FOR, AGAINST = 0, 1


@dataclass(frozen=True)
class Settings:
    """How a record is read. None of these reruns the model."""

    target: int | None = None
    """A token's position; by default, whatever the output reads."""
    heads: Heads = "mean"
    residual: bool = True
    layers: tuple[int, int] | None = None
    """Half-open, from 0."""
    threshold: float = DEFAULT_THRESHOLD
    retain: float = 1.0
    """Under 1, FlowPrune bridges layers, and flow becomes an approximate upper bound."""
    relative: bool = False
    """Divide by what uniform causal attention would give, which cancels a decoder's bias to early tokens."""


def target_weights(record: Record, settings: Settings) -> np.ndarray:
    if settings.target is None:
        return record.readout
    count = len(record.tokens)
    if not isinstance(settings.target, int | np.integer) or not -count <= settings.target < count:
        raise InputError(f"There is no token {settings.target}: choose from 0 to {count - 1}.")
    return (np.arange(count) == settings.target % count).astype(float)


def head_weights(record: Record, heads: Heads) -> np.ndarray:
    """[layer, query, key]"""
    if heads in ("mean", "max"):
        return record.attention.mean if heads == "mean" else record.attention.peak
    kept = every_head(record)
    if not isinstance(heads, int | np.integer) or not 0 <= heads < kept.shape[1]:
        raise InputError(
            f"heads must be 'mean', 'max' or a number from 0 to {kept.shape[1] - 1}, not {heads!r}."
        )
    return kept[:, heads]


def every_head(record: Record) -> np.ndarray:
    if record.attention.heads is None:
        raise InputError(
            "This input is too long to keep every head's attention; shorten it to see single heads."
        )
    return record.attention.heads


def uniform_weights(record: Record) -> np.ndarray:
    if not record.causal:
        raise InputError("Only a causal model's scores can be made relative to uniform causal attention.")
    allowed = np.tri(len(record.tokens))
    return np.broadcast_to(allowed / allowed.sum(axis=1, keepdims=True), record.attention.mean.shape)


def attention_network(record: Record, settings: Settings, weights: np.ndarray | None = None) -> Network:
    """Before any pruning."""
    weights = head_weights(record, settings.heads) if weights is None else weights
    options: dict[str, Any] = {
        "residual": settings.residual,
        "layers": settings.layers,
        "idle": record.attention.idle,
    }
    return Network.from_attention(weights[:, None], **options)


def flow_network(record: Record, settings: Settings, weights: np.ndarray | None = None) -> Network:
    return prune(attention_network(record, settings, weights), settings.threshold, settings.retain)


def evidence_of(record: Record) -> Evidence:
    if record.evidence is None:
        raise InputError(f"There is no evidence flow here. {record.no_evidence}")
    return record.evidence


def evidence_network(record: Record, settings: Settings, side: int) -> Network:
    """Over all layers, since evidence is for the whole model's answer, and pruned no further than by default.

    Its edges are mostly small, so a threshold that suits attention flow would empty it.
    """
    net = Network.from_evidence(evidence_of(record).sides[side])
    return prune(net, min(settings.threshold, DEFAULT_THRESHOLD))


def pooled(net: Network, widths: np.ndarray, closed: int | None = None) -> tuple[Network, int]:
    """The network and its one target. An output that reads several tokens adds a layer that gathers them."""
    target = int(widths.argmax())
    if np.count_nonzero(widths) == 1:
        return net, target
    gather = np.zeros((1, net.tokens, net.tokens))
    gather[0, target] = widths
    if closed is not None:
        gather[0, target, closed] = 0
    end = net.spans[-1][1]
    return Network(np.concatenate([net.capacity, gather]), (*net.spans, (end, end + 1))), target


def flows(record: Record, settings: Settings, weights: np.ndarray | None = None) -> Flows:
    net, target = pooled(flow_network(record, settings, weights), target_weights(record, settings))
    found = Solver(net).to(target)
    return found._replace(values=_whole_if_untouched(found.values))


def evidence_flow(record: Record, settings: Settings, side: int) -> np.ndarray:
    is_target = target_weights(record, settings) > 0
    net, target = pooled(evidence_network(record, settings, side), np.where(is_target, np.inf, 0))
    return np.where(is_target, _own_evidence(record, side), flow_to(net, target))


def _own_evidence(record: Record, side: int) -> np.ndarray:
    """A target's flow to itself is unbounded, so it scores the cut around its own column instead.

    That is the evidence it sends to other tokens and, on the side for, what it reads from itself.
    """
    total = evidence_of(record).sides[side].sum(axis=0, dtype=float)
    if side == AGAINST:
        np.fill_diagonal(total, 0)
    return total.sum(axis=0)


def _whole_if_untouched(values: np.ndarray) -> np.ndarray:
    """A token that idles through every chosen layer reaches itself whole."""
    return np.where(np.isinf(values), 1.0, values)


def linear_rows(
    record: Record, settings: Settings, method: str, rows: np.ndarray, weights: np.ndarray | None
) -> np.ndarray:
    """`rows @` the rollout matrix, or `rows @` the last chosen layer's raw attention."""
    if method == "rollout":
        return rollout_from(attention_network(record, settings, weights), rows)
    weights = head_weights(record, settings.heads) if weights is None else weights
    return rows @ weights[layer_range(settings.layers, record.layers)[1] - 1]


def pair_matrix(
    record: Record, settings: Settings, method: str, weights: np.ndarray | None = None
) -> np.ndarray:
    """[target, source]"""
    if method == "flow":
        return _whole_if_untouched(flow_matrix(flow_network(record, settings, weights)))
    if method != "evidence":
        return linear_rows(record, settings, method, np.eye(len(record.tokens)), weights)
    total = np.zeros((len(record.tokens),) * 2)
    for side, weight in ((FOR, 1.0), (AGAINST, -evidence_of(record).against_weight)):
        matrix = flow_matrix(evidence_network(record, settings, side))
        np.fill_diagonal(matrix, _own_evidence(record, side))
        total += weight * matrix
    return total


def routes(
    record: Record, settings: Settings, method: str, source: int, side: int
) -> tuple[Network, PairFlow]:
    widths = target_weights(record, settings)
    if method == "flow":
        net, target = pooled(flow_network(record, settings), widths)
    elif method == "evidence":
        # If the output reads the source too, that way is unbounded and has no route to draw.
        net, target = pooled(
            evidence_network(record, settings, side), np.where(widths > 0, np.inf, 0), closed=source
        )
    else:
        raise InputError(f"Only flow and evidence have routes, not {method!r}.")
    return net, route(net, source, target)
